//! Walking folders, and writing so that nothing is left half done.

#[cfg(all(feature = "pack", not(target_family = "wasm")))]
mod draft;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read as _, Write as _};
use std::path::{Path, PathBuf};

use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Key;

#[cfg(all(feature = "pack", not(target_family = "wasm")))]
pub use self::draft::Draft;

/// Names the file in an error.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

pub fn name(path: &Path) -> Key {
    Key::file(&path.to_string_lossy())
}

impl<T> At<T> for Result<T> {
    fn at(self, path: &Path) -> Self {
        self.map_err(|error| error.of(&name(path)))
    }
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(failed).at(path)
    }
}

pub fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, "no such file or folder"),
        _ => Error::new(ErrorKind::Read, error.to_string()),
    }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Also true of a link that leads nowhere.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The files under a folder, in order, as paths from it. Those whose names start with a dot, and all in such folders,
/// count only `with_hidden`.
pub fn files(folder: &Path, with_hidden: bool) -> Result<Vec<PathBuf>> {
    files_and_links(folder, with_hidden).map(|[files, ..]| files)
}

/// The [`files`] under a folder, those of them that are links, and the links that lead to no file.
pub fn files_and_links(folder: &Path, with_hidden: bool) -> Result<[Vec<PathBuf>; 3]> {
    if !fs::metadata(folder).at(folder)?.is_dir() {
        return Err(Error::invalid("it is a file, and a folder is needed here")).at(folder);
    }
    let counts =
        |it: &walkdir::DirEntry| with_hidden || it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    let mut linked = Vec::new();
    let mut links = Vec::new();
    for entry in walkdir::WalkDir::new(folder).into_iter().filter_entry(counts) {
        let entry = entry.or_else(|error| {
            let path = error.path().unwrap_or(folder).to_owned();
            Err(io::Error::from(error)).at(&path)
        })?;
        let relative = || entry.path().strip_prefix(folder).expect("it is under it").to_owned();
        // This follows a link to a file. One to a folder would give its assets two names.
        if entry.file_type().is_file() || (entry.path_is_symlink() && entry.path().is_file()) {
            files.push(relative());
            linked.extend(entry.path_is_symlink().then(relative));
        } else if entry.depth() > 0 && entry.path_is_symlink() {
            links.push(relative());
        }
    }
    linked.sort();
    links.sort();
    // As paths compare, but without parsing them each time.
    files.sort_by_cached_key(|path| path.iter().map(|name| name.as_encoded_bytes()).collect::<Vec<_>>().join(&0));
    Ok([files, linked, links])
}

pub fn key_of(relative: &Path) -> Result<Key> {
    relative.to_str().map(Key::file).ok_or_else(|| Error::invalid("its name is not UTF-8")).at(relative)
}

/// Only a regular file: opening a named pipe waits for a writer, and a device may never end.
pub fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// Writes a new file to the disk. It follows no link that is in its place.
pub fn write_through(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::create_new(path).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()))
}

/// Makes the names in a folder last through a loss of power, where the system can.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft =
        [".".as_ref(), path.file_name().unwrap_or_default(), ".draft".as_ref()].into_iter().collect::<OsString>();
    let draft = parent(path).join(draft);
    // Writers share the draft's name, so that none is left for good. They take turns where a folder can be locked.
    let _turn = parent(path).is_dir().then(|| File::open(parent(path)).inspect(|folder| _ = folder.lock()));
    drop(fs::remove_file(&draft));
    write_through(&draft, bytes)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .at(path)
}
