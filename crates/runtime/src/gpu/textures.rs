//! Textures on the GPU, and what they cost.

use std::sync::Arc;

use resident_core::units::{Bytes, MipLevel};
use resident_core::{ChainShape, Metric};
use resident_formats::assets::{Geometry, Texels, TextureInfo};
use wgpu::{Backend, TextureFormat};

/// The tail starts at the first level that is no larger than this on either side.
pub const TAIL_SIDE: u32 = 64;

/// Two compressed channels are a normal map, whose tail would take twice the memory of a colour map's, and shows least from afar.
fn tail_side(format: TextureFormat) -> u32 {
    use TextureFormat as T;
    let has_two_channels = matches!(format, T::Bc5RgUnorm | T::Bc5RgSnorm | T::EacRg11Unorm | T::EacRg11Snorm);
    TAIL_SIDE >> u32::from(has_two_channels)
}

/// What differs between back ends and drivers.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    backend: Backend,
    is_nvidia: bool,
}

#[doc(hidden)]
impl Rules {
    /// For work without a device.
    #[cfg(feature = "cook")]
    pub const USUAL: Self = Self { backend: Backend::Vulkan, is_nvidia: false };

    pub fn of(device: &wgpu::Device) -> Self {
        const NVIDIA: u32 = 0x10DE;
        let adapter = device.adapter_info();
        Self { backend: adapter.backend, is_nvidia: adapter.vendor == NVIDIA }
    }

    /// GL copies through a framebuffer, one layer of it. For what cannot be drawn to, that gives a blank texture, and no error.
    fn can_copy(self, info: &TextureInfo) -> bool {
        let is_plain = info.format.remove_srgb_suffix() == TextureFormat::Rgba8Unorm;
        self.backend != Backend::Gl || (is_plain && info.dimension == wgpu::TextureViewDimension::D2)
    }

    /// It does the same for compressed rows with padding.
    pub(super) fn can_stage(self, format: TextureFormat, row_bytes: u32) -> bool {
        self.backend != Backend::Gl
            || !format.is_compressed()
            || row_bytes.is_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
    }

    /// What an allocation of `bytes` is rounded up to. wgpu cannot be asked, so these are the usual alignments.
    pub fn granule(self, bytes: u64) -> u64 {
        match bytes {
            _ if self.backend == Backend::Dx12 => 64 << 10,
            ..=0x1000 => 1 << 10,
            0x1001..=0x10_0000 => 4 << 10,
            _ => 64 << 10,
        }
    }

    /// The rows and layers that a level takes in memory.
    fn padded_size(self, info: &TextureInfo, level: u32) -> [u32; 2] {
        let geometry = info.geometry(level);
        let rows = geometry.rows;
        let layers = geometry.size.depth_or_array_layers;
        if !self.is_nvidia {
            return [if info.format.is_compressed() { rows } else { rows.next_multiple_of(4) }, layers];
        }
        // NVIDIA stores a level in tiles of 8 to 128 rows, the lowest that cover it. Those of a volume are up to 32 deep.
        let tiled = |side: u32, least, most| side.next_multiple_of(side.min(most).next_power_of_two().max(least));
        let is_volume = info.dimension == wgpu::TextureViewDimension::D3;
        [tiled(rows, 8, 128), if is_volume { tiled(layers, 1, 32) } else { layers }]
    }

    /// The charge for the levels from `top` on. Drivers pad each row to a cache line.
    pub fn charge(self, info: &TextureInfo, top: MipLevel) -> Bytes {
        let header = if self.is_nvidia { 1024 } else { 256 };
        let padded = |level| {
            let [rows, layers] = self.padded_size(info, level);
            u64::from(info.geometry(level).row_bytes.next_multiple_of(64)) * u64::from(rows) * u64::from(layers)
        };
        let mut levels: u64 = (top.get()..info.mips).map(padded).sum();
        // Each layer of an array starts on a whole tile of its top level.
        let [rows, layers] = self.padded_size(info, top.get()).map(u64::from);
        if self.is_nvidia && layers > 1 && info.dimension != wgpu::TextureViewDimension::D3 {
            levels = (levels / layers).next_multiple_of(64 * rows.min(128)) * layers;
        }
        let bytes = header + levels;
        Bytes::new(bytes.next_multiple_of(self.granule(bytes)))
    }

    /// What any texture is charged.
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

    /// `decoded` is the format of the versions that start at a level which is no whole number of blocks, if there may be any.
    pub fn shape(self, info: &TextureInfo, decoded: Option<TextureFormat>) -> ChainShape {
        let mut charges = vec![None; info.mips as usize];
        let mut tail = MipLevel::FINEST;
        let mut copies = self.can_copy(info);
        for top in (0..info.mips).map(MipLevel::new) {
            let size = info.level_size(tail.get());
            let has_tail = size.width.max(size.height) <= tail_side(info.format);
            // It is of no use unless it takes clearly less than a finer one.
            let saves_memory = |plain: &TextureInfo| {
                let finer = info.with_format(info.format_from(tail, decoded));
                let bytes = |info: &TextureInfo, top: MipLevel| info.packed_bytes(top.get()..info.mips);
                4 * bytes(plain, top) <= 3 * bytes(&finer, tail) && self.charge(plain, top) <= self.charge(&finer, tail)
            };
            let version = match decoded.map(|format| info.with_format(format)) {
                _ if info.can_start_at(top) => *info,
                Some(plain) if !has_tail && saves_memory(&plain) => plain,
                _ => continue,
            };
            charges[top.index()] = Some(self.charge(&version, top));
            copies &= version.format == info.format;
            if !has_tail {
                tail = top;
            }
        }
        let metric = Metric::Texels {
            side_log2: (info.size.width as f32 * info.size.height as f32).log2() / 2.0,
            octave: info.size.width.max(info.size.height).ilog2(),
        };
        ChainShape { metric, weight: 1.0, charges, tail, copies }
    }
}

/// The levels of a texture from `top` on.
#[derive(Clone, Debug)]
pub(crate) struct GpuTexture {
    pub view: wgpu::TextureView,
    /// Of the whole texture, whose format this need not have.
    pub info: TextureInfo,
    pub top: MipLevel,
    pub version: u64,
    pub host: Option<Arc<Texels>>,
    /// For an entry whose detail is left to lookups.
    pub drawn: Option<Arc<crate::frame::DrawnFlag>>,
}

impl GpuTexture {
    pub fn new(device: &wgpu::Device, name: &str, info: TextureInfo, top: MipLevel, version: u64) -> Self {
        let label = format!("resident {name}");
        let levels = (info.level_size(top.get()), info.mips - top.get());
        let descriptor =
            resident_formats::compat::texture(Some(&label), info.dimension, levels, info.format, info.usages);
        let texture =
            device.create_texture(&wgpu::TextureDescriptor { view_formats: info.view_format.as_slice(), ..descriptor });
        let view =
            wgpu::TextureViewDescriptor { label: Some(&label), dimension: Some(info.dimension), ..Default::default() };
        Self { view: texture.create_view(&view), info, top, version, host: None, drawn: None }
    }

    pub fn texture(&self) -> &wgpu::Texture {
        self.view.texture()
    }

    pub(super) fn geometry(&self, level: u32) -> Geometry {
        self.info.with_format(self.texture().format()).geometry(level)
    }

    fn level(&self, level: u32) -> wgpu::TexelCopyTextureInfo<'_> {
        wgpu::TexelCopyTextureInfo { mip_level: level - self.top.get(), ..self.texture().as_image_copy() }
    }

    /// Writes a level through the queue and not the belt.
    pub(super) fn write(&self, queue: &wgpu::Queue, level: u32, bytes: &[u8]) {
        let geometry = self.geometry(level);
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(geometry.row_bytes),
            rows_per_image: Some(geometry.rows),
        };
        queue.write_texture(self.level(level), bytes, layout, geometry.size);
    }

    pub(super) fn copy_from(&self, source: &Self, first: u32, encoder: &mut wgpu::CommandEncoder) {
        for level in first..self.info.mips {
            encoder.copy_texture_to_texture(source.level(level), self.level(level), self.geometry(level).size);
        }
    }

    /// Frees the memory now, whatever views and bind groups still name it.
    pub(super) fn destroy(&self) {
        self.texture().destroy();
    }
}

#[cfg(test)]
mod tests {
    use TextureFormat::*;

    use super::*;

    const FORMATS: [TextureFormat; 5] = [Rgba8UnormSrgb, Bc1RgbaUnormSrgb, Bc7RgbaUnormSrgb, Rgba16Float, R8Unorm];
    /// What the allocator grew by for a texture with all its mips, in each of those, on an H100 with driver 580.178.04.
    const MEASURED: [([u32; 2], [u64; 5]); 17] = [
        ([4, 4], [2_320, 2_320, 2_320, 2_320, 2_320]),
        ([16, 16], [3_856, 3_344, 3_344, 4_880, 3_856]),
        ([64, 64], [24_336, 5_904, 8_464, 45_840, 10_000]),
        ([100, 100], [81_168, 13_584, 22_288, 147_728, 25_872]),
        ([256, 256], [352_016, 46_864, 90_384, 701_200, 91_920]),
        ([260, 260], [614_160, 104_208, 190_736, 1_176_336, 194_320]),
        ([520, 520], [1_965_840, 382_736, 731_408, 3_838_736, 562_960]),
        ([640, 360], [1_424_144, 222_480, 440_592, 2_842_896, 366_352]),
        ([1000, 1000], [5_528_848, 701_712, 1_384_208, 10_957_072, 1_402_128]),
        ([1024, 1024], [5_594_896, 702_224, 1_401_104, 11_186_960, 1_402_640]),
        ([1200, 1200], [8_391_952, 1_359_120, 2_679_568, 16_718_096, 2_163_984]),
        ([1920, 1080], [12_374_800, 2_135_312, 4_263_696, 24_739_088, 3_112_720]),
        ([2048, 2048], [22_372_112, 2_799_376, 5_595_408, 44_741_392, 5_596_944]),
        ([4096, 4096], [89_480_976, 11_187_984, 22_372_624, 178_958_336, 22_374_160]),
        ([4096, 16], [395_536, 133_904, 264_464, 788_240, 101_648]),
        ([16, 4096], [526_096, 133_904, 133_904, 788_240, 526_096]),
        ([4096, 132], [5_556_496, 707_344, 1_411_344, 11_110_160, 1_391_888]),
    ];

    #[test]
    fn the_charge_on_nvidia_covers_what_an_h100_takes_and_little_more() {
        let rules = Rules { backend: Backend::Vulkan, is_nvidia: true };
        for ([width, height], sizes) in MEASURED {
            for (format, taken) in FORMATS.into_iter().zip(sizes) {
                let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
                let info =
                    TextureInfo::new(format, wgpu::TextureViewDimension::D2, size, width.max(height).ilog2() + 1);
                let charge = rules.charge(&info, MipLevel::FINEST).get();
                let most = taken + (taken / 16).max(5 << 10);
                assert!((taken..=most).contains(&charge), "{width}x{height} {format:?}: {charge} for {taken}");
            }
        }
    }
}
