//! Textures on the GPU, and what they cost.

use std::sync::Arc;

use wgpu::{Backend, TextureFormat};

use crate::assets::{Texels, TextureInfo};
use crate::residency::{LadderShape, Scale};
use crate::units::{Bytes, MipLevel};

/// The tail starts at the first level that is no larger than this on either side.
pub(crate) const TAIL_SIDE: u32 = 64;

/// Two compressed channels are a normal map, whose tail would take twice the memory of a colour map's, and shows least from afar.
fn tail_side(format: TextureFormat) -> u32 {
    use TextureFormat as T;
    let has_two_channels = matches!(format, T::Bc5RgUnorm | T::Bc5RgSnorm | T::EacRg11Unorm | T::EacRg11Snorm);
    TAIL_SIDE >> u32::from(has_two_channels)
}

/// What differs between back ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules(Backend);

impl Rules {
    /// For work without a device.
    #[cfg(feature = "cook")]
    pub const USUAL: Self = Self(Backend::Vulkan);

    pub fn of(device: &wgpu::Device) -> Self {
        Self(device.adapter_info().backend)
    }

    /// GL copies through a framebuffer, one layer of it. For what cannot be drawn to, that gives a blank texture, and no error.
    fn can_copy(self, info: &TextureInfo) -> bool {
        let is_plain = info.format.remove_srgb_suffix() == TextureFormat::Rgba8Unorm;
        self.0 != Backend::Gl || (is_plain && info.dimension == wgpu::TextureViewDimension::D2)
    }

    /// It does the same for compressed rows with padding.
    pub(super) fn can_stage(self, format: TextureFormat, row_bytes: u32) -> bool {
        self.0 != Backend::Gl || !format.is_compressed() || row_bytes.is_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
    }

    /// What an allocation of `bytes` is rounded up to. wgpu cannot be asked, so these are the usual alignments.
    pub fn granule(self, bytes: u64) -> u64 {
        match bytes {
            _ if self.0 == Backend::Dx12 => 64 << 10,
            ..=0x1000 => 1 << 10,
            0x1001..=0x10_0000 => 4 << 10,
            _ => 64 << 10,
        }
    }

    /// The charge for the levels from `top` on. Drivers pad each row to a cache line, and each level to four rows.
    pub fn charge(self, info: &TextureInfo, top: MipLevel) -> Bytes {
        const HEADER: u64 = 256;
        let padded = |level| {
            let geometry = info.geometry(level);
            let rows = if info.format.is_compressed() { geometry.rows } else { geometry.rows.next_multiple_of(4) };
            u64::from(geometry.row_bytes.next_multiple_of(64))
                * u64::from(rows)
                * u64::from(geometry.size.depth_or_array_layers)
        };
        let bytes = HEADER + (top.get()..info.mips).map(padded).sum::<u64>();
        Bytes::new(bytes.next_multiple_of(self.granule(bytes)))
    }

    /// The same for any texture.
    pub fn charge_for(self, descriptor: &wgpu::TextureDescriptor<'_>) -> Bytes {
        let format = match descriptor.format {
            // A device without 24-bit depth uses 32 bits, and pads the stencil.
            TextureFormat::Depth24PlusStencil8 | TextureFormat::Depth32FloatStencil8 => TextureFormat::Rg32Float,
            // The others without a stated size take no more than four bytes a texel.
            format if format.block_copy_size(None).is_none() => TextureFormat::R32Float,
            format => format,
        };
        let is_volume = descriptor.dimension == wgpu::TextureDimension::D3;
        let dimension = if is_volume { wgpu::TextureViewDimension::D3 } else { wgpu::TextureViewDimension::D2Array };
        let info = TextureInfo::new(format, dimension, descriptor.size, descriptor.mip_level_count);
        Bytes::new(self.charge(&info, MipLevel::FINEST).get().saturating_mul(descriptor.sample_count.into()))
    }

    /// The charge for a buffer.
    pub fn charge_for_buffer(self, size: u64) -> Bytes {
        Bytes::new(size.next_multiple_of(self.granule(size)))
    }

    pub fn shape(self, info: &TextureInfo) -> LadderShape {
        let tops = || (0..info.mips).map(MipLevel::new).filter(|&top| info.can_start_at(top));
        let is_small = |top: &MipLevel| {
            let size = info.level_size(top.get());
            size.width.max(size.height) <= tail_side(info.format)
        };
        LadderShape {
            scale: Scale::Texels {
                side_log2: (info.size.width as f32 * info.size.height as f32).log2() / 2.0,
                octave: info.size.width.max(info.size.height).ilog2(),
            },
            weight: 1.0,
            charges: (0..info.mips)
                .map(MipLevel::new)
                .map(|top| info.can_start_at(top).then(|| self.charge(info, top)))
                .collect(),
            tail: tops().find(is_small).or(tops().next_back()).unwrap_or_default(),
            copies: self.can_copy(info),
        }
    }
}

/// The levels of a texture from `top` on.
#[derive(Debug)]
pub(crate) struct GpuTexture {
    pub view: wgpu::TextureView,
    pub info: TextureInfo,
    pub top: MipLevel,
    pub version: u64,
    pub host: Option<Arc<Texels>>,
}

impl GpuTexture {
    pub fn new(device: &wgpu::Device, name: &str, info: TextureInfo, top: MipLevel, version: u64) -> Self {
        let label = format!("resident {name}");
        let levels = (info.level_size(top.get()), info.mips - top.get());
        let descriptor = crate::compat::texture(Some(&label), info.dimension, levels, info.format, info.usages);
        let texture =
            device.create_texture(&wgpu::TextureDescriptor { view_formats: info.view_format.as_slice(), ..descriptor });
        let view =
            wgpu::TextureViewDescriptor { label: Some(&label), dimension: Some(info.dimension), ..Default::default() };
        Self { view: texture.create_view(&view), info, top, version, host: None }
    }

    pub fn texture(&self) -> &wgpu::Texture {
        self.view.texture()
    }

    fn level(&self, level: u32) -> wgpu::TexelCopyTextureInfo<'_> {
        wgpu::TexelCopyTextureInfo { mip_level: level - self.top.get(), ..self.texture().as_image_copy() }
    }

    /// Writes a level through the queue and not the belt.
    pub(super) fn write(&self, queue: &wgpu::Queue, level: u32, bytes: &[u8]) {
        let geometry = self.info.geometry(level);
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(geometry.row_bytes),
            rows_per_image: Some(geometry.rows),
        };
        queue.write_texture(self.level(level), bytes, layout, geometry.size);
    }

    pub(super) fn copy_from(&self, source: &Self, first: u32, encoder: &mut wgpu::CommandEncoder) {
        for level in first..self.info.mips {
            encoder.copy_texture_to_texture(source.level(level), self.level(level), self.info.geometry(level).size);
        }
    }

    /// Frees the memory now, whatever views and bind groups still name it.
    pub(super) fn destroy(&self) {
        self.texture().destroy();
    }
}
