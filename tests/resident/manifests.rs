//! Manifests, groups, hashes and references.

use std::fs;
use std::path::Path;

use resident::{AssetRef, Config, Dir, Id, Manifest, ManifestBuilder, ManifestEntry, Priority, Resources, Texture};
use serde_json::json;
use tempfile::TempDir;

use crate::ids::{folder, ids};
use crate::support::encode::Ktx2;
use crate::support::{Gpu, PATIENCE, Rig, Script, config, resident};

/// The example's crates as level 1, a large texture, and the manifest of those.
fn game() -> TempDir {
    let folder =
        folder(&[("assets/sky.ktx2", &Vec::from(Ktx2::numbered(512, 0))), ("assets/levels/1/notes.txt", b"hello")]);
    let crates = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")).unwrap().map(|it| it.unwrap().path());
    let is_of_crates = |name: &str| name.starts_with("crate") || name == "floor.png";
    for file in crates.filter(|file| is_of_crates(file.file_name().unwrap().to_str().unwrap())) {
        fs::copy(&file, folder.path().join("assets/levels/1").join(file.file_name().unwrap())).unwrap();
    }
    ids(folder.path(), "assign assets");
    resident(folder.path(), "manifest build assets --out out/game.json").exits(0);
    folder
}

fn open(game: &Path, config: Config) -> Resources {
    let gpu = Gpu::noop();
    let manifest = Manifest::read(game.join("out/game.json")).unwrap();
    Resources::new(&gpu.device, &gpu.queue, Dir::new(manifest.base()), config.manifest(manifest)).unwrap()
}

#[test]
fn a_group_knows_its_size_from_the_start_and_loads_each_file_once() {
    let game = game();
    let resources = open(game.path(), config(64).workers(0));
    let manifest = resources.manifest();
    let level = resources.load_group("levels/1").unwrap();
    let model = manifest.get("levels/1/crates.gltf").unwrap();
    assert_eq!(
        (model.asset_type.as_str(), model.dependencies.len(), &model.groups[..]),
        ("model", 8, &["levels".into(), "levels/1".into()][..])
    );
    assert_eq!(resources.key_of(model.id.unwrap()).as_ref(), Some(&model.key));
    let files = fs::read_dir(game.path().join("assets/levels/1")).unwrap().map(|it| it.unwrap().path());
    let size: u64 = files.filter(|it| it.extension().unwrap() != "id").map(|it| it.metadata().unwrap().len()).sum();
    assert_eq!(
        (level.progress().total, level.progress().total_bytes.get(), resources.counters().read_bytes.get()),
        (2, size, 0)
    );

    let mut shares = vec![0.0];
    assert!(resources.wait_until(PATIENCE, || {
        shares.push(level.progress().by_bytes());
        level.progress().is_finished()
    }));
    assert!(
        shares.is_sorted()
            && shares.iter().any(|share| (0.05..0.95).contains(share))
            && resources.failures().is_empty()
    );
    assert_eq!(resources.explain_key("levels/1/floor.png").len(), 1);
    assert_eq!(resources.load_group("levels/2").unwrap_err().to_string(), "the manifest has no group `levels/2`");
}

#[test]
fn check_names_each_file_that_is_missing_or_differs_and_loading_refuses_it() {
    let game = game();
    let root = game.path();
    let sky = game.path().join("assets/sky.ktx2");
    resident(root, "manifest check out/game.json").exits(0);
    let mut bytes = fs::read(&sky).unwrap();
    bytes[1_000_000] ^= 1;
    fs::write(&sky, bytes).unwrap();
    fs::write(root.join("assets/levels/1/notes.txt"), "jello").unwrap();
    fs::remove_file(root.join("assets/levels/1/floor.png")).unwrap();
    let failed = resident(root, "manifest check out/game.json --json").exits(1).json()["failed_assets"].clone();
    assert!(failed.as_array().unwrap().iter().map(|it| &it["key"]).eq([
        "levels/1/floor.png",
        "levels/1/notes.txt",
        "sky.ktx2"
    ]));

    let resources = open(root, config(64));
    let tail = resources.stream::<Texture>("sky.ktx2");
    assert!(resources.wait(&tail, PATIENCE).is_ok() && resources.counters().read_bytes.get() < 70_000);
    let error = resources.wait(&resources.load::<Texture>("sky.ktx2"), PATIENCE);
    assert_eq!(
        resources.failures()[0].to_string(),
        "sky.ktx2: its bytes from 983040 on do not have the hash that the manifest says",
        "{error:?}"
    );
    for (config, is_ok) in
        [(config(8), false), (Config::development(resident::Budget::device(resident::Bytes::mib(8))), true)]
    {
        let resources = open(root, config);
        assert_eq!(resources.wait(&resources.load::<String>("levels/1/notes.txt"), PATIENCE).is_ok(), is_ok);
    }
}

#[test]
fn building_again_keeps_what_was_edited_and_follows_a_move() {
    let game = game();
    let root = game.path();
    let file = game.path().join("out/game.json");
    let mut json: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let sky = json["assets"].as_array_mut().unwrap().last_mut().unwrap();
    sky["priority"] = json!("high");
    sky["groups"] = json!(["boot"]);
    fs::write(&file, serde_json::to_string_pretty(&json).unwrap()).unwrap();
    ids(root, "move assets/sky.ktx2 assets/skies/");
    resident(root, "manifest build assets --out out/game.json --base https://example.com/a").exits(0);
    let manifest = Manifest::read(&file).unwrap();
    let sky = manifest.get("skies/sky.ktx2").unwrap();
    assert_eq!(
        (sky.priority, sky.groups.join(" ").as_str(), manifest.base()),
        (Priority::High, "skies boot", "https://example.com/a")
    );
    resident(root, "manifest check out/game.json").exits(1).complains("--root");
    resident(root, "manifest check out/game.json --root assets").exits(0);
    resident(root, "manifest build assets --out assets/levels/1/notes.txt").exits(1).complains("not overwritten");
}

/// Files of version 1 must open in every later release.
#[test]
fn version_1_stays_readable_and_a_bad_manifest_says_what_is_wrong() {
    const ID: &str = "0b5e8a52-7c1d-4f0e-9a33-5d2f6c7b8e90";
    // BLAKE3's published hash of the 102,400 bytes that count from 0 to 250 and round again.
    const HASH: &str = "blake3:bc3e3d41a1146b069abffad3c0d44860cf664390afce4d9661f7902e7943e085";
    let text = format!(
        r#"{{"version": 1, "base": "assets", "assets": [
        {{"key": "data", "id": "{ID}", "type": "bytes", "size": 102400, "hash": "{HASH}", "priority": "low", "groups": ["all"]}},
        {{"key": "level", "type": "script", "dependencies": ["other"], "priority": "urgent", "groups": ["all"]}}]}}"#
    );
    let manifest = Manifest::parse(text.as_str()).unwrap();
    assert_eq!(Manifest::parse(manifest.to_json()).as_ref(), Ok(&manifest));
    for (last, is_ok) in [(242, true), (0, false)] {
        let rig = Rig::new(
            &Gpu::noop(),
            config(8).concurrent_loads(1).manifest(manifest.clone()).asset_type::<Script>("script"),
        );
        rig.files.put("data", (0..102_399).map(|it| (it % 251) as u8).chain([last]).collect::<Vec<_>>());
        rig.files.put("level", "");
        assert_eq!(rig.resources.load_group("all").unwrap().wait(PATIENCE).is_ok(), is_ok);
        assert_eq!(rig.files.order(), ["level", "data"]);
    }
    for (from, to, cause) in [
        ("\"version\": 1", "\"version\": 2", "the manifest is of version 2"),
        ("\"level\"", "\"./data\"", "data is listed twice"),
        ("\"type\": \"script\"", &format!("\"type\": \"script\", \"id\": \"{ID}\""), "data and level have the same id"),
        ("blake3:", "md5:", "data: its hash is not"),
        ("\"low\"", "\"lowest\"", "at assets[0].priority"),
    ] {
        let error = Manifest::parse(text.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let sidecar = format!(r#"{{"version": 1, "id": "{ID}", "parts": []}}"#);
    assert_eq!(ids(folder(&[("a", b""), ("a.id", sidecar.as_bytes())]).path(), "check .")["a"], ID);
}

#[test]
fn a_reference_loads_on_request_follows_its_id_and_is_saved_as_it_was_read() {
    let [known, unknown] = [1, 2].map(|it| Id::from_entropy([it; 16]));
    let manifest = |key: &str| {
        let mut builder = ManifestBuilder::new("");
        let mut entry = ManifestEntry::new(key, "text");
        entry.id = Some(known);
        builder.add(entry);
        builder.finish().unwrap()
    };
    let rig = Rig::new(&Gpu::noop(), config(8).manifest(manifest("old")));
    ["old", "new"].iter().for_each(|&name| rig.files.put(name, name));
    let saved = json!([known, unknown, ".\\old", "gone/../Nowhere.txt"]);
    let mut references: Vec<AssetRef<String>> = serde_json::from_value(saved.clone()).unwrap();
    assert!(references.iter().all(|it| it.handle().is_null()) && rig.resources.counters().misses == 0);
    let mut texts = || {
        let handles: Vec<_> = references.iter_mut().map(|it| it.load(&rig.resources).unwrap_or_default()).collect();
        let frame = rig.settle(&[]);
        handles.iter().map(|handle| frame.get(handle).map_or("-", String::as_str)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!([texts(), texts()], ["old - old -"; 2]);
    rig.resources.set_manifest(manifest("new"));
    assert_eq!((texts().as_str(), rig.resources.counters().misses), ("new - old -", 3));
    assert_eq!(serde_json::to_value(&references).unwrap(), saved);
    let named_like_an_id = serde_json::to_value(AssetRef::<String>::by_key(known.to_string())).unwrap();
    assert_eq!(serde_json::from_value::<AssetRef<String>>(named_like_an_id).unwrap().id(), None);
}

#[test]
fn writers_of_one_manifest_take_turns_and_write_what_was_read() {
    let game = game();
    let file = game.path().join("out/game.json");
    let manifest = Manifest::read(&file).unwrap();
    let before = fs::read(&file).unwrap();
    let write = || {
        for _ in 0..25 {
            manifest.write(&file).unwrap();
            assert_eq!(Manifest::read(&file).unwrap().entries().len(), manifest.entries().len());
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(write))));
    assert!(fs::read(&file).unwrap() == before);
    assert_eq!(fs::read_dir(game.path().join("out")).unwrap().count(), 1);
}

#[test]
fn a_number_under_a_foreign_key_is_saved_to_the_last_digit() {
    let text = r#"{"version": 1, "assets": [], "scale": 2.4888888888888893e+106}"#;
    let saved = resident::Manifest::parse(text).unwrap().to_json();
    assert!(saved.contains("2.4888888888888893e+106"), "{saved}");
}
