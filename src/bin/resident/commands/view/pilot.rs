//! The fly camera.

use std::collections::HashSet;

use glam::{DQuat, DVec3};
use winit::keyboard::KeyCode;

use crate::render::Camera;

pub const HELP: &str = "W A S D or the arrows move, Q and E sink and rise, Shift hurries, the wheel sets the speed. Drag to look. Esc quits.";

const RADIANS_PER_PIXEL: f64 = 0.004;

pub struct Pilot {
    pub camera: Camera,
    /// Units a second.
    pub speed: f64,
    held: HashSet<KeyCode>,
}

impl Pilot {
    pub fn new(camera: Camera) -> Self {
        Self { camera, speed: 1.0, held: HashSet::new() }
    }

    pub fn key(&mut self, key: KeyCode, pressed: bool) {
        if pressed {
            self.held.insert(key);
        } else {
            self.held.remove(&key);
        }
    }

    pub fn release_keys(&mut self) {
        self.held.clear();
    }

    fn forward(&self) -> DVec3 {
        (self.camera.target - self.camera.eye).normalize_or(DVec3::NEG_Z)
    }

    /// Turns by a drag of the mouse.
    pub fn look(&mut self, right: f64, down: f64) {
        let forward = self.forward();
        let yaw = f64::atan2(-forward.x, -forward.z) - right * RADIANS_PER_PIXEL;
        let pitch = (forward.y.asin() - down * RADIANS_PER_PIXEL).clamp(-1.55, 1.55);
        self.camera.target =
            self.camera.eye + DQuat::from_rotation_y(yaw) * DQuat::from_rotation_x(pitch) * DVec3::NEG_Z;
    }

    /// Moves as the held keys say, and returns whether any did.
    pub fn advance(&mut self, seconds: f64) -> bool {
        use KeyCode::*;
        let held = |keys: [KeyCode; 2]| f64::from(u8::from(keys.iter().any(|key| self.held.contains(key))));
        let forward = self.forward();
        let direction = forward * (held([KeyW, ArrowUp]) - held([KeyS, ArrowDown]))
            + forward.cross(DVec3::Y).normalize_or_zero() * (held([KeyD, ArrowRight]) - held([KeyA, ArrowLeft]))
            + DVec3::Y * (held([KeyE, PageUp]) - held([KeyQ, PageDown]));
        let step = direction.normalize_or_zero() * self.speed * (1.0 + 3.0 * held([ShiftLeft, ShiftRight])) * seconds;
        self.camera.eye += step;
        self.camera.target += step;
        direction != DVec3::ZERO
    }
}
