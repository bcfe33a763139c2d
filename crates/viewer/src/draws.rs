//! What a camera sees of some models, in the order in which it is drawn.

use std::collections::HashMap;
use std::hash::Hash;

use glam::{DMat4, DVec3, Mat4, Vec3, Vec4};
use resident::{Frame, Handle, Instance, Model};

use super::pipelines::{Pass, Variant};
use super::posing::Posed;
use super::{Camera, Poses};

/// A model, and where it stands.
pub type Placed = (Handle<Model>, DMat4);

pub struct Draw<'a> {
    pub model: Handle<Model>,
    pub instance: &'a Instance,
    pub variant: Variant,
    /// In place of its mesh's.
    pub vertices: Option<resident::wgpu::Buffer>,
    distance: f32,
    pub attributes: Attributes,
}

/// The instance's part of `Vertex` in the shader.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Attributes {
    /// Of its transform, about the eye.
    rows: [[f32; 4]; 3],
    status: [u32; 4],
}

impl Draw<'_> {
    /// Neighbours that have the same are one draw call.
    pub fn batch(&self) -> impl Eq + Hash + use<> {
        (self.variant, self.model, self.instance.material, self.instance.mesh, self.vertices.clone())
    }
}

/// The instances in the frustum: solid ones from front to back, then blended ones from back to front.
pub fn visible<'a>(
    frame: &'a Frame,
    models: &[Placed],
    poses: &Poses,
    camera: &Camera,
    clip_from_eye: Mat4,
) -> Vec<Draw<'a>> {
    let [x, y, _, w] = [0, 1, 2, 3].map(|row| clip_from_eye.row(row));
    let mut draws = Vec::new();
    for (handle, model, place) in models.iter().filter_map(|&(handle, place)| Some((handle, frame.get(handle)?, place)))
    {
        let from_eye = DMat4::from_translation(-camera.eye) * place;
        draws.extend(model.instances().iter().enumerate().filter_map(|(number, instance)| {
            let at_rest = Posed::at_rest(instance);
            let posed = poses.get(&handle).map_or(Some(&at_rest), |(_, all)| all.get(number)?.as_ref())?;
            let [min, max] = [posed.bounds.min(), posed.bounds.max()].map(|corner| Vec3::from(corner).as_dvec3());
            let center = from_eye.transform_point3((min + max) / 2.0).as_vec3();
            let half = (max - min) / 2.0;
            let half = (0..3).map(|axis| from_eye.col(axis).truncate().abs() * half[axis]).sum::<DVec3>().as_vec3();
            let outside = |plane: Vec4| plane.dot(center.extend(1.0)) + plane.truncate().abs().dot(half) < 0.0;
            if [w + x, w - x, w + y, w - y].into_iter().any(outside) {
                return None;
            }
            let transform = (from_eye * posed.transform.as_dmat4()).as_mat4();
            let material = &model.materials()[instance.material];
            let tiled = super::materials::tiled(frame, material);
            let variant =
                Variant::new(material, frame.mesh(instance.mesh).topology(), transform.determinant() < 0.0, tiled);
            let distance = center.length() * if variant.pass == Pass::Blended { -1.0 } else { 1.0 };
            let rows = [0, 1, 2].map(|row| transform.row(row).into());
            let attributes = Attributes { rows, status: super::modes::status(frame, instance, material) };
            Some(Draw { model: handle, instance, variant, vertices: posed.vertices.clone(), distance, attributes })
        }));
    }
    draws.sort_by(|a, b| a.variant.pass.cmp(&b.variant.pass).then(a.distance.total_cmp(&b.distance)));
    // The other instances of a solid mesh follow its nearest.
    let solid = draws.partition_point(|draw| draw.variant.pass < Pass::Backdrop);
    let mut firsts = HashMap::new();
    for (at, draw) in (0..).zip(&draws[..solid]) {
        _ = firsts.entry(draw.batch()).or_insert(at);
    }
    draws[..solid].sort_by_cached_key(|draw| firsts[&draw.batch()]);
    draws
}
