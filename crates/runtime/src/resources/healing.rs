//! Tries again what has failed for a reason that may pass, for as long as it is wanted.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use resident_core::error::{Error, Fault, Transient};
use resident_core::identity::{EntryId, Key};
use resident_core::priority::{Priority, Urgency};

use super::entries::Entries;
use super::mailbox::Message;
use super::notifier::News;
use super::outages::{Cause, Outages};
use super::reloading::Reloads;
use super::shared::Shared;
use crate::jobs::Fetch;

fn transient(entries: &Entries, id: EntryId) -> Option<&Transient> {
    entries.registry().error(id)?.transient()
}

fn is_used(entries: &Entries, id: EntryId) -> bool {
    entries.registry().get(id).is_some_and(|entry| entry.is_used())
}

impl Outages {
    pub fn start_healing(&mut self, shared: &Arc<Shared>, entries: &mut Entries, reloads: &mut Reloads, id: EntryId) {
        let Some(cause) = transient(entries, id).map(Cause::of) else { return };
        // A reload that fails passes its error on to the entry that it is for, and a leased revision has no file any more.
        let record = &entries.catalog[id];
        if record.is_revision || record.is_made() || record.request.variant.is_none() {
            return;
        }
        let now = shared.environment.timers.now();
        if self.note_failure(id, now) && cause.fault == Fault::Changed {
            return self.try_again(shared, entries, reloads, vec![id]);
        }
        // With a watcher, a file that goes is being worked on, and may stay away.
        let has_grace =
            cause.fault == Fault::Unreachable || (cause.fault.is_likely_to_pass() && !shared.tracker.watches());
        if let Some(due) = self.add(id, &cause, has_grace, now) {
            self.start_probing(shared, cause, due);
        }
    }

    /// Probes without a step, so that a host which draws on demand sleeps until the source is back.
    fn start_probing(&mut self, shared: &Arc<Shared>, cause: Cause, mut due: Duration) {
        let Some(outage) = self.get_mut(&cause) else { return };
        let manager = Arc::downgrade(shared);
        let environment = shared.environment.clone();
        let mailbox = shared.mailbox.clone();
        let job = async move {
            let urgency = Urgency::new(Priority::Normal);
            let timers = &environment.timers;
            loop {
                timers.sleep(due.saturating_sub(timers.now())).await;
                let probes = Shared::reach(&manager, |engine, shared| {
                    engine.outages.files_to_probe(shared, &engine.entries, &cause)
                });
                for (file, transient) in probes.unwrap_or_default() {
                    if Fetch::new(&environment, &urgency).reads().probe(&file, &transient).await {
                        return mailbox.post(Message::OutageOver(cause));
                    }
                }
                let next = Shared::reach(&manager, |engine, _| {
                    Some(engine.outages.get_mut(&cause)?.end_probe(cause.fault, timers.now()))
                });
                let Some(next) = next.flatten() else { return };
                due = next;
            }
        };
        outage.job = Some(shared.executor.spawn(Urgency::new(Priority::Normal), job));
    }

    /// Returns whether the outage lasts.
    fn forget_the_healed(&mut self, entries: &Entries, cause: &Cause, now: Duration) -> bool {
        self.prune(cause, |id| transient(entries, id).is_some_and(|it| Cause::of(it) == *cause), now)
    }

    /// There are none if nothing that waits is wanted.
    fn files_to_probe(&mut self, shared: &Shared, entries: &Entries, cause: &Cause) -> Vec<(Key, Transient)> {
        let now = shared.environment.timers.now();
        let was_in_grace = self.get_mut(cause).is_some_and(|outage| outage.is_in_grace);
        self.forget_the_healed(entries, cause, now);
        let ids = self.get_mut(cause).map(|outage| outage.begin_probes(cause.fault, |id| is_used(entries, id), now));
        // A frame that was not settled is owed a call.
        if was_in_grace && self.get_mut(cause).is_none_or(|outage| !outage.is_in_grace) {
            shared.mailbox.notifier.notify(News::Work);
        }
        let errors = ids.into_iter().flatten().filter_map(|id| entries.registry().error(id));
        errors.filter_map(|error| Some((error.file()?.clone(), error.transient()?.clone()))).collect()
    }

    /// Call when a probe has succeeded.
    pub fn end(&mut self, shared: &Arc<Shared>, entries: &mut Entries, reloads: &mut Reloads, cause: Cause) {
        let now = shared.environment.timers.now();
        self.forget_the_healed(entries, &cause, now);
        let Some(outage) = self.get_mut(&cause) else { return };
        let ids = outage.take_due(now);
        let due = outage.end_probe(cause.fault, now);
        if self.forget_the_healed(entries, &cause, now) {
            self.start_probing(shared, cause, due);
        }
        self.try_again(shared, entries, reloads, ids);
    }

    fn try_again(&mut self, shared: &Arc<Shared>, entries: &mut Entries, reloads: &mut Reloads, ids: Vec<EntryId>) {
        let now = shared.environment.timers.now();
        let reloaded: HashSet<_> = reloads.release(ids.iter().copied(), now);
        for id in ids {
            self.note_retry(id, now);
            let has_changed = transient(entries, id).is_some_and(|it| it.fault == Fault::Changed);
            match entries.registry().error(id).and_then(Error::file).cloned() {
                _ if reloaded.contains(&id) => {}
                Some(file) if has_changed => reloads.unless_under_way(entries, id, file),
                _ => {
                    entries.retry(id);
                    // It could not start, as behind an update that waits for room.
                    self.start_healing(shared, entries, reloads, id);
                }
            }
        }
    }

    /// Whether the picture is expected back soon.
    pub fn expect_healing(&self, entries: &Entries) -> bool {
        self.some_in_grace(|id| is_used(entries, id) && transient(entries, id).is_some())
    }
}
