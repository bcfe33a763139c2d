use std::time::Duration;

use resident::{Asset, Atlas, Presence, SpriteAnimation};
use serde_json::{Value, json};

use crate::support::encode::png;
use crate::support::{Rig, config, each_rig};

fn frame(x: u32) -> Value {
    json!({"frame": {"x": x, "y": 0, "w": 1, "h": 1}, "duration": 10 * (x + 1)})
}

fn load(rig: &Rig, text: impl Into<Vec<u8>>) -> Result<Atlas, String> {
    rig.files.put("ui/sheet.png", png(16, [0; 4]));
    let atlas = rig
        .try_load::<Atlas>(&format!("ui/{}.json", fastrand::u64(..)), text)
        .map_err(|error| error.reason().to_owned())?;
    let frame = rig.ready(&atlas);
    let mut atlas = frame.get(&atlas).unwrap().clone();
    assert_eq!(frame.texture(std::mem::take(&mut atlas.texture)).presence(), Presence::Whole);
    Ok(atlas)
}

#[test]
fn a_rotated_and_trimmed_sprite_knows_its_corners() {
    each_rig(config(8), |rig| {
        let sprite = json!({
            "filename": "sword", "frame": {"x": 2, "y": 3, "w": 4, "h": 10}, "rotated": true, "trimmed": true,
            "spriteSourceSize": {"x": 5, "y": 1, "w": 4, "h": 10}, "sourceSize": {"w": 12, "h": 12}, "pivot": {"x": 0.5, "y": 1},
        });
        let meta = json!({"image": "sheet.png", "size": {"w": 16, "h": 8}});
        let atlas = load(rig, json!({"frames": [sprite], "meta": meta}).to_string()).unwrap();
        let sword = atlas.sprite("sword").unwrap();
        assert_eq!(
            (sword.size, sword.offset, sword.source_size, sword.pivot),
            ([4, 10], [5, 1], [12, 12], Some([0.5, 1.0]))
        );
        assert_eq!(sword.corners(), [[12.0, 3.0], [12.0, 7.0], [2.0, 7.0], [2.0, 3.0]]);
        let outside = load(rig, json!({"frames": {"far": frame(16)}, "meta": meta}).to_string());
        assert_eq!(outside.unwrap_err(), "the frame `far` reaches outside the sheet of 16x8");
    });
}

#[test]
fn tags_play_in_their_direction_and_as_often_as_they_say() {
    each_rig(config(8), |rig| {
        let tag = |direction: &str, repeat: Value| json!({"name": format!("{direction} {repeat}"), "from": 1, "to": 3, "direction": direction, "repeat": repeat});
        let tags = [
            tag("forward", json!(null)),
            tag("reverse", json!("2")),
            tag("pingpong", json!(null)),
            tag("pingpong_reverse", json!("3")),
        ];
        let text =
            json!({"frames": ([0, 1, 2, 3].map(frame)), "meta": {"image": "sheet.png", "frameTags": tags}}).to_string();
        let atlas = load(rig, text.clone()).unwrap();
        let played: Vec<_> = atlas
            .animations
            .iter()
            .map(|it| (it.frames.iter().map(|frame| frame.0).collect::<Vec<_>>(), it.loops))
            .collect();
        assert_eq!(
            played,
            [
                (vec![1, 2, 3], true),
                (vec![3, 2, 1, 3, 2, 1], false),
                (vec![1, 2, 3, 2], true),
                (vec![3, 2, 1, 2, 3, 2, 1], false)
            ]
        );
        let at = |animation: usize, ms| atlas.animations[animation].sprite_at(Duration::from_millis(ms)).unwrap();
        assert_eq!([at(0, 19), at(0, 20), at(0, 89), at(0, 90), at(1, 9999)], [1, 2, 3, 1, 1]);

        rig.files.put("hero.json", text);
        let alone: Asset<SpriteAnimation> = rig.resources.load("hero.json#animation/pingpong null");
        assert_eq!(rig.ready(&alone).get(&alone), Some(&atlas.animations[2]));
    });
}

#[test]
fn a_hash_gives_the_same_atlas_however_it_is_written() {
    each_rig(config(8), |rig| {
        let meta = r#""meta": {"image": "sheet.png", "frameTags": [{"name": "late", "from": 9, "to": 10}]}"#;
        let frames: Vec<_> = (0..12).map(|x| format!("\"run {x}.ase\": {}", frame(x))).collect();
        let text = format!("{{\"frames\": {{{}}},\n{meta}}}", frames.join(",\n"));
        let expected = load(rig, text.clone()).unwrap();
        assert_eq!(expected.sprites[expected.animations[0].frames[1].0].name, "run 10.ase");
        for (how, bytes) in crate::real_files::respelled(&text) {
            assert_eq!(load(rig, bytes), Ok(expected.clone()), "{how}");
        }
        // Names that are no series count in the file's order.
        let text = format!(
            r#"{{"frames": {{"walk": {}, "idle": {}}}, {}}}"#,
            frame(0),
            frame(1),
            meta.replace('9', "0").replace("10", "0")
        );
        assert_eq!(load(rig, text).unwrap().sprites[0].name, "walk");
    });
}

#[test]
fn a_number_in_a_label_is_an_index_before_it_is_a_name() {
    each_rig(config(1), |rig| {
        let frame = json!({"filename": "f", "frame": {"x": 0, "y": 0, "w": 1, "h": 1}, "duration": 10});
        let tags = ["1", "7"].map(|name| json!({"name": name, "from": 0, "to": 0}));
        rig.files.put("a.json", json!({"frames": [frame], "meta": {"frameTags": tags}}).to_string());
        for (label, name) in [(0, "1"), (1, "7"), (7, "7")] {
            let animation: Asset<SpriteAnimation> = rig.resources.load(format!("a.json#animation/{label}"));
            assert_eq!(rig.ready(&animation).get(&animation).unwrap().name, name);
        }
    });
}
