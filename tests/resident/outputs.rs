//! No output of the command takes the place of one of its inputs.

use serde_json::json;

use crate::support::Workshop;
use crate::support::encode::png;
use crate::support::gltf::Gltf;

const FLY: &str = "--frames 1 --resolution 8x8 --no-draw";

fn stocked() -> Workshop {
    let workshop = Workshop::new();
    let gltf = Gltf::squares([("a.png", [0.0; 3]), ("B%20c.png", [2.0, 0.0, 0.0])]);
    workshop.put("m.gltf", gltf.text("m.bin")).put("m.bin", gltf.buffer);
    workshop.put("a.png", png(4, [1; 4])).put("b c.png", png(4, [2; 4])).put("ui.pack", "{\"mine\": 1}");
    workshop.put("../mod/a.png", png(4, [3; 4]));
    workshop.put("../p.json", r#"{"keys": [{"seconds": 0, "eye": [0, 0, 3], "target": [0, 0, 0]}]}"#);
    let region = json!({"name": "all", "global": true, "assets": [{"key": "assets/m.gltf#scene/0"}]});
    workshop.put("../regions.json", json!({"regions": [region]}).to_string());
    workshop
}

fn contents(workshop: &Workshop) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let all = walkdir::WalkDir::new(workshop.path("")).sort_by_file_name().into_iter().map(Result::unwrap);
    all.map(|it| (it.path().into(), std::fs::read(it.path()).unwrap_or_default())).collect()
}

#[test]
fn each_is_refused_before_any_work() {
    let workshop = stocked();
    workshop.run(&format!("fly assets/m.gltf {FLY} --trace a.trace")).exits(0);
    workshop.cook("a.pack", |it| it);
    workshop.run("id assign assets").exits(0);
    workshop.run("manifest build assets --out list.json").exits(0);
    workshop.put("model.json", workshop.bytes("assets/m.gltf")).put("unnamed.png", png(4, [4; 4]));
    workshop.put("../mod/m.gltf", Gltf::squares([("unnamed.png", [0.0; 3])]).text("m.bin"));
    std::fs::hard_link(workshop.path("assets/a.png"), workshop.path("twin.png")).unwrap();
    let before = contents(&workshop);
    for command in [
        "check assets/a.png --png assets/a.png",
        "check assets/a.png --png ./assets/../assets/a.png",
        "check assets/a.png --png twin.png",
        "check a.pack:a.png --png a.pack",
        "check assets --perfetto assets/m.bin",
        "fly assets/m.gltf --path p.json --trace p.json",
        "fly assets/m.gltf --screenshot assets/a.png",
        "fly assets/m.gltf --report assets/m.bin",
        "fly assets/m.gltf --perfetto assets/m.gltf",
        "fly\nassets/m.gltf\n--screenshot\nassets/b c.png",
        "fly assets/m.gltf --layer mod --screenshot mod/a.png",
        "fly assets/m.gltf --layer mod --screenshot assets/unnamed.png",
        "check assets/model.json --perfetto assets/a.png",
        "demo --write assets --perfetto assets/m.gltf",
        "manifest check list.json --perfetto assets/a.png",
        "id move assets/a.png assets/z.png --perfetto assets/a.png.id",
        "fly regions.json --screenshot assets/a.png",
        "fly assets/m.gltf --trace both --report ./both",
        "replay a.trace --report a.trace",
        "replay a.trace --scene assets/m.gltf --report assets/a.png",
        "occupancy regions.json --perfetto assets/m.bin",
        "inspect a.pack --order a.trace --perfetto a.trace",
        "verify a.pack --perfetto a.pack",
        "id assign assets --perfetto assets/a.png",
        "manifest build assets --out m.json --perfetto assets/a.png",
        "cook assets --out b.pack --perfetto assets/a.png",
        "cook assets --out assets/ui.pack",
    ] {
        let run = workshop.run(command).exits(1);
        assert!(run.stdout.is_empty() && run.stderr.contains(" not "), "{command}: {}", run.stderr);
        assert!(contents(&workshop) == before, "{command}");
    }
}

#[test]
fn an_earlier_output_is_replaced() {
    let workshop = stocked();
    for _ in 0..2 {
        let outputs = "--screenshot assets/s.png --trace a.trace --report r.html --perfetto assets/t.json";
        workshop.run(&format!("fly assets/m.gltf {FLY} {outputs}")).exits(0);
        workshop.run("check assets/a.png --png assets/s.png").exits(0);
        workshop.run("cook assets --out assets/a.pack").exits(0);
        workshop.run("demo --size 1MiB --write world").exits(0);
    }
}

#[test]
fn the_demo_leaves_other_peoples_worlds_alone() {
    for name in ["world.gltf", "world.bin", "tour.json", "textures/0000-color.ktx2"] {
        let workshop = Workshop::new();
        workshop.put(name, Gltf::new().text("world.bin"));
        let before = contents(&workshop);
        workshop.run("demo --size 1MiB --write assets").exits(1).complains(name);
        assert!(contents(&workshop) == before, "{name}");
    }
}
