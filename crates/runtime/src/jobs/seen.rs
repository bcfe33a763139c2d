//! Which files have been read before. That tells a failure which may pass from a mistake in the content.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use parking_lot::Mutex;
use resident_core::error::{Error, ErrorKind, Fault, Transient};
use resident_core::identity::{Key, is_url};
use resident_io::source::{Chunk, may_pass, origin_of};
use twox_hash::XxHash3_64;

/// A source may make up names without end. With this many, all are forgotten.
const MOST_FILES: usize = 1 << 20;

/// By the hashes of their paths.
#[derive(Default)]
pub(crate) struct SeenFiles(Mutex<HashMap<u64, Seen>>);

#[derive(Clone, Copy)]
struct Seen {
    revision: u64,
    /// It has had another.
    has_changed: bool,
    is_remote: bool,
}

fn name(file: &Key) -> u64 {
    XxHash3_64::oneshot(file.path().as_bytes())
}

impl SeenFiles {
    pub fn note(&self, file: &Key, chunk: &Chunk) {
        let is_remote = chunk.provenance().is_some_and(|it| is_url(&it.layer));
        let mut files = self.0.lock();
        if files.len() == MOST_FILES {
            files.clear();
        }
        let seen = files.entry(name(file)).or_insert(Seen { revision: chunk.revision, has_changed: false, is_remote });
        seen.has_changed |= seen.revision != chunk.revision;
        seen.revision = chunk.revision;
    }

    fn get(&self, file: &Key) -> Option<Seen> {
        self.0.lock().get(&name(file)).copied()
    }

    /// `None` if the failure of this read will not pass.
    pub fn judge_read(&self, file: &Key, range: Range<u64>, error: &io::Error) -> Option<Transient> {
        let origin = origin_of(error);
        let fault = match (error.kind(), self.get(file).is_some(), origin.is_some()) {
            _ if may_pass(error) => Fault::Unreachable,
            (io::ErrorKind::Unsupported | io::ErrorKind::OutOfMemory, ..) => return None,
            (_, true, true) | (io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied, true, _) => Fault::Vanished,
            (_, false, true) | (io::ErrorKind::InvalidData, true, _) => Fault::Refused,
            _ => return None,
        };
        Some(Transient { origin, range, ..Transient::new(fault) })
    }

    /// Marks the failure of an asset's job if its file's content was at fault, and another revision may mend that.
    pub fn judge_content(&self, asset: &Key, error: Error) -> Error {
        if error.kind() != ErrorKind::Invalid || error.transient().is_some_and(|it| it.fault != Fault::Damaged) {
            return error;
        }
        let Some(seen) = self.get(error.file().unwrap_or(asset)) else { return error };
        let fault = match seen {
            Seen { has_changed: true, .. } => Fault::Vanished,
            _ if seen.is_remote || error.transient().is_some() => Fault::Damaged,
            _ => return error,
        };
        error.with_transient(Transient { revision: Some(seen.revision), ..Transient::new(fault) })
    }
}
