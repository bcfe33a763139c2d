//! Files as people really have them.

use resident::{Asset, Dir, Model, Presence, Resources, Texture};

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, config, each_rig, resident};

/// Some JSON as other tools would write it. It must have no digits in strings but after a letter or a space.
pub fn respelled(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let value: serde_json::Value = serde_json::from_str(text).unwrap();
    let sorted = value.to_string();
    let pretty = serde_json::to_string_pretty(&value).unwrap();
    let with_suffix = |suffix: &str| {
        let is_whole = |line: &str| line.trim_end_matches(',').rsplit(' ').next().unwrap().parse::<i64>().is_ok();
        let respell = |line: &str| {
            if is_whole(line) {
                line.trim_end_matches(',').to_owned() + suffix + &line[line.trim_end_matches(',').len()..]
            } else {
                line.into()
            }
        };
        pretty.lines().map(respell).collect::<String>().into_bytes()
    };
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect();
    vec![
        ("sorted keys", sorted.into()),
        ("CRLF", pretty.replace('\n', "\r\n").into()),
        ("a byte-order mark", format!("\u{FEFF}\n {text}\n").into()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(u16::to_be_bytes)),
        ("points", with_suffix(".0")),
        ("exponents", with_suffix("e0")),
    ]
}

#[test]
fn a_model_is_the_same_however_its_json_is_written_and_with_padding() {
    each_rig(config(8), |rig| {
        let gltf = Gltf::squares([("a.png", [1.0, 2.0, 3.0])]);
        rig.files.put("a.png", png(1, [0; 4]));
        rig.files.put("a.bin", gltf.buffer.clone());
        for (how, bytes) in
            respelled(&gltf.text("a.bin")).into_iter().chain([("padding", [gltf.glb(), vec![0; 13]].concat())])
        {
            let model = rig.load::<Model>(&format!("{how}.GLTF"), bytes);
            assert_eq!(rig.ready(&model).get(&model).unwrap().bounds().unwrap().max(), [2.0, 3.0, 3.0], "{how}");
            assert_eq!(rig.resources.failures(), [], "{how}");
        }
        let latin = b"{\"asset\": {\"version\": \"2.0\"},\n\"nodes\": [{\"name\": \"caf\xE9\"}]}";
        let model = rig.load::<Model>("latin.gltf", *latin);
        assert_eq!(rig.ready(&model).get(&model).unwrap().nodes()[0].name.as_deref(), Some("caf\u{FFFD}"));
        assert!(rig.resources.warnings(&model)[0].contains("not UTF-8"));
        let text = rig.try_load::<String>("latin.txt", *latin).unwrap_err();
        assert_eq!(text.reason(), "line 2 is not UTF-8. Save the file as UTF-8");
    });
}

#[test]
fn a_flight_is_the_same_however_its_json_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let mut gltf = Gltf::new();
    gltf.show_square(serde_json::json!({}), [0.0; 3]);
    std::fs::write(folder.path().join("a.glb"), gltf.glb()).unwrap();
    let text =
        r#"{"keys": [{"seconds": 0, "eye": [3, 2, 8], "target": [0, 0, 0]}], "fov_y_degrees": 20, "version": 1}"#;
    let fly = |bytes: Vec<u8>| {
        std::fs::write(folder.path().join("path.json"), bytes).unwrap();
        resident(folder.path(), "fly a.glb --path path.json --resolution 32x32 --screenshot a.png").exits(0);
        std::fs::read(folder.path().join("a.png")).unwrap()
    };
    let expected = fly(text.into());
    for (how, bytes) in respelled(text) {
        assert!(fly(bytes) == expected, "{how}");
    }
}

#[test]
fn a_uri_finds_its_file_however_it_is_spelled_unless_two_would_do() {
    let folder = tempfile::tempdir().unwrap();
    let gpu = Gpu::new();
    std::fs::create_dir(folder.path().join("Maps")).unwrap();
    for name in ["a b.png", "50% grey.png", "Stone.PNG", "cafe\u{301}.png", "x%20y.png", "twin.png", "TWIN.png"] {
        std::fs::write(folder.path().join("Maps").join(name), png(1, [0; 4])).unwrap();
    }
    let resources = Resources::new(&gpu.device, &gpu.queue, Dir::new(folder.path()), config(8)).unwrap();
    let exact = ["Maps/a%20b.png", "./Maps\\a b.png", "Maps/50% grey.png", "Maps/50%25%20grey.png"].map(|uri| (uri, 0));
    let near = ["maps/stone.png", "Maps/caf\u{E9}.png", "Maps/x%20y.png"].map(|uri| (uri, 1));
    for (index, (uri, warnings)) in exact.into_iter().chain(near).enumerate() {
        std::fs::write(folder.path().join(format!("{index}.glb")), Gltf::squares([(uri, [0.0; 3])]).glb()).unwrap();
        let model: Asset<Model> = resources.load(format!("{index}.glb"));
        resources.wait(&model, PATIENCE).unwrap();
        let frame = resources.begin_frame(&[]);
        assert_eq!(
            frame.texture(frame.get(&model).unwrap().materials()[0].base_color.texture).presence(),
            Presence::Whole,
            "{uri}"
        );
        assert_eq!(resources.warnings(&model).len(), warnings, "{uri}");
    }
    if std::fs::read_dir(folder.path().join("Maps")).unwrap().count() == 7 {
        let error = resources.wait(&resources.load::<Texture>("Maps/Twin.png"), PATIENCE).unwrap_err();
        assert!(error.reason().contains("it could be Maps/TWIN.png or Maps/twin.png"), "{error}");
    }
}

#[test]
fn check_takes_the_kind_from_the_content_and_skips_json_that_is_no_asset() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("a.WAV", png(1, [0; 4])),
        ("b.png", crate::other_types::wav(&[0; 4])),
        ("c.json", Gltf::new().text("data:,").into()),
        ("d.json", b"{\"volume\": 3}".to_vec()),
        ("e.wgsl", b"const A = 1;".to_vec()),
    ];
    for (name, bytes) in files.iter() {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let findings = resident(folder.path(), "check . --json").exits(0).lines();
    assert!(findings.iter().map(|finding| &finding["kind"]).eq(["texture", "audio", "model", "shader"].iter()));
}
