//! Works out what demand needs to know of a mesh: its extent, how it can be deformed, and its proxy.

use std::collections::BTreeMap;
use std::sync::Arc;

use resident_core::proxy::{Proxy, Triangles};
use resident_core::{MeshFacts, Piece};

use crate::assets::{Attribute, Bounds, MeshData};

/// Whether demand reads an attribute of a mesh whose materials use these UV sets.
pub fn needs(attribute: Attribute, uv_sets: &[u8]) -> bool {
    match attribute {
        Attribute::TexCoord(set) => uv_sets.contains(&set),
        other => [Attribute::Position, Attribute::Joints(0), Attribute::Weights(0)].contains(&other),
    }
}

/// For a mesh whose indices are in range. `is_applied` says whether the host applies a morph target itself. `keep` may refuse the
/// proxy, and is `None` if none is wanted.
pub fn of(
    mesh: &MeshData,
    is_applied: impl Fn(u16) -> bool,
    keeps_uvs: bool,
    keep: Option<impl FnOnce(Proxy) -> Option<Proxy>>,
) -> MeshFacts {
    let mut facts = MeshFacts::of(mesh.surface());
    let morph = |(attribute, offsets): &(Attribute, Vec<[f32; 4]>)| match *attribute {
        Attribute::MorphPosition(target) if is_applied(target) => {
            Some((target, Bounds::around(offsets.iter().map(|&[x, y, z, _]| [x, y, z]))?))
        }
        _ => None,
    };
    facts.morphs = mesh.attributes.iter().filter_map(morph).collect();
    let joints = main_joints(mesh);
    if !joints.is_empty() {
        facts.pieces = pieces(mesh, &joints);
    } else if !facts.morphs.is_empty() {
        let bounds = Bounds::around(mesh.positions()).unwrap_or_default();
        facts.pieces = [Piece { bounds, ..facts.pieces[0] }].into();
    }
    let uv_sets = mesh.attributes.iter().filter_map(|(attribute, values)| match *attribute {
        Attribute::TexCoord(set) if mesh.sampled_uv_sets.as_ref().is_none_or(|sets| sets.contains(&set)) => {
            Some((set, &values[..]))
        }
        _ => None,
    });
    let triangles = Triangles {
        positions: &mesh.attributes[0].1,
        indices: mesh.triangles(),
        uv_sets: uv_sets.collect(),
        joints: &joints,
        keeps_uvs,
    };
    facts.proxy = keep.and_then(|keep| keep(triangles.to_proxy()?)).map(Arc::new);
    facts
}

/// For each triangle, the joint that has most of the weight of its corners. There are none without a skin.
fn main_joints(mesh: &MeshData) -> Vec<u16> {
    let Some((joints, weights)) = mesh.attribute(Attribute::Joints(0)).zip(mesh.attribute(Attribute::Weights(0)))
    else {
        return Vec::new();
    };
    let main_joint = |corners: &[u32; 3]| {
        let influences = corners.iter().flat_map(|&at| joints[at as usize].into_iter().zip(weights[at as usize]));
        let weight_of = |joint: f32| influences.clone().filter(|it| it.0 == joint).map(|it| it.1).sum::<f32>();
        let weighed = influences.clone().filter(|it| it.1 > 0.0).map(|(joint, _)| (joint, weight_of(joint)));
        weighed.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(joint, _)| joint as u16)
    };
    mesh.triangles().iter().map(main_joint).collect()
}

fn pieces(mesh: &MeshData, joints: &[u16]) -> Arc<[Piece]> {
    let mut pieces = BTreeMap::new();
    for (corners, &joint) in mesh.triangles().iter().zip(joints) {
        let [a, b, c] = corners.map(|index| mesh.position(index));
        let bounds = Bounds::new(a.min(b).min(c).into(), a.max(b).max(c).into());
        let piece = pieces.entry(joint).or_insert(Piece { joint, bounds, area: 0.0 });
        piece.bounds = piece.bounds.union(bounds);
        piece.area += (b - a).cross(c - a).length() / 2.0;
    }
    pieces.into_values().collect()
}
