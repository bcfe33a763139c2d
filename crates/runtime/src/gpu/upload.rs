//! A worker's part of an upload: creating the texture, and copying into the belt band by band.

use std::sync::Arc;

use futures_util::FutureExt as _;
use resident_core::Pool;
use resident_core::error::Result;
use resident_core::priority::Urgency;
use resident_core::units::Bytes;
use resident_formats::assets::Geometry;

use super::belt::{ALIGNMENT, Belt, ChunkId};
use super::{BufferSlot, GpuTexture, Places, Rules, TextureSlot};

/// Levels that take no more than this together share one claim, which costs more than copying them.
const SMALL_LEVELS: u64 = 64 << 10;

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

/// Some rows of one layer of a level.
struct Band<'a> {
    level: u32,
    layer: u32,
    first_row: u32,
    row_bytes: u32,
    bytes: &'a [u8],
}

impl Band<'_> {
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

    fn copy(&self, target: &GpuTexture, offset: u64) -> StagedCopy {
        let size = target.geometry(self.level).size;
        let block_height = target.texture().format().block_dimensions().1;
        let destination = Destination::Rows {
            texture: target.texture().clone(),
            mip_level: self.level - target.top.get(),
            origin: wgpu::Origin3d { x: 0, y: self.first_row * block_height, z: self.layer },
            size: wgpu::Extent3d { height: self.rows() * block_height, depth_or_array_layers: 1, ..size },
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
        let layers = staged.into_iter().flat_map(|(level, bytes)| {
            let Geometry { row_bytes, rows, .. } = texture.geometry(level);
            let layers = (0..).zip(bytes.chunks(row_bytes as usize * rows as usize));
            layers.map(move |(layer, bytes)| Band { level, layer, first_row: 0, row_bytes, bytes })
        });
        let (mut large, mut total) = (layers.collect::<Vec<_>>(), 0);
        let is_small = |band: &&Band<'_>| {
            total += band.staged_len();
            total <= SMALL_LEVELS && self.belt.takes_at_once(total)
        };
        let small = large.split_off(large.len() - large.iter().rev().take_while(is_small).count());
        for layer in large {
            self.in_bands(texture, layer).await?;
        }
        if small.is_empty() { Ok(()) } else { self.together(texture, &small).await }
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

    async fn in_bands(&mut self, target: &GpuTexture, mut rest: Band<'_>) -> Result<()> {
        while rest.rows() > 0 {
            let claim = self.belt.claim(rest.pitch().into(), rest.rows(), &self.urgency).await?;
            let (bytes, others) = rest.bytes.split_at(rest.row_bytes as usize * claim.rows as usize);
            let band = Band { bytes, ..rest };
            rest = Band { bytes: others, first_row: rest.first_row + claim.rows, ..rest };
            let copy = band.copy(target, claim.offset);
            self.last_chunk = self.last_chunk.max(claim.write([copy], |view| band.write(view, 0))?);
        }
        Ok(())
    }

    async fn together(&mut self, target: &GpuTexture, bands: &[Band<'_>]) -> Result<()> {
        let claim = self.belt.claim(bands.iter().map(Band::staged_len).sum(), 1, &self.urgency).await?;
        let placed =
            || bands.iter().scan(0, |end, band| Some((band, std::mem::replace(end, *end + band.staged_len()))));
        let copies: Vec<_> = placed().map(|(band, start)| band.copy(target, claim.offset + start)).collect();
        let chunk = claim.write(copies, |view| placed().for_each(|(band, start)| band.write(view, start as usize)))?;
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
