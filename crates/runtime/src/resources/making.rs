//! Assets that the host makes.

use std::fmt;
use std::sync::Arc;

use parking_lot::MutexGuard;
use resident_core::budget::{Charge, Domain};
use resident_core::error::{ErrorKind, Result};
use resident_core::identity::{Handle, Key};
use resident_core::platform::MaybeSync;
use resident_formats::assets::{Mesh, MeshData, Texture};

use super::notifier::News;
use super::{Asset, Resources};
use crate::jobs::{
    AssetType, Environment, LoadRequest, MeshSource, Opened, Payload, TextureData, TextureSource, Value,
};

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
    pub(super) opened: Result<Opened>,
    pub(super) warnings: Vec<String>,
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
        let fallback = self.expectation().code();
        let mut warnings = Vec::new();
        let source = TextureSource::new(&resources.shared.environment, self, &mut |message| warnings.push(message));
        Made { opened: source.map(|source| Opened::Texture(Arc::new(source))), warnings, fallback }
    }
}

impl Content for MeshData {
    type Asset = Mesh;

    fn open(self, resources: &Resources) -> Made {
        Made::mesh(&resources.shared.environment, self)
    }
}

impl<A: AssetType<Loaded = A> + MaybeSync> Content for A {
    type Asset = A;

    fn open(self, _: &Resources) -> Made {
        let value = Arc::new(Value::new(Box::new(self), Vec::new(), None));
        Made::of(Ok(Opened::Value(value)))
    }
}

/// What an entry requires, ready for the queue, with the charge for the copy of it that wgpu stages.
pub(super) struct Prepared {
    pub payload: Payload,
    pub staging: Charge,
}

impl Made {
    pub(super) fn of(opened: Result<Opened>) -> Self {
        Self { opened, warnings: Vec::new(), fallback: 0 }
    }

    pub(super) fn mesh(environment: &Environment, mesh: MeshData) -> Self {
        Self::of(MeshSource::new(environment, mesh).map(|source| Opened::Mesh(Arc::new(source))))
    }

    /// Does on this thread what a worker would. If that fails, the content does.
    pub(super) fn prepare(&mut self, environment: &Environment) -> Option<Prepared> {
        let payload = self.opened.as_ref().map_err(Clone::clone).and_then(|it| it.fetch_floor_now(environment));
        let charged = |payload: Payload| {
            environment.memory.charge(Domain::Scratch, payload.bytes()).map(|staging| Prepared { payload, staging })
        };
        payload.and_then(|payload| payload.map(charged).transpose()).unwrap_or_else(|error| {
            // A worker can wait for memory.
            if error.kind() != ErrorKind::OverBudget {
                self.opened = Err(error);
            }
            None
        })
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
            self.shared.edit(|engine| engine.updates.start(&self.shared, &mut engine.entries, id, made));
            self.shared.mailbox.notifier.notify(News::Work);
        }
    }

    /// With `now`, it is made on this thread, from what has been prepared for that.
    fn make<T: 'static>(&self, key: Key, made: Made, now: Option<Option<Prepared>>) -> Asset<T> {
        let shared = &self.shared;
        let fallback = made.fallback;
        let request = LoadRequest::made::<T>(key.clone(), fallback);
        let mut engine = shared.engine.lock();
        let catalog = &engine.entries.catalog;
        let known = catalog.find_made(&request).and_then(|id| Some((id, catalog[id].maker.upgrade()?)));
        let (id, guard) = if let Some((id, guard)) = known.filter(|_| now.is_none()) {
            engine.change(shared, |engine| engine.updates.start(shared, &mut engine.entries, id, made));
            (id, guard)
        } else {
            let (id, guard) = engine.entries.take_key(shared, request);
            if let Some(upload) = engine.begin_making(shared, id, made, now.flatten()) {
                let written = MutexGuard::unlocked(&mut engine, || upload.write());
                engine.end_making(shared, upload, written);
            }
            (id, guard)
        };
        drop(engine);
        shared.mailbox.notifier.notify(News::Work);
        Asset { handle: Handle::new(shared.owner, id, fallback), key, guard }
    }
}
