//! What glTF allows and few files have, and what it forbids and would cost much.

use resident::{AlphaMode, Attribute, Model, ModelSettings, Residence, VertexLayout};
use serde_json::json;

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config};

fn rig() -> Rig {
    let layout =
        VertexLayout::new([Attribute::Position, Attribute::Tangent].map(|it| (it, wgpu::VertexFormat::Float32x4)));
    let rig = Rig::new(&Gpu::noop(), config(16).vertex_layout(layout));
    rig.files.put("a.png", png(4, [128, 128, 255, 255]));
    rig
}

#[test]
fn extras_that_serde_refuses_and_an_unknown_alpha_mode_leave_the_material_whole() {
    let rig = rig();
    let places = [
        "/materials/0",
        "/materials/0/pbrMetallicRoughness",
        "/materials/0/pbrMetallicRoughness/baseColorTexture",
        "/textures/0",
    ];
    for (number, place) in places.into_iter().enumerate() {
        let mut gltf = Gltf::squares([("a.png", [0.0; 3])]);
        gltf.json.pointer_mut(place).unwrap()["extras"] = json!("odd");
        gltf.json["materials"][0]["alphaMode"] = json!("mask");
        rig.files.put("m.bin", gltf.buffer.clone());
        let text = gltf.text("m.bin").replace("\"odd\"", r#"["\ud83d", 1e999]"#);
        let model = rig.load::<Model>(&format!("{number}.gltf"), text);
        let frame = rig.ready(&model);
        let material = &frame.get(&model).unwrap().materials()[0];
        assert!(!frame.texture(material.base_color.texture).presence().is_fallback(), "{place}");
        assert_eq!((material.alpha_mode, material.extras.is_some()), (AlphaMode::Opaque, number == 0));
    }
}

#[test]
fn a_normal_map_that_only_a_variant_has_gets_tangents() {
    let rig = rig();
    let mut gltf = Gltf::new();
    let mut square = gltf.square();
    let texture = gltf.texture(json!({"uri": "a.png"}));
    // U runs along y.
    square["attributes"]["TEXCOORD_0"] = json!(gltf.floats(&[[0.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]]));
    let material = gltf.add("materials", json!({"normalTexture": texture}));
    square["extensions"] = json!({"KHR_materials_variants": {"mappings": [{"material": material, "variants": [0]}]}});
    gltf.json["extensions"] = json!({"KHR_materials_variants": {"variants": [{"name": "rough"}]}});
    gltf.show(square, [0.0; 3]);
    rig.files.put("m.glb", gltf);
    let model = rig.resources.load_with::<Model>("m.glb", ModelSettings::default().meshes(Residence::Both));
    let frame = rig.ready(&model);
    let mesh = frame.mesh_data(frame.get(&model).unwrap().instances()[0].mesh).unwrap();
    assert!(mesh.attribute(Attribute::Tangent).unwrap().iter().all(|tangent| tangent[1] > 0.99));
}

#[test]
fn small_files_that_would_take_much_are_refused() {
    let rig = rig();
    let mut skinned = Gltf::new();
    let mut copied = Gltf::squares([("a.png", [0.0; 3])]);
    skinned.add("nodes", json!({"name": "n".repeat(50_000)}));
    skinned.add("skins", json!({"joints": vec![0; 50_000]}));
    let attributes = json!({"TRANSLATION": copied.floats(&[[0.0; 3]]), "SCALE": copied.floats(&[[1.0; 3]; 9])});
    copied.json["nodes"][0]["extensions"] = json!({"EXT_mesh_gpu_instancing": {"attributes": attributes}});
    for (name, gltf, cause) in [("a.glb", skinned, "Limits::decoded_bytes"), ("b.glb", copied, "differ in length")] {
        let error = rig.try_load::<Model>(name, gltf).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
