//! What cooking gains, each figure beside its baseline. Name `open`, `recook`, `scene` or `seeks` to run only that.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use resident::Pack;
use serde_json::Value;

const ROUNDS: usize = 15;

fn resident(folder: &Path, arguments: &[&str]) -> Value {
    let output = Command::new(env!("CARGO_BIN_EXE_resident"))
        .current_dir(folder)
        .args(arguments)
        .arg("--json")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn cook(folder: &Path, source: &str, options: &[&str]) -> f64 {
    let started = Instant::now();
    resident(folder, &[&["cook", source, "--cache", "cache"], options].concat());
    started.elapsed().as_secs_f64() * 1e3
}

/// The sides take turns, and each gives the median of its rounds.
fn compare(name: &str, unit: &str, rounds: usize, mut sides: impl FnMut() -> [f64; 2]) {
    let rounds: Vec<_> = (0..rounds).map(|_| sides()).collect();
    let [baseline, own] = [0, 1].map(|side| {
        let mut values: Vec<_> = rounds.iter().map(|round| round[side]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    });
    println!("{name:<52}{own:10.2} {unit} against {baseline:10.2} {unit}   1/{:.1}", baseline / own);
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    black_box(work());
    started.elapsed().as_secs_f64() * 1e3
}

/// Only the names, with no call for any file.
fn list(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() { list(&entry.path(), found) } else { found.push(entry.path()) }
    }
}

fn open(folder: &Path) {
    let key = |at: usize| format!("level-{:03}/asset-{at:06}.txt", at % 100);
    for at in 0..100_000 {
        let path = folder.join("many").join(key(at));
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, at.to_string())).unwrap();
    }
    compare("cooking 100,000 files again, and at first", "ms", 1, || {
        [0, 1].map(|_| cook(folder, "many", &["--out=many.pack"]))
    });
    let mut rng = fastrand::Rng::with_seed(1);
    compare("opening them and finding one, and listing the folder", "ms", ROUNDS, || {
        let mut find = || {
            let pack = Pack::open(folder.join("many.pack")).unwrap();
            assert!(pollster::block_on(pack.entry(key(rng.usize(..100_000)))).unwrap().is_some());
        };
        [milliseconds(|| list(&folder.join("many"), &mut Vec::new())), milliseconds(&mut find)]
    });
}

fn scene(folder: &Path) {
    let Some(corpus) = std::env::var_os("RESIDENT_CORPUS") else {
        return println!("RESIDENT_CORPUS is not set, so there is no scene");
    };
    let source = std::path::absolute(corpus).unwrap().join("scenes/DutchShip").display().to_string();
    compare("cooking the ship again, and at first", "ms", 5, || {
        _ = fs::remove_dir_all(folder.join("cache"));
        [0, 1].map(|_| cook(folder, &source, &["--out=ship.pack"]))
    });
    let fly = |key: &str| {
        let scenes = [&format!("{source}/"), "ship.pack:"].map(|place| format!("{place}dutch_ship_medium_1k.gltf"));
        scenes.map(|scene| resident(folder, &["fly", &scene, "--frames=1", "--no-draw"])[key].as_f64().unwrap())
    };
    compare("its textures, cooked and loose", "MB", 1, || fly("texture_bytes").map(|bytes| bytes / 1e6));
    compare("its first frame, cooked and loose", "ms", ROUNDS, || fly("first_frame_ms"));
}

fn recook(folder: &Path) {
    resident(folder, &["demo", "--write=world"]);
    compare("cooking the demo world again, and at first", "ms", 1, || {
        [0, 1].map(|_| cook(folder, "world", &["--out=a.pack"]))
    });
}

/// The demo's tour from a hard disk.
fn seeks(folder: &Path) {
    resident(folder, &["demo", "--write=world"]);
    let fly = |options: &[&str]| {
        let report = resident(
            folder,
            &[&["fly", "--path=world/tour.json", "--no-draw", "--seek=12ms", "--throughput=100MiB"], options].concat(),
        );
        let [busy, first] = ["source_busy_ms", "first_frame_ms"].map(|key| report[key].as_f64().unwrap() / 1e3);
        let coverage = report["coverage"]["mean"].as_f64().unwrap();
        let reads = &report["reads"];
        let backward = &report["backward_reads"];
        println!(
            "{:<20}busy for {busy:5.1} s, first frame {first:.2} s, coverage {coverage:.4}, {reads} reads, {backward} backward",
            options[0]
        );
        busy * 1e3
    };
    let loose = fly(&["world/world.gltf"]);
    cook(folder, "world", &["--out=usual.pack"]);
    // Only a pack has the meshes' levels of detail.
    let usual = fly(&["usual.pack", "--trace=tour.trace"]);
    cook(folder, "world", &["--out=ordered.pack", "--order=tour.trace"]);
    let ordered = fly(&["ordered.pack"]);
    compare("the disk's time, ordered and loose", "ms", 1, || [loose, ordered]);
    compare("the disk's time, ordered and in the usual order", "ms", 1, || [usual, ordered]);
}

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for (name, run) in [("open", open as fn(&Path)), ("scene", scene), ("recook", recook), ("seeks", seeks)] {
        if named.is_empty() || named.iter().any(|it| it == name) {
            run(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().path());
        }
    }
}
