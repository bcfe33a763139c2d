//! A grid of rays from one eye, and where a box falls on it.
//!
//! In a grid's *clip space*, x/w and y/w count columns and rows, with a ray at each pair of integers, and z is depth.

use std::ops::Range;

use glam::{DMat4, DVec3, Mat4, UVec2, Vec2, Vec3A, Vec4, Vec4Swizzles as _};

use crate::demand::View;
use crate::demand::tree::Extent;

/// The most columns and rows that are cast at once.
const TILE: UVec2 = UVec2::new(160, 96);

#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub view: View,
    pub size: UVec2,
    /// On the image, from one ray to the next.
    step: Vec2,
    /// For positions that are measured from the eye.
    clip_from_world: Mat4,
}

/// The rectangle around a box on a grid, and its least depth.
#[derive(Clone, Copy)]
pub(super) struct Projection {
    pub min: Vec2,
    pub max: Vec2,
    pub depth: f32,
}

impl Grid {
    fn new(view: View, min: Vec2, step: Vec2, size: UVec2) -> Self {
        let origin = -(min / step + 0.5);
        let [by_depth, constant] = if view.lens.perspective { [1.0, 0.0] } else { [0.0, 1.0] };
        let clip_from_camera = Mat4::from_cols(
            Vec4::X / step.x,
            Vec4::Y / step.y,
            -(origin * by_depth).extend(1.0).extend(by_depth),
            (origin * constant).extend(0.0).extend(constant),
        );
        let clip_from_world = clip_from_camera * Mat4::from_quat(view.pose.rotation.as_quat().inverse());
        Self { view, size, step, clip_from_world }
    }

    /// About `count` rays, or one for each pixel, over the part of `image` that `world` is in. They come in tiles.
    pub fn tiles(view: View, [min, max]: [Vec2; 2], world: &Extent, count: u32) -> Vec<Self> {
        let whole = Self::new(view, min, max - min, UVec2::ONE);
        let Some(seen) = whole.project_extent(world) else { return Vec::new() };
        let [min, max] = [seen.min, seen.max].map(|it| min + (it + 0.5).clamp(Vec2::ZERO, Vec2::ONE) * (max - min));
        let pixels = (max - min) * view.pixels_per_unit();
        let spacing = (pixels.element_product() / count as f32).sqrt().max(1.0);
        let size = (pixels / spacing).round().as_uvec2().clamp(UVec2::ONE, UVec2::splat(count));
        let step = (max - min) / size.as_vec2();
        if !step.recip().is_finite() {
            return Vec::new();
        }
        let starts = |axis: usize| (0..size[axis]).step_by(TILE[axis] as usize);
        let corners = starts(1).flat_map(|y| starts(0).map(move |x| UVec2::new(x, y)));
        corners.map(|corner| Self::new(view, min + corner.as_vec2() * step, step, (size - corner).min(TILE))).collect()
    }

    /// From one ray to the next, across and up.
    pub fn pixels_between_rays(&self) -> Vec2 {
        self.step * self.view.pixels_per_unit()
    }

    /// The column and the row of a ray.
    pub fn place_of(&self, ray: u32) -> Vec2 {
        Vec2::new((ray % self.size.x) as f32, (ray / self.size.x) as f32)
    }

    pub fn eye(&self) -> DVec3 {
        self.view.pose.eye
    }

    pub fn clip_from(&self, transform: DMat4) -> Mat4 {
        self.clip_from_world * DMat4 { w_axis: transform.w_axis - self.eye().extend(0.0), ..transform }.as_mat4()
    }

    pub fn project_extent(&self, extent: &Extent) -> Option<Projection> {
        self.project(&self.clip_from_world, (extent.center - self.eye()).as_vec3().into(), extent.half)
    }

    /// `None` if the box is out of view.
    #[inline]
    pub fn project(&self, clip_from_box: &Mat4, center: Vec3A, half: Vec3A) -> Option<Projection> {
        let center = *clip_from_box * center.extend(1.0);
        let [x, y, z] = [clip_from_box.x_axis * half.x, clip_from_box.y_axis * half.y, clip_from_box.z_axis * half.z];
        let reach = x.abs() + y.abs() + z.abs();
        let [near, far] = self.view.lens.depths;
        let last = self.size.as_vec2() - 0.5;
        // A lane for each side of the frustum, which is positive within.
        let sides = |it: Vec4| it.xyxy() * Vec4::new(1.0, 1.0, -1.0, -1.0) + it.w * Vec4::new(0.5, 0.5, last.x, last.y);
        let is_within = (sides(center) + sides(x).abs() + sides(y).abs() + sides(z).abs()).cmpge(Vec4::ZERO).all();
        if !is_within || center.z + reach.z < near || center.z - reach.z > far {
            return None;
        }
        let depth = center.z - reach.z;
        if center.w <= reach.w {
            return Some(Projection { min: Vec2::NEG_INFINITY, max: Vec2::INFINITY, depth });
        }
        let mut min = Vec4::INFINITY;
        let mut max = Vec4::NEG_INFINITY;
        for edge in [center - x - y, center - x + y, center + x - y, center + x + y] {
            for corner in [edge - z, edge + z] {
                min = min.min(corner / corner.w);
                max = max.max(corner / corner.w);
            }
        }
        Some(Projection { min: min.xy(), max: max.xy(), depth })
    }

    /// The columns and the rows of the rays in a rectangle.
    #[inline]
    pub fn rays_in(&self, min: Vec2, max: Vec2) -> [Range<u32>; 2] {
        // A cast saturates, and is much faster than rounding.
        let first = |it: f32| (it + 0.9999) as u32;
        let end = |it: f32, size: u32| ((it + 1.0001) as u32).min(size);
        [first(min.x)..end(max.x, self.size.x), first(min.y)..end(max.y, self.size.y)]
    }
}
