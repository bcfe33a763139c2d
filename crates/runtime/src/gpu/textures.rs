//! Textures on the GPU.

use std::sync::Arc;

use resident_core::units::MipLevel;
use resident_formats::assets::{Geometry, Texels, TextureInfo};

/// Of the version that has the levels from `top` on.
pub(super) fn descriptor<'a>(
    label: Option<&'a str>,
    info: &'a TextureInfo,
    top: MipLevel,
) -> wgpu::TextureDescriptor<'a> {
    let levels = (info.level_size(top.get()), info.mips - top.get());
    let descriptor = resident_formats::compat::texture(label, info.dimension, levels, info.format, info.usages);
    wgpu::TextureDescriptor { view_formats: info.view_format.as_slice(), ..descriptor }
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
    /// The pool and the table of its tiles, if it has any.
    pub tiles: Option<Arc<[wgpu::TextureView; 2]>>,
    /// For an entry whose detail is left to lookups.
    pub drawn: Option<Arc<crate::frame::DrawnFlag>>,
}

impl GpuTexture {
    pub fn new(device: &wgpu::Device, name: &str, info: TextureInfo, top: MipLevel, version: u64) -> Self {
        let label = format!("resident {name}");
        let texture = device.create_texture(&descriptor(Some(&label), &info, top));
        let view =
            wgpu::TextureViewDescriptor { label: Some(&label), dimension: Some(info.dimension), ..Default::default() };
        Self { view: texture.create_view(&view), info, top, version, host: None, tiles: None, drawn: None }
    }

    /// With the tiles of a table, which has its own pool and itself as such.
    pub fn with_tiles_of(&self, table: &Self) -> Self {
        // An odd factor keeps two tables apart, and makes a match with another version's number as good as impossible.
        let version = self.version.wrapping_add(table.version.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        Self { tiles: table.tiles.clone(), version, ..self.clone() }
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
}
