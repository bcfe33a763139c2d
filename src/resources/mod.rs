//! The manager that users talk to.

mod assembly;
mod bell;
mod bindings;
mod catalog;
mod charges;
mod config;
mod engine;
mod fallbacks;
mod holds;
mod jobs;
mod mailbox;
mod making;
mod publisher;
mod shared;
#[cfg(not(target_family = "wasm"))]
mod waits;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use bindings::{BindGroup, Binding, TableSlot, TextureTable};
pub use charges::Charge;
pub use config::Config;
pub use holds::{Asset, Placement};
pub(crate) use mailbox::Receipt;
pub use making::Content;

use self::bell::News;
use self::engine::Engine;
use self::mailbox::Message;
use self::shared::Shared;
use crate::assets::{Mesh, Model, Texture, VertexLayout, matrix};
use crate::budget::{Budget, Usage};
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::identity::{EntryId, Handle, Key};
use crate::loader::{AssetType, Dependency, Request};
use crate::residency::{Coverage, Demand, Interest, State, View};
use crate::source::Source;
use crate::units::{Bytes, MipLevel};

/// How long dropping the manager waits for a worker that is busy or stuck in a read.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// Totals since the manager was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Read from the source.
    pub read: Bytes,
    /// Copied from staging to the GPU, without padding.
    pub uploaded: Bytes,
    /// Levels that were fetched again after they had been given up.
    pub reloads: u64,
}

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
    /// If the budget cannot hold the fallbacks, or the device cannot meet the vertex layout.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, source: impl Source, config: Config) -> Result<Self> {
        let (shared, plan) = Shared::new(device, queue, Box::new(source), config)?;
        let resources = Self { shared: Arc::new(shared) };
        resources.make_fallback_meshes(plan)?;
        Ok(resources)
    }

    /// Asks for an asset with every level, and returns at once. Requests for the same asset share one load.
    pub fn load<T: AssetType>(&self, key: impl Into<Key>) -> Asset<T> {
        self.load_with(key, T::Settings::default())
    }

    /// Asks for an asset with the levels that are in demand, and returns at once.
    ///
    /// Demand comes from [`place`](Self::place) and the views, or from [`demand`](Self::demand). Without any, a
    /// texture has only its tail: the levels from 64x64 down.
    pub fn stream<T: AssetType>(&self, key: impl Into<Key>) -> Asset<T> {
        self.stream_with(key, T::Settings::default())
    }

    /// As [`load`](Self::load), with settings such as a texture's [`Role`](crate::Role).
    pub fn load_with<T: AssetType>(&self, key: impl Into<Key>, settings: impl Into<T::Settings>) -> Asset<T> {
        self.hold(Request::new(Dependency::<T>::new(key).settings(settings)), Interest::Whole)
    }

    /// As [`stream`](Self::stream), with settings.
    pub fn stream_with<T: AssetType>(&self, key: impl Into<Key>, settings: impl Into<T::Settings>) -> Asset<T> {
        self.hold(Request::new(Dependency::<T>::new(key).settings(settings)), Interest::Streamed)
    }

    fn hold<T>(&self, request: Request, interest: Interest) -> Asset<T> {
        let (key, fallback) = (request.key.clone(), request.fallback);
        let mut engine = self.shared.engine.lock();
        let id = engine.request(request, None);
        let had_news = engine.residency.has_news();
        engine.residency.hold(id, interest);
        // A new entry is news as soon as it is requested, and wakes the host when it has been opened.
        if !had_news && engine.residency.has_news() {
            self.shared.mailbox.bell.ring(News::Work);
        }
        engine.residency.start_opens();
        engine.execute(&self.shared);
        let receipt = Arc::new(self.shared.mailbox.receipt(Message::Released(id, interest)));
        Asset { handle: Handle::new(self.shared.owner, id, fallback), key, receipt }
    }

    /// Stands a model in the world, so that the views which see it make demand for its textures. The model need not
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
        let id = self.shared.engine.lock().residency.place(subject.unwrap_or_default(), textures, transform);
        self.shared.mailbox.bell.ring(News::Work);
        Placement {
            id,
            shared: Arc::downgrade(&self.shared),
            _receipt: self.shared.mailbox.receipt(Message::Unplaced(id)),
        }
    }

    /// Says that the world's origin has moved to `origin`, in the coordinates so far. Every placement gets the new
    /// coordinates, and the next views are expected in them, so that the jump is not taken for velocity.
    pub fn shift_origin<T: Into<f64>>(&self, origin: [T; 3]) {
        self.shared.engine.lock().residency.shift_world(-glam::DVec3::from(origin.map(Into::into)));
    }

    /// States demand for a streamed texture, for the next frame only. It adds to any other demand.
    pub fn demand(&self, texture: impl Into<Handle<Texture>>, demand: Demand) {
        if let Some(id) = texture.into().entry_of(self.shared.owner) {
            self.shared.engine.lock().residency.demand(id, demand);
        }
    }

    /// Publishes what has arrived, destroys what the GPU is done with, plans for `views`, and submits the uploads.
    /// It never waits for the GPU or for a worker.
    pub fn begin_frame(&self, views: &[View]) -> Frame {
        let _span = tracing::debug_span!("begin_frame").entered();
        let mailbox = &self.shared.mailbox;
        mailbox.bell.hush();
        let begin =
            |engine: &mut Engine| (engine.publisher.begin_frame(&mut engine.residency, mailbox), engine.wishes());
        let (frame, wishes) = self.shared.step(Some(views), begin);
        mailbox.bell.listen(wishes);
        frame
    }

    /// Where an asset's request stands, as of the last step.
    pub fn state<T>(&self, asset: impl Into<Handle<T>>) -> State {
        let asset = asset.into();
        self.state_in(&self.shared.engine.lock(), asset)
    }

    fn state_in<T>(&self, engine: &Engine, asset: Handle<T>) -> State {
        let state = asset.entry_of(self.shared.owner).and_then(|id| engine.residency.state(id));
        state.unwrap_or_else(|| State::Failed(Error::invalid("the handle is null, stale, or from another `Resources`")))
    }

    /// The error of every asset that is held and has failed, the parts of models included.
    pub fn failures(&self) -> Vec<Error> {
        let mut failures: Vec<_> = self.shared.engine.lock().residency.errors().cloned().collect();
        failures.sort_by(|a, b| a.key().cmp(&b.key()));
        failures.dedup();
        failures
    }

    /// What was odd about an asset and its parts, though they loaded.
    pub fn warnings<T>(&self, asset: impl Into<Handle<T>>) -> Vec<String> {
        let Some(id) = asset.into().entry_of(self.shared.owner) else { return Vec::new() };
        let engine = self.shared.engine.lock();
        engine.residency.family(id).into_iter().flat_map(|member| engine.catalog[member].warnings.clone()).collect()
    }

    /// The coverage of one placed model or mesh, or of the surfaces that show one texture, for the latest views.
    pub fn coverage<T>(&self, asset: impl Into<Handle<T>>) -> Coverage {
        let id = asset.into().entry_of(self.shared.owner);
        id.map(|id| self.shared.engine.lock().residency.coverage_of(id)).unwrap_or_default()
    }

    /// The finest level of a texture that the latest views need, if they see it.
    pub fn demanded_level(&self, texture: impl Into<Handle<Texture>>) -> Option<MipLevel> {
        let id = texture.into().entry_of(self.shared.owner)?;
        self.shared.engine.lock().residency.demanded_level(id)
    }

    /// The ledger. It is cheap enough for every frame.
    pub fn usage(&self) -> Usage {
        self.shared.ledger.usage()
    }

    /// The bytes moved so far.
    pub fn counters(&self) -> Counters {
        let engine = self.shared.engine.lock();
        let read = Bytes::new(self.shared.environment.read_bytes.load(Ordering::Relaxed));
        Counters { read, uploaded: engine.gpu.uploaded, reloads: engine.residency.reloads() }
    }

    /// The limits in force.
    pub fn budget(&self) -> Budget {
        self.shared.ledger.budget()
    }

    /// Changes the limits. A lowered one refuses growth at once, and is reached within a few frames by giving up
    /// detail. Assets that were refused for lack of GPU memory are tried again.
    ///
    /// # Errors
    /// If what cannot be evicted does not fit. The limits then stay as they were.
    pub fn set_budget(&self, budget: Budget) -> Result<()> {
        self.shared.engine.lock().residency.set_budget(budget)?;
        self.shared.environment.memory.limits_changed();
        self.shared.mailbox.bell.ring(News::Work);
        Ok(())
    }

    /// The layout that meshes have.
    pub fn vertex_layout(&self) -> &VertexLayout {
        &self.shared.environment.layout
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        self.shared.engine.lock().abandon_jobs();
        self.shared.executor.stop(STOP_PATIENCE);
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resources").field("device", &self.usage().device()).finish_non_exhaustive()
    }
}
