//! A texture in memory: BC7 with all its mips, or as many bytes of RGBA8 on a device without BC.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use resident::{Budget, Bytes, Chunk, Config, Domain, Key, Resources, Source};

use crate::adapter::Gpu;

pub struct Workload {
    pub format: wgpu::TextureFormat,
    side: u32,
    pub levels: Vec<Vec<u8>>,
    file: Vec<u8>,
}

/// Every key is the same file.
impl Source for Workload {
    async fn read(&self, _: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        let end = self.file.len().min(range.end as usize);
        Ok(Chunk::new(self.file[range.start as usize..end].to_vec(), self.file.len() as u64, 0))
    }
}

impl Workload {
    pub fn new(gpu: &Gpu, bc7_side: u32) -> Arc<Self> {
        let (format, stored, side) = match gpu.device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC) {
            true => (wgpu::TextureFormat::Bc7RgbaUnorm, ktx2::Format::BC7_UNORM_BLOCK, bc7_side),
            false => (wgpu::TextureFormat::Rgba8Unorm, ktx2::Format::R8G8B8A8_UNORM, bc7_side / 2),
        };
        let mut workload = Self { format, side, levels: Vec::new(), file: Vec::new() };
        let mut rng = fastrand::Rng::with_seed(1);
        for level in 0..=side.ilog2() {
            let mut bytes = vec![0; format.theoretical_memory_footprint(workload.size(level)) as usize];
            rng.fill(&mut bytes);
            workload.levels.push(bytes);
        }
        workload.file = resident::internal::formats::ktx2_writer::write(stored, side, &workload.levels);
        Arc::new(workload)
    }

    pub fn size(&self, level: u32) -> wgpu::Extent3d {
        let side = self.side >> level;
        wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 }.physical_size(self.format)
    }

    pub fn bytes(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }

    /// The keys of as many as fill `bytes`.
    pub fn keys(&self, bytes: usize) -> Vec<Key> {
        (0..bytes.div_ceil(self.bytes())).map(|index| Key::file(&format!("{index}.ktx2"))).collect()
    }

    pub fn resources(self: &Arc<Self>, gpu: &Gpu) -> Result<Resources> {
        // Enough staging that every frame finds its 16 MiB while those of the last two are still with the GPU.
        let budget = Budget::device(Bytes::mib(320)).with(Domain::Staging, Bytes::mib(64));
        Ok(Resources::new(&gpu.device, &gpu.queue, self.clone(), Config::new(budget))?)
    }

    pub fn create(&self, gpu: &Gpu) -> wgpu::Texture {
        let levels = (self.size(0), self.levels.len() as u32);
        let dimension = wgpu::TextureViewDimension::D2;
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        gpu.device.create_texture(&resident::internal::compat::texture(None, dimension, levels, self.format, usage))
    }

    pub fn layout(&self, level: u32) -> wgpu::TexelCopyBufferLayout {
        let rows = self.size(level).height / self.format.block_dimensions().1;
        let bytes_per_row = Some(self.levels[level as usize].len() as u32 / rows);
        wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() }
    }

    pub fn write(&self, gpu: &Gpu, texture: &wgpu::Texture, mip_level: u32) {
        let target = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
        gpu.queue.write_texture(target, &self.levels[mip_level as usize], self.layout(mip_level), self.size(mip_level));
    }
}
