//! Patches, loose files over a pack, products, and what a pack says of itself.

use std::sync::Arc;

use pollster::block_on;
use resident::{Dir, ErrorKind, Layers, Manifest, Model, Priority, Texture};
use serde_json::json;

use super::{photo, whole};
use crate::support::encode::noise;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config};

fn game() -> Workshop {
    let workshop = Workshop::new();
    workshop.put("town/a.glb", Gltf::squares([("../Wall.PNG", [0.0; 3])])).put("wall.png", photo(512, 1));
    workshop.put("cave/rock.png", photo(256, 2)).put("cave/music.dat", noise(200_000, 3)).put("old.txt", "old");
    workshop
}

#[test]
fn a_patch_has_only_what_changed_and_with_its_base_is_the_new_game() {
    let workshop = game();
    workshop.run("cook assets --out base.pack").exits(0);
    std::fs::remove_file(workshop.put("cave/rock.png", photo(256, 4)).put("new.txt", "new").path("assets/old.txt"))
        .unwrap();
    workshop.run("cook assets --out full.pack").exits(0);
    let report = workshop.run("cook assets --out 1.pack --patch-against base.pack --json").exits(0).json();
    assert_eq!([&report["written"], &report["deleted"]], [2, 1]);
    assert_eq!(workshop.keys("1.pack"), ["cave/rock.png", "new.txt", "old.txt"]);
    let foreseen = workshop.run("inspect full.pack --patch-against base.pack --json").exits(0).json();
    let patch = workshop.run("inspect 1.pack --json").exits(0).json();
    let payload = patch["pack_bytes"].as_u64().unwrap() - patch["index_bytes"].as_u64().unwrap();
    assert_eq!(foreseen["patch"], json!({"changed": 2, "deleted": 1, "stored_bytes": payload}));

    let layers = Layers::new().with(workshop.open("base.pack")).with(Layers::new().with(workshop.open("1.pack")));
    for key in workshop.keys("full.pack") {
        assert!(whole(&layers, &key).unwrap() == whole(&workshop.open("full.pack"), &key).unwrap(), "{key}");
    }
    assert_eq!(whole(&layers, "old.txt").unwrap_err().to_string(), "1.pack deletes it");
    assert_eq!(whole(&layers, "OLD.txt").unwrap_err().kind(), std::io::ErrorKind::NotFound);
    let [base, full] = ["base.pack", "full.pack"].map(|name| block_on(workshop.open(name).manifest()).unwrap());
    assert_eq!(block_on(workshop.open("1.pack").manifest_over(&base)).unwrap(), full);

    workshop
        .put("old.txt", "old")
        .run("cook assets --out 2.pack --patch-against base.pack --patch-against 1.pack")
        .exits(0);
    assert_eq!(workshop.keys("2.pack"), ["old.txt"]);
    workshop.run("check base.pack --layer 2.pack").exits(1).says("2.pack is a patch for another pack than base.pack");
    workshop
        .run("cook assets --out ./base.pack --patch-against base.pack")
        .exits(1)
        .complains("cannot replace its base");
    workshop.run("verify 1.pack").exits(0);

    std::fs::remove_file(workshop.put("OLD.txt", "renamed").path("assets/old.txt")).unwrap();
    workshop.run("cook assets --out 3.pack --patch-against base.pack").exits(0);
    let layers = Layers::new().with(workshop.open("base.pack")).with(workshop.open("3.pack"));
    assert!(["old.txt", "OLD.txt", "Old.txt"].iter().all(|key| whole(&layers, key).unwrap() == b"renamed"));
}

#[test]
fn explain_names_the_layer_the_source_file_and_the_settings() {
    let workshop = game();
    let mods = Workshop::new();
    workshop.cook("base.pack", |it| it);
    workshop.put("wall.png", photo(128, 5)).cook("patch.pack", |it| it.patch_against(workshop.open("base.pack")));
    mods.put("cave/rock.png", photo(8, 6));
    let source = Layers::new()
        .with(workshop.open("base.pack"))
        .with(workshop.open("patch.pack"))
        .with(Dir::new(mods.path("assets")));
    let rig = Rig::over(&Gpu::noop(), source, config(64));
    let model = rig.resources.load::<Model>("town/a.glb");
    let rock = rig.resources.load::<Texture>("cave/rock.png");
    drop(rig.ready(&model));
    assert_eq!(rig.ready(&rock).texture(&rock).info().size.width, 8);
    let layer = |key: &str| rig.resources.explain_key(key)[0].provenance.clone().unwrap().layer;
    let folder = mods.path("assets").display().to_string();
    assert_eq!(["town/a.glb", "town/a.glb#mesh/0/0", "cave/rock.png"].map(layer), ["base.pack", "base.pack", &folder]);
    let wall = rig.resources.explain_key("Wall.PNG")[0].to_string();
    assert!(wall.contains("; from patch.pack, cooked from wall.png (bc: Bc7RgbaUnorm 128x128 as color);"), "{wall}");
}

#[test]
fn products_come_from_lists_and_manifests_and_keep_their_ids_and_groups() {
    let workshop = game();
    let rules = "rule = [{match = '*.glb', ships_with = 'old.txt'}, {match = '*.psd', exclude = true}]";
    workshop.put("resident.toml", rules).put("cave/rock.psd", "8BPS").run("id assign assets").exits(0);
    std::fs::write(workshop.path("town.txt"), "\u{FEFF}# The town\r\n\r\n town\\A.glb#mesh/0 \r\n").unwrap();
    workshop.run("cook assets --out town.pack --only town.txt").exits(0);
    assert_eq!(workshop.keys("town.pack"), ["old.txt", "town/a.glb", "wall.png"]);
    std::fs::write(workshop.path("typo.txt"), "town/b.glb").unwrap();
    workshop
        .run("cook assets --out town.pack --only typo.txt")
        .exits(1)
        .complains("town/b.glb: no such file in assets");

    workshop.run("manifest build assets --out all.json").exits(0);
    let mut cave: serde_json::Value = serde_json::from_slice(&workshop.bytes("all.json")).unwrap();
    cave["assets"].as_array_mut().unwrap().retain(|entry| entry["groups"] == json!(["cave"]));
    cave["assets"][0]["priority"] = json!("high");
    std::fs::write(workshop.path("cave.json"), cave.to_string()).unwrap();
    workshop.run("cook assets --out cave.pack --only cave.json").exits(0);
    assert_eq!(workshop.keys("cave.pack"), ["cave/music.dat", "cave/rock.png"]);
    assert_eq!(workshop.run("inspect cave.json --json").exits(0).json()["assets"], cave["assets"]);

    let loose = Manifest::read(workshop.path("all.json")).unwrap();
    let pack = Arc::new(workshop.open("cave.pack"));
    let own = block_on(pack.manifest()).unwrap();
    let town = block_on(workshop.open("town.pack").manifest()).unwrap();
    assert_eq!(own.get("cave/music.dat").unwrap().priority, Priority::High);
    assert!(
        town.entries().len() > 4
            && town.entries().iter().all(|it| loose.resolve(it.id.unwrap()).unwrap().key == it.key)
    );
    for manifest in [own, Manifest::read(workshop.path("cave.json")).unwrap()] {
        let rig = Rig::over(&Gpu::noop(), pack.clone(), config(64).manifest(manifest));
        let scope = rig.resources.load_group("cave").unwrap();
        assert!(
            scope.wait(PATIENCE).is_ok()
                || rig.resources.failures().iter().all(|it| it.key().unwrap().path() == "cave/rock.psd")
        );
        assert!(rig.resources.explain_key("cave/rock.png")[0].device_bytes.get() > 80_000);
    }
    workshop.put("cave/rock.png", photo(256, 9)).cook("cave.pack", |it| it);
    let rig = Rig::over(&Gpu::noop(), workshop.open("cave.pack"), config(64).manifest(loose));
    let error = rig.resources.wait(&rig.resources.load::<Texture>("cave/rock.png"), PATIENCE).unwrap_err();
    assert_eq!(
        (error.kind(), error.reason()),
        (ErrorKind::Invalid, "it was cooked from another file than the manifest says")
    );
}

#[test]
fn equal_content_is_stored_once_and_inspect_says_where_each_byte_is() {
    let workshop = game();
    let before = workshop.cook("a.pack", |it| it).pack_bytes.unwrap().get();
    workshop.put("twin.png", photo(256, 2)).put("twin.dat", noise(200_000, 3));
    assert!(workshop.cook("a.pack", |it| it).pack_bytes.unwrap().get() < before + 1000);
    let dump = workshop.run("inspect a.pack --json").exits(0).json();
    assert!(dump["shared_bytes"].as_u64().unwrap() > 280_000 && dump["duplicated_bytes"] == 0, "{dump}");
    let by_type = dump["types"].as_array().unwrap().iter().map(|it| it["stored_bytes"].as_u64().unwrap());
    assert_eq!(by_type.sum::<u64>() + dump["index_bytes"].as_u64().unwrap(), workshop.bytes("a.pack").len() as u64);
    let chunk = &workshop.run("inspect a.pack:twin.dat --json").exits(0).json()["chunks"][0];
    assert_eq!(workshop.bytes("a.pack")[chunk["offset"].as_u64().unwrap() as usize..][..99], noise(200_000, 3)[..99]);

    let mut blind = std::process::Command::new(env!("CARGO_BIN_EXE_resident"));
    blind.current_dir(workshop.path("")).env("WGPU_ADAPTER_NAME", "none such").args(["inspect", "a.pack:wall.png"]);
    let text = String::from_utf8(blind.output().unwrap().stdout).unwrap();
    assert!(text.contains("512x512 D2 Bc7RgbaUnormSrgb, 10 levels") && text.contains("full         level 0"), "{text}");
    assert_eq!(workshop.run("inspect assets/town/a.glb --json").exits(0).json()["triangles"], 2);
    workshop.run("inspect a.pack:none.png").exits(1).complains("none.png: no such file in a.pack");
    workshop.run("verify assets/wall.png").exits(1).complains("wall.png: the file is a PNG image, not a pack");
}

#[test]
fn a_patch_on_another_base_is_an_error() {
    use resident::{Layers, Memory, Resources};
    let workshop = Workshop::new();
    workshop.put("a.txt", "old").cook("base.pack", |it| it);
    workshop.put("a.txt", "other").cook("other.pack", |it| it);
    workshop.put("a.txt", "first").cook("first.pack", |it| it.patch_against(workshop.open("base.pack")));
    workshop.put("a.txt", "rival").cook("rival.pack", |it| it.patch_against(workshop.open("base.pack")));
    let gpu = Gpu::noop();
    for (names, is_sound) in [
        (&["base", "first"][..], true),
        (&["base", "other", "first"], true),
        (&["first"], true),
        (&["other", "first"], false),
        (&["first", "base"], false),
        (&["base", "first", "rival"], false),
    ] {
        let packs = || names.iter().map(|name| workshop.open(&format!("{name}.pack")));
        let manifest = packs().try_fold(Default::default(), |below, it| pollster::block_on(it.manifest_over(&below)));
        let layers = packs().fold(Layers::new().with(Memory::new()), Layers::with);
        let resources = Resources::new(&gpu.device, &gpu.queue, std::sync::Arc::new(layers), crate::support::config(8));
        for error in [manifest.err(), resources.err()] {
            assert_eq!(error.is_none(), is_sound, "{names:?}: {error:?}");
            assert!(error.is_none_or(|it| it.to_string().contains(".pack is a patch for")));
        }
    }
    workshop.run("check other.pack:a.txt --layer first.pack").exits(1).says("first.pack is a patch for");
}
