//! What the viewer's renderer draws, from near and far.

use image::RgbaImage;
use serde_json::json;

use super::{assert_near, card, drawn, grass, stripes, unlit};
use crate::support::gltf::Gltf;
use crate::support::{Workshop, count, resident_on_swiftshader};

/// For each distance, from the loose files and from their pack.
fn pictures<const N: usize>(model: Gltf, image: Vec<u8>, distances: [f32; N]) -> [[RgbaImage; N]; 2] {
    let workshop = Workshop::new();
    workshop.put("a.glb", model).put("a.png", image).cook("a.pack", |cooker| cooker);
    let fly = |scene: &str, distance: f32| {
        let keys = [0, 1].map(|seconds| json!({"seconds": seconds, "eye": [0.0, 0.0, distance], "target": [0, 0, 0]}));
        workshop.put("path.json", json!({"fov_y_degrees": 60, "keys": keys}).to_string());
        let options = "--path assets/path.json --frames 1 --no-draw --settle --resolution 360x360 --screenshot a.png";
        resident_on_swiftshader(&workshop.path(""), &format!("fly {scene} {options}")).exits(0);
        image::open(workshop.path("a.png")).unwrap().into_rgba8()
    };
    ["assets/a.glb", "a.pack:a.glb"].map(|scene| distances.map(|distance| fly(scene, distance)))
}

#[test]
fn an_opaque_surface_with_a_mask_in_its_alpha_keeps_its_colour() {
    for [far] in pictures(card("a.png", |texture| unlit(texture, "OPAQUE")), stripes(), [12.0]) {
        assert_near(far.get_pixel(180, 180), &[188, 188, 0], 2);
    }
}

#[test]
fn grass_is_as_dense_from_afar() {
    let distances = [2.0, 6.0, 16.0];
    let solid = &pictures(card("a.png", |texture| unlit(texture, "MASK")), drawn(4, |_, _| [255; 4]), distances)[0];
    for pictures in pictures(card("a.png", |texture| unlit(texture, "MASK")), grass(), distances) {
        for (picture, solid) in pictures.iter().zip(solid) {
            let share = count(picture, [255; 3]) as f32 / count(solid, [255; 3]) as f32;
            assert!((share - 1.0 / 6.0).abs() < 0.025, "{share}");
        }
    }
}

#[test]
fn a_normal_map_of_two_channels_is_lit_alike_from_near_and_far() {
    let model =
        card("a.png", |texture| json!({"normalTexture": texture, "pbrMetallicRoughness": {"metallicFactor": 0}}));
    for [near, far] in pictures(model, drawn(512, |_, _| [190, 128, 0, 255]), [0.8, 6.0]) {
        assert_near(far.get_pixel(180, 180), &near.get_pixel(180, 180).0, 1);
    }
}

#[test]
fn an_atlas_whose_sampler_asks_for_no_mips_does_not_bleed() {
    let mut model = card("a.png", |texture| unlit(texture, "OPAQUE"));
    model.json["textures"][0]["sampler"] = json!(model.add("samplers", json!({"minFilter": 9729})));
    let thin_blue_line = drawn(1024, |x, _| if (500..524).contains(&x) { [0, 0, 255, 255] } else { [255, 0, 0, 255] });
    for [far] in pictures(model, thin_blue_line, [12.0]) {
        assert_near(far.get_pixel(180, 180), &[0, 0, 255], 2);
    }
}
