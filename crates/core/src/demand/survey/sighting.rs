//! What a survey has found for one view, and how long that stands for a camera that moves on.

use std::time::Duration;

use crate::budget::Domain;
use crate::demand::motion::Velocity;
use crate::demand::{Spot, View};
use crate::identity::EntryId;
use crate::tiling::Tile;

/// A camera may have turned by this many radians since, and zoomed by this many octaves.
const MOST_TURN: f64 = 0.15;
const MOST_ZOOM: f32 = 0.3;
/// It may have moved by this share of the depth of what it sees.
const MOST_MOVE: f64 = 0.15;
/// Besides, it may have gone on at its present speed for so long.
const MOST_AGE: Duration = Duration::from_millis(500);

/// Pixels that need about the same of the same assets.
#[derive(Clone, Debug)]
pub(crate) struct Area {
    pub subject: Option<EntryId>,
    pub domain: Domain,
    /// Its share of the picture, where several surfaces show in one pixel.
    pub pixels: f32,
    /// What it counts for in demand, which is no less.
    pub weight: f32,
    /// Each with its footprint.
    pub needs: Box<[(EntryId, f32)]>,
    /// For those of them that need tiles.
    pub spots: Box<[(EntryId, Spot)]>,
}

/// The pixels that need one tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileArea {
    pub entry: EntryId,
    pub tile: Tile,
    /// The mean of those that they would sample.
    pub level: f32,
    pub weight: f32,
}

/// The most that the bounds in a frustum could need of an asset, be they hidden or small.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub entry: EntryId,
    pub footprint: f32,
    pub pixels: f32,
    /// Some of them are in the view itself.
    pub is_in_view: bool,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    /// In the placements' coordinates.
    pub(crate) view: View,
    pub(crate) typical_depth: f32,
    pub(crate) visible: Vec<Area>,
    /// What a small move or turn would show.
    pub(crate) near: Vec<Area>,
    /// What the places along its way show.
    pub(crate) ahead: Vec<Area>,
    /// Of what is visible, near and ahead.
    pub(crate) tiles: [Vec<TileArea>; 3],
    pub(crate) bounds: Vec<Bound>,
}

impl Sighting {
    /// How far a view is from this one, if this stands for it: less than 1. `age` is the time since the survey began.
    pub(super) fn distance_to(&self, view: &View, velocity: Velocity, age: Duration) -> Option<f64> {
        let own = &self.view;
        let seconds = 2.0 * age.min(MOST_AGE).as_secs_f64();
        let depth = if own.lens.perspective { self.typical_depth } else { (own.lens.max - own.lens.min).min_element() };
        let most_move = MOST_MOVE * f64::from(depth).min(f64::MAX) + velocity.linear.length() * seconds;
        let moved = own.pose.eye.distance(view.pose.eye);
        // A view that has met nothing has no scale to measure a move by.
        let moved =
            if depth.is_finite() || moved <= velocity.linear.length() * seconds { moved / most_move } else { 1.0 };
        let turned =
            own.pose.rotation.angle_between(view.pose.rotation) / (MOST_TURN + velocity.angular.length() * seconds);
        let zoomed = (view.pixels_per_unit() / own.pixels_per_unit()).map(f32::log2).abs().max_element();
        let biased = (view.mip_bias - own.mip_bias).abs().max((view.geometry_error / own.geometry_error).log2().abs());
        let edges = (view.lens.min - own.lens.min).abs().max((view.lens.max - own.lens.max).abs());
        let reframed = (edges / (own.lens.max - own.lens.min)).max_element();
        let kind = |it: &View| (it.lens.perspective, it.geometry_only, it.has_occlusion, it.layers, it.anisotropy);
        let distance = moved.max(turned).max(f64::from(zoomed.max(biased).max(reframed) / MOST_ZOOM));
        (kind(own) == kind(view) && distance < 1.0).then_some(distance)
    }
}
