//! Encodes a 4x4 block of ASTC with one partition: its texels lie on a line, or one channel has weights of its own.

use std::sync::LazyLock;

use basisu::astc::dequant::{dequant_bise_endpoint, dequant_bise_weight};
use basisu::astc::pack::{pack_astc_block, pack_void_extent_ldr};
use basisu::astc::unpack::LogAstcBlock;
use glam::{Mat4, Vec4};

use super::quick::Block;

/// A block with a smaller sum of squared errors is not tried with a second plane.
const GOOD_ENOUGH: f32 = 48.0;
/// The endpoint modes that store both ends as they are.
const DIRECT_RGB: u8 = 8;
const DIRECT_RGBA: u8 = 12;

/// One of the ranges that the format quantises to.
struct Range {
    number: u32,
    /// For each whole number, the nearest symbol and its value.
    nearest: Vec<(u8, f32)>,
}

impl Range {
    fn new(number: u32, symbols: u32, largest: u32, value_of: fn(u32, u32) -> u32) -> Self {
        let nearest = |wanted: u32| {
            let symbol = (0..symbols).min_by_key(|&it| value_of(it, number).abs_diff(wanted)).expect("it has symbols");
            (symbol as u8, value_of(symbol, number) as f32)
        };
        Self { number, nearest: (0..=largest).map(nearest).collect() }
    }

    fn quantise(&self, value: f32) -> (u8, f32) {
        self.nearest[((value + 0.5) as usize).min(self.nearest.len() - 1)]
    }
}

/// The range of the endpoints is the finest that fits in the bits which the weights leave.
struct Mode {
    weights: Range,
    endpoints: Range,
}

/// By whether it has alpha, and then by whether it has two planes.
static MODES: LazyLock<[[Mode; 2]; 2]> = LazyLock::new(|| {
    let mode = |(weights, weight_symbols), (endpoints, endpoint_symbols)| Mode {
        weights: Range::new(weights, weight_symbols, 64, dequant_bise_weight),
        endpoints: Range::new(endpoints, endpoint_symbols, 255, dequant_bise_endpoint),
    };
    [[mode((8, 16), (19, 192)), mode((2, 4), (18, 160))], [mode((5, 8), (19, 192)), mode((2, 4), (13, 48))]]
});

/// The ends of the line that the channels in `mask` spread along. The others are 0.
fn principal_line(texels: &[Vec4; 16], mask: Vec4) -> [Vec4; 2] {
    let mean = texels.iter().sum::<Vec4>() / 16.0 * mask;
    let offsets = texels.map(|texel| texel * mask - mean);
    let outer = |it: &Vec4| Mat4::from_cols(*it * it.x, *it * it.y, *it * it.z, *it * it.w);
    let covariance: Mat4 = offsets.iter().map(outer).sum();
    let diagonal = Vec4::new(covariance.x_axis.x, covariance.y_axis.y, covariance.z_axis.z, covariance.w_axis.w);
    let mut axis = covariance.col(diagonal.max_position()).normalize_or_zero();
    for _ in 0..3 {
        axis = (covariance * axis).normalize_or_zero();
    }
    let along = offsets.map(|offset| offset.dot(axis));
    [along.into_iter().fold(0.0, f32::min), along.into_iter().fold(0.0, f32::max)]
        .map(|distance| mean + axis * distance)
}

/// A way to store a block.
struct Fit {
    block: LogAstcBlock,
    /// For each texel and channel, from 0 to 1.
    weights: [Vec4; 16],
    error: f32,
}

impl Fit {
    /// `own_plane` is the channel that has weights of its own.
    fn with_ends(texels: &[Vec4; 16], ends: [Vec4; 2], has_alpha: bool, own_plane: Option<usize>) -> Self {
        let mode = &MODES[usize::from(has_alpha)][usize::from(own_plane.is_some())];
        let mut ends = ends.map(|end| end.to_array().map(|value| mode.endpoints.quantise(value)));
        let value_of = |end: [(u8, f32); 4]| Vec4::from(end.map(|(_, value)| value));
        // The other order stands for another way of decoding them.
        if value_of(ends[1]).truncate().element_sum() < value_of(ends[0]).truncate().element_sum() {
            ends.reverse();
        }
        let mut block = LogAstcBlock {
            grid_width: 4,
            grid_height: 4,
            dual_plane: own_plane.is_some(),
            weight_ise_range: mode.weights.number,
            endpoint_ise_range: mode.endpoints.number,
            color_component_selector: own_plane.unwrap_or(0) as u32,
            num_partitions: 1,
            color_endpoint_modes: [if has_alpha { DIRECT_RGBA } else { DIRECT_RGB }, 0, 0, 0],
            ..Default::default()
        };
        for (at, symbol) in block.endpoints.iter_mut().enumerate().take(if has_alpha { 8 } else { 6 }) {
            *symbol = ends[at % 2][at / 2].0;
        }

        let start = value_of(ends[0]);
        let step = value_of(ends[1]) - start;
        let mut weights = [Vec4::ZERO; 16];
        let planes = 1 + usize::from(own_plane.is_some());
        for (plane, mask) in masks(own_plane).into_iter().enumerate().take(planes) {
            let scale = step * mask * 64.0 / (step * mask).length_squared().max(f32::EPSILON);
            for (at, texel) in texels.iter().enumerate() {
                let (symbol, weight) = mode.weights.quantise((*texel - start).dot(scale));
                block.weights[at * planes + plane] = symbol;
                weights[at] += mask * (weight / 64.0);
            }
        }
        let errors = texels.iter().zip(weights).map(|(texel, weight)| (start + step * weight).distance_squared(*texel));
        Self { block, weights, error: errors.sum() }
    }

    /// The ends that suit its weights best, by least squares.
    fn better_ends(&self, texels: &[Vec4; 16]) -> [Vec4; 2] {
        let mean_weight = self.weights.iter().sum::<Vec4>() / 16.0;
        let mean = texels.iter().sum::<Vec4>() / 16.0;
        let offsets = self.weights.map(|weight| weight - mean_weight);
        let spread: Vec4 = offsets.iter().map(|offset| *offset * *offset).sum();
        let together: Vec4 = offsets.iter().zip(texels).map(|(offset, texel)| *offset * (*texel - mean)).sum();
        let step = together / spread.max(Vec4::splat(f32::EPSILON));
        [mean - step * mean_weight, mean + step * (1.0 - mean_weight)]
    }

    fn new(texels: &[Vec4; 16], has_alpha: bool, own_plane: Option<usize>) -> Self {
        let [first, second] = masks(own_plane).map(|mask| principal_line(texels, mask));
        let rough = Self::with_ends(texels, [first[0] + second[0], first[1] + second[1]], has_alpha, own_plane);
        let refined = Self::with_ends(texels, rough.better_ends(texels), has_alpha, own_plane);
        if refined.error < rough.error { refined } else { rough }
    }
}

/// The channels of the first plane, and of the second.
fn masks(own_plane: Option<usize>) -> [Vec4; 2] {
    let second = own_plane.map_or(Vec4::ZERO, |channel| Vec4::AXES[channel]);
    [Vec4::ONE - second, second]
}

pub(super) fn encode(block: &Block) -> [u8; 16] {
    if block.iter().all(|texel| *texel == block[0]) {
        let [red, green, blue, alpha] = block[0].map(|value| u16::from(value) * 257);
        return pack_void_extent_ldr(red, green, blue, alpha);
    }
    let has_alpha = block.iter().any(|texel| texel[3] < 255);
    let texels = block.map(|texel| Vec4::from(texel.map(f32::from)));
    let mut best = Fit::new(&texels, has_alpha, None);
    for channel in (0..3 + usize::from(has_alpha)).rev() {
        if best.error > GOOD_ENOUGH {
            let other = Fit::new(&texels, has_alpha, Some(channel));
            best = if other.error < best.error { other } else { best };
        }
    }
    pack_astc_block(&best.block).expect("each mode fills the block")
}
