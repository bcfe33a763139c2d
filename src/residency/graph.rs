//! Dependencies, and the counts by which an entry knows how they stand without looking at them.
//!
//! Whatever changes an entry [touches](Residency::touch) it. [`Residency::refresh`] then works out what it has to tell
//! its dependants, and passes that up as far as it makes a difference.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::entry::{Body, Entry};
use super::{Command, Need, Residency, Standing, State};
use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::priority::Priority;

/// What an entry has told its dependants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    pending: bool,
    /// It has failed, and has nothing to show.
    failed: bool,
    /// It, or something below it, is on its way.
    pub busy: bool,
    /// It, or something below it, did not fit.
    pub refused: bool,
    pub standing: Standing,
}

/// How many of an entry's dependencies have said each thing that concerns it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    awaited: u32,
    failed: u32,
    busy: u32,
    refused: u32,
}

impl Counts {
    pub fn add(&mut self, child: Summary, need: Need, times: i32) {
        let add = |count: &mut u32, counts| *count = count.wrapping_add_signed(times * i32::from(counts));
        add(&mut self.awaited, child.pending && need >= Need::Awaited);
        add(&mut self.failed, child.failed && need == Need::Required);
        add(&mut self.busy, child.busy);
        add(&mut self.refused, child.refused);
    }
}

#[derive(Default)]
pub(super) struct Graph {
    /// By the dependency, and then the dependant.
    edges: BTreeMap<(EntryId, Option<EntryId>), Need>,
    touched: Vec<EntryId>,
}

impl Graph {
    pub fn dependants(&self, id: EntryId) -> impl Iterator<Item = (EntryId, Need)> {
        let edges = self.edges.range((id, None)..).take_while(move |((child, _), _)| *child == id);
        edges.filter_map(|(&(_, parent), &need)| Some((parent?, need)))
    }

    pub fn need(&self, parent: EntryId, child: EntryId) -> Option<Need> {
        self.edges.get(&(child, Some(parent))).copied()
    }
}

impl Residency {
    /// Makes `parent` hold `child` in the way that it is held itself. Fails with the entries that would hold each other,
    /// from `child` to `parent`.
    pub fn depend(&mut self, parent: EntryId, child: EntryId, need: Need) -> Result<(), Vec<EntryId>> {
        self.refresh();
        let known = self.graph.need(parent, child);
        if known.is_none() {
            self.path(child, parent).map_or(Ok(()), Err)?;
        }
        self.link(parent, child, known.map_or(need, |known| known.max(need)));
        self.hasten(child, self.entries[parent].priority);
        Ok(())
    }

    /// Adds an edge that makes no cycle, or changes its need.
    pub(super) fn link(&mut self, parent: EntryId, child: EntryId, need: Need) {
        let told = self.entries[child].told;
        match self.graph.edges.insert((child, Some(parent)), need) {
            Some(known) => self.entries[parent].counts.add(told, known, -1),
            None => {
                self.entries[parent].dependencies.push(child);
                self.importances.stale = true;
                self.add_hold(child, self.entries[parent].grip());
            }
        }
        self.entries[parent].counts.add(told, need, 1);
        self.touch(parent);
    }

    /// Those that hold it.
    pub fn dependants(&self, id: EntryId) -> impl Iterator<Item = EntryId> {
        self.graph.dependants(id).map(|(parent, _)| parent)
    }

    pub fn holds(&self, parent: EntryId, child: EntryId) -> bool {
        self.graph.need(parent, child).is_some()
    }

    /// Only entries that are on their way can lead to one that is, so the search leaves out all that has loaded.
    fn path(&self, from: EntryId, to: EntryId) -> Option<Vec<EntryId>> {
        if from != to && (self.entries[from].dependencies.is_empty() || self.graph.dependants(to).next().is_none()) {
            return None;
        }
        let (mut came_from, mut reached) = (HashMap::new(), vec![from]);
        while let Some(id) = reached.pop() {
            if id == to {
                let mut path: Vec<_> = std::iter::successors(Some(to), |id| came_from.get(id).copied()).collect();
                path.reverse();
                return Some(path);
            }
            for &child in self.entries[id].dependencies.iter().filter(|&&child| self.entries[child].told.busy) {
                came_from.entry(child).or_insert_with(|| {
                    reached.push(child);
                    id
                });
            }
        }
        None
    }

    /// Takes an edge out of the books. The caller takes it off the parent's list, and ends the hold.
    pub(super) fn unlink(&mut self, parent: EntryId, child: EntryId) {
        let (need, told) = (self.graph.edges.remove(&(child, Some(parent))), self.entries[child].told);
        self.importances.stale = true;
        self.entries[parent].counts.add(told, need.expect("it is a dependency"), -1);
        self.touch(parent);
    }

    pub(super) fn touch(&mut self, id: EntryId) {
        if !std::mem::replace(&mut self.entries[id].touched, true) {
            self.graph.touched.push(id);
        }
    }

    /// For an entry that may have another error than before, which no summary shows.
    pub(super) fn touch_with_dependants(&mut self, id: EntryId) {
        self.touch(id);
        for (parent, _) in self.graph.dependants(id).collect::<Vec<_>>() {
            self.touch(parent);
        }
    }

    /// Brings every summary up to date, and publishes the entries that have nothing more to wait for.
    pub fn refresh(&mut self) {
        while let Some(id) = self.graph.touched.pop() {
            if self.entries.get(id).is_none() {
                continue;
            }
            self.follow_dependencies(id);
            let summary = self.summary(id);
            let entry = &mut self.entries[id];
            let (told, priority) = (std::mem::replace(&mut entry.told, summary), entry.priority);
            entry.touched = false;
            self.take_stock(id);
            if !summary.busy && priority != Priority::Normal && !self.entries[id].needs_floor() {
                self.set_priority(id, Priority::Normal);
            }
            if told == summary {
                continue;
            }
            for (parent, need) in self.graph.dependants(id).collect::<Vec<_>>() {
                self.entries[parent].counts.add(told, need, -1);
                self.entries[parent].counts.add(summary, need, 1);
                self.touch(parent);
            }
            if told.standing != summary.standing {
                self.commands.push(Command::Changed(id));
            }
            self.review_idle(id);
        }
    }

    /// An entry whose required dependency has failed stays open, so that it appears if that is mended.
    fn follow_dependencies(&mut self, id: EntryId) {
        let entry = &self.entries[id];
        if !matches!(entry.body, Body::Assembling) {
            return;
        }
        if entry.counts.failed > 0 {
            let is_cause = |&&child: &&EntryId| {
                self.entries[child].told.failed && self.graph.need(id, child) == Some(Need::Required)
            };
            let cause = entry.dependencies.iter().filter(is_cause).find_map(|&child| self.entries[child].error.clone());
            let is_outdated = |own: &Error, cause: &Error| {
                own.transient().is_none()
                    && own.causes().nth(1).is_some_and(|old| old.key() == cause.key() && old != cause)
            };
            if let Some(cause) = cause.filter(|cause| entry.error.as_ref().is_none_or(|own| is_outdated(own, cause))) {
                self.fail(id, cause.for_dependant());
                self.touch_with_dependants(id);
            }
            return;
        }
        if self.entries[id].error.take().is_some() {
            self.commands.push(Command::Substitute { entry: id, failed: false });
        }
        if self.entries[id].counts.awaited == 0 {
            self.set_body(id, Body::Assembled { parts: [].into() });
            self.commands.push(Command::Assemble(id));
        }
    }

    pub(super) fn summary(&self, id: EntryId) -> Summary {
        let entry = &self.entries[id];
        let (pending, has_error) = (entry.is_pending(), entry.error.is_some());
        let busy = pending || entry.counts.busy > 0 || self.is_being_revised(id);
        let refused = entry.counts.refused > 0 || refusal(entry).is_some();
        let standing = match () {
            () if has_error && !pending && entry.successor.is_none() => Standing::Failed,
            () if busy => Standing::Loading,
            () if refused => Standing::Failed,
            () => Standing::Ready,
        };
        Summary { pending, failed: has_error && !pending && !entry.is_published(), busy, refused, standing }
    }

    /// The entry and all that it depends on, each once.
    pub fn family(&self, id: EntryId) -> Vec<EntryId> {
        self.reach(id, |_, _| true)
    }

    /// The same through the dependencies that `follows` accepts.
    pub(super) fn reach(&self, id: EntryId, follows: impl Fn(&Entry, EntryId) -> bool) -> Vec<EntryId> {
        let mut family: Vec<_> = self.entries.get(id).map(|_| id).into_iter().collect();
        let (mut seen, mut next) = (HashSet::new(), 0);
        while let Some(member) = family.get(next).map(|&member| &self.entries[member]) {
            family.extend(member.dependencies.iter().filter(|&&child| follows(member, child) && seen.insert(child)));
            next += 1;
        }
        family
    }

    /// `None` for an entry that is gone.
    pub fn standing(&mut self, id: EntryId) -> Option<Standing> {
        self.refresh();
        self.entries.get(id).map(|entry| entry.told.standing)
    }

    /// The same with the error.
    pub fn state(&mut self, id: EntryId) -> Option<State> {
        Some(match self.standing(id)? {
            Standing::Loading => State::Loading,
            Standing::Ready => State::Ready,
            Standing::Failed => State::Failed(self.failure(id).expect("it has failed")),
        })
    }

    fn failure(&self, id: EntryId) -> Option<Error> {
        let entry = &self.entries[id];
        entry.error.clone().filter(|_| entry.successor.is_none()).or_else(|| {
            let family = self.reach(id, |_, child| self.entries[child].told.refused);
            let refusals = family.into_iter().filter_map(|member| refusal(&self.entries[member]));
            refusals.max_by_key(|error| error.sufficient_limit()).map(|error| error.clone().of(&entry.key))
        })
    }
}

fn refusal(entry: &Entry) -> Option<&Error> {
    entry.error.as_ref().filter(|error| error.kind() == ErrorKind::OverBudget)
}
