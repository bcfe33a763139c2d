//! Turns a path on the command line into a source and a key.

use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use resident::{Bytes, Config, DerivedCache, Dir, Key, Layers, Pack, Source};

/// What the derived cache may take, unless a flag says.
pub const CACHE_SIZE: &str = "16GiB";

/// The options of the commands that load assets.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Source options")]
pub struct Options {
    /// A patch pack or a folder whose files go before the others; a later one lies higher
    #[arg(long = "layer", value_name = "PACK|DIR")]
    layers: Vec<PathBuf>,
    /// Read only the coarse tier of packs
    #[arg(long)]
    coarse_only: bool,
    /// Keep the mip chains of loose images here, so that each is decoded once
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The most that this cache may take
    #[arg(long, default_value = CACHE_SIZE, value_name = "SIZE")]
    cache_size: Bytes,
}

/// A file, an asset in a pack, or a whole pack.
#[derive(Clone, Copy)]
pub enum Address<'a> {
    File(&'a Path),
    Pack(&'a Path, Option<&'a str>),
}

/// A damaged one is still told by its name.
fn is_pack(path: &Path) -> bool {
    let mut head = [0; 4];
    let mut read = || std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head));
    path.extension().is_some_and(|it| it == "pack") && !path.is_dir()
        || path.is_file() && read().is_ok() && &head == b"\x89RPK"
}

impl<'a> Address<'a> {
    pub fn of(path: &'a Path) -> Self {
        let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
        match text.match_indices(':').map(|(at, _)| at).find(|&at| is_pack(text[..at].as_ref())) {
            Some(at) => Self::Pack(text[..at].as_ref(), Some(&text[at + 1..]).filter(|key| !key.is_empty())),
            None if is_pack(path) => Self::Pack(path, None),
            None => Self::File(path),
        }
    }
}

/// How the files of a scene are reached.
pub trait Storage {
    fn folder(&self, dir: Dir) -> impl Source;
    fn pack(&self, dir: Dir) -> impl Source;
    fn wait<T>(&self, reading: impl Future<Output = T>) -> T;
}

/// Without anything in between.
pub struct Disk;

impl Storage for Disk {
    fn folder(&self, dir: Dir) -> impl Source {
        dir
    }

    fn pack(&self, dir: Dir) -> impl Source {
        dir
    }

    fn wait<T>(&self, reading: impl Future<Output = T>) -> T {
        pollster::block_on(reading)
    }
}

pub struct Scene {
    pub source: Arc<Layers>,
    /// `None` for a whole pack.
    pub key: Option<Key>,
    /// What it was named by, if it is in a pack.
    pub pack_name: Option<String>,
    /// The lowest first.
    pub packs: Vec<Arc<Pack>>,
}

impl Options {
    pub fn open(&self, path: &Path, root: Option<&Path>, storage: &impl Storage) -> Result<Scene> {
        let mut packs = Vec::new();
        let mut open_pack = |path, root| {
            let (dir, key) = locate(path, root)?;
            let pack = storage.wait(Pack::open_in(storage.pack(dir), key))?;
            packs.push(Arc::new(if self.coarse_only { pack.coarse_only() } else { pack }));
            anyhow::Ok(packs[packs.len() - 1].clone())
        };
        let (mut source, key) = match Address::of(path) {
            Address::Pack(path, key) => (Layers::new().with(open_pack(path, root)?), key.map(Key::new)),
            Address::File(path) => {
                locate(path, root).map(|(dir, key)| (Layers::new().with(storage.folder(dir)), Some(key)))?
            }
        };
        for path in &self.layers {
            ensure!(path.exists(), "{}: there is no such layer", path.display());
            source = if path.is_dir() {
                source.with(storage.folder(Dir::new(path)))
            } else {
                source.with(open_pack(path, None)?)
            };
        }
        for pair in packs.windows(2).filter(|it| it[1].info().patches.is_some_and(|base| base != it[0].info().identity))
        {
            crate::output::note(format_args!(
                "warning: {} is a patch for another pack than {}",
                pair[1].key(),
                pair[0].key()
            ));
        }
        let pack_name =
            if let Address::Pack(pack, _) = Address::of(path) { pack.to_str().map(Into::into) } else { None };
        Ok(Scene { source: Arc::new(source), key, pack_name, packs })
    }

    pub fn configure(&self, config: Config) -> Config {
        self.cache
            .iter()
            .fold(config, |config, folder| config.derived_cache(DerivedCache::new(folder, self.cache_size)))
    }
}

impl Scene {
    /// The key that was named, or that of a pack's only model.
    pub fn model(&self, storage: &impl Storage) -> Result<Key> {
        if let Some(key) = &self.key {
            return Ok(key.clone());
        }
        let pack = &self.packs[0];
        let entries = storage.wait(pack.entries())?;
        match &entries.iter().filter(|entry| entry.asset_type == "model").collect::<Vec<_>>()[..] {
            [only] => Ok(only.key.clone()),
            [] => bail!("{}: it has no model", pack.key()),
            all => bail!("{0}: it has {1} models. Name one, as in {0}:{2}", pack.key(), all.len(), all[0].key),
        }
    }
}

fn locate(path: &Path, root: Option<&Path>) -> Result<(Dir, Key)> {
    let key = |path: &Path| {
        path.to_str().map(Key::file).with_context(|| format!("{}: the name is not UTF-8", path.display()))
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let Some(name) = path.file_name().filter(|_| !path.is_dir()) else {
        bail!("{}: it is a folder, and a file is needed here", path.display());
    };
    let Some(root) = root else { return Ok((Dir::new(folder).unconfined(), key(name.as_ref())?)) };
    let real = |path: &Path| path.canonicalize().with_context(|| path.display().to_string());
    match real(folder)?.strip_prefix(real(root)?) {
        Ok(within) => Ok((Dir::new(root), key(&within.join(name))?)),
        Err(_) => bail!("{}: it is outside the root {}", path.display(), root.display()),
    }
}
