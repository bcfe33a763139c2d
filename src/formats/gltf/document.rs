use std::ops::Range;

use base64::Engine as _;
use gltf::json;
use serde_json::Value;

use super::Slice;
use crate::error::{Error, Result};
use crate::formats::sniff::without_bom;

/// Required extensions that are understood, or that only refine shading which the host may do without.
fn is_supported(extension: &str) -> bool {
    let known = ["KHR_mesh_quantization", "KHR_texture_transform", "KHR_lights_punctual"];
    known.contains(&extension)
        || super::material::IMAGE_EXTENSIONS.contains(&extension)
        || (extension.starts_with("KHR_materials_") && extension != "KHR_materials_pbrSpecularGlossiness")
}

/// Where a buffer or an image is.
#[derive(Clone, Debug)]
pub(crate) enum Location {
    /// A path from the model's folder.
    File(String),
    /// A range of the bytes that [`Document::locate`] has collected.
    Inline(Range<u64>),
    /// The binary chunk of a GLB.
    Binary,
    Buffer(Slice),
}

pub(crate) struct Document {
    pub(super) root: json::Root,
}

/// The item at `index`, or an error that says which is missing.
pub(super) fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    items
        .get(index)
        .ok_or_else(|| Error::invalid(format!("it refers to {what} {index}, and there are {}", items.len())))
}

impl Document {
    /// What parsing this much JSON may take. Beyond a few megabytes, most of a file is base64.
    pub fn scratch_bytes(json_len: u64) -> u64 {
        json_len.saturating_mul(2).saturating_add(json_len.min(16 << 20) * 24)
    }

    pub fn parse(text: &[u8]) -> Result<Self> {
        let padding = text.iter().rev().take_while(|&&byte| byte == 0).count();
        let text = without_bom(&text[..text.len() - padding]);
        let root: json::Root = serde_json::from_slice(text).or_else(|_| parse_leniently(text))?;
        check_version(Some(&root.asset.version))?;
        match root.extensions_required.iter().find(|extension| !is_supported(extension)) {
            Some(name) => Err(Error::unsupported(format!("it requires the extension {name}, which is not supported"))),
            None => Ok(Self { root }),
        }
    }

    pub fn image_count(&self) -> usize {
        self.root.images.len()
    }

    /// Finds the buffers and the images. The content of `data:` URIs is appended to `inline`.
    pub fn locate(&self, inline: &mut Vec<u8>) -> [Vec<Result<Location>>; 2] {
        let buffers = self.root.buffers.iter().map(|buffer| match &buffer.uri {
            Some(uri) => locate_uri(uri, inline),
            None => Ok(Location::Binary),
        });
        let buffers = buffers.collect();
        let images = self.root.images.iter().map(|image| match (&image.uri, image.buffer_view) {
            (_, Some(view)) => self.view(view.value()).map(|(slice, _)| Location::Buffer(slice)),
            (Some(uri), None) => locate_uri(uri, inline),
            (None, None) => Err(Error::invalid("the image has neither a URI nor a buffer view")),
        });
        [buffers, images.collect()]
    }

    /// A buffer view's bytes, and its stride if it has one.
    pub(super) fn view(&self, index: usize) -> Result<(Slice, Option<u64>)> {
        let view = item(&self.root.buffer_views, index, "buffer view")?;
        let buffer = item(&self.root.buffers, view.buffer.value(), "buffer")?;
        let start = view.byte_offset.map_or(0, |offset| offset.0);
        let (end, len) = (start.saturating_add(view.byte_length.0), buffer.byte_length.0);
        if end > len {
            return Err(Error::invalid(format!("buffer view {index} ends at byte {end} of a buffer of {len}")));
        }
        let stride = view.byte_stride.map(|stride| stride.0 as u64).filter(|&stride| stride > 0);
        Ok((Slice { buffer: view.buffer.value(), bytes: start..end }, stride))
    }
}

fn check_version(version: Option<&str>) -> Result<()> {
    match version {
        Some(version) if version.split('.').next() == Some("2") => Ok(()),
        Some(version) => Err(Error::unsupported(format!("it is glTF version {version}, and only 2 is supported"))),
        None => Err(Error::invalid("the file is JSON, but not glTF: it has no asset.version")),
    }
}

/// The slow way, which mends what the `gltf` crate's types are too strict about, and says where an error is.
fn parse_leniently(text: &[u8]) -> Result<json::Root> {
    let mut value: Value = serde_json::from_slice(text).map_err(|error| match error.is_eof() {
        true => Error::invalid(format!("the JSON is cut short: {error}")),
        false => Error::invalid(format!("the JSON is damaged: {error}")),
    })?;
    check_version(value.pointer("/asset/version").and_then(Value::as_str))?;
    if let Some(root) = value.as_object_mut() {
        root.retain(|name, _| !["animations", "cameras", "skins"].contains(&name.as_str()));
        let scenes = root.get_mut("scenes").and_then(Value::as_array_mut).into_iter().flatten();
        for scene in scenes.filter_map(Value::as_object_mut) {
            scene.entry("nodes").or_insert(Value::Array(Vec::new()));
        }
    }
    whole_numbers_as_integers(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| Error::invalid(format!("the glTF is invalid at {error}")))
}

/// JSON knows one kind of number, so `3.0` and `3e0` are as good an index as `3`.
fn whole_numbers_as_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(whole_numbers_as_integers),
        Value::Object(fields) => fields.values_mut().for_each(whole_numbers_as_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && (0.0..9e15).contains(n)) {
                *number = (whole as u64).into();
            }
        }
        _ => {}
    }
}

fn locate_uri(uri: &str, inline: &mut Vec<u8>) -> Result<Location> {
    let decoded = |text| percent_encoding::percent_decode_str(text);
    let Some(data) = uri.strip_prefix("data:") else {
        if uri.contains("://") {
            return Err(Error::unsupported(format!("it refers to {uri}, and only relative paths are supported")));
        }
        return Ok(Location::File(decoded(uri).decode_utf8().map_or_else(|_| uri.to_owned(), String::from)));
    };
    let (kind, content) = data.split_once(',').ok_or_else(|| Error::invalid("a data URI has no comma"))?;
    let start = inline.len();
    if kind.ends_with(";base64") {
        let content = std::borrow::Cow::from(decoded(content));
        let unpadded = content.strip_suffix(b"==").or(content.strip_suffix(b"=")).unwrap_or(&content);
        if let Err(error) = base64::engine::general_purpose::STANDARD_NO_PAD.decode_vec(unpadded, inline) {
            inline.truncate(start);
            return Err(Error::invalid(format!("the base64 of a data URI is damaged: {error}")));
        }
    } else {
        inline.extend(decoded(content));
    }
    Ok(Location::Inline(start as u64..inline.len() as u64))
}
