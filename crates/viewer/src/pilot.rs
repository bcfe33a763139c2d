//! The orbit camera and the fly camera.

use egui::{Key, PointerButton};
use glam::{DQuat, DVec3};
use resident::Bounds;

use crate::Camera;

const RADIANS_PER_POINT: f64 = 0.005;
/// The wheel scrolls about this far for a notch.
const NOTCH: f64 = 40.0;

pub struct Pilot {
    pub camera: Camera,
    /// Dragging goes round the target, and does not turn the head.
    pub orbits: bool,
    /// It looks straight at an image, and dragging pans.
    is_flat: bool,
    /// Units a second.
    speed: f64,
}

impl Default for Pilot {
    fn default() -> Self {
        Self {
            camera: Camera { eye: DVec3::Z, target: DVec3::ZERO, fov_y: 60f32.to_radians() },
            orbits: true,
            is_flat: false,
            speed: 1.0,
        }
    }
}

impl Pilot {
    /// Fits the bounds into a picture of this size, seen as the camera is turned or from `side`.
    pub fn frame(&mut self, bounds: Option<Bounds>, side: Option<DVec3>, [width, height]: [u32; 2]) {
        let (center, radius) = crate::sphere(bounds);
        let narrowest = (f64::from(self.camera.fov_y) / 2.0).tan() * (f64::from(width) / f64::from(height)).min(1.0);
        let back = side.map_or(-self.camera.forward(), DVec3::normalize);
        self.camera.eye = center + back * radius / narrowest.atan().sin();
        self.camera.target = center;
        self.speed = radius / 4.0;
    }

    /// Takes a first look at a scene.
    pub fn arrive(&mut self, bounds: Option<Bounds>, is_image: bool, size: [u32; 2]) {
        self.is_flat = is_image;
        self.orbits |= is_image;
        self.frame(bounds, Some(if is_image { DVec3::Z } else { DVec3::new(0.55, 0.35, 0.8) }), size);
    }

    fn turn(&mut self, drag: egui::Vec2) {
        let forward = self.camera.forward();
        let distance = self.camera.eye.distance(self.camera.target);
        let yaw = f64::atan2(-forward.x, -forward.z) - f64::from(drag.x) * RADIANS_PER_POINT;
        let pitch = (forward.y.clamp(-1.0, 1.0).asin() - f64::from(drag.y) * RADIANS_PER_POINT).clamp(-1.55, 1.55);
        let arm = DQuat::from_rotation_y(yaw) * DQuat::from_rotation_x(pitch) * DVec3::NEG_Z * distance;
        if self.orbits {
            self.camera.eye = self.camera.target - arm;
        } else {
            self.camera.target = self.camera.eye + arm;
        }
    }

    /// Follows the pointer or the fingers on the picture, and the keys. Returns whether any of them moved the camera.
    pub fn steer(&mut self, ui: &egui::Ui, picture: &egui::Response, seconds: f64) -> bool {
        let before = self.camera;
        let is_typing = ui.ctx().text_edit_focused();
        let forward = before.forward();
        let distance = before.eye.distance(before.target);
        let right = forward.cross(DVec3::Y).normalize_or(DVec3::X);
        let point = 2.0 * distance * (f64::from(before.fov_y) / 2.0).tan() / f64::from(picture.rect.height().max(1.0));
        let in_world = |way: egui::Vec2| (right * f64::from(way.x) - right.cross(forward) * f64::from(way.y)) * point;
        let fingers = ui.input(egui::InputState::multi_touch);
        let drag = fingers.map_or(picture.drag_delta(), |fingers| fingers.translation_delta);
        let mut step = DVec3::ZERO;
        if self.is_flat || fingers.is_some() || !picture.dragged_by(PointerButton::Primary) {
            step = -in_world(drag);
        } else if drag != egui::Vec2::ZERO {
            self.turn(drag);
        }
        let pointer = fingers.map(|fingers| fingers.center_pos).or(picture.hover_pos());
        ui.input(|input| {
            let notches = f64::from(input.smooth_scroll_delta.y) / NOTCH;
            let zoom = pointer.map_or(1.0, |_| 1.2f64.powf(notches) * f64::from(input.zoom_delta()));
            if !self.orbits && fingers.is_none() {
                self.speed *= zoom;
            } else if zoom != 1.0 {
                let closer = (distance / zoom).max(self.speed * 1e-4);
                self.camera.eye = self.camera.target - self.camera.forward() * closer;
                // What is under the pointer stays there.
                let arm = pointer.filter(|_| self.is_flat).map_or(egui::Vec2::ZERO, |at| at - picture.rect.center());
                step += in_world(arm) * (1.0 - closer / distance);
            }
            let held = |keys: [Key; 2]| f64::from(!is_typing && keys.into_iter().any(|key| input.key_down(key)));
            let direction = forward * (held([Key::W, Key::ArrowUp]) - held([Key::S, Key::ArrowDown]))
                + right * (held([Key::D, Key::ArrowRight]) - held([Key::A, Key::ArrowLeft]))
                + DVec3::Y * (held([Key::E, Key::PageUp]) - held([Key::Q, Key::PageDown]));
            step +=
                direction.normalize_or_zero() * self.speed * if input.modifiers.shift { 4.0 } else { 1.0 } * seconds;
        });
        self.camera.eye += step;
        self.camera.target += step;
        (self.camera.eye, self.camera.target) != (before.eye, before.target)
    }
}
