//! The types that can be asked for, and what loads them.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::platform::{AnyValue, BoxFuture, MaybeSend, MaybeSync};

use super::{LoadContext, Loaded};

/// A type that [`Resources::load`](crate::Resources::load) can give. `examples/custom_loader.rs` adds one.
pub trait AssetType: Sized + 'static {
    /// What can be set for a load. The same file with other settings is another asset.
    type Settings: Clone + Default + PartialEq + Send + Sync + 'static;

    /// What its loaders return. For your own types that is `Self`, which [`Frame::get`](crate::Frame::get) looks up.
    type Loaded: Loaded<Self>;

    /// The loader for the files that no loader in the [`Config`](crate::Config::loader) accepts.
    fn loader() -> impl Loader<Asset = Self> {
        NoLoader(PhantomData)
    }
}

/// Makes assets from files, on a worker. The built-in types are loaded through this too.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// /// Square height maps of 16-bit samples, without a header. Add it with `Config::loader`.
/// struct HeightMaps;
///
/// impl Loader for HeightMaps {
///     type Asset = Texture;
///
///     fn accepts(&self, key: &Key, _head: &[u8]) -> bool {
///         key.path().ends_with(".r16")
///     }
///
///     async fn load(&self, context: &LoadContext, _: &TextureSettings) -> Result<TextureData, Error> {
///         let bytes = context.read().await?;
///         let side = (bytes.len() / 2).isqrt() as u32;
///         Ok(TextureData::new(wgpu::TextureFormat::R16Unorm, [side, side], bytes))
///     }
/// }
/// ```
pub trait Loader: MaybeSync + 'static {
    /// The type that it loads.
    type Asset: AssetType;

    /// Whether it takes a file that starts with `head`. Only loaders in the `Config` are asked.
    fn accepts(&self, key: &Key, head: &[u8]) -> bool {
        let _ = (key, head);
        true
    }

    /// Loads one asset. An error or a panic fails that asset alone. It may be cancelled at any `await`, and may be
    /// called again for the same asset.
    fn load(
        &self,
        context: &LoadContext,
        settings: &<Self::Asset as AssetType>::Settings,
    ) -> impl Future<Output = Result<<Self::Asset as AssetType>::Loaded>> + MaybeSend;
}

struct NoLoader<A>(PhantomData<fn() -> A>);

impl<A: AssetType> Loader for NoLoader<A> {
    type Asset = A;

    async fn load(&self, _: &LoadContext, _: &A::Settings) -> Result<A::Loaded> {
        Err(Error::unsupported(format!("no loader of {} accepts it", std::any::type_name::<A>())))
    }
}

/// [`Loader`] as a trait object.
pub(super) trait AnyLoader<A: AssetType>: MaybeSync {
    fn accepts_file(&self, key: &Key, head: &[u8]) -> bool;
    fn load_boxed<'a>(
        &'a self,
        context: &'a LoadContext,
        settings: &'a A::Settings,
    ) -> BoxFuture<'a, Result<A::Loaded>>;
}

impl<A: AssetType, L: Loader<Asset = A>> AnyLoader<A> for L {
    fn accepts_file(&self, key: &Key, head: &[u8]) -> bool {
        self.accepts(key, head)
    }

    fn load_boxed<'a>(
        &'a self,
        context: &'a LoadContext,
        settings: &'a A::Settings,
    ) -> BoxFuture<'a, Result<A::Loaded>> {
        Box::pin(self.load(context, settings))
    }
}

/// The host's loaders, of any type.
#[derive(Clone, Default)]
pub(crate) struct Loaders(Vec<Arc<dyn AnyValue>>);

impl Loaders {
    pub fn add<L: Loader>(&mut self, loader: L) {
        self.0.push(Arc::new(Arc::new(loader) as Arc<dyn AnyLoader<L::Asset>>));
    }

    /// The newest first.
    pub(super) fn of<A: AssetType>(&self) -> Vec<Arc<dyn AnyLoader<A>>> {
        self.0.iter().rev().filter_map(|loader| (&**loader as &dyn Any).downcast_ref().cloned()).collect()
    }
}
