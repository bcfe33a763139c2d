//! Files that are in memory already.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::RwLock;
use resident_core::identity::Key;

use super::{Chunk, Source};
use crate::watch::Changes;

fn read(file: Option<(&[u8], u64)>, range: Range<u64>) -> io::Result<Chunk> {
    let (bytes, revision) = file.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no such file in memory"))?;
    let end = range.end.min(bytes.len() as u64);
    Ok(Chunk::new(bytes[range.start.min(end) as usize..end as usize].to_vec(), bytes.len() as u64, revision))
}

/// Files that can be added and replaced while it is in use. Clones share them. They are not charged to the budget.
///
/// ```
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::source::*}; }
/// # use resident::*;
/// let source = Memory::new();
/// source.insert("hello.txt", "Hello");
/// ```
#[derive(Clone, Default)]
pub struct Memory(Arc<RwLock<Files>>);

#[derive(Default)]
struct Files {
    by_key: HashMap<Key, (Vec<u8>, u64)>,
    last_revision: u64,
    listeners: HashMap<Key, Vec<Changes>>,
}

impl Memory {
    /// One without files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, or gives it new content.
    pub fn insert(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.set(path, Some(bytes.into()));
    }

    /// Returns whether there was such a file.
    pub fn remove(&self, path: &str) -> bool {
        self.set(path, None)
    }

    fn set(&self, path: &str, bytes: Option<Vec<u8>>) -> bool {
        let key = Key::file(path);
        let mut files = self.0.write();
        files.last_revision += 1;
        let file = bytes.map(|it| (it, files.last_revision));
        let listeners = files.listeners.get(&key).cloned();
        let was_there = files.by_key.remove(&key).is_some();
        files.by_key.extend(file.map(|file| (key.clone(), file)));
        drop(files);
        for listener in listeners.iter().flatten() {
            listener.changed(&key);
        }
        was_there
    }
}

impl Source for Memory {
    fn stack_packs(&self, _: &mut super::PackStack) -> resident_core::error::Result<()> {
        Ok(())
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        changes.join(self.0.write().listeners.entry(key.whole()).or_default());
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        read(self.0.read().by_key.get(&key.whole()).map(|(bytes, revision)| (&bytes[..], *revision)), range)
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} files)", self.0.read().by_key.len())
    }
}

/// Files that are part of the program.
///
/// ```
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::source::*}; }
/// let files = resident::Embedded::new().with("credits.txt", b"Thank you for playing.");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Embedded(HashMap<Key, &'static [u8]>);

impl Embedded {
    /// One without files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file.
    pub fn with(mut self, path: &str, bytes: &'static [u8]) -> Self {
        self.0.insert(Key::file(path), bytes);
        self
    }
}

impl Source for Embedded {
    fn stack_packs(&self, _: &mut super::PackStack) -> resident_core::error::Result<()> {
        Ok(())
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        read(self.0.get(&key.whole()).map(|&bytes| (bytes, 0)), range)
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Embedded({} files)", self.0.len())
    }
}
