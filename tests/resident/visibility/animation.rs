//! Demand follows what moves.

use resident::{Asset, Bounds, Texture, View};
use serde_json::{Value, json};

use super::{TAIL, WHOLE, at, level, rectangles, rig, stand};
use crate::support::gltf::Gltf;
use crate::support::{Rig, Workshop, count, facing};

const AWAY: [f32; 3] = [24.0, 0.0, 0.0];

/// The square needs level 0 from there, if it has moved away.
fn far_camera() -> View {
    View::perspective([24.0, 0.0, 1.5], AWAY, [0.0, 1.0, 0.0], 90f32.to_radians(), [2048; 2])
}

/// A square that is bound to the second of two joints, which is node 2.
fn skinned(half: f32, root: Value, joint: Value) -> Gltf {
    let (mut gltf, mut primitive) = rectangles(&[(WHOLE.0, [half; 2], WHOLE.2)]);
    primitive["attributes"]["JOINTS_0"] = gltf.accessor(&[[1u16, 0, 0, 0]; 4], 5123, "VEC4").into();
    primitive["attributes"]["WEIGHTS_0"] = gltf.floats(&[[1.0, 0.0, 0.0, 0.0]; 4]).into();
    gltf.show(primitive, [0.0; 3]);
    gltf.add("nodes", root);
    gltf.add("nodes", joint);
    gltf.json["nodes"][0]["skin"] = gltf.add("skins", json!({"joints": [1, 2]})).into();
    gltf.json["nodes"][1]["children"] = json!([2]);
    gltf.json["scenes"][0]["nodes"] = json!([0, 1]);
    gltf
}

fn plain() -> Gltf {
    let (mut gltf, primitive) = rectangles(&[WHOLE]);
    gltf.show(primitive, [0.0; 3]);
    gltf
}

fn morphed() -> Gltf {
    let (mut gltf, mut primitive) = rectangles(&[WHOLE]);
    primitive["targets"] = json!([{"POSITION": gltf.floats(&[AWAY; 4])}]);
    gltf.show(primitive, [0.0; 3]);
    gltf
}

/// In one second, it takes that property of a node from the first half of `values` to the second.
fn animated(mut gltf: Gltf, node: usize, path: &str, values: &[f32]) -> Gltf {
    let input = gltf.floats(&[[0.0], [1.0]]);
    let output =
        if path == "weights" { gltf.accessor(values, 5126, "SCALAR") } else { gltf.floats(values.as_chunks::<3>().0) };
    let channel = json!({"sampler": 0, "target": {"node": node, "path": path}});
    gltf.add("animations", json!({"samplers": [{"input": input, "output": output}], "channels": [channel]}));
    gltf
}

/// Each carries the square away, by a node, a skin or a morph target.
fn animations() -> [Gltf; 3] {
    let way = [[0.0; 3], AWAY].concat();
    [
        animated(plain(), 0, "translation", &way),
        animated(skinned(1.0, json!({}), json!({})), 2, "translation", &way),
        animated(morphed(), 0, "weights", &[0.0, 1.0]),
    ]
}

#[test]
fn a_skin_has_the_bounds_that_its_joints_give_it() {
    let scaled = skinned(100.0, json!({}), json!({"scale": [0.01, 0.01, 0.01]}));
    let moved = skinned(1.0, json!({"translation": [10, 0, 0]}), json!({}));
    for (gltf, [left, right]) in [(scaled, [-1.0, 1.0]), (moved, [9.0, 11.0])] {
        let rig = rig();
        let (model, ..) = stand(&rig, gltf);
        let bounds = rig.ready(&model).get(&model).unwrap().bounds().unwrap();
        assert!((bounds.min()[0] - left).abs() < 1e-3 && (bounds.max()[0] - right).abs() < 1e-3, "{bounds:?}");
    }
}

#[test]
fn a_pose_carries_demand_with_it() {
    for gltf in animations() {
        let rig = rig();
        rig.files.put("a.glb", gltf);
        let model: Asset<resident::Model> =
            rig.resources.stream_with("a.glb", resident::ModelSettings::default().keep_deformed_meshes());
        let placed = rig.resources.place(&model, resident::IDENTITY);
        let frame = rig.settle(&[far_camera()]);
        let found = frame.get(&model).unwrap();
        let texture = found.materials()[0].base_color.texture;
        assert_eq!(level(&frame, texture), TAIL);
        let mut pose = found.rest_pose().clone();
        frame.get(found.animations()[0]).unwrap().sample(1.0, &mut pose);
        drop(frame);
        placed.set_pose(&pose);
        assert_eq!(level(&rig.settle(&[far_camera()]), texture), 0);
    }
}

#[test]
fn so_do_node_transforms_morph_weights_and_bounds() {
    let follows = |rig: Rig, gltf: Gltf, change: &dyn Fn(&resident::Placement)| {
        let (_model, placed, texture) = stand(&rig, gltf);
        assert_eq!(level(&rig.settle(&[far_camera()]), texture), TAIL);
        change(&placed);
        assert_eq!(level(&rig.settle(&[far_camera()]), texture), 0);
    };
    follows(rig(), plain(), &|placed| placed.set_node_transforms([at(AWAY)]));
    follows(rig(), plain(), &|placed| placed.set_bounds(Bounds::new([23.0, -1.0, 0.0], [25.0, 1.0, 0.0])));

    let layout = resident::VertexLayout::default()
        .stream([(resident::Attribute::MorphPosition(0), wgpu::VertexFormat::Float32x3)]);
    let morphing = Rig::new(&crate::support::Gpu::noop(), crate::support::config(64).vertex_layout(layout));
    morphing.files.put("a.ktx2", crate::support::encode::Ktx2::numbered(1024, 0));
    follows(morphing, morphed(), &|placed| placed.set_morph_weights(&[1.0]));
}

#[test]
fn a_flight_plays_each_kind_of_animation_and_streams_for_it() {
    for gltf in animations() {
        let workshop = Workshop::new();
        let keys = [0, 1].map(|seconds| json!({"seconds": seconds, "eye": [24.0, 0.0, 0.1], "target": AWAY}));
        workshop.put("a.glb", gltf).put("path.json", json!({"keys": keys}).to_string());
        workshop.put("a.ktx2", crate::support::encode::Ktx2::numbered(1024, 255));
        let options = "--path assets/path.json --fps 4 --no-draw --settle --resolution 200x200 --screenshot a.png";
        workshop.run(&format!("fly assets/a.glb {options}")).exits(0);
        assert_eq!(count(&image::open(workshop.path("a.png")).unwrap().into_rgba8(), [0, 255, 0]), 200 * 200);
    }
}

#[test]
fn what_is_drawn_and_was_never_placed_gets_spare_room_and_is_not_called_covered_without() {
    let rig = rig();
    let texture: Asset<Texture> = rig.resources.stream("a.ktx2");
    drop(rig.ready(&texture));
    assert_eq!(rig.settle(&[facing(100.0)]).texture(&texture).finest_level().get(), TAIL);
    drop(rig.until(&[], |frame| {
        _ = frame.texture(&texture).view();
        level(frame, &texture) == 0
    }));

    rig.resources.set_budget(resident::Budget::device(resident::Bytes::mib(1))).unwrap();
    let frame = rig.until(&[], |frame| {
        _ = frame.texture(&texture).view();
        frame.is_settled() && level(frame, &texture) > 0
    });
    assert_eq!(frame.coverage().shortfall(), Some(resident::Shortfall::Budget));
}
