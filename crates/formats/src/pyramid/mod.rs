//! Images that are read in pieces.
//!
//! A *pyramid* is an image with some of its coarser levels, each cut into *chunks* as its file has it. A *tile* is what the GPU gets, and
//! is put together from chunks.

#[cfg(feature = "dzi")]
pub mod deep_zoom;
#[cfg(feature = "exr")]
pub mod exr;
mod raster;
pub mod table;
#[cfg(feature = "tiff")]
pub mod tiff;
pub mod tile_file;

use resident_core::tiling::Fit;
use wgpu::TextureFormat;

pub use self::raster::{Raster, Rect};

/// Of the chunks that the library cuts itself.
pub const CHUNK_SIDE: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub size: [u32; 2],
    /// Those in the last column and row may be smaller.
    pub chunk: [u32; 2],
}

impl Level {
    pub fn in_squares(size: [u32; 2]) -> Self {
        Self { size, chunk: [CHUNK_SIDE; 2] }
    }

    /// Its columns and rows of chunks.
    pub fn grid(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(self.chunk[axis]))
    }

    pub fn chunk_rect(&self, place: [u32; 2]) -> Rect {
        let origin = [0, 1].map(|axis| place[axis] * self.chunk[axis]);
        Rect { origin, size: [0, 1].map(|axis| self.chunk[axis].min(self.size[axis] - origin[axis])) }
    }

    /// The places of the chunks that have some of a rectangle, row by row.
    pub fn chunks_under(&self, rect: Rect) -> impl Iterator<Item = [u32; 2]> + use<> {
        let [columns, rows] =
            [0, 1].map(|axis| rect.origin[axis] / self.chunk[axis]..rect.end()[axis].div_ceil(self.chunk[axis]));
        rows.flat_map(move |y| columns.clone().map(move |x| [x, y]))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// Of its chunks, once they are decoded.
    pub format: TextureFormat,
    pub fit: Fit,
    /// Finest first, with `None` for one that is not stored. The first is.
    pub levels: Vec<Option<Level>>,
    pub is_opaque: bool,
}

/// The number of levels down to one texel.
pub fn level_count(size: [u32; 2]) -> u32 {
    size[0].max(size[1]).max(1).ilog2() + 1
}

/// The size of a level, rounded as `fit` has it.
pub fn level_size(size: [u32; 2], level: u32, fit: Fit) -> [u32; 2] {
    fit.extent(size, level).ceil().as_uvec2().to_array()
}

impl Layout {
    /// With every level, in square chunks.
    pub fn whole_chain(format: TextureFormat, size: [u32; 2], is_opaque: bool) -> Self {
        let level = |level| Some(Level::in_squares(level_size(size, level, Fit::Down)));
        Self { format, fit: Fit::Down, levels: (0..level_count(size)).map(level).collect(), is_opaque }
    }

    pub fn size(&self) -> [u32; 2] {
        self.levels[0].expect("the first is stored").size
    }

    pub fn stored(&self, level: u32) -> Option<Level> {
        *self.levels.get(level as usize)?
    }

    /// As it is stored, or else as it is made from the level before.
    pub fn level(&self, level: u32) -> Level {
        self.stored(level).unwrap_or_else(|| {
            let finer = self.level(level - 1).size;
            Level::in_squares(level_size(finer, 1, self.fit))
        })
    }

    /// Whether any part of any level takes little reading. Making a level that is not stored takes four times its texels of the one
    /// before.
    pub fn is_quick_to_read(&self) -> bool {
        const MOST_TEXELS: u64 = 4096 * 4096;
        const LONGEST_GAP: u32 = 2;
        let texels = |size: [u32; 2]| u64::from(size[0]) * u64::from(size[1]);
        let is_small = |level: u32| texels(level_size(self.size(), level, self.fit)) <= MOST_TEXELS;
        (0..level_count(self.size())).all(|level| match self.stored(level) {
            Some(stored) => texels(stored.chunk_rect([0, 0]).size) <= MOST_TEXELS / 4,
            None => {
                let source = (0..level).rfind(|&finer| self.stored(finer).is_some()).unwrap_or(0);
                level - source <= LONGEST_GAP || is_small(source)
            }
        })
    }
}
