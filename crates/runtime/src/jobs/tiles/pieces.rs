//! Keeps the pieces of one image that were made last, and makes each once however many jobs ask for it at a time.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use resident_core::budget::Blob;
use resident_core::error::Result;

use crate::host_memory::{Cached, HostMemory};

/// What a piece counts for at least, such as one that has failed.
const LEAST_BYTES: u64 = 4 << 10;

/// Locked while its piece is made.
type Place = Arc<async_lock::Mutex<Cached>>;

/// They are in the host's cache, which may give them up sooner.
pub(crate) struct Pieces<K> {
    most_bytes: u64,
    state: Mutex<State<K>>,
}

struct State<K> {
    /// Each with what it counts for.
    places: HashMap<K, (Place, u64)>,
    /// Oldest first.
    order: VecDeque<K>,
    bytes: u64,
}

impl<K: Copy + Eq + Hash> Pieces<K> {
    pub fn new(most_bytes: u64) -> Self {
        Self { most_bytes, state: Mutex::new(State { places: HashMap::new(), order: VecDeque::new(), bytes: 0 }) }
    }

    /// `make` runs only if the piece is not there, and no other job is making it.
    pub async fn get(
        &self,
        memory: &HostMemory,
        key: K,
        make: impl Future<Output = Result<Arc<Blob>>>,
    ) -> Result<Arc<Blob>> {
        let place = self.place(memory, key);
        let cached = place.lock().await;
        if let Some(held) = cached.get() {
            return Ok(held.blob);
        }
        let blob = make.await?;
        cached.put(&blob);
        self.count(key, LEAST_BYTES.max(blob.bytes.len() as u64));
        Ok(blob)
    }

    fn place(&self, memory: &HostMemory, key: K) -> Place {
        let State { places, order, bytes } = &mut *self.state.lock();
        while *bytes > self.most_bytes
            && let Some((_, len)) = order.pop_front().and_then(|oldest| places.remove(&oldest))
        {
            *bytes -= len;
        }
        let (place, _) = places.entry(key).or_insert_with(|| {
            order.push_back(key);
            *bytes += LEAST_BYTES;
            (Arc::new(memory.cached().into()), LEAST_BYTES)
        });
        place.clone()
    }

    fn count(&self, key: K, len: u64) {
        let State { places, bytes, .. } = &mut *self.state.lock();
        if let Some((_, counted)) = places.get_mut(&key) {
            *bytes = *bytes + len - std::mem::replace(counted, len);
        }
    }
}
