//! Who holds which entry, and what state it is in.

use std::collections::HashSet;

use super::entry::{Body, Dependency, Entry, Ticket};
use super::{Command, Residency};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::units::MipLevel;

/// How much of an entry a holder needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interest {
    /// Every level.
    Whole,
    /// The levels that are in demand.
    Streamed,
}

/// Where a request stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It, or something that it depends on, is on its way.
    Loading,
    /// It is there: whole if it was loaded, with at least its tails if it is streamed. Parts of it may have failed
    /// and be drawn as fallbacks; [`Resources::failures`](crate::Resources::failures) lists those.
    Ready,
    /// It failed, or it does not fit in the budget with all its parts. A good version from before stays in use.
    Failed(Error),
}

impl Residency {
    /// Adds an entry that nobody holds yet, and queues it to be opened. `parent` is what brought it, if anything.
    pub fn create(&mut self, key: Key, parent: Option<EntryId>) -> EntryId {
        let ticket = parent.and_then(|parent| self.entries.get(parent)).map(|parent| parent.ticket);
        let ticket = ticket.unwrap_or_else(|| {
            self.last_ticket.0 += 1;
            self.last_ticket
        });
        let (dependencies, body) = (Vec::new(), Body::Queued);
        let entry = Entry { key, ticket, holds: 0, whole_holds: 0, dependencies, successor: None, error: None, body };
        let id = self.entries.insert(entry);
        *self.unopened.entry(ticket).or_default() += 1;
        self.to_open.push_back(id);
        self.changed = true;
        id
    }

    pub fn hold(&mut self, id: EntryId, interest: Interest) {
        self.entries[id].holds += 1;
        if interest == Interest::Whole {
            self.change_whole_holds(id, 1);
        }
    }

    /// Undoes one [`hold`](Self::hold). What nobody holds any more is removed.
    pub fn release(&mut self, id: EntryId, interest: Interest) {
        if interest == Interest::Whole {
            self.change_whole_holds(id, -1);
        }
        let mut released = vec![id];
        while let Some(id) = released.pop() {
            self.entries[id].holds -= 1;
            if self.entries[id].holds == 0 {
                released.extend(self.remove(id).into_iter().map(|dependency| dependency.entry));
            }
        }
    }

    /// Makes `parent`, which is being opened, hold `child` in the way that it is held itself.
    pub fn depend(&mut self, parent: EntryId, child: EntryId, required: bool) {
        self.entries[parent].dependencies.push(Dependency { entry: child, required });
        self.hold(child, if self.entries[parent].is_whole() { Interest::Whole } else { Interest::Streamed });
    }

    fn change_whole_holds(&mut self, id: EntryId, change: i32) {
        let mut reached = vec![id];
        while let Some(id) = reached.pop() {
            let entry = &mut self.entries[id];
            let was_whole = entry.is_whole();
            entry.whole_holds = entry.whole_holds.saturating_add_signed(change);
            if entry.is_whole() != was_whole {
                reached.extend(entry.dependencies.iter().map(|dependency| dependency.entry));
                self.interest_changed(id);
            }
        }
    }

    pub(super) fn remove(&mut self, id: EntryId) -> Vec<Dependency> {
        self.cancel_fill(id);
        let entry = self.entries.remove(id).expect("a held entry exists");
        self.commands.push(Command::Remove(id));
        match entry.body {
            Body::Queued => self.count_opened(entry.ticket),
            Body::Opening => {
                self.opens_in_flight -= 1;
                self.count_opened(entry.ticket);
            }
            Body::Texture(texture) => {
                texture.tail.into_iter().chain(texture.detail).for_each(|chain| self.retire(chain.version));
            }
            Body::Mesh(mesh) => mesh.resident.into_iter().for_each(|version| self.retire(version)),
            Body::Room(room) => room.granted.into_iter().for_each(|version| self.retire(version)),
            Body::Unreadable | Body::Assembling { .. } | Body::Assembled { .. } => {}
        }
        self.survey.stale = true;
        self.changed = true;
        entry.dependencies
    }

    pub fn start_opens(&mut self) {
        while self.opens_in_flight < self.policy.max_opens
            && let Some(id) = self.to_open.pop_front()
        {
            if self.start_open(id) {
                self.commands.push(Command::Open(id));
            }
        }
    }

    /// Counts a queued entry as being opened. The caller of this opens it, ahead of the queue.
    pub fn start_open(&mut self, id: EntryId) -> bool {
        let Some(Entry { body: body @ Body::Queued, .. }) = self.entries.get_mut(id) else { return false };
        *body = Body::Opening;
        self.opens_in_flight += 1;
        true
    }

    pub(super) fn count_opened(&mut self, ticket: Ticket) {
        let count = self.unopened.get_mut(&ticket).expect("an unopened entry is counted");
        *count -= 1;
        if *count == 0 {
            self.unopened.remove(&ticket);
        }
    }

    /// Whether the size of all that was asked for up to `ticket` is known.
    pub(super) fn all_open_through(&self, ticket: Ticket) -> bool {
        self.unopened.first_key_value().is_none_or(|(&first, _)| first > ticket)
    }

    /// Publishes the entries whose required dependencies have all loaded or failed, and the revisions that are ready.
    pub fn assemble(&mut self) {
        // One that is published may be what another, earlier in the list, was waiting for.
        while self.assemble_some() {}
        self.succeed(false);
    }

    /// Returns whether any entry has left the list.
    fn assemble_some(&mut self) -> bool {
        let mut assembling = std::mem::take(&mut self.assembling);
        let before = assembling.len();
        assembling.retain(|&id| {
            let Some(Entry { body: Body::Assembling { settled }, dependencies, .. }) = self.entries.get(id) else {
                return false;
            };
            let awaited = |dependency: &Dependency| dependency.required && self.entries[dependency.entry].is_pending();
            let next = dependencies[*settled..].iter().position(awaited).map(|more| settled + more);
            if let Some(settled) = next {
                self.entries[id].body = Body::Assembling { settled };
            } else {
                self.finish_assembly(id);
            }
            next.is_some()
        });
        self.assembling = assembling;
        self.assembling.len() < before
    }

    /// Publishes an entry that depends on nothing, if it has no GPU memory to wait for.
    pub fn assemble_now(&mut self, id: EntryId) {
        if matches!(self.entries[id].body, Body::Assembling { .. }) {
            self.finish_assembly(id);
        }
    }

    fn finish_assembly(&mut self, id: EntryId) {
        self.entries[id].body = Body::Assembled { parts: [].into() };
        self.commands.push(Command::Assemble(id));
        self.changed = true;
    }

    /// The entry and all that it depends on, each once.
    pub fn family(&self, id: EntryId) -> Vec<EntryId> {
        let mut family: Vec<_> = self.entries.get(id).map(|_| id).into_iter().collect();
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            let dependencies = self.entries[member].dependencies.iter().map(|dependency| dependency.entry);
            family.extend(dependencies.filter(|&entry| seen.insert(entry)));
            next += 1;
        }
        family
    }

    /// `None` for an entry that is gone.
    pub fn state(&self, id: EntryId) -> Option<State> {
        let entry = self.entries.get(id)?;
        if let Some(error) = entry.error.clone().filter(|_| !entry.is_pending() && entry.successor.is_none()) {
            return Some(State::Failed(error));
        }
        let family = self.family(id);
        if family.iter().any(|&member| self.entries[member].is_pending() || self.is_being_revised(member)) {
            return Some(State::Loading);
        }
        let refusals = family.iter().filter_map(|&member| self.entries[member].error.as_ref());
        let refusal =
            refusals.filter(|error| error.kind() == ErrorKind::OverBudget).max_by_key(|e| e.sufficient_limit());
        Some(refusal.map_or(State::Ready, |error| State::Failed(error.clone().of(&entry.key))))
    }

    pub fn key(&self, id: EntryId) -> Option<&Key> {
        self.entries.get(id).map(|entry| &entry.key)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.entries.iter().filter_map(|(_, entry)| entry.error.as_ref())
    }

    /// The finest level of a texture that some view needs now.
    pub fn demanded_level(&self, id: EntryId) -> Option<MipLevel> {
        self.entries.get(id)?.texture()?.want.finest_visible()
    }
}
