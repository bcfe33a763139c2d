//! Finds the tiles that rays meet.

use glam::{Mat2, Vec2};
use rustc_hash::FxHashMap;

use super::sighting::TileArea;
use crate::identity::EntryId;
use crate::tiling::{Tile, Tiling};

/// What a tile counts for that only a corner of a ray's cell is in.
const CORNER_SHARE: f32 = 1.0 / 16.0;

/// For each tile: its weight, and the sum of its levels by weight.
#[derive(Default)]
pub(super) struct TileTally(FxHashMap<(EntryId, Tile), Vec2>);

impl TileTally {
    /// Adds a ray at `uv`, and returns its tile. The columns of `cell` are the steps to the next rays. A tile that lies between
    /// rays, or between the last ray and an edge, is found by the corners of a cell.
    pub fn add(&mut self, (id, tiling): (EntryId, &Tiling), uv: Vec2, cell: Mat2, [level, weight]: [f32; 2]) -> Tile {
        let tile_at = |uv: Vec2| tiling.tile_at(level as u32, uv.as_dvec2());
        let mut add = |tile, weight| *self.0.entry((id, tile)).or_default() += Vec2::new(1.0, level) * weight;
        let own = tile_at(uv);
        add(own, weight);
        for corner in [[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]] {
            let other = tile_at(uv + cell * Vec2::from(corner));
            if other != own {
                add(other, weight * CORNER_SHARE);
            }
        }
        own
    }

    pub fn finish(self) -> Vec<TileArea> {
        let area = |((entry, tile), sums): ((EntryId, Tile), Vec2)| TileArea {
            entry,
            tile,
            level: sums.y / sums.x,
            weight: sums.x,
        };
        self.0.into_iter().map(area).collect()
    }
}
