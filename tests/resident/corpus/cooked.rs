//! The corpus, cooked.

use std::collections::BTreeMap;

use serde_json::Value;

use super::corpus;
use crate::support::{Workshop, psnr, resident_on_swiftshader};

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_it_cooks_for_every_target_and_the_lossless_pack_has_the_facts_of_the_loose_files() {
    let corpus = corpus();
    let workshop = Workshop::new();
    let corpus = corpus.display();
    let facts = |path: &str, left_out: &[&str]| -> BTreeMap<_, _> {
        let without_path = |mut finding: Value| {
            let key = finding["path"].as_str().unwrap()[path.len() + 1..].to_owned();
            ["path", "warnings"].iter().chain(left_out).for_each(|&name| finding[name] = Value::Null);
            (key, finding)
        };
        workshop.run(&format!("check\n--json\n{path}")).exits(0).lines().into_iter().map(without_path).collect()
    };
    let of_the_gpu = ["format", "device_bytes", "mips"];
    let exact = facts(&corpus.to_string(), &[]);
    let rough = facts(&corpus.to_string(), &of_the_gpu);
    assert!(exact.len() > 300);
    for target in ["lossless", "bc", "astc", "etc2", "universal"] {
        workshop.run(&format!("cook\n{corpus}\n--out=a.pack\n--target={target}")).exits(0);
        workshop.run("verify a.pack").exits(0);
        let (found, expected) =
            if target == "lossless" { (facts("a.pack", &[]), &exact) } else { (facts("a.pack", &of_the_gpu), &rough) };
        let differing: Vec<_> = expected.iter().filter(|(key, facts)| found.get(*key) != Some(facts)).collect();
        assert!(differing.is_empty() && found.len() == expected.len(), "{target}: {differing:?}");
    }
}

/// On SwiftShader, since lavapipe takes minutes to compile the shaders that sample BC7.
#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn takes_long_a_cooked_scene_looks_like_the_loose_one_in_a_quarter_of_the_texture_memory() {
    let corpus = corpus();
    let workshop = Workshop::new();
    let folder = corpus.join("scenes/DutchShip");
    workshop.run(&format!("cook\n{}\n--out=a.pack", folder.display())).exits(0);
    let [(loose, before), (cooked, after)] = [&format!("{}/", folder.display()), "a.pack:"].map(|place| {
        let flight = format!(
            "fly\n{place}dutch_ship_medium_1k.gltf\n--frames=1\n--no-draw\n--reference\n--json\n--screenshot=a.png"
        );
        let report = resident_on_swiftshader(&workshop.path(""), &flight).exits(0).json();
        // SwiftShader keeps a decoded copy of compressed textures, and they are charged for that.
        let [uploaded, geometry] = ["uploaded_bytes", "geometry_bytes"].map(|key| report[key].as_f64().unwrap());
        (uploaded - geometry, image::open(workshop.path("a.png")).unwrap().into_rgba8())
    });
    let quality = psnr(&after, &before);
    assert!(cooked / loose <= 0.26 && (35.0..99.0).contains(&quality), "{cooked} of {loose} bytes, {quality} dB");
}
