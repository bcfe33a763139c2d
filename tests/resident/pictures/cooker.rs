//! What the cooker leaves alone, and what it finds.

use resident::{Role, Target, Texture, TextureSettings};
use serde_json::json;

use super::{card, drawn, plain_gpu, unlit};
use crate::packs::photo;
use crate::support::encode::noise;
use crate::support::{Gpu, PATIENCE, Workshop};

/// Cells of `cell` texels a side, each in one of `count` colours.
fn pixel_art(count: u8, cell: u32) -> Vec<u8> {
    let palette = noise(3 * usize::from(count), 1);
    let cells = noise(128 * 128, 2);
    drawn(128, |x, y| {
        let [red, green, blue] =
            palette.as_chunks().0[usize::from(cells[(y / cell * 128 + x / cell) as usize] % count)];
        [red, green, blue, 255]
    })
}

#[test]
fn few_colours_and_what_blocks_would_damage_stay_exact_and_the_report_says_so() {
    let workshop = Workshop::new();
    let mut nearest = card("nearest.png", |texture| unlit(texture, "OPAQUE"));
    nearest.json["textures"][0]["sampler"] = json!(nearest.add("samplers", json!({"magFilter": 9728})));
    workshop.put("nearest.glb", nearest).put("filtered.glb", card("filtered.png", |texture| unlit(texture, "OPAQUE")));
    workshop
        .put("nearest.png", pixel_art(9, 6))
        .put("keys.png", pixel_art(60, 23))
        .put("filtered.png", pixel_art(32, 1));
    let smooth = image::load_from_memory(&photo(512, 1)).unwrap().into_rgba8();
    let specks = noise(16 * 16 * 4, 3);
    let with_a_small_sign = drawn(512, |x, y| match x.max(y) {
        ..16 => specks.as_chunks().0[(16 * y + x) as usize],
        _ => smooth.get_pixel(x, y).0,
    });
    workshop.put("sign.png", with_a_small_sign).put("photo.png", photo(128, 1));
    let gpu = plain_gpu();
    let loose = workshop.loose(&gpu);
    for target in [Target::Bc, Target::Astc, Target::Etc2] {
        let warnings = workshop.cook("a.pack", |cooker| cooker.target(target)).warnings;
        let cooked = workshop.cooked(&gpu, "a.pack");
        let is_exact = |name| cooked.image(name, Role::BaseColor, 0) == loose.image(name, Role::BaseColor, 0);
        let expected = [
            ("filtered.png", "would keep"),
            ("keys.png", "few colours, and no known use"),
            ("nearest.png", "few colours, and a nearest sampler"),
            ("sign.png", "would keep"),
        ];
        assert!(warnings.len() == expected.len() && !is_exact("photo.png"), "{warnings:?}");
        for (warning, (name, reason)) in warnings.iter().map(ToString::to_string).zip(expected) {
            assert!(
                warning.starts_with(&format!("{name}: it stays lossless")) && warning.contains(reason),
                "{warning}"
            );
            assert!(is_exact(name), "{name}");
        }
    }
}

#[test]
fn blocks_that_it_has_made_are_not_read_as_integers() {
    let workshop = Workshop::new();
    workshop.put("blocks.png", photo(64, 1)).put("exact.png", photo(64, 1));
    workshop
        .put("resident.toml", "rule = [{match = 'exact.png', format = 'lossless'}]")
        .cook("a.pack", |cooker| cooker);
    let integers = TextureSettings::default().sample_type(wgpu::TextureSampleType::Uint);
    for gpu in [Gpu::new(), plain_gpu()] {
        let rig = workshop.cooked(&gpu, "a.pack");
        for settings in [integers.clone(), TextureSettings::default().accept([wgpu::TextureFormat::Rgba8Uint])] {
            let refusal = rig.refusal(&rig.resources.load_with::<Texture>("blocks.png", settings.clone()));
            assert!(refusal.contains("format = \"lossless\""), "{refusal}");
            assert!(
                rig.image("exact.png", settings, 0) == image::load_from_memory(&photo(64, 1)).unwrap().into_rgba8()
            );
        }
    }
}

#[test]
fn broken_wgsl_fails_the_cook_and_broken_json_is_reported() {
    let workshop = Workshop::new();
    workshop.put("sound.wgsl", "\u{FEFF}fn one() -> f32 { return 1.0; }\r\n").put("sound.json", "\u{FEFF}[1]\r\n");
    workshop.put("broken.json", "{\n\"a\": }").put("broken.txt", "{");
    let warnings = workshop.cook("a.pack", |cooker| cooker).warnings;
    assert!(
        warnings.len() == 1 && warnings[0].to_string().starts_with("broken.json: the JSON is damaged"),
        "{warnings:?}"
    );
    let rig = workshop.cooked(&Gpu::noop(), "a.pack");
    rig.resources.wait(&rig.resources.load::<String>("broken.json"), PATIENCE).unwrap();

    for source in ["\nfn one( {}", "\nfn one() -> f32 { return true; }"] {
        let failures = workshop.put("broken.wgsl", source).cooker().cook(workshop.path("b.pack")).unwrap().failures;
        assert!(failures.len() == 1 && !workshop.path("b.pack").exists());
        assert!(failures[0].to_string().starts_with("broken.wgsl: the WGSL is invalid in line 2"), "{failures:?}");
    }
}

#[test]
fn a_pack_with_flags_keeps_its_variants_apart() {
    let pack = resident::Pack::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/1/flags.pack")).unwrap();
    let rig = crate::support::Rig::over(&plain_gpu(), pack, crate::support::config(8));
    for (model, expected) in [("opaque.gltf", [188, 188, 0]), ("blend.gltf", [255, 0, 0])] {
        super::assert_near(rig.image_in(model, |it| it.base_color.texture, 2).get_pixel(1, 1), &expected, 3);
    }
    let sizes = [rig.image_in("turned.gltf", |it| it.base_color.texture, 0), rig.image("turned.jpg", Role::Any, 0)];
    assert_eq!(sizes.map(|image| image.dimensions()), [(32, 20), (20, 32)]);
}
