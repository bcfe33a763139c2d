//! What a texture or a buffer takes where no driver can be asked: on GL, in the browser, and in a plan for another machine.

use resident_core::budget::{Padding, Rounding};
use resident_formats::assets::TextureInfo;
use wgpu::{TextureFormat, TextureViewDimension};

/// wgpu makes a vertex buffer longer by this.
pub(super) const APPENDED: u64 = 4;

/// The likeliest for an adapter.
pub(super) fn guess(adapter: &wgpu::AdapterInfo) -> Padding {
    const NVIDIA: u32 = 0x10DE;
    match adapter.backend {
        wgpu::Backend::Dx12 => Padding::Dx12,
        _ if adapter.vendor == NVIDIA => Padding::Nvidia,
        _ => Padding::Plain,
    }
}

/// What an allocation of `bytes` is rounded up to.
fn granule(padding: Padding, bytes: u64) -> u64 {
    match bytes {
        _ if padding == Padding::Dx12 => 64 << 10,
        ..=0x1000 => 1 << 10,
        0x1001..=0x10_0000 => 4 << 10,
        _ => 64 << 10,
    }
}

pub(super) fn of_buffers(padding: Padding) -> Rounding {
    let extra = match padding {
        Padding::Nvidia => APPENDED + 1024,
        Padding::Dx12 => APPENDED,
        _ => 0,
    };
    Rounding { extra, granule: granule(padding, 0) }
}

/// The rows and layers that a level takes in memory.
fn padded_size(padding: Padding, info: &TextureInfo, level: u32) -> [u64; 2] {
    let geometry = info.geometry(level);
    let rows = u64::from(geometry.rows);
    let layers = u64::from(geometry.size.depth_or_array_layers);
    if padding == Padding::Plain {
        return [if info.format.is_compressed() { rows } else { rows.next_multiple_of(4) }, layers];
    }
    // NVIDIA stores a level in tiles of 8 to 128 rows, the lowest that cover it. Those of a volume are up to 32 deep.
    let tiled = |side: u64, least, most| side.next_multiple_of(side.min(most).next_power_of_two().max(least));
    let is_volume = info.dimension == TextureViewDimension::D3;
    [tiled(rows, 8, 128), if is_volume { tiled(layers, 1, 32) } else { layers }]
}

fn with_one_sample(padding: Padding, info: &TextureInfo) -> u64 {
    // Drivers pad each row to a cache line.
    let padded = |level| {
        let [rows, layers] = padded_size(padding, info, level);
        u64::from(info.geometry(level).row_bytes.next_multiple_of(64)) * rows * layers
    };
    let mut levels: u64 = (0..info.mips).map(padded).sum();
    // Each layer of an array starts on a whole tile of its top level.
    let [rows, layers] = padded_size(padding, info, 0);
    if padding != Padding::Plain && layers > 1 && info.dimension != TextureViewDimension::D3 {
        levels = (levels / layers).next_multiple_of(64 * rows.min(128)) * layers;
    }
    let gap = match padding {
        Padding::Nvidia => 1024,
        Padding::Dx12 => 0,
        _ => 256,
    };
    (gap + levels).next_multiple_of(granule(padding, gap + levels))
}

pub(super) fn texture(padding: Padding, descriptor: &wgpu::TextureDescriptor<'_>) -> u64 {
    let format = match descriptor.format {
        // A device without 24-bit depth uses 32 bits, and pads the stencil.
        TextureFormat::Depth24PlusStencil8 | TextureFormat::Depth32FloatStencil8 => TextureFormat::Rg32Float,
        // The others without a stated size take no more than four bytes a texel.
        format if format.block_copy_size(None).is_none() => TextureFormat::R32Float,
        format => format,
    };
    let is_volume = descriptor.dimension == wgpu::TextureDimension::D3;
    let dimension = if is_volume { TextureViewDimension::D3 } else { TextureViewDimension::D2Array };
    let info = TextureInfo::new(format, dimension, descriptor.size, descriptor.mip_level_count);
    with_one_sample(padding, &info).saturating_mul(descriptor.sample_count.into())
}
