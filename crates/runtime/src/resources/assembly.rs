//! Completes a model with what its meshes turned out to be.

use std::sync::Arc;

use resident_core::Part;
use resident_core::identity::{EntryId, Handle};
use resident_formats::assets::{Bounds, MaterialTexture, Model, Skeleton, Surface, matrix};

use crate::frame::Contents;

/// Fills in the bounds, and returns what demand needs to know of the model.
pub(super) fn assemble(model: &mut Model, contents: &Contents, has_levels: impl Fn(EntryId) -> bool) -> Arc<[Part]> {
    let mut parts = Vec::new();
    let mut real = None;
    let mut stand_ins = None;
    place_skinned(model, contents);
    for instance in &mut model.instances {
        let (surface, is_real) = contents.surface(instance.mesh);
        let transform = matrix(instance.transform);
        instance.bounds = surface.bounds.transformed(&transform);
        let bounds: &mut Option<Bounds> = if is_real { &mut real } else { &mut stand_ins };
        *bounds = Some(bounds.map_or(instance.bounds, |bounds| bounds.union(instance.bounds)));

        let material = &model.parts.materials[instance.material];
        let extra = material.extensions.iter().flat_map(|extension| &extension.textures).map(|(_, used)| used);
        let shown = material.textures().into_iter().chain(extra).take(if material.unlit { 1 } else { usize::MAX });
        let textures: Vec<_> = shown
            .filter_map(|used| Some((used.texture.entry_of(contents.owner)?, density_log2(surface, used))))
            .collect();
        let mesh = instance.mesh.entry_of(contents.owner).filter(|&id| has_levels(id));
        if !textures.is_empty() || mesh.is_some() {
            parts.push(Part { transform, bounds: surface.bounds, area: surface.area, textures, mesh });
        }
    }
    model.bounds = real.or(stand_ins);
    model.stand_ins = self::stand_ins(model, contents);
    parts.into()
}

/// How many of its draws lack their mesh, and how many of its skins are missing.
pub(super) fn stand_ins(model: &Model, contents: &Contents) -> usize {
    let meshes = model.instances.iter().filter(|instance| !contents.surface(instance.mesh).1);
    let skins = model.parts.skins.iter().filter(|&&skin| contents.value::<Skeleton>(skin).is_none());
    meshes.count() + skins.count()
}

/// A skin overrules its node's transform, and tools that quantize a skinned mesh put its scale there. Where the joints
/// differ at rest, no one matrix is right, and the node's stands unless it is plainly of another size.
fn place_skinned(model: &mut Model, contents: &Contents) {
    if model.parts.skins.is_empty() {
        return;
    }
    let nodes = model.parts.rest_pose.transforms();
    let at_rest = |&skin: &Handle<Skeleton>| {
        let joints = contents.value::<Skeleton>(skin)?.joints.iter();
        let mut all = joints.filter_map(|it| Some(matrix(*nodes.get(it.node)?) * matrix(it.inverse_bind)));
        let first = all.next().filter(|it| it.as_mat4().is_finite())?;
        let tolerance = 1e-3 * first.to_cols_array()[..15].iter().fold(0.0, |most, it| it.abs().max(most));
        Some((first, all.all(|other| other.abs_diff_eq(first, tolerance))))
    };
    let skins: Vec<_> = model.parts.skins.iter().map(at_rest).collect();
    for instance in &mut model.instances {
        let node = &model.parts.nodes[instance.node];
        let Some((skinned, is_rigid)) = node.skin.and_then(|skin| skins[skin]).filter(|_| node.copies.is_empty())
        else {
            continue;
        };
        let volume = (skinned.determinant() / matrix(instance.transform).determinant()).abs();
        if is_rigid || !(0.5..2.0).contains(&volume) {
            instance.transform = skinned.as_mat4().to_cols_array_2d();
        }
    }
}

fn density_log2(surface: &Surface, texture: &MaterialTexture) -> f32 {
    if !texture.sampler.uses_mips() {
        return f32::NEG_INFINITY;
    }
    let [[a, b], [c, d], _] = texture.uv_transform;
    surface.density_log2(texture.uv_set, (a * d - b * c).abs().sqrt())
}
