use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use super::{Chunk, Source};
use crate::identity::Key;

/// The files under a folder.
///
/// Nothing outside the folder is read, whether it is named by `..`, by an absolute path or through a symbolic link.
#[derive(Clone, Debug)]
pub struct Dir {
    root: PathBuf,
    confined: bool,
}

impl Dir {
    /// The files under `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root: PathBuf = root.into();
        Self { root: if root.as_os_str().is_empty() { ".".into() } else { root }, confined: true }
    }

    /// Lets keys reach outside the folder. For tools that open files which their user trusts.
    #[must_use]
    pub fn unconfined(mut self) -> Self {
        self.confined = false;
        self
    }

    fn locate(&self, key: &Key) -> io::Result<PathBuf> {
        let path = self.root.join(key.path());
        if !self.confined {
            return Ok(path);
        }
        let outside =
            || io::Error::new(io::ErrorKind::PermissionDenied, format!("it is outside {}", self.root.display()));
        if !Path::new(key.path()).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(outside());
        }
        let real = fs::canonicalize(path)?;
        if real.starts_with(fs::canonicalize(&self.root)?) { Ok(real) } else { Err(outside()) }
    }

    fn read_now(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let path = self.locate(key)?;
        // Checked before opening, since opening a named pipe waits for a writer.
        match fs::metadata(&path)? {
            kind if kind.is_dir() => return Err(io::Error::other("it is a folder")),
            kind if !kind.is_file() => return Err(io::Error::other("it is not a regular file")),
            _ => {}
        }
        let mut file = File::open(path)?;
        let len = range.end.min(file.metadata()?.len()).saturating_sub(range.start);
        let mut bytes = Vec::new();
        if len > 0 {
            bytes.try_reserve_exact(usize::try_from(len).map_err(io::Error::other)?)?;
            file.seek(SeekFrom::Start(range.start))?;
            (&mut file).take(len).read_to_end(&mut bytes)?;
        }
        // Taken after the read, so that a write during it shows as a new revision.
        let metadata = file.metadata()?;
        Ok(Chunk::new(bytes, metadata.len(), revision(&metadata)))
    }
}

fn revision(metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    #[cfg(unix)]
    std::os::unix::fs::MetadataExt::ino(metadata).hash(&mut hasher);
    hasher.finish()
}

impl Source for Dir {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        self.read_now(key, range).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), format!("no such file in {}", self.root.display())),
            _ => error,
        })
    }
}
