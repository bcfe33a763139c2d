//! A worker's part of an upload: it creates the destination, and copies each stage into the belt band by band.

use std::sync::Arc;

use futures_util::FutureExt as _;
use resident_core::Pool;
use resident_core::error::Result;
use resident_core::priority::Urgency;
use resident_core::units::Bytes;
use resident_formats::assets::Geometry;

use super::belt::{ALIGNMENT, Belt, ChunkId};
use super::{BufferSlot, GpuTexture, Places, Rules, TextureSlot};

/// Stages that take no more than this together share one claim, which costs more than copying them.
const SMALL_STAGES: u64 = 64 << 10;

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

/// Rows of texels or blocks, and the region of a texture that they go to. That is in one layer of one mip level.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a> {
    pub mip_level: u32,
    pub origin: wgpu::Origin3d,
    /// In texels, rounded up to whole blocks.
    pub width: u32,
    pub row_bytes: u32,
    pub bytes: &'a [u8],
}

impl Stage<'_> {
    fn pitch(&self) -> u32 {
        self.row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
    }

    fn rows(&self) -> u32 {
        (self.bytes.len() / self.row_bytes as usize) as u32
    }

    /// With all padding.
    fn staged_len(&self) -> u64 {
        (u64::from(self.pitch()) * u64::from(self.rows())).next_multiple_of(ALIGNMENT)
    }

    fn write(&self, view: &mut wgpu::BufferViewMut, start: usize) {
        let piece = if self.pitch() == self.row_bytes { self.bytes.len() } else { self.row_bytes as usize };
        for (start, piece) in (start..).step_by(self.pitch() as usize).zip(self.bytes.chunks(piece)) {
            view.slice(start..start + piece.len()).copy_from_slice(piece);
        }
    }

    /// The first `rows`, and the rest.
    fn split_at(self, rows: u32, target: &wgpu::Texture) -> [Self; 2] {
        let (first, rest) = self.bytes.split_at(self.row_bytes as usize * rows as usize);
        let y = self.origin.y + rows * target.format().block_dimensions().1;
        [Self { bytes: first, ..self }, Self { bytes: rest, origin: wgpu::Origin3d { y, ..self.origin }, ..self }]
    }

    fn copy(&self, target: &wgpu::Texture, offset: u64) -> StagedCopy {
        let height = self.rows() * target.format().block_dimensions().1;
        let destination = Destination::Rows {
            texture: target.clone(),
            mip_level: self.mip_level,
            origin: self.origin,
            size: wgpu::Extent3d { width: self.width, height, depth_or_array_layers: 1 },
            pitch: self.pitch(),
        };
        StagedCopy { payload: Bytes::of(self.bytes), offset, destination }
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

impl Drop for Uploader {
    fn drop(&mut self) {
        self.urgency.set_finishing(false);
    }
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
        self.urgency.set_finishing(true);
        let format = texture.texture().format();
        let (staged, written): (Vec<_>, Vec<_>) = (texture.top.get()..)
            .zip(levels)
            .partition(|&(level, _)| self.rules.can_stage(format, texture.geometry(level).row_bytes));
        // These come first: wgpu deadlocks if one thread writes to a texture while another submits a copy into it.
        for (level, bytes) in written {
            texture.write(&self.queue, level, bytes);
        }
        let mut stages = Vec::new();
        for (level, bytes) in staged {
            let Geometry { row_bytes, rows, size, .. } = texture.geometry(level);
            for (z, bytes) in (0..).zip(bytes.chunks(row_bytes as usize * rows as usize)) {
                let origin = wgpu::Origin3d { x: 0, y: 0, z };
                stages.push(Stage {
                    mip_level: level - texture.top.get(),
                    origin,
                    width: size.width,
                    row_bytes,
                    bytes,
                });
            }
        }
        self.stage(texture.texture(), &stages).await
    }

    /// Stages the texels or blocks of a square at `origin`.
    pub async fn square(
        &mut self,
        target: &wgpu::Texture,
        origin: wgpu::Origin3d,
        side: u32,
        bytes: &[u8],
    ) -> Result<()> {
        self.urgency.set_finishing(true);
        let row_bytes = bytes.len() as u32 / (side / target.format().block_dimensions().1);
        self.stage(target, &[Stage { mip_level: 0, origin, width: side, row_bytes, bytes }]).await
    }

    /// Copies `stages` into the belt in their order. Small ones at the end share a claim.
    pub async fn stage(&mut self, target: &wgpu::Texture, stages: &[Stage<'_>]) -> Result<()> {
        let mut total = 0;
        let is_small = |stage: &&Stage<'_>| {
            total += stage.staged_len();
            total <= SMALL_STAGES && self.belt.takes_at_once(total)
        };
        let (large, small) = stages.split_at(stages.len() - stages.iter().rev().take_while(is_small).count());
        for &stage in large {
            self.in_bands(target, stage).await?;
        }
        if small.is_empty() { Ok(()) } else { self.together(target, small).await }
    }

    /// Creates the texture in `slot`, and fills it through the queue, so that any later submission may use it.
    pub fn write_texture<'a>(
        &self,
        slot: &TextureSlot,
        create: impl FnOnce(&wgpu::Device) -> GpuTexture,
        levels: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let (texture, verdict) = super::allocate(&self.device, || slot.get_or_init(|| Arc::new(create(&self.device))));
        // A browser answers later, and then the texture is drawn as wgpu draws an invalid one.
        verdict.now_or_never().transpose()?;
        for (level, bytes) in (texture.top.get()..).zip(levels) {
            texture.write(&self.queue, level, bytes);
        }
        Ok(())
    }

    /// Writes the vertices and the indices of a mesh through the queue.
    pub fn write_mesh(&self, places: &Places, parts: [&[u8]; 2]) {
        for ((buffer, offset), bytes) in places.iter().zip(parts) {
            self.queue.write_buffer(buffer, *offset, bytes);
        }
    }

    async fn in_bands(&mut self, target: &wgpu::Texture, mut rest: Stage<'_>) -> Result<()> {
        while rest.rows() > 0 {
            let claim = self.belt.claim(rest.pitch().into(), rest.rows(), &self.urgency).await?;
            let band;
            [band, rest] = rest.split_at(claim.rows, target);
            let copy = band.copy(target, claim.offset);
            self.last_chunk = self.last_chunk.max(claim.write([copy], |view| band.write(view, 0))?);
        }
        Ok(())
    }

    async fn together(&mut self, target: &wgpu::Texture, stages: &[Stage<'_>]) -> Result<()> {
        let claim = self.belt.claim(stages.iter().map(Stage::staged_len).sum(), 1, &self.urgency).await?;
        let placed =
            || stages.iter().scan(0, |end, stage| Some((stage, std::mem::replace(end, *end + stage.staged_len()))));
        let copies: Vec<_> = placed().map(|(stage, start)| stage.copy(target, claim.offset + start)).collect();
        let chunk = claim.write(copies, |view| {
            for (stage, start) in placed() {
                stage.write(view, start as usize);
            }
        })?;
        self.last_chunk = self.last_chunk.max(chunk);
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
        self.urgency.set_finishing(true);
        while !bytes.is_empty() {
            let claim = self.belt.claim(ROW as u64, bytes.len().div_ceil(ROW) as u32, &self.urgency).await?;
            let band;
            (band, bytes) = bytes.split_at(bytes.len().min(ROW * claim.rows as usize));
            let destination = Destination::Range { buffer: buffer.clone(), offset };
            let copy = StagedCopy { payload: Bytes::of(band), offset: claim.offset, destination };
            self.last_chunk =
                self.last_chunk.max(claim.write([copy], |view| view.slice(..band.len()).copy_from_slice(band))?);
            offset += band.len() as u64;
        }
        Ok(())
    }
}
