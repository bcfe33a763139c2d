//! Noise that tiles. It is looked up in a table, since the world has hundreds of millions of texels.

use glam::{IVec2, Vec2};

const SIDE: usize = 512;

/// A number from 0 to 1 for a cell of a lattice.
#[inline]
pub fn hash(cell: IVec2, seed: u32) -> f32 {
    let mut bits = (cell.x as u32).wrapping_mul(0x9E37_79B1) ^ (cell.y as u32).wrapping_mul(0x85EB_CA77) ^ seed;
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x2C1B_3C6D);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0x297A_2D39);
    (bits >> 8) as f32 / (1 << 24) as f32
}

#[inline]
pub fn mix(corner: impl Fn(i32, i32) -> f32, share: Vec2) -> f32 {
    let row = |y| corner(0, y) + (corner(1, y) - corner(0, y)) * share.x;
    let top = row(0);
    top + (row(1) - top) * share.y
}

/// The cell of a position that is not far below zero, and the place in it.
#[inline]
pub fn split(at: Vec2) -> (IVec2, Vec2) {
    // Truncating is much quicker than `floor` on a baseline x86.
    let cell = (at + 256.0).as_ivec2() - 256;
    (cell, at - cell.as_vec2())
}

pub struct Noise(Vec<f32>);

impl Noise {
    pub fn new() -> Self {
        let octave = |at: Vec2, octave: i32| {
            let period = 4 << octave;
            let (cell, within) = split(at * period as f32);
            let corner = |x, y| hash((cell + IVec2::new(x, y)) % period, octave as u32 * 7919) - 0.5;
            mix(corner, within * within * (3.0 - 2.0 * within)) * 0.62f32.powi(octave)
        };
        let at = |index: usize| Vec2::new((index % SIDE) as f32, (index / SIDE) as f32) / SIDE as f32;
        Self((0..SIDE * SIDE).map(|index| (0..7).map(|level| octave(at(index), level)).sum()).collect())
    }

    /// Mostly from -0.5 to 0.5, and the same again after 1 in either direction.
    #[inline]
    pub fn at(&self, at: Vec2) -> f32 {
        let (cell, within) = split(at * SIDE as f32);
        let corner = |x, y| self.0[((cell.y + y) as usize % SIDE) * SIDE + (cell.x + x) as usize % SIDE];
        mix(corner, within)
    }
}
