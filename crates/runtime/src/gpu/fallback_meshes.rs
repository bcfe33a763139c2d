//! The shapes that stand in for meshes. They are ordinary entries, so that they share the arenas and move with them.

use resident_core::error::{Error, Result};
use resident_formats::assets::{Attribute, MeshData, MeshSettings, VertexLayout};

use super::{Fallback, FallbackOverrides};

pub(crate) fn fallback_mesh(
    reason: Fallback,
    overrides: &FallbackOverrides,
    layout: &VertexLayout,
) -> Result<MeshData> {
    let own = overrides.meshes.iter().rfind(|(overridden, _)| *overridden == reason).map(|(_, mesh)| mesh.clone());
    let mut mesh = own.unwrap_or_else(|| match reason {
        Fallback::Absent => MeshData::new([[0.0; 3]], [0; 3]),
        Fallback::Loading => octahedron(),
        Fallback::Failed => cube(),
    });
    let checked = if mesh.triangles().is_empty() { Err(Error::invalid("it has no triangle")) } else { mesh.validate() };
    checked.map_err(|error| Error::invalid(format!("the {reason:?} fallback mesh is invalid: {error}")))?;
    for meaning in layout.attributes().filter(|it| matches!(it, Attribute::Custom(_))) {
        if layout.own_default(meaning).is_none() && mesh.attributes.iter().all(|(has, _)| *has != meaning) {
            mesh.set(meaning, vec![[0.0; 4]; mesh.vertex_count()]);
        }
    }
    Ok(mesh.settings(MeshSettings::default()))
}

fn octahedron() -> MeshData {
    let tips =
        [[0.1, 0.0, 0.0], [0.0, 0.1, 0.0], [0.0, 0.0, 0.1], [-0.1, 0.0, 0.0], [0.0, -0.1, 0.0], [0.0, 0.0, -0.1]];
    let face = |octant: u32| {
        let [x, y, z] = [0, 1, 2].map(|axis| axis + 3 * (octant >> axis & 1));
        if octant.count_ones().is_multiple_of(2) { [x, y, z] } else { [x, z, y] }
    };
    MeshData::new(tips, (0..8).flat_map(face).collect::<Vec<_>>())
}

fn cube() -> MeshData {
    const UVS: [[f32; 2]; 4] = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
    let face = |face: usize| {
        let side = if face < 3 { 1.0 } else { -1.0 };
        UVS.map(|[u, v]| {
            let mut corner = [side * 0.5, side * (u - 0.5), v - 0.5];
            corner.rotate_right(face % 3);
            corner
        })
    };
    let indices: Vec<u32> = (0..6).flat_map(|face| [0, 1, 2, 0, 2, 3].map(|corner| face * 4 + corner)).collect();
    MeshData::new((0..6).flat_map(face), indices).with(Attribute::TexCoord(0), [UVS; 6].concat())
}
