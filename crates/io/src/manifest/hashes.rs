//! Hashes of files and of their blocks, and reads that are checked against them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;

use super::{Manifest, ManifestEntry, disk};
use crate::source::{AnySource, Chunk, Source};

const PREFIX: &str = "blake3:";
const BLOCK: u64 = 64 << 10;
/// The hexadecimal digits that are kept of a block's hash.
const BLOCK_DIGITS: usize = 32;

impl ManifestEntry {
    /// Sets the size and the hashes to those of `content`.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn measure(&mut self, mut content: impl Read) -> io::Result<()> {
        let mut whole = blake3::Hasher::new();
        let mut block = Vec::new();
        let mut blocks = String::new();
        while content.by_ref().take(BLOCK).read_to_end(&mut block)? > 0 {
            whole.update(&block);
            blocks += &blake3::hash(&block).to_hex()[..BLOCK_DIGITS];
            block.clear();
        }
        self.size = Some(Bytes::new(whole.count()));
        self.hash = Some(format!("{PREFIX}{}", whole.finalize()));
        self.block_hashes = if whole.count() > BLOCK { blocks } else { String::new() };
        Ok(())
    }

    fn check_size(&self, len: u64) -> Result<(), String> {
        match self.size.map(Bytes::get).filter(|&size| size != len) {
            Some(size) => Err(format!("it has {len} bytes, and the manifest says {size}")),
            None => Ok(()),
        }
    }

    fn check_hash(&self, found: &str) -> Result<(), String> {
        let is_right = self.hash.as_ref().is_none_or(|hash| hash.eq_ignore_ascii_case(found));
        is_right.then_some(()).ok_or_else(|| "it does not have the hash that the manifest says".into())
    }

    /// `bytes` are whole blocks, from `start` on.
    fn check_blocks(&self, start: u64, bytes: &[u8]) -> Result<(), String> {
        let expected = self.block_hashes.as_bytes().chunks(BLOCK_DIGITS).skip((start / BLOCK) as usize);
        let differs = |(block, hash): (&[u8], &[u8])| {
            !blake3::hash(block).to_hex().as_bytes()[..BLOCK_DIGITS].eq_ignore_ascii_case(hash)
        };
        match bytes.chunks(BLOCK as usize).zip(expected).position(differs).map(|at| start + at as u64 * BLOCK) {
            Some(at) => Err(format!("its bytes from {at} on do not have the hash that the manifest says")),
            None => Ok(()),
        }
    }
}

pub(super) fn check_form(entry: &ManifestEntry) -> Result<(), &'static str> {
    let is_hex = |text: &str, len: u64| text.len() as u64 == len && text.bytes().all(|it| it.is_ascii_hexdigit());
    if !entry.hash.as_ref().is_none_or(|hash| hash.strip_prefix(PREFIX).is_some_and(|digits| is_hex(digits, 64))) {
        return Err("its hash is not `blake3:` and 64 hexadecimal digits");
    }
    let digits = entry.size.unwrap_or_default().get().div_ceil(BLOCK) * BLOCK_DIGITS as u64;
    (entry.block_hashes.is_empty() || is_hex(&entry.block_hashes, digits))
        .then_some(())
        .ok_or("its block hashes do not suit its size")
}

pub(super) fn check_file(entry: &ManifestEntry, folder: &Path) -> Result<()> {
    let path = folder.join(entry.key.path());
    let mut found = entry.clone();
    disk::open(&path).and_then(|file| found.measure(file)).map_err(disk::failed)?;
    entry.check_size(found.size.unwrap_or_default().get()).map_err(Error::invalid)?;
    entry.check_hash(&found.hash.unwrap_or_default()).map_err(Error::invalid)?;
    let blocks_agree = entry.block_hashes.is_empty() || entry.block_hashes.eq_ignore_ascii_case(&found.block_hashes);
    blocks_agree.then_some(()).ok_or_else(|| Error::invalid("it does not have the block hashes that the manifest says"))
}

/// A source that gives no byte which differs from the manifest.
pub struct Verifier {
    source: Box<dyn AnySource>,
    manifest: Arc<Mutex<Arc<Manifest>>>,
    /// For files without block hashes, the revision that has been read whole, and its hash.
    whole: Mutex<HashMap<Key, (u64, blake3::Hash)>>,
    /// Whether the last file was cooked, and so the next is likely to be. A pack checks its own bytes.
    expects_cooked: AtomicBool,
}

fn source_hash(chunk: &Chunk) -> Option<[u8; 32]> {
    chunk.provenance()?.source_hash
}

fn differs(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

impl Verifier {
    pub fn new(source: Box<dyn AnySource>, manifest: Arc<Mutex<Arc<Manifest>>>) -> Self {
        Self { source, manifest, whole: Mutex::default(), expects_cooked: false.into() }
    }

    /// Whole blocks, unless the file is cooked, with where they start.
    async fn read_enough(&self, key: &Key, range: &Range<u64>) -> io::Result<(u64, Chunk)> {
        let blocks = range.start - range.start % BLOCK..range.end.div_ceil(BLOCK).saturating_mul(BLOCK);
        if self.expects_cooked.load(Ordering::Relaxed) {
            let chunk = self.source.read_boxed(key, range.clone()).await?;
            if source_hash(&chunk).is_some() {
                return Ok((range.start, chunk));
            }
        }
        let (start, chunk) = match self.source.read_boxed(key, blocks.clone()).await {
            // The blocks may reach into a tier that the pack does not give.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => (
                range.start,
                Some(self.source.read_boxed(key, range.clone()).await?)
                    .filter(|it| source_hash(it).is_some())
                    .ok_or(error)?,
            ),
            result => (blocks.start, result?),
        };
        self.expects_cooked.store(source_hash(&chunk).is_some(), Ordering::Relaxed);
        Ok((start, chunk))
    }

    /// Of the revision that `chunk` is from.
    async fn whole_hash(&self, key: &Key, chunk: &Chunk) -> io::Result<blake3::Hash> {
        const PIECE: u64 = 16 * BLOCK;
        if chunk.bytes.len() as u64 == chunk.file_len {
            return Ok(blake3::hash(&chunk.bytes));
        }
        if let Some(&(_, hash)) = self.whole.lock().get(key).filter(|(revision, _)| *revision == chunk.revision) {
            return Ok(hash);
        }
        let mut hasher = blake3::Hasher::new();
        for start in (0..chunk.file_len).step_by(PIECE as usize) {
            let piece = self.source.read_boxed(key, start..start + PIECE).await?;
            if piece.revision != chunk.revision {
                return Err(io::Error::other("it has changed while its hash was checked"));
            }
            hasher.update(&piece.bytes);
        }
        self.whole.lock().insert(key.clone(), (chunk.revision, hasher.finalize()));
        Ok(hasher.finalize())
    }
}

impl Source for Verifier {
    fn watch(&self, key: &Key, changes: &crate::watch::Changes) {
        self.source.watch_file(key, changes);
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let manifest = self.manifest.lock().clone();
        let Some(entry) = manifest.get(key).filter(|entry| entry.hash.is_some()) else {
            return self.source.read_boxed(key, range).await;
        };
        let (start, mut chunk) = self.read_enough(key, &range).await?;
        if let Some(hash) = source_hash(&chunk) {
            let is_right = entry.check_hash(&format!("{PREFIX}{}", blake3::Hash::from_bytes(hash))).is_ok();
            is_right
                .then_some(())
                .ok_or_else(|| differs("it was cooked from another file than the manifest says".into()))?;
        } else if entry.block_hashes.is_empty() {
            entry.check_size(chunk.file_len).map_err(differs)?;
            entry.check_hash(&format!("{PREFIX}{}", self.whole_hash(key, &chunk).await?)).map_err(differs)?;
        } else {
            entry.check_size(chunk.file_len).and_then(|()| entry.check_blocks(start, &chunk.bytes)).map_err(differs)?;
        }
        if source_hash(&chunk).is_none() {
            // The hash says what the content is, whichever server has given it.
            chunk.revision = twox_hash::XxHash3_64::oneshot(entry.hash.as_deref().unwrap_or_default().as_bytes());
        }
        chunk.bytes.truncate(usize::try_from(range.end.saturating_sub(start)).unwrap_or(usize::MAX));
        chunk.bytes.drain(..chunk.bytes.len().min((range.start - start) as usize));
        chunk.bytes.shrink_to_fit();
        Ok(chunk)
    }
}
