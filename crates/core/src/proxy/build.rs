//! Sorts triangles into clusters, and quantises them.

use glam::{Vec2, Vec3, Vec3A};

use super::gradient::Gradient;
use super::{Node, Proxy, plane_of};

/// The most triangles in a cluster. Its vertices can then be counted in a byte.
const CLUSTER: usize = 64;

/// What a proxy is made of. Every index is in range.
pub struct Triangles<'a> {
    pub positions: &'a [[f32; 4]],
    pub indices: &'a [[u32; 3]],
    pub uv_sets: Vec<(u8, &'a [[f32; 4]])>,
    /// For each triangle, the joint that moves it most. It is empty without a skin.
    pub joints: &'a [u16],
    /// Its textures may be tiled, so rays must find where on them they are. A mesh of one cluster can say that in any case.
    pub keeps_uvs: bool,
}

impl Triangles<'_> {
    /// The most that making a proxy of so many takes for a while, the proxy included.
    pub fn scratch_bytes(count: u64) -> u64 {
        96 * count
    }

    fn position(&self, index: u32) -> Vec3A {
        Vec3A::from_slice(&self.positions[index as usize])
    }

    /// `None` if no triangle has an area.
    pub fn to_proxy(&self) -> Option<Proxy> {
        let item = |(number, indices): (u32, &[u32; 3])| {
            let [a, b, c] = indices.map(|index| self.position(index));
            let normal = (b - a).cross(c - a);
            (normal.is_finite() && normal != Vec3A::ZERO).then(|| Item { center: (a + b + c).into(), number })
        };
        let mut items: Vec<_> = (0..).zip(self.indices).filter_map(item).collect();
        let joint = |item: &Item| self.joints.get(item.number as usize).copied().unwrap_or(0);
        if !self.joints.is_empty() {
            items.sort_unstable_by_key(joint);
        }
        let mut builder = Builder {
            source: self,
            nodes: Vec::new(),
            vertices: Vec::new(),
            triangles: Vec::with_capacity(items.len()),
            uvs: self.uv_sets.iter().filter(|_| self.keeps_uvs || items.len() <= CLUSTER).map(|_| Vec::new()).collect(),
            gradients: self.uv_sets.iter().map(|_| Vec::with_capacity(items.len())).collect(),
        };
        let pieces = items.chunk_by_mut(|a, b| joint(a) == joint(b));
        let roots: Box<[_]> = pieces.map(|piece| (joint(&piece[0]), builder.add_tree(piece))).collect();
        (!roots.is_empty()).then(|| Proxy {
            nodes: builder.nodes.into(),
            roots,
            vertices: builder.vertices.into(),
            triangles: builder.triangles.into(),
            gradients: self.uv_sets.iter().zip(builder.gradients).map(|(&(set, _), all)| (set, all.into())).collect(),
            uvs: self.uv_sets.iter().zip(builder.uvs).map(|(&(set, _), all)| (set, all.into())).collect(),
            charge: None,
        })
    }
}

struct Item {
    /// Times three.
    center: Vec3,
    number: u32,
}

fn corners_around(points: impl Iterator<Item = Vec3A>) -> [Vec3A; 2] {
    points.fold([Vec3A::INFINITY, Vec3A::NEG_INFINITY], |[min, max], it| [min.min(it), max.max(it)])
}

fn node_between([min, max]: [Vec3A; 2], link: usize) -> Node {
    Node {
        center: min.midpoint(max).into(),
        half: ((max - min) / 2.0).into(),
        link: link as u32,
        first_vertex: 0,
        triangle_count: 0,
        vertex_count: 0,
    }
}

struct Builder<'a> {
    source: &'a Triangles<'a>,
    nodes: Vec<Node>,
    vertices: Vec<[u16; 3]>,
    triangles: Vec<[u8; 3]>,
    gradients: Vec<Vec<[Gradient; 2]>>,
    uvs: Vec<Vec<[Vec2; 3]>>,
}

impl Builder<'_> {
    /// Returns its root.
    fn add_tree(&mut self, items: &mut [Item]) -> u32 {
        let place = self.nodes.len();
        if items.len() <= CLUSTER {
            self.add_cluster(items);
            return place as u32;
        }
        let [min, max] = corners_around(items.iter().map(|item| item.center.into()));
        let axis = (max - min).max_position();
        let middle = (items.len() / 2).next_multiple_of(CLUSTER / 2);
        items.select_nth_unstable_by(middle, |a, b| a.center[axis].total_cmp(&b.center[axis]));
        self.nodes.push(node_between([min, max], 0));
        let children = <[_; 2]>::from(items.split_at_mut(middle)).map(|half| self.add_tree(half) as usize);
        let boxes = children.iter().map(|&child| &self.nodes[child]);
        let corners = corners_around(boxes.flat_map(|it| [it.center - it.half, it.center + it.half].map(Vec3A::from)));
        self.nodes[place] = node_between(corners, children[1]);
        place as u32
    }

    fn add_cluster(&mut self, items: &[Item]) {
        let source = self.source;
        let all = items.iter().map(|item| source.indices[item.number as usize]);
        let corners = corners_around(all.clone().flatten().map(|index| source.position(index)));
        let mut node = node_between(corners, self.triangles.len());
        let [origin, step] = node.quantisation();
        let mut welder = Welder::new(&mut self.vertices);
        for mut indices in all {
            let edge = |first: usize| {
                source.position(indices[first]).distance_squared(source.position(indices[(first + 1) % 3]))
            };
            let longest = Vec3::new(edge(0), edge(1), edge(2)).max_position();
            indices.rotate_left(longest);
            let points = indices.map(|index| source.position(index));
            self.triangles
                .push(points.map(|point| welder.add(((point - origin) / step + 0.5).to_array().map(|it| it as u16))));
            for (&(_, uvs), kept) in source.uv_sets.iter().zip(&mut self.uvs) {
                kept.push(indices.map(|index| Vec2::from_slice(&uvs[index as usize])));
            }
            for (&(_, uvs), gradients) in source.uv_sets.iter().zip(&mut self.gradients) {
                let uvs = indices.map(|index| Vec2::from_slice(&uvs[index as usize]));
                gradients.push(gradients_of(points, uvs).map(|it| Gradient::new(it * node.half.max_element())));
            }
        }
        node.first_vertex = welder.first as u32;
        node.vertex_count = (self.vertices.len() - node.first_vertex as usize) as u8;
        node.triangle_count = items.len() as u8;
        self.nodes.push(node);
    }
}

/// Of u and of v, in the triangle's [plane](plane_of).
fn gradients_of(points @ [a, b, c]: [Vec3A; 3], uvs: [Vec2; 3]) -> [Vec2; 2] {
    let [along, across] = plane_of(points);
    let by_along = (uvs[1] - uvs[0]) / (b - a).dot(along);
    let by_across = (uvs[2] - uvs[0] - by_along * (c - a).dot(along)) / (c - a).dot(across);
    [Vec2::new(by_along.x, by_across.x), Vec2::new(by_along.y, by_across.y)]
}

/// Adds each position of one cluster once.
struct Welder<'a> {
    vertices: &'a mut Vec<[u16; 3]>,
    first: usize,
    /// An open hash table of numbers within the cluster.
    table: [u8; Welder::SLOTS],
}

impl<'a> Welder<'a> {
    const SLOTS: usize = 512;
    const EMPTY: u8 = u8::MAX;

    fn new(vertices: &'a mut Vec<[u16; 3]>) -> Self {
        Self { first: vertices.len(), vertices, table: [Self::EMPTY; Self::SLOTS] }
    }

    fn add(&mut self, vertex: [u16; 3]) -> u8 {
        let hash = vertex.iter().fold(0u32, |hash, &it| (hash ^ u32::from(it)).wrapping_mul(0x9E37_79B1));
        let mut slot = (hash >> 16) as usize % Self::SLOTS;
        while self.table[slot] != Self::EMPTY {
            if self.vertices[self.first + usize::from(self.table[slot])] == vertex {
                return self.table[slot];
            }
            slot = (slot + 1) % Self::SLOTS;
        }
        self.table[slot] = (self.vertices.len() - self.first) as u8;
        self.vertices.push(vertex);
        self.table[slot]
    }
}
