//! Which images are compressed when they are streamed, and what a shader then sees.

use std::slice::from_ref;

use image::ImageFormat;
use resident::{Asset, Event, Model, Residence, Role, Sampler, Texture, TextureSettings};
use serde_json::json;
use wgpu::{Features, TextureFormat};

use super::with_level;
use crate::packs::{photo, picture};
use crate::support::encode::{encode, noise};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, config, each_rig, each_rig_on};

/// Of what the adapter samples from level 0, against the stored values.
fn psnr(rig: &Rig, texture: &Asset<Texture>, image: &image::RgbaImage) -> f64 {
    let frame = with_level(rig, from_ref(texture), 0);
    let sampled = rig.gpu.texels(frame.texture(texture).view(), [image.width(), image.height()]);
    let errors = sampled
        .iter()
        .zip(image.as_raw())
        .map(|(&seen, &stored)| (f64::from(seen) - f64::from(stored) / 255.0).powi(2));
    -10.0 * (errors.sum::<f64>() / sampled.len() as f64).log10()
}

#[test]
fn a_streamed_image_gets_the_blocks_that_the_device_has_and_looks_the_same() {
    let astc = TextureFormat::Astc { block: wgpu::AstcBlock::B4x4, channel: wgpu::AstcChannel::Unorm };
    let devices = [
        (Features::TEXTURE_COMPRESSION_BC, [TextureFormat::Bc7RgbaUnorm; 2], 41.0),
        (Features::TEXTURE_COMPRESSION_ASTC, [astc; 2], 40.0),
        (Features::TEXTURE_COMPRESSION_ETC2, [TextureFormat::Etc2Rgb8Unorm, TextureFormat::Etc2Rgba8Unorm], 33.0),
    ];
    for (feature, formats, least_psnr) in devices {
        let gpu = if feature == Features::TEXTURE_COMPRESSION_BC { Gpu::new() } else { Gpu::swiftshader_with(feature) };
        each_rig_on(&gpu, config(64), |rig| {
            for (has_alpha, format) in [false, true].into_iter().zip(formats) {
                let image = picture(256, 128, 1, |x| if has_alpha { x as u8 } else { 255 });
                let name = format!("{has_alpha}.png");
                rig.files.put(&name, encode(image.clone(), ImageFormat::Png));
                let texture = rig.resources.stream_with::<Texture>(&name, Role::MetallicRoughness);
                let psnr = psnr(rig, &texture, &image);
                assert!((least_psnr..60.0).contains(&psnr), "{format:?}: {psnr}");
                assert_eq!(rig.ready(&texture).texture(&texture).texture().format(), format);
            }
        });
    }
}

#[test]
fn what_blocks_would_damage_or_a_setting_needs_as_texels_stays_exact() {
    let color = || TextureSettings::new(Role::BaseColor);
    let sprite = image::RgbaImage::from_fn(128, 128, |x, y| [(x / 8 * 16) as u8, (y / 8 * 16) as u8, 0, 255].into());
    let sprite = encode(sprite, ImageFormat::Png);
    let mut patched = picture(1024, 1024, 1, |_| 255);
    image::imageops::replace(&mut patched, &image::RgbaImage::from_vec(16, 16, noise(1024, 1)).unwrap(), 608, 336);
    let nearest = Sampler::default().filter(
        wgpu::FilterMode::Nearest,
        wgpu::FilterMode::Nearest,
        wgpu::MipmapFilterMode::Nearest,
    );
    let cases = [
        (true, photo(128, 1), color()),
        (true, sprite.clone(), color()),
        (true, photo(128, 1), color().sampler(nearest)),
        (true, photo(128, 1), TextureSettings::default().compress(true)),
        (false, sprite, color().sampler(nearest)),
        (false, encode(patched, ImageFormat::Png), Role::Occlusion.into()),
        (false, photo(126, 1), color()),
        (false, photo(16, 1), color()),
        (false, photo(128, 1), TextureSettings::default()),
        (false, photo(128, 1), color().compress(false)),
        (false, photo(128, 1), color().residence(Residence::Both)),
        (false, photo(128, 1), color().accept([TextureFormat::Rgba8UnormSrgb])),
        (false, photo(128, 1), color().view_formats([TextureFormat::Rgba8Unorm])),
        (false, photo(128, 1), color().usages(wgpu::TextureUsages::RENDER_ATTACHMENT)),
    ];
    let rig = Rig::new(&Gpu::new(), config(64));
    for (number, (is_compressed, file, settings)) in cases.into_iter().enumerate() {
        let name = format!("{number}.png");
        rig.files.put(&name, file);
        let texture = rig.resources.stream_with::<Texture>(&name, settings);
        assert_eq!(rig.ready(&texture).texture(&texture).info().format.is_compressed(), is_compressed, "case {number}");
    }
    rig.finish();
}

#[test]
fn a_load_is_exact_unless_it_asks_even_of_what_was_streamed_before() {
    let mut model = Gltf::squares([("a.png", [0.0; 3])]);
    let view = model.view(&photo(128, 2));
    let embedded = model.texture(json!({"bufferView": view}));
    model.show_square(json!({"pbrMetallicRoughness": {"baseColorTexture": embedded}}), [0.0; 3]);
    each_rig(config(64), |rig| {
        rig.files.put("a.png", photo(128, 1));
        assert!(rig.levels("a.png", TextureSettings::new(Role::Normal).compress(true)).0.format.is_compressed());
        let streamed = rig.stream::<Model>("a.glb", model.clone());
        let textures = |asset: &Asset<Model>| {
            let frame = rig.ready(asset);
            let materials = frame.get(asset).unwrap().materials().iter();
            Vec::from_iter(materials.map(|it| frame.texture(it.base_color.texture).texture().clone()))
        };
        assert!(textures(&streamed).iter().all(|it| it.format() == TextureFormat::Bc7RgbaUnormSrgb));
        let loaded = rig.resources.load::<Model>("a.glb");
        assert_eq!(loaded.handle(), streamed.handle());
        for (texture, seed) in textures(&loaded).iter().zip([1, 2]) {
            assert!(rig.gpu.level(texture, 0) == picture(128, 128, seed, |_| 255).into_raw());
        }

        // This one is still being opened when it is asked for whole.
        rig.files.put("b.png", photo(128, 3));
        rig.files.hold();
        let _streamed = rig.resources.stream_with::<Texture>("b.png", Role::BaseColor);
        rig.steps(2);
        let loaded = rig.resources.load_with::<Texture>("b.png", Role::BaseColor);
        rig.files.release();
        assert_eq!(rig.ready(&loaded).texture(&loaded).texture().format(), TextureFormat::Rgba8UnormSrgb);
    });
}

#[test]
fn a_size_whose_mips_are_no_whole_blocks_streams_through_every_level() {
    each_rig(config(64), |rig| {
        let image = picture(1000, 600, 1, |_| 255);
        rig.files.put("a.png", encode(image.clone(), ImageFormat::Png));
        let texture = rig.resources.stream_with::<Texture>("a.png", Role::Occlusion);
        let formats = [4, 3, 2, 1].map(|level| {
            let frame = with_level(rig, from_ref(&texture), level);
            frame.texture(&texture).texture().format().is_compressed()
        });
        assert_eq!(formats, [false, false, true, true]);
        assert!(psnr(rig, &texture, &image) > 42.0);
        let whole_reads = rig.files.reads_of("a.png").into_iter().filter(|read| read.end > 1 << 16);
        assert_eq!(whole_reads.count(), 1);
    });
}

#[test]
fn a_host_hears_once_that_its_device_lacks_the_features_which_the_descriptor_asks_for() {
    let warnings = |gpu: &Gpu| {
        let rig = Rig::new(gpu, config(64));
        for name in ["a.png", "b.png"] {
            rig.files.put(name, photo(128, 1));
            rig.resources.wait(&rig.resources.stream_with::<Texture>(name, Role::BaseColor), PATIENCE).unwrap();
        }
        let is_it = |it: &Event| matches!(it, Event::Warning(text) if text.contains("a.png") && text.contains("device_descriptor"));
        Vec::from_iter(rig.resources.take_events().iter().map(is_it))
    };
    assert_eq!(warnings(&Gpu::with(Features::empty())), [true]);
    assert!(warnings(&Gpu::new()).is_empty());
}
