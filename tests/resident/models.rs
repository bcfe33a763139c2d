use base64::Engine as _;
use resident::{AlphaMode, Attribute, Model, Presence, Sampler, VertexLayout};
use serde_json::json;
use wgpu::{TextureFormat, VertexFormat};

use crate::support::encode::{Ktx2, png};
use crate::support::gltf::{CORNERS, Gltf, UVS};
use crate::support::{config, each_rig};

#[test]
fn a_model_is_the_same_as_glb_with_a_file_and_with_a_data_uri() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        let square = gltf.square();
        gltf.show(square, [0.0; 3]);
        rig.files.put("in/my buffer.bin", gltf.buffer.clone());
        let inline =
            format!("data:application/octet-stream;base64,{}", base64::prelude::BASE64_STANDARD.encode(&gltf.buffer));
        let files = [gltf.glb(), gltf.text("my%20buffer.bin").into(), gltf.text(&inline).into()];
        for (name, file) in ["in/a.glb", "in/b.gltf", "in/c.gltf"].into_iter().zip(files) {
            let model = rig.load::<Model>(name, file);
            let frame = rig.resources.begin_frame(&[]);
            let mesh = frame.mesh(frame.get(&model).unwrap().instances()[0].mesh);
            let vertices = rig.gpu.read::<[f32; 8]>(mesh.vertices(0));
            let drawn: Vec<_> =
                rig.gpu.read::<u32>(mesh.indices()).iter().map(|&at| vertices[at as usize].to_vec()).collect();
            let expected = [0, 1, 2, 0, 2, 3].map(|at| [&CORNERS[at][..], &[0.0, 0.0, 1.0], &UVS[at]].concat());
            assert_eq!(drawn, expected, "{name}");
        }
    });
}

#[test]
fn vertices_are_in_the_hosts_layout_and_meshes_share_an_arena() {
    let layout = VertexLayout::new([
        (Attribute::TexCoord(0), VertexFormat::Unorm16x2),
        (Attribute::Color(0), VertexFormat::Unorm8x4),
    ]);
    each_rig(config(8).vertex_layout(layout), |rig| {
        rig.files.put("a.png", png(1, [0; 4]));
        let model = rig.load::<Model>("two.glb", Gltf::squares([("a.png", [0.0; 3]), ("a.png", [3.0; 3])]));
        let frame = rig.resources.begin_frame(&[]);
        let [a, b] = [0, 1].map(|index| frame.mesh(frame.get(&model).unwrap().instances()[index].mesh).vertices(0));
        assert_eq!(rig.gpu.read::<[u16; 4]>(b), UVS.map(|[u, v]| [u, v, 1.0, 1.0].map(|it| it as u16 * u16::MAX)));
        assert!(a.buffer() == b.buffer() && a.offset() != b.offset());
    });
}

#[test]
fn nodes_pass_their_transforms_down() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        let square = gltf.square();
        let child = gltf.show(square, [1.0, 0.0, 0.0]);
        let quarter_turn = [0.0, 0.0, 0.5f32.sqrt(), 0.5f32.sqrt()];
        let parent = gltf
            .add("nodes", json!({"children": [child], "rotation": quarter_turn, "scale": [2, 2, 2], "name": "arm"}));
        gltf.add("nodes", json!({"mesh": 0, "name": "in no scene"}));
        gltf.json["scenes"][0]["nodes"] = json!([parent]);
        let model = rig.load::<Model>("arm.glb", gltf);
        let frame = rig.resources.begin_frame(&[]);
        let model = frame.get(&model).unwrap();
        assert_eq!((model.instances().len(), model.nodes()[child].parent), (1, Some(parent)));
        let bounds = model.bounds().unwrap();
        assert_eq!([bounds.min(), bounds.max()].map(|it| it.map(f32::round)), [[-2.0, 0.0, 0.0], [2.0, 4.0, 0.0]]);
    });
}

#[test]
fn each_image_is_in_the_colour_space_that_its_use_needs() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        let view = gltf.view(&png(4, [128, 128, 128, 255]));
        let embedded = gltf.texture(json!({"bufferView": view, "mimeType": "image/png"}));
        let named = gltf.texture(json!({"uri": "glow.ktx2"}));
        rig.files.put("glow.ktx2", Ktx2::numbered(4, 128));
        gltf.add("samplers", json!({"wrapS": 33071, "wrapT": 33648}));
        gltf.json["textures"][0]["sampler"] = json!(0);
        let pbr = json!({"baseColorTexture": embedded, "metallicRoughnessTexture": embedded, "roughnessFactor": 0.25});
        let material = json!({"pbrMetallicRoughness": pbr, "occlusionTexture": embedded, "emissiveTexture": named, "alphaMode": "MASK"});
        gltf.show_square(material, [0.0; 3]);

        let model = rig.load::<Model>("grey.glb", gltf);
        let frame = rig.resources.begin_frame(&[]);
        let material = &frame.get(&model).unwrap().materials()[0];
        let green = material.textures().map(|used| rig.gpu.first_texels(frame.texture(used.texture).view())[0][1]);
        assert_eq!(green, [55, 128, 128, 128, 55]);
        assert_eq!(frame.texture(material.emissive.texture).info().format, TextureFormat::Rgba8UnormSrgb);
        assert_eq!(material.occlusion.texture, material.metallic_roughness.texture, "equal texels are loaded once");
        assert_eq!((material.roughness_factor, material.alpha_mode), (0.25, AlphaMode::Mask(0.5)));
        let sampler = Sampler::default().wrap(wgpu::AddressMode::ClampToEdge, wgpu::AddressMode::MirrorRepeat);
        assert_eq!(material.base_color.sampler, sampler);
    });
}

#[test]
fn two_models_share_an_image_until_both_are_dropped() {
    each_rig(config(8), |rig| {
        rig.files.put("shared.png", png(4, [9; 4]));
        let [a, b] =
            ["a/m.glb", "b/m.glb"].map(|name| rig.load::<Model>(name, Gltf::squares([("../shared.png", [0.0; 3])])));
        let texture = rig.settle(&[]).get(&a).unwrap().materials()[0].base_color.texture;
        drop(a);
        assert_eq!(rig.settle(&[]).texture(texture).presence(), Presence::Whole);
        assert_eq!(rig.files.reads_of("shared.png").len(), 1);
        drop(b);
        assert!(rig.settle(&[]).texture(texture).presence().is_fallback());
    });
}

#[test]
fn only_the_textures_of_the_roles_that_are_named_are_loaded() {
    each_rig(config(4), |rig| {
        let mut gltf = Gltf::squares([("colour.png", [0.0; 3])]);
        gltf.json["materials"][0]["normalTexture"] = gltf.texture(json!({"uri": "missing.png"}));
        rig.files.put("colour.png", png(1, [9; 4]));
        rig.files.put("a.glb", gltf.glb());
        let settings = resident::ModelSettings::default().only_roles([resident::Role::BaseColor]);
        let model = rig.resources.load_with::<Model>("a.glb", settings);
        let frame = rig.ready(&model);
        let material = &frame.get(&model).unwrap().materials()[0];
        assert!(!frame.texture(material.base_color.texture).presence().is_fallback());
        assert!(material.normal.texture.is_null() && rig.files.reads_of("missing.png").is_empty());
    });
}
