//! What a trace has of tiled textures.

use serde::{Deserialize, Serialize};

use super::script::MOST_BYTES;
use crate::demand::ImageWindow;
use crate::storage::{PoolSize, TileShape};
use crate::tiling::{Fit, LONGEST_SIDE, Tiling};
use crate::units::Bytes;
use crate::wgpu_types::AddressMode;

const MODES: [AddressMode; 3] = [AddressMode::ClampToEdge, AddressMode::Repeat, AddressMode::MirrorRepeat];

/// A replay takes no more memory for the slots of a pool.
const MOST_SLOTS: u64 = 1 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct TileForm {
    size: [u32; 2],
    fit: Fit,
    /// 0 clamps, 1 repeats and 2 mirrors.
    wrap: [usize; 2],
    /// The slots of each, its charge, and that of a table.
    pools: Vec<[u64; 3]>,
}

impl TileForm {
    pub fn of(TileShape { tiling, sizes }: &TileShape) -> Self {
        Self {
            size: tiling.size,
            fit: tiling.fit,
            wrap: tiling.wrap.map(|mode| MODES.iter().position(|&it| it == mode).unwrap_or(0)),
            pools: sizes.iter().map(|it| [it.slots.into(), it.pool.get(), it.table.get()]).collect(),
        }
    }

    pub fn is_sound(&self) -> bool {
        let is_pool =
            |&[slots, pool, table]: &[u64; 3]| (1..=MOST_SLOTS).contains(&slots) && pool.max(table) <= MOST_BYTES;
        self.size.iter().all(|side| (1..=LONGEST_SIDE).contains(side))
            && self.wrap.iter().all(|&mode| mode < MODES.len())
            && !self.pools.is_empty()
            && self.pools.iter().all(is_pool)
            && self.pools.is_sorted_by(|a, b| a[0] < b[0])
    }

    pub fn shape(&self) -> TileShape {
        let size = |&[slots, pool, table]: &[u64; 3]| PoolSize {
            slots: slots as u32,
            pool: Bytes::new(pool),
            table: Bytes::new(table),
        };
        let tiling = Tiling::new(self.size, self.fit, self.wrap.map(|mode| MODES[mode]));
        TileShape { tiling, sizes: self.pools.iter().map(size).collect() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    pub number: u32,
    corners: [[f64; 2]; 2],
    pixels: [f32; 2],
}

impl Window {
    pub fn of(number: u32, window: ImageWindow) -> Self {
        Self { number, corners: window.corners.map(Into::into), pixels: window.pixels.into() }
    }

    pub fn window(&self) -> ImageWindow {
        ImageWindow::new(self.corners[0], self.corners[1], self.pixels)
    }
}
