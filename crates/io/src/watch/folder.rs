//! Watches files through the system's events.
//!
//! A file can be replaced by way of any folder or link on its path. So each folder from the root down is watched, by
//! itself, and an event that names a step of the path makes the path be followed again. The few steps above the root are
//! polled: on macOS, watching a folder means hearing of all that is below it.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, fs};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use resident_core::identity::{Key, folded};

use super::Changes;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MOST_LINKS: usize = 40;

/// Clones share one. Its thread starts with the first file, and ends after the last clone.
#[derive(Clone, Default)]
pub struct FolderWatch(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    has_begun: bool,
    /// `None` while it polls.
    watcher: Option<RecommendedWatcher>,
    files: HashMap<Key, Watched>,
    /// By each step of their paths, in any spelling.
    by_step: HashMap<String, HashSet<Key>>,
    folders: BTreeSet<PathBuf>,
    root: PathBuf,
    /// The steps whose folders are not watched, and what each was when it was last looked at.
    polled_steps: HashMap<PathBuf, Option<Identity>>,
    last_poll: Option<Instant>,
}

/// What tells a folder or link from one that has taken its place.
type Identity = (u64, Option<SystemTime>, Option<PathBuf>);

fn identity(path: &Path) -> Option<Identity> {
    let metadata = path.symlink_metadata().ok()?;
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let number = 0;
    Some((number, metadata.created().ok(), fs::read_link(path).ok()))
}

struct Watched {
    path: PathBuf,
    listeners: Vec<Changes>,
    /// Where the path led, and what was there.
    found: (PathBuf, Option<Stamp>),
}

type Stamp = (u64, Option<SystemTime>, [i64; 3]);

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt as _;
        [metadata.ino() as i64, metadata.ctime(), metadata.ctime_nsec()]
    };
    #[cfg(not(unix))]
    let identity = [0; 3];
    Some((metadata.len(), metadata.modified().ok(), identity))
}

impl FolderWatch {
    /// One that does not ask the system for events.
    pub fn polling() -> Self {
        let watch = Self::default();
        watch.0.lock().has_begun = true;
        watch
    }

    pub fn add(&self, root: &Path, key: &Key, changes: &Changes) {
        let state = &mut *self.0.lock();
        state.root = std::path::absolute(root).unwrap_or_default();
        let is_first = state.files.is_empty();
        let path = std::path::absolute(state.root.join(key.path())).unwrap_or_default();
        let found = Default::default();
        let is_new = !state.files.contains_key(key);
        changes.join(
            &mut state.files.entry(key.clone()).or_insert(Watched { path, listeners: Vec::new(), found }).listeners,
        );
        if is_first {
            let (sender, events) = crossbeam_channel::unbounded();
            let weak = Arc::downgrade(&self.0);
            if !std::mem::replace(&mut state.has_begun, true) {
                // Linux tells of a write to mapped memory only when the file is closed.
                let config =
                    notify::Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
                match RecommendedWatcher::new(move |event| _ = sender.send(event), config) {
                    Ok(watcher) => state.watcher = Some(watcher),
                    Err(error) => state.poll_because(&error),
                }
            }
            if let Err(error) =
                std::thread::Builder::new().name("resident-watch".into()).spawn(move || run(&weak, &events))
            {
                changes.warn(format!("files are not watched: {error}"));
            }
        }
        if is_new {
            state.follow(key);
        }
    }
}

impl fmt::Debug for FolderWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FolderWatch").finish_non_exhaustive()
    }
}

fn run(state: &Weak<Mutex<State>>, events: &Receiver<notify::Result<notify::Event>>) {
    loop {
        let first = events.recv_timeout(POLL_INTERVAL);
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            std::thread::sleep(POLL_INTERVAL);
        }
        let Some(state) = state.upgrade() else { return };
        state.lock().hear(first.into_iter().chain(events.try_iter().take(4096)));
    }
}

fn may_change(event: &notify::Event) -> bool {
    use notify::event::{AccessKind, AccessMode};
    !event.kind.is_access() || event.kind == notify::EventKind::Access(AccessKind::Close(AccessMode::Write))
}

impl State {
    fn poll_because(&mut self, error: &notify::Error) {
        self.watcher = None;
        let cause = match error.kind {
            notify::ErrorKind::MaxFilesWatch => "the system's limit on watches is reached".into(),
            _ => format!("the system cannot watch them ({error})"),
        };
        let mut listeners = Vec::new();
        for it in self.files.values().flat_map(|file| &file.listeners) {
            it.join(&mut listeners);
        }
        for it in listeners.iter() {
            it.warn(format!("files are polled every {POLL_INTERVAL:?}: {cause}"));
        }
    }

    fn watch(&mut self, folder: &Path) {
        let Some(watcher) = self.watcher.as_mut().filter(|_| !self.folders.contains(folder)) else { return };
        match watcher.watch(folder, RecursiveMode::NonRecursive) {
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => self.poll_because(&error),
            // If it is gone or out of reach, the folder above tells when that changes.
            _ => drop(self.folders.insert(folder.into())),
        }
    }

    /// Returns whether the path leads to something else than before. A folder is watched before it is looked into.
    fn follow(&mut self, key: &Key) -> bool {
        let names = |path: &Path| path.iter().map(OsString::from).collect::<VecDeque<_>>();
        let mut rest = names(&self.files[key].path);
        let mut place = PathBuf::new();
        let mut links = 0;
        let root = self.root.canonicalize().ok();
        while let Some(name) = rest.pop_front() {
            if Path::new(&name).file_name().is_none() {
                if name == ".." {
                    place.pop();
                } else if name != "." {
                    place.push(name);
                }
                continue;
            }
            let mut next = place.join(&name);
            if rest.is_empty() || root.as_ref().is_some_and(|root| place.starts_with(root)) {
                self.watch(&place);
            } else if !self.polled_steps.contains_key(&next) {
                self.polled_steps.insert(next.clone(), identity(&next));
            }
            self.by_step.entry(folded(next.as_os_str())).or_default().insert(key.clone());
            if next.symlink_metadata().is_err() {
                let mut others = fs::read_dir(&place).into_iter().flatten().flatten();
                let Some(alike) = others.find(|it| folded(&it.file_name()) == folded(&name)) else {
                    place = next.join(rest.iter().collect::<PathBuf>());
                    break;
                };
                next = alike.path();
            }
            match fs::read_link(&next) {
                Ok(target) if links < MOST_LINKS => {
                    (rest, links) = (names(&target).into_iter().chain(rest).collect(), links + 1)
                }
                _ => place = next,
            }
        }
        let found = (place.clone(), stamp(&place));
        self.files.get_mut(key).is_some_and(|file| std::mem::replace(&mut file.found, found) != file.found)
    }

    fn hear(&mut self, events: impl Iterator<Item = notify::Result<notify::Event>>) {
        let mut paths = BTreeSet::new();
        let mut some_are_lost = false;
        for event in events {
            some_are_lost |= event.as_ref().map_or(true, notify::Event::need_rescan);
            paths.extend(event.into_iter().filter(may_change).flat_map(|event| event.paths));
        }
        if self.last_poll.is_none_or(|time| time.elapsed() >= POLL_INTERVAL) {
            self.last_poll = Some(Instant::now());
            for (step, known) in &mut self.polled_steps {
                if std::mem::replace(known, identity(step)) != *known {
                    paths.insert(step.clone());
                }
            }
        }
        let mut written = HashSet::new();
        let mut suspects = BTreeSet::new();
        for path in &paths {
            let keys = self.by_step.get(&folded(path.as_os_str())).into_iter().flatten();
            written.extend(keys.clone().filter(|&key| self.files[key].found.0 == *path).cloned());
            suspects.extend(keys.cloned());
        }
        // Such a folder may be another by now.
        let is_named = |folder: &PathBuf| some_are_lost || folder.ancestors().any(|above| paths.contains(above));
        if some_are_lost || !suspects.is_empty() {
            let gone: Vec<_> = self.folders.extract_if(.., is_named).collect();
            for watcher in self.watcher.iter_mut() {
                for folder in gone.iter() {
                    _ = watcher.unwatch(folder);
                }
            }
        }
        let differs = |file: &Watched| some_are_lost || (self.watcher.is_none() && stamp(&file.path) != file.found.1);
        if some_are_lost || self.watcher.is_none() {
            suspects.extend(
                self.files.iter().filter(|(_, file)| differs(file) || file.found.1.is_none()).map(|it| it.0.clone()),
            );
        }
        for key in suspects {
            if self.follow(&key) || written.contains(&key) {
                for listener in self.files[&key].listeners.iter() {
                    listener.changed(&key);
                }
            }
        }
    }
}
