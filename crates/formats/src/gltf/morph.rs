//! The weights that morph targets have until they are animated.

use std::collections::{BTreeMap, BTreeSet};

use glam::Vec3;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Document, Options};
use crate::assets::{Attribute, MeshData};

/// Those that are not zero, each with its target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    /// They become part of the vertices, since the host never sees their targets.
    pub(super) applied: Vec<(u16, f32)>,
    /// The host applies these, so they change only the bounds.
    pub(super) left: Vec<(u16, f32)>,
}

impl Weights {
    fn new(stated: &[f32], options: Options) -> Self {
        let is_named =
            |target| options.layout.attributes().any(|it| it.morph_target().is_some_and(|it| it.0 == target));
        let all = (0..u16::MAX).zip(stated.iter().copied()).filter(|&(_, weight)| weight != 0.0);
        let (left, applied) = all.partition(|&(target, _)| options.kept || is_named(target));
        Self { applied, left }
    }

    pub fn is_empty(&self) -> bool {
        self.applied.is_empty() && self.left.is_empty()
    }

    /// Whether they need this attribute.
    pub(super) fn moves_by(&self, attribute: Attribute) -> bool {
        let has = |weights: &[(u16, f32)], target| weights.binary_search_by_key(&target, |it| it.0).is_ok();
        attribute.morph_target().is_some_and(|(target, _)| has(&self.applied, target) || has(&self.left, target))
    }

    pub fn of_mesh(document: &Document, mesh: usize, options: Options) -> Self {
        Self::new(document.root.meshes[mesh].weights.as_deref().unwrap_or_default(), options)
    }

    /// A node's own, if they give other vertices than its mesh's.
    pub fn of_node(document: &Document, node: usize, options: Options) -> Option<Self> {
        let node = document.root.nodes.get(node)?;
        let own = Self::new(node.weights.as_ref()?, options);
        let mesh = node.mesh?.value();
        (mesh < document.root.meshes.len() && own.applied != Self::of_mesh(document, mesh, options).applied)
            .then_some(own)
    }
}

/// Moves the positions, normals and tangents of a valid mesh.
pub(super) fn apply(mesh: &mut MeshData, weights: &[(u16, f32)]) {
    for moved in
        [Attribute::Position, Attribute::Normal, Attribute::Tangent].into_iter().filter(|_| !weights.is_empty())
    {
        let Some(mut values) = mesh.attribute(moved).map(<[_]>::to_vec) else { continue };
        for (attribute, offsets) in &mesh.attributes {
            let Some((target, _)) = attribute.morph_target().filter(|&(_, of)| of == moved) else { continue };
            let Ok(at) = weights.binary_search_by_key(&target, |it| it.0) else { continue };
            for (value, offset) in values.iter_mut().zip(offsets) {
                (Vec3::from_slice(value) + Vec3::from_slice(offset) * weights[at].1).write_to_slice(value);
            }
        }
        for value in values.iter_mut().filter(|_| moved != Attribute::Position) {
            Vec3::from_slice(value).normalize_or(Vec3::from_slice(&moved.usual_default())).write_to_slice(value);
        }
        mesh.set(moved, values);
    }
}

/// Those such as `TEXCOORD_0` and `COLOR_0`. `root` was parsed from `text`, and has dropped them.
pub(super) fn ignored_attributes(root: &gltf_json::Root, text: &str) -> BTreeSet<String> {
    #[derive(Deserialize)]
    struct Root {
        meshes: Vec<Mesh>,
    }
    #[derive(Deserialize)]
    struct Mesh {
        primitives: Vec<Primitive>,
    }
    #[derive(Deserialize)]
    struct Primitive {
        #[serde(default)]
        targets: Vec<BTreeMap<String, IgnoredAny>>,
    }
    if root.meshes.iter().flat_map(|mesh| &mesh.primitives).all(|it| it.targets.is_none()) {
        return BTreeSet::new();
    }
    let meshes = serde_json::from_str::<Root>(text).map(|root| root.meshes).unwrap_or_default();
    let targets = meshes.into_iter().flat_map(|mesh| mesh.primitives).flat_map(|it| it.targets);
    targets.flat_map(BTreeMap::into_keys).filter(|it| it.starts_with("TEXCOORD") || it.starts_with("COLOR")).collect()
}
