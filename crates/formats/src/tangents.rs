//! MikkTSpace tangents, which is what normal maps are baked against.

use std::collections::HashMap;

use super::vertices::gather;
use crate::assets::{Attribute, MeshData};

struct Corners<'a> {
    mesh: &'a MeshData,
    normals: &'a [[f32; 4]],
    uvs: &'a [[f32; 4]],
    tangents: Vec<[f32; 4]>,
}

impl Corners<'_> {
    fn vertex(&self, face: usize, corner: usize) -> usize {
        self.mesh.indices[face * 3 + corner] as usize
    }
}

impl bevy_mikktspace::Geometry for Corners<'_> {
    fn num_faces(&self) -> usize {
        self.mesh.triangles().len()
    }

    fn num_vertices_of_face(&self, _: usize) -> usize {
        3
    }

    fn position(&self, face: usize, corner: usize) -> [f32; 3] {
        self.mesh.position(self.vertex(face, corner) as u32).into()
    }

    fn normal(&self, face: usize, corner: usize) -> [f32; 3] {
        glam::Vec3::from_slice(&self.normals[self.vertex(face, corner)]).normalize_or(glam::Vec3::Z).into()
    }

    fn tex_coord(&self, face: usize, corner: usize) -> [f32; 2] {
        // glTF's v runs down the image, and MikkTSpace's runs up.
        let [u, v, ..] = self.uvs[self.vertex(face, corner)];
        if u.is_finite() && v.is_finite() { [u, 1.0 - v] } else { [0.0; 2] }
    }

    fn set_tangent(&mut self, tangent: Option<bevy_mikktspace::TangentSpace>, face: usize, corner: usize) {
        if let Some(tangent) = tangent {
            self.tangents[face * 3 + corner] = tangent.tangent_encoded();
        }
    }
}

/// Adds tangents to a valid triangle mesh that has normals and `uv_set`. A vertex whose triangles disagree, as on
/// the seam of a mirrored texture, is split.
pub fn generate(mesh: &mut MeshData, uv_set: u8) {
    let (Some(normals), Some(uvs)) = (mesh.attribute(Attribute::Normal), mesh.attribute(Attribute::TexCoord(uv_set)))
    else {
        return;
    };
    let mut corners =
        Corners { mesh, normals, uvs, tangents: vec![Attribute::Tangent.usual_default(); mesh.indices.len()] };
    if bevy_mikktspace::generate_tangents(&mut corners).is_err() {
        return;
    }
    let by_corner = corners.tangents;
    let mut known = HashMap::new();
    let mut sources = Vec::new();
    let mut tangents = Vec::new();
    for (index, tangent) in mesh.indices.iter_mut().zip(by_corner) {
        *index = *known.entry((*index, tangent.map(f32::to_bits))).or_insert_with(|| {
            sources.push(*index);
            tangents.push(tangent);
            sources.len() as u32 - 1
        });
    }
    gather(mesh, &sources);
    mesh.set(Attribute::Tangent, tangents);
}
