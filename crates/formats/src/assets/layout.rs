use std::fmt;

use resident_core::units::Bytes;
use wgpu::{BufferUsages, IndexFormat, VertexAttribute, VertexFormat};

/// A value that every vertex has, named as in glTF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attribute {
    /// `POSITION`.
    Position,
    /// `NORMAL`. Where a mesh has none, its triangles get flat ones.
    Normal,
    /// `TANGENT`. Where a mesh with a normal map has none, it gets MikkTSpace's.
    Tangent,
    /// `TEXCOORD_n`. Zero where a mesh has none.
    TexCoord(u8),
    /// `COLOR_n`. White where a mesh has none.
    Color(u8),
    /// `JOINTS_n`. Zero where a mesh has none.
    Joints(u8),
    /// `WEIGHTS_n`. Zero where a mesh has none.
    Weights(u8),
    /// How far morph target `n` moves `POSITION`. Zero where a mesh has none, as the next two are. A target that
    /// the layout does not name is applied to the vertices with its default weight, unless the mesh has a copy on the host.
    MorphPosition(u16),
    /// How far it moves `NORMAL`. Flat normals get one that keeps them flat.
    MorphNormal(u16),
    /// How far it moves `TANGENT`.
    MorphTangent(u16),
    /// One of the host's own, by its name in the file: `Custom("_WIND")`. A mesh that has none is refused, unless the
    /// layout has a [default](VertexLayout::default_value) for it.
    Custom(&'static str),
}

impl Attribute {
    #[doc(hidden)]
    pub fn usual_default(self) -> [f32; 4] {
        match self {
            Self::Position => [0.0, 0.0, 0.0, 1.0],
            Self::Normal => [0.0, 0.0, 1.0, 0.0],
            Self::Tangent => [1.0, 0.0, 0.0, 1.0],
            Self::Color(_) => [1.0; 4],
            _ => [0.0; 4],
        }
    }

    /// For one of a morph target: its number, and the attribute that it moves.
    #[doc(hidden)]
    pub fn morph_target(self) -> Option<(u16, Self)> {
        match self {
            Self::MorphPosition(target) => Some((target, Self::Position)),
            Self::MorphNormal(target) => Some((target, Self::Normal)),
            Self::MorphTangent(target) => Some((target, Self::Tangent)),
            _ => None,
        }
    }

    /// Fills a value up to four components.
    #[doc(hidden)]
    pub fn widen<const N: usize>(self, value: [f32; N]) -> [f32; 4] {
        let default = self.usual_default();
        std::array::from_fn(|index| value.get(index).copied().unwrap_or(default[index]))
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Position => f.write_str("POSITION"),
            Self::Normal => f.write_str("NORMAL"),
            Self::Tangent => f.write_str("TANGENT"),
            Self::TexCoord(set) => write!(f, "TEXCOORD_{set}"),
            Self::Color(set) => write!(f, "COLOR_{set}"),
            Self::Joints(set) => write!(f, "JOINTS_{set}"),
            Self::Weights(set) => write!(f, "WEIGHTS_{set}"),
            Self::MorphPosition(target) => write!(f, "POSITION of target {target}"),
            Self::MorphNormal(target) => write!(f, "NORMAL of target {target}"),
            Self::MorphTangent(target) => write!(f, "TANGENT of target {target}"),
            Self::Custom(name) => f.write_str(name),
        }
    }
}

/// The vertices that the host's shaders take. Every mesh is converted to it, on a worker.
///
/// Attributes are interleaved and get shader locations in the order given. The default is position, normal and the
/// first texture coordinates, all as `f32`, with 32-bit indices.
///
/// ```
/// # mod resident { pub use {resident_formats::assets::*, wgpu}; }
/// use resident::wgpu::VertexFormat::{Float32x2, Float32x3, Snorm16x4};
/// use resident::{Attribute, VertexLayout};
///
/// let layout = VertexLayout::new([
///     (Attribute::Position, Float32x3),
///     (Attribute::Normal, Snorm16x4),
///     (Attribute::TexCoord(0), Float32x2),
/// ]);
/// assert_eq!(layout.buffers()[0].as_ref().unwrap().array_stride, 28);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VertexLayout {
    #[doc(hidden)]
    pub streams: Vec<Stream>,
    /// With the bits of their values.
    defaults: Vec<(Attribute, [u32; 4])>,
    #[doc(hidden)]
    pub index_format: IndexFormat,
    #[doc(hidden)]
    pub usages: BufferUsages,
    /// The first sizes of the vertex buffer and the index buffer, if there is to be only one of each.
    #[doc(hidden)]
    pub single_arena: Option<[Bytes; 2]>,
}

/// The attributes that share one vertex buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub stride: u64,
    pub meanings: Vec<Attribute>,
    pub attributes: Vec<VertexAttribute>,
}

impl Default for VertexLayout {
    fn default() -> Self {
        Self::new([
            (Attribute::Position, VertexFormat::Float32x3),
            (Attribute::Normal, VertexFormat::Float32x3),
            (Attribute::TexCoord(0), VertexFormat::Float32x2),
        ])
    }
}

impl VertexLayout {
    /// A layout of interleaved `attributes`.
    pub fn new(attributes: impl IntoIterator<Item = (Attribute, VertexFormat)>) -> Self {
        let streams = Vec::new();
        let defaults = Vec::new();
        let usages = BufferUsages::empty();
        Self { streams, defaults, index_format: IndexFormat::Uint32, usages, single_arena: None }.stream(attributes)
    }

    /// Adds another vertex buffer. Its shader locations follow on from the last one's.
    #[must_use]
    pub fn stream(mut self, attributes: impl IntoIterator<Item = (Attribute, VertexFormat)>) -> Self {
        let mut stream = Stream { stride: 0, meanings: Vec::new(), attributes: Vec::new() };
        for (shader_location, (meaning, format)) in (self.attributes().count() as u32..).zip(attributes) {
            let offset = stream.stride.next_multiple_of(format.size().min(4));
            stream.meanings.push(meaning);
            stream.attributes.push(VertexAttribute { format, offset, shader_location });
            stream.stride = offset + format.size();
        }
        stream.stride = stream.stride.next_multiple_of(wgpu::VERTEX_ALIGNMENT);
        self.streams.push(stream);
        self
    }

    /// The value for meshes that lack `attribute`. With one for normals or tangents, those are not generated.
    #[must_use]
    pub fn default_value<const N: usize>(mut self, attribute: Attribute, value: [f32; N]) -> Self {
        self.defaults.insert(0, (attribute, attribute.widen(value).map(f32::to_bits)));
        self
    }

    /// The format of all indices. With 16 bits, a mesh of more than 65,535 vertices is refused.
    #[must_use]
    pub fn index_format(mut self, format: IndexFormat) -> Self {
        self.index_format = format;
        self
    }

    /// Usages for the vertex and index buffers besides their own, such as `STORAGE` for vertex pulling.
    #[must_use]
    pub fn usages(mut self, usages: BufferUsages) -> Self {
        self.usages = usages;
        self
    }

    /// Keeps all meshes, the fallbacks too, in one vertex buffer and one index buffer, which start with these sizes.
    ///
    /// When they are full, every mesh moves to larger ones. The budget must hold the old and the new for that.
    #[must_use]
    pub fn single_arena(mut self, vertices: Bytes, indices: Bytes) -> Self {
        self.single_arena = Some([vertices, indices]);
        self
    }

    /// What [`wgpu::VertexState::buffers`] takes.
    pub fn buffers(&self) -> Vec<Option<wgpu::VertexBufferLayout<'_>>> {
        let step_mode = wgpu::VertexStepMode::Vertex;
        self.streams
            .iter()
            .map(|s| Some(wgpu::VertexBufferLayout { array_stride: s.stride, step_mode, attributes: &s.attributes }))
            .collect()
    }

    /// Its attributes, in the order of their shader locations.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute> + '_ {
        self.streams.iter().flat_map(|stream| stream.meanings.iter().copied())
    }

    #[doc(hidden)]
    pub fn own_default(&self, attribute: Attribute) -> Option<[f32; 4]> {
        self.defaults.iter().find(|(meaning, _)| *meaning == attribute).map(|&(_, bits)| bits.map(f32::from_bits))
    }

    /// Whether normals or tangents must be made for a mesh that lacks them.
    pub fn generates(&self, attribute: Attribute) -> bool {
        self.attributes().any(|meaning| meaning == attribute) && self.own_default(attribute).is_none()
    }

    /// The bytes of one vertex in all streams.
    #[doc(hidden)]
    pub fn vertex_bytes(&self) -> u64 {
        self.streams.iter().map(|stream| stream.stride).sum()
    }
}
