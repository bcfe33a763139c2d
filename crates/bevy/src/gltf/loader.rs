//! Takes the place of Bevy's glTF loader.

use std::sync::Arc;

use bevy::asset::io::Reader;
use bevy::asset::{AssetLoader, LoadContext};
use bevy::gltf::extensions::GltfExtensionHandlers;
use bevy::gltf::{DefaultGltfImageSampler, Gltf, GltfError, GltfLoader, GltfLoaderSettings, GltfPlugin};
use bevy::image::CompressedImageFormatSupport;
use bevy::log::tracing::subscriber::{self, NoSubscriber};
use bevy::prelude::*;

use super::Stubbing;

const EXTENSIONS: &[&str] = &["gltf", "glb"];

/// It is registered twice: under a name of its own, for the loads that have begun before that, and under the name of Bevy's
/// loader, which `.meta` files give.
struct Loader<const HAS_BEVYS_NAME: bool>(Arc<(GltfLoader, Option<Stubbing>)>);

impl<const HAS_BEVYS_NAME: bool> TypePath for Loader<HAS_BEVYS_NAME> {
    fn type_path() -> &'static str {
        if HAS_BEVYS_NAME { GltfLoader::type_path() } else { "bevy_resident::GltfLoader" }
    }

    fn short_type_path() -> &'static str {
        GltfLoader::short_type_path()
    }
}

impl<const HAS_BEVYS_NAME: bool> AssetLoader for Loader<HAS_BEVYS_NAME> {
    type Asset = Gltf;
    type Settings = GltfLoaderSettings;
    type Error = GltfError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        settings: &GltfLoaderSettings,
        context: &mut LoadContext<'_>,
    ) -> Result<Gltf, GltfError> {
        match &*self.0 {
            (inner, Some(stubbing)) => stubbing.load(inner, reader, settings, context).await,
            (inner, None) => inner.load(reader, settings, context).await,
        }
    }

    fn extensions(&self) -> &[&str] {
        EXTENSIONS
    }
}

/// Bevy would warn that a second loader needs `.meta` files. It does not: the last one wins.
fn quietly(register: impl FnOnce()) {
    subscriber::with_default(NoSubscriber::new(), register);
}

/// Has the loads that begin while the app is built wait for [`register_loader`].
pub(crate) fn reserve_loader(app: &mut App) {
    if app.is_plugin_added::<GltfPlugin>() {
        quietly(|| _ = app.preregister_asset_loader::<Loader<false>>(EXTENSIONS));
    }
}

/// Without `stubbing`, it loads as Bevy's does.
pub(crate) fn register_loader(app: &mut App, stubbing: Option<Stubbing>) {
    let world = app.world();
    let Some((plugin, sampler)) =
        app.get_added_plugins::<GltfPlugin>().pop().zip(world.get_resource::<DefaultGltfImageSampler>())
    else {
        return;
    };
    let inner = GltfLoader {
        supported_compressed_formats: world.get_resource::<CompressedImageFormatSupport>().map_or(default(), |it| it.0),
        custom_vertex_attributes: plugin.custom_vertex_attributes.clone(),
        default_sampler: sampler.get_internal(),
        default_convert_coordinates: plugin.convert_coordinates,
        extensions: world.resource::<GltfExtensionHandlers>().0.clone(),
        default_skinned_mesh_bounds_policy: plugin.skinned_mesh_bounds_policy,
        default_mesh_compression: plugin.mesh_compression.clone(),
    };
    let shared = Arc::new((inner, stubbing));
    quietly(|| {
        _ = app.register_asset_loader(Loader::<false>(shared.clone())).register_asset_loader(Loader::<true>(shared))
    });
}
