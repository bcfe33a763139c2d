//! Bytes that an asset is made from: a file, a part of one, or something that was inline in one.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use super::Environment;
use crate::budget::{Blob, Held, Needs};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Key;
use crate::units::Bytes;

/// The first read of a file. It holds most headers, and in KTX2, where small levels come first, the tail as well.
const HEAD_BYTES: u64 = 32 << 10;

#[derive(Clone)]
pub(super) struct Region {
    store: Store,
    start: u64,
    /// `None` for the rest of the file.
    len: Option<u64>,
}

#[derive(Clone)]
enum Store {
    /// With the revision and length that the first read found. Every later read must find the same.
    File(Key, Arc<OnceLock<(u64, u64)>>),
    Memory(Arc<Blob>),
}

/// The start of a region.
pub(super) struct Head {
    pub held: Held,
    /// The length of the whole region.
    pub len: u64,
}

impl Head {
    pub fn bytes(&self) -> &[u8] {
        &self.held.blob.bytes
    }
}

impl Region {
    pub fn file(key: Key) -> Self {
        Self { store: Store::File(key, Arc::default()), start: 0, len: None }
    }

    pub fn of_key(key: &Key) -> Result<Self> {
        match key.label() {
            Some(_) => Err(Error::unsupported("a part of a file is loaded by loading its model")),
            None => Ok(Self::file(key.clone())),
        }
    }

    pub fn memory(blob: Arc<Blob>) -> Self {
        Self { len: Some(blob.bytes.len() as u64), store: Store::Memory(blob), start: 0 }
    }

    pub fn part(&self, range: Range<u64>) -> Result<Self> {
        match self.len {
            Some(len) if range.end > len => Err(self.cut_short(self.start + len, self.start.saturating_add(range.end))),
            _ => Ok(Self {
                store: self.store.clone(),
                start: self.start + range.start,
                len: Some(range.end - range.start),
            }),
        }
    }

    fn cut_short(&self, len: u64, needed: u64) -> Error {
        match &self.store {
            Store::File(key, _) => {
                Error::invalid(format!("the file is cut short: it has {len} bytes, and {needed} are needed")).of(key)
            }
            Store::Memory(_) => Error::invalid("a data URI holds fewer bytes than are needed"),
        }
    }

    pub async fn head(&self, environment: &Environment) -> Result<Head> {
        self.first(environment, HEAD_BYTES).await
    }

    /// Up to `len` bytes from the start.
    pub async fn first(&self, environment: &Environment, len: u64) -> Result<Head> {
        let wanted = self.len.map_or(len, |own| own.min(len));
        let grant = environment.memory.admit(Needs::encoded(Bytes::new(wanted))).await?;
        let (bytes, total) = self.read_some(environment, 0..wanted).await?;
        let len = self.len.unwrap_or(total);
        if self.start.saturating_add(len) > total {
            return Err(self.cut_short(total, self.start.saturating_add(len)));
        }
        Ok(Head { held: grant.keep_encoded(bytes), len })
    }

    /// All of `range`. The caller has been admitted for it.
    pub async fn read(&self, environment: &Environment, range: Range<u64>) -> Result<Vec<u8>> {
        let part = self.part(range.clone())?;
        let (bytes, total) = self.read_some(environment, range.clone()).await?;
        if bytes.len() as u64 == range.end - range.start {
            Ok(bytes)
        } else {
            Err(self.cut_short(total, part.start.saturating_add(range.end - range.start)))
        }
    }

    /// As much of `range` as there is, and the length of all that the region is a part of.
    async fn read_some(&self, environment: &Environment, range: Range<u64>) -> Result<(Vec<u8>, u64)> {
        let range = self.start.saturating_add(range.start)..self.start.saturating_add(range.end);
        let (key, first_seen) = match &self.store {
            Store::File(key, first_seen) => (key, first_seen),
            Store::Memory(blob) => {
                return Ok((blob.bytes[range.start as usize..range.end as usize].to_vec(), blob.bytes.len() as u64));
            }
        };
        let fail = |kind, cause: String| Err(Error::new(kind, cause).of(key));
        let chunk = match environment.source.read_boxed(key, range.clone()).await {
            Ok(chunk) => chunk,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return fail(ErrorKind::NotFound, error.to_string());
            }
            Err(error) => return fail(ErrorKind::Read, format!("cannot be read: {error}")),
        };
        environment.read_bytes.fetch_add(chunk.bytes.len() as u64, Ordering::Relaxed);
        if *first_seen.get_or_init(|| (chunk.revision, chunk.file_len)) != (chunk.revision, chunk.file_len) {
            return fail(ErrorKind::Changed, "the file has changed since it was opened".into());
        }
        let (found, expected) = (chunk.bytes.len() as u64, range.end.min(chunk.file_len).saturating_sub(range.start));
        if found != expected {
            return fail(ErrorKind::Read, format!("the source gave {found} bytes where {expected} were asked for"));
        }
        Ok((chunk.bytes, chunk.file_len))
    }
}
