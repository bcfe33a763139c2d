//! Cameras, in one form whatever convention they came in.

use glam::{DMat3, DMat4, DQuat, DVec3, DVec4, Vec2, Vec4Swizzles as _};

use super::FeedbackId;
use crate::bounds::matrix;

/// A camera, and the viewport that it draws to, for one frame.
///
/// Velocity is measured from frame to frame. Positions and matrices may be `f32` or `f64`; matrices are column-major.
/// A view that makes no sense (a NaN, an empty viewport) demands nothing.
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::View;
/// let view = View::perspective([0.0, 2.0, 9.0], [0.0, 1.0, 0.0], [0.0, 1.0, 0.0], 60f32.to_radians(), [1280, 720]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub(crate) pose: Pose,
    pub(crate) lens: Lens,
    pub(crate) viewport: Vec2,
    pub(crate) id: Option<u64>,
    pub(crate) cut: bool,
    pub(crate) upcoming: bool,
    pub(crate) mip_bias: f32,
    pub(crate) anisotropy: f32,
    pub(crate) geometry_only: bool,
    pub(crate) has_occlusion: bool,
    pub(crate) layers: u64,
    /// In pixels.
    pub(crate) geometry_error: f32,
    pub(crate) feedback: Option<FeedbackId>,
}

/// In the camera's own space +x is right, +y is up, and it looks along -z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    pub eye: DVec3,
    pub rotation: DQuat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lens {
    pub perspective: bool,
    /// The corners of the image: at depth 1 for a perspective, and at any depth otherwise.
    pub min: Vec2,
    pub max: Vec2,
    /// Nothing is seen outside these depths.
    pub depths: [f32; 2],
}

/// A [`Feedback`](struct.Feedback.html), or a pointer to one.
pub trait CountsInto {
    #[doc(hidden)]
    fn id(&self) -> FeedbackId;
}

impl<P: std::ops::Deref<Target: CountsInto>> CountsInto for P {
    fn id(&self) -> FeedbackId {
        (**self).id()
    }
}

impl Pose {
    pub fn at(eye: DVec3) -> Self {
        Self { eye, rotation: DQuat::IDENTITY }
    }

    fn looking(eye: DVec3, forward: DVec3, up: DVec3) -> Self {
        let back = -forward.normalize();
        let right = up.cross(back).try_normalize().unwrap_or_else(|| back.cross(DVec3::new(0.0, 0.6, 0.8)).normalize());
        Self { eye, rotation: DQuat::from_mat3(&DMat3::from_cols(right, back.cross(right), back)) }
    }
}

fn point<T: Into<f64>>(coordinates: [T; 3]) -> DVec3 {
    coordinates.map(Into::into).into()
}

impl View {
    pub(crate) fn new(pose: Pose, lens: Lens, viewport: [u32; 2]) -> Self {
        let viewport = viewport.map(|side| side as f32).into();
        Self {
            pose,
            lens,
            viewport,
            id: None,
            cut: false,
            upcoming: false,
            mip_bias: 0.0,
            anisotropy: 16.0,
            geometry_only: false,
            has_occlusion: true,
            layers: u64::MAX,
            geometry_error: 1.0,
            feedback: None,
        }
    }

    /// A camera at `eye` that looks at `target`, with a vertical field of view in radians and no far plane.
    pub fn perspective<T: Into<f64>>(eye: [T; 3], target: [T; 3], up: [T; 3], fov_y: f32, viewport: [u32; 2]) -> Self {
        let eye = point(eye);
        let max = Vec2::new(viewport[0] as f32 / viewport[1] as f32, 1.0) * (fov_y / 2.0).tan();
        let lens = Lens { perspective: true, min: -max, max, depths: [0.0, f32::INFINITY] };
        Self::new(Pose::looking(eye, point(target) - eye, point(up)), lens, viewport)
    }

    /// A parallel projection that shows `height` units from bottom to top, and everything in front of `eye`.
    pub fn orthographic<T: Into<f64>>(
        eye: [T; 3],
        target: [T; 3],
        up: [T; 3],
        height: f32,
        viewport: [u32; 2],
    ) -> Self {
        let mut view = Self::perspective(eye, target, up, 1.0, viewport);
        let max = view.lens.max / view.lens.max.y * height / 2.0;
        view.lens = Lens { perspective: false, min: -max, max, ..view.lens };
        view
    }

    /// The camera of a view matrix (world to camera) and a projection to wgpu's clip space.
    ///
    /// It may be perspective or orthographic, off-centre, of either handedness, and have reversed or infinite depth.
    pub fn from_matrices<V: Into<f64>, P: Into<f64>>(
        view: [[V; 4]; 4],
        projection: [[P; 4]; 4],
        viewport: [u32; 2],
    ) -> Self {
        let view = matrix(view);
        let projection = matrix(projection);
        // Working about the camera's origin keeps the large numbers of a distant camera out of what follows.
        let turn = DMat3::from_mat4(view);
        let origin = -(turn.inverse() * view.w_axis.xyz());
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| (projection * DMat4::from_mat3(turn)).row(row));
        let perspective = w.xyz() != DVec3::ZERO;
        // A parallel projection does not say whether its depth is reversed. The camera is taken to be at the near end of its range.
        let forward = if z.w > 0.5 { -z } else { z };
        let is_at_an_end = (z.w - 0.5).abs() > 0.4;
        let depth_row = if perspective { w } else { forward.with_w(0.0) };
        let rows = DMat3::from_cols(x.xyz(), y.xyz(), depth_row.xyz()).transpose();
        let offset = -(rows.inverse() * DVec3::new(x.w, y.w, depth_row.w));
        let pose = Pose::looking(origin + offset, depth_row.xyz(), y.xyz());

        // Each row again, as a function of right, up, depth and 1.
        let [x, y, z, w] = [x, y, z, w].map(|row| {
            let local = pose.rotation.inverse() * row.xyz();
            DVec4::new(local.x, local.y, -local.z, row.dot(offset.extend(1.0)))
        });
        let edge = |side: f64| {
            let along = |row: DVec4, scale: f64| (if perspective { side * w.z - row.z } else { side * w.w }) / scale;
            Vec2::new(along(x, x.x) as f32, along(y, y.y) as f32)
        };
        let [a, b] = [z, w - z].map(|plane| (-plane.w / plane.z) as f32);
        // An infinite projection puts its far plane at infinity, or with rounding, behind the camera.
        let far = if a.min(b) > 0.0 { a.max(b) } else { f32::INFINITY };
        let near = [a, b].into_iter().filter(|it| it.is_finite() && *it > 0.0).reduce(f32::min).unwrap_or(0.0);
        let depths = if perspective { [near, far] } else { [a.min(b), a.max(b)] };
        let lens = Lens { perspective, min: edge(-1.0).min(edge(1.0)), max: edge(-1.0).max(edge(1.0)), depths };
        Self { has_occlusion: perspective || is_at_an_end, ..Self::new(pose, lens, viewport) }
    }

    /// Names the view, so that its velocity is followed when the list of views changes. A view without a name is
    /// known by its place in the list.
    #[must_use]
    pub fn id(mut self, id: u64) -> Self {
        self.id = Some(id);
        self
    }

    /// Says whether the camera jumped here. A jump is not velocity, and it cancels the reads for the old place.
    #[must_use]
    pub fn cut(mut self, cut: bool) -> Self {
        self.cut = cut;
        self
    }

    /// Makes this a view that is not drawn yet, such as the target of a cut. What it needs is fetched as lead, and
    /// does not count in coverage.
    #[must_use]
    pub fn upcoming(mut self) -> Self {
        self.upcoming = true;
        self
    }

    /// Adds to every level of a texture that it demands, as a sampler's bias does: -1 asks for twice the detail.
    #[must_use]
    pub fn mip_bias(mut self, levels: f32) -> Self {
        self.mip_bias = levels;
        self
    }

    /// Sets the most anisotropy that the view's samplers have: 16 by default, and 1 for trilinear ones. With less, a floor or
    /// a wall that is seen at a slant needs coarser levels.
    #[must_use]
    pub fn anisotropy(mut self, clamp: u16) -> Self {
        self.anisotropy = clamp.clamp(1, 16).into();
        self
    }

    /// Sets how far on screen a mesh's level of detail may be from the whole mesh: 1 pixel by default.
    #[must_use]
    pub fn geometry_error(mut self, pixels: f32) -> Self {
        self.geometry_error = pixels.clamp(1e-6, 1e6);
        self
    }

    /// Makes this a view that draws shapes and no surfaces, such as a shadow map's. It demands the levels of meshes and
    /// none of textures, and does not count in coverage.
    #[must_use]
    pub fn geometry_only(mut self) -> Self {
        self.geometry_only = true;
        self
    }

    /// Lets nothing hide anything else from this view, and has it see back faces too. It is for a renderer that clips away what is in front, as for a mirror
    /// or a cutaway.
    #[must_use]
    pub fn without_occlusion(mut self) -> Self {
        self.has_occlusion = false;
        self
    }

    /// Sees only the placements that have one of these bits in their [layers](struct.Placement.html#method.set_layers). By default it sees all.
    #[must_use]
    pub fn layers(mut self, mask: u64) -> Self {
        self.layers = mask;
        self
    }

    /// Says that this view's passes count in a [`Feedback`](struct.Feedback.html). While the counts are recent, they replace the
    /// estimate of what is visible of the textures that have a slot. Several views can share one.
    #[must_use]
    pub fn feedback(mut self, feedback: &impl CountsInto) -> Self {
        self.feedback = Some(feedback.id());
        self
    }

    /// Where the camera is.
    pub fn eye(&self) -> [f64; 3] {
        self.pose.eye.into()
    }

    /// Its width and height in pixels.
    pub fn viewport(&self) -> [u32; 2] {
        self.viewport.to_array().map(|side| side as u32)
    }

    /// The corners of its image at a depth, anticlockwise from the lower left, for drawing the view.
    pub fn corners(&self, depth: f64) -> [[f64; 3]; 4] {
        let Lens { min, max, perspective, .. } = self.lens;
        let Pose { eye, rotation } = self.pose;
        let at = |corner: Vec2| (corner.as_dvec2() * if perspective { depth } else { 1.0 }).extend(-depth);
        [min, min.with_x(max.x), max, min.with_y(max.y)].map(|corner| (eye + rotation * at(corner)).into())
    }

    /// For each unit of its image, across and up.
    pub(crate) fn pixels_per_unit(&self) -> Vec2 {
        self.viewport / (self.lens.max - self.lens.min)
    }

    pub(crate) fn shifted(mut self, by: DVec3) -> Self {
        self.pose.eye += by;
        self
    }

    pub(crate) fn makes_sense(&self) -> bool {
        let size = self.lens.max - self.lens.min;
        let finite = self.pose.eye.is_finite() && self.pose.rotation.is_finite() && size.is_finite();
        finite
            && (self.mip_bias + self.geometry_error).is_finite()
            && size.min_element() > 0.0
            && self.viewport.min_element() > 0.0
    }
}
