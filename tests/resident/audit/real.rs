//! Other people's scenes, with their base colours tinted.

use std::path::Path;

use image::RgbaImage;
use serde_json::{Value, json};

use super::{Figures, shoot, tint};
use crate::corpus::{SCENES, bistro, corpus, street_at};
use crate::support::Workshop;
use crate::support::encode::Ktx2;

const BC7_SRGB: u32 = 146;
const SCENE: &str = "assets/tinted.gltf";

/// In mode 6, with both ends alike. Each channel is made odd.
fn block(color: [u8; 4]) -> [u8; 16] {
    let ends = (0..8).map(|at| u128::from(color[at / 2] >> 1) << (7 + 7 * at));
    (1 << 6 | ends.sum::<u128>() | 0b11 << 63).to_le_bytes()
}

fn tinted_like(image: &Path) -> Ktx2 {
    let bytes = std::fs::read(image).unwrap();
    let (width, height) = match ktx2::Reader::new(&bytes[..]) {
        Ok(reader) => (reader.header().pixel_width, reader.header().pixel_height),
        Err(_) => image::image_dimensions(image).unwrap(),
    };
    let blocks = |side: u32, level: u32| (side >> level).max(1).div_ceil(4) as usize;
    let level = |level| block(tint(level, 0)).repeat(blocks(width, level) * blocks(height, level));
    let levels = (0..=width.max(height).ilog2()).map(level).collect();
    Ktx2 { format: BC7_SRGB, size: [width, height, 0], zstd: true, levels, ..Ktx2::default() }
}

/// Its materials are unlit, and keep their sides and their alpha modes. One without a base colour map is blue.
fn tinted(scene: &Path) -> Workshop {
    let workshop = Workshop::new();
    let mut gltf: Value = serde_json::from_slice(&std::fs::read(scene).unwrap()).unwrap();
    let beside = |uri: &Value| scene.with_file_name(uri.as_str().unwrap());
    let mut images = Vec::new();
    let mut textures = Vec::new();
    for at in 0..gltf["materials"].as_array().unwrap().len() {
        let mut used = gltf["materials"][at]["pbrMetallicRoughness"]["baseColorTexture"].clone();
        let mut colors = json!({"baseColorFactor": [0, 0, 1, 1]});
        if let Some(index) = used["index"].as_u64() {
            let texture = &gltf["textures"][index as usize];
            let source = texture["source"].as_u64().or(texture["extensions"]["KHR_texture_basisu"]["source"].as_u64());
            let name = format!("{}.ktx2", source.unwrap());
            workshop.put(&name, tinted_like(&beside(&gltf["images"][source.unwrap() as usize]["uri"])));
            used["index"] = json!(textures.len());
            textures.push(json!({"source": images.len()}));
            images.push(json!({"uri": name}));
            colors = json!({"baseColorTexture": used});
        }
        let material = gltf["materials"][at].as_object_mut().unwrap();
        material.retain(|key, _| ["alphaMode", "doubleSided"].contains(&&**key));
        material.insert("pbrMetallicRoughness".into(), colors);
        material.insert("extensions".into(), json!({"KHR_materials_unlit": {}}));
    }
    for mesh in gltf["meshes"].as_array_mut().unwrap() {
        for primitive in mesh["primitives"].as_array_mut().unwrap() {
            primitive["attributes"].as_object_mut().unwrap().remove("COLOR_0");
        }
    }
    for buffer in gltf["buffers"].as_array().unwrap() {
        workshop.put(buffer["uri"].as_str().unwrap(), std::fs::read(beside(&buffer["uri"])).unwrap());
    }
    gltf["images"] = images.into();
    gltf["textures"] = textures.into();
    gltf["animations"] = json!([]);
    gltf["extensionsRequired"] = json!([]);
    workshop.put("tinted.gltf", gltf.to_string());
    workshop
}

/// In budgets of the geometry, the tails, and these shares of what the view demands. Returns the true coverages.
fn audit(workshop: &Workshop, what: &str, resolution: &str, shares: &[f64]) -> Vec<f64> {
    let fly = |options: &str| shoot(workshop, SCENE, &format!("--resolution {resolution} --settle {options}"));
    let (whole, reference) = fly("--reference");
    let (ample, picture) = fly("--warm");
    let truth = Figures::of_pixels(&picture, &reference);
    Figures::of_report(&ample).assert_near(truth, &format!("{what}, ample"));
    assert!(truth.coverage > 0.99);
    let starve = |share: &f64| {
        let budget = 1.01 * whole["geometry_bytes"].as_f64().unwrap()
            + 320e3
            + share * ample["demand_bytes"]["max"].as_f64().unwrap();
        let (report, picture) = fly(&format!("--budget {budget:.0}"));
        let truth = Figures::of_pixels(&picture, &reference);
        Figures::of_report(&report).assert_near(truth, &format!("{what}, {share} of its demand"));
        truth.coverage
    };
    shares.iter().map(starve).collect()
}

fn audit_the_corpus(resolution: &str, shares: &[f64]) {
    for scene in SCENES {
        let workshop = tinted(&corpus().join("scenes").join(scene));
        let bounds = &workshop.run(&format!("check --json {SCENE}")).exits(0).json()["bounds"];
        let [min, max] = [0, 1].map(|it| glam::DVec3::from([0, 1, 2].map(|at| bounds[it][at].as_f64().unwrap())));
        let target = min.midpoint(max);
        let eye = target + glam::DVec3::new(0.3, 0.2, 0.4) * min.distance(max);
        let key = json!({"seconds": 0, "eye": eye.to_array(), "target": target.to_array()});
        workshop.put("path.json", json!({"keys": [key]}).to_string());
        assert!(audit(&workshop, scene, resolution, shares)[0] < 0.95, "{scene} is not starved");
    }
}

fn audit_bistro(times: &[f64], resolution: &str, shares: &[f64]) {
    let workshop = tinted(&bistro().join("bistro.gltf"));
    for &seconds in times {
        workshop.put("path.json", street_at(seconds));
        assert!(audit(&workshop, &format!("Bistro at {seconds} s"), resolution, shares)[0] < 0.95, "it is not starved");
    }
    let (report, _) = shoot(&workshop, SCENE, "--resolution 64x36");
    assert!(3 * report["proxy_bytes"].as_u64().unwrap() <= report["geometry_bytes"].as_u64().unwrap(), "{report}");
}

#[test]
#[ignore = "it needs RESIDENT_LARGE"]
fn coverage_is_true_in_a_street_that_is_inside_all_of_its_boxes() {
    audit_bistro(&[3.0], "1280x720", &[0.05]);
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_coverage_is_true_in_the_corpus_and_all_along_the_street() {
    audit_the_corpus("1280x720", &[0.03, 0.2, 0.6]);
    audit_bistro(&[0.0, 1.5, 3.0, 4.5, 6.0, 8.0], "1280x720", &[0.03, 0.2, 0.6]);
}

/// The mean of the true coverages at eight times of the flight.
fn true_coverage(workshop: &Workshop, references: &[RgbaImage], options: &str) -> f64 {
    let at = |(stop, reference): (usize, &RgbaImage)| {
        let (_, picture) = shoot(workshop, SCENE, &format!("--warm --frames {} {options}", frames_until(stop)));
        Figures::of_pixels(&picture, reference).coverage
    };
    references.iter().enumerate().map(at).sum::<f64>() / references.len() as f64
}

fn frames_until(stop: usize) -> usize {
    60 * stop + 30
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_the_street_needs_little_more_without_feedback_and_a_replay_says_how_much() {
    let workshop = tinted(&bistro().join("bistro.gltf"));
    let reference = |stop: usize| {
        workshop.put("path.json", street_at((frames_until(stop) - 1) as f64 / 60.0));
        shoot(&workshop, SCENE, "--reference").1
    };
    let references: Vec<_> = (0..8).map(reference).collect();
    workshop.put("path.json", std::fs::read(bistro().join("street.json")).unwrap());
    let smallest_budget = |options: &str| {
        let (report, _) = shoot(&workshop, SCENE, &format!("--warm --trace a.trace {options}"));
        let replay = workshop.run("replay a.trace --policy age-cost --min-coverage 0.98 --json").exits(0);
        let last: Value = serde_json::from_str(replay.stdout.lines().last().unwrap()).unwrap();
        println!("{options:10} {} bytes, of which {} are geometry", last["budget_bytes"], report["geometry_bytes"]);
        last["budget_bytes"].as_f64().unwrap()
    };
    // A software adapter counts too slowly for 60 frames a second, and the path waits for it.
    let [budget, with_feedback] = ["", "--feedback"].map(smallest_budget);
    assert!(budget <= 1.25 * with_feedback);
    let truth = |options: &str| {
        let coverage = true_coverage(&workshop, &references, options);
        println!("{options}: truly {coverage:.3}");
        coverage
    };
    assert!(truth(&format!("--budget {budget} --latency 20ms")) >= 0.97);
    let tight = format!("--budget {:.0}", 0.95 * budget);
    let coverage = truth(&tight);
    let counted =
        shoot(&workshop, SCENE, &format!("--warm --feedback {tight}")).0["coverage"]["mean"].as_f64().unwrap();
    println!("{tight} --feedback: {counted:.3}");
    assert!(coverage < 0.98 && coverage > counted - 0.1);
}
