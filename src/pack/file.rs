//! The file that a pack is, in whatever source.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::fields::damaged;
use crate::identity::Key;
use crate::source::{AnySource, Chunk};

pub(super) struct PackFile {
    pub source: Arc<dyn AnySource>,
    pub key: Key,
    /// When it was opened.
    pub revision: u64,
    pub notice: Option<String>,
    last_revision: AtomicU64,
    pub reads: AtomicU64,
    pub read_bytes: AtomicU64,
}

impl PackFile {
    /// With up to `len` bytes from its start.
    pub async fn open(source: Arc<dyn AnySource>, key: Key, len: u64) -> io::Result<(Self, Chunk)> {
        let head = source.read_boxed(&key, 0..len).await?;
        let (revision, read_bytes) = (head.revision, (head.bytes.len() as u64).into());
        Ok((
            Self {
                source,
                key,
                revision,
                notice: head.notice.clone(),
                last_revision: revision.into(),
                reads: 1.into(),
                read_bytes,
            },
            head,
        ))
    }

    pub fn failed(&self, error: io::Error) -> io::Error {
        // That would say that the pack lacks the asset, and a lower layer would serve it.
        let kind = if error.kind() == io::ErrorKind::NotFound { io::ErrorKind::InvalidInput } else { error.kind() };
        io::Error::new(kind, format!("{}: {error}", self.key))
    }

    /// All of `range`. The caller checks it against a hash, so it may be from any revision.
    pub async fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let chunk = self.source.read_boxed(&self.key, range.clone()).await.map_err(|error| self.failed(error))?;
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.read_bytes.fetch_add(chunk.bytes.len() as u64, Ordering::Relaxed);
        self.last_revision.store(chunk.revision, Ordering::Relaxed);
        if chunk.bytes.len() as u64 == range.end - range.start {
            Ok(chunk.bytes)
        } else {
            Err(self.damage("data", range.start))
        }
    }

    /// As far as the reads have shown.
    pub fn has_changed(&self) -> bool {
        self.last_revision.load(Ordering::Relaxed) != self.revision
    }

    /// For bytes that are not what the index says.
    pub fn damage(&self, what: &str, offset: u64) -> io::Error {
        let cause = if self.has_changed() { ": the pack has changed since it was opened" } else { "" };
        damaged(format!("the {what} at byte {offset} of {} is damaged{cause}", self.key))
    }
}
