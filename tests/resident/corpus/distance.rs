//! Every model and texture is drawn loose and from its pack, near and far. A far picture is also compared with the near one
//! scaled down, which finds wrong mips of any cause.

use std::path::Path;

use glam::{Vec3, Vec4};
use resident::{Dir, Texture};
use serde_json::json;

use super::corpus;
use super::facts::rows;
use crate::support::{Gpu, Rig, Workshop, config, resident_on_swiftshader};

/// How many times farther away the far picture is.
const FAR: usize = 4;
/// Stands for what is no number. A file of random bits has such values, and no mean.
const HUGE: f32 = 6e4;

/// Of light, with colours that are multiplied by alpha where that is opacity. For a model, alpha is the share that it covers.
struct Picture {
    width: usize,
    pixels: Vec<Vec4>,
}

impl Picture {
    /// Leaves out what is over at the right and at the bottom.
    fn scaled_down(&self, factor: usize) -> Self {
        let width = self.width / factor;
        let mean = |index: usize| {
            let rows = self.pixels[(index / width * self.width + index % width) * factor..].chunks(self.width);
            rows.take(factor).flat_map(|row| &row[..factor]).sum::<Vec4>() / (factor * factor) as f32
        };
        Self { width, pixels: (0..width * (self.pixels.len() / self.width / factor)).map(mean).collect() }
    }

    /// In decibels, of values that are about as far apart as they look, over the pixels that `counts` accepts.
    fn psnr(&self, other: &Self, counts: fn(Vec4) -> bool) -> f32 {
        assert_eq!((self.width, self.pixels.len()), (other.width, other.pixels.len()));
        let as_seen = |light: Vec4| (light.clamp(Vec4::ZERO, Vec4::ONE) + 0.02).sqrt();
        let pairs = self.pixels.iter().zip(&other.pixels).filter(|&(&a, &b)| counts(a) || counts(b));
        let errors: Vec<_> = pairs.map(|(&a, &b)| f64::from((as_seen(a) - as_seen(b)).length_squared())).collect();
        -10.0 * (errors.iter().sum::<f64>() / (3 * errors.len().max(1)) as f64).log10() as f32
    }
}

fn note(faults: &mut Vec<String>, name: String, psnr: f32, least: f32) {
    println!("{psnr:5.1} dB: {name}");
    faults.extend((psnr.is_nan() || psnr < least).then(|| format!("{name}: {psnr:.1} dB")));
}

fn cooked(corpus: &Path) -> Workshop {
    let workshop = Workshop::new();
    workshop.run(&format!("cook\n{}\n--out=a.pack", corpus.display())).exits(0);
    workshop
}

/// The last layer from near and far, and whether the mips are the library's and halve it exactly.
fn texture(rig: &Rig, key: &str) -> ([Picture; 2], bool) {
    let asset = rig.resources.load::<Texture>(key);
    let frame = rig.ready(&asset);
    let info = *frame.texture(&asset).info();
    let texture = frame.texture(&asset).texture();
    let is_volume = texture.dimension() == wgpu::TextureDimension::D3;
    let is_color = info.format != info.format.remove_srgb_suffix();
    let is_float = matches!(info.format.sample_type(None, None), Some(wgpu::TextureSampleType::Float { .. }));
    let draw = |level: u32| {
        let level = level.min(info.mips - 1);
        let size = texture.size().mip_level_size(level, texture.dimension());
        if !is_float || is_volume {
            let bytes = rig.gpu.level(texture, level);
            return Picture {
                width: 1,
                pixels: bytes.into_iter().map(|it| Vec4::splat(f32::from(it) / 255.0)).collect(),
            };
        }
        let view = texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(wgpu::TextureViewDimension::D2),
            base_mip_level: level,
            base_array_layer: texture.depth_or_array_layers() - 1,
            ..Default::default()
        });
        let values = rig.gpu.texels(&view, [size.width, size.height]);
        let texels =
            values.chunks(4).map(Vec4::from_slice).map(|it| Vec4::select(it.is_finite_mask(), it, Vec4::splat(HUGE)));
        let shown = |texel: Vec4| if is_color { (texel * texel.w).with_w(texel.w) } else { texel };
        Picture { width: size.width as usize, pixels: texels.map(shown).collect() }
    };
    // Two bits of alpha cannot hold a mean.
    let is_float = is_float && info.format != wgpu::TextureFormat::Rgb10a2Unorm;
    let halves_exactly = [info.size.width, info.size.height].iter().all(|side| side.is_multiple_of(FAR as u32));
    ([0, FAR.ilog2()].map(draw), info.mips > info.stored_mips && halves_exactly && is_float && !is_volume)
}

#[test]
#[ignore = "it takes a minute: scripts/test --all"]
fn takes_long_textures_look_the_same_loose_and_cooked_near_and_far() {
    let corpus = corpus();
    let gpu = Gpu::with(wgpu::Features::empty());
    let workshop = cooked(&corpus);
    let rigs = [Rig::over(&gpu, Dir::new(&corpus), config(512)), workshop.cooked(&gpu, "a.pack")];
    let mut faults = Vec::new();
    let mut scaled = 0;
    for row in rows(&corpus).iter().filter(|row| row["kind"] == "texture") {
        let key = &row["path"];
        let [(loose, has_built_mips), (cooked, _)] = rigs.each_ref().map(|rig| texture(rig, key));
        for (index, distance) in ["near", "far"].into_iter().enumerate() {
            note(
                &mut faults,
                format!("{key}, {distance}, loose and cooked"),
                loose[index].psnr(&cooked[index], |_| true),
                28.0,
            );
        }
        if has_built_mips && loose[0].pixels.iter().all(|pixel| pixel.abs().max_element() < HUGE) {
            note(
                &mut faults,
                format!("{key}, near and far"),
                loose[0].scaled_down(FAR).psnr(&loose[1], |_| true),
                45.0,
            );
            scaled += 1;
        }
    }
    assert!(faults.is_empty() && scaled > 50, "{scaled}: {}", faults.join("\n"));
}

/// Looks down at a model that fills the picture, so that the ground's one colour is behind it.
fn aim_at(workshop: &Workshop, model: &Path) {
    let finding = workshop.run(&format!("check\n--json\n{}", model.display())).exits(0).json();
    let [min, max] = serde_json::from_value::<[[f32; 3]; 2]>(finding["bounds"].clone()).unwrap().map(Vec3::from);
    let target = min.midpoint(max);
    let eye = target + Vec3::new(0.4, 0.8, 1.0) * min.distance(max).max(1e-6);
    let keys = [0, 1].map(|seconds| json!({"seconds": seconds, "eye": eye.to_array(), "target": target.to_array()}));
    workshop.put("path.json", json!({"fov_y_degrees": 36, "keys": keys}).to_string());
}

/// From near and far. A smaller viewport is a greater distance, with the same perspective.
fn model(workshop: &Workshop, scene: &str, name: &str) -> [Picture; 2] {
    [768, 768 / FAR].map(|side| {
        let options = format!(
            "--path=assets/path.json --frames=1 --no-draw --settle --resolution={side}x{side} --screenshot={name}"
        );
        resident_on_swiftshader(&workshop.path(""), &format!("fly\n{scene}\n{}", options.replace(' ', "\n"))).exits(0);
        let image = image::open(workshop.path(name)).unwrap().into_rgba32f();
        let ground = image.get_pixel(0, side as u32 - 1);
        let light = |pixel: &image::Rgba<f32>| Vec4::from(pixel.0).powf(2.2).with_w(f32::from(pixel != ground));
        Picture { width: side, pixels: image.pixels().map(light).collect() }
    })
}

/// Without the share that the model covers, which has told where to look.
fn model_psnr(a: &Picture, b: &Picture) -> f32 {
    let of_model = |it: &Picture| Picture {
        width: it.width,
        pixels: it.pixels.iter().zip(&a.pixels).map(|(own, first)| own.with_w(first.w)).collect(),
    };
    of_model(a).psnr(&of_model(b), |pixel| pixel.w > 0.5)
}

#[test]
#[ignore = "it takes a minute: scripts/test --all"]
fn takes_long_models_look_the_same_loose_and_cooked_near_and_far() {
    /// Edges are not smoothed, so a far picture is right only on average, over squares of this many pixels a side.
    const PATCH: usize = 4;
    let corpus = corpus();
    let workshop = cooked(&corpus);
    let mut faults = Vec::new();
    let mut well_seen = 0;
    for row in rows(&corpus).iter().filter(|row| row["kind"] == "model") {
        let key = &row["path"];
        aim_at(&workshop, &corpus.join(key));
        let [loose, cooked] = std::thread::scope(|scope| {
            let cooked = scope.spawn(|| model(&workshop, &format!("a.pack:{key}"), "cooked.png"));
            [model(&workshop, &corpus.join(key).display().to_string(), "loose.png"), cooked.join().unwrap()]
        });
        well_seen += usize::from(loose[1].scaled_down(768 / FAR).pixels[0].w > 0.1);
        for (index, distance) in ["near", "far"].into_iter().enumerate() {
            let psnr = model_psnr(&loose[index].scaled_down(PATCH), &cooked[index].scaled_down(PATCH));
            note(&mut faults, format!("{key}, {distance}, loose and cooked"), psnr, 35.0);
        }
        for ([near, far], way) in [(loose, "loose"), (cooked, "cooked")] {
            let psnr = model_psnr(&near.scaled_down(FAR * PATCH), &far.scaled_down(PATCH));
            note(&mut faults, format!("{key}, {way}, near and far"), psnr, 30.0);
        }
    }
    assert!(faults.is_empty() && well_seen > 40, "{well_seen}: {}", faults.join("\n"));
}
