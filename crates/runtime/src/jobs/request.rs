//! Which asset is wanted, and how to open it.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;

use resident_core::Need;
use resident_core::error::Result;
use resident_core::identity::Key;
use resident_core::platform::{BoxFuture, MaybeSync};
use resident_formats::assets::Mesh;
use resident_formats::vertices::Counts;

use super::traits::AnyLoader;
use super::{AssetType, File, Job, LoadContext, Loaded as _, Loader, Opened};

/// An asset that another holds. [`LoadContext::depend`] takes it, or just a key.
///
/// If an asset of that key, type and settings is loaded already, it is shared.
#[must_use]
pub struct Dependency<A: AssetType> {
    key: Key,
    pub(super) settings: A::Settings,
    pub(super) need: Need,
    file: Option<File>,
    loader: Option<Arc<dyn AnyLoader<A>>>,
    pub(super) mesh_size: Option<(Counts, wgpu::PrimitiveTopology)>,
    /// A mesh's levels of detail, each with its error.
    pub(super) coarser: Vec<(f32, Arc<Dependency<Mesh>>)>,
    /// What its loader reads, if that is known.
    pub(crate) read_bytes: Option<u64>,
    /// For a level of detail: the share of the surface that looks different than in the level before.
    pub(crate) changed: Option<f32>,
}

impl<A: AssetType> Dependency<A> {
    /// One with the default settings, which is optional: it may arrive after the asset that holds it, or fail alone.
    pub fn new(key: impl Into<Key>) -> Self {
        Self {
            key: key.into(),
            settings: Default::default(),
            need: Need::Optional,
            file: None,
            loader: None,
            mesh_size: None,
            coarser: Vec::new(),
            read_bytes: None,
            changed: None,
        }
    }

    /// Sets its settings.
    pub fn settings(mut self, settings: impl Into<A::Settings>) -> Self {
        self.settings = settings.into();
        self
    }

    /// Keeps the asset that holds it from appearing until this has loaded or failed. A texture or a mesh waits for no
    /// dependency.
    pub fn awaited(mut self) -> Self {
        self.need = Need::Awaited;
        self
    }

    /// Makes this [awaited](Self::awaited). If it fails, so does the asset that holds it, which never appears with a fallback for this.
    pub fn required(mut self) -> Self {
        self.need = Need::Required;
        self
    }

    /// Loads it from these bytes, such as an image inside a model.
    pub fn file(mut self, file: File) -> Self {
        self.file = Some(file);
        self
    }

    /// Loads it with this loader, which may carry what is known of it already.
    pub fn loader(mut self, loader: impl Loader<Asset = A>) -> Self {
        self.loader = Some(Arc::new(loader));
        self
    }

    /// Runs the loader that is for it, once.
    pub(super) async fn load(&self, context: &LoadContext) -> Result<A::Loaded> {
        let mut loader = self.loader.clone();
        let own = context.environment().loaders.of::<A>();
        if loader.is_none() && !own.is_empty() {
            let head = context.head(context.file()).await?;
            loader = own.into_iter().find(|loader| loader.accepts_file(&self.key, head.bytes()));
        }
        let loaded = loader.unwrap_or_else(|| Arc::new(A::loader())).load_boxed(context, &self.settings).await?;
        context.cycle.get().cloned().map_or(Ok(loaded), Err)
    }

    /// For another try.
    pub(crate) fn duplicate(&self) -> Self {
        Self {
            key: self.key.clone(),
            settings: self.settings.clone(),
            file: self.file.as_ref().map(|file| file.renewed().unwrap_or_else(|| file.clone())),
            loader: self.loader.clone(),
            coarser: self.coarser.clone(),
            ..*self
        }
    }

    pub(super) fn has_own_loader(&self) -> bool {
        self.loader.is_some()
    }

    pub(super) fn context(&self, job: Job) -> LoadContext {
        LoadContext::new(self.key.clone(), self.file.clone(), job)
    }
}

impl Dependency<Mesh> {
    /// Says what size the mesh will have, with any normals that the layout adds. Its loader is then not called until
    /// the mesh has its place on the GPU.
    pub fn size(mut self, vertices: u32, indices: u32, topology: wgpu::PrimitiveTopology) -> Self {
        self.mesh_size = Some((Counts { vertices, indices }, topology));
        self
    }

    /// Adds a level of detail after those so far: a smaller mesh that is nowhere further from this one than `error`, as a
    /// share of the diagonal of its bounds. The mesh is then streamed as a texture is, and its last level is its tail.
    ///
    /// Each level needs a [`size`](Self::size), as the mesh does, and its loader may be called again at any time. Levels are
    /// left out if a size is missing, the mesh has a copy on the host, or the layout asks for a single arena.
    pub fn coarser(mut self, level: Self, error: f32) -> Self {
        self.coarser.push((error, Arc::new(level)));
        self
    }
}

impl<A: AssetType, K: Into<Key>> From<K> for Dependency<A> {
    fn from(key: K) -> Self {
        Self::new(key)
    }
}

impl<A: AssetType> fmt::Debug for Dependency<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dependency").field(&self.key).finish()
    }
}

pub(crate) trait Open: MaybeSync {
    fn open(self: Box<Self>, job: Job) -> BoxFuture<'static, Result<Opened>>;
    /// A copy for another try.
    fn again(&self) -> Box<dyn Open>;
    /// Whether it holds nothing of another asset's file, and so costs little to keep.
    fn stands_alone(&self) -> bool;
}

impl<A: AssetType> Open for Dependency<A> {
    fn open(self: Box<Self>, job: Job) -> BoxFuture<'static, Result<Opened>> {
        let context = self.context(job);
        A::Loaded::open(*self, context).0
    }

    fn again(&self) -> Box<dyn Open> {
        Box::new(self.duplicate())
    }

    fn stands_alone(&self) -> bool {
        self.loader.is_none() && self.file.as_ref().is_none_or(|file| file.renewed().is_some())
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

pub(crate) struct LoadRequest {
    pub key: Key,
    pub asset_type: TypeId,
    pub type_name: &'static str,
    /// `None` for what the host makes.
    pub variant: Option<Box<dyn Variant>>,
    /// For its handle.
    pub fallback: u8,
    /// `None` if it cannot be opened again.
    pub opener: Option<Box<dyn Open>>,
}

impl LoadRequest {
    pub fn new<A: AssetType>(mut dependency: Dependency<A>) -> Self {
        let fallback = A::Loaded::identify(&mut dependency.settings);
        let key = dependency.key.clone();
        let variant = Box::new(dependency.settings.clone());
        Self { variant: Some(variant), opener: Some(Box::new(dependency)), ..Self::made::<A>(key, fallback) }
    }

    pub fn made<T: 'static>(key: Key, fallback: u8) -> Self {
        Self {
            key,
            asset_type: TypeId::of::<T>(),
            type_name: std::any::type_name::<T>(),
            variant: None,
            fallback,
            opener: None,
        }
    }

    /// For another entry of the same key and type, whose content the host makes.
    pub fn for_revision(&self) -> Self {
        Self { key: self.key.clone(), variant: None, opener: None, ..*self }
    }

    /// Whether it can be opened without the asset that it is a part of.
    pub fn stands_alone(&self) -> bool {
        self.opener.as_ref().is_some_and(|opener| opener.stands_alone())
    }

    /// Whether two requests for one key and type have the same settings.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.variant.as_ref().zip(other.variant.as_ref()).is_some_and(|(a, b)| (**a).same_as(&**b))
    }

    pub fn settings<S: 'static>(&self) -> Option<&S> {
        (&**self.variant.as_ref()? as &dyn Any).downcast_ref()
    }
}
