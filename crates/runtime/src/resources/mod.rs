//! The manager that users talk to.

mod aliases;
mod assembly;
#[cfg(feature = "audio")]
mod audio;
mod bindings;
#[cfg(not(target_family = "wasm"))]
mod blocking;
mod cache;
mod catalog;
mod charges;
mod config;
mod device;
mod diagnostics;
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
mod publisher;
#[cfg(feature = "pack")]
mod recorder;
mod recovery;
#[cfg(feature = "manifest")]
mod references;
mod regions;
mod reloading;
#[cfg(feature = "json")]
mod report;
mod requests;
mod reservations;
mod scopes;
mod shared;
mod summaries;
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
pub use feedback::{Feedback, FeedbackSlot};
pub(crate) use frame_guards::FrameGuard;
pub use handover::Handover;
pub use holds::{Asset, Placement};
pub use journal::Event;
pub use leases::Lease;
pub(crate) use mailbox::DropGuard;
pub use making::Content;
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
use resident_core::{Action, Coverage, Demand, Importance, State, View};
use resident_formats::assets::{Mesh, Model, Texture, VertexLayout, matrix};
use resident_io::source::Source;
pub use scopes::{Progress, Scope};
pub use tracking::Preview;

use self::engine::Engine;
use self::notifier::{News, WakeReasons};
use self::shared::Shared;
use crate::frame::Frame;
use crate::resources::mailbox::Release;

/// How long dropping the manager waits for a worker that is busy or stuck in a read.
const STOP_PATIENCE: Duration = Duration::from_secs(4);

/// Loads assets, streams them under a budget, and gives each frame what there is to draw.
///
/// Every method takes `&self` and may be called from any thread, also in the middle of a frame.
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
        self.shared.executor.stop(patience / 2);
    }

    /// Stands a model in the world, so that the views which see it make demand for its textures and meshes. The model need not
    /// have loaded, and this does not keep it loaded.
    pub fn place<T: Into<f64>>(&self, model: impl Into<Handle<Model>>, transform: [[T; 4]; 4]) -> Placement {
        self.stand(model.into().entry_of(self.shared.owner), Vec::new(), matrix(transform))
    }

    /// The same for one mesh, drawn with `textures` over its first texture coordinates.
    pub fn place_mesh<T: Into<f64>>(
        &self,
        mesh: impl Into<Handle<Mesh>>,
        textures: impl IntoIterator<Item = impl Into<Handle<Texture>>>,
        transform: [[T; 4]; 4],
    ) -> Placement {
        let textures = textures.into_iter().filter_map(|texture| texture.into().entry_of(self.shared.owner)).collect();
        self.stand(mesh.into().entry_of(self.shared.owner), textures, matrix(transform))
    }

    fn stand(&self, subject: Option<EntryId>, textures: Vec<EntryId>, transform: glam::DMat4) -> Placement {
        let id = self.shared.engine.lock().entries.residency.place(subject.unwrap_or_default(), textures, transform);
        self.shared.mailbox.notifier.notify(News::Work);
        Placement {
            id,
            shared: Arc::downgrade(&self.shared),
            _guard: self.shared.mailbox.release_on_drop(Release::Placement(id)),
        }
    }

    /// Says that the world's origin has moved to `origin`, in the coordinates so far. Every placement and region gets the new
    /// coordinates, and the next views are expected in them, so that the jump is not taken for velocity.
    pub fn shift_origin<T: Into<f64>>(&self, origin: [T; 3]) {
        let by = -glam::DVec3::from(origin.map(Into::into));
        let mut engine = self.shared.engine.lock();
        engine.entries.apply(Action::ShiftWorld(by));
        engine.worlds.shift(by);
    }

    /// States demand for a streamed texture or mesh, for the next frame only. It adds to any other demand.
    pub fn demand<T>(&self, asset: impl Into<Handle<T>>, demand: Demand) {
        if let Some(id) = asset.into().entry_of(self.shared.owner) {
            self.shared.engine.lock().entries.apply(Action::Demand(id, demand));
        }
    }

    /// States demand for many assets under one lock, as [`demand`](Self::demand) does for one. The iterator runs before that is
    /// taken.
    pub fn demand_all<T>(&self, demands: impl IntoIterator<Item = (impl Into<Handle<T>>, Demand)>) {
        let demands = demands.into_iter().map(|(asset, demand)| Action::Demand(self.entry(asset), demand));
        self.apply_all(demands.collect());
    }

    /// Moves many placements under one lock, as [`Placement::set_transform`] does for one. The iterator runs before that is
    /// taken. Placements of another manager are passed over.
    pub fn set_transforms<'a, T: Into<f64>>(&self, transforms: impl IntoIterator<Item = (&'a Placement, [[T; 4]; 4])>) {
        let own = transforms.into_iter().filter(|(it, _)| it.shared.as_ptr() == Arc::as_ptr(&self.shared));
        self.apply_all(own.map(|(placement, transform)| Action::Move(placement.id, matrix(transform))).collect());
    }

    fn apply_all(&self, actions: Vec<Action>) {
        let mut engine = self.shared.engine.lock();
        for action in actions {
            engine.entries.apply(action);
        }
    }

    /// Says how an asset's detail fares when the budget is short. It passes to what the asset holds, as from a model to its
    /// textures, unless that has its own. With `None` it has none again. It lasts while the asset is in memory.
    pub fn set_importance<T>(&self, asset: impl Into<Handle<T>>, importance: impl Into<Option<Importance>>) {
        let id = self.entry(asset);
        self.change(|engine| engine.entries.apply(Action::SetImportance(id, importance.into())));
    }

    /// Publishes what has arrived, destroys what the GPU is done with, plans for `views`, and submits the uploads.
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

    /// Where an asset's request stands, as of the last step.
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

    /// The same for the levels of detail of a model or a mesh.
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

    /// The layout that meshes have.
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
