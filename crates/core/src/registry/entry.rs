//! What is known of each entry.

use super::graph::{Counts, Summary};
use super::schedule::RequestNumber;
use super::totals::{Booking, MemoryUse, Phase};
use crate::error::Error;
use crate::identity::{EntryId, Key};
use crate::priority::Priority;
use crate::units::Bytes;

/// How much of an entry a holder needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Every level.
    Whole,
    /// The levels that are in demand.
    Streamed,
}

/// Where a request stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It, or something that it depends on, is on its way.
    Loading,
    /// It is there: whole if it was loaded, with at least its tails if it is streamed. Parts of it may have failed
    /// and be drawn as fallbacks; [`Resources::failures`](struct.Resources.html#method.failures) lists those.
    Ready,
    /// It failed, or it does not fit in the budget with all its parts. A good version from before stays in use.
    Failed(Error),
}

/// A [`State`] without its error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StateKind {
    #[default]
    Loading,
    Ready,
    Failed,
}

/// Why there is an entry.
#[derive(Clone, Copy)]
pub enum Origin {
    /// The host makes it, and so it cannot be had again.
    Made,
    Request(Priority),
    Dependency(EntryId),
}

/// How far an entry itself has come, whatever its dependencies do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Status {
    /// The host will publish it, or roll it back. Or it was lost with the device, and is not restored yet.
    Reserved,
    Queued,
    Opening,
    /// It is opened again when host memory has come back.
    Parked,
    /// Opening it failed.
    Unreadable,
    /// Open, and with GPU memory of its own.
    Stored(Stored),
    /// Open, and waiting for its dependencies.
    Assembling,
    Assembled,
}

/// What a storage reports of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stored {
    /// Frames have something of it to see.
    pub is_published: bool,
    /// What its holders wait for, if they have not got all that they asked for.
    pub waits_for: Option<Phase>,
    /// It is queued for memory. Its holders need not be waiting: that may be only the tail of a whole texture.
    pub is_queued: bool,
    pub memory: MemoryUse,
}

/// One asset. Only the registry changes it.
pub struct Entry {
    pub key: Key,
    /// The number of its type.
    pub kind: usize,
    pub from_file: bool,
    pub priority: Priority,
    pub dependencies: Vec<EntryId>,
    /// The dependency that will take its place, once that is ready.
    pub next_revision: Option<EntryId>,
    /// It may stand beside a good version.
    pub error: Option<Error>,
    pub host_bytes: Bytes,
    /// Its holds that keep this revision.
    pub leases: u32,
    /// The callers, dependants, leases and the cache that keep it.
    pub(crate) holds: u32,
    pub(crate) status: Status,
    /// It is being opened, and has come to its first decode.
    pub(crate) is_decoding: bool,
    /// Its holds that need every level.
    pub(super) whole_holds: u32,
    /// Its holds that are not the cache, or kept only by it.
    pub(super) users: u32,
    pub(super) request: RequestNumber,
    /// It has changed since `summary` and `booking` were worked out.
    pub(super) is_touched: bool,
    /// As its dependants have counted it.
    pub(super) summary: Summary,
    pub(super) counts: Counts,
    pub(super) booking: Booking,
}

impl Entry {
    pub(super) fn new(key: Key, kind: usize, request: RequestNumber) -> Self {
        Self {
            key,
            kind,
            from_file: false,
            priority: Priority::Normal,
            dependencies: Vec::new(),
            next_revision: None,
            error: None,
            host_bytes: Bytes::ZERO,
            leases: 0,
            holds: 0,
            status: Status::Unreadable,
            is_decoding: false,
            whole_holds: 0,
            users: 0,
            request,
            is_touched: false,
            summary: Summary::default(),
            counts: Counts::default(),
            booking: Booking::default(),
        }
    }

    /// Whether some holder needs every level.
    pub fn is_whole(&self) -> bool {
        self.whole_holds > 0
    }

    /// Whether something other than the cache holds it.
    pub fn is_used(&self) -> bool {
        self.users > 0
    }

    /// Whether frames have something of it to see.
    pub fn is_published(&self) -> bool {
        matches!(self.status, Status::Assembled | Status::Stored(Stored { is_published: true, .. }))
    }

    /// Whether what its holders asked of the entry itself is still to come.
    pub fn is_pending(&self) -> bool {
        match self.status {
            Status::Reserved | Status::Queued | Status::Opening | Status::Parked => true,
            Status::Unreadable | Status::Assembled => false,
            Status::Assembling => self.error.is_none(),
            Status::Stored(stored) => stored.waits_for.is_some(),
        }
    }

    /// Whether it, or something that it depends on, is on its way.
    pub fn is_busy(&self) -> bool {
        self.summary.is_busy
    }

    pub fn state_kind(&self) -> StateKind {
        self.summary.state
    }

    /// Whether its loader has finished, for better or worse.
    pub(crate) fn has_been_opened(&self) -> bool {
        !matches!(self.status, Status::Reserved | Status::Queued | Status::Opening | Status::Parked)
    }

    pub(super) fn is_unopened(&self) -> bool {
        matches!(self.status, Status::Queued | Status::Opening)
    }

    pub(super) fn is_queued_for_memory(&self) -> bool {
        matches!(self.status, Status::Stored(Stored { is_queued: true, .. }))
    }

    /// What it has resident.
    pub fn memory(&self) -> MemoryUse {
        let stored = if let Status::Stored(stored) = self.status { stored.memory } else { MemoryUse::default() };
        MemoryUse { host: stored.host + self.host_bytes, ..stored }
    }

    /// What it waits for, while it is loading.
    pub fn phase(&self) -> Option<Phase> {
        match self.status {
            _ if !self.is_pending() => self.is_busy().then_some(Phase::Dependencies),
            Status::Reserved => Some(Phase::Reserved),
            Status::Queued => Some(Phase::Queued),
            Status::Opening => Some(Phase::Opening),
            Status::Assembling => Some(Phase::Dependencies),
            Status::Stored(stored) => stored.waits_for,
            _ => Some(Phase::Room),
        }
    }
}
