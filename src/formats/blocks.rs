//! Decodes block-compressed levels that the device cannot take as they are.

use wgpu::{Extent3d, TextureFormat};

/// The plain format that `format` is decoded to, if it can be.
pub(crate) fn decoded_format(format: TextureFormat) -> Option<TextureFormat> {
    use TextureFormat as T;
    Some(match format {
        T::Bc4RUnorm => T::R8Unorm,
        T::Bc4RSnorm => T::R8Snorm,
        T::Bc5RgUnorm => T::Rg8Unorm,
        T::Bc5RgSnorm => T::Rg8Snorm,
        T::Bc6hRgbUfloat | T::Bc6hRgbFloat => T::Rgba16Float,
        _ if !format.is_bcn() => return None,
        _ if format.is_srgb() => T::Rgba8UnormSrgb,
        _ => T::Rgba8Unorm,
    })
}

/// Decodes one level of `size` texels into `texels`, which has room for just those.
pub(crate) fn decode(format: TextureFormat, size: Extent3d, blocks: &[u8], texels: &mut [u8]) {
    let texel_bytes =
        decoded_format(format).and_then(|plain| plain.block_copy_size(None)).expect("it can be decoded") as usize;
    let block_bytes = format.block_copy_size(None).expect("it is a colour format") as usize;
    let (width, height) = (size.width as usize, size.height as usize);
    let (pitch, row_bytes) = (4 * texel_bytes, width * texel_bytes);
    let mut blocks = blocks.chunks_exact(block_bytes);
    let mut decoded = [0; 4 * 4 * 8];
    for band in texels.chunks_mut(row_bytes * height).flat_map(|layer| layer.chunks_mut(row_bytes * 4)) {
        for (left, block) in (0..row_bytes).step_by(pitch).zip(&mut blocks) {
            decode_block(format, block, &mut decoded, pitch);
            let len = pitch.min(row_bytes - left);
            for (row, from) in band.chunks_mut(row_bytes).zip(decoded.chunks(pitch)) {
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
                texel.copy_from_slice(bytemuck::bytes_of(&[r, g, b, half::f16::ONE.to_bits()]));
            }
        }
        T::Bc7RgbaUnorm => bcdec_rs::bc7(block, texels, pitch),
        _ => unreachable!("no other format has a decoded one"),
    }
}
