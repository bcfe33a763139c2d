//! Finds a glTF's images, and writes the file again without some of them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bevy::asset::AssetPath;
use bevy::gltf::gltf::{Glb, json};
use serde_json::value::{RawValue, to_raw_value};

use crate::files::Location;

/// A PNG of one texel.
const PLACEHOLDER: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGP4DwQACfsD/fteaysAAAAASUVORK5CYII=";

pub(super) struct Document<'a> {
    path: AssetPath<'static>,
    file: &'a [u8],
    glb: Option<Glb<'a>>,
    /// As they are written, so that nothing but the images changes.
    members: BTreeMap<String, Box<RawValue>>,
    images: Vec<json::Image>,
    textures: Vec<json::Texture>,
    views: Vec<json::buffer::View>,
    /// Each with its place, which is worked out once since a data URI must be decoded for it.
    buffers: Vec<(json::Buffer, OnceLock<Option<Location>>)>,
}

impl<'a> Document<'a> {
    /// `None` for a damaged file, of which Bevy then tells.
    pub fn parse(file: &'a [u8], path: AssetPath<'static>) -> Option<Self> {
        let glb = if file.starts_with(b"glTF") { Some(Glb::from_slice(file).ok()?) } else { None };
        let text = glb.as_ref().map_or(file, |glb| &glb.json);
        let members: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(text).ok()?;
        let list = |name: &str| members.get(name).map_or("[]", |member| member.get());
        let buffers: Vec<json::Buffer> = serde_json::from_str(list("buffers")).ok()?;
        Some(Self {
            images: serde_json::from_str(list("images")).ok()?,
            textures: serde_json::from_str(list("textures")).ok()?,
            views: serde_json::from_str(list("bufferViews")).ok()?,
            buffers: buffers.into_iter().map(|buffer| (buffer, OnceLock::new())).collect(),
            path,
            file,
            glb,
            members,
        })
    }

    /// The indices of the textures that show each image, by the image's index.
    pub fn textures_by_image(&self) -> BTreeMap<usize, Vec<usize>> {
        let mut images = BTreeMap::<_, Vec<_>>::new();
        for (index, texture) in self.textures.iter().enumerate() {
            images.entry(texture.source.value()).or_default().push(index);
        }
        images
    }

    pub fn locate(&self, image: usize) -> Option<Location> {
        let image = self.images.get(image)?;
        let Some(view) = image.buffer_view else { return self.resolve(image.uri.as_ref()?) };
        let view = self.views.get(view.value())?;
        let start = view.byte_offset.map_or(0, |offset| offset.0);
        let end = start.checked_add(view.byte_length.0)?;
        let (buffer, location) = self.buffers.get(view.buffer.value())?;
        match location.get_or_init(|| self.locate_buffer(buffer)).as_ref()? {
            Location::File(path) => Some(Location::Part(path.clone(), start..end)),
            Location::Part(path, part) => (end <= part.end - part.start)
                .then(|| Location::Part(path.clone(), part.start + start..part.start + end)),
            Location::Memory(bytes) => Some(Location::Memory(bytes.get(start as usize..end as usize)?.into())),
        }
    }

    fn locate_buffer(&self, buffer: &json::Buffer) -> Option<Location> {
        if let Some(uri) = &buffer.uri {
            return self.resolve(uri);
        }
        let blob = self.glb.as_ref()?.bin.as_deref()?;
        let start = self.file.element_offset(blob.first()?)? as u64;
        Some(Location::Part(self.path.clone(), start..start + blob.len() as u64))
    }

    fn resolve(&self, uri: &str) -> Option<Location> {
        let uri = percent_encoding::percent_decode_str(uri).decode_utf8().ok()?;
        if uri.starts_with("data:") {
            let (_, data) = uri.split_once(";base64,")?;
            return Some(Location::Memory(Arc::from(BASE64_STANDARD.decode(data).ok()?)));
        }
        // Whether a file outside the asset folder may be read is for Bevy to say.
        self.path.resolve_embed_str(&uri).ok().filter(|path| !path.is_unapproved()).map(Location::File)
    }

    /// The file with a single texel in the place of each of those images.
    pub fn without(mut self, images: impl Iterator<Item = usize>) -> Option<Vec<u8>> {
        for index in images {
            let image = &mut self.images[index];
            image.uri = Some(PLACEHOLDER.into());
            image.buffer_view = None;
            image.mime_type = None;
        }
        self.members.insert("images".into(), to_raw_value(&self.images).ok()?);
        let text = serde_json::to_vec(&self.members).ok()?;
        match self.glb {
            Some(glb) => Glb { json: Cow::Owned(text), ..glb }.to_vec().ok(),
            None => Some(text),
        }
    }
}
