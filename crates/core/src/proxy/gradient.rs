//! How fast a texture coordinate changes in a plane, in 16 bits.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use glam::Vec2;

const DIRECTIONS: u16 = 64;
const STEPS_PER_OCTAVE: f32 = 32.0;
/// The `log2` of the length that has the code 0, which stands for no change at all.
const LEAST_LOG2: f32 = -21.0;

/// Ten bits of the `log2` of a length, and six of a direction.
#[derive(Clone, Copy, Default)]
pub(super) struct Gradient(u16);

impl Gradient {
    pub fn new(vector: Vec2) -> Self {
        let length = ((vector.length_squared().log2() / 2.0 - LEAST_LOG2) * STEPS_PER_OCTAVE + 0.5).min(1023.0);
        let direction = (vector.to_angle() / TAU + 1.0) * f32::from(DIRECTIONS) + 0.5;
        if vector.is_finite() { Self(length as u16 * DIRECTIONS + direction as u16 % DIRECTIONS) } else { Self(0) }
    }

    pub fn get(self) -> Vec2 {
        static UNITS: LazyLock<[Vec2; DIRECTIONS as usize]> =
            LazyLock::new(|| std::array::from_fn(|at| Vec2::from_angle(at as f32 / f32::from(DIRECTIONS) * TAU)));
        match self.0 / DIRECTIONS {
            0 => Vec2::ZERO,
            length => {
                UNITS[usize::from(self.0 % DIRECTIONS)] * (f32::from(length) / STEPS_PER_OCTAVE + LEAST_LOG2).exp2()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_a_length_to_a_sixtieth_of_an_octave_and_a_direction_to_three_degrees() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let vector = Vec2::from_angle(rng.f32() * TAU) * (rng.f32() * 30.0 - 20.0).exp2();
            let kept = Gradient::new(vector).get();
            assert!((kept.length() / vector.length()).log2().abs() < 1.0 / 60.0, "{vector}");
            assert!(kept.normalize().angle_to(vector.normalize()).abs() < 3f32.to_radians(), "{vector}");
        }
        assert_eq!([Vec2::ZERO, Vec2::NAN].map(|it| Gradient::new(it).get()), [Vec2::ZERO; 2]);
    }
}
