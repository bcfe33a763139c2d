//! Who holds which entry, and how entries go when nobody does.

use super::entry::{Entry, Interest, Origin};
use super::{Eviction, Need, Note, Registry};
use crate::identity::EntryId;
use crate::protocol::Command;

/// How a holder holds. An entry holds its dependencies as it is held itself.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub is_whole: bool,
    pub is_use: bool,
}

impl Hold {
    pub fn of_user(interest: Interest) -> Self {
        Self { is_whole: interest == Interest::Whole, is_use: true }
    }

    pub fn of_dependant(entry: &Entry) -> Self {
        Self { is_whole: entry.is_whole(), is_use: entry.is_used() }
    }
}

impl Registry {
    pub(crate) fn hold(&mut self, id: EntryId, interest: Interest) {
        self.add_hold(id, Hold::of_user(interest));
    }

    /// What nobody uses any more goes to the cache, or is removed.
    pub(crate) fn release(&mut self, id: EntryId, interest: Interest) {
        self.offer_to_cache(id, interest);
        self.end_hold(id, Hold::of_user(interest), Eviction::Released);
    }

    /// What nobody uses any more is removed.
    pub(crate) fn release_for_good(&mut self, id: EntryId, interest: Interest) {
        self.end_hold(id, Hold::of_user(interest), Eviction::Unloaded);
    }

    pub(crate) fn add_lease(&mut self, id: EntryId) {
        self.entries[id].leases += 1;
        self.hold(id, Interest::Streamed);
    }

    pub(crate) fn end_lease(&mut self, id: EntryId) {
        self.entries[id].leases -= 1;
        self.release(id, Interest::Streamed);
    }

    pub(super) fn add_hold(&mut self, id: EntryId, hold: Hold) {
        self.entries[id].holds += 1;
        for revived in self.count_hold(id, hold, 1) {
            self.leave_cache(revived, Eviction::Released);
        }
    }

    pub(super) fn end_hold(&mut self, id: EntryId, hold: Hold, reason: Eviction) {
        self.count_hold(id, hold, -1);
        let mut next = Some(id);
        let mut released = Vec::new();
        while let Some(id) = next {
            self.entries[id].holds -= 1;
            if self[id].holds == 0 {
                for child in std::mem::take(&mut self.entries[id].dependencies) {
                    self.unlink(id, child);
                    released.push(child);
                }
                self.remove(id, reason);
            }
            next = released.pop();
        }
    }

    /// Passes a change down, as far as it changes how entries are held. Returns the idle ones that have come into use.
    fn count_hold(&mut self, id: EntryId, hold: Hold, change: i32) -> Vec<EntryId> {
        let mut next = Some((id, hold));
        let mut reached = Vec::new();
        let mut revived = Vec::new();
        while let Some((id, hold)) = next {
            let entry = &mut self.entries[id];
            let before = Hold::of_dependant(entry);
            entry.whole_holds = entry.whole_holds.wrapping_add_signed(change * i32::from(hold.is_whole));
            entry.users = entry.users.wrapping_add_signed(change * i32::from(hold.is_use));
            let flipped =
                Hold { is_whole: before.is_whole != entry.is_whole(), is_use: before.is_use != entry.is_used() };
            if flipped.is_whole || flipped.is_use {
                reached.extend(entry.dependencies.iter().map(|&child| (child, flipped)));
                self.touch(id);
            }
            if flipped.is_use && change > 0 && self.is_idle(id) {
                revived.push(id);
            }
            if flipped.is_whole {
                self.notes.push_back(Note::Interest(id));
                self.has_news = true;
            }
            next = reached.pop();
        }
        revived
    }

    pub(crate) fn drop_dependencies(&mut self, id: EntryId, goes: impl Fn(EntryId) -> bool) {
        let dropped: Vec<_> = self.entries[id].dependencies.extract_if(.., |&mut child| goes(child)).collect();
        for child in dropped {
            self.unlink(id, child);
            self.end_hold(child, Hold::of_dependant(&self[id]), Eviction::Released);
        }
    }

    fn remove(&mut self, id: EntryId, reason: Eviction) {
        let entry = self.entries.take(id).expect("a held entry exists");
        self.schedule.leave(id, &entry);
        self.totals.remove(&entry);
        let reason = if reason == Eviction::Released && entry.is_busy() { Eviction::Cancelled } else { reason };
        self.commands.push(Command::Remove(id, reason));
        self.notes.push_back(Note::Removed(id));
        self.changed.push(id);
        self.has_news = true;
    }

    /// Queues an entry for new content, in place of any pending revision. No handle names it, and `id` holds it.
    pub(crate) fn add_revision(&mut self, id: EntryId) -> EntryId {
        self.drop_revision(id);
        let revision = self.create(self[id].key.clone(), self[id].kind, Origin::Made);
        self.link(id, revision, Need::Optional);
        self.entries[id].next_revision = Some(revision);
        revision
    }

    pub(crate) fn drop_revision(&mut self, id: EntryId) {
        if let Some(revision) = self.entries[id].next_revision.take() {
            self.drop_dependencies(id, |child| child == revision);
        }
    }

    /// Gives an entry what its pending revision was opened as, and that the old content with its leases. Returns their
    /// number, each of which still has a hold on `id` to release.
    pub(crate) fn swap_with_revision(&mut self, id: EntryId, from_file: bool) -> u32 {
        let revision = self[id].next_revision.expect("it has one");
        let [old, new] = self.entries.pair_mut([id, revision]);
        let leases = if old.is_published() { std::mem::take(&mut old.leases) } else { 0 };
        std::mem::swap(&mut old.status, &mut new.status);
        std::mem::swap(&mut old.host_bytes, &mut new.host_bytes);
        old.error = None;
        new.error = None;
        old.from_file = from_file;
        self.commands.push(Command::Supersede { entry: id, revision, leased: leases > 0 });
        self.touch(id);
        self.touch(revision);
        self.has_news = true;
        leases
    }
}
