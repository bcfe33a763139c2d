//! Finds the connected pieces of a mesh, and how far each may be bent. A merged mesh has many: each post or kerbstone is one or more.

use crate::assets::MeshData;
use glam::Vec3;

/// A piece may be bent by this share of its size.
const MOST_BEND: f32 = 0.08;
/// One that is so many times as long as its girth is thin, and may be bent by only a share of that. So a post stays a post.
const THIN: f32 = 6.0;
const MOST_THIN_BEND: f32 = 0.22;
/// One with this share of the mesh's diagonal is large, such as a wall. Its borders may move by only a share of its size.
const LARGE: f32 = 0.25;
const MOST_BORDER_MOVE: f32 = 0.001;
/// Those under this share of the mesh's diagonal may vanish, the smallest first, up to a share of its area.
const SMALL: f32 = 0.03;
const MOST_LOST_AREA: f32 = 0.3;

/// The vertex that stands for a piece. It shortens the way there for the next call.
fn root(parents: &mut [u32], mut vertex: u32) -> usize {
    while parents[vertex as usize] != vertex {
        parents[vertex as usize] = parents[parents[vertex as usize] as usize];
        vertex = parents[vertex as usize];
    }
    vertex as usize
}

#[derive(Clone, Copy)]
struct Piece {
    /// The diagonal of its box.
    size: f32,
    area: f32,
}

/// How far the surface may move from a vertex, at any level.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub within: f32,
    /// For a border that other meshes are likely to meet.
    pub on_border: Option<f32>,
}

impl Piece {
    fn limits(self, diagonal: f32) -> Limits {
        let girth = self.area / self.size;
        let is_thin = self.size > THIN * girth;
        let within = if is_thin { MOST_THIN_BEND * girth } else { MOST_BEND * self.size };
        let is_large = self.size > LARGE * diagonal;
        Limits { within, on_border: is_large.then_some(MOST_BORDER_MOVE * self.size) }
    }
}

/// The size below which pieces may vanish.
fn least_size(pieces: &[Piece], diagonal: f32) -> f32 {
    let mut pieces = pieces.to_vec();
    pieces.sort_by(|a, b| a.size.total_cmp(&b.size));
    let mut spare_area = MOST_LOST_AREA * pieces.iter().map(|it| it.area).sum::<f32>();
    let first_kept = pieces.iter().find(|piece| {
        spare_area -= piece.area;
        spare_area < 0.0
    });
    first_kept.map_or(0.0, |it| it.size).min(SMALL * diagonal)
}

/// For each vertex. `welded` has the first vertex at the position of each.
pub(super) fn limits(mesh: &MeshData, welded: &[u32], diagonal: f32) -> Vec<Limits> {
    let mut parents = welded.to_vec();
    for triangle in mesh.triangles() {
        for corner in [triangle[1], triangle[2]] {
            let [first, other] = [triangle[0], corner].map(|it| root(&mut parents, it));
            parents[other] = first as u32;
        }
    }
    let roots: Vec<_> = (0..welded.len() as u32).map(|vertex| root(&mut parents, vertex)).collect();
    let mut boxes = vec![[Vec3::INFINITY, Vec3::NEG_INFINITY]; welded.len()];
    for (&root, position) in roots.iter().zip(mesh.positions()) {
        let [min, max] = boxes[root];
        boxes[root] = [min.min(position.into()), max.max(position.into())];
    }
    // A vertex that stands for none has a piece without area.
    let mut pieces: Vec<_> = boxes.iter().map(|[min, max]| Piece { size: min.distance(*max), area: 0.0 }).collect();
    for triangle in mesh.triangles() {
        let [a, b, c] = triangle.map(|index| mesh.position(index));
        pieces[roots[triangle[0] as usize]].area += (b - a).cross(c - a).length() / 2.0;
    }
    let least_size = least_size(&pieces, diagonal);
    let none = Limits { within: f32::INFINITY, on_border: None };
    roots
        .into_iter()
        .map(|root| if pieces[root].size < least_size { none } else { pieces[root].limits(diagonal) })
        .collect()
}
