//! Mistakes in the files that people type are named, and cost nothing that was typed.

use resident::{Event, Manifest};
use serde_json::{Value, json};

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Run, Workshop, config};

fn stocked() -> Workshop {
    let workshop = Workshop::new();
    workshop.put("a.png", png(4, [1; 4])).put("m.glb", Gltf::squares([("a.png", [0.0; 3])]));
    workshop
}

#[test]
fn a_flight_path_with_a_misspelt_key_is_refused_and_one_with_a_remark_flies() {
    let workshop = stocked();
    let fly = |top: &str, key: &str| {
        let path = format!(r#"{{{top} "keys": [{{{key} "seconds": 0, "eye": [0, 0, 3], "target": [0, 0, 0]}}]}}"#);
        workshop.put("../p.json", path).run("fly assets/m.glb --path p.json --no-draw --resolution 8x8")
    };
    fly(r#""fov": 40,"#, "").exits(1).complains("p.json").complains("`fov`").complains("`fov_y_degrees`");
    fly("", r#""Cuts": true,"#).exits(1).complains("keys[0]").complains("`Cuts`").complains("`cut`");
    fly(r#""comment": "mine","#, r#""note": 1,"#).exits(0).complains("`comment`").complains("`note`");
}

#[test]
fn a_manifest_keeps_the_keys_that_it_does_not_know_and_names_them() {
    let workshop = stocked();
    workshop.run("id assign assets").exits(0);
    let build = || workshop.run("manifest build assets --out m.json").exits(0);
    let stored = || serde_json::from_slice::<Value>(&workshop.bytes("m.json")).unwrap();
    build();
    let mut edited = stored();
    edited["studio"] = json!({"build": [1, 2.5]});
    edited["assets"][0]["prority"] = json!("high");
    edited["assets"][0]["licence"] = json!("CC0");
    workshop.put("../m.json", edited.to_string());
    build().complains("`prority`").complains("`priority`").complains("`licence`").complains("`studio`");
    assert_eq!(stored(), edited);
    workshop.run("manifest check m.json").exits(0).complains("`prority`");

    workshop.run("id move assets/a.png assets/z.png").exits(0);
    build();
    let moved = stored()["assets"].as_array().unwrap().last().unwrap().clone();
    assert_eq!([&moved["key"], &moved["licence"]], ["z.png", "CC0"]);
    let rig = Rig::new(&Gpu::noop(), config(8).manifest(Manifest::read(workshop.path("m.json")).unwrap()));
    let events = rig.resources.take_events();
    assert!(events.iter().any(|it| matches!(it, Event::Warning(text) if text.contains("`priority`"))), "{events:?}");
}

fn occupancy(regions: Value) -> Run {
    stocked().put("r.json", json!({"regions": regions}).to_string()).run("occupancy assets/r.json")
}

#[test]
fn a_wrong_field_of_a_region_is_named() {
    let asset = |asset: Value| json!([{"name": "a", "global": true, "assets": ["a.png", asset]}]);
    for (regions, words) in [
        (json!([{"name": "a", "globl": true}]), ["regions[0]", "`globl`", "mean `global`"]),
        (asset(json!({"key": "m.glb", "translate": [0, 0, 0]})), ["assets[1]", "`translate`", "mean `translation`"]),
        (asset(json!({"key": "m.glb", "rotation": [0, 90, 0]})), ["assets[1]", "rotation", "length 3"]),
        (asset(json!({"key": "m.glb", "rotation": [0, 0, 0, 0]})), ["assets[1]", "rotation", "quaternion"]),
        (asset(json!({"key": "m.glb", "scale": 2})), ["assets[1]", "scale", "array"]),
    ] {
        let run = occupancy(regions).exits(1).complains("r.json");
        assert!(words.iter().all(|word| run.stderr.contains(word)), "{}", run.stderr);
    }
}

#[test]
fn a_region_that_can_never_load_is_an_error() {
    let region = |name: &str, needs: &[&str]| json!({"name": name, "needs": needs, "assets": ["m.glb"]});
    occupancy(json!([region("lost", &[])])).exits(1).complains("`lost` can never load");
    occupancy(json!([region("a", &["b"]), region("b", &["a"])])).exits(1).complains("`a` can never load");
    occupancy(json!([{"name": "top", "global": true, "needs": ["a"]}, region("a", &["b"]), region("b", &[])])).exits(0);
}
