//! The cache: entries that nobody uses, and that the manager holds in case somebody will.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use slotmap::SecondaryMap;

use super::entry::{Body, FloorState, Grip};
use super::{Interest, Residency, Standing, VersionId};
use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::units::Bytes;

const USUAL_SIZE: Bytes = Bytes::mib(256);
/// About what the books of an entry take, so that the limit also bounds the number of tiny ones.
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
    /// It stays until it is [unloaded](crate::Resources::unload) or [trimmed](crate::Resources::trim), even if other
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
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Eviction {
    /// Its last holder let go, and the cache did not take it.
    Released,
    /// The same before it had loaded.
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
    /// Host memory has been given up, and is back when this is destroyed.
    reclaiming: Option<VersionId>,
    /// They lacked host memory. The end of `reclaiming` queues them again.
    parked: Vec<EntryId>,
}

impl Idle {
    pub fn contains(&self, id: EntryId) -> bool {
        self.places.contains_key(id)
    }

    /// Whether it was used before, if it is in the cache.
    pub fn was_used(&self, id: EntryId) -> Option<bool> {
        self.places.get(id).map(|(rank, _)| rank.was_used)
    }

    pub fn is_pinned(&self, id: EntryId) -> bool {
        self.pins.contains_key(id)
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn some_are_parked(&self) -> bool {
        !self.parked.is_empty()
    }
}

fn grip(interest: Interest) -> Grip {
    Grip { used: false, ..Grip::of_user(interest) }
}

impl Residency {
    /// Call before a user's hold ends. The cache holds an entry in the same way, so that nothing of it changes.
    pub(super) fn offer_to_cache(&mut self, id: EntryId, interest: Interest) {
        self.refresh();
        let entry = &self.entries[id];
        let is_worth_it = match &entry.error {
            _ if entry.told.busy || entry.told.refused => false,
            Some(error) if !entry.is_published() => {
                !matches!(error.kind(), ErrorKind::QueueFull | ErrorKind::Cancelled)
            }
            _ => self.policy.cache != Cache::Off,
        };
        if is_worth_it && entry.users == 1 && entry.from_file && !self.closed {
            self.keep_idle(id, interest, true);
        }
    }

    /// Holds an entry on probation, unless it is held already.
    pub fn prefetch(&mut self, id: EntryId, interest: Interest) {
        if self.entries[id].users == 0 && !self.idle.contains(id) {
            self.keep_idle(id, interest, false);
        }
    }

    fn keep_idle(&mut self, id: EntryId, interest: Interest, was_used: bool) {
        self.add_hold(id, grip(interest));
        let (idle, entry) = (&mut self.idle, &self.entries[id]);
        idle.last_number += 1;
        idle.on_probation += usize::from(!was_used);
        let rank = Rank { was_used, number: idle.last_number };
        idle.places.insert(id, (rank, interest));
        idle.order.insert(rank, id);
        if !entry.dependencies.is_empty() || !matches!(entry.body, Body::Assembled { .. } | Body::Unreadable) {
            idle.on_device.insert(rank);
        }
        self.review_idle(id);
        self.changed = true;
    }

    /// Call when an entry's summary has changed.
    pub(super) fn review_idle(&mut self, id: EntryId) {
        let (Some(&(rank, _)), entry) = (self.idle.places.get(id), &self.entries[id]) else { return };
        if entry.told.refused || entry.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::QueueFull) {
            self.idle.doomed.push(rank);
            self.changed = true;
        } else if entry.told.standing == Standing::Failed && !entry.is_published() {
            self.idle.failures.push_back((self.now + FAILURE_MEMORY, rank));
        }
    }

    pub(super) fn leave_cache(&mut self, id: EntryId, reason: Eviction) {
        if let Some((rank, interest)) = self.idle.places.remove(id) {
            self.idle.order.remove(&rank);
            self.idle.on_device.remove(&rank);
            self.idle.on_probation -= usize::from(!rank.was_used);
            self.end_hold(id, grip(interest), reason);
        }
    }

    fn evict(&mut self, rank: Rank, reason: Eviction) {
        if let Some(&id) = self.idle.order.get(&rank) {
            self.leave_cache(id, reason);
        }
    }

    pub(super) fn forget_failures(&mut self) {
        while let Some(&(_, rank)) = self.idle.failures.front().filter(|(due, _)| *due <= self.now) {
            self.idle.failures.pop_front();
            self.evict(rank, Eviction::Released);
        }
    }

    /// Keeps the cache within its size. Prefetched entries go first while they are over a quarter of it.
    pub(super) fn tidy_cache(&mut self) {
        self.refresh();
        std::mem::take(&mut self.idle.doomed).into_iter().for_each(|rank| self.evict(rank, Eviction::Pressure));
        let limit = match self.policy.cache {
            Cache::LeastRecent(limit) => limit,
            Cache::Manual => return,
            Cache::Off => USUAL_SIZE,
        };
        while self.stock.idle.total() + Bytes::new(ENTRY_BYTES * self.idle.len() as u64) > limit {
            let was_used = self.idle.on_probation <= (self.idle.len() / 4).max(1);
            let first = self.idle.order.range(Rank { was_used, number: 0 }..).chain(&self.idle.order).next();
            let Some((&rank, _)) = first else { return };
            self.evict(rank, Eviction::CacheFull);
        }
    }

    fn may_evict(&self, rank: &Rank) -> bool {
        !rank.was_used || self.policy.cache != Cache::Manual
    }

    /// Evicts until `bytes` of the GPU are given up, or nothing is left to evict. Returns whether anything was.
    pub(super) fn evict_from_device(&mut self, bytes: Bytes) -> bool {
        self.refresh();
        let (before, mut any) = (self.stock.idle.device(), false);
        while !(any && before - self.stock.idle.device() >= bytes)
            && let Some(&rank) = self.idle.on_device.first().filter(|rank| self.may_evict(rank))
        {
            self.evict(rank, Eviction::Pressure);
            any = true;
        }
        any
    }

    /// Returns whether host memory is on its way back.
    pub(super) fn evict_from_host(&mut self) -> bool {
        self.refresh();
        let before = self.stock.idle.host;
        while self.stock.idle.host > Bytes::ZERO
            && let Some(rank) = self.idle.order.keys().next().copied().filter(|rank| self.may_evict(rank))
        {
            self.evict(rank, Eviction::Pressure);
        }
        if self.stock.idle.host < before {
            self.expect_host_memory();
        }
        self.idle.reclaiming.is_some()
    }

    /// Says that host memory has been given up, which the live frames may still hold.
    pub fn expect_host_memory(&mut self) {
        self.idle.reclaiming = Some(self.retire_foreign(None));
    }

    /// Sets an entry aside that has failed with `error`, if idle entries were in its way.
    pub(super) fn park(&mut self, id: EntryId, error: &Error) -> bool {
        let entry = &self.entries[id];
        let parks = error.kind() == ErrorKind::OverBudget && entry.users > 0 && self.evict_from_host();
        self.idle.parked.extend(parks.then_some(id));
        parks
    }

    /// Call when a version is destroyed.
    pub(super) fn unpark(&mut self, version: VersionId) {
        if self.idle.reclaiming.take_if(|it| *it == version).is_none() {
            return;
        }
        for id in std::mem::take(&mut self.idle.parked) {
            if self.entries.get(id).is_some_and(|entry| matches!(entry.body, Body::Parked)) {
                self.set_body(id, Body::Queued);
            } else if self.floor_is(id, FloorState::Queued) {
                self.set_floor(id, FloorState::Settled);
                self.reconsider_floor(id);
            }
        }
    }

    /// Evicts idle entries, in their order, until they take no more than `size`; without one, all of them.
    pub fn trim_idle(&mut self, size: Option<Bytes>) {
        self.refresh();
        while size.is_none_or(|size| self.stock.idle.total() > size)
            && let Some(&rank) = self.idle.order.keys().next()
        {
            self.evict(rank, Eviction::Unloaded);
        }
    }

    /// Returns whether the entry is gone.
    pub fn unload(&mut self, id: EntryId) -> bool {
        self.leave_cache(id, Eviction::Unloaded);
        self.entries.get(id).is_none()
    }

    /// Holds an entry as it is held now, until it is unpinned.
    pub fn pin(&mut self, id: EntryId) {
        if let Some(entry) = self.entries.get(id).filter(|_| !self.idle.is_pinned(id)) {
            let interest = if entry.is_whole() { Interest::Whole } else { Interest::Streamed };
            self.idle.pins.insert(id, interest);
            self.hold(id, interest);
        }
    }

    pub fn unpin(&mut self, id: EntryId) {
        self.idle.pins.remove(id).into_iter().for_each(|interest| self.release(id, interest));
    }

    pub(super) fn unpin_all(&mut self) {
        std::mem::take(&mut self.idle.pins).into_iter().for_each(|(id, interest)| self.release(id, interest));
    }
}
