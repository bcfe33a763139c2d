use std::collections::BTreeMap;
use std::sync::Arc;

use resident_core::budget::Blob;
use resident_core::units::Bytes;

/// Blobs that can be made again, in the order in which they were put in.
#[derive(Default)]
pub(super) struct Cache {
    blobs: BTreeMap<u64, Arc<Blob>>,
    last_frame_guard: u64,
    bytes: Bytes,
}

impl Cache {
    pub fn bytes(&self) -> Bytes {
        self.bytes
    }

    /// Returns the blob's number, which is never 0.
    pub fn insert(&mut self, blob: Arc<Blob>) -> u64 {
        self.bytes += Bytes::of(&blob.bytes);
        self.last_frame_guard += 1;
        self.blobs.insert(self.last_frame_guard, blob);
        self.last_frame_guard
    }

    pub fn remove(&mut self, frame_guard: u64) -> Option<Arc<Blob>> {
        self.blobs.remove(&frame_guard).inspect(|blob| self.bytes -= Bytes::of(&blob.bytes))
    }

    pub fn remove_oldest(&mut self) -> Option<Arc<Blob>> {
        self.remove(*self.blobs.first_key_value()?.0)
    }
}
