//! How a box appears to a camera.

use glam::{DVec3, Mat3A, Vec2, Vec3, Vec3A, Vec4};

use super::outline::{self, Tiles};
use super::tree::Extent;
use super::view::{Lens, Pose, View};

/// How much a frustum with a margin sees beyond each edge of the image, in radians.
const MARGIN_ANGLE: f32 = 0.12;
/// What it sees beyond each edge of a parallel projection, as a share of the image.
const MARGIN_SHARE: f32 = 0.1;
/// How much sooner a frustum with a margin asks for a level, in levels.
pub(super) const MARGIN_LEVELS: f32 = 0.2;

/// A box that is thinner than this share of its length holds a plane.
const FLATNESS: f32 = 1e-5;

/// A view made ready for testing many boxes.
pub(super) struct Frustum {
    eye: DVec3,
    /// From the world's axes to right, up and depth.
    to_camera: Mat3A,
    forward: Vec3A,
    /// With a lane for each side: the x, y and z of its inward normal, on the world's axes, and its distance from the eye.
    sides: [Vec4; 4],
    perspective: bool,
    min: Vec2,
    max: Vec2,
    depths: [f32; 2],
    /// Pixels for each unit of the image.
    scale: Vec2,
    /// No point in view has less depth than this share of its distance.
    corner_cosine: f32,
    /// What turns `log2(depth)` into the `log2` of a pixel's size.
    pixel_log2: f32,
    /// `pixel_log2` without the `log2`.
    pixel_size: f32,
    anisotropy: f32,
    /// In pixels. A box of up to this radius is small on the image.
    small_radius: f32,
}

pub(super) struct Sight {
    /// The `log2` of the size of a pixel, in world units, where the box is nearest.
    pub pixel_log2: f32,
    /// How many octaves coarser every sample of a texture is, because the box is flat and seen at a slant.
    pub slant_log2: f32,
    /// It is flat and faces the camera, so its typical pixel needs as much as its nearest.
    pub is_even: bool,
    /// An estimate of the pixels that it covers.
    pub area: f32,
    pub tiles: Tiles,
}

/// The corners of an image that is a little wider.
pub(super) fn with_margin(lens: &Lens) -> [Vec2; 2] {
    [(lens.min, -1.0), (lens.max, 1.0)].map(|(edge, side)| match lens.perspective {
        true => edge.map(|tangent| (tangent.atan() + side * MARGIN_ANGLE).clamp(-1.55, 1.55).tan()),
        false => edge + side * MARGIN_SHARE * (lens.max - lens.min),
    })
}

impl Frustum {
    pub fn new(view: &View, pose: Pose, margin: bool) -> Self {
        let lens = view.lens;
        let scale = view.pixels_per_unit();
        let [min, max] = if margin { with_margin(&lens) } else { [lens.min, lens.max] };
        let to_camera =
            Mat3A::from_diagonal(Vec3::new(1.0, 1.0, -1.0)) * Mat3A::from_quat(pose.rotation.as_quat().inverse());
        let side = |inward: Vec2, edge: Vec2| {
            let (slope, distance) = if lens.perspective { (-inward.dot(edge), 0.0) } else { (0.0, -inward.dot(edge)) };
            (to_camera.transpose() * Vec3A::new(inward.x, inward.y, slope)).extend(distance)
        };
        let sides = [side(Vec2::X, min), side(Vec2::Y, min), side(-Vec2::X, max), side(-Vec2::Y, max)];
        let pixel_log2 = -scale.max_element().log2() - if margin { MARGIN_LEVELS } else { 0.0 };
        Self {
            eye: pose.eye,
            to_camera,
            forward: to_camera.row(2),
            sides: [0, 1, 2, 3].map(|part| sides.map(|side| side[part]).into()),
            perspective: lens.perspective,
            min,
            max,
            depths: lens.depths,
            scale,
            corner_cosine: lens.min.abs().max(lens.max.abs()).extend(1.0).length_recip(),
            pixel_log2,
            pixel_size: pixel_log2.exp2(),
            anisotropy: view.anisotropy,
            small_radius: view.viewport.max_element() / 12.0,
        }
    }

    /// The box's centre from the eye and its least depth, if any of it may be in view.
    #[inline]
    fn locate(&self, extent: &Extent) -> Option<(Vec3A, f32)> {
        let center = Vec3A::from((extent.center - self.eye).as_vec3());
        let [x, y, z, distance] = self.sides;
        let half = extent.half;
        let extents = x.abs() * half.x + y.abs() * half.y + z.abs() * half.z;
        if !(x * center.x + y * center.y + z * center.z + extents + distance).cmpge(Vec4::ZERO).all() {
            return None;
        }
        let depth = self.forward.dot(center);
        let reach = self.forward.abs().dot(half);
        (depth + reach >= self.depths[0] && depth - reach <= self.depths[1]).then_some((center, depth - reach))
    }

    pub fn may_see(&self, extent: &Extent) -> bool {
        self.locate(extent).is_some()
    }

    #[inline]
    fn depth(&self, extent: &Extent, center: Vec3A, least_depth: f32) -> f32 {
        let distance = (center.abs() - extent.half).max(Vec3A::ZERO).length();
        if self.perspective { least_depth.max(distance * self.corner_cosine).max(1e-9) } else { 1.0 }
    }

    /// In world units, where the box is nearest, if any of it may be in view.
    #[inline]
    pub fn pixel_size(&self, extent: &Extent) -> Option<f32> {
        self.locate(extent).map(|(center, least_depth)| self.depth(extent, center, least_depth) * self.pixel_size)
    }

    /// Whether a box is small on the image where a pixel has this size.
    pub fn sees_as_small(&self, extent: &Extent, pixel_size: f32) -> bool {
        extent.half.length() <= self.small_radius * pixel_size
    }

    /// The rectangle around a box's corners on the image. None is taken to be nearer than `depth`.
    #[inline]
    fn project(&self, center: Vec3A, half: Vec3A, depth: f32) -> (Vec2, Vec2) {
        let center = self.to_camera * center;
        let Mat3A { x_axis, y_axis, z_axis } = self.to_camera;
        // A lane for each corner of one face.
        let across = Vec4::new(-1.0, 1.0, -1.0, 1.0) * half.x;
        let up = Vec4::new(-1.0, -1.0, 1.0, 1.0) * half.y;
        let face = |center: Vec3A| {
            let x = center.x + across * x_axis.x + up * y_axis.x;
            let y = center.y + across * x_axis.y + up * y_axis.y;
            let z = (center.z + across * x_axis.z + up * y_axis.z).max(Vec4::splat(depth));
            if self.perspective { (x / z, y / z) } else { (x, y) }
        };
        let front = face(center - z_axis * half.z);
        let back = face(center + z_axis * half.z);
        (
            Vec2::new(front.0.min(back.0).min_element(), front.1.min(back.1).min_element()),
            Vec2::new(front.0.max(back.0).max_element(), front.1.max(back.1).max_element()),
        )
    }

    /// `surface` is the area of the triangles in the box.
    pub fn sight(&self, extent: &Extent, surface: f32) -> Option<Sight> {
        let (center, least_depth) = self.locate(extent)?;
        let depth = self.depth(extent, center, least_depth);
        // On a plane, a pixel covers this much more than on one that faces the camera, or more where it is deeper.
        let thinnest = extent.half.min_position();
        let is_flat = self.perspective && extent.half[thinnest] <= extent.half.max_element() * FLATNESS;
        let stretch =
            if is_flat { (depth / (center[thinnest].abs() + extent.half[thinnest])).clamp(1.0, 1e6) } else { 1.0 };
        let slant_log2 = if stretch > self.anisotropy { (stretch / self.anisotropy).log2() / 2.0 } else { 0.0 };

        let is_even = is_flat && self.forward.dot(center) < 1.05 * least_depth;

        let (min, max) = self.project(center, extent.half, depth);
        let min = min.max(self.min);
        let max = max.min(self.max);
        let outline = (max - min).max(Vec2::ZERO).element_product();
        let tile = |corner: Vec2| {
            let tiles = (corner - self.min) / (self.max - self.min) * outline::SIDE as f32;
            let tiles = tiles.min(Vec2::splat(outline::SIDE as f32 - 1.0));
            [tiles.x as u8, tiles.y as u8]
        };
        let tiles = Tiles { min: tile(min.min(max)), max: tile(max) };
        let area = outline.min(surface / (depth * depth * stretch)) * self.scale.element_product();
        Some(Sight { pixel_log2: depth.log2() + self.pixel_log2, slant_log2, is_even, area: area.max(1e-3), tiles })
    }
}
