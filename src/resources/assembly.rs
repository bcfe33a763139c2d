//! Completes a model with what its meshes turned out to be.

use std::sync::Arc;

use crate::assets::{Bounds, MaterialTexture, Model, Surface, matrix};
use crate::frame::Contents;
use crate::residency::Part;

/// Fills in the bounds, and returns what demand needs to know of the model.
pub(super) fn assemble(model: &mut Model, contents: &Contents) -> Arc<[Part]> {
    let mut parts = Vec::new();
    let (mut real, mut stand_ins) = (None, None);
    for instance in &mut model.instances {
        let ((surface, is_real), transform) = (contents.surface(instance.mesh), matrix(instance.transform));
        instance.bounds = surface.bounds.transformed(&transform);
        let bounds: &mut Option<Bounds> = if is_real { &mut real } else { &mut stand_ins };
        *bounds = Some(bounds.map_or(instance.bounds, |bounds| bounds.union(instance.bounds)));

        let material = &model.parts.materials[instance.material];
        let extra = material.extensions.iter().flat_map(|extension| &extension.textures).map(|(_, used)| used);
        let shown = material.textures().into_iter().chain(extra).take(if material.unlit { 1 } else { usize::MAX });
        let textures: Vec<_> = shown
            .filter_map(|used| Some((used.texture.entry_of(contents.owner)?, density_log2(surface, used))))
            .collect();
        if !textures.is_empty() {
            parts.push(Part { transform, bounds: surface.bounds, area: surface.area, textures });
        }
    }
    model.bounds = real.or(stand_ins);
    parts.into()
}

fn density_log2(surface: &Surface, texture: &MaterialTexture) -> f32 {
    let [[a, b], [c, d], _] = texture.uv_transform;
    surface.density_log2(texture.uv_set, (a * d - b * c).abs().sqrt())
}
