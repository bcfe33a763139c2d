//! Going on with another device. An error of wgpu's, on either, panics.

use std::time::Duration;

use resident::{
    Asset, Binding, Bytes, Domain, ErrorKind, Handover, MeshData, MeshSettings, Model, Residence, Shader, State,
    Texture, TextureData, TextureSettings,
};
use serde_json::json;
use wgpu::TextureFormat::Rgba8Unorm;

use crate::streaming::Squares;
use crate::support::encode::{BC1, Ktx2};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config, facing, seeds};

fn handover(gpu: &Gpu) -> Handover {
    Handover::new(&gpu.device, &gpu.queue)
}

pub fn change_device(rig: &mut Rig, gpu: Gpu) {
    rig.resources.release_device();
    rig.gpu.device.destroy();
    rig.resources.set_device(handover(&gpu)).unwrap();
    rig.gpu = gpu;
}

/// Passes a row of squares under a budget that holds few of them, so that something is always being uploaded.
fn flights_agree(options: &str, undisturbed: &str) {
    let workshop = Workshop::new();
    let mut gltf = Gltf::new();
    for index in 0..12 {
        let mut file = Ktx2::noise(BC1, 512, 512);
        for level in file.levels.iter_mut() {
            level.rotate_left(index % 8);
        }
        let image = match index % 3 {
            0 => json!({"bufferView": gltf.view(&file.bytes())}),
            _ => (workshop.put(&format!("{index}.ktx2"), file), json!({"uri": format!("{index}.ktx2")})).1,
        };
        let colour = json!({"baseColorTexture": gltf.texture(image)});
        gltf.show_square(json!({"pbrMetallicRoughness": colour}), [2.0 * index as f32, 0.0, 0.0]);
    }
    let key = |seconds: f32, x: f32| json!({"seconds": seconds, "eye": [x, 0.0, 0.9], "target": [x, 0.0, 0.0]});
    workshop.put("m.glb", gltf).put("path.json", json!({"keys": [key(0.0, 0.0), key(0.1, 19.0)]}).to_string());
    let fly = |options: &str| {
        let usual = "--path assets/path.json --fps 1000 --no-draw --resolution 256x256 --budget 6MiB --latency 2ms";
        let run = workshop.run(&format!("fly assets/m.glb {usual} --settle --screenshot last.png --json {options}"));
        let report = run.exits(0).json();
        assert_eq!((&report["validation_errors"], &report["leaked_bytes"]), (&json!(0), &json!(0)));
        (workshop.bytes("last.png"), report["fallback_frames"].as_u64().unwrap())
    };
    let (expected, _) = fly(undisturbed);
    for frame in seeds(12).take(100).map(|seed| seed * 37 % 100) {
        let (picture, fallback_frames) = fly(&format!("--lose-device-at {frame} {options}"));
        assert!(picture == expected && fallback_frames > 0, "at frame {frame}");
    }
}

#[test]
fn a_flight_that_loses_its_device_at_any_frame_ends_with_the_same_picture() {
    flights_agree("", "");
}

#[test]
fn so_does_one_whose_new_device_lacks_bc() {
    flights_agree("--then-without bc", "--without bc");
}

#[test]
fn fallbacks_come_at_once_then_the_tails_in_view_and_then_detail() {
    let mut rig = Rig::new(&Gpu::new(), config(16).workers(0).concurrent_loads(1).lead(false));
    let squares = Squares::at(&rig, &[[900.0, 0.0, 0.0], [-900.0, 0.0, 0.0], [0.0; 3]]);
    let scope = rig.resources.scope("level");
    scope.add::<Model>(resident::Request::new("squares.glb").streamed());
    let old_frame = rig.settle(&[facing(900.0)]);
    change_device(&mut rig, Gpu::new());
    let mut seen = Vec::new();
    let frame = rig.until(&[facing(900.0)], |frame| {
        let width = |texture| {
            Some(frame.texture(texture)).filter(|it| !it.presence().is_fallback()).map(|it| it.texture().width())
        };
        seen.push([0, 1, 2].map(|at| width(squares.textures[at])));
        // It is the new device's, or this would panic.
        rig.gpu.first_texels(frame.texture(squares.textures[2]).view());
        frame.is_settled()
    });
    seen.dedup();
    assert_eq!(
        (&seen[..2], seen.last()),
        (&[[None; 3], [None, None, Some(64)]][..], Some(&[Some(64), Some(64), Some(1024)]))
    );
    let mesh = frame.mesh(frame.get(&squares.model).unwrap().instances()[2].mesh);
    assert!(!mesh.presence().is_fallback() && rig.gpu.read::<f32>(mesh.vertices(0))[0].abs() == 1.0);
    assert!(scope.progress().is_finished() && rig.resources.failures().is_empty());
    drop((old_frame, frame, squares, scope));
    rig.finish();
}

#[test]
fn what_was_made_from_memory_comes_back_as_the_host_has_chosen() {
    let mut rig = Rig::new(&Gpu::new(), config(16));
    let data = |value| TextureData::new(Rgba8Unorm, [1, 1], [value; 4]);
    let resources = &rig.resources;
    let corners = [[7.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let kept = resources.create("kept", data(1).settings(TextureSettings::default().residence(Residence::Both)));
    let produced = resources.create("produced", TextureData::produced(Rgba8Unorm, [1, 1], |_, _| Ok(vec![2; 4])));
    let [called, lost] = ["called", "lost"].map(|name| resources.create(name, data(3)));
    resources.restore_with(&called, move || data(3));
    let settings = MeshSettings::from(Residence::Both);
    let mesh = resources.create("mesh", MeshData::new(corners, [0, 1, 2]).settings(settings));
    let shader = rig.load::<Shader>("a.wgsl", "@compute @workgroup_size(1) fn main() {}");
    let charge = resources.charge("own", Domain::Textures, Bytes::mib(1));
    drop(rig.settle(&[]));
    for _ in 0..2 {
        change_device(&mut rig, Gpu::new());
        let frame = rig.settle(&[]);
        assert_eq!([&kept, &produced, &called].map(|it| rig.gpu.level(frame.texture(it).texture(), 0)[0]), [1, 2, 3]);
        assert_eq!(rig.gpu.read::<f32>(frame.mesh(&mesh).vertices(0))[0], 7.0);
        assert!(rig.refusal(&lost).contains("restore_with") && rig.resources.state(&charge) == State::Ready);
        drop(rig.gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &frame.get(&shader).unwrap().module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        }));
    }
    rig.resources.update(&lost, data(4));
    assert_eq!(rig.gpu.level(rig.ready(&lost).texture(&lost).texture(), 0)[0], 4);
    drop((kept, produced, called, lost, mesh, shader, charge));
    rig.finish();
}

#[test]
fn a_described_group_goes_on_with_the_objects_that_are_handed_over() {
    let rig = Rig::new(&Gpu::new(), config(16));
    let make = |gpu: &Gpu| {
        let declarations = "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;
            @group(0) @binding(2) var<uniform> u: vec4f;";
        let probe = gpu.probe(declarations, "textureSampleLevel(t, s, vec2f(0.5), 0.0) + u");
        (probe.get_bind_group_layout(0), gpu.buffer(16, wgpu::BufferUsages::UNIFORM), probe)
    };
    let texture = rig.load::<Texture>("a.ktx2", Ktx2::numbered(8, 255));
    let old = make(&rig.gpu);
    let entries =
        [Binding::texture(&texture), Binding::sampler_of(&texture), Binding::buffer(old.1.as_entire_buffer_binding())];
    let group = rig.resources.bind(&old.0, (0..).zip(entries));
    let gpu = Gpu::new();
    let new = make(&gpu);
    let error = rig.resources.set_device(handover(&gpu).layout(&old.0, &new.0)).unwrap_err();
    assert!(error.to_string().contains("Handover::buffer"), "{error}");
    rig.gpu.device.destroy();
    rig.steps(3);
    assert!(rig.resources.wait(&texture, Duration::ZERO).unwrap_err().to_string().contains("there is no device"));
    rig.resources.set_device(handover(&gpu).layout(&old.0, &new.0).buffer(&old.1, &new.1)).unwrap();
    assert_eq!(gpu.evaluate(&new.2, rig.ready(&texture).bind_group(&group), 1), [[0.0, 1.0, 0.0, 1.0]]);
}

#[test]
fn a_loss_without_warning_hangs_nothing() {
    // Without workers no memory is mapped between two frames, and a driver's loss unmaps none.
    for frames in 0..8 {
        let mut rig = Rig::new(&Gpu::new(), config(8).workers(0).upload_allowance(Bytes::mib(1)));
        let squares = Squares::at(&rig, &[[0.0; 3]]);
        for _ in 0..frames {
            drop(rig.resources.begin_frame(&[facing(900.0)]));
        }
        rig.gpu.device.destroy();
        rig.files.put("late.ktx2", Ktx2::numbered(256, 5));
        let late: Asset<Texture> = rig.resources.load("late.ktx2");
        for _ in 0..10 {
            drop(rig.resources.begin_frame(&[facing(900.0)]));
        }
        let outcome = rig.resources.wait(&late, Duration::from_millis(20));
        assert!(outcome.err().is_none_or(|error| matches!(error.kind(), ErrorKind::Gpu | ErrorKind::TimedOut)));
        rig.gpu = Gpu::new();
        rig.resources.set_device(handover(&rig.gpu)).unwrap();
        let frame = rig.settle(&[facing(900.0)]);
        assert_eq!((squares.levels(&frame), rig.gpu.level(frame.texture(&late).texture(), 0)[1]), (vec![0], 5));
        drop((frame, squares, late));
        rig.finish();
    }
}

#[test]
fn it_shuts_down_without_a_device() {
    let rig = Rig::new(&Gpu::new(), config(8));
    let squares = Squares::at(&rig, &[[0.0; 3]]);
    rig.resources.release_device();
    drop(squares);
    assert_eq!(rig.resources.shutdown(PATIENCE).usage.total(), Bytes::ZERO);
}
