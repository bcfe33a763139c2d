//! The pieces that a placed model or mesh consists of.

use std::sync::Arc;

use glam::{DMat4, Mat2, Vec2};

use super::tree::{Extent, Object};
use crate::bounds::{Bounds, Surface};
use crate::identity::EntryId;
use crate::proxy::Proxy;

/// What demand knows of a mesh, in its own space.
#[derive(Clone, Debug, Default)]
pub struct MeshFacts {
    pub surface: Surface,
    /// Its triangles by the joint that moves each most, before they are morphed. A mesh without a skin has one piece.
    pub pieces: Arc<[Piece]>,
    /// For each morph target that the host applies, the box around its offsets.
    pub morphs: Arc<[(u16, Bounds)]>,
    pub proxy: Option<Arc<Proxy>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub joint: u16,
    pub bounds: Bounds,
    pub area: f32,
}

/// How a surface samples one of its textures.
#[derive(Clone, Copy, Debug)]
pub struct TextureUse {
    pub texture: EntryId,
    pub uv_set: u8,
    /// What the coordinates are multiplied by. It is zero for a sampler without mips, which stays at level 0.
    pub uv_matrix: Mat2,
    /// What is added to them then.
    pub uv_offset: Vec2,
}

/// What a surface does to the view of what is behind it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cover {
    Opaque,
    /// It hides nothing, and has this share of each pixel, times the opacity of that texture.
    SeeThrough(f32, Option<EntryId>),
    /// The host has not said what it is drawn with, so it hides nothing.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sides {
    Front,
    Both,
    /// Its back may be drawn, and hides nothing.
    #[default]
    Unknown,
}

/// What demand knows of a material.
#[derive(Clone, Debug, Default)]
pub struct Shading {
    pub textures: Vec<TextureUse>,
    pub cover: Cover,
    pub sides: Sides,
}

/// Where a part's triangles are, and what they are drawn with.
#[derive(Clone, Debug, Default)]
pub struct ProxyUse {
    pub mesh: EntryId,
    pub joint: u16,
    pub shading: Arc<Shading>,
}

/// What moves a part of a model.
#[derive(Clone, Debug, Default)]
pub struct Rig {
    /// The node that draws it, whose visibility and morph weights apply.
    pub node: usize,
    /// The node whose transform it follows: that one, or a joint.
    pub moved_by: usize,
    /// From the part's space to that node's.
    pub offset: DMat4,
    pub morphs: Arc<[(u16, Bounds)]>,
    pub rest_weights: Box<[f32]>,
}

/// A draw, or what one joint moves of a draw.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// From the part's own space, which the other fields are in, to the model's.
    pub transform: DMat4,
    pub bounds: Bounds,
    pub area: f32,
    /// Each texture, with the `log2` of its UV units for each unit of length. Minus infinity asks for level 0
    /// at any distance.
    pub textures: Arc<[(EntryId, f32)]>,
    /// Its mesh, if that has levels of detail or is a fallback, with the diagonal that the errors of levels are shares of.
    pub mesh: Option<(EntryId, f32)>,
    /// Without one, its demand is estimated from its bounds.
    pub proxy: Option<ProxyUse>,
    pub rig: Option<Arc<Rig>>,
    /// `None` for the first layer alone.
    pub layers: Option<u64>,
}

impl MeshFacts {
    /// For a mesh of which nothing more is known.
    pub fn of(surface: Surface) -> Self {
        let pieces = [Piece { joint: 0, bounds: surface.bounds, area: surface.area }].into();
        Self { surface, pieces, morphs: Arc::default(), proxy: None }
    }

    /// One for each piece, where the mesh has it. They have no rig.
    pub fn parts(
        &self,
        mesh: EntryId,
        may_fall_short: bool,
        shading: &Arc<Shading>,
    ) -> impl Iterator<Item = (u16, Part)> {
        let density = |it: &TextureUse| (it.texture, self.surface.density_log2(it.uv_set, it.uv_matrix));
        let textures: Arc<[_]> = shading.textures.iter().map(density).collect();
        self.pieces.iter().map(move |&Piece { joint, bounds, area }| {
            let part = Part {
                transform: DMat4::IDENTITY,
                bounds,
                area,
                textures: textures.clone(),
                mesh: may_fall_short.then(|| (mesh, self.surface.bounds.diagonal())),
                proxy: self.proxy.as_ref().map(|_| ProxyUse { mesh, joint, shading: shading.clone() }),
                rig: None,
                layers: None,
            };
            (joint, part)
        })
    }
}

/// The most that a transform stretches any area, and any length.
pub(super) fn stretches(transform: &DMat4) -> [f32; 2] {
    let [x, y, z] = [0, 1, 2].map(|axis| transform.col(axis).truncate().length() as f32);
    [(x * y).max(y * z).max(z * x), x.max(y).max(z)]
}

impl Part {
    pub(super) fn is_in(&self, layers: u64) -> bool {
        self.layers.unwrap_or(1) & layers != 0
    }

    pub(super) fn placed(&self, transform: DMat4) -> Object {
        let transform = transform * self.transform;
        let (center, half) = self.bounds.placed(&transform);
        // Texels are largest where it is stretched most.
        let [of_area, of_length] = stretches(&transform);
        let scale_log2 = of_area.log2() / 2.0;
        let size_log2 = self.mesh.map(|(_, diagonal)| (diagonal * of_length).log2());
        let least_density = self.textures.iter().fold(f32::INFINITY, |least, &(_, density)| least.min(density));
        Object {
            extent: Extent { center, half: half.into() },
            area: self.area * of_area,
            scale_log2,
            size_log2: size_log2.unwrap_or(0.0),
            least_offsets: Vec2::new(least_density - scale_log2, size_log2.map_or(f32::INFINITY, |it| -it)),
            ..Object::default()
        }
    }
}
