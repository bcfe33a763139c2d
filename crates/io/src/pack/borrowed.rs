//! Completes a read of a patch with the chunks that it borrows from the layers below.
//!
//! A patch cannot reach those. Its read fails with what it has, which passes through any source that wraps it, and
//! [`Layers`](crate::source::Layers) fills in the rest.

use std::ops::Range;
use std::{fmt, io};

use resident_core::identity::Key;

use super::PackChunk;
use super::entry::Below;
use super::fields::has_digest;
use crate::source::{AnySource, Chunk};

/// A borrowed chunk that has not been found yet.
#[derive(Debug)]
struct Hole {
    /// In the bytes of the read.
    place: Range<usize>,
    below: Below,
}

impl Hole {
    fn end_below(&self) -> u64 {
        self.below.start + self.place.len() as u64
    }
}

#[derive(Debug)]
pub(crate) struct Incomplete {
    patch: Key,
    /// It has zeros in the holes.
    chunk: Chunk,
    /// The part of its bytes that was asked for.
    wanted: Range<usize>,
    holes: Vec<Hole>,
}

impl Incomplete {
    /// The bytes of `chunk` are those of the cooked file from `start` on. They cover `wanted`, and all that is `borrowed`.
    pub(super) fn new(patch: Key, chunk: Chunk, start: u64, wanted: Range<u64>, borrowed: &[&PackChunk]) -> Self {
        let place = |range: Range<u64>| (range.start - start) as usize..(range.end - start) as usize;
        let hole = |it: &&PackChunk| Some(Hole { place: place(it.start..it.end()), below: *it.below.clone()? });
        Self { patch, chunk, wanted: place(wanted), holes: borrowed.iter().filter_map(hole).collect() }
    }

    /// `below` are the layers under the patch, the lowest first. If they lack something, it fails as the patch did.
    pub async fn complete(mut self, below: &[Box<dyn AnySource>]) -> io::Result<Chunk> {
        for layer in below.iter().rev() {
            let holes = std::mem::take(&mut self.holes);
            for run in holes.chunk_by(|a, b| a.below.key == b.below.key && a.end_below() == b.below.start) {
                self.fill(run, &**layer).await?;
            }
        }
        if self.holes.is_empty() { Ok(self.into_wanted()) } else { Err(self.into()) }
    }

    /// Takes what a layer has of a run of holes. It may have another file of that name, or be a patch itself.
    async fn fill(&mut self, run: &[Hole], layer: &dyn AnySource) -> io::Result<()> {
        let start = run[0].below.start;
        let read = layer.read_boxed(&run[0].below.key, start..run[run.len() - 1].end_below()).await;
        let found = match read.map_err(io::Error::downcast::<Self>) {
            Ok(chunk) => chunk,
            Err(Ok(incomplete)) => incomplete.into_wanted(),
            Err(Err(error)) if error.kind() == io::ErrorKind::NotFound => Chunk::new(Vec::new(), 0, 0),
            Err(Err(error)) => return Err(error),
        };
        self.chunk.stored_len += found.stored_len;
        for hole in run {
            let bytes = found.bytes.get((hole.below.start - start) as usize..(hole.end_below() - start) as usize);
            match bytes.filter(|bytes| has_digest(bytes, hole.below.hash)) {
                Some(bytes) => self.chunk.bytes[hole.place.clone()].copy_from_slice(bytes),
                None => self.holes.push(Hole { place: hole.place.clone(), below: hole.below.clone() }),
            }
        }
        Ok(())
    }

    fn into_wanted(mut self) -> Chunk {
        self.chunk.bytes.truncate(self.wanted.end);
        self.chunk.bytes.drain(..self.wanted.start);
        self.chunk
    }
}

impl fmt::Display for Incomplete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has only what has changed of it. Lay that on the packs which it was cooked against", self.patch)
    }
}

impl std::error::Error for Incomplete {}

impl From<Incomplete> for io::Error {
    fn from(incomplete: Incomplete) -> Self {
        Self::new(io::ErrorKind::InvalidInput, incomplete)
    }
}
