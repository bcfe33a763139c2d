//! A mesh's triangles in about 13 bytes each: enough to find which of them a ray meets, and how its textures are stretched there.
//!
//! Triangles are in clusters, which are the leaves of a tree of boxes. Positions are quantised within their cluster. Texture
//! coordinates are kept only for small meshes and for those with tiled textures, since a mip level depends only on how fast they change.

mod build;
mod gradient;

use std::fmt;
use std::ops::Range;

use glam::{Mat2, Vec2, Vec3, Vec3A};

pub use self::build::Triangles;
use self::gradient::Gradient;
use crate::budget::Charge;
use crate::units::Bytes;

pub(crate) struct Node {
    pub center: Vec3,
    pub half: Vec3,
    /// For a cluster its first triangle, and otherwise its second child. The first child is the next node.
    link: u32,
    first_vertex: u32,
    /// Zero unless it is a cluster.
    triangle_count: u8,
    vertex_count: u8,
}

impl Node {
    /// `place` is its own.
    pub fn children(&self, place: u32) -> Option<[u32; 2]> {
        (self.triangle_count == 0).then_some([place + 1, self.link])
    }

    fn triangles(&self) -> Range<usize> {
        self.link as usize..self.link as usize + usize::from(self.triangle_count)
    }

    /// The position of a vertex is the first plus the second times its coordinates.
    pub fn quantisation(&self) -> [Vec3A; 2] {
        [self.center - self.half, self.half * (2.0 / f32::from(u16::MAX))].map(Vec3A::from)
    }
}

/// For each triangle: how u and v change along its plane.
type Gradients = Box<[[Gradient; 2]]>;

/// For each triangle: the texture coordinates of its corners.
type Uvs = Box<[[Vec2; 3]]>;

pub struct Proxy {
    nodes: Box<[Node]>,
    /// The tree of each joint's triangles, in the order of the joints. A mesh without a skin has one, for joint 0.
    roots: Box<[(u16, u32)]>,
    vertices: Box<[[u16; 3]]>,
    /// Each counts from the first vertex of its cluster, and starts with its longest edge.
    triangles: Box<[[u8; 3]]>,
    /// By UV set.
    gradients: Box<[(u8, Gradients)]>,
    uvs: Box<[(u8, Uvs)]>,
    charge: Option<Charge>,
}

impl Proxy {
    pub fn bytes(&self) -> Bytes {
        let gradients: usize = self.gradients.iter().map(|(_, all)| size_of_val(&**all)).sum();
        let uvs: usize = self.uvs.iter().map(|(_, all)| size_of_val(&**all)).sum();
        let shape = size_of_val(&*self.nodes) + size_of_val(&*self.vertices) + size_of_val(&*self.triangles);
        Bytes::new((size_of::<Self>() + size_of_val(&*self.roots) + shape + gradients + uvs) as u64)
    }

    /// The charge lasts as long as the proxy.
    #[must_use]
    pub fn with_charge(self, charge: Charge) -> Self {
        Self { charge: Some(charge), ..self }
    }

    pub(crate) fn triangle_count(&self) -> usize {
        self.triangles.len()
    }

    pub(crate) fn root(&self, joint: u16) -> Option<u32> {
        self.roots.binary_search_by_key(&joint, |it| it.0).ok().map(|at| self.roots[at].1)
    }

    pub(crate) fn node(&self, place: u32) -> &Node {
        &self.nodes[place as usize]
    }

    pub(crate) fn vertices(&self, cluster: &Node) -> &[[u16; 3]] {
        &self.vertices[cluster.first_vertex as usize..][..cluster.vertex_count.into()]
    }

    pub(crate) fn triangles(&self, cluster: &Node) -> &[[u8; 3]] {
        &self.triangles[cluster.triangles()]
    }

    pub(crate) fn corners(&self, cluster: &Node, triangle: u8) -> [Vec3A; 3] {
        let [origin, step] = cluster.quantisation();
        let vertices = self.vertices(cluster);
        let corners = self.triangles(cluster)[usize::from(triangle)];
        corners.map(|at| origin + Vec3A::from(vertices[usize::from(at)].map(f32::from)) * step)
    }

    /// Of those corners, if they are kept.
    pub(crate) fn uvs(&self, cluster: &Node, triangle: u8, uv_set: u8) -> Option<[Vec2; 3]> {
        let (_, all) = self.uvs.iter().find(|(set, _)| *set == uv_set)?;
        Some(all[cluster.triangles()][usize::from(triangle)])
    }

    /// Two unit vectors at right angles in the plane of a cluster's triangle.
    pub(crate) fn plane(&self, cluster: &Node, triangle: u8) -> [Vec3A; 2] {
        let [_, step] = cluster.quantisation();
        let vertices = self.vertices(cluster);
        let corners = self.triangles(cluster)[usize::from(triangle)];
        plane_of(corners.map(|at| Vec3A::from(vertices[usize::from(at)].map(f32::from)) * step))
    }

    /// From steps along that plane to steps in a UV set. A set that the mesh lacks never changes.
    pub(crate) fn uv_from_plane(&self, cluster: &Node, triangle: u8, uv_set: u8) -> Mat2 {
        let Some((_, all)) = self.gradients.iter().find(|(set, _)| *set == uv_set) else { return Mat2::ZERO };
        let [u, v] = all[cluster.triangles()][usize::from(triangle)].map(Gradient::get);
        Mat2::from_cols(u, v).transpose() / cluster.half.max_element()
    }
}

/// The first lies along the first edge.
fn plane_of([a, b, c]: [Vec3A; 3]) -> [Vec3A; 2] {
    let along = (b - a).normalize_or_zero();
    [along, (c - a).reject_from_normalized(along).normalize_or_zero()]
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("triangles", &self.triangles.len()).field("charge", &self.charge).finish()
    }
}
