//! Loads a glTF without reading its images.
//!
//! Bevy's loader does the work, on a copy of the file in which each image is one texel. Those then become stubs: images of the true
//! size, without data, that Bevy does not upload.

mod document;
mod loader;

use std::sync::Arc;

use bevy::asset::io::Reader;
use bevy::asset::{AssetPath, LoadContext, RenderAssetUsages};
use bevy::gltf::{Gltf, GltfError, GltfLoader, GltfLoaderSettings, gltf};
use bevy::image::ToExtents as _;
use bevy::prelude::*;
use futures_util::{StreamExt as _, stream};

use self::document::Document;
pub(crate) use self::loader::{register_loader, reserve_loader};
use crate::files::{Files, ImageFile, Location};
use crate::images::{self, Stub, Stubs, Watch};

const HEADERS_AT_ONCE: usize = 32;

/// Leaves a glTF's images unread.
pub(crate) struct Stubbing {
    pub files: Files,
    pub stubs: Arc<Stubs>,
    /// Whether Bevy looks for `.meta` files.
    pub reads_meta: bool,
}

/// An image that is left unread.
struct Unread {
    image: usize,
    textures: Vec<usize>,
    file: Arc<ImageFile>,
    size: UVec2,
    watch: Option<Handle<Watch>>,
}

impl Stubbing {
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

    async fn load(
        &self,
        inner: &GltfLoader,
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
            return GltfLoader::load_gltf(inner, &bytes, context, settings).await;
        };
        let source = settings.include_source.then(|| gltf::Gltf::from_slice_without_validation(&bytes)).transpose()?;
        drop(bytes);
        let loaded = GltfLoader::load_gltf(inner, &rewritten, context, settings).await?;
        for image in &unread {
            for &texture in &image.textures {
                self.add_stub(context, image, texture);
            }
        }
        Ok(Gltf { source, ..loaded })
    }
}
