//! Amazon Lumberyard's Bistro, in the folder that `RESIDENT_LARGE` names.

use std::path::PathBuf;

use image::RgbaImage;
use serde_json::{Value, json};

use crate::support::{Workshop, psnr};

/// A test that calls this is marked `#[ignore]`.
pub fn bistro() -> PathBuf {
    let folder = std::env::var_os("RESIDENT_LARGE").expect("RESIDENT_LARGE names the folder that has Bistro");
    std::fs::canonicalize(folder).expect("RESIDENT_LARGE is a folder").join("Bistro")
}

/// A flight that stands where the one down the street is at that time.
pub fn street_at(seconds: f64) -> String {
    let street: Value = serde_json::from_slice(&std::fs::read(bistro().join("street.json")).unwrap()).unwrap();
    let time = |key: &Value| key["seconds"].as_f64().unwrap();
    let leg = street["keys"].as_array().unwrap().windows(2).find(|leg| seconds <= time(&leg[1])).unwrap();
    let share = (seconds - time(&leg[0])) / (time(&leg[1]) - time(&leg[0]));
    let point = |name: &str| {
        [0, 1, 2]
            .map(|at| (1.0 - share) * leg[0][name][at].as_f64().unwrap() + share * leg[1][name][at].as_f64().unwrap())
    };
    json!({"keys": [{"seconds": 0, "eye": point("eye"), "target": point("target")}]}).to_string()
}

/// The share of the pixels in which some channel is off by more than 64.
fn share_far_off(picture: &RgbaImage, reference: &RgbaImage) -> f64 {
    let pairs = picture.pixels().zip(reference.pixels());
    pairs.filter(|(a, b)| (0..3).any(|at| a[at].abs_diff(b[at]) > 64)).count() as f64 / reference.pixels().len() as f64
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_cooked_it_looks_right_in_a_small_budget() {
    let workshop = Workshop::new();
    workshop.run(&format!("cook {} --out bistro.pack --cache cache", bistro().display())).exits(0);
    for point in 0..10 {
        workshop.put("path.json", street_at(f64::from(point) * 8.0 / 9.0));
        let shoot = |options: &str| {
            let flight = "fly bistro.pack --path assets/path.json --resolution 1920x1080 --no-draw --screenshot a.png";
            workshop.run(&format!("{flight} {options}")).exits(0);
            image::open(workshop.path("a.png")).unwrap().into_rgba8()
        };
        let reference = shoot("--reference");
        for (budget, least) in [("32MiB", 44.0), ("16MiB", 32.0)] {
            let picture = shoot(&format!("--settle --budget {budget}"));
            let decibels = psnr(&picture, &reference);
            let far_off = share_far_off(&picture, &reference);
            println!("point {point} in {budget}: {decibels:.1} dB, and {:.2}% far off", 100.0 * far_off);
            assert!(decibels >= least && far_off <= 0.005);
        }
    }
}
