//! Images as scenes of the command.

use serde_json::json;

use super::{vips, waves};
use crate::support::encode::encode;
use crate::support::gltf::Gltf;
use crate::support::nginx::Nginx;
use crate::support::{Workshop, count, psnr};

const SIZE: [u32; 2] = [4608, 1024];
const FLIGHT: &str = "--path assets/path.json --resolution 400x300 --budget 12MiB --no-cache --no-draw --settle --screenshot a.png --json";

/// With a path whose camera sees one texel in each pixel, from 2,104 and 362 on.
fn workshop() -> (Workshop, image::RgbaImage) {
    let workshop = Workshop::new();
    let image = waves(SIZE);
    let eye = [0.0, 0.0, 300.0 / f64::from(SIZE[0])];
    workshop.put(
        "path.json",
        json!({"fov_y_degrees": 90, "keys": [{"seconds": 0, "eye": eye, "target": [0, 0, 0]}]}).to_string(),
    );
    let expected = image::imageops::crop_imm(&image, 2104, 362, 400, 300).to_image();
    workshop.put("wide.png", encode(image, image::ImageFormat::Png));
    (workshop, expected)
}

fn shot(workshop: &Workshop) -> image::RgbaImage {
    image::open(workshop.path("a.png")).unwrap().into_rgba8()
}

#[test]
fn an_image_is_a_scene_from_disk_and_over_http() {
    let (workshop, expected) = workshop();
    vips(&workshop.path("assets"), "copy wide.png wide.tif[tile,pyramid]");
    vips(&workshop.path("assets"), "dzsave wide.png wide --suffix .png");
    let nginx = Nginx::serve(&workshop.path("assets"));
    for scene in ["assets/wide.png", "assets/wide.dzi", &nginx.url("wide.dzi"), &nginx.url("wide.tif")] {
        nginx.take_bytes();
        let report = workshop.run(&format!("fly {scene} {FLIGHT}")).exits(0).json();
        assert!(psnr(&shot(&workshop), &expected) >= 38.0 && report["coverage"]["last"] == 1.0, "{scene}: {report}");
        assert!(nginx.take_bytes() < workshop.bytes("assets/wide.tif").len() as u64 / 2);
    }
    workshop.run(&format!("fly assets/wide.tif {FLIGHT} --mode tiles")).exits(0);
    assert!(count(&shot(&workshop), [0; 3]) > 1000);
    workshop.run(&format!("fly assets/wide.png {FLIGHT} --reference")).exits(0);
    assert!(psnr(&shot(&workshop), &expected) >= 60.0);
}

#[test]
fn a_set_of_tiles_is_named_by_its_pattern() {
    let workshop = Workshop::new();
    workshop.put("a.png", encode(waves([1024; 2]), image::ImageFormat::Png));
    vips(&workshop.path("assets"), "dzsave a.png map --layout google --suffix .png");
    let nginx = Nginx::serve(&workshop.path("assets"));
    let fly = |scene: &str| {
        workshop
            .run(&format!("fly {scene} --frames 1 --resolution 1024x1024 --no-draw --settle --screenshot a.png"))
            .exits(0);
        shot(&workshop)
    };
    let expected = fly("assets/a.png");
    for scene in [
        "assets/map/{z}/{y}/{x}.png",
        "assets/map/{z}/{y}/{x}.png#zoom/2 --root .",
        &nginx.url("map/{z}/{y}/{x}.png?key=1"),
    ] {
        assert!(psnr(&fly(scene), &expected) >= 35.0, "{scene}");
    }
    workshop.run("fly assets/maps/{z}/{x}/{y}.png").exits(1).complains("0/0/0.png");
}

#[test]
fn an_oversized_texture_of_a_model_is_tiled_with_or_without_feedback() {
    let (workshop, expected) = workshop();
    // Too many triangles for a mesh to keep its UVs unasked.
    let corners = (0..=100).flat_map(|column| [0.0, 1.0].map(|v| [column as f32 / 100.0, v]));
    let uvs: Vec<_> = corners.collect();
    let positions: Vec<_> =
        uvs.iter().map(|[u, v]| [2.0 * u - 1.0, (1.0 - 2.0 * v) * SIZE[1] as f32 / SIZE[0] as f32, 0.0]).collect();
    let mut model = Gltf::new();
    let attributes = json!({"POSITION": model.floats(&positions), "TEXCOORD_0": model.floats(&uvs)});
    let texture = model.texture(json!({"uri": "wide.png"}));
    let material =
        json!({"pbrMetallicRoughness": {"baseColorTexture": texture}, "extensions": {"KHR_materials_unlit": {}}});
    let material = model.add("materials", material);
    model.show(json!({"attributes": attributes, "mode": 5, "material": material}), [0.0; 3]);
    workshop.put("wide.glb", model);
    for flags in ["", "--feedback"] {
        let report = workshop.run(format!("fly assets/wide.glb {FLIGHT} --no-compress {flags}").trim()).exits(0).json();
        assert!(psnr(&shot(&workshop), &expected) >= 50.0 && report["coverage"]["last"] == 1.0, "{report}");
        assert!(report["uploaded_bytes"].as_u64().unwrap() < 12 << 20, "{report}");
    }
}
