//! The built-in asset types' loaders. They use the manager only as a user's own loader can.

mod atlas;
mod audio;
mod font;
#[cfg(feature = "gltf")]
pub(crate) mod gltf;
mod plain;
mod texture;

use resident_core::error::{Error, ErrorKind, Result};
use resident_formats::assets::{Animation, Material, Mesh, MeshData, MeshSettings, Model, ModelSettings, Skeleton};

use crate::jobs::LoadContext;

/// Stands in for a loader that this build leaves out.
#[cfg(not(feature = "all-formats"))]
struct Off<A>(&'static str, std::marker::PhantomData<fn() -> A>);

#[cfg(not(feature = "all-formats"))]
impl<A: crate::jobs::AssetType> crate::jobs::Loader for Off<A> {
    type Asset = A;

    async fn load(&self, _: &LoadContext, _: &A::Settings) -> Result<A::Loaded> {
        Err(resident_formats::sniff::feature_is_off(self.0))
    }
}

/// Makes a type an asset, with a loader that is there if a feature is on.
macro_rules! asset_type {
    ($asset:ty, $settings:ty, $loaded:ty, $feature:literal, $loader:expr) => {
        impl $crate::jobs::AssetType for $asset {
            type Settings = $settings;
            type Loaded = $loaded;

            fn loader() -> impl $crate::jobs::Loader<Asset = Self> {
                #[cfg(feature = $feature)]
                return $loader;
                #[cfg(not(feature = $feature))]
                return $crate::loaders::Off($feature, std::marker::PhantomData);
            }
        }
    };
}
use asset_type;

asset_type!(Model, ModelSettings, Self, "gltf", gltf::ModelLoader);
asset_type!(Mesh, MeshSettings, MeshData, "gltf", gltf::MeshLoader);
asset_type!(Material, ModelSettings, Self, "gltf", gltf::MaterialLoader);
asset_type!(Skeleton, (), Self, "gltf", gltf::SkeletonLoader);
asset_type!(Animation, (), Self, "gltf", gltf::AnimationLoader);

/// For files that have no parts.
fn refuse_label(context: &LoadContext) -> Result<()> {
    match context.label() {
        Some(label) => Err(Error::new(ErrorKind::NotFound, format!("such a file has no parts, and so no `{label}`"))),
        None => Ok(()),
    }
}
