//! Paints a material's colour and normal maps, and compresses them to BC1 and BC5.
//!
//! Not BC7: lavapipe takes half a minute to compile a shader that samples it.

use std::sync::LazyLock;

use ctt_intel_texture_compressor::{RgSurface, RgbaSurface, bc1, bc5};
use glam::{Vec2, Vec3, Vec4};

use super::noise::Noise;
use super::patterns::Brush;
use super::plan::Material;
use super::shadows::Shadows;

const STEPS: usize = 4096;

static TO_SRGB: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let encode = |light: f32| f32::min(light * 12.92, 0.040_45).max(1.055 * light.powf(1.0 / 2.4) - 0.055);
    (0..=STEPS).map(|step| (encode(step as f32 / STEPS as f32) * 255.0).round() as u8).collect()
});

/// The two KTX2 files.
pub fn paint(material: &Material, noise: &Noise, shadows: Option<&Shadows>) -> [Vec<u8>; 2] {
    let brush = Brush::new(material, noise);
    let to_srgb = &TO_SRGB[..];
    let mut side = material.side as usize;
    // Colour, and height in `w`.
    let mut texels = Vec::with_capacity(side * side);
    for y in 0..side {
        texels.extend((0..side).map(|x| {
            let uv = (Vec2::new(x as f32, y as f32) + 0.5) / side as f32;
            let (colour, height) = brush.paint(uv);
            let colour = colour * shadows.map_or(Vec3::ONE, |shadows| shadows.light(uv));
            colour.clamp(Vec3::ZERO, Vec3::ONE).extend(height)
        }));
    }

    let mut colours = Vec::new();
    let mut normals = Vec::new();
    while side > 0 {
        let at = |x: usize, y: usize| -> Vec4 { texels[(y & (side - 1)) * side + (x & (side - 1))] };
        let encode = |light: f32| to_srgb[(light * STEPS as f32) as usize];
        let (rgba, padded) = gather(side, |x, y| at(x, y).with_w(1.0).to_array().map(encode));
        colours.push(bc1::compress_blocks(&RgbaSurface::new(&rgba, padded, padded, padded * 4)));
        let (rg, padded) = gather(side, |x, y| {
            // Rows run down, and a normal map's green points up.
            let slope = Vec2::new(at(x + side - 1, y).w - at(x + 1, y).w, at(x, y + 1).w - at(x, y + side - 1).w);
            (slope.extend(2.0 / side as f32).normalize().truncate() * 127.5 + 128.0).to_array().map(|value| value as u8)
        });
        normals.push(bc5::compress_blocks(&RgSurface::new(&rg, padded, padded, padded * 2)));
        let half = side / 2;
        let mean = |x: usize, y: usize| (at(x, y) + at(x + 1, y) + at(x, y + 1) + at(x + 1, y + 1)) / 4.0;
        texels = (0..half).flat_map(|y| (0..half).map(move |x| mean(2 * x, 2 * y))).collect();
        side = half;
    }
    [(ktx2::Format::BC1_RGB_SRGB_BLOCK, colours), (ktx2::Format::BC5_UNORM_BLOCK, normals)]
        .map(|(format, levels)| resident::internal::formats::ktx2_writer::write(format, material.side, &levels))
}

/// A level smaller than a block is repeated to fill it.
fn gather<const N: usize>(side: usize, texel: impl Fn(usize, usize) -> [u8; N]) -> (Vec<u8>, u32) {
    let side = side.max(4);
    let mut level = Vec::with_capacity(side * side);
    for y in 0..side {
        level.extend((0..side).map(|x| texel(x, y)));
    }
    (level.into_flattened(), side as u32)
}
