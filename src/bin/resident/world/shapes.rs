//! The shapes, each a surface over the unit square.

use std::f32::consts::{PI, TAU};

use glam::{Quat, Vec2, Vec3};

use super::plan::CELL;
use super::{arcades, walls};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Floor,
    Wall,
    Doorway,
    Arcade { columns: usize },
    Ball,
    Vase,
    Ring,
    Column,
    Knot,
    Twist,
    Block,
}

#[derive(Default)]
pub struct Geometry {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub uvs: Vec<[f32; 2]>,
    pub indices: Vec<u32>,
}

impl Geometry {
    /// Boxes, each by its corners. Their texture repeats with each cell.
    pub fn of_blocks(blocks: impl IntoIterator<Item = [Vec3; 2]>) -> Self {
        let mut all = Self::default();
        for [min, max] in blocks {
            for normal in [Vec3::X, Vec3::Y, Vec3::Z].into_iter().flat_map(|axis| [axis, -axis]) {
                let up = if normal.y == 0.0 { Vec3::Y } else { Vec3::Z };
                let right = up.cross(normal);
                let first = all.positions.len() as u32;
                for (x, y) in [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)] {
                    let corner = (min + max) / 2.0 + (normal + right * x + up * y) * (max - min) / 2.0;
                    all.positions.push(corner.into());
                    all.normals.push(normal.into());
                    all.uvs.push([corner.dot(right) / CELL, -corner.dot(up) / CELL]);
                }
                all.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
            }
        }
        all
    }
}

fn around(turn: f32, radius: f32, height: f32) -> Vec3 {
    Vec3::new((turn * TAU).sin() * radius, height, (turn * TAU).cos() * radius)
}

/// Closes both ends of an upright shape: the share of its radius, and of its height, at `down`.
fn capped(down: f32) -> (f32, f32) {
    const CAP: f32 = 0.125;
    ((down.min(1.0 - down) / CAP).min(1.0), (1.0 - (down - CAP) / (1.0 - 2.0 * CAP)).clamp(0.0, 1.0))
}

impl Shape {
    pub const SCULPTURES: [Self; 7] =
        [Self::Ball, Self::Vase, Self::Ring, Self::Column, Self::Knot, Self::Twist, Self::Block];

    /// Seen from outside, `u` runs to the right and `v` down.
    pub fn point(self, Vec2 { x: u, y: v }: Vec2) -> Vec3 {
        match self {
            Self::Floor => Vec3::new(u - 0.5, 0.0, v - 0.5) * CELL,
            Self::Wall | Self::Doorway => walls::point(Vec2::new(u, v), self == Self::Doorway),
            Self::Arcade { .. } => unreachable!("it is made of blocks"),
            Self::Ball => around(u, (v * PI).sin(), 0.97 + (v * PI).cos()),
            Self::Vase => {
                let (radius, height) = capped(v);
                around(u, radius * (0.52 + 0.28 * (height * 6.4 - 0.5).sin()), height * 2.6)
            }
            Self::Ring => {
                Quat::from_rotation_x(PI / 2.0) * around(u, 0.9 + 0.32 * (v * TAU).cos(), -0.32 * (v * TAU).sin())
                    + Vec3::Y * 1.2
            }
            Self::Column => {
                let (radius, height) = capped(v);
                let flare = (2.0 * height - 1.0).powi(16);
                around(u, radius * (0.45 + 0.22 * flare + 0.025 * (1.0 - flare) * (u * TAU * 8.0).cos()), height * 3.6)
            }
            Self::Knot => {
                let spine = |t: f32| around(2.0 * t, 0.72 + 0.3 * (3.0 * t * TAU).cos(), 0.36 * (3.0 * t * TAU).sin());
                let along = (spine(u + 1e-2) - spine(u - 1e-2)).normalize();
                let out = along.cross(Vec3::Y).normalize();
                Quat::from_rotation_x(PI / 2.0) * (spine(u) + Quat::from_axis_angle(along, v * TAU) * out * 0.2)
                    + Vec3::Y * 1.15
            }
            Self::Twist => {
                let (radius, height) = capped(v);
                around(
                    u + height * 0.45,
                    radius * (1.0 - 0.55 * height) * (0.68 + 0.13 * (u * TAU * 4.0).cos()),
                    height * 3.2,
                )
            }
            Self::Block => {
                let ball = around(u, (v * PI).sin(), (v * PI).cos());
                ball / ball.abs().powf(7.0).element_sum().powf(1.0 / 7.0) * 0.75 + Vec3::Y * 0.75
            }
        }
    }

    /// The quads along each side, and how often the texture repeats.
    fn grid(self) -> ([u32; 2], Vec2) {
        match self {
            Self::Floor | Self::Wall | Self::Doorway | Self::Arcade { .. } => ([1, 1], Vec2::ONE),
            Self::Ball | Self::Block => ([48, 24], Vec2::new(2.0, 1.0)),
            Self::Ring => ([48, 20], Vec2::new(2.0, 1.0)),
            Self::Knot => ([120, 12], Vec2::new(5.0, 1.0)),
            Self::Vase | Self::Column | Self::Twist => ([48, 32], Vec2::new(1.0, 1.25)),
        }
    }

    pub fn geometry(self) -> Geometry {
        const STEP: f32 = 2e-3;
        match self {
            Self::Wall | Self::Doorway => return walls::geometry(self == Self::Doorway),
            Self::Arcade { columns } => return arcades::geometry(columns),
            _ => {}
        }
        let ([columns, rows], repeats) = self.grid();
        let places = || {
            (0..=rows).flat_map(move |y| {
                (0..=columns).map(move |x| Vec2::new(x as f32 / columns as f32, y as f32 / rows as f32))
            })
        };
        let normal = |at: Vec2| {
            // A pole has no slope of its own, so it takes that of the surface beside it.
            let at = Vec2::new(at.x, at.y.clamp(2.0 * STEP, 1.0 - 2.0 * STEP));
            let slope = |direction: Vec2| self.point(at + direction * STEP) - self.point(at - direction * STEP);
            slope(Vec2::Y).cross(slope(Vec2::X)).normalize().into()
        };
        let quad = |corner: u32| [0, columns + 1, 1, 1, columns + 1, columns + 2].map(|step| corner + step);
        Geometry {
            positions: places().map(|at| self.point(at).into()).collect(),
            normals: places().map(normal).collect(),
            uvs: places().map(|at| (at * repeats).into()).collect(),
            indices: (0..rows).flat_map(|y| (0..columns).flat_map(move |x| quad(y * (columns + 1) + x))).collect(),
        }
    }
}
