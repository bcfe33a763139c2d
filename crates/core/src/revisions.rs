//! Gives entries new content under the same handles, in one frame or not at all.
//!
//! New content is loaded as an entry of its own, a *pending revision*, which no handle names and which gets the same demand.
//! Revisions belong to a *transaction*: an update has one, and a reload has one for each file and for each part that those ask
//! for. When each is as good as the old content, or as good as the budget allows, they trade places. Where the old content is
//! leased, it lives on in the revision's entry. A revision that turns out the same is given no memory, and changes nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use slotmap::SecondaryMap;

use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::protocol::Command;
use crate::registry::{Eviction, Interest, Need, Registry, Status};
use crate::storage::{Storages, Streamed};

/// How a revision compares with its entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Comparison {
    #[default]
    Different,
    Same,
    /// It has read the same bytes, but was told by another what to make of them.
    SameIfParentIs,
}

/// Why an entry gets a revision.
#[derive(Clone, Copy)]
pub enum Reason {
    /// The host has new content for it. This replaces any pending revision.
    Update,
    /// Its file is read again, together with that of this pending revision if there is one.
    Reload { with: Option<EntryId> },
    /// It is a part that this pending revision has asked for.
    PartOf(EntryId),
}

#[derive(Clone, Copy)]
struct Member {
    entry: EntryId,
    revision: EntryId,
    /// The entry that it is a part of.
    parent: Option<EntryId>,
}

impl Member {
    fn is_current(&self, registry: &Registry) -> bool {
        registry.get(self.entry).is_some_and(|entry| entry.next_revision == Some(self.revision))
    }

    fn is_open(&self, registry: &Registry) -> bool {
        registry[self.entry].has_been_opened() && registry[self.revision].has_been_opened()
    }
}

#[derive(Default)]
struct Transaction {
    is_update: bool,
    /// A part comes after its parent. Some may have been dropped.
    members: Vec<Member>,
    /// Those whose entry had nothing to show. They cannot be seen in mixed revisions, so each commits by itself.
    unshown: Vec<Member>,
    /// The members that the last whole review waited for or that have joined since, and the count of failures then.
    /// Most reviews look only at the last of them.
    blockers: Vec<Member>,
    failures: u64,
}

struct Pending {
    transaction: u64,
    member: Member,
    is_update: bool,
    comparison: Comparison,
}

#[derive(Default)]
pub(crate) struct Revisions {
    transactions: BTreeMap<u64, Transaction>,
    last_transaction: u64,
    /// By revision. Some may have been dropped.
    pending: SecondaryMap<EntryId, Pending>,
    swapped: Vec<[EntryId; 2]>,
}

impl Revisions {
    fn of_reload(&self, registry: &Registry, revision: EntryId) -> Option<&Pending> {
        self.pending.get(revision).filter(|it| !it.is_update && it.member.is_current(registry))
    }

    /// The entry that a pending revision is a reload of.
    pub fn reloaded_entry(&self, registry: &Registry, revision: EntryId) -> Option<EntryId> {
        self.of_reload(registry, revision).map(|it| it.member.entry)
    }

    /// The entries that are being reloaded, without their parts.
    pub fn reloading<'a>(&'a self, registry: &'a Registry) -> impl Iterator<Item = EntryId> + 'a {
        let members = self.transactions.values().filter(|it| !it.is_update).flat_map(|it| &it.members);
        members.filter(|it| it.parent.is_none() && it.is_current(registry)).map(|it| it.entry)
    }

    pub fn transactions(&self) -> usize {
        self.transactions.len()
    }

    pub fn some_are_reloading(&self) -> bool {
        self.transactions.values().any(|it| !it.is_update)
    }

    /// Whether it is being reloaded, and not as a part of another.
    pub fn is_reloading(&self, registry: &Registry, id: EntryId) -> bool {
        let revision = registry.get(id).and_then(|entry| entry.next_revision);
        revision.and_then(|it| self.of_reload(registry, it)).is_some_and(|it| it.member.parent.is_none())
    }

    /// Queues a revision to be opened. A reload gives none to an entry that has one.
    pub fn begin(&mut self, registry: &mut Registry, entry: EntryId, reason: Reason) -> Option<EntryId> {
        let is_update = matches!(reason, Reason::Update);
        if !is_update && (registry.get(entry)?.next_revision.is_some() || registry.is_closed()) {
            return None;
        }
        let (companion, parent) = match reason {
            Reason::Update => (None, None),
            Reason::Reload { with } => (with.and_then(|it| self.of_reload(registry, it)), None),
            Reason::PartOf(asker) => {
                let asker = self.of_reload(registry, asker)?;
                (Some(asker), Some(asker.member.entry))
            }
        };
        let transaction = companion.map_or(self.last_transaction + 1, |it| it.transaction);
        self.last_transaction = self.last_transaction.max(transaction);
        let member = Member { entry, revision: registry.add_revision(entry), parent };
        self.pending
            .insert(member.revision, Pending { transaction, member, is_update, comparison: Comparison::Different });
        let transaction = self.transactions.entry(transaction).or_default();
        transaction.is_update = is_update;
        transaction.members.push(member);
        if !transaction.blockers.is_empty() {
            transaction.blockers.push(member);
        }
        if !registry[entry].is_published() {
            transaction.unshown.push(member);
        }
        Some(member.revision)
    }

    pub fn set_comparison(&mut self, revision: EntryId, comparison: Comparison) {
        if let Some(pending) = self.pending.get_mut(revision) {
            pending.comparison = comparison;
        }
    }

    fn reload_of(&self, registry: &Registry, id: EntryId) -> Option<u64> {
        Some(self.of_reload(registry, registry.get(id)?.next_revision?)?.transaction)
    }

    /// Those of them that are in one reload with `id`.
    pub fn reloading_with(&self, registry: &Registry, id: EntryId) -> Vec<EntryId> {
        let members = self.reload_of(registry, id).map_or(&[][..], |it| &self.transactions[&it].members);
        members.iter().filter(|it| it.parent.is_none() && it.is_current(registry)).map(|it| it.entry).collect()
    }

    /// Ends the reload that an entry is in.
    pub fn interrupt(&mut self, registry: &mut Registry, id: EntryId) {
        if let Some(transaction) = self.reload_of(registry, id).and_then(|it| self.transactions.remove(&it)) {
            disband(registry, &transaction.members);
        }
    }

    pub fn interrupt_reloads(&mut self, registry: &mut Registry) {
        for (_, transaction) in self.transactions.extract_if(.., |_, it| !it.is_update) {
            disband(registry, &transaction.members);
        }
    }

    /// Whether some required memory is a revision's, and will soon have replaced other memory.
    pub fn some_overlap(&self, registry: &Registry, storages: &Storages) -> bool {
        self.transactions.values().any(|transaction| {
            let members = transaction.members.iter();
            members.filter(|it| it.is_current(registry) && registry[it.entry].has_been_opened()).any(|member| {
                let revision = &registry[member.revision];
                let is_complete = revision.error.is_none() && revision.is_published() && !revision.is_pending();
                // A reload may be waiting for the very entry that would wait for it.
                storages.progress(member.revision).is_some() || (transaction.is_update && is_complete)
            })
        })
    }

    /// Commits the transactions that are ready, and ends those that have failed. `is_planned` says that what each storage is
    /// allowed is from the present state.
    pub fn review(&mut self, registry: &mut Registry, storages: &mut Storages, is_planned: bool) {
        let mut review = Review { registry, storages, pending: &self.pending, swapped: &mut self.swapped, is_planned };
        self.transactions.retain(|_, transaction| {
            if transaction.is_update {
                review.update(transaction.members[0]);
            } else if review.reload(transaction) {
                return true;
            }
            review.storages.settle(review.registry);
            transaction.members.retain(|member| member.is_current(review.registry));
            !transaction.members.is_empty()
        });
    }

    /// Each entry that has traded places since the last call, with its revision.
    pub fn take_swapped(&mut self) -> Vec<[EntryId; 2]> {
        std::mem::take(&mut self.swapped)
    }
}

/// Drops the revisions. Returns the entries that are no parts.
fn disband(registry: &mut Registry, members: &[Member]) -> Vec<EntryId> {
    let roots = members.iter().filter(|it| it.parent.is_none() && it.is_current(registry)).map(|it| it.entry).collect();
    for member in members {
        if member.is_current(registry) {
            registry.drop_revision(member.entry);
        }
    }
    roots
}

struct Review<'a> {
    registry: &'a mut Registry,
    storages: &'a mut Storages,
    pending: &'a SecondaryMap<EntryId, Pending>,
    swapped: &'a mut Vec<[EntryId; 2]>,
    is_planned: bool,
}

impl Review<'_> {
    fn update(&mut self, member: Member) {
        if !member.is_current(self.registry) || !self.registry[member.entry].has_been_opened() {
            return;
        }
        let revision = &self.registry[member.revision];
        match revision.error.clone() {
            // One that was refused stays, for a larger budget.
            Some(error) if error.kind() == ErrorKind::OverBudget && revision.status != Status::Unreadable => {}
            Some(error) => {
                self.registry.drop_revision(member.entry);
                self.registry.set_error(member.entry, error);
            }
            None if self.is_as_good(&member) => self.take_over(&member, false),
            None => {}
        }
    }

    /// Returns whether it is known to be waiting still.
    fn reload(&mut self, transaction: &mut Transaction) -> bool {
        self.review_unshown(&mut transaction.unshown);
        if !transaction.unshown.is_empty() {
            return true;
        }
        let Transaction { members, blockers, failures, .. } = transaction;
        while blockers.pop_if(|member| !self.still_blocks(member, *failures)).is_some() {}
        if blockers.is_empty() {
            members.retain(|member| member.is_current(self.registry));
            blockers.extend(members.iter().filter(|member| !member.is_open(self.registry)));
            if blockers.is_empty() {
                *blockers = self.finish(members);
            }
            *failures = self.registry.failures();
        }
        !blockers.is_empty()
    }

    /// The others may require them, so they do not wait.
    fn review_unshown(&mut self, unshown: &mut Vec<Member>) {
        let is_unshown =
            |registry: &Registry, it: &Member| it.is_current(registry) && !registry[it.entry].is_published();
        for member in unshown.iter().rev() {
            if is_unshown(self.registry, member) && member.is_open(self.registry) {
                match self.fault(member) {
                    Some(error) => self.abandon(&[*member], vec![(member.entry, error)]),
                    None if self.is_ready(member) => self.commit(&[*member]),
                    None => {}
                }
                self.storages.settle(self.registry);
            }
        }
        unshown.retain(|member| is_unshown(self.registry, member));
    }

    fn still_blocks(&self, member: &Member, failures: u64) -> bool {
        member.is_current(self.registry)
            && (!member.is_open(self.registry) || (failures == self.registry.failures() && !self.is_ready(member)))
    }

    /// Commits or abandons members that are all open, or else returns those that are not ready.
    fn finish(&mut self, members: &mut Vec<Member>) -> Vec<Member> {
        let mut faults: Vec<_> = members.iter().filter_map(|it| Some((*it, self.fault(it)?))).collect();
        if !faults.is_empty() {
            let entries: HashSet<_> = members.iter().map(|it| it.entry).collect();
            // A file that was deleted, say, and that the new revisions do without.
            let is_left_behind = |(member, _): &mut (Member, Error)| {
                let mut dependants = self.registry.dependants(member.entry).peekable();
                dependants.peek().is_some() && dependants.all(|id| entries.contains(&id))
            };
            for (member, error) in faults.extract_if(.., is_left_behind).collect::<Vec<_>>() {
                self.abandon(&[member], vec![(member.entry, error)]);
            }
            self.storages.settle(self.registry);
            members.retain(|member| member.is_current(self.registry));
        }
        if !faults.is_empty() {
            let parents: HashMap<_, _> = members.iter().filter_map(|it| Some((it.entry, it.parent?))).collect();
            let root = |id| std::iter::successors(Some(id), |id| parents.get(id).copied()).last().unwrap_or(id);
            self.abandon(members, faults.into_iter().map(|(member, error)| (root(member.entry), error)).collect());
            return Vec::new();
        }
        let blockers: Vec<_> = members.iter().filter(|member| !self.is_ready(member)).copied().collect();
        if blockers.is_empty() {
            self.commit(members);
        }
        blockers
    }

    /// Its own, or that of a part which it has and the good revision has not.
    fn fault(&self, &Member { entry, revision, .. }: &Member) -> Option<Error> {
        let registry = &*self.registry;
        let is_new_part = |&&child: &&EntryId| {
            registry.need(revision, child) >= Some(Need::Awaited) && registry.need(entry, child).is_none()
        };
        let parts = registry[revision].dependencies.iter().filter(|_| registry[entry].is_published());
        let mut failed = parts.filter(|&&part| !registry[part].is_published()).filter(is_new_part);
        registry[revision].error.clone().or_else(|| failed.find_map(|&part| registry[part].error.clone()))
    }

    /// Whether a revision has as much detail as its entry, or all that it is allowed.
    fn is_as_good(&self, &Member { entry, revision, .. }: &Member) -> bool {
        let is_published = self.registry[revision].is_published();
        let Some(new) = self.storages.streamed(revision) else { return is_published };
        if !is_published || self.registry[revision].is_pending() || self.storages.progress(revision).is_some() {
            return false;
        }
        let sharpness = |storage: &dyn Streamed| Some(-storage.scale().footprint_of(storage.detail().resident?));
        let allowed = new.detail().allowed.max(new.scale().finest);
        let has_all_it_may = new.detail().resident.is_some_and(|resident| !allowed.finer_than(resident));
        sharpness(new) >= self.storages.streamed(entry).and_then(sharpness) || (self.is_planned && has_all_it_may)
    }

    /// What it needs and the old did not must be there as well, or that would be drawn as a fallback.
    fn is_ready(&self, member: &Member) -> bool {
        let registry = &*self.registry;
        let has_its_parts = || {
            let family = registry.family_through(member.revision, |_, child| registry[child].is_busy());
            family.into_iter().all(|id| !registry[id].is_pending())
        };
        self.is_as_good(member) && (!registry[member.entry].is_published() || has_its_parts())
    }

    fn abandon(&mut self, members: &[Member], errors: Vec<(EntryId, Error)>) {
        let registry = &*self.registry;
        let current = members.iter().filter(|member| member.is_current(registry));
        let own_parts = |member: &Member| {
            registry.family_through(member.revision, |parent, child| {
                parent == member.revision && registry[child].holds == 1
            })
        };
        let tried = current.clone().flat_map(own_parts).collect();
        let entries = current.map(|member| member.entry).chain(errors.iter().map(|(id, _)| *id)).collect();
        self.registry.send(Command::Abandon { entries, tried });
        let failed: HashSet<_> = errors.iter().map(|(id, _)| *id).collect();
        for id in disband(self.registry, members) {
            // An outage that it had failed by is over, and another file holds it back.
            if self.registry.error(id).is_some_and(|error| error.transient().is_some()) && !failed.contains(&id) {
                self.storages.retry(self.registry, id, false);
            }
        }
        for (id, error) in errors {
            let Some(entry) = self.registry.get(id) else { continue };
            let error = error.with_transient_of_root().of(&entry.key);
            if error.transient().is_some() {
                self.registry.send(Command::Heal(id));
            }
            self.registry.set_error(id, error);
            self.registry.touch_dependants(id);
        }
    }

    fn commit(&mut self, members: &[Member]) {
        let mut changed = HashSet::new();
        for member in members {
            let is_same = match self.pending[member.revision].comparison {
                Comparison::SameIfParentIs => member.parent.is_some_and(|parent| !changed.contains(&parent)),
                comparison => comparison == Comparison::Same,
            };
            if !is_same {
                changed.insert(member.entry);
            }
        }
        // What is assembled from its parts comes after them, and changes with them.
        let (first, last): (Vec<&Member>, Vec<_>) =
            members.iter().rev().partition(|it| self.storages.get(it.revision).is_some());
        for member @ &Member { entry, revision, .. } in first.into_iter().chain(last) {
            if !member.is_current(self.registry) {
                continue;
            }
            let registry = &*self.registry;
            let waits_for =
                |&child: &EntryId| changed.contains(&child) && registry.need(revision, child) >= Some(Need::Awaited);
            if changed.contains(&entry) || registry[revision].dependencies.iter().any(waits_for) {
                changed.insert(entry);
                self.trade_dependencies(member);
                self.take_over(member, true);
            } else {
                self.registry.send(Command::Adopt { entry, revision });
                self.registry.drop_revision(entry);
                self.storages.retry(self.registry, entry, false);
            }
        }
    }

    fn trade_dependencies(&mut self, &Member { entry, revision, .. }: &Member) {
        let children = self.registry[revision].dependencies.clone();
        for &child in &children {
            self.registry.link(entry, child, self.registry.need(revision, child).expect("it is a dependency"));
        }
        let children: HashSet<_> = children.into_iter().collect();
        self.registry.drop_dependencies(entry, |child| child != revision && !children.contains(&child));
        self.registry.drop_dependencies(revision, |_| true);
    }

    fn take_over(&mut self, &Member { entry, revision, .. }: &Member, is_reload: bool) {
        self.storages.edit(self.registry, entry, |storage, effects| storage.cancel_uploads(effects));
        // After an update it is no longer what its file has, so it must not wait in the cache for a request for that.
        let leases = self.registry.swap_with_revision(entry, is_reload);
        self.storages.swap([entry, revision]);
        self.swapped.push([entry, revision]);
        self.republish(entry);
        for _ in 0..leases {
            self.registry.add_lease(revision);
        }
        if leases > 0 {
            self.republish(revision);
        }
        self.registry.drop_revision(entry);
        for _ in 0..leases {
            self.registry.release_for_good(entry, Interest::Streamed);
        }
        if !is_reload {
            self.registry.leave_cache(entry, Eviction::Released);
        }
    }

    fn republish(&mut self, id: EntryId) {
        match self.storages.edit(self.registry, id, |storage, effects| storage.republish(effects)) {
            Some(()) => self.storages.interest_changed(self.registry, id),
            None => self.registry.send(Command::Assemble(id)),
        }
    }
}
