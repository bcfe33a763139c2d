//! Geometry that streams, and arenas that are compacted.

use std::f32::consts::{PI, TAU};

use glam::Vec3;
use resident::{Asset, Bytes, Demand, Mesh, MeshData, MipLevel, Model, Presence, VertexLayout};
use serde_json::json;

use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, facing, psnr};

fn radius(direction: Vec3, seed: f32) -> f32 {
    1.0 + 0.08 * (direction * 7.0 + seed).map(f32::sin).element_product()
        + 0.01 * (direction * 31.0).map(f32::sin).element_product()
}

/// Bumpy balls, each with a mesh of its own of `2 * side * side` triangles.
fn boulders(side: u32, places: impl Iterator<Item = [f32; 3]>) -> Gltf {
    let mut gltf = Gltf::new();
    for (seed, place) in places.enumerate() {
        let point = |u: f32, v: f32| {
            let direction =
                Vec3::new((u * TAU).sin() * (v * PI).sin(), (v * PI).cos(), (u * TAU).cos() * (v * PI).sin());
            direction * radius(direction, seed as f32)
        };
        let grid = || {
            (0..=side).flat_map(|y| {
                (0..=side).map(move |x| (x as f32 / side as f32, (y as f32 / side as f32).clamp(1e-3, 0.999)))
            })
        };
        let normal = |(u, v): (f32, f32)| {
            (point(u, v + 1e-3) - point(u, v - 1e-3)).cross(point(u + 1e-3, v) - point(u - 1e-3, v)).normalize()
        };
        let positions = gltf.floats(&grid().map(|(u, v)| point(u, v).to_array()).collect::<Vec<_>>());
        let normals = gltf.floats(&grid().map(|at| normal(at).to_array()).collect::<Vec<_>>());
        let quad =
            |at: u32| [0, side + 1, 1, 1, side + 1, side + 2].map(|step| at / side * (side + 1) + at % side + step);
        let indices = gltf.accessor(&(0..side * side).flat_map(quad).collect::<Vec<_>>(), 5125, "SCALAR");
        gltf.show(json!({"attributes": {"POSITION": positions, "NORMAL": normals}, "indices": indices}), place);
    }
    gltf
}

fn one_boulder() -> Workshop {
    let workshop = Workshop::new();
    workshop.put("a.glb", boulders(160, [[0.0; 3]].into_iter())).cook("a.pack", |cooker| cooker);
    workshop
}

#[test]
fn the_level_that_is_chosen_is_within_a_pixel_of_the_whole_mesh() {
    let workshop = one_boulder();
    let gpu = Gpu::new();
    let rig = Rig::over(&gpu, workshop.open("a.pack"), config(16).lead(false));
    let model: Asset<Model> = rig.resources.stream("a.glb");
    let mesh = rig.ready(&model).get(&model).unwrap().instances()[0].mesh;
    let placed = rig.resources.place(&model, resident::IDENTITY);
    assert!(rig.settle(&[]).mesh(mesh).index_count() < 3 * 384);
    let mut levels = Vec::new();
    for pixels in [6.0, 20.0, 60.0, 150.0, 400.0, 1500.0] {
        let frame = rig.settle(&[facing(pixels)]);
        let found = frame.mesh(mesh);
        assert_eq!(frame.geometry_coverage().ratio(), 1.0);
        let spare_levels = rig.resources.demanded_level(mesh).unwrap().get() - found.finest_level().get();
        assert!(spare_levels <= 3, "{spare_levels} at {pixels}");
        let vertices: Vec<[f32; 8]> = gpu.read(found.vertices(0));
        let middle =
            |corners: &[u32]| corners.iter().map(|&at| Vec3::from_slice(&vertices[at as usize])).sum::<Vec3>() / 3.0;
        let error = |point: Vec3| (point.length() - radius(point.normalize(), 0.0)).abs();
        let worst = gpu.read::<u32>(found.indices()).chunks(3).map(middle).map(error).fold(0.0, f32::max);
        assert!(found.presence() == Presence::Whole || worst * pixels / 2.0 < 1.0, "{worst} at {pixels}");
        levels.push(found.finest_level().get());
    }
    levels.dedup();
    assert!(levels.len() >= 4 && levels.is_sorted_by(|a, b| a > b) && levels.ends_with(&[0]), "{levels:?}");
    assert!(gpu.allocated_on_device() <= rig.resources.usage().device().total().get());
    drop((model, placed));
    rig.finish();
}

#[test]
fn it_is_whole_where_it_is_loaded_or_cannot_stream_and_follows_stated_demand_and_shadow_views() {
    let workshop = one_boulder();
    let gpu = Gpu::new();
    let single = VertexLayout::default().single_arena(Bytes::mib(2), Bytes::mib(1));
    for (config, streams) in [(config(16), false), (config(16).vertex_layout(single), true)] {
        let rig = Rig::over(&gpu, workshop.open("a.pack"), config);
        let model: Asset<Model> = if streams { rig.resources.stream("a.glb") } else { rig.resources.load("a.glb") };
        let frame = rig.ready(&model);
        assert_eq!(frame.mesh(frame.get(&model).unwrap().instances()[0].mesh).index_count(), 160 * 160 * 6);
    }
    let rig = workshop.cooked(&gpu, "a.pack");
    let model: Asset<Model> = rig.resources.stream("a.glb");
    let mesh = rig.ready(&model).get(&model).unwrap().instances()[0].mesh;
    drop(rig.until(&[], |frame| {
        rig.resources.demand(mesh, Demand::level(MipLevel::new(2)));
        frame.mesh(mesh).finest_level().get() == 2
    }));
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    let frame = rig.settle(&[facing(1500.0).geometry_only()]);
    assert_eq!(
        (frame.mesh(mesh).presence(), frame.geometry_coverage().demand() > Bytes::ZERO),
        (Presence::Whole, true)
    );

    workshop.put("resident.toml", "[[rule]]\nmatch = '*.glb'\nlevels = false").cook("b.pack", |cooker| cooker);
    let has_levels =
        |name| pollster::block_on(workshop.open(name).entries()).unwrap()[0].chunks.iter().any(|it| it.level.is_some());
    assert_eq!(["a.pack", "b.pack"].map(has_levels), [true, false]);
}

#[test]
fn levels_come_back_after_a_reload_and_on_a_new_device() {
    let workshop = one_boulder();
    let mut rig = Rig::over(&Gpu::new(), workshop.open("a.pack"), config(16).lead(false));
    let model: Asset<Model> = rig.resources.stream("a.glb");
    let mesh = rig.ready(&model).get(&model).unwrap().instances()[0].mesh;
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    assert_eq!(rig.settle(&[facing(1500.0)]).mesh(mesh).index_count(), 160 * 160 * 6);
    workshop.put("a.glb", boulders(120, [[0.0; 3]].into_iter())).cook("a.pack", |cooker| cooker);
    rig.resources.reload("a.glb");
    drop(rig.until(&[facing(1500.0)], |frame| {
        assert_eq!(frame.mesh(mesh).presence(), Presence::Whole);
        frame.mesh(mesh).index_count() == 120 * 120 * 6
    }));
    rig.gpu = Gpu::new();
    rig.resources.set_device(resident::Handover::new(&rig.gpu.device, &rig.gpu.queue)).unwrap();
    let frame = rig.settle(&[facing(1500.0)]);
    assert_eq!(
        (rig.gpu.read::<u32>(frame.mesh(mesh).indices()).len(), rig.resources.failures()),
        (120 * 120 * 6, vec![])
    );
}

/// Cooks 43 MiB of boulders, and returns the command that flies between them.
pub fn avenue() -> (Workshop, &'static str) {
    let workshop = Workshop::new();
    let places = (0..64).map(|at| [if at % 2 == 0 { -2.5 } else { 2.5 }, 0.0, at as f32 * -4.0]);
    let key = |seconds: f32, z: f32| json!({"seconds": seconds, "eye": [0.0, 1.0, z], "target": [0.0, 0.5, z - 9.0]});
    workshop.put("a.glb", boulders(96, places)).cook("a.pack", |cooker| cooker);
    workshop.put("path.json", json!({"keys": [key(0.0, 6.0), key(4.0, -120.0)]}).to_string());
    (workshop, "fly a.pack --path assets/path.json --no-draw --json --resolution 640x360")
}

#[test]
fn a_scene_with_eight_times_the_geometry_of_its_budget_flies_without_a_missing_mesh() {
    let (workshop, flight) = avenue();
    let fly = |options: &str| {
        let flight = format!("{flight} --screenshot a.png {options}");
        (workshop.run(&flight).exits(0).json(), image::open(workshop.path("a.png")).unwrap().into_rgba8())
    };
    let (_, reference) = fly("--reference --fps 1");
    let (report, picture) = fly("--budget 4MiB --latency 20ms --settle");
    println!("{report}\n{} dB", psnr(&picture, &reference));
    let number = |key: &str| report[key].as_u64().unwrap();
    assert!(
        number("content_bytes") >= 8 * number("budget_bytes") && number("peak_device_bytes") <= number("budget_bytes")
    );
    assert_eq!([number("fallback_frames"), number("validation_errors"), number("leaked_bytes")], [0; 3]);
    assert!(psnr(&picture, &reference) > 40.0);
}

#[test]
fn after_a_long_churn_the_arenas_have_little_slack_and_every_mesh_has_its_vertices() {
    for single in [false, true] {
        let layout = VertexLayout::default();
        let layout = if single { layout.single_arena(Bytes::kib(64), Bytes::kib(64)) } else { layout };
        let rig = Rig::new(&Gpu::new(), config(64).workers(0).vertex_layout(layout));
        let mut rng = fastrand::Rng::with_seed(8);
        let mut meshes = Vec::<(Asset<Mesh>, u32)>::new();
        let mut worst = 0f64;
        let mut held = None;
        for round in 0..520 {
            // The population swells and shrinks.
            for _ in 0..rng.usize(..if round % 200 < 100 { 9 } else { 3 }) {
                let count = 3 << rng.u32(2..10);
                let tag = rng.u32(..1 << 20);
                let data = MeshData::new(
                    (0..count).map(|at| [tag as f32, at as f32, 0.0]),
                    (0..count).rev().collect::<Vec<_>>(),
                );
                meshes.push((
                    rig.resources.create(
                        format!("{round} {tag}"),
                        data.with(resident::Attribute::Normal, vec![[1.0]; count as usize]),
                    ),
                    tag,
                ));
            }
            for _ in 0..rng.usize(..6).min(meshes.len()) {
                drop(meshes.swap_remove(rng.usize(..meshes.len())));
            }
            drop(held.replace(rig.resources.begin_frame(&[])));
            if round % 20 == 19 {
                held = None;
                drop(rig.settle(&[]));
                let counters = rig.resources.counters();
                // A single arena keeps the size that it was asked to start with.
                let allowed = if single { 32e3 + 131_072.0 } else { 32e3 };
                worst = worst.max((counters.arena_slack.get() as f64 - allowed) / counters.arena_bytes.get() as f64);
            }
        }
        let frame = rig.settle(&[]);
        let live: u64 = meshes.iter().map(|(mesh, _)| frame.mesh(mesh).whole_bytes().get()).sum();
        let allocated = rig.gpu.allocated(|name| name == "resident vertices" || name == "resident indices");
        println!("{live} bytes of meshes in {allocated}; the slack was at most {worst:.3}");
        assert!(live > 1 << 19 && worst.max(1.0 - live as f64 / allocated as f64) < if single { 0.51 } else { 0.15 });
        for (mesh, tag) in &meshes {
            let vertices = rig.gpu.read::<[f32; 8]>(frame.mesh(mesh).vertices(0));
            let indices = rig.gpu.read::<u32>(frame.mesh(mesh).indices());
            assert!(
                indices
                    .iter()
                    .rev()
                    .zip(0..)
                    .all(|(&index, at)| index == at && vertices[at as usize][..2] == [*tag as f32, at as f32])
            );
        }
        drop((frame, meshes));
        rig.finish();
    }
}
