//! Builds a mesh's levels of detail.

use meshopt::{SimplifyOptions, VertexDataAdapter};
use resident_core::units::MipLevel;
use resident_formats::assets::{Attribute, MeshData};

/// A mesh with fewer triangles has no levels.
const LEAST_TRIANGLES: usize = 2048;
/// The last level is the first with fewer than this.
const TAIL_TRIANGLES: usize = 384;
/// Each level has about one in this many of the triangles of the one before.
const STEP: usize = 3;

/// The attributes whose change shows, each with its components and its weight against the change of shape.
const SHOWN: [(Attribute, usize, f32); 3] =
    [(Attribute::Normal, 3, 0.5), (Attribute::TexCoord(0), 2, 1.0), (Attribute::Color(0), 3, 0.5)];

/// Finest first, each with its error as a share of the diagonal of the mesh's bounds.
pub(super) fn build(mesh: &MeshData, is_blended: bool) -> Vec<(f32, MeshData)> {
    let diagonal = mesh.surface().bounds.diagonal();
    let mut levels = Vec::new();
    let positions = VertexDataAdapter::new(bytemuck::cast_slice(&mesh.attributes[0].1), size_of::<[f32; 4]>(), 0);
    // Nothing says that another order of its triangles would look the same.
    let is_suitable = mesh.triangles().len() >= LEAST_TRIANGLES && diagonal.is_normal() && !is_blended;
    // The simplifier would see only the shape that it has before it is morphed.
    let is_morphed = mesh.attributes.iter().any(|(attribute, _)| attribute.morph_target().is_some());
    let Some(positions) = positions.ok().filter(|_| is_suitable && !is_morphed) else { return levels };
    let shown: Vec<_> =
        SHOWN.iter().filter_map(|&(it, width, weight)| Some((mesh.attribute(it)?, width, weight))).collect();
    let weights: Vec<_> = shown.iter().flat_map(|&(_, width, weight)| std::iter::repeat_n(weight, width)).collect();
    let of_vertex = |vertex: usize| shown.iter().flat_map(move |(values, width, _)| &values[vertex][..*width]);
    let values: Vec<_> =
        (0..mesh.vertex_count()).flat_map(of_vertex).map(|&it| if it.is_finite() { it } else { 0.0 }).collect();
    let locks = vec![false; mesh.vertex_count()];
    let unit = meshopt::simplify_scale(&positions) / diagonal;

    let mut indices = mesh.indices.clone();
    let mut error = 0.0;
    while indices.len() >= 3 * TAIL_TRIANGLES && levels.len() < MipLevel::COUNT - 1 {
        let target = indices.len() / 3 / STEP * 3;
        let careful = |options| {
            let stride = size_of_val(&weights[..]);
            let mut more = 0.0;
            let fewer = meshopt::simplify_with_attributes_and_locks(
                &indices,
                &positions,
                &values,
                &weights,
                stride,
                &locks,
                target,
                f32::MAX,
                options,
                Some(&mut more),
            );
            (fewer, more)
        };
        // Seams, such as those of flat normals, can keep it from getting anywhere.
        let has_worked = |(fewer, _): &(Vec<u32>, f32)| !fewer.is_empty() && 3 * fewer.len() <= 2 * indices.len();
        let mut tries = [SimplifyOptions::None, SimplifyOptions::Permissive].into_iter().map(careful).chain(
            std::iter::once_with(|| {
                let mut more = 0.0;
                (meshopt::simplify_sloppy(&indices, &positions, target, f32::MAX, Some(&mut more)), more)
            }),
        );
        let Some((fewer, more)) = tries.find(has_worked) else { break };
        indices = fewer;
        error += more * unit;
        levels.push((error, part_of(mesh, &indices)));
    }
    levels
}

/// With only the vertices that those triangles use.
fn part_of(mesh: &MeshData, indices: &[u32]) -> MeshData {
    let mut indices = meshopt::optimize_vertex_cache(indices, mesh.vertex_count());
    let sources = super::mesh::number_by_use(&mut indices, mesh.vertex_count(), []);
    let gather = |(attribute, values): &(Attribute, Vec<_>)| {
        (*attribute, sources.iter().map(|&at| values[at as usize]).collect())
    };
    MeshData::of(mesh.topology, mesh.attributes.iter().map(gather).collect(), indices)
}
