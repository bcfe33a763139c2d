//! What the engine knows of each scope.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use slotmap::SlotMap;

use super::{Progress, Scope};
use crate::error::{Error, Result};
use crate::identity::{EntryId, Key};
use crate::loader::Order;
use crate::residency::{Importance, Interest, Standing, State};
use crate::resources::engine::Engine;
use crate::resources::journal::{Event, Events};
use crate::resources::requests::Terms;
use crate::resources::shared::Shared;
use crate::resources::waiters::Subject;
use crate::units::Bytes;

slotmap::new_key_type! {
    pub(in crate::resources) struct ScopeId;
}

struct Member {
    interest: Interest,
    /// As the events have told it.
    standing: Standing,
    /// Of the files that it was the first to need, if the manifest has them or it has finished.
    bytes: Option<Bytes>,
}

#[derive(Default)]
pub(super) struct Books {
    name: String,
    /// In the order in which they were added.
    entries: Vec<EntryId>,
    members: HashMap<EntryId, Member>,
    loading: usize,
    /// The files whose sizes have been counted.
    pub files: HashSet<Key>,
    pub events: Events,
    pub outgoing: Option<Scope>,
    importance: Option<Importance>,
    /// Its end has been told since it last changed.
    is_finished: bool,
}

#[derive(Default)]
pub(in crate::resources) struct Scopes {
    pub(super) books: SlotMap<ScopeId, Books>,
    memberships: BTreeSet<(EntryId, ScopeId)>,
    /// Members whose state may have changed, and scopes whose end may have come.
    changed: Vec<(EntryId, ScopeId)>,
    unfinished: BTreeSet<ScopeId>,
}

impl Scopes {
    pub fn open(&mut self, name: String) -> ScopeId {
        self.books.insert(Books { name, ..Books::default() })
    }

    fn of(&self, id: EntryId) -> impl Iterator<Item = (EntryId, ScopeId)> {
        let lowest = slotmap::KeyData::from_ffi(0).into();
        self.memberships.range((id, lowest)..).copied().take_while(move |&(member, _)| member == id)
    }

    /// Of the scopes that hold an entry.
    pub fn names(&self, id: EntryId) -> impl Iterator<Item = &str> {
        self.of(id).map(|(_, scope)| self.books[scope].name.as_str())
    }

    pub fn note_change(&mut self, id: EntryId) {
        let changed: Vec<_> = self.of(id).collect();
        self.changed.extend(changed);
    }

    /// Makes the next step tell of the scope's end again.
    pub(super) fn reopen(&mut self, scope: ScopeId) {
        self.books[scope].is_finished = false;
        self.unfinished.insert(scope);
    }
}

impl Engine {
    pub(in crate::resources) fn add_to_scope(
        &mut self,
        shared: &Arc<Shared>,
        scope: ScopeId,
        order: Order,
        terms: Terms,
    ) -> EntryId {
        #[cfg(feature = "manifest")]
        let bytes = shared.listing.new_bytes(&order.key, &mut self.scopes.books[scope].files);
        #[cfg(not(feature = "manifest"))]
        let bytes = None;
        let id = self.hold(shared, order, terms);
        self.add_member(scope, id, terms.interest, bytes);
        self.scopes.books[scope].importance.into_iter().for_each(|it| self.residency.set_importance(id, Some(it)));
        id
    }

    pub(super) fn set_scope_importance(&mut self, scope: ScopeId, importance: Option<Importance>) {
        self.scopes.books[scope].importance = importance;
        self.members(scope).into_iter().for_each(|id| self.residency.set_importance(id, importance));
    }

    /// Whether nothing of it is loading.
    pub(in crate::resources) fn scope_is_done(&mut self, scope: ScopeId) -> bool {
        self.update_members();
        self.scopes.books[scope].loading == 0
    }

    /// Gives the scope a hold that has just been taken.
    fn add_member(&mut self, scope: ScopeId, id: EntryId, interest: Interest, bytes: Option<Bytes>) {
        let books = &mut self.scopes.books[scope];
        if let Some(member) = books.members.get_mut(&id) {
            let spare =
                if interest == Interest::Whole { std::mem::replace(&mut member.interest, interest) } else { interest };
            return self.residency.release(id, spare);
        }
        books.members.insert(id, Member { interest, standing: Standing::Loading, bytes });
        books.entries.push(id);
        books.loading += 1;
        self.scopes.memberships.insert((id, scope));
        self.scopes.changed.push((id, scope));
        self.scopes.reopen(scope);
    }

    /// Ends its holds. `for_good` keeps its assets out of the cache.
    pub(super) fn empty_scope(&mut self, scope: ScopeId, for_good: bool) {
        let Some(books) = self.scopes.books.remove(scope) else { return };
        for id in books.entries {
            self.scopes.memberships.remove(&(id, scope));
            if books.importance.is_some() {
                let remaining = self.scopes.of(id).find_map(|(_, other)| self.scopes.books[other].importance);
                self.residency.set_importance(id, remaining);
            }
            match books.members[&id].interest {
                interest if for_good => self.residency.release_for_good(id, interest),
                interest => self.residency.release(id, interest),
            }
        }
        self.waiters.note(Subject::Scope(scope));
        books.outgoing.into_iter().for_each(|outgoing| self.empty_scope(outgoing.id, for_good));
    }

    pub(in crate::resources) fn end_scope(&mut self, scope: ScopeId) {
        self.empty_scope(scope, false);
    }

    fn update_members(&mut self) {
        for (id, scope) in std::mem::take(&mut self.scopes.changed) {
            let (Some(books), Some(standing)) = (self.scopes.books.get_mut(scope), self.residency.standing(id)) else {
                continue;
            };
            let member = books.members.get_mut(&id).expect("members stay");
            let before = std::mem::replace(&mut member.standing, standing);
            if before == standing {
                continue;
            }
            books.loading =
                books.loading + usize::from(standing == Standing::Loading) - usize::from(before == Standing::Loading);
            match self.residency.state(id) {
                Some(State::Ready) => books.events.push(Event::Loaded(self.catalog[id].order.key.clone())),
                Some(State::Failed(error)) => books.events.push(Event::Failed(error)),
                _ => {}
            }
            self.scopes.reopen(scope);
        }
    }

    /// Tells of the members that have changed and of the scopes that have ended, and releases what those replace.
    pub(in crate::resources) fn finish_scopes(&mut self) {
        self.update_members();
        for scope in std::mem::take(&mut self.scopes.unfinished) {
            if self.scopes.books.get(scope).is_none_or(|books| books.is_finished || books.loading > 0) {
                continue;
            }
            let failures = self.scope_failures(scope);
            let event = self.misfit(scope, &failures).map_or(Event::Finished, Event::DoesNotFit);
            let books = &mut self.scopes.books[scope];
            books.is_finished = true;
            books.events.push(event);
            if let Some(outgoing) = books.outgoing.take_if(|_| failures.is_empty()) {
                self.end_scope(outgoing.id);
            }
            self.waiters.note(Subject::Scope(scope));
        }
    }

    pub(super) fn scope_failures(&mut self, scope: ScopeId) -> Vec<Error> {
        let failure =
            |&id: &EntryId| if let Some(State::Failed(error)) = self.residency.state(id) { Some(error) } else { None };
        self.scopes.books[scope].entries.iter().filter_map(failure).collect()
    }

    fn misfit(&self, scope: ScopeId, failures: &[Error]) -> Option<Error> {
        let books = &self.scopes.books[scope];
        let outgoing = &self.scopes.books.get(books.outgoing.as_ref()?.id)?.name;
        let refusal = failures.iter().filter(|it| it.is_for_lack_of_memory()).max_by_key(|it| it.sufficient_limit())?;
        let cause = format!(
            "`{}` does not fit beside `{outgoing}`: {refusal}. Or let that go first, with `release_outgoing`",
            books.name
        );
        Some(Error::over_budget(cause, refusal.sufficient_limit().unwrap_or_default()))
    }

    /// `None` while it is loading.
    pub(super) fn scope_outcome(&mut self, scope: ScopeId) -> Option<Result<()>> {
        // One that is empty has had no occasion to finish.
        self.scopes.unfinished.insert(scope);
        self.finish_scopes();
        if !self.scopes.books[scope].is_finished {
            return None;
        }
        let failures = self.scope_failures(scope);
        Some(self.misfit(scope, &failures).or(failures.into_iter().next()).map_or(Ok(()), Err))
    }

    pub(super) fn release_outgoing(&mut self, scope: ScopeId) {
        let Some(outgoing) = self.scopes.books[scope].outgoing.take() else { return };
        self.empty_scope(outgoing.id, true);
        self.residency.expect_host_memory();
        self.scopes.reopen(scope);
    }

    pub(in crate::resources) fn members(&self, scope: ScopeId) -> Vec<EntryId> {
        self.scopes.books[scope].entries.clone()
    }

    pub(in crate::resources) fn scope_progress(&mut self, scope: ScopeId) -> Progress {
        self.update_members();
        let Books { entries, members, files, .. } = &mut self.scopes.books[scope];
        let mut progress = Progress { total: entries.len(), ..Progress::default() };
        let mut found = HashSet::new();
        for id in entries {
            let member = members.get_mut(id).expect("it is a member");
            let is_done = member.standing != Standing::Loading;
            let family = if is_done && member.bytes.is_some() { Vec::new() } else { self.residency.family(*id) };
            let records = family
                .iter()
                .map(|&it| &self.catalog[it])
                .filter(|it| it.order.key.label().is_none() && it.file_len() > Bytes::ZERO);
            let mut is_new = |key: &Key| {
                if is_done { files.insert(key.clone()) } else { !files.contains(key) && found.insert(key.clone()) }
            };
            let bytes = member
                .bytes
                .unwrap_or_else(|| records.filter(|it| is_new(&it.order.key)).map(|it| it.file_len()).sum());
            if is_done {
                member.bytes = Some(bytes);
            }
            let pending = family.iter().filter(|&&it| !is_done && self.residency.is_pending(it)).count();
            progress.total_bytes += bytes;
            progress.done_bytes +=
                bytes - Bytes::new((u128::from(bytes.get()) * pending as u128 / family.len().max(1) as u128) as u64);
            progress.loaded += usize::from(member.standing == Standing::Ready);
            progress.failed += usize::from(member.standing == Standing::Failed);
        }
        progress
    }
}
