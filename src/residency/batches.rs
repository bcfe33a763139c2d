//! Revisions that appear in one frame, or not at all.
//!
//! An entry that is loaded again gets a successor in a *batch*, and so does each part that this asks for. A successor that
//! turns out the same as its entry is given no memory, and changes nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::revisions::{can_be_replaced, can_take_over};
use super::{Command, Eviction, Need, Residency};
use crate::error::Error;
use crate::identity::EntryId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BatchId(u64);

/// How a successor compares with its entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Likeness {
    #[default]
    Different,
    Same,
    /// It has read the same bytes, but was told by another what to make of them.
    SameIfParentIs,
}

#[derive(Clone, Copy)]
struct Member {
    entry: EntryId,
    successor: EntryId,
    /// The entry that it is a part of.
    parent: Option<EntryId>,
}

#[derive(Default)]
pub(super) struct Batches {
    /// A part comes after its parent.
    all: BTreeMap<BatchId, Vec<Member>>,
    last: u64,
}

impl Residency {
    pub fn begin_batch(&mut self) -> BatchId {
        self.batches.last += 1;
        BatchId(self.batches.last)
    }

    /// Queues a successor to be opened, unless the entry has one.
    pub fn reload(&mut self, id: EntryId, batch: BatchId) -> Option<EntryId> {
        self.join(id, batch, None)
    }

    /// The same for a part that `asker` has asked for, if that is a successor in a batch.
    pub fn reload_part(&mut self, id: EntryId, asker: EntryId) -> Option<EntryId> {
        let (batch, parent) = self.entries[asker].batch?;
        self.join(id, batch, Some(parent))
    }

    fn join(&mut self, entry: EntryId, batch: BatchId, parent: Option<EntryId>) -> Option<EntryId> {
        if self.entries.get(entry)?.successor.is_some() || self.closed {
            return None;
        }
        let successor = self.revise(entry);
        self.entries[successor].batch = Some((batch, entry));
        self.batches.all.entry(batch).or_default().push(Member { entry, successor, parent });
        Some(successor)
    }

    /// The entry that this one is loaded again for.
    pub fn predecessor(&self, successor: EntryId) -> Option<EntryId> {
        self.entries.get(successor)?.batch.map(|(_, entry)| entry)
    }

    /// Call before the successor is opened. A texture or mesh that is the same is opened as a plain entry.
    pub fn set_likeness(&mut self, successor: EntryId, likeness: Likeness) {
        self.entries[successor].likeness = likeness;
    }

    fn is_current(&self, member: &Member) -> bool {
        self.entries.get(member.entry).is_some_and(|entry| entry.successor == Some(member.successor))
    }

    /// The entries that are being loaded again, without their parts.
    pub fn reloading(&self) -> impl Iterator<Item = EntryId> {
        self.batches.all.values().flatten().filter(|it| it.parent.is_none() && self.is_current(it)).map(|it| it.entry)
    }

    /// Ends the batch that the entry is in, and returns what that was [reloading](Self::reloading).
    pub fn interrupt(&mut self, id: EntryId) -> Vec<EntryId> {
        let batch = self.entries.get(id).and_then(|entry| self.entries[entry.successor?].batch);
        let members = batch.and_then(|(batch, _)| self.batches.all.remove(&batch)).unwrap_or_default();
        self.disband(&members)
    }

    pub(super) fn interrupt_all(&mut self) -> Vec<EntryId> {
        std::mem::take(&mut self.batches.all).values().flat_map(|members| self.disband(members)).collect()
    }

    fn disband(&mut self, members: &[Member]) -> Vec<EntryId> {
        let roots = members.iter().filter(|it| it.parent.is_none() && self.is_current(it)).map(|it| it.entry).collect();
        for member in members {
            self.is_current(member).then(|| self.drop_successor(member.entry));
        }
        roots
    }

    pub(super) fn review_batches(&mut self, solved: bool) {
        for (batch, mut members) in std::mem::take(&mut self.batches.all) {
            self.review(&mut members, solved);
            members.retain(|member| self.is_current(member));
            self.batches.all.extend((!members.is_empty()).then_some((batch, members)));
        }
    }

    fn review(&mut self, members: &mut Vec<Member>, solved: bool) {
        // One that has nothing to show cannot be seen in mixed revisions, and the others may require it.
        let is_empty = |this: &Self, member: &Member| !this.entries[member.entry].is_published();
        for member in members.iter().rev() {
            if self.is_current(member) && is_empty(self, member) && self.is_open(member) {
                match self.fault(member) {
                    Some(error) => self.abandon(&[*member], vec![(member.entry, error)]),
                    None if self.is_ready(member, solved) => self.commit(&[*member]),
                    None => {}
                }
                self.refresh();
            }
        }
        members.retain(|member| self.is_current(member));
        if members.iter().any(|member| is_empty(self, member) || !self.is_open(member)) {
            return;
        }
        let mut faults: Vec<_> = members.iter().filter_map(|it| Some((*it, self.fault(it)?))).collect();
        let successors: HashSet<_> = members.iter().flat_map(|it| [it.successor, it.entry]).collect();
        // A file that was deleted, say, and that the new revisions do without.
        let is_left_behind = |(member, _): &mut (Member, Error)| {
            let mut dependants = self.graph.dependants(member.entry).map(|(id, _)| id).peekable();
            dependants.peek().is_some()
                && dependants.all(|id| successors.contains(&id) && self.entries[id].batch.is_none())
        };
        for (member, error) in faults.extract_if(.., is_left_behind).collect::<Vec<_>>() {
            self.abandon(&[member], vec![(member.entry, error)]);
        }
        members.retain(|member| self.is_current(member));
        if !faults.is_empty() {
            let parents: HashMap<_, _> = members.iter().filter_map(|it| Some((it.entry, it.parent?))).collect();
            let root = |id| std::iter::successors(Some(id), |id| parents.get(id).copied()).last().unwrap_or(id);
            self.abandon(members, faults.into_iter().map(|(member, error)| (root(member.entry), error)).collect());
        } else if members.iter().all(|member| self.is_ready(member, solved)) {
            self.commit(members);
        }
    }

    fn is_open(&self, member: &Member) -> bool {
        can_be_replaced(&self.entries[member.entry]) && can_be_replaced(&self.entries[member.successor])
    }

    /// Its own, or that of a part which it has and the good revision has not.
    fn fault(&self, &Member { entry, successor, .. }: &Member) -> Option<Error> {
        let is_new_part = |&&child: &&EntryId| {
            self.graph.need(successor, child) >= Some(Need::Awaited) && self.graph.need(entry, child).is_none()
        };
        let new = &self.entries[successor];
        let parts = new.dependencies.iter().filter(|_| self.entries[entry].is_published()).filter(is_new_part);
        let failed = parts.map(|&part| &self.entries[part]).filter(|part| !part.is_published());
        new.error.clone().or_else(|| failed.filter_map(|part| part.error.clone()).next())
    }

    /// What it needs and the old did not must be there as well, or that would be drawn as a fallback.
    fn is_ready(&self, member: &Member, solved: bool) -> bool {
        let (old, new) = (&self.entries[member.entry], &self.entries[member.successor]);
        let is_there = |&id: &EntryId| !self.entries[id].is_pending();
        can_take_over(new, old, solved) && (!old.is_published() || self.family(member.successor).iter().all(is_there))
    }

    fn abandon(&mut self, members: &[Member], errors: Vec<(EntryId, Error)>) {
        let current = members.iter().filter(|member| self.is_current(member));
        let is_own = |parent: &super::entry::Entry, child| parent.batch.is_some() && self.entries[child].holds == 1;
        let tried = current.clone().flat_map(|member| self.reach(member.successor, is_own)).collect();
        let entries = current.map(|member| member.entry).chain(errors.iter().map(|(id, _)| *id)).collect();
        self.commands.push(Command::Abandon { entries, tried });
        let roots = self.disband(members);
        // An outage that they had failed by is over, and another file holds them back.
        for id in roots {
            if self.error(id).is_some_and(|error| error.transient().is_some()) && errors.iter().all(|it| it.0 != id) {
                self.retry(id, false);
            }
        }
        for (id, error) in errors {
            if let Some(entry) = self.entries.get_mut(id) {
                let error = error.with_transient_of_root();
                self.commands.extend(error.transient().map(|_| Command::Heal(id)));
                entry.error = Some(error.of(&entry.key));
                self.touch_with_dependants(id);
            }
        }
    }

    fn commit(&mut self, members: &[Member]) {
        let mut changed = HashSet::new();
        for member in members {
            let is_same = match self.entries[member.successor].likeness {
                Likeness::SameIfParentIs => member.parent.is_some_and(|parent| !changed.contains(&parent)),
                likeness => likeness == Likeness::Same,
            };
            changed.extend((!is_same).then_some(member.entry));
        }
        // What is assembled from its parts comes after them, and changes with them.
        let has_memory =
            |it: &&Member| self.entries[it.successor].ladder().is_some() || self.entries[it.successor].mesh().is_some();
        let (first, last): (Vec<&Member>, Vec<_>) = members.iter().rev().partition(has_memory);
        for member in first.into_iter().chain(last) {
            if !self.is_current(member) {
                continue;
            }
            let &Member { entry, successor, .. } = member;
            let waits_for =
                |child: &EntryId| changed.contains(child) && self.graph.need(successor, *child) >= Some(Need::Awaited);
            if changed.contains(&entry) || self.entries[successor].dependencies.iter().any(waits_for) {
                changed.insert(entry);
                self.trade_dependencies(entry, successor);
                self.take_over(entry, successor);
            } else {
                self.commands.push(Command::Adopt { entry, successor });
                self.drop_successor(entry);
                self.retry(entry, false);
            }
        }
    }

    fn trade_dependencies(&mut self, entry: EntryId, successor: EntryId) {
        let new: HashSet<_> = self.entries[successor].dependencies.iter().copied().collect();
        for child in self.entries[successor].dependencies.clone() {
            self.link(entry, child, self.graph.need(successor, child).expect("it is a dependency"));
        }
        self.drop_dependencies(entry, |child| child != successor && !new.contains(&child), Eviction::Released);
        self.drop_dependencies(successor, |_| true, Eviction::Released);
    }
}
