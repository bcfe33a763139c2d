//! The entries that wait for a fault outside to pass, and when each fault is looked at next.
//!
//! All that have failed in one way at one origin share an outage. It is probed with one small read at a time, however many
//! wait, and they are tried again together when that succeeds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Fault, Transient};
use crate::identity::EntryId;
use crate::loader::{Task, outage_back_off};

/// Frames are not settled for this long after a fault that is likely to pass.
const GRACE: Duration = Duration::from_secs(15);
/// An entry that fails again within this time of a retry has not healed, and goes on backing off.
const RELAPSE: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cause {
    pub fault: Fault,
    origin: Option<Arc<str>>,
}

impl Cause {
    pub fn of(transient: &Transient) -> Self {
        Self { fault: transient.fault, origin: transient.origin.clone() }
    }
}

struct History {
    first_failure: Duration,
    last_retry: Option<Duration>,
}

struct Waiter {
    first_failure: Duration,
    /// It is not tried before this.
    due: Duration,
    probes: u32,
}

pub(super) struct Outage {
    since: Duration,
    waiters: BTreeMap<EntryId, Waiter>,
    /// `None` while a probe is under way.
    next_probe: Option<Duration>,
    /// The picture is expected back so soon that frames are not settled.
    pub is_in_grace: bool,
    /// The job that probes it.
    pub job: Option<Task>,
}

#[derive(Default)]
pub(super) struct Outages {
    all: BTreeMap<Cause, Outage>,
    histories: BTreeMap<EntryId, History>,
}

impl Outages {
    /// Notes a failure. Returns whether it is the entry's first since it was last well.
    pub fn note_failure(&mut self, id: EntryId, now: Duration) -> bool {
        let is_relapse = |it: &History| it.last_retry.is_none_or(|retry| now < retry + RELAPSE);
        let is_first = !self.histories.get(&id).is_some_and(is_relapse);
        if is_first {
            self.histories.insert(id, History { first_failure: now, last_retry: None });
        }
        is_first
    }

    pub fn note_retry(&mut self, id: EntryId, now: Duration) {
        self.histories.entry(id).and_modify(|history| history.last_retry = Some(now));
    }

    pub fn forget(&mut self, id: EntryId) {
        if self.histories.remove(&id).is_some() {
            for outage in self.all.values_mut() {
                outage.waiters.remove(&id);
            }
        }
    }

    /// Makes an entry wait whose failure has been noted. Returns the time of the next probe, if that needs a new job.
    pub fn add(&mut self, id: EntryId, cause: &Cause, has_grace: bool, now: Duration) -> Option<Duration> {
        let first_failure = self.histories[&id].first_failure;
        let due = now + outage_back_off(cause.fault, first_failure, now);
        let outage = self.all.entry(cause.clone()).or_insert_with(|| Outage {
            since: first_failure,
            waiters: BTreeMap::new(),
            next_probe: Some(Duration::MAX),
            is_in_grace: false,
            job: None,
        });
        // A first failure waits only for the probe.
        let own_due = if first_failure == now { now } else { due };
        outage.waiters.insert(id, Waiter { first_failure, due: own_due, probes: 0 });
        // That a source is unreachable is no news. But files go missing one by one, and an old loss says nothing of a new one.
        let is_news = cause.fault != Fault::Unreachable || outage.waiters.len() == 1;
        if is_news {
            outage.since = outage.since.max(first_failure);
        }
        outage.is_in_grace |= has_grace && now < outage.since + GRACE;
        let is_sooner = outage.next_probe.is_some_and(|next| due < next) && (is_news || outage.job.is_none());
        is_sooner.then(|| *outage.next_probe.insert(due))
    }

    pub fn get_mut(&mut self, cause: &Cause) -> Option<&mut Outage> {
        self.all.get_mut(cause)
    }

    /// Drops the entries that no longer have this cause, and the outage if none is left. Returns whether it lasts.
    pub fn prune(&mut self, cause: &Cause, still_waits: impl Fn(EntryId) -> bool, now: Duration) -> bool {
        let Some(outage) = self.all.get_mut(cause) else { return false };
        for (id, _) in outage.waiters.extract_if(.., |&id, _| !still_waits(id)) {
            self.histories.entry(id).and_modify(|history| history.last_retry = history.last_retry.or(Some(now)));
        }
        if outage.waiters.is_empty() {
            self.all.remove(cause);
        }
        self.all.contains_key(cause)
    }

    pub fn some_in_grace(&self, is_wanted: impl Fn(EntryId) -> bool) -> bool {
        self.all.values().any(|outage| outage.is_in_grace && outage.waiters.keys().any(|&id| is_wanted(id)))
    }
}

impl Outage {
    /// The entry whose file is probed next. They take turns, the newest first, so that one which stays broken hides no other.
    pub fn begin_probe(&mut self, is_wanted: impl Fn(EntryId) -> bool, now: Duration) -> Option<EntryId> {
        self.next_probe = None;
        self.is_in_grace &= now < self.since + GRACE;
        let newest = self.waiters.values().map(|waiter| waiter.first_failure).max()?;
        let ready = self.waiters.iter_mut().filter(|(id, waiter)| waiter.due <= now && is_wanted(**id));
        // While the newest failures are young beside the others, only they are probed.
        let rank = |waiter: &Waiter| (newest - waiter.first_failure > now - newest + GRACE, waiter.probes);
        let (&id, waiter) = ready.min_by_key(|(_, waiter)| rank(waiter))?;
        waiter.probes += 1;
        Some(id)
    }

    /// Returns when the next probe is due.
    pub fn end_probe(&mut self, fault: Fault, now: Duration) -> Duration {
        *self.next_probe.insert(now + outage_back_off(fault, self.since, now))
    }

    /// Takes out the entries that are to be tried again.
    pub fn take_due(&mut self, now: Duration) -> Vec<EntryId> {
        self.waiters.extract_if(.., |_, waiter| waiter.due <= now).map(|(id, _)| id).collect()
    }
}
