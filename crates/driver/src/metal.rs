//! The size that a texture would have in a heap, and the working set.

use std::ops::Deref;

use objc2_metal::{
    MTLDevice as _, MTLPixelFormat, MTLResourceOptions, MTLStorageMode, MTLTextureDescriptor, MTLTextureType,
};
use wgpu::hal::metal::Device;
use wgpu::{AstcBlock, TextureDimension, TextureFormat};

use crate::{Backend, Footprint, Heap};

struct Metal<D>(D);

pub fn of(device: &wgpu::Device) -> Option<impl Backend> {
    // SAFETY: nothing of wgpu's is changed or destroyed through it.
    unsafe { device.as_hal::<wgpu::hal::api::Metal>() }.map(Metal)
}

/// One of the same family with blocks of the same size, which Metal lays out alike. Depth has none.
fn like(format: TextureFormat) -> Option<MTLPixelFormat> {
    if let TextureFormat::Astc { block, .. } = format {
        return Some(match block {
            AstcBlock::B4x4 => MTLPixelFormat::ASTC_4x4_LDR,
            AstcBlock::B5x4 => MTLPixelFormat::ASTC_5x4_LDR,
            AstcBlock::B5x5 => MTLPixelFormat::ASTC_5x5_LDR,
            AstcBlock::B6x5 => MTLPixelFormat::ASTC_6x5_LDR,
            AstcBlock::B6x6 => MTLPixelFormat::ASTC_6x6_LDR,
            AstcBlock::B8x5 => MTLPixelFormat::ASTC_8x5_LDR,
            AstcBlock::B8x6 => MTLPixelFormat::ASTC_8x6_LDR,
            AstcBlock::B8x8 => MTLPixelFormat::ASTC_8x8_LDR,
            AstcBlock::B10x5 => MTLPixelFormat::ASTC_10x5_LDR,
            AstcBlock::B10x6 => MTLPixelFormat::ASTC_10x6_LDR,
            AstcBlock::B10x8 => MTLPixelFormat::ASTC_10x8_LDR,
            AstcBlock::B10x10 => MTLPixelFormat::ASTC_10x10_LDR,
            AstcBlock::B12x10 => MTLPixelFormat::ASTC_12x10_LDR,
            AstcBlock::B12x12 => MTLPixelFormat::ASTC_12x12_LDR,
        });
    }
    Some(match format.block_copy_size(None).filter(|_| format.has_color_aspect())? {
        8 if format.is_bcn() => MTLPixelFormat::BC1_RGBA,
        16 if format.is_bcn() => MTLPixelFormat::BC7_RGBAUnorm,
        8 if format.is_compressed() => MTLPixelFormat::ETC2_RGB8,
        16 if format.is_compressed() => MTLPixelFormat::EAC_RGBA8,
        1 => MTLPixelFormat::R8Unorm,
        2 => MTLPixelFormat::R16Float,
        4 => MTLPixelFormat::RGBA8Unorm,
        8 => MTLPixelFormat::RGBA16Float,
        16 => MTLPixelFormat::RGBA32Float,
        _ => return None,
    })
}

impl<D: Deref<Target = Device>> Backend for Metal<D> {
    /// Metal aborts on a count of samples that it lacks, so those textures are left to the formula.
    fn texture(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Option<Footprint> {
        let format = like(descriptor.format).filter(|_| descriptor.sample_count == 1)?;
        let layers = descriptor.array_layer_count() as usize;
        let texture = MTLTextureDescriptor::new();
        texture.setPixelFormat(format);
        texture.setStorageMode(MTLStorageMode::Private);
        texture.setTextureType(match descriptor.dimension {
            TextureDimension::D1 => MTLTextureType::Type1D,
            TextureDimension::D2 if layers > 1 => MTLTextureType::Type2DArray,
            TextureDimension::D2 => MTLTextureType::Type2D,
            TextureDimension::D3 => MTLTextureType::Type3D,
        });
        // SAFETY: the sizes are within the device's limits.
        unsafe {
            texture.setWidth(descriptor.size.width as usize);
            texture.setHeight(descriptor.size.height as usize);
            texture.setDepth(descriptor.size.depth_or_array_layers as usize / layers);
            texture.setArrayLength(layers);
            texture.setMipmapLevelCount(descriptor.mip_level_count as usize);
        }
        let needs = self.0.raw_device().heapTextureSizeAndAlignWithDescriptor(&texture);
        let size = needs.size.checked_next_multiple_of(needs.align).filter(|&size| size > 0)?;
        Some(Footprint { size: size as u64, gap: 0 })
    }

    fn smallest_buffer(&self) -> Option<Footprint> {
        let options = MTLResourceOptions::StorageModePrivate;
        let needs = self.0.raw_device().heapBufferSizeAndAlignWithLength_options(4, options);
        Some(Footprint { size: needs.size.checked_next_multiple_of(needs.align)? as u64, gap: 0 })
    }

    fn heap(&self) -> Heap {
        let device = self.0.raw_device();
        // iOS has a working set only from version 16 on.
        let budget = cfg!(target_os = "macos").then(|| device.recommendedMaxWorkingSetSize());
        let budget_and_usage = budget.map(|budget| (budget, device.currentAllocatedSize() as u64));
        Heap { size: None, budget_and_usage, holds_staging: device.hasUnifiedMemory() }
    }
}
