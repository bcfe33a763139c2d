//! What each entry takes, in bytes and in time, and the sums of that.

use std::time::Duration;

use super::entry::Entry;
use crate::budget::Domain;
use crate::units::Bytes;

/// What a request is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Phase {
    /// The host, to publish what it has reserved.
    Reserved,
    /// Its turn among the concurrent loads.
    Queued,
    /// Its loader. For a texture or mesh that finds out only the size.
    Opening,
    /// Memory, or its turn to be filled.
    Room,
    /// The source.
    Reading,
    /// A worker that decodes it.
    Decoding,
    /// The staging belt, and the next step.
    Uploading,
    /// Assets that it depends on.
    Dependencies,
}

impl Phase {
    const ALL: [Self; 8] = {
        use Phase::*;
        [Reserved, Queued, Opening, Room, Reading, Decoding, Uploading, Dependencies]
    };
}

/// Memory that is resident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryUse {
    pub device: Bytes,
    pub host: Bytes,
}

impl MemoryUse {
    pub(crate) fn of(domain: Domain, bytes: Bytes) -> Self {
        if domain.on_device() {
            Self { device: bytes, host: Bytes::ZERO }
        } else {
            Self { device: Bytes::ZERO, host: bytes }
        }
    }

    pub fn total(self) -> Bytes {
        self.device + self.host
    }

    fn trade(&mut self, old: Self, new: Self) {
        self.device = self.device - old.device + new.device;
        self.host = self.host - old.host + new.host;
    }
}

/// An entry as the sums have it.
#[derive(Default)]
pub(super) struct Booking {
    memory: MemoryUse,
    is_idle: bool,
    /// And since when.
    phase: Option<(Phase, Duration)>,
    seconds: [f32; Phase::ALL.len()],
}

impl Booking {
    fn idle_memory(&self) -> MemoryUse {
        if self.is_idle { self.memory } else { MemoryUse::default() }
    }
}

impl Entry {
    /// How long it has spent in each phase.
    pub(crate) fn times(&self, now: Duration) -> Vec<(Phase, Duration)> {
        let mut seconds = self.booking.seconds;
        if let Some((phase, since)) = self.booking.phase {
            seconds[phase as usize] += (now - since).as_secs_f32();
        }
        let times = Phase::ALL.into_iter().zip(seconds).filter(|&(_, seconds)| seconds > 0.0);
        times.map(|(phase, seconds)| (phase, Duration::try_from_secs_f32(seconds).unwrap_or(Duration::MAX))).collect()
    }
}

#[derive(Default)]
pub(super) struct Totals {
    /// For each kind, how many entries there are.
    kinds: Vec<(usize, MemoryUse)>,
    /// Of the entries that nobody uses.
    idle: MemoryUse,
}

impl Totals {
    pub fn kinds(&self) -> &[(usize, MemoryUse)] {
        &self.kinds
    }

    pub fn idle(&self) -> MemoryUse {
        self.idle
    }

    pub fn add(&mut self, kind: usize) {
        self.kinds.resize(self.kinds.len().max(kind + 1), Default::default());
        self.kinds[kind].0 += 1;
    }

    pub fn remove(&mut self, entry: &Entry) {
        self.kinds[entry.kind].0 -= 1;
        self.kinds[entry.kind].1.trade(entry.booking.memory, MemoryUse::default());
        self.idle.trade(entry.booking.idle_memory(), MemoryUse::default());
    }

    /// Call when an entry has changed. Returns whether more is idle than before.
    pub fn update(&mut self, entry: &mut Entry, now: Duration) -> bool {
        let memory = entry.memory();
        let phase = entry.phase();
        let idle_before = entry.booking.idle_memory();
        self.kinds[entry.kind].1.trade(entry.booking.memory, memory);
        entry.booking.memory = memory;
        entry.booking.is_idle = !entry.is_used();
        self.idle.trade(idle_before, entry.booking.idle_memory());
        if let Some((phase, since)) = std::mem::replace(&mut entry.booking.phase, phase.map(|phase| (phase, now))) {
            entry.booking.seconds[phase as usize] += (now - since).as_secs_f32();
        }
        entry.booking.idle_memory().total() > idle_before.total()
    }
}
