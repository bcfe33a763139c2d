//! The looks of the materials. Each tiles, and gives a colour and a height for a point of the unit square.

use glam::{IVec2, Vec2, Vec3};

use super::noise::{Noise, hash, split};
use super::plan::Material;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Bricks,
    Cobbles,
    Planks,
    Checker,
    Marble,
    Mosaic,
    Scales,
    Weave,
    Hammered,
}

impl Pattern {
    pub const FLOORS: [Self; 4] = [Self::Bricks, Self::Cobbles, Self::Planks, Self::Checker];
    pub const SCULPTURES: [Self; 6] =
        [Self::Marble, Self::Mosaic, Self::Scales, Self::Weave, Self::Hammered, Self::Bricks];

    /// Metalness and roughness.
    pub fn finish(self) -> (f32, f32) {
        match self {
            Self::Hammered => (1.0, 0.35),
            Self::Marble | Self::Checker | Self::Mosaic | Self::Scales => (0.0, 0.3),
            Self::Planks => (0.0, 0.55),
            Self::Bricks | Self::Cobbles | Self::Weave => (0.0, 0.85),
        }
    }
}

const MORTAR: Vec3 = Vec3::new(0.16, 0.15, 0.13);

fn ramp(from: f32, to: f32, value: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

/// A piece of a paving: a number of its own from 0 to 1, and the way to its edge in UV units.
struct Piece {
    luck: f32,
    edge: f32,
}

pub struct Brush<'a> {
    material: &'a Material,
    noise: &'a Noise,
    seed: u32,
    /// Where this material's part of the noise begins.
    offset: Vec2,
    /// The pieces along a side; it is even.
    count: i32,
}

impl<'a> Brush<'a> {
    pub fn new(material: &'a Material, noise: &'a Noise) -> Self {
        let mut rng = fastrand::Rng::with_seed(material.seed);
        Self { material, noise, seed: rng.u32(..), offset: Vec2::new(rng.f32(), rng.f32()), count: 2 * rng.i32(6..11) }
    }

    fn noise(&self, at: Vec2, repeats: impl Into<Vec2>) -> f32 {
        self.noise.at(at * repeats.into() + self.offset)
    }

    /// Rectangles in rows, with every other row shifted by `shift` of one.
    fn courses(&self, at: Vec2, counts: IVec2, shift: f32) -> Piece {
        let scaled = at * counts.as_vec2();
        let (cell, within) = split(scaled + Vec2::X * shift * (scaled.y as i32 % 2) as f32);
        Piece {
            luck: hash(cell % counts, self.seed),
            edge: (within.min(1.0 - within) / counts.as_vec2()).min_element(),
        }
    }

    /// Irregular stones, and the way to the middle of one in stones.
    fn stones(&self, at: Vec2, count: i32) -> (Piece, f32) {
        let (corner, within) = split(at * count as f32);
        let mut nearest = f32::MAX;
        let mut second = f32::MAX;
        let mut luck = 0.0;
        for step in [IVec2::ZERO, IVec2::X, IVec2::Y, IVec2::ONE] {
            let cell = corner + step;
            let own = hash(IVec2::select(cell.cmpge(IVec2::splat(count)), IVec2::ZERO, cell), self.seed);
            let jitter = Vec2::new(own, own * 4096.0 - (own * 4096.0) as u32 as f32) - 0.5;
            let distance = (step.as_vec2() + jitter * 0.55).distance_squared(within);
            if distance < nearest {
                luck = own * 61.0 - (own * 61.0) as u32 as f32;
            }
            (nearest, second) = (nearest.min(distance), second.min(distance.max(nearest)));
        }
        (Piece { luck, edge: (second.sqrt() - nearest.sqrt()) / (2 * count) as f32 }, nearest.sqrt())
    }

    fn marble(&self, at: Vec2, ground: Vec3, vein: Vec3) -> Vec3 {
        let flow = self.noise(at, [1.0; 2]) * 3.0 + (at.x + at.y) * 3.0 + 8.0;
        let across = (flow - flow as u32 as f32 - 0.5).abs();
        vein.lerp(ground, ramp(0.0, 0.22, across).sqrt())
    }

    /// The colour as linear light, and the height in UV units.
    pub fn paint(&self, at: Vec2) -> (Vec3, f32) {
        let [main, dark, accent] = self.material.palette;
        let count = self.count;
        let grit = self.noise(at, [4.0; 2]);
        let laid = |piece: &Piece, colour: Vec3, joint: f32, bevel: f32| {
            let edge = piece.edge + grit * joint;
            (MORTAR.lerp(colour, ramp(joint * 0.7, joint * 1.6, edge)), ramp(0.0, joint + bevel, edge) * bevel * 0.45)
        };
        let (colour, height, roughness) = match self.material.pattern {
            Pattern::Bricks => {
                let piece = self.courses(at, IVec2::new(count / 2, count + 4), 0.5);
                let (colour, height) = laid(&piece, dark.lerp(main, piece.luck), 0.0022, 0.004);
                (colour, height, 1.0)
            }
            Pattern::Cobbles => {
                let (piece, _) = self.stones(at, count + 4);
                let (colour, height) =
                    laid(&piece, main.lerp(accent, piece.luck * 0.7) * (0.6 + piece.luck * 0.4), 0.0016, 0.009);
                (colour, height, 1.0)
            }
            Pattern::Planks => {
                let piece = self.courses(at, IVec2::new(3, count + 6), 0.4);
                let grain = self.noise(at + piece.luck, [1.0, 14.0]);
                let (colour, height) =
                    laid(&piece, dark.lerp(main, piece.luck * 0.35) * (1.0 + grain * 1.1), 0.0008, 0.002);
                (colour, height + grain * 0.0005, 0.3)
            }
            Pattern::Checker => {
                let piece = self.courses(at, IVec2::splat(8), 0.0);
                let is_light = (at * 8.0).as_ivec2().element_sum() % 2 == 0;
                let (ground, vein) =
                    if is_light { (main.lerp(Vec3::splat(0.7), 0.5), dark) } else { (accent * 0.7, main * 0.6) };
                let (colour, height) = laid(&piece, self.marble(at + piece.luck, ground, vein), 0.0008, 0.0015);
                (colour, height, 0.08)
            }
            Pattern::Marble => {
                (self.marble(at, accent.lerp(main, ramp(-0.3, 0.5, self.noise(at, [2.0; 2]))), dark), 0.0, 0.1)
            }
            Pattern::Mosaic => {
                let (piece, _) = self.stones(at, count * 2);
                let band = self.material.palette[(at.y * 12.0 + piece.luck * 0.8) as usize % 3];
                let (colour, height) = laid(&piece, band * (0.65 + piece.luck * 0.5), 0.001, 0.002);
                (colour, height, 0.15)
            }
            Pattern::Scales => {
                let scaled = at * Vec2::new(count as f32, 2.0 * count as f32);
                let row = |up: i32| {
                    let row = scaled.y as i32 - up;
                    let (cell, within) = split(Vec2::new(scaled.x + 0.5 * (row & 1) as f32, 0.0));
                    let reach = Vec2::new(within.x - 0.5, (scaled.y - row as f32) * 0.32).length() * 1.8;
                    (reach, hash(IVec2::new(cell.x % count, row.rem_euclid(2 * count)), self.seed))
                };
                let (reach, luck) = Some(row(1)).filter(|(reach, _)| *reach < 1.0).unwrap_or_else(|| row(0));
                let colour =
                    dark.lerp(main, (reach * (0.6 + luck * 0.6)).min(1.0)).lerp(accent, ramp(0.88, 0.97, reach));
                (colour, reach.min(1.0) * ramp(1.02, 0.9, reach) * 0.1 / count as f32, 0.15)
            }
            Pattern::Weave => {
                let (cell, within) = split(at * (2 * count) as f32);
                let is_weft = (cell.x + cell.y) % 2 == 0;
                let (thread, across, along) =
                    if is_weft { (cell.y, within.y, within.x) } else { (cell.x, within.x, within.y) };
                let bulge = 4.0 * across * (1.0 - across) * (0.6 + 1.6 * along * (1.0 - along));
                let fibre = self.noise(at, if is_weft { [1.0, 12.0] } else { [12.0, 1.0] });
                (
                    self.material.palette[(thread / 2 % 3) as usize] * (0.3 + 0.7 * bulge + fibre * 0.5),
                    bulge * 0.003 + fibre * 0.0005,
                    0.3,
                )
            }
            Pattern::Hammered => {
                let (piece, middle) = self.stones(at, count + 6);
                let metal = Vec3::new(0.9, 0.62, 0.25).lerp(main, 0.3) * (0.85 + piece.luck * 0.15);
                (metal, middle * middle * 0.25 / count as f32, 0.08)
            }
        };
        (colour * (1.0 + grit * (0.15 + 0.55 * roughness)), height + grit * roughness * 0.0011)
    }
}
