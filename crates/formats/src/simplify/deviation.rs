//! Measures how far a simplified mesh is from the one that it was made of.
//!
//! The simplifier's own figure is a mean distance from planes. It does not notice a post that has vanished or a texture that has slid,
//! so each vertex is compared with the nearest surface that could stand for it. Every kind of change is put as a length.

use std::collections::HashMap;

use crate::assets::{Attribute, MeshData};
use glam::{Vec2, Vec3, Vec3A, Vec4};

use super::nearest::TriangleTree;
use super::pieces::{self, Limits};

/// How much more a move counts at an open edge, where it leaves a gap to the neighbouring mesh.
const BORDER: f32 = 2.0;
/// A change of one in a normal, or in a colour, counts as a move by so many of the edges at its vertex.
const NORMAL: f32 = 0.4;
const COLOR: f32 = 2.0;
/// Joints are taken to carry a vertex this share of the mesh's diagonal away from each other.
const JOINT_REACH: f32 = 0.1;

/// What the triangles at a vertex say of it.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    area: f32,
    /// Weighted by area.
    normal: Vec3A,
    is_on_border: bool,
}

pub(super) struct Gauge<'a> {
    mesh: &'a MeshData,
    uv_sets: Vec<&'a [[f32; 4]]>,
    normals: Option<&'a [[f32; 4]]>,
    colors: Option<&'a [[f32; 4]]>,
    /// Joints and their weights.
    skin: Vec<[&'a [[f32; 4]]; 2]>,
    /// For each vertex, the first that has its position.
    welded: Vec<u32>,
    limits: Vec<Limits>,
    diagonal: f32,
}

pub(super) struct Deviation {
    pub vertex: u32,
    pub length: f32,
    /// It would leave a gap, or take away a piece that others stand on.
    pub is_damage: bool,
    /// The share of the whole surface that looks different for it.
    pub changed: f32,
}

impl<'a> Gauge<'a> {
    pub fn new(mesh: &'a MeshData, uv_sets: &[u8]) -> Self {
        let mut firsts = HashMap::new();
        let welded = (0..).zip(mesh.positions()).map(|(at, it)| *firsts.entry(it.map(f32::to_bits)).or_insert(at));
        let welded: Vec<_> = welded.collect();
        let diagonal = mesh.surface().bounds.diagonal();
        let skin = |set| Some([mesh.attribute(Attribute::Joints(set))?, mesh.attribute(Attribute::Weights(set))?]);
        Self {
            mesh,
            uv_sets: uv_sets.iter().filter_map(|&set| mesh.attribute(Attribute::TexCoord(set))).collect(),
            normals: mesh.attribute(Attribute::Normal),
            colors: mesh.attribute(Attribute::Color(0)),
            skin: (0..=u8::MAX).map_while(skin).collect(),
            limits: pieces::limits(mesh, &welded, diagonal),
            welded,
            diagonal,
        }
    }

    fn corners(&self, triangle: [u32; 3]) -> [Vec3A; 3] {
        triangle.map(|index| self.mesh.position(index).into())
    }

    /// Twice its area long.
    fn normal(&self, triangle: [u32; 3]) -> Vec3A {
        let [a, b, c] = self.corners(triangle);
        (b - a).cross(c - a)
    }

    /// The open edges, between welded vertices.
    fn borders(&self, indices: &[u32]) -> Vec<[u32; 2]> {
        let mut edges = HashMap::<_, i32>::new();
        for &[a, b, c] in indices.as_chunks::<3>().0 {
            for edge in [[a, b], [b, c], [c, a]] {
                let [from, to] = edge.map(|it| self.welded[it as usize]);
                *edges.entry([from.min(to), from.max(to)]).or_default() += if from < to { 1 } else { -1 };
            }
        }
        edges.into_iter().filter(|&(_, balance)| balance != 0).map(|(edge, _)| edge).collect()
    }

    /// The vertices of `finer`, ready to be compared with what is made of it.
    pub fn sample(&self, finer: &[u32]) -> Samples<'_> {
        let mut all = vec![Surroundings::default(); self.welded.len()];
        for &triangle in finer.as_chunks::<3>().0 {
            let normal = self.normal(triangle);
            for index in triangle {
                all[index as usize].area += normal.length() / 6.0;
                all[index as usize].normal += normal;
            }
        }
        for end in self.borders(finer).into_iter().flatten() {
            all[end as usize].is_on_border = true;
        }
        let vertex = |at: usize| {
            (at as u32, Surroundings { is_on_border: all[self.welded[at] as usize].is_on_border, ..all[at] })
        };
        Samples { gauge: self, vertices: (0..all.len()).filter(|&at| all[at].area > 0.0).map(vertex).collect() }
    }

    /// What it comes to if `vertex` is drawn as the point of a triangle that has these weights.
    fn change_of_attributes(&self, vertex: u32, around: &Surroundings, triangle: [u32; 3], weights: Vec3) -> f32 {
        let change = |values: &[[f32; 4]]| {
            let [a, b, c] = triangle.map(|index| Vec4::from(values[index as usize]));
            a * weights.x + b * weights.y + c * weights.z - Vec4::from(values[vertex as usize])
        };
        let edge = around.area.sqrt();
        let slide = |uvs: &&[[f32; 4]]| self.slide(uvs, triangle, change(uvs).truncate().truncate(), edge);
        let shading = self.normals.map_or(0.0, |normals| NORMAL * edge * change(normals).truncate().length());
        let color = self.colors.map_or(0.0, |colors| COLOR * edge * change(colors).abs().max_element());
        let bending = JOINT_REACH * self.diagonal * self.change_of_joints(vertex, triangle, weights);
        self.uv_sets.iter().map(slide).fold(shading.max(color).max(bending), f32::max)
    }

    /// How far along a triangle its texture slides for a change of its coordinates. A wrong picture in a small place counts by the place.
    fn slide(&self, uvs: &[[f32; 4]], triangle: [u32; 3], change: Vec2, edge: f32) -> f32 {
        let [a, b, c] = self.corners(triangle);
        let [first, second, third] = triangle.map(|index| Vec2::from_slice(&uvs[index as usize]));
        let shares = glam::Mat2::from_cols(second - first, third - first).inverse_or_zero() * change;
        let slide = ((b - a) * shares.x + (c - a) * shares.y).length();
        match change.length() {
            ..1e-5 => 0.0,
            _ if slide > 0.0 => slide.min(COLOR * edge),
            _ => COLOR * edge,
        }
    }

    /// The share of a vertex's weight that goes to other joints.
    fn change_of_joints(&self, vertex: u32, triangle: [u32; 3], weights: Vec3) -> f32 {
        let influences = |index: u32| {
            self.skin
                .iter()
                .flat_map(move |[joints, weights]| joints[index as usize].into_iter().zip(weights[index as usize]))
        };
        let weight = |index: u32, joint: f32| influences(index).filter(|it| it.0 == joint).map(|it| it.1).sum::<f32>();
        let lost =
            |(joint, own): (f32, f32)| (own - weights.dot(triangle.map(|index| weight(index, joint)).into())).max(0.0);
        influences(vertex).filter(|it| it.1 > 0.0).map(lost).sum()
    }
}

pub(super) struct Samples<'a> {
    gauge: &'a Gauge<'a>,
    vertices: Vec<(u32, Surroundings)>,
}

impl Samples<'_> {
    /// Of each vertex that `coarser` has lost, up to `most`.
    pub fn deviations(&self, coarser: &[u32], most: f32) -> Vec<Deviation> {
        let gauge = self.gauge;
        let triangles = coarser.as_chunks::<3>().0;
        let tree = TriangleTree::new(triangles.iter().map(|&it| gauge.corners(it)));
        let borders = TriangleTree::new(gauge.borders(coarser).into_iter().map(|[a, b]| gauge.corners([a, b, b])));
        let normals: Vec<_> = triangles.iter().map(|&it| gauge.normal(it).normalize_or_zero()).collect();
        let mut is_kept = vec![false; gauge.welded.len()];
        for &index in coarser {
            is_kept[index as usize] = true;
        }
        let whole_area: f32 = self.vertices.iter().map(|(_, around)| around.area).sum();
        let deviation = |(vertex, around): &(u32, Surroundings)| {
            let facing = around.normal.normalize_or_zero();
            let position = gauge.mesh.position(*vertex).into();
            // The back of a surface is not drawn.
            let is_back = |number: usize| normals[number].dot(facing) < -0.5;
            let cost = |number: usize, weights: Vec3, distance: f32| {
                if is_back(number) {
                    return f32::INFINITY;
                }
                let moved = distance * if around.is_on_border { BORDER } else { 1.0 };
                moved.max(gauge.change_of_attributes(*vertex, around, triangles[number], weights))
            };
            let Limits { within, on_border } = gauge.limits[*vertex as usize];
            // A border that has moved outwards covers its old place, so it is compared with the new border.
            let border_move = match on_border.filter(|_| around.is_on_border) {
                Some(limit) => borders.least(position, most.max(2.0 * limit), &|_, _, distance| distance),
                None => 0.0,
            };
            let length = tree.least(position, most, &cost).max(border_move);
            let distance = |number: usize, _, distance: f32| if is_back(number) { f32::INFINITY } else { distance };
            let is_bent = length > within && tree.least(position, 2.0 * within, &distance) > within;
            Deviation {
                vertex: *vertex,
                length,
                is_damage: is_bent || on_border.is_some_and(|limit| border_move > limit),
                changed: (length / around.area.sqrt()).min(1.0) * around.area / whole_area,
            }
        };
        self.vertices.iter().filter(|(vertex, _)| !is_kept[*vertex as usize]).map(deviation).collect()
    }
}
