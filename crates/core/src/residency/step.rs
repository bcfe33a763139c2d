//! How the parts are kept in step, and the order in which a plan asks them.

use super::Residency;
use crate::admission::{Admission, Compaction, Outlook};
use crate::budget::Ledger;
use crate::changes::{Change, Changes};
use crate::demand::{Description, Scene, Wanted};
use crate::driver_limit::DriverLimit;
use crate::identity::EntryId;
use crate::importance::Importance;
use crate::parking::Parking;
use crate::policy::Policy;
use crate::protocol::Command;
use crate::registry::{Registry, Status};
use crate::revisions::Revisions;
use crate::storage::Storages;
use crate::streaming::Streaming;

impl Residency {
    pub fn new(ledger: Ledger, policy: Policy) -> Self {
        Self {
            registry: Registry::new(&policy),
            scene: Scene::new(&policy),
            streaming: Streaming::new(&policy),
            texture_sizes: Default::default(),
            admission: Admission::default(),
            compaction: Compaction::default(),
            revisions: Revisions::default(),
            parking: Parking::default(),
            driver_limit: DriverLimit::new(ledger.budget()),
            storages: Storages::new(ledger, &policy),
            wanted: Wanted::default(),
            wanted_closely: Default::default(),
            coverage: Default::default(),
            changes: Changes::default(),
            policy,
            has_device: true,
            expects_releases: false,
            is_held_up: false,
        }
    }

    pub(super) fn and_settle<R>(&mut self, change: impl FnOnce(&mut Self) -> R) -> R {
        let result = change(self);
        self.settle();
        result
    }

    /// Lets the storages react to the registry, and tells the other parts of each entry that has changed.
    pub(super) fn settle(&mut self) {
        self.storages.settle(&mut self.registry);
        for pair in self.revisions.take_swapped() {
            self.scene.swap_forms(pair);
        }
        while let Some(id) = self.registry.take_changed() {
            self.scene.describe(id, self.description(id));
            self.changes.note(Change::Entry(id));
            self.coverage.take();
            if self.storages.streamed(id).is_some() {
                self.streaming.list(id);
            } else if !self.registry.contains(id) {
                self.streaming.importances.set(id, None);
                self.texture_sizes.set(Some(id), None);
            }
            // The floor of an importance holds only while the entry is in use.
            if self.streaming.importances.get(id).footprint().is_some() {
                self.registry.announce();
            }
        }
    }

    fn description(&self, id: EntryId) -> Option<Description> {
        let entry = self.registry.get(id)?;
        let streamed = self.storages.streamed(id);
        let is_reloading =
            entry.next_revision.is_some_and(|it| self.revisions.reloaded_entry(&self.registry, it).is_some());
        let reloads_to = streamed.filter(|_| is_reloading).and_then(|storage| {
            let level = storage.detail().resident.filter(|level| level.finer_than(storage.scale().tail))?;
            Some(storage.scale().footprint_of(level))
        });
        Some(Description {
            scale: streamed.map(|storage| storage.scale().clone()),
            tiling: self.storages.tiles(id).map(|tiles| *tiles.tiling()),
            is_fixed: streamed.is_none() && self.storages.get(id).is_some() && entry.error.is_none(),
            is_open: entry.has_been_opened() && entry.status != Status::Unreadable,
            is_published: entry.is_published(),
            next_revision: entry.next_revision,
            reloads_to,
        })
    }

    /// How much a step does of the work that can be spread over several.
    pub(super) fn work_per_step(&self) -> usize {
        self.policy.work_per_step * if self.inspect().is_short_of_room() { Policy::HURRY } else { 1 }
    }

    pub(super) fn decide(&mut self) {
        if self.driver_limit.raise_if_due(&mut self.registry, &self.storages) {
            self.admission.reconsider_refused(&mut self.registry, &mut self.storages);
        }
        if !self.registry.has_news() && !self.scene.is_stale() {
            return;
        }
        self.settle();
        self.registry.tidy_cache();
        if self.has_device && !self.registry.is_closed() {
            self.registry.start_opens();
        }
        self.texture_sizes.spread(&mut self.registry, &mut self.storages, self.scene.assets());
        self.settle();
        self.registry.take_news();
        self.work_out_demand();
        self.coverage.take();
        if !self.has_device || self.registry.is_closed() {
            self.storages.memory.arenas.destroy_unused(self.registry.commands());
            self.is_held_up = false;
            return;
        }
        self.is_held_up = !self.share_memory();
        // The range of a mesh that has gone is free only when it is destroyed.
        let expects_room = self.storages.memory.arenas.some_are_leaving() && self.inspect().is_short_of_room();
        self.is_held_up |= expects_room || !self.parking.is_empty();
    }

    pub(super) fn begin_survey(&mut self) {
        if let Some(survey) = self.scene.begin_survey(self.registry.now()) {
            self.registry.send(Command::Survey(Box::new(survey)));
            self.changes.note(Change::SurveyStart);
        }
    }

    fn work_out_demand(&mut self) {
        for id in self.streaming.importances.spread(&self.registry, Importance::or_more) {
            if self.storages.streamed(id).is_some() {
                self.streaming.list(id);
                self.changes.note(Change::Entry(id));
            }
        }
        if self.scene.is_stale() {
            self.wanted_closely.take();
            self.scene.update(&mut self.wanted, self.registry.now(), |id| self.changes.note(Change::Placement(id)));
        }
    }

    /// First the required sets, then detail. Returns whether all of it is under way.
    fn share_memory(&mut self) -> bool {
        if self.storages.memory.arenas.is_ordering() {
            return false;
        }
        let moves = self.work_per_step();
        let Self { registry, storages, streaming, revisions, .. } = self;
        let expects_room = |registry: &Registry, storages: &Storages| {
            self.expects_releases
                || streaming.some_required_set_overlaps(registry, storages)
                || revisions.some_overlap(registry, storages)
        };
        let outlook = Outlook {
            wanted: streaming.wanted_bytes(),
            driver_limit: self.driver_limit.get(),
            expects_room: &expects_room,
        };
        let mut claims = self.admission.admit(registry, storages, &outlook);
        self.compaction.step(registry, storages, &mut claims, moves);
        if storages.memory.arenas.is_ordering() {
            return false;
        }
        storages.memory.arenas.destroy_unused(registry.commands());
        storages.settle(registry);
        let is_streaming = streaming.plan(registry, storages, &self.wanted, claims, self.scene.take_cut());
        let is_under_way =
            is_streaming && !claims.is_waiting && storages.queue.len() == 0 && !storages.is_over_a_limit();
        storages.settle(registry);
        revisions.review(registry, storages, true);
        is_under_way
    }

    pub(super) fn hand_over_commands(&mut self, into: &mut Vec<Command>) {
        if self.registry.commands().iter().any(|command| matches!(command, Command::Publish(..))) {
            self.scene.edit_feedbacks(|feedbacks| {
                feedbacks.note_new_picture();
                false
            });
        }
        self.registry.take_commands(into);
    }
}
