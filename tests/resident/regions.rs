//! A street of ten blocks, each 100 long, of which the budget holds a few.

use resident::{AudioClip, Bounds, Budget, Bytes, Config, Frame, Model, Region, Request, Texture, View};
use serde_json::json;

use crate::other_types::wav;
use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Clock, Files, Gpu, PATIENCE, Rig, SlowDisk, Workshop, config};

/// Eight tails, and one that all blocks share.
fn write_block(block: usize, put: impl Fn(&str, Vec<u8>)) {
    let names: Vec<_> = (0..8).map(|at| format!("{block}-{at}.ktx2")).chain(["shared.ktx2".into()]).collect();
    for name in names.iter() {
        put(name, Ktx2::numbered(256, 0).into());
    }
    put(
        &format!("{block}.glb"),
        Gltf::squares(names.iter().zip((0..).map(|at| [10.0 * at as f32 + 5.0, 0.0, 0.0]))).into(),
    );
    put(&format!("{block}.wav"), wav(&[7; 2000]));
}

fn street(files: &Files) -> Vec<Region> {
    files.put("sky.ktx2", Ktx2::numbered(64, 0));
    files.put("sign.ktx2", Ktx2::numbered(64, 0));
    let block = |block: usize| {
        write_block(block, |name, bytes| files.put(name, bytes));
        let x = 100.0 * block as f32;
        let region = Region::new(block.to_string())
            .bounds(Bounds::new([x, -1.0, -9.0], [x + 100.0, 1.0, 9.0]), 20.0)
            .earshot(0.0);
        let region =
            region.model(format!("{block}.glb"), glam::Mat4::from_translation([x, 0.0, 0.0].into()).to_cols_array_2d());
        (block == 3)
            .then_some("signs")
            .into_iter()
            .fold(region.sound::<AudioClip>(format!("{block}.wav")), Region::needs)
    };
    let others =
        [Region::new("signs").asset::<Texture>("sign.ktx2"), Region::new("sky").global().asset::<Texture>("sky.ktx2")];
    (0..10).map(block).chain(others).collect()
}

fn at(x: f32) -> View {
    View::perspective([x, 0.0, 3.0], [x, 0.0, 0.0], [0.0, 1.0, 0.0], 1.5, [512; 2])
}

#[test]
fn regions_come_with_what_they_need_and_go_later_than_they_came() {
    let rig = Rig::new(&Gpu::new(), config(1).lead(false).workers(0));
    let regions = rig.resources.regions(street(&rig.files)).unwrap();
    let held = |x: f32| {
        drop(rig.settle(&[at(x)]));
        regions.held().join(" ")
    };
    // They are needed from 20 away, taken from 28.75, and released from 37.5.
    let expected = ["0 sky", "0 sky", "0 1 sky", "0 1 sky", "0 sky", "2 3 signs sky"];
    assert_eq!([50.0, 70.0, 72.0, 63.0, 62.0, 290.0].map(held), expected);
    let frame = rig.settle(&[at(305.0)]);
    let models = regions.models();
    assert_eq!(models.iter().map(|(_, place)| place[3][0]).collect::<Vec<_>>(), [200.0, 300.0]);
    let texture = frame.get(models[1].0).unwrap().materials()[0].base_color.texture;
    assert_eq!((frame.texture(texture).finest_level().get(), frame.coverage().ratio()), (0, 1.0));
    assert!(rig.resources.explain(models[1].0).to_string().contains("the scope `3`"));

    rig.resources.shift_origin([300.0, 0.0, 0.0]);
    assert_eq!((held(5.0), regions.models()[1].1[3][0]), ("2 3 signs sky".into(), 0.0));
    drop((frame, regions));
    rig.finish();
}

#[test]
fn sounds_follow_the_listener() {
    let rig = Rig::new(&Gpu::new(), config(1).lead(false).workers(0));
    let _regions = rig.resources.regions(street(&rig.files)).unwrap();
    let heard = || {
        drop(rig.settle(&[at(80.0)]));
        (0..10).filter(|block| rig.resources.find::<AudioClip>(format!("{block}.wav")).is_some()).collect::<Vec<_>>()
    };
    assert_eq!(heard(), [0]);
    rig.resources.set_listener(Some([750.0, 0.0, 0.0]));
    assert_eq!((heard(), rig.resources.find::<Model>(Request::new("7.glb"))), (vec![7], None));
}

#[test]
fn lead_brings_them_in_time_for_a_fast_camera_in_a_budget_that_cannot_hold_all_tails() {
    let fallback_frames = |lead: bool| {
        let files = Files::default();
        let clock = Clock::default();
        let street = street(&files);
        let disk = SlowDisk::new(&files, &clock, 1e6);
        let rig = Rig::over(&Gpu::new(), disk, clock.drive(Config::new(Budget::device(Bytes::mib(1))).lead(lead)));
        let _regions = rig.resources.regions(street).unwrap();
        let frame = |x: f32| {
            clock.advance(16);
            rig.gpu.wait();
            rig.resources.begin_frame(&[View::perspective([x, 0.0, 9.0], [x, 0.0, 0.0], [0.0, 1.0, 0.0], 2.0, [64; 2])])
        };
        for _ in 0..100 {
            drop(frame(5.0));
        }
        let count = (0..400).filter(|&step| frame(5.0 + 2.4 * step as f32).coverage().has_fallbacks()).count();
        assert_eq!(rig.resources.failures(), []);
        count
    };
    assert!(fallback_frames(true) == 0 && fallback_frames(false) > 9);
}

#[test]
fn a_prefetched_view_is_whole_in_its_first_frame() {
    let rig = Rig::new(&Gpu::new(), config(2));
    let _regions = rig.resources.regions(street(&rig.files)).unwrap();
    drop(rig.settle(&[at(5.0)]));
    rig.files.hold();
    let prefetch = rig.resources.prefetch_view(at(805.0));
    for _ in 0..5 {
        assert!(!prefetch.is_ready() && rig.resources.begin_frame(&[at(5.0)]).coverage().ratio() == 1.0);
    }
    rig.files.release();
    drop(rig.until(&[at(5.0)], |_| prefetch.is_ready()));
    rig.files.hold();
    let frame: Frame = rig.resources.begin_frame(&[at(805.0).cut(true)]);
    assert_eq!([frame.coverage().ratio(), prefetch.coverage().ratio()], [1.0; 2]);
    assert!(frame.coverage().demand() > Bytes::kib(80), "{:?}", frame.coverage());
    rig.files.release();
}

#[test]
fn a_list_that_makes_no_sense_is_refused() {
    let rig = Rig::new(&Gpu::noop(), config(1));
    let cause = |text: &str| {
        let list = Region::parse_list("world/r.json", &resident::JsonText::new(text));
        list.and_then(|list| rig.resources.regions(list)).unwrap_err().to_string()
    };
    for (text, expected) in [
        (r#"{"regions": [{"name": "a"}, {"name": "a"}]}"#, "two regions are called `a`"),
        (r#"{"regions": [{"name": "a", "needs": ["b"]}]}"#, "`a` needs `b`"),
        (r#"{"regions": [{"name": "a", "bounds": [[0, 0, 0], [1, 1, 1]], "reach": -1}]}"#, "not negative"),
        (
            r#"{"regions": [{"name": "a", "assets": [{"key": "b", "type": "map"}]}]}"#,
            "world/b: its type `map` is unknown",
        ),
        (r#"{"regions": [{"name": "a", "raech": 1}]}"#, "raech"),
        (r#"{"version": 2, "places": []}"#, "world/r.json: it is of version 2"),
    ] {
        assert!(cause(text).contains(expected), "{}", cause(text));
    }
}

#[test]
fn the_occupancy_is_what_a_walk_then_holds() {
    let rig = Rig::new(&Gpu::new(), config(8).lead(false).workers(0));
    let street = street(&rig.files);
    let report = rig.resources.occupancy(&street, 0.0, PATIENCE).unwrap();
    assert_eq!((report.regions.len(), report.crossings.len(), report.over_budget.len()), (11, 9, 0));
    assert!(
        report.regions[3].device_bytes > report.regions[2].device_bytes
            && report.regions[0].host_bytes >= Bytes::new(8000)
    );
    assert!(report.fullest.regions.contains(&"signs".into()) && report.global.regions == ["sky"]);

    let _regions = rig.resources.regions(street).unwrap();
    let held = |x: u32| {
        // It looks away, so that there is no detail.
        drop(rig.settle(&[View::perspective(
            [x as f32, 0.0, 9.0],
            [x as f32, 0.0, 99.0],
            [0.0, 1.0, 0.0],
            0.1,
            [8; 2],
        )]));
        rig.resources.usage().device().resident.get()
    };
    let most = (0..100).map(|step| held(10 * step)).max().unwrap();
    let predicted = report.fullest.device_bytes.get();
    assert!((predicted..predicted + 8192).contains(&most), "{most} were held, and {predicted} predicted");
}

#[test]
fn the_commands_report_on_a_list_and_fly_through_it() {
    let workshop = Workshop::new();
    let block = |block: usize| {
        write_block(block, |name, bytes| _ = workshop.put(name, bytes));
        let x = 100 * block;
        let reach = if block == 5 { 150 } else { 20 };
        let assets = json!([{"key": format!("{block}.glb"), "translation": [x, 0, 0]}, format!("{block}.wav")]);
        json!({"name": format!("block {block}"), "bounds": [[x, -1, -9], [x + 100, 1, 9]], "reach": reach, "assets": assets})
    };
    workshop.put("world.json", json!({"version": 1, "regions": (0..10).map(block).collect::<Vec<_>>()}).to_string());
    let report = workshop.run("occupancy assets/world.json --budget 600KiB --json").exits(1).json();
    let places = report["over_budget"].as_array().unwrap();
    assert!(
        !places.is_empty() && places.iter().all(|it| it["regions"].as_array().unwrap().contains(&"block 5".into())),
        "{report}"
    );
    assert!(workshop.run("occupancy assets/world.json --budget 1MiB").exits(0).stdout.contains("block 4, block 5 at "));

    let key = |seconds: f32, x: f32| json!({"seconds": seconds, "eye": [x, 0.0, 4.0], "target": [x + 5.0, 0.0, 0.0]});
    workshop.put("path.json", json!({"keys": [key(0.0, 50.0), key(4.0, 250.0)]}).to_string());
    workshop.run("cook assets --out a.pack --target lossless").exits(0);
    let fly = |scene: &str| {
        let flight = format!(
            "fly {scene} --path assets/path.json --no-draw --settle --resolution 320x180 --json --screenshot a.png"
        );
        (workshop.run(&flight).exits(0).json(), image::open(workshop.path("a.png")).unwrap().into_rgba8())
    };
    let scenes =
        ["assets/world.json --budget 2MiB", "a.pack:world.json --feedback", "assets/world.json --reference --fps 1"];
    let pictures = scenes.map(fly);
    assert!(pictures.iter().all(|(_, it)| *it == pictures[0].1 && it[(160, 90)] != it[(20, 90)]));
    assert!(pictures[0].0["peak_device_bytes"].as_u64().unwrap() <= 2 << 20);
    crate::replay::assert_predicts(|| {
        let flown = fly(&format!("{} --trace a.trace", scenes[0])).0;
        (workshop.run("replay a.trace --json --policy age-cost").exits(0).json(), flown)
    });
}
