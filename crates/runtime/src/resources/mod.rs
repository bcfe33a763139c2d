//! The manager that users talk to.

mod aliases;
mod assembly;
#[cfg(feature = "audio")]
mod audio;
mod auto_budget;
mod bindings;
#[cfg(not(target_family = "wasm"))]
mod blocking;
mod cache;
mod catalog;
mod charges;
mod chores;
mod config;
mod device;
mod diagnostics;
mod drawn;
mod driver_memory;
mod engine;
mod entries;
mod failed_reloads;
mod fallbacks;
mod feedback;
mod frame_guards;
mod handover;
mod healing;
mod holds;
mod journal;
mod leases;
#[cfg(feature = "manifest")]
mod listing;
mod mailbox;
mod making;
mod notifier;
mod opening;
mod outages;
mod pace;
mod placements;
mod publisher;
mod quality;
#[cfg(feature = "pack")]
mod recorder;
mod recovery;
#[cfg(feature = "manifest")]
mod references;
mod regions;
mod reload_groups;
mod reloading;
#[cfg(feature = "json")]
mod report;
mod requests;
mod reservations;
mod scopes;
mod shared;
mod side_thread;
mod summaries;
mod tile_uploads;
mod tracking;
mod updates;
mod uploads;
mod waiters;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

#[cfg(feature = "audio")]
pub use audio::AudioStream;
pub use bindings::{BindGroup, Binding, TableSlot, TextureTable};
#[cfg(not(target_family = "wasm"))]
pub use blocking::Leftovers;
pub use cache::BudgetChange;
pub use charges::Charge;
pub use config::Config;
pub use diagnostics::{Counters, Explanation, Keeper, TypeUsage};
pub use driver_memory::{DriverMemory, Preallocation};
pub use feedback::{Feedback, FeedbackSlot};
pub(crate) use frame_guards::FrameGuard;
pub use handover::Handover;
pub use holds::Asset;
pub use journal::Event;
pub use leases::Lease;
pub(crate) use mailbox::DropGuard;
pub use making::Content;
pub use placements::Placement;
#[cfg(feature = "manifest")]
pub use references::AssetRef;
#[cfg(not(target_family = "wasm"))]
pub use regions::{Occupancy, Occupant};
pub use regions::{Region, Regions, ViewPrefetch};
pub use requests::Request;
pub use reservations::Reservation;
use resident_core::budget::Usage;
use resident_core::error::{Error, Result};
use resident_core::identity::{EntryId, Handle};
use resident_core::units::MipLevel;
use resident_core::{Action, Coverage, Importance, State, View};
use resident_formats::assets::VertexLayout;
use resident_io::source::Source;
pub use scopes::{Progress, Scope};
pub use tracking::Preview;

use self::engine::Engine;
use self::notifier::WakeReasons;
use self::shared::Shared;
use crate::frame::Frame;

/// How long dropping the manager waits for a worker that is busy or stuck in a read.
const STOP_PATIENCE: Duration = Duration::from_secs(4);

/// Loads assets, streams them under a budget, and gives each frame what there is to draw.
///
/// Every method takes `&self` and may be called from any thread, also in the middle of a frame.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(device: &wgpu::Device, queue: &wgpu::Queue, camera: View) {
/// let config = Config::new(Budget::device(Bytes::mib(512)));
/// let resources = Resources::new(device, queue, Dir::new("assets"), config).expect("the budget is large enough");
/// let city: Asset<Model> = resources.stream("city.glb");
/// let _placed = resources.place(&city, resident::IDENTITY);
/// // In each frame:
/// let frame = resources.begin_frame(&[camera]);
/// # }
/// ```
pub struct Resources {
    shared: Arc<Shared>,
}

impl Resources {
    /// A manager for the host's device, which needs no optional feature. It starts its workers, and creates the
    /// fallbacks.
    ///
    /// # Errors
    /// If the budget cannot hold the fallbacks, the device cannot meet the vertex layout, or a patch lies on another pack than
    /// it was cooked against.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, source: impl Source, config: Config) -> Result<Self> {
        let (shared, plan) = Shared::new(device, queue, Box::new(source), config)?;
        let resources = Self { shared: Arc::new(shared) };
        resources.shared.engine.lock().make_fallback_meshes(&resources.shared, plan)?;
        Ok(resources)
    }

    /// The null entry for a handle that is not this manager's.
    fn entry<T>(&self, asset: impl Into<Handle<T>>) -> EntryId {
        asset.into().entry_of(self.shared.owner).unwrap_or_default()
    }

    fn change<R>(&self, change: impl FnOnce(&mut Engine) -> R) -> R {
        self.shared.change(&mut self.shared.engine.lock(), change)
    }

    /// For a change that must know of every release so far.
    fn change_after_releases<R>(&self, change: impl FnOnce(&mut Engine) -> R) -> R {
        self.shared.edit(|engine| engine.hear(&self.shared, usize::MAX));
        self.change(change)
    }

    fn end(&self, patience: Duration) {
        let mut engine = self.shared.engine.lock();
        if engine.has_ended {
            return;
        }
        engine.end();
        let wakers = engine.waiters.take_due();
        drop(engine);
        for waker in wakers {
            waker.wake();
        }
        #[cfg(feature = "audio")]
        std::mem::take(&mut *self.shared.audio.lock()).stop(patience / 2);
        self.shared.survey_thread.stop(patience / 8);
        self.shared.driver_thread.stop(patience / 8);
        self.shared.executor.stop(patience / 4);
        self.shared.chore_thread.stop(patience / 4);
    }

    /// Says how an asset's detail fares when the budget is short. It passes to what the asset holds, as from a model to its
    /// textures, unless that has its own. With `None` it has none again. It lasts while the asset is in memory.
    pub fn set_importance<T>(&self, asset: impl Into<Handle<T>>, importance: impl Into<Option<Importance>>) {
        let id = self.entry(asset);
        self.change(|engine| engine.entries.apply(Action::SetImportance(id, importance.into())));
    }

    /// Publishes what has arrived, has a worker destroy what the GPU is done with, plans for `views`, and submits the uploads.
    /// It never waits for the GPU or for a worker.
    pub fn begin_frame(&self, views: &[View]) -> Frame {
        let _span = tracing::debug_span!("begin_frame").entered();
        let mailbox = &self.shared.mailbox;
        let started = web_time::Instant::now();
        mailbox.notifier.hush();
        let begin = |engine: &mut Engine| {
            let mut frame = engine.publisher.begin_frame(&mut engine.entries.residency, mailbox);
            frame.settled &= !engine.outages.expect_healing(&engine.entries);
            (frame, engine.wake_reasons())
        };
        let (frame, wake_reasons) = self.shared.step(Some(views), begin).expect("the manager lives");
        mailbox.notifier.listen(WakeReasons {
            frame: wake_reasons.frame || self.shared.executor.waits_for_a_step(),
            ..wake_reasons
        });
        self.shared.update_nanos.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
        frame
    }

    /// Where an asset's request stands, as of the last frame or wait.
    pub fn state<T>(&self, asset: impl Into<Handle<T>>) -> State {
        let id = self.entry(asset);
        self.shared
            .engine
            .lock()
            .entries
            .registry()
            .state(id)
            .unwrap_or_else(|| State::Failed(waiters::no_such_handle()))
    }

    /// The error of every asset that is held and has failed, the parts of models included.
    pub fn failures(&self) -> Vec<Error> {
        let mut failures: Vec<_> =
            self.shared.engine.lock().entries.registry().errors().map(|(_, error)| error.clone()).collect();
        failures.sort_by(|a, b| a.key().cmp(&b.key()));
        failures.dedup();
        failures
    }

    /// What was odd about an asset and its parts, though they loaded.
    pub fn warnings<T>(&self, asset: impl Into<Handle<T>>) -> Vec<String> {
        let Some(id) = asset.into().entry_of(self.shared.owner) else { return Vec::new() };
        let engine = self.shared.engine.lock();
        engine
            .entries
            .registry()
            .family(id)
            .into_iter()
            .flat_map(|member| engine.entries.catalog[member].warnings.clone())
            .collect()
    }

    /// The coverage of the textures of one placed model or mesh, or of the surfaces that show one texture, for the latest views.
    pub fn coverage<T>(&self, asset: impl Into<Handle<T>>) -> Coverage {
        self.coverages(asset.into())[0]
    }

    /// The coverage of the levels of detail of a model or a mesh.
    pub fn geometry_coverage<T>(&self, asset: impl Into<Handle<T>>) -> Coverage {
        self.coverages(asset.into())[1]
    }

    fn coverages<T>(&self, asset: Handle<T>) -> [Coverage; 2] {
        asset
            .entry_of(self.shared.owner)
            .map(|id| self.shared.engine.lock().entries.inspect().coverage_of(id))
            .unwrap_or_default()
    }

    /// The finest level of a texture, or of a mesh with levels of detail, that the latest views need, if they see it.
    pub fn demanded_level<T>(&self, asset: impl Into<Handle<T>>) -> Option<MipLevel> {
        let id = asset.into().entry_of(self.shared.owner)?;
        self.shared.engine.lock().entries.inspect().demanded_level(id)
    }

    /// The ledger. It is cheap enough for every frame.
    pub fn usage(&self) -> Usage {
        self.shared.ledger.usage()
    }

    /// The layout that meshes have, unless their settings name another.
    pub fn vertex_layout(&self) -> &VertexLayout {
        &self.shared.environment.layout
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        self.end(STOP_PATIENCE);
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resources").field("device", &self.usage().device()).finish_non_exhaustive()
    }
}
