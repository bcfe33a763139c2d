//! OpenEXR files that have tiles, read by range.

use std::io::Cursor;
use std::ops::Range;

use exr::block::UncompressedBlock;
use exr::block::chunk::Chunk;
use exr::math::RoundingMode;
use exr::meta::attribute::{LevelMode, SampleType};
use exr::meta::{BlockDescription, MetaData};
use glam::Vec4;
use resident_core::error::{Error, Result};
use resident_core::tiling::Fit;
use wgpu::TextureFormat;

use super::{Layout, Level, Rect, level_count, level_size};
use crate::exr::{choose, damaged};
use crate::texels::Codec;

/// Before a tile's data: its column, row and levels, and its length.
const PREAMBLE_BYTES: u64 = 20;

pub struct TiledExr {
    metadata: MetaData,
    pub layout: Layout,
    /// Where the offsets of all tiles are.
    pub offsets: Range<u64>,
}

impl TiledExr {
    /// `None` unless it is one image in tiles, with mips or without. `format` has four floats.
    pub fn parse(head: &[u8], format: TextureFormat) -> Option<Self> {
        let mut reader = Cursor::new(head);
        let metadata = MetaData::read_from_buffered(&mut reader, false).ok()?;
        let [header] = &metadata.headers[..] else { return None };
        let BlockDescription::Tiles(tiles) = header.blocks else { return None };
        let side = |side: usize| u32::try_from(side).ok().filter(|&it| it > 0);
        let size = [side(header.layer_size.0)?, side(header.layer_size.1)?];
        let chunk = [side(tiles.tile_size.0)?, side(tiles.tile_size.1)?];
        let fit = if tiles.rounding_mode == RoundingMode::Down { Fit::Down } else { Fit::Up };
        let count = if tiles.level_mode == LevelMode::MipMap { level_count(size) } else { 1 };
        let levels = (0..count).map(|level| Some(Level { size: level_size(size, level, fit), chunk })).collect();
        let layout = Layout { format, fit, levels, is_opaque: false };
        let start = reader.position();
        let offsets = start..start.saturating_add((header.chunk_count as u64).saturating_mul(8));
        (!header.deep && !metadata.requirements.has_multiple_layers).then_some(Self { metadata, layout, offsets })
    }

    /// Where the tile's offset is among all.
    pub fn number_of(&self, level: u32, [x, y]: [u32; 2]) -> u64 {
        let grid = |level| self.layout.level(level).grid().map(u64::from);
        let before: u64 = (0..level).map(|level| grid(level).into_iter().product::<u64>()).sum();
        before + u64::from(y) * grid(level)[0] + u64::from(x)
    }

    /// The most that a tile takes in the file.
    pub fn longest_tile(&self) -> u64 {
        PREAMBLE_BYTES.saturating_add(self.metadata.headers[0].max_block_byte_size() as u64)
    }

    /// `stored` starts with the tile that has this rectangle.
    pub fn decode(&self, rect: Rect, stored: &[u8]) -> Result<Vec<u8>> {
        let chunk = Chunk::read(&mut &*stored, &self.metadata).map_err(damaged)?;
        let block = UncompressedBlock::decompress_chunk(chunk, &self.metadata, false).map_err(damaged)?;
        let [position, size] =
            [block.index.pixel_position, block.index.pixel_size].map(|it| [it.0 as u32, it.1 as u32]);
        if (position, size) != (rect.origin, rect.size) {
            return Err(Error::invalid("the EXR image has another tile in its place"));
        }
        let channels = &self.metadata.headers[0].channels;
        let sources = choose(&channels.list.iter().map(|channel| channel.name.to_string()).collect::<Vec<_>>());
        let width = size[0] as usize;
        let mut texels = vec![Vec4::W; width * size[1] as usize];
        for line in block.lines(channels) {
            let values: Result<Vec<f32>, _> = match channels.list[line.location.channel].sample_type {
                SampleType::F16 => line.read_samples::<half::f16>().map(|it| it.map(f32::from)).collect(),
                SampleType::F32 => line.read_samples::<f32>().collect(),
                SampleType::U32 => line.read_samples::<u32>().map(|it| it.map(|it| it as f32)).collect(),
            };
            let row = &mut texels[(line.location.position.1 - position[1] as usize) * width..][..width];
            for (texel, value) in row.iter_mut().zip(values.map_err(damaged)?) {
                for channel in (0..4).filter(|&at| sources[at] == Some(line.location.channel)) {
                    texel[channel] = value;
                }
            }
        }
        let mut bytes = vec![0; rect.bytes(self.layout.format) as usize];
        Codec::of(self.layout.format).expect("it has floats").write(&texels, &mut bytes);
        Ok(bytes)
    }
}
