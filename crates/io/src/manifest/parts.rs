//! What a file is, which files it needs, and which parts it has.

use std::collections::{BTreeSet, HashMap};
use std::io::Read as _;
use std::path::Path;

use resident_core::budget::Limits;
use resident_core::error::{Error, ErrorKind, Result};
use resident_formats::gltf::{Container, Document, Location};
use resident_formats::sniff::{FileType, type_by_content, type_by_name};
use resident_formats::{atlas, json, text};
use serde_json::{Value, json};

use crate::disk;

/// For each kind of part: the start of its labels, its list in glTF, and its type in a manifest.
const KINDS: [(&str, &str, &str); 6] = [
    ("scene", "scenes", "model"),
    ("mesh", "meshes", "model"),
    ("material", "materials", "material"),
    ("image", "images", "texture"),
    ("skin", "skins", "skeleton"),
    ("animation", "animations", "animation"),
];

pub(super) struct Part {
    pub kind: &'static str,
    pub asset_type: &'static str,
    pub name: Option<String>,
    /// By its name if that is unique, which holds through a re-export even before the ids are assigned again.
    pub label: String,
    /// Of its content, wherever in the file that is.
    pub fingerprint: String,
}

pub(super) struct Survey {
    pub asset_type: &'static str,
    /// As paths from its folder.
    pub files: Vec<String>,
    /// How many of those, from the first on, are buffers.
    pub buffers: usize,
    pub parts: Vec<Part>,
}

pub(super) fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    disk::open(path).and_then(|file| file.take(1024).read_to_end(&mut head)).map_err(disk::failed)?;
    Ok(head)
}

/// By its extension, or if that is an asset's and the content another's, by the content. Buffers can look like anything.
pub fn type_of(path: &Path, head: &[u8]) -> &'static str {
    match type_by_name(path) {
        named @ ("shader" | "text" | "bytes") => named,
        named => type_by_content(head).unwrap_or(named),
    }
}

/// Reads a model's buffers only `with_parts`.
pub(super) fn survey(path: &Path, with_parts: bool) -> Result<Survey> {
    let head = head(path)?;
    let plain = Survey { asset_type: type_of(path, &head), files: Vec::new(), buffers: 0, parts: Vec::new() };
    let read = || std::fs::read(path).map_err(disk::failed);
    match (plain.asset_type, FileType::of(&head)) {
        ("model", _) => model(path, &head, with_parts),
        ("text", FileType::Json) => {
            let sheet = text::decode(read()?).and_then(|text| atlas::parse(&text, &Limits::default()));
            Ok(sheet.ok().filter(|sheet| !sheet.sprites.is_empty()).map_or(plain, |sheet| sprites(path, sheet)))
        }
        _ => Ok(plain),
    }
}

/// The buffers that a model names, and the images that it or an atlas does, as paths from its folder. A bad file names none.
pub fn named_files(path: &Path) -> (Vec<String>, Vec<String>) {
    // A model is loaded under any name.
    let as_model = |head: Vec<u8>| {
        matches!(FileType::of(&head), FileType::Glb | FileType::Json).then(|| model(path, &head, false).ok())?
    };
    let survey = survey(path, false).ok().filter(|it| !it.files.is_empty()).or_else(|| as_model(head(path).ok()?));
    let Some(Survey { mut files, buffers, .. }) = survey else { return Default::default() };
    let images = files.split_off(buffers);
    (files, images)
}

fn parts(kind: &'static str, asset_type: &'static str, items: Vec<(usize, Option<String>, Value)>) -> Vec<Part> {
    let mut uses = HashMap::<_, usize>::new();
    for name in items.iter().filter_map(|(_, name, _)| name.clone()) {
        *uses.entry(name).or_default() += 1;
    }
    let part = |(index, name, content): (usize, Option<String>, Value)| {
        let name = name.filter(|name| uses[name] == 1 && !name.is_empty());
        let label = name.clone().filter(|name| name.parse::<usize>().is_err()).unwrap_or_else(|| index.to_string());
        Part {
            kind,
            asset_type,
            name,
            label: format!("{kind}/{label}"),
            fingerprint: digest(spelled(&content).as_bytes()),
        }
    };
    items.into_iter().map(part).collect()
}

/// Id files keep a digest of this. serde_json's own text would not do: the order of its keys and the last digits of its
/// numbers change with the features that a host turns on.
fn spelled(value: &Value) -> String {
    let text = |text: &str| format!("{}'{text}", text.len());
    match value {
        Value::Null => "null,".into(),
        Value::Bool(it) => format!("{it},"),
        Value::Number(it) => format!("{},", (it.as_f64().unwrap_or_default() as f32 + 0.0).to_bits()),
        Value::String(it) => text(it),
        Value::Array(items) => format!("[{}]", items.iter().map(spelled).collect::<String>()),
        Value::Object(fields) => {
            let sorted: BTreeSet<_> = fields.iter().map(|(name, value)| text(name) + &spelled(value)).collect();
            format!("{{{}}}", String::from_iter(sorted))
        }
    }
}

fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}

fn sprites(path: &Path, sheet: atlas::Sheet) -> Survey {
    let beside = || path.with_extension("png").file_name().unwrap_or_default().to_string_lossy().into_owned();
    let animations = sheet.animations.iter().enumerate().map(|(index, animation)| {
        let frames = animation.frames.iter().map(|(sprite, _)| sheet.sprites[*sprite].name.as_str());
        (index, Some(animation.name.clone()), frames.collect())
    });
    let parts = parts("animation", "sprite_animation", animations.collect());
    Survey { asset_type: "atlas", files: vec![sheet.image.unwrap_or_else(beside)], buffers: 0, parts }
}

fn model(path: &Path, head: &[u8], with_parts: bool) -> Result<Survey> {
    let mut file = Vec::new();
    let len = path.metadata().map_err(disk::failed)?.len();
    let Container { json, binary } = Container::parse(head, len)?;
    let len = if with_parts { len } else { json.end };
    std::fs::File::open(path).and_then(|it| it.take(len).read_to_end(&mut file)).map_err(disk::failed)?;
    if file.len() as u64 != len {
        return Err(Error::new(ErrorKind::Changed, "it has changed while it was read"));
    }
    let text = text::decode_lossily(file[json.start as usize..json.end as usize].to_vec(), || {});
    let document = Document::parse(&text, &Limits::default())?;
    let images = (0..document.image_count()).map(|index| document.image(index));
    let named = |location| if let Ok(Location::File(path)) = location { Some(path) } else { None };
    let mut survey = Survey {
        asset_type: "model",
        files: document.buffers().chain(images).filter_map(named).collect(),
        buffers: document.buffers().filter_map(named).count(),
        parts: Vec::new(),
    };
    if with_parts {
        let bytes = |location| match location {
            Ok(Location::File(name)) => disk::read(&disk::parent(path).join(name)).ok(),
            Ok(Location::Inline(bytes)) => Some(bytes),
            _ => binary.clone().map(|range| file[range.start as usize..].to_vec()),
        };
        let buffers = document.buffers().map(|location| bytes(location).unwrap_or_default()).collect();
        let gltf = Gltf { root: json::lenient(text.trim_end_matches('\0'))?, buffers };
        survey.parts =
            KINDS.into_iter().flat_map(|(kind, list, asset_type)| parts(kind, asset_type, gltf.items(list))).collect();
    }
    Ok(survey)
}

struct Gltf {
    root: Value,
    buffers: Vec<Vec<u8>>,
}

fn number(value: &Value) -> usize {
    value.as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0)
}

impl Gltf {
    /// An image in a file of its own has that file's id.
    fn items(&self, list: &str) -> Vec<(usize, Option<String>, Value)> {
        let items = self.root[list].as_array().into_iter().flatten().enumerate();
        let own = items.filter(|(_, item)| item["uri"].as_str().is_none_or(|uri| uri.starts_with("data:")));
        own.map(|(index, item)| (index, item["name"].as_str().map(String::from), self.content(item, ""))).collect()
    }

    /// `value` without names, and with what each index stands for in its place. `field` is where it was found.
    fn content(&self, value: &Value, field: &str) -> Value {
        let item = |list: &str| &self.root[list][number(value)];
        match (value, field) {
            (Value::Array(items), _) => items.iter().map(|item| self.content(item, field)).collect(),
            (Value::Object(fields), _) => {
                let has_accessors = matches!(field, "attributes" | "targets");
                let fields = fields
                    .iter()
                    .filter(|(name, _)| !matches!(name.as_str(), "name" | "extras" | "sampler" | "material"));
                fields
                    .map(|(name, value)| {
                        (name.clone(), self.content(value, if has_accessors { "input" } else { name }))
                    })
                    .collect()
            }
            (Value::Number(_), "input" | "output" | "indices" | "inverseBindMatrices") => {
                self.accessor(item("accessors"))
            }
            (Value::Number(_), "index") => self.content(&json!({"source": item("textures")["source"]}), ""),
            (Value::Number(_), "source") => {
                json!([item("images")["uri"], digest(self.view(&item("images")["bufferView"]))])
            }
            (Value::Number(_), "bufferView") => digest(self.view(value)).into(),
            (Value::Number(_), "node" | "nodes" | "joints" | "skeleton") => {
                ["name", "translation", "rotation", "scale", "matrix"]
                    .iter()
                    .map(|&field| item("nodes")[field].clone())
                    .collect()
            }
            _ => value.clone(),
        }
    }

    fn view(&self, index: &Value) -> &[u8] {
        let view = &self.root["bufferViews"][index.as_u64().map_or(usize::MAX, |it| it as usize)];
        let buffer = self.buffers.get(number(&view["buffer"])).and_then(|it| it.get(number(&view["byteOffset"])..));
        buffer.and_then(|it| it.get(..number(&view["byteLength"]))).unwrap_or_default()
    }

    fn accessor(&self, accessor: &Value) -> Value {
        let components = [("SCALAR", 1), ("VEC2", 2), ("VEC3", 3), ("MAT3", 9), ("MAT4", 16)]
            .iter()
            .find(|it| accessor["type"] == it.0);
        let len = components.map_or(4, |it| it.1)
            * [1, 1, 2, 2].get(number(&accessor["componentType"]).wrapping_sub(5120)).unwrap_or(&4);
        let stride = number(&self.root["bufferViews"][number(&accessor["bufferView"])]["byteStride"]).max(len);
        let bytes = self.view(&accessor["bufferView"]).get(number(&accessor["byteOffset"])..).unwrap_or_default();
        let elements =
            bytes.chunks(stride).take(number(&accessor["count"])).flat_map(|element| element.iter().take(len));
        json!([accessor["count"], accessor["min"], accessor["max"], digest(&elements.copied().collect::<Vec<_>>())])
    }
}
