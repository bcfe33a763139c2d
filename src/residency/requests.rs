//! Who holds which entry, and how entries come and go.

use super::entry::{Body, Entry, FloorState, Grip};
use super::{Change, Command, Eviction, Residency};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::priority::Priority;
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

/// A [`State`] without its error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    #[default]
    Loading,
    Ready,
    Failed,
}

/// Why there is an entry.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// The host makes it, and so it cannot be had again.
    Made,
    Request(Priority),
    Dependency(EntryId),
}

impl Residency {
    /// Adds an entry that nobody holds yet, and queues it to be opened. `kind` numbers its type.
    pub fn create(&mut self, key: Key, kind: usize, origin: Origin) -> EntryId {
        self.schedule.last_ticket.0 += 1;
        let (ticket, priority) = match origin {
            Origin::Made => (self.schedule.last_ticket, Priority::Normal),
            Origin::Request(priority) => (self.schedule.last_ticket, priority),
            Origin::Dependency(parent) => (self.entries[parent].ticket, self.entries[parent].priority),
        };
        let from_file = !matches!(origin, Origin::Made);
        let id = self.entries.insert(Entry { from_file, priority, ..Entry::new(key, kind, ticket) });
        self.stock.count(kind, 1);
        let waiting = self.schedule.to_open.len();
        if matches!(origin, Origin::Request(_)) && waiting >= self.policy.max_queued {
            self.fail(
                id,
                Error::new(ErrorKind::QueueFull, format!("{waiting} requests are waiting, which is the limit")),
            );
        } else {
            self.set_body(id, Body::Queued);
        }
        id
    }

    /// Takes a new entry out of the queue, until the host has its content.
    pub fn reserve(&mut self, id: EntryId) {
        self.set_body(id, Body::Reserved);
    }

    pub fn is_reserved(&self, id: EntryId) -> bool {
        self.entries.get(id).is_some_and(|entry| matches!(entry.body, Body::Reserved))
    }

    pub fn roll_back(&mut self, id: EntryId) {
        self.give_up(id, Error::new(ErrorKind::Cancelled, "it was reserved, and never published"));
    }

    pub fn hold(&mut self, id: EntryId, interest: Interest) {
        self.add_hold(id, Grip::of_user(interest));
    }

    /// Undoes one [`hold`](Self::hold). What nobody uses any more goes to the cache, or is removed.
    pub fn release(&mut self, id: EntryId, interest: Interest) {
        self.offer_to_cache(id, interest);
        self.end_hold(id, Grip::of_user(interest), Eviction::Released);
    }

    /// The same past the cache.
    pub fn release_for_good(&mut self, id: EntryId, interest: Interest) {
        self.end_hold(id, Grip::of_user(interest), Eviction::Unloaded);
    }

    pub(super) fn add_hold(&mut self, id: EntryId, grip: Grip) {
        self.entries[id].holds += 1;
        self.change_grip(id, grip, 1).into_iter().for_each(|revived| self.leave_cache(revived, Eviction::Released));
    }

    pub(super) fn end_hold(&mut self, id: EntryId, grip: Grip, reason: Eviction) {
        self.change_grip(id, grip, -1);
        let mut released = vec![id];
        while let Some(id) = released.pop() {
            self.entries[id].holds -= 1;
            if self.entries[id].holds == 0 {
                let dependencies = std::mem::take(&mut self.entries[id].dependencies);
                dependencies.iter().for_each(|&child| self.unlink(id, child));
                released.extend(dependencies);
                self.remove(id, reason);
            }
        }
    }

    /// Passes the change of a grip down, as far as it changes how entries are held. Returns the idle ones that have come
    /// into use.
    fn change_grip(&mut self, id: EntryId, grip: Grip, change: i32) -> Vec<EntryId> {
        let (mut reached, mut revived) = (vec![(id, grip)], Vec::new());
        while let Some((id, grip)) = reached.pop() {
            let entry = &mut self.entries[id];
            let before = entry.grip();
            entry.whole_holds = entry.whole_holds.wrapping_add_signed(change * i32::from(grip.whole));
            entry.users = entry.users.wrapping_add_signed(change * i32::from(grip.used));
            let flipped = Grip { whole: before.whole != entry.grip().whole, used: before.used != entry.grip().used };
            if flipped.whole || flipped.used {
                reached.extend(entry.dependencies.iter().map(|&child| (child, flipped)));
            }
            if flipped.used {
                revived.extend(Some(id).filter(|&id| change > 0 && self.idle.contains(id)));
                self.changed |= self.importances.some_are_set();
                self.touch(id);
            }
            if flipped.whole {
                self.interest_changed(id);
            }
        }
        revived
    }

    pub(super) fn drop_dependencies(&mut self, id: EntryId, goes: impl Fn(EntryId) -> bool, reason: Eviction) {
        let dropped: Vec<_> = self.entries[id].dependencies.extract_if(.., |&mut child| goes(child)).collect();
        for child in dropped {
            self.unlink(id, child);
            self.end_hold(child, self.entries[id].grip(), reason);
        }
    }

    fn remove(&mut self, id: EntryId, reason: Eviction) {
        self.cancel_fill(id);
        self.leave_schedule(id);
        let entry = self.entries.take(id).expect("a held entry exists");
        self.stock.remove(&entry);
        self.importances.remove(id);
        self.note(Change::Entry(id));
        let reason = if reason == Eviction::Released && entry.told.busy { Eviction::Cancelled } else { reason };
        self.commands.push(Command::Remove(id, reason));
        self.retire_body(entry.body);
        self.entries_changed();
        self.changed = true;
    }

    pub(super) fn retire_body(&mut self, body: Body) {
        match body {
            Body::Ladder(ladder) => {
                ladder.tail.into_iter().chain(ladder.detail).for_each(|chain| self.retire(chain.version));
            }
            Body::Mesh(mesh) => mesh.resident.into_iter().for_each(|version| self.retire(version)),
            Body::Room(room) => room.granted.into_iter().for_each(|version| self.retire(version)),
            _ => {}
        }
    }

    /// Tries again what has failed of this entry. With `reopen`, one that has nothing to show starts from its file.
    pub fn retry(&mut self, id: EntryId, reopen: bool) {
        let entry = &mut self.entries[id];
        let (is_published, floor) = (entry.is_published(), entry.floor_mut().copied());
        match floor {
            _ if entry.error.is_none() || self.closed => return,
            Some(FloorState::Refused) => return self.reconsider_floor(id),
            // That ends with the failure of its dependency.
            _ if matches!(entry.body, Body::Assembling) => return,
            _ if reopen && !is_published && !entry.is_filling() && entry.successor.is_none() => {
                self.streamed.retain(|&other| other != id);
                self.set_body(id, Body::Queued);
            }
            None if !is_published => return,
            _ => entry.ladder_mut().into_iter().for_each(|ladder| ladder.finest_sound = MipLevel::FINEST),
        }
        self.entries[id].error = None;
        if !is_published {
            self.commands.push(Command::Substitute { entry: id, failed: false });
        }
        self.interest_changed(id);
    }

    /// Ends all work for good, and lets go of what only the manager holds.
    pub fn close(&mut self) {
        self.closed = true;
        self.interrupt_all();
        self.unpin_all();
        self.trim_idle(None);
        let ids: Vec<_> = self.entries.iter().map(|(id, _)| id).collect();
        for id in ids {
            self.cancel_fill(id);
            self.floors.line.remove(id);
            if self.entries[id].is_pending() && !self.entries[id].is_published() {
                self.streamed.retain(|&other| other != id);
                self.set_body(id, Body::Unreadable);
                self.fail(id, Error::new(ErrorKind::Cancelled, "the manager was shut down"));
            }
        }
    }

    pub fn key(&self, id: EntryId) -> Option<&Key> {
        self.entries.get(id).map(|entry| &entry.key)
    }

    pub fn priority(&self, id: EntryId) -> Priority {
        self.entries.get(id).map_or(Priority::Normal, |entry| entry.priority)
    }

    /// Those of the entries that are in use.
    pub fn errors(&self) -> impl Iterator<Item = (EntryId, &Error)> {
        let used = self.entries.iter().filter(|(_, entry)| entry.users > 0);
        used.filter_map(|(id, entry)| Some((id, entry.error.as_ref()?)))
    }

    pub fn error(&self, id: EntryId) -> Option<&Error> {
        self.entries.get(id)?.error.as_ref()
    }

    /// Whether something other than the cache holds it.
    pub fn is_used(&self, id: EntryId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.users > 0)
    }

    pub fn kind(&self, id: EntryId) -> usize {
        self.entries[id].kind
    }

    pub fn has_levels(&self, id: EntryId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.ladder().is_some())
    }

    /// The finest level of a ladder that some view needs now.
    pub fn demanded_level(&mut self, id: EntryId) -> Option<MipLevel> {
        self.survey_closely();
        self.entries.get(id)?.ladder()?.want.finest_visible()
    }
}
