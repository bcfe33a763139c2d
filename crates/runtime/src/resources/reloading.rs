//! Decides when the entries that a changed file concerns are loaded again.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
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
use super::reload_groups::{Group, GroupFinder};
use super::shared::Shared;
use crate::jobs::{Fetch, Task};

/// So many of the groups that a watcher has made due are started in one review. The rest wait for the next.
const GROUPS_AT_ONCE: usize = 64;
/// They also wait while so many reloads are under way, since each step looks at all of those.
const MOST_UNDER_WAY: usize = 512;
/// So many of a watcher's changes are looked at in one review.
const CHANGES_AT_ONCE: usize = 256;

pub(super) struct Reloads {
    debounce: Duration,
    /// The changes that no review has looked at, with when each is due.
    heard: VecDeque<(Key, Duration)>,
    /// The files that have changed, and when each is due.
    pending: HashMap<Key, Duration>,
    /// The files that have changed, in the order in which they are due.
    queue: BTreeSet<(Duration, Key)>,
    /// Those that have changed since the last review.
    news: HashSet<Key>,
    /// The last review has left some that were due.
    is_behind: bool,
    failed: FailedReloads,
    /// Asks for a step when the first is due.
    alarm: Option<(Duration, Task)>,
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
        Self {
            debounce,
            heard: VecDeque::new(),
            pending: HashMap::new(),
            queue: BTreeSet::new(),
            news: HashSet::new(),
            is_behind: false,
            failed: FailedReloads::default(),
            alarm: None,
        }
    }

    pub fn has_news(&self) -> bool {
        self.is_behind || !self.news.is_empty() || !self.heard.is_empty()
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
            self.postpone(&file, due);
            self.news.insert(file);
        }
    }

    /// Makes a file pending, until `due` at least.
    fn postpone(&mut self, file: &Key, due: Duration) {
        let due = self.remove(file).map_or(due, |known| known.max(due));
        self.pending.insert(file.clone(), due);
        self.queue.insert((due, file.clone()));
    }

    fn remove(&mut self, file: &Key) -> Option<Duration> {
        let due = self.pending.remove(file)?;
        self.queue.remove(&(due, file.clone()));
        Some(due)
    }

    pub fn hear(&mut self, shared: &Shared, journal: &mut Journal, notice: Notice, time: Duration) {
        match notice {
            Notice::Changed(file) => self.heard.push_back((file, time.saturating_add(self.debounce))),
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

    /// Ends the reloads that a change has overtaken, and starts those whose files have come to rest.
    pub fn review(&mut self, shared: &Shared, entries: &mut Entries, now: Duration) {
        if !self.has_news() && self.alarm.as_ref().is_none_or(|(due, _)| now < *due) {
            return;
        }
        for (file, due) in self.heard.drain(..self.heard.len().min(CHANGES_AT_ONCE)).collect::<Vec<_>>() {
            self.add(file, due);
        }
        let mut finder = GroupFinder::new(entries);
        let news = std::mem::take(&mut self.news);
        let mut seen = HashSet::new();
        for file in news {
            if entries.inspect().some_are_reloading() && !seen.contains(&file) {
                seen.extend(self.interrupt_group(entries, &mut finder, file).files);
            }
        }
        self.start_due(entries, &mut finder, now);
        self.news.clear();

        let due = self.queue.first().map(|&(due, _)| due);
        self.is_behind = due.is_some_and(|due| due <= now);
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

    fn due_of(&self, group: &Group) -> Duration {
        group.files.iter().map(|file| self.pending[file]).max().unwrap_or_default()
    }

    /// Ends the reloads in a pending file's group. Their files are then pending again, and in the group that is returned.
    fn interrupt_group(&mut self, entries: &mut Entries, finder: &mut GroupFinder, file: Key) -> Group {
        loop {
            let group = finder.around(entries, &self.pending, file.clone());
            let due = self.due_of(&group);
            let mut has_found = false;
            for &root in &group.roots {
                for other in entries.inspect().reloading_with(root) {
                    self.add(entries.catalog[other].request.key.whole(), due);
                    has_found = true;
                }
                entries.apply(Action::InterruptReload(root));
            }
            if !has_found {
                return group;
            }
            finder.forget();
        }
    }

    fn start_due(&mut self, entries: &mut Entries, finder: &mut GroupFinder, now: Duration) {
        // A change that has yet to be looked at may belong with one that is due.
        let room =
            if self.heard.is_empty() { MOST_UNDER_WAY.saturating_sub(entries.inspect().transactions()) } else { 0 };
        let mut groups = 0;
        while let Some((due, file)) = self.queue.first().cloned()
            && due <= now
            && (due.is_zero() || groups < GROUPS_AT_ONCE.min(room))
        {
            groups += 1;
            let group = self.interrupt_group(entries, finder, file);
            let due = self.due_of(&group);
            if due > now {
                for file in &group.files {
                    self.postpone(file, due);
                }
                continue;
            }
            for file in &group.files {
                self.remove(file);
            }
            // Those that only the cache has are given up.
            for &root in &group.roots {
                entries.apply(Action::Unload(root));
            }
            entries.reload_together(group.roots);
            entries.apply(Action::StartOpens);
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
        let reloads: Vec<_> = failed.into_iter().flat_map(|id| self.failed.take_with_entry(id)).collect();
        for file in reloads.into_iter().flat_map(|reload| reload.files) {
            self.at_once(file);
        }
    }

    /// Queues the failed reloads that have one of these entries, as if their files had changed. Returns all their entries.
    pub fn release(&mut self, ids: impl IntoIterator<Item = EntryId>, now: Duration) -> HashSet<EntryId> {
        let mut released = HashSet::new();
        for FailedReload { files, entries } in ids.into_iter().flat_map(|id| self.failed.take_with_entry(id)) {
            released.extend(entries);
            self.heard.extend(files.into_iter().map(|file| (file, now)));
        }
        released
    }
}
