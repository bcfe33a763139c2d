//! A folder of assets as users keep it, with files of version 1. Its packs, manifests and traces are tested where those are.

use serde_json::{Value, json};

use crate::ids::ids;
use crate::support::Workshop;

fn project() -> Workshop {
    let workshop = Workshop::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/1/project")).unwrap() {
        let file = file.unwrap();
        workshop.put(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    workshop
}

#[test]
fn an_id_file_finds_nameless_parts_again_however_their_numbers_are_spelled() {
    let workshop = project();
    let folder = workshop.path("assets");
    let stored = workshop.bytes("assets/doors.gltf.id");
    let before = ids(&folder, "assign .");
    assert!(workshop.bytes("assets/doors.gltf.id") == stored);

    let mut model: Value = serde_json::from_slice(&workshop.bytes("assets/doors.gltf")).unwrap();
    model["meshes"].as_array_mut().unwrap().rotate_left(1);
    model["materials"].as_array_mut().unwrap().reverse();
    model["accessors"][0]["max"] = json!([f64::from(0.1_f32), 0.1, -0.0]);
    model["accessors"][1]["max"] = json!([2.0, 2.0, 0.0]);
    workshop.put("doors.gltf", model.to_string());
    let after = ids(&folder, "assign .");
    for (old, new) in [("mesh/0", "mesh/2"), ("mesh/1", "mesh/0"), ("mesh/2", "mesh/1"), ("material/0", "material/1")] {
        assert_eq!(before[&format!("doors.gltf#{old}")], after[&format!("doors.gltf#{new}")], "{old}");
    }
}

#[test]
fn a_flight_path_leads_through_a_list_of_regions() {
    let workshop = project();
    let report = workshop.run("occupancy assets/regions.json --json").exits(0).json();
    assert_eq!(report["fullest"]["regions"], json!(["hall", "signs"]), "{report}");
    let flight = "fly assets/regions.json --path assets/path.json --fps 20 --no-draw --json";
    assert_eq!(workshop.run(flight).exits(0).json()["frames"], 11);
}

#[test]
fn the_rules_are_followed() {
    let workshop = project();
    workshop.run("cook assets --out a.pack").exits(0);
    let keys = workshop.keys("a.pack");
    assert_eq!(Vec::from_iter(keys.iter().filter(|key| !key.contains('#'))), ["doors.gltf", "regions.json"]);
}
