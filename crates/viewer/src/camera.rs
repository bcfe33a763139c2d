use glam::{DVec3, Mat4, Vec3};
use resident::{Bounds, View};

#[derive(Clone, Copy)]
pub struct Camera {
    pub eye: DVec3,
    pub target: DVec3,
    pub fov_y: f32,
}

/// The centre and radius of a scene, with something usable for an empty one.
pub fn sphere(bounds: Option<Bounds>) -> (DVec3, f64) {
    let [min, max] =
        [Bounds::min, Bounds::max].map(|corner| Vec3::from(corner(&bounds.unwrap_or_default())).as_dvec3());
    let radius = min.distance(max) / 2.0;
    ((min + max) / 2.0, if radius.is_normal() { radius } else { 1.0 })
}

impl Camera {
    /// Upright, and with the view's vertical angle.
    pub fn of(view: &View) -> Self {
        let eye = DVec3::from(view.eye());
        let corners = view.corners(1.0).map(DVec3::from);
        Self {
            eye,
            target: corners[0].midpoint(corners[2]),
            fov_y: 2.0 * (corners[0].distance(corners[3]) / 2.0).atan() as f32,
        }
    }

    pub fn forward(&self) -> DVec3 {
        (self.target - self.eye).normalize_or(DVec3::NEG_Z)
    }

    /// +Y, unless the camera looks straight along it.
    fn up(&self) -> DVec3 {
        if self.forward().y.abs() > 0.999_999 { DVec3::NEG_Z } else { DVec3::Y }
    }

    pub fn view(&self, viewport: [u32; 2]) -> View {
        View::perspective(self.eye.into(), (self.eye + self.forward()).into(), self.up().into(), self.fov_y, viewport)
            .anisotropy(1)
    }

    /// For positions that are measured from the eye. Depth is reversed and has no far plane.
    pub fn clip_from_eye(&self, viewport: [u32; 2], near: f32) -> Mat4 {
        use glam::camera::rh::proj::directx;
        use glam::camera::rh::view;
        let projection =
            directx::perspective_infinite_reverse(self.fov_y, viewport[0] as f32 / viewport[1] as f32, near);
        projection * view::look_to_mat4(Vec3::ZERO, self.forward().as_vec3(), self.up().as_vec3())
    }
}
