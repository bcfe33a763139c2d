//! Bytes that an asset is made from: a file, a part of one, or something that was inline in one.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use resident_core::budget::{Blob, Domain};
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_io::source::Chunk;

use super::revisions::Revisions;
use super::{Fetch, Reads};

/// Two ranges that are closer than this are read as one.
const READ_GAP: u64 = 4 << 10;

/// A file of the source, or a part of one, which a [`LoadContext`](crate::LoadContext) reads.
///
/// All reads through it and its clones and parts see one content of the file, or fail.
#[derive(Clone)]
pub struct File {
    store: Store,
    start: u64,
    /// `None` for the rest of the file.
    len: Option<u64>,
}

#[derive(Clone)]
enum Store {
    Source(Key, Arc<Revisions>),
    Memory(Arc<Blob>),
    /// What the derived cache has made of the file with this key.
    #[cfg(feature = "cache")]
    Derived(Key, Arc<super::DerivedFile>),
}

impl File {
    /// The file at a key's path. Nothing is read yet.
    pub fn new(key: &Key) -> Self {
        Self { store: Store::Source(key.whole(), Arc::default()), start: 0, len: None }
    }

    pub(super) fn memory(blob: Arc<Blob>) -> Self {
        Self { len: Some(blob.bytes.len() as u64), store: Store::Memory(blob), start: 0 }
    }

    #[cfg(feature = "cache")]
    pub(crate) fn derived(of: &Key, file: super::DerivedFile) -> Self {
        Self { store: Store::Derived(of.whole(), Arc::new(file)), start: 0, len: None }
    }

    /// Some bytes of it, as a file of their own.
    ///
    /// # Errors
    /// If it is known not to have them.
    pub fn part(&self, range: Range<u64>) -> Result<Self> {
        match self.len {
            Some(len) if range.end > len => Err(self.cut_short(self.start + len, self.start.saturating_add(range.end))),
            _ => Ok(Self {
                store: self.store.clone(),
                start: self.start.saturating_add(range.start),
                len: Some(range.end.saturating_sub(range.start)),
            }),
        }
    }

    /// If it is a whole file of the source, the same at whatever revision is there next.
    pub(super) fn renewed(&self) -> Option<Self> {
        let (Store::Source(key, _), None) = (&self.store, self.len) else { return None };
        Some(Self::new(key))
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        if let Store::Source(key, _) = &self.store { Some(key) } else { None }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let same_store = match (&self.store, &other.store) {
            (Store::Source(_, a), Store::Source(_, b)) => Arc::ptr_eq(a, b),
            (Store::Memory(a), Store::Memory(b)) => Arc::ptr_eq(a, b),
            #[cfg(feature = "cache")]
            (Store::Derived(_, a), Store::Derived(_, b)) => Arc::ptr_eq(a, b),
            _ => false,
        };
        same_store && (self.start, self.len) == (other.start, other.len)
    }

    fn cut_short(&self, len: u64, needed: u64) -> Error {
        match &self.store {
            Store::Source(key, _) => {
                Error::invalid(format!("the file is cut short: it has {len} bytes, and {needed} are needed")).of(key)
            }
            _ => Error::invalid("its inline data has fewer bytes than are needed"),
        }
    }

    /// Up to `len` bytes from the start, in a chunk whose file length is this part's.
    pub(super) async fn first(&self, reads: Reads<'_>, len: u64) -> Result<Chunk> {
        let mut chunk = self.read_some(reads, 0..self.len.map_or(len, |own| own.min(len))).await?;
        let total = chunk.file_len;
        let len = self.len.unwrap_or(chunk.file_len);
        if self.start.saturating_add(len) > total {
            return Err(self.cut_short(total, self.start.saturating_add(len)));
        }
        chunk.file_len = len;
        Ok(chunk)
    }

    /// All of `range`. The caller has been admitted for it.
    pub(super) async fn read(&self, reads: Reads<'_>, range: Range<u64>) -> Result<Chunk> {
        let part = self.part(range.clone())?;
        let len = range.end.saturating_sub(range.start);
        let chunk = self.read_some(reads, range).await?;
        if chunk.bytes.len() as u64 == len {
            Ok(chunk)
        } else {
            Err(self.cut_short(chunk.file_len, part.start.saturating_add(len)))
        }
    }

    /// All of `range`, for a job that has not been admitted for it. It is charged while it is read.
    pub(crate) async fn fetch(&self, fetch: Fetch<'_>, range: Range<u64>) -> Result<Vec<u8>> {
        let _charge = fetch.environment.memory.charge(Domain::Encoded, Bytes::new(range.end - range.start))?;
        Ok(self.read(fetch.reads(), range).await?.bytes)
    }

    /// All of a small file, in one read.
    #[cfg(feature = "_image")]
    pub(crate) async fn fetch_whole(&self, fetch: Fetch<'_>, longest: u64) -> Result<Vec<u8>> {
        let chunk = self.first(fetch.reads(), longest).await?;
        if chunk.file_len > longest {
            let error = Error::invalid(format!("it has {} bytes, which is too long for a tile", chunk.file_len));
            return Err(self.key().into_iter().fold(error, Error::of));
        }
        Ok(chunk.bytes)
    }

    /// Fails unless it is there.
    #[cfg(feature = "_image")]
    pub(crate) async fn probe(&self, fetch: Fetch<'_>) -> Result<()> {
        self.first(fetch.reads(), 1).await.map(drop)
    }

    /// A name for all its content.
    #[cfg(feature = "cache")]
    pub(super) async fn digest(&self, fetch: Fetch<'_>) -> Result<super::Name> {
        const PIECE: u64 = 8 << 20;
        let len = self.first(fetch.reads(), 1).await?.file_len;
        let mut name = super::Name::default();
        for start in (0..len).step_by(PIECE as usize) {
            name =
                resident_io::pack::derived::name_of(&[&name, &self.fetch(fetch, start..len.min(start + PIECE)).await?]);
        }
        Ok(name)
    }

    /// As much of `range` as there is. Only the first read of a file has the source's warning.
    async fn read_some(&self, reads: Reads<'_>, range: Range<u64>) -> Result<Chunk> {
        let range = self.start.saturating_add(range.start.min(range.end))..self.start.saturating_add(range.end);
        match &self.store {
            Store::Source(key, revisions) => reads.read(key, range, revisions).await.map_err(|error| error.of(key)),
            Store::Memory(blob) => {
                let bytes = blob.bytes.get(range.start as usize..range.end as usize).unwrap_or_default();
                Ok(Chunk::new(bytes.to_vec(), blob.bytes.len() as u64, 0))
            }
            // The model is then loaded again, from its own file.
            #[cfg(feature = "cache")]
            Store::Derived(key, file) => {
                Box::pin(file.read(range)).await.ok_or_else(|| super::revisions::changed().of(key))
            }
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if let Store::Source(key, _) = &self.store { key.as_str() } else { "memory" };
        f.debug_struct("File").field("of", &name).field("start", &self.start).field("len", &self.len).finish()
    }
}

/// The reads that cover some ranges of a file, in order.
pub(crate) fn merged(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut reads: Vec<_> = ranges.collect();
    reads.sort_unstable_by_key(|range| range.start);
    reads.dedup_by(|next, read| {
        let near = next.start <= read.end.saturating_add(READ_GAP);
        if near {
            read.end = read.end.max(next.end);
        }
        near
    });
    reads
}

/// Which of the `reads` holds `range`, and where.
pub(super) fn find(reads: &[Range<u64>], range: &Range<u64>) -> (usize, Range<usize>) {
    let at = reads.partition_point(|read| read.start <= range.start) - 1;
    (at, (range.start - reads[at].start) as usize..(range.end - reads[at].start) as usize)
}
