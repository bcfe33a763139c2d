use std::collections::{BTreeSet, HashMap};

use base64::Engine as _;
use gltf_json as json;
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use serde_json::Value;

use super::Slice;

/// Where a buffer or an image is.
#[derive(Clone, Debug)]
pub enum Location {
    /// A path from the model's folder.
    File(String),
    /// What a `data:` URI holds.
    Inline(Vec<u8>),
    /// The binary chunk of a GLB.
    Binary,
    Buffer(Slice),
}

type Pointers = HashMap<(usize, usize), String>;

pub struct Document {
    pub(super) root: json::Root,
    /// What `KHR_animation_pointer` names, by animation and channel.
    pub(super) pointers: Pointers,
    /// The attributes that its morph targets change, and that are not read.
    pub(super) ignored_morphs: BTreeSet<String>,
    /// For each buffer view, how it is compressed.
    #[cfg(feature = "meshopt")]
    pub compressed: Vec<Option<Result<super::meshopt::CompressedView>>>,
}

/// The item at `index`, or an error that says which is missing.
pub(super) fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    items
        .get(index)
        .ok_or_else(|| Error::invalid(format!("it refers to {what} {index}, and there are {}", items.len())))
}

impl Document {
    pub fn parse(text: &str, limits: &Limits) -> Result<Self> {
        let text = text.trim_end_matches('\0');
        if crate::json::check(text, limits)? > limits.count {
            #[derive(serde::Deserialize)]
            struct Census {
                nodes: Vec<serde::de::IgnoredAny>,
            }
            serde_json::from_str(text).map_or(Ok(()), |it: Census| limits.check_count(it.nodes.len(), "nodes"))?;
        }
        let has_known_paths = |root: &json::Root| {
            let mut channels = root.animations.iter().flat_map(|animation| &animation.channels);
            channels.all(|channel| channel.target.path != json::validation::Checked::Invalid)
        };
        let (root, pointers) = match serde_json::from_str(text).ok().filter(has_known_paths) {
            Some(root) => (root, Pointers::new()),
            None => parse_leniently(text)?,
        };
        check_version(Some(&root.asset.version))?;
        root.extensions_required.iter().try_for_each(|name| super::extensions::check_required(name))?;
        limits.check_count(root.nodes.len(), "nodes")?;
        // Each joint has its node's name, in its plan and in its skeleton.
        let joints = root.skins.iter().flat_map(|skin| &skin.joints);
        let names = joints.filter_map(|joint| root.nodes.get(joint.value())?.name.as_ref());
        limits.check_bytes(names.map(|name| Bytes::new(2 * name.len() as u64)).sum())?;
        Ok(Self {
            #[cfg(feature = "meshopt")]
            compressed: root.buffer_views.iter().map(|view| super::meshopt::CompressedView::of(view, &root)).collect(),
            ignored_morphs: super::morph::ignored_attributes(&root, text),
            root,
            pointers,
        })
    }

    pub fn primitive_count(&self, mesh: usize) -> usize {
        self.root.meshes[mesh].primitives.len()
    }

    pub fn image_count(&self) -> usize {
        self.root.images.len()
    }

    pub fn buffers(&self) -> impl Iterator<Item = Result<Location>> {
        self.root.buffers.iter().map(|buffer| buffer.uri.as_deref().map_or(Ok(Location::Binary), locate_uri))
    }

    pub fn image(&self, index: usize) -> Result<Location> {
        let image = item(&self.root.images, index, "image")?;
        match (&image.uri, image.buffer_view) {
            (_, Some(view)) => self.view(view.value()).map(|(slice, _)| Location::Buffer(slice)),
            (Some(uri), None) => locate_uri(uri),
            (None, None) => Err(Error::invalid("the image has neither a URI nor a buffer view")),
        }
    }

    /// A buffer view's bytes, and its stride if it has one.
    pub(super) fn view(&self, index: usize) -> Result<(Slice, Option<u64>)> {
        let view = item(&self.root.buffer_views, index, "buffer view")?;
        let stride = view.byte_stride.map(|stride| stride.0 as u64).filter(|&stride| stride > 0);
        #[cfg(feature = "meshopt")]
        if self.compressed[index].is_some() {
            return Ok((Slice { buffer: self.root.buffers.len() + index, bytes: 0..view.byte_length.0 }, stride));
        }
        let start = view.byte_offset.map_or(0, |offset| offset.0);
        Ok((slice(&self.root, view.buffer.value(), start, view.byte_length.0)?, stride))
    }
}

pub(super) fn slice(root: &json::Root, buffer: usize, start: u64, len: u64) -> Result<Slice> {
    match (start.saturating_add(len), item(&root.buffers, buffer, "buffer")?.byte_length.0) {
        (end, whole) if end > whole => {
            Err(Error::invalid(format!("a buffer view ends at byte {end} of a buffer of {whole}")))
        }
        (end, _) => Ok(Slice { buffer, bytes: start..end }),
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
fn parse_leniently(text: &str) -> Result<(json::Root, Pointers)> {
    fn each<'a>(parent: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        parent.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten()
    }
    let mut root = crate::json::lenient(text)?;
    check_version(root.pointer("/asset/version").and_then(Value::as_str))?;
    for scene in each(&mut root, "scenes").filter_map(Value::as_object_mut) {
        scene.entry("nodes").or_insert(Value::Array(Vec::new()));
    }
    let mut pointers = Pointers::new();
    let pointer = |channel: &Value| {
        let target = Some(&channel["target"]).filter(|target| target["path"] == "pointer")?;
        target["extensions"]["KHR_animation_pointer"]["pointer"].as_str().map(str::to_owned)
    };
    for (animation, json) in each(&mut root, "animations").enumerate() {
        let Some(channels) = json.get_mut("channels").and_then(Value::as_array_mut) else { continue };
        // The specification says to ignore any other channel without a node.
        channels.retain(|channel| !channel["target"]["node"].is_null() || pointer(channel).is_some());
        for (index, channel) in channels.iter_mut().enumerate() {
            if let Some(pointer) = pointer(channel) {
                pointers.insert((animation, index), pointer);
                channel["target"]["node"] = 0.into();
            }
        }
    }
    Ok((crate::json::convert(root, "glTF")?, pointers))
}

fn locate_uri(uri: &str) -> Result<Location> {
    let decoded = |text| percent_encoding::percent_decode_str(text);
    let Some(data) = uri.strip_prefix("data:") else {
        if resident_core::identity::is_url(uri) {
            return Ok(Location::File(uri.into()));
        }
        if uri.contains("://") || uri.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:")) {
            return Err(Error::unsupported(format!(
                "it refers to {uri}, and only relative paths and http URLs are supported"
            )));
        }
        return Ok(Location::File(decoded(uri).decode_utf8().map_or_else(|_| uri.to_owned(), String::from)));
    };
    let (kind, content) = data.split_once(',').ok_or_else(|| Error::invalid("a data URI has no comma"))?;
    let content = std::borrow::Cow::from(decoded(content));
    if !kind.ends_with(";base64") {
        return Ok(Location::Inline(content.into_owned()));
    }
    let content: Vec<_> = content.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let unpadded = content.strip_suffix(b"==").or(content.strip_suffix(b"=")).unwrap_or(&content);
    let bytes = base64::engine::general_purpose::STANDARD_NO_PAD.decode(unpadded);
    bytes.map(Location::Inline).map_err(|error| Error::invalid(format!("the base64 of a data URI is damaged: {error}")))
}
