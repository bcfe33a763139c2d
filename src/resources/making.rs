//! Assets that the host makes.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::MutexGuard;

use super::bell::News;
use super::engine::Engine;
use super::jobs::{Fill, create_texture};
use super::mailbox::Message;
use super::shared::Shared;
use super::{Asset, Receipt, Resources};
use crate::assets::{Mesh, MeshData, Texture};
use crate::budget::{Charge, Domain};
use crate::error::{ErrorKind, Result};
use crate::gpu::{Places, TextureSlot, Uploader};
use crate::identity::{EntryId, Handle, Key};
use crate::loader::{AssetType, Environment, MeshSupply, Opened, Order, Payload, TextureData, TextureSupply, Value};
use crate::platform::MaybeSync;
use crate::residency::{Contents, Event, Interest, Origin, Outcome, VersionId};

/// What [`Resources::create`] takes: a [`TextureData`], a [`MeshData`], or an asset that has no fallback. The last is
/// not charged to the budget.
pub trait Content {
    /// What it becomes.
    type Asset: AssetType;

    #[doc(hidden)]
    fn open(self, resources: &Resources) -> Made;
}

/// Content whose size is known. Nobody outside can make one, or so implement [`Content`].
#[expect(unnameable_types, reason = "that is what seals the trait")]
pub struct Made {
    opened: Result<Opened>,
    warnings: Vec<String>,
    fallback: u8,
}

impl fmt::Debug for Made {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Made").finish_non_exhaustive()
    }
}

impl Content for TextureData {
    type Asset = Texture;

    fn open(self, resources: &Resources) -> Made {
        let (fallback, mut warnings) = (self.expectation().code(), Vec::new());
        let supply = TextureSupply::new(&resources.shared.environment, self, &mut |message| warnings.push(message));
        Made { opened: supply.map(|supply| Opened::Texture(Arc::new(supply))), warnings, fallback }
    }
}

impl Content for MeshData {
    type Asset = Mesh;

    fn open(self, resources: &Resources) -> Made {
        let supply = MeshSupply::new(&resources.shared.environment, self);
        Made::of(supply.map(|supply| Opened::Mesh(Arc::new(supply))))
    }
}

impl<A: AssetType<Loaded = A> + MaybeSync> Content for A {
    type Asset = A;

    fn open(self, _: &Resources) -> Made {
        let value = Arc::new(Value::new(Box::new(self), Vec::new(), None));
        Made::of(Ok(Opened::Value(value)))
    }
}

/// A floor for the queue, and the charge for the copy of it that wgpu stages.
pub(super) struct Prepared(Option<(Payload, Charge)>);

/// An upload that the host's thread does itself, without the engine's lock.
pub(super) struct DirectUpload {
    version: VersionId,
    payload: Payload,
    staging: Charge,
    uploader: Uploader,
    target: Target,
}

enum Target {
    Texture { key: Key, supply: Arc<TextureSupply>, top: u32, slot: TextureSlot },
    Mesh { places: Places, vertex_bytes: u64 },
}

impl DirectUpload {
    pub fn write(&self) -> Result<()> {
        let _span = tracing::debug_span!("upload").entered();
        match (&self.target, &self.payload) {
            (Target::Texture { key, supply, top, slot }, Payload::Levels(data)) => {
                let create = |device: &_| create_texture(device, key, supply, *top, self.version);
                self.uploader.write_texture(slot, create, data.levels())
            }
            (Target::Mesh { places, vertex_bytes }, Payload::Mesh(packed)) => {
                self.uploader.write_mesh(places, packed.blob.bytes.split_at(*vertex_bytes as usize).into());
                Ok(())
            }
            _ => unreachable!("an entry is filled with what it was opened as"),
        }
    }
}

impl Made {
    pub(super) fn of(opened: Result<Opened>) -> Self {
        Self { opened, warnings: Vec::new(), fallback: 0 }
    }

    /// Does on this thread what a worker would. If that fails, the content does.
    pub(super) fn prepare(&mut self, environment: &Environment) -> Prepared {
        let payload = self.opened.as_ref().map_err(Clone::clone).and_then(|it| it.fetch_floor_now(environment));
        let charged =
            |payload: Payload| environment.memory.charge(Domain::Scratch, payload.bytes()).map(|it| (payload, it));
        Prepared(payload.and_then(|payload| payload.map(charged).transpose()).unwrap_or_else(|error| {
            // A worker can wait for memory.
            if error.kind() != ErrorKind::OverBudget {
                self.opened = Err(error);
            }
            None
        }))
    }
}

impl Resources {
    /// Makes an asset under a key, and returns at once. Workers convert and upload a texture or mesh.
    ///
    /// While this `Asset` or a clone of it is held, [`load`](Self::load) finds it by its key, and making it again is an
    /// [`update`](Self::update).
    pub fn create<C: Content>(&self, key: impl Into<Key>, content: C) -> Asset<C::Asset> {
        self.make(key.into(), content.open(self), None)
    }

    /// As [`create`](Self::create), but does the work on this thread, so that even the frames which have begun can
    /// draw it. Of a produced texture that is the tail. Since no frame may change, it is always a new asset, which takes
    /// the key over from any before.
    ///
    /// The budget still holds: without room at this moment, it arrives later, and is a fallback until then.
    /// [`Config::headroom`](crate::Config::headroom) keeps room free, though not in a single arena.
    pub fn create_now<C: Content>(&self, key: impl Into<Key>, content: C) -> Asset<C::Asset> {
        let mut made = content.open(self);
        let prepared = made.prepare(&self.shared.environment);
        self.make(key.into(), made, Some(prepared))
    }

    /// Gives an asset new content, with its own size and settings, under the same handle.
    ///
    /// The old stays until the new is on the GPU, with as much detail, and stays for good if the new fails. Both are
    /// charged meanwhile.
    ///
    /// Of the updates that wait behind one in progress, only the newest is kept.
    pub fn update<C: Content>(&self, asset: impl Into<Handle<C::Asset>>, content: C) {
        if let Some(id) = asset.into().entry_of(self.shared.owner) {
            let made = content.open(self);
            self.shared.engine.lock().update(&self.shared, id, made);
            self.shared.mailbox.bell.ring(News::Work);
        }
    }

    fn make<T: 'static>(&self, key: Key, made: Made, prepared: Option<Prepared>) -> Asset<T> {
        let (shared, fallback) = (&self.shared, made.fallback);
        let order = Order::made::<T>(key.clone(), fallback);
        let mut engine = shared.engine.lock();
        let known = engine.catalog.find_made(&order).and_then(|id| Some((id, engine.catalog[id].maker.upgrade()?)));
        let (id, receipt) = if let Some((id, receipt)) = known.filter(|_| prepared.is_none()) {
            engine.update(shared, id, made);
            (id, receipt)
        } else {
            let (id, receipt) = engine.take_key(shared, order);
            engine.residency.hold(id, Interest::Streamed);
            if let Some(upload) = engine.begin_making(shared, id, made, prepared.unwrap_or(Prepared(None))) {
                let written = MutexGuard::unlocked(&mut engine, || upload.write());
                engine.end_making(shared, upload, written);
            }
            (id, receipt)
        };
        drop(engine);
        shared.mailbox.bell.ring(News::Work);
        Asset { handle: Handle::new(shared.owner, id, fallback), key, receipt }
    }
}

impl Engine {
    /// A new entry that requests for its key find for as long as the receipt lives. The caller must hold it at once.
    pub(super) fn take_key(&mut self, shared: &Shared, order: Order) -> (EntryId, Arc<Receipt>) {
        self.catalog.find_made(&order).into_iter().for_each(|old| self.catalog[old].maker = Weak::new());
        let id = self.create(&order, Origin::Made);
        self.catalog.insert(id, order);
        let receipt = Arc::new(shared.mailbox.receipt(Message::Released(id, Interest::Streamed)));
        self.catalog[id].maker = Arc::downgrade(&receipt);
        (id, receipt)
    }

    pub(super) fn open_made(&mut self, shared: &Shared, id: EntryId, made: Made) {
        made.warnings.into_iter().for_each(|message| self.catalog[id].warn(&message));
        self.residency.start_open(id);
        self.opened(shared, id, made.opened);
    }

    /// Opens an entry that is held. If it is prepared and there is room, the caller writes the upload and ends the making.
    pub(super) fn begin_making(
        &mut self,
        shared: &Arc<Shared>,
        id: EntryId,
        made: Made,
        prepared: Prepared,
    ) -> Option<DirectUpload> {
        self.open_made(shared, id, made);
        let admitted = prepared.0.and_then(|prepared| Some((prepared, self.residency.admit_now(id)?)));
        self.execute(shared);
        let Some(((payload, staging), (version, contents))) = admitted else {
            self.publisher.show_to_live_frames(id);
            return None;
        };
        let record = &self.catalog[id];
        let target = match (&contents, &record.opened) {
            (Contents::Levels { upload, .. }, Some(Opened::Texture(supply))) => Target::Texture {
                key: record.order.key.clone(),
                supply: supply.clone(),
                top: upload.start,
                slot: self.gpu.texture_slot(version),
            },
            (Contents::Mesh(spans), _) => Target::Mesh { places: self.gpu.places(spans), vertex_bytes: spans[0].len() },
            _ => unreachable!("an entry is filled with what it was opened as"),
        };
        let uploader = self.gpu.uploader(record.urgency.clone());
        self.fills.insert(version, Fill::new(id, contents, None));
        Some(DirectUpload { version, payload, staging, uploader, target })
    }

    /// Publishes what has been written, also to the frames that have begun.
    pub(super) fn end_making(&mut self, shared: &Arc<Shared>, upload: DirectUpload, written: Result<()>) {
        let DirectUpload { version, payload, staging, .. } = upload;
        // The loss of the device has ended it.
        let Some(fill) = self.fills.remove(version) else { return };
        self.gpu.note_written(payload.bytes());
        self.residency.retire_staging(staging);
        let outcome = match written {
            _ if !fill.is_wanted() => Outcome::Cancelled,
            Err(error) => Outcome::Failed(error),
            Ok(()) => {
                if let Some(opened) = &self.catalog[fill.entry].opened {
                    opened.uploaded();
                }
                self.complete(shared, fill.entry, version, &fill.contents);
                self.residency.show_to_live_frames(version);
                Outcome::Filled
            }
        };
        self.residency.handle(Event::Ended(version, outcome));
        self.execute(shared);
        if fill.is_wanted() {
            self.publisher.show_to_live_frames(fill.entry);
        }
    }

    fn update(&mut self, shared: &Arc<Shared>, id: EntryId, made: Made) {
        if self.residency.is_being_revised(id) || self.detach_aliases(id) {
            self.updates.insert(id, made);
        } else if self.residency.key(id).is_some() {
            self.updates.remove(&id);
            self.residency.drop_successor(id);
            self.execute(shared);
            let successor = self.residency.revise(id);
            self.catalog.insert_successor(successor, id, None);
            self.open_made(shared, successor, made);
        }
    }

    /// Carries out the commands so far, and starts the updates whose turn has come.
    pub(super) fn start_updates(&mut self, shared: &Arc<Shared>) {
        self.execute(shared);
        for (id, made) in std::mem::take(&mut self.updates) {
            self.update(shared, id, made);
        }
    }
}
