//! Keeps a cut-out as dense in its mips as it is in level 0.
//!
//! An alpha test sees filtered samples, and far fewer of those pass than texels do. So the share is measured at fixed points,
//! through a bilinear filter, and each level's alpha is scaled until it gives the share of level 0. A blend of two levels can
//! be thinner than either, so the share of a level is the mean of its own and that half way to the finer one.

use glam::{Vec2, Vec4};
use twox_hash::XxHash3_64;

use super::texels::{self, Codec};
use crate::assets::TextureInfo;

const MOST_POINTS: usize = 1 << 15;
/// The `log2` of the least and the greatest scale that is tried.
const SCALES: [f32; 2] = [-6.0, 8.0];
const BISECTIONS: usize = 14;
/// To make up for the blend, a level is at most this much denser than level 0. A sampler may also read it alone.
const MOST_EXCESS: f32 = 1.07;
/// A level is dithered if a change of its alphas by this much, such as an encoder makes, loses or gains a tenth of the share.
const NOISE: f32 = 1.0 / 255.0;

/// What a filter reads at one point.
struct Sample {
    alphas: Vec4,
    weights: Vec4,
    /// The filtered alpha of the next finer level.
    finer: Option<f32>,
}

impl Sample {
    fn filtered(&self, scale: f32) -> f32 {
        scaled(self.alphas, scale).dot(self.weights)
    }
}

/// The points are the same at every level, though a small one has only the first of them.
struct Samples(Vec<Sample>);

/// As a level stores it.
fn scaled(alphas: Vec4, scale: f32) -> Vec4 {
    ((alphas * scale).min(Vec4::ONE) * 255.0).round() / 255.0
}

impl Samples {
    fn of(codec: Codec, size: wgpu::Extent3d, level: &[u8], finer: &[f32]) -> Self {
        /// Those of the R2 sequence, which spreads any number of points evenly, in units of 2^-32.
        const STEPS: [u32; 2] = [0xC13F_A9A9, 0x91E1_0DA5];
        let [width, height, layers] = [size.width, size.height, size.depth_or_array_layers].map(|it| it as usize);
        let sample = |index: usize| {
            let uv = Vec2::from(STEPS.map(|step| step.wrapping_mul(index as u32) as f32 / 2f32.powi(32)));
            // The texture repeats, so a whole side more keeps this above zero.
            let at = (uv + 1.0) * Vec2::new(width as f32, height as f32) - 0.5;
            let alpha = |[right, down]: [usize; 2]| {
                let row = index % layers * height + (at.y as usize + down) % height;
                codec.texel(&level[(row * width + (at.x as usize + right) % width) * codec.texel_bytes()..]).w
            };
            let Vec2 { x, y } = at.fract();
            let weights = Vec4::new(1.0 - x, x, 1.0 - x, x) * Vec4::new(1.0 - y, 1.0 - y, y, y);
            Sample {
                alphas: [[0, 0], [1, 0], [0, 1], [1, 1]].map(alpha).into(),
                weights,
                finer: finer.get(index).copied(),
            }
        };
        Self((0..(16 * width * height * layers).clamp(256, MOST_POINTS)).map(sample).collect())
    }

    fn share(&self, scale: f32, cutoff: f32) -> f32 {
        // The weights add up to 1 only within rounding.
        let passes = |alpha: f32| f32::from(alpha >= cutoff - 1e-6);
        let mut own: f32 = 0.0;
        let mut blended = 0.0;
        for sample in &self.0 {
            let alpha = sample.filtered(scale);
            own += passes(alpha);
            blended += passes(sample.finer.map_or(alpha, |finer| alpha.midpoint(finer)));
        }
        own.midpoint(blended).clamp(own / MOST_EXCESS, own * MOST_EXCESS) / self.0.len() as f32
    }

    fn filtered(&self, scale: f32) -> Vec<f32> {
        self.0.iter().map(|sample| sample.filtered(scale)).collect()
    }

    /// The scale with which the share is nearest to `wanted`, and 1 unless another is better.
    fn scale_for(&self, wanted: f32, cutoff: f32) -> f32 {
        let miss = |scale: f32| (self.share(scale, cutoff) - wanted).abs();
        if miss(1.0) <= 0.002 * wanted {
            return 1.0;
        }
        let [mut low, mut high] = SCALES;
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            *(if self.share(middle.exp2(), cutoff) < wanted { &mut low } else { &mut high }) = middle;
        }
        let candidates = [1.0, high.exp2(), low.exp2()].map(|scale| (miss(scale), scale));
        candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, scale)| scale)
    }

    fn reliably_gives(&self, wanted: f32, scale: f32, cutoff: f32) -> bool {
        let cutoffs = [cutoff - NOISE, cutoff + NOISE].map(|it| it.clamp(NOISE / 2.0, 1.0));
        cutoffs.iter().all(|&cutoff| (self.share(scale, cutoff) - wanted).abs() <= 0.1 * wanted)
    }
}

/// A regular pattern, such as a fence, averages to texels of one alpha, which pass all together or not at all. This spreads them.
fn dither(codec: Codec, level: &mut [u8]) {
    for (index, bytes) in (0..).zip(level.chunks_exact_mut(codec.texel_bytes())) {
        let texel = codec.texel(bytes);
        let random = XxHash3_64::oneshot(&u32::to_le_bytes(index)) as f32 / u64::MAX as f32;
        let reach = texel.w.min(1.0 - texel.w);
        codec.write(&[texel.with_w(texel.w + reach * (random - 0.5))], bytes);
    }
}

/// `chain` has every level of `info`.
pub(super) async fn keep_coverage(codec: Codec, info: &TextureInfo, chain: &mut [u8], cutoff: f32) {
    let mut finer = Samples::of(codec, info.size, chain, &[]).filtered(1.0);
    let wanted = share_of(codec, info.size, chain, cutoff);
    for (number, range) in (1..).zip(info.packed_ranges(0, 1..info.mips)) {
        crate::slices::pause().await;
        let level = &mut chain[range];
        let mut samples = Samples::of(codec, info.level_size(number), level, &finer);
        let mut scale = samples.scale_for(wanted, cutoff);
        if !samples.reliably_gives(wanted, scale, cutoff) {
            drop(samples);
            dither(codec, level);
            samples = Samples::of(codec, info.level_size(number), level, &finer);
            scale = samples.scale_for(wanted, cutoff);
        }
        finer = samples.filtered(scale);
        if scale != 1.0 {
            texels::change(codec, level, |texel| texel.with_w(scaled(texel, scale).w));
        }
    }
}

/// Of the bilinear samples of a level, those that pass.
fn share_of(codec: Codec, size: wgpu::Extent3d, level: &[u8], cutoff: f32) -> f32 {
    Samples::of(codec, size, level, &[]).share(1.0, cutoff)
}

/// What [`keep_coverage`] takes for itself.
pub(super) const SCRATCH_BYTES: u64 = (MOST_POINTS * (size_of::<Sample>() + 2 * size_of::<f32>())) as u64;
