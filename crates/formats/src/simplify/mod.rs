//! Builds a mesh's levels of detail.
//!
//! Each level is made from the one before, within a tolerance. Where the result deviates by more, those vertices are
//! locked, and it is made again. So thin parts, borders and seams stay, and the error that a level states has been measured.

mod deviation;
mod nearest;
mod order;
mod pieces;

use crate::assets::{Attribute, MeshData};
use meshopt::{SimplifyOptions, VertexDataAdapter};
use resident_core::units::MipLevel;

use self::deviation::{Gauge, Samples};
pub use self::order::optimize;
use crate::gltf::LevelError;

/// A mesh with fewer triangles has no levels.
pub const LEAST_TRIANGLES: usize = 256;
/// A level with fewer is the last.
const TAIL_TRIANGLES: usize = 96;
/// Tolerances are shares of the mesh's diagonal. Each is twice the one before.
const FIRST_TOLERANCE: f32 = 1.0 / 16384.0;
const LAST_TOLERANCE: f32 = 1.0 / 16.0;
/// How often vertices are locked before a tolerance is given up.
const ROUNDS: usize = 14;
/// The simplifier is asked for this share of a tolerance, since it goes by a mean.
const AIM: f32 = 0.5;
/// A level is taken if no vertex is off by more than this many tolerances.
const LEEWAY: f32 = 1.9;
/// It has at most this share of the triangles of the one before.
const MOST_SHARE: f32 = 0.7;

/// The attributes that guide the simplifier, as it takes them.
struct Guides {
    values: Vec<f32>,
    weights: Vec<f32>,
}

impl Guides {
    /// `extent` is the length that the simplifier takes for one.
    fn new(mesh: &MeshData, uv_sets: &[u8], extent: f32) -> Self {
        let edge = (mesh.surface().area / mesh.triangles().len() as f32).sqrt() / extent;
        let uvs = uv_sets.iter().take(8).map(|&set| {
            let density = mesh.surface().uv_densities.get(usize::from(set)).copied().flatten();
            (Attribute::TexCoord(set), 2, density.map_or(1.0, |density| (density * extent).recip().min(1.0)))
        });
        let all = [(Attribute::Normal, 3, edge), (Attribute::Color(0), 4, edge)].into_iter().chain(uvs);
        let all: Vec<_> = all.filter_map(|(it, width, weight)| Some((mesh.attribute(it)?, width, weight))).collect();
        let of_vertex = |vertex: usize| all.iter().flat_map(move |(values, width, _)| &values[vertex][..*width]);
        Self {
            values: (0..mesh.vertex_count())
                .flat_map(of_vertex)
                .map(|&it| if it.is_finite() { it } else { 0.0 })
                .collect(),
            weights: all.iter().flat_map(|&(_, width, weight)| std::iter::repeat_n(weight, width)).collect(),
        }
    }
}

struct Simplifier<'a> {
    positions: VertexDataAdapter<'a>,
    guides: Guides,
    extent: f32,
}

impl Simplifier<'_> {
    /// No more than `most` indices that are within `tolerance` of `finer`, with the deviation that they have.
    fn within(
        &self,
        finer: &[u32],
        samples: &Samples<'_>,
        tolerance: f32,
        most: usize,
    ) -> Option<(Vec<u32>, LevelError)> {
        let Guides { values, weights } = &self.guides;
        let mut locks = vec![false; self.positions.vertex_count];
        for _ in 0..ROUNDS {
            let fewer = meshopt::simplify_with_attributes_and_locks(
                finer,
                &self.positions,
                values,
                weights,
                size_of_val(&weights[..]),
                &locks,
                finer.len() / 3 / 4 * 3,
                AIM * tolerance / self.extent,
                SimplifyOptions::Permissive,
                None,
            );
            if fewer.len() > most {
                return None;
            }
            let deviations = samples.deviations(&fewer, 2.0 * tolerance);
            let worst = deviations.iter().map(|it| it.length).fold(0.0, f32::max);
            if worst <= LEEWAY * tolerance && !fewer.is_empty() && !deviations.iter().any(|it| it.is_damage) {
                return Some((
                    fewer,
                    LevelError { distance: worst, changed: deviations.iter().map(|it| it.changed).sum() },
                ));
            }
            for deviation in deviations.iter().filter(|it| it.length > tolerance || it.is_damage) {
                locks[deviation.vertex as usize] = true;
            }
        }
        None
    }
}

/// The levels after the mesh itself, finest first, each with its error as a share of the diagonal of the mesh's bounds.
pub fn coarser_levels(mesh: &MeshData, is_blended: bool) -> Vec<(LevelError, MeshData)> {
    let uv_sets = mesh.sampled_uv_sets.as_deref().unwrap_or(&[0]);
    let diagonal = mesh.surface().bounds.diagonal();
    let mut levels = Vec::new();
    let positions = VertexDataAdapter::new(bytemuck::cast_slice(&mesh.attributes[0].1), size_of::<[f32; 4]>(), 0);
    // Nothing says that another order of its triangles would look the same.
    let is_suitable = mesh.triangles().len() >= LEAST_TRIANGLES && diagonal.is_normal() && !is_blended;
    // The simplifier would see only the shape that it has before it is morphed.
    let is_morphed = mesh.attributes.iter().any(|(attribute, _)| attribute.morph_target().is_some());
    let Some(positions) = positions.ok().filter(|_| is_suitable && !is_morphed) else { return levels };
    let extent = meshopt::simplify_scale(&positions);
    let simplifier = Simplifier { positions, guides: Guides::new(mesh, uv_sets, extent), extent };
    let gauge = Gauge::new(mesh, uv_sets);

    let mut indices = mesh.indices.clone();
    let mut samples = gauge.sample(&indices);
    let mut error = 0.0;
    let tolerances = std::iter::successors(Some(FIRST_TOLERANCE), |it| Some(it * 2.0));
    for tolerance in tolerances.take_while(|&it| it <= LAST_TOLERANCE) {
        if indices.len() < 3 * TAIL_TRIANGLES || levels.len() == MipLevel::COUNT - 1 {
            break;
        }
        let most = (indices.len() as f32 * MOST_SHARE) as usize;
        if let Some((fewer, more)) = simplifier.within(&indices, &samples, tolerance * diagonal, most) {
            indices = fewer;
            samples = gauge.sample(&indices);
            error += more.distance / diagonal;
            levels.push((LevelError { distance: error, ..more }, part_of(mesh, &indices)));
        }
    }
    levels
}

/// With only the vertices that those triangles use.
fn part_of(mesh: &MeshData, indices: &[u32]) -> MeshData {
    let mut indices = meshopt::optimize_vertex_cache(indices, mesh.vertex_count());
    let sources = order::number_by_use(&mut indices, mesh.vertex_count(), []);
    let gather = |(attribute, values): &(Attribute, Vec<_>)| {
        (*attribute, sources.iter().map(|&at| values[at as usize]).collect())
    };
    MeshData::of(mesh.topology, mesh.attributes.iter().map(gather).collect(), indices)
}
