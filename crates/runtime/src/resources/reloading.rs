//! Decides which entries a changed file concerns, which of those belong together, and when they are loaded again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use resident_core::Action;
use resident_core::error::Error;
use resident_core::identity::{EntryId, Key};
use resident_core::priority::{Priority, Urgency};
use resident_io::watch::Notice;

use super::Resources;
use super::entries::Entries;
use super::failed_reloads::{FailedReload, FailedReloads};
use super::journal::Journal;
use super::notifier::News;
use super::shared::Shared;
use crate::jobs::{Fetch, Task};

pub(super) struct Reloads {
    debounce: Duration,
    /// The files that have changed, and when each is due.
    pending: HashMap<Key, Duration>,
    /// Some have changed since the last review.
    has_news: bool,
    failed: FailedReloads,
    /// Asks for a step when the first is due.
    alarm: Option<(Duration, Task)>,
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
        let file = key.into().whole();
        self.change(|engine| {
            engine.reloads.at_once(file);
            engine.reloads.review(&self.shared, &mut engine.entries, self.shared.environment.timers.now());
        });
    }
}

impl Reloads {
    pub fn new(debounce: Duration) -> Self {
        Self { debounce, pending: HashMap::new(), has_news: false, failed: FailedReloads::default(), alarm: None }
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    pub fn stop(&mut self) {
        self.alarm = None;
    }

    pub fn at_once(&mut self, file: Key) {
        self.add(file, Duration::ZERO);
    }

    fn add(&mut self, file: Key, due: Duration) {
        tracing::debug!(%file, ?due, "a reload is due");
        let others = self.failed.take_with_file(&file).into_iter().flat_map(|reload| reload.files);
        for file in others.chain([file]) {
            self.pending.entry(file).and_modify(|known| *known = due.max(*known)).or_insert(due);
        }
        self.has_news = true;
    }

    pub fn hear(&mut self, shared: &Shared, journal: &mut Journal, notice: Notice, time: Duration) {
        match notice {
            Notice::Changed(file) => self.add(file, time.saturating_add(self.debounce)),
            // The tracker tells of a read that finds another revision.
            Notice::MayHaveChanged(file) => {
                let environment = shared.environment.clone();
                let refresh = async move {
                    _ = Fetch::new(&environment, &Urgency::new(Priority::Normal)).reads().refresh(&file).await;
                };
                shared.executor.spawn(Urgency::new(Priority::Normal), refresh).detach();
            }
            Notice::Warning(message) => journal.warn(message),
        }
    }

    /// For an entry that has found other content in one of its files.
    pub fn unless_under_way(&mut self, entries: &Entries, id: EntryId, file: Key) {
        if !entries.roots_of(id).into_iter().all(|root| entries.registry().is_being_revised(root)) {
            self.at_once(file);
        }
    }

    /// For each entry that is being reloaded, or that a changed file concerns: those of the changed files that it has read.
    fn concerned(&self, entries: &Entries) -> BTreeMap<EntryId, HashSet<Key>> {
        let mut files: BTreeMap<_, HashSet<_>> = entries.inspect().reloading().map(|id| (id, HashSet::new())).collect();
        let readers = self.pending.keys().flat_map(|file| entries.catalog.readers_of(file));
        let readers: BTreeSet<_> = readers.chain(entries.catalog.at_work()).collect();
        for id in readers.into_iter().filter(|&id| entries.registry().contains(id)) {
            for file in entries.catalog[id].files().filter(|file| self.pending.contains_key(file)) {
                for root in entries.roots_of(id) {
                    files.entry(root).or_default().insert(file.clone());
                }
            }
        }
        files
    }

    /// Two entries belong together if they share a changed file, or one holds the other.
    fn groups(&self, entries: &Entries) -> Vec<Group> {
        let mut files = self.concerned(entries);
        let mut links = HashMap::<_, Vec<_>>::new();
        let mut readers = HashMap::new();
        for (&root, own) in &files {
            let mut others: Vec<_> = own.iter().filter_map(|file| readers.insert(file.clone(), root)).collect();
            entries.climb(root, |id| {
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
            let mut group = Group::default();
            let mut reached = vec![first];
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

    /// Ends the reloads that a change has overtaken, and starts those whose files have come to rest.
    pub fn review(&mut self, shared: &Shared, entries: &mut Entries, now: Duration) {
        if !std::mem::take(&mut self.has_news) && self.alarm.as_ref().is_none_or(|(due, _)| now < *due) {
            return;
        }
        if self.pending.values().any(|&due| due <= now) || entries.inspect().reloading().next().is_some() {
            let mut groups = self.groups(entries);
            while self.interrupt_overtaken(entries, &groups) {
                groups = self.groups(entries);
            }
            self.start_due(entries, groups, now);
        }
        let due = self.pending.values().min().copied();
        if due != self.alarm.as_ref().map(|(due, _)| *due) {
            let timers = shared.environment.timers.clone();
            let notifier = shared.mailbox.notifier.clone();
            let ring = |due: Duration| async move {
                timers.sleep(due.saturating_sub(timers.now())).await;
                notifier.notify(News::Work);
            };
            self.alarm = due.map(|due| (due, shared.executor.spawn(Urgency::new(Priority::Urgent), ring(due))));
        }
    }

    /// Returns whether there were any. Their entries are then pending again.
    fn interrupt_overtaken(&mut self, entries: &mut Entries, groups: &[Group]) -> bool {
        let mut has_found = false;
        for group in groups {
            let Some(due) = group.files.iter().map(|file| self.pending[file]).max() else { continue };
            for &root in &group.roots {
                for other in entries.inspect().reloading_with(root) {
                    self.add(entries.catalog[other].request.key.whole(), due);
                    has_found = true;
                }
                entries.apply(Action::InterruptReload(root));
            }
        }
        has_found
    }

    fn start_due(&mut self, entries: &mut Entries, groups: Vec<Group>, now: Duration) {
        let pending = std::mem::take(&mut self.pending);
        for Group { roots, files } in groups {
            match files.iter().map(|file| pending[file]).max() {
                Some(due) if due > now => self.pending.extend(files.into_iter().map(|file| (file, due))),
                Some(_) => {
                    // Those that only the cache has are given up.
                    for &root in &roots {
                        entries.apply(Action::Unload(root));
                    }
                    entries.reload_together(roots);
                    entries.apply(Action::StartOpens);
                }
                None => {}
            }
        }
        // What nothing has read yet may be read before it has come to rest.
        for (file, due) in pending.into_iter().filter(|&(_, due)| due > now) {
            self.pending.entry(file).or_insert(due);
        }
    }

    /// Call when the reload of `failed` has been abandoned, with what was `tried` for them.
    pub fn hold_back(&mut self, entries: &Entries, failed: Vec<EntryId>, tried: &[EntryId]) {
        let records = failed.iter().chain(tried).filter_map(|&id| entries.catalog.get(id));
        let causes = failed.iter().filter_map(|&id| entries.registry().error(id)).flat_map(Error::causes);
        let files = records.flat_map(|record| record.files()).chain(causes.filter_map(Error::file).cloned()).collect();
        self.failed.add(FailedReload { files, entries: failed }, |id| entries.registry().contains(id));
    }

    /// Starts the failed reloads again that have such an error.
    pub fn retry(&mut self, shared: &Shared, entries: &mut Entries, accepts: impl Fn(&Error) -> bool) {
        self.release_failed(entries, accepts);
        self.review(shared, entries, shared.environment.timers.now());
    }

    /// Makes the failed reloads due that have such an error.
    pub fn release_failed(&mut self, entries: &Entries, accepts: impl Fn(&Error) -> bool) {
        let failed: Vec<_> =
            self.failed.entries().filter(|&id| entries.registry().error(id).is_some_and(&accepts)).collect();
        self.release(failed);
    }

    /// Makes the failed reloads due that have one of these entries. Returns all their entries.
    pub fn release(&mut self, ids: impl IntoIterator<Item = EntryId>) -> HashSet<EntryId> {
        let reloads: Vec<_> = ids.into_iter().flat_map(|id| self.failed.take_with_entry(id)).collect();
        let mut released = HashSet::new();
        for FailedReload { files, entries } in reloads {
            released.extend(entries);
            for file in files {
                self.at_once(file);
            }
        }
        released
    }
}
