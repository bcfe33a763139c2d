//! Orders a mesh for the GPU. It draws the same triangles afterwards.

use crate::assets::MeshData;
use crate::vertices;
use wgpu::PrimitiveTopology;

/// For each vertex, the first that is equal to it.
fn first_equals(mesh: &MeshData) -> Vec<u32> {
    let bits = |vertex: u32| mesh.attributes.iter().map(move |(_, values)| values[vertex as usize].map(f32::to_bits));
    let mut order: Vec<_> = (0..mesh.vertex_count() as u32).collect();
    order.sort_by(|&a, &b| bits(a).cmp(bits(b)));
    let mut firsts = vec![0; order.len()];
    for equals in order.chunk_by(|&a, &b| bits(a).eq(bits(b))) {
        for &vertex in equals.iter() {
            firsts[vertex as usize] = equals[0];
        }
    }
    firsts
}

/// Joins equal vertices, orders the triangles for the vertex cache unless their order shows, and then the vertices by
/// their first use. Those that nothing uses stay, at the end: they count in the bounds.
pub fn optimize(mesh: &mut MeshData, is_blended: bool) {
    let firsts = first_equals(mesh);
    for index in mesh.indices.iter_mut() {
        *index = firsts[*index as usize];
    }
    if mesh.topology == PrimitiveTopology::TriangleList && !is_blended && mesh.indices.len().is_multiple_of(3) {
        mesh.indices = meshopt::optimize_vertex_cache(&mesh.indices, firsts.len());
    }
    let sources = number_by_use(&mut mesh.indices, firsts.len(), firsts);
    vertices::gather(mesh, &sources);
}

/// Numbers the vertices anew, in the order of the indices and then of `others`. Returns the old number of each.
pub(super) fn number_by_use(indices: &mut [u32], count: usize, others: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut places = vec![None; count];
    let mut sources = Vec::new();
    let mut place = |vertex: u32| {
        *places[vertex as usize].get_or_insert_with(|| {
            sources.push(vertex);
            sources.len() as u32 - 1
        })
    };
    for index in indices.iter_mut() {
        *index = place(*index);
    }
    for vertex in others {
        _ = place(vertex);
    }
    sources
}
