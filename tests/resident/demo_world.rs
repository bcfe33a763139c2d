//! The demo world is a fair test, and the library passes it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use glam::DVec3;
use resident::{Asset, Bytes, Dir, MipLevel, Model, Resources, View};
use serde_json::Value;

use crate::support::{Gpu, PATIENCE, config, psnr, resident};

static WORLD: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("world");
    let _ = std::fs::remove_dir_all(&folder);
    resident(folder.parent().unwrap(), "demo --write world").exits(0);
    folder
});

struct PathKey {
    seconds: f64,
    eye: DVec3,
    target: DVec3,
    cut: bool,
}

fn tour() -> Vec<PathKey> {
    let tour: Value = serde_json::from_slice(&std::fs::read(WORLD.join("tour.json")).unwrap()).unwrap();
    let point = |json: &Value| DVec3::from([0, 1, 2].map(|axis| json[axis].as_f64().unwrap()));
    let key = |json: &Value| PathKey {
        seconds: json["seconds"].as_f64().unwrap(),
        eye: point(&json["eye"]),
        target: point(&json["target"]),
        cut: json["cut"] == true,
    };
    tour["keys"].as_array().unwrap().iter().map(key).collect()
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_its_textures_are_all_different_block_compressed_and_at_most_2048_wide() {
    let mut seen = HashSet::new();
    let mut total = 0;
    for file in std::fs::read_dir(WORLD.join("textures")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        let reader = ktx2::Reader::new(&bytes[..]).unwrap();
        let header = reader.header();
        assert!(format!("{:?}", header.format.unwrap()).starts_with("BC") && header.pixel_width <= 2048);
        assert!(seen.insert(reader.levels().nth(3).unwrap().data.to_vec()), "two textures are alike");
        total += bytes.len();
    }
    assert!((480 << 20..=512 << 20).contains(&total), "{total}");
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_its_tour_never_rests_and_has_turns_a_fast_stretch_and_a_cut() {
    let tour = tour();
    assert!(tour.windows(2).any(|leg| leg[1].cut));
    assert!(tour.windows(2).all(|leg| !leg[1].cut || leg[0].seconds == leg[1].seconds), "it waits for the cut");
    let legs = tour.windows(2).filter(|leg| !leg[1].cut);
    let velocities: Vec<_> = legs.map(|leg| (leg[1].eye - leg[0].eye) / (leg[1].seconds - leg[0].seconds)).collect();
    let mut speeds: Vec<_> = velocities.iter().map(|velocity| velocity.length()).collect();
    speeds.sort_by(f64::total_cmp);
    assert!(speeds[0] > 1.0 && speeds[speeds.len() - 1] > 2.5 * speeds[speeds.len() / 2]);
    let turned: f64 = velocities.windows(2).map(|pair| pair[0].angle_between(pair[1])).sum();
    assert!(turned > std::f64::consts::TAU);
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_its_tour_demands_much() {
    let gpu = Gpu::new();
    let resources = Resources::new(&gpu.device, &gpu.queue, Dir::new(&*WORLD), config(8)).unwrap();
    let world: Asset<Model> = resources.stream("world.gltf");
    let _placed = resources.place(&world, resident::IDENTITY);
    resources.wait(&world, PATIENCE).unwrap();
    let materials = resources.begin_frame(&[]).get(&world).unwrap().materials().to_vec();
    let textures: Vec<_> = materials.iter().flat_map(|it| [it.base_color.texture, it.normal.texture]).collect();

    let mut seen_closely = HashSet::<resident::Handle<_>>::new();
    let mut demands = Vec::new();
    for key in tour() {
        let view =
            View::perspective(key.eye.into(), key.target.into(), [0.0, 1.0, 0.0], 60f32.to_radians(), [1280, 720]);
        drop(resources.begin_frame(&[view.cut(true)]));
        assert!(resources.wait_until(PATIENCE, || !resources.begin_frame(&[view]).coverage().is_provisional()));
        demands.push(resources.begin_frame(&[view]).coverage().demand());
        seen_closely.extend(textures.iter().filter(|&it| resources.demanded_level(it) == Some(MipLevel::FINEST)));
    }
    demands.sort();
    assert!(4 * seen_closely.len() >= textures.len(), "{} of {}", seen_closely.len(), textures.len());
    assert!(demands[demands.len() / 2] > Bytes::mib(12), "{demands:?}");
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_an_eighth_of_it_gives_the_picture_of_all_of_it() {
    let fly = |options: &str, file: &str| {
        let flight = "fly world.gltf --path tour.json --frames 120 --no-draw --json --screenshot";
        let report = resident(&WORLD, &format!("{flight} {file} {options}")).exits(0).json();
        (report, image::open(WORLD.join(file)).unwrap().into_rgba8())
    };
    let (report, streamed) = fly("--budget 64MiB --latency 20ms --throughput 200MiB --settle", "streamed.png");
    let (whole, reference) = fly("--reference", "reference.png");
    assert!(report["peak_device_bytes"].as_u64().unwrap() <= 64 << 20);
    assert!(whole["peak_device_bytes"].as_u64().unwrap() > 480 << 20);
    assert_eq!(report["content_bytes"], whole["content_bytes"]);
    assert_eq!([&report["validation_errors"], &report["leaked_bytes"]], [0, 0]);
    assert!(psnr(&streamed, &reference) >= 40.0);
}

#[test]
#[cfg(unix)]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_over_http_it_moves_as_little_as_from_disk() {
    let workshop = crate::support::Workshop::new();
    workshop.run(&format!("cook {} --out world.pack --cache cache", WORLD.display())).exits(0);
    let nginx = crate::support::nginx::Nginx::serve(&workshop.path(""));
    let flight = format!("--path {} --budget 64MiB --frames 400 --no-draw --json", WORLD.join("tour.json").display());
    let [local, remote] =
        ["world.pack --latency 50ms".into(), nginx.distant_url("world.pack", std::time::Duration::from_millis(50))]
            .map(|it| workshop.run(&format!("fly {it} {flight}")).exits(0).json());
    let served = nginx.take_bytes();
    let pack = workshop.path("world.pack").metadata().unwrap().len();
    println!("{served} of {pack} bytes\n{local}\n{remote}");
    assert!(served * 10 <= local["read_bytes"].as_u64().unwrap() * 12 && remote["fallback_frames"] == 0);
    assert!(remote["first_frame_bytes"].as_u64().unwrap() * 50 < pack);
}
