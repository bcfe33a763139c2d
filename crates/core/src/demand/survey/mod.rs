//! Finds out from triangles what the views really see.
//!
//! A *survey* casts a grid of rays for each view at the meshes' [proxies](crate::proxy), on a worker. This part decides when one
//! begins, hands it what has changed, and says which of its [sightings](Sighting) still stand for the cameras.

mod caster;
mod grid;
mod histogram;
mod job;
mod sighting;
mod tile_tally;
mod world;

use std::collections::BTreeMap;
use std::time::Duration;

use glam::DVec3;
use rustc_hash::FxHashMap;

pub(super) use self::histogram::TOLERANCE;
use self::job::Outlook;
pub use self::job::{Found, Survey};
#[cfg(feature = "replay")]
pub(crate) use self::sighting::TileArea;
pub(crate) use self::sighting::{Area, Bound, Sighting};
pub(super) use self::world::{Known, Placed};
use self::world::{PlacementChanges, World};
use super::motion::Velocity;
use super::{Cameras, PlacementId, View};
use crate::identity::EntryId;

/// After so many steps without a change, the scene is at rest.
const QUIET_STEPS: u32 = 3;
/// On a clock that stands still, an interval is so many steps.
const INTERVAL_STEPS: u32 = 8;
/// Assets that load change little of what is seen, so surveys for that are this many intervals apart.
const LOADING_INTERVALS: u32 = 4;
/// At rest, a view gets this many times its rays, once.
const FINENESS: u32 = 16;
/// No view gets less than one in this many of the rays that the largest does.
const LEAST_SHARE: f32 = 1.0 / 8.0;

/// How much surveying there is.
#[derive(Clone, Copy, Debug)]
pub struct SurveyPolicy {
    /// For the largest view, while something moves.
    pub rays: u32,
    /// From the start of one survey to that of the next, at least, while something moves.
    pub interval: Duration,
}

impl Default for SurveyPolicy {
    fn default() -> Self {
        Self { rays: 128 * 72, interval: Duration::from_millis(30) }
    }
}

/// Why the last survey will not do, in rising order of haste.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// It has missed small things.
    Coarse,
    Loaded,
    Moved,
    /// Something is estimated from its bounds meanwhile.
    Unseen,
}

#[derive(Clone, Copy, Default)]
struct Start {
    number: u64,
    time: Duration,
    is_fine: bool,
}

pub(crate) struct Surveys {
    /// `None` in a replay, which is told what the surveys have found.
    policy: Option<SurveyPolicy>,
    /// `None` while a survey has it.
    world: Option<Box<World>>,
    assets: FxHashMap<EntryId, Option<Known>>,
    placements: PlacementChanges,
    /// The placements that no survey has seen where they are, each with the number of the first that will.
    unseen: BTreeMap<PlacementId, u64>,
    due: Option<Cause>,
    /// Of the latest survey, and of the one that has found `found`.
    latest: Start,
    finished: Start,
    found: Found,
    steps_since_start: u32,
    steps_since_change: u32,
    rays: u64,
}

impl Surveys {
    pub(super) fn new(policy: Option<SurveyPolicy>) -> Self {
        Self {
            policy,
            world: Some(Box::default()),
            assets: FxHashMap::default(),
            placements: PlacementChanges::default(),
            unseen: BTreeMap::new(),
            due: None,
            latest: Start::default(),
            finished: Start::default(),
            found: Found::default(),
            steps_since_start: 0,
            steps_since_change: 0,
            rays: 0,
        }
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some() && !self.is_running()
    }

    pub fn is_running(&self) -> bool {
        self.world.is_none()
    }

    /// How many have been cast in all.
    pub fn rays(&self) -> u64 {
        self.rays
    }

    #[cfg(feature = "replay")]
    pub fn found(&self) -> &Found {
        &self.found
    }

    pub(super) fn is_replayed(&self) -> bool {
        self.policy.is_none()
    }

    pub(super) fn note(&mut self, cause: Cause) {
        if !self.is_replayed() {
            self.due = self.due.max(Some(cause));
            self.steps_since_change = 0;
        }
    }

    /// With `None` it is gone.
    pub(super) fn set_asset(&mut self, id: EntryId, known: Option<Known>) {
        match &mut self.world {
            Some(world) => world.set_asset(id, known),
            None => drop(self.assets.insert(id, known)),
        }
    }

    /// `is_unseen` says that what surveys have found so far is no guide to it.
    pub(super) fn place(&mut self, id: PlacementId, placed: Placed, is_unseen: bool) {
        if !placed.parts.iter().any(|part| part.proxy.is_some()) {
            return self.unplace(id);
        }
        if is_unseen {
            self.unseen.insert(id, self.latest.number + 1);
        }
        if !self.is_replayed() {
            self.placements.insert(id, Some(placed));
            self.note(Cause::Moved);
        }
    }

    pub(super) fn unplace(&mut self, id: PlacementId) {
        self.unseen.remove(&id);
        if self.world.as_ref().is_none_or(|world| world.has_placement(id)) {
            self.placements.insert(id, None);
            self.note(Cause::Moved);
        } else {
            self.placements.remove(&id);
        }
    }

    pub(super) fn unseen(&self) -> impl Iterator<Item = PlacementId> {
        self.unseen.keys().copied()
    }

    /// The place of the sighting that stands best for a view, which is in the placements' coordinates.
    pub(super) fn sighting_for(&self, view: &View, velocity: Velocity, now: Duration) -> Option<usize> {
        let age = now.saturating_sub(self.finished.time);
        let distances = self.found.sightings.iter().map(|it| it.distance_to(view, velocity, age));
        distances
            .enumerate()
            .filter_map(|(at, it)| Some((at, it?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(at, _)| at)
    }

    pub(super) fn sighting(&self, place: usize) -> Option<&Sighting> {
        self.found.sightings.get(place)
    }

    /// Call in each step. `has_proxies` says whether anything that is placed has one.
    pub(super) fn begin(
        &mut self,
        cameras: &Cameras,
        offset: DVec3,
        has_proxies: bool,
        now: Duration,
    ) -> Option<Survey> {
        self.steps_since_start = self.steps_since_start.saturating_add(1);
        self.steps_since_change = self.steps_since_change.saturating_add(1);
        let policy = self.policy?;
        let cause = self.due.filter(|_| !self.is_running())?;
        let has_waited = |intervals: u32| {
            let passed = now.saturating_sub(self.latest.time);
            passed >= policy.interval * intervals
                || (passed.is_zero() && self.steps_since_start >= INTERVAL_STEPS * intervals)
        };
        let is_time = match cause {
            _ if self.steps_since_change > QUIET_STEPS => true,
            Cause::Coarse => false,
            Cause::Loaded => has_waited(LOADING_INTERVALS),
            Cause::Moved => has_waited(1),
            Cause::Unseen => true,
        };
        if !is_time {
            return None;
        }
        self.due = None;
        let fineness = if cause == Cause::Coarse { FINENESS } else { 1 };
        let outlooks = if has_proxies { outlooks(cameras, offset, policy, fineness) } else { Vec::new() };
        if outlooks.is_empty() && self.placements.values().all(Option::is_some) {
            return None;
        }
        self.note_start(now, fineness > 1);
        Some(Survey::new(self.world.take()?, std::mem::take(&mut self.placements), outlooks))
    }

    pub(super) fn note_start(&mut self, time: Duration, is_fine: bool) {
        self.latest = Start { number: self.latest.number + 1, time, is_fine };
        self.steps_since_start = 0;
    }

    pub(super) fn end(&mut self, survey: Survey) {
        let (mut world, found) = survey.end();
        for (id, known) in std::mem::take(&mut self.assets) {
            world.set_asset(id, known);
        }
        self.world = Some(world);
        if found.has_missed && !self.latest.is_fine {
            self.due = self.due.max(Some(Cause::Coarse));
        }
        self.take(found);
    }

    pub(super) fn take(&mut self, found: Found) {
        self.rays += found.rays;
        self.found = found;
        self.finished = self.latest;
        self.unseen.retain(|_, first| *first > self.latest.number);
    }
}

fn outlooks(cameras: &Cameras, offset: DVec3, policy: SurveyPolicy, fineness: u32) -> Vec<Outlook> {
    let pixels = |view: &View| view.viewport.element_product() * if view.geometry_only { 0.0 } else { 1.0 };
    let most_pixels = cameras.watchers().map(|it| pixels(&it.view)).fold(1.0, f32::max);
    let outlook = |watcher: super::cameras::Watcher| {
        let view = watcher.view.shifted(-offset);
        let carried = |time| View { pose: watcher.velocity.carry(view.pose, time), ..view };
        let leads = cameras.leads() && !watcher.velocity.is_zero();
        let times = [cameras.lead_time() / 2, cameras.lead_time()];
        Outlook {
            view,
            soon: carried(policy.interval),
            ahead: times.into_iter().filter(|_| leads).map(carried).collect(),
            rays: (policy.rays as f32 * (pixels(&view) / most_pixels).max(LEAST_SHARE)) as u32,
            fineness,
        }
    };
    cameras.watchers().map(outlook).collect()
}
