//! Decodes block-compressed levels that the device cannot take as they are.

use half::f16;
use wgpu::{AstcChannel, Extent3d, TextureFormat};

use crate::bands::{self, Band, Sheet};
use crate::compat::Format as _;

/// The plain format that `format` is decoded to, if it can be.
pub fn decoded_format(format: TextureFormat) -> Option<TextureFormat> {
    use TextureFormat as T;
    Some(match format {
        T::Bc4RUnorm => T::R8Unorm,
        T::Bc4RSnorm => T::R8Snorm,
        T::Bc5RgUnorm => T::Rg8Unorm,
        T::Bc5RgSnorm => T::Rg8Snorm,
        T::Bc6hRgbUfloat | T::Bc6hRgbFloat => T::Rgba16Float,
        T::EacR11Unorm | T::EacR11Snorm => T::R16Float,
        T::EacRg11Unorm | T::EacRg11Snorm => T::Rg16Float,
        T::Astc { channel: AstcChannel::Hdr, .. } => return None,
        _ if !format.is_compressed() => return None,
        _ if format.in_srgb() => T::Rgba8UnormSrgb,
        _ => T::Rgba8Unorm,
    })
}

/// Decodes one level of `size` texels.
pub fn decode(format: TextureFormat, size: Extent3d, blocks: &[u8]) -> Vec<u8> {
    let sheet = sheet(format, size);
    let mut texels = vec![0; sheet.row_bytes * sheet.rows * sheet.layers];
    for (layer, target) in texels.chunks_mut(sheet.row_bytes * sheet.rows).enumerate() {
        decode_band(format, size, blocks, Band { layer, rows: 0..sheet.rows }, target);
    }
    texels
}

pub async fn decode_in_bands(format: TextureFormat, size: Extent3d, mut blocks: Vec<u8>) -> Vec<u8> {
    let paint = move |blocks: &[u8], band, target: &mut [u8]| decode_band(format, size, blocks, band, target);
    bands::make(sheet(format, size), &mut blocks, paint).await
}

fn sheet(format: TextureFormat, size: Extent3d) -> Sheet {
    let texel_bytes = decoded_format(format).and_then(|plain| plain.block_copy_size(None)).expect("it can be decoded");
    Sheet {
        row_bytes: size.width as usize * texel_bytes as usize,
        rows: size.height as usize,
        layers: size.depth_or_array_layers as usize,
        rows_together: format.block_dimensions().1 as usize,
    }
}

fn decode_band(format: TextureFormat, size: Extent3d, blocks: &[u8], band: Band, target: &mut [u8]) {
    let Sheet { row_bytes, rows, rows_together, .. } = sheet(format, size);
    let block_bytes = format.block_copy_size(None).expect("it is a colour format") as usize;
    let pitch = row_bytes / size.width as usize * format.block_dimensions().0 as usize;
    let first_row = band.layer * rows.div_ceil(rows_together) + band.rows.start / rows_together;
    let mut blocks = blocks.chunks_exact(block_bytes).skip(first_row * row_bytes.div_ceil(pitch));
    let mut decoded = [0; 12 * 12 * 4];
    for strip in target.chunks_mut(row_bytes * rows_together) {
        for (left, block) in (0..row_bytes).step_by(pitch).zip(&mut blocks) {
            decode_block(format, block, &mut decoded, pitch);
            let len = pitch.min(row_bytes - left);
            for (row, from) in strip.chunks_mut(row_bytes).zip(decoded.chunks(pitch)) {
                row[left..left + len].copy_from_slice(&from[..len]);
            }
        }
    }
}

fn decode_block(format: TextureFormat, block: &[u8], texels: &mut [u8], pitch: usize) {
    use TextureFormat as T;
    match format.remove_srgb_suffix() {
        T::Bc1RgbaUnorm => bcdec_rs::bc1(block, texels, pitch),
        T::Bc2RgbaUnorm => bcdec_rs::bc2(block, texels, pitch),
        T::Bc3RgbaUnorm => bcdec_rs::bc3(block, texels, pitch),
        T::Bc4RUnorm | T::Bc4RSnorm => bcdec_rs::bc4(block, texels, pitch, format == T::Bc4RSnorm),
        T::Bc5RgUnorm | T::Bc5RgSnorm => bcdec_rs::bc5(block, texels, pitch, format == T::Bc5RgSnorm),
        T::Bc6hRgbUfloat | T::Bc6hRgbFloat => {
            let mut halves = [0u16; 4 * 4 * 3];
            bcdec_rs::bc6h_half(block, &mut halves, 4 * 3, format == T::Bc6hRgbFloat);
            for (texel, &[r, g, b]) in texels.chunks_exact_mut(8).zip(halves.as_chunks().0) {
                texel.copy_from_slice(bytemuck::bytes_of(&[r, g, b, f16::ONE.to_bits()]));
            }
        }
        T::Bc7RgbaUnorm => bcdec_rs::bc7(block, texels, pitch),
        T::Etc2Rgb8Unorm => etc2(texture2ddecoder::decode_etc2_rgb_block, block, texels, false),
        T::Etc2Rgb8A1Unorm => etc2(texture2ddecoder::decode_etc2_rgba1_block, block, texels, true),
        T::Etc2Rgba8Unorm => etc2(texture2ddecoder::decode_etc2_rgba8_block, block, texels, false),
        T::EacR11Unorm | T::EacRg11Unorm => eac(block, false, texels),
        T::EacR11Snorm | T::EacRg11Snorm => eac(block, true, texels),
        T::Astc { .. } => {
            let (width, height) = format.block_dimensions();
            let block = block.first_chunk().expect("it has 16 bytes");
            let write = |x, y, texel| texels.as_chunks_mut().0[(y * width + x) as usize] = texel;
            // A damaged block comes out magenta, as on a GPU.
            astc_decode::astc_decode_block(block, astc_decode::Footprint::new(width, height), write);
        }
        _ => unreachable!("no other format has a decoded one"),
    }
}

/// `punched` says that transparent texels are black.
fn etc2(decode: fn(&[u8], &mut [u32]), block: &[u8], texels: &mut [u8], punched: bool) {
    let mut decoded = [0; 16];
    decode(block, &mut decoded);
    for (texel, [blue, green, red, alpha]) in texels.as_chunks_mut().0.iter_mut().zip(decoded.map(u32::to_le_bytes)) {
        *texel = if punched && alpha == 0 { [0; 4] } else { [red, green, blue, alpha] };
    }
}

/// What an index of an EAC block adds to its base, before the multiplier.
pub(crate) fn eac_step(table: usize, index: usize) -> i32 {
    /// Indices 0 to 3 subtract these, and 4 to 7 add one less.
    #[rustfmt::skip]
    const STEPS: [[i32; 4]; 16] = [
        [3, 6, 9, 15], [3, 7, 10, 13], [2, 5, 8, 13], [2, 4, 6, 13], [3, 6, 8, 12], [3, 7, 9, 11], [4, 7, 8, 11], [3, 5, 8, 11],
        [2, 6, 8, 10], [2, 5, 8, 10], [2, 4, 8, 10], [2, 5, 7, 10], [3, 4, 7, 10], [1, 2, 3, 10], [4, 6, 8, 9], [3, 5, 7, 9],
    ];
    if index < 4 { -STEPS[table][index] } else { STEPS[table][index - 4] - 1 }
}

/// `texture2ddecoder` reads these blocks in the wrong byte order, and keeps 8 of their 11 bits.
fn eac(block: &[u8], signed: bool, texels: &mut [u8]) {
    let channels = block.as_chunks::<8>().0;
    for (channel, bytes) in channels.iter().enumerate() {
        let (base, least, one) = if signed {
            (i32::from(bytes[0] as i8).max(-127) * 8, -1023, 1023)
        } else {
            (i32::from(bytes[0]) * 8 + 4, 0, 2047)
        };
        let scale = (i32::from(bytes[1] >> 4) * 8).max(1);
        for texel in 0..16 {
            let index = (u64::from_be_bytes(*bytes) >> (45 - 3 * texel)) as usize & 7;
            let step = eac_step(usize::from(bytes[1] & 15), index);
            let value = f16::from_f32((base + step * scale).clamp(least, one) as f32 / one as f32);
            // The block runs down its columns.
            texels.as_chunks_mut().0[(texel % 4 * 4 + texel / 4) * channels.len() + channel] = value.to_le_bytes();
        }
    }
}

/// Whether some BC1 block has three colours and uses its fourth index, which is black.
#[cfg(any(feature = "ktx2", feature = "dds"))]
pub fn bc1_uses_black(blocks: &[u8]) -> bool {
    blocks.as_chunks().0.iter().copied().map(u64::from_le_bytes).any(|block| {
        let indices = block >> 32;
        block as u16 <= (block >> 16) as u16 && indices & indices >> 1 & 0x5555_5555 != 0
    })
}
