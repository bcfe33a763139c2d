//! Demand is what the triangles really show, with no help from the host's shaders.

mod animation;
mod coarse_levels;
mod occlusion;
mod stretches;

use resident::{Attribute, Frame, Handle, MeshData, Texture};
use serde_json::{Value, json};

use crate::support::encode::Ktx2;
use crate::support::gltf::{CORNERS, Gltf, UVS};
use crate::support::{Gpu, Rig, config};

/// The tail of `a.ktx2`, which is 1024 texels wide.
const TAIL: u32 = 4;

fn rig() -> Rig {
    let rig = Rig::new(&Gpu::noop(), config(64).lead(false));
    rig.files.put("a.ktx2", Ktx2::numbered(1024, 0));
    rig
}

fn square() -> MeshData {
    MeshData::new(CORNERS, [0, 1, 2, 0, 2, 3]).with(Attribute::TexCoord(0), UVS)
}

fn at(translation: [f32; 3]) -> [[f32; 4]; 4] {
    glam::Mat4::from_translation(translation.into()).to_cols_array_2d()
}

fn level(frame: &Frame, texture: impl Into<Handle<Texture>>) -> u32 {
    frame.texture(texture.into()).finest_level().get()
}

/// A rectangle that faces +z: its centre, half its size, and the corners of what it shows of the texture.
type Rectangle = ([f32; 3], [f32; 2], [[f32; 2]; 2]);

/// One primitive of them all, whose unlit material shows `a.ktx2`.
fn rectangles(all: &[Rectangle]) -> (Gltf, Value) {
    let mut gltf = Gltf::new();
    let positions = |&([x, y, z], half, _): &Rectangle| CORNERS.map(|it| [x + it[0] * half[0], y + it[1] * half[1], z]);
    let uvs = |&(.., [from, to]): &Rectangle| UVS.map(|uv| [0, 1].map(|at| from[at] + uv[at] * (to[at] - from[at])));
    let indices: Vec<_> = (0..all.len() as u32).flat_map(|at| [0, 1, 2, 0, 2, 3].map(|it| 4 * at + it)).collect();
    let texture = gltf.texture(json!({"uri": "a.ktx2"}));
    let material =
        json!({"pbrMetallicRoughness": {"baseColorTexture": texture}, "extensions": {"KHR_materials_unlit": {}}});
    let primitive = json!({
        "attributes": {
            "POSITION": gltf.floats(&all.iter().flat_map(positions).collect::<Vec<_>>()),
            "TEXCOORD_0": gltf.floats(&all.iter().flat_map(uvs).collect::<Vec<_>>()),
        },
        "indices": gltf.accessor(&indices, 5125, "SCALAR"),
        "material": gltf.add("materials", material),
    });
    (gltf, primitive)
}

/// Of side 2 at the origin, with all of the texture.
const WHOLE: Rectangle = ([0.0; 3], [1.0; 2], [[0.0; 2], [1.0; 2]]);

/// Streams and places a model. Returns its first base colour too.
fn stand(rig: &Rig, model: Gltf) -> (resident::Asset<resident::Model>, resident::Placement, Handle<Texture>) {
    let model = rig.stream::<resident::Model>("a.glb", model);
    let texture = rig.ready(&model).get(&model).unwrap().materials()[0].base_color.texture;
    let placed = rig.resources.place(&model, resident::IDENTITY);
    (model, placed, texture)
}

#[test]
fn a_mesh_that_does_not_fit_is_not_covered_though_its_texture_is_sharp() {
    let rig = Rig::new(&Gpu::noop(), config(4).lead(false));
    rig.files.put("a.ktx2", Ktx2::numbered(64, 0));
    let (mut gltf, primitive) = rectangles(&vec![WHOLE; 60_000]);
    gltf.show(primitive, [0.0; 3]);
    let model = rig.stream::<resident::Model>("a.glb", gltf);
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    let frame = rig.settle(&[resident::View::perspective([0.0, 0.0, 3.0], [0.0; 3], [0.0, 1.0, 0.0], 1.0, [600, 300])]);
    let coverage = frame.coverage();
    let texture = frame.get(&model).unwrap().materials()[0].base_color.texture;
    assert!(!frame.texture(texture).presence().is_fallback());
    assert!(coverage.share(resident::Shortfall::Budget) > 0.9 && coverage.has_fallbacks(), "{coverage}");
}
