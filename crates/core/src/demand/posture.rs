//! What the host has said of a placement's shape, and what that makes of its parts.

use std::sync::Arc;

use glam::{DMat4, Vec3};

use super::part::{Cover, Part, Rig, Shading, stretches};
use crate::bounds::Bounds;

/// A proxy stands for a morphed mesh while its vertices stray by no more than this share of its diagonal.
const MOST_STRAY: f32 = 0.1;

/// One thing that the host says of a placement.
pub enum PostureChange {
    /// From each node's space to the model's.
    Nodes(Vec<DMat4>),
    /// Those, and for each node whether it is shown and its morph weights.
    Pose(Vec<DMat4>, Vec<(bool, Vec<f32>)>),
    /// For every mesh.
    Weights(Vec<f32>),
    Bounds(Option<Bounds>),
    Opaque(bool),
    Layers(u64),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Posture {
    transforms: Vec<DMat4>,
    nodes: Vec<(bool, Vec<f32>)>,
    weights: Option<Vec<f32>>,
    bounds: Option<Bounds>,
    is_opaque: Option<bool>,
    layers: Option<u64>,
}

/// Returns whether that has changed it.
fn set<T: PartialEq>(place: &mut T, value: T) -> bool {
    std::mem::replace(place, value) != *place
}

impl Posture {
    /// Returns whether that is news.
    pub fn change(&mut self, change: PostureChange) -> bool {
        match change {
            PostureChange::Nodes(transforms) => set(&mut self.transforms, transforms),
            PostureChange::Pose(transforms, nodes) => {
                set(&mut self.transforms, transforms) | set(&mut self.nodes, nodes) | set(&mut self.weights, None)
            }
            PostureChange::Weights(weights) => set(&mut self.weights, Some(weights)),
            PostureChange::Bounds(bounds) => set(&mut self.bounds, bounds),
            PostureChange::Opaque(is_opaque) => set(&mut self.is_opaque, Some(is_opaque)),
            PostureChange::Layers(mask) => set(&mut self.layers, Some(mask)),
        }
    }

    /// `parts` are as their model has them.
    pub fn apply(&self, parts: &Arc<[Part]>) -> Arc<[Part]> {
        let is_morphed = |part: &Part| part.rig.as_ref().is_some_and(|rig| !rig.rest_weights.is_empty());
        if *self == Self::default() && !parts.iter().any(is_morphed) {
            return parts.clone();
        }
        parts.iter().map(|part| self.posed(part)).collect()
    }

    fn posed(&self, unposed: &Part) -> Part {
        let mut part = Part { layers: self.layers, ..unposed.clone() };
        if let Some(rig) = &unposed.rig {
            self.move_by(rig, &mut part);
        }
        if let Some(bounds) = self.bounds {
            let [of_area, of_length] = stretches(&part.transform);
            stretch_textures(&mut part, of_area.sqrt());
            part.area *= of_area;
            part.mesh = part.mesh.map(|(mesh, diagonal)| (mesh, diagonal * of_length));
            part.transform = DMat4::IDENTITY;
            part.bounds = bounds;
            part.proxy = None;
        }
        if let Some((proxy, is_opaque)) = part.proxy.as_mut().zip(self.is_opaque) {
            let cover = match proxy.shading.cover {
                Cover::Unknown if is_opaque => Cover::Opaque,
                Cover::Opaque if !is_opaque => Cover::Unknown,
                _ => return part,
            };
            proxy.shading = Arc::new(Shading { cover, ..Shading::clone(&proxy.shading) });
        }
        part
    }

    fn move_by(&self, rig: &Rig, part: &mut Part) {
        if let Some(transform) = self.transforms.get(rig.moved_by) {
            part.transform = *transform * rig.offset;
        }
        let node = self.nodes.get(rig.node);
        let weights = self.weights.as_deref().or(node.map(|(_, weights)| &weights[..])).unwrap_or(&rig.rest_weights);
        let mut shift = Vec3::ZERO;
        let mut stray = Vec3::ZERO;
        for &(target, offsets) in rig.morphs.iter() {
            let weight = weights.get(usize::from(target)).copied().filter(|it| it.is_finite()).unwrap_or(0.0);
            let [min, max] = [offsets.min(), offsets.max()].map(Vec3::from);
            shift += weight * min.midpoint(max);
            stray += weight.abs() * (max - min) / 2.0;
        }
        let diagonal = part.bounds.diagonal();
        part.transform *= DMat4::from_translation(shift.into());
        if stray.length() > MOST_STRAY * diagonal {
            let [min, max] = [part.bounds.min(), part.bounds.max()].map(Vec3::from);
            part.bounds = Bounds::new((min - stray).into(), (max + stray).into());
            let growth = part.bounds.diagonal() / diagonal;
            stretch_textures(part, growth);
            part.area *= growth * growth;
            part.proxy = None;
        }
        if node.is_some_and(|&(is_shown, _)| !is_shown) {
            part.transform = DMat4::ZERO;
        }
    }
}

fn stretch_textures(part: &mut Part, factor: f32) {
    part.textures = part.textures.iter().map(|&(id, density)| (id, density - factor.log2())).collect();
}
