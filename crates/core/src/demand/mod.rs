//! Which levels the views need now, and which they will need soon.
//!
//! A [`Scene`] has what the host has placed and how it looks at that. A *demand pass* turns it into a value, [`Wanted`]. Nothing
//! here knows what is resident.

mod assets;
mod cameras;
mod culling;
mod feedback;
mod frustum;
mod motion;
mod outline;
mod pass;
mod placements;
mod reach;
mod scale;
mod tree;
mod view;
mod want;
mod wanted;

use std::time::Duration;

use glam::{DMat4, DVec3};

pub use self::assets::Sampling;
pub(crate) use self::assets::{Assets, Description, Form};
pub use self::cameras::PrefetchId;
pub(crate) use self::cameras::{Audience, Cameras, Eye};
pub(crate) use self::feedback::Feedbacks;
pub use self::feedback::{BINS, FeedbackId, Reading};
pub(crate) use self::motion::Latency;
use self::pass::Pass;
pub(crate) use self::placements::Placements;
pub use self::placements::{Part, PlacementId};
pub use self::scale::{LevelScale, Metric};
pub use self::view::{CountsInto, View};
#[cfg(feature = "replay")]
pub(crate) use self::view::{Lens, Pose};
#[cfg(feature = "replay")]
pub(crate) use self::want::Detail;
pub use self::want::{Demand, Want};
pub(crate) use self::wanted::{VisibleSurface, Wanted};
use crate::identity::EntryId;
use crate::policy::Policy;

pub(crate) struct Scene {
    assets: Assets,
    placements: Placements,
    cameras: Cameras,
    feedbacks: Feedbacks,
    /// Stated since the last frame began.
    stated_next: Vec<(EntryId, Demand)>,
    /// Stated for the current frame.
    stated: Vec<(EntryId, Demand)>,
    small_world: usize,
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
            stated_next: Vec::new(),
            stated: Vec::new(),
            small_world: policy.small_world,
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

    #[cfg(feature = "replay")]
    pub fn stated(&self) -> &[(EntryId, Demand)] {
        &self.stated
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// With `None` the entry is gone.
    pub fn describe(&mut self, id: EntryId, description: Option<Description>) {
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
        if !edit(&mut self.assets) {
            return;
        }
        self.is_stale = true;
        if let Some(tail) = tail {
            self.placements.note_tail(tail, self.assets.tail_footprint(id));
        }
        if self.placements.note_asset(id, &self.assets, !form.is_same(self.assets.form(id))) {
            self.feedbacks.note_move();
        }
    }

    /// `textures` are for a mesh; a model knows its own.
    pub fn place(&mut self, subject: EntryId, textures: Vec<EntryId>, transform: DMat4) -> PlacementId {
        self.note_move();
        self.placements.add(subject, textures, transform, &self.assets)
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
        self.note_move();
    }

    fn note_move(&mut self) {
        self.feedbacks.note_move();
        self.is_stale = true;
    }

    /// It costs the same however much is placed.
    pub fn shift(&mut self, by: DVec3) {
        self.placements.shift(by);
        self.edit_cameras(|cameras| cameras.shift(by));
    }

    pub fn edit_cameras<R>(&mut self, edit: impl FnOnce(&mut Cameras) -> R) -> R {
        self.is_stale = true;
        edit(&mut self.cameras)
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

    /// `edit` returns whether demand may differ now.
    pub fn edit_feedbacks(&mut self, edit: impl FnOnce(&mut Feedbacks) -> bool) {
        self.is_stale |= edit(&mut self.feedbacks);
    }

    /// Adds to the demand of the next frame.
    pub fn state(&mut self, id: EntryId, demand: Demand) {
        self.stated_next.push((id, demand));
    }

    /// Replaces the views and the stated demand with those of a new frame.
    pub fn look(&mut self, views: &[View], now: Duration) {
        let has_moved = self.cameras.look(views, now);
        self.is_stale |= self.feedbacks.begin_frame(views, has_moved) || has_moved || self.stated_next != self.stated;
        std::mem::swap(&mut self.stated, &mut self.stated_next);
        self.stated_next.clear();
    }

    /// Call when a frame begins that sees all that has been published.
    pub fn note_swap(&mut self) {
        for id in self.assets.take_arrivals() {
            self.placements.note_tail(f32::INFINITY, self.assets.tail_footprint(id));
            self.placements.note_asset(id, &self.assets, false);
        }
    }

    /// Works `wanted` out again, if anything that it rests on has changed. In a large world, what is far is seen by the
    /// cluster, and some of what is near may stay as it was seen until its turn. `placed` hears of each placement that has changed.
    pub fn update(&mut self, wanted: &mut Wanted, placed: impl FnMut(PlacementId)) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        self.placements.update(&self.assets, placed);
        let is_rough = self.placements.tree().count > self.small_world;
        self.cameras.aim(self.placements.offset(), is_rough);
        let mut pass = Pass::new(wanted, &self.assets, &self.feedbacks, &self.cameras, is_rough);
        let looked = self.placements.look(&self.assets, &self.cameras, is_rough, &mut pass);
        pass.finish(&self.stated);
        self.cameras.note_oldest_aim(looked.oldest_aim);
        self.is_stale = !looked.is_complete;
    }

    /// What the last pass would have found if it had looked at every object by itself. It changes no later pass.
    pub fn look_closely(&self) -> Wanted {
        let mut wanted = Wanted::default();
        let mut pass = Pass::new(&mut wanted, &self.assets, &self.feedbacks, &self.cameras, false);
        self.placements.look_closely(&self.cameras, &mut pass);
        pass.finish(&self.stated);
        wanted
    }
}
