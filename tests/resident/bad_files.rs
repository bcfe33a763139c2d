use image::{ImageFormat, RgbImage};
use resident::{Asset, Chunk, Dir, ErrorKind, Fallback, Key, Model, Presence, Source as _, State, Texture};
use serde_json::json;

use crate::support::encode::{BC7, Ktx2, encode, noise, png};
use crate::support::gltf::Gltf;
use crate::support::{PATIENCE, config, each_rig};

#[test]
fn a_bad_texture_is_named_with_the_cause_and_drawn_as_a_fallback() {
    let photo = RgbImage::from_raw(64, 64, noise(64 * 64 * 3, 1)).unwrap();
    let half = |file: Vec<u8>| file[..file.len() / 2].to_vec();
    let cases = [
        ("half.png", half(encode(photo.clone(), ImageFormat::Png)), "cut short"),
        ("half.jpg", half(encode(photo, ImageFormat::Jpeg)), "cut short"),
        ("half.ktx2", half(Ktx2::noise(BC7, 64, 64).bytes()), "cut short"),
        ("empty.png", Vec::new(), "is empty"),
        ("page.png", b"<!DOCTYPE html><title>404</title>".to_vec(), "HTML"),
        ("pointer.ktx2", b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS"),
        ("model.png", Gltf::new().glb(), "a glTF model"),
    ];
    each_rig(config(8), |rig| {
        for (name, bytes, cause) in cases.clone() {
            rig.files.put(name, bytes);
            let asset: Asset<Texture> = rig.resources.stream(name);
            let error = rig.resources.wait(&asset, PATIENCE).unwrap_err().to_string();
            assert!(error.starts_with(name) && error.contains(cause), "{error}");
            assert_eq!(rig.settle(&[]).texture(&asset).presence(), Presence::Fallback(Fallback::Failed));
        }
    });
}

#[test]
fn the_rest_of_a_scene_is_drawn_around_a_missing_image_and_a_broken_mesh() {
    each_rig(config(8), |rig| {
        rig.files.put("good.png", png(4, [255; 4]));
        let mut gltf = Gltf::squares([("good.png", [0.0; 3]), ("gone.png", [0.0; 3])]);
        let mut broken = gltf.square();
        broken["indices"] = json!(gltf.accessor(&[0u16, 1, 9], 5123, "SCALAR"));
        gltf.show(broken, [0.0; 3]);
        let asset = rig.load::<Model>("scene.glb", gltf);

        let frame = rig.resources.begin_frame(&[]);
        let model = frame.get(&asset).unwrap();
        let failed = Presence::Fallback(Fallback::Failed);
        assert_eq!(
            [0, 1, 2].map(|at| frame.mesh(model.instances()[at].mesh).presence()),
            [Presence::Whole, Presence::Whole, failed]
        );
        assert_eq!(
            [0, 1].map(|at| frame.texture(model.materials()[at].base_color.texture).presence()),
            [Presence::Whole, failed]
        );
        let [image, mesh] = &rig.resources.failures()[..] else { panic!("{:?}", rig.resources.failures()) };
        assert_eq!((image.key().unwrap().as_str(), image.kind()), ("gone.png", ErrorKind::NotFound));
        assert_eq!(mesh.to_string(), "scene.glb#mesh/2/0: index 9 is beyond its 4 vertices");
    });
}

#[test]
fn a_bad_model_is_named_with_the_cause() {
    let changed = |pointer: &str, value| {
        let mut gltf = Gltf::squares([("a.png", [0.0; 3])]);
        gltf.json["nodes"][0]["children"] = json!([]);
        gltf.json["extensionsRequired"] = json!([]);
        *gltf.json.pointer_mut(pointer).unwrap() = value;
        gltf.glb()
    };
    let cases = [
        (changed("/asset/version", json!("1.0")), "version 1.0"),
        (changed("/nodes/0/children", json!([0])), "its own ancestor"),
        (changed("/nodes/0/mesh", json!(5)), "mesh 5"),
        (changed("/nodes/0/mesh", json!("five")), "nodes[0].mesh"),
        (changed("/extensionsRequired", json!(["ACME_magic"])), "ACME_magic"),
        (changed("/nodes/0/mesh", json!(0))[..100].to_vec(), "cut short"),
        (b"{\"asset\": {\"ver".to_vec(), "cut short"),
        (png(1, [0; 4]), "a PNG image"),
    ];
    each_rig(config(8), |rig| {
        for (index, (bytes, cause)) in cases.clone().into_iter().enumerate() {
            let error = rig.try_load::<Model>(&format!("{index}.glb"), bytes).unwrap_err().to_string();
            assert!(error.starts_with(&format!("{index}.glb: ")) && error.contains(cause), "{error}");
        }
    });
}

#[test]
fn a_file_that_goes_keeps_its_last_good_levels() {
    each_rig(config(8), |rig| {
        let asset = rig.stream::<Texture>("goes.ktx2", Ktx2::numbered(256, 1));
        drop(rig.settle(&[]));
        rig.files.remove("goes.ktx2");
        let frame = rig.until(&[], |frame| {
            rig.resources.demand(&asset, resident::Demand::pixels(256.0));
            frame.coverage().shortfall() == Some(resident::Shortfall::Failed)
        });
        assert_eq!(rig.gpu.first_texels(frame.texture(&asset).view())[0], [2, 1, 0, 255]);
        assert!(matches!(rig.resources.state(&asset), State::Failed(error) if error.kind() == ErrorKind::NotFound));
    });
}

#[test]
fn a_dir_serves_nothing_outside_its_folder() {
    let outer = tempfile::tempdir().unwrap();
    let secret = outer.path().join("secret");
    let inner = outer.path().join("inner");
    std::fs::write(&secret, "hidden").unwrap();
    std::fs::create_dir(&inner).unwrap();
    let mut ways = vec!["../secret", secret.to_str().unwrap()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&secret, inner.join("link")).unwrap();
        ways.push("link");
    }
    for way in ways {
        let read = |dir: Dir| pollster::block_on(dir.read(&Key::file(way), 1..99));
        assert!(read(Dir::new(&inner)).unwrap_err().to_string().contains("outside"), "{way}");
        assert_eq!(read(Dir::new(&inner).unconfined()).as_ref().map(Chunk::bytes).unwrap(), b"idden");
    }
}
