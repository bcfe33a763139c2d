//! Shadows, painted into the floors. Every floor has a texture of its own, and the viewer casts none.

use glam::{Vec2, Vec3, Vec3Swizzles as _};

use super::plan::{CELL, Object, Plan};
use super::shapes::Shape;

/// As in the viewer's shader.
const TO_SUN: Vec3 = Vec3::new(0.48, 0.64, 0.6);
const SIDE: usize = 192;
/// Texels around the floor, so that blurring leaves no seam.
const BORDER: usize = 8;
const SAMPLES: usize = 400;
/// The light in a shadow, as a share of that outside.
const SHADE: Vec3 = Vec3::new(0.27, 0.31, 0.4);

/// How much of the sun each point of a floor has lost.
pub struct Shadows(Vec<f32>);

impl Shadows {
    pub fn on(floor: &Object, plan: &Plan) -> Self {
        let mut mask = vec![0.0; SIDE * SIDE];
        let reach =
            |object: &Object| if matches!(object.shape, Shape::Wall | Shape::Doorway) { 2.6 } else { 1.5 } * CELL;
        let near = |it: &&Object| {
            !matches!(it.shape, Shape::Floor | Shape::Arcade { .. }) && it.position.distance(floor.position) < reach(it)
        };
        for object in plan.objects.iter().filter(near) {
            let turn = glam::Quat::from_rotation_y(object.turn);
            for sample in 0..SAMPLES * SAMPLES {
                let at = Vec2::new((sample % SAMPLES) as f32, (sample / SAMPLES) as f32) / (SAMPLES - 1) as f32;
                let point = turn * object.shape.point(at) * object.scale + object.position - floor.position;
                let texel = Self::texel((point - TO_SUN * point.y / TO_SUN.y).xz() / CELL + 0.5) + 0.5;
                if texel.min_element() >= 0.0 && texel.max_element() < SIDE as f32 {
                    mask[texel.y as usize * SIDE + texel.x as usize] = 1.0;
                }
            }
        }
        for arcade in plan.objects.iter().filter(|it| (it.position.z - floor.position.z).abs() < 2.0 * CELL) {
            let Shape::Arcade { columns } = arcade.shape else { continue };
            for block in super::arcades::blocks(columns) {
                Self::add_block(&mut mask, block.map(|corner| corner + arcade.position - floor.position));
            }
        }
        for step in [1, SIDE, 1, SIDE, 1, SIDE] {
            let near = |index: usize| {
                mask[index.saturating_sub(step)] + mask[index] + mask[(index + step).min(mask.len() - 1)]
            };
            mask = (0..mask.len()).map(|index| near(index) / 3.0).collect();
        }
        Self(mask)
    }

    /// Shades the texels whose way to the sun leads through a box.
    fn add_block(mask: &mut [f32], [min, max]: [Vec3; 2]) {
        if min.x > 2.0 * CELL || max.x < -CELL {
            return;
        }
        for (index, lost) in mask.iter_mut().enumerate() {
            let texel = Vec2::new((index % SIDE) as f32, (index / SIDE) as f32);
            let at = ((texel - BORDER as f32) / (SIDE - 2 * BORDER) as f32 - 0.5) * CELL;
            let [enters, leaves] = [min, max].map(|corner| (corner - Vec3::new(at.x, 0.0, at.y)) / TO_SUN);
            if enters.max_element() <= leaves.min_element() {
                *lost = 1.0;
            }
        }
    }

    fn texel(uv: Vec2) -> Vec2 {
        uv * (SIDE - 2 * BORDER) as f32 + BORDER as f32
    }

    /// What the colour at `uv` is multiplied by.
    pub fn light(&self, uv: Vec2) -> Vec3 {
        let (cell, within) = super::noise::split(Self::texel(uv));
        let lost = super::noise::mix(|x, y| self.0[(cell.y + y) as usize * SIDE + (cell.x + x) as usize], within);
        Vec3::ONE.lerp(SHADE, lost)
    }
}
