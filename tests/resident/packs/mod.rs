//! The cooker, and the packs that it makes.

mod derived_cache;
mod format;
mod incremental;
mod layers;
mod mistakes;
mod models;
mod order;
mod textures;

use image::{ImageFormat, RgbaImage};
use resident::{Key, Source};

use crate::support::encode::encode;

/// Waves with some grain, and so much like a photograph. Each seed gives another.
pub fn picture(width: u32, height: u32, seed: u64, alpha: impl Fn(u32) -> u8) -> RgbaImage {
    let mut rng = fastrand::Rng::with_seed(seed);
    RgbaImage::from_fn(width, height, |x, y| {
        let grain = rng.f32() * 40.0;
        let wave = |a: f32, b: f32| ((x as f32 * a + y as f32 * b + seed as f32).sin() + 1.0) * 100.0;
        let [r, g, b] = [wave(0.03, 0.01), wave(0.01, 0.04), wave(-0.02, 0.02)].map(|it| (it + grain) as u8);
        [r, g, b, alpha(x)].into()
    })
}

pub fn photo(side: u32, seed: u64) -> Vec<u8> {
    encode(picture(side, side, seed, |_| 255), ImageFormat::Png)
}

pub fn whole(source: &impl Source, key: &str) -> std::io::Result<Vec<u8>> {
    pollster::block_on(source.read(&Key::new(key), 0..u64::MAX)).map(|chunk| chunk.bytes().to_vec())
}
