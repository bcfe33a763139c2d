use image::{ImageFormat, RgbImage, RgbaImage};
use resident::{Budget, Bytes, Config, Domain, Presence, Texture};
use wgpu::{Backends, Features, TextureFormat, TextureViewDimension};

use crate::support::encode::{BC1, BC7, Ktx2, RGBA8, encode, noise};
use crate::support::{Gpu, Rig, config, each_rig, each_rig_on};

fn assert_arrives_intact(rig: &Rig, name: &str, file: &Ktx2) {
    let asset = rig.load::<Texture>(name, file.bytes());
    let frame = rig.resources.begin_frame(&[]);
    assert_eq!(frame.texture(&asset).presence(), Presence::Whole);
    for (level, bytes) in (0..).zip(&file.levels) {
        assert!(rig.gpu.level(frame.texture(&asset).texture(), level) == *bytes, "level {level} of {name}");
    }
}

#[test]
fn every_level_of_a_ktx2_file_arrives_as_it_is() {
    each_rig(config(16), |rig| {
        for (format, width, height) in [(RGBA8, 333, 77), (RGBA8, 1, 1), (BC1, 256, 64), (BC7, 1000, 1000)] {
            for zstd in [false, true] {
                let file = Ktx2 { zstd, ..Ktx2::noise(format, width, height) };
                assert_arrives_intact(rig, &format!("{format}-{width}-{zstd}.ktx2"), &file);
            }
        }
    });
}

#[test]
fn cubes_arrays_and_volumes_keep_their_layers() {
    use TextureViewDimension::{Cube, D2Array, D3};
    each_rig(config(16), |rig| {
        for (dimension, layers, cube, depth, slices) in
            [(Cube, 0, true, 0, [6, 6]), (D2Array, 3, false, 0, [3, 3]), (D3, 0, false, 4, [4, 2])]
        {
            let levels = vec![noise(8 * 8 * 4 * slices[0], 1), noise(4 * 4 * 4 * slices[1], 2)];
            let file = Ktx2 { format: RGBA8, size: [8, 8, depth], layers, cube, levels, ..Ktx2::numbered(1, 0) };
            assert_arrives_intact(rig, &format!("{dimension:?}.ktx2"), &file);
            let asset = rig.load::<Texture>(&format!("{dimension:?}.ktx2"), file);
            assert_eq!(rig.settle(&[]).texture(&asset).info().dimension, dimension);
        }
    });
}

#[test]
fn a_level_larger_than_the_belt_goes_in_bands_within_the_allowance() {
    let budget = Budget::device(Bytes::mib(16)).with(Domain::Staging, Bytes::kib(512));
    for workers in [0, 2] {
        let rig = Rig::new(&Gpu::new(), Config::new(budget).upload_allowance(Bytes::kib(128)).workers(workers));
        let file = Ktx2::noise(RGBA8, 1000, 600);
        rig.files.put("large.ktx2", file.bytes());
        let large = rig.resources.load::<Texture>("large.ktx2");
        let mut uploaded = Bytes::ZERO;
        let mut step = |frame: &resident::Frame| {
            let before = std::mem::replace(&mut uploaded, rig.resources.counters().uploaded_bytes);
            assert!(uploaded - before <= Bytes::kib(128));
            (uploaded, frame.texture(&large).presence())
        };
        drop(rig.until(&[], |frame| step(frame).0 > Bytes::ZERO));

        rig.files.put("small.ktx2", Ktx2::noise(RGBA8, 16, 16));
        let small = rig.resources.load::<Texture>("small.ktx2");
        let frame = rig.until(&[], |frame| step(frame).1 == Presence::Whole);
        // When a worker thread gets to run is the system's choice.
        assert!(workers > 0 || frame.texture(&small).presence() == Presence::Whole, "it starved behind the large one");
        assert!(rig.gpu.level(frame.texture(&large).texture(), 0) == file.levels[0]);
        assert!(rig.resources.usage().domain(Domain::Staging).peak <= Bytes::kib(512));
    }
}

#[test]
fn a_png_arrives_exactly_and_gets_a_chain_that_is_averaged_as_light() {
    each_rig(config(16), |rig| {
        let texels = noise(50 * 30 * 4, 3);
        let file = encode(RgbaImage::from_raw(50, 30, texels.clone()).unwrap(), ImageFormat::Png);
        let random = rig.load::<Texture>("noise.png", file);
        let checker = RgbImage::from_fn(64, 64, |x, y| [255 * ((x + y) % 2) as u8; 3].into());
        let checker = rig.load::<Texture>("checker.png", encode(checker, ImageFormat::Png));
        let frame = rig.resources.begin_frame(&[]);
        assert!(rig.gpu.level(frame.texture(&random).texture(), 0) == texels);
        assert_eq!((frame.texture(&random).info().mips, frame.texture(&checker).info().mips), (6, 7));
        for level in 1..7 {
            let texels = rig.gpu.level(frame.texture(&checker).texture(), level);
            assert!(texels.chunks(4).all(|texel| texel == [188, 188, 188, 255]), "level {level}");
        }
    });
}

#[test]
fn a_jpeg_is_close_to_what_was_encoded() {
    each_rig(config(16), |rig| {
        let ramp = RgbImage::from_fn(64, 48, |x, y| [4 * x as u8, 5 * y as u8, 90].into());
        let asset = rig.load::<Texture>("ramp.JPG", encode(ramp.clone(), ImageFormat::Jpeg));
        let texels = rig.gpu.level(rig.settle(&[]).texture(&asset).texture(), 0);
        let found = RgbaImage::from_raw(64, 48, texels).unwrap();
        let ramp = image::DynamicImage::from(ramp).into_rgba8();
        assert!(crate::support::psnr(&found, &ramp) > 38.0);
    });
}

/// Pure red, then pure blue, as BC1.
fn red_over_blue() -> Ktx2 {
    let mut file = Ktx2::noise(BC1, 128, 128);
    for (level, blocks) in file.levels.iter_mut().enumerate() {
        let colour = if level % 2 == 0 { [0x00, 0xF8] } else { [0x1F, 0x00] };
        *blocks = [colour, [0; 2], [0; 2], [0; 2]].concat().repeat(blocks.len() / 8);
    }
    file
}

#[test]
fn blocks_that_the_device_lacks_are_decoded_with_a_warning() {
    each_rig_on(&Gpu::open(Backends::PRIMARY, Features::empty(), |limits| limits), config(16), |rig| {
        let asset = rig.load::<Texture>("bc1.ktx2", red_over_blue());
        let frame = rig.resources.begin_frame(&[]);
        assert_eq!(frame.texture(&asset).info().format, TextureFormat::Rgba8Unorm);
        assert_eq!(rig.gpu.first_texels(frame.texture(&asset).view()), [[255, 0, 0, 255], [0, 0, 255, 255]].repeat(4));
        assert!(rig.resources.warnings(&asset)[0].contains("the device lacks Bc"));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn compressed_levels_stream_on_gl() {
    each_rig_on(&Gpu::open(Backends::GL, Features::TEXTURE_COMPRESSION_BC, |limits| limits), config(16), |rig| {
        let asset = rig.stream::<Texture>("bc1.ktx2", red_over_blue());
        let frame = rig.until(&[], |frame| {
            rig.resources.demand(&asset, resident::Demand::pixels(128.0));
            frame.texture(&asset).presence() == Presence::Whole
        });
        assert_eq!(rig.gpu.first_texels(frame.texture(&asset).view()), [[255, 0, 0, 255], [0, 0, 255, 255]].repeat(4));
    });
}

#[test]
fn levels_over_the_devices_limit_are_left_out() {
    let small = |limits| wgpu::Limits { max_texture_dimension_2d: 128, ..limits };
    each_rig_on(&Gpu::open(Backends::PRIMARY, Features::empty(), small), config(16), |rig| {
        let asset = rig.load::<Texture>("large.ktx2", Ktx2::numbered(512, 0));
        assert_eq!(rig.gpu.first_texels(rig.settle(&[]).texture(&asset).view())[0][0], 2);
        assert!(rig.resources.warnings(&asset)[0].contains("starts at level 2"));
    });
}

#[test]
fn blocks_without_a_level_that_the_device_can_start_at_are_decoded() {
    let small = |limits| wgpu::Limits { max_texture_dimension_2d: 128, ..limits };
    each_rig_on(&Gpu::open(Backends::PRIMARY, Features::TEXTURE_COMPRESSION_BC, small), config(16), |rig| {
        let file = Ktx2 { format: BC1, size: [256, 4, 0], levels: vec![vec![0; 512]], ..Ktx2::default() };
        let asset = rig.load::<Texture>("wide.ktx2", file);
        assert_eq!(rig.settle(&[]).texture(&asset).texture().width(), 128);
    });
}
