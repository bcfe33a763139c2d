//! Writes meshes in the host's vertex layout.

use std::borrow::Cow;
use std::ops::Range;

use glam::Vec3;
use resident_core::error::{Error, Result};
use wgpu::{IndexFormat, PrimitiveTopology, VertexFormat};

use crate::assets::{Attribute, MeshData, VertexLayout};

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
    fn write(self, value: [f64; 4], target: &mut [u8]) -> bool {
        let mut fits = true;
        match self {
            Self::F32 => target.copy_from_slice(&bytemuck::bytes_of(&value.map(|it| it as f32))[..target.len()]),
            Self::F16 => {
                let halves = value.map(|value| half::f16::from_f32(value as f32).to_bits());
                target.copy_from_slice(&bytemuck::bytes_of(&halves)[..target.len()]);
            }
            Self::Integer { bytes, signed, scale } => {
                let max = (1i64 << (8 * bytes - usize::from(signed))) - 1;
                for (target, value) in target.chunks_exact_mut(bytes).zip(value) {
                    let exact = (value * scale).round() as i64;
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
pub fn check_layout(layout: &VertexLayout, limits: &wgpu::Limits) -> Result<()> {
    let refuse = |cause: String| Err(Error::unsupported(format!("the vertex layout {cause}")));
    let counts = [
        ("streams", layout.streams.len() as u64, limits.max_vertex_buffers),
        ("attributes", layout.attributes().count() as u64, limits.max_vertex_attributes),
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub vertices: u32,
    pub indices: u32,
}

impl Counts {
    pub fn of(mesh: &MeshData) -> Self {
        let own = [mesh.vertex_count() as u32, mesh.indices.len() as u32];
        let [vertices, indices] = mesh.packed.as_ref().map_or(own, |(counts, _)| *counts);
        Self { vertices, indices }
    }

    /// The size that the mesh will have with any normals that it lacks.
    pub fn completed(mesh: &MeshData, layout: &VertexLayout) -> Self {
        let corners = mesh.triangles().len() as u32 * 3;
        if lacks_normals(mesh, layout) { Self { vertices: corners, indices: corners } } else { Self::of(mesh) }
    }

    /// The bytes of the vertices and of the indices. wgpu copies whole words, and has no empty slices.
    pub fn bytes(self, layout: &VertexLayout) -> [u64; 2] {
        let indices = u64::from(self.indices.max(1)) * index_bytes(layout);
        [u64::from(self.vertices.max(1)) * layout.vertex_bytes(), indices.next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT)]
    }
}

pub fn index_bytes(layout: &VertexLayout) -> u64 {
    if layout.index_format == IndexFormat::Uint16 { 2 } else { 4 }
}

/// Whether the layout needs normals that the mesh lacks.
pub fn lacks_normals(mesh: &MeshData, layout: &VertexLayout) -> bool {
    layout.generates(Attribute::Normal)
        && mesh.packed.is_none()
        && mesh.attribute(Attribute::Normal).is_none()
        && mesh.topology == PrimitiveTopology::TriangleList
}

/// Gives a valid list of triangles flat normals, and each morph target its own. Then no two of them share a vertex.
pub fn flatten(mesh: &mut MeshData) {
    let count = mesh.triangles().len() * 3;
    let corners = std::mem::replace(&mut mesh.indices, (0..count as u32).collect());
    gather(mesh, &corners[..count]);
    let normal = |first: usize, offsets: Option<&[[f32; 4]]>| {
        let offset = |at: usize| offsets.map_or(Vec3::ZERO, |all| Vec3::from_slice(&all[at]));
        let [a, b, c] = [0, 1, 2].map(|corner| mesh.position((first + corner) as u32) + offset(first + corner));
        (b - a).cross(c - a).try_normalize()
    };
    let for_corners = |of_triangle: &dyn Fn(usize) -> Vec3| -> Vec<_> {
        (0..count).step_by(3).flat_map(|first| [of_triangle(first).extend(0.0).to_array(); 3]).collect()
    };
    let base = |first| normal(first, None).unwrap_or(Vec3::Z);
    let mut made = vec![(Attribute::Normal, for_corners(&base))];
    for (attribute, offsets) in &mesh.attributes {
        if let Attribute::MorphPosition(target) = *attribute {
            let change = |first| normal(first, Some(offsets)).map_or(Vec3::ZERO, |moved| moved - base(first));
            made.push((Attribute::MorphNormal(target), for_corners(&change)));
        }
    }
    for (attribute, values) in made {
        mesh.set(attribute, values);
    }
}

/// Replaces the vertices by those at `sources`.
pub fn gather(mesh: &mut MeshData, sources: &[u32]) {
    for (_, values) in &mut mesh.attributes {
        *values = sources.iter().map(|&source| values[source as usize]).collect();
    }
}

/// Some vertices' values of one attribute.
pub enum Values<'a> {
    Floats(Cow<'a, [[f32; 4]]>),
    Integers(&'a [[u32; 4]]),
}

/// Each stream of a valid mesh in turn, and then its indices.
pub fn pack(mesh: &MeshData, layout: &VertexLayout) -> Result<Vec<u8>> {
    let values = |meaning, vertices: Range<usize>| match (meaning, mesh.attribute(meaning)) {
        (_, Some(floats)) => Some(Values::Floats(floats[vertices].into())),
        (Attribute::Custom(name), None) => Some(Values::Integers(&mesh.integers(name)?[vertices])),
        _ => None,
    };
    pack_from(Counts::of(mesh), layout, values, |range| mesh.indices[range].into())
}

/// Packs attributes and indices from any origin. They are asked for in runs that stay in the processor's cache.
pub fn pack_from<'a>(
    counts: Counts,
    layout: &VertexLayout,
    values: impl Fn(Attribute, Range<usize>) -> Option<Values<'a>>,
    indices: impl Fn(Range<usize>) -> Cow<'a, [u32]>,
) -> Result<Vec<u8>> {
    const RUN: usize = 512;
    let count = counts.vertices as usize;
    // The last 16-bit index is left out, since WebGL2 always takes it for a restart.
    if layout.index_format == IndexFormat::Uint16 && count > usize::from(u16::MAX) {
        return Err(Error::unsupported(format!(
            "it has {count} vertices, and the layout's 16-bit indices reach 65535"
        )));
    }
    let [vertex_bytes, all_indices] = counts.bytes(layout).map(|bytes| bytes as usize);
    let mut packed = vec![0; vertex_bytes + all_indices];
    let (mut rest, index_places) = packed.split_at_mut(vertex_bytes);
    for stream in &layout.streams {
        let stride = stream.stride as usize;
        let (vertices, after) = rest.split_at_mut(stride * count);
        for (first, run) in (0..).step_by(RUN).zip(vertices.chunks_mut(RUN * stride)) {
            for (&meaning, attribute) in stream.meanings.iter().zip(&stream.attributes) {
                let values = values(meaning, first..first + run.len() / stride);
                let place = attribute.offset as usize..(attribute.offset + attribute.format.size()) as usize;
                let places = run.chunks_exact_mut(stride).map(|vertex| &mut vertex[place.clone()]);
                pack_attribute(values, meaning, layout.own_default(meaning), attribute.format, places)?;
            }
        }
        rest = after;
    }
    let size = index_bytes(layout) as usize;
    for (first, places) in (0..).step_by(RUN).zip(index_places[..counts.indices as usize * size].chunks_mut(RUN * size))
    {
        let run = indices(first..first + places.len() / size);
        MeshData::check_indices(&run, count)?;
        match layout.index_format {
            IndexFormat::Uint16 => {
                for (to, &it) in places.as_chunks_mut().0.iter_mut().zip(&*run) {
                    *to = (it as u16).to_le_bytes();
                }
            }
            IndexFormat::Uint32 => places.copy_from_slice(bytemuck::cast_slice(&run)),
        }
    }
    Ok(packed)
}

fn pack_attribute<'a>(
    values: Option<Values>,
    meaning: Attribute,
    default: Option<[f32; 4]>,
    format: VertexFormat,
    places: impl Iterator<Item = &'a mut [u8]>,
) -> Result<()> {
    let component = component(format).expect("the layout was checked");
    let (floats, integers) = match &values {
        Some(Values::Floats(floats)) => (Some(&floats[..]), None),
        Some(Values::Integers(integers)) => (None, Some(*integers)),
        None if matches!(meaning, Attribute::Custom(_)) && default.is_none() => {
            return Err(Error::unsupported(format!(
                "it has no {meaning}, and the layout has no default value for that"
            )));
        }
        None => (None, None),
    };
    let default = default.unwrap_or(meaning.usual_default());
    if integers.is_none() {
        let values = (floats, default);
        let as_it_is = |number: f32| number.to_le_bytes();
        let short = |number: f32| rounded(number, 32767.0, i16::MIN.into(), i16::MAX.into());
        // The usual formats have loops of their own, which are several times as fast.
        match format {
            VertexFormat::Float32x2 => return write_all::<2, 4>(places, values, as_it_is),
            VertexFormat::Float32x3 => return write_all::<3, 4>(places, values, as_it_is),
            VertexFormat::Float32x4 => return write_all::<4, 4>(places, values, as_it_is),
            VertexFormat::Snorm16x4 => return write_all::<4, 2>(places, values, |it| (short(it) as i16).to_le_bytes()),
            VertexFormat::Unorm16x4 => {
                return write_all::<4, 2>(places, values, |it| {
                    (rounded(it, 65535.0, 0.0, 65535.0) as u16).to_le_bytes()
                });
            }
            VertexFormat::Unorm8x4 => {
                return write_all::<4, 1>(places, values, |it| [rounded(it, 255.0, 0.0, 255.0) as u8]);
            }
            _ => {}
        }
    }
    for (index, place) in places.enumerate() {
        let value = match integers {
            Some(integers) => integers[index].map(f64::from),
            None => floats.map_or(default, |floats| floats[index]).map(f64::from),
        };
        if !component.write(value, place) {
            return Err(Error::unsupported(format!("its {meaning} of {value:?} does not fit the layout's {format:?}")));
        }
    }
    Ok(())
}

/// As [`f64::round`] does once the result is cut to an integer, without calling the maths library.
fn rounded(number: f32, scale: f64, least: f64, most: f64) -> f64 {
    let scaled = f64::from(number) * scale;
    (scaled + 0.5f64.copysign(scaled)).clamp(least, most)
}

fn write_all<'a, const N: usize, const B: usize>(
    places: impl Iterator<Item = &'a mut [u8]>,
    (values, default): (Option<&[[f32; 4]]>, [f32; 4]),
    stored: impl Fn(f32) -> [u8; B],
) -> Result<()> {
    let stored = |value: &[f32; 4]| -> [[u8; B]; N] { std::array::from_fn(|at| stored(value[at])) };
    let places = places.map(|place| place.as_chunks_mut().0.first_chunk_mut().expect("it has the format's size"));
    match (values, stored(&default)) {
        (Some(values), _) => places.zip(values).for_each(|(place, value)| *place = stored(value)),
        (None, default) => places.for_each(|place| *place = default),
    }
    Ok(())
}
