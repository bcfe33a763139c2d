//! The views of the latest frame, how they move, and the frustums that a pass looks through.

use std::time::Duration;

use glam::DVec3;
use slotmap::SlotMap;

use super::frustum::Frustum;
use super::motion::{Latency, Motion, Velocity};
use super::reach::Reach;
use super::tree::Extent;
use super::view::Pose;
use super::{FeedbackId, View};

/// How many places along its path a moving camera is looked at.
const LEAD_PLACES: u32 = 3;

slotmap::new_key_type! {
    /// A view that is fetched ahead, in every frame.
    pub struct PrefetchId;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Visible,
    /// It would be visible after a small move or turn.
    Near,
    Lead,
}

/// Whose coverage some pixels count in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    Frame,
    Prefetch(PrefetchId),
}

/// What a frustum is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Query {
    pub purpose: Purpose,
    pub audience: Option<Audience>,
    pub feedback: Option<FeedbackId>,
    /// A survey stands for what it sees of the parts that have proxies.
    pub is_surveyed: bool,
    /// The place of its view.
    pub view: u32,
    /// What is added to the footprints of textures, unless it draws none.
    pub mip_bias: Option<f32>,
    /// What is added to those of meshes.
    pub error_log2: f32,
    /// Both without the `log2`.
    factors: [f32; 2],
}

impl Query {
    fn new(view: &View, place: usize, purpose: Purpose, audience: Option<Audience>) -> Self {
        Self {
            purpose,
            audience: audience.filter(|&it| !view.geometry_only || it != Audience::Frame),
            feedback: view.feedback.filter(|_| !view.upcoming),
            is_surveyed: false,
            view: place as u32,
            mip_bias: (!view.geometry_only).then_some(view.mip_bias),
            error_log2: view.geometry_error.log2(),
            factors: [if view.geometry_only { f32::INFINITY } else { view.mip_bias.exp2() }, view.geometry_error],
        }
    }

    /// Whether tails will do where a pixel has this size.
    pub fn is_beyond(&self, reach: Reach, pixel_size: f32) -> bool {
        reach.ends_before(self.factors.map(|factor| factor * pixel_size))
    }
}

/// How a view is recognised in the next frame.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Identity {
    Named(u64),
    Position(usize),
}

/// An eye or an ear, for which regions are loaded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Eye {
    pub position: DVec3,
    pub velocity: DVec3,
    /// It is not that of a view which is still to come.
    pub is_there: bool,
}

/// A view that makes demand.
#[derive(Clone, Copy)]
pub(super) struct Watcher {
    pub view: View,
    pub velocity: Velocity,
    /// For the frustum of the view itself.
    query: Query,
}

#[derive(Default)]
pub(crate) struct Cameras {
    views: Vec<(View, Velocity)>,
    motions: Vec<(Identity, Motion)>,
    /// Each with the first aim that has it.
    prefetches: SlotMap<PrefetchId, (View, u64)>,
    /// Where the host has said that sounds are heard from.
    listener: Option<(DVec3, Motion)>,
    leads: bool,
    latency: Latency,
    frustums: Vec<(Frustum, Query)>,
    /// Each watcher that a sighting stands for, with the place of that.
    sighted: Vec<(usize, Query)>,
    /// Counts the changes of the views, and of the way of looking.
    aim: u64,
    /// Whether the last pass was rough, how far ahead it looked if a view was moving, and which watchers were surveyed.
    way_of_looking: (bool, Option<Duration>, Vec<bool>),
    /// Every cluster has been seen with this aim, or a later one.
    oldest_aim: u64,
    has_cut: bool,
}

/// The places along a view's way within `time`, or itself if it is upcoming.
fn ahead_of(&(view, velocity): &(View, Velocity), time: Duration) -> impl Iterator<Item = View> {
    let steps = (1..=LEAD_PLACES).filter(move |_| !view.upcoming && !velocity.is_zero());
    let ahead = steps.map(move |step| View { pose: velocity.carry(view.pose, time * step / LEAD_PLACES), ..view });
    ahead.chain(view.upcoming.then_some(view)).map(View::upcoming)
}

impl Cameras {
    pub(super) fn new(leads: bool) -> Self {
        Self { leads, ..Self::default() }
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.views.iter().map(|(view, _)| view)
    }

    /// The views that are fetched ahead, and make sense.
    pub fn prefetches(&self) -> impl Iterator<Item = (PrefetchId, &View)> {
        self.prefetches.iter().map(|(id, (view, _))| (id, view)).filter(|(_, view)| view.makes_sense())
    }

    pub fn leads(&self) -> bool {
        self.leads
    }

    /// Where the views are expected to be, and those that are fetched ahead.
    pub fn lead_views(&self) -> Vec<View> {
        let time = self.latency.lead_time();
        let all = self.views.iter().filter(|_| self.leads).flat_map(|it| ahead_of(it, time));
        all.chain(self.prefetches.values().map(|(view, _)| view.upcoming())).collect()
    }

    /// Whether every cluster has been looked at since a view was added to those that are fetched ahead.
    pub fn has_seen_through(&self, id: PrefetchId) -> bool {
        self.prefetches.get(id).is_some_and(|&(_, aim)| aim <= self.oldest_aim)
    }

    /// The eyes, and the ears. A shadow map's eye is nowhere in particular, and a view that is to come brings its own ear.
    pub fn eyes_and_ears(&self) -> [Vec<Eye>; 2] {
        let views = self.views.iter().filter(|(view, _)| !view.geometry_only);
        let views =
            views.map(|(view, it)| Eye { position: view.pose.eye, velocity: it.linear, is_there: !view.upcoming });
        let ahead =
            self.prefetches().map(|(_, view)| Eye { position: view.pose.eye, velocity: DVec3::ZERO, is_there: false });
        let eyes: Vec<_> = views.chain(ahead).collect();
        let listener = self.listener.as_ref();
        let listener =
            listener.map(|(at, motion)| Eye { position: *at, velocity: motion.velocity().linear, is_there: true });
        let ear = listener.or(eyes.iter().copied().find(|eye| eye.is_there));
        let ears = ear.into_iter().chain(eyes.iter().copied().filter(|eye| !eye.is_there)).collect();
        [eyes, ears]
    }

    pub fn set_lead(&mut self, leads: bool) {
        self.leads = leads;
        self.aim += 1;
    }

    /// Fetches what a view needs as lead, until that is [ended](Self::end_prefetch).
    pub fn prefetch(&mut self, view: View) -> PrefetchId {
        self.aim += 1;
        self.prefetches.insert((view, self.aim))
    }

    pub fn end_prefetch(&mut self, id: PrefetchId) {
        self.prefetches.remove(id);
        self.aim += 1;
    }

    pub(super) fn set_listener(&mut self, position: Option<DVec3>, now: Duration) {
        let motion = self.listener.take().map(|(_, motion)| motion);
        let position = position.filter(|position| position.is_finite());
        self.listener = position.map(|at| (at, motion.unwrap_or_else(|| Motion::new(Pose::at(at), now))));
    }

    pub(super) fn record_latency(&mut self, latency: Duration) {
        self.latency.record(latency);
    }

    pub(super) fn has_cut(&self) -> bool {
        self.has_cut
    }

    pub(super) fn take_cut(&mut self) -> bool {
        std::mem::take(&mut self.has_cut)
    }

    pub(super) fn shift(&mut self, by: DVec3) {
        for view in self.views.iter_mut().map(|it| &mut it.0).chain(self.prefetches.values_mut().map(|it| &mut it.0)) {
            view.pose.eye += by;
        }
        for (_, motion) in &mut self.motions {
            motion.shift(by);
        }
        if let Some((position, motion)) = &mut self.listener {
            *position += by;
            motion.shift(by);
        }
    }

    /// Takes the views of a new frame. Returns whether they differ from the last, or move differently.
    pub(super) fn look(&mut self, views: &[View], now: Duration) -> bool {
        if let Some((position, motion)) = &mut self.listener {
            motion.update(Pose::at(*position), now);
        }
        let identity = |index: usize, view: &View| view.id.map_or(Identity::Position(index), Identity::Named);
        let usable = || views.iter().enumerate().filter(|(_, view)| view.makes_sense());
        self.motions.retain(|(known, _)| usable().any(|(index, view)| identity(index, view) == *known && !view.cut));

        let mut has_moved = self.views.len() != usable().count();
        self.views.truncate(usable().count());
        for (place, (index, view)) in usable().enumerate() {
            let identity = identity(index, view);
            let at = self.motions.iter().position(|(known, _)| *known == identity).unwrap_or_else(|| {
                self.motions.push((identity, Motion::new(view.pose, now)));
                self.motions.len() - 1
            });
            self.motions[at].1.update(view.pose, now);
            let seen = (*view, self.motions[at].1.velocity());
            match self.views.get_mut(place) {
                Some(before) => has_moved |= std::mem::replace(before, seen) != seen,
                None => self.views.push(seen),
            }
            self.has_cut |= view.cut && !view.geometry_only;
        }
        self.aim += u64::from(has_moved);
        has_moved
    }

    pub(super) fn lead_time(&self) -> Duration {
        self.latency.lead_time()
    }

    pub(super) fn watchers(&self) -> impl Iterator<Item = Watcher> {
        let views = self.views.iter().enumerate().filter(|(_, (view, _))| self.leads || !view.upcoming);
        let views = views.map(|(place, &(view, velocity))| match view.upcoming {
            true => {
                Watcher { view, velocity: Velocity::default(), query: Query::new(&view, place, Purpose::Lead, None) }
            }
            false => {
                Watcher { view, velocity, query: Query::new(&view, place, Purpose::Visible, Some(Audience::Frame)) }
            }
        });
        views.chain(self.prefetches().map(|(id, view)| {
            let query = Query::new(&view.upcoming(), 0, Purpose::Lead, Some(Audience::Prefetch(id)));
            Watcher { view: *view, velocity: Velocity::default(), query }
        }))
    }

    /// Makes the frustums for a pass. `offset` takes the placements' coordinates to those of the views. `sightings` has the one that
    /// stands for each watcher.
    pub(super) fn aim(&mut self, offset: DVec3, is_rough: bool, sightings: &[Option<usize>]) {
        let is_moving = self.views.iter().any(|(_, velocity)| !velocity.is_zero());
        let way = (is_rough, is_moving.then(|| self.lead_time()), sightings.iter().map(Option::is_some).collect());
        self.aim += u64::from(std::mem::replace(&mut self.way_of_looking, way) != self.way_of_looking);
        let mut frustums = std::mem::take(&mut self.frustums);
        let mut sighted = std::mem::take(&mut self.sighted);
        frustums.clear();
        sighted.clear();
        for (Watcher { view, velocity, query }, &sighting) in self.watchers().zip(sightings) {
            sighted.extend(sighting.map(|place| (place, query)));
            let mut add = |view: View, purpose: Purpose, audience: Option<Audience>| {
                let query = Query { purpose, audience, is_surveyed: sighting.is_some(), ..query };
                frustums.push((Frustum::new(&view, view.shifted(-offset).pose, purpose == Purpose::Near), query));
            };
            add(view, query.purpose, query.audience);
            if query.purpose == Purpose::Visible {
                add(view, Purpose::Near, None);
                for ahead in ahead_of(&(view, velocity), self.lead_time()).filter(|_| self.leads) {
                    add(ahead, Purpose::Lead, None);
                }
            }
        }
        self.frustums = frustums;
        self.sighted = sighted;
    }

    /// Those that need the bounds of the parts with a proxy, or of those without.
    pub(super) fn frustums_for(&self, is_traced: bool) -> impl Iterator<Item = &(Frustum, Query)> {
        self.frustums.iter().filter(move |(_, query)| !is_traced || !query.is_surveyed)
    }

    pub(super) fn sighted(&self) -> &[(usize, Query)] {
        &self.sighted
    }

    /// Whether each watcher was surveyed in the last pass, and is for the same as then.
    pub(super) fn has_same_queries(&self) -> bool {
        self.watchers().map(|it| it.query).eq(self.sighted.iter().map(|&(_, query)| query))
    }

    /// The present aim, and the oldest that a cluster has been seen with.
    pub(super) fn aims(&self) -> [u64; 2] {
        [self.aim, self.oldest_aim]
    }

    pub(super) fn note_oldest_aim(&mut self, aim: u64) {
        self.oldest_aim = aim;
    }

    /// Whether some view of the frame may see a box.
    pub(super) fn may_see(&self, extent: &Extent) -> bool {
        self.frustums.iter().any(|(frustum, query)| query.audience == Some(Audience::Frame) && frustum.may_see(extent))
    }
}
