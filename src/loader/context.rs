//! What a job is given, and what it gives back.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Opened;
use super::region::Region;
use crate::assets::{Mesh, MeshSettings, Model, ModelSettings, Texture, TextureSettings, VertexLayout};
use crate::budget::{Grant, HostMemory, Needs};
use crate::error::{Error, Result};
use crate::identity::{EntryId, Handle, Key, Owner};
use crate::platform::{BoxFuture, MaybeSend, MaybeSync};
use crate::residency::Progress;
use crate::source::AnySource;
use crate::units::Bytes;

/// What the device can take.
#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    pub features: wgpu::Features,
    pub limits: wgpu::Limits,
    pub rules: crate::gpu::Rules,
    /// The largest buffer that can have the usages of the vertex layout.
    pub largest_arena: Bytes,
}

/// What all jobs share.
pub(crate) struct Environment {
    pub source: Box<dyn AnySource>,
    pub memory: HostMemory,
    pub capabilities: Capabilities,
    pub layout: VertexLayout,
    pub read_bytes: AtomicU64,
}

pub(crate) trait Report: Fn(Progress) + MaybeSync {}

impl<F: Fn(Progress) + MaybeSync> Report for F {}

/// The circumstances in which a payload is fetched.
#[derive(Clone, Copy)]
pub(crate) struct Fetch<'a> {
    pub environment: &'a Environment,
    /// Tells how far it has come.
    pub report: &'a dyn Report,
    /// It does not wait for memory, so a payload that is not in a file is there at the first poll.
    pub urgent: bool,
}

impl<'a> Fetch<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, report: &|_| {}, urgent: false }
    }

    pub(super) async fn admit(self, needs: Needs) -> Result<Grant> {
        let memory = &self.environment.memory;
        if self.urgent { memory.admit_now(needs) } else { memory.admit(needs).await }
    }
}

pub(crate) trait Open: MaybeSync {
    fn open(&self, context: Context) -> BoxFuture<'static, Result<Opened>>;
}

impl<F, Job> Open for F
where
    F: Fn(Context) -> Job + MaybeSync,
    Job: Future<Output = Result<Opened>> + MaybeSend + 'static,
{
    fn open(&self, context: Context) -> BoxFuture<'static, Result<Opened>> {
        Box::pin(self(context))
    }
}

/// Settings of any type, as far as they tell two assets of one key apart.
pub(crate) trait Variant: Any + Send + Sync {
    fn same_as(&self, other: &dyn Variant) -> bool;
}

impl<T: Any + Send + Sync + PartialEq> Variant for T {
    fn same_as(&self, other: &dyn Variant) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

/// Which asset is wanted, and how to open it if nobody has asked for it before.
#[derive(Clone)]
pub(crate) struct Request {
    pub key: Key,
    pub asset_type: TypeId,
    pub variant: Arc<dyn Variant>,
    /// For its handle.
    pub fallback: u8,
    /// `None` for an asset that the host makes.
    pub opener: Option<Arc<dyn Open>>,
}

impl Request {
    pub fn new<T: 'static>(key: Key, variant: impl Variant, opener: impl Open + 'static) -> Self {
        Self { variant: Arc::new(variant), opener: Some(Arc::new(opener)), ..Self::made::<T>(key, 0) }
    }

    pub fn made<T: 'static>(key: Key, fallback: u8) -> Self {
        Self { key, asset_type: TypeId::of::<T>(), variant: Arc::new(()), fallback, opener: None }
    }

    pub fn texture(key: Key, settings: TextureSettings) -> Self {
        Self::texture_in(Region::of_key(&key), key, settings)
    }

    pub(super) fn texture_in(region: Result<Region>, key: Key, settings: TextureSettings) -> Self {
        let (fallback, settings) = (settings.expectation().code(), settings.canonical());
        let variant = settings.clone();
        let open = move |context| {
            let (region, settings) = (region.clone(), settings.clone());
            async move { Ok(Opened::Texture(Arc::new(super::texture_file::open(&context, region?, settings).await?))) }
        };
        Self { fallback, ..Self::new::<Texture>(key, variant, open) }
    }

    /// Only a model can open a mesh, so this finds one that a model holds, or fails.
    pub fn mesh(key: Key, settings: MeshSettings) -> Self {
        Self::new::<Mesh>(key, settings, |_| async { Err(Error::unsupported("a mesh is loaded by loading its model")) })
    }

    pub fn model(key: Key, settings: ModelSettings) -> Self {
        #[cfg(feature = "gltf")]
        return Self::new::<Model>(key, settings.clone(), move |context| super::model::open(context, settings.clone()));
        #[cfg(not(feature = "gltf"))]
        return Self::new::<Model>(key, settings, |_| async { Err(crate::formats::sniff::feature_is_off("gltf")) });
    }
}

/// The manager, as the job that opens an entry sees it.
pub(crate) trait Parent: MaybeSync {
    /// Makes the entry hold another. `None` if the entry is gone.
    fn depend(&self, request: Request, required: bool) -> Option<(Owner, EntryId)>;
    fn warn(&self, message: String);
}

pub(crate) struct Context {
    pub key: Key,
    pub environment: Arc<Environment>,
    pub parent: Box<dyn Parent>,
}

impl Context {
    /// Asks for an asset that this one holds. This one is not published before a `required` one has settled.
    pub fn depend<T>(&self, request: Request, required: bool) -> Handle<T> {
        let fallback = request.fallback;
        self.parent
            .depend(request, required)
            .map(|(owner, entry)| Handle::new(owner, entry, fallback))
            .unwrap_or_default()
    }
}
