//! Gives an entry new content under the same handle.
//!
//! The new content is loaded as an entry of its own, the *successor*, which no handle names and which gets the same
//! demand. When it is as good as the old, or as good as the budget allows, the two trade places. Where the old is
//! leased, it lives on in the successor's entry.

use super::entry::{Body, Entry, FloorState, Ladder};
use super::{Command, Eviction, Interest, Need, Origin, Residency};
use crate::error::ErrorKind;
use crate::identity::EntryId;
use crate::units::Bytes;

impl Residency {
    /// Queues a successor to be opened, in place of any that the entry has.
    pub fn revise(&mut self, id: EntryId) -> EntryId {
        self.drop_successor(id);
        let successor = self.create(self.entries[id].key.clone(), self.entries[id].kind, Origin::Made);
        self.entries_changed();
        self.depend(id, successor, Need::Optional).expect("a new entry holds nothing");
        self.entries[id].successor = Some(successor);
        self.revised.insert(id);
        self.touch(id);
        successor
    }

    /// Holds the present revision of an entry and of all that it depends on, and returns those entries.
    pub fn lease(&mut self, id: EntryId) -> Vec<EntryId> {
        let family = self.reach(id, |parent, child| parent.successor != Some(child));
        family.iter().for_each(|&member| self.add_lease(member));
        family
    }

    fn add_lease(&mut self, id: EntryId) {
        self.entries[id].leases += 1;
        self.hold(id, Interest::Streamed);
    }

    pub fn end_lease(&mut self, id: EntryId) {
        self.entries[id].leases -= 1;
        self.release(id, Interest::Streamed);
    }

    /// Whether the entry has a successor that is on its way.
    pub fn is_being_revised(&self, id: EntryId) -> bool {
        self.entries.get(id).and_then(|entry| entry.successor).is_some_and(|it| self.entries[it].error.is_none())
    }

    /// Whether its successor is one that the host has made.
    pub fn is_being_updated(&self, id: EntryId) -> bool {
        self.entries.get(id).and_then(|entry| entry.successor).is_some_and(|it| self.entries[it].batch.is_none())
    }

    pub fn drop_successor(&mut self, id: EntryId) {
        if let Some(successor) = self.entries[id].successor.take() {
            self.drop_dependencies(id, |child| child == successor, Eviction::Released);
        }
    }

    /// Whether some pinned memory is a successor's, and will soon have replaced other memory.
    pub(super) fn some_successor_overlaps(&self) -> bool {
        let successors =
            self.revised.iter().filter_map(|&id| self.entries.get(id).filter(|old| can_be_replaced(old))?.successor);
        successors.map(|id| &self.entries[id]).any(|entry| {
            // A batch may be waiting for the very floor that would wait for it.
            entry.is_filling()
                || (entry.batch.is_none() && entry.error.is_none() && entry.is_published() && !entry.is_pending())
        })
    }

    /// Lets the successors that are ready take over. `solved` says that the targets are those of the present state.
    pub(super) fn succeed(&mut self, solved: bool) {
        self.review_batches(solved);
        let mut revised = std::mem::take(&mut self.revised);
        revised.retain(|&id| {
            let Some(successor) = self.entries.get(id).and_then(|entry| entry.successor) else { return false };
            let (old, new) = (&self.entries[id], &self.entries[successor]);
            match new.error.clone() {
                _ if !can_be_replaced(old) || new.batch.is_some() => {}
                // One that was refused stays, for a larger budget.
                Some(error) if error.kind() == ErrorKind::OverBudget && !matches!(new.body, Body::Unreadable) => {}
                Some(error) => {
                    self.drop_successor(id);
                    self.entries[id].error = Some(error);
                    self.touch(id);
                }
                None if can_take_over(new, old, solved) => self.take_over(id, successor),
                None => {}
            }
            self.entries.get(id).is_some_and(|entry| entry.successor.is_some())
        });
        self.revised = revised;
    }

    pub(super) fn take_over(&mut self, id: EntryId, successor: EntryId) {
        self.cancel_fill(id);
        let leases = if self.entries[id].is_published() { std::mem::take(&mut self.entries[id].leases) } else { 0 };
        let [new, old] = [successor, id].map(|id| {
            self.floors.line.remove(id);
            let entry = &mut self.entries[id];
            (std::mem::replace(&mut entry.body, Body::Unreadable), entry.host_bytes)
        });
        let listed = |body: &Body| matches!(body, Body::Ladder(ladder) if ladder.listed);
        let (was_listed, successor_was_listed) = (listed(&old.0), listed(&new.0));
        self.commands.push(Command::Supersede { entry: id, successor, leased: leases > 0 });
        self.take_body(id, new, was_listed);
        self.take_body(successor, old, successor_was_listed);
        // After an update it is no longer what its file has, so it must not wait in the cache for a request for that.
        let is_reload = self.entries[successor].batch.take().is_some();
        self.entries[id].from_file = is_reload;
        self.entries_changed();
        self.republish(id);
        if leases > 0 {
            (0..leases).for_each(|_| self.add_lease(successor));
            self.republish(successor);
        }
        self.drop_successor(id);
        (0..leases).for_each(|_| self.release_for_good(id, Interest::Streamed));
        if !is_reload {
            self.leave_cache(id, Eviction::Released);
        }
    }

    /// `listed` says whether the entry is in the list of streamed ladders.
    fn take_body(&mut self, id: EntryId, (body, host_bytes): (Body, Bytes), listed: bool) {
        let entry = &mut self.entries[id];
        (entry.body, entry.host_bytes, entry.error) = (body, host_bytes, None);
        entry.floor_mut().into_iter().for_each(|floor| *floor = FloorState::Settled);
        match entry.ladder_mut() {
            Some(ladder) => ladder.listed = listed,
            None if listed => self.streamed.retain(|&other| other != id),
            None => {}
        }
    }

    fn republish(&mut self, id: EntryId) {
        let entry = &self.entries[id];
        let version = entry.ladder().and_then(Ladder::published).map(|chain| chain.version);
        match version.or(entry.mesh().and_then(|mesh| mesh.resident)) {
            Some(version) => self.publish(id, version),
            None => self.commands.push(Command::Assemble(id)),
        }
        self.interest_changed(id);
    }
}

pub(super) fn can_be_replaced(old: &Entry) -> bool {
    !matches!(old.body, Body::Reserved | Body::Queued | Body::Opening | Body::Parked)
}

pub(super) fn can_take_over(new: &Entry, old: &Entry, solved: bool) -> bool {
    let Some(ladder) = new.ladder() else { return new.is_published() };
    let Some(chain) = ladder.published().filter(|_| ladder.fill.is_none() && !new.is_pending()) else { return false };
    let detail = |ladder: &Ladder| Some(-ladder.shape.footprint_of(ladder.published()?.top));
    detail(ladder) >= old.ladder().and_then(detail)
        || (solved && !(ladder.listed && ladder.target.finer_than(chain.top)))
}
