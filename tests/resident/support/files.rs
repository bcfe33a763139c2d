//! Files in memory, whose reads are logged and can be held back.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use resident::{Chunk, Key, Source};

#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    files: HashMap<String, (Vec<u8>, u64)>,
    reads: Vec<(String, Range<u64>)>,
    /// Reads wait while this is `Some`.
    held: Option<Vec<Waker>>,
    /// Only those of files whose names start so.
    held_prefix: String,
    /// And only those that end after this offset.
    held_past: Option<u64>,
    /// The errors that the next reads of a file get.
    faults: HashMap<String, Vec<std::io::ErrorKind>>,
}

impl Files {
    pub fn put(&self, name: &str, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        self.0.lock().files.insert(name.into(), (bytes, hasher.finish()));
    }

    pub fn remove(&self, name: &str) {
        self.0.lock().files.remove(name);
    }

    pub fn reads_of(&self, name: &str) -> Vec<Range<u64>> {
        self.0.lock().reads.iter().filter(|(read, _)| read == name).map(|(_, range)| range.clone()).collect()
    }

    /// The file of each read that has gone past an offset, in their order.
    pub fn read_past(&self, offset: u64) -> Vec<String> {
        self.0.lock().reads.iter().filter(|(_, range)| range.end > offset).map(|(name, _)| name.clone()).collect()
    }

    /// The files that have been read, in the order of their first reads.
    pub fn order(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.0.lock().reads.iter().map(|(name, _)| name.clone()).filter(|name| seen.insert(name.clone())).collect()
    }

    pub fn fail(&self, name: &str, kind: std::io::ErrorKind, times: usize) {
        self.0.lock().faults.insert(name.into(), vec![kind; times]);
    }

    pub fn hold(&self) {
        self.hold_only("");
    }

    pub fn hold_only(&self, prefix: &str) {
        let mut state = self.0.lock();
        state.held.get_or_insert_default();
        state.held_prefix = prefix.into();
    }

    pub fn hold_past(&self, offset: u64) {
        self.hold();
        self.0.lock().held_past = Some(offset);
    }

    pub fn release(&self) {
        let held = self.0.lock().held.take();
        held.into_iter().flatten().for_each(Waker::wake);
    }
}

impl Source for Files {
    async fn read(&self, key: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        std::future::poll_fn(|context| {
            let state = &mut *self.0.lock();
            let is_held = key.path().starts_with(&state.held_prefix) && state.held_past.is_none_or(|it| range.end > it);
            if let Some(held) = state.held.as_mut().filter(|_| is_held) {
                held.push(context.waker().clone());
                return Poll::Pending;
            }
            state.reads.push((key.path().into(), range.clone()));
            if let Some(kind) = state.faults.get_mut(key.path()).and_then(Vec::pop) {
                return Poll::Ready(Err(kind.into()));
            }
            let chunk = state.files.get(key.path()).map(|(bytes, revision)| {
                let [start, end] = [range.start, range.end].map(|at| bytes.len().min(at as usize));
                Chunk::new(bytes[start..end].to_vec(), bytes.len() as u64, *revision)
            });
            Poll::Ready(chunk.ok_or(std::io::ErrorKind::NotFound.into()))
        })
        .await
    }
}
