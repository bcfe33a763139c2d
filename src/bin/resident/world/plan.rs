//! What stands where.

use fastrand::Rng;
use glam::Vec3;
use resident::Bytes;

use super::patterns::Pattern;
use super::shapes::Shape;
use super::{arcades, walls};

/// The side of a cell, which has a floor and one sculpture in its middle. The tour goes between the cells.
pub const CELL: f32 = 6.0;
/// About what the shapes take on the GPU.
const GEOMETRY: Bytes = Bytes::kib(800);

pub struct Material {
    pub pattern: Pattern,
    pub side: u32,
    pub seed: u64,
    /// Two main colours and an accent, as linear light.
    pub palette: [Vec3; 3],
}

/// It has the material of the same index.
pub struct Object {
    pub shape: Shape,
    pub position: Vec3,
    pub turn: f32,
    pub scale: f32,
}

pub struct Plan {
    pub columns: usize,
    pub rows: usize,
    pub materials: Vec<Material>,
    pub objects: Vec<Object>,
}

/// A colour map in BC1 and a normal map in BC5, with their mips.
fn material_bytes(side: u32) -> u64 {
    // Half a byte and a byte for each texel, a third more for the mips, and the rounding of two allocations.
    2 * u64::from(side).pow(2) + u64::from(side) * 48
}

fn colour(hue: f32, saturation: f32, value: f32) -> Vec3 {
    let ramp = Vec3::new(0.0, 2.0, 1.0)
        .map(|third| (((hue + third / 3.0).rem_euclid(1.0) * 6.0 - 3.0).abs() - 1.0).clamp(0.0, 1.0));
    (Vec3::ONE.lerp(ramp, saturation) * value).powf(2.2)
}

fn masonry(columns: usize, rows: usize) -> Vec<Object> {
    walls::plan(columns, rows).into_iter().chain(arcades::plan(columns, rows)).collect()
}

impl Plan {
    pub fn new(size: Bytes) -> Self {
        let for_textures = (size - GEOMETRY).get();
        let side =
            [1024, 512, 256, 128, 64].into_iter().find(|&side| 20 * material_bytes(side) <= for_textures).unwrap_or(32);
        // About one sculpture in nine is a monument, with textures twice as wide; they take up what the grid leaves.
        let materials = (for_textures as f64 / material_bytes(side) as f64).round() as usize;
        let rows = 3 * (((materials as f64 / 2.7).sqrt() - 2.0) / 3.0).round().max(1.0) as usize + 2;
        let needed = |columns: usize, rows: usize| 2 * columns * rows + masonry(columns, rows).len();
        let columns = (4..).step_by(2).take_while(|&columns| needed(columns, rows) * 15 <= materials * 14).last();
        let (columns, rows) = columns.map_or(((materials / 7).max(3), 3), |columns| (columns, rows));
        let monuments = (materials.saturating_sub(needed(columns, rows)) + 1) / 3;

        let mut rng = Rng::with_seed(7);
        let mut plan = Self { columns, rows, materials: Vec::new(), objects: Vec::new() };
        for cell in 0..columns * rows {
            let position = Vec3::new((cell % columns) as f32 + 0.5, 0.0, (cell / columns) as f32 + 0.5) * CELL;
            let is_monument = (cell + 1) * monuments / (columns * rows) > cell * monuments / (columns * rows);

            let earth = 0.05 + rng.f32() * 0.07;
            let palette = [
                colour(earth + 0.02, 0.25 + rng.f32() * 0.3, 0.68),
                colour(earth - 0.01, 0.55, 0.42),
                colour(0.56, 0.4, 0.45),
            ];
            let pattern = Pattern::FLOORS[(cell + 2 * (cell / columns) + rng.usize(..2)) % Pattern::FLOORS.len()];
            plan.materials.push(Material { pattern, side, seed: rng.u64(..), palette });
            plan.objects.push(Object { shape: Shape::Floor, position, turn: 0.0, scale: 1.0 });

            let hue = [0.0, 0.06, 0.12, 0.33, 0.47, 0.58, 0.66, 0.93][rng.usize(..8)] + rng.f32() * 0.03;
            let palette = [colour(hue, 0.7, 0.8), colour(hue + 0.04, 0.8, 0.45), colour(hue + 0.5, 0.15, 0.92)];
            let pattern = Pattern::SCULPTURES[rng.usize(..Pattern::SCULPTURES.len())];
            plan.materials.push(Material { pattern, side: side << u32::from(is_monument), seed: rng.u64(..), palette });
            let shape = Shape::SCULPTURES
                [(3 * (cell % columns) + 2 * (cell / columns) + rng.usize(..2)) % Shape::SCULPTURES.len()];
            let scale = if is_monument { 1.6 } else { 0.85 + rng.f32() * 0.3 };
            plan.objects.push(Object { shape, position, turn: rng.f32() * std::f32::consts::TAU, scale });
        }
        for wall in masonry(columns, rows) {
            let hue = 0.03 + rng.f32() * 0.09;
            let palette = [colour(hue, 0.3 + rng.f32() * 0.2, 0.85), colour(hue, 0.5, 0.62), colour(0.56, 0.2, 0.7)];
            let pattern = [Pattern::Bricks, Pattern::Bricks, Pattern::Marble, Pattern::Mosaic][rng.usize(..4)];
            plan.materials.push(Material { pattern, side, seed: rng.u64(..), palette });
            plan.objects.push(wall);
        }
        plan
    }
}
