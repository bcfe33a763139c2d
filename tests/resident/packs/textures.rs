//! What textures are cooked to, and how they look afterwards.

use image::ImageFormat;
use resident::{Mips, Residence, Role, Target, Texture, TextureSettings};
use serde_json::json;
use wgpu::TextureFormat as T;

use super::{photo, picture};
use crate::support::encode::{BC7, Ktx2, RGBA8, encode, png};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, psnr, resident_on_swiftshader};

fn format_of(rig: &Rig, key: &str) -> T {
    let asset = rig.resources.load_with::<Texture>(key, Residence::Host);
    rig.ready(&asset).texels(&asset).unwrap().info().format.remove_srgb_suffix()
}

fn sky() -> Vec<u8> {
    let light = image::Rgb32FImage::from_fn(64, 64, |x, y| [0.1 + x as f32 / 80.0, 0.2 + y as f32 / 100.0, 0.5].into());
    encode(light, ImageFormat::Hdr)
}

/// SwiftShader decodes every family itself.
#[test]
fn every_target_gives_its_formats_and_nearly_the_loose_texels() {
    let workshop = Workshop::new();
    workshop.put("photo.png", photo(128, 1)).put("flat.png", png(128, [8, 130, 255, 255])).put("sky.hdr", sky());
    workshop.put("leaf.png", encode(picture(132, 68, 2, |x| x as u8 + 120), ImageFormat::Png));
    workshop.put("normal.png", photo(64, 3)).put("height.png", photo(64, 4));
    let rules = "[[rule]]\nmatch = 'normal.png'\nformat = 'bc5'\nrole = 'normal'\n[[rule]]\nmatch = 'h*'\nformat = 'bc4'\nrole = 'data'";
    workshop.put("resident.toml", format!("{rules}\n[[rule]]\nmatch = 'flat.png'\nrole = 'color'"));
    let read = |path: &str, options: &str| {
        let check = format!("check {path} --json --png level.png {options}");
        let finding = resident_on_swiftshader(&workshop.path(""), &check).exits(0).json();
        (finding, image::open(workshop.path("level.png")).unwrap().into_rgba8())
    };
    let files =
        [("photo.png", 3), ("flat.png", 3), ("leaf.png", 3), ("sky.hdr", 3), ("normal.png", 2), ("height.png", 1)];
    let loose = files.map(|(file, _)| read(&format!("assets/{file}"), "").1);
    let bc = ["Bc7", "Bc1", "Bc7", "Bc6h", "Bc5", "Bc4"];
    let astc = ["Astc", "Astc", "Astc", "Rgb9e5", "EacRg11", "EacR11"];
    for (target, without, formats, least) in [
        (Target::Bc, "", bc, 39.0),
        (Target::Astc, "", astc, 39.0),
        (Target::Etc2, "", ["Etc2Rgb8U", "Etc2Rgb8U", "Etc2Rgba8", "Rgb9e5", "EacRg11", "EacR11"], 33.0),
        (Target::Universal, "--without astc,etc2", bc, 39.0),
        (Target::Universal, "--without bc", astc, 39.0),
    ] {
        workshop.cook("a.pack", |cooker| cooker.target(target));
        for (((file, channels), format), loose) in files.into_iter().zip(formats).zip(&loose) {
            let (finding, cooked) = read(&format!("a.pack:{file}"), without);
            let mut loose = loose.clone();
            assert!(
                finding["format"].as_str().unwrap().starts_with(format) && finding["warnings"] == json!([]),
                "{finding}"
            );
            for pixel in loose.pixels_mut() {
                pixel.0[channels..3].fill(0);
            }
            assert!(psnr(&cooked, &loose) > least, "{finding}: {} dB", psnr(&cooked, &loose));
            assert!(cooked.pixels().zip(loose.pixels()).all(|(a, b)| a[3].abs_diff(b[3]) < 16), "{finding}");
        }
    }
    let (finding, cooked) = read("a.pack:photo.png", "--without bc,astc,etc2");
    assert!(psnr(&cooked, &loose[0]) > 39.0 && finding["format"] == "Rgba8UnormSrgb");
    assert_eq!(finding["warnings"][0], "photo.png: its pack was cooked for bc and astc, which this device lacks");
}

#[test]
fn a_lossless_pack_gives_every_level_of_the_loose_file_for_any_settings() {
    let workshop = Workshop::new();
    let gpu = Gpu::new();
    let deep = image::ImageBuffer::from_fn(80, 80, |x, y| image::Rgb([x as u16 * 801, y as u16 * 777, 3]));
    let cube = Ktx2 {
        cube: true,
        levels: Ktx2::noise(RGBA8, 128, 128).levels.iter().map(|it| it.repeat(6)).collect(),
        ..Ktx2::noise(RGBA8, 128, 128)
    };
    workshop
        .put("leaf.png", encode(picture(300, 171, 2, |x| x as u8), ImageFormat::Png))
        .put("deep.png", encode(deep, ImageFormat::Png));
    workshop.put("blocks.ktx2", Ktx2 { zstd: true, ..Ktx2::noise(BC7, 512, 256) }).put("cube.ktx2", cube);
    workshop.cook("a.pack", |cooker| cooker.target(Target::Lossless));
    let loose = workshop.loose(&gpu);
    let cooked = workshop.cooked(&gpu, "a.pack");
    let usual = TextureSettings::default;
    let all =
        [Role::Normal.into(), Role::Occlusion.into(), usual().alpha_cutoff(0.5), usual().mips(Mips::Stored), usual()];
    let cases = ["leaf.png", "deep.png", "blocks.ktx2"].into_iter().flat_map(|key| all.clone().map(|it| (key, it)));
    for (key, settings) in cases.chain([("cube.ktx2", Role::Cube.into()), ("leaf.png", usual().premultiply_alpha())]) {
        assert!(cooked.levels(key, settings.clone()) == loose.levels(key, settings.clone()), "{key} {settings:?}");
    }
    [loose, cooked].into_iter().for_each(Rig::finish);
}

#[test]
fn each_use_of_an_image_has_its_own_mips_and_an_unknown_one_is_warned_of() {
    let workshop = Workshop::new();
    let gpu = Gpu::with(wgpu::Features::empty());
    let checker = image::RgbaImage::from_fn(128, 128, |x, y| [[0, 0, 0, 255], [255; 4]][(x + y) as usize % 2].into());
    let mut gltf = Gltf::new();
    let texture = gltf.texture(json!({"uri": "checker.png"}));
    gltf.show_square(json!({"emissiveTexture": texture, "occlusionTexture": texture}), [0.0; 3]);
    workshop.put("a.glb", gltf).put("checker.png", encode(checker, ImageFormat::Png)).cook("a.pack", |it| it);
    let rig = workshop.cooked(&gpu, "a.pack");
    for (role, format, grey) in [(Role::Emissive, T::Rgba8UnormSrgb, 188), (Role::Occlusion, T::Rgba8Unorm, 128)] {
        let (info, levels) = rig.levels("checker.png", role);
        assert!(info.format == format && levels[1][0].abs_diff(grey) < 5, "{role:?}: {}", levels[1][0]);
    }
    let normal = rig.resources.load_with::<Texture>("checker.png", Role::Normal);
    drop(rig.ready(&normal));
    let advice = "checker.png: its mips were cooked for data, not normal. In resident.toml, give it role = \"normal\"";
    assert!(rig.resources.warnings(&normal).contains(&advice.into()), "{:?}", rig.resources.warnings(&normal));
}

#[test]
fn what_blocks_would_spoil_is_left_alone_and_rules_override_that() {
    let workshop = Workshop::new();
    let gpu = Gpu::noop();
    let odd = picture(250, 131, 1, |_| 255);
    let deep = image::ImageBuffer::from_pixel(64, 64, image::Luma([999u16]));
    for folder in ["usual", "ruled"] {
        workshop.put(&format!("{folder}/odd.png"), encode(odd.clone(), ImageFormat::Png));
        workshop.put(&format!("{folder}/deep.png"), encode(deep.clone(), ImageFormat::Png));
        workshop.put(&format!("{folder}/palette.png"), photo(16, 1)).put(&format!("{folder}/photo.png"), photo(64, 1));
    }
    let rules =
        "version = 1\nrule = [{match = 'ruled', resize = true, role = 'data'}, {match = 'Ruled/p*', format = 'bc1'},
        {match = ['ruled/photo.png', 'typo/**'], format = 'lossless'}]";
    let warnings = workshop.put("resident.toml", rules).cook("a.pack", |it| it).warnings;
    let expected = [
        "resident.toml: `typo/**` matches no file",
        "ruled/deep.png: it stays lossless: it is grey with 16 bits, as a height map is",
        "usual/deep.png: it has 16 bits and no known use, so it is copied. Give it a role",
        "usual/odd.png: it stays uncompressed: 250x131 is no whole number of blocks. Give it resize = true",
    ];
    assert_eq!(warnings.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    let rig = workshop.cooked(&gpu, "a.pack");
    let formats = |folder| ["odd", "deep", "palette", "photo"].map(|it| format_of(&rig, &format!("{folder}/{it}.png")));
    assert_eq!(formats("usual"), [T::Rgba8Unorm, T::Rgba16Unorm, T::Rgba8Unorm, T::Bc7RgbaUnorm]);
    assert_eq!(formats("ruled"), [T::Bc7RgbaUnorm, T::Rgba16Unorm, T::Bc1RgbaUnorm, T::Rgba8Unorm]);
    assert_eq!(
        super::whole(&workshop.open("a.pack"), "usual/deep.png").unwrap(),
        workshop.bytes("assets/usual/deep.png")
    );

    let plain = Gpu::with(wgpu::Features::empty());
    let (info, levels) = workshop.cooked(&plain, "a.pack").levels("ruled/odd.png", Role::Occlusion);
    assert_eq!([info.size.width, info.size.height, info.stored_size.width], [256, 128, 250]);
    let [cooked, loose] = [image::RgbaImage::from_vec(256, 128, levels[0].clone()).unwrap(), odd]
        .map(|image| image::imageops::resize(&image, 32, 16, image::imageops::FilterType::Triangle));
    assert!(psnr(&cooked, &loose) > 40.0);
}

#[test]
fn bad_rules_name_their_line_and_the_cause() {
    let workshop = Workshop::new();
    for (rules, cause) in [
        ("\n[[rule]]\nmatch = '*'\nformat = 'bc8'", "line 4: unknown variant `bc8`, expected one of `auto`"),
        ("[[rule]]\nglob = '*'", "line 2: unknown field `glob`, expected one of `match`"),
        ("[[rule]]\nmatch = 3", "line 2: expected a string, or a list of strings"),
        ("[[rule]]\nmatch = 'a['", "`a[` is no glob: unclosed character class"),
        ("[[rule]]\nmatch = 'a'\nalpha_cutoff = 128.0", "an alpha_cutoff is 128, and must be from 0 to 1"),
        ("version = 2\nnews = 1", "it is of version 2, and this program reads up to 1"),
    ] {
        let error =
            workshop.put("resident.toml", rules).cooker().cook(workshop.path("a.pack")).unwrap_err().to_string();
        assert!(error.contains(&format!("resident.toml: {cause}")), "{error}");
    }
}

#[test]
fn the_coarse_tier_serves_alone_or_as_a_cap_on_a_full_pack() {
    let workshop = Workshop::new();
    let gpu = Gpu::new();
    let mut gltf = Gltf::new();
    let view = gltf.view(&Ktx2::numbered(512, 7).bytes());
    let texture = gltf.texture(json!({"bufferView": view}));
    gltf.show_square(json!({"occlusionTexture": texture}), [0.0; 3]);
    workshop.put("a.glb", gltf).put("a.ktx2", Ktx2::noise(BC7, 1024, 512)).put("resident.toml", "coarse_side = 128");
    let full = workshop.cook("full.pack", |it| it).pack_bytes.unwrap();
    let coarse = workshop.cook("coarse.pack", |it| it.coarse_only()).pack_bytes.unwrap();
    assert!(coarse.get() * 20 < full.get());

    let files = crate::support::Files::default();
    files.put("full.pack", workshop.bytes("full.pack"));
    let capped = pollster::block_on(resident::Pack::open_from(files.clone(), "full.pack")).unwrap().coarse_only();
    let full_tier = capped.info().streams[1].clone();
    for pack in [capped, workshop.open("coarse.pack")] {
        assert!(super::whole(&pack, "a.ktx2").unwrap_err().to_string().contains("only the coarse tier"));
        let rig = Rig::over(&gpu, pack, config(64));
        let (info, levels) = rig.levels("a.ktx2", Role::Any);
        assert!(
            (info.size.width, info.stored_size.width) == (128, 1024)
                && levels == Ktx2::noise(BC7, 1024, 512).levels[3..]
        );
        assert_eq!(rig.levels("a.glb#image/0", Role::Occlusion).0.size.width, 128);
        rig.finish();
    }
    assert!(!full_tier.is_empty() && files.reads_of("full.pack").iter().all(|read| read.end <= full_tier.start));
}
