//! Keeps the reads of a file from mixing two contents.
//!
//! A touch, a deploy or another mirror gives the same bytes another revision. So a hash is kept of each piece that is read.
//! Bytes of another revision are taken once all those pieces have been read from it too, and are the same.

use std::collections::HashMap;
use std::ops::Range;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use parking_lot::Mutex;
use resident_core::error::{Error, ErrorKind, Fault, Result, Transient};
use resident_core::identity::Key;
use resident_io::source::Chunk;
use twox_hash::XxHash3_64;

use super::Reads;

const PIECE_BYTES: usize = 512 << 10;
const PIECES_AT_ONCE: usize = 8;
/// Behind mirrors, a read may take this many tries to reach the one that is wanted.
const TRIES: usize = 8;
const MOST_REVISIONS: usize = 8;

#[derive(Default)]
pub(super) struct Revisions {
    log: Mutex<Log>,
    /// Held while a revision is compared, so that its pieces are read once.
    comparing: async_lock::Mutex<()>,
}

#[derive(Default)]
struct Log {
    file_len: Option<u64>,
    pieces: HashMap<Range<u64>, Piece>,
    /// Each revision, with how many of the pieces it is known to have. The one that was used last is at the end.
    compared: Vec<(u64, usize)>,
}

#[derive(Clone, Copy)]
struct Piece {
    /// Counts them in the order of their reads.
    number: usize,
    hash: u64,
}

pub(super) fn changed() -> Error {
    let error = Error::new(ErrorKind::Changed, "the file has changed since it was opened");
    error.with_transient(Transient::new(Fault::Changed))
}

impl Log {
    fn compared(&mut self, revision: u64) -> &mut usize {
        let known = self.compared.extract_if(.., |it| it.0 == revision).next();
        if self.compared.len() == MOST_REVISIONS {
            self.compared.remove(0);
        }
        self.compared.reserve_exact(1);
        &mut self.compared.push_mut(known.unwrap_or((revision, 0))).1
    }

    /// Returns whether the bytes can be used. If not, their revision has to be compared first.
    fn accept(&mut self, chunk: &mut Chunk, hashes: &[(Range<u64>, u64)]) -> Result<bool> {
        if self.file_len.is_some() {
            chunk.warning = None;
            chunk.notice = None;
        }
        let differs = |(range, hash): &(Range<u64>, u64)| self.pieces.get(range).is_some_and(|it| it.hash != *hash);
        if hashes.iter().any(differs) || *self.file_len.get_or_insert(chunk.file_len) != chunk.file_len {
            return Err(changed());
        }
        if *self.compared(chunk.revision) < self.pieces.len() {
            return Ok(hashes.iter().all(|(range, _)| self.pieces.contains_key(range)));
        }
        for (range, hash) in hashes {
            let number = self.pieces.len();
            self.pieces.entry(range.clone()).or_insert(Piece { number, hash: *hash });
        }
        *self.compared(chunk.revision) = self.pieces.len();
        Ok(true)
    }

    /// In the order of their numbers.
    fn uncompared(&mut self, revision: u64) -> Vec<(Range<u64>, Piece)> {
        let compared = *self.compared(revision);
        let rest = self.pieces.iter().filter(|(_, piece)| piece.number >= compared);
        let mut rest: Vec<_> = rest.map(|(range, piece)| (range.clone(), *piece)).collect();
        rest.sort_unstable_by_key(|(_, piece)| piece.number);
        rest
    }
}

impl Revisions {
    /// As much of `range` as the file has. Only the first read has the source's warning.
    pub async fn read(&self, reads: Reads<'_>, key: &Key, range: Range<u64>) -> Result<Chunk> {
        for _ in 0..TRIES {
            let mut chunk = reads.insist(key, range.clone()).await?;
            let mut hashes = Vec::new();
            for (index, bytes) in chunk.bytes.chunks(PIECE_BYTES).enumerate() {
                resident_formats::slices::pause().await;
                let start = range.start + (index * PIECE_BYTES) as u64;
                hashes.push((start..start + bytes.len() as u64, XxHash3_64::oneshot(bytes)));
            }
            loop {
                if self.log.lock().accept(&mut chunk, &hashes)? {
                    return Ok(chunk);
                }
                // Boxed, so that this rare case does not enlarge every job.
                if !Box::pin(self.compare(reads, key, chunk.revision)).await? {
                    break;
                }
            }
        }
        Err(changed())
    }

    /// Reads the pieces that `revision` is not known to have. Returns `false` if the reads do not reach that revision.
    async fn compare(&self, reads: Reads<'_>, key: &Key, revision: u64) -> Result<bool> {
        let _turn = self.comparing.lock().await;
        let compare = |(range, piece): (Range<u64>, Piece)| async move {
            for _ in 0..TRIES {
                let chunk = reads.insist(key, range.clone()).await?;
                if XxHash3_64::oneshot(&chunk.bytes) != piece.hash {
                    return Err(changed());
                }
                if chunk.revision == revision {
                    return Ok(Some(piece));
                }
            }
            Ok(None)
        };
        let pieces = self.log.lock().uncompared(revision);
        let mut results = stream::iter(pieces).map(compare).buffered(PIECES_AT_ONCE);
        while let Some(result) = results.try_next().await? {
            let Some(piece) = result else { return Ok(false) };
            *self.log.lock().compared(revision) = piece.number + 1;
        }
        Ok(true)
    }
}
