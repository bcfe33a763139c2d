use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use resident_core::budget::{Budget, Limits, Padding};
use resident_core::units::Bytes;
use resident_core::{Cache, EvictionPolicy, Policy};
use resident_formats::assets::{MeshData, Role, VertexLayout};
use resident_io::source::Retry;

use super::notifier::Wake;
use crate::gpu::{Fallback, FallbackOverrides};
use crate::jobs::{Clock, Derived, Loader, Loaders, Threading};

/// How a [`Resources`](crate::Resources) is set up. Only the budget has no default.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(adapter: &wgpu::Adapter) {
/// let config = Config::new(Budget::auto()).max_texture_size(2048).workers(4);
/// // Open the device with the features and limits that it would like.
/// let device = adapter.request_device(&config.device_descriptor(adapter));
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(super) budget: Budget,
    pub(super) layout: VertexLayout,
    pub(super) limits: Limits,
    pub(super) loaders: Loaders,
    pub(super) threading: Threading,
    pub(super) concurrent_loads: usize,
    pub(super) queue_limit: usize,
    pub(super) cache: Cache,
    pub(super) retry: Retry,
    #[cfg(feature = "manifest")]
    pub(super) listing: super::listing::Setup,
    #[cfg(feature = "pack")]
    pub(super) records_trace: bool,
    pub(super) derived: Derived,
    pub(super) compresses: bool,
    pub(super) max_texture_size: Option<u32>,
    pub(super) upload_allowance: Bytes,
    pub(super) frame_time: Option<Duration>,
    pub(super) decoded_cache: Bytes,
    pub(super) lead: bool,
    pub(super) eviction: EvictionPolicy,
    pub(super) watches: bool,
    pub(super) debounce: Duration,
    pub(super) headroom: Bytes,
    pub(super) padding: Option<Padding>,
    pub(super) swap_interval: u32,
    pub(super) wake: Option<Wake>,
    pub(super) clock: Option<Clock>,
    pub(super) fallbacks: FallbackOverrides,
}

impl Config {
    #[doc(hidden)]
    pub fn usual_workers() -> usize {
        (std::thread::available_parallelism().map_or(2, usize::from) - 1).clamp(2, 8)
    }

    /// The defaults, under `budget`.
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            layout: VertexLayout::default(),
            limits: Limits::default(),
            loaders: Loaders::default(),
            threading: Threading::of(Self::usual_workers()),
            concurrent_loads: Policy::LOADS,
            queue_limit: Policy::QUEUED,
            cache: Cache::default(),
            retry: Retry::default(),
            #[cfg(feature = "manifest")]
            listing: Default::default(),
            #[cfg(feature = "pack")]
            records_trace: false,
            derived: Derived::default(),
            compresses: true,
            max_texture_size: None,
            upload_allowance: Bytes::mib(16),
            frame_time: None,
            decoded_cache: Bytes::mib(256),
            lead: true,
            eviction: EvictionPolicy::default(),
            watches: false,
            debounce: Duration::from_millis(50),
            headroom: Bytes::ZERO,
            padding: None,
            swap_interval: 1,
            wake: None,
            clock: None,
            fallbacks: FallbackOverrides::default(),
        }
    }

    /// For work on a game. Assets are released at once, so that a handle without a hold shows. A read fails at its first try,
    /// and no hash is checked. With the `watch` feature, files are [watched](Self::watch).
    pub fn development(budget: Budget) -> Self {
        let config =
            Self::new(budget).cache(Cache::Off).retry(Retry::default().times(0)).watch(cfg!(feature = "watch"));
        #[cfg(feature = "manifest")]
        let config = config.verify_hashes(false);
        config
    }

    /// For players' machines. Idle assets may take as much as the device budget, up to 2 GiB, and reads are tried 5 more
    /// times.
    pub fn shipping(budget: Budget) -> Self {
        let cache = Cache::LeastRecent(budget.device_limit().min(Bytes::gib(2)));
        Self::new(budget).cache(cache).retry(Retry::default().times(5))
    }

    /// What to open the device with: the adapter's compressed formats and its limits, and memory hints that suit the budget.
    /// Add your own features to it.
    ///
    /// ```no_run
    /// # mod resident { pub use resident_runtime::*; }
    /// # use resident::{Budget, Config, wgpu};
    /// # async fn run(adapter: wgpu::Adapter) -> Result<(), wgpu::RequestDeviceError> {
    /// let config = Config::new(Budget::auto());
    /// let (device, queue) = adapter.request_device(&config.device_descriptor(&adapter)).await?;
    /// # Ok(()) }
    /// ```
    pub fn device_descriptor(&self, adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
        use wgpu::Features as F;
        let wanted = F::TEXTURE_COMPRESSION_BC
            | F::TEXTURE_COMPRESSION_BC_SLICED_3D
            | F::TEXTURE_COMPRESSION_ASTC
            | F::TEXTURE_COMPRESSION_ASTC_SLICED_3D
            | F::TEXTURE_COMPRESSION_ETC2
            | F::TEXTURE_FORMAT_16BIT_NORM;
        wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            memory_hints: self.budget.memory_hints(),
            ..Default::default()
        }
    }

    /// Keeps no level of a texture that is wider or higher than `side`, whether it is streamed or loaded whole. By default there is
    /// no limit. [`Resources::set_max_texture_size`](crate::Resources::set_max_texture_size) changes it.
    ///
    /// A texture always keeps its tail, which starts at 64x64. One that has no mips, or is made from texels in memory, stays as it is.
    pub fn max_texture_size(mut self, side: impl Into<Option<u32>>) -> Self {
        self.max_texture_size = side.into();
        self
    }

    /// Whether streamed images are [compressed](crate::TextureSettings::compress) where their settings do not say, as they are by
    /// default.
    pub fn compress(mut self, compress: bool) -> Self {
        self.compresses = compress;
        self
    }

    /// What becomes of assets that nobody holds any more.
    pub fn cache(mut self, cache: Cache) -> Self {
        self.cache = cache;
        self
    }

    /// Whether assets are loaded again when their files change. They are not by default. A [`Dir`](crate::Dir), and so a
    /// pack in one, needs the `watch` feature for it.
    pub fn watch(mut self, watch: bool) -> Self {
        self.watches = watch;
        self
    }

    /// How long a changed file, and those that belong with it, must stay as they are before they are read: 50 ms by default.
    pub fn debounce(mut self, time: Duration) -> Self {
        self.debounce = time;
        self
    }

    /// What happens when a read fails.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }

    /// The most assets that are being opened at once, and the most that are being filled: 256 by default, and from 1 to
    /// 4,096.
    pub fn concurrent_loads(mut self, count: usize) -> Self {
        self.concurrent_loads = count.clamp(1, 4096);
        self
    }

    /// The most assets that wait for their turn: 1,048,576 by default, and at least 1. A request beyond that fails with
    /// [`QueueFull`](crate::ErrorKind::QueueFull).
    pub fn queue_limit(mut self, count: usize) -> Self {
        self.queue_limit = count.max(1);
        self
    }

    /// The layout that meshes are converted to, unless their [settings](crate::ModelSettings::vertex_layout) name another.
    pub fn vertex_layout(mut self, layout: VertexLayout) -> Self {
        self.layout = layout;
        self
    }

    /// The most that one file may ask for.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds a loader. For the files that it accepts, it replaces the type's own and those that were added before.
    pub fn loader(mut self, loader: impl Loader) -> Self {
        self.loaders.add(loader);
        self
    }

    /// The number of threads that read and decode: by default one fewer than there are cores, from 2 to 8. With none,
    /// that work is done inside `begin_frame` and the waits. The browser always has none.
    pub fn workers(mut self, count: usize) -> Self {
        self.threading.workers = Threading::of(count).workers;
        self
    }

    /// Runs that work on the host's threads, on at most as many at once as there are [`workers`](Self::workers). Streamed audio
    /// keeps a thread of its own, and so does each request of `Http`.
    #[cfg(not(target_family = "wasm"))]
    pub fn thread_pool(mut self, pool: impl crate::jobs::ThreadPool) -> Self {
        self.threading.host = Some(Arc::new(pool));
        self
    }

    /// Without workers, cuts that work into slices, and lets each frame spend this long on them. It is 2 ms in the browser, and on
    /// native there is no limit by default.
    pub fn work_allowance(mut self, time: Duration) -> Self {
        self.threading.allowance = Some(time);
        self
    }

    /// The most that is copied to the GPU in one frame: 16 MiB by default. One row of a level always gets through.
    pub fn upload_allowance(mut self, bytes: Bytes) -> Self {
        self.upload_allowance = bytes;
        self
    }

    /// Lowers that allowance, to no less than 256 KiB, while frames that upload take longer than `target` and longer than those
    /// that do not. It is for programs that draw all the time. By default the allowance is fixed.
    pub fn frame_time(mut self, target: Duration) -> Self {
        self.frame_time = Some(target);
        self
    }

    /// How much host memory keeps levels that were made from PNG and JPEG, so that streaming them does not decode them again:
    /// 256 MiB by default. The finest go first. It counts in the decoded domain, and gives way to jobs.
    pub fn decoded_cache(mut self, bytes: Bytes) -> Self {
        self.decoded_cache = bytes;
        self
    }

    /// Keeps those levels on disk instead, so that an image is decoded once, and streams by level in every later run too. With the
    /// `cache` feature, streamed models get levels of detail there.
    #[cfg(all(feature = "pack", not(target_family = "wasm")))]
    pub fn derived_cache(mut self, cache: resident_io::pack::DerivedCache) -> Self {
        self.derived = Derived(Some(cache));
        self
    }

    /// A [derived cache](Self::derived_cache) of up to 8 GiB, in the folder `application` of the user's cache folder. If the user
    /// has none, nothing is kept on disk.
    #[cfg(feature = "cache")]
    pub fn derived_cache_for(mut self, application: &str) -> Self {
        let folder = dirs::cache_dir().map(|caches| caches.join(application).join("derived"));
        self.derived = Derived(folder.map(|folder| resident_io::pack::DerivedCache::new(folder, Bytes::gib(8))));
        self
    }

    /// Whether levels and regions are fetched ahead of a moving camera, as they are by default.
    pub fn lead(mut self, lead: bool) -> Self {
        self.lead = lead;
        self
    }

    /// Which of the levels that nobody demands go first. A replay shows which is best for your game.
    pub fn eviction_policy(mut self, policy: EvictionPolicy) -> Self {
        self.eviction = policy;
        self
    }

    /// How much of the budget streamed detail leaves free, so that [`create_now`](crate::Resources::create_now) and
    /// [`charge`](crate::Resources::charge) find room at once. There is none by default.
    pub fn headroom(mut self, bytes: Bytes) -> Self {
        self.headroom = bytes;
        self
    }

    /// Charges nothing less than another kind of driver would, to see here how a budget fares there.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.padding = Some(padding);
        self
    }

    /// Lets at most every n-th frame see new versions, so that tables and groups are rebuilt no more often. Old
    /// versions stay charged meanwhile. The frame after a blocking wait sees them in any case.
    pub fn swap_interval(mut self, frames: u32) -> Self {
        self.swap_interval = frames;
        self
    }

    /// For an application that does not draw all the time: `wake` is called when another `begin_frame` would bring the
    /// picture on, at most once after each. A frame that is not [settled](crate::Frame::is_settled) is always followed
    /// by a call. Moving a placement and stating demand wake nobody: do those before `begin_frame`.
    ///
    /// It is called on any thread, with locks held. It should only ask for a redraw, and must not use the library.
    pub fn wake(mut self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.wake = Some(Arc::new(wake));
        self
    }

    /// The time that velocity, latency, deadlines and retries are measured in, from any start. By default it is
    /// the real time. It is called on any thread, with locks held, and must not use the library.
    pub fn clock(mut self, now: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        self.clock = Some(Arc::new(now));
        self
    }

    /// Replaces the fallback texture of the view's sample type. The view must have the role's dimension. Its memory stays
    /// the host's.
    pub fn fallback_texture(mut self, role: Role, reason: Fallback, view: &wgpu::TextureView) -> Self {
        self.fallbacks.textures.push((role, reason, view.clone()));
        self
    }

    /// Replaces one fallback mesh.
    pub fn fallback_mesh(mut self, reason: Fallback, mesh: MeshData) -> Self {
        self.fallbacks.meshes.push((reason, mesh));
        self
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("budget", &self.budget)
            .field("workers", &self.threading.workers)
            .finish_non_exhaustive()
    }
}
