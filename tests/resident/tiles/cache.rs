//! Tiles in the derived cache: what is decoded once, and what must not be taken for something else.

use std::time::{Duration, SystemTime};

use image::ImageEncoder as _;
use resident::{
    Asset, Bytes, Config, DerivedCache, Dir, Error, LoadContext, Loader, Texture, TextureData, TextureSettings,
};

use super::sources::{check, workshop};
use super::{Lens, Window, clamped, settings};
use crate::support::encode::encode;
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config};

const SIZE: [u32; 2] = [600, 600];
const LEN: usize = 4 * (SIZE[0] * SIZE[1]) as usize;

fn run(gpu: &Gpu, workshop: &Workshop, config: Config) -> Rig {
    let cache = DerivedCache::new(workshop.path("cache"), Bytes::gib(1));
    Rig::over(gpu, Dir::new(workshop.path("assets")), config.derived_cache(cache))
}

/// The time of a file that has only just been written does not stand for its content yet.
fn make_old(workshop: &Workshop, key: &str) {
    let file = std::fs::File::options().write(true).open(workshop.path("assets").join(key)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
}

/// The red of the texel at the top left.
fn corner(rig: &Rig, key: &str, settings: TextureSettings) -> u8 {
    let texture: Asset<Texture> = rig.resources.stream_with(key, settings);
    rig.resources.wait(&texture, PATIENCE).unwrap();
    let info = *rig.resources.begin_frame(&[]).texture(&texture).info();
    assert!(info.is_tiled());
    let size = [info.stored_size.width, info.stored_size.height];
    let window = Window { texture: &texture, size, origin: [0, 0], step: 1.0 };
    Lens::flat(&rig.gpu).look(&window.settle(rig), window).get_pixel(0, 0).0[0]
}

#[test]
fn a_plain_image_is_decoded_once() {
    let workshop = workshop();
    make_old(&workshop, "a.png");
    let gpu = Gpu::new();
    let written_after_a_run = || {
        check(&run(&gpu, &workshop, config(32)), "a.png", settings(clamped()), 60.0);
        let files =
            walkdir::WalkDir::new(workshop.path("cache")).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
        files.filter(|it| it.len() > 8 << 20).map(|it| it.created().or(it.modified()).unwrap()).collect::<Vec<_>>()
    };
    let first = written_after_a_run();
    assert_eq!(first.len(), 1);
    assert_eq!(written_after_a_run(), first);
}

#[test]
fn an_image_that_is_turned_upright_is_kept_apart_from_the_one_that_is_stored() {
    const UPSIDE_DOWN: &[u8] = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x03\0\0\0\0\0\0\0";
    let image = image::RgbImage::from_fn(SIZE[0], SIZE[1], |_, y| image::Rgb([if y < 300 { 0 } else { 255 }; 3]));
    let mut file = Vec::new();
    let mut encoder = image::codecs::png::PngEncoder::new(&mut file);
    encoder.set_exif_metadata(UPSIDE_DOWN.to_vec()).unwrap();
    image.write_with_encoder(encoder).unwrap();
    let workshop = Workshop::new();
    workshop.put("a.png", file);
    make_old(&workshop, "a.png");
    let rig = run(&Gpu::new(), &workshop, config(32));
    assert_eq!(corner(&rig, "a.png", settings(clamped())), 255);
    assert_eq!(corner(&rig, "a.png", settings(clamped()).ignore_exif()), 0);
}

struct Making<F>(F);

impl<F: Fn(&LoadContext) -> TextureData + Send + Sync + 'static> Loader for Making<F> {
    type Asset = Texture;

    async fn load(&self, context: &LoadContext, _: &TextureSettings) -> Result<TextureData, Error> {
        Ok(self.0(context))
    }
}

#[test]
fn a_loader_that_makes_something_else_of_the_same_file_gets_new_tiles() {
    const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
    fn part(context: &LoadContext, number: u64) -> TextureData {
        let range = number * LEN as u64..(number + 1) * LEN as u64;
        TextureData::in_file(FORMAT, SIZE, context.file().clone(), vec![vec![range]])
    }
    fn texels(red: u8) -> Vec<u8> {
        [red, 0, 0, 255].repeat(LEN / 4)
    }
    fn decoded(context: &LoadContext, red: u8) -> TextureData {
        part(context, 0).decoder(Bytes::ZERO, move |_, _, _| Ok(texels(red)))
    }
    type Make = fn(&LoadContext, u8) -> TextureData;
    let cases: [(&str, Make); 4] = [
        ("other texels", |_, red| TextureData::new(FORMAT, SIZE, texels(red))),
        ("another range", |context, red| part(context, u64::from(red > 0))),
        ("another decoder", decoded),
        ("another version", |context, red| decoded(context, red).cacheable(if red > 0 { "2" } else { "1" })),
    ];
    let gpu = Gpu::new();
    let stale = cases.into_iter().filter(|&(_, make)| {
        let workshop = Workshop::new();
        workshop.put("a.raw", [texels(0), texels(255)].concat());
        make_old(&workshop, "a.raw");
        [0, 255].into_iter().any(|red| {
            let loader = Making(move |context: &LoadContext| make(context, red));
            corner(&run(&gpu, &workshop, config(32).loader(loader)), "a.raw", settings(clamped())) != red
        })
    });
    assert_eq!(stale.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_pyramid_of_files_is_not_known_by_its_descriptor() {
    let workshop = Workshop::new();
    // A tile of this size is slow to read, and so is cut into smaller ones.
    let descriptor = r#"<Image xmlns="http://schemas.microsoft.com/deepzoom/2008" Format="png" Overlap="0" TileSize="4096">
        <Size Width="2100" Height="2100"/></Image>"#;
    workshop.put("a.dzi", descriptor);
    make_old(&workshop, "a.dzi");
    let gpu = Gpu::new();
    for red in [0, 255] {
        let image = image::RgbImage::from_pixel(2100, 2100, image::Rgb([red, 0, 0]));
        workshop.put("a_files/12/0_0.png", encode(image, image::ImageFormat::Png));
        assert_eq!(corner(&run(&gpu, &workshop, config(32)), "a.dzi", settings(clamped())), red);
    }
}
