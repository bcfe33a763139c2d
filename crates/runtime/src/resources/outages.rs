//! The entries that wait for a fault outside to pass, and when each fault is looked at next.
//!
//! All that have failed in one way at one origin share an outage. It is probed with one small read at a time, and they are
//! tried again together when one succeeds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resident_core::error::{Fault, Transient};
use resident_core::identity::EntryId;
use resident_io::source::outage_back_off;

use crate::jobs::Task;

/// Frames are not settled for this long after a fault that is likely to pass.
const GRACE: Duration = Duration::from_secs(15);
/// An entry that fails again within this time of a retry has not healed, and goes on backing off.
const RELAPSE: Duration = Duration::from_secs(45);
/// For this long after its failure, a file that a source lacks or has damaged is also probed out of turn.
const YOUTH: Duration = Duration::from_secs(90);
const MOST_PROBES_A_ROUND: usize = 32;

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
    last_probe: Duration,
}

impl Waiter {
    /// Each time that its age has doubled.
    fn has_own_turn(&self, now: Duration) -> bool {
        let age = now - self.first_failure;
        let age_at_probe = (self.last_probe - self.first_failure).max(Duration::from_millis(500));
        (2 * age_at_probe..YOUTH).contains(&age)
    }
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
        outage.waiters.insert(id, Waiter { first_failure, due: own_due, probes: 0, last_probe: now });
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
    /// The entries whose files are probed next. They take turns, the newest first, so that one which stays broken hides no other.
    pub fn begin_probes(&mut self, fault: Fault, is_wanted: impl Fn(EntryId) -> bool, now: Duration) -> Vec<EntryId> {
        self.next_probe = None;
        self.is_in_grace &= now < self.since + GRACE;
        let newest = self.waiters.values().map(|waiter| waiter.first_failure).max().unwrap_or(now);
        let ready = self.waiters.iter_mut().filter(|(id, waiter)| waiter.due <= now && is_wanted(**id));
        // Files that are broken tend to be neighbours, and this order spreads the turns among them.
        let mut ready: Vec<_> =
            ready.enumerate().map(|(index, (&id, waiter))| (index.reverse_bits(), id, waiter)).collect();
        // While the newest failures are young beside the others, only they have turns.
        let is_old = |waiter: &Waiter| newest - waiter.first_failure > now - newest + GRACE;
        ready.sort_unstable_by_key(|(request, _, waiter)| (is_old(waiter), waiter.probes, *request));
        let mut ids = Vec::new();
        for (_, id, waiter) in ready {
            let is_probed_alone = fault != Fault::Unreachable && waiter.has_own_turn(now);
            if ids.is_empty() || (is_probed_alone && ids.len() < MOST_PROBES_A_ROUND) {
                waiter.probes += 1;
                waiter.last_probe = now;
                ids.push(id);
            }
        }
        ids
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
