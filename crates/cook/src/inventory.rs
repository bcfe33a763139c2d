//! The files of the source folder, as they were when the cook began.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Read as _};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Key;
use resident_io::disk::{self, At as _};
use resident_io::manifest::RULES_FILE;
use resident_io::pack::root::MAGIC;
use resident_io::pack::sequence::Names;
use resident_io::source::{Chunk, Dir, Source};

/// A file's length, times and number. While that stays the same, so does its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Stamp {
    pub len: u64,
    modified: u64,
    /// What no program can set back, where the system has that.
    changed: u64,
    inode: u64,
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

impl Stamp {
    fn new(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(u64::MAX, nanoseconds);
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt as _;
            (Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32).as_nanos() as u64, metadata.ino())
        };
        #[cfg(not(unix))]
        let changed = modified;
        #[cfg(not(unix))]
        let inode = 0;
        Self { len: metadata.len(), modified, changed, inode }
    }

    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|metadata| Self::new(&metadata))
    }

    /// How long it is until another write would be sure to get another time. Clocks of file systems move in steps.
    fn unsettled_for(self, now: SystemTime) -> Duration {
        let step = if self.changed.is_multiple_of(10_000_000) { Duration::from_secs(2) } else { FINE_STEP };
        (Duration::from_nanos(self.changed) + step).saturating_sub(Duration::from_nanos(nanoseconds(now)))
    }
}

const FINE_STEP: Duration = Duration::from_millis(20);

pub(super) struct SourceFile {
    pub key: Key,
    pub path: PathBuf,
    pub stamp: Stamp,
    /// Whether the stamp can stand for the content in a later cook.
    pub is_settled: bool,
    pub hash: OnceLock<[u8; 32]>,
}

impl SourceFile {
    pub fn hash(&self) -> Result<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        if self.hash.get().is_none() {
            File::open(&self.path).and_then(|file| hasher.update_reader(file).map(drop)).map_err(disk::failed)?;
            self.check_unchanged()?;
        }
        Ok(*self.hash.get_or_init(|| hasher.finalize().into()))
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let is_same = Stamp::of(&self.path) == Some(self.stamp);
        is_same
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::Changed, "it changed while it was cooked").of(&self.key))
    }
}

pub(super) struct Inventory {
    /// In the order of their keys, with the id files and the rules.
    pub files: Vec<SourceFile>,
    pub names: Names,
    /// Those that lead to no file.
    pub links: Vec<Key>,
    /// The links to files.
    linked: Vec<PathBuf>,
    folder: PathBuf,
    dir: Dir,
}

pub(super) fn starts_as_pack(path: &Path) -> bool {
    let mut head = [0; MAGIC.len()];
    disk::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok_and(|()| head == MAGIC)
}

fn is_pack(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "pack") && starts_as_pack(path)
}

impl Inventory {
    /// Without packs, and without what is in or under one of `own`.
    pub fn take(folder: &Path, own: [&Path; 2]) -> Result<Self> {
        let real = folder.canonicalize().at(folder)?;
        let own: Vec<_> =
            own.iter().filter_map(|it| Some(it.canonicalize().ok()?.strip_prefix(&real).ok()?.to_owned())).collect();
        if own.iter().any(|path| path.as_os_str().is_empty()) {
            return Err(Error::invalid("the source folder cannot also be the cache or the pack")).at(folder);
        }
        let mut files = Vec::new();
        let [found, linked, links] = disk::files_and_links(folder, false)?;
        for relative in found.iter().filter(|path| !own.iter().any(|own| path.starts_with(own))) {
            // A name that is no key is among the manifest's failures.
            let key = disk::name(relative);
            let path = folder.join(relative);
            if let Some(stamp) = Stamp::of(&path).filter(|_| !is_pack(&path)) {
                files.push(SourceFile { key, path, stamp, is_settled: false, hash: OnceLock::new() });
            }
        }
        files.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let now = SystemTime::now();
        let waits = files.iter().map(|file| file.stamp.unsettled_for(now));
        std::thread::sleep(waits.filter(|&wait| wait <= FINE_STEP).max().unwrap_or_default());
        for file in files.iter_mut() {
            file.is_settled = file.stamp.unsettled_for(now) <= FINE_STEP;
        }
        let names = Names::new(files.iter().map(|file| &file.key));
        let links = links.iter().map(|link| disk::name(link)).collect();
        let linked = linked.iter().filter(|path| !own.contains(path)).map(|path| folder.join(path)).collect();
        Ok(Self { files, names, links, linked, folder: folder.into(), dir: Dir::new(folder).unconfined() })
    }

    pub fn check_confinement(&self, root: &Path) -> Result<()> {
        let real = root.canonicalize().at(root)?;
        let leads_out = |link: &&PathBuf| link.canonicalize().is_ok_and(|target| !target.starts_with(&real));
        let Some(link) = self.linked.iter().find(leads_out) else { return Ok(()) };
        let advice = "If you trust it, name a root that has its target too";
        Err(Error::invalid(format!("it is a link that leads out of {}. {advice}", root.display()))).at(link)
    }

    pub fn get(&self, key: &Key) -> Option<&SourceFile> {
        self.names.find(&key.whole()).map(|at| &self.files[at])
    }

    /// A warning for each thing that looks as if it counted, and does not.
    pub fn oddities(&self) -> impl Iterator<Item = Error> {
        let links = self
            .links
            .iter()
            .map(|it| Error::invalid("it is a link to a folder or to nothing, so it is left out").of(it));
        let is_rules = |key: &&Key| key.path().rsplit_once('/').is_some_and(|(_, name)| name == RULES_FILE);
        let rules = self.files.iter().map(|file| &file.key).filter(is_rules);
        links.chain(rules.map(|it| Error::invalid("rules are read only at the top, so this goes in as a file").of(it)))
    }

    pub fn lacks(&self, key: &Key) -> String {
        if let Some(link) = self.links.iter().find(|link| Path::new(key.path()).starts_with(link.path())) {
            return format!("{link} is a link to a folder or to nothing, and those are left out");
        }
        let is_outside = key.path().starts_with("../") || key.path().starts_with('/');
        format!("{} {}", if is_outside { "it is outside" } else { "no such file in" }, self.folder.display())
    }
}

/// A source that notes which files are asked for, since those are what a result was made from.
#[derive(Clone)]
pub(super) struct Inputs {
    inventory: Arc<Inventory>,
    asked: Arc<Mutex<BTreeSet<Key>>>,
}

impl Inputs {
    pub fn new(inventory: &Arc<Inventory>) -> Self {
        Self { inventory: inventory.clone(), asked: Arc::default() }
    }

    pub fn besides(&self, own: &Key) -> Vec<Key> {
        self.asked.lock().iter().filter(|key| key.path() != own.path()).cloned().collect()
    }
}

impl Source for Inputs {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        self.asked.lock().insert(key.whole());
        let file = self
            .inventory
            .get(key)
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, self.inventory.lacks(key)))?;
        self.inventory.dir.read(&file.key, range).await
    }
}
