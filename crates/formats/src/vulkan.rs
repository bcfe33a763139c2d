//! Vulkan's formats, which KTX2 names.

use wgpu::{AstcBlock as B, AstcChannel, TextureFormat as T};

use super::unpack::Unpacker;

/// Vulkan lists plain formats by channels, and for each in the order of these. Scaled ones have no use in a texture.
const BYTES: [Option<[T; 3]>; 7] = [
    Some([T::R8Unorm, T::Rg8Unorm, T::Rgba8Unorm]),
    Some([T::R8Snorm, T::Rg8Snorm, T::Rgba8Snorm]),
    None,
    None,
    Some([T::R8Uint, T::Rg8Uint, T::Rgba8Uint]),
    Some([T::R8Sint, T::Rg8Sint, T::Rgba8Sint]),
    Some([T::Rgba8UnormSrgb; 3]),
];
const SHORTS: [Option<[T; 3]>; 7] = [
    Some([T::R16Unorm, T::Rg16Unorm, T::Rgba16Unorm]),
    Some([T::R16Snorm, T::Rg16Snorm, T::Rgba16Snorm]),
    None,
    None,
    Some([T::R16Uint, T::Rg16Uint, T::Rgba16Uint]),
    Some([T::R16Sint, T::Rg16Sint, T::Rgba16Sint]),
    Some([T::R16Float, T::Rg16Float, T::Rgba16Float]),
];
const WORDS: [[T; 3]; 3] = [
    [T::R32Uint, T::Rg32Uint, T::Rgba32Uint],
    [T::R32Sint, T::Rg32Sint, T::Rgba32Sint],
    [T::R32Float, T::Rg32Float, T::Rgba32Float],
];

/// From `BC1_RGB_UNORM_BLOCK` on.
#[rustfmt::skip]
const BLOCKS: [T; 26] = [
    T::Bc1RgbaUnorm, T::Bc1RgbaUnormSrgb, T::Bc1RgbaUnorm, T::Bc1RgbaUnormSrgb, T::Bc2RgbaUnorm, T::Bc2RgbaUnormSrgb,
    T::Bc3RgbaUnorm, T::Bc3RgbaUnormSrgb, T::Bc4RUnorm, T::Bc4RSnorm, T::Bc5RgUnorm, T::Bc5RgSnorm,
    T::Bc6hRgbUfloat, T::Bc6hRgbFloat, T::Bc7RgbaUnorm, T::Bc7RgbaUnormSrgb,
    T::Etc2Rgb8Unorm, T::Etc2Rgb8UnormSrgb, T::Etc2Rgb8A1Unorm, T::Etc2Rgb8A1UnormSrgb, T::Etc2Rgba8Unorm,
    T::Etc2Rgba8UnormSrgb, T::EacR11Unorm, T::EacR11Snorm, T::EacRg11Unorm, T::EacRg11Snorm,
];

#[rustfmt::skip]
const ASTC: [B; 14] = [
    B::B4x4, B::B5x4, B::B5x5, B::B6x5, B::B6x6, B::B8x5, B::B8x6, B::B8x8,
    B::B10x5, B::B10x6, B::B10x8, B::B10x10, B::B12x10, B::B12x12,
];

pub(super) fn unpacker(format: ktx2::Format) -> Option<Unpacker> {
    use ktx2::Format as F;
    let number = format.value() as usize;
    let from = |first: F, last: F| {
        (first.value()..=last.value()).contains(&format.value()).then(|| number - first.value() as usize)
    };
    let plain = |formats: [T; 3], channels: usize| Unpacker::partial(formats[(channels - 1).min(2)], channels);
    let astc = |index: usize, channel| Unpacker::new(T::Astc { block: ASTC[index], channel });
    Some(match format {
        F::R4G4B4A4_UNORM_PACK16 => Unpacker::packed([(12, 4), (8, 4), (4, 4), (0, 4)]),
        F::B4G4R4A4_UNORM_PACK16 => Unpacker::packed([(4, 4), (8, 4), (12, 4), (0, 4)]),
        F::A4R4G4B4_UNORM_PACK16 => Unpacker::packed([(8, 4), (4, 4), (0, 4), (12, 4)]),
        F::A4B4G4R4_UNORM_PACK16 => Unpacker::packed([(0, 4), (4, 4), (8, 4), (12, 4)]),
        F::R5G6B5_UNORM_PACK16 => Unpacker::packed([(11, 5), (5, 6), (0, 5), (0, 0)]),
        F::B5G6R5_UNORM_PACK16 => Unpacker::packed([(0, 5), (5, 6), (11, 5), (0, 0)]),
        F::R5G5B5A1_UNORM_PACK16 => Unpacker::packed([(11, 5), (6, 5), (1, 5), (0, 1)]),
        F::B5G5R5A1_UNORM_PACK16 => Unpacker::packed([(1, 5), (6, 5), (11, 5), (0, 1)]),
        F::A1R5G5B5_UNORM_PACK16 => Unpacker::packed([(10, 5), (5, 5), (0, 5), (15, 1)]),
        F::A1B5G5R5_UNORM_PACK16 => Unpacker::packed([(0, 5), (5, 5), (10, 5), (15, 1)]),
        F::A8_UNORM => Unpacker::new(T::R8Unorm).then(*b"000r"),
        F::B8G8R8A8_UNORM => Unpacker::new(T::Bgra8Unorm),
        F::B8G8R8A8_SRGB => Unpacker::new(T::Bgra8UnormSrgb),
        F::A2B10G10R10_UNORM_PACK32 => Unpacker::new(T::Rgb10a2Unorm),
        F::A2R10G10B10_UNORM_PACK32 => Unpacker::new(T::Rgb10a2Unorm).then(*b"bgra"),
        F::A2B10G10R10_UINT_PACK32 => Unpacker::new(T::Rgb10a2Uint),
        F::B10G11R11_UFLOAT_PACK32 => Unpacker::new(T::Rg11b10Ufloat),
        F::E5B9G9R9_UFLOAT_PACK32 => Unpacker::new(T::Rgb9e5Ufloat),
        F::D16_UNORM => Unpacker::new(T::R16Unorm),
        F::D32_SFLOAT => Unpacker::new(T::R32Float),
        _ => {
            if let Some(at) = from(F::R8_UNORM, F::A8B8G8R8_SRGB_PACK32) {
                let (channels, order) =
                    [(1, b"rgba"), (2, b"rgba"), (3, b"rgba"), (3, b"bgra"), (4, b"rgba"), (4, b"bgra"), (4, b"rgba")]
                        [at / 7];
                plain(BYTES[at % 7]?, channels).then(*order)
            } else if let Some(at) = from(F::R16_UNORM, F::R16G16B16A16_SFLOAT) {
                plain(SHORTS[at % 7]?, at / 7 + 1)
            } else if let Some(at) = from(F::R32_UINT, F::R32G32B32A32_SFLOAT) {
                plain(WORDS[at % 3], at / 3 + 1)
            } else if let Some(at) = from(F::BC1_RGB_UNORM_BLOCK, F::EAC_R11G11_SNORM_BLOCK) {
                let mut unpacker = Unpacker::new(BLOCKS[at]);
                unpacker.is_opaque_bc1 = at < 2;
                unpacker
            } else if let Some(at) = from(F::ASTC_4x4_UNORM_BLOCK, F::ASTC_12x12_SRGB_BLOCK) {
                astc(at / 2, [AstcChannel::Unorm, AstcChannel::UnormSrgb][at % 2])
            } else {
                astc(from(F::ASTC_4x4_SFLOAT_BLOCK, F::ASTC_12x12_SFLOAT_BLOCK)?, AstcChannel::Hdr)
            }
        }
    })
}

/// The format whose stored bytes are those of wgpu's.
#[cfg(feature = "cook")]
pub fn format_of(format: T) -> Option<ktx2::Format> {
    use ktx2::Format as F;
    let numbers = (1..=F::ASTC_12x12_SRGB_BLOCK.value())
        .chain(F::ASTC_4x4_SFLOAT_BLOCK.value()..=F::ASTC_12x12_SFLOAT_BLOCK.value());
    let known = numbers.filter_map(F::new).filter(|it| ![F::BC1_RGB_UNORM_BLOCK, F::BC1_RGB_SRGB_BLOCK].contains(it));
    { known }.find(|&it| unpacker(it).is_some_and(|it| it.changes_nothing() && it.result() == Some(format)))
}
