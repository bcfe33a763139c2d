//! The door of the state machine: requests and events go in, and commands come out.
//!
//! Behind it, each call goes to the parts that it concerns, and then they are [brought into step](Residency::settle).

mod actions;
mod events;
mod inspect;
mod step;

use std::sync::{Arc, OnceLock};

use glam::DMat4;

pub use self::inspect::{Depths, Facts, Inspect};
use crate::admission::{Admission, Compaction};
use crate::budget::{Budget, Charge};
use crate::changes::Changes;
use crate::coverage::Coverage;
use crate::demand::{PlacementId, PrefetchId, Scene, Shading, View, Wanted};
use crate::driver_limit::DriverLimit;
use crate::error::Result;
use crate::identity::{EntryId, Key};
use crate::lifetime::VersionId;
use crate::parking::Parking;
use crate::policy::Policy;
use crate::protocol::{Action, Command, Event};
use crate::registry::{Origin, Registry};
use crate::revisions::Revisions;
use crate::storage::Storages;
use crate::streaming::Streaming;
use crate::texture_sizes::TextureSizes;
use crate::units::{FrameId, Submission};

/// Every decision: what is in GPU memory, what comes next, and what goes.
pub struct Residency {
    pub(crate) registry: Registry,
    pub(crate) storages: Storages,
    pub(crate) scene: Scene,
    pub(crate) streaming: Streaming,
    texture_sizes: TextureSizes,
    admission: Admission,
    compaction: Compaction,
    revisions: Revisions,
    parking: Parking,
    driver_limit: DriverLimit,
    /// What the last demand pass has found.
    pub(crate) wanted: Wanted,
    /// What a closer pass finds, and the coverage of the frame. Each is worked out when it is first asked for.
    wanted_closely: OnceLock<Wanted>,
    coverage: OnceLock<[Coverage; 2]>,
    pub(crate) changes: Changes,
    pub(crate) policy: Policy,
    /// Without one, nothing is opened or uploaded.
    has_device: bool,
    expects_releases: bool,
    /// The last plan could not start all that it meant to.
    is_held_up: bool,
}

impl Residency {
    pub fn apply(&mut self, action: Action) {
        self.and_settle(|this| this.carry_out(action));
    }

    pub fn handle(&mut self, event: Event) {
        self.and_settle(|this| this.react_to(event));
    }

    /// Adds an entry that nobody holds yet, and queues it to be opened. `kind` numbers its type.
    pub fn create(&mut self, key: Key, kind: usize, origin: Origin) -> EntryId {
        self.and_settle(|this| this.registry.create(key, kind, origin))
    }

    /// `shading` is for a mesh; a model knows its own.
    pub fn place(&mut self, subject: EntryId, shading: Option<Arc<Shading>>, transform: DMat4) -> PlacementId {
        self.scene.place(subject, shading, transform)
    }

    pub fn prefetch_view(&mut self, view: View) -> PrefetchId {
        self.scene.edit_cameras(|cameras| cameras.prefetch(view))
    }

    /// A version that is destroyed once the live frames, and all that has been submitted, are done.
    pub fn retire_foreign(&mut self, charge: Option<Charge>) -> VersionId {
        self.storages.memory.lifetimes.retire_foreign(charge)
    }

    /// Fails if the limits are too low for what cannot be evicted.
    pub fn set_budget(&mut self, budget: Budget) -> Result<()> {
        self.and_settle(|this| this.change_budget(budget))
    }

    /// Replaces the views and the stated demand with those of a new frame.
    pub fn look(&mut self, views: &[View]) {
        self.scene.look(views, self.registry.now());
    }

    /// Decides what to start and what to give up.
    pub fn plan(&mut self) {
        self.and_settle(Self::decide);
        self.begin_survey();
    }

    /// They must be carried out in order.
    pub fn take_commands(&mut self, into: &mut Vec<Command>) {
        self.hand_over_commands(into);
    }

    /// Ends a step. Returns a fence that the caller must set behind all that has been submitted, if one is needed.
    pub fn take_fence(&mut self) -> Option<Submission> {
        self.storages.memory.lifetimes.take_fence()
    }

    /// Begins a frame that sees what has been published so far.
    pub fn begin_frame(&mut self) -> FrameId {
        self.scene.note_swap();
        self.storages.memory.lifetimes.begin_frame()
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// For every other question. None of them changes a decision.
    pub fn inspect(&self) -> Inspect<'_> {
        Inspect(self)
    }
}
