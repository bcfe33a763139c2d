//! The flights through the world, up and down its lanes.

use glam::{DVec2, DVec3};

use super::plan::{CELL, Plan};
use crate::flight::{FlightPath, PathKey};

const KEY_SECONDS: f64 = 0.1;
const WALK: f64 = 4.5;
const HURRY: f64 = 13.0;
const GLIDE_SECONDS: f64 = 6.0;
/// The corners of the route are rounded over this length.
const ROUNDING: f64 = 7.0;

/// A way along straight legs.
struct Route(Vec<DVec2>);

impl Route {
    fn len(&self) -> f64 {
        self.0.windows(2).map(|leg| leg[0].distance(leg[1])).sum()
    }

    /// It goes straight on beyond either end.
    fn exact(&self, mut along: f64) -> DVec2 {
        let mut legs = self.0.windows(2).peekable();
        while let Some(&[from, to]) = legs.next() {
            if along <= from.distance(to) || legs.peek().is_none() {
                return from + (to - from).normalize() * along;
            }
            along -= from.distance(to);
        }
        self.0[0]
    }

    fn rounded(&self, along: f64) -> DVec2 {
        const SAMPLES: u32 = 32;
        let sample = |index: u32| self.exact(along + ROUNDING * ((f64::from(index) + 0.5) / f64::from(SAMPLES) - 0.5));
        (0..SAMPLES).map(sample).sum::<DVec2>() / f64::from(SAMPLES)
    }
}

fn key(tick: u32, eye: DVec3, target: DVec3) -> PathKey {
    let rounded = |point: DVec3| point.to_array().map(|coordinate| (coordinate * 1e3).round() / 1e3);
    PathKey { seconds: f64::from(tick) / KEY_SECONDS.recip(), eye: rounded(eye), target: rounded(target), cut: false }
}

fn all_lanes(plan: &Plan) -> Vec<usize> {
    (1..plan.rows).step_by(if plan.rows > 3 { 3 } else { 1 }).collect()
}

/// Half way, its speed is `hurry`.
fn walk(plan: &Plan, lanes: Vec<usize>, hurry: f64) -> Vec<PathKey> {
    let cell = f64::from(CELL);
    let lanes = lanes.into_iter().enumerate();
    let width = plan.columns as f64 * cell;
    let route = Route(
        lanes
            .flat_map(|(index, lane)| {
                let ends = if index % 2 == 0 { [cell, width - cell] } else { [width - cell, cell] };
                ends.map(|x| DVec2::new(x, lane as f64 * cell))
            })
            .collect(),
    );

    let mut keys = Vec::new();
    let mut along = 0.0;
    let mut tick = 0;
    while along < route.len() {
        let at = route.rounded(along);
        let glance = DVec2::from_angle(0.45 * (f64::from(tick) * KEY_SECONDS * 1.1).sin());
        let ahead = at + glance.rotate((route.rounded(along + 5.0) - at).normalize()) * 5.0;
        keys.push(key(tick, DVec3::new(at.x, 1.7, at.y), DVec3::new(ahead.x, 1.0, ahead.y)));
        let haste = (-((along / route.len() - 0.5) / 0.08).powi(2)).exp();
        along += (WALK + (hurry - WALK) * haste) * KEY_SECONDS;
        tick += 1;
    }
    keys
}

/// A walk through the gallery alone, or through all of a world that has none.
pub fn indoors(plan: &Plan) -> FlightPath {
    let lanes = Some(super::walls::lanes(plan.columns, plan.rows)).filter(|lanes| !lanes.is_empty());
    FlightPath::new(walk(plan, lanes.unwrap_or_else(|| all_lanes(plan)), WALK))
}

/// Through all of it, once in a hurry, and then a cut to a last glide over the court.
pub fn through(plan: &Plan) -> FlightPath {
    let mut keys = walk(plan, all_lanes(plan), HURRY);
    let cell = f64::from(CELL);
    let width = plan.columns as f64 * cell;
    let depth = plan.rows as f64 * cell;
    let tick = keys.len() as u32;
    // The cut has the time of the key before it, so that the camera does not wait for it.
    let ticks = (GLIDE_SECONDS / KEY_SECONDS) as u32;
    for step in 0..=ticks {
        let progress = f64::from(step) / f64::from(ticks);
        let eye = DVec3::new(width - cell, 2.0 + 1.6 * progress, 1.0 + progress * (depth * 0.3));
        let target = eye + DVec3::new(-1.0 - 4.0 * progress, -0.9 - 0.9 * progress, 5.0);
        keys.push(PathKey { cut: step == 0, ..key(tick - 1 + step, eye, target) });
    }
    FlightPath::new(keys)
}
