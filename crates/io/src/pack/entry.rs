//! What the index says of one asset, and of each of its chunks.

use std::ops::Range;

use resident_core::identity::{Id, Key};
use resident_core::priority::Priority;
use resident_core::units::{Bytes, MipLevel};

use super::Compression;
use super::fields::{Digest, Fields, Record};

/// The most that a chunk is cut to when it is written.
pub const CHUNK_BYTES: usize = 128 << 10;
/// These three bound what an index can make a reader allocate.
const LONGEST_CHUNK: u32 = 4 << 20;
const LONGEST_GAP: u32 = 64 << 10;
pub const LONGEST_SPAN: u64 = 4 << 20;
/// For each of three lanes, the coarse tier and the full one.
pub const STREAMS: usize = 6;
const NO_LEVEL: u8 = u8::MAX;
/// In place of a compression, for a chunk that is [`Below`].
const BELOW: u8 = 3;
/// A chunk up to this size takes no more room than saying where it is below.
const SMALLEST_BORROWED: u32 = 128;

/// Why one asset names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DependencyKind {
    /// It was read for cooking. A change to it cooks the asset again.
    Build,
    /// It is loaded with the asset.
    Runtime,
    /// It is shipped with the asset, and loaded by other means.
    Packaging,
}

const KINDS: [DependencyKind; 3] = [DependencyKind::Build, DependencyKind::Runtime, DependencyKind::Packaging];
const PRIORITIES: [Priority; 5] =
    [Priority::Prefetch, Priority::Low, Priority::Normal, Priority::High, Priority::Urgent];

/// One file in a [`Pack`](struct.Pack.html).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackEntry {
    /// Also the path of the file that it was cooked from.
    pub key: Key,
    /// In a patch: it hides the file of this key in the layers below.
    pub is_deleted: bool,
    /// Who it is.
    pub id: Option<Id>,
    /// As in a manifest.
    pub asset_type: String,
    /// The BLAKE3 hash of the file that it was cooked from.
    pub source_hash: [u8; 32],
    /// How it was cooked, for people.
    pub settings: String,
    /// In the order of their keys.
    pub dependencies: Vec<(Key, DependencyKind)>,
    /// In the order in which they make up the cooked file.
    pub chunks: Vec<PackChunk>,
    #[doc(hidden)]
    pub priority: Priority,
    #[doc(hidden)]
    pub groups: Vec<String>,
    /// The label, id and type of each part that has an id.
    #[doc(hidden)]
    pub parts: Vec<(String, Id, String)>,
}

/// Bytes of a cooked file that are read, checked and decompressed on their own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackChunk {
    /// The part of the file that it belongs to, such as `mesh/0/0`, or nothing.
    pub label: String,
    /// Of a texture or a mesh. `None` for a tail, and for all that has no levels.
    pub level: Option<MipLevel>,
    /// 0 is the coarse tier and 1 the full one. A universal pack has two more pairs, for BC and for ASTC.
    pub stream: u8,
    /// Where it is in the pack.
    pub offset: u64,
    /// Its length there: 0 if the pack leaves its tier out, or [borrows](Self::is_borrowed) it.
    pub stored_len: u32,
    /// How it is stored.
    pub compression: Compression,
    /// Its length in the cooked file.
    pub len: u32,
    /// The first half of the BLAKE3 hash of its stored bytes.
    pub hash: Digest,
    /// Where it is in the cooked file. What no chunk covers is zeros.
    #[doc(hidden)]
    pub start: u64,
    /// How many bytes before and after it are worth reading with it.
    #[doc(hidden)]
    pub neighbours: [u32; 2],
    #[doc(hidden)]
    pub below: Option<Box<Below>>,
}

/// Where the layers under a patch have a chunk that the patch does not store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Below {
    pub key: Key,
    /// In that cooked file.
    pub start: u64,
    /// Of its bytes there.
    pub hash: Digest,
}

impl PackChunk {
    /// Whether it is in the coarse tier.
    pub fn is_coarse(&self) -> bool {
        self.stream.is_multiple_of(2)
    }

    /// Whether it is a patch's, and is read from the packs below, where it is the same.
    pub fn is_borrowed(&self) -> bool {
        self.below.is_some()
    }

    /// Whether a patch would borrow it from a pack that has it.
    #[doc(hidden)]
    pub fn is_worth_borrowing(&self) -> bool {
        self.stored_len > SMALLEST_BORROWED
    }

    /// Whether its tier is left out.
    pub(super) fn is_absent(&self) -> bool {
        self.stored_len == 0 && !self.is_borrowed()
    }

    /// One that has only its place in its entry.
    #[doc(hidden)]
    pub fn starting_at(start: u64) -> Self {
        Self { start, ..Self::default() }
    }

    /// So much later in the cooked file.
    #[doc(hidden)]
    pub fn moved_by(self, bytes: u64) -> Self {
        Self { start: self.start + bytes, ..self }
    }

    #[doc(hidden)]
    pub fn end(&self) -> u64 {
        self.start + u64::from(self.len)
    }

    #[doc(hidden)]
    pub fn stored(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.stored_len)
    }

    pub(super) fn span(&self) -> Range<u64> {
        self.offset - u64::from(self.neighbours[0])..self.stored().end + u64::from(self.neighbours[1])
    }

    fn parse(fields: &mut Fields, after: u64, payload: &Range<u64>) -> Option<Self> {
        let label = fields.text()?.into();
        let level = fields.u8()?;
        let stream = fields.u8()?;
        let storage = fields.u8()?;
        let compression =
            if storage == BELOW { Compression::None } else { *Compression::ALL.get(usize::from(storage))? };
        let gap = fields.u32()?;
        let len = fields.u32()?;
        let stored_len = fields.u32()?;
        let offset = fields.u64()?;
        let neighbours = [fields.u32()?, fields.u32()?];
        let hash = fields.array()?;
        let below = match storage {
            BELOW => {
                Some(Box::new(Below { key: Key::file(fields.text()?), start: fields.u64()?, hash: fields.array()? }))
            }
            _ => None,
        };
        let end = offset.checked_add(u64::from(stored_len) + u64::from(neighbours[1]))?;
        let is_sound = (level == NO_LEVEL || usize::from(level) < MipLevel::COUNT)
            && usize::from(stream) < STREAMS
            && gap <= LONGEST_GAP
            && (1..=LONGEST_CHUNK).contains(&len)
            && stored_len <= len
            && below.as_ref().is_none_or(|below| stored_len == 0 && below.start.checked_add(len.into()).is_some())
            && (compression != Compression::None || stored_len == len || stored_len == 0)
            && neighbours.iter().all(|&it| u64::from(it) <= LONGEST_SPAN)
            && u64::from(neighbours[0]) <= offset
            && end <= payload.end - payload.start;
        is_sound.then(|| Self {
            label,
            level: (level != NO_LEVEL).then(|| MipLevel::new(level.into())),
            stream,
            offset: payload.start + offset,
            stored_len,
            compression,
            len,
            hash,
            start: after + u64::from(gap),
            neighbours,
            below,
        })
    }

    fn write(&self, record: &mut Record, after: u64) {
        record.text(&self.label).u8(self.level.map_or(NO_LEVEL, |level| level.get() as u8)).u8(self.stream);
        if self.is_borrowed() {
            record.u8(BELOW)
        } else {
            record.choice(&Compression::ALL, self.compression)
        };
        record.u32((self.start - after) as u32).u32(self.len);
        record.u32(self.stored_len).u64(self.offset).u32(self.neighbours[0]).u32(self.neighbours[1]).bytes(&self.hash);
        if let Some(below) = &self.below {
            record.text(below.key.path()).u64(below.start).bytes(&below.hash);
        }
    }
}

impl PackEntry {
    #[doc(hidden)]
    pub fn new(key: Key, chunks: Vec<PackChunk>) -> Self {
        Self {
            key,
            is_deleted: Default::default(),
            id: Default::default(),
            asset_type: Default::default(),
            source_hash: Default::default(),
            settings: Default::default(),
            dependencies: Default::default(),
            chunks,
            priority: Default::default(),
            groups: Default::default(),
            parts: Default::default(),
        }
    }

    /// The length of the cooked file.
    pub fn size(&self) -> Bytes {
        Bytes::new(self.chunks.last().map_or(0, PackChunk::end))
    }

    /// Whether a patch would leave it out: all is equal but where its chunks are.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.placeless() == other.placeless()
    }

    /// What it needs at run time.
    #[doc(hidden)]
    pub fn needs(&self) -> impl Iterator<Item = &Key> {
        self.dependencies.iter().filter(|(_, kind)| *kind == DependencyKind::Runtime).map(|(key, _)| key)
    }

    fn placeless(&self) -> Self {
        let chunks = self.chunks.iter().map(|chunk| PackChunk {
            offset: 0,
            stored_len: 0,
            compression: Compression::None,
            neighbours: [0; 2],
            below: None,
            ..chunk.clone()
        });
        Self { chunks: chunks.collect(), ..self.clone() }
    }

    /// Changes with the cooked file.
    pub(super) fn revision(&self) -> u64 {
        let mut hasher = blake3::Hasher::new();
        for chunk in self.chunks.iter() {
            _ = hasher.update(&chunk.start.to_le_bytes()).update(&chunk.hash);
        }
        u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("it has 32 bytes"))
    }

    pub(super) fn parse(fields: &mut Fields, payload: &Range<u64>) -> Option<Self> {
        let mut end = 0;
        Some(Self {
            key: fields.text().and_then(|path| Some(Key::file(path)).filter(|key| key.path() == path))?,
            is_deleted: fields.choice(&[false, true])?,
            id: Id::from_bytes(fields.array()?),
            asset_type: fields.text()?.into(),
            priority: fields.choice(&PRIORITIES)?,
            groups: fields.list(|fields| fields.text().map(String::from))?,
            parts: fields.list(|it| Some((it.text()?.into(), Id::from_bytes(it.array()?)?, it.text()?.into())))?,
            source_hash: fields.array()?,
            settings: fields.text()?.into(),
            dependencies: fields.list(|fields| Some((Key::file(fields.text()?), fields.choice(&KINDS)?)))?,
            chunks: fields.list(|fields| PackChunk::parse(fields, end, payload).inspect(|chunk| end = chunk.end()))?,
        })
    }

    /// Its chunks' offsets must be from the start of the payload.
    pub(super) fn write(&self, record: &mut Record) {
        record.text(self.key.path()).u8(self.is_deleted.into()).bytes(&self.id.map(Id::to_bytes).unwrap_or_default());
        record.text(&self.asset_type).choice(&PRIORITIES, self.priority).list(&self.groups, |it, name| it.text(name));
        record.list(&self.parts, |it, (label, id, asset_type)| it.text(label).bytes(&id.to_bytes()).text(asset_type));
        record.bytes(&self.source_hash).text(&self.settings);
        record.list(&self.dependencies, |it, (key, kind)| it.text(key.path()).choice(&KINDS, *kind));
        record.u32(self.chunks.len() as u32);
        self.chunks.iter().fold(0, |after, chunk| {
            chunk.write(record, after);
            chunk.end()
        });
    }
}
