//! What programs and scripts rely on. `scripts/api` does the same for the library's signatures.

use std::collections::BTreeSet;

use resident::*;
use serde_json::{Value, json};

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Workshop};

/// The subcommands and flags in the help of `command`, and in that of each subcommand.
fn add_flags(workshop: &Workshop, command: &str, names: &mut BTreeSet<String>) {
    let help = workshop.run(&format!("{command} --help")).exits(0).stdout;
    let mut heading = "";
    for line in help.lines() {
        let indent = line.len() - line.trim_start().len();
        match line.split_whitespace().next() {
            Some(_) if indent == 0 => heading = line,
            Some(name) if heading == "Commands:" && indent == 2 && name != "help" => {
                add_flags(workshop, &format!("{command} {name}"), names);
            }
            Some(first) if indent <= 6 && first.starts_with('-') => {
                let flags = line.split_whitespace().take_while(|it| it.starts_with('-'));
                names.extend(flags.map(|flag| format!("resident{command} {}", flag.trim_end_matches(','))));
            }
            _ => {}
        }
    }
}

fn add_keys(value: &Value, path: &str, names: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_keys(item, &format!("{path}[]"), names)),
        // Those have a field for each file, type or phase.
        Value::Object(_) if [".reasons", ".types", ".seconds"].iter().any(|it| path.ends_with(it)) => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                names.insert(format!("{path}.{key}"));
                add_keys(field, &format!("{path}.{key}"), names);
            }
        }
        _ => {}
    }
}

#[test]
fn the_flags_and_json_keys_are_those_of_the_snapshot() {
    let workshop = Workshop::new();
    let mut names = BTreeSet::new();
    add_flags(&workshop, "", &mut names);

    let atlas = json!({"frames": {"a": {"frame": {"x": 0, "y": 0, "w": 1, "h": 1}}}, "meta": {"image": "a.png"}});
    let region = |name| json!({"name": name, "bounds": [[0, 0, 0], [1, 1, 1]], "reach": 5, "assets": ["assets/m.glb"]});
    workshop.put("a.png", png(256, [9; 4])).put("m.glb", Gltf::squares([("a.png", [0.0; 3])]));
    workshop
        .put("s.json", atlas.to_string())
        .put("a.wav", crate::other_types::wav(&[0; 64]))
        .put("a.wgsl", "fn f() {}");
    workshop.put("../bad.glb", Gltf::squares([("gone.png", [0.0; 3])]));
    workshop.put("../regions.json", json!({"version": 1, "regions": [region("a"), region("b")]}).to_string());
    for command in [
        "id assign assets",
        "id check assets",
        "manifest build assets --out m.json",
        "manifest check m.json",
        "check assets assets/s.json gone.png",
        "fly bad.glb --frames 1 --no-draw",
        "fly assets/m.glb --frames 5 --no-draw --trace a.trace",
        "replay a.trace --min-coverage 0.5",
        "occupancy regions.json",
        "cook assets --out a.pack",
        "inspect a.pack --order a.trace --patch-against a.pack",
        "inspect a.pack:a.png",
        "verify a.pack",
        "bench idle_frame",
    ] {
        let run = workshop.run(&format!("{command} --json"));
        let name = command.split(' ').next().unwrap();
        assert!(!run.stdout.is_empty(), "{command}: {}", run.stderr);
        for value in serde_json::Deserializer::from_str(&run.stdout).into_iter() {
            add_keys(&value.unwrap(), &format!("resident {name} --json "), &mut names);
        }
    }
    let rig = workshop.cooked(&Gpu::noop(), "a.pack");
    drop(rig.ready(&rig.resources.load::<Texture>("a.png")));
    let model = rig.resources.load::<Model>("m.glb");
    drop(rig.ready(&model));
    add_keys(&rig.resources.report().parse().unwrap(), "Resources::report ", &mut names);

    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots/command.txt");
    let known: BTreeSet<_> = std::fs::read_to_string(file).unwrap().lines().map(String::from).collect();
    let [gone, new]: [Vec<_>; 2] = [known.difference(&names).collect(), names.difference(&known).collect()];
    assert!(gone.is_empty(), "scripts rely on these: {gone:#?}");
    if std::env::var_os("RESIDENT_ACCEPT").is_some() {
        std::fs::write(file, names.iter().map(|name| format!("{name}\n")).collect::<String>()).unwrap();
    } else {
        assert!(new.is_empty(), "RESIDENT_ACCEPT=1 adds these to the snapshot: {new:#?}");
    }
}
