//! Finds the triangles that a grid of rays meets.
//!
//! The rays share their origin, so they are cast together, as a rasteriser would draw so small a picture. Boxes are visited from front to
//! back, and one is passed over if no ray that is still open goes through it.

use std::ops::Range;

use glam::{Mat4, Vec2, Vec3A, Vec4, Vec4Swizzles as _};

use super::grid::{Grid, Projection};
use super::world::World;
use crate::demand::tree::{Content, Node, Object};
use crate::demand::{Cover, Part, Shading, Sides};
use crate::identity::EntryId;
use crate::proxy::{self, Proxy};

/// The most surfaces that are kept for a ray, of those that it passes through.
const MOST_LAYERS: u8 = 16;
/// What is this much deeper than an opaque surface is not hidden by it. Decals lie in the plane of their walls.
const SAME_DEPTH: f32 = 1e-4;

/// An object that some ray may meet.
pub(super) struct Target<'a> {
    pub subject: EntryId,
    pub part: &'a Part,
    pub object: &'a Object,
    pub proxy: &'a Proxy,
    pub shading: &'a Shading,
    pub clip_from_mesh: Mat4,
    is_mirrored: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Triangle {
    /// In [`Hits::targets`].
    pub target: u32,
    pub cluster: u32,
    pub number: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub ray: u32,
    pub depth: f32,
    pub triangle: Triangle,
}

pub(super) struct Hits<'a> {
    pub targets: Vec<Target<'a>>,
    /// By ray, and then from front to back. Only those in the last plane of a ray can be opaque.
    pub all: Vec<Hit>,
    /// Something may be in view that is too small for these rays.
    pub has_missed: bool,
}

struct Caster<'a> {
    world: &'a World,
    grid: &'a Grid,
    targets: Vec<Target<'a>>,
    /// For each ray: how far it gets, what it ends at, and how many surfaces it has passed through.
    depths: Vec<f32>,
    ends: Vec<Option<Triangle>>,
    layer_counts: Vec<u8>,
    layers: Vec<Hit>,
    has_missed: bool,
    /// Of the cluster that is being drawn: in clip space, and on the grid.
    vertices: Vec<(Vec4, Vec2)>,
}

pub(super) fn cast<'a>(world: &'a World, grid: &'a Grid) -> Hits<'a> {
    let rays = grid.size.element_product() as usize;
    let mut caster = Caster {
        world,
        grid,
        targets: Vec::new(),
        depths: vec![grid.view.lens.depths[1]; rays],
        ends: vec![None; rays],
        layer_counts: vec![0; rays],
        layers: Vec::new(),
        has_missed: false,
        vertices: Vec::new(),
    };
    caster.visit(world.tree());
    let Caster { targets, depths, ends, layers: mut all, has_missed, .. } = caster;
    let has_layers = !all.is_empty();
    all.retain(|hit| hit.depth <= depths[hit.ray as usize] + SAME_DEPTH * hit.depth.abs());
    // These follow the layers of their rays, since the sort is stable.
    all.sort_unstable_by(|a, b| a.ray.cmp(&b.ray).then(a.depth.total_cmp(&b.depth)));
    let ends = (0..).zip(ends).zip(depths);
    all.extend(ends.filter_map(|((ray, triangle), depth)| Some(Hit { ray, depth, triangle: triangle? })));
    if has_layers {
        all.sort_by_key(|hit| hit.ray);
    }
    Hits { targets, all, has_missed }
}

impl<'a> Caster<'a> {
    /// Whether a ray gets as far as a box.
    #[inline]
    fn is_reached(&mut self, seen: &Projection) -> bool {
        let [columns, rows] = self.grid.rays_in(seen.min, seen.max);
        if columns.is_empty() || rows.is_empty() {
            self.has_missed = true;
            return false;
        }
        let depth = seen.depth - SAME_DEPTH * seen.depth.abs();
        let width = self.grid.size.x;
        let row = |row: u32| &self.depths[(row * width + columns.start) as usize..][..columns.len()];
        rows.map(row).any(|row| row.iter().any(|&it| it > depth))
    }

    fn visit(&mut self, node: &'a Node) {
        if node.count == 0 || !self.grid.project_extent(&node.extent).is_some_and(|seen| self.is_reached(&seen)) {
            return;
        }
        match &node.content {
            Content::Split { halves, .. } => {
                let [a, b] = halves.each_ref().map(|half| half.extent.center.distance_squared(self.grid.eye()));
                self.visit(&halves[usize::from(b < a)]);
                self.visit(&halves[usize::from(b >= a)]);
            }
            Content::Leaf(cluster) => {
                let project = |object: &'a Object| Some((self.grid.project_extent(&object.extent)?, object));
                let mut objects: Vec<_> = cluster.objects.iter().filter_map(project).collect();
                objects.sort_unstable_by(|a, b| a.0.depth.total_cmp(&b.0.depth));
                for (seen, object) in objects {
                    if self.is_reached(&seen) {
                        self.draw_object(object);
                    }
                }
            }
        }
    }

    fn draw_object(&mut self, object: &'a Object) -> Option<()> {
        let (subject, transform, part) = self.world.part(object.name);
        let used = part.proxy.as_ref().filter(|_| part.is_in(self.grid.view.layers))?;
        let proxy = self.world.asset(used.mesh)?.proxy.as_deref()?;
        let root = proxy.root(used.joint)?;
        let transform = *transform * part.transform;
        let target = Target {
            subject,
            part,
            object,
            proxy,
            shading: &used.shading,
            clip_from_mesh: self.grid.clip_from(transform),
            is_mirrored: transform.determinant() < 0.0,
        };
        self.draw_nodes(&target, &[root]);
        self.targets.push(target);
        Some(())
    }

    fn draw_nodes<const N: usize>(&mut self, target: &Target<'_>, places: &[u32; N]) {
        let project = |place| {
            let node = target.proxy.node(place);
            Some((self.grid.project(&target.clip_from_mesh, node.center.into(), node.half.into())?, place, node))
        };
        let mut nodes = places.map(project);
        if let [Some(first), Some(second)] = &mut nodes[..]
            && second.0.depth < first.0.depth
        {
            std::mem::swap(first, second);
        }
        for (seen, place, node) in nodes.into_iter().flatten() {
            if self.is_reached(&seen) {
                match node.children(place) {
                    Some(children) => self.draw_nodes(target, &children),
                    None => self.draw_cluster(target, place, node),
                }
            }
        }
    }

    fn draw_cluster(&mut self, target: &Target<'_>, place: u32, cluster: &proxy::Node) {
        let [origin, step] = cluster.quantisation();
        let clip_from_mesh = &target.clip_from_mesh;
        let start = *clip_from_mesh * origin.extend(1.0);
        let axes = [clip_from_mesh.x_axis * step.x, clip_from_mesh.y_axis * step.y, clip_from_mesh.z_axis * step.z];
        let vertex = |&[x, y, z]: &[u16; 3]| {
            let clip = start + axes[0] * f32::from(x) + axes[1] * f32::from(y) + axes[2] * f32::from(z);
            (clip, (clip / clip.w).xy())
        };
        self.vertices.clear();
        self.vertices.extend(target.proxy.vertices(cluster).iter().map(vertex));
        for (number, corners) in (0..).zip(target.proxy.triangles(cluster)) {
            let [a, b, c] = corners.map(|at| self.vertices[usize::from(at)]);
            let rays = match (a.0.min(b.0).min(c.0).w > 0.0, a.0.max(b.0).max(c.0).w > 0.0) {
                (true, _) => self.grid.rays_in(a.1.min(b.1).min(c.1), a.1.max(b.1).max(c.1)),
                (false, true) => self.grid.rays_in(Vec2::NEG_INFINITY, Vec2::INFINITY),
                (false, false) => continue,
            };
            if rays[0].is_empty() || rays[1].is_empty() {
                self.has_missed = true;
                continue;
            }
            let triangle = Triangle { target: self.targets.len() as u32, cluster: place, number };
            self.draw_triangle(target, triangle, [a.0, b.0, c.0], rays);
        }
    }

    /// It works on homogeneous coordinates, and so need not clip what reaches behind the eye.
    fn draw_triangle(&mut self, target: &Target<'_>, triangle: Triangle, corners: [Vec4; 3], rays: [Range<u32>; 2]) {
        let [columns, rows] = rays;
        // Measuring from the first ray keeps the products small.
        let first = Vec2::new(columns.start as f32, rows.start as f32);
        let [a, b, c] = corners.map(|it| Vec3A::from((it.xy() - first * it.w, it.w)));
        let volume = a.dot(b.cross(c));
        let is_front = (volume > 0.0) != target.is_mirrored;
        let sides = target.shading.sides;
        if !volume.is_normal() || (!is_front && sides == Sides::Front && self.grid.view.has_occlusion) {
            return;
        }
        let hides =
            target.shading.cover == Cover::Opaque && (is_front || sides == Sides::Both) && self.grid.view.has_occlusion;
        // The weights of the corners at a ray are these three, times its column, its row and one.
        let edges = glam::Mat3A::from_cols(b.cross(c), c.cross(a), a.cross(b)).transpose() / volume;
        let corner_depths = Vec3A::from(corners.map(|it| it.z));
        let columns_per_weight = -edges.x_axis.recip();
        let mut has_ray = false;
        for row in rows.clone() {
            let at_start = edges.y_axis * (row - rows.start) as f32 + edges.z_axis;
            // Where each weight passes zero. An edge along the row lets all of it through, or none.
            let zeros = at_start * columns_per_weight;
            let from = Vec3A::select(edges.x_axis.cmpgt(Vec3A::ZERO), zeros, Vec3A::ZERO).max_element();
            let to = Vec3A::select(edges.x_axis.cmplt(Vec3A::ZERO), zeros, Vec3A::INFINITY).min_element();
            if (edges.x_axis.cmpeq(Vec3A::ZERO) & at_start.cmplt(Vec3A::splat(-1e-6))).any() {
                continue;
            }
            for column in (from + 0.9999) as u32..((to + 1.0001) as u32).min(columns.len() as u32) {
                let weights = at_start + edges.x_axis * column as f32;
                let depth = weights.dot(corner_depths) / weights.element_sum();
                self.meet(Hit { ray: row * self.grid.size.x + columns.start + column, depth, triangle }, hides);
                has_ray = true;
            }
        }
        self.has_missed |= !has_ray;
    }

    #[inline]
    fn meet(&mut self, hit: Hit, hides: bool) {
        let ray = hit.ray as usize;
        let same_depth = SAME_DEPTH * hit.depth.abs();
        if !(self.grid.view.lens.depths[0]..self.depths[ray] + same_depth).contains(&hit.depth) {
            return;
        }
        // Of two objects in one plane, either may show.
        let is_tied = hit.depth > self.depths[ray] - same_depth;
        let is_own = self.ends[ray].is_some_and(|end| end.target == hit.triangle.target);
        if hides && !is_tied {
            self.depths[ray] = hit.depth;
            self.ends[ray] = Some(hit.triangle);
        } else if !(hides && is_own) && self.layer_counts[ray] < MOST_LAYERS {
            self.layer_counts[ray] += 1;
            self.layers.push(hit);
        }
    }
}
