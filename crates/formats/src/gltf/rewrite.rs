//! Writes a model again as a GLB with plain, ready geometry. All JSON that is not about bytes stays as it was written.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gltf_json::material::AlphaMode;
use gltf_json::validation::Checked::Valid;
use resident_core::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use wgpu::PrimitiveTopology;

use super::accessor::Accessor;
use super::material::{IMAGE_EXTENSIONS, image_of};
use super::primitive::{LEVELS, LevelError, SURFACE, attributes_of};
use super::values::{index, plain};
use super::{Document, Fetched, Options, PrimitivePlan, Slice};
use crate::assets::{Attribute, MeshData, VertexLayout};

const FLOAT: u32 = 5126;
const DECODED: [&str; 3] = ["KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"];

/// An object whose values are not parsed.
#[derive(Default, Serialize, serde::Deserialize)]
struct Raw(BTreeMap<String, Box<RawValue>>);

impl Raw {
    fn get<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        self.0.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    fn set(&mut self, name: &str, value: impl Serialize) {
        self.0.insert(name.into(), to_raw_value(&value).expect("its keys are strings"));
    }

    fn edit<T: DeserializeOwned + Default + Serialize>(&mut self, name: &str, edit: impl FnOnce(&mut T)) {
        let mut value = self.get(name);
        edit(&mut value);
        self.set(name, value);
    }
}

/// What one or more primitives draw.
pub struct Geometry {
    /// Each mesh and primitive. The first gives it its label.
    pub users: Vec<(usize, usize)>,
    /// `None` if there is nothing to draw.
    pub plan: Result<Option<PrimitivePlan>>,
    /// The order of its triangles shows in the picture.
    pub is_blended: bool,
    /// The name and the components of each attribute of the plan.
    attributes: Vec<(String, usize)>,
}

/// Accessors, and the bytes that they are in.
#[derive(Default)]
pub struct Arrays {
    pub bytes: Vec<u8>,
    accessors: Vec<Value>,
}

/// A geometry's arrays, and how a primitive names them.
pub struct Built {
    pub arrays: Arrays,
    /// With the number of its morph target, for each array after the indices.
    names: Vec<(Option<u16>, String)>,
    mode: u32,
    surface: Value,
}

impl Arrays {
    fn add(&mut self, component: u32, normalized: bool, width: usize, count: usize, bytes: impl Iterator<Item = u8>) {
        let kind = match width {
            1 => "SCALAR".into(),
            2..=4 => format!("VEC{width}"),
            _ => format!("MAT{}", width.isqrt()),
        };
        let mut accessor =
            json!({"byteOffset": self.bytes.len(), "componentType": component, "count": count, "type": kind});
        if normalized {
            accessor["normalized"] = true.into();
        }
        self.accessors.push(accessor);
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    /// In the smallest type that holds them exactly.
    fn add_numbers(&mut self, width: usize, count: usize, numbers: impl Iterator<Item = f32> + Clone) {
        const INTEGERS: [(u32, usize, f32, f32); 4] =
            [(5121, 1, 0.0, 255.0), (5120, 1, -127.0, 127.0), (5123, 2, 0.0, 65535.0), (5122, 2, -32767.0, 32767.0)];
        for (component, size, least, most) in INTEGERS.into_iter().filter(|_| width <= 4) {
            for one in [1.0, most] {
                let stored = |number: f32| (number * one).round().clamp(least, most) as i32;
                if numbers.clone().all(|number| (stored(number) as f32 / one).to_bits() == number.to_bits()) {
                    let bytes = numbers.flat_map(|number| stored(number).to_le_bytes().into_iter().take(size));
                    return self.add(component, one > 1.0, width, count, bytes);
                }
            }
        }
        self.add(FLOAT, false, width, count, numbers.flat_map(f32::to_le_bytes));
    }
}

impl Geometry {
    /// `mesh` is what the plan has built, in any order of vertices.
    pub fn write(&self, mesh: &MeshData) -> Built {
        let mut arrays = Arrays::default();
        let count = mesh.vertex_count();
        let (component, size) = if count <= usize::from(u16::MAX) { (5123, 2) } else { (5125, 4) };
        let indices = mesh.indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(size));
        arrays.add(component, false, 1, mesh.indices.len(), indices);
        let made = [("TANGENT".to_owned(), 4)];
        let mut names = Vec::new();
        for ((attribute, values), (name, width)) in mesh.attributes.iter().zip(self.attributes.iter().chain(&made)) {
            arrays.add_numbers(*width, count, values.iter().flat_map(|value| value[..*width].iter().copied()));
            names.push(match *attribute {
                Attribute::MorphPosition(target) => (Some(target), "POSITION".into()),
                Attribute::MorphNormal(target) => (Some(target), "NORMAL".into()),
                Attribute::MorphTangent(target) => (Some(target), "TANGENT".into()),
                _ => (None, name.clone()),
            });
        }
        let mode = match mesh.topology {
            PrimitiveTopology::PointList => 0,
            PrimitiveTopology::LineList => 1,
            _ => 4,
        };
        let surface = mesh.surface();
        let bounds = surface.bounds;
        let densities = surface.uv_densities;
        let surface = json!({"min": bounds.min(), "max": bounds.max(), "area": surface.area, "uvDensities": densities});
        Built { arrays, names, mode, surface }
    }
}

/// The accessors of skins, animations and instances, by their numbers.
pub struct OtherAccessors(BTreeMap<usize, Accessor>);

impl OtherAccessors {
    pub fn slices(&self) -> Vec<Slice> {
        self.0.values().flat_map(Accessor::slices).cloned().collect()
    }

    pub fn bytes(&self) -> u64 {
        self.0.values().map(Accessor::float_bytes).sum()
    }

    pub fn write(&self, fetched: &Fetched) -> Result<Arrays> {
        let mut arrays = Arrays::default();
        for accessor in self.0.values() {
            arrays.add_numbers(accessor.width, accessor.count as usize, accessor.floats(fetched)?.iter().copied());
        }
        Ok(arrays)
    }
}

/// With every attribute, and with tangents where there are normals and a normal map.
pub fn geometries(document: &Document) -> Vec<Geometry> {
    let layout = &VertexLayout::new([(Attribute::Tangent, wgpu::VertexFormat::Float32x4)]);
    let mut all = Vec::new();
    let mut known = HashMap::new();
    for (mesh, json) in document.root.meshes.iter().enumerate() {
        for (primitive, json) in json.primitives.iter().enumerate() {
            let at = *known.entry(document.geometry(mesh, primitive)).or_insert_with(|| {
                let options = Options { layout, drawn: false, kept: true, unnamed: true };
                let own = attributes_of(json, options);
                let drawn = own.iter().any(|(attribute, ..)| *attribute == Attribute::Normal);
                let width = |accessor| Accessor::new(document, accessor).map_or(4, |it| it.width.min(4));
                let attributes = own.into_iter().map(|(_, accessor, name)| (name, width(accessor))).collect();
                let plan = document.plan(mesh, primitive, &Default::default(), Options { drawn, ..options });
                all.push(Geometry { users: Vec::new(), plan, is_blended: false, attributes });
                all.len() - 1
            });
            all[at].is_blended |= document.materials_of(json).iter().any(|it| it.alpha_mode == Valid(AlphaMode::Blend));
            all[at].users.push((mesh, primitive));
        }
    }
    all
}

pub fn other_accessors(document: &Document) -> Result<OtherAccessors> {
    let root = &document.root;
    let samplers = root.animations.iter().flat_map(|it| &it.samplers).flat_map(|it| [it.input, it.output]);
    let typed = root.skins.iter().filter_map(|skin| skin.inverse_bind_matrices).chain(samplers);
    let mut numbers: BTreeSet<_> = typed.map(|accessor| accessor.value()).collect();
    for node in root.nodes.iter().filter(|node| node.extensions.is_some()) {
        let attributes = &plain(&node.extensions)["EXT_mesh_gpu_instancing"]["attributes"];
        numbers.extend(attributes.as_object().into_iter().flat_map(Map::values).filter_map(index));
    }
    numbers.into_iter().map(|at| Ok((at, Accessor::new(document, at)?))).collect::<Result<_>>().map(OtherAccessors)
}

/// The new JSON, as its buffer is filled.
pub struct Rewrite {
    root: Raw,
    /// Each after its primitives.
    meshes: Vec<(Vec<Raw>, Raw)>,
    images: Vec<Raw>,
    /// `None` for a number that is free.
    accessors: Vec<Option<Value>>,
    next_free: usize,
    views: Vec<Value>,
    len: u64,
}

impl Rewrite {
    /// The buffer starts with `gap` bytes that nothing uses.
    pub fn new(document: &Document, text: &str, gap: u64) -> Result<Self> {
        let text = text.trim_end_matches('\0');
        let mut root: Raw = serde_json::from_str(text).map_err(|error| crate::json::syntax_error(&error))?;
        root.edit("extensionsRequired", |names: &mut Vec<String>| names.retain(|it| !DECODED.contains(&&**it)));
        // A build that reads fewer formats must choose the same image.
        root.edit("textures", |textures: &mut Vec<Raw>| {
            for (texture, image) in textures.iter_mut().zip(document.root.textures.iter().map(image_of)) {
                texture.edit("extensions", |all: &mut Raw| {
                    all.0.retain(|name, _| IMAGE_EXTENSIONS.iter().all(|it| it.0 != name))
                });
                if let Some(image) = image {
                    texture.set("source", image);
                }
            }
        });
        let meshes: Vec<_> = root.get::<Vec<Raw>>("meshes").into_iter().map(|it| (it.get("primitives"), it)).collect();
        let images: Vec<_> = root.get("images");
        let counts = meshes.iter().map(|(primitives, _): &(Vec<_>, _)| primitives.len());
        if !counts.eq(document.root.meshes.iter().map(|it| it.primitives.len()))
            || images.len() != document.image_count()
        {
            return Err(Error::invalid("its meshes or its images are not lists of objects"));
        }
        let accessors = vec![None; document.root.accessors.len()];
        Ok(Self { root, meshes, images, accessors, next_free: 0, views: Vec::new(), len: gap })
    }

    /// Returns where its bytes start in the buffer.
    fn add_view(&mut self, len: u64) -> u64 {
        let start = self.len.next_multiple_of(4);
        self.views.push(json!({"buffer": 0, "byteOffset": start, "byteLength": len}));
        self.len = start + len;
        start
    }

    fn put_accessor(&mut self, number: Option<usize>, accessor: &Value) -> usize {
        let free = |at: &usize| self.accessors.get(*at).is_none_or(Option::is_none);
        let at = number.or((self.next_free..).find(free).inspect(|&at| self.next_free = at)).expect("one is free");
        self.accessors.resize(self.accessors.len().max(at + 1), None);
        self.accessors[at].insert(accessor.clone())["bufferView"] = (self.views.len() - 1).into();
        at
    }

    /// It comes first, since these keep their numbers. Like the next two, it returns where the bytes start.
    pub fn add_others(&mut self, others: &OtherAccessors, arrays: &Arrays) -> u64 {
        let start = self.add_view(arrays.bytes.len() as u64);
        for (&at, accessor) in others.0.keys().zip(&arrays.accessors) {
            _ = self.put_accessor(Some(at), accessor);
        }
        start
    }

    /// The `indices`, `attributes` and `targets` of a primitive, and where the bytes start.
    fn add_arrays(&mut self, built: &Built, len: u64) -> (Value, u64) {
        let start = self.add_view(len);
        let numbers: Vec<_> = built.arrays.accessors.iter().map(|accessor| self.put_accessor(None, accessor)).collect();
        let mut attributes = Map::new();
        let mut targets = Vec::<Map<_, _>>::new();
        for ((target, name), &number) in built.names.iter().zip(&numbers[1..]) {
            targets.resize(targets.len().max(target.map_or(0, |target| usize::from(target) + 1)), Map::new());
            target
                .map_or(&mut attributes, |target| &mut targets[usize::from(target)])
                .insert(name.clone(), number.into());
        }
        (json!({"indices": numbers[0], "attributes": attributes, "targets": targets}), start)
    }

    /// The levels are finest first, and there are none if there is nothing to draw. Each comes with its error and with the
    /// length of its bytes, which it need not hold any more. Returns where those start, in rising order.
    pub fn add_geometry(&mut self, geometry: &Geometry, levels: &[(LevelError, &Built, u64)]) -> Vec<u64> {
        let (mut arrays, starts): (Vec<_>, _) =
            levels.iter().rev().map(|&(_, built, len)| self.add_arrays(built, len)).unzip();
        arrays.reverse();
        for (json, &(error, ..)) in arrays.iter_mut().zip(levels) {
            json["error"] = error.distance.into();
            json["changed"] = error.changed.into();
        }
        for &(mesh, primitive) in &geometry.users {
            let primitive = &mut self.meshes[mesh].0[primitive];
            let own = arrays.first().cloned().unwrap_or_else(|| json!({"attributes": {}}));
            let mut targets = own["targets"].as_array().cloned().unwrap_or_default();
            targets.resize(primitive.get::<Vec<Raw>>("targets").len(), json!({}));
            let mut extensions: Raw = primitive.get("extensions");
            extensions.0.retain(|name, _| !DECODED.contains(&&**name) && name != LEVELS);
            primitive.0.remove("indices");
            if let Some((_, built, _)) = levels.first() {
                primitive.set("indices", &own["indices"]);
                primitive.set("mode", built.mode);
                extensions.set(SURFACE, &built.surface);
            }
            if levels.len() > 1 {
                extensions.set(LEVELS, json!({"levels": arrays[1..]}));
            }
            primitive.set("attributes", &own["attributes"]);
            primitive.set("targets", targets);
            primitive.set("extensions", extensions);
        }
        starts
    }

    /// For an image that is no file of its own. It has no length if it could not be found.
    pub fn add_image(&mut self, index: usize, len: Option<u64>) -> u64 {
        self.images[index].0.retain(|name, _| !["uri", "bufferView", "mimeType"].contains(&&**name));
        len.inspect(|_| self.images[index].set("bufferView", self.views.len())).map_or(self.len, |it| self.add_view(it))
    }

    /// All that comes before the buffer.
    pub fn finish(self) -> Vec<u8> {
        let Self { mut root, meshes, images, accessors, views, len, .. } = self;
        let unused = || json!({"componentType": FLOAT, "count": 0, "type": "SCALAR"});
        let whole = |(primitives, mut mesh): (Vec<Raw>, Raw)| {
            mesh.set("primitives", primitives);
            mesh
        };
        root.set("meshes", meshes.into_iter().map(whole).collect::<Vec<_>>());
        root.set("images", images);
        root.set("accessors", accessors.into_iter().map(|it| it.unwrap_or_else(unused)).collect::<Vec<_>>());
        root.set("bufferViews", views);
        root.set("buffers", json!([{"byteLength": len}]));
        let mut text = serde_json::to_vec(&root).expect("its keys are strings");
        text.resize(text.len().next_multiple_of(4), b' ');
        // The reader goes by the JSON's own lengths, so a model may be longer than these can say.
        let word = |number: u64| u32::try_from(number).unwrap_or(u32::MAX).to_le_bytes();
        let [version, all, json, binary] = [2, 28 + text.len() as u64 + len, text.len() as u64, len].map(word);
        [&b"glTF"[..], &version, &all, &json, b"JSON", &text, &binary, b"BIN\0"].concat()
    }
}
