//! One cooked file in the derived cache.

use std::fs::File;
use std::io::{self, Read as _, Seek as _};

use resident_core::identity::Key;
use resident_io::pack::derived::CONTENT;
use resident_io::pack::fields::{Digest, digest};
use resident_io::pack::spool::Spool;
use resident_io::pack::{DependencyKind, DerivedCache, PackChunk, PackEntry};
use serde::{Deserialize, Serialize};

use super::texture::Use;

/// What cooking a file has found out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Notes {
    /// What was done, for people.
    pub summary: String,
    pub is_copy: bool,
    /// The other files that were read, or looked for.
    pub inputs: Vec<Key>,
    pub dependencies: Vec<(Key, DependencyKind)>,
    /// The textures among those, each with what it is for.
    pub textures: Vec<(Key, Use)>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Cooked {
    pub chunks: Vec<PackChunk>,
    pub notes: Notes,
}

impl Cooked {
    pub fn len(&self) -> u64 {
        self.chunks.last().map_or(0, PackChunk::end)
    }

    /// Its chunks are in `spool`.
    pub fn publish(&self, spool: Spool, cache: &DerivedCache, name: &Digest) -> io::Result<()> {
        let mut entry = PackEntry::new(Key::file(CONTENT), self.chunks.clone());
        entry.settings = serde_json::to_string(&self.notes)?;
        spool.finish(&[entry])?.publish(&cache.path(name))
    }
}

#[derive(Clone)]
pub(super) struct Artifact {
    pub name: Digest,
    /// With the offsets in its file.
    pub cooked: Cooked,
}

impl Artifact {
    pub fn open(cache: &DerivedCache, name: Digest) -> Option<Self> {
        let pack = cache.open_pack(&name)?;
        let entry = pollster::block_on(pack.entry(CONTENT)).ok()??;
        let cooked = Cooked { chunks: entry.chunks.clone(), notes: serde_json::from_str(&entry.settings).ok()? };
        Some(Self { name, cooked })
    }
}

/// Reads the stored bytes of chunks from the cache.
pub(super) struct Shelf<'a> {
    cache: &'a DerivedCache,
    open: Option<(Digest, File)>,
    bytes: Vec<u8>,
}

impl<'a> Shelf<'a> {
    pub fn new(cache: &'a DerivedCache) -> Self {
        Self { cache, open: None, bytes: Vec::new() }
    }

    /// `None` if the artifact is damaged or gone. It is then deleted, so that it will be cooked again.
    pub fn read(&mut self, name: &Digest, offset: u64, chunk: &PackChunk) -> Option<&[u8]> {
        if self.open.as_ref().is_none_or(|(open, _)| open != name) {
            self.open = File::open(self.cache.path(name)).ok().map(|file| (*name, file));
        }
        let (_, file) = self.open.as_mut()?;
        self.bytes.resize(chunk.stored_len as usize, 0);
        let read = file.seek(io::SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut self.bytes));
        if read.is_err() || digest(&self.bytes) != chunk.hash {
            self.cache.remove(name);
            return None;
        }
        Some(&self.bytes)
    }
}
