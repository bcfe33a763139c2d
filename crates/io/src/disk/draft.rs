//! A file that appears whole, or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

const SUFFIX: &str = ".draft";

/// It is deleted unless it is [published](Self::publish). Its writer holds a lock on it, so that what a killed one has
/// left can be told from one that is being written.
pub struct Draft {
    pub file: File,
    path: Option<PathBuf>,
}

impl Draft {
    /// A hidden file in `folder`, whose name starts with `stem`.
    pub fn new(folder: &Path, stem: &str) -> io::Result<Self> {
        for number in 0u32.. {
            let path = folder.join(format!(".{stem}.{}-{number}{SUFFIX}", std::process::id()));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => return result.inspect(|file| _ = file.lock()).map(|file| Self { file, path: Some(path) }),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    pub fn publish(mut self, target: &Path) -> io::Result<()> {
        self.path.iter().try_for_each(|path| fs::rename(path, target)).map(|()| self.path = None)
    }

    /// Deletes the drafts with that stem which nobody is writing.
    pub fn sweep(folder: &Path, stem: &str) {
        let start = format!(".{stem}.");
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_draft = entry.file_name().to_str().is_some_and(|it| it.starts_with(&start) && it.ends_with(SUFFIX));
            // An empty one may not have been locked yet.
            let has_begun = || entry.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
            if is_draft && has_begun() && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for path in self.path.iter() {
            _ = fs::remove_file(path);
        }
    }
}
