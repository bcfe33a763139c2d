//! The file that a pack is, in whatever source.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use resident_core::identity::Key;

use super::fields::damaged;
use crate::source::{AnySource, Chunk, error_from, origin_of, verified_by_caller};

pub(super) struct PackFile {
    pub source: Arc<dyn AnySource>,
    pub key: Key,
    /// When it was opened.
    pub revision: u64,
    pub notice: Option<String>,
    has_changed: AtomicBool,
    pub reads: AtomicU64,
    pub read_bytes: AtomicU64,
}

impl PackFile {
    /// With up to `len` bytes from its start.
    pub async fn open(source: Arc<dyn AnySource>, key: Key, len: u64) -> io::Result<(Self, Chunk)> {
        let head = verified_by_caller(source.read_boxed(&key, 0..len)).await?;
        let revision = head.revision;
        let read_bytes = (head.bytes.len() as u64).into();
        Ok((
            Self {
                source,
                key,
                revision,
                notice: head.notice.clone(),
                has_changed: false.into(),
                reads: 1.into(),
                read_bytes,
            },
            head,
        ))
    }

    pub fn failed(&self, error: io::Error) -> io::Error {
        // That would say that the pack lacks the asset, and a lower layer would serve it.
        let kind = if error.kind() == io::ErrorKind::NotFound { io::ErrorKind::InvalidInput } else { error.kind() };
        let origin = origin_of(&error).unwrap_or_else(|| self.key.as_str().into());
        error_from(Some(origin), kind, format!("{}: {error}", self.key))
    }

    /// As much of `range` as the file has now.
    pub async fn read_some(&self, range: Range<u64>) -> io::Result<Chunk> {
        verified_by_caller(self.source.read_boxed(&self.key, range)).await.map_err(|error| self.failed(error))
    }

    /// All of `range`. The caller checks it against a hash, so it may be from any revision.
    pub async fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let chunk = self.read_some(range.clone()).await?;
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.read_bytes.fetch_add(chunk.bytes.len() as u64, Ordering::Relaxed);
        self.has_changed.fetch_or(chunk.revision != self.revision, Ordering::Relaxed);
        if chunk.bytes.len() as u64 == range.end - range.start {
            Ok(chunk.bytes)
        } else {
            Err(self.damage("data", range.start))
        }
    }

    /// As far as the reads have shown.
    pub fn has_changed(&self) -> bool {
        self.has_changed.load(Ordering::Relaxed)
    }

    /// For bytes that are not what the index says.
    pub fn damage(&self, what: &str, offset: u64) -> io::Error {
        let cause = if self.has_changed() { ": the pack has changed since it was opened" } else { "" };
        damaged(format!("the {what} at byte {offset} of {} is damaged{cause}", self.key))
    }
}
