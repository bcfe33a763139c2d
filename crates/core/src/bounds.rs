//! Boxes, and the extent of a mesh.

use glam::{DMat4, DVec3, Mat2, Vec3};

/// A column-major matrix of `f32` or `f64`, as `glam`, `nalgebra` and `cgmath` convert to.
pub fn matrix<T: Into<f64>>(columns: [[T; 4]; 4]) -> DMat4 {
    DMat4::from_cols_array_2d(&columns.map(|column| column.map(Into::into)))
}

/// A box along the axes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    min: Vec3,
    max: Vec3,
}

impl Bounds {
    /// The box between two opposite corners.
    pub fn new(a: [f32; 3], b: [f32; 3]) -> Self {
        Self { min: Vec3::from(a).min(b.into()), max: Vec3::from(a).max(b.into()) }
    }

    /// The box around some points, if there are any.
    pub fn around(points: impl IntoIterator<Item = [f32; 3]>) -> Option<Self> {
        points.into_iter().map(|point| Self::new(point, point)).reduce(Self::union)
    }

    /// The lowest corner.
    pub fn min(&self) -> [f32; 3] {
        self.min.into()
    }

    /// The highest corner.
    pub fn max(&self) -> [f32; 3] {
        self.max.into()
    }

    /// The box around this one and `other`.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[doc(hidden)]
    pub fn diagonal(&self) -> f32 {
        self.min.distance(self.max)
    }

    /// The centre and half size of the box around this one after `transform`.
    #[doc(hidden)]
    pub fn placed(&self, transform: &DMat4) -> (DVec3, Vec3) {
        let min = self.min.as_dvec3();
        let max = self.max.as_dvec3();
        let half = (max - min) / 2.0;
        let reach = transform.x_axis.abs() * half.x + transform.y_axis.abs() * half.y + transform.z_axis.abs() * half.z;
        (transform.transform_point3((min + max) / 2.0), reach.truncate().as_vec3())
    }

    #[doc(hidden)]
    pub fn transformed(&self, transform: &DMat4) -> Self {
        let (center, half) = self.placed(transform);
        Self { min: center.as_vec3() - half, max: center.as_vec3() + half }
    }
}

/// What demand needs to know of a mesh, in its own space.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Surface {
    pub bounds: Bounds,
    pub area: f32,
    /// By UV set. `None` where the set is missing or covers no area.
    pub uv_densities: [Option<f32>; Self::UV_SETS],
}

impl Surface {
    pub const UV_SETS: usize = 4;

    /// The `log2` of the UV units for each unit of length, with the coordinates multiplied by `matrix`.
    pub fn density_log2(&self, uv_set: u8, matrix: Mat2) -> f32 {
        let density = self.uv_densities.get(usize::from(uv_set)).copied().flatten();
        // Where the coordinates never change, the GPU samples level 0, as it does for a palette.
        density.map_or(f32::NEG_INFINITY, |density| (density * least_stretch(matrix)).log2())
    }
}

/// The least that a matrix stretches any direction.
pub fn least_stretch(matrix: Mat2) -> f32 {
    let [a, b, c, d] = matrix.to_cols_array();
    let most = ((a + d).hypot(b - c) + (a - d).hypot(b + c)) / 2.0;
    if most > 0.0 { matrix.determinant().abs() / most } else { 0.0 }
}
