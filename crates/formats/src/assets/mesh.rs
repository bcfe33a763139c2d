use glam::{Mat2, Vec2, Vec3};
use resident_core::bounds::least_stretch;
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use wgpu::PrimitiveTopology;

use super::{Attribute, Bounds, MeshSettings, Surface};

/// The asset type of meshes: one indexed draw. [`Frame::mesh`](struct.Frame.html#method.mesh) looks one up.
#[derive(Debug)]
pub enum Mesh {}

/// A mesh in host memory, in no particular vertex layout.
///
/// ```
/// # mod resident { pub use {resident_formats::assets::*, wgpu}; }
/// # use resident::{Attribute, MeshData};
/// let triangle = MeshData::new([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], [0, 1, 2])
///     .with(Attribute::TexCoord(0), [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
/// assert_eq!(triangle.vertex_count(), 3);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MeshData {
    #[doc(hidden)]
    pub topology: PrimitiveTopology,
    /// Positions come first.
    #[doc(hidden)]
    pub attributes: Vec<(Attribute, Vec<[f32; 4]>)>,
    /// The attributes whose values are the bits of `u32`s.
    integers: Vec<Attribute>,
    #[doc(hidden)]
    pub indices: Vec<u32>,
    #[doc(hidden)]
    pub settings: MeshSettings,
    /// As the cooker has worked it out.
    #[doc(hidden)]
    pub surface: Option<Surface>,
    /// The UV sets that its materials use, where those are known.
    #[doc(hidden)]
    pub sampled_uv_sets: Option<Vec<u8>>,
    /// For a cooked mesh that goes only to the GPU: the numbers of its vertices and indices, and their bytes in the host's layout.
    /// It then has only the attributes that demand needs.
    #[doc(hidden)]
    pub packed: Option<([u32; 2], Vec<u8>)>,
}

impl MeshData {
    /// A list of triangles.
    pub fn new(positions: impl IntoIterator<Item = [f32; 3]>, indices: impl Into<Vec<u32>>) -> Self {
        Self::of(PrimitiveTopology::TriangleList, Vec::new(), indices.into()).with(Attribute::Position, positions)
    }

    #[doc(hidden)]
    pub fn of(topology: PrimitiveTopology, attributes: Vec<(Attribute, Vec<[f32; 4]>)>, indices: Vec<u32>) -> Self {
        Self {
            topology,
            attributes,
            integers: Vec::new(),
            indices,
            settings: MeshSettings::default(),
            surface: None,
            sampled_uv_sets: None,
            packed: None,
        }
    }

    /// Sets an attribute, with one value of up to four components for each vertex.
    #[must_use]
    pub fn with<const N: usize>(mut self, attribute: Attribute, values: impl IntoIterator<Item = [f32; N]>) -> Self {
        self.set(attribute, values.into_iter().map(|value| attribute.widen(value)).collect());
        self
    }

    /// Sets a custom attribute to integers, which may be too large for an `f32` to hold exactly.
    #[must_use]
    pub fn with_integers<const N: usize>(self, name: &'static str, values: impl IntoIterator<Item = [u32; N]>) -> Self {
        let mut mesh = self.with(Attribute::Custom(name), values.into_iter().map(|value| value.map(f32::from_bits)));
        mesh.integers.push(Attribute::Custom(name));
        mesh
    }

    /// Makes it a list of lines or of points. Strips are refused.
    #[must_use]
    pub fn with_topology(mut self, topology: PrimitiveTopology) -> Self {
        self.topology = topology;
        self.surface = None;
        self
    }

    /// Sets how [`Resources::create`](struct.Resources.html#method.create) holds it.
    #[must_use]
    pub fn settings(mut self, settings: impl Into<MeshSettings>) -> Self {
        self.settings = settings.into();
        self
    }

    #[doc(hidden)]
    pub fn set(&mut self, attribute: Attribute, values: Vec<[f32; 4]>) {
        self.surface = None;
        self.integers.retain(|&other| other != attribute);
        match self.attributes.iter_mut().find(|(meaning, _)| *meaning == attribute) {
            Some((_, old)) => *old = values,
            None => self.attributes.push((attribute, values)),
        }
    }

    fn values(&self, attribute: Attribute, integers: bool) -> Option<&[[f32; 4]]> {
        let (_, values) = self.attributes.iter().find(|(meaning, _)| *meaning == attribute)?;
        (self.integers.contains(&attribute) == integers).then_some(values)
    }

    /// The values of an attribute, each widened to four components.
    pub fn attribute(&self, attribute: Attribute) -> Option<&[[f32; 4]]> {
        self.values(attribute, false)
    }

    /// The values of an attribute that was set by [`with_integers`](Self::with_integers).
    pub fn integers(&self, name: &'static str) -> Option<&[[u32; 4]]> {
        self.values(Attribute::Custom(name), true).map(bytemuck::cast_slice)
    }

    /// The position of each vertex.
    pub fn positions(&self) -> impl ExactSizeIterator<Item = [f32; 3]> + '_ {
        self.attributes[0].1.iter().map(|&[x, y, z, _]| [x, y, z])
    }

    /// A list of triangles, lines or points.
    pub fn topology(&self) -> PrimitiveTopology {
        self.topology
    }

    #[doc(hidden)]
    pub fn host_bytes(&self) -> Bytes {
        let values: usize = self.attributes.iter().map(|(_, values)| size_of_val(&values[..])).sum();
        Bytes::new((values + size_of_val(&self.indices[..])) as u64)
    }

    /// The indices.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The number of vertices.
    pub fn vertex_count(&self) -> usize {
        self.attributes[0].1.len()
    }

    #[doc(hidden)]
    pub fn position(&self, index: u32) -> Vec3 {
        Vec3::from_slice(&self.attributes[0].1[index as usize])
    }

    #[doc(hidden)]
    pub fn triangles(&self) -> &[[u32; 3]] {
        if self.topology == PrimitiveTopology::TriangleList { self.indices.as_chunks().0 } else { &[] }
    }

    #[doc(hidden)]
    pub fn check_indices(indices: &[u32], count: usize) -> Result<()> {
        let beyond = indices.iter().copied().max().filter(|&index| index as usize >= count);
        beyond.map_or(Ok(()), |index| Err(Error::invalid(format!("index {index} is beyond its {count} vertices"))))
    }

    /// Checks what the other methods rely on.
    #[doc(hidden)]
    pub fn validate(&self) -> Result<()> {
        let count = self.vertex_count();
        if self.topology.is_strip() {
            return Err(Error::unsupported("it is a strip, and only lists are supported"));
        }
        if let Some((attribute, values)) = self.attributes.iter().find(|(_, values)| values.len() != count) {
            return Err(Error::invalid(format!("{attribute} has {} values for {count} vertices", values.len())));
        }
        Self::check_indices(&self.indices, count)?;
        match (0..count as u32).find(|&index| !self.position(index).is_finite()) {
            Some(index) => Err(Error::invalid(format!("the position of vertex {index} is not a finite number"))),
            None => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn surface(&self) -> Surface {
        self.surface.unwrap_or_else(|| self.measure())
    }

    fn measure(&self) -> Surface {
        let area = |&[a, b, c]: &[u32; 3]| {
            (self.position(b) - self.position(a)).cross(self.position(c) - self.position(a)).length() / 2.0
        };
        let areas: Vec<f32> = self.triangles().iter().map(area).collect();
        Surface {
            bounds: Bounds::around(self.positions()).unwrap_or_default(),
            area: areas.iter().map(|&area| f64::from(area)).sum::<f64>() as f32,
            uv_densities: std::array::from_fn(|set| self.uv_density(set as u8, &areas)),
        }
    }

    /// UV units for each unit of length, where and in the direction that the texture is stretched most, since that is where its finest levels
    /// show first. The most stretched twentieth of the area is left out: most meshes have a few broken triangles.
    fn uv_density(&self, set: u8, areas: &[f32]) -> Option<f32> {
        const BINS_PER_OCTAVE: f32 = 8.0;
        const BINS: usize = 512;
        let uvs = self.attribute(Attribute::TexCoord(set))?;
        let uv = |index: u32| Vec2::from_slice(&uvs[index as usize]);
        // For each range of density: the area that has it, and the least density in it.
        let mut bins = [(0.0f64, f32::INFINITY); BINS];
        for (&[a, b, c], &area) in self.triangles().iter().zip(areas) {
            let [first, second] = [b, c].map(|index| self.position(index) - self.position(a));
            let length = first.length();
            let edges = Mat2::from_cols(Vec2::X * length, Vec2::new(second.dot(first), 2.0 * area) / length);
            let density = least_stretch(Mat2::from_cols(uv(b) - uv(a), uv(c) - uv(a)) * edges.inverse());
            if density.is_finite() && area.is_normal() {
                let bin = &mut bins[((density.log2() * BINS_PER_OCTAVE + BINS as f32 / 2.0) as usize).min(BINS - 1)];
                *bin = (bin.0 + f64::from(area), bin.1.min(density));
            }
        }
        let mut to_skip = bins.iter().map(|bin| bin.0).sum::<f64>() / 20.0;
        bins.into_iter()
            .find_map(|(area, density)| {
                to_skip -= area;
                (to_skip < 0.0).then_some(density)
            })
            .filter(|density| density.is_normal())
    }
}
