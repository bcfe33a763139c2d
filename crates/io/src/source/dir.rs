use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use resident_core::identity::Key;

use super::listings::Listings;
use super::{Chunk, Provenance, Source};
use crate::watch::Changes;
#[cfg(feature = "watch")]
use crate::watch::FolderWatch;

/// The files under a folder.
///
/// Nothing outside the folder is read, whether it is named by `..`, by an absolute path or through a symbolic link.
///
/// A name that differs from the one on disk only in letter case, Unicode normal form or percent escapes is found, with
/// a warning, if only one file matches.
///
/// ```
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::source::*}; }
/// # use resident::*;
/// // The key `trees/oak.glb` is then the file `assets/trees/oak.glb`, from the working directory.
/// let source = Dir::new("assets");
/// ```
#[derive(Clone, Debug)]
pub struct Dir {
    root: PathBuf,
    confined: bool,
    listings: Arc<Listings>,
    provenance: Arc<Provenance>,
    #[cfg(feature = "watch")]
    watch: FolderWatch,
}

impl Dir {
    /// The files under `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root: PathBuf = root.into();
        let root = if root.as_os_str().is_empty() { ".".into() } else { root };
        Self {
            provenance: Provenance::of(root.to_string_lossy()),
            root,
            confined: true,
            listings: Arc::default(),
            #[cfg(feature = "watch")]
            watch: FolderWatch::default(),
        }
    }

    /// Lets keys reach outside the folder. For tools that open files which their user trusts.
    #[must_use]
    pub fn unconfined(mut self) -> Self {
        self.confined = false;
        self
    }

    /// When it is watched, looks at its files four times a second. For network drives and others that give no events.
    #[cfg(feature = "watch")]
    #[must_use]
    pub fn polled(mut self) -> Self {
        self.watch = FolderWatch::polling();
        self
    }

    fn outside(&self) -> io::Error {
        let cause = format!(
            "it is outside the folder \"{}\", or is reached by a link that leads out of it",
            self.root.display()
        );
        io::Error::new(io::ErrorKind::PermissionDenied, cause)
    }

    /// The path, and what is there.
    fn locate(&self, relative: &Path) -> io::Result<(PathBuf, Metadata)> {
        let with_metadata = |path| fs::metadata(&path).map(|metadata| (path, metadata));
        if !self.confined {
            return with_metadata(self.root.join(relative));
        }
        if !stays_inside(relative) {
            return Err(self.outside());
        }
        let mut path = self.root.clone();
        let mut last = None;
        for part in relative.components() {
            path.push(part);
            // Resolving costs a system call for each folder from the top of the disk.
            if last.insert(fs::symlink_metadata(&path)?).is_symlink() {
                let real = fs::canonicalize(self.root.join(relative))?;
                let is_inside = real.starts_with(fs::canonicalize(&self.root)?);
                return if is_inside { with_metadata(real) } else { Err(self.outside()) };
            }
        }
        if let Some(metadata) = last { Ok((path, metadata)) } else { with_metadata(path) }
    }

    /// The one path that is spelled nearly like `relative`.
    fn look_alike(&self, relative: &Path) -> io::Result<PathBuf> {
        let mut paths = vec![PathBuf::new()];
        for part in relative.components() {
            let Component::Normal(name) = part else {
                for path in &mut paths {
                    path.push(part);
                }
                continue;
            };
            for folder in std::mem::take(&mut paths) {
                let alike = self
                    .locate(&folder)
                    .and_then(|(path, metadata)| self.listings.alike(&path, metadata.modified()?, name));
                paths.extend(alike.unwrap_or_default().into_iter().map(|name| folder.join(name)));
            }
            // Links can make any number of spellings.
            paths.truncate(16);
        }
        paths.sort();
        match &paths[..] {
            [] => Err(io::ErrorKind::NotFound.into()),
            [only] => Ok(only.clone()),
            [a, b, ..] => Err(permanent(format!("it could be {} or {}", a.display(), b.display()))),
        }
    }

    fn read_now(&self, relative: &Path, range: Range<u64>) -> io::Result<Chunk> {
        let (path, kind) = self.locate(relative)?;
        // Checked before opening, since opening a named pipe waits for a writer.
        match kind {
            kind if kind.is_dir() => return Err(permanent("it is a folder")),
            kind if !kind.is_file() => return Err(permanent("it is not a regular file")),
            _ => {}
        }
        let mut file = File::open(path)?;
        let len = range.end.min(file.metadata()?.len()).saturating_sub(range.start);
        let mut bytes = Vec::new();
        if len > 0 {
            bytes.try_reserve_exact(usize::try_from(len).map_err(permanent)?)?;
            if range.start > 0 {
                file.seek(SeekFrom::Start(range.start))?;
            }
            (&mut file).take(len).read_to_end(&mut bytes)?;
        }
        // Taken after the read, so that a write during it shows as a new revision.
        let metadata = file.metadata()?;
        Ok(Chunk {
            provenance: Some(self.provenance.clone()),
            stamp: stamp(&metadata),
            ..Chunk::new(bytes, metadata.len(), revision(&metadata))
        })
    }
}

/// Each name is looked at by itself too: on Windows, joining `D:` in the middle of a path starts afresh on that drive.
fn stays_inside(relative: &Path) -> bool {
    let is_name = |part: Component<'_>| matches!(part, Component::Normal(_));
    relative.components().all(|part| is_name(part) && Path::new(&part).components().all(is_name))
}

/// The file that a folder would read for a key, if there is one. It may be a look-alike.
#[cfg(feature = "manifest")]
pub fn file_of(folder: &Path, key: &Key) -> Option<PathBuf> {
    let exact = Some(folder.join(key.path())).filter(|path| path.exists());
    exact.or_else(|| Dir::new(folder).unconfined().look_alike(key.path().as_ref()).ok().map(|path| folder.join(path)))
}

fn permanent(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

fn revision(metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    #[cfg(unix)]
    std::os::unix::fs::MetadataExt::ino(metadata).hash(&mut hasher);
    hasher.finish()
}

/// `None` for a file so new that another write could leave its time as it is.
fn stamp(metadata: &Metadata) -> Option<u64> {
    let modified = metadata.modified().ok()?;
    let has_fine_times = modified.duration_since(UNIX_EPOCH).ok()?.subsec_nanos() > 0;
    let tick = Duration::from_millis(if has_fine_times { 20 } else { 2000 });
    let mut hasher = DefaultHasher::new();
    revision(metadata).hash(&mut hasher);
    // Tools that copy a file can set its other times, but not this one.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt as _;
        (metadata.ctime(), metadata.ctime_nsec()).hash(&mut hasher);
    }
    (modified.elapsed().ok()? > tick).then(|| hasher.finish())
}

impl Source for Dir {
    fn stack_packs(&self, _: &mut super::PackStack) -> resident_core::error::Result<()> {
        Ok(())
    }

    #[cfg(feature = "watch")]
    fn watch(&self, key: &Key, changes: &Changes) {
        if !self.confined || stays_inside(key.path().as_ref()) {
            self.watch.add(&self.root, key, changes);
        }
    }

    #[cfg(not(feature = "watch"))]
    fn watch(&self, _: &Key, changes: &Changes) {
        changes.warn("a folder is watched only with the `watch` feature of the resident crate");
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        if key.is_url() {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("it is a URL, and only {} is read", self.root.display()),
            ));
        }
        if self.confined && key.is_absolute() {
            return Err(self.outside());
        }
        let read = self.read_now(key.path().as_ref(), range.clone()).or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                return Err(error);
            }
            let found = self.look_alike(key.path().as_ref())?;
            let warning = format!("there is no {}, so {} is read in its place", key.path(), found.display());
            Ok(Chunk { is_look_alike: true, ..self.read_now(&found, range)?.with_warning(warning) })
        });
        read.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), format!("no such file in {}", self.root.display())),
            _ => error,
        })
    }
}
