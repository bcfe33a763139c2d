//! Files that change, devices that are lost, and drivers that run out of memory.

use std::collections::BTreeSet;

use super::content::File;
use super::run::{Opened, Run};
use super::witness::Situation;
use crate::error::Error;
use crate::identity::EntryId;
use crate::*;

impl Run {
    /// A model may come back with other dependencies.
    pub fn reload(&mut self) {
        let ids = (0..3).filter_map(|_| self.any_entry()).collect();
        self.reload_together(ids);
    }

    pub fn reload_together(&mut self, ids: BTreeSet<EntryId>) {
        for &id in &ids {
            self.residency.apply(Action::InterruptReload(id));
        }
        self.execute();
        let mut with = None;
        self.batches.push(Vec::new());
        for id in ids.into_iter().filter(|&id| self.can_reload(id)).collect::<Vec<_>>() {
            let file = self.entries[&id];
            if let File::Model(children) = &mut self.files[file]
                && self.rng.bool()
            {
                let at = self.rng.usize(..children.len());
                children[at].0 = self.rng.usize(..file);
            }
            if let Some(revision) = self.revise_for(id, Reason::Reload { with }) {
                with = Some(revision);
                self.add_revision(id, revision, self.batches.len() - 1);
            }
        }
    }

    /// `None` if it gets no new revision.
    pub fn revise_for(&mut self, id: EntryId, reason: Reason) -> Option<EntryId> {
        let before = self.residency.registry()[id].next_revision;
        self.residency.apply(Action::Revise(id, reason));
        self.residency.registry()[id].next_revision.filter(|&revision| Some(revision) != before)
    }

    fn can_reload(&self, id: EntryId) -> bool {
        self.residency.registry.get(id).is_some_and(|entry| entry.from_file)
            && !matches!(self.files[self.entries[&id]], File::Leaf(Shape::Charge(..)))
    }

    fn add_revision(&mut self, id: EntryId, revision: EntryId, batch: usize) {
        self.entries.insert(revision, self.entries[&id]);
        self.revisions.insert(revision);
        self.batches[batch].push((id, revision, self.residency.registry[id].is_published()));
    }

    pub fn maybe_reload_part(&mut self, id: EntryId, asker: EntryId) {
        let batch = self.batches.iter().position(|members| members.iter().any(|member| member.1 == asker));
        let is_part =
            self.can_reload(id) && !matches!(self.files[self.entries[&id]], File::Model(_)) && self.rng.bool();
        if let Some(batch) = batch.filter(|_| is_part)
            && let Some(revision) = self.revise_for(id, Reason::PartOf(asker))
        {
            self.add_revision(id, revision, batch);
        }
    }

    /// What a revision is opened as, if that is not its file.
    pub fn surprise(&mut self, revision: EntryId) -> Option<Opened> {
        let old = self.residency.inspect().reloaded_entry(revision)?;
        let is_model = matches!(self.files[self.entries[&old]], File::Model(_));
        match self.rng.u8(..8) {
            0 => Some(Err(Error::invalid("it is half written"))),
            1 | 2 if self.residency.registry[old].is_published() => {
                self.residency.handle(Event::Compared(revision, Comparison::Same));
                (!is_model).then_some(Ok(None))
            }
            _ => None,
        }
    }

    /// When one of a batch that had something to show has been replaced, none of the others may be left behind.
    pub fn check_coherence(&mut self, replaced: &[EntryId], abandoned: &[EntryId]) {
        for members in &self.batches {
            let count =
                members.iter().filter(|(_, revision, was_shown)| *was_shown && replaced.contains(revision)).count();
            self.seen.note(Situation::JointReload, count > 1);
            let waits = members.iter().any(|member| self.residency.inspect().reloaded_entry(member.1).is_some());
            assert!(count == 0 || !waits, "a batch was published in part");
        }
        self.seen.note(Situation::FailedReload, !abandoned.is_empty());
        self.held_back.extend(abandoned);
    }

    pub fn lose_device(&mut self) {
        self.seen.note(Situation::DeviceLoss, true);
        let models = self.entries.iter().filter(|&(_, &file)| matches!(self.files[file], File::Model(_)));
        let values: Vec<_> = models.map(|(&id, _)| id).filter(|_| self.rng.u8(..4) == 0).collect();
        for arena in self.ordered.drain(..) {
            self.witness.arenas.remove(&arena);
        }
        self.residency.apply(Action::LoseDevice(values));
        self.execute();
        // Nothing of the old device completes, and nobody waits for it.
        self.witness.forget_device();
        self.completions.clear();
        for (&version, allocation) in self.witness.allocations.iter_mut().filter(|(_, it)| it.job_running) {
            allocation.job_running = false;
            self.residency.handle(Event::Ended(version, Outcome::Cancelled));
        }
        self.residency.apply(Action::ForgetDevice);
        self.execute();
        let is_hosts = self.witness.allocations.values().all(|allocation| allocation.contents.is_none());
        assert!(is_hosts && self.witness.arenas.is_empty(), "something of the old device is left");
        self.has_lost_a_device = true;
    }

    pub fn take_device(&mut self) {
        if self.residency.inspect().has_device() {
            return;
        }
        self.lose_device();
        self.residency.apply(Action::TakeDevice(self.residency.policy.pools));
        for id in std::mem::take(&mut self.lost) {
            if self.one_in(8) {
                self.residency.apply(Action::GiveUp(id, Error::invalid("no copy was kept")));
            } else if self.residency.registry().is_reserved(id) {
                self.residency.apply(Action::Reopen(id));
            }
        }
        self.execute();
    }

    pub fn starve_or_feed(&mut self) {
        self.is_starved = self.one_in(3);
    }
}
