//! Turns a folder into a pack.
//!
//! Use the `resident` crate. Nothing here is stable but what that exports.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unnameable_types)]

mod artifact;
mod checks;
mod inventory;
mod journal;
mod layout;
mod model;
mod output;
mod pool;
mod product;
mod rules;
mod run;
mod state;
mod step;
mod texture;
mod watch;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_io::manifest::Manifest;
use resident_io::pack::{DerivedCache, Pack, Target, Trace};
pub use step::{CookContext, CookStep};

type Progress = Box<dyn Fn(&Key, usize, usize) + Send + Sync>;

/// Cooks a folder into a [`Pack`], by the rules in its `resident.toml`. The same input gives the same bytes.
///
/// ```no_run
/// # mod resident { pub use {resident_cook::*, resident_runtime::*}; }
/// # use resident::{Bytes, Cooker, DerivedCache, Target};
/// # fn run() -> Result<(), resident::Error> {
/// let cache = DerivedCache::new("target/derived", Bytes::gib(16));
/// let report = Cooker::new("assets", cache).target(Target::Astc).cook("game.pack")?;
/// for failure in &report.failures {
///     eprintln!("{failure}");
/// }
/// # Ok(()) }
/// ```
#[must_use]
pub struct Cooker {
    source: PathBuf,
    cache: DerivedCache,
    target: Target,
    steps: Vec<Box<dyn CookStep>>,
    order: Option<Trace>,
    only: Option<Trace>,
    manifest: Option<Manifest>,
    below: Vec<Pack>,
    is_coarse_only: bool,
    /// Where links may lead. `None` for anywhere.
    root: Option<PathBuf>,
    keeps_going: bool,
    threads: usize,
    memory: Bytes,
    progress: Option<Progress>,
}

/// What a cook has done.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CookReport {
    /// How many files the product has.
    pub assets: usize,
    /// Those that were cooked now, each with the reason.
    pub cooked: Vec<(Key, String)>,
    /// How many the cache had.
    pub reused: usize,
    /// How many are in the pack. A patch has only those that differ.
    pub written: usize,
    /// How many files a patch deletes.
    pub deleted: usize,
    /// `None` if no pack was written, because of the failures.
    pub pack_bytes: Option<Bytes>,
    /// One for each bad asset.
    pub failures: Vec<Error>,
    /// What was odd, now or when an asset was cooked.
    pub warnings: Vec<Error>,
    /// The files that the [order](Cooker::order) does not use. They go last.
    pub missed: Vec<Key>,
    /// How long it took.
    pub time: Duration,
}

impl Cooker {
    /// For all files under `source` whose names start with no dot, and for [`Target::Bc`].
    pub fn new(source: impl Into<PathBuf>, cache: DerivedCache) -> Self {
        let source = source.into();
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let memory = Bytes::gib(4);
        Self {
            root: Some(PathBuf::clone(&source)),
            source,
            cache,
            target: Default::default(),
            steps: Default::default(),
            order: Default::default(),
            only: Default::default(),
            manifest: Default::default(),
            below: Default::default(),
            is_coarse_only: Default::default(),
            keeps_going: Default::default(),
            threads,
            memory,
            progress: Default::default(),
        }
    }

    /// Also cooks what a symbolic link leads to outside the source folder. Without this, such a link is an error.
    pub fn unconfined(mut self) -> Self {
        self.root = None;
        self
    }

    /// Also cooks what a symbolic link leads to under `folder`, which has the source folder in it.
    pub fn root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.root = Some(folder.into());
        self
    }

    /// The devices that textures are compressed for.
    pub fn target(mut self, target: Target) -> Self {
        self.target = target;
        self
    }

    /// Adds a step. For the files that it accepts, it replaces the built-in ones and those that were added before.
    pub fn step(mut self, step: impl CookStep) -> Self {
        self.steps.push(Box::new(step));
        self
    }

    /// Lays the pack out so that a run like `trace` reads each tier forward.
    pub fn order(mut self, trace: Trace) -> Self {
        self.order = Some(trace);
        self
    }

    /// Cooks only the files that a list or a trace names, and what they need at run time or ship with.
    pub fn only(mut self, list: Trace) -> Self {
        self.only = Some(list);
        self
    }

    /// Cooks only the files of a manifest, unless there is a list too. They get its priorities, groups and types.
    pub fn manifest(mut self, manifest: Manifest) -> Self {
        self.manifest = Some(manifest);
        self
    }

    /// Writes only the chunks that `pack` lacks, and deletes what is gone. Call it for the base and then for each patch on that.
    pub fn patch_against(mut self, pack: Pack) -> Self {
        self.below.push(pack);
        self
    }

    /// Leaves the full tier out.
    pub fn coarse_only(mut self) -> Self {
        self.is_coarse_only = true;
        self
    }

    /// Writes the pack in spite of failures. Bad files go in as they are, and fail when they are loaded.
    pub fn keep_going(mut self) -> Self {
        self.keeps_going = true;
        self
    }

    /// How many threads work at once: by default one for each core, and from 1 to 1,024.
    pub fn threads(mut self, count: usize) -> Self {
        self.threads = count.clamp(1, 1024);
        self
    }

    /// The memory that they share: 4 GiB by default. An asset that needs more by itself is cooked alone.
    pub fn memory(mut self, bytes: Bytes) -> Self {
        self.memory = bytes.clamp(Bytes::new(1), Bytes::gib(1 << 20));
        self
    }

    /// `progress` is called on any thread after each file, with how many are done and how many are known of.
    pub fn progress(mut self, progress: impl Fn(&Key, usize, usize) + Send + Sync + 'static) -> Self {
        self.progress = Some(Box::new(progress));
        self
    }

    /// Cooks what the cache lacks, writes the pack beside `out`, and renames it. Bad assets are in the report.
    ///
    /// # Errors
    /// If the folder or its rules cannot be read, or the cache or the pack cannot be written. An older pack is then as it
    /// was, and the cache keeps what has been cooked.
    pub fn cook(&self, out: impl AsRef<Path>) -> Result<CookReport> {
        let started = Instant::now();
        self.run(out.as_ref()).map(|report| CookReport { time: started.elapsed(), ..report })
    }
}

impl fmt::Debug for Cooker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cooker").field("source", &self.source).field("target", &self.target).finish_non_exhaustive()
    }
}
