use std::borrow::Cow;

use gltf_json as json;
use gltf_json::mesh::{Mode, Semantic};
use gltf_json::validation::Checked::Valid;
use resident_core::error::{Error, Result};
use wgpu::PrimitiveTopology;

use super::accessor::{Accessor, Fetched};
use super::morph::{self, Weights};
use super::values::{extras, index, items, number, numbers, plain};
use super::{Document, Slice};
use crate::assets::{Attribute, Bounds, MeshData, ModelMesh, Primitive, Surface, VertexLayout};
use crate::vertices::{self, Counts, Values};
use crate::{mesh_facts, tangents};

/// What is wanted of a primitive.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub layout: &'a VertexLayout,
    /// It gets the normals and tangents that the layout needs.
    pub drawn: bool,
    /// It gets every attribute that it has.
    pub kept: bool,
    /// That includes the custom ones which the layout does not name. They all become `Custom("")`.
    pub unnamed: bool,
}

/// The extension in which the cooker keeps a primitive's bounds, area and UV densities.
pub(super) const SURFACE: &str = "RESIDENT_surface";

/// The one in which it keeps the levels of detail: primitives, each with an `error`, and with `changed`.
pub(super) const LEVELS: &str = "RESIDENT_levels";

/// How a level of detail differs.
#[derive(Clone, Copy, Debug, Default)]
pub struct LevelError {
    /// From the whole mesh, at most, as a share of its diagonal.
    pub distance: f32,
    /// The share of the surface that looks different than in the level before. It is negative if that is not known.
    pub changed: f32,
}

fn surface(json: &serde_json::Value) -> Option<Surface> {
    let [min, max] = ["min", "max"].map(|it| numbers(&json[it], [f32::NAN; 3]));
    let area = number(&json["area"], -1.0);
    let uv_densities =
        numbers(&json["uvDensities"], [0.0; Surface::UV_SETS]).map(|it| it.is_normal().then_some(it.abs()));
    let is_sound = area >= 0.0 && min.iter().chain(&max).chain([&area]).all(|it| it.is_finite());
    is_sound.then(|| Surface { bounds: Bounds::new(min, max), area, uv_densities })
}

/// How to build one primitive from the file's buffers, without the JSON.
#[derive(Clone, Debug)]
pub struct PrimitivePlan {
    mode: Mode,
    /// Positions come first. Each has its number in the Draco data, if it is there.
    attributes: Vec<(Attribute, Accessor, Option<u32>)>,
    indices: Option<Accessor>,
    draco: Option<Slice>,
    flat_normals: bool,
    /// The UV set to make tangents for, if they are missing and needed.
    tangent_uvs: Option<u8>,
    weights: Weights,
    /// The first, and those that its materials use.
    uv_sets: Vec<u8>,
    surface: Option<Surface>,
}

/// Each attribute that a primitive has, with its accessor and its name. Custom ones are those that are wished for.
pub(super) fn attributes_of(json: &json::mesh::Primitive, options: Options) -> Vec<(Attribute, usize, String)> {
    let own = json.attributes.iter().filter_map(|(semantic, accessor)| {
        let (Valid(known), name) = (semantic, semantic.to_string()) else { return None };
        let attribute = match *known {
            Semantic::Positions => Attribute::Position,
            Semantic::Normals => Attribute::Normal,
            Semantic::Tangents => Attribute::Tangent,
            Semantic::TexCoords(set) => Attribute::TexCoord(set.try_into().ok()?),
            Semantic::Colors(set) => Attribute::Color(set.try_into().ok()?),
            Semantic::Joints(set) => Attribute::Joints(set.try_into().ok()?),
            Semantic::Weights(set) => Attribute::Weights(set.try_into().ok()?),
            Semantic::Extras(_) if options.unnamed => Attribute::Custom(""),
            Semantic::Extras(_) => {
                options.layout.attributes().find(|it| matches!(it, Attribute::Custom(custom) if *custom == name))?
            }
        };
        Some((attribute, accessor.value(), name))
    });
    let morphs = (0..u16::MAX).zip(json.targets.iter().flatten()).flat_map(|(number, target)| {
        let kinds = [Attribute::MorphPosition, Attribute::MorphNormal, Attribute::MorphTangent];
        let accessors = kinds.into_iter().zip([target.positions, target.normals, target.tangents]);
        accessors.filter_map(move |(kind, accessor)| Some((kind(number), accessor?.value(), String::new())))
    });
    let mut attributes: Vec<_> = own.chain(morphs).collect();
    // Tangents mean nothing without the normals that they were made for.
    if attributes.iter().all(|(attribute, ..)| *attribute != Attribute::Normal) {
        attributes.retain(|(attribute, ..)| !matches!(attribute, Attribute::Tangent | Attribute::MorphTangent(_)));
    }
    attributes.sort_by_key(|(attribute, ..)| *attribute != Attribute::Position);
    attributes
}

fn topology(mode: Mode) -> PrimitiveTopology {
    match mode {
        Mode::Points => PrimitiveTopology::PointList,
        Mode::Lines | Mode::LineLoop | Mode::LineStrip => PrimitiveTopology::LineList,
        Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan => PrimitiveTopology::TriangleList,
    }
}

impl Document {
    /// Each mesh, without the handles. A primitive that names no material has the one after the file's.
    pub fn meshes(&self, warn: &mut dyn FnMut(String)) -> Vec<ModelMesh> {
        let in_file = self.root.materials.len();
        let mut primitive = |json: &json::mesh::Primitive| {
            let material = json.material.map_or(in_file, |index| index.value());
            if json.material.is_some() && material >= in_file {
                warn(format!("a primitive names material {material} of {in_file}, and gets the default"));
            }
            let extensions = plain(&json.extensions);
            let mappings = items(&extensions["KHR_materials_variants"]["mappings"]).iter().flat_map(|mapping| {
                let material = index(&mapping["material"]).filter(|&material| material < in_file);
                items(&mapping["variants"]).iter().filter_map(move |variant| index(variant).zip(material))
            });
            Primitive {
                material: material.min(in_file),
                variants: mappings.collect(),
                topology: topology(if let Valid(mode) = json.mode { mode } else { Mode::Triangles }),
                morph_targets: json.targets.as_ref().map_or(0, Vec::len),
                extras: extras(&json.extras),
                ..Primitive::default()
            }
        };
        let mesh = |json: &json::Mesh| ModelMesh {
            name: json.name.clone(),
            primitives: json.primitives.iter().map(&mut primitive).collect(),
            extras: extras(&json.extras),
        };
        self.root.meshes.iter().map(mesh).collect()
    }

    /// Equal for primitives that have the same geometry, whatever their materials.
    pub fn geometry(&self, mesh: usize, primitive: usize) -> String {
        let json = &self.root.meshes[mesh].primitives[primitive];
        let draco = &plain(&json.extensions)["KHR_draco_mesh_compression"];
        format!(
            "{:?} {draco}",
            (json.mode, json.indices, &json.attributes, &json.targets, self.normal_uvs(json), self.uv_sets(json))
        )
    }

    /// A primitive's own, and those of its variants.
    pub(super) fn materials_of(&self, json: &json::mesh::Primitive) -> Vec<&json::Material> {
        let extensions = plain(&json.extensions);
        let variants =
            items(&extensions["KHR_materials_variants"]["mappings"]).iter().filter_map(|it| index(&it["material"]));
        let numbers = json.material.map(|it| it.value()).into_iter().chain(variants);
        numbers.filter_map(|number| self.root.materials.get(number)).collect()
    }

    /// The first, and those that a primitive's materials use.
    pub(super) fn uv_sets(&self, json: &json::mesh::Primitive) -> Vec<u8> {
        let mut sets = vec![0];
        if json.attributes.keys().any(|it| matches!(it, Valid(Semantic::TexCoords(1..)))) {
            for material in self.materials_of(json) {
                super::material::add_uv_sets(&plain(material), &mut sets);
            }
        }
        sets.sort_unstable();
        sets.dedup();
        sets
    }

    /// Whether a skin or an animation may change the shape of a mesh.
    pub fn is_deformed(&self, mesh: usize) -> bool {
        self.root.meshes[mesh].primitives.iter().any(|json| {
            let is_skinned = json.attributes.contains_key(&Valid(Semantic::Joints(0))) && !self.root.skins.is_empty();
            is_skinned || (json.targets.as_ref().is_some_and(|it| !it.is_empty()) && !self.root.animations.is_empty())
        })
    }

    /// The UV set of a primitive's normal map, if it or one of its variants has one.
    fn normal_uvs(&self, json: &json::mesh::Primitive) -> Option<u8> {
        let normal_map = self.materials_of(json).into_iter().find_map(|material| material.normal_texture.as_ref())?;
        Some(super::material::uv_set(&plain(normal_map)))
    }

    /// `None` for a primitive with nothing to draw.
    pub fn plan(
        &self,
        mesh: usize,
        primitive: usize,
        weights: &Weights,
        options: Options,
    ) -> Result<Option<PrimitivePlan>> {
        self.plan_of(&self.root.meshes[mesh].primitives[primitive], weights, options)
    }

    /// Its levels of detail, finest first, each with its error. They end before the first that makes no sense.
    pub fn levels(&self, mesh: usize, primitive: usize, options: Options) -> Vec<(LevelError, PrimitivePlan)> {
        let own = &self.root.meshes[mesh].primitives[primitive];
        let extensions = plain(&own.extensions);
        let level = |json: &serde_json::Value| {
            let level = json::mesh::Primitive { material: own.material, ..serde_json::from_value(json.clone()).ok()? };
            let plan = PrimitivePlan {
                surface: surface(&extensions[SURFACE]),
                ..self.plan_of(&level, &Weights::default(), options).ok()??
            };
            Some((LevelError { distance: number(&json["error"], -1.0), changed: number(&json["changed"], -1.0) }, plan))
        };
        items(&extensions[LEVELS]["levels"]).iter().map_while(level).collect()
    }

    fn plan_of(
        &self,
        json: &json::mesh::Primitive,
        weights: &Weights,
        options: Options,
    ) -> Result<Option<PrimitivePlan>> {
        let layout = options.layout;
        let Valid(mode) = json.mode else { return Err(Error::invalid("it has an unknown mode")) };
        let all = attributes_of(json, options);
        let has = |wanted| all.iter().any(|(attribute, ..)| *attribute == wanted);
        if !has(Attribute::Position) {
            return Ok(None);
        }
        let lacks =
            |it| options.drawn && layout.generates(it) && !has(it) && topology(mode) == PrimitiveTopology::TriangleList;
        let tangent_uvs =
            self.normal_uvs(json).filter(|&set| lacks(Attribute::Tangent) && has(Attribute::TexCoord(set)));
        let flat_normals = lacks(Attribute::Normal) || (tangent_uvs.is_some() && !has(Attribute::Normal));
        let uv_sets = self.uv_sets(json);
        let for_demand = all.iter().map(|(attribute, ..)| *attribute).filter(|&it| mesh_facts::needs(it, &uv_sets));
        let for_tangents = tangent_uvs.into_iter().flat_map(|set| [Attribute::Normal, Attribute::TexCoord(set)]);
        let for_normals = layout.attributes().filter(|_| flat_normals).filter_map(|attribute| match attribute {
            Attribute::MorphNormal(target) => Some(Attribute::MorphPosition(target)),
            _ => None,
        });
        let wanted: Vec<_> = for_demand.chain(layout.attributes()).chain(for_normals).chain(for_tangents).collect();

        let extensions = plain(&json.extensions);
        let draco = extensions.get("KHR_draco_mesh_compression").filter(|_| cfg!(feature = "draco"));
        let attributes = all
            .iter()
            .filter(|(attribute, ..)| options.kept || wanted.contains(attribute) || weights.moves_by(*attribute))
            .map(|(attribute, accessor, name)| {
                Ok((
                    *attribute,
                    Accessor::new(self, *accessor)?,
                    draco.and_then(|draco| index(&draco["attributes"][name])).map(|id| id as u32),
                ))
            });
        let plan = PrimitivePlan {
            mode: if draco.is_some() && mode == Mode::TriangleStrip { Mode::Triangles } else { mode },
            attributes: attributes.collect::<Result<_>>()?,
            indices: json.indices.map(|index| Accessor::new(self, index.value())).transpose()?,
            draco: draco
                .map(|draco| self.view(index(&draco["bufferView"]).unwrap_or(usize::MAX)))
                .transpose()?
                .map(|(slice, _)| slice),
            flat_normals,
            tangent_uvs,
            weights: weights.clone(),
            uv_sets,
            surface: surface(&extensions[SURFACE]).filter(|_| weights.is_empty()),
        };
        match plan.list_len() {
            0 => Ok(None),
            len if len > u32::MAX.into() => Err(Error::unsupported("it has over 2^32 indices")),
            _ => Ok(Some(plan)),
        }
    }
}

impl PrimitivePlan {
    /// The number of indices once it is a list.
    fn list_len(&self) -> u64 {
        let count = u64::from(self.indices.as_ref().unwrap_or(&self.attributes[0].1).count);
        match self.mode {
            Mode::Points => count,
            Mode::Lines => count - count % 2,
            Mode::LineLoop if count > 1 => count * 2,
            Mode::LineLoop | Mode::LineStrip => count.saturating_sub(1) * 2,
            Mode::Triangles => count - count % 3,
            Mode::TriangleStrip | Mode::TriangleFan => count.saturating_sub(2) * 3,
        }
    }

    pub fn topology(&self) -> PrimitiveTopology {
        topology(self.mode)
    }

    /// The numbers of vertices and indices, if they are known. Making tangents may split any vertex, or none.
    pub fn counts(&self) -> Option<(u32, u32)> {
        let indices = self.list_len() as u32;
        let vertices = if self.flat_normals { indices } else { self.attributes[0].1.count };
        (self.tangent_uvs.is_none() && self.draco.is_none()).then_some((vertices, indices))
    }

    /// The size that the file states, before any vertex is split.
    pub fn stated_counts(&self) -> Counts {
        Counts { vertices: self.attributes[0].1.count, indices: self.list_len() as u32 }
    }

    /// The most that any attribute, or the indices, may come to.
    fn most(&self) -> [u32; 2] {
        let stated = self.indices.as_ref().map_or(0, |indices| indices.count);
        // Draco turns a strip into a list by itself.
        let indices = if self.draco.is_some() { stated.saturating_mul(3) } else { stated }.max(self.list_len() as u32);
        let splits = self.flat_normals || self.tangent_uvs.is_some() || self.draco.is_some();
        let vertices = self.attributes.iter().map(|(_, accessor, _)| accessor.count).max().unwrap_or(0);
        [if splits { vertices.max(stated).max(self.list_len() as u32) } else { vertices }, indices]
    }

    /// What [`build`](Self::build) needs at most, the mesh included.
    pub fn scratch_bytes(&self) -> u64 {
        let [vertices, indices] = self.most().map(u64::from);
        let for_each_index = if self.tangent_uvs.is_some() {
            160
        } else if self.draco.is_some() {
            40
        } else {
            12
        };
        let is_morphed = self.attributes.iter().any(|(attribute, ..)| attribute.morph_target().is_some());
        // Flat normals add to each target, and the bounds are found from a copy.
        let copies = 1 + u64::from(is_morphed && self.flat_normals) + u64::from(!self.weights.left.is_empty());
        vertices * 16 * (copies * self.attributes.len() as u64 + 2) + indices * for_each_index
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        let plain = self.attributes.iter().filter(|(.., id)| id.is_none()).map(|(_, accessor, _)| accessor);
        plain
            .chain(self.indices.as_ref().filter(|_| self.draco.is_none()))
            .flat_map(Accessor::slices)
            .chain(&self.draco)
    }

    /// The size of a cooked mesh that needs nothing more than to be [packed](Self::pack).
    pub fn ready_counts(&self) -> Option<Counts> {
        let (vertices, indices) = self.counts()?;
        let is_ready = self.surface.is_some()
            && !self.flat_normals
            && matches!(self.mode, Mode::Points | Mode::Lines | Mode::Triangles)
            && self.indices.as_ref().is_some_and(Accessor::is_plain)
            && self.attributes.iter().all(|(_, accessor, _)| accessor.is_plain() && accessor.count == vertices);
        is_ready.then_some(Counts { vertices, indices })
    }

    fn attributes_for_demand(&self) -> impl Iterator<Item = &(Attribute, Accessor, Option<u32>)> {
        let is_needed =
            |attribute| mesh_facts::needs(attribute, &self.uv_sets) || matches!(attribute, Attribute::MorphPosition(_));
        self.attributes.iter().filter(move |(attribute, ..)| is_needed(*attribute))
    }

    /// What [`pack`](Self::pack) needs at most, the mesh included.
    pub fn bytes_to_pack(&self, counts: Counts, layout: &VertexLayout) -> u64 {
        let for_demand = 16 * u64::from(counts.vertices) * self.attributes_for_demand().count() as u64;
        counts.bytes(layout).iter().sum::<u64>() + for_demand + 4 * u64::from(counts.indices)
    }

    /// Such a mesh, straight in the host's layout.
    pub fn pack(&self, fetched: &Fetched, counts: Counts, layout: &VertexLayout) -> Result<MeshData> {
        let values = |meaning: Attribute, range| {
            let (_, accessor, _) = self.attributes.iter().find(|(own, ..)| *own == meaning)?;
            Some(Values::Floats(accessor.some_vectors(fetched, meaning.usual_default(), range).into()))
        };
        let indices = |range| Cow::from(self.indices.as_ref().expect("it is ready").some_integers(fetched, range));
        let packed = vertices::pack_from(counts, layout, values, indices)?;
        let all = 0..counts.vertices as usize;
        let for_demand = self.attributes_for_demand().map(|(meaning, accessor, _)| {
            (*meaning, accessor.some_vectors(fetched, meaning.usual_default(), all.clone()))
        });
        let mut mesh =
            MeshData::of(self.topology(), for_demand.collect(), indices(0..counts.indices as usize).into_owned());
        mesh.packed = Some(([counts.vertices, counts.indices], packed));
        mesh.surface = self.surface;
        Ok(mesh)
    }

    /// A valid mesh, with the normals and tangents that were wished for.
    pub fn build(&self, fetched: &Fetched) -> Result<MeshData> {
        let mut mesh = self.read(fetched)?;
        mesh.validate()?;
        let mut surface = self.surface;
        if !self.weights.is_empty() {
            morph::apply(&mut mesh, &self.weights.applied);
            let mut at_rest = Cow::Borrowed(&mesh);
            if !self.weights.left.is_empty() {
                morph::apply(at_rest.to_mut(), &self.weights.left);
            }
            at_rest.validate()?;
            surface = Some(at_rest.surface());
        }
        if self.flat_normals {
            vertices::flatten(&mut mesh);
        }
        if let Some(set) = self.tangent_uvs {
            tangents::generate(&mut mesh, set);
        }
        mesh.surface = surface;
        mesh.sampled_uv_sets = Some(self.uv_sets.clone());
        Ok(mesh)
    }

    fn read(&self, fetched: &Fetched) -> Result<MeshData> {
        #[cfg(feature = "draco")]
        if let Some(slice) = &self.draco {
            let [vertices, indices] = self.most();
            let draco =
                super::draco::Decoded::new(&fetched[slice], vertices, indices, self.scratch_bytes() + (1 << 20))?;
            let read = |(meaning, accessor, id): &(Attribute, Accessor, Option<u32>)| match id {
                Some(id) => Ok((*meaning, draco.vectors(*id, accessor, meaning.usual_default())?)),
                None => Ok((*meaning, accessor.vectors(fetched, meaning.usual_default())?)),
            };
            let attributes: Vec<_> = self.attributes.iter().map(read).collect::<Result<_>>()?;
            let order =
                if self.mode == Mode::Points { (0..attributes[0].1.len() as u32).collect() } else { draco.indices() };
            return Ok(MeshData::of(self.topology(), attributes, order));
        }
        let read = |(meaning, accessor, _): &(Attribute, Accessor, _)| {
            Ok((*meaning, accessor.vectors(fetched, meaning.usual_default())?))
        };
        let attributes = self.attributes.iter().map(read).collect::<Result<_>>()?;
        let order = match &self.indices {
            Some(indices) => indices.integers(fetched)?,
            None => (0..self.attributes[0].1.count).collect(),
        };
        Ok(MeshData::of(self.topology(), attributes, self.as_list(order)))
    }

    fn as_list(&self, mut order: Vec<u32>) -> Vec<u32> {
        let triples = || order.windows(3).enumerate();
        match self.mode {
            Mode::Points | Mode::Lines | Mode::Triangles => {
                order.truncate(self.list_len() as usize);
                order
            }
            Mode::LineStrip => order.windows(2).flatten().copied().collect(),
            Mode::LineLoop => order.windows(2).flatten().copied().chain([order[order.len() - 1], order[0]]).collect(),
            Mode::TriangleStrip => triples().flat_map(|(i, v)| [v[0], v[1 + i % 2], v[2 - i % 2]]).collect(),
            Mode::TriangleFan => triples().flat_map(|(_, v)| [v[1], v[2], order[0]]).collect(),
        }
    }
}
