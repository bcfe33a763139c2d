//! Turns a path on the command line into a source and a key.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result, bail, ensure};
use resident::{Bytes, Config, DerivedCache, Http, Key, Layers, Pack, Source};

use crate::address::{self, Address, url};
use crate::files::Files;
use crate::home::{Home, within};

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
    /// Keep what is downloaded here, and what is made of loose files [default for a flight or the viewer: only the latter, in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Keep nothing on disk
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// The most that this cache may take
    #[arg(long, default_value = CACHE_SIZE, value_name = "SIZE")]
    cache_size: Bytes,
    /// Send this header with the requests for the scene's folder: "Authorization: Bearer 1234"
    #[arg(long = "header", value_name = "HEADER", value_parser = header)]
    headers: Vec<(String, String)>,
    /// The origin that gets those: that of the first URL.
    #[arg(skip)]
    home: Arc<OnceLock<String>>,
    /// Let a scene from the network name files on this other server
    #[arg(long = "allow-origin", value_name = "URL", value_parser = origin)]
    origins: Vec<String>,
    /// How many HTTP requests are under way at once [default: 6]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    connections: Option<u16>,
}

fn origin(text: &str) -> Result<String> {
    Ok(Http::new(text).map(|_| text.into())?)
}

fn header(text: &str) -> Result<(String, String)> {
    text.split_once(':')
        .map(|(name, value)| (name.trim().into(), value.trim().into()))
        .context("it is written `Name: value`")
}

/// How the files of a scene are reached.
pub trait Storage {
    fn folder(&self, home: Home) -> impl Source;
    fn pack(&self, home: Home) -> impl Source;
    fn wait<T>(&self, reading: impl Future<Output = T>) -> T;
}

/// Without anything in between.
pub struct Disk;

impl Storage for Disk {
    fn folder(&self, home: Home) -> impl Source {
        home
    }

    fn pack(&self, home: Home) -> impl Source {
        home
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
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the viewer shows it"))]
    pub pack_name: Option<PathBuf>,
    /// The lowest first.
    pub packs: Vec<Arc<Pack>>,
}

impl Options {
    pub fn open(&self, path: &Path, root: Option<&Path>, storage: &impl Storage) -> Result<Scene> {
        let mut packs = Vec::new();
        let mut open_pack = |path, root| {
            let (dir, key) = self.locate(path, root)?;
            let pack = storage.wait(Pack::open_from(storage.pack(dir), key))?;
            packs.push(Arc::new(if self.coarse_only { pack.coarse_only() } else { pack }));
            anyhow::Ok(packs[packs.len() - 1].clone())
        };
        let address = Address::of(path);
        let (mut source, key) = match &address {
            Address::Pack(path, key) => (Layers::new().with(open_pack(path, root)?), key.as_deref().map(Key::new)),
            Address::File(path) => {
                self.locate(path, root).map(|(dir, key)| (Layers::new().with(storage.folder(dir)), Some(key)))?
            }
        };
        for path in &self.layers {
            ensure!(path.exists() || url(path).is_some(), "{}: there is no such layer", path.display());
            source = if path.is_dir() {
                root.filter(|root| url(root).is_none()).map(|root| within(path, root, path)).transpose()?;
                source.with(storage.folder(Home::of_layer(path)))
            } else {
                source.with(open_pack(path, root)?)
            };
        }
        let mut stack = Default::default();
        for pack in &packs {
            pack.stack_packs(&mut stack)?;
        }
        let pack_name = if let Address::Pack(pack, _) = &address { Some(pack.clone()) } else { None };
        Ok(Scene { source: Arc::new(source), key, pack_name, packs })
    }

    pub fn locate(&self, path: &Path, root: Option<&Path>) -> Result<(Home, Key)> {
        if let Some((folder, pattern)) = address::split_pattern(path) {
            let (home, key) = self.locate(&folder, root)?;
            return Ok((home, Key::new(&key.path().replace(address::PATTERN, &pattern))));
        }
        let Some(scene) = url(path) else { return Home::of_file(path, root.filter(|root| url(root).is_none())) };
        let [origin, own_path, query] = address::parts(scene);
        let is_home = *self.home.get_or_init(|| origin.to_lowercase()) == origin.to_lowercase();
        let with_headers = |http| {
            let mut headers = self.headers.iter().filter(|_| is_home);
            headers.try_fold(self.configure_http(http)?, |http, (name, value)| http.header(name, value))
        };
        let (own_folder, key) = Http::of_file(scene)?;
        let shown = address::shown(path);
        let Some(root) = root else {
            let folder = &shown[..=shown.rfind('/').unwrap_or_default()];
            let outside = self.configure_http(Http::new(folder)?)?;
            return Ok((Home::of_folder_url(with_headers(own_folder)?, outside), key));
        };
        if url(root).is_none() {
            return Ok((Home::of_root_url(with_headers(own_folder)?), key));
        }
        let root = format!("{}/", address::shown(root).trim_end_matches('/'));
        let rest = shown.strip_prefix(&root).with_context(|| format!("{shown}: it is outside the root {root}"))?;
        let http = Http::new(&format!("{origin}{}{query}", &own_path[..own_path.len() - rest.len()]))?;
        let key = Key::file(&percent_encoding::percent_decode_str(rest).decode_utf8_lossy());
        Ok((Home::of_root_url(with_headers(http)?), key))
    }

    fn configure_http(&self, http: Http) -> Result<Http, resident::Error> {
        let http = self.origins.iter().try_fold(http, |http, origin| http.allow_origin(origin))?;
        let http = self.connections.iter().fold(http, |http, &count| http.connections(count.into()));
        Ok(self.cache.iter().fold(http, |http, folder| http.cache(DerivedCache::new(folder, self.cache_size))))
    }

    pub fn files(&self) -> Files<'_> {
        Files::default().lays(&self.layers)
    }

    pub fn pack(&self, path: &Path, root: Option<&Path>) -> Result<Pack> {
        let (home, key) = self.locate(path, root)?;
        Ok(pollster::block_on(Pack::open_from(home, key))?)
    }

    pub fn has_layers(&self) -> bool {
        !self.layers.is_empty()
    }

    /// With the cache that is named, if one is.
    pub fn configure(&self, config: Config) -> Config {
        self.cache
            .iter()
            .fold(config, |config, folder| config.derived_cache(DerivedCache::new(folder, self.cache_size)))
    }

    /// With the user's cache, unless the options say otherwise.
    pub fn configure_cached(&self, config: Config) -> Config {
        match usual_cache().filter(|_| self.cache.is_none() && !self.no_cache) {
            Some(folder) => config.derived_cache(DerivedCache::new(folder, self.cache_size)),
            None => self.configure(config),
        }
    }
}

/// The folder of the derived cache, unless a flag names another.
pub fn usual_cache() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("resident").join("derived"))
}

/// The options that trade the picture for memory.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Quality options")]
#[group(id = "quality")]
pub struct Quality {
    /// Keep no level of a texture that is over this many texels a side
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_texture_size: Option<u32>,
    /// Leave streamed PNG, JPEG and WebP uncompressed, for comparison
    #[arg(long)]
    no_compress: bool,
}

impl Quality {
    pub fn configure(&self, config: Config) -> Config {
        config.max_texture_size(self.max_texture_size).compress(!self.no_compress)
    }
}

impl Scene {
    /// The key that was named, or that of a pack's only model or image.
    pub fn model(&self, storage: &impl Storage) -> Result<Key> {
        if let Some(key) = &self.key {
            return Ok(key.clone());
        }
        let pack = &self.packs[0];
        let entries = storage.wait(pack.entries())?;
        match &entries.iter().filter(|entry| entry.asset_type == "model").collect::<Vec<_>>()[..] {
            [only] => Ok(only.key.clone()),
            [] => match &entries.iter().filter(|entry| entry.asset_type == "texture").collect::<Vec<_>>()[..] {
                [only] => Ok(only.key.clone()),
                _ => bail!("{}: it has no model", pack.key()),
            },
            all => bail!("{0}: it has {1} models. Name one, as in {0}:{2}", pack.key(), all.len(), all[0].key),
        }
    }
}
