//! Which part each request goes to.

use super::Residency;
use crate::budget::{Budget, Domain};
use crate::changes::Change;
use crate::error::{Error, ErrorKind, Result};
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::protocol::Action;
use crate::registry::{Eviction, Status};
use crate::storage::ChargeStorage;
use crate::units::Bytes;

impl Residency {
    pub(super) fn carry_out(&mut self, action: Action) {
        let Self { registry, storages, scene, .. } = self;
        match action {
            Action::Hold(id, interest) => registry.hold(id, interest),
            Action::Release(id, interest) => registry.release(id, interest),
            Action::ReleaseForGood(id, interest) => registry.release_for_good(id, interest),
            Action::Depend { parent, child, need } => {
                registry.link(parent, child, registry.need(parent, child).map_or(need, |known| known.max(need)));
                storages.settle(registry);
                registry.raise(child, registry[parent].priority);
            }
            Action::Lease(id) => registry.add_lease(id),
            Action::EndLease(id) => registry.end_lease(id),
            Action::ExpectReleases(expects) => {
                if std::mem::replace(&mut self.expects_releases, expects) != expects {
                    registry.announce();
                }
            }
            Action::ExpectHostMemory => self.parking.expect_memory(storages),
            Action::Prefetch(id, interest) => registry.prefetch(id, interest),
            Action::Pin(id) => registry.pin(id),
            Action::Unpin(id) => registry.unpin(id),
            Action::Unload(id) => registry.leave_cache(id, Eviction::Unloaded),
            Action::Trim(size) => registry.trim_cache(size),
            Action::EvictDetail(id) if storages.optional_bytes(id) > Bytes::ZERO => storages.evict(registry, id),
            Action::EvictDetail(_) => {}
            Action::DropSpareDetail => {
                self.streaming.drop_spare(registry.now());
                registry.announce();
            }
            Action::SetMaxTextureSize(Some(id), _) if !registry.contains(id) => {}
            Action::SetMaxTextureSize(id, side) => {
                self.texture_sizes.set(id, side);
                registry.announce();
            }

            Action::Raise(id, priority) => registry.raise(id, priority),
            Action::SetDeadline(id, time) => registry.set_deadline(id, time),
            Action::StartOpens if self.has_device => registry.start_opens(),
            Action::UploadNow(id) if self.has_device => self.admission.admit_now(registry, storages, id),
            Action::StartOpens | Action::UploadNow(_) => {}
            Action::Reserve(id) => registry.set_status(id, Status::Reserved),
            Action::OpenNow(id) => registry.set_status(id, Status::Opening),
            Action::Grant(id, charge) => {
                storages.edit(registry, id, |storage, effects| storage.start_missing(false, charge, effects));
            }
            Action::Retry { entry, reopen } => storages.retry(registry, entry, reopen),
            Action::Reopen(id) => {
                if registry.get(id).is_some_and(|entry| matches!(entry.status, Status::Reserved | Status::Opening)) {
                    registry.set_status(id, Status::Queued);
                }
            }
            Action::GiveUp(id, error) if registry.is_reserved(id) => registry.give_up(id, error),
            Action::GiveUp(..) => {}
            Action::Revise(id, reason) => {
                if let Some(revision) = self.revisions.begin(registry, id, reason) {
                    let priority = registry[id].priority;
                    storages.settle(registry);
                    registry.raise(revision, priority);
                }
            }
            Action::InterruptReload(id) => self.revisions.interrupt(registry, id),
            Action::Commit => self.revisions.review(registry, storages, false),

            Action::Move(id, transform) => scene.move_placement(id, transform),
            Action::Pose(id, change) => scene.pose(id, change),
            Action::Unplace(id) => {
                scene.unplace(id);
                self.changes.note(Change::Placement(id));
            }
            Action::ExpectAt(id, corners) => scene.expect_at(id, corners),
            Action::ShiftWorld(by) => scene.shift(by),
            Action::Demand(id, demand) => scene.state(id, demand),
            Action::DemandWindow(id, window) => scene.state_window(id, window),
            Action::SetDrawn(id, is_drawn) => scene.set_drawn(id, is_drawn),
            Action::SetImportance(id, importance) => {
                self.streaming.importances.set(id, importance.filter(|_| registry.contains(id)));
                registry.announce();
            }
            Action::SetLead(leads) => scene.edit_cameras(|cameras| cameras.set_lead(leads)),
            Action::SetListener(position) => scene.set_listener(position, registry.now()),
            Action::EndViewPrefetch(id) => scene.edit_cameras(|cameras| cameras.end_prefetch(id)),
            Action::SetFeedbackRows(id, row, textures) => {
                scene.claim(&textures);
                scene.edit_feedbacks(|feedbacks| {
                    feedbacks.set_rows(id, row, textures, |texture| registry.contains(texture));
                    true
                });
                self.changes.note(Change::FeedbackRows(id, row));
            }
            Action::SetFeedbackTiles(id, row, texture) => {
                scene.claim(&[texture]);
                scene.edit_feedbacks(|feedbacks| {
                    feedbacks.set_tile_rows(id, row, texture);
                    true
                });
            }
            Action::RemoveFeedback(id) => scene.edit_feedbacks(|feedbacks| feedbacks.remove(id)),

            Action::RetireStaging(charge) => {
                let version = storages.memory.lifetimes.add(Some(charge));
                storages.memory.lifetimes.retire(version);
            }
            Action::ShowToLiveFrames(version) => storages.memory.lifetimes.show_to_live_frames(version),
            Action::AddArenas(sizes, charges) => registry.send(storages.memory.arenas.order(sizes, charges)),
            Action::LoseDevice(values) => self.lose_device(&values),
            Action::ForgetDevice => {
                storages.memory.arenas.destroy_unused(registry.commands());
                storages.memory.lifetimes.complete_everything();
                self.destroy_unused(usize::MAX);
            }
            Action::TakeDevice(pools) => {
                self.has_device = true;
                storages.memory.arenas.pools = pools;
                self.driver_limit.lift(registry, storages);
                registry.announce();
            }
            Action::Close => self.close(),
        }
    }

    pub(super) fn change_budget(&mut self, budget: Budget) -> Result<()> {
        let Self { registry, storages, .. } = self;
        while let Some(excess) = storages.required_bytes().excess(&budget) {
            if !storages.evict_idle(registry, excess.bytes - excess.limit) {
                let sufficient = excess.bytes.printable_ceiling();
                let cause = format!(
                    "a {} of {} is too small for the geometry, tails and whole textures in use; {sufficient} would do",
                    excess.name, excess.limit
                );
                return Err(Error::over_budget(cause, sufficient));
            }
        }
        self.driver_limit.set_budget(budget, registry, storages);
        if storages.memory.ledger.usage().domain(Domain::Decoded).total() > budget.limit(Domain::Decoded) {
            self.parking.evict_idle(registry, storages);
        }
        self.admission.reconsider_refused(registry, storages);
        Ok(())
    }

    /// What the host was granted stays granted, unless one of the `values` had asked for it.
    fn lose_device(&mut self, values: &[EntryId]) {
        self.has_device = false;
        self.storages.memory.arenas.cancel_order();
        self.revisions.interrupt_reloads(&mut self.registry);
        let is_charge = |id| self.storages.get_as::<ChargeStorage>(id).is_some();
        for &id in values {
            if self.registry.contains(id) {
                self.registry.drop_dependencies(id, is_charge);
            }
        }
        self.settle();
        let own = self.storages.ids().filter(|&id| self.storages.get_as::<ChargeStorage>(id).is_none());
        let is_open = |&&id: &&EntryId| {
            self.registry.get(id).is_some_and(|entry| matches!(entry.status, Status::Assembling | Status::Assembled))
        };
        let is_seen = |id| self.storages.streamed(id).is_none() || self.inspect().demanded_level(id).is_some();
        let lost: Vec<_> = own.chain(values.iter().filter(is_open).copied()).map(|id| (id, is_seen(id))).collect();
        for (id, is_seen) in lost {
            self.storages.remove(&mut self.registry, id);
            self.registry.withdraw(id);
            if is_seen && self.registry[id].is_used() {
                self.registry.set_priority(id, self.registry[id].priority.max(Priority::High));
            }
        }
        self.streaming.forget();
    }

    fn close(&mut self) {
        let Self { registry, storages, .. } = self;
        registry.close();
        self.revisions.interrupt_reloads(registry);
        registry.unpin_all();
        storages.settle(registry);
        registry.trim_cache(None);
        storages.settle(registry);
        for id in registry.iter().map(|(id, _)| id).collect::<Vec<_>>() {
            storages.edit(registry, id, |storage, effects| storage.cancel_uploads(effects));
            storages.queue.remove(id);
            if registry[id].is_pending() && !registry[id].is_published() {
                storages.remove(registry, id);
                registry.give_up(id, Error::new(ErrorKind::Cancelled, "the manager was shut down"));
            }
        }
    }
}
