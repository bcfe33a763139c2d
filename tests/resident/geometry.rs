//! Meshes in the layouts and arenas that hosts ask for.

use resident::{Asset, Attribute, Binding, Bytes, Frame, Handle, Mesh, MeshData, Model, Resources, VertexLayout};
use serde_json::json;
use wgpu::VertexFormat::{Float32, Float32x3, Uint8x4, Uint32, Unorm8x4};
use wgpu::{BufferUsages, IndexFormat};

use crate::support::gltf::{CORNERS, Gltf};
use crate::support::{Files, Gpu, Rig, config, each_rig};

fn positions() -> VertexLayout {
    VertexLayout::new([(Attribute::Position, Float32x3)])
}

/// Points whose `x` is `tag`.
fn cloud(tag: usize, count: u32) -> MeshData {
    let points =
        MeshData::new((0..count).map(|index| [tag as f32, index as f32, 0.0]), (0..count).rev().collect::<Vec<_>>());
    points.with_topology(wgpu::PrimitiveTopology::PointList)
}

fn only_mesh(frame: &Frame, model: &Asset<Model>) -> Handle<Mesh> {
    frame.get(model).unwrap().instances()[0].mesh
}

#[test]
fn streams_own_attributes_defaults_and_short_indices_are_as_the_layout_says() {
    let layout = positions()
        .stream([
            (Attribute::Custom("_WIND"), Float32),
            (Attribute::Custom("_MOSS"), Unorm8x4),
            (Attribute::Normal, Float32x3),
        ])
        .default_value(Attribute::Custom("_MOSS"), [1.0, 0.0, 0.2])
        .default_value(Attribute::Normal, [0.0, 1.0, 0.0])
        .index_format(IndexFormat::Uint16);
    each_rig(config(8).vertex_layout(layout), |rig| {
        let mut gltf = Gltf::new();
        let mut square = gltf.square();
        square["attributes"]["_WIND"] = json!(gltf.floats(&[[0.5], [1.5], [2.5], [3.5]]));
        gltf.show(square, [0.0; 3]);
        let model = rig.load::<Model>("windy.glb", gltf);
        let frame = rig.settle(&[]);
        let mesh = frame.mesh(only_mesh(&frame, &model));
        assert_eq!(rig.gpu.read::<[f32; 3]>(mesh.vertices(0)), CORNERS);
        let expected = [0.5f32, 1.5, 2.5, 3.5]
            .map(|wind| [wind.to_bits(), u32::from_le_bytes([255, 0, 51, 0]), 0, 1f32.to_bits(), 0]);
        assert_eq!(rig.gpu.read::<[u32; 5]>(mesh.vertices(1)), expected);
        assert_eq!(
            (rig.gpu.read::<u16>(mesh.indices()), mesh.index_format()),
            (vec![0, 1, 2, 0, 2, 3], IndexFormat::Uint16)
        );

        let calm = rig.load::<Model>("calm.glb", Gltf::squares([("none.png", [0.0; 3])]));
        let frame = rig.settle(&[]);
        assert!(frame.mesh(only_mesh(&frame, &calm)).presence().is_fallback());
        let failure = rig.resources.failures().remove(0).to_string();
        assert_eq!(failure, "calm.glb#mesh/0/0: it has no _WIND, and the layout has no default value for that");
    });
}

#[test]
fn integers_are_exact_and_what_does_not_fit_is_refused() {
    let layout = VertexLayout::new([(Attribute::Custom("id"), Uint32), (Attribute::Joints(0), Uint8x4)]);
    each_rig(config(8).vertex_layout(layout.index_format(IndexFormat::Uint16)), |rig| {
        let with_ids = |count| cloud(0, count).with_integers("id", (0..count).map(|index| [u32::MAX - index]));
        let mesh = rig.resources.create("odd", with_ids(3));
        assert_eq!(
            rig.gpu.read::<[u32; 2]>(rig.ready(&mesh).mesh(&mesh).vertices(0)),
            [0, 1, 2].map(|it| [u32::MAX - it, 0])
        );
        drop(rig.ready(&rig.resources.create("largest", with_ids(65535))));
        let refusal = |data| rig.refusal(&rig.resources.create("bad", data));
        assert_eq!(refusal(with_ids(65536)), "bad: it has 65536 vertices, and the layout's 16-bit indices reach 65535");
        assert!(
            refusal(with_ids(1).with(Attribute::Joints(0), [[256.0]]))
                .contains("JOINTS_0 of [256.0, 0.0, 0.0, 0.0] does not fit")
        );
    });
}

#[test]
fn a_layout_that_the_device_cannot_meet_is_refused() {
    let refusal = |gpu: &Gpu, layout| {
        Resources::new(&gpu.device, &gpu.queue, Files::default(), config(8).vertex_layout(layout))
            .unwrap_err()
            .to_string()
    };
    let gpu = Gpu::new();
    assert!(refusal(&gpu, positions().usages(BufferUsages::MAP_READ)).contains("cannot be mapped"));
    assert!(refusal(&gpu, positions().usages(BufferUsages::BLAS_INPUT)).contains("BLAS_INPUT"));
    assert!(refusal(&gpu, positions().single_arena(Bytes::MAX, Bytes::ZERO)).contains("the device allows"));
    assert!(
        refusal(&gpu, positions().single_arena(Bytes::mib(9), Bytes::ZERO))
            .contains("too small even for the fallbacks and the single arena")
    );
    let joints = VertexLayout::new([(Attribute::Joints(0), Uint8x4)]).default_value(Attribute::Joints(0), [-1.0]);
    assert!(refusal(&gpu, joints).contains("does not fit"));
    let webgl =
        Gpu::open(wgpu::Backends::all(), wgpu::Features::empty(), |_| wgpu::Limits::downlevel_webgl2_defaults());
    assert!(refusal(&webgl, positions().usages(BufferUsages::STORAGE)).contains("no storage buffers"));
}

fn pulling() -> VertexLayout {
    positions().usages(BufferUsages::STORAGE).single_arena(Bytes::kib(16), Bytes::kib(4))
}

/// What a shader finds as the first corner of each mesh, through a group that names the arenas.
fn first_corners<'a>(rig: &Rig, meshes: impl Iterator<Item = &'a Asset<Mesh>>, frame: &Frame) -> Vec<[f32; 2]> {
    let starts =
        meshes.map(|it| [frame.mesh(it).vertices(0), frame.mesh(it).indices()].map(|slice| slice.offset() / 4));
    let starts: Vec<_> = starts.map(|[vertices, indices]| format!("vec2u({vertices}, {indices})")).collect();
    let declarations = format!(
        "@group(0) @binding(0) var<storage> vertices: array<f32>; @group(0) @binding(1) var<storage> indices: array<u32>;
         fn at(i: u32) -> u32 {{ var starts = array({}); return starts[i].x + 3 * indices[starts[i].y]; }}",
        starts.join(", ")
    );
    let probe = rig.gpu.probe(&declarations, "vertices[at(i)], vertices[at(i) + 1], 0, 0");
    let group = rig
        .resources
        .bind(&probe.get_bind_group_layout(0), [(0, Binding::vertex_arena()), (1, Binding::index_arena())]);
    rig.gpu.evaluate(&probe, frame.bind_group(&group), starts.len() as u32).iter().map(|it| [it[0], it[1]]).collect()
}

#[test]
fn a_full_single_arena_moves_every_mesh_and_lists_it() {
    each_rig(config(8).vertex_layout(pulling()), |rig| {
        let size =
            rig.gpu.probe("@group(0) @binding(0) var<storage> words: array<u32>;", "f32(4 * arrayLength(&words))");
        let group = rig.resources.bind(&size.get_bind_group_layout(0), [(0, Binding::vertex_arena())]);
        let mut meshes = Vec::new();
        let mut moves = 0;
        let mut before = rig.settle(&[]);
        for tag in 0..12 {
            meshes.push(rig.resources.create(format!("{tag}"), cloud(tag, 500)));
            let frame = rig.ready(&meshes[tag]);
            let everything = meshes.iter().map(Asset::handle).chain([Handle::null()]);
            assert!(everything.clone().all(|it| Some(frame.mesh(it).vertices(0).buffer()) == frame.vertex_arena()));
            assert!(everything.clone().all(|it| Some(frame.mesh(it).indices().buffer()) == frame.index_arena()));
            let moved = frame.vertex_arena() != before.vertex_arena();
            for mesh in &meshes[..tag] {
                assert_eq!(frame.replaced_meshes().contains(&mesh.handle()), moved);
                assert_eq!(frame.mesh(mesh).version() != before.mesh(mesh).version(), moved);
            }
            let bound = rig.gpu.evaluate(&size, frame.bind_group(&group), 1)[0][0] as u64;
            assert!(bound.abs_diff(frame.vertex_arena().unwrap().size()) < 16, "the group has another arena");
            if moved {
                moves += 1;
                let expected: Vec<_> = (0..=tag).map(|tag| [tag as f32, 499.0]).collect();
                assert_eq!(first_corners(rig, meshes.iter(), &frame), expected);
                assert_eq!(first_corners(rig, meshes[..tag].iter(), &before), expected[..tag]);
            }
            before = frame;
        }
        assert!((2..=5).contains(&moves), "{moves}");
        drop(before);
        drop(rig.settle(&[]));
        assert_eq!(
            rig.gpu
                .device
                .generate_allocator_report()
                .unwrap()
                .allocations
                .iter()
                .filter(|it| it.name == "resident vertices")
                .count(),
            1
        );
    });
}

#[test]
fn a_move_that_does_not_fit_is_refused_with_a_budget_that_will_do() {
    each_rig(config(1).vertex_layout(pulling()), |rig| {
        let first = rig.resources.create("first", cloud(1, 25_000));
        drop(rig.ready(&first));
        let second = rig.resources.create("second", cloud(2, 25_000));
        let error = rig.resources.wait(&second, crate::support::PATIENCE).unwrap_err();
        assert!(error.to_string().contains("of geometry memory for a larger arena"), "{error}");
        rig.resources.set_budget(resident::Budget::device(error.sufficient_limit().unwrap())).unwrap();
        assert_eq!(
            first_corners(rig, [&first, &second].into_iter(), &rig.ready(&second)),
            [[1.0, 24_999.0], [2.0, 24_999.0]]
        );
    });
}
