//! Assets of one file whose settings give the same texture.

use resident::{Asset, Bytes, Domain, Frame, Handle, IDENTITY, Model, Role, Sampler, Texture, TextureSettings};
use serde_json::json;

use super::samplers::{LINEAR, base_colors, samples_only_the_finest};
use super::{each_way, grass, plain_gpu, unlit};
use crate::packs::photo;
use crate::support::encode::{Ktx2, RGBA8};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config, each_rig, facing};

/// Two squares. The second, which is at the origin, has a sampler without mips.
fn two_samplers(image: impl Fn(&mut Gltf) -> serde_json::Value) -> Gltf {
    let mut model = Gltf::new();
    let image = image(&mut model);
    let first = model.texture(image);
    let sampler = model.add("samplers", json!({"minFilter": LINEAR}));
    let second = model.add("textures", json!({"source": 0, "sampler": sampler}));
    model.show_square(unlit(first, "OPAQUE"), [0.0, 0.0, 9000.0]);
    model.show_square(unlit(json!({"index": second}), "OPAQUE"), [0.0; 3]);
    model
}

fn two_cutoffs(uri: &str) -> Gltf {
    let mut model = Gltf::new();
    let texture = model.texture(json!({"uri": uri}));
    for cutoff in [0.3, 0.6] {
        let mut material = unlit(texture.clone(), "MASK");
        material["alphaCutoff"] = json!(cutoff);
        model.show_square(material, [0.0; 3]);
    }
    model
}

fn are_one(frame: &Frame, textures: &[Handle<Texture>]) -> bool {
    let [first, second] = [0, 1].map(|index| frame.texture(textures[index]));
    !first.presence().is_fallback() && first.texture() == second.texture()
}

#[test]
fn two_samplers_have_one_texture_which_streams_for_either() {
    let workshop = Workshop::new();
    workshop.put("a.ktx2", Ktx2::noise(RGBA8, 512, 512)).put("a.glb", two_samplers(|_| json!({"uri": "a.ktx2"})));
    workshop.put(
        "embedded.glb",
        two_samplers(|model| json!({"bufferView": model.view(&Ktx2::noise(RGBA8, 512, 512).bytes())})),
    );
    each_way(&workshop, &plain_gpu(), |rig| {
        for name in ["a.glb", "embedded.glb"] {
            let model: Asset<Model> = rig.resources.stream(name);
            let textures = base_colors(rig, &model);
            let _placement = rig.resources.place(&model, IDENTITY);
            let frame = rig.settle(&[facing(20.0)]);
            assert!(are_one(&frame, &textures) && frame.texture(textures[0]).texture().width() == 512);
            assert_eq!([0, 1].map(|index| samples_only_the_finest(rig, textures[index])), [false, true]);
        }
    });
}

#[test]
fn two_cutoffs_have_one_texture_where_they_change_nothing() {
    let workshop = Workshop::new();
    workshop.put("opaque.png", photo(128, 1)).put("stored.ktx2", Ktx2::numbered(128, 1)).put("grass.png", grass());
    let cases = [("opaque.png", true), ("stored.ktx2", true), ("grass.png", false)];
    for (name, _) in cases {
        workshop.put(&format!("{name}.glb"), two_cutoffs(name));
    }
    each_way(&workshop, &plain_gpu(), |rig| {
        for (name, expected) in cases {
            let model: Asset<Model> = rig.resources.load(format!("{name}.glb"));
            assert_eq!(are_one(&rig.ready(&model), &base_colors(rig, &model)), expected, "{name}");
        }
    });
}

fn pair(rig: &Rig) -> [Asset<Texture>; 2] {
    rig.files.put("a.ktx2", Ktx2::numbered(256, 1));
    let with = |uses_mips| TextureSettings::new(Role::Any).sampler(Sampler::default().mips(uses_mips));
    [true, false].map(|uses_mips| rig.resources.load_with("a.ktx2", with(uses_mips)))
}

fn tag(rig: &Rig, frame: &Frame, texture: impl Into<Handle<Texture>>) -> Option<u8> {
    let texture = frame.texture(texture);
    (!texture.presence().is_fallback()).then(|| rig.gpu.level(texture.texture(), 0)[1])
}

#[test]
fn the_second_outlives_the_first_and_follows_its_file() {
    each_rig(config(8), |rig| {
        let [first, second] = pair(rig);
        drop(rig.ready(&second));
        let lease = rig.resources.lease(&second).unwrap();
        drop(first);
        drop(rig.settle(&[]));
        assert!(rig.resources.usage().domain(Domain::Textures).total() < Bytes::kib(600));
        rig.files.put("a.ktx2", Ktx2::numbered(256, 2));
        rig.resources.reload("a.ktx2");
        let frame = rig.until(&[], |frame| tag(rig, frame, &second).unwrap() == 2);
        assert_eq!(tag(rig, &frame, lease.handle_of(&second)), Some(1));
    });
}

#[test]
fn both_fail_and_recover_together() {
    each_rig(config(8), |rig| {
        rig.files.fail("a.ktx2", std::io::ErrorKind::PermissionDenied, 2);
        let both = pair(rig);
        assert!(both.iter().all(|asset| rig.resources.wait(asset, PATIENCE).is_err()));
        rig.resources.retry_all();
        drop(rig.until(&[], |frame| both.iter().all(|asset| tag(rig, frame, asset) == Some(1))));
    });
}

#[test]
fn both_come_back_on_another_device() {
    let mut rig = Rig::new(&Gpu::new(), config(8));
    let both = pair(&rig);
    drop(rig.ready(&both[1]));
    crate::device_loss::change_device(&mut rig, Gpu::new());
    let frame = rig.until(&[], |frame| both.iter().all(|asset| tag(&rig, frame, asset) == Some(1)));
    assert!(are_one(&frame, &both.each_ref().map(Asset::handle)));
}

#[test]
fn an_update_of_one_leaves_the_other_as_its_file_is() {
    each_rig(config(8), |rig| {
        for updated in [0, 1] {
            let both = pair(rig);
            drop(rig.ready(&both[1]));
            rig.resources
                .update(&both[updated], resident::TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [9; 4]));
            let frame = rig.until(&[], |frame| {
                assert_eq!(tag(rig, frame, &both[1 - updated]), Some(1));
                tag(rig, frame, &both[updated]) == Some(9)
            });
            drop(frame);
            assert_eq!(tag(rig, &rig.settle(&[]), &both[1 - updated]), Some(1));
            drop(both);
            drop(rig.settle(&[]));
        }
    });
}

#[test]
fn a_replay_counts_the_texture_once() {
    let workshop = Workshop::new();
    workshop.put("a.ktx2", Ktx2::numbered(1024, 1)).put("a.glb", two_samplers(|_| json!({"uri": "a.ktx2"})));
    let keys = [0.0, 0.5].map(|seconds| json!({"seconds": seconds, "eye": [0, 0, 30], "target": [0, 0, 0]}));
    workshop.put("path.json", json!({"keys": keys}).to_string());
    let flight = "fly assets/a.glb --path assets/path.json --no-draw --json --trace a.trace";
    let flown = workshop.run(flight).exits(0).json();
    let replayed = workshop.run("replay a.trace --json --policy age-cost").exits(0).json();
    for report in [flown, replayed] {
        assert!((5 << 20..6 << 20).contains(&report["read_bytes"].as_u64().unwrap()), "{report}");
    }
}
