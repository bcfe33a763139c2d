//! Blobs that can be made again.

use std::collections::BTreeMap;
use std::sync::Arc;

use resident_core::budget::Blob;
use resident_core::units::Bytes;

/// Blobs below this size are in one class.
const SMALL: usize = 64 << 10;

/// The largest go first, and of those the oldest: any level of an image takes the same decode to make again.
#[derive(Default)]
pub(super) struct Cache {
    /// A number has the class of its blob's size in its high bits, and then counts up.
    blobs: BTreeMap<u64, Arc<Blob>>,
    count: u64,
    bytes: Bytes,
}

impl Cache {
    pub fn bytes(&self) -> Bytes {
        self.bytes
    }

    /// Returns the blob's number, which is never 0.
    pub fn insert(&mut self, blob: Arc<Blob>) -> u64 {
        self.bytes += Bytes::of(&blob.bytes);
        self.count += 1;
        let number = u64::from(blob.bytes.len().max(SMALL).leading_zeros()) << 56 | self.count;
        self.blobs.insert(number, blob);
        number
    }

    pub fn contains(&self, number: u64) -> bool {
        self.blobs.contains_key(&number)
    }

    pub fn remove(&mut self, number: u64) -> Option<Arc<Blob>> {
        self.blobs.remove(&number).inspect(|blob| self.bytes -= Bytes::of(&blob.bytes))
    }

    pub fn evict(&mut self) -> Option<Arc<Blob>> {
        self.remove(*self.blobs.first_key_value()?.0)
    }
}
