//! What the engine knows of each scope.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use resident_core::error::{Error, Result};
use resident_core::identity::EntryId;
use resident_core::{Action, Importance, Interest, PrefetchId, State, StateKind};
use slotmap::SlotMap;

use super::progress::Meter;
use super::{Progress, Scope};
use crate::jobs::LoadRequest;
use crate::resources::DropGuard;
use crate::resources::entries::Entries;
use crate::resources::journal::{Event, Events};
use crate::resources::requests::Terms;
use crate::resources::shared::Shared;

slotmap::new_key_type! {
    pub(in crate::resources) struct ScopeId;
}

/// A first view stays in demand for so long after it is ready, in which time the host begins to draw it.
const VIEW_KEPT_FOR: Duration = Duration::from_secs(1);

struct ScopeMember {
    interest: Interest,
    /// As the events have told it.
    state: StateKind,
}

#[derive(Default)]
struct ScopeState {
    name: String,
    /// In the order in which they were added.
    entries: VecDeque<EntryId>,
    members: HashMap<EntryId, ScopeMember>,
    loading: usize,
    meter: Meter,
    /// The views that it waits for too.
    views: Vec<(PrefetchId, DropGuard)>,
    events: Events,
    outgoing: Option<Scope>,
    importance: Option<Importance>,
    max_texture_size: Option<u32>,
    /// Its end has been told since it last changed.
    is_finished: bool,
    /// It has been dropped, and its members are being released.
    is_ending: bool,
}

#[derive(Default)]
pub(in crate::resources) struct Scopes {
    all: SlotMap<ScopeId, ScopeState>,
    memberships: BTreeSet<(EntryId, ScopeId)>,
    /// Members whose state may have changed, and scopes whose end may have come.
    changed: Vec<(EntryId, ScopeId)>,
    unfinished: BTreeSet<ScopeId>,
    /// Those that have finished or gone since their waiters were last told.
    finished: Vec<ScopeId>,
    /// Those that are too large to be released in one step.
    ending: VecDeque<ScopeId>,
    /// The first views that are ready, each with the time when it is let go.
    ready_views: VecDeque<(Duration, DropGuard)>,
}

impl Scopes {
    pub fn open(&mut self, name: String) -> ScopeId {
        self.all.insert(ScopeState { name, ..ScopeState::default() })
    }

    fn of(&self, id: EntryId) -> impl Iterator<Item = (EntryId, ScopeId)> {
        let lowest = slotmap::KeyData::from_ffi(0).into();
        self.memberships.range((id, lowest)..).copied().take_while(move |&(member, _)| member == id)
    }

    /// Of the scopes that hold an entry.
    pub fn names(&self, id: EntryId) -> impl Iterator<Item = &str> {
        self.of(id).map(|(_, scope)| self.all[scope].name.as_str())
    }

    pub fn members(&self, scope: ScopeId) -> Vec<EntryId> {
        self.all[scope].entries.iter().copied().collect()
    }

    pub fn note_change(&mut self, id: EntryId) {
        let changed: Vec<_> = self.of(id).collect();
        self.changed.extend(changed);
    }

    pub fn take_finished(&mut self) -> Vec<ScopeId> {
        std::mem::take(&mut self.finished)
    }

    pub(super) fn take_events(&mut self, scope: ScopeId) -> Vec<Event> {
        self.all[scope].events.take()
    }

    /// Makes the next step tell of the scope's end again.
    fn reopen(&mut self, scope: ScopeId) {
        self.all[scope].is_finished = false;
        self.unfinished.insert(scope);
    }

    /// Sets the scope that one replaces, and returns the one before.
    pub(super) fn set_outgoing(&mut self, scope: ScopeId, outgoing: Option<Scope>) -> Option<Scope> {
        self.reopen(scope);
        std::mem::replace(&mut self.all[scope].outgoing, outgoing)
    }

    pub fn add(
        &mut self,
        shared: &Shared,
        entries: &mut Entries,
        scope: ScopeId,
        request: LoadRequest,
        terms: Terms,
    ) -> EntryId {
        let state = &mut self.all[scope];
        #[cfg(feature = "manifest")]
        let listed = (terms.interest == Interest::Whole)
            .then(|| shared.listing.new_bytes(&request.key, &mut state.meter.listed_files));
        #[cfg(not(feature = "manifest"))]
        let listed = None;
        let id = entries.hold(shared, request, terms);
        if state.max_texture_size.is_some() {
            entries.apply(Action::SetMaxTextureSize(Some(id), state.max_texture_size));
        }
        if state.importance.is_some() {
            entries.apply(Action::SetImportance(id, state.importance));
        }
        if let Some(member) = state.members.get_mut(&id) {
            // It keeps one hold: the one that asks for more.
            let is_whole = terms.interest == Interest::Whole;
            let spare = if is_whole { std::mem::replace(&mut member.interest, terms.interest) } else { terms.interest };
            entries.apply(Action::Release(id, spare));
            return id;
        }
        state.members.insert(id, ScopeMember { interest: terms.interest, state: StateKind::Loading });
        state.meter.add(id, listed.flatten());
        state.entries.push_back(id);
        state.loading += 1;
        self.memberships.insert((id, scope));
        self.changed.push((id, scope));
        self.reopen(scope);
        id
    }

    pub(super) fn set_importance(&mut self, entries: &mut Entries, scope: ScopeId, importance: Option<Importance>) {
        self.all[scope].importance = importance;
        for &id in &self.all[scope].entries {
            entries.apply(Action::SetImportance(id, importance));
        }
    }

    pub(super) fn set_max_texture_size(&mut self, entries: &mut Entries, scope: ScopeId, side: Option<u32>) {
        self.all[scope].max_texture_size = side;
        for &id in &self.all[scope].entries {
            entries.apply(Action::SetMaxTextureSize(Some(id), side));
        }
    }

    pub(super) fn include_view(&mut self, scope: ScopeId, view: (PrefetchId, DropGuard)) {
        self.all[scope].views.push(view);
        self.reopen(scope);
    }

    /// Whether nothing of it is loading.
    pub fn is_done(&mut self, entries: &Entries, scope: ScopeId) -> bool {
        self.update_members(entries);
        self.all[scope].loading == 0
    }

    /// Ends its holds: some now, and of a large one the rest in the following steps.
    pub fn end(&mut self, entries: &mut Entries, scope: ScopeId) {
        let Some(state) = self.all.get_mut(scope).filter(|state| !state.is_ending) else { return };
        state.is_ending = true;
        let outgoing = state.outgoing.take();
        if !self.release(entries, scope, entries.inspect().work_per_step(), Action::Release) {
            self.ending.push_back(scope);
        }
        if let Some(outgoing) = outgoing {
            self.end(entries, outgoing.id);
        }
    }

    pub fn some_are_ending(&self) -> bool {
        !self.ending.is_empty()
    }

    /// Goes on with the scopes that are ending, for up to `most` members of one that is not done then.
    pub fn release_some(&mut self, entries: &mut Entries, most: usize) {
        while let Some(&scope) = self.ending.front()
            && self.release(entries, scope, most, Action::Release)
        {
            self.ending.pop_front();
        }
    }

    /// Returns whether that was all, and the scope is gone.
    fn release(
        &mut self,
        entries: &mut Entries,
        scope: ScopeId,
        most: usize,
        action: fn(EntryId, Interest) -> Action,
    ) -> bool {
        for _ in 0..most {
            let Some(id) = self.all[scope].entries.pop_front() else { break };
            self.memberships.remove(&(id, scope));
            if self.all[scope].importance.is_some() {
                let remaining = self.of(id).find_map(|(_, other)| self.all[other].importance);
                entries.apply(Action::SetImportance(id, remaining));
            }
            if self.all[scope].max_texture_size.is_some() {
                let remaining = self.of(id).filter_map(|(_, other)| self.all[other].max_texture_size).max();
                entries.apply(Action::SetMaxTextureSize(Some(id), remaining));
            }
            entries.apply(action(id, self.all[scope].members[&id].interest));
        }
        let is_empty = self.all[scope].entries.is_empty();
        if is_empty {
            self.all.remove(scope);
            self.finished.push(scope);
        }
        is_empty
    }

    /// Unloads the scope that one replaces, at once and past the cache.
    pub(super) fn release_outgoing(&mut self, entries: &mut Entries, scope: ScopeId) {
        if self.all[scope].outgoing.is_none() {
            return;
        }
        let mut next = self.set_outgoing(scope, None);
        while let Some(outgoing) = next {
            next = self.all[outgoing.id].outgoing.take();
            self.release(entries, outgoing.id, usize::MAX, Action::ReleaseForGood);
        }
        entries.apply(Action::ExpectHostMemory);
    }

    fn update_members(&mut self, entries: &Entries) {
        for (id, scope) in std::mem::take(&mut self.changed) {
            let Some(state) = self.all.get_mut(scope).filter(|state| !state.is_ending) else { continue };
            let entry = &entries.registry()[id];
            let now = entry.state_kind();
            let before = std::mem::replace(&mut state.members.get_mut(&id).expect("members stay").state, now);
            if before == now {
                continue;
            }
            state.loading =
                state.loading + usize::from(now == StateKind::Loading) - usize::from(before == StateKind::Loading);
            match entries.registry().state(id) {
                Some(State::Ready) => state.events.push(Event::Loaded(entry.key.clone())),
                Some(State::Failed(error)) => state.events.push(Event::Failed(error)),
                _ => {}
            }
            self.reopen(scope);
        }
    }

    /// Tells of the members that have changed and of the scopes that have loaded, and releases what those replace.
    pub fn finish(&mut self, entries: &mut Entries) {
        self.update_members(entries);
        let now = entries.registry().now();
        while self.ready_views.pop_front_if(|(until, _)| *until <= now).is_some() {}
        for scope in std::mem::take(&mut self.unfinished) {
            if self.all.get(scope).is_none_or(|state| state.is_finished || state.is_ending || state.loading > 0) {
                continue;
            }
            if !self.all[scope].views.iter().all(|&(view, _)| entries.inspect().coverage_ahead(view).1) {
                self.unfinished.insert(scope);
                continue;
            }
            let views = self.all[scope].views.drain(..);
            self.ready_views.extend(views.map(|(_, guard)| (now.saturating_add(VIEW_KEPT_FOR), guard)));
            let failures = self.failures(entries, scope);
            let event = self.misfit(scope, &failures).map_or(Event::Finished, Event::DoesNotFit);
            let state = &mut self.all[scope];
            state.is_finished = true;
            state.events.push(event);
            if let Some(outgoing) = state.outgoing.take_if(|_| failures.is_empty()) {
                self.end(entries, outgoing.id);
            }
            self.finished.push(scope);
        }
    }

    pub(super) fn failures(&self, entries: &Entries, scope: ScopeId) -> Vec<Error> {
        self.all[scope].entries.iter().filter_map(|&id| entries.outcome(id)?.err()).collect()
    }

    fn misfit(&self, scope: ScopeId, failures: &[Error]) -> Option<Error> {
        let state = &self.all[scope];
        let outgoing = &self.all.get(state.outgoing.as_ref()?.id)?.name;
        let refusal = failures.iter().filter(|it| it.is_for_lack_of_memory()).max_by_key(|it| it.sufficient_limit())?;
        let name = &state.name;
        let cause = format!(
            "`{name}` does not fit beside `{outgoing}`: {refusal}. Or let that go first, with `release_outgoing`"
        );
        Some(Error::over_budget(cause, refusal.sufficient_limit().unwrap_or_default()))
    }

    /// `None` while it is loading.
    pub(super) fn outcome(&mut self, entries: &mut Entries, scope: ScopeId) -> Option<Result<()>> {
        // One that is empty has had no occasion to finish.
        self.unfinished.insert(scope);
        self.finish(entries);
        if !self.all[scope].is_finished {
            return None;
        }
        let failures = self.failures(entries, scope);
        Some(self.misfit(scope, &failures).or(failures.into_iter().next()).map_or(Ok(()), Err))
    }

    pub fn progress(&mut self, entries: &Entries, scope: ScopeId) -> Progress {
        self.update_members(entries);
        let state = &mut self.all[scope];
        let views: Vec<_> = state.views.iter().map(|&(view, _)| view).collect();
        let mut progress = state.meter.read(entries, &views, |id| state.members[&id].state == StateKind::Loading);
        progress.total = state.members.len();
        for member in state.members.values() {
            progress.loaded += usize::from(member.state == StateKind::Ready);
            progress.failed += usize::from(member.state == StateKind::Failed);
        }
        progress
    }
}
