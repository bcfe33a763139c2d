//! Completes a model with what its meshes turned out to be.

use std::sync::Arc;

use glam::{DMat4, DVec3, Mat2, Vec3};
use resident_core::identity::Owner;
use resident_core::{Cover, Inspect, MeshFacts, Part, Rig, Shading, Sides, TextureUse};
use resident_formats::assets::{
    AlphaMode, Bounds, Instance, Material, MaterialTexture, Model, ModelParts, Skeleton, matrix,
};

use crate::frame::Contents;

/// So many of the largest parts of a skinned mesh are tried, to find one matrix that stands for all.
const STAND_INS_TRIED: usize = 8;

/// Fills in the bounds, and returns what demand needs to know of the model.
pub(super) fn assemble(model: &mut Model, contents: &Contents, inspect: Inspect<'_>) -> Arc<[Part]> {
    let shadings: Vec<_> = model.parts.materials.iter().map(|it| Arc::new(shading_of(it, contents.owner))).collect();
    let rest: Vec<_> = model.parts.rest_pose.transforms().into_iter().map(matrix).collect();
    let mut all = Vec::new();
    let mut real = None;
    let mut stand_ins = None;
    for instance in &mut model.instances {
        let (surface, is_real) = contents.surface(instance.mesh);
        let mesh = instance.mesh.entry_of(contents.owner).unwrap_or_default();
        let facts = inspect.mesh_facts(mesh).filter(|_| is_real).cloned();
        let facts = facts.unwrap_or_else(|| Arc::new(MeshFacts::of(*surface)));
        let node = &model.parts.nodes[instance.node];
        let skin = node.skin.filter(|_| node.copies.is_empty()).and_then(|it| contents.value(model.parts.skins[it]));
        let draw = Draw { model: &model.parts, rest: &rest, instance, facts: &facts, skin };
        let parts = facts.parts(mesh, inspect.has_levels(mesh) || !is_real, &shadings[instance.material]);
        let parts: Vec<_> = parts.map(|(joint, part)| draw.rigged(joint, part)).collect();

        instance.bounds = surface.bounds.transformed(&matrix(instance.transform));
        if skin.is_some() {
            instance.transform = stand_in(matrix(instance.transform), &parts).as_mat4().to_cols_array_2d();
            let pieces = parts.iter().map(|part| part.bounds.transformed(&part.transform));
            let morphed = (!facts.morphs.is_empty()).then(|| surface.bounds.transformed(&matrix(instance.transform)));
            instance.bounds = pieces.chain(morphed).reduce(Bounds::union).unwrap_or_default();
        }
        let bounds: &mut Option<Bounds> = if is_real { &mut real } else { &mut stand_ins };
        *bounds = Some(bounds.map_or(instance.bounds, |bounds| bounds.union(instance.bounds)));
        let hides = |part: &Part| part.proxy.as_ref().is_some_and(|it| it.shading.cover == Cover::Opaque);
        all.extend(parts.into_iter().filter(|part| !part.textures.is_empty() || part.mesh.is_some() || hides(part)));
    }
    model.bounds = real.or(stand_ins);
    model.stand_ins = self::stand_ins(model, contents);
    all.into()
}

/// How many of its draws lack their mesh, and how many of its skins are missing.
pub(super) fn stand_ins(model: &Model, contents: &Contents) -> usize {
    let meshes = model.instances.iter().filter(|instance| !contents.surface(instance.mesh).1);
    let skins = model.parts.skins.iter().filter(|&&skin| contents.value::<Skeleton>(skin).is_none());
    meshes.count() + skins.count()
}

struct Draw<'a> {
    model: &'a ModelParts,
    /// The transform of each node.
    rest: &'a [DMat4],
    instance: &'a Instance,
    facts: &'a MeshFacts,
    skin: Option<&'a Skeleton>,
}

impl Draw<'_> {
    /// Gives a part its place at rest, and what moves it. A skin overrules its node's transform.
    fn rigged(&self, joint: u16, part: Part) -> Part {
        let node = self.instance.node;
        let own = matrix(self.instance.transform);
        let joint = self.skin.and_then(|skin| skin.joints.get(usize::from(joint)));
        let skinned = joint.and_then(|it| {
            Some((it.node, matrix(it.inverse_bind), *self.rest.get(it.node)? * matrix(it.inverse_bind)))
        });
        let (moved_by, offset, transform) = skinned.filter(|it| it.2.as_mat4().is_finite()).unwrap_or_else(|| {
            let of_copy = self.rest.get(node).filter(|_| !self.model.nodes[node].copies.is_empty());
            (node, of_copy.map_or(DMat4::IDENTITY, |it| it.inverse() * own), own)
        });
        let morphs = self.facts.morphs.clone();
        let weights = self.model.rest_pose.nodes.get(node).map(|it| &it.weights[..]).filter(|_| !morphs.is_empty());
        let rig = Rig { node, moved_by, offset, morphs, rest_weights: weights.unwrap_or_default().into() };
        Part { transform, rig: Some(Arc::new(rig)), ..part }
    }
}

/// The matrix that brings the parts of a skinned mesh nearest to where their joints do: the node's own, or one of theirs.
fn stand_in(own: DMat4, parts: &[Part]) -> DMat4 {
    let distance = |transform: DMat4| -> f64 {
        let of_part = |part: &Part| {
            let corners = [part.bounds.min(), part.bounds.max()].map(|it| DVec3::from(Vec3::from(it)));
            let moved = corners.map(|it| transform.transform_point3(it).distance(part.transform.transform_point3(it)));
            f64::from(part.area.max(f32::MIN_POSITIVE)) * (moved[0] + moved[1])
        };
        parts.iter().map(of_part).sum()
    };
    let mut largest: Vec<_> = parts.iter().collect();
    largest.sort_by(|a, b| b.area.total_cmp(&a.area));
    let tried = [own].into_iter().chain(largest.iter().take(STAND_INS_TRIED).map(|part| part.transform));
    tried.min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(own)
}

pub(super) fn shading_of(material: &Material, owner: Owner) -> Shading {
    let extra = material.extensions.iter().flat_map(|extension| &extension.textures).map(|(_, used)| used);
    let shown = material.textures().into_iter().chain(extra).take(if material.unlit { 1 } else { usize::MAX });
    let texture_use = |used: &MaterialTexture| {
        let [u, v, offset] = used.uv_transform;
        let uv_matrix = if used.sampler.uses_mips() { Mat2::from_cols_array_2d(&[u, v]) } else { Mat2::ZERO };
        Some(TextureUse {
            texture: used.texture.entry_of(owner)?,
            uv_set: used.uv_set,
            uv_matrix,
            uv_offset: offset.into(),
        })
    };
    let alpha = material.base_color.texture.entry_of(owner);
    let cover = match material.alpha_mode {
        _ if material.transmission_factor > 0.0 => Cover::SeeThrough(0.5, None),
        AlphaMode::Opaque => Cover::Opaque,
        AlphaMode::Mask(_) => Cover::SeeThrough(1.0, alpha),
        _ => Cover::SeeThrough(material.base_color_factor[3].clamp(0.0, 1.0), alpha),
    };
    let sides = if material.double_sided { Sides::Both } else { Sides::Front };
    Shading { textures: shown.filter_map(texture_use).collect(), cover, sides }
}
