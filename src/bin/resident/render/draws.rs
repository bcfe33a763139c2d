//! What a camera sees of some models, in the order in which it is drawn.

use glam::{DMat4, DVec3, Mat4, Vec3, Vec4};
use resident::{Frame, Handle, Instance, Model};

use super::Camera;
use super::pipelines::{Pass, Variant};

/// A model, and where it stands.
pub type Placed = (Handle<Model>, DMat4);

pub struct Draw<'a> {
    pub model: Handle<Model>,
    pub instance: &'a Instance,
    pub variant: Variant,
    distance: f32,
    /// Of its transform, about the eye.
    pub rows: [[f32; 4]; 3],
}

/// The instances in the frustum: solid ones from front to back, then blended ones from back to front.
pub fn visible<'a>(frame: &'a Frame, models: &[Placed], camera: &Camera, clip_from_eye: Mat4) -> Vec<Draw<'a>> {
    let [x, y, _, w] = [0, 1, 2, 3].map(|row| clip_from_eye.row(row));
    let mut draws = Vec::new();
    for (handle, model, place) in models.iter().filter_map(|&(handle, place)| Some((handle, frame.get(handle)?, place)))
    {
        let from_eye = DMat4::from_translation(-camera.eye) * place;
        draws.extend(model.instances().iter().filter_map(|instance| {
            let [min, max] = [instance.bounds.min(), instance.bounds.max()].map(|corner| Vec3::from(corner).as_dvec3());
            let (center, half) = (from_eye.transform_point3((min + max) / 2.0).as_vec3(), (max - min) / 2.0);
            let half = (0..3).map(|axis| from_eye.col(axis).truncate().abs() * half[axis]).sum::<DVec3>().as_vec3();
            let outside = |plane: Vec4| plane.dot(center.extend(1.0)) + plane.truncate().abs().dot(half) < 0.0;
            if [w + x, w - x, w + y, w - y].into_iter().any(outside) {
                return None;
            }
            let transform = (from_eye * Mat4::from_cols_array_2d(&instance.transform).as_dmat4()).as_mat4();
            let material = &model.materials()[instance.material];
            let variant = Variant::new(material, frame.mesh(instance.mesh).topology(), transform.determinant() < 0.0);
            let distance = center.length() * if variant.pass == Pass::Blended { -1.0 } else { 1.0 };
            Some(Draw {
                model: handle,
                instance,
                variant,
                distance,
                rows: [0, 1, 2].map(|row| transform.row(row).into()),
            })
        }));
    }
    draws.sort_by(|a, b| a.variant.pass.cmp(&b.variant.pass).then(a.distance.total_cmp(&b.distance)));
    draws
}
