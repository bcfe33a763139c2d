//! Which levels the views need now, and which they will need soon.
//!
//! A [`Scene`] has what the host has placed and how it looks at that. A *demand pass* turns it into a value, [`Wanted`]: from the
//! latest [survey](survey), and from bounds for what that has not seen. Nothing here knows what is resident.

mod assets;
mod cameras;
mod culling;
mod feedback;
mod frustum;
mod motion;
mod outline;
mod part;
mod pass;
mod placements;
mod planting;
mod posture;
mod reach;
mod scale;
mod survey;
mod tiles;
mod tree;
mod view;
mod want;
mod wanted;
mod window;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use glam::{DMat4, DVec3};

pub use self::assets::Sampling;
pub(crate) use self::assets::{Assets, Description, Form};
pub use self::cameras::PrefetchId;
use self::cameras::Watcher;
pub(crate) use self::cameras::{Audience, Cameras, Eye};
pub(crate) use self::feedback::Feedbacks;
pub use self::feedback::{BINS, FeedbackId, Reading, TILE_ROWS};
pub(crate) use self::motion::Latency;
pub use self::part::{Cover, MeshFacts, Part, Piece, ProxyUse, Rig, Shading, Sides, TextureUse};
use self::pass::Pass;
use self::placements::Moved;
pub use self::placements::PlacementId;
pub(crate) use self::placements::Placements;
pub use self::posture::PostureChange;
pub use self::scale::{LevelScale, Metric};
#[cfg(feature = "replay")]
pub(crate) use self::survey::{Area, Bound, Found, Sighting, TileArea};
use self::survey::{Cause, Placed, Surveys};
pub use self::survey::{Survey, SurveyPolicy};
pub(crate) use self::tiles::Spot;
pub use self::tiles::TileClaims;
pub use self::view::{CountsInto, View};
#[cfg(feature = "replay")]
pub(crate) use self::view::{Lens, Pose};
#[cfg(feature = "replay")]
pub(crate) use self::want::Detail;
pub use self::want::{Demand, Want};
pub(crate) use self::wanted::{Need, VisibleSurface, Wanted};
pub use self::window::ImageWindow;
pub(crate) use self::window::Windows;
use crate::identity::EntryId;
use crate::policy::Policy;

/// After so many passes in which surveys have not kept up, bounds get all the detail that they ask for.
const SURVEY_PATIENCE: u32 = 30;

pub(crate) struct Scene {
    assets: Assets,
    placements: Placements,
    cameras: Cameras,
    feedbacks: Feedbacks,
    surveys: Surveys,
    /// Those that the host draws, and has never placed or demanded.
    drawn: BTreeSet<EntryId>,
    /// Stated since the last frame began.
    stated_next: Vec<(EntryId, Demand)>,
    /// Stated for the current frame.
    stated: Vec<(EntryId, Demand)>,
    windows: Windows,
    small_world: usize,
    /// In a row, for which some view has had none.
    passes_without_survey: u32,
    /// Something has changed since the last pass.
    is_stale: bool,
}

impl Scene {
    pub fn new(policy: &Policy) -> Self {
        Self {
            assets: Assets::default(),
            placements: Placements::default(),
            cameras: Cameras::new(policy.lead),
            feedbacks: Feedbacks::default(),
            surveys: Surveys::new(policy.surveys),
            drawn: BTreeSet::new(),
            stated_next: Vec::new(),
            stated: Vec::new(),
            windows: Windows::default(),
            small_world: policy.small_world,
            passes_without_survey: 0,
            is_stale: false,
        }
    }

    pub fn assets(&self) -> &Assets {
        &self.assets
    }

    pub fn placements(&self) -> &Placements {
        &self.placements
    }

    pub fn cameras(&self) -> &Cameras {
        &self.cameras
    }

    pub fn feedbacks(&self) -> &Feedbacks {
        &self.feedbacks
    }

    pub fn surveys(&self) -> &Surveys {
        &self.surveys
    }

    #[cfg(feature = "replay")]
    pub fn stated(&self) -> &[(EntryId, Demand)] {
        &self.stated
    }

    #[cfg(feature = "replay")]
    pub fn windows(&self) -> &Windows {
        &self.windows
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// With `None` the entry is gone.
    pub fn describe(&mut self, id: EntryId, description: Option<Description>) {
        if description.is_none() {
            self.drawn.remove(&id);
        }
        self.edit_asset(id, |assets| assets.describe(id, description));
    }

    pub fn set_sampling(&mut self, id: EntryId, sampling: Sampling) {
        self.edit_asset(id, |assets| assets.set_sampling(id, sampling));
    }

    pub fn set_form(&mut self, id: EntryId, form: Form) {
        self.edit_asset(id, |assets| assets.set_form(id, form));
    }

    /// For an entry and its revision, which have traded places.
    pub fn swap_forms(&mut self, ids: [EntryId; 2]) {
        let forms = ids.map(|id| self.assets.form(id).clone());
        for (id, form) in ids.into_iter().rev().zip(forms) {
            self.set_form(id, form);
        }
    }

    /// `edit` returns whether it has changed anything.
    fn edit_asset(&mut self, id: EntryId, edit: impl FnOnce(&mut Assets) -> bool) {
        let tail = self.assets.contains(id).then(|| self.assets.tail_footprint(id));
        let form = self.assets.form(id).clone();
        let known = self.assets.known(id);
        if !edit(&mut self.assets) {
            return;
        }
        let now_known = self.assets.known(id);
        if self.has_proxies()
            && self.assets.is_claimed(id)
            && now_known.as_ref().is_some_and(|it| known.is_none_or(|old| !old.looks_like(it)))
        {
            // Nothing is loaded of a tiled texture until a survey has said where it is seen.
            self.surveys.note(if self.assets.tiling(id).is_some() { Cause::Unseen } else { Cause::Loaded });
        }
        self.surveys.set_asset(id, now_known);
        self.is_stale = true;
        if let Some(tail) = tail {
            self.placements.note_tail(tail, self.assets.tail_footprint(id));
        }
        if self.placements.note_asset(id, &self.assets, !form.is_same(self.assets.form(id))) {
            self.feedbacks.note_move();
        }
    }

    /// `shading` is for a mesh; a model knows its own.
    pub fn place(&mut self, subject: EntryId, shading: Option<Arc<Shading>>, transform: DMat4) -> PlacementId {
        self.note_move();
        self.placements.add(subject, shading, transform, &self.assets)
    }

    pub fn pose(&mut self, id: PlacementId, change: PostureChange) {
        if self.placements.pose(id, change) {
            self.note_move();
        }
    }

    pub fn set_drawn(&mut self, id: EntryId, is_drawn: bool) {
        let counts = is_drawn && self.assets.contains(id) && !self.assets.is_claimed(id);
        self.is_stale |= if counts { self.drawn.insert(id) } else { self.drawn.remove(&id) };
    }

    pub fn expect_at(&mut self, id: PlacementId, corners: [DVec3; 2]) {
        self.placements.expect_at(id, corners);
    }

    pub fn move_placement(&mut self, id: PlacementId, transform: DMat4) {
        if self.placements.set_transform(id, transform) {
            self.note_move();
        }
    }

    pub fn unplace(&mut self, id: PlacementId) {
        self.placements.remove(id);
        self.surveys.unplace(id);
        self.note_move();
    }

    fn note_move(&mut self) {
        self.feedbacks.note_move();
        self.is_stale = true;
    }

    /// It costs the same however much is placed.
    pub fn shift(&mut self, by: DVec3) {
        self.placements.shift(by);
        self.cameras.shift(by);
        self.is_stale = true;
    }

    pub fn edit_cameras<R>(&mut self, edit: impl FnOnce(&mut Cameras) -> R) -> R {
        self.is_stale = true;
        self.note_new_views();
        edit(&mut self.cameras)
    }

    fn has_proxies(&self) -> bool {
        self.placements.trees().traced.count > 0
    }

    fn note_new_views(&mut self) {
        if self.has_proxies() {
            self.surveys.note(Cause::Moved);
        }
    }

    pub fn set_listener(&mut self, position: Option<DVec3>, now: Duration) {
        self.cameras.set_listener(position, now);
    }

    /// Call with the time that more detail has taken to arrive.
    pub fn record_latency(&mut self, latency: Duration) {
        self.cameras.record_latency(latency);
    }

    /// Returns whether a view has jumped since the last call.
    pub fn take_cut(&mut self) -> bool {
        self.cameras.take_cut()
    }

    /// The host has a say in their demand from now on.
    pub fn claim(&mut self, ids: &[EntryId]) {
        for &id in ids {
            self.assets.claim(id);
        }
    }

    /// `edit` returns whether demand may differ now.
    pub fn edit_feedbacks(&mut self, edit: impl FnOnce(&mut Feedbacks) -> bool) {
        self.is_stale |= edit(&mut self.feedbacks);
    }

    /// Adds to the demand of the next frame.
    pub fn state(&mut self, id: EntryId, demand: Demand) {
        self.assets.claim(id);
        self.stated_next.push((id, demand));
    }

    /// Adds to the demand of the next frame.
    pub fn state_window(&mut self, id: EntryId, window: ImageWindow) {
        self.assets.claim(id);
        self.windows.state(id, window);
    }

    /// Replaces the views and the stated demand with those of a new frame.
    pub fn look(&mut self, views: &[View], now: Duration) {
        let has_moved = self.cameras.look(views, now);
        if has_moved {
            self.note_new_views();
            self.is_stale = self.is_stale || !self.stands_until_next_survey(now);
        }
        self.is_stale |= self.feedbacks.begin_frame(views, has_moved) || self.stated_next != self.stated;
        self.is_stale |= self.windows.look(now);
        std::mem::swap(&mut self.stated, &mut self.stated_next);
        self.stated_next.clear();
    }

    /// Whether all demand is from the latest survey, and that still holds for the cameras.
    fn stands_until_next_survey(&self, now: Duration) -> bool {
        let offset = self.placements.offset();
        let sighting = |it: Watcher| self.surveys.sighting_for(&it.view.shifted(-offset), it.velocity, now);
        self.placements.are_all_traced()
            && self.surveys.unseen().next().is_none()
            && self.cameras.watchers().map(sighting).eq(self.cameras.sighted().iter().map(|&(place, _)| Some(place)))
            && self.cameras.has_same_queries()
    }

    /// Call when a frame begins that sees all that has been published.
    pub fn note_swap(&mut self) {
        for id in self.assets.take_arrivals() {
            self.placements.note_tail(f32::INFINITY, self.assets.tail_footprint(id));
            self.placements.note_asset(id, &self.assets, false);
            self.surveys.set_asset(id, self.assets.known(id));
        }
    }

    /// Call in each step, after any [`update`](Self::update). The caller runs it, and gives it to [`end_survey`](Self::end_survey).
    pub fn begin_survey(&mut self, now: Duration) -> Option<Survey> {
        self.surveys.begin(&self.cameras, self.placements.offset(), self.has_proxies(), now)
    }

    pub fn end_survey(&mut self, survey: Survey) {
        self.surveys.end(survey);
        self.is_stale = true;
    }

    #[cfg(feature = "replay")]
    pub fn replay_survey_start(&mut self, now: Duration) {
        self.surveys.note_start(now, false);
    }

    #[cfg(feature = "replay")]
    pub fn replay_survey_end(&mut self, found: Found) {
        self.surveys.take(found);
        self.is_stale = true;
    }

    /// Works `wanted` out again, if anything that it rests on has changed. Where bounds must do in a large world, what is far is seen
    /// by the cluster, and some of what is near may stay as it was seen until its turn. `placed` hears of each placement that has changed.
    pub fn update(&mut self, wanted: &mut Wanted, now: Duration, mut placed: impl FnMut(PlacementId)) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        // A replay gives its models new forms that the recording has not seen, and has no survey to follow those.
        let counts_forms = !self.surveys.is_replayed();
        self.placements.update(&mut self.assets, |id, placement, change| {
            placed(id);
            let is_unseen = change == Moved::Far || (change == Moved::NewForm && counts_forms);
            self.surveys.place(id, Placed::of(placement), is_unseen);
        });
        self.drawn.retain(|&id| !self.assets.is_claimed(id));

        let offset = self.placements.offset();
        let trees = self.placements.trees();
        let leaves = |room: usize, id| room.checked_sub(self.placements.part_count(id));
        let is_surveyed = self.surveys.unseen().try_fold(self.small_world, leaves).is_some();
        let sighting = |it: Watcher| self.surveys.sighting_for(&it.view.shifted(-offset), it.velocity, now);
        let sightings: Vec<_> = self.cameras.watchers().map(|it| sighting(it).filter(|_| is_surveyed)).collect();
        let needs_boxes = trees.traced.count > 0 && sightings.contains(&None);
        let is_rough = trees.boxed.count + if needs_boxes { trees.traced.count } else { 0 } > self.small_world;
        self.cameras.aim(offset, is_rough, &sightings);

        let mut pass = Pass::new(wanted, &self.assets, &self.feedbacks, &self.cameras, is_rough);
        pass.now = now;
        self.passes_without_survey = if needs_boxes { self.passes_without_survey.saturating_add(1) } else { 0 };
        pass.expects_survey = self.passes_without_survey <= SURVEY_PATIENCE;
        let looked = self.placements.look(&self.assets, &self.cameras, is_rough, &mut pass);
        self.finish(pass);
        self.cameras.note_oldest_aim(looked.oldest_aim);
        self.is_stale = !looked.is_complete;
        if needs_boxes && !self.surveys.is_running() {
            self.surveys.note(Cause::Unseen);
        }
    }

    /// Adds all that is not from the spatial index.
    fn finish(&self, mut pass: Pass<'_>) {
        for (place, query) in self.cameras.sighted() {
            if let Some(sighting) = self.surveys.sighting(*place) {
                pass.add_sighting(sighting, query);
            }
        }
        if !self.cameras.sighted().is_empty() {
            for id in self.surveys.unseen() {
                self.placements.look_at_unseen(id, &self.cameras, &mut pass);
            }
        }
        for &(id, window, velocity) in self.windows.with_velocities() {
            pass.add_window(id, window, velocity);
        }
        pass.finish(&self.stated, &self.drawn);
    }

    /// What the last pass would have found if it had looked at every object by itself. It changes no later pass.
    pub fn look_closely(&self) -> Wanted {
        let mut wanted = Wanted::default();
        let mut pass = Pass::new(&mut wanted, &self.assets, &self.feedbacks, &self.cameras, false);
        self.placements.look_closely(&self.cameras, &mut pass);
        self.finish(pass);
        wanted
    }
}
