//! What a job is given, and what it gives back.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::region::Region;
use super::{MeshSupply, TextureSupply};
use crate::assets::{Mesh, Model, Texture, TextureSettings, VertexLayout};
use crate::budget::HostMemory;
use crate::error::{Error, Result};
use crate::identity::{EntryId, Handle, Key, Owner};
use crate::platform::{BoxFuture, MaybeSend, MaybeSync};
use crate::residency::Progress;
use crate::source::AnySource;

/// What the device can take.
#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    pub features: wgpu::Features,
    pub limits: wgpu::Limits,
    pub rules: crate::gpu::Rules,
}

/// What all jobs share.
pub(crate) struct Environment {
    pub source: Box<dyn AnySource>,
    pub memory: HostMemory,
    pub capabilities: Capabilities,
    pub layout: VertexLayout,
    pub read_bytes: AtomicU64,
}

/// Tells how far a fill has come.
pub(crate) type Reporter<'a> = &'a (dyn Fn(Progress) + Sync);

/// The result of opening an entry: its size is known, and its payload can be had, as often as it is needed.
pub(crate) enum Opened {
    Texture(Arc<TextureSupply>),
    Mesh(Arc<MeshSupply>),
    Model(Model),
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
    pub opener: Arc<dyn Open>,
}

impl Request {
    pub fn new<T: 'static>(key: Key, opener: impl Open + 'static) -> Self {
        Self { key, asset_type: TypeId::of::<T>(), variant: Arc::new(()), fallback: 0, opener: Arc::new(opener) }
    }

    pub fn is_for_same_asset(&self, other: &Self) -> bool {
        self.key == other.key && self.asset_type == other.asset_type && self.variant.same_as(&*other.variant)
    }

    pub fn texture(key: Key, settings: TextureSettings) -> Self {
        Self::texture_in(Region::of_key(&key), key, settings)
    }

    pub(super) fn texture_in(region: Result<Region>, key: Key, settings: TextureSettings) -> Self {
        let (fallback, settings) = (settings.role as u8, settings.canonical());
        let variant = Arc::new(settings.clone());
        let open = move |context| {
            let (region, settings) = (region.clone(), settings.clone());
            async move { Ok(Opened::Texture(Arc::new(TextureSupply::open(&context, region?, &settings).await?))) }
        };
        Self { variant, fallback, ..Self::new::<Texture>(key, open) }
    }

    /// Only a model can open a mesh, so this finds one that a model holds, or fails.
    pub fn mesh(key: Key) -> Self {
        Self::new::<Mesh>(key, |_| async { Err(Error::unsupported("a mesh is loaded by loading its model")) })
    }

    pub fn model(key: Key) -> Self {
        #[cfg(feature = "gltf")]
        return Self::new::<Model>(key, super::model::open);
        #[cfg(not(feature = "gltf"))]
        return Self::new::<Model>(key, |_| async { Err(crate::formats::sniff::feature_is_off("gltf")) });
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
