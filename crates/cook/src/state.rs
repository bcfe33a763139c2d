//! What all the work of one cook shares, and how a result is found in the cache or made.

use std::collections::HashSet;
use std::io::{self, Read as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Key;
use resident_io::pack::derived::name_of;
use resident_io::pack::entry::CHUNK_BYTES;
use resident_io::pack::fields::Digest;
use resident_io::pack::spool::Spool;
use resident_io::pack::{Compression, DerivedCache, PackChunk, Target};
use resident_runtime::internal::Executor;
use resident_runtime::internal::io::disk;

use super::artifact::{Artifact, Cooked, Notes};
use super::inventory::{Inputs, Inventory, SourceFile};
use super::pool::WorkerPool;
use super::rules::Rules;

pub(super) struct CookState<'a> {
    pub target: Target,
    pub rules: Rules,
    pub inventory: Arc<Inventory>,
    pub cache: &'a DerivedCache,
    pub pool: WorkerPool,
    /// The artifacts that this cook has made.
    pub made: Mutex<HashSet<Digest>>,
    /// Something in the cache was damaged, and has been deleted.
    pub must_start_again: AtomicBool,
    /// Nothing more is tried once the cache cannot be written.
    pub cache_error: Mutex<Option<Error>>,
}

/// The making of one artifact.
pub(super) struct Job<'a> {
    pub state: &'a CookState<'a>,
    pub inputs: Inputs,
    pub spool: Spool,
    pub compression: Compression,
}

impl CookState<'_> {
    pub fn cannot_write(&self, error: &io::Error) -> Error {
        let error = Error::new(ErrorKind::Write, format!("the cache cannot be written: {error}"));
        self.cache_error.lock().get_or_insert(error.of(&disk::name(self.cache.folder()))).clone()
    }

    pub fn found_damage(&self) -> Error {
        self.must_start_again.store(true, Ordering::Relaxed);
        Error::invalid("what is cooked keeps being damaged or deleted in the cache")
            .of(&disk::name(self.cache.folder()))
    }

    fn name_with(&self, recipe: &Digest, inputs: &[Key]) -> Digest {
        let hash = |key: &Key| self.inventory.get(key).and_then(|file| file.hash().ok()).unwrap_or_default();
        let input = |name: Digest, key: &Key| name_of(&[&name, key.as_str().as_bytes(), &hash(key)]);
        inputs.iter().fold(*recipe, input)
    }

    /// The artifact for `recipe`, which stands for all but the other files that `make` reads. Which those are is known
    /// only afterwards, so the recipe's own name then leads to a list of them.
    pub fn derive(
        &self,
        key: &Key,
        recipe: Digest,
        compression: Compression,
        make: impl FnOnce(&Job) -> Result<Cooked>,
    ) -> Result<Artifact> {
        let follow = |first: Artifact| match &first.cooked.notes.inputs[..] {
            [] => Some(first),
            inputs => Artifact::open(self.cache, self.name_with(&recipe, inputs)),
        };
        if let Some(artifact) = Artifact::open(self.cache, recipe).and_then(follow) {
            return Ok(artifact);
        }
        self.cache_error.lock().clone().map_or(Ok(()), Err)?;
        let spool = || self.cache.draft(&recipe).and_then(Spool::new).map_err(|error| self.cannot_write(&error));
        let job = Job { state: self, inputs: Inputs::new(&self.inventory), spool: spool()?, compression };
        let mut cooked = pollster::block_on(Executor::guard(async { make(&job) }))?;
        let inputs = job.inputs.besides(key);
        inputs
            .iter()
            .chain([key])
            .filter_map(|key| self.inventory.get(key))
            .try_for_each(SourceFile::check_unchanged)?;
        let name = self.name_with(&recipe, &inputs);
        self.made.lock().insert(name);
        cooked.notes.inputs.clone_from(&inputs);
        cooked.publish(job.spool, self.cache, &name).map_err(|error| self.cannot_write(&error))?;
        if name != recipe {
            let list = Cooked { chunks: Vec::new(), notes: Notes { inputs, ..Notes::default() } };
            list.publish(spool()?, self.cache, &recipe).map_err(|error| self.cannot_write(&error))?;
        }
        Artifact::open(self.cache, name).ok_or_else(|| self.found_damage())
    }
}

impl Job<'_> {
    /// Chunks of `bytes`, which are like `first` and start where that does.
    pub fn add(&self, bytes: &[u8], first: &PackChunk) -> Result<Vec<PackChunk>> {
        let pieces: Vec<_> = bytes.chunks(CHUNK_BYTES).collect();
        let pieces = self.state.pool.map(&pieces, |&piece| (piece, self.compression.compress(piece)));
        let mut chunks = self.spool.add(&pieces, self.compression).map_err(|error| self.state.cannot_write(&error))?;
        for (chunk, start) in chunks.iter_mut().zip((first.start..).step_by(CHUNK_BYTES)) {
            chunk.start = start;
            chunk.label.clone_from(&first.label);
            chunk.level = first.level;
            chunk.stream = first.stream;
        }
        Ok(chunks)
    }

    /// A file of any length, as it is.
    pub fn copy(&self, file: &SourceFile) -> Result<Cooked> {
        const PIECE: u64 = 32 * CHUNK_BYTES as u64;
        let mut reader = std::fs::File::open(&file.path).map_err(disk::failed)?;
        let mut cooked = Cooked::default();
        let mut piece = Vec::with_capacity(file.stamp.len.min(PIECE) as usize);
        while reader.by_ref().take(PIECE).read_to_end(&mut piece).map_err(disk::failed)? > 0 {
            cooked.chunks.extend(self.add(&piece, &PackChunk::starting_at(cooked.len()))?);
            piece.clear();
        }
        cooked.notes.summary = "copied".into();
        cooked.notes.is_copy = true;
        Ok(cooked)
    }
}
