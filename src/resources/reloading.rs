//! Decides which entries a changed file concerns, which of those belong together, and when they are loaded again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::bell::News;
use super::engine::Engine;
use super::shared::Shared;
use super::{Event, Resources};
use crate::error::Error;
use crate::identity::{EntryId, Key};
use crate::loader::{Fetch, Order, Task};
use crate::priority::{Priority, Urgency};
use crate::watch::Notice;

pub(super) struct Reloads {
    debounce: Duration,
    /// The files that have changed, and when each is due.
    pending: HashMap<Key, Duration>,
    /// Some have changed since the last review.
    pub has_news: bool,
    /// The files of each batch that has failed, and its entries. A change of one of them brings all up again.
    held_back: Vec<(HashSet<Key>, Vec<EntryId>)>,
    /// Asks for a step when the first is due.
    pub alarm: Option<(Duration, Task)>,
}

impl Reloads {
    pub fn new(debounce: Duration) -> Self {
        Self { debounce, pending: HashMap::new(), has_news: false, held_back: Vec::new(), alarm: None }
    }

    pub fn at_once(&mut self, file: Key) {
        self.add(file, Duration::ZERO);
    }

    fn add(&mut self, file: Key, due: Duration) {
        tracing::debug!(%file, ?due, "a reload is due");
        let others: Vec<_> =
            self.held_back.extract_if(.., |(files, _)| files.contains(&file)).flat_map(|it| it.0).collect();
        for file in others.into_iter().chain([file]) {
            self.pending.entry(file).and_modify(|known| *known = due.max(*known)).or_insert(due);
        }
        self.has_news = true;
    }
}

/// Entries that are published together, and their files that have changed.
#[derive(Default)]
struct Group {
    roots: BTreeSet<EntryId>,
    files: HashSet<Key>,
}

impl Resources {
    /// Loads again all that is made from the key's file, under the same handles, as a [watcher](crate::Config::watch) would.
    /// Those assets are [loading](crate::State::Loading) until then, and frames keep what they have.
    pub fn reload(&self, key: impl Into<Key>) {
        let (file, now) = (key.into().whole(), self.shared.environment.timers.now());
        self.change(|engine| {
            engine.reloads.at_once(file);
            engine.review_changes(&self.shared, now);
        });
    }
}

impl Engine {
    pub(super) fn hear_notice(&mut self, shared: &Shared, notice: Notice, time: Duration) {
        match notice {
            Notice::Changed(file) => self.reloads.add(file, time.saturating_add(self.reloads.debounce)),
            // The tracker tells of a read that finds another revision.
            Notice::MayHaveChanged(file) => {
                let environment = shared.environment.clone();
                let refresh = async move {
                    _ = Fetch::new(&environment, &Urgency::new(Priority::Normal)).reads().refresh(&file).await;
                };
                shared.executor.spawn(Urgency::new(Priority::Normal), refresh).detach();
            }
            Notice::Warning(message) => self.warn(message),
        }
    }

    pub(super) fn warn(&mut self, message: String) {
        tracing::warn!("{message}");
        self.journal.events.push(Event::Warning(message));
    }

    /// For an entry that has found other content in one of its files.
    pub(super) fn reload_unless_under_way(&mut self, id: EntryId, file: Key) {
        if !self.roots_of(id).into_iter().all(|root| self.residency.is_being_revised(root)) {
            self.reloads.at_once(file);
        }
    }

    /// The nearest entries that can be loaded again by themselves, and would then ask for this one.
    pub(super) fn roots_of(&self, id: EntryId) -> Vec<EntryId> {
        let mut roots = Vec::new();
        self.climb(id, |id| {
            let is_root = self.catalog[id].is_root();
            roots.extend(is_root.then_some(id));
            !is_root
        });
        roots
    }

    /// Visits an entry and, as far as `goes_on` says, those that hold it.
    fn climb(&self, id: EntryId, mut goes_on: impl FnMut(EntryId) -> bool) {
        let (mut reached, mut seen) = (vec![id], HashSet::new());
        while let Some(id) = reached.pop() {
            if goes_on(id) {
                reached.extend(self.residency.dependants(id).filter(|&parent| seen.insert(parent)));
            }
        }
    }

    /// Two entries belong together if they share a changed file, or one holds the other. Those that are being loaded
    /// again count too.
    fn groups(&self) -> Vec<Group> {
        let mut files: BTreeMap<_, HashSet<_>> = self.residency.reloading().map(|id| (id, HashSet::new())).collect();
        for (id, record) in self.catalog.iter() {
            for file in record.files().filter(|file| self.reloads.pending.contains_key(file)) {
                self.roots_of(id).into_iter().for_each(|root| _ = files.entry(root).or_default().insert(file.clone()));
            }
        }
        let (mut links, mut readers) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (&root, own) in &files {
            let mut others: Vec<_> = own.iter().filter_map(|file| readers.insert(file.clone(), root)).collect();
            self.climb(root, |id| {
                others.extend(files.contains_key(&id).then_some(id));
                true
            });
            for other in others {
                links.entry(root).or_default().push(other);
                links.entry(other).or_default().push(root);
            }
        }
        let mut groups = Vec::new();
        while let Some((&first, _)) = files.first_key_value() {
            let (mut group, mut reached) = (Group::default(), vec![first]);
            while let Some(root) = reached.pop() {
                if let Some(own) = files.remove(&root) {
                    group.roots.insert(root);
                    group.files.extend(own);
                    reached.extend(links.remove(&root).into_iter().flatten());
                }
            }
            groups.push(group);
        }
        groups
    }

    /// Ends the batches that a change has overtaken, and starts those whose files have come to rest.
    pub(super) fn review_changes(&mut self, shared: &Arc<Shared>, now: Duration) {
        let has_news = std::mem::take(&mut self.reloads.has_news);
        if !has_news && self.reloads.alarm.as_ref().is_none_or(|(due, _)| now < *due) {
            return;
        }
        if self.reloads.pending.values().any(|&due| due <= now) || self.residency.reloading().next().is_some() {
            while self.interrupt_overtaken() {
                self.execute(shared);
            }
            let (groups, pending) = (self.groups(), std::mem::take(&mut self.reloads.pending));
            for Group { roots, files } in groups {
                match files.iter().map(|file| pending[file]).max() {
                    Some(due) if due > now => self.reloads.pending.extend(files.into_iter().map(|file| (file, due))),
                    Some(_) => self.start_batch(shared, roots),
                    None => {}
                }
            }
            // What nothing has read yet may be read before it has come to rest.
            for (file, due) in pending.into_iter().filter(|&(_, due)| due > now) {
                self.reloads.pending.entry(file).or_insert(due);
            }
        }
        let due = self.reloads.pending.values().min().copied();
        if due != self.reloads.alarm.as_ref().map(|(due, _)| *due) {
            let (timers, bell) = (shared.environment.timers.clone(), shared.mailbox.bell.clone());
            let ring = |due: Duration| async move {
                timers.sleep(due.saturating_sub(timers.now())).await;
                bell.ring(News::Work);
            };
            self.reloads.alarm = due.map(|due| (due, shared.executor.spawn(Urgency::new(Priority::Urgent), ring(due))));
        }
    }

    /// Returns whether there were any. Their entries are then pending again.
    fn interrupt_overtaken(&mut self) -> bool {
        if self.residency.reloading().next().is_none() {
            return false;
        }
        let mut found = false;
        for group in self.groups() {
            let Some(due) = group.files.iter().map(|file| self.reloads.pending[file]).max() else { continue };
            for root in group.roots.into_iter().flat_map(|root| self.residency.interrupt(root)).collect::<Vec<_>>() {
                self.reloads.add(self.catalog[root].order.key.whole(), due);
                found = true;
            }
        }
        found
    }

    /// Gives up those that only the cache has.
    fn start_batch(&mut self, shared: &Arc<Shared>, roots: BTreeSet<EntryId>) {
        roots.iter().for_each(|&root| _ = self.residency.unload(root));
        self.execute(shared);
        self.reload_together(roots);
        self.residency.start_opens();
        self.execute(shared);
    }

    pub(super) fn reload_together(&mut self, roots: impl IntoIterator<Item = EntryId>) {
        let batch = self.residency.begin_batch();
        for root in roots {
            if let Some(successor) = self.residency.reload(root, batch) {
                let opener = self.catalog[root].order.opener.as_ref().map(|opener| opener.again());
                self.catalog.insert_successor(successor, root, opener);
            }
        }
    }

    /// A loader has asked for a part. If that exists, it may be from an older revision, or have been lost with the device.
    pub(super) fn renew_part(&mut self, order: &Order, asker: EntryId) {
        let is_renewal = self.residency.predecessor(asker).is_some() || !self.recovery.orphans.is_empty();
        let Some(opener) = order.opener.as_ref().filter(|opener| is_renewal && !opener.stands_alone()) else { return };
        let Some(part) = self.catalog.find(order).filter(|&part| !self.catalog[part].is_made()) else { return };
        if self.recovery.orphans.remove(&part) {
            self.catalog[part].order.opener = Some(opener.again());
            self.residency.reopen(part);
        } else if self.residency.dependants(part).all(|holder| holder != asker)
            && let Some(successor) = self.residency.reload_part(part, asker)
        {
            self.catalog.insert_successor(successor, part, Some(opener.again()));
        }
    }

    pub(super) fn hold_back(&mut self, entries: &[EntryId], tried: &[EntryId]) {
        let records = entries.iter().chain(tried).filter_map(|&id| self.catalog.get(id));
        let causes = entries.iter().filter_map(|&id| self.residency.error(id)).flat_map(Error::causes);
        let files = records.flat_map(|record| record.files()).chain(causes.filter_map(Error::file).cloned()).collect();
        self.reloads.held_back.retain(|(_, entries)| entries.iter().any(|&id| self.residency.key(id).is_some()));
        self.reloads.held_back.push((files, entries.to_vec()));
    }

    /// Tries the failed batches again that have such an error.
    pub(super) fn retry_reloads(&mut self, shared: &Arc<Shared>, accepts: impl Fn(&Error) -> bool) {
        self.release_held_back(accepts);
        self.review_changes(shared, shared.environment.timers.now());
    }

    pub(super) fn release_held_back(&mut self, accepts: impl Fn(&Error) -> bool) {
        let entries = self.reloads.held_back.iter().flat_map(|(_, entries)| entries).copied();
        let failed = entries.filter(|&id| self.residency.error(id).is_some_and(&accepts)).collect();
        self.release_batches_of(&failed);
    }

    /// Tries the failed batches again that have one of these entries. Returns all their entries.
    pub(super) fn release_batches_of(&mut self, ids: &HashSet<EntryId>) -> HashSet<EntryId> {
        let failed = self.reloads.held_back.extract_if(.., |(_, entries)| entries.iter().any(|id| ids.contains(id)));
        let (files, entries): (Vec<_>, Vec<_>) = failed.unzip();
        for file in files.into_iter().flatten() {
            self.reloads.at_once(file);
        }
        entries.into_iter().flatten().collect()
    }
}
