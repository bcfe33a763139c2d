//! The sizes that a pool can have, and which of them to ask for.

use crate::tiling::{TILE_SIDE, Tiling};
use crate::units::Bytes;

/// With its lead and its coarser levels, a surface takes about this many texels for each of its pixels.
const TEXELS_PER_PIXEL: f32 = 14.0;
/// A pool that cannot be replaced while it is there goes by way of one that is this many times smaller.
const BRIDGE_SHARE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoolSize {
    pub slots: u32,
    /// What the pool is charged, and each of its tables.
    pub pool: Bytes,
    pub table: Bytes,
}

impl PoolSize {
    pub fn bytes(&self) -> Bytes {
        self.pool + self.table
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TileShape {
    pub tiling: Tiling,
    /// In rising order. There is at least one.
    pub sizes: Vec<PoolSize>,
}

impl TileShape {
    /// The least that holds so many tiles, or all that there are, or else the largest.
    pub(super) fn size_for(&self, tiles: usize) -> usize {
        let tiles = self.tiling.tile_count().min(tiles as u64);
        self.sizes.partition_point(|size| u64::from(size.slots) < tiles).min(self.sizes.len() - 1)
    }

    /// The size that stands in while a pool of this one comes or goes. The smallest has none.
    pub(super) fn bridge(&self, size: usize) -> Option<usize> {
        let slots = self.sizes[size].slots / BRIDGE_SHARE;
        (size > 0).then(|| self.sizes.partition_point(|it| it.slots <= slots).saturating_sub(1))
    }

    /// What must be free beside a pool: room for its bridge, or for its next table.
    pub(super) fn overlap(&self, size: usize) -> Bytes {
        self.bridge(size).map_or(Bytes::ZERO, |bridge| self.sizes[bridge].bytes()) + self.sizes[size].table
    }

    /// What a pool should grow to, so that it seldom has to again. A large one could not grow beside itself, so it gets at once
    /// what the whole screen may need.
    pub(super) fn ample_size(&self, wanted: usize, [own_pixels, all_pixels]: [f32; 2], room: Bytes) -> usize {
        let for_pixels = |pixels: f32| (pixels * TEXELS_PER_PIXEL) as usize / (TILE_SIDE * TILE_SIDE) as usize;
        let size = self.size_for(for_pixels(own_pixels).max(2 * wanted));
        let is_large = self.sizes[size].bytes().get() > room.get() / u64::from(BRIDGE_SHARE);
        if is_large { self.size_for(for_pixels(all_pixels)).max(size) } else { size }
    }
}
