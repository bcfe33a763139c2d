//! Files from other people's tools, in the folder that `RESIDENT_CORPUS` names.

mod cooked;
mod damage;
mod distance;
mod facts;
mod marks;
mod models;
mod pixels;
mod solver;
mod sounds;
pub mod street;

use std::path::PathBuf;

pub use self::street::{bistro, street_at};
use crate::support::{psnr, resident};

pub const SCENES: [&str; 4] = [
    "DutchShip/dutch_ship_medium_1k.gltf",
    "FlightHelmet/FlightHelmet.gltf",
    "IridescentDishWithOlives/IridescentDishWithOlives.gltf",
    "StainedGlassLamp/StainedGlassLamp.gltf",
];

/// A test that calls this is marked `#[ignore]`, so that without the corpus it counts as skipped.
pub fn corpus() -> PathBuf {
    let folder = std::env::var_os("RESIDENT_CORPUS").expect("RESIDENT_CORPUS names the corpus");
    std::fs::canonicalize(folder).expect("RESIDENT_CORPUS is a folder")
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn takes_long_real_scenes_look_right_in_their_geometry_and_a_quarter_of_their_textures() {
    let corpus = corpus();
    let compare = |scene: &str| {
        let folder = tempfile::tempdir().unwrap();
        let fly = |options: &str| {
            let scene = corpus.join("scenes").join(scene);
            let flight = format!("fly {} --fps 0.5 --no-draw --json --screenshot a.png {options}", scene.display());
            let report = resident(folder.path(), &flight).exits(0).json();
            (report, image::open(folder.path().join("a.png")).unwrap().into_rgba8())
        };
        let (whole, reference) = fly("--reference");
        let [content, textures] = ["content_bytes", "texture_bytes"].map(|key| whole[key].as_u64().unwrap());
        let budget = content - textures + textures / 4;
        let (report, streamed) = fly(&format!("--budget {budget} --settle"));
        assert!(report["peak_device_bytes"].as_u64().unwrap() <= budget);
        assert!(psnr(&streamed, &reference) >= 30.0, "{scene}");
    };
    // A flight mostly waits for its next frame to be due.
    std::thread::scope(|scope| drop(SCENES.map(|scene| scope.spawn(move || compare(scene)))));
}
