//! Charges, the host's own GPU objects, and copies on the host.

use resident::{
    Asset, Budget, Bytes, Domain, ErrorKind, Fallback, MipLevel, Model, ModelSettings, Presence, Residence, State,
    Texture,
};

use crate::generated::{flat, square};
use crate::streaming::Squares;
use crate::support::encode::Ktx2;
use crate::support::gltf::{CORNERS, Gltf};
use crate::support::{PATIENCE, config, each_rig, facing};

#[test]
fn a_charge_for_a_render_target_takes_its_room_from_detail_and_gives_it_back() {
    each_rig(config(20), |rig| {
        let resources = &rig.resources;
        let views = [facing(900.0)];
        let squares = Squares::at(rig, &[[0.0; 3]; 2]);
        let within_budget = |frame: &resident::Frame| {
            assert!(rig.gpu.allocated_on_device() + rig.gpu.allocated(|name| name == "host texture") <= 20 << 20);
            frame.is_settled()
        };
        assert_eq!(squares.levels(&rig.until(&views, within_budget)), [0, 0]);

        let descriptor = crate::support::Gpu::descriptor(2048, wgpu::TextureUsages::RENDER_ATTACHMENT);
        let charge = resources.charge("target", Domain::Textures, resources.texture_bytes(&descriptor));
        assert_eq!(resources.state(&charge), State::Loading);
        drop(rig.until(&views, |frame| {
            within_budget(frame);
            resources.state(&charge) == State::Ready
        }));
        let target = rig.gpu.device.create_texture(&descriptor);
        assert!((16 << 20..=charge.bytes().get()).contains(&rig.gpu.allocated(|name| name == "host texture")));
        assert_eq!(squares.levels(&rig.until(&views, within_budget)), [1, 1]);

        resources.retire_texture(target);
        drop(charge);
        assert_eq!(squares.levels(&rig.until(&views, within_budget)), [0, 0]);
        assert_eq!(rig.gpu.allocated(|name| name == "host texture"), 0);
    });
}

#[test]
fn a_charge_is_granted_at_once_if_it_can_be_and_refused_with_the_numbers_if_it_never_can() {
    each_rig(config(8), |rig| {
        for &domain in Domain::ALL {
            let before = rig.resources.usage().domain(domain).resident;
            let charge = rig.resources.charge("small", domain, Bytes::mib(1));
            assert_eq!(rig.resources.state(&charge), State::Ready);
            assert_eq!(rig.resources.usage().domain(domain).resident - before, Bytes::mib(1));
            let error =
                rig.resources.wait(&rig.resources.charge("atlas", domain, Bytes::gib(5)), PATIENCE).unwrap_err();
            assert!(error.to_string().starts_with(&format!("atlas: needs 5.0 GiB of {domain} memory")), "{error}");
        }
        drop(rig.settle(&[]));
        let large = rig.resources.charge("large", Domain::Geometry, Bytes::mib(9));
        let error = rig.resources.wait(&large, PATIENCE).unwrap_err();
        rig.resources.set_budget(Budget::device(error.sufficient_limit().unwrap())).unwrap();
        rig.resources.wait(&large, PATIENCE).unwrap();
        assert_eq!(rig.resources.set_budget(Budget::device(Bytes::mib(8))).unwrap_err().kind(), ErrorKind::OverBudget);
    });
}

#[test]
fn what_the_host_retires_outlives_the_frames_that_were_live() {
    each_rig(config(8), |rig| {
        let frame = rig.resources.begin_frame(&[]);
        let texture = rig.gpu.texture(4, wgpu::TextureUsages::TEXTURE_BINDING);
        let buffer = rig.gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("host buffer"),
            size: 4096,
            usage: wgpu::BufferUsages::VERTEX,
            mapped_at_creation: false,
        });
        rig.resources.retire_texture(texture.clone());
        rig.resources.retire_buffer(buffer.clone());
        drop(rig.resources.charge("both", Domain::Textures, Bytes::mib(1)));
        let look = || {
            drop(rig.settle(&[]));
            (
                rig.gpu.is_destroyed(&texture),
                rig.gpu.allocated(|name| name == "host buffer") > 0,
                rig.resources.usage().device().retiring,
            )
        };
        assert_eq!(look(), (false, true, Bytes::mib(1)));
        drop(frame);
        assert_eq!(look(), (true, false, Bytes::ZERO));
    });
}

#[test]
fn a_model_can_stay_on_the_host() {
    each_rig(config(8), |rig| {
        rig.files.put("level.glb", Gltf::squares([("missing.png", [5.0, 0.0, 0.0])]));
        let before = rig.resources.usage().device().total();
        let model: Asset<Model> =
            rig.resources.load_with("level.glb", ModelSettings::default().meshes(Residence::Host).without_textures());
        let frame = rig.ready(&model);
        let level = frame.get(&model).unwrap();
        let mesh = level.instances()[0].mesh;
        let data = frame.mesh_data(level.instances()[0].mesh).unwrap();
        assert_eq!((data.positions().collect::<Vec<_>>(), data.indices()), (CORNERS.to_vec(), &[0, 1, 2, 0, 2, 3][..]));
        assert_eq!(level.bounds().unwrap().max(), [6.0, 1.0, 0.0]);
        assert_eq!(frame.mesh(mesh).presence(), Presence::Fallback(Fallback::Absent));
        assert_eq!((rig.resources.usage().device().total(), rig.resources.failures()), (before, Vec::new()));
        let with_nodes = rig.resources.usage().domain(Domain::Decoded).total().get();
        assert!((4 * 32 + 6 * 4..1024).contains(&with_nodes), "{with_nodes}");

        let both: Asset<Model> = rig.resources.load_with("level.glb", ModelSettings::default().meshes(Residence::Both));
        let frame = rig.ready(&both);
        let mesh = frame.get(&both).unwrap().instances()[0].mesh;
        let drawn: Vec<_> =
            rig.gpu.read::<[f32; 8]>(frame.mesh(mesh).vertices(0)).iter().map(|it| [it[0], it[1], it[2]]).collect();
        assert_eq!(frame.mesh_data(mesh).unwrap().positions().collect::<Vec<_>>(), drawn);
    });
}

#[test]
fn a_copy_of_a_texture_has_every_level_and_is_charged_as_decoded() {
    for residence in [Residence::Host, Residence::Both] {
        each_rig(config(8), |rig| {
            rig.files.put("a.ktx2", Ktx2::numbered(256, 7));
            let texture: Asset<Texture> = rig.resources.stream_with("a.ktx2", residence);
            let frame = rig.ready(&texture);
            let levels = (0..10).map_while(|level| frame.texels(&texture).unwrap().level(MipLevel::new(level)));
            assert_eq!(levels.collect::<Vec<_>>(), Ktx2::numbered(256, 7).levels);
            assert_eq!(rig.resources.usage().domain(Domain::Decoded).total(), Bytes::new(349_524));
            assert_eq!(frame.texture(&texture).presence() == Presence::Coarser, residence == Residence::Both);
            let plain = rig.load::<Texture>("a.ktx2", Ktx2::numbered(256, 7));
            assert!(rig.ready(&plain).texels(&plain).is_none());
        });
    }
}

#[test]
fn what_is_made_keeps_its_copy_through_an_update() {
    for residence in [Residence::Host, Residence::Both] {
        each_rig(config(8), |rig| {
            let frame = rig.resources.begin_frame(&[]);
            let texture = rig.resources.create_now("texture", flat(1, 1).settings(residence));
            let mesh = rig.resources.create("mesh", square().settings(residence));
            rig.resources.update(&texture, flat(1, 2).settings(residence));
            assert_eq!(rig.ready(&texture).texels(&texture).unwrap().level(MipLevel::FINEST).unwrap(), [0, 2, 0, 255]);
            assert_eq!(frame.texels(&texture).unwrap().level(MipLevel::FINEST).unwrap(), [0, 1, 0, 255]);
            assert_eq!(rig.ready(&mesh).mesh_data(&mesh), Some(&square().settings(residence)));
        });
    }
}

#[test]
fn what_a_charge_has_kept_out_comes_in_when_it_goes() {
    each_rig(config(8), |rig| {
        let charge = rig.resources.charge("target", Domain::Textures, Bytes::mib(6));
        let texture = rig.resources.create("texture", flat(1024, 1));
        assert!(rig.refusal(&texture).contains("Raise the budget"));
        assert!(rig.resources.wait(&rig.resources.charge("all", Domain::Geometry, Bytes::MAX), PATIENCE).is_err());
        drop(charge);
        assert_eq!(rig.settle(&[]).texture(&texture).presence(), Presence::Whole);
    });
}

#[test]
fn uploads_make_do_with_the_staging_that_a_charge_leaves() {
    each_rig(config(8), |rig| {
        let _charge = rig.resources.charge("own belt", Domain::Staging, Bytes::mib(31));
        let texture = rig.load::<Texture>("a.ktx2", Ktx2::numbered(1024, 0));
        assert_eq!(rig.ready(&texture).texture(&texture).presence(), Presence::Whole);
    });
}
