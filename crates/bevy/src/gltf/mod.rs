//! A loader in the place of Bevy's for glTF, which leaves the images unread.
//!
//! Bevy's loader does the work, on a copy of the file in which each image is one texel. Those then become stubs: images of the true
//! size, without data, that Bevy does not upload.

mod document;

use std::sync::Arc;

use bevy::asset::io::Reader;
use bevy::asset::{AssetLoader, AssetMetaCheck, AssetPath, LoadContext, RenderAssetUsages};
use bevy::gltf::extensions::GltfExtensionHandlers;
use bevy::gltf::{DefaultGltfImageSampler, Gltf, GltfError, GltfLoader, GltfLoaderSettings, GltfPlugin, gltf};
use bevy::image::{CompressedImageFormatSupport, ToExtents as _};
use bevy::log::tracing::subscriber::{self, NoSubscriber};
use bevy::prelude::*;
use futures_util::{StreamExt as _, stream};

use self::document::Document;
use crate::files::{Files, ImageFile, Location};
use crate::images::{self, Stub, Stubs, Watch};

const HEADERS_AT_ONCE: usize = 32;

pub(crate) fn register_loader(app: &mut App, files: Files, stubs: Arc<Stubs>) {
    let Some(plugin) = app.get_added_plugins::<GltfPlugin>().pop() else { return };
    let world = app.world();
    let inner = GltfLoader {
        supported_compressed_formats: world.resource::<CompressedImageFormatSupport>().0,
        custom_vertex_attributes: plugin.custom_vertex_attributes.clone(),
        default_sampler: world.resource::<DefaultGltfImageSampler>().get_internal(),
        default_convert_coordinates: plugin.convert_coordinates,
        extensions: world.resource::<GltfExtensionHandlers>().0.clone(),
        default_skinned_mesh_bounds_policy: plugin.skinned_mesh_bounds_policy,
        default_mesh_compression: plugin.mesh_compression.clone(),
    };
    let never_reads_meta = |plugin: &&AssetPlugin| matches!(plugin.meta_check, AssetMetaCheck::Never);
    let reads_meta = !app.get_added_plugins::<AssetPlugin>().iter().any(never_reads_meta);
    // Bevy would warn that a second loader needs `.meta` files. It does not: the last one wins.
    subscriber::with_default(NoSubscriber::new(), || {
        app.register_asset_loader(StubbingLoader { inner, files, stubs, reads_meta });
    });
}

struct StubbingLoader {
    inner: GltfLoader,
    files: Files,
    stubs: Arc<Stubs>,
    reads_meta: bool,
}

/// It has the name of Bevy's loader, which `.meta` files give.
impl TypePath for StubbingLoader {
    fn type_path() -> &'static str {
        GltfLoader::type_path()
    }

    fn short_type_path() -> &'static str {
        GltfLoader::short_type_path()
    }
}

/// An image that is left unread.
struct Unread {
    image: usize,
    textures: Vec<usize>,
    file: Arc<ImageFile>,
    size: UVec2,
    watch: Option<Handle<Watch>>,
}

impl StubbingLoader {
    /// `None` leaves the image to Bevy, which also reports what is wrong with it.
    async fn examine(
        &self,
        document: &Document<'_>,
        gltf: &AssetPath<'static>,
        (image, textures): (usize, Vec<usize>),
    ) -> Option<Unread> {
        let server = self.files.server();
        // What the game has asked for by name, it may want to read.
        if !textures.iter().all(|&texture| self.stubs.claim(server, gltf, texture)) {
            return None;
        }
        let location = document.locate(image)?;
        let (name, path) = match &location {
            Location::File(path) => (path.to_string(), Some(path.clone())),
            _ => (format!("{gltf}/image {image}"), None),
        };
        if let Some(path) = &path
            && (server.get_handle::<Image>(path).is_some() || (self.reads_meta && self.files.has_meta(path).await))
        {
            return None;
        }
        let mut file = self.files.open(&name, location.clone());
        let header = self.files.header(&file).await.ok()?;
        if path.is_none() {
            file = self.files.open(&format!("{name}.{}", header.extension), location);
        }
        let watch = path.filter(|_| !self.files.has_other_sources).map(|path| server.load(path));
        images::is_worth_streaming(header.size).then_some(Unread { image, textures, file, size: header.size, watch })
    }

    async fn without_images(&self, bytes: &[u8], path: &AssetPath<'static>) -> Option<(Vec<u8>, Vec<Unread>)> {
        let document = Document::parse(bytes, path.clone())?;
        let examined = stream::iter(document.textures_by_image()).map(|image| self.examine(&document, path, image));
        let examined: Vec<_> = examined.buffered(HEADERS_AT_ONCE).collect().await;
        let unread: Vec<_> = examined.into_iter().flatten().collect();
        if unread.is_empty() {
            return None;
        }
        Some((document.without(unread.iter().map(|it| it.image))?, unread))
    }

    fn add_stub(&self, context: &mut LoadContext<'_>, unread: &Unread, texture: usize) {
        let label = GltfAssetLabel::Texture(texture).to_string();
        let Some(placeholder) = context.get_labeled(&label).and_then(|it| it.get::<Image>()) else { return };
        let usage = placeholder.asset_usage;
        let mut image = Image { data: None, asset_usage: RenderAssetUsages::MAIN_WORLD, ..placeholder.clone() };
        image.texture_descriptor.size = unread.size.to_extents();
        let handle = context.add_labeled_asset(label, image);
        self.stubs.add(&handle, Stub { file: unread.file.clone(), usage, watch: unread.watch.clone() });
    }
}

impl AssetLoader for StubbingLoader {
    type Asset = Gltf;
    type Settings = GltfLoaderSettings;
    type Error = GltfError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        settings: &GltfLoaderSettings,
        context: &mut LoadContext<'_>,
    ) -> Result<Gltf, GltfError> {
        let _loading = self.stubs.begin_load(context.path());
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        let is_drawn = settings.load_materials.contains(RenderAssetUsages::RENDER_WORLD);
        let found = if is_drawn { self.without_images(&bytes, context.path()).await } else { None };
        let Some((rewritten, unread)) = found else {
            return GltfLoader::load_gltf(&self.inner, &bytes, context, settings).await;
        };
        let source = settings.include_source.then(|| gltf::Gltf::from_slice_without_validation(&bytes)).transpose()?;
        drop(bytes);
        let loaded = GltfLoader::load_gltf(&self.inner, &rewritten, context, settings).await?;
        for image in &unread {
            for &texture in &image.textures {
                self.add_stub(context, image, texture);
            }
        }
        Ok(Gltf { source, ..loaded })
    }

    fn extensions(&self) -> &[&str] {
        self.inner.extensions()
    }
}
