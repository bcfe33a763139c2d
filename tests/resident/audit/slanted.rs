//! Slanted floors, tiled coordinates and scaled instances, with feedback and without.

use std::collections::BTreeMap;

use image::RgbaImage;
use serde_json::{Value, json};

use super::{Figures, is_textured, level_of, shoot, tint};
use crate::support::Workshop;
use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;

const SRGB: u32 = 43;
/// Blue is this times a texture's number.
const TAG: u8 = 8;

/// The width and height of its texture, how often that repeats, and its node.
fn surfaces() -> Vec<([u32; 2], f32, Value)> {
    let turn = |axis: usize, degrees: f32| {
        let (sin, cos) = (degrees / 2.0).to_radians().sin_cos();
        [0, 1, 2, 3].map(|at| if at == axis { sin } else { cos * f32::from(at == 3) })
    };
    let node = |at: [f32; 3], turn: [f32; 4], [x, y]: [f32; 2]| json!({"translation": at, "rotation": turn, "scale": [x, y, 1.0]});
    vec![
        ([1024; 2], 6.0, node([0.0, 0.0, -12.0], turn(0, -90.0), [20.0; 2])),
        ([1024; 2], 1.0, node([-4.5, 1.0, -3.0], turn(0, -60.0), [2.0; 2])),
        ([1024; 2], 1.0, node([0.0, 1.5, -2.0], turn(1, 0.0), [1.5; 2])),
        ([1024; 2], 1.0, node([0.0, 1.2, -3.0], turn(1, 0.0), [1.1; 2])),
        ([1024, 256], 1.0, node([4.0, 1.0, -1.0], turn(1, -55.0), [3.0, 0.75])),
        ([1024; 2], 3.0, node([-2.6, 3.2, -4.0], turn(2, 45.0), [1.0; 2])),
        ([1000, 600], 1.0, node([3.0, 4.0, -9.0], turn(1, 20.0), [4.0, 2.4])),
        ([1024; 2], 0.25, node([-1.4, 0.5, 1.0], turn(1, 30.0), [0.4; 2])),
        ([512; 2], 1.0, node([1.2, 0.4, 1.5], turn(1, 0.0), [0.3; 2])),
        ([1024; 2], 2.0, node([0.0, 5.0, -25.0], turn(1, 0.0), [18.0, 5.0])),
    ]
}

fn texture([width, height]: [u32; 2], number: u8) -> Ktx2 {
    let texels = |level: u32| ((width >> level).max(1) * (height >> level).max(1)) as usize;
    let level = |level: u32| tint(level, TAG * number).repeat(texels(level));
    Ktx2 { format: SRGB, size: [width, height, 0], levels: (0..=width.ilog2()).map(level).collect(), ..Ktx2::default() }
}

fn scene() -> Workshop {
    let workshop = Workshop::new();
    let mut gltf = Gltf::new();
    for (number, (size, repeats, node)) in (0..).zip(surfaces()) {
        workshop.put(&format!("{number}.ktx2"), texture(size, number));
        let mut used = gltf.texture(json!({"uri": format!("{number}.ktx2")}));
        used["extensions"] = json!({"KHR_texture_transform": {"scale": [repeats, repeats]}});
        let unlit = json!({"KHR_materials_unlit": {}});
        gltf.show_square(json!({"pbrMetallicRoughness": {"baseColorTexture": used}, "extensions": unlit}), [0.0; 3]);
        let own = gltf.json["nodes"][usize::from(number)].as_object_mut().unwrap();
        own.extend(node.as_object().unwrap().clone());
    }
    // One mesh and material at several sizes.
    for (at, scale) in [([-3.0, 0.3, 0.5], 0.25), ([5.0, 2.5, -4.0], 1.6), ([-8.0, 3.0, -12.0], 3.0)] {
        let node = gltf.add("nodes", json!({"mesh": 8, "translation": at, "scale": ([scale; 3])}));
        gltf.json["scenes"][0]["nodes"].as_array_mut().unwrap().push(node.into());
    }
    workshop.put("audit.glb", gltf);
    workshop
}

/// What the levels that show in an unlimited picture take.
fn needed_bytes(reference: &RgbaImage) -> f64 {
    let mut finest = BTreeMap::new();
    for pixel in reference.pixels().filter(|pixel| is_textured(pixel)) {
        let level = finest.entry(usize::from((pixel[2] + TAG / 2) / TAG)).or_insert(4);
        *level = ((level_of(pixel) + 0.05) as u32).min(*level);
    }
    let bytes = |(number, level): (usize, u32)| {
        surfaces()[number].0.map(|side| f64::from(side >> level)).iter().product::<f64>()
    };
    finest.into_iter().map(bytes).sum::<f64>() * 4.0 * 4.0 / 3.0
}

#[test]
fn coverage_is_the_share_of_pixels_that_got_their_level() {
    let workshop = scene();
    let mut shares = Vec::new();
    for (eye, target) in
        [([0.0, 1.6, 4.0], [0.0, 1.2, 0.0]), ([-3.0, 0.7, 3.0], [2.0, 0.5, -4.0]), ([0.3, 1.5, 0.6], [0.0, 1.5, -2.0])]
    {
        workshop.put("path.json", json!({"keys": [{"seconds": 0, "eye": eye, "target": target}]}).to_string());
        let fly = |options: &str| shoot(&workshop, "assets/audit.glb", &format!("--settle {options}"));
        let (_, reference) = fly("--reference");
        for (budget, feedback) in
            ["600KiB", "2MiB", "5MiB", "12MiB", "99MiB"].into_iter().flat_map(|it| [(it, ""), (it, "--feedback")])
        {
            let (report, picture) = fly(&format!("--warm --budget {budget} {feedback}"));
            let truth = Figures::of_pixels(&picture, &reference);
            let reported = Figures::of_report(&report);
            let excess = report["demand_bytes"]["max"].as_f64().unwrap() / needed_bytes(&reference);
            reported
                .assert_near(truth, &format!("{eye:?} {budget:>7} {feedback:>10}, demanding {excess:.2} of the need"));
            assert!((reported.coverage - truth.coverage).abs() <= 0.02 && excess < 1.2);
            assert!(budget != "99MiB" || truth.coverage > 0.995);
            shares.push(truth.coverage);
        }
    }
    assert!(shares.iter().filter(|truth| (0.05..0.95).contains(*truth)).count() >= 12, "the budgets starve too little");
}
