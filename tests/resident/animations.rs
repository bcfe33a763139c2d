//! Sampling and skinning, against values worked out from the glTF specification.

use glam::{Mat4, Quat, Vec3, vec3};
use resident::{Animation, Asset, Attribute, Model, ModelSettings, NodePose, Residence, Skeleton, VertexLayout};
use serde_json::json;

use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config, each_rig};

/// One node at each of some times, after keys at 1 and 3 seconds.
fn sampled<const N: usize>(path: &str, interpolation: &str, values: &[[f32; N]], times: &[f32]) -> Vec<NodePose> {
    let rig = Rig::new(&Gpu::new(), config(8));
    let mut gltf = Gltf::new();
    gltf.add("nodes", json!({}));
    let sampler =
        json!({"input": gltf.floats(&[[1.0], [3.0]]), "output": gltf.floats(values), "interpolation": interpolation});
    let channels =
        json!([{"sampler": 0, "target": {"node": 0, "path": path}}, {"sampler": 0, "target": {"path": "pointer"}}]);
    gltf.add("animations", json!({"samplers": [sampler], "channels": channels}));
    let model = rig.load::<Model>("a.glb", gltf);
    let frame = rig.ready(&model);
    let model = frame.get(&model).unwrap();
    let at = |&time: &f32| {
        let mut pose = model.rest_pose().clone();
        frame.get(model.animations()[0]).unwrap().sample(time, &mut pose);
        pose.nodes.remove(0)
    };
    times.iter().map(at).collect()
}

#[test]
fn step_and_linear_keys_hold_beyond_their_ends() {
    let keys = [[2.0, 0.0, 0.0], [6.0, 0.0, 0.0]];
    let times = [0.0, 1.5, 2.99, 3.0, 9.0];
    assert!(sampled("scale", "STEP", &keys, &times).iter().map(|it| it.scale[0]).eq([2.0, 2.0, 2.0, 6.0, 6.0]));
    assert!(
        sampled("translation", "LINEAR", &keys, &times)
            .iter()
            .map(|it| it.translation[0])
            .eq([2.0, 3.0, 5.98, 6.0, 6.0])
    );
    assert_eq!(sampled("weights", "LINEAR", &[[0.0], [1.0], [1.0], [0.0]], &[1.5])[0].weights, [0.25, 0.75]);
}

#[test]
fn rotations_take_the_shorter_arc_at_an_even_pace() {
    // The second key is a turn of 120 degrees, written with its signs reversed.
    let keys = [[0.0, 0.0, 0.0, 1.0], [0.0, 0.0, -0.75f32.sqrt(), -0.5]];
    let turned = Quat::from_array(sampled("rotation", "LINEAR", &keys, &[1.5])[0].rotation) * Vec3::X;
    assert!(turned.abs_diff_eq(vec3(0.75f32.sqrt(), 0.5, 0.0), 1e-5), "{turned}");
}

#[test]
fn cubic_keys_scale_their_tangents_by_the_time_between_them() {
    // At t = 1/4 of 2 seconds: 27/32 * 1 + 2 * 9/64 * 4 + 5/32 * 5 + 2 * -3/64 * -8.
    let keys = [99.0, 1.0, 4.0, -8.0, 5.0, 99.0].map(|x| [x, 0.0, 0.0]);
    assert!(
        sampled("translation", "CUBICSPLINE", &keys, &[0.0, 1.5, 4.0])
            .iter()
            .map(|it| it.translation[0])
            .eq([1.0, 3.5, 5.0])
    );
    let keys = [[0.0; 4], [0.0, 0.0, 0.0, 1.0], [0.0; 4], [0.0; 4], [0.0, 0.0, 1.0, 0.0], [0.0; 4]];
    let half = Quat::from_array(sampled("rotation", "CUBICSPLINE", &keys, &[2.0])[0].rotation);
    assert!(half.abs_diff_eq(Quat::from_xyzw(0.0, 0.0, 0.5f32.sqrt(), 0.5f32.sqrt()), 1e-6));
}

#[test]
fn a_joint_matrix_is_its_place_in_the_model_times_its_inverse_bind() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        gltf.add("nodes", json!({"name": "hand", "translation": [0, 2, 0]}));
        gltf.add(
            "nodes",
            json!({"name": "arm", "children": [0], "matrix": Mat4::from_scale(Vec3::splat(3.0)).to_cols_array()}),
        );
        let binds = [-1.0, -2.0].map(|y| Mat4::from_translation(vec3(0.0, y, 0.0)).to_cols_array());
        let binds = gltf.accessor(&binds, 5126, "MAT4");
        gltf.add("skins", json!({"name": "rig", "joints": [1, 0], "inverseBindMatrices": binds}));
        let sampler = json!({"input": gltf.floats(&[[0.0]]), "output": gltf.floats(&[[0.0, 0.0, 1.0, 0.0]])});
        gltf.add("animations", json!({"name": "flip", "samplers": [sampler], "channels": [{"sampler": 0, "target": {"node": 1, "path": "rotation"}}]}));
        rig.files.put("a.glb", gltf);

        let skin: Asset<Skeleton> = rig.resources.load("a.glb#skin/rig");
        let flip: Asset<Animation> = rig.resources.load("a.glb#animation/flip");
        let frame = rig.settle(&[]);
        let skin = frame.get(&skin).unwrap();
        let flip = frame.get(&flip).unwrap();
        let mut pose = (*skin.rest_pose).clone();
        flip.sample(0.0, &mut pose);
        let moved = skin
            .joint_matrices(&pose)
            .into_iter()
            .map(|it| Mat4::from_cols_array_2d(&it).transform_point3(vec3(1.0, 2.0, 0.0)));
        assert!(moved.eq([vec3(-3.0, -3.0, 0.0), vec3(-3.0, -6.0, 0.0)]));
        assert_eq!(skin.joints[1].name.as_deref(), Some("hand"));
    });
}

#[test]
fn morph_targets_are_attributes_and_follow_their_vertices() {
    let layout = VertexLayout::new([
        (Attribute::MorphPosition(1), wgpu::VertexFormat::Float32),
        (Attribute::Normal, wgpu::VertexFormat::Float32),
    ]);
    each_rig(config(8).vertex_layout(layout), |rig| {
        let mut gltf = Gltf::new();
        let mut square = gltf.square();
        let sparse = json!({"count": 1, "indices": {"bufferView": gltf.view(&[2]), "componentType": 5121}, "values": {"bufferView": gltf.view(bytemuck::bytes_of(&[7f32, 0.0, 0.0]))}});
        let second =
            gltf.add("accessors", json!({"componentType": 5126, "type": "VEC3", "count": 4, "sparse": sparse}));
        square["targets"] = json!([{"POSITION": gltf.floats(&[[1.0; 3]; 4])}, {"POSITION": second}]);
        gltf.show(square, [0.0; 3]);
        gltf.json["meshes"][0]["weights"] = json!([0.5, 0.25]);
        rig.files.put("a.glb", gltf);

        let model: Asset<Model> = rig.resources.load_with("a.glb", ModelSettings::default().meshes(Residence::Both));
        let frame = rig.ready(&model);
        let model = frame.get(&model).unwrap();
        let primitive = &model.meshes()[0].primitives[0];
        assert_eq!((primitive.morph_targets, &model.rest_pose().nodes[0].weights[..]), (2, &[0.5, 0.25][..]));
        assert!(
            rig.gpu
                .read::<[f32; 2]>(frame.mesh(primitive.mesh).vertices(0))
                .iter()
                .map(|it| it[0])
                .eq([0.0, 0.0, 7.0, 0.0, 7.0, 0.0])
        );
        assert_eq!(
            frame.mesh_data(primitive.mesh).unwrap().attribute(Attribute::MorphPosition(0)).unwrap(),
            [[1.0, 1.0, 1.0, 0.0]; 6]
        );
    });
}

#[test]
fn a_skinned_mesh_stands_where_its_joints_put_it_and_not_its_node() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        let square = gltf.square();
        gltf.show(square, [50.0, 0.0, 0.0]);
        let binds = gltf.accessor(&[Mat4::from_scale(vec3(8.0, 8.0, 8.0)).to_cols_array()], 5126, "MAT4");
        let joint = gltf.add("nodes", json!({"translation": [0, 1, 0]}));
        gltf.json["nodes"][0]["skin"] =
            gltf.add("skins", json!({"joints": [joint], "inverseBindMatrices": binds})).into();
        let model = rig.load::<Model>("a.glb", gltf);
        let expected = resident::Bounds::new([-8.0, -7.0, 0.0], [8.0, 9.0, 0.0]);
        assert_eq!(rig.ready(&model).get(&model).unwrap().bounds(), Some(expected));
    });
}
