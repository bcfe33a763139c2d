//! Dependencies, and the counts by which an entry knows how they stand without looking at them.
//!
//! Whatever changes an entry [touches](Registry::touch) it. [`Registry::refresh_next`] then works out what it has to tell
//! its dependants, and passes that up as far as it makes a difference.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Registry;
use super::entry::{Entry, State, StateKind, Status};
use super::holds::Hold;
use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::protocol::Command;

/// What a dependant needs of a dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It may arrive later, or fail.
    Optional,
    /// It has loaded or failed before the dependant is published.
    Awaited,
    /// It has loaded by then, or the dependant fails too.
    Required,
}

/// What an entry tells its dependants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    is_pending: bool,
    /// It has failed, and has nothing to show.
    has_failed: bool,
    /// It, or something below it, is on its way.
    pub is_busy: bool,
    /// It, or something below it, did not fit.
    pub is_refused: bool,
    pub state: StateKind,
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
    fn add(&mut self, child: Summary, need: Need, times: i32) {
        let add = |count: &mut u32, counts| *count = count.wrapping_add_signed(times * i32::from(counts));
        add(&mut self.awaited, child.is_pending && need >= Need::Awaited);
        add(&mut self.failed, child.has_failed && need == Need::Required);
        add(&mut self.busy, child.is_busy);
        add(&mut self.refused, child.is_refused);
    }
}

#[derive(Default)]
pub(super) struct Graph {
    /// By the dependency, and then the dependant.
    edges: BTreeMap<(EntryId, Option<EntryId>), Need>,
    touched: Vec<EntryId>,
    /// Counts the edges that have come and gone.
    changes: u64,
}

impl Graph {
    fn dependants(&self, id: EntryId) -> impl Iterator<Item = (EntryId, Need)> {
        let edges = self.edges.range((id, None)..).take_while(move |((child, _), _)| *child == id);
        edges.filter_map(|(&(_, parent), &need)| Some((parent?, need)))
    }
}

fn refusal(entry: &Entry) -> Option<&Error> {
    entry.error.as_ref().filter(|error| error.kind() == ErrorKind::OverBudget)
}

impl Registry {
    /// Those that hold it.
    pub fn dependants(&self, id: EntryId) -> impl Iterator<Item = EntryId> {
        self.graph.dependants(id).map(|(parent, _)| parent)
    }

    /// `None` unless `parent` holds `child`.
    pub fn need(&self, parent: EntryId, child: EntryId) -> Option<Need> {
        self.graph.edges.get(&(child, Some(parent))).copied()
    }

    /// The entry and all that it depends on, each once.
    pub fn family(&self, id: EntryId) -> Vec<EntryId> {
        self.family_through(id, |_, _| true)
    }

    /// The entry, and what it depends on through the edges that `follows` accepts.
    pub fn family_through(&self, id: EntryId, follows: impl Fn(EntryId, EntryId) -> bool) -> Vec<EntryId> {
        let mut family = Vec::from_iter(self.contains(id).then_some(id));
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            let children = self[member].dependencies.iter();
            family.extend(children.filter(|&&child| follows(member, child) && seen.insert(child)));
            next += 1;
        }
        family
    }

    /// `None` for an entry that is gone.
    pub fn state(&self, id: EntryId) -> Option<State> {
        Some(match self.get(id)?.state_kind() {
            StateKind::Loading => State::Loading,
            StateKind::Ready => State::Ready,
            StateKind::Failed => State::Failed(self.failure(id).expect("it has failed")),
        })
    }

    fn failure(&self, id: EntryId) -> Option<Error> {
        let entry = &self[id];
        entry.error.clone().filter(|_| entry.next_revision.is_none()).or_else(|| {
            let family = self.family_through(id, |_, child| self[child].summary.is_refused);
            let refusals = family.into_iter().filter_map(|member| refusal(&self[member]));
            refusals.max_by_key(|error| error.sufficient_limit()).map(|error| error.clone().of(&entry.key))
        })
    }

    /// It differs whenever an edge has come or gone.
    pub(crate) fn graph_version(&self) -> u64 {
        self.graph.changes
    }

    /// The entries that would hold each other if `parent` held `child`, from `child` to `parent`.
    pub fn cycle(&self, parent: EntryId, child: EntryId) -> Option<Vec<EntryId>> {
        self.need(parent, child).is_none().then(|| self.path(child, parent)).flatten()
    }

    /// What a lease on an entry holds: its family, without pending revisions.
    pub fn present_family(&self, id: EntryId) -> Vec<EntryId> {
        self.family_through(id, |parent, child| self[parent].next_revision != Some(child))
    }

    /// Adds an edge that makes no cycle, or changes its need.
    pub(crate) fn link(&mut self, parent: EntryId, child: EntryId, need: Need) {
        let summary = self[child].summary;
        match self.graph.edges.insert((child, Some(parent)), need) {
            Some(known) => self.entries[parent].counts.add(summary, known, -1),
            None => {
                self.entries[parent].dependencies.push(child);
                self.graph.changes += 1;
                self.add_hold(child, Hold::of_dependant(&self[parent]));
            }
        }
        self.entries[parent].counts.add(summary, need, 1);
        self.touch(parent);
    }

    /// Takes an edge out of the counts. The caller takes it off the parent's list, and ends the hold.
    pub(super) fn unlink(&mut self, parent: EntryId, child: EntryId) {
        let need = self.graph.edges.remove(&(child, Some(parent))).expect("it is a dependency");
        let summary = self[child].summary;
        self.graph.changes += 1;
        self.entries[parent].counts.add(summary, need, -1);
        self.touch(parent);
    }

    /// Only entries that are on their way can lead to one that is, so the search leaves out all that has loaded.
    fn path(&self, from: EntryId, to: EntryId) -> Option<Vec<EntryId>> {
        if from != to && (self[from].dependencies.is_empty() || self.dependants(to).next().is_none()) {
            return None;
        }
        let mut came_from = HashMap::new();
        let mut reached = vec![from];
        while let Some(id) = reached.pop() {
            if id == to {
                let mut path: Vec<_> = std::iter::successors(Some(to), |id| came_from.get(id).copied()).collect();
                path.reverse();
                return Some(path);
            }
            for &child in self[id].dependencies.iter().filter(|&&child| self[child].is_busy()) {
                came_from.entry(child).or_insert_with(|| {
                    reached.push(child);
                    id
                });
            }
        }
        None
    }

    pub(crate) fn touch(&mut self, id: EntryId) {
        if !std::mem::replace(&mut self.entries[id].is_touched, true) {
            self.graph.touched.push(id);
        }
    }

    /// For an entry that may have another error than before, which no summary shows.
    pub(crate) fn touch_dependants(&mut self, id: EntryId) {
        for parent in self.dependants(id).collect::<Vec<_>>() {
            self.touch(parent);
        }
    }

    /// Brings one touched entry up to date, and publishes it if it has nothing more to wait for. Returns whether there was one.
    pub(crate) fn refresh_next(&mut self) -> bool {
        let Some(id) = self.graph.touched.pop() else { return false };
        if !self.contains(id) {
            return true;
        }
        self.follow_dependencies(id);
        let summary = self.summary(id);
        let entry = &mut self.entries[id];
        let before = std::mem::replace(&mut entry.summary, summary);
        entry.is_touched = false;
        let cache_has_grown = self.totals.update(entry, self.now);
        self.has_news |= cache_has_grown;
        self.changed.push(id);
        if !summary.is_busy && entry.priority != Priority::Normal && !entry.is_queued_for_memory() {
            self.set_priority(id, Priority::Normal);
        }
        if before == summary {
            return true;
        }
        for (parent, need) in self.graph.dependants(id).collect::<Vec<_>>() {
            self.entries[parent].counts.add(before, need, -1);
            self.entries[parent].counts.add(summary, need, 1);
            self.touch(parent);
        }
        if before.state != summary.state {
            self.commands.push(Command::Changed(id));
        }
        self.review_idle(id);
        true
    }

    /// An entry whose required dependency has failed stays open, so that it appears if that is mended.
    fn follow_dependencies(&mut self, id: EntryId) {
        let entry = &self[id];
        if entry.status != Status::Assembling {
            return;
        }
        if entry.counts.failed > 0 {
            return self.fail_with_dependency(id);
        }
        if entry.error.is_some() {
            self.clear_error(id);
        }
        if self[id].counts.awaited == 0 {
            self.set_status(id, Status::Assembled);
            self.commands.push(Command::Assemble(id));
        }
    }

    fn fail_with_dependency(&mut self, id: EntryId) {
        let entry = &self[id];
        let is_cause =
            |&&child: &&EntryId| self[child].summary.has_failed && self.need(id, child) == Some(Need::Required);
        let Some(cause) = entry.dependencies.iter().filter(is_cause).find_map(|&child| self[child].error.clone())
        else {
            return;
        };
        let is_outdated = |own: &Error| {
            own.transient().is_none()
                && own.causes().nth(1).is_some_and(|old| old.key() == cause.key() && *old != cause)
        };
        if entry.error.as_ref().is_none_or(is_outdated) {
            self.fail(id, cause.for_dependant());
            self.touch_dependants(id);
        }
    }

    fn summary(&self, id: EntryId) -> Summary {
        let entry = &self[id];
        let is_pending = entry.is_pending();
        let has_ended_badly = entry.error.is_some() && !is_pending;
        let is_busy = is_pending || entry.counts.busy > 0 || self.is_being_revised(id);
        let is_refused = entry.counts.refused > 0 || refusal(entry).is_some();
        let state = if has_ended_badly && entry.next_revision.is_none() {
            StateKind::Failed
        } else if is_busy {
            StateKind::Loading
        } else if is_refused {
            StateKind::Failed
        } else {
            StateKind::Ready
        };
        Summary { is_pending, has_failed: has_ended_badly && !entry.is_published(), is_busy, is_refused, state }
    }

    /// Works out from nothing what is counted as things change. `callers` gives the holds from outside.
    #[cfg(test)]
    pub(crate) fn check_counts(&self, callers: impl Fn(EntryId) -> usize) {
        let mut idle = crate::units::Bytes::ZERO;
        for (id, entry) in self.iter() {
            let mut counts = Counts::default();
            for &child in &entry.dependencies {
                counts.add(self[child].summary, self.need(id, child).expect("it is an edge"), 1);
                assert!(!self.family(child).contains(&id), "two assets hold each other");
            }
            assert_eq!((entry.counts, entry.summary), (counts, self.summary(id)), "{id:?} has stale counts");
            let used_parents = self.dependants(id).filter(|&parent| self[parent].is_used()).count();
            assert_eq!(entry.users as usize, callers(id) + used_parents);
            assert_eq!(entry.holds as usize, callers(id) + self.dependants(id).count() + usize::from(self.is_idle(id)));
            assert!(!entry.is_used() || !self.is_idle(id), "an asset in use is in the cache");
            if !entry.is_used() {
                idle += entry.memory().total();
            }
        }
        assert_eq!(idle, self.idle_memory().total());
        assert_eq!(self.opening(), self.iter().filter(|(_, entry)| entry.status == Status::Opening).count());
    }
}
