//! Vulkan's names for wgpu's formats. wgpu tells them only through an adapter, which is the host's.

use ash::vk::Format as Vk;
use wgpu::{AstcBlock, AstcChannel, TextureFormat as T};

/// In Vulkan's order.
#[rustfmt::skip]
const ASTC_BLOCKS: [AstcBlock; 14] = {
    use AstcBlock::*;
    [B4x4, B5x4, B5x5, B6x5, B6x6, B8x5, B8x6, B8x8, B10x5, B10x6, B10x8, B10x10, B12x10, B12x12]
};

/// wgpu takes the first of these that the device supports.
pub fn candidates(format: T) -> Vec<Vk> {
    match format {
        T::Depth24Plus => vec![Vk::X8_D24_UNORM_PACK32, Vk::D32_SFLOAT],
        T::Depth24PlusStencil8 => vec![Vk::D24_UNORM_S8_UINT, Vk::D32_SFLOAT_S8_UINT],
        T::Stencil8 => vec![Vk::S8_UINT, Vk::D24_UNORM_S8_UINT, Vk::D32_SFLOAT_S8_UINT],
        _ => Vec::from_iter(exact(format)),
    }
}

fn astc(block: AstcBlock, channel: AstcChannel) -> Option<Vk> {
    let index = ASTC_BLOCKS.iter().position(|&it| it == block)? as i32;
    Some(Vk::from_raw(match channel {
        AstcChannel::Unorm => Vk::ASTC_4X4_UNORM_BLOCK.as_raw() + 2 * index,
        AstcChannel::UnormSrgb => Vk::ASTC_4X4_SRGB_BLOCK.as_raw() + 2 * index,
        AstcChannel::Hdr => Vk::ASTC_4X4_SFLOAT_BLOCK.as_raw() + index,
    }))
}

fn exact(format: T) -> Option<Vk> {
    Some(match format {
        T::R8Unorm => Vk::R8_UNORM,
        T::R8Snorm => Vk::R8_SNORM,
        T::R8Uint => Vk::R8_UINT,
        T::R8Sint => Vk::R8_SINT,
        T::Rg8Unorm => Vk::R8G8_UNORM,
        T::Rg8Snorm => Vk::R8G8_SNORM,
        T::Rg8Uint => Vk::R8G8_UINT,
        T::Rg8Sint => Vk::R8G8_SINT,
        T::Rgba8Unorm => Vk::R8G8B8A8_UNORM,
        T::Rgba8Snorm => Vk::R8G8B8A8_SNORM,
        T::Rgba8Uint => Vk::R8G8B8A8_UINT,
        T::Rgba8Sint => Vk::R8G8B8A8_SINT,
        T::R16Unorm => Vk::R16_UNORM,
        T::R16Snorm => Vk::R16_SNORM,
        T::R16Uint => Vk::R16_UINT,
        T::R16Sint => Vk::R16_SINT,
        T::R16Float => Vk::R16_SFLOAT,
        T::Rg16Unorm => Vk::R16G16_UNORM,
        T::Rg16Snorm => Vk::R16G16_SNORM,
        T::Rg16Uint => Vk::R16G16_UINT,
        T::Rg16Sint => Vk::R16G16_SINT,
        T::Rg16Float => Vk::R16G16_SFLOAT,
        T::Rgba16Unorm => Vk::R16G16B16A16_UNORM,
        T::Rgba16Snorm => Vk::R16G16B16A16_SNORM,
        T::Rgba16Uint => Vk::R16G16B16A16_UINT,
        T::Rgba16Sint => Vk::R16G16B16A16_SINT,
        T::Rgba16Float => Vk::R16G16B16A16_SFLOAT,
        T::R32Uint => Vk::R32_UINT,
        T::R32Sint => Vk::R32_SINT,
        T::R32Float => Vk::R32_SFLOAT,
        T::Rg32Uint => Vk::R32G32_UINT,
        T::Rg32Sint => Vk::R32G32_SINT,
        T::Rg32Float => Vk::R32G32_SFLOAT,
        T::Rgba32Uint => Vk::R32G32B32A32_UINT,
        T::Rgba32Sint => Vk::R32G32B32A32_SINT,
        T::Rgba32Float => Vk::R32G32B32A32_SFLOAT,
        T::Rgba8UnormSrgb => Vk::R8G8B8A8_SRGB,
        T::Bgra8Unorm => Vk::B8G8R8A8_UNORM,
        T::Bgra8UnormSrgb => Vk::B8G8R8A8_SRGB,
        T::Rgb10a2Unorm => Vk::A2B10G10R10_UNORM_PACK32,
        T::Rgb10a2Uint => Vk::A2B10G10R10_UINT_PACK32,
        T::Rg11b10Ufloat => Vk::B10G11R11_UFLOAT_PACK32,
        T::Rgb9e5Ufloat => Vk::E5B9G9R9_UFLOAT_PACK32,
        T::Depth16Unorm => Vk::D16_UNORM,
        T::Depth32Float => Vk::D32_SFLOAT,
        T::Depth32FloatStencil8 => Vk::D32_SFLOAT_S8_UINT,
        T::Bc1RgbaUnorm => Vk::BC1_RGBA_UNORM_BLOCK,
        T::Bc1RgbaUnormSrgb => Vk::BC1_RGBA_SRGB_BLOCK,
        T::Bc2RgbaUnorm => Vk::BC2_UNORM_BLOCK,
        T::Bc2RgbaUnormSrgb => Vk::BC2_SRGB_BLOCK,
        T::Bc3RgbaUnorm => Vk::BC3_UNORM_BLOCK,
        T::Bc3RgbaUnormSrgb => Vk::BC3_SRGB_BLOCK,
        T::Bc7RgbaUnorm => Vk::BC7_UNORM_BLOCK,
        T::Bc7RgbaUnormSrgb => Vk::BC7_SRGB_BLOCK,
        T::Etc2Rgb8Unorm => Vk::ETC2_R8G8B8_UNORM_BLOCK,
        T::Etc2Rgb8UnormSrgb => Vk::ETC2_R8G8B8_SRGB_BLOCK,
        T::Etc2Rgb8A1Unorm => Vk::ETC2_R8G8B8A1_UNORM_BLOCK,
        T::Etc2Rgb8A1UnormSrgb => Vk::ETC2_R8G8B8A1_SRGB_BLOCK,
        T::Etc2Rgba8Unorm => Vk::ETC2_R8G8B8A8_UNORM_BLOCK,
        T::Etc2Rgba8UnormSrgb => Vk::ETC2_R8G8B8A8_SRGB_BLOCK,
        T::Bc4RUnorm => Vk::BC4_UNORM_BLOCK,
        T::Bc4RSnorm => Vk::BC4_SNORM_BLOCK,
        T::Bc5RgUnorm => Vk::BC5_UNORM_BLOCK,
        T::Bc5RgSnorm => Vk::BC5_SNORM_BLOCK,
        T::EacR11Unorm => Vk::EAC_R11_UNORM_BLOCK,
        T::EacR11Snorm => Vk::EAC_R11_SNORM_BLOCK,
        T::EacRg11Unorm => Vk::EAC_R11G11_UNORM_BLOCK,
        T::EacRg11Snorm => Vk::EAC_R11G11_SNORM_BLOCK,
        T::Bc6hRgbUfloat => Vk::BC6H_UFLOAT_BLOCK,
        T::Bc6hRgbFloat => Vk::BC6H_SFLOAT_BLOCK,
        T::Astc { block, channel } => astc(block, channel)?,
        _ => return None,
    })
}
