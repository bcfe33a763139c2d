//! The viewer, driven by real keys and a real pointer.

use image::RgbaImage;
use image::imageops::crop_imm;

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Window, Workshop, count, psnr, resident};

const TEAL: [u8; 3] = [20, 130, 140];
const TROUBLE: [u8; 3] = [0xff, 0xb0, 0x00];
const COVERED: [u8; 3] = [0x70; 3];
const FROZEN: [u8; 3] = [0xff, 0x40, 0xc0];

/// Clear of the panel, the keys and the legend.
fn middle(screen: &RgbaImage) -> RgbaImage {
    crop_imm(screen, 280, 120, 400, 440).to_image()
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn a_corpus_scene_is_explored_and_closed() {
    let corpus = crate::corpus::corpus();
    let mut window = Window::open(
        &corpus.join("scenes/FlightHelmet/FlightHelmet.gltf"),
        &["--budget", "64MiB", "--no-compress"],
        "1",
    );
    window.until_title(&["100.0% covered", "of 64.0 MiB", "settled"]);
    let is_leather = |pixel: &&image::Rgba<u8>| u32::from(pixel[0]) > u32::from(pixel[2]) + 15;
    let first = window.until_screen("the helmet shows", |it| middle(it).pixels().filter(is_leather).count() > 10_000);

    window.send("mousemove 400 200 sleep 0.3 mousedown 1 sleep 0.3 mousemove 450 200 sleep 0.3 mousemove 600 200 sleep 0.3 mouseup 1");
    window.until_screen("the camera turns", |it| psnr(&middle(it), &middle(&first)) < 22.0);

    window.send("key 3");
    let lacks = |it: &RgbaImage| middle(it).pixels().filter(is_leather).count();
    window.until_screen("nothing lacks a level", |it| count(&middle(it), COVERED) > 10_000 && lacks(it) < 1000);
    window.send("key minus key minus key minus");
    window.until_title(&["of 8.0 MiB", "budget", "settled"]);
    window.until_screen("the shortfall shows", |it| lacks(it) > 5000);

    window.send("key space click --repeat 2 5");
    window.until_title(&["frozen"]);
    window.until_screen("the frozen view is outlined", |it| count(it, FROZEN) > 500);

    window.send("key space key 1 windowsize WINDOW 900 500");
    let is_bar = |screen: &RgbaImage, x| count(&crop_imm(screen, x, 0, 200, 500).to_image(), [0x56, 0xb4, 0xe9]) > 500;
    window.until_screen("the panel follows the edge", |it| is_bar(it, 500) && !is_bar(it, 900));
    window.send("windowunmap --sync WINDOW sleep 0.5 windowmap --sync WINDOW windowfocus --sync WINDOW key plus");
    window.until_title(&["of 16.0 MiB"]);
    assert_eq!(window.close_by("key Escape"), Some(0));
}

#[test]
fn a_failed_asset_is_named_and_a_recorded_flight_can_be_flown() {
    let workshop = Workshop::new();
    let mut squares = Gltf::squares([("teal.png", [-1.0, 0.0, 0.0]), ("missing.png", [1.0, 0.0, 0.0])]);
    squares.json["materials"][0]["extensions"] = serde_json::json!({"KHR_materials_unlit": {}});
    workshop.put("teal.png", png(256, [20, 130, 140, 255]));
    let scene = workshop.file("two.glb", squares.glb());
    let mut window = Window::open(&scene, &[], "1");
    let first =
        window.until_screen("a square and a failure show", |it| count(it, TEAL) > 10_000 && count(it, TROUBLE) > 20);

    window.send("key r keydown w");
    window.until_screen("the camera closes in", |it| count(it, TEAL) > count(&first, TEAL) * 5 / 4);
    window.send("keyup w key r");
    let path = window.folder.path().join("flight-1.json");
    let keys = window.until("the flight is saved", |_| {
        serde_json::from_slice::<serde_json::Value>(&std::fs::read(&path).ok()?).ok()
    });
    let depths: Vec<_> = keys["keys"].as_array().unwrap().iter().map(|key| key["eye"][2].as_f64().unwrap()).collect();
    assert!(depths.is_sorted_by(|a, b| a >= b) && depths[0] > depths[depths.len() - 1], "{depths:?}");
    let flight = format!("fly {} --path flight-1.json --no-draw --frames 3 --json", scene.display());
    assert_eq!(resident(window.folder.path(), &flight).exits(1).json()["frames"], 3);
    assert_eq!(window.close_by("key Escape"), Some(1));
}

#[test]
fn a_pack_opens_on_a_dense_screen_and_then_a_typed_file() {
    let workshop = Workshop::new();
    workshop.put("teal.png", png(256, [20, 130, 140, 255]));
    workshop.cooker().cook(workshop.path("a.pack")).unwrap();
    let red = workshop.file("red.png", png(64, [200, 10, 10, 255]));
    let mut window = Window::open(&workshop.path("a.pack"), &[], "2");
    window.send("windowsize WINDOW 1280 720 key h");
    // The panel's 420 points are 840 pixels, and it may take three fifths of the window.
    let is_left = |it: &RgbaImage| count(&crop_imm(it, 520, 400, 700, 300).to_image(), TEAL) < 100;
    window.until_screen("the texture shows", |it| count(it, TEAL) > 100_000 && is_left(it));

    window.send("mousemove 1000 28 sleep 0.5 click 1 sleep 0.5");
    window.send(&format!("type {}", red.display()));
    window.send("key Return");
    window.until_screen("the other shows", |it| count(it, [200, 10, 10]) > 100_000);
    window.until_title(&["red.png"]);
    assert_eq!(window.close_by("key Escape"), Some(0));
}
