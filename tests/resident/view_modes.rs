//! The diagrams of residency, on a square whose levels follow from its size on screen.

use serde_json::json;

use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Workshop, resident};

/// The colour in the middle, at the end of a flight on which the square is first 1,024 pixels wide and then `pixels`.
fn middle(image: &str, pixels: f64, options: &str) -> [u8; 3] {
    let workshop = Workshop::new();
    workshop.put("a.ktx2", Ktx2::numbered(1024, 9).bytes());
    let scene = workshop.file("a.glb", Gltf::squares([(image, [0.0; 3])]).glb());
    let key =
        |seconds: f64, pixels: f64| json!({"seconds": seconds, "eye": [0, 0, 64.0 / pixels], "target": [0, 0, 0]});
    let path = json!({"fov_y_degrees": 90, "keys": [key(0.0, 1024.0), key(0.05, pixels)]});
    std::fs::write(workshop.path("path.json"), path.to_string()).unwrap();
    let flight =
        format!("fly {} --path path.json --resolution 64x64 --warm --settle --screenshot a.png", scene.display());
    resident(&workshop.path(""), &format!("{flight} {options}")).exits((image != "a.ktx2").into());
    image::open(workshop.path("a.png")).unwrap().into_rgb8().get_pixel(32, 32).0
}

#[test]
fn each_mode_gives_the_colour_of_its_legend() {
    // Level 2 takes 341 KiB with those below it, and level 1 four times that.
    let cases = [
        ("a.ktx2", 900.0, "--mode level", [0xfd, 0xe7, 0x25]),
        ("a.ktx2", 900.0, "--mode level --budget 1MiB", [0x22, 0xa8, 0x84]),
        ("a.ktx2", 900.0, "--mode shortfall", [0x70; 3]),
        ("a.ktx2", 900.0, "--mode shortfall --budget 1MiB", [0xf5, 0xa0, 0x20]),
        ("a.ktx2", 400.0, "--mode shortfall --budget 1MiB", [0xff, 0xe9, 0x8a]),
        ("a.ktx2", 900.0, "--mode waste", [0x70; 3]),
        ("a.ktx2", 200.0, "--mode waste", [0x56, 0xb4, 0xe9]),
        ("a.ktx2", 900.0, "--mode fallbacks", [0x70; 3]),
        ("missing.ktx2", 900.0, "--mode fallbacks", [0xff, 0xb0, 0x00]),
    ];
    for (image, pixels, options, color) in cases {
        assert_eq!(middle(image, pixels, options), color, "{pixels} {options}");
    }
}
