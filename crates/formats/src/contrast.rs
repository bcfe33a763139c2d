//! Measures a level for the decisions: how much detail is lost without it, and how much shows through it.

use glam::Vec4;

use super::blocks;
use super::texels::Codec;
use crate::assets::TextureInfo;

/// So many pairs of rows are looked at.
const ROWS: usize = 32;
/// A compressed level is decoded for this only if it has no more texels.
const MOST_DECODED: u32 = 128 * 128;

/// The mean distance of the texels of a level's first layer from the mean of their 2x2 square, from 0 to 1. It is in the
/// values as they are stored, which for sRGB is about as they are seen. `None` if the format or the size allows no answer.
pub fn of(info: &TextureInfo, level: u32, bytes: &[u8]) -> Option<f32> {
    let size = wgpu::Extent3d { depth_or_array_layers: 1, ..info.level_size(level) };
    let plain = blocks::decoded_format(info.format).filter(|_| size.width * size.height <= MOST_DECODED);
    let codec = Codec::of(plain.unwrap_or(info.format).remove_srgb_suffix()).filter(|codec| !codec.is_integer())?;
    let decoded = plain.map(|_| blocks::decode(info.format, size, bytes));
    let width = size.width as usize;
    let pairs = size.height as usize / 2;
    let squares = decoded.as_deref().unwrap_or(bytes).chunks_exact(2 * width * codec.texel_bytes()).take(pairs);

    let mut texels = vec![Vec4::ZERO; 2 * width];
    let mut sum = 0.0;
    let mut count = 0;
    for rows in squares.step_by(pairs.div_ceil(ROWS).max(1) | 1) {
        codec.read(rows, &mut texels);
        for left in (0..width - 1).step_by(2) {
            let square =
                [left, left + 1, left + width, left + width + 1].map(|at| texels[at].clamp(Vec4::NEG_ONE, Vec4::ONE));
            let mean = square.iter().sum::<Vec4>() / 4.0;
            sum += square.iter().map(|&texel| (texel - mean).abs().max_element()).sum::<f32>();
            count += 4;
        }
    }
    Some(sum / count as f32).filter(|mean| mean.is_finite())
}

/// The mean alpha of a small level's first layer, if its format allows an answer.
pub fn opacity(info: &TextureInfo, level: u32, bytes: &[u8]) -> Option<f32> {
    let size = wgpu::Extent3d { depth_or_array_layers: 1, ..info.level_size(level) };
    let count = Some(size.width * size.height).filter(|&count| count <= MOST_DECODED)? as usize;
    let plain = blocks::decoded_format(info.format);
    let codec = Codec::of(plain.unwrap_or(info.format).remove_srgb_suffix()).filter(|codec| !codec.is_integer())?;
    let decoded = plain.map(|_| blocks::decode(info.format, size, bytes));
    let mut texels = vec![Vec4::ZERO; count];
    codec.read(decoded.as_deref().unwrap_or(bytes).get(..count * codec.texel_bytes())?, &mut texels);
    Some(texels.iter().map(|texel| texel.w.clamp(0.0, 1.0)).sum::<f32>() / count as f32).filter(|mean| mean.is_finite())
}
