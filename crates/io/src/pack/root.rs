//! The header of a pack, and the root of its index. `docs/pack-format.md` has the bytes.

use std::ops::Range;
use std::str::FromStr;
use std::{fmt, io};

use resident_core::error::Error;
use resident_core::units::Bytes;
use resident_formats::sniff::FileType;

use super::PackEntry;
use super::entry::STREAMS;
use super::fields::{Digest, Fields, Record, damaged, digest, has_digest};

pub const MAGIC: [u8; 8] = *b"\x89RPK\r\n\x1A\n";
/// Only a patch that borrows chunks is of the newest, so that older programs read all other packs.
const VERSION: u32 = 2;
pub(super) const HEADER_BYTES: u64 = 64;
/// A page of the index is closed once it has this much.
const PAGE_BYTES: usize = 32 << 10;

/// The devices that a pack's textures are compressed for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Desktops: BC7, BC1 and BC6H.
    #[default]
    Bc,
    /// Phones and Apple's processors.
    Astc,
    /// Older phones, and WebGL2 on phones.
    Etc2,
    /// BC and ASTC side by side. A device reads only what it has, and every WebGPU device has one of them.
    Universal,
    /// The texels that the loose files give.
    Lossless,
}

impl Target {
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Bc, Self::Astc, Self::Etc2, Self::Universal, Self::Lossless];
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["bc", "astc", "etc2", "universal", "lossless"][*self as usize])
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(text.trim()));
        named.ok_or_else(|| Error::invalid("the targets are bc, astc, etc2, universal and lossless"))
    }
}

/// What a pack says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackInfo {
    /// Of its format.
    pub version: u32,
    /// A hash that covers all its bytes.
    pub identity: [u8; 16],
    /// If it is a patch, the identity of the pack that it was made to lie on.
    pub patches: Option<[u8; 16]>,
    /// What it was cooked for.
    pub target: Target,
    /// Whether it leaves the full tier out.
    pub is_coarse_only: bool,
    /// How many files it has, or deletes.
    pub assets: u64,
    /// Of the whole file.
    pub size: Bytes,
    /// Where each [stream](struct.PackChunk.html#structfield.stream) is. They follow each other, and are its whole payload.
    pub streams: Vec<Range<u64>>,
    /// How much of each, from its start, is in the order of a recording.
    pub ordered: Vec<Bytes>,
}

impl PackInfo {
    #[doc(hidden)]
    pub fn payload(&self) -> Range<u64> {
        self.streams[0].start..self.streams[STREAMS - 1].end
    }

    pub(super) fn is_ordered(&self) -> bool {
        self.ordered.iter().any(|&bytes| bytes > Bytes::ZERO)
    }
}

pub(super) struct Header {
    version: u32,
    pub root: Range<u64>,
    pub pack_len: u64,
    pub root_hash: Digest,
}

impl Header {
    pub fn parse(bytes: &[u8], file_len: u64) -> io::Result<Self> {
        if bytes.is_empty() || !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            return Err(damaged(match FileType::of(bytes) {
                _ if bytes.starts_with(&MAGIC[..4]) => "the pack's header is damaged: was it copied as text?".into(),
                other => other.instead_of("a pack").to_string(),
            }));
        }
        let fields = &mut Fields(bytes.get(MAGIC.len()..).unwrap_or_default());
        let version = fields.u32().unwrap_or_default();
        if version > VERSION {
            let cause = format!("the pack is of version {version}, and this program reads up to {VERSION}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let mut rest = || Some((fields.u32()?, fields.u64()?, fields.u64()?, fields.array()?, fields.array()?));
        let (root_len, start, pack_len, root_hash, own_hash): (_, _, _, _, Digest) =
            rest().ok_or_else(|| damaged(format!("the pack is cut short in its header, after {file_len} bytes")))?;
        let root = start..start.saturating_add(root_len.into());
        match () {
            () if !has_digest(&bytes[..48], own_hash) || version == 0 || root.end > pack_len => {
                Err(damaged("the pack's header is damaged"))
            }
            () if file_len < pack_len => {
                Err(damaged(format!("the pack is cut short: it has {file_len} bytes of {pack_len}")))
            }
            () if file_len > pack_len => Err(damaged(format!("the pack has {file_len} bytes, and says {pack_len}"))),
            () => Ok(Self { version, root, pack_len, root_hash }),
        }
    }
}

/// Some entries, in the order of their keys.
pub(super) struct Page {
    pub first: Box<str>,
    pub bytes: Range<u64>,
    pub hash: Digest,
}

/// `None` unless the header, the index and the streams fill the file exactly.
pub(super) fn parse(header: &Header, root: &[u8]) -> Option<(PackInfo, Vec<Page>)> {
    let fields = &mut Fields(root);
    let target = fields.choice(&Target::ALL)?;
    let is_coarse_only = fields.choice(&[false, true])?;
    let patches = Some(fields.array()?).filter(|it| *it != [0; 16]);
    let assets = fields.u64()?;
    let lens = (0..STREAMS).map(|_| Some((fields.u64()?, fields.u64()?))).collect::<Option<Vec<_>>>()?;
    let advance = |end: &mut u64, len: u64| Some(std::mem::replace(end, end.checked_add(len)?)..*end);
    let mut index_end = header.root.end;
    let pages = fields.list(|it| {
        Some(Page { first: it.text()?.into(), bytes: advance(&mut index_end, it.u32()?.into())?, hash: it.array()? })
    })?;
    // The index comes before the payload, or after it in a file that was written in one pass.
    let index_is_first = header.root.start == HEADER_BYTES;
    let mut end = if index_is_first { index_end } else { HEADER_BYTES };
    let streams = lens.iter().map(|&(len, _)| advance(&mut end, len)).collect::<Option<_>>()?;
    let fills =
        if index_is_first { end == header.pack_len } else { (end, index_end) == (header.root.start, header.pack_len) };
    let is_sound = fills && fields.0.is_empty() && lens.iter().all(|(len, ordered)| ordered <= len);
    let info = PackInfo {
        version: header.version,
        identity: header.root_hash,
        patches,
        target,
        is_coarse_only,
        assets,
        size: Bytes::new(header.pack_len),
        streams,
        ordered: lens.iter().map(|&(_, ordered)| Bytes::new(ordered)).collect(),
    };
    (is_sound && pages.is_sorted_by(|a, b| a.first < b.first)).then_some((info, pages))
}

/// What is written of a pack besides its entries.
#[derive(Default)]
pub struct Outline {
    pub target: Target,
    pub is_coarse_only: bool,
    pub patches: Option<Digest>,
    /// The length of each, and of its ordered part.
    pub streams: [[u64; 2]; STREAMS],
}

impl Outline {
    /// The header and the index, for entries in the order of their keys.
    pub fn encode(&self, entries: &[PackEntry], index_is_first: bool) -> [Vec<u8>; 2] {
        let mut pages: Vec<(&str, Record)> = Vec::new();
        for entry in entries {
            if pages.last().is_none_or(|(_, page)| page.0.len() >= PAGE_BYTES) {
                pages.push((entry.key.path(), Record::default()));
            }
            if let Some((_, page)) = pages.last_mut() {
                entry.write(page);
            }
        }
        let mut index = Record::default();
        index.choice(&Target::ALL, self.target).u8(self.is_coarse_only.into());
        index.bytes(&self.patches.unwrap_or_default()).u64(entries.len() as u64);
        self.streams.as_flattened().iter().fold(&mut index, |index, &len| index.u64(len));
        index.list(&pages, |it, (first, page)| it.text(first).u32(page.0.len() as u32).bytes(&digest(&page.0)));
        let root_len = index.0.len() as u32;
        let root_hash = digest(&index.0);
        pages.iter().fold(&mut index, |index, (_, page)| index.bytes(&page.0));

        let mut header = Record::default();
        let payload = self.streams.iter().map(|[len, _]| len).sum::<u64>();
        let borrows = entries.iter().flat_map(|entry| &entry.chunks).any(|chunk| chunk.is_borrowed());
        let version = if borrows { VERSION } else { 1 };
        header.bytes(&MAGIC).u32(version).u32(root_len).u64(HEADER_BYTES + if index_is_first { 0 } else { payload });
        let own_hash = digest(&header.u64(HEADER_BYTES + payload + index.0.len() as u64).bytes(&root_hash).0);
        header.bytes(&own_hash);
        [header.0, index.0]
    }
}
