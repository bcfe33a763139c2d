//! A folder of what was made from source files, each result under the hash of what it was made from.
//!
//! A result that is read in parts is a pack. One that is read whole is its bytes, and then their XXH3.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use resident_core::identity::Key;
use resident_core::units::Bytes;
use twox_hash::XxHash3_64;

use super::fields::{Digest, hex};
use super::spool::Spool;
use super::{Pack, PackChunk, PackEntry};
use crate::disk::{self, Draft};

/// Part of every name. Its last number goes up with each change to what a decoder, a filter or an encoder makes.
pub const TOOL_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+7");
const SUFFIX: &str = ".derived";
pub const JOURNAL_SUFFIX: &str = ".journal";
const DRAFTS: &str = "drafts";
/// The key of the result in its pack.
pub const CONTENT: &str = "content";

/// A folder that keeps cooked and decoded assets, for the cooker and for
/// [`Config::derived_cache`](struct.Config.html#method.derived_cache). Several processes may share one, and it may be deleted at any
/// time. What was used least recently goes when it is over its size.
#[derive(Clone, Debug)]
pub struct DerivedCache {
    folder: PathBuf,
    size: Bytes,
    /// What it held when it was last trimmed, and what this process has added since.
    estimate: Arc<Mutex<Option<u64>>>,
}

/// A name for what is made from these.
pub fn name_of(ingredients: &[&[u8]]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for bytes in [TOOL_VERSION.as_bytes()].iter().chain(ingredients) {
        hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    }
    *hasher.finalize().as_bytes().first_chunk().expect("it has 32 bytes")
}

impl DerivedCache {
    /// The folder is made when it is first written to. Other files in it are left alone.
    pub fn new(folder: impl Into<PathBuf>, size: Bytes) -> Self {
        Self { folder: folder.into(), size, estimate: Arc::default() }
    }

    #[doc(hidden)]
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    #[doc(hidden)]
    pub fn can_hold(&self, len: u64) -> bool {
        len < self.size.get()
    }

    #[doc(hidden)]
    pub fn path(&self, name: &Digest) -> PathBuf {
        self.folder.join(hex(name) + SUFFIX)
    }

    #[doc(hidden)]
    pub fn draft(&self, name: &Digest) -> io::Result<Draft> {
        let folder = self.folder.join(DRAFTS);
        let stem = format!("{DRAFTS}.{}", hex(&name[..4]));
        Draft::new(&folder, &stem).or_else(|_| fs::create_dir_all(&folder).and_then(|()| Draft::new(&folder, &stem)))
    }

    /// Marks it as used. Returns whether it is there.
    #[doc(hidden)]
    pub fn touch(&self, name: &Digest) -> bool {
        let path = self.path(name);
        let touched = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        touched.is_ok() || path.is_file()
    }

    /// Deletes the least recently used until `room` more bytes fit, and returns what is left.
    #[doc(hidden)]
    pub fn trim(&self, room: u64) -> u64 {
        Draft::sweep(&self.folder.join(DRAFTS), DRAFTS);
        let listed = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_own = |name: &str| name.len() == 40 && (name.ends_with(SUFFIX) || name.ends_with(JOURNAL_SUFFIX));
        let own = listed.filter(|it| it.file_name().to_str().is_some_and(is_own));
        let weigh = |it: fs::DirEntry| it.metadata().and_then(|data| Ok((data.modified()?, data.len(), it.path())));
        let mut files: Vec<_> = own.flat_map(weigh).collect();
        let mut total: u64 = files.iter().map(|(_, len, _)| len).sum();
        files.sort();
        for (_, len, path) in files {
            if total.saturating_add(room) > self.size.get() && fs::remove_file(path).is_ok() {
                total -= len;
            }
        }
        total
    }

    /// The bytes of a result, if it is there and sound.
    #[doc(hidden)]
    pub fn load(&self, name: &Digest) -> Option<Vec<u8>> {
        let mut bytes = self.touch(name).then(|| disk::read(&self.path(name)).ok())??;
        let hash = bytes.split_off(bytes.len().checked_sub(size_of::<u64>())?);
        (hash == XxHash3_64::oneshot(&bytes).to_le_bytes()).then_some(bytes)
    }

    /// Returns whether it fits.
    #[doc(hidden)]
    pub fn store(&self, name: &Digest, bytes: &[u8]) -> io::Result<bool> {
        if Bytes::of(bytes) > self.size {
            return Ok(false);
        }
        let mut draft = self.draft(name)?;
        draft.file.write_all(bytes)?;
        draft.file.write_all(&XxHash3_64::oneshot(bytes).to_le_bytes())?;
        self.publish(name, draft)
    }

    /// A result that has been stored as a pack, under the key [`CONTENT`].
    #[doc(hidden)]
    pub fn open_pack(&self, name: &Digest) -> Option<Pack> {
        self.touch(name).then(|| Pack::open(self.path(name)).ok())?
    }

    /// Keeps a result whose `chunks` are in `spool`. Returns whether it fits.
    #[doc(hidden)]
    pub fn store_pack(&self, name: &Digest, spool: Spool, chunks: Vec<PackChunk>) -> io::Result<bool> {
        self.publish(name, spool.finish(&[PackEntry::new(Key::file(CONTENT), chunks)])?)
    }

    #[doc(hidden)]
    pub fn remove(&self, name: &Digest) {
        _ = fs::remove_file(self.path(name));
    }

    fn publish(&self, name: &Digest, draft: Draft) -> io::Result<bool> {
        let len = draft.file.metadata()?.len();
        let estimate = &mut *self.estimate.lock();
        if len > self.size.get() {
            return Ok(false);
        }
        // Making more room than is needed spares listing the folder for each of the next results.
        let held = estimate.filter(|held| held + len <= self.size.get());
        let room = if estimate.is_some() { len.max(self.size.get() / 16) } else { len };
        *estimate = Some(held.unwrap_or_else(|| self.trim(room)) + len);
        draft.publish(&self.path(name)).map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_takes_results_and_journals_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let names = [SUFFIX, JOURNAL_SUFFIX, ".mine"].map(|suffix| folder.path().join(hex(&name_of(&[])) + suffix));
        for name in names.iter() {
            fs::write(name, [0; 100]).unwrap();
        }
        assert_eq!(DerivedCache::new(folder.path(), Bytes::new(200)).trim(0), 200);
        assert_eq!(DerivedCache::new(folder.path(), Bytes::new(200)).trim(101), 0);
        assert_eq!(names.map(|name| name.exists()), [false, false, true]);
    }
}
