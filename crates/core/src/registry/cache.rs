//! The cache: entries that nobody uses, and that the manager holds in case somebody will.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use slotmap::SecondaryMap;

use super::entry::{Interest, StateKind, Status};
use super::holds::Hold;
use super::{MemoryUse, Registry};
use crate::error::ErrorKind;
use crate::identity::EntryId;
use crate::units::Bytes;

const USUAL_SIZE: Bytes = Bytes::mib(256);
/// About what the records of an entry take, so that the limit also bounds the number of tiny ones.
const ENTRY_BYTES: u64 = 1 << 10;
/// A failure that nobody holds is remembered this long, so that asking in every frame does not read in every frame.
const FAILURE_MEMORY: Duration = Duration::from_secs(2);

/// What becomes of an asset that nobody holds any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cache {
    /// It stays until its room is needed, or idle assets take more than this on the GPU and the host together. The one
    /// that was used least recently goes first. This is the default, with 256 MiB.
    LeastRecent(Bytes),
    /// It stays until it is [unloaded](struct.Resources.html#method.unload) or [trimmed](struct.Resources.html#method.trim), even if other
    /// assets are refused for that.
    Manual,
    /// It is released at once.
    Off,
}

impl Default for Cache {
    fn default() -> Self {
        Self::LeastRecent(USUAL_SIZE)
    }
}

/// Why an asset has left memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Eviction {
    /// Its last holder let go, and the cache did not take it.
    Released,
    /// Its last holder let go before it had loaded.
    Cancelled,
    /// It was idle, and the cache was over its size.
    CacheFull,
    /// It was idle or prefetched, and its room was needed.
    Pressure,
    /// The host asked for that.
    Unloaded,
}

/// Prefetched entries come before those that have been used, and each kind is in order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    was_used: bool,
    number: u64,
}

#[derive(Default)]
pub(super) struct Idle {
    policy: Cache,
    places: SecondaryMap<EntryId, (Rank, Interest)>,
    order: BTreeMap<Rank, EntryId>,
    /// Those whose going may free GPU memory.
    on_device: BTreeSet<Rank>,
    on_probation: usize,
    last_number: u64,
    /// With the time at which each is forgotten.
    failures: VecDeque<(Duration, Rank)>,
    /// Those that something of did not fit. The next plan evicts them.
    doomed: Vec<Rank>,
    pins: SecondaryMap<EntryId, Interest>,
}

impl Idle {
    pub fn new(policy: Cache) -> Self {
        Self { policy, ..Self::default() }
    }

    fn may_evict(&self, rank: &Rank) -> bool {
        !rank.was_used || self.policy != Cache::Manual
    }
}

fn cache_hold(interest: Interest) -> Hold {
    Hold { is_use: false, ..Hold::of_user(interest) }
}

impl Registry {
    pub(super) fn is_idle(&self, id: EntryId) -> bool {
        self.idle.places.contains_key(id)
    }

    /// Whether it was used before, if it is in the cache.
    pub fn idle_after_use(&self, id: EntryId) -> Option<bool> {
        self.idle.places.get(id).map(|(rank, _)| rank.was_used)
    }

    pub fn is_pinned(&self, id: EntryId) -> bool {
        self.idle.pins.contains_key(id)
    }

    /// How many entries are in the cache, without their parts.
    pub fn idle_count(&self) -> usize {
        self.idle.places.len()
    }

    /// What only the cache keeps.
    pub fn idle_memory(&self) -> MemoryUse {
        self.totals.idle()
    }

    /// Call before a user's hold ends. The cache holds an entry in the same way, so that nothing of it changes.
    pub(super) fn offer_to_cache(&mut self, id: EntryId, interest: Interest) {
        let entry = &self[id];
        let is_worth_it = match &entry.error {
            _ if entry.summary.is_busy || entry.summary.is_refused => false,
            Some(error) if !entry.is_published() => {
                !matches!(error.kind(), ErrorKind::QueueFull | ErrorKind::Cancelled)
            }
            _ => self.idle.policy != Cache::Off,
        };
        if is_worth_it && entry.users == 1 && entry.from_file && !self.is_closed {
            self.keep_idle(id, interest, true);
        }
    }

    /// Holds an entry on probation, unless it is held already.
    pub(crate) fn prefetch(&mut self, id: EntryId, interest: Interest) {
        if !self[id].is_used() && !self.is_idle(id) {
            self.keep_idle(id, interest, false);
        }
    }

    fn keep_idle(&mut self, id: EntryId, interest: Interest, was_used: bool) {
        self.add_hold(id, cache_hold(interest));
        let idle = &mut self.idle;
        idle.last_number += 1;
        idle.on_probation += usize::from(!was_used);
        let rank = Rank { was_used, number: idle.last_number };
        idle.places.insert(id, (rank, interest));
        idle.order.insert(rank, id);
        let entry = &self.entries[id];
        if !entry.dependencies.is_empty() || !matches!(entry.status, Status::Assembled | Status::Unreadable) {
            idle.on_device.insert(rank);
        }
        self.review_idle(id);
        self.has_news = true;
    }

    /// Call when an entry's summary has changed.
    pub(super) fn review_idle(&mut self, id: EntryId) {
        let Some(&(rank, _)) = self.idle.places.get(id) else { return };
        let entry = &self.entries[id];
        if entry.summary.is_refused || entry.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::QueueFull) {
            self.idle.doomed.push(rank);
            self.has_news = true;
        } else if entry.state_kind() == StateKind::Failed && !entry.is_published() {
            self.idle.failures.push_back((self.now + FAILURE_MEMORY, rank));
        }
    }

    pub(crate) fn leave_cache(&mut self, id: EntryId, reason: Eviction) {
        if let Some((rank, interest)) = self.idle.places.remove(id) {
            self.idle.order.remove(&rank);
            self.idle.on_device.remove(&rank);
            self.idle.on_probation -= usize::from(!rank.was_used);
            self.end_hold(id, cache_hold(interest), reason);
        }
    }

    fn evict(&mut self, rank: Rank, reason: Eviction) {
        if let Some(&id) = self.idle.order.get(&rank) {
            self.leave_cache(id, reason);
        }
    }

    pub(super) fn forget_failures(&mut self) {
        while let Some((_, rank)) = self.idle.failures.pop_front_if(|(due, _)| *due <= self.now) {
            self.evict(rank, Eviction::Released);
        }
    }

    /// Keeps the cache within its size. Prefetched entries go first while they are over a quarter of it.
    pub(crate) fn tidy_cache(&mut self) {
        for rank in std::mem::take(&mut self.idle.doomed) {
            self.evict(rank, Eviction::Pressure);
        }
        let limit = match self.idle.policy {
            Cache::LeastRecent(limit) => limit,
            Cache::Manual => return,
            Cache::Off => USUAL_SIZE,
        };
        while self.idle_memory().total() + Bytes::new(ENTRY_BYTES * self.idle_count() as u64) > limit {
            let was_used = self.idle.on_probation <= (self.idle_count() / 4).max(1);
            let first = self.idle.order.range(Rank { was_used, number: 0 }..).chain(&self.idle.order).next();
            let Some((&rank, _)) = first else { return };
            self.evict(rank, Eviction::CacheFull);
        }
    }

    /// Evicts until `bytes` of the GPU are given up, or nothing is left to evict. Returns whether anything was.
    pub(crate) fn evict_from_device(&mut self, bytes: Bytes) -> bool {
        let before = self.idle_memory().device;
        let mut has_evicted = false;
        while !(has_evicted && before - self.idle_memory().device >= bytes)
            && let Some(&rank) = self.idle.on_device.first().filter(|rank| self.idle.may_evict(rank))
        {
            self.evict(rank, Eviction::Pressure);
            has_evicted = true;
        }
        has_evicted
    }

    /// Evicts until the cache keeps nothing on the host. Returns whether any host memory was given up.
    pub(crate) fn evict_from_host(&mut self) -> bool {
        let before = self.idle_memory().host;
        while self.idle_memory().host > Bytes::ZERO
            && let Some(&rank) = self.idle.order.keys().next().filter(|rank| self.idle.may_evict(rank))
        {
            self.evict(rank, Eviction::Pressure);
        }
        self.idle_memory().host < before
    }

    /// Evicts idle entries, in their order, until they take no more than `size`; without one, all of them.
    pub(crate) fn trim_cache(&mut self, size: Option<Bytes>) {
        while size.is_none_or(|size| self.idle_memory().total() > size)
            && let Some(&rank) = self.idle.order.keys().next()
        {
            self.evict(rank, Eviction::Unloaded);
        }
    }

    /// Holds an entry as it is held now, until it is unpinned.
    pub(crate) fn pin(&mut self, id: EntryId) {
        if let Some(entry) = self.get(id).filter(|_| !self.is_pinned(id)) {
            let interest = if entry.is_whole() { Interest::Whole } else { Interest::Streamed };
            self.idle.pins.insert(id, interest);
            self.hold(id, interest);
        }
    }

    pub(crate) fn unpin(&mut self, id: EntryId) {
        if let Some(interest) = self.idle.pins.remove(id) {
            self.release(id, interest);
        }
    }

    pub(crate) fn unpin_all(&mut self) {
        for (id, interest) in std::mem::take(&mut self.idle.pins) {
            self.release(id, interest);
        }
    }
}
