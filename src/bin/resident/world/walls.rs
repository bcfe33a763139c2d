//! The gallery: the far half of the world, where walls make rooms along the lanes, and corridors between those.

use std::f32::consts::FRAC_PI_2;

use glam::{Vec2, Vec3};

use super::plan::{CELL, Object};
use super::shapes::{Geometry, Shape};

/// Half the width of a door, and its height.
const DOOR: Vec2 = Vec2::new(1.3, 3.4);
const HALF_THICKNESS: f32 = 0.2;

/// The lanes are every third line between the rows. These are those in the gallery, if the world is large enough for one.
pub fn lanes(columns: usize, rows: usize) -> Vec<usize> {
    let all = (1..rows).step_by(3);
    all.clone().skip(all.len() / 2).filter(|_| rows % 3 == 2 && columns >= 4).collect()
}

/// Each is two cells long, with its middle on a corner of the cells. A door is wherever the tour passes.
pub fn plan(columns: usize, rows: usize) -> Vec<Object> {
    let lanes = lanes(columns, rows);
    let mut walls = Vec::new();
    let mut add = |column: usize, row: usize, turn, has_door| {
        let shape = if has_door { Shape::Doorway } else { Shape::Wall };
        let position = Vec3::new(column as f32, 0.0, row as f32) * CELL;
        walls.push(Object { shape, position, turn, scale: 1.0 });
    };
    for row in lanes.iter().flat_map(|lane| [lane - 2, lane - 1]).chain(lanes.last().map(|_| rows)) {
        for at in (1..columns).step_by(2) {
            add(at, row, 0.0, row < rows && (at == 1 || at == columns - 1));
        }
    }
    for &lane in &lanes {
        for at in (0..=columns).step_by(2) {
            add(at, lane, FRAC_PI_2, at > 0 && at < columns);
        }
    }
    walls
}

/// A point in the middle of a wall, outside its door.
pub fn point(at: Vec2, has_door: bool) -> Vec3 {
    let x = (2.0 * at.x - 1.0) * CELL;
    let y = (1.0 - at.y) * CELL;
    Vec3::new(x, if has_door && x.abs() < DOOR.x { y.max(DOOR.y) } else { y }, 0.0)
}

pub fn geometry(has_door: bool) -> Geometry {
    let blocks: &[_] = if has_door {
        &[([-CELL, 0.0], [-DOOR.x, CELL]), ([-DOOR.x, DOOR.y], [DOOR.x, CELL]), ([DOOR.x, 0.0], [CELL, CELL])]
    } else {
        &[([-CELL, 0.0], [CELL, CELL])]
    };
    let thickened = |&(min, max): &([f32; 2], [f32; 2])| {
        [Vec2::from(min).extend(-HALF_THICKNESS), Vec2::from(max).extend(HALF_THICKNESS)]
    };
    Geometry::of_blocks(blocks.iter().map(thickened))
}
