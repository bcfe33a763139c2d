//! What a cook repeats, what it reports, and what it leaves behind when it cannot end.

use resident::{
    Bytes, CookContext, CookReport, CookStep, Cooker, DependencyKind, DerivedCache, Error, Key, Role, Trace,
};
use serde_json::json;

use super::{photo, whole};
use crate::support::Workshop;
use crate::support::encode::noise;
use crate::support::gltf::Gltf;

fn reasons(report: &CookReport) -> Vec<String> {
    report.cooked.iter().map(|(key, why)| format!("{key}: {why}")).collect()
}

/// `linked.gltf` refers to `a.png` and has a buffer, and `holder.glb` embeds an image.
fn game() -> Workshop {
    let workshop = Workshop::new();
    let linked = Gltf::squares([("a.png", [0.0; 3])]);
    workshop
        .put("linked.gltf", linked.text("linked.bin"))
        .put("linked.bin", linked.buffer)
        .put("holder.glb", holder(3));
    workshop
        .put("a.png", photo(320, 1))
        .put("b.png", photo(64, 2))
        .put("notes.txt", "notes")
        .put(".git/HEAD", "hidden");
    workshop
}

fn holder(seed: u64) -> Gltf {
    let mut gltf = Gltf::new();
    let view = gltf.view(&photo(128, seed));
    let texture = gltf.texture(json!({"bufferView": view}));
    gltf.show_square(json!({"emissiveTexture": texture}), [0.0; 3]);
    gltf
}

#[test]
fn only_what_has_changed_is_cooked_again_and_each_says_why() {
    let workshop = game();
    let cook = || reasons(&workshop.cook("a.pack", |it| it));
    assert_eq!(
        cook(),
        ["a.png", "b.png", "holder.glb", "linked.gltf", "notes.txt"].map(|it| format!("{it}: it is new"))
    );
    let first = workshop.bytes("a.pack");
    let written = || workshop.path("a.pack").metadata().unwrap().modified().unwrap();
    let time = written();
    let again = workshop.cook("a.pack", |it| it);
    assert_eq!((again.cooked.len(), again.reused, again.assets, written()), (0, 5, 5, time));
    workshop.put("b.png", photo(64, 2));
    assert_eq!((cook().len(), written()), (0, time));

    workshop.put("a.png", photo(320, 4));
    assert_eq!(cook(), ["a.png: it has changed"]);
    workshop.put("holder.glb", holder(5)).put("linked.bin", vec![0; workshop.bytes("assets/linked.bin").len()]);
    assert_eq!(cook(), ["holder.glb: it has changed", "linked.gltf: linked.bin has changed"]);
    workshop
        .put("resident.toml", "rule = [{match = 'b.png', role = 'data'}, {match = '*.glb#image/0', format = 'bc1'}]");
    assert_eq!(cook(), ["b.png", "holder.glb"].map(|it| format!("{it}: its settings or its uses have changed")));

    // The same length and time, as some tools leave them.
    let modified = workshop.path("assets/notes.txt").metadata().unwrap().modified().unwrap();
    let notes = std::fs::File::options().write(true).open(workshop.put("notes.txt", "NOTES").path("assets/notes.txt"));
    notes.unwrap().set_modified(modified).unwrap();
    assert_eq!(cook(), ["notes.txt: it has changed"]);

    std::fs::remove_dir_all(workshop.path("assets")).unwrap();
    std::fs::rename(game().path("assets"), workshop.path("assets")).unwrap();
    assert!(cook().is_empty() && workshop.bytes("a.pack") == first, "the cache has the old versions too");
    std::fs::write(workshop.path("a.pack"), vec![0; first.len()]).unwrap();
    assert!(cook().is_empty() && workshop.bytes("a.pack") == first);
}

#[test]
fn cold_cooks_give_the_same_bytes_on_any_threads_and_in_any_memory() {
    for target in ["bc", "universal", "etc2"] {
        let [a, b] = ["--threads 1", "--threads 7 --memory 1MiB"].map(|options| {
            let workshop = game();
            let report =
                workshop.run(&format!("cook assets --out a.pack --json --target {target} {options}")).exits(0).json();
            assert_eq!([&report["assets"], &report["cooked"], &report["reused"]], [5, 5, 0]);
            assert!(report["pack_bytes"] == workshop.bytes("a.pack").len() && report["seconds"].is_f64());
            workshop.bytes("a.pack")
        });
        assert!(a == b, "{target}");
    }
}

#[test]
fn every_bad_asset_is_reported_in_one_run_and_the_old_pack_stays() {
    let workshop = game();
    workshop.cook("a.pack", |it| it);
    let old = workshop.bytes("a.pack");
    let mut broken = Gltf::squares([("gone.png", [0.0; 3]), ("../out.png", [0.0; 3])]);
    workshop
        .put("needy.glb", broken.clone())
        .put("b.png", &photo(64, 2)[..900])
        .put("s.wav", "RIFF")
        .put("f.ttf", "OTTO");
    broken.buffer.fill(255);
    broken.json["materials"] = json!([{}, {}]);
    broken.json["images"] = json!([]);
    workshop.put("nan.glb", broken).put("notes.txt.id", "{");
    let run = workshop.run("cook assets --out a.pack --json").exits(1).complains("a.pack is not written");
    let run = run
        .complains("needy.glb: it needs gone.png: no such file in assets")
        .complains("../out.png: it is outside assets");
    let report = run.complains("nan.glb: mesh/0/0: index 65535 is beyond its 4 vertices").json();
    let keys: Vec<_> =
        report["failed_assets"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap()).collect();
    assert_eq!(keys, ["assets/notes.txt.id", "b.png", "f.ttf", "nan.glb", "needy.glb", "needy.glb", "s.wav"]);
    assert!(workshop.bytes("a.pack") == old);
    workshop.run("cook assets --out a.pack --keep-going").exits(1);
    assert_eq!(whole(&workshop.open("a.pack"), "s.wav").unwrap(), b"RIFF");
    workshop.run("check a.pack:linked.gltf").exits(0);
}

/// A level is a list of files. It takes in the text files, and names the others.
struct Levels;

impl CookStep for Levels {
    fn name(&self) -> &str {
        "levels 1"
    }

    fn accepts(&self, key: &Key) -> bool {
        key.path().ends_with(".level")
    }

    fn cook(&self, context: &mut CookContext) -> Result<Vec<u8>, Error> {
        let mut cooked = context.target().to_string().into_bytes();
        for key in String::from_utf8(context.read(context.key())?).unwrap().split(' ').map(Key::new) {
            match key.path().rsplit('.').next().unwrap() {
                "txt" => cooked.extend(context.read(&key).unwrap_or_default()),
                "png" => context.depend_on_texture(&key, Role::Normal),
                _ => context.depend(&key, DependencyKind::Packaging),
            }
        }
        Ok(cooked)
    }
}

#[test]
fn a_users_step_has_dependencies_of_each_kind_and_other_files_pass_through() {
    let workshop = game();
    workshop
        .put("1.level", "notes.txt extra.txt b.png map.dat")
        .put("map.dat", noise(300_000, 1))
        .put("2.level", [255]);
    let cook = || workshop.cook("a.pack", |it| it.step(Levels).only(Trace::from_iter(["1.level"])));
    cook();
    assert_eq!(workshop.keys("a.pack"), ["1.level", "b.png", "map.dat"]);
    let pack = workshop.open("a.pack");
    assert!(whole(&pack, "1.level").unwrap() == b"bcnotes" && whole(&pack, "map.dat").unwrap() == noise(300_000, 1));
    let entries = pollster::block_on(pack.entries()).unwrap();
    let kinds: Vec<_> = entries[0].dependencies.iter().map(|(key, kind)| format!("{key} {kind:?}")).collect();
    assert_eq!(kinds, ["b.png Runtime", "extra.txt Build", "map.dat Packaging", "notes.txt Build"]);
    assert_eq!(entries[1].settings, "bc: Bc7RgbaUnorm 64x64 as normal");
    workshop.put("extra.txt", "!");
    assert_eq!(reasons(&cook()), ["1.level: extra.txt has changed"]);
    let failures = workshop.cooker().step(Levels).cook(workshop.path("a.pack")).unwrap().failures;
    assert!(failures.len() == 1 && failures[0].to_string().starts_with("2.level: its loader panicked"));
}

#[test]
fn a_damaged_or_small_cache_costs_only_time() {
    let workshop = game();
    workshop.cook("a.pack", |it| it);
    let files =
        || std::fs::read_dir(workshop.path("cache")).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file());
    for place in [|_| 70, |len| len - 1, |_| 0] as [fn(usize) -> usize; 3] {
        for file in files() {
            let mut bytes = std::fs::read(&file).unwrap();
            let at = place(bytes.len());
            bytes[at] ^= 1;
            std::fs::write(file, bytes).unwrap();
        }
        assert_eq!(workshop.cook("b.pack", |it| it).cooked.len(), 5);
        assert!(workshop.bytes("b.pack") == workshop.bytes("a.pack"));
    }
    std::fs::write(workshop.path("cache/mine.txt"), "not the cache's").unwrap();
    let small = Cooker::new(workshop.path("assets"), DerivedCache::new(workshop.path("cache"), Bytes::kib(50)));
    small.cook(workshop.path("c.pack")).unwrap();
    let kept = files().filter(|it| it.extension().unwrap() == "derived").map(|it| it.metadata().unwrap().len());
    assert!(kept.sum::<u64>() <= 50 << 10 && workshop.path("cache/mine.txt").exists());
    assert!(workshop.bytes("c.pack") == workshop.bytes("a.pack"));
}

/// strace kills the command, or fills the disk, at each call in turn that can change a file.
#[test]
#[cfg(target_os = "linux")]
fn a_kill_or_a_full_disk_at_any_step_leaves_the_old_pack_and_a_usable_cache() {
    let workshop = Workshop::new();
    let cook = "cook assets --out out/a.pack --cache cache --threads 1";
    let versions = [3, 4].map(|seed| {
        workshop.put("a.glb", holder(seed)).run(cook).exits(0);
        workshop.bytes("out/a.pack")
    });
    let mut outcomes = [0; 2];
    for fault in
        ["write:signal=KILL", "fsync:signal=KILL", "?rename,renameat,renameat2:signal=KILL", "write:error=ENOSPC"]
    {
        for step in 1.. {
            std::fs::remove_dir_all(workshop.path("cache")).unwrap();
            std::fs::write(workshop.path("out/a.pack"), &versions[0]).unwrap();
            let mut strace = std::process::Command::new("strace");
            strace.current_dir(workshop.path("")).args(["-o", "calls", "-e", &format!("inject={fault}:when={step}")]);
            let run = strace
                .arg(env!("CARGO_BIN_EXE_resident"))
                .args(cook.split(' '))
                .output()
                .expect("scripts/test installs strace");
            let now = workshop.bytes("out/a.pack");
            let said = String::from_utf8_lossy(&run.stderr);
            outcomes[versions.iter().position(|it| *it == now).expect("the pack is neither")] += 1;
            assert!(
                run.status.code() != Some(1) || (now == versions[0] && said.contains("No space left on device")),
                "{said}"
            );
            workshop.cook("out/a.pack", |it| it);
            assert!(workshop.bytes("out/a.pack") == versions[1], "{fault} {step}");
            let mut left = std::fs::read_dir(workshop.path("out")).unwrap().map(Result::unwrap);
            assert!(left.all(|it| it.file_name() == "a.pack" || it.metadata().unwrap().len() == 0), "{fault} {step}");
            if run.status.success() && !String::from_utf8_lossy(&workshop.bytes("calls")).contains("INJECTED") {
                break;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 4), "{outcomes:?}");
}
