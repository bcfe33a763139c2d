//! No mean over a mesh says what each of its triangles needs.

use serde_json::json;

use super::{Rectangle, TAIL, WHOLE, level, rectangles, rig, stand};
use crate::support::facing;

/// The level that they demand, which they then have.
fn settled(all: &[Rectangle], view: resident::View) -> u32 {
    let rig = rig();
    let (mut gltf, primitive) = rectangles(all);
    gltf.show(primitive, [0.0; 3]);
    let (_model, _placed, texture) = stand(&rig, gltf);
    let frame = rig.settle(&[view]);
    assert_eq!((frame.coverage().ratio(), frame.coverage().missing_levels()), (1.0, 0.0));
    let demanded = rig.resources.demanded_level(texture).unwrap().get().min(TAIL);
    assert!(level(&frame, texture) <= demanded);
    demanded
}

#[test]
fn a_surface_that_takes_one_texel_of_a_palette_needs_level_0() {
    let label = ([1.05, 0.95, 0.0], [0.05; 2], WHOLE.2);
    assert_eq!(settled(&[label], facing(400.0)), TAIL);
    assert_eq!(settled(&[(WHOLE.0, WHOLE.1, [[0.01; 2]; 2]), label], facing(400.0)), 0);
}

#[test]
fn a_magnified_sign_on_a_tiled_wall_gets_its_own_level() {
    let wall = ([0.0; 3], [5.0, 1.5], [[0.0; 2], [10.0, 3.0]]);
    let sign = ([0.0, 0.0, 0.01], [0.5; 2], [[0.0; 2], [0.125; 2]]);
    assert_eq!([&[wall][..], &[wall, sign]].map(|all| settled(all, facing(200.0))), [3, 0]);
}

#[test]
fn stretched_coordinates_need_what_an_anisotropic_sampler_takes() {
    let stretched = [(WHOLE.0, WHOLE.1, [[0.0; 2], [4.0, 0.25]])];
    assert_eq!([1, 4, 16].map(|most| settled(&stretched, facing(400.0).anisotropy(most))), [3, 1, 0]);
}

#[test]
fn a_texture_on_coordinates_that_the_layout_lacks_needs_what_those_do() {
    let rig = rig();
    let (mut gltf, mut primitive) = rectangles(&[(WHOLE.0, WHOLE.1, [[0.0; 2], [0.01; 2]])]);
    primitive["attributes"]["TEXCOORD_1"] = gltf.floats(&crate::support::gltf::UVS).into();
    gltf.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["texCoord"] = json!(1);
    gltf.show(primitive, [0.0; 3]);
    let (_model, _placed, texture) = stand(&rig, gltf);
    assert_eq!([100.0, 400.0].map(|pixels| level(&rig.settle(&[facing(pixels)]), texture)), [3, 1]);
}

#[test]
fn one_level_short_everywhere_is_told_from_ruin() {
    for (kib, missing) in [(2100, 1.0), (160, 3.0)] {
        let rig = rig();
        let (mut gltf, primitive) = rectangles(&[WHOLE]);
        gltf.show(primitive, [0.0; 3]);
        let _held = stand(&rig, gltf);
        drop(rig.settle(&[]));
        let budget = rig.resources.usage().device().total() + resident::Bytes::kib(kib);
        rig.resources.set_budget(resident::Budget::device(budget)).unwrap();
        let coverage = rig.settle(&[facing(1024.0)]).coverage();
        assert!(coverage.ratio() == 0.0 && (coverage.missing_levels() - missing).abs() < 0.05, "{coverage:?}");
    }
}
