//! An asset folder may come from anybody: nothing in it makes a tool read or write elsewhere, or wait for ever.

use std::os::unix::fs::symlink;

use resident::{Dir, Model};
use serde_json::json;

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, resident_within};

/// With `outside/secret.png` beside its assets.
fn workshop() -> Workshop {
    let workshop = Workshop::new();
    workshop.put("a.png", png(4, [1; 4])).put("../outside/secret.png", png(4, [2; 4]));
    workshop
}

fn outside(workshop: &Workshop) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let all = walkdir::WalkDir::new(workshop.path("outside")).sort_by_file_name().into_iter().map(Result::unwrap);
    all.map(|it| (it.path().into(), std::fs::read(it.path()).unwrap_or_default())).collect()
}

const WRITERS: [&str; 5] = [
    "id copy assets/a.png assets/b.png",
    "id assign assets",
    "id move assets/a.png assets/c.png",
    "manifest build assets --out assets/m.json",
    "cook assets --out assets/a.pack --cache cache",
];

#[test]
fn a_model_cannot_name_a_file_outside_the_root() {
    let workshop = workshop();
    symlink("../outside", workshop.path("assets/door")).unwrap();
    symlink("../outside/secret.png", workshop.path("assets/link.png")).unwrap();
    let absolute = workshop.path("outside/secret.png").display().to_string();
    let climbs = ["../", "..\\", "..%2F", "..%5c", "%2e%2e/", "%2E%2E%2F", "..%252F", "x/../../", "./..//"];
    let mut ways = climbs.map(|up| format!("{up}outside/secret.png")).to_vec();
    ways.extend([format!("file://{absolute}"), absolute.replace('/', "%2F"), absolute]);
    ways.extend(["door/secret.png", "DOOR/Secret.png", "link.png", "LINK.png"].map(String::from));
    workshop.put("m.glb", Gltf::squares(ways.iter().map(|way| (way, [0.0; 3]))));
    let loaded = |dir: Dir| {
        let rig = Rig::over(&Gpu::noop(), dir, config(8));
        let model = rig.resources.load::<Model>("m.glb");
        let frame = rig.ready(&model);
        let materials = frame.get(&model).unwrap().materials().iter();
        materials.filter(|it| !frame.texture(it.base_color.texture).presence().is_fallback()).count()
    };
    assert_eq!(loaded(Dir::new(workshop.path("assets"))), 0);
    assert!(loaded(Dir::new(workshop.path("assets")).unconfined()) >= 12);
}

#[test]
fn a_link_out_of_the_source_folder_is_cooked_only_if_that_is_allowed() {
    let workshop = workshop();
    symlink("a.png", workshop.path("assets/inner.png")).unwrap();
    workshop.cook("a.pack", |it| it);
    symlink("../outside/secret.png", workshop.path("assets/link.png")).unwrap();
    let refusal = workshop.cooker().cook(workshop.path("b.pack")).unwrap_err().to_string();
    assert!(refusal.contains("link.png: it is a link that leads out of"), "{refusal}");
    workshop.run("cook assets --out b.pack").exits(1).complains("leads out of");
    workshop.run("cook assets --out b.pack --root assets").exits(1).complains("leads out of");
    workshop.run("cook assets --out b.pack --root outside").exits(1).complains("is outside");
    assert!(!workshop.path("b.pack").exists());
    workshop.run("cook assets --out b.pack --root .").exits(0);
    assert_eq!(workshop.keys("b.pack"), ["a.png", "inner.png", "link.png"]);
    for command in
        ["verify b.pack", "inspect b.pack", "check assets/a.png --layer b.pack", "check assets/a.png --layer outside"]
    {
        workshop.run(&format!("{command} --root assets")).exits(1).says("outside the root");
    }
}

#[test]
fn no_link_in_the_place_of_a_working_file_is_written_through() {
    let names = ["a.png.id", ".a.png.id.draft", ".m.json.draft", "m.json", "a.pack", ".resident-move"];
    for name in names.into_iter().chain([".resident-copy", ".resident-copy/lock", ".resident-copy/files"]) {
        for target in ["outside/secret.png", "outside/new", "outside"] {
            let workshop = workshop();
            if name.contains('/') {
                workshop.put(".resident-copy/complete", "");
            }
            symlink(workshop.path(target), workshop.path("assets").join(name)).unwrap();
            let before = outside(&workshop);
            for command in WRITERS.iter() {
                drop(workshop.run(command));
            }
            assert!(outside(&workshop) == before, "{name} as a link to {target}");
        }
    }
}

#[test]
fn a_forged_journal_moves_nothing_outside() {
    let workshop = workshop();
    workshop.put("../outside/gone.png.id", "mine").put("../outside/.resident-move", "another move");
    let note = json!([1, workshop.path("outside/gone.png"), workshop.path("outside/secret.png")]);
    workshop.put(".resident-move", note.to_string());
    workshop.put(".resident-copy/complete", "").put(".resident-copy/files/door/planted", "");
    symlink("../outside", workshop.path("assets/door")).unwrap();
    let before = outside(&workshop);
    workshop.run("id check assets").exits(1).complains("in the way");
    std::fs::remove_dir_all(workshop.path("assets/.resident-copy")).unwrap();
    workshop.run("id assign assets").exits(0);
    assert!(outside(&workshop) == before);
    workshop.put(".resident-move", "[2]").run("id assign assets").exits(1).complains("a newer version");
}

#[test]
fn a_named_pipe_or_a_device_hangs_nothing() {
    let readers = ["check assets", "inspect assets/m.gltf", "id check assets", "manifest check assets/listed.json"];
    let names = ["p.png", "p.pack", "m.bin", "a.png.id", ".a.png.id.draft", "resident.toml", ".resident-move"];
    for name in names.into_iter().chain([".resident-copy/lock"]) {
        for is_pipe in [true, false] {
            let workshop = workshop();
            workshop.put("m.gltf", Gltf::squares([("p.png", [0.0; 3])]).text("m.bin"));
            workshop.put("listed.json", json!({"version": 1, "assets": [{"key": name, "type": "bytes"}]}).to_string());
            let path = workshop.file(name, "");
            std::fs::remove_file(&path).unwrap();
            if is_pipe {
                assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
            } else {
                symlink("/dev/zero", &path).unwrap();
            }
            let run = |command: &str| resident_within(&workshop.path(""), 2048, command);
            for command in readers.iter().chain(&WRITERS) {
                assert!(run(command).status <= 1, "{command}, with {name}");
            }
            if name.starts_with('p') {
                for command in ["check", "inspect", "verify", "fly --no-draw"] {
                    run(&format!("{command} assets/{name}")).exits(1).says(name);
                }
                run(&format!("id copy assets/{name} assets/copy")).exits(1).complains("not a regular file");
            }
        }
    }
}

#[test]
fn a_scene_reaches_out_of_its_folder_only_for_images_and_buffers_and_the_run_names_them() {
    let workshop = workshop();
    let gltf = Gltf::squares([("../outside/secret.png", [0.0; 3])]);
    for name in ["m.bin", "id_rsa", "notes.png"] {
        workshop.put(&format!("../outside/{name}"), gltf.buffer.clone());
    }
    symlink("../outside/id_rsa", workshop.path("assets/link.bin")).unwrap();
    let check = |buffer: &str, options: &str| {
        workshop.put("m.gltf", gltf.text(buffer)).run(&format!("check assets/m.gltf {options}"))
    };
    check("../outside/m.bin", "").exits(0).complains("../outside/m.bin").complains("../outside/secret.png");
    let absolute = workshop.path("outside/m.bin").display().to_string();
    for buffer in ["../outside/id_rsa", "../outside/notes.png", "link.bin", &absolute] {
        check(buffer, "").exits(1).says("outside");
        check(buffer, "--root .").exits(0);
        check(buffer, "--root assets").exits(1).says("outside");
    }
    std::fs::create_dir(workshop.path("mod")).unwrap();
    check("../outside/m.bin", "--layer mod").exits(0);
    check("../outside/secret.png", "").exits(1).says("outside");
    workshop.put("regions.json", r#"{"regions": [{"name": "all", "global": true, "assets": ["m.gltf"]}]}"#);
    workshop.run("fly assets/regions.json --warm --frames 1 --no-draw").exits(1).complains("no .bin file");
    let absolute = workshop.path("outside/secret.png").display().to_string();
    workshop.put("m.glb", Gltf::squares([(absolute, [0.0; 3])])).run("check assets/m.glb").exits(1).says("absolute");
    // What the user names may be a link to anywhere.
    symlink("../outside/secret.png", workshop.path("assets/link.png")).unwrap();
    workshop.run("check assets/link.png").exits(0);
}

#[test]
fn a_drive_letter_is_an_absolute_path_in_any_folder() {
    let workshop = workshop();
    workshop.put("sub/m.glb", Gltf::squares([("D:/x.png", [0.0; 3]), ("d:\\x.png", [0.0; 3])]));
    for place in ["sub/D:/x.png", "D:/x.png"] {
        workshop.put(place, png(4, [1; 4]));
    }
    let rig = Rig::over(&Gpu::noop(), Dir::new(workshop.path("assets")), config(8));
    let model = rig.resources.load::<Model>("sub/m.glb");
    drop(rig.ready(&model));
    let failures = rig.resources.failures();
    assert!(failures.len() == 2 && failures.iter().all(|it| it.reason().contains("outside")), "{failures:?}");
}

/// Windows locks only a file that is open for reading, or for more than appending.
#[test]
fn the_lock_of_a_copy_is_open_for_reading() {
    let workshop = workshop();
    workshop.run("id assign assets").exits(0);
    let mut strace = std::process::Command::new("strace");
    strace.args(["-e", "trace=openat", env!("CARGO_BIN_EXE_resident"), "id", "copy", "assets/a.png", "assets/b.png"]);
    let calls = String::from_utf8(strace.current_dir(workshop.path("")).output().unwrap().stderr).unwrap();
    assert!(calls.lines().any(|call| call.contains(".resident-copy/lock") && call.contains("O_RDWR")), "{calls}");
}

/// On macOS, watching a folder means hearing of all that is below it.
#[test]
fn no_folder_above_the_root_is_watched() {
    use std::os::unix::fs::MetadataExt as _;
    let workshop = workshop();
    let rig = Rig::over(&Gpu::noop(), Dir::new(workshop.path("assets")), config(8).watch(true));
    let texture = rig.resources.load::<resident::Texture>("a.png");
    drop(rig.ready(&texture));
    let files = std::fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
    let watches: String = files.filter_map(|it| std::fs::read_to_string(it.path()).ok()).collect();
    let is_watched = |name| watches.contains(&format!(" ino:{:x} ", workshop.path(name).metadata().unwrap().ino()));
    assert_eq!([is_watched("assets"), is_watched("")], [true, false]);
}
