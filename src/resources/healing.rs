//! Tries again what has failed for a reason that may pass, for as long as it is wanted.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::bell::News;
use super::engine::Engine;
use super::mailbox::Message;
use super::outages::Cause;
use super::shared::Shared;
use crate::error::{Error, Fault, Transient};
use crate::identity::{EntryId, Key};
use crate::loader::Fetch;
use crate::priority::{Priority, Urgency};
use crate::residency::Residency;

fn transient(residency: &Residency, id: EntryId) -> Option<&Transient> {
    residency.error(id)?.transient()
}

impl Engine {
    pub(super) fn start_healing(&mut self, shared: &Arc<Shared>, id: EntryId) {
        let Some(cause) = transient(&self.residency, id).map(Cause::of) else { return };
        // A reload that fails passes its error on to the entry that it is for, and a leased revision has no file any more.
        let record = &self.catalog[id];
        if record.is_successor || record.is_made() || record.order.variant.is_none() {
            return;
        }
        let now = shared.environment.timers.now();
        if self.outages.note_failure(id, now) && cause.fault == Fault::Changed {
            return self.try_again(shared, vec![id], now);
        }
        // With a watcher, a file that goes is being worked on, and may stay away.
        let has_grace =
            cause.fault == Fault::Unreachable || (cause.fault.is_likely_to_pass() && !shared.tracker.watches());
        if let Some(due) = self.outages.add(id, &cause, has_grace, now) {
            self.start_probing(shared, cause, due);
        }
    }

    /// Probes without a step, so that a host which draws on demand sleeps until the source is back.
    fn start_probing(&mut self, shared: &Arc<Shared>, cause: Cause, mut due: Duration) {
        let Some(outage) = self.outages.get_mut(&cause) else { return };
        let manager = Arc::downgrade(shared);
        let environment = shared.environment.clone();
        let mailbox = shared.mailbox.clone();
        let job = async move {
            let urgency = Urgency::new(Priority::Normal);
            let timers = &environment.timers;
            loop {
                timers.sleep(due.saturating_sub(timers.now())).await;
                let probes = Shared::reach(&manager, |engine, shared| engine.begin_probes(shared, &cause));
                for (file, transient) in probes.unwrap_or_default() {
                    if Fetch::new(&environment, &urgency).reads().probe(&file, &transient).await {
                        return mailbox.post(Message::OutageOver(cause));
                    }
                }
                let end_probe = |engine: &mut Engine, _: &_| {
                    Some(engine.outages.get_mut(&cause)?.end_probe(cause.fault, timers.now()))
                };
                let Some(next) = Shared::reach(&manager, end_probe).flatten() else { return };
                due = next;
            }
        };
        outage.job = Some(shared.executor.spawn(Urgency::new(Priority::Normal), job));
    }

    fn prune_outage(&mut self, cause: &Cause, now: Duration) -> bool {
        let has_cause = |id| transient(&self.residency, id).is_some_and(|it| Cause::of(it) == *cause);
        self.outages.prune(cause, has_cause, now)
    }

    /// The files to read: none if nothing that waits is wanted.
    fn begin_probes(&mut self, shared: &Shared, cause: &Cause) -> Vec<(Key, Transient)> {
        let now = shared.environment.timers.now();
        let was_in_grace = self.outages.get_mut(cause).is_some_and(|outage| outage.is_in_grace);
        self.prune_outage(cause, now);
        let is_wanted = |id| self.residency.is_used(id);
        let ids = self.outages.get_mut(cause).map(|outage| outage.begin_probes(cause.fault, is_wanted, now));
        // A frame that was not settled is owed a call.
        if was_in_grace && self.outages.get_mut(cause).is_none_or(|outage| !outage.is_in_grace) {
            shared.mailbox.bell.ring(News::Work);
        }
        let errors = ids.into_iter().flatten().filter_map(|id| self.residency.error(id));
        errors.filter_map(|error| Some((error.file()?.clone(), error.transient()?.clone()))).collect()
    }

    pub(super) fn end_outage(&mut self, shared: &Arc<Shared>, cause: Cause) {
        let now = shared.environment.timers.now();
        self.prune_outage(&cause, now);
        let Some(outage) = self.outages.get_mut(&cause) else { return };
        let ids = outage.take_due(now);
        let due = outage.end_probe(cause.fault, now);
        if self.prune_outage(&cause, now) {
            self.start_probing(shared, cause, due);
        }
        self.try_again(shared, ids, now);
    }

    fn try_again(&mut self, shared: &Arc<Shared>, ids: Vec<EntryId>, now: Duration) {
        let reloaded = self.release_batches_of(&ids.iter().copied().collect::<HashSet<_>>());
        for id in ids {
            self.outages.note_retry(id, now);
            let has_changed = transient(&self.residency, id).is_some_and(|it| it.fault == Fault::Changed);
            match self.residency.error(id).and_then(Error::file).cloned() {
                _ if reloaded.contains(&id) => {}
                Some(file) if has_changed => self.reload_unless_under_way(id, file),
                _ => {
                    self.retry_entry(id);
                    // It could not start, as behind an update that waits for room.
                    self.start_healing(shared, id);
                }
            }
        }
    }

    /// Whether the picture is expected back soon.
    pub(super) fn awaits_healing(&self) -> bool {
        self.outages.some_in_grace(|id| self.residency.is_used(id) && transient(&self.residency, id).is_some())
    }
}
