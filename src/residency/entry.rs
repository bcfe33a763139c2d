//! What is known of each entry.

use std::sync::Arc;
use std::time::Duration;

use super::batches::{BatchId, Likeness};
use super::demand::Want;
use super::graph::{Counts, Summary};
use super::placements::Part;
use super::stock::Booking;
use super::{Importance, Interest, LadderShape, MeshShape, Progress, Sampling, VersionId};
use crate::assets::Surface;
use crate::budget::Domain;
use crate::error::Error;
use crate::identity::{EntryId, Key};
use crate::priority::Priority;
use crate::units::{Bytes, FrameId, MipLevel};

/// Orders requests. The entries that a request brings with it share its ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(pub u64);

pub(super) struct Entry {
    pub key: Key,
    /// The number of its type.
    pub kind: usize,
    pub from_file: bool,
    pub ticket: Ticket,
    pub priority: Priority,
    /// The callers, dependants, leases and the cache that keep it.
    pub holds: u32,
    /// Those of them that need every level.
    pub whole_holds: u32,
    /// Those of them that are not the cache, or kept only by it.
    pub users: u32,
    /// Those of them that keep this revision.
    pub leases: u32,
    pub dependencies: Vec<EntryId>,
    /// The dependency that will take its place, once that is ready.
    pub successor: Option<EntryId>,
    /// Of a successor that is published with others: their batch, and the entry that it is for.
    pub batch: Option<(BatchId, EntryId)>,
    pub likeness: Likeness,
    /// It may stand beside a good version.
    pub error: Option<Error>,
    pub body: Body,
    pub sampling: Sampling,
    pub host_bytes: Bytes,
    /// It has changed since `told` and `booking` were worked out.
    pub touched: bool,
    pub told: Summary,
    pub counts: Counts,
    pub booking: Booking,
}

/// How a holder holds. An entry holds its dependencies as it is held itself.
#[derive(Clone, Copy)]
pub(super) struct Grip {
    pub whole: bool,
    pub used: bool,
}

impl Grip {
    pub fn of_user(interest: Interest) -> Self {
        Self { whole: interest == Interest::Whole, used: true }
    }
}

pub(super) enum Body {
    /// The host will publish it, or roll it back. Or it was lost with the device, and is not restored yet.
    Reserved,
    Queued,
    Opening,
    /// It is opened again when host memory has come back.
    Parked,
    /// Opening it failed.
    Unreadable,
    Ladder(Box<Ladder>),
    Mesh(Box<MeshState>),
    Room(RoomState),
    /// Open, and waiting for its dependencies.
    Assembling,
    Assembled {
        parts: Arc<[Part]>,
    },
}

/// A version of a ladder, and the level that it starts at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Chain {
    pub version: VersionId,
    pub top: MipLevel,
}

pub(super) struct Ladder {
    pub shape: LadderShape,
    /// Kept beside the detail, so that falling back costs nothing. A ladder that is only ever held whole has none.
    pub tail: Option<Chain>,
    /// Finer than the tail, and with a copy of it.
    pub detail: Option<Chain>,
    pub fill: Option<LadderFill>,
    pub floor: FloorState,
    /// Levels finer than this failed to load, and are not tried again.
    pub finest_sound: MipLevel,
    /// The finest level that has been resident.
    pub finest_seen: MipLevel,
    /// The first that shows more than a fallback.
    pub first_frame: Option<FrameId>,
    pub want: Want,
    /// What the budget allows, of what is wanted or kept.
    pub target: MipLevel,
    /// Since when the target has been finer than what is resident or on its way.
    pub behind_since: Option<Duration>,
    /// When each level was last in demand.
    pub last_wanted: [Duration; MipLevel::COUNT],
    /// Its own, or else that of what holds it.
    pub importance: Importance,
    /// Of a texture's levels, finest first, as far as that is known: how much detail each has, from 0 to 1.
    pub contrasts: Box<[f32]>,
    /// Of a mesh that has been filled.
    pub surface: Option<Box<Surface>>,
    /// Whether it is in the list of streamed ladders.
    pub listed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct LadderFill {
    pub chain: Chain,
    pub progress: Progress,
    /// When more detail was first needed, for a fill that brings some.
    pub asked: Option<Duration>,
}

pub(super) struct MeshState {
    pub shape: MeshShape,
    pub resident: Option<VersionId>,
    pub fill: Option<VersionId>,
    pub progress: Progress,
    pub floor: FloorState,
    /// Known once it has been filled.
    pub surface: Option<Surface>,
}

pub(super) struct RoomState {
    pub domain: Domain,
    pub bytes: Bytes,
    pub granted: Option<VersionId>,
    pub floor: FloorState,
}

/// Where an entry stands with its floor: the memory that it cannot do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FloorState {
    /// It has it, is filling it, or has failed to read it.
    Settled,
    Queued,
    /// It does not fit. A larger budget, or less beside it, queues it again.
    Refused,
}

impl Ladder {
    pub fn new(shape: LadderShape) -> Self {
        Self {
            tail: None,
            detail: None,
            fill: None,
            floor: FloorState::Settled,
            finest_sound: MipLevel::FINEST,
            finest_seen: MipLevel::COARSEST,
            first_frame: None,
            want: Want::default(),
            target: shape.tail,
            behind_since: None,
            last_wanted: Default::default(),
            importance: Importance::default(),
            contrasts: Box::default(),
            surface: None,
            listed: false,
            shape,
        }
    }

    /// The version that new frames see.
    pub fn published(&self) -> Option<Chain> {
        self.detail.or(self.tail)
    }

    /// The top that it will have when the fill in progress is done.
    pub fn heading_for(&self) -> Option<MipLevel> {
        self.fill.map(|fill| fill.chain).or(self.published()).map(|chain| chain.top)
    }

    /// The top of the version that it lacks and must have, if any.
    pub fn missing_floor(&self, whole: bool) -> Option<MipLevel> {
        // One that cannot be had whole is streamed as far as it is sound.
        let whole = whole && self.finest_sound == MipLevel::FINEST;
        let has = |top| self.published().is_some_and(|chain| chain.top == top);
        let top = if whole { MipLevel::FINEST } else { self.shape.tail };
        let present = if whole { has(top) } else { self.tail.is_some() };
        let copyable = self.shape.copies && self.detail.is_some() && !whole;
        (!present && (copyable || !top.finer_than(self.finest_sound))).then_some(top)
    }

    /// Whether the budget decides its detail. Otherwise all that it has or is filling counts as its floor.
    pub fn is_elastic(&self, whole: bool) -> bool {
        self.tail.is_some() && !(whole && self.heading_for() == Some(MipLevel::FINEST))
    }

    /// The level that its importance keeps, if that is finer than the tail.
    pub fn least_level(&self) -> Option<MipLevel> {
        Some(self.shape.level_for(self.importance.footprint()?)).filter(|level| level.finer_than(self.shape.tail))
    }

    /// The charge for having `top`, beyond that for the tail.
    pub fn detail_charge(&self, top: MipLevel) -> Bytes {
        if top.finer_than(self.shape.tail) { self.shape.charge(top) } else { Bytes::ZERO }
    }
}

impl Entry {
    pub fn new(key: Key, kind: usize, ticket: Ticket) -> Self {
        let (priority, dependencies, successor, error, host_bytes, told, counts, booking) = Default::default();
        let ([holds, whole_holds, users, leases], body) = ([0; 4], Body::Unreadable);
        Self {
            key,
            kind,
            from_file: false,
            ticket,
            priority,
            holds,
            whole_holds,
            users,
            leases,
            dependencies,
            successor,
            batch: None,
            likeness: Likeness::Different,
            error,
            body,
            sampling: Sampling::default(),
            host_bytes,
            touched: false,
            told,
            counts,
            booking,
        }
    }

    pub fn grip(&self) -> Grip {
        Grip { whole: self.is_whole(), used: self.users > 0 }
    }

    pub fn is_unopened(&self) -> bool {
        matches!(self.body, Body::Queued | Body::Opening)
    }

    /// Whether it is queued for a floor. It need not be pending: that may be only a tail for a whole ladder.
    pub fn needs_floor(&self) -> bool {
        match &self.body {
            Body::Ladder(ladder) => ladder.floor == FloorState::Queued,
            Body::Mesh(mesh) => mesh.floor == FloorState::Queued,
            Body::Room(room) => room.floor == FloorState::Queued,
            _ => false,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.whole_holds > 0
    }

    pub fn ladder(&self) -> Option<&Ladder> {
        match &self.body {
            Body::Ladder(ladder) => Some(ladder),
            _ => None,
        }
    }

    pub fn ladder_mut(&mut self) -> Option<&mut Ladder> {
        match &mut self.body {
            Body::Ladder(ladder) => Some(ladder),
            _ => None,
        }
    }

    pub fn mesh(&self) -> Option<&MeshState> {
        match &self.body {
            Body::Mesh(mesh) => Some(mesh),
            _ => None,
        }
    }

    pub fn mesh_mut(&mut self) -> Option<&mut MeshState> {
        match &mut self.body {
            Body::Mesh(mesh) => Some(mesh),
            _ => None,
        }
    }

    pub fn floor_mut(&mut self) -> Option<&mut FloorState> {
        match &mut self.body {
            Body::Ladder(ladder) => Some(&mut ladder.floor),
            Body::Mesh(mesh) => Some(&mut mesh.floor),
            Body::Room(room) => Some(&mut room.floor),
            _ => None,
        }
    }

    pub fn is_filling(&self) -> bool {
        self.ladder().is_some_and(|it| it.fill.is_some()) || self.mesh().is_some_and(|it| it.fill.is_some())
    }

    /// Whether frames have something of it to see.
    pub fn is_published(&self) -> bool {
        match &self.body {
            Body::Ladder(ladder) => ladder.published().is_some(),
            Body::Mesh(mesh) => mesh.resident.is_some(),
            Body::Room(room) => room.granted.is_some(),
            Body::Assembled { .. } => true,
            _ => false,
        }
    }

    /// Whether what its holders asked of the entry itself is still to come.
    pub fn is_pending(&self) -> bool {
        match &self.body {
            Body::Reserved | Body::Queued | Body::Opening | Body::Parked => true,
            Body::Unreadable | Body::Assembled { .. } => false,
            Body::Assembling | Body::Mesh(_) | Body::Room(_) => !self.is_published() && self.error.is_none(),
            Body::Ladder(ladder) => {
                ladder.floor != FloorState::Refused
                    && ladder.missing_floor(self.is_whole()).is_some()
                    && (self.is_whole() || ladder.published().is_none())
            }
        }
    }
}
