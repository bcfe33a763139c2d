//! The parts of images that a 2D program shows, and where those are going.

use std::time::Duration;

use glam::{DVec2, Vec2};

use super::motion::{Motion, Velocity};
use super::view::Pose;
use crate::identity::EntryId;

/// What a small move would show beyond each edge, as a share of the window.
const MARGIN: f64 = 0.1;
/// A zoom is not expected to go on for more octaves.
const MOST_ZOOM: f64 = 2.0;

/// The rectangle of an image that is on the screen in one frame, for
/// [`Resources::demand_window`](struct.Resources.html#method.demand_window).
///
/// ```
/// # mod resident { pub use resident_core::*; }
/// # use resident::ImageWindow;
/// // The upper left quarter of an image, on 1280 by 720 pixels.
/// let window = ImageWindow::new([0.0, 0.0], [0.5, 0.5], [1280.0, 720.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImageWindow {
    pub(crate) corners: [DVec2; 2],
    pub(crate) pixels: Vec2,
}

impl ImageWindow {
    /// Between two corners in texture coordinates, drawn on so many pixels across and down. Beyond 0 and 1 it wraps as the texture's
    /// sampler does. A window that makes no sense (a NaN, no area) demands nothing.
    pub fn new(min: [f64; 2], max: [f64; 2], pixels: [f32; 2]) -> Self {
        let [a, b] = [min, max].map(DVec2::from);
        Self { corners: [a.min(b), a.max(b)], pixels: pixels.into() }
    }

    fn size(&self) -> DVec2 {
        self.corners[1] - self.corners[0]
    }

    fn makes_sense(&self) -> bool {
        let sides = [self.size(), self.pixels.as_dvec2()];
        sides.iter().all(|it| it.is_finite() && it.min_element() > 0.0)
    }

    /// For an image whose width is `aspect` times its height.
    pub(super) fn footprint(&self, aspect: f32) -> f32 {
        let steps = self.size().as_vec2() / self.pixels * Vec2::new(aspect.sqrt(), aspect.sqrt().recip());
        steps.min_element().max(steps.max_element() / 8.0).log2()
    }

    /// Its middle, and its zoom in octaves as a third coordinate.
    fn pose(&self) -> Pose {
        let zoom = (self.size().x / f64::from(self.pixels.x)).log2();
        Pose::at(self.corners[0].midpoint(self.corners[1]).extend(zoom))
    }

    pub(super) fn with_margin(&self) -> Self {
        let margin = self.size() * MARGIN;
        let corners = [self.corners[0] - margin, self.corners[1] + margin];
        Self { corners, pixels: self.pixels * (1.0 + 2.0 * MARGIN) as f32 }
    }

    pub(super) fn carried(&self, velocity: Velocity, time: Duration) -> Self {
        let way = velocity.linear * time.as_secs_f64();
        let zoom = way.z.clamp(-MOST_ZOOM, MOST_ZOOM);
        // While it zooms about a point, its middle moves in proportion to its size.
        let slowing = if way.z == 0.0 { 1.0 } else { (zoom.exp2() - 1.0) / (way.z * std::f64::consts::LN_2) };
        let middle = self.corners[0].midpoint(self.corners[1]) + way.truncate() * slowing;
        let half = self.size() / 2.0 * zoom.exp2();
        Self { corners: [middle - half, middle + half], ..*self }
    }
}

#[derive(Default)]
pub(crate) struct Windows {
    /// Stated since the last frame began.
    next: Vec<(EntryId, ImageWindow)>,
    current: Vec<(EntryId, ImageWindow, Velocity)>,
    /// In the order of those.
    motions: Vec<Motion>,
}

impl Windows {
    pub(super) fn state(&mut self, id: EntryId, window: ImageWindow) {
        if window.makes_sense() {
            self.next.push((id, window));
        }
    }

    /// Takes the windows of a new frame. Returns whether they differ from the last, or move differently.
    pub(super) fn look(&mut self, now: Duration) -> bool {
        if self.next.is_empty() && self.current.is_empty() {
            return false;
        }
        // The windows of one image are told apart by their order.
        self.next.sort_by_key(|&(id, _)| id);
        let before = std::mem::take(&mut self.current);
        let mut known = before.iter().map(|&(id, ..)| id).zip(std::mem::take(&mut self.motions)).peekable();
        for (id, window) in self.next.drain(..) {
            while known.next_if(|&(other, _)| other < id).is_some() {}
            let motion = known.next_if(|&(other, _)| other == id).map(|(_, motion)| motion);
            let mut motion = motion.unwrap_or_else(|| Motion::new(window.pose(), now));
            motion.update(window.pose(), now);
            self.current.push((id, window, motion.velocity()));
            self.motions.push(motion);
        }
        self.current != before
    }

    pub(super) fn with_velocities(&self) -> &[(EntryId, ImageWindow, Velocity)] {
        &self.current
    }

    #[cfg(feature = "replay")]
    pub fn iter(&self) -> impl Iterator<Item = (EntryId, ImageWindow)> {
        self.current.iter().map(|&(id, window, _)| (id, window))
    }
}
