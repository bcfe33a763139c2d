//! Layouts for single models, and levels of detail from the derived cache.

use resident::{Attribute, Bytes, DerivedCache, Dir, Model, ModelSettings, Presence, VertexLayout};
use serde_json::json;
use wgpu::VertexFormat::{Float32x3, Uint8x4};

use crate::support::gltf::{CORNERS, Gltf};
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config, each_rig, facing};

#[test]
fn only_the_model_that_asks_for_another_layout_has_it() {
    let own = VertexLayout::new([(Attribute::Joints(0), Uint8x4)]).stream([(Attribute::Position, Float32x3)]);
    let own = own.index_format(wgpu::IndexFormat::Uint16);
    let mut model = Gltf::new();
    let mut square = model.square();
    square["attributes"]["JOINTS_0"] = json!(model.accessor(&[[1u8, 2, 3, 4]; 4], 5121, "VEC4"));
    model.show(square, [0.0; 3]);
    let usual = VertexLayout::new([(Attribute::Position, Float32x3)]);
    for usual in [usual.clone(), usual.single_arena(Bytes::kib(4), Bytes::kib(4))] {
        each_rig(config(16).vertex_layout(usual.clone()), |rig| {
            rig.files.put("a.glb", model.clone());
            let settings = ModelSettings::default().vertex_layout(own.clone());
            let character = rig.resources.load_with::<Model>("a.glb", settings);
            rig.resources.wait(&character, PATIENCE).unwrap();
            let prop = rig.resources.load::<Model>("a.glb");
            let frame = rig.ready(&prop);
            let [character, prop] =
                [&character, &prop].map(|it| frame.mesh(frame.get(it).unwrap().instances()[0].mesh));
            assert!(character.layout() == &own && prop.layout() == &usual);
            assert_eq!(rig.gpu.read::<[u8; 4]>(character.vertices(0)), [[1, 2, 3, 4]; 4]);
            assert_eq!(rig.gpu.read::<u16>(character.indices()), [0, 1, 2, 0, 2, 3]);
            for positions in [character.vertices(1), prop.vertices(0)] {
                assert_eq!(rig.gpu.read::<[f32; 3]>(positions), CORNERS);
            }
            assert_eq!(prop.vertices(0).offset() % 12, 0);
        });
    }
}

/// Gentle hills of 2 MiB, with an animation that the cache's copy of them lacks.
fn hills(height: f32) -> Gltf {
    const SIDE: u32 = 192;
    let point = |at: u32| {
        let [x, y] = [at % SIDE, at / SIDE].map(|it| 2.0 * it as f32 / (SIDE - 1) as f32 - 1.0);
        [x, y, height * (3.0 * x).sin() * (2.0 * y).cos()]
    };
    let cells = (0..SIDE * (SIDE - 1)).filter(|at| at % SIDE < SIDE - 1);
    let indices: Vec<_> = cells.flat_map(|at| [0, 1, SIDE + 1, 0, SIDE + 1, SIDE].map(|it| at + it)).collect();
    let mut model = Gltf::new();
    let sampler = json!({"input": model.floats(&[[0.0], [1.0]]), "output": model.floats(&[[0.0; 3]; 2])});
    let positions = model.floats(&Vec::from_iter((0..SIDE * SIDE).map(point)));
    let attributes =
        json!({"POSITION": positions, "NORMAL": model.floats(&vec![[0.0, 0.0, 1.0]; (SIDE * SIDE) as usize])});
    let indices = model.accessor(&indices, 5125, "SCALAR");
    let node = model.show(json!({"attributes": attributes, "indices": indices}), [0.0; 3]);
    let channel = json!({"sampler": 0, "target": {"node": node, "path": "translation"}});
    model.add("animations", json!({"samplers": [sampler], "channels": [channel]}));
    model
}

#[test]
fn a_loose_model_has_levels_from_its_second_run_on_or_at_once_if_it_would_not_fit() {
    let workshop = Workshop::new();
    let gpu = Gpu::new();
    // Returns the triangles and the height of what is drawn from afar, and whether that is a coarser level.
    let run = |mib, then: &dyn Fn(&Rig)| {
        let config = config(mib).derived_cache(DerivedCache::new(workshop.path("cache"), Bytes::mib(64)));
        let rig = Rig::over(&gpu, Dir::new(workshop.path("assets")), config);
        let model = rig.resources.stream::<Model>("a.gltf");
        let placed = rig.resources.place(&model, resident::IDENTITY);
        rig.resources.wait(&model, 4 * PATIENCE).unwrap();
        then(&rig);
        let frame =
            rig.until(&[facing(300.0)], |frame| frame.is_settled() && rig.resources.counters().being_cached == 0);
        let mesh = frame.mesh(frame.get(&model).unwrap().instances()[0].mesh);
        let seen = (mesh.presence() == Presence::Coarser, (mesh.bounds().max()[2] * 10.0).round());
        assert!(frame.geometry_coverage().ratio() == 1.0 && rig.resources.failures().is_empty());
        drop((frame, placed, model));
        rig.finish();
        seen
    };
    let save = |height| {
        let model = hills(height);
        workshop.put("a.bin", model.buffer.clone()).put("a.gltf", model.text("a.bin"));
        std::thread::sleep(std::time::Duration::from_millis(50));
    };
    save(0.1);
    assert_eq!([run(16, &|_| {}), run(16, &|_| {})], [(false, 1.0), (true, 1.0)]);
    save(0.2);
    assert_eq!(run(1, &|_| {}), (true, 2.0));
    assert_eq!(run(1, &|_| std::fs::remove_dir_all(workshop.path("cache")).unwrap()), (true, 2.0));
}
