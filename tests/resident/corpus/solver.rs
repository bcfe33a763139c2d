//! The solver's picture against that of one mip bias for all, in a budget of half the demand.

use std::path::Path;

use glam::DVec3;
use image::RgbImage;
use nv_flip::{FlipImageRgb8, FlipPool};

use super::{SCENES, bistro, corpus, street_at};
use crate::support::resident;

fn flip(reference: &RgbImage, picture: &RgbImage) -> f32 {
    let [reference, picture] = [reference, picture].map(|it| FlipImageRgb8::with_data(it.width(), it.height(), it));
    FlipPool::from_image(&nv_flip::flip(reference, picture, nv_flip::DEFAULT_PIXELS_PER_DEGREE)).mean()
}

/// From where a scene is looked at: a direction from its centre, and a distance in its diagonals.
const CAMERAS: [([f64; 3], f64); 2] = [([0.56, 0.35, 0.83], 0.7), ([-0.8, 0.2, 0.3], 0.5)];

/// A flight that stands at one of those cameras.
fn standing(scene: &Path, (direction, distance): ([f64; 3], f64)) -> String {
    let facts = resident(Path::new("."), &format!("check --json {}", scene.display())).exits(0).json();
    let [min, max] =
        [0, 1].map(|corner| DVec3::from([0, 1, 2].map(|at| facts["bounds"][corner][at].as_f64().unwrap())));
    let target = (min + max) / 2.0;
    let eye = target + DVec3::from(direction).normalize() * min.distance(max) * distance;
    serde_json::json!({"keys": [{"seconds": 0, "eye": eye.to_array(), "target": target.to_array()}]}).to_string()
}

/// The errors of the bias's picture and of the solver's.
fn compare(scene: &Path, path: String) -> [f32; 2] {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: String| resident(folder.path(), &line).exits(0).json();
    // With a cache the meshes would get levels of detail, and leave the textures more room than they need.
    let flight = format!("fly {} --path end.json --no-draw --warm --no-cache --json", scene.display());
    let fly = |options: &str| run(format!("{flight} {options}"));
    let shoot = |options: &str| {
        let report = fly(&format!("--screenshot a.png {options}"));
        (report, image::open(folder.path().join("a.png")).unwrap().into_rgb8())
    };
    std::fs::write(folder.path().join("end.json"), path).unwrap();

    let (unlimited, reference) = shoot("");
    let number = |value: &serde_json::Value| value.as_u64().unwrap();
    // A little more, for the tails of what is not in view.
    let least = number(&unlimited["geometry_bytes"]) * 103 / 100;
    let budget = format!("--budget {}", least + number(&unlimited["demand_bytes"]["max"]) / 2);
    // The least bias whose demand that budget holds.
    let mut low = 0.0;
    let mut high = 8.0;
    for _ in 0..6 {
        let middle = (low + high) / 2.0;
        let holds = fly(&format!("{budget} --mip-bias {middle}"))["coverage"]["last"] == 1.0;
        *(if holds { &mut high } else { &mut low }) = middle;
    }
    [format!("{budget} --mip-bias {high}"), budget].map(|it| flip(&reference, &shoot(&it).1))
}

/// A bias can be lucky with one picture, where the few textures that it keeps are those that matter.
#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_the_solver_has_a_lower_flip_error_than_a_global_mip_bias() {
    let corpus = corpus();
    let errors = SCENES.map(|scene| {
        let file = corpus.join("scenes").join(scene);
        let pictures = CAMERAS.map(|camera| compare(&file, standing(&file, camera)));
        let [biased, solved] = [0, 1].map(|at| pictures.iter().map(|it| it[at]).sum::<f32>() / CAMERAS.len() as f32);
        println!("{scene}: FLIP {solved:.5} with the solver, {biased:.5} with a bias");
        (solved, biased)
    });
    let (solved, biased) = errors.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    assert!(solved < biased, "{errors:?}");
    assert!(errors.iter().filter(|(solved, biased)| solved < biased).count() >= 3, "{errors:?}");
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_so_it_has_in_a_street() {
    for seconds in [1.0, 4.0, 5.5, 7.0] {
        let [biased, solved] = compare(&bistro().join("bistro.gltf"), street_at(seconds));
        println!("Bistro at {seconds} s: FLIP {solved:.5} with the solver, {biased:.5} with a bias");
        assert!(solved < biased);
    }
}
