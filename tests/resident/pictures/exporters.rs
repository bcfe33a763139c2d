//! Visibility, animation pointers, morph weights, and extensions that are not understood.

use resident::{Animation, Asset, Attribute, Model, ModelSettings, Residence, VertexLayout};
use serde_json::json;
use wgpu::VertexFormat::Float32x3;

use super::{each_way, plain_gpu};
use crate::support::gltf::Gltf;
use crate::support::{Rig, Workshop, config};

fn hide(model: &mut Gltf, node: usize) {
    model.json["nodes"][node]["extensions"] = json!({"KHR_node_visibility": {"visible": false}});
}

#[test]
fn a_hidden_node_hides_what_is_below_it() {
    let mut model = Gltf::new();
    for z in [0.0, 1.0, 2.0] {
        model.show_square(json!({}), [0.0, 0.0, z]);
    }
    hide(&mut model, 1);
    model.json["nodes"][1]["children"] = json!([2]);
    model.json["scenes"][0]["nodes"] = json!([0, 1]);
    model.json["extensionsRequired"] = json!(["KHR_node_visibility"]);
    let workshop = Workshop::new();
    each_way(workshop.put("a.glb", model), &plain_gpu(), |rig| {
        let asset: Asset<Model> = rig.resources.load("a.glb");
        let frame = rig.ready(&asset);
        let model = frame.get(&asset).unwrap();
        assert_eq!((model.instances().len(), model.bounds().unwrap().max()[2]), (1, 0.0));
        assert_eq!(model.rest_pose().visibility(), [true, false, false]);
        assert_eq!(rig.resources.warnings(&asset), [""; 0]);
        let part: Asset<Model> = rig.resources.load("a.glb#node/2");
        assert_eq!(rig.ready(&part).get(&part).unwrap().instances().len(), 1);
    });
}

#[test]
fn a_pointer_animates_a_pose_or_is_passed_to_the_host() {
    let mut model = morphed();
    let times = model.floats(&[[0.0], [2.0]]);
    let vectors = model.floats(&[[0.0; 3], [2.0, 4.0, 6.0]]);
    let flags = model.accessor(&[0u8, 1], 5121, "SCALAR");
    let samplers = json!([
        {"input": times, "output": vectors},
        {"input": times, "output": flags, "interpolation": "STEP"},
        {"input": times, "output": times},
    ]);
    let channels = [
        (0, "/nodes/0/translation"),
        (0, "/materials/0/emissiveFactor"),
        (1, "/nodes/0/extensions/KHR_node_visibility/visible"),
        (2, "/nodes/0/weights/0"),
    ];
    let channels = channels.map(|(sampler, pointer)| {
        json!({"sampler": sampler, "target": {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}})
    });
    model.add("animations", json!({"samplers": samplers, "channels": channels}));
    model.json["extensionsRequired"] = json!(["KHR_animation_pointer"]);
    let workshop = Workshop::new();
    each_way(workshop.put("a.glb", model), &plain_gpu(), |rig| {
        let model: Asset<Model> = rig.resources.load("a.glb");
        let mut pose = rig.ready(&model).get(&model).unwrap().rest_pose().clone();
        let asset: Asset<Animation> = rig.resources.load("a.glb#animation/0");
        let frame = rig.ready(&asset);
        let animation = frame.get(&asset).unwrap();
        animation.sample(1.0, &mut pose);
        let node = &pose.nodes[0];
        assert_eq!((node.translation, node.visible, &node.weights[..]), ([1.0, 2.0, 3.0], false, &[1.0][..]));
        let pointers: Vec<_> = animation.pointers.iter().map(|it| (it.pointer(), it.sample(1.0))).collect();
        assert_eq!(pointers, [("/materials/0/emissiveFactor", vec![1.0, 2.0, 3.0])]);
    });
}

/// A square without normals. Its target moves its right edge by 4 along z, and has the weight 0.5.
fn morphed() -> Gltf {
    let mut model = Gltf::new();
    let mut square = model.square();
    square["targets"] = json!([{"POSITION": model.floats(&[[0.0; 3], [0.0, 0.0, 4.0], [0.0, 0.0, 4.0], [0.0; 3]])}]);
    model.show(square, [0.0; 3]);
    model.json["meshes"][0]["weights"] = json!([0.5]);
    model
}

/// For each instance, the position and the `second` attribute of its top right vertex, and how far its bounds reach.
fn top_right(workshop: &Workshop, second: Attribute, settings: &ModelSettings) -> Vec<([f32; 6], f32)> {
    workshop.cook("a.pack", |cooker| cooker);
    let last = if second == Attribute::Normal { Attribute::Color(0) } else { Attribute::Normal };
    let config =
        config(8).vertex_layout(VertexLayout::new([Attribute::Position, second, last].map(|it| (it, Float32x3))));
    let loose = Rig::over(&plain_gpu(), resident::Dir::new(workshop.path("assets")), config.clone());
    let [loose, cooked] = [loose, Rig::over(&plain_gpu(), workshop.open("a.pack"), config)].map(|rig| {
        let asset: Asset<Model> = rig.resources.load_with("a.glb", settings.clone());
        let frame = rig.ready(&asset);
        let of_instance = |instance: &resident::Instance| {
            let vertices = rig.gpu.read::<[f32; 9]>(frame.mesh(instance.mesh).vertices(0));
            let corner = vertices.into_iter().find(|vertex| vertex[..2] == [1.0, 1.0]).unwrap();
            (std::array::from_fn(|at| (corner[at] * 100.0).round() / 100.0), instance.bounds.max()[2])
        };
        Vec::from_iter(frame.get(&asset).unwrap().instances().iter().map(of_instance))
    });
    assert_eq!(loose, cooked);
    loose
}

#[test]
fn default_weights_shape_a_mesh_whose_targets_the_host_does_not_see() {
    let mut model = morphed();
    model.add("nodes", json!({"mesh": 0, "weights": [0.0]}));
    model.json["scenes"][0]["nodes"] = json!([0, 1]);
    let workshop = Workshop::new();
    let found = top_right(workshop.put("a.glb", model), Attribute::Normal, &ModelSettings::default());
    assert_eq!(found, [([1.0, 1.0, 2.0, -0.71, 0.0, 0.71], 2.0), ([1.0, 1.0, 0.0, 0.0, 0.0, 1.0], 0.0)]);
}

#[test]
fn a_host_that_morphs_gets_the_base_shape_and_flat_normals_for_its_targets() {
    let workshop = Workshop::new();
    workshop.put("a.glb", morphed());
    let usual = ModelSettings::default();
    assert_eq!(top_right(&workshop, Attribute::MorphPosition(0), &usual), [([1.0, 1.0, 0.0, 0.0, 0.0, 4.0], 2.0)]);
    assert_eq!(top_right(&workshop, Attribute::MorphNormal(0), &usual), [([1.0, 1.0, 0.0, -0.89, 0.0, -0.55], 2.0)]);
    let on_host = usual.meshes(Residence::Both);
    assert_eq!(top_right(&workshop, Attribute::Normal, &on_host), [([1.0, 1.0, 0.0, 0.0, 0.0, 1.0], 2.0)]);
}

#[test]
fn an_extension_that_is_ignored_and_may_change_the_picture_is_warned_of() {
    let mut model = morphed();
    model.json["extensionsUsed"] = json!(["KHR_gaussian_splatting", "KHR_xmp_json_ld", "KHR_materials_sheen"]);
    let workshop = Workshop::new();
    each_way(workshop.put("a.glb", model), &plain_gpu(), |rig| {
        let asset: Asset<Model> = rig.resources.load("a.glb");
        drop(rig.ready(&asset));
        let expected = "a.glb: it may not look as it should: it uses KHR_gaussian_splatting, which is not supported";
        assert_eq!(rig.resources.warnings(&asset), [expected]);
    });
}

#[test]
fn a_morph_target_that_is_ignored_is_warned_of() {
    let mut model = morphed();
    model.json["meshes"][0]["primitives"][0]["targets"][0]["TEXCOORD_0"] = json!(model.floats(&[[0.5; 2]; 4]));
    let workshop = Workshop::new();
    let report = workshop.put("a.glb", model).cook("a.pack", |cooker| cooker);
    let rig = workshop.loose(&plain_gpu());
    let asset: Asset<Model> = rig.resources.load("a.glb");
    drop(rig.ready(&asset));
    let expected = "a.glb: it may not look as it should: it uses a morph target of TEXCOORD_0, which is not supported";
    assert_eq!(rig.resources.warnings(&asset), [expected]);
    assert_eq!(report.warnings[0].to_string(), expected);
}
