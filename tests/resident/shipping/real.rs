//! Shipping, on Bistro and with images of full size.

use resident::{Budget, Bytes, Config, DerivedCache, Dir, Http, View};
use serde_json::Value;

use super::decoding::most_decodes;
use super::progress::load_level;
use crate::corpus::street::bistro;
use crate::support::encode::encode;
use crate::support::nginx::Nginx;
use crate::support::{Gpu, Rig, Workshop, config};

fn scene() -> String {
    let mut names = std::fs::read_dir(bistro()).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    names.find(|name| name.ends_with(".gltf")).unwrap()
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_the_bar_of_bistro_rises_steadily_from_a_folder_and_a_server() {
    let street =
        View::perspective([-35.0, 1.7, -2.0], [-20.0, 2.0, 0.0], [0.0, 1.0, 0.0], 60f32.to_radians(), [1920, 1080]);
    let config = || Config::new(Budget::device(Bytes::mib(512)));
    let gpu = Gpu::new();
    load_level(&Rig::over(&gpu, Dir::new(bistro()), config()), &scene(), street);
    let server = Nginx::serve(&bistro());
    let readings = load_level(&Rig::over(&gpu, Http::new(&server.url("")).unwrap(), config()), &scene(), street);
    let of_served = readings.last().unwrap().total_bytes.get() as f64 / server.take_bytes() as f64;
    println!("{of_served:.3} of what the server has sent");
    assert!((0.9..=1.1).contains(&of_served));
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_forty_2k_jpegs_are_decoded_twice_at_most_and_once_with_a_derived_cache() {
    let workshop = Workshop::new();
    let picture = image::DynamicImage::from(crate::packs::picture(2048, 2048, 1, |_| 255)).into_rgb8();
    let file = encode(picture, image::ImageFormat::Jpeg);
    assert!(most_decodes(config(512), &file, 5) <= 2);
    let cache = DerivedCache::new(workshop.path("cache"), Bytes::gib(2));
    assert_eq!(most_decodes(config(512).derived_cache(cache), &file, 5), 1);
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_a_patch_for_one_factor_of_bistro_is_small() {
    let workshop = Workshop::new();
    let copy = std::process::Command::new("cp")
        .arg("-r")
        .arg("--no-preserve=mode")
        .arg(bistro().join("."))
        .arg(workshop.path("assets"))
        .status();
    assert!(copy.unwrap().success());
    let text = String::from_utf8(workshop.bytes(&format!("assets/{}", scene()))).unwrap();
    let mut json: Value = serde_json::from_str(&text).unwrap();
    workshop.put(&scene(), json.to_string()).run("cook assets --out base.pack").exits(0);
    json["materials"][0]["pbrMetallicRoughness"]["roughnessFactor"] = 0.123.into();
    workshop.put(&scene(), json.to_string()).run("cook assets --out patch.pack --patch-against base.pack").exits(0);
    let len = workshop.bytes("patch.pack").len();
    println!("the patch has {len} bytes");
    assert!(len < 1 << 20);
    workshop.run("fly base.pack --layer patch.pack --frames 2 --no-draw").exits(0);
}
