//! How a large image is cut into tiles. `tiles.wgsl` does the same sums.

use glam::DVec2;

use crate::wgpu_types::AddressMode;

/// The texels on each side of a tile that belong to its neighbours, so that a sampler can filter across its edge.
pub const BORDER: u32 = 8;
/// Of a tile with its border. Its rows then need no padding in any format, which GL cannot upload compressed.
pub const SLOT_SIDE: u32 = 256;
pub const TILE_SIDE: u32 = SLOT_SIDE - 2 * BORDER;
/// No level of a tiled texture's base is larger.
pub const BASE_SIDE: u32 = 512;
/// That of a web map at zoom 22.
pub const LONGEST_SIDE: u32 = 1 << 30;

/// Its level counts from the image's full size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tile {
    pub level: u32,
    pub x: u32,
    pub y: u32,
}

/// How a level lies over the image where halving leaves a remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum Fit {
    /// Each texel is exactly twice as large, so the last one may be cut. Deep Zoom and libvips do this.
    Exact,
    /// The size is rounded down, and the level is stretched over the image, as a GPU's mips are.
    Down,
    /// The size is rounded up, and the level is squeezed into the image, as GDAL's overviews are.
    Up,
}

impl Fit {
    /// The texels of a level that the image spans.
    pub fn extent(self, size: [u32; 2], level: u32) -> DVec2 {
        let exact = DVec2::from(size.map(f64::from)) / (1u64 << level) as f64;
        match self {
            Self::Exact => exact,
            Self::Down => exact.floor().max(DVec2::ONE),
            Self::Up => exact.ceil(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    pub size: [u32; 2],
    pub fit: Fit,
    pub wrap: [AddressMode; 2],
    /// The levels from this one on are an ordinary texture, the *base*. Those before it are tiles.
    pub base: u32,
    /// The host allows no finer level.
    pub finest: u32,
}

/// The first level of an image that is no larger than `side`.
pub fn level_within(size: [u32; 2], side: u32) -> u32 {
    (0..u32::BITS).find(|level| size[0].max(size[1]) >> level <= side).unwrap_or(u32::BITS - 1)
}

/// Brings a texture coordinate between 0 and 1.
fn wrapped(at: f64, mode: AddressMode) -> f64 {
    match mode {
        AddressMode::Repeat => at - at.floor(),
        AddressMode::MirrorRepeat => 1.0 - (at.rem_euclid(2.0) - 1.0).abs(),
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => at.clamp(0.0, 1.0),
    }
}

impl Tiling {
    pub fn new(size: [u32; 2], fit: Fit, wrap: [AddressMode; 2]) -> Self {
        Self { size, fit, wrap, base: level_within(size, BASE_SIDE), finest: 0 }
    }

    /// The columns and rows of a level.
    pub fn grid(&self, level: u32) -> [u32; 2] {
        (self.fit.extent(self.size, level) / f64::from(TILE_SIDE)).ceil().as_uvec2().to_array()
    }

    pub fn tiles_in_level(&self, level: u32) -> u64 {
        self.grid(level).into_iter().map(u64::from).product()
    }

    pub fn tile_count(&self) -> u64 {
        (self.finest..self.base).map(|level| self.tiles_in_level(level)).sum()
    }

    /// The `log2` of the side of a square with as many texels as the image.
    pub(crate) fn side_log2(&self) -> f32 {
        (self.size[0] as f32 * self.size[1] as f32).log2() / 2.0
    }

    /// The level that a footprint needs, with its fraction, unless the base will do.
    pub(crate) fn level_for(&self, footprint: f32) -> Option<f32> {
        let level = (footprint + self.side_log2()).max(self.finest as f32);
        (level < self.base as f32 && !footprint.is_nan()).then_some(level)
    }

    pub fn tile_at(&self, level: u32, uv: DVec2) -> Tile {
        let extent = self.fit.extent(self.size, level);
        let [x, y] = [0, 1].map(|axis| {
            let texel = (wrapped(uv[axis], self.wrap[axis]) * extent[axis]).min(extent[axis] - 0.01);
            texel as u32 / TILE_SIDE
        });
        Tile { level, x, y }
    }

    /// A tile, and then those that cover it in each coarser level but the base's.
    pub(crate) fn ancestry(&self, tile: Tile) -> impl Iterator<Item = Tile> {
        (tile.level..self.base).map(move |level| {
            let [columns, rows] = self.grid(level);
            let up = level - tile.level;
            Tile { level, x: (tile.x >> up).min(columns - 1), y: (tile.y >> up).min(rows - 1) }
        })
    }

    /// The tiles under a rectangle of texture coordinates, each with its share of that.
    pub(crate) fn tiles_under(&self, level: u32, [min, max]: [DVec2; 2]) -> Vec<(Tile, f32)> {
        let [columns, rows] = [0, 1].map(|axis| self.spans(level, axis, [min[axis], max[axis]]));
        let row = |&(y, height): &(u32, f64)| {
            columns.iter().map(move |&(x, width)| (Tile { level, x, y }, (width * height) as f32))
        };
        rows.iter().flat_map(row).collect()
    }

    /// The columns or rows between two coordinates, each with its share. One comes again each time that the image repeats.
    fn spans(&self, level: u32, axis: usize, [from, to]: [f64; 2]) -> Vec<(u32, f64)> {
        /// More than the widest screen shows.
        const MOST: usize = 128;
        let extent = self.fit.extent(self.size, level)[axis];
        let width = f64::from(TILE_SIDE) / extent;
        let step_over = 0.01 / extent;
        let mode = self.wrap[axis];
        let repeats = matches!(mode, AddressMode::Repeat | AddressMode::MirrorRepeat);
        let mut spans = Vec::new();
        let mut at = from;
        while at < to && spans.len() < MOST {
            let inside = at + step_over;
            let place = wrapped(inside, mode).min(1.0 - step_over);
            let index = (place / width).floor();
            let is_mirrored = mode == AddressMode::MirrorRepeat && inside.rem_euclid(2.0) >= 1.0;
            let end = match () {
                () if is_mirrored => inside + place - index * width,
                () if repeats => inside + ((index + 1.0) * width).min(1.0) - place,
                () if (index + 1.0) * width >= 1.0 => to,
                () => (index + 1.0) * width,
            };
            spans.push((index as u32, (end.min(to) - at) / (to - from)));
            at = end;
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_tiles_under_a_rectangle_are_those_of_its_points() {
        let mut rng = fastrand::Rng::with_seed(1);
        let modes = [AddressMode::Repeat, AddressMode::MirrorRepeat, AddressMode::ClampToEdge];
        for _ in 0..300 {
            let fit = [Fit::Exact, Fit::Down, Fit::Up][rng.usize(..3)];
            let wrap = [0; 2].map(|_| modes[rng.usize(..3)]);
            let tiling = Tiling::new([rng.u32(600..3000), rng.u32(1..3000)], fit, wrap);
            let level = rng.u32(..tiling.base);
            let min = DVec2::new(rng.f64(), rng.f64()) * 4.0 - 2.0;
            let size = DVec2::new(rng.f64(), rng.f64()) * 1.5 + 0.01;
            let mut errors = BTreeMap::<_, f32>::new();
            for (tile, share) in tiling.tiles_under(level, [min, min + size]) {
                *errors.entry(tile).or_default() += share;
            }
            for point in (0..100 * 100).map(|at| DVec2::new(f64::from(at % 100), f64::from(at / 100))) {
                let tile = tiling.tile_at(level, min + size * (point + 0.5) / 100.0);
                *errors.get_mut(&tile).unwrap_or_else(|| panic!("{tiling:?} lacks {tile:?}")) -= 1e-4;
            }
            assert!(errors.values().all(|error| error.abs() < 0.04), "{tiling:?}: {errors:?}");
        }
    }
}
