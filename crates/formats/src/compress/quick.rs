//! Encoders in pure Rust that are quick enough to run while a game does. They take RGBA of 8 or 16 bits.

use std::sync::Arc;

use basisu::fastenc::{bc7f, etc1f};
use resident_core::budget::Blob;
use wgpu::{AstcBlock, AstcChannel, TextureFormat as T};

use super::{astc, eac};
use crate::assets::TextureInfo;
use crate::bands::{self, Band, Sheet};
use crate::compat::Format as _;
use crate::purpose::Family;

/// Each has an sRGB twin. The derived cache names them by their places here.
pub const QUICK_FORMATS: [T; 4] = [
    T::Bc7RgbaUnorm,
    T::Astc { block: AstcBlock::B4x4, channel: AstcChannel::Unorm },
    T::Etc2Rgb8Unorm,
    T::Etc2Rgba8Unorm,
];

/// The one for a family of devices, if texels of this format can be compressed.
pub fn quick_format(family: Family, texels: T, is_opaque: bool) -> Option<T> {
    let format = match family {
        _ if !matches!(texels.remove_srgb_suffix(), T::Rgba8Unorm | T::Rgba16Unorm) => return None,
        Family::None => return None,
        Family::Bc => QUICK_FORMATS[0],
        Family::Astc => QUICK_FORMATS[1],
        Family::Etc2 if is_opaque => T::Etc2Rgb8Unorm,
        Family::Etc2 => T::Etc2Rgba8Unorm,
    };
    Some(if texels.in_srgb() { format.add_srgb_suffix() } else { format })
}

/// A band of this much takes about a millisecond.
const BAND_BYTES: usize = 16 << 10;

/// Row by row.
pub(super) type Block = [[u8; 4]; 16];

fn sheet(source: &TextureInfo, format: T) -> Sheet {
    let geometry = source.with_format(format).geometry(0);
    Sheet { row_bytes: geometry.row_bytes as usize, rows: geometry.rows as usize, layers: 1, rows_together: 1 }
}

/// `texels` are one level of the size and format of `source`.
pub fn encode(source: &TextureInfo, texels: &[u8], format: T) -> Vec<u8> {
    let Sheet { row_bytes, rows, .. } = sheet(source, format);
    let mut blocks = vec![0; row_bytes * rows];
    encode_band(source, texels, format, Band { layer: 0, rows: 0..rows }, &mut blocks);
    blocks
}

/// Encodes the level that starts at byte `start` of `texels`, and has the size and format of `source`.
pub async fn encode_in_bands(source: TextureInfo, texels: Arc<Blob>, start: usize, format: T) -> Vec<u8> {
    let paint =
        move |_: &[u8], band, target: &mut [u8]| encode_band(&source, &texels.bytes[start..], format, band, target);
    bands::make_slowly(sheet(&source, format), BAND_BYTES, paint).await
}

/// The last column and the last row are repeated to fill it.
fn block_at(source: &TextureInfo, texels: &[u8], [left, top]: [usize; 2]) -> Block {
    let width = source.size.width as usize;
    let height = source.size.height as usize;
    let place = |at: usize| (top + at / 4).min(height - 1) * width + (left + at % 4).min(width - 1);
    if source.format == T::Rgba16Unorm {
        let narrow = |value: [u8; 2]| ((u32::from(u16::from_le_bytes(value)) + 128) / 257) as u8;
        return std::array::from_fn(|at| texels.as_chunks().0.as_chunks().0[place(at)].map(narrow));
    }
    let texels = texels.as_chunks().0;
    if left + 4 > width {
        return std::array::from_fn(|at| texels[place(at)]);
    }
    let mut block = Block::default();
    for (y, row) in block.chunks_exact_mut(4).enumerate() {
        row.copy_from_slice(&texels[place(4 * y)..][..4]);
    }
    block
}

fn encode_band(source: &TextureInfo, texels: &[u8], format: T, band: Band, target: &mut [u8]) {
    let format = format.remove_srgb_suffix();
    let across = source.size.width.div_ceil(4) as usize;
    let blocks = band.rows.flat_map(|y| (0..across).map(move |x| block_at(source, texels, [4 * x, 4 * y])));
    let mut etc1_state = etc1f::PackEtc1State::new();
    if format == T::Etc2Rgb8Unorm {
        for (block, bytes) in blocks.zip(target.as_chunks_mut().0) {
            etc1f::pack_etc1(bytes, &block, &mut etc1_state);
        }
        return;
    }
    for (block, bytes) in blocks.zip(target.as_chunks_mut::<16>().0) {
        match format {
            T::Bc7RgbaUnorm => _ = bc7f::fast_pack_bc7_auto_rgba(bytes, &block, bc7f::flags::DEFAULT),
            T::Etc2Rgba8Unorm => {
                let halves = bytes.as_chunks_mut().0;
                halves[0] = eac::encode_alpha(&block);
                etc1f::pack_etc1(&mut halves[1], &block, &mut etc1_state);
            }
            _ => *bytes = astc::encode(&block),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two waves and some grain, with a ramp in alpha.
    fn picture(is_opaque: bool) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(1);
        let texel = |at: u32| {
            let [x, y] = [at % 62, at / 62].map(|it| it as f32);
            let grain = rng.f32() * 20.0;
            let wave = |phase: f32| (phase.sin() * 100.0 + 110.0 + grain) as u8;
            [wave(x * 0.05), wave(y * 0.07), wave((x + y) * 0.03), if is_opaque { 255 } else { (4.0 * y) as u8 }]
        };
        (0..62 * 61).flat_map(texel).collect()
    }

    /// The decoders are of other crates than the encoders.
    #[test]
    fn each_format_decodes_to_nearly_what_was_encoded() {
        let size = wgpu::Extent3d { width: 62, height: 61, depth_or_array_layers: 1 };
        let source = TextureInfo::new(T::Rgba8Unorm, wgpu::TextureViewDimension::D2, size, 1);
        for (format, least_psnr) in QUICK_FORMATS.into_iter().zip([36.0, 35.0, 32.0, 32.0]) {
            for is_opaque in [true, format == T::Etc2Rgb8Unorm] {
                let texels = picture(is_opaque);
                let decoded = crate::blocks::decode(format, size, &encode(&source, &texels, format));
                let errors = texels.iter().zip(&decoded).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2));
                let psnr = 10.0 * (255.0 * 255.0 * texels.len() as f64 / errors.sum::<f64>()).log10();
                assert!(psnr >= least_psnr, "{format:?}: {psnr}");
                // In BC7's mode 6, alpha shares its lowest bit with the colours.
                let least_alpha = if format == T::Bc7RgbaUnorm { 254 } else { 255 };
                assert!(!is_opaque || decoded.chunks(4).all(|texel| texel[3] >= least_alpha), "{format:?}");
            }
        }
    }
}
