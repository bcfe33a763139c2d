//! The formats that a shader reads as floats, and random texels for them.

use wgpu::TextureFormat::{self, *};
use wgpu::{AstcBlock, AstcChannel};

#[rustfmt::skip]
const PLAIN: [TextureFormat; 24] = [
    R8Unorm, R8Snorm, Rg8Unorm, Rg8Snorm, Rgba8Unorm, Rgba8UnormSrgb, Rgba8Snorm, Bgra8Unorm, Bgra8UnormSrgb,
    R16Unorm, R16Snorm, R16Float, Rg16Unorm, Rg16Snorm, Rg16Float, Rgba16Unorm, Rgba16Snorm, Rgba16Float,
    R32Float, Rg32Float, Rgba32Float, Rgb10a2Unorm, Rg11b10Ufloat, Rgb9e5Ufloat,
];

#[rustfmt::skip]
const BLOCKS: [TextureFormat; 24] = [
    Bc1RgbaUnorm, Bc1RgbaUnormSrgb, Bc2RgbaUnorm, Bc2RgbaUnormSrgb, Bc3RgbaUnorm, Bc3RgbaUnormSrgb, Bc4RUnorm, Bc4RSnorm,
    Bc5RgUnorm, Bc5RgSnorm, Bc6hRgbUfloat, Bc6hRgbFloat, Bc7RgbaUnorm, Bc7RgbaUnormSrgb,
    Etc2Rgb8Unorm, Etc2Rgb8UnormSrgb, Etc2Rgb8A1Unorm, Etc2Rgb8A1UnormSrgb, Etc2Rgba8Unorm, Etc2Rgba8UnormSrgb,
    EacR11Unorm, EacR11Snorm, EacRg11Unorm, EacRg11Snorm,
];

#[rustfmt::skip]
const ASTC: [AstcBlock; 14] = {
    use AstcBlock::*;
    [B4x4, B5x4, B5x5, B6x5, B6x6, B8x5, B8x6, B8x8, B10x5, B10x6, B10x8, B10x10, B12x10, B12x12]
};

/// Those that a device with `features` has.
pub(super) fn of(features: wgpu::Features) -> impl Iterator<Item = TextureFormat> {
    let astc = ASTC.into_iter().map(|block| Astc { block, channel: AstcChannel::Unorm });
    PLAIN.into_iter().chain(BLOCKS).chain(astc).filter(move |format| features.contains(format.required_features()))
}

/// Makes random bytes into texels that differ in eight bits: floats from 0 to 1, and ASTC blocks that are not errors.
pub(super) fn tame(format: TextureFormat, bytes: &mut [u8]) {
    match format {
        R16Float | Rg16Float | Rgba16Float => {
            for [_, high] in bytes.as_chunks_mut().0 {
                *high = 0x30 + *high % 12;
            }
        }
        R32Float | Rg32Float | Rgba32Float => {
            for texel in bytes.as_chunks_mut().0 {
                *texel = (f32::from(texel[0]) / 255.0).to_le_bytes();
            }
        }
        Astc { .. } => {
            // A block of one colour, which follows this header.
            for block in bytes.as_chunks_mut::<16>().0 {
                block[..8].copy_from_slice(&0xFFFF_FFFF_FFFF_FDFC_u64.to_le_bytes());
            }
        }
        _ => {}
    }
}
