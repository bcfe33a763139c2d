//! Plays a model's first animation, and deforms its skinned and morphed meshes on the processor.

use glam::{Mat3, Mat4, Vec3, Vec4, Vec4Swizzles as _};
use resident::internal::formats::vertices;
use resident::wgpu::util::DeviceExt as _;
use resident::{Attribute, Bounds, Frame, Instance, MeshData, Model, Pose, wgpu};

/// The pose at a time of the first animation, which loops. `None` for a model that nothing can move or deform.
pub fn pose_at(frame: &Frame, model: &Model, seconds: f64) -> Option<Pose> {
    let mut pose = (!model.animations().is_empty() || !model.skins().is_empty()).then(|| model.rest_pose().clone())?;
    if let Some(animation) = model.animations().first().and_then(|&it| frame.get(it)) {
        let duration = f64::from(animation.duration());
        animation
            .sample(if seconds > duration && duration > 0.0 { seconds % duration } else { seconds } as f32, &mut pose);
    }
    Some(pose)
}

/// An instance in a pose.
pub struct Posed {
    pub transform: Mat4,
    pub bounds: Bounds,
    /// In place of its mesh's.
    pub vertices: Option<wgpu::Buffer>,
}

impl Posed {
    pub fn at_rest(instance: &Instance) -> Self {
        Self { transform: Mat4::from_cols_array_2d(&instance.transform), bounds: instance.bounds, vertices: None }
    }
}

/// One for each instance, or `None` where the pose hides it.
pub fn instances(device: &wgpu::Device, frame: &Frame, model: &Model, pose: &Pose) -> Vec<Option<Posed>> {
    let matrices = |all: Vec<[[f32; 4]; 4]>| all.iter().map(Mat4::from_cols_array_2d).collect::<Vec<_>>();
    let [now, at_rest] = [pose, model.rest_pose()].map(|pose| matrices(pose.transforms()));
    let is_shown = pose.visibility();
    let skins: Vec<_> =
        model.skins().iter().map(|&skin| Some(matrices(frame.get(skin)?.joint_matrices(pose)))).collect();
    let posed = |instance: &Instance| {
        let node = &model.nodes()[instance.node];
        let mut transform = *now.get(instance.node).filter(|_| is_shown[instance.node])?;
        if !node.copies.is_empty() {
            transform *= at_rest[instance.node].inverse() * Mat4::from_cols_array_2d(&instance.transform);
        }
        let Some(data) = frame.mesh_data(instance.mesh) else {
            return Some(Posed {
                transform,
                bounds: frame.mesh(instance.mesh).bounds().transformed(&transform.as_dmat4()),
                vertices: None,
            });
        };
        let mut mesh = morphed(data, &pose.nodes[instance.node].weights);
        if let Some(joints) =
            node.skin.and_then(|skin| skins[skin].as_ref()).filter(|_| data.attribute(Attribute::Joints(0)).is_some())
        {
            mesh = skinned(mesh, &blends(data, joints));
            transform = Mat4::IDENTITY;
        }
        let contents = &vertices::pack(&mesh, &super::vertex_layout()).ok()?;
        let descriptor =
            wgpu::util::BufferInitDescriptor { label: Some("posed"), contents, usage: wgpu::BufferUsages::VERTEX };
        let bounds = Bounds::around(mesh.positions())?.transformed(&transform.as_dmat4());
        Some(Posed { transform, bounds, vertices: Some(device.create_buffer_init(&descriptor)) })
    };
    model.instances().iter().map(posed).collect()
}

/// With only the attributes that are drawn, and no indices.
fn morphed(data: &MeshData, weights: &[f32]) -> MeshData {
    let mut mesh = MeshData::new([], []);
    for attribute in super::vertex_layout().attributes() {
        let Some(mut values) = data.attribute(attribute).map(<[_]>::to_vec) else { continue };
        for (target, &weight) in (0..).zip(weights).filter(|(_, weight)| **weight != 0.0) {
            let offsets = match attribute {
                Attribute::Position => data.attribute(Attribute::MorphPosition(target)),
                Attribute::Normal => data.attribute(Attribute::MorphNormal(target)),
                Attribute::Tangent => data.attribute(Attribute::MorphTangent(target)),
                _ => None,
            };
            for (value, offset) in values.iter_mut().zip(offsets.unwrap_or_default()) {
                (Vec3::from_slice(value) + Vec3::from_slice(offset) * weight).write_to_slice(value);
            }
        }
        if matches!(attribute, Attribute::Normal | Attribute::Tangent) {
            for value in &mut values {
                Vec3::from_slice(value).normalize_or_zero().write_to_slice(value);
            }
        }
        mesh = mesh.with(attribute, values);
    }
    mesh
}

/// For each vertex, its joints' matrices by their weights.
fn blends(data: &MeshData, joints: &[Mat4]) -> Vec<Mat4> {
    let mut blends = vec![Mat4::ZERO; data.vertex_count()];
    let sets = (0..=u8::MAX)
        .map_while(|set| data.attribute(Attribute::Joints(set)).zip(data.attribute(Attribute::Weights(set))));
    for (numbers, weights) in sets {
        for (blend, (numbers, weights)) in blends.iter_mut().zip(numbers.iter().zip(weights)) {
            for (&number, &weight) in numbers.iter().zip(weights).filter(|(_, weight)| **weight != 0.0) {
                *blend += *joints.get(number as usize).unwrap_or(&Mat4::IDENTITY) * weight;
            }
        }
    }
    // Weights do not always add up to one.
    blends.into_iter().map(|blend| if blend.w_axis.w > 0.0 { blend / blend.w_axis.w } else { Mat4::IDENTITY }).collect()
}

fn skinned(mut mesh: MeshData, blends: &[Mat4]) -> MeshData {
    for attribute in [Attribute::Position, Attribute::Normal, Attribute::Tangent] {
        let Some(values) = mesh.attribute(attribute) else { continue };
        let moved = |(value, blend): (&[f32; 4], &Mat4)| {
            let value = Vec4::from(*value);
            let moved = match attribute {
                Attribute::Position => blend.transform_point3(value.xyz()),
                Attribute::Normal => (Mat3::from_mat4(*blend).inverse().transpose() * value.xyz()).normalize_or_zero(),
                _ => blend.transform_vector3(value.xyz()).normalize_or_zero(),
            };
            moved.extend(value.w).to_array()
        };
        let values: Vec<_> = values.iter().zip(blends).map(moved).collect();
        mesh = mesh.with(attribute, values);
    }
    mesh
}
