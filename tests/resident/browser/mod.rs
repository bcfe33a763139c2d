//! The viewer of `scripts/web` in headless Chromium, against the command's pictures.

mod visitor;

use serde_json::Value;

use crate::support::browser::{fly, viewer_location};
use crate::support::encode::{encode, noise};
use crate::support::gltf::Gltf;
use crate::support::nginx::Nginx;
use crate::support::{Workshop, psnr};

/// Flies `seconds` of the path in the browser, on both back ends, and natively. Returns the native report.
fn compare(workshop: &Workshop, scene: &str, path: &str, seconds: u32, budget: u64) -> Value {
    let options = format!(
        "--budget {budget} --fps 1 --frames {} --resolution 640x360 --no-draw --settle --screenshot a.png --json",
        seconds + 1
    );
    let native = workshop.run(&format!("fly {scene} --path {path} {options}")).exits(0).json();
    let expected = image::open(workshop.path("a.png")).unwrap().into_rgba8();
    let nginx = Nginx::serve_with(&workshop.path(""), "", &viewer_location());
    for backend in ["webgpu", "webgl"] {
        let query = format!("viewer/?scene=/{scene}&path=/{path}&budget={budget}&measure={seconds}&backend={backend}");
        let (report, picture, mut console) = fly(&nginx.url(&query));
        picture
            .save(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{backend}-{seconds}.png")))
            .unwrap();
        println!("{report}, {:.1} dB", psnr(&picture, &expected));
        // The driver's advice on speed is no error.
        console.retain(|line| !line.contains("GL Driver Message (OpenGL, Performance"));
        assert!(console.is_empty(), "{console:#?}");
        assert!(report["backend"] == backend.replace("webgl", "gl") && report["failed_assets"] == 0);
        assert!(report["peak_device_bytes"].as_u64().unwrap() <= budget && psnr(&picture, &expected) >= 35.0);
    }
    native
}

#[test]
fn the_demo_streams_a_world_of_eight_times_its_budget() {
    let workshop = Workshop::new();
    workshop.run("demo --write assets --size 136MiB").exits(0);
    workshop.cook("world.pack", |cooker| cooker);
    let native = compare(&workshop, "world.pack:world.gltf", "assets/tour.json", 6, 16 << 20);
    assert!(native["content_bytes"].as_u64().unwrap() >= 8 * (16 << 20));
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn loose_images_and_basis_are_decoded_by_the_worker() {
    let workshop = Workshop::new();
    let image = |seed| {
        image::RgbaImage::from_raw(
            16,
            16,
            noise(1024, seed).chunks(4).flat_map(|it| [it[0], it[1], it[2], 255]).collect(),
        )
    };
    let large =
        |seed| image::DynamicImage::from(image(seed).unwrap()).resize(512, 512, image::imageops::Triangle).into_rgb8();
    workshop
        .put("a.png", encode(large(1), image::ImageFormat::Png))
        .put("b.jpg", encode(large(2), image::ImageFormat::Jpeg));
    let basis = crate::corpus::corpus().join("gltf/AnisotropyBarnLamp-KTX2-Basisu/AnisotropyBarnLamp_basecolor.ktx2");
    workshop.put("c.ktx2", std::fs::read(basis).unwrap());
    let names = ["a.png", "b.jpg", "c.ktx2"];
    workshop.put("m.glb", Gltf::squares(names.into_iter().zip([-2.0, 0.0, 2.0].map(|x| [x, 0.0, 0.0]))));
    workshop.put("path.json", r#"{"keys": [{"seconds": 0, "eye": [0, 0, 3], "target": [0, 0, 0]}]}"#);
    compare(&workshop, "assets/m.glb", "assets/path.json", 1, 32 << 20);
}

#[test]
fn a_pyramid_streams_by_tiles() {
    let workshop = Workshop::new();
    workshop.put("a.png", encode(crate::tiles::waves([8192, 2048]), image::ImageFormat::Png));
    crate::tiles::vips(&workshop.path("assets"), "copy a.png a.tif[tile,pyramid,compression=deflate]");
    crate::tiles::vips(&workshop.path("assets"), "dzsave a.png a --suffix .jpg[Q=95]");
    workshop.put("path.json", r#"{"keys": [{"seconds": 0, "eye": [0.3, -0.06, 0.06], "target": [0.3, 0, 0]}]}"#);
    for scene in ["assets/a.tif", "assets/a.dzi"] {
        compare(&workshop, scene, "assets/path.json", 2, 24 << 20);
    }
}
