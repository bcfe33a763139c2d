use gltf::json;
use gltf::json::mesh::Mode;
use gltf::json::validation::Checked::Valid;
use wgpu::PrimitiveTopology;

use super::accessor::{Accessor, Fetched};
use super::{Document, Slice};
use crate::assets::{Attribute, MeshData, VertexLayout};
use crate::error::{Error, Result};
use crate::formats::tangents;
use crate::formats::vertices::{Counts, complete_normals, needs_flat_normals};

/// How to build one primitive from the file's buffers, without the JSON.
#[derive(Clone, Debug)]
pub(crate) struct PrimitivePlan {
    mode: Mode,
    /// Those that the layout needs; positions come first.
    attributes: Vec<(Attribute, Accessor)>,
    indices: Option<Accessor>,
    /// The UV set to make tangents for, if they are missing and needed.
    tangent_uvs: Option<u8>,
}

/// A primitive as the JSON has it.
pub(crate) struct JsonPrimitive<'a>(&'a json::mesh::Primitive);

impl JsonPrimitive<'_> {
    pub fn material(&self) -> Option<usize> {
        self.0.material.map(|index| index.value())
    }

    pub fn topology(&self) -> PrimitiveTopology {
        topology(if let Valid(mode) = self.0.mode { mode } else { Mode::Triangles })
    }

    /// Equal for primitives that have the same geometry, whatever their materials.
    pub fn geometry(&self) -> (u32, Option<usize>, Vec<(String, usize)>) {
        let mode = if let Valid(mode) = self.0.mode { mode as u32 } else { 0 };
        let attributes = self.0.attributes.iter().map(|(semantic, index)| (semantic.to_string(), index.value()));
        (mode, self.0.indices.map(|index| index.value()), attributes.collect())
    }

    fn accessor(&self, attribute: Attribute) -> Option<usize> {
        let name = attribute.to_string();
        self.0.attributes.iter().find(|(semantic, _)| semantic.to_string() == name).map(|(_, index)| index.value())
    }
}

fn topology(mode: Mode) -> PrimitiveTopology {
    match mode {
        Mode::Points => PrimitiveTopology::PointList,
        Mode::Lines | Mode::LineLoop | Mode::LineStrip => PrimitiveTopology::LineList,
        Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan => PrimitiveTopology::TriangleList,
    }
}

impl Document {
    /// Each mesh's name and primitives.
    pub fn meshes(&self) -> impl Iterator<Item = (Option<String>, impl Iterator<Item = JsonPrimitive<'_>>)> {
        self.root.meshes.iter().map(|mesh| (mesh.name.clone(), mesh.primitives.iter().map(JsonPrimitive)))
    }

    /// `None` for a primitive with nothing to draw. `normal_uvs` is the UV set of its normal map, if it has one.
    pub fn plan(
        &self,
        primitive: &JsonPrimitive,
        layout: &VertexLayout,
        normal_uvs: Option<u8>,
    ) -> Result<Option<PrimitivePlan>> {
        let Valid(mode) = primitive.0.mode else { return Err(Error::invalid("it has an unknown mode")) };
        if primitive.accessor(Attribute::Position).is_none() {
            return Ok(None);
        }
        let lacks_tangents = layout.generates(Attribute::Tangent) && primitive.accessor(Attribute::Tangent).is_none();
        let tangent_uvs = normal_uvs.filter(|_| lacks_tangents && topology(mode) == PrimitiveTopology::TriangleList);
        let for_tangents = tangent_uvs.into_iter().flat_map(|set| [Attribute::Normal, Attribute::TexCoord(set)]);
        let mut attributes: Vec<(Attribute, Accessor)> = Vec::new();
        // The first UV set is read in any case, since demand is worked out from it.
        for meaning in
            [Attribute::Position, Attribute::TexCoord(0)].into_iter().chain(layout.meanings()).chain(for_tangents)
        {
            if let Some(index) =
                primitive.accessor(meaning).filter(|_| attributes.iter().all(|(known, _)| *known != meaning))
            {
                attributes.push((meaning, self.accessor(index)?));
            }
        }
        let indices = primitive.0.indices.map(|index| self.accessor(index.value())).transpose()?;
        let plan = PrimitivePlan { mode, attributes, indices, tangent_uvs };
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

    /// The size of the mesh, and whether that is exact. Making tangents may split any vertex, or none.
    pub fn counts(&self, layout: &VertexLayout) -> (Counts, bool) {
        let has_normals = self.attributes.iter().any(|(meaning, _)| *meaning == Attribute::Normal);
        let indices = self.list_len() as u32;
        let vertices = match self.attributes[0].1.count {
            count if self.tangent_uvs.is_some() => count.max(indices),
            _ if needs_flat_normals(layout, topology(self.mode), has_normals) => indices,
            count => count,
        };
        (Counts { vertices, indices }, self.tangent_uvs.is_none())
    }

    /// The most that the built mesh takes: its attributes, and normals and tangents if they are made.
    pub fn host_bytes(&self, layout: &VertexLayout) -> u64 {
        let (counts, _) = self.counts(layout);
        u64::from(counts.vertices) * 16 * (self.attributes.len() as u64 + 2) + u64::from(counts.indices) * 4
    }

    /// What [`build`](Self::build) needs at most, the mesh included.
    pub fn scratch_bytes(&self, layout: &VertexLayout) -> u64 {
        let (counts, _) = self.counts(layout);
        let vertices = self.attributes.iter().map(|(_, accessor)| accessor.count).fold(counts.vertices, u32::max);
        let for_each_index = if self.tangent_uvs.is_some() { 160 } else { 12 };
        let stated_indices = self.indices.as_ref().map_or(0, |indices| indices.count);
        u64::from(vertices) * 16 * (self.attributes.len() as u64 + 2)
            + u64::from(counts.indices.max(stated_indices)) * for_each_index
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.attributes.iter().map(|(_, accessor)| accessor).chain(&self.indices).flat_map(Accessor::slices)
    }

    /// A valid mesh, with the normals and tangents that the layout needs.
    pub fn build(&self, fetched: Fetched<'_, '_>, layout: &VertexLayout) -> Result<MeshData> {
        let read = |(meaning, accessor): &(Attribute, Accessor)| {
            Ok((*meaning, accessor.vectors(fetched, meaning.usual_default())?))
        };
        let attributes = self.attributes.iter().map(read).collect::<Result<_>>()?;
        let order = match &self.indices {
            Some(indices) => indices.integers(fetched)?,
            None => (0..self.attributes[0].1.count).collect(),
        };
        let mut mesh = MeshData::of(topology(self.mode), attributes, self.as_list(order));
        mesh.validate()?;
        complete_normals(&mut mesh, layout);
        if let Some(set) = self.tangent_uvs {
            tangents::generate(&mut mesh, set);
        }
        Ok(mesh)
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
