//! Writes a pack in one pass, with its index at the end.

use std::io::{self, Seek as _, Write as _};

use parking_lot::Mutex;

use super::fields::digest;
use super::root::{HEADER_BYTES, Outline};
use super::{Compression, PackChunk, PackEntry};
use crate::disk::Draft;

/// With the length of its payload so far.
pub struct Spool(Mutex<(Draft, u64)>);

impl Spool {
    pub fn new(mut draft: Draft) -> io::Result<Self> {
        draft.file.write_all(&[0; HEADER_BYTES as usize])?;
        Ok(Self(Mutex::new((draft, 0))))
    }

    /// Adds a chunk for each piece, which comes with what compressing it gave. Their places in the cooked file are left to
    /// the caller. Unless that saves an eighth, all stay as they are: then they are loaded without a copy.
    pub fn add(&self, pieces: &[(&[u8], Option<Vec<u8>>)], compression: Compression) -> io::Result<Vec<PackChunk>> {
        let saved = pieces.iter().map(|(own, smaller)| smaller.as_ref().map_or(0, |it| own.len() - it.len()));
        let is_worthwhile = 8 * saved.sum::<usize>() >= pieces.iter().map(|(own, _)| own.len()).sum();
        let add = |(own, smaller): &(&[u8], Option<Vec<u8>>)| {
            let smaller = smaller.as_deref().filter(|_| is_worthwhile);
            let (compression, stored) = smaller.map_or((Compression::None, *own), |it| (compression, it));
            let len = own.len() as u32;
            let stored_len = stored.len() as u32;
            let hash = digest(stored);
            Ok(PackChunk { offset: self.add_stored(stored)?, stored_len, compression, len, hash, ..Default::default() })
        };
        pieces.iter().map(add).collect()
    }

    /// Returns their offset.
    pub fn add_stored(&self, stored: &[u8]) -> io::Result<u64> {
        let (draft, len) = &mut *self.0.lock();
        draft.file.write_all(stored)?;
        Ok(std::mem::replace(len, *len + stored.len() as u64))
    }

    pub fn finish(self, entries: &[PackEntry]) -> io::Result<Draft> {
        let (mut draft, len) = self.0.into_inner();
        let mut outline = Outline::default();
        outline.streams[0][0] = len;
        let [header, index] = outline.encode(entries, false);
        draft.file.write_all(&index)?;
        draft.file.rewind()?;
        draft.file.write_all(&header).map(|()| draft)
    }
}
