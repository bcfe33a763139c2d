//! Writes meshes in the host's vertex layout.

use wgpu::{PrimitiveTopology, VertexFormat};

use crate::assets::{Attribute, MeshData, VertexLayout};
use crate::error::{Error, Result};

/// How one component of a vertex format is stored.
#[derive(Clone, Copy)]
enum Component {
    F32,
    F16,
    /// An integer of this many bytes, which stands for the value times `scale`.
    Integer {
        bytes: usize,
        signed: bool,
        scale: f64,
    },
}

fn component(format: VertexFormat) -> Option<Component> {
    use VertexFormat as F;
    let integer = |bytes, signed, scale| Component::Integer { bytes, signed, scale };
    Some(match format {
        F::Float32 | F::Float32x2 | F::Float32x3 | F::Float32x4 => Component::F32,
        F::Float16 | F::Float16x2 | F::Float16x4 => Component::F16,
        F::Unorm8 | F::Unorm8x2 | F::Unorm8x4 => integer(1, false, 255.0),
        F::Snorm8 | F::Snorm8x2 | F::Snorm8x4 => integer(1, true, 127.0),
        F::Unorm16 | F::Unorm16x2 | F::Unorm16x4 => integer(2, false, 65535.0),
        F::Snorm16 | F::Snorm16x2 | F::Snorm16x4 => integer(2, true, 32767.0),
        F::Uint8 | F::Uint8x2 | F::Uint8x4 => integer(1, false, 1.0),
        F::Sint8 | F::Sint8x2 | F::Sint8x4 => integer(1, true, 1.0),
        F::Uint16 | F::Uint16x2 | F::Uint16x4 => integer(2, false, 1.0),
        F::Sint16 | F::Sint16x2 | F::Sint16x4 => integer(2, true, 1.0),
        F::Uint32 | F::Uint32x2 | F::Uint32x3 | F::Uint32x4 => integer(4, false, 1.0),
        F::Sint32 | F::Sint32x2 | F::Sint32x3 | F::Sint32x4 => integer(4, true, 1.0),
        _ => return None,
    })
}

impl Component {
    /// Fills `target` with the first components of `value`. Returns whether integers could hold them.
    fn write(self, value: [f32; 4], target: &mut [u8]) -> bool {
        let mut fits = true;
        match self {
            Self::F32 => target.copy_from_slice(&bytemuck::bytes_of(&value)[..target.len()]),
            Self::F16 => {
                let halves = value.map(|value| half::f16::from_f32(value).to_bits());
                target.copy_from_slice(&bytemuck::bytes_of(&halves)[..target.len()]);
            }
            Self::Integer { bytes, signed, scale } => {
                let max = (1i64 << (8 * bytes - usize::from(signed))) - 1;
                for (target, value) in target.chunks_exact_mut(bytes).zip(value) {
                    let exact = (f64::from(value) * scale).round() as i64;
                    let stored = exact.clamp(if signed { -max - 1 } else { 0 }, max);
                    fits &= stored == exact || scale != 1.0;
                    target.copy_from_slice(&stored.to_le_bytes()[..bytes]);
                }
            }
        }
        fits
    }
}

/// Refuses a layout that cannot be written, or that a device with `limits` cannot draw.
pub(crate) fn check_layout(layout: &VertexLayout, limits: &wgpu::Limits) -> Result<()> {
    let refuse = |cause: String| Err(Error::unsupported(format!("the vertex layout {cause}")));
    let counts = [
        ("streams", layout.streams.len() as u64, limits.max_vertex_buffers),
        ("attributes", layout.meanings().count() as u64, limits.max_vertex_attributes),
        (
            "bytes in a stream",
            layout.streams.iter().map(|s| s.stride).max().unwrap_or(0),
            limits.max_vertex_buffer_array_stride,
        ),
    ];
    if let Some((what, count, limit)) = counts.into_iter().find(|&(_, count, limit)| count > limit.into()) {
        return refuse(format!("has {count} {what}, and the device allows {limit}"));
    }
    if layout.streams.iter().any(|stream| stream.attributes.is_empty()) {
        return refuse("has a stream without attributes".into());
    }
    match layout
        .streams
        .iter()
        .flat_map(|s| s.meanings.iter().zip(&s.attributes))
        .find(|(_, a)| component(a.format).is_none())
    {
        Some((meaning, attribute)) => {
            refuse(format!("asks for {meaning} as {:?}, which is not supported", attribute.format))
        }
        None => Ok(()),
    }
}

/// The size of a mesh in a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counts {
    pub vertices: u32,
    pub indices: u32,
}

impl Counts {
    pub fn of(mesh: &MeshData) -> Self {
        Self { vertices: mesh.vertex_count() as u32, indices: mesh.indices.len() as u32 }
    }

    /// The bytes of the vertices and of the indices.
    pub fn bytes(self, layout: &VertexLayout) -> [u64; 2] {
        [u64::from(self.vertices) * layout.vertex_bytes(), u64::from(self.indices) * 4]
    }
}

/// Whether the layout needs normals that a mesh with these properties lacks. Then no two triangles share a vertex.
pub(crate) fn needs_flat_normals(layout: &VertexLayout, topology: PrimitiveTopology, has_normals: bool) -> bool {
    layout.has(Attribute::Normal) && !has_normals && topology == PrimitiveTopology::TriangleList
}

/// Gives a valid mesh flat normals, if the layout needs them.
pub(crate) fn complete_normals(mesh: &mut MeshData, layout: &VertexLayout) {
    if !needs_flat_normals(layout, mesh.topology, mesh.attribute(Attribute::Normal).is_some()) {
        return;
    }
    let normal = |&[a, b, c]: &[u32; 3]| {
        let normal = (mesh.position(b) - mesh.position(a)).cross(mesh.position(c) - mesh.position(a));
        [normal.normalize_or(glam::Vec3::Z).extend(0.0).to_array(); 3]
    };
    let normals: Vec<_> = mesh.triangles().iter().flat_map(normal).collect();
    let corners = std::mem::replace(&mut mesh.indices, (0..normals.len() as u32).collect());
    gather(mesh, &corners[..normals.len()]);
    mesh.set(Attribute::Normal, normals);
}

/// Replaces the vertices by those at `sources`.
pub(super) fn gather(mesh: &mut MeshData, sources: &[u32]) {
    for (_, values) in &mut mesh.attributes {
        *values = sources.iter().map(|&source| values[source as usize]).collect();
    }
}

/// Each stream of a valid mesh in turn, and then its indices.
pub(crate) fn pack(mesh: &MeshData, layout: &VertexLayout) -> Result<Vec<u8>> {
    let [vertex_bytes, index_bytes] = Counts::of(mesh).bytes(layout).map(|bytes| bytes as usize);
    let mut packed = vec![0; vertex_bytes + index_bytes];
    let mut rest = &mut packed[..];
    for stream in &layout.streams {
        let (vertices, after) = rest.split_at_mut(stream.stride as usize * mesh.vertex_count());
        for (&meaning, attribute) in stream.meanings.iter().zip(&stream.attributes) {
            let component = component(attribute.format).expect("the layout was checked");
            let place = attribute.offset as usize..(attribute.offset + attribute.format.size()) as usize;
            let values = mesh.attribute(meaning).unwrap_or_default().iter().copied();
            let values = values.chain(std::iter::repeat(meaning.usual_default()));
            for (vertex, value) in vertices.chunks_exact_mut(stream.stride as usize).zip(values) {
                if !component.write(value, &mut vertex[place.clone()]) {
                    let cause = format!("its {meaning} of {value:?} does not fit the layout's {:?}", attribute.format);
                    return Err(Error::unsupported(cause));
                }
            }
        }
        rest = after;
    }
    rest.copy_from_slice(bytemuck::cast_slice(&mesh.indices));
    Ok(packed)
}
