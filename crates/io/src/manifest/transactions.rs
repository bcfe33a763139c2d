//! Moves and copies that the next run finishes or undoes, wherever they were stopped.
//!
//! A copy is written into a hidden folder beside its target, and then marked as complete. One that is not marked is
//! deleted, and one that is has its files moved into place.
//!
//! A move leaves a note in both folders. Renaming the asset decides it, and its id file then follows.

use std::fs::{self, File, TryLockError};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use resident_core::error::{Error, Result};

use super::sidecar;
use crate::disk::{self, At as _};

const COPY: &str = ".resident-copy";
const MOVE: &str = ".resident-move";
/// Of the note of a move, which is this number and the two paths.
const VERSION: u32 = 1;

/// Held by whoever is at work, and so free after a kill.
fn lock(path: &Path) -> Result<File> {
    if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
        return Err(Error::invalid("it is in the way, and is not a regular file")).at(path);
    }
    // Windows cannot lock a file that is open only for appending.
    let file = File::options().create(true).read(true).append(true).open(path).at(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::invalid("another program is moving or copying assets here")).at(disk::parent(path))
        }
        Err(TryLockError::Error(error)) if error.kind() == std::io::ErrorKind::PermissionDenied => Err(error).at(path),
        // Some file systems have no locks.
        _ => Ok(file),
    }
}

/// Finishes or undoes what was stopped above `path` and, if that is a folder, under it.
pub(super) fn recover(path: &Path) -> Result<()> {
    let absolute = std::path::absolute(path).at(path)?;
    let is_journal = |path: &Path| path.file_name().is_some_and(|name| name == COPY || name == MOVE);
    let above = absolute.ancestors().flat_map(|folder| [COPY, MOVE].map(|name| folder.join(name)));
    let visible = |it: &walkdir::DirEntry| {
        it.depth() == 0 || is_journal(it.path()) || !it.file_name().as_encoded_bytes().starts_with(b".")
    };
    let below =
        walkdir::WalkDir::new(path).into_iter().filter_entry(visible).flatten().map(walkdir::DirEntry::into_path);
    for journal in above.chain(below.filter(|path| is_journal(path))).collect::<Vec<_>>() {
        match journal.symlink_metadata() {
            Ok(kind) if kind.is_dir() => Staging { _lock: lock(&journal.join("lock"))?, folder: journal }.end()?,
            Ok(kind) if kind.is_file() => {
                drop(lock(&journal)?);
                end_move(&journal)?;
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) struct Staging {
    folder: PathBuf,
    _lock: File,
}

impl Staging {
    /// For targets under `anchor`, which exists.
    pub fn new(anchor: &Path) -> Result<Self> {
        let folder = anchor.join(COPY);
        fs::create_dir(&folder).at(anchor)?;
        Ok(Self { _lock: lock(&folder.join("lock"))?, folder })
    }

    /// Where to write what will be at `target`, from the anchor.
    pub fn place(&self, target: &Path) -> Result<PathBuf> {
        let path = self.folder.join("files").join(target);
        fs::create_dir_all(disk::parent(&path)).at(target)?;
        Ok(path)
    }

    pub fn commit(&self) -> Result<()> {
        disk::write_through(&self.folder.join("complete"), b"").at(&self.folder)?;
        disk::sync_folder(&self.folder);
        Ok(())
    }

    /// Puts the files in place if it is committed, and goes.
    pub fn end(self) -> Result<()> {
        let files = self.folder.join("files");
        let anchor = disk::parent(&self.folder);
        if self.folder.join("complete").exists() && files.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            for relative in disk::files(&files, true)? {
                let target = anchor.join(&relative);
                let is_link = |within: &Path| !within.as_os_str().is_empty() && anchor.join(within).is_symlink();
                if disk::exists(&target) || relative.ancestors().any(is_link) {
                    return Err(Error::invalid(format!(
                        "it is in the way of a copy that waits in {}",
                        files.display()
                    )))
                    .at(&target);
                }
                fs::create_dir_all(disk::parent(&target))
                    .and_then(|()| fs::rename(files.join(&relative), &target))
                    .at(&target)?;
            }
        }
        drop(self._lock);
        fs::remove_dir_all(&self.folder).at(&self.folder)
    }
}

/// Of a file that has an id.
pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    let [from, to] = [std::path::absolute(from).at(from)?, std::path::absolute(to).at(to)?];
    let note =
        serde_json::to_vec(&(VERSION, &from, &to)).map_err(|_| Error::invalid("its name is not UTF-8")).at(&from)?;
    let [first, second] = [&from, &to].map(|path| disk::parent(path).join(MOVE));
    let write = |path: &Path| {
        let mut file = lock(path)?;
        file.write_all(&note).and_then(|()| file.sync_all()).at(path)?;
        disk::sync_folder(disk::parent(path));
        Ok(file)
    };
    let held = write(&first)?;
    let moved =
        (!disk::exists(&second)).then(|| write(&second)).transpose().and_then(|_held| fs::rename(&from, &to).at(&from));
    drop(held);
    end_move(&first).and(moved)
}

/// Nothing has been renamed unless both folders have the whole note. So a note alone, whoever wrote it, changes no other folder.
fn end_move(note: &Path) -> Result<()> {
    let mut notes = vec![note.to_owned()];
    let text = fs::read(note).at(note)?;
    let items = serde_json::from_slice::<Vec<serde_json::Value>>(&text).unwrap_or_default();
    if items.first().and_then(|it| it.as_u64()).is_some_and(|version| version > VERSION.into()) {
        return Err(Error::unsupported("a newer version has begun this move, and must end it")).at(note);
    }
    if let Ok((VERSION, from, to)) = serde_json::from_slice::<(u32, PathBuf, PathBuf)>(&text) {
        let copies = [&to, &from].map(|path| disk::parent(path).join(MOVE));
        let is_decided = copies.iter().all(|copy| disk::read(copy).is_ok_and(|it| it == text));
        let [old, new] = [&from, &to].map(|path| sidecar::path_of(path));
        if is_decided && !disk::exists(&from) && disk::exists(&to) && disk::exists(&old) && !disk::exists(&new) {
            fs::rename(&old, &new).at(&old)?;
            disk::sync_folder(disk::parent(&new));
        }
        notes.extend(copies.into_iter().filter(|copy| disk::read(copy).is_ok_and(|it| text.starts_with(&it))));
    }
    notes.iter().rev().filter(|note| disk::exists(note)).try_for_each(|note| fs::remove_file(note).at(note))
}
