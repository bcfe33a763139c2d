//! What shaders read from the corpus's textures, against decoders that the library does not use.

use std::path::{Path, PathBuf};
use std::process::Command;

use resident::{Asset, ColorSpace, Dir, Mips, Resources, Texture, TextureSettings};
use wgpu::Features;

use super::corpus;
use super::facts::rows;
use crate::support::{Gpu, PATIENCE, config};

struct Reader {
    gpu: Gpu,
    resources: Resources,
    corpus: PathBuf,
}

impl Reader {
    fn new(corpus: &Path, features: Features) -> Self {
        let gpu = Gpu::with(features);
        let resources = Resources::new(&gpu.device, &gpu.queue, Dir::new(corpus), config(512)).unwrap();
        Self { gpu, resources, corpus: corpus.into() }
    }

    /// The stored values of a level's last layer, from 0 to 255, and the format. A volume has none.
    fn level(&self, path: &str, level: u32) -> (Vec<f32>, wgpu::TextureFormat) {
        let settings = TextureSettings::default().color_space(ColorSpace::Linear).mips(Mips::Stored);
        let asset: Asset<Texture> = self.resources.load_with(path, settings);
        self.resources.wait(&asset, PATIENCE).unwrap();
        let frame = self.resources.begin_frame(&[]);
        let texture = frame.texture(&asset).texture();
        if texture.dimension() == wgpu::TextureDimension::D3 {
            return (Vec::new(), texture.format());
        }
        let view = texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(wgpu::TextureViewDimension::D2),
            base_mip_level: level,
            mip_level_count: Some(1),
            base_array_layer: texture.depth_or_array_layers() - 1,
            ..Default::default()
        });
        let size = texture.size().mip_level_size(level, texture.dimension());
        let texels = self.gpu.texels(&view, [size.width, size.height]);
        (texels.into_iter().map(|value| value * 255.0).collect(), texture.format())
    }

    fn texels(&self, path: &str) -> Vec<f32> {
        self.level(path, 0).0
    }

    fn imagemagick(&self, path: &str) -> Vec<f32> {
        let mut command = Command::new("convert");
        command.arg(self.corpus.join(format!("{path}[0]")));
        // The first frame of a GIF may be smaller than its canvas.
        command.arg("-auto-orient").args(path.ends_with(".gif").then_some("-coalesce"));
        command.args(path.contains("cmyk").then_some(["+profile", "*", "-colorspace", "sRGB"]).into_iter().flatten());
        let output = command.args(["-set", "colorspace", "sRGB", "-depth", "16", "-endian", "LSB", "rgba:-"]).output();
        let output = output.expect("scripts/test installs ImageMagick");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout.as_chunks().0.iter().map(|&word| f32::from(u16::from_le_bytes(word)) / 257.0).collect()
    }
}

/// The largest and the root mean square difference. The colour of a texel that both have transparent does not count.
fn difference(a: &[f32], b: &[f32]) -> (f32, f32) {
    assert_eq!(a.len(), b.len());
    let texels = a.chunks(4).zip(b.chunks(4)).filter(|(a, b)| a[3] > 0.0 || b[3] > 0.0);
    let errors: Vec<_> = texels
        .flat_map(|(a, b)| (0..4).map(|at| (a[at].clamp(-255.0, 255.0) - b[at].clamp(-255.0, 255.0)).abs()))
        .collect();
    let mean = errors.iter().map(|&error| f64::from(error * error)).sum::<f64>() / errors.len().max(1) as f64;
    (errors.into_iter().fold(0.0, f32::max), mean.sqrt() as f32)
}

fn textures(corpus: &Path, folder: &str) -> Vec<super::facts::Row> {
    rows(corpus).into_iter().filter(|row| row["kind"] == "texture" && row["path"].starts_with(folder)).collect()
}

fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn images_are_what_imagemagick_decodes() {
    let corpus = corpus();
    let reader = Reader::new(&corpus, Features::empty());
    let mut faults = Vec::new();
    // ImageMagick takes a grey TGA with alpha for one without. That file has a reference image.
    for row in textures(&corpus, "images/").into_iter().filter(|row| !row["path"].ends_with("_la_tl_rle.tga")) {
        let (path, (texels, format)) = (&row["path"], reader.level(&row["path"], 0));
        let texels: Vec<_> = texels.into_iter().map(|value| value.max(0.0)).collect();
        let (largest, typical) = difference(&texels, &reader.imagemagick(path));
        let is_right = match row["format"].as_str() {
            // Decoders may round and upsample colour in their own ways.
            "JPEG" | "WEBP" => typical <= 2.0,
            // Five and six bits may be widened by scaling or by repeating.
            _ if path.contains("R5_G6_B5") => largest <= 1.01,
            _ if format == wgpu::TextureFormat::Rgba8Unorm => largest < 0.01,
            // Half floats have eleven bits.
            _ => largest <= 0.6,
        };
        faults.extend((!is_right).then(|| format!("{path} differs by up to {largest}, typically {typical}")));
    }
    assert_none(&faults);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn files_are_within_1_of_their_reference_images() {
    let corpus = corpus();
    let reader = Reader::new(&corpus, Features::TEXTURE_COMPRESSION_BC);
    let mut compared = 0;
    for path in textures(&corpus, "")
        .into_iter()
        .map(|row| row["path"].clone())
        .filter(|it| corpus.join(format!("{it}.png")).exists())
    {
        let mut reference = reader.imagemagick(&format!("{path}.png"));
        if path.contains("BC4") {
            for grey in reference.chunks_mut(4) {
                grey[1..3].fill(0.0);
            }
        }
        let allowed = if path.starts_with("dds") && !path.contains("BC7") { 1.01 } else { 0.01 };
        assert!(difference(&reader.texels(&path), &reference).0 <= allowed, "{path}");
        compared += 1;
    }
    assert!(compared > 10);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn decoded_blocks_are_within_2_of_what_an_adapter_makes_of_them() {
    let corpus = corpus();
    let all =
        Features::TEXTURE_COMPRESSION_BC | Features::TEXTURE_COMPRESSION_ETC2 | Features::TEXTURE_COMPRESSION_ASTC;
    let native = Reader::new(&corpus, all);
    let decoding = Reader::new(&corpus, Features::empty());
    let mut faults = Vec::new();
    let mut compared = 0;
    for row in textures(&corpus, "").into_iter().filter(|row| row["format"].ends_with("BLOCK")) {
        let (texels, format) = native.level(&row["path"], 0);
        if format.is_compressed() {
            let (largest, _) = difference(&texels, &decoding.texels(&row["path"]));
            faults.extend((largest > 2.01).then(|| format!("{} differs by {largest}", row["path"])));
            compared += 1;
        }
    }
    assert_none(&faults);
    assert!(compared >= 20);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn basis_gives_the_blocks_of_khronoss_tool_and_the_same_picture_in_every_format() {
    let corpus = corpus();
    let features =
        [Features::TEXTURE_COMPRESSION_BC, Features::TEXTURE_COMPRESSION_ETC2, Features::TEXTURE_COMPRESSION_ASTC];
    let readers = features.map(|it| Reader::new(&corpus, it));
    let plain = Reader::new(&corpus, Features::empty());
    for path in ["ktx2/cts/valid_R8G8B8A8_SRGB_2D_UASTC.ktx2", "ktx2/cts/valid_R8G8B8A8_SRGB_2D_UASTC_ZLIB_1.ktx2"] {
        assert_eq!(
            readers[0].level(path, 0),
            readers[0].level("ktx2/transcoded/output_R8G8B8A8_UNORM_2D_UASTC_to_bc7.ktx2", 0)
        );
    }
    for (name, level) in [("color_grid_basis", 0), ("cimg5293_uastc_zstd", 2), ("etc1s_Iron_Bars_001_normal", 3)] {
        let path = &format!("ktx2/samples/{name}.ktx2");
        let expected = plain.level(path, level).0;
        for (reader, (texels, format)) in readers.iter().map(|reader| (reader, reader.level(path, level))) {
            let is_possible = !name.contains("normal") || reader.gpu.device.features() != features[2];
            // ETC2 has half the bits of UASTC.
            let allowed = if reader.gpu.device.features() == features[1] { 8.0 } else { 4.0 };
            assert!(
                format.is_compressed() == is_possible && difference(&texels, &expected).1 < allowed,
                "{name} as {format:?} differs by {:?}",
                difference(&texels, &expected)
            );
        }
    }
    assert!(
        difference(
            &plain.texels("ktx2/samples/color_grid_basis.ktx2"),
            &plain.texels("ktx2/samples/color_grid_uastc_zstd.ktx2")
        )
        .1 < 6.0
    );
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn files_of_the_same_picture_agree() {
    let corpus = corpus();
    let reader = Reader::new(&corpus, Features::empty());
    for (a, b, typical) in [
        ("dds/image-dds/DX10_R8G8B8A8_UNORM.dds", "dds/image-dds/DX9_B8G8R8A8_UNORM.dds", 0.0),
        ("ktx2/skybox/astc.ktx2", "ktx2/skybox/bc7.ktx2", 4.0),
        ("ktx2/skybox/astc.ktx2", "ktx2/skybox/etc2.ktx2", 4.0),
        ("ktx2/cts/valid_R8G8B8A8_UNORM_2D_ZLIB_1.ktx2", "ktx2/cts/valid_R8G8B8A8_UNORM_2D_ZSTD_9.ktx2", 0.0),
        ("dds/image-dds/BC1_Pretoria_Gardens_DX10.dds", "dds/image-dds/Pretoria_Gardens_DX9.dds", 12.0),
    ] {
        let found = difference(&reader.texels(a), &reader.texels(b)).1;
        assert!(found <= typical, "{a} and {b} differ by {found}");
    }
}
