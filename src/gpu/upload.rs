//! A worker's part of an upload: creating the texture, and copying into the belt band by band.

use std::sync::Arc;

use super::belt::{Belt, ChunkId};
use super::{BufferSlot, GpuTexture, Places, Rules, TextureSlot};
use crate::error::Result;
use crate::priority::Urgency;
use crate::residency::Pool;
use crate::units::Bytes;

/// A copy out of a chunk, not yet recorded.
pub(super) struct StagedCopy {
    /// Its size without padding.
    pub payload: Bytes,
    offset: u64,
    destination: Destination,
}

enum Destination {
    Rows { texture: wgpu::Texture, mip_level: u32, origin: wgpu::Origin3d, size: wgpu::Extent3d, pitch: u32 },
    Range { buffer: wgpu::Buffer, offset: u64 },
}

impl StagedCopy {
    /// Makes each texture a destination as a whole, or wgpu would track each level apart, and on the render thread.
    pub fn prepare<'a>(copies: impl Iterator<Item = &'a Self>, encoder: &mut wgpu::CommandEncoder) {
        let mut textures: Vec<_> = copies
            .filter_map(
                |copy| if let Destination::Rows { texture, .. } = &copy.destination { Some(texture) } else { None },
            )
            .collect();
        textures.dedup();
        let whole = |texture| wgpu::TextureTransition { texture, selector: None, state: wgpu::TextureUses::COPY_DST };
        encoder.transition_resources(std::iter::empty(), textures.into_iter().map(whole));
    }

    pub fn record(&self, buffer: &wgpu::Buffer, encoder: &mut wgpu::CommandEncoder) {
        match self.destination {
            Destination::Rows { ref texture, mip_level, origin, size, pitch } => {
                let layout = wgpu::TexelCopyBufferLayout {
                    offset: self.offset,
                    bytes_per_row: Some(pitch),
                    rows_per_image: None,
                };
                let target = wgpu::TexelCopyTextureInfo { mip_level, origin, ..texture.as_image_copy() };
                encoder.copy_buffer_to_texture(wgpu::TexelCopyBufferInfo { buffer, layout }, target, size);
            }
            Destination::Range { buffer: ref target, offset } => {
                encoder.copy_buffer_to_buffer(buffer, self.offset, target, offset, self.payload.get());
            }
        }
    }
}

/// Fills one version.
pub(crate) struct Uploader {
    belt: Arc<Belt>,
    device: wgpu::Device,
    queue: wgpu::Queue,
    rules: Rules,
    urgency: Urgency,
    /// The version is complete once this chunk has been recorded.
    pub last_chunk: ChunkId,
}

impl Uploader {
    pub(super) fn new(
        belt: Arc<Belt>,
        device: wgpu::Device,
        queue: wgpu::Queue,
        rules: Rules,
        urgency: Urgency,
    ) -> Self {
        Self { belt, device, queue, rules, urgency, last_chunk: ChunkId::default() }
    }

    /// Creates the texture in `slot`, and stages `levels`, of which the first is its top.
    pub async fn texture(
        &mut self,
        slot: &TextureSlot,
        create: impl FnOnce(&wgpu::Device) -> GpuTexture,
        levels: Vec<&[u8]>,
    ) -> Result<()> {
        let (texture, verdict) = super::allocate(&self.device, || slot.get_or_init(|| Arc::new(create(&self.device))));
        verdict.await?;
        let (info, top) = (&texture.info, texture.top);
        let (staged, written): (Vec<_>, Vec<_>) = (top.get()..)
            .zip(levels)
            .partition(|&(level, _)| self.rules.can_stage(info.format, info.geometry(level).row_bytes));
        // These come first: wgpu deadlocks if one thread writes to a texture while another submits a copy into it.
        for (level, bytes) in written {
            texture.write(&self.queue, level, bytes);
        }
        for (level, bytes) in staged {
            self.level(texture, level, bytes).await?;
        }
        Ok(())
    }

    async fn level(&mut self, target: &GpuTexture, level: u32, mut bytes: &[u8]) -> Result<()> {
        let geometry = target.info.geometry(level);
        let block_height = target.info.format.block_dimensions().1;
        let pitch = geometry.row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        for z in 0..geometry.size.depth_or_array_layers {
            let mut row = 0;
            while row < geometry.rows {
                let claim = self.belt.claim(pitch.into(), geometry.rows - row, &self.urgency).await?;
                let band;
                (band, bytes) = bytes.split_at(geometry.row_bytes as usize * claim.rows as usize);
                let destination = Destination::Rows {
                    texture: target.texture().clone(),
                    mip_level: level - target.top.get(),
                    origin: wgpu::Origin3d { x: 0, y: row * block_height, z },
                    size: wgpu::Extent3d {
                        height: claim.rows * block_height,
                        depth_or_array_layers: 1,
                        ..geometry.size
                    },
                    pitch,
                };
                row += claim.rows;
                let copy = StagedCopy { payload: Bytes::of(band), offset: claim.offset, destination };
                let chunk = claim.write(copy, |view| {
                    if pitch == geometry.row_bytes {
                        return view.copy_from_slice(band);
                    }
                    for (start, row) in (0..).step_by(pitch as usize).zip(band.chunks(geometry.row_bytes as usize)) {
                        view.slice(start..start + row.len()).copy_from_slice(row);
                    }
                })?;
                self.last_chunk = self.last_chunk.max(chunk);
            }
        }
        Ok(())
    }

    /// Creates a vertex buffer and an index buffer in `slot`.
    pub async fn buffers(&mut self, slot: &BufferSlot, sizes: [u64; 2], usages: wgpu::BufferUsages) -> Result<Places> {
        let create =
            |pool| (super::meshes::create_buffer(&self.device, pool, Bytes::new(sizes[pool as usize]), usages), 0);
        let (places, verdict) = super::allocate(&self.device, || slot.get_or_init(|| Pool::BOTH.map(create)).clone());
        verdict.await.map(|()| places)
    }

    /// Stages `bytes`, a multiple of four, for `buffer` at `offset`.
    pub async fn range(&mut self, buffer: &wgpu::Buffer, mut offset: u64, mut bytes: &[u8]) -> Result<()> {
        const ROW: usize = 256;
        while !bytes.is_empty() {
            let claim = self.belt.claim(ROW as u64, bytes.len().div_ceil(ROW) as u32, &self.urgency).await?;
            let band;
            (band, bytes) = bytes.split_at(bytes.len().min(ROW * claim.rows as usize));
            let destination = Destination::Range { buffer: buffer.clone(), offset };
            let copy = StagedCopy { payload: Bytes::of(band), offset: claim.offset, destination };
            self.last_chunk =
                self.last_chunk.max(claim.write(copy, |view| view.slice(..band.len()).copy_from_slice(band))?);
            offset += band.len() as u64;
        }
        Ok(())
    }
}
