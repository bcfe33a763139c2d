//! What is left when the device is gone.

use super::entry::Body;
use super::{Command, Eviction, Pools, Residency};
use crate::error::Error;
use crate::identity::EntryId;
use crate::priority::Priority;

pub(crate) struct Loss {
    /// They are loading, until each is [reopened](Residency::reopen), opened by the caller, or [given up](Residency::give_up).
    pub entries: Vec<EntryId>,
    /// Those that were being loaded again.
    pub interrupted: Vec<EntryId>,
}

impl Residency {
    /// Takes every texture and mesh out of new frames, and the `values` that hold objects of the device. The caller then
    /// ends each fill, and calls [`forget_device`](Self::forget_device). What the host was granted stays granted.
    pub fn lose_device(&mut self, values: &[EntryId]) -> Loss {
        self.survey_closely();
        self.has_device = false;
        let interrupted = self.interrupt_all();
        for &id in values {
            let rooms: Vec<_> = self.entries.get(id).iter().flat_map(|entry| entry.dependencies.clone()).collect();
            let rooms: Vec<_> =
                rooms.into_iter().filter(|&it| matches!(self.entries[it].body, Body::Room(_))).collect();
            (!rooms.is_empty()).then(|| self.drop_dependencies(id, |it| rooms.contains(&it), Eviction::Released));
        }
        let own = self.entries.iter().filter(|(_, entry)| entry.ladder().is_some() || entry.mesh().is_some());
        let mut entries: Vec<_> = own.map(|(id, _)| id).collect();
        let is_open = |&&id: &&EntryId| {
            self.entries.get(id).is_some_and(|it| matches!(it.body, Body::Assembling | Body::Assembled { .. }))
        };
        entries.extend(values.iter().filter(is_open));
        for &id in &entries {
            self.cancel_fill(id);
            let entry = &mut self.entries[id];
            let is_seen = entry.ladder().is_none_or(|ladder| ladder.want.finest_visible().is_some());
            let body = std::mem::replace(&mut entry.body, Body::Unreadable);
            entry.error = None;
            self.commands.push(Command::Withdraw(id));
            self.retire_body(body);
            self.set_body(id, Body::Reserved);
            if is_seen && self.entries[id].users > 0 {
                self.set_priority(id, self.entries[id].priority.max(Priority::High));
            }
        }
        self.streamed.clear();
        self.solver = Default::default();
        self.world_changed();
        Loss { entries, interrupted }
    }

    /// Lets go of all that was retired, without a fence: nothing of it will be destroyed, only dropped.
    pub fn forget_device(&mut self) {
        let fence = self.retirement.fence_everything();
        self.completed(fence);
    }

    pub fn take_device(&mut self, pools: Pools) {
        (self.has_device, self.policy.pools, self.changed) = (true, pools, true);
        self.lift_cap();
    }

    pub fn has_device(&self) -> bool {
        self.has_device
    }

    /// Queues an entry that was lost, or was being opened for the old device.
    pub fn reopen(&mut self, id: EntryId) {
        if self.entries.get(id).is_some_and(|entry| matches!(entry.body, Body::Reserved | Body::Opening)) {
            self.set_body(id, Body::Queued);
        }
    }

    /// Fails one that cannot be had again.
    pub fn give_up(&mut self, id: EntryId, error: Error) {
        if self.is_reserved(id) {
            self.set_body(id, Body::Unreadable);
            self.fail(id, error);
        }
    }

    /// Whether some loader is at work, or will be.
    pub fn is_opening(&self) -> bool {
        self.schedule.opens_in_flight > 0 || self.schedule.to_open.len() > 0 || self.idle.some_are_parked()
    }
}
