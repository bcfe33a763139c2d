//! Kinds of image that the usual decoders refuse or misread. ImageMagick writes them, and reads them for comparison.

use std::path::Path;
use std::process::Command;

use resident::{Asset, ColorSpace, Texture, TextureSettings};

use crate::support::encode::noise;
use crate::support::{Gpu, Rig, config};

const SIZE: [u32; 2] = [37, 21];

fn convert(folder: &Path, arguments: &str) -> Vec<u8> {
    let output = Command::new("convert").current_dir(folder).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn texels(rig: &Rig, bytes: Vec<u8>) -> Vec<f32> {
    let name = fastrand::u64(..).to_string();
    rig.files.put(&name, bytes);
    let texture: Asset<Texture> =
        rig.resources.load_with(&name, TextureSettings::default().color_space(ColorSpace::Linear));
    rig.gpu.texels(rig.ready(&texture).texture(&texture).view(), SIZE)
}

#[test]
fn tiff_and_tga_of_every_layout_are_what_imagemagick_reads() {
    let rig = Rig::new(&Gpu::new(), config(8));
    let folder = tempfile::tempdir().unwrap();
    let mut pixels = noise(37 * 21 * 4, 1);
    for alpha in pixels.iter_mut().skip(3).step_by(4) {
        *alpha |= 128;
    }
    std::fs::write(folder.path().join("in.rgba"), pixels).unwrap();
    for options in [
        "-alpha off -type Palette a.tif",
        "-type GrayscaleAlpha a.tif",
        "-alpha off -colorspace Gray -depth 4 a.tif",
        "-alpha off -monochrome -compress Group4 a.tif",
        "-alpha off -colorspace Gray -depth 32 -define quantum:format=floating-point -compress zip a.tif",
        "-depth 32 -define tiff:endian=msb a.tif",
        "-depth 16 -compress lzw TIFF64:a.tif",
        "-define tiff:alpha=associated a.tif",
        "-interlace plane -define tiff:tile-geometry=16x16 a.tif",
        "-depth 5 a.tga",
    ] {
        convert(folder.path(), &format!("-size 37x21 -depth 8 in.rgba {options}"));
        let name = &options[options.len() - 5..];
        let expected = convert(folder.path(), &format!("{name} -auto-orient -set colorspace sRGB -depth 8 rgba:-"));
        let found = texels(&rig, std::fs::read(folder.path().join(name)).unwrap());
        let worst = found.iter().zip(expected).map(|(a, b)| (a * 255.0 - f32::from(b)).abs()).fold(0.0, f32::max);
        assert!(worst < 1.1, "{options}: it differs by {worst}");
    }
}

#[test]
fn radiance_may_have_the_old_signature_and_rows_that_run_up() {
    let rows = (0..21).flat_map(|y| [128, 64, 4 * y, 128].repeat(37));
    let file = b"#?RGBE\nFORMAT=32-bit_rle_rgbe\n\n+Y 21 +X 37\n".iter().copied().chain(rows).collect();
    assert_eq!(texels(&Rig::new(&Gpu::new(), config(8)), file)[..4], [0.5, 0.25, 80.0 / 256.0, 1.0]);
}

#[test]
fn dds_may_have_any_masks() {
    let rig = Rig::new(&Gpu::new(), config(8));
    let rgb = 0x40;
    let grey_and_alpha = 0x20001;
    for (flags, masks, expected) in [
        (rgb, [0xF00, 0xF0, 0xF, 0], [0x22, 0x33, 0x44, 0xFF]),
        (grey_and_alpha, [0xFF, 0xFF, 0xFF, 0xFF00_0000], [0x34, 0x34, 0x34, 0x12]),
    ] {
        let header =
            [&[124u32, 0x1007, 21, 37][..], &[0; 14], &[32, flags, 0, 16], &masks, &[0x1000, 0, 0, 0, 0]].concat();
        let file = [b"DDS ", bytemuck::cast_slice(&header), &[0x34, 0x12].repeat(37 * 21)].concat();
        assert!(texels(&rig, file)[..4].iter().map(|it| (it * 255.0).round() as u8).eq(expected));
    }
}
