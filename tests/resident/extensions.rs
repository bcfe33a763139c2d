//! glTF's scenes, labels and extensions.

use resident::{Asset, LightKind, Material, Mesh, MipLevel, Model, ModelSettings, Presence, Texture};
use serde_json::{Value, json};

use crate::support::encode::{Ktx2, encode, png};
use crate::support::gltf::Gltf;
use crate::support::{Rig, config, each_rig, facing};

fn with_model(rig: &Rig, gltf: Gltf, test: impl FnOnce(&Model, &resident::Frame)) {
    let model = rig.load::<Model>(&format!("{}.glb", fastrand::u64(..)), gltf);
    let frame = rig.ready(&model);
    assert_eq!(rig.resources.failures(), []);
    test(frame.get(&model).unwrap(), &frame);
}

fn street() -> Gltf {
    let mut gltf = Gltf::squares([("house.png", [0.0; 3]), ("tree.png", [5.0, 0.0, 0.0])]);
    gltf.add("scenes", json!({"name": "Park", "nodes": [1]}));
    let view = gltf.view(&png(2, [9; 4]));
    gltf.add("images", json!({"name": "Logo", "bufferView": view}));
    for array in ["meshes", "nodes", "materials"] {
        gltf.json[array][1]["name"] = json!("Tree");
    }
    gltf
}

#[test]
fn parts_load_by_index_and_by_name_without_the_rest() {
    each_rig(config(8), |rig| {
        rig.files.put("street.glb", street());
        rig.files.put("tree.png", png(4, [1; 4]));
        for (label, x) in [("scene/Park", 6.0), ("scene/1", 6.0), ("node/Tree", 6.0), ("mesh/Tree", 1.0)] {
            let model: Asset<Model> = rig.resources.load(format!("street.glb#{label}"));
            let frame = rig.ready(&model);
            assert_eq!(
                (frame.get(&model).unwrap().instances().len(), frame.get(&model).unwrap().bounds().unwrap().max()[0]),
                (1, x)
            );
        }
        for mesh in ["mesh/1", "mesh/Tree", "mesh/Tree/0"]
            .map(|label| rig.resources.load::<Mesh>(format!("street.glb#{label}")))
        {
            assert_eq!(rig.ready(&mesh).mesh(&mesh).index_count(), 6);
        }
        let logo: Asset<Texture> = rig.resources.load("street.glb#image/Logo");
        let bark: Asset<Material> = rig.resources.load("street.glb#material/Tree");
        let frame = rig.settle(&[]);
        assert_eq!(
            [logo.handle(), frame.get(&bark).unwrap().base_color.texture].map(|it| frame.texture(it).info().size.width),
            [2, 4]
        );
        assert_eq!((rig.files.reads_of("house.png"), rig.resources.failures()), (Vec::new(), Vec::new()));

        let missing = rig.refusal(&rig.resources.load::<Mesh>("street.glb#mesh/Bush"));
        assert_eq!(missing, "street.glb#mesh/Bush: the file has no mesh `Bush`. It has 2, with names such as Tree");
        assert!(rig.refusal(&rig.resources.load::<Mesh>("street.glb#node/0")).contains("labels like #mesh/0"));
    });
}

#[test]
fn cameras_lights_copies_and_extras_are_there() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        let square = gltf.square();
        gltf.show(square, [0.0, 10.0, 0.0]);
        let attributes = json!({"TRANSLATION": gltf.floats(&[[0.0; 3], [4.0, 0.0, 0.0]]), "SCALE": gltf.floats(&[[1.0; 3], [2.0; 3]])});
        gltf.json["nodes"][0]["extensions"] =
            json!({"EXT_mesh_gpu_instancing": {"attributes": attributes}, "KHR_lights_punctual": {"light": 0}});
        gltf.json["extensions"] = json!({"KHR_lights_punctual": {"lights": [{"type": "spot", "spot": {"outerConeAngle": 0.5}, "intensity": 3}]}});
        gltf.json["extensionsRequired"] = json!(["EXT_mesh_gpu_instancing", "KHR_lights_punctual"]);
        gltf.add(
            "cameras",
            json!({"type": "orthographic", "orthographic": {"xmag": 4, "ymag": 2, "znear": 1, "zfar": 9}}),
        );
        gltf.json["nodes"][0]["camera"] = json!(0);
        gltf.json["nodes"][0]["extras"] = json!({"health": 7});
        with_model(rig, gltf, |model, _| {
            assert!(model.instances().iter().map(|it| it.bounds.max()).eq([[1.0, 11.0, 0.0], [6.0, 12.0, 0.0]]));
            let node = &model.nodes()[0];
            let light = &model.lights()[0];
            let camera = &model.cameras()[0];
            assert_eq!((node.light, light.kind, light.intensity), (Some(0), LightKind::Spot(0.0, 0.5), 3.0));
            assert_eq!(
                (node.camera, camera.height, camera.aspect, camera.far),
                (Some(0), Some(4.0), Some(2.0), Some(9.0))
            );
            assert_eq!(node.extras.as_ref().unwrap().parse::<Value>().unwrap(), json!({"health": 7}));
        });
    });
}

#[test]
fn material_extensions_are_data_with_handles_even_where_they_are_required() {
    each_rig(config(8), |rig| {
        rig.files.put("grey.png", png(1, [128; 4]));
        let mut gltf = Gltf::new();
        let grey = gltf.texture(json!({"uri": "grey.png"}));
        let sheen = json!({"sheenColorTexture": grey, "sheenRoughnessTexture": grey, "sheenRoughnessFactor": 0.5});
        gltf.show_square(json!({"extensions": {"KHR_materials_sheen": sheen, "ACME_fur": {"length": 3}}}), [0.0; 3]);
        gltf.json["extensionsRequired"] = json!(["KHR_materials_sheen"]);
        with_model(rig, gltf, |model, frame| {
            let sheen = model.materials()[0].extension("KHR_materials_sheen").unwrap();
            let read = sheen
                .textures
                .iter()
                .map(|(name, used)| (name.as_str(), rig.gpu.first_texels(frame.texture(used.texture).view())[0][0]));
            assert!(read.eq([("sheenColorTexture", 55), ("sheenRoughnessTexture", 128)]));
            assert_eq!(sheen.json.parse::<Value>().unwrap()["sheenRoughnessFactor"], 0.5);
            assert_eq!(model.materials()[0].extension("ACME_fur").unwrap().json.as_str(), r#"{"length":3}"#);
        });
    });
}

#[test]
fn specular_glossiness_becomes_metal_or_paint() {
    each_rig(config(8), |rig| {
        rig.files.put("a.png", png(1, [0; 4]));
        let mut gltf = Gltf::new();
        let texture = gltf.texture(json!({"uri": "a.png"}));
        for extension in [
            json!({"diffuseFactor": [0, 0, 0, 1], "specularFactor": [1.0, 0.766, 0.336], "glossinessFactor": 0.9}),
            json!({"diffuseFactor": [0.5, 0.25, 0, 0.5], "specularFactor": [0.04, 0.04, 0.04], "glossinessFactor": 0.25}),
            json!({"diffuseTexture": texture, "specularGlossinessTexture": texture}),
        ] {
            gltf.show_square(json!({"extensions": {"KHR_materials_pbrSpecularGlossiness": extension}}), [0.0; 3]);
        }
        gltf.json["extensionsRequired"] = json!(["KHR_materials_pbrSpecularGlossiness"]);
        with_model(rig, gltf, |model, frame| {
            let hundredths = |it: &Material| {
                [&it.base_color_factor[..], &[it.metallic_factor, it.roughness_factor]]
                    .concat()
                    .into_iter()
                    .map(|it| (it * 100.0).round() as u8)
                    .collect::<Vec<_>>()
            };
            let found: Vec<_> = model.materials().iter().map(hundredths).collect();
            assert_eq!(found, [[100, 77, 34, 100, 100, 10], [50, 25, 0, 50, 0, 75], [100, 100, 100, 100, 0, 50]]);
            assert_eq!(frame.texture(model.materials()[2].base_color.texture).presence(), Presence::Whole);
        });
    });
}

#[test]
fn a_variant_is_drawn_when_the_settings_name_it_and_shares_the_meshes() {
    each_rig(config(8), |rig| {
        let mut gltf = Gltf::new();
        gltf.show_square(json!({}), [0.0; 3]);
        gltf.add("materials", json!({}));
        gltf.json["extensions"] = json!({"KHR_materials_variants": {"variants": [{"name": "New"}, {"name": "Worn"}]}});
        gltf.json["meshes"][0]["primitives"][0]["extensions"] =
            json!({"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [1]}]}});
        rig.files.put("shoe.glb", gltf);
        let shoes = ["New", "Worn", "Lost"]
            .map(|name| rig.resources.load_with::<Model>("shoe.glb", ModelSettings::default().variant(name)));
        let frame = rig.settle(&[]);
        let [new, worn] = [0, 1].map(|at| &frame.get(&shoes[at]).unwrap().instances()[0]);
        assert_eq!((new.material, worn.material, new.mesh), (0, 1, worn.mesh));
        assert!(rig.refusal(&shoes[2]).contains("no variant `Lost`. It has `New`, `Worn`"));
    });
}

#[test]
fn an_image_of_an_extension_is_preferred_to_the_plain_one() {
    each_rig(config(8), |rig| {
        let mut dds = Vec::new();
        dds::header::Header::new_image(2, 2, dds::Format::R8G8B8A8_UNORM).write(&mut dds).unwrap();
        rig.files.put("a.dds", [dds, vec![0; 16]].concat());
        rig.files.put("a.webp", encode(image::RgbaImage::new(3, 3), image::ImageFormat::WebP));
        for (extension, uri, width) in [("MSFT_texture_dds", "a.dds", 2), ("EXT_texture_webp", "a.webp", 3)] {
            let mut gltf = Gltf::squares([("missing.png", [0.0; 3])]);
            gltf.json["textures"][0]["extensions"][extension]["source"] =
                json!(gltf.add("images", json!({"uri": uri})));
            with_model(rig, gltf, |model, frame| {
                assert_eq!(frame.texture(model.materials()[0].base_color.texture).info().size.width, width)
            });
        }
    });
}

#[test]
fn a_texture_that_repeats_four_times_is_demanded_two_levels_coarser() {
    each_rig(config(16), |rig| {
        rig.files.put("a.ktx2", Ktx2::numbered(1024, 0));
        let mut gltf = Gltf::squares([("a.ktx2", [0.0; 3])]);
        gltf.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] =
            json!({"KHR_texture_transform": {"scale": [4, 4], "rotation": 1}});
        let model = rig.stream::<Model>("tiled.glb", gltf);
        let _placed = rig.resources.place(&model, resident::IDENTITY);
        let texture = rig.settle(&[facing(900.0)]).get(&model).unwrap().materials()[0].base_color.texture;
        assert_eq!(rig.resources.demanded_level(texture), Some(MipLevel::new(2)));
    });
}
