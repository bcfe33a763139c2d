//! What alpha means, and what that does to mips.

use image::RgbaImage;
use resident::{AlphaUse, Material, Role, TextureSettings};
use serde_json::json;

use super::{assert_near, card, drawn, each_way, grass, plain_gpu, stripes, unlit};
use crate::support::Workshop;
use crate::support::encode::{Ktx2, RGBA8, dds, noise};
use crate::support::gltf::Gltf;

const MIXED: [u8; 3] = [188, 188, 0];
const RED: [u8; 3] = [255, 0, 0];

#[test]
fn only_opacity_weights_the_mips_of_a_colour_texture() {
    let workshop = Workshop::new();
    let mut embedded = Gltf::new();
    let view = embedded.view(&stripes());
    let texture = embedded.texture(json!({"bufferView": view}));
    embedded.show_square(unlit(texture, "OPAQUE"), [0.0; 3]);
    workshop.put("a.png", stripes()).put("alone.png", stripes()).put("embedded.glb", embedded);
    for mode in ["OPAQUE", "BLEND"] {
        workshop.put(&format!("{mode}.glb"), card("a.png", |texture| unlit(texture, mode)));
    }
    workshop.put("glow.glb", card("a.png", |texture| json!({"emissiveTexture": texture, "alphaMode": "BLEND"})));
    let sheen = |texture| json!({"extensions": {"KHR_materials_sheen": {"sheenColorTexture": texture}}});
    workshop.put("sheen.glb", card("a.png", sheen));
    workshop.put("ruled.png", stripes()).put("resident.toml", "rule = [{match = 'ruled.png', alpha = 'data'}]");
    each_way(&workshop, &plain_gpu(), |rig| {
        let base = |material: &Material| material.base_color.texture;
        let as_data = TextureSettings::new(Role::BaseColor).alpha(AlphaUse::Data);
        for (image, expected) in [
            (rig.image_in("OPAQUE.glb", base, 3), MIXED),
            (rig.image_in("embedded.glb", base, 3), MIXED),
            (rig.image_in("glow.glb", |it| it.emissive.texture, 3), MIXED),
            (rig.image_in("sheen.glb", |it| it.extensions[0].textures[0].1.texture, 3), MIXED),
            (rig.image("ruled.png", as_data, 3), MIXED),
            (rig.image_in("BLEND.glb", base, 3), RED),
            (rig.image("alone.png", Role::Any, 3), RED),
        ] {
            assert_near(image.get_pixel(5, 5), &expected, 3);
        }
    });
}

/// Of samples on a fine grid, half way between two levels.
fn share_that_passes(levels: [&RgbaImage; 2], cutoff: f32) -> f32 {
    const STEPS: u32 = 449;
    let passes = |index: &u32| {
        let [u, v] = [index % STEPS, index / STEPS].map(|it| (it as f32 + 0.5) / STEPS as f32);
        let [finer, coarser] = levels.map(|image| f32::from(image::imageops::sample_bilinear(image, u, v).unwrap()[3]));
        finer.midpoint(coarser) >= cutoff * 255.0
    };
    (0..STEPS * STEPS).filter(passes).count() as f32 / (STEPS * STEPS) as f32
}

#[test]
fn as_many_filtered_samples_pass_an_alpha_test_at_every_level() {
    let workshop = Workshop::new();
    let alphas = noise(512 * 512, 1);
    workshop.put("grass.png", grass()).put("noise.png", drawn(512, |x, y| [0, 255, 0, alphas[(y * 512 + x) as usize]]));
    let cases = [("grass", 0.5), ("grass", 0.2), ("noise", 0.7), ("fence", 0.5)];
    workshop.put("fence.png", drawn(512, |x, y| [99, 99, 99, if x % 8 == 0 || y % 8 == 0 { 255 } else { 0 }]));
    for (name, cutoff) in cases {
        let mut model = card(&format!("{name}.png"), |texture| unlit(texture, "MASK"));
        model.json["materials"][0]["alphaCutoff"] = json!(cutoff);
        workshop.put(&format!("{name}{cutoff}.glb"), model);
    }
    each_way(&workshop, &plain_gpu(), |rig| {
        for (name, cutoff) in cases {
            let levels =
                [0, 1, 2, 3, 4].map(|it| rig.image_in(&format!("{name}{cutoff}.glb"), |it| it.base_color.texture, it));
            let share = |halves: usize| share_that_passes([&levels[halves / 2], &levels[halves.div_ceil(2)]], cutoff);
            let finest = share(0);
            let ratios: Vec<_> = (1..=8).map(|halves| share(halves) / finest).collect();
            let mean = ratios.iter().sum::<f32>() / 8.0;
            println!("{name} {cutoff} {ratios:?}");
            // A blend of two levels of white noise is much flatter than either.
            let between = if name == "noise" { 0.45 } else { 0.3 };
            for (ratio, tolerance) in ratios.iter().zip([between, 0.12].into_iter().cycle()) {
                assert!((ratio - 1.0).abs() < tolerance, "{name} at {cutoff}: {ratios:?}");
            }
            assert!((mean - 1.0).abs() < 0.1, "{name} at {cutoff}: {ratios:?}");
        }
    });
}

#[test]
fn a_cutout_whose_cutoff_is_1_keeps_its_texels() {
    let workshop = Workshop::new();
    let mut image = image::load_from_memory(&crate::packs::photo(128, 1)).unwrap().into_rgba8();
    for (.., texel) in image.enumerate_pixels_mut().filter(|(x, ..)| x % 32 < 3) {
        texel[3] = 0;
    }
    let mut model = card("a.png", |texture| unlit(texture, "MASK"));
    model.json["materials"][0]["alphaCutoff"] = json!(1.0);
    workshop.put("a.png", drawn(128, |x, y| image.get_pixel(x, y).0)).put("a.glb", model);
    each_way(&workshop, &plain_gpu(), |rig| {
        let passing = rig.image_in("a.glb", |it| it.base_color.texture, 0).pixels().filter(|it| it[3] == 255).count();
        assert!(passing.abs_diff(116 * 128) < 450, "{passing}");
    });
}

#[test]
fn a_dds_file_that_is_marked_opaque_is_opaque() {
    let workshop = Workshop::new();
    workshop.put("a.dds", dds(28, 32, 3, &[100, 50, 0, 0].repeat(32 * 32)));
    each_way(&workshop, &plain_gpu(), |rig| {
        assert_near(rig.image("a.dds", Role::Any, 0).get_pixel(1, 1), &[100, 50, 0, 255], 0);
    });
}

#[test]
fn normals_are_renormalised_only_where_blue_is_their_z() {
    let workshop = Workshop::new();
    let bumps = |blue: fn(u32) -> u8| drawn(64, move |x, y| [[40, 200][x as usize % 2], 128, blue(x + 64 * y), 255]);
    workshop.put("zero.png", bumps(|_| 0)).put("full.png", bumps(|_| 255)).put("mask.png", bumps(|at| (at / 64) as u8));
    workshop.put("unit.png", bumps(|at| [220, 233][at as usize % 2]));
    // Flat but for a strip, and with the blue that a lossy format leaves.
    let strip = |blue: [u8; 2]| {
        move |x: u32, y: u32| match y {
            ..4 => [[40, 200][x as usize % 2], 128, blue[x as usize % 2], 255],
            _ => [128, 128, 255 - x as u8 % 2, 255],
        }
    };
    workshop.put("strip.png", drawn(64, strip([255, 254]))).put("unit-strip.png", drawn(64, strip([220, 233])));
    workshop.put("resident.toml", "rule = [{match = '*.png', role = 'normal'}]");
    each_way(&workshop, &plain_gpu(), |rig| {
        for name in ["zero.png", "full.png", "mask.png"] {
            assert_near(rig.image(name, Role::Normal, 2).get_pixel(1, 1), &[120, 128], 1);
        }
        assert_near(rig.image("strip.png", Role::Normal, 1).get_pixel(1, 1), &[120, 128], 1);
        assert_near(rig.image("unit-strip.png", Role::Normal, 1).get_pixel(1, 1), &[118, 128, 255], 2);
        assert_near(rig.image("unit.png", Role::Normal, 2).get_pixel(1, 1), &[118, 128, 255], 2);
    });
}

#[test]
fn a_premultiplied_file_is_straight_unless_it_is_asked_for_as_it_is() {
    const DXGI_RGBA8: u32 = 28;
    let workshop = Workshop::new();
    let texels = [100, 50, 0, 128].repeat(32 * 32);
    let levels = vec![texels.clone()];
    workshop.put("a.ktx2", Ktx2 { format: RGBA8, size: [32, 32, 0], premultiplied: true, levels, ..Ktx2::default() });
    workshop.put("a.dds", dds(DXGI_RGBA8, 32, 2, &texels));
    each_way(&workshop, &plain_gpu(), |rig| {
        for (name, level) in [("a.ktx2", 0), ("a.ktx2", 2), ("a.dds", 0), ("a.dds", 2)] {
            let linear = TextureSettings::default().color_space(resident::ColorSpace::Linear);
            assert_near(rig.image(name, linear.clone(), level).get_pixel(1, 1), &[199, 100, 0, 128], 1);
            assert_near(rig.image(name, linear.premultiply_alpha(), level).get_pixel(1, 1), &[100, 50, 0, 128], 0);
        }
    });
}

#[test]
fn bc1_without_alpha_is_opaque_also_under_a_mask() {
    const BC1_RGB: u32 = 131;
    const DXGI_BC1: u32 = 71;
    let workshop = Workshop::new();
    let blocks = |indices: u8, count: usize| [0, 0, 255, 255, indices, indices, indices, indices].repeat(count);
    let ktx2 = |format, indices| {
        let levels = [64, 16, 4, 1, 1, 1].map(|count| blocks(indices, count)).into();
        Ktx2 { format, size: [32, 32, 0], levels, ..Ktx2::default() }
    };
    workshop.put("black.ktx2", ktx2(BC1_RGB, 255)).put("white.ktx2", ktx2(BC1_RGB, 0x55));
    workshop.put("clear.ktx2", ktx2(crate::support::encode::BC1, 255));
    workshop.put("black.dds", dds(DXGI_BC1, 32, 3, &blocks(255, 64)));
    workshop.put("a.glb", card("black.ktx2", |texture| unlit(texture, "MASK")));
    each_way(&workshop, &crate::support::Gpu::new(), |rig| {
        for (name, expected) in [("black.ktx2", [0.0, 1.0]), ("black.dds", [0.0, 1.0]), ("clear.ktx2", [0.0; 2])] {
            assert_eq!(rig.sampled(name, Role::Any)[2..4], expected, "{name}");
        }
        let model = rig.resources.load("a.glb");
        let masked = super::samplers::base_colors(rig, &model)[0];
        assert_eq!(rig.gpu.first_texels(rig.ready(&model).texture(masked).view()), [[0, 0, 0, 255]; 6]);
        let asset = rig.resources.load::<resident::Texture>("white.ktx2");
        assert!(rig.ready(&asset).texture(&asset).texture().format().is_compressed());
    });
}

#[test]
fn a_tga_has_the_alpha_that_it_declares() {
    let tga = |alpha_bits: u8, attributes_type: Option<u8>| {
        let mut file = vec![0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0, 32, 0x20 | alpha_bits];
        file.extend([30, 20, 10, 51, 0, 0, 0, 0]);
        if let Some(kind) = attributes_type {
            let offset = file.len() as u32;
            file.extend([&495u16.to_le_bytes()[..], &[0; 492], &[kind], &offset.to_le_bytes(), &[0; 4]].concat());
            file.extend(b"TRUEVISION-XFILE.\0");
        }
        file
    };
    let cases = [
        (tga(0, None), [10, 20, 30, 255]),
        (tga(8, None), [10, 20, 30, 51]),
        (tga(8, Some(0)), [10, 20, 30, 255]),
        (tga(8, Some(3)), [10, 20, 30, 51]),
        (tga(8, Some(4)), [50, 100, 150, 51]),
    ];
    let workshop = Workshop::new();
    for (index, (file, _)) in cases.iter().enumerate() {
        workshop.put(&format!("{index}.tga"), file.clone());
    }
    each_way(&workshop, &plain_gpu(), |rig| {
        for (index, (_, expected)) in cases.iter().enumerate() {
            assert_near(rig.image(&format!("{index}.tga"), Role::Any, 0).get_pixel(0, 0), expected, 0);
        }
    });
}
