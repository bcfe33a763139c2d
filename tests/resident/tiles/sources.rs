//! The formats, as other programs write them.

use std::sync::LazyLock;

use image::RgbaImage;
use resident::{Asset, Dir, Texture, TextureSettings};

use super::{Lens, SIDE, Window, clamped, crop, settings, vips, waves};
use crate::support::encode::{Ktx2, RGBA8, encode};
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config, psnr};

pub const SIZE: [u32; 2] = [1700, 1301];
pub static IMAGE: LazyLock<RgbaImage> = LazyLock::new(|| waves(SIZE));

pub fn workshop() -> Workshop {
    let workshop = Workshop::new();
    workshop.put("a.png", encode(image::DynamicImage::from(IMAGE.clone()).into_rgb8(), image::ImageFormat::Png));
    workshop
}

/// Looks at two corners at full size, and at the next level.
#[track_caller]
pub fn check(rig: &Rig, key: &str, settings: TextureSettings, least: f64) {
    let texture: Asset<Texture> = rig.resources.stream_with(key, settings);
    rig.resources.wait(&texture, PATIENCE).unwrap();
    let info = *rig.resources.begin_frame(&[]).texture(&texture).info();
    assert!(info.is_tiled(), "{key}");
    let size = [info.stored_size.width, info.stored_size.height];
    let lens = Lens::flat(&rig.gpu);
    for origin in [[0, 0], SIZE.map(|side| side - SIDE)] {
        let window = Window { texture: &texture, size, origin, step: 1.0 };
        let decibels = psnr(&lens.look(&window.settle(rig), window), &crop(&IMAGE, origin));
        assert!(decibels >= least, "{key} at {origin:?}: {decibels:.1} dB");
    }
    let window = Window { texture: &texture, size, origin: [800, 500], step: 2.0 };
    let part = image::imageops::crop_imm(&*IMAGE, 800, 500, 2 * SIDE, 2 * SIDE).to_image();
    let decibels = psnr(&lens.look(&window.settle(rig), window), &image::imageops::thumbnail(&part, SIDE, SIDE));
    assert!(decibels >= 34f64.min(least - 1.0), "{key} at half its size: {decibels:.1} dB");
    assert!(rig.resources.failures().is_empty() && rig.resources.warnings(&texture).is_empty(), "{key}");
}

#[test]
fn what_libvips_writes_shows_its_texels() {
    let workshop = workshop();
    let rig = Rig::over(&Gpu::new(), Dir::new(workshop.path("assets")), config(32));
    for (command, key, least) in [
        ("copy a.png b.png[interlace]", "b.png", 60.0),
        ("copy a.png c.png", "c.png", 60.0),
        ("copy a.png d.jpg[Q=98]", "d.jpg", 42.0),
        ("copy a.png e.jpg[Q=98,interlace]", "e.jpg", 42.0),
        ("copy a.png f.tif[tile,pyramid,compression=deflate]", "f.tif", 60.0),
        ("copy a.png g.tif[tile,pyramid,bigtiff,subifd,compression=lzw,tile-width=512,tile-height=256]", "g.tif", 60.0),
        ("copy a.png h.tif[tile,pyramid,compression=jpeg,Q=95]", "h.tif", 40.0),
        ("copy a.png i.tif[tile,pyramid,compression=jpeg,Q=85]", "i.tif", 33.0),
        ("copy a.png j.tif[tile]", "j.tif", 60.0),
        ("copy a.png k.tif[compression=packbits]", "k.tif", 60.0),
        ("dzsave a.png l --suffix .png", "l.dzi", 60.0),
        ("dzsave a.png m --overlap 0 --tile-size 512 --suffix .jpg[Q=98]", "m.dzi", 42.0),
        ("dzsave a.png n --layout google --suffix .png", "n/{z}/{y}/{x}.png", 60.0),
    ] {
        vips(&workshop.path("assets"), command);
        check(&rig, key, settings(clamped()), least);
    }
}

#[test]
fn tiles_are_compressed_unless_that_is_refused() {
    let workshop = workshop();
    let rig =
        Rig::over(&Gpu::with(wgpu::Features::TEXTURE_COMPRESSION_BC), Dir::new(workshop.path("assets")), config(32));
    for compresses in [false, true] {
        let texture: Asset<Texture> = rig.resources.stream_with("a.png", settings(clamped()).compress(compresses));
        assert_eq!(rig.ready(&texture).texture(&texture).info().tile_format.unwrap().is_compressed(), compresses);
    }
    check(&rig, "a.png", settings(clamped()).compress(true), 38.0);
}

#[test]
fn a_ktx2_file_is_read_in_parts() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let mut file = Ktx2::noise(RGBA8, SIZE[0], SIZE[1]);
    for (level, bytes) in file.levels.iter_mut().enumerate() {
        let [width, height] = SIZE.map(|side| (side >> level).max(1));
        *bytes = image::imageops::thumbnail(&*IMAGE, width, height).into_raw();
    }
    rig.files.put("a.ktx2", file);
    check(&rig, "a.ktx2", settings(clamped()), 60.0);
    assert!(rig.files.reads_of("a.ktx2").iter().all(|range| range.end - range.start < 1 << 20));
}

#[test]
fn a_tiled_exr_file_shows_its_texels() {
    use exr::prelude::*;
    let linear = |value: u8| match f32::from(value) / 255.0 {
        dark if dark < 0.04045 => dark / 12.92,
        light => ((light + 0.055) / 1.055).powf(2.4),
    };
    let texel = |at: Vec2<usize>| {
        let [red, green, blue, _] = IMAGE.get_pixel(at.x() as u32, at.y() as u32).0.map(linear).map(f16::from_f32);
        (red, green, blue)
    };
    let encoding = Encoding {
        compression: Compression::ZIP16,
        blocks: Blocks::Tiles(Vec2(64, 64)),
        line_order: LineOrder::Increasing,
    };
    let mut file = std::io::Cursor::new(Vec::new());
    let image =
        Image::from_encoded_channels((SIZE[0] as usize, SIZE[1] as usize), encoding, SpecificChannels::rgb(texel));
    image.write().to_buffered(&mut file).unwrap();
    let rig = Rig::new(&Gpu::new(), config(32));
    rig.files.put("a.exr", file.into_inner());
    check(&rig, "a.exr", settings(clamped()), 55.0);
}

#[test]
fn the_cooker_writes_tiles_and_leaves_pyramids_of_files_as_they_are() {
    let workshop = workshop();
    vips(&workshop.path("assets"), "dzsave a.png deep --suffix .png");
    vips(&workshop.path("assets"), "dzsave a.png map --layout google --suffix .png");
    workshop.put("b.png", workshop.bytes("assets/a.png"));
    workshop.put(
        "resident.toml",
        "[[rule]]\nmatch = ['a.png', 'b.png']\ntiles = true\n[[rule]]\nmatch = 'b.png'\nrole = 'color'",
    );
    workshop.run("cook assets --out a.pack").exits(0);
    for features in [wgpu::Features::TEXTURE_COMPRESSION_BC, wgpu::Features::empty()] {
        let rig = workshop.cooked(&Gpu::with(features), "a.pack");
        for (key, least) in [("a.png", 60.0), ("b.png", 38.0), ("deep.dzi", 60.0), ("map/{z}/{y}/{x}.png", 60.0)] {
            check(&rig, key, settings(clamped()), least);
        }
        // A renderer that knows nothing of tiles gets whole levels.
        let whole: Asset<Texture> = rig.resources.load("a.png");
        assert!(rig.gpu.level(rig.ready(&whole).texture(&whole).texture(), 0) == IMAGE.as_raw()[..]);
    }
}

#[test]
fn a_frozen_pack_of_tiles_still_opens() {
    let pack = resident::Pack::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/2/tiles.pack")).unwrap();
    let rig = Rig::over(&Gpu::new(), pack, config(32));
    for key in ["exact.png", "blocks.png"] {
        let texture: Asset<Texture> = rig.resources.stream_with(key, settings(clamped()));
        let window = Window { texture: &texture, size: [700, 530], origin: [300, 140], step: 1.0 };
        for (x, y, pixel) in Lens::flat(&rig.gpu).look(&window.settle(&rig), window).enumerate_pixels() {
            let expected = [(x + 300) / 64 * 20, (y + 140) / 64 * 20, 100];
            assert!(pixel.0.iter().zip(expected).all(|(&a, b)| u32::from(a).abs_diff(b) <= 2), "{key} at {x}, {y}");
        }
    }
}
