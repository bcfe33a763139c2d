//! Random assets and cameras.

use std::sync::Arc;

use fastrand::Rng;
use glam::{DMat4, DVec3};

use crate::budget::Domain;
use crate::proxy::Triangles;
use crate::tiling::{Fit, Tiling};
use crate::units::{Bytes, MipLevel};
use crate::wgpu_types::AddressMode;
use crate::{ChainShape, ImageWindow, MeshFacts, MeshShape, Metric, Need, PoolSize, Shape, TileShape, View};

pub const VERTEX_BYTES: u64 = 12;

pub enum File {
    Leaf(Shape),
    /// It depends on these files.
    Model(Vec<(usize, Need)>),
    Missing,
}

pub fn files(rng: &mut Rng) -> Vec<File> {
    let leaves = rng.usize(2..14);
    let mut files: Vec<_> = (0..leaves)
        .map(|_| match rng.u8(..14) {
            12 | 13 => File::Leaf(tiled(rng)),
            0 => File::Missing,
            1..=3 => File::Leaf(Shape::Mesh(MeshShape(
                [rng.u64(1..900) * VERTEX_BYTES, rng.u64(1..900) * 4].map(Bytes::new),
            ))),
            4 => {
                let domain = if rng.bool() { Domain::Textures } else { Domain::Geometry };
                File::Leaf(Shape::Charge(domain, Bytes::new(rng.u64(1..100_000))))
            }
            _ => File::Leaf(Shape::Chain(levels(rng))),
        })
        .collect();
    let models = rng.usize(1..5);
    let has_cycles = rng.u8(..4) == 0;
    for _ in 0..models {
        let count = rng.usize(1..7);
        let among = if has_cycles { leaves + models } else { files.len() };
        let needs = [Need::Optional, Need::Optional, Need::Awaited, Need::Awaited, Need::Required];
        files.push(File::Model((0..count).map(|_| (rng.usize(..among), needs[rng.usize(..5)])).collect()));
    }
    files
}

fn levels(rng: &mut Rng) -> ChainShape {
    let side_log2 = rng.u32(3..10);
    let levels = if rng.u8(..8) == 0 { rng.u32(1..=side_log2) } else { side_log2 + 1 };
    let charge = |top: u32| {
        Bytes::new((top..levels).map(|level| 1 << (2 * (side_log2 - level))).sum::<u64>().next_multiple_of(64))
    };
    let charges: Vec<_> = (0..levels).map(|top| (top == 0 || rng.u8(..8) > 0).then(|| charge(top))).collect();
    let tail = (0..levels).rfind(|&top| charges[top as usize].is_some() && top <= side_log2.saturating_sub(4));
    let is_mesh = rng.u8(..4) == 0;
    let errors = (1..levels).map(|level| level as f32 - side_log2 as f32).collect();
    ChainShape {
        metric: if is_mesh {
            Metric::Errors(errors)
        } else {
            Metric::Texels { side_log2: side_log2 as f32, octave: side_log2 }
        },
        weight: 0.25 + rng.f32(),
        charges,
        tail: MipLevel::new(tail.unwrap_or(0)),
        copies: rng.u8(..6) > 0 && !is_mesh,
    }
}

fn tiled(rng: &mut Rng) -> Shape {
    let mut base = levels(rng);
    let wrap = [AddressMode::Repeat, AddressMode::MirrorRepeat, AddressMode::ClampToEdge];
    let tiling = Tiling::new([rng.u32(600..9000); 2], Fit::Down, [0; 2].map(|_| wrap[rng.usize(..3)]));
    let side = tiling.size[0] >> tiling.base;
    base.metric = Metric::Texels { side_log2: (side as f32).log2(), octave: side.ilog2() };
    let slot_bytes = rng.u64(64..4096);
    let size = |slots: u32| PoolSize {
        slots,
        pool: Bytes::new(slot_bytes * u64::from(slots)),
        table: Bytes::new(64 + 4 * u64::from(slots)),
    };
    Shape::Tiled(base, TileShape { tiling, sizes: [2, 4, 6, 8, 12, 16, 20, 24].map(size).into() })
}

pub fn window(rng: &mut Rng) -> ImageWindow {
    let min = [rng.f64() * 2.0 - 0.5, rng.f64() * 2.0 - 0.5];
    let side = (-6.0 * rng.f64()).exp2();
    ImageWindow::new(min, min.map(|it| it + side), [400.0; 2])
}

pub fn point(rng: &mut Rng) -> DVec3 {
    (DVec3::new(rng.f64(), rng.f64(), rng.f64()) - 0.5) * 12.0
}

pub fn transform(rng: &mut Rng) -> DMat4 {
    DMat4::from_translation(point(rng) / 2.0) * DMat4::from_scale(DVec3::splat(0.5 + rng.f64()))
}

#[derive(Clone, Copy)]
pub struct Camera {
    pub eye: DVec3,
    pub target: DVec3,
    pub velocity: DVec3,
    pub has_feedback: bool,
}

impl Camera {
    pub fn new(rng: &mut Rng) -> Self {
        Self {
            eye: point(rng),
            target: point(rng) / 4.0,
            velocity: point(rng) * rng.f64() / 30.0,
            has_feedback: rng.bool(),
        }
    }

    pub fn view(&self) -> View {
        View::perspective(self.eye.into(), self.target.into(), [0.0, 1.0, 0.0], 1.0, [640, 360])
    }
}

pub fn tetrahedron() -> Arc<MeshFacts> {
    let positions = [[1.0, 1.0, 1.0, 0.0], [1.0, -1.0, -1.0, 0.0], [-1.0, 1.0, -1.0, 0.0], [-1.0, -1.0, 1.0, 0.0]];
    let indices = [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]];
    let triangles = Triangles {
        positions: &positions,
        indices: &indices,
        uv_sets: vec![(0, &positions)],
        joints: &[],
        keeps_uvs: true,
    };
    Arc::new(MeshFacts { proxy: triangles.to_proxy().map(Arc::new), ..MeshFacts::of(Default::default()) })
}
