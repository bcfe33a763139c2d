//! An arcade along each lane. It is one long merged mesh, as a street's buildings often are, so the tour is always inside its bounds.

use glam::Vec3;

use super::plan::{CELL, Object};
use super::shapes::{Geometry, Shape};

/// From the middle of the lane to that of a pier, and half a pier's size.
const SIDE: f32 = 2.4;
const PIER: Vec3 = Vec3::new(0.55, 2.2, 0.35);
const BEAM: f32 = 0.3;

/// A world that is too narrow has none.
pub fn plan(columns: usize, rows: usize) -> Vec<Object> {
    let arcade = |lane| Object {
        shape: Shape::Arcade { columns },
        position: Vec3::Z * lane as f32 * CELL,
        turn: 0.0,
        scale: 1.0,
    };
    (1..rows).step_by(3).filter(|_| columns >= 6).map(arcade).collect()
}

/// The corners of each of its blocks. They leave room for the tour to turn at both ends.
pub fn blocks(columns: usize) -> Vec<[Vec3; 2]> {
    let around = |middle: Vec3, half: Vec3| [middle - half, middle + half];
    let top = 2.0 * PIER.y;
    let mut blocks = Vec::new();
    for x in (2..=columns - 2).map(|column| column as f32 * CELL) {
        blocks.extend([-SIDE, SIDE].map(|z| around(Vec3::new(x, PIER.y, z), PIER)));
        blocks.push(around(Vec3::new(x, top + 3.0 * BEAM, 0.0), Vec3::new(BEAM, BEAM, SIDE + 2.0 * PIER.z)));
    }
    let half = Vec3::new((columns - 4) as f32 * CELL / 2.0 + 2.0 * PIER.x, BEAM, BEAM);
    blocks.extend([-SIDE, SIDE].map(|z| around(Vec3::new(columns as f32 * CELL / 2.0, top + BEAM, z), half)));
    blocks
}

pub fn geometry(columns: usize) -> Geometry {
    Geometry::of_blocks(blocks(columns))
}
