//! The largest texture size, and giving memory back.

use resident::{Asset, Bytes, Domain, Event, Model, Request, State, Texture};

use crate::support::encode::{BC7, Ktx2};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, each_rig, facing};

fn width(rig: &Rig, texture: &Asset<Texture>) -> u32 {
    rig.settle(&[]).texture(texture).texture().width()
}

#[test]
fn lowering_it_frees_the_memory_within_30_frames_without_a_fallback_or_a_failure() {
    let rig = Rig::new(&Gpu::new(), config(16).workers(0));
    let file = Ktx2::noise(BC7, 2048, 2048);
    rig.files.put("a.ktx2", file.bytes());
    let model = rig.stream::<Model>("a.glb", Gltf::squares([("a.ktx2", [0.0; 3])]));
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    let loaded = rig.load::<Texture>("b.ktx2", file.bytes());
    let streamed = rig.settle(&[facing(2048.0)]).get(&model).unwrap().materials()[0].base_color.texture;
    let allocated = || Bytes::new(rig.gpu.allocated(|name| name.ends_with(".ktx2")));
    assert!(allocated() > Bytes::mib(10));
    let reads = rig.files.reads_of("b.ktx2").len();

    rig.resources.set_max_texture_size(512);
    for number in 0..30 {
        let frame = rig.resources.begin_frame(&[facing(2048.0 + number as f32)]);
        assert!(!frame.coverage().has_fallbacks() && frame.coverage().ratio() == 1.0, "{}", frame.coverage());
        assert!(!frame.texture(&loaded).presence().is_fallback());
        assert_eq!(rig.resources.state(&loaded), State::Ready);
        rig.gpu.wait();
    }
    assert!(allocated() < Bytes::kib(800) && rig.resources.usage().domain(Domain::Textures).total() < Bytes::mib(1));
    let frame = rig.resources.begin_frame(&[facing(2048.0)]);
    for texture in [streamed, loaded.handle()] {
        assert!(rig.gpu.level(frame.texture(texture).texture(), 0) == file.levels[2]);
    }
    assert_eq!(rig.files.reads_of("b.ktx2").len(), reads);
    drop(frame);

    rig.resources.set_max_texture_size(None);
    let frame = rig.settle(&[facing(2048.0)]);
    for texture in [streamed, loaded.handle()] {
        assert!(rig.gpu.level(frame.texture(texture).texture(), 0) == file.levels[0]);
    }
    assert!(!rig.resources.take_events().iter().any(|event| matches!(event, Event::Failed(_))));
}

#[test]
fn a_load_fits_by_it_and_goes_by_its_longer_side_down_to_the_tail() {
    each_rig(config(2).max_texture_size(1024), |rig| {
        let [tall, wide] = [("tall", 256, 4096), ("wide", 1200, 64)]
            .map(|(name, width, height)| rig.load::<Texture>(name, Ktx2::noise(BC7, width, height).bytes()));
        let large = rig.load::<Texture>("large", Ktx2::noise(BC7, 2048, 2048).bytes());
        assert_eq!([&tall, &wide, &large].map(|it| width(rig, it)), [64, 600, 1024]);
        rig.resources.set_max_texture_size(1);
        assert_eq!(width(rig, &large), 64);
        assert!(rig.resources.usage().domain(Domain::Textures).total() < Bytes::kib(400));
    });
}

#[test]
fn a_scope_and_an_asset_have_their_own_in_place_of_the_managers() {
    each_rig(config(64).max_texture_size(256), |rig| {
        let [a, b] = ["a", "b"].map(|name| rig.load::<Texture>(name, Ktx2::noise(BC7, 1024, 1024).bytes()));
        let menu = rig.resources.scope("menu");
        menu.set_max_texture_size(1024);
        menu.add::<Texture>(Request::new("a"));
        rig.resources.set_max_texture_size_of(&b, 128);
        assert_eq!([&a, &b].map(|it| width(rig, it)), [1024, 128]);
        drop(menu);
        rig.resources.set_max_texture_size_of(&b, None);
        assert_eq!([&a, &b].map(|it| width(rig, it)), [256, 256]);
    });
}

#[test]
fn a_raised_mip_bias_gives_memory_back_when_detail_is_trimmed() {
    let rig = Rig::new(&Gpu::new(), config(64).clock(|| std::time::Duration::ZERO));
    rig.files.put("a.ktx2", Ktx2::noise(BC7, 2048, 2048).bytes());
    let model = rig.stream::<Model>("a.glb", Gltf::squares([("a.ktx2", [0.0; 3])]));
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    let width = |bias| {
        let frame = rig.settle(&[facing(1500.0).mip_bias(bias)]);
        frame.texture(frame.get(&model).unwrap().materials()[0].base_color.texture).texture().width()
    };
    assert_eq!([width(0.0), width(2.0)], [2048, 2048]);
    rig.resources.trim_detail();
    assert_eq!(width(2.0), 512);
}

#[test]
fn the_command_takes_it_and_a_replay_follows_it() {
    let workshop = Workshop::new();
    workshop.put("a.ktx2", Ktx2::noise(BC7, 2048, 2048).bytes()).put("a.glb", Gltf::squares([("a.ktx2", [0.0; 3])]));
    let fly = |options: &str| {
        let flight = "fly assets/a.glb --frames 2 --warm --no-draw --resolution 4096x4096 --json --trace a.trace";
        workshop.run(&format!("{flight} {options}")).exits(0).json()
    };
    assert!(fly("")["peak_device_bytes"].as_u64().unwrap() > 1 << 20);
    let report = fly("--max-texture-size 256");
    assert!(report["peak_device_bytes"].as_u64().unwrap() < 400 << 10 && report["coverage"]["mean"] == 1.0, "{report}");
    let trace = resident::Trace::read(workshop.path("a.trace")).unwrap();
    let replay = trace.replay().unwrap();
    assert_eq!(replay.run(Bytes::kib(500), Default::default()).coverage_mean, 1.0);
}
