//! What each entry takes, in bytes and in time, and the sums of that.

use std::time::Duration;

use super::entry::{Body, Entry, FloorState};
use super::{Change, Pool, Progress, Residency};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::{Bytes, MipLevel};

/// What a request is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "snake_case"))]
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
pub(crate) struct Weight {
    pub textures: Bytes,
    pub geometry: Bytes,
    pub host: Bytes,
}

impl Weight {
    pub fn device(self) -> Bytes {
        self.textures + self.geometry
    }

    pub fn total(self) -> Bytes {
        self.device() + self.host
    }

    fn trade(&mut self, old: Self, new: Self) {
        self.textures = self.textures - old.textures + new.textures;
        self.geometry = self.geometry - old.geometry + new.geometry;
        self.host = self.host - old.host + new.host;
    }
}

/// An entry as the sums have it.
#[derive(Default)]
pub(super) struct Booking {
    pub weight: Weight,
    is_idle: bool,
    /// And since when.
    phase: Option<(Phase, Duration)>,
    seconds: [f32; Phase::ALL.len()],
}

impl Booking {
    fn idle_weight(&self) -> Weight {
        if self.is_idle { self.weight } else { Weight::default() }
    }
}

#[derive(Default)]
pub(super) struct Stock {
    /// For each kind, how many entries there are.
    kinds: Vec<(usize, Weight)>,
    /// Of the entries that nobody uses.
    pub idle: Weight,
}

impl Stock {
    pub fn count(&mut self, kind: usize, change: isize) {
        self.kinds.resize(self.kinds.len().max(kind + 1), Default::default());
        self.kinds[kind].0 = self.kinds[kind].0.wrapping_add_signed(change);
    }

    pub fn remove(&mut self, entry: &Entry) {
        self.count(entry.kind, -1);
        self.kinds[entry.kind].1.trade(entry.booking.weight, Weight::default());
        self.idle.trade(entry.booking.idle_weight(), Weight::default());
    }
}

/// All that there is to say of one entry.
pub(crate) struct Facts {
    pub kind: usize,
    pub weight: Weight,
    pub finest_level: Option<MipLevel>,
    pub phase: Option<Phase>,
    pub times: Vec<(Phase, Duration)>,
    pub dependencies: Vec<EntryId>,
    /// Those that are on their way.
    pub waits_for: Vec<EntryId>,
    pub dependants: Vec<EntryId>,
    pub leases: u32,
    pub is_pinned: bool,
    /// Whether it was used before, if it is in the cache.
    pub idle: Option<bool>,
    /// The holds that are none of those.
    pub callers: u32,
}

/// How much there is, and how much of it waits.
pub(crate) struct Depths {
    pub entries: usize,
    pub queued: usize,
    pub opening: usize,
    pub waiting_for_room: usize,
    pub filling: usize,
    pub idle: usize,
    pub idle_bytes: Bytes,
    pub retired_slots: u64,
    pub arenas: Bytes,
    pub arena_slack: Bytes,
}

pub(super) fn weight(entry: &Entry) -> Weight {
    let mut weight = Weight { host: entry.host_bytes, ..Weight::default() };
    match &entry.body {
        Body::Ladder(it) => {
            let own = if it.shape.domain() == Domain::Textures { &mut weight.textures } else { &mut weight.geometry };
            *own = it.tail.iter().chain(&it.detail).map(|chain| it.shape.charge(chain.top)).sum();
        }
        Body::Mesh(mesh) if mesh.resident.is_some() => weight.geometry = mesh.shape.bytes(),
        Body::Room(room) if room.granted.is_some() => match room.domain {
            Domain::Textures => weight.textures = room.bytes,
            Domain::Geometry => weight.geometry = room.bytes,
            _ => weight.host = room.bytes,
        },
        _ => {}
    }
    weight
}

fn phase(entry: &Entry) -> Option<Phase> {
    let filling = |progress| match progress {
        Progress::Reading => Phase::Reading,
        Progress::Decoding => Phase::Decoding,
        Progress::Uploading => Phase::Uploading,
    };
    Some(match &entry.body {
        _ if !entry.is_pending() => return entry.told.busy.then_some(Phase::Dependencies),
        Body::Reserved => Phase::Reserved,
        Body::Queued => Phase::Queued,
        Body::Opening => Phase::Opening,
        Body::Assembling => Phase::Dependencies,
        Body::Ladder(ladder) => ladder.fill.map_or(Phase::Room, |fill| filling(fill.progress)),
        Body::Mesh(mesh) if mesh.floor != FloorState::Queued => filling(mesh.progress),
        _ => Phase::Room,
    })
}

impl Residency {
    /// Call when an entry has changed.
    pub(super) fn take_stock(&mut self, id: EntryId) {
        self.note(Change::Entry(id));
        let entry = &mut self.entries[id];
        let (weight, phase, idle_before) = (weight(entry), phase(entry), entry.booking.idle_weight());
        let booking = &mut entry.booking;
        self.stock.kinds[entry.kind].1.trade(booking.weight, weight);
        (booking.weight, booking.is_idle) = (weight, entry.users == 0);
        self.stock.idle.trade(idle_before, booking.idle_weight());
        self.changed |= booking.idle_weight().total() > idle_before.total();
        if let Some((phase, since)) = std::mem::replace(&mut booking.phase, phase.map(|phase| (phase, self.now))) {
            booking.seconds[phase as usize] += (self.now - since).as_secs_f32();
        }
    }

    /// Says what an entry keeps on the host.
    pub fn set_host_bytes(&mut self, id: EntryId, bytes: Bytes) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.host_bytes != bytes) {
            entry.host_bytes = bytes;
            self.touch(id);
        }
    }

    pub fn kinds(&mut self) -> &[(usize, Weight)] {
        self.refresh();
        &self.stock.kinds
    }

    pub fn depths(&mut self) -> Depths {
        self.refresh();
        let arenas = Pool::BOTH.into_iter().map(|pool| self.arenas.size(pool)).sum();
        Depths {
            arenas,
            arena_slack: arenas - self.arenas.staying[0] - self.arenas.staying[1],
            entries: self.stock.kinds.iter().map(|(count, _)| count).sum(),
            queued: self.schedule.to_open.len(),
            opening: self.schedule.opens_in_flight,
            waiting_for_room: self.floors.line.len(),
            filling: self.fills_in_flight,
            idle: self.idle.len(),
            idle_bytes: self.stock.idle.total(),
            retired_slots: self.entries.retired(),
        }
    }

    /// What an entry that is open takes while it is held, and what it would with every level.
    pub fn needs(&self, id: EntryId) -> [Weight; 2] {
        let entry = &self.entries[id];
        let with = |device| Weight { textures: device, geometry: Bytes::ZERO, host: entry.host_bytes };
        match &entry.body {
            Body::Ladder(it) => {
                let least = if entry.is_whole() { MipLevel::FINEST } else { it.shape.tail };
                [least, MipLevel::FINEST].map(|top| with(it.shape.charge(top)))
            }
            Body::Mesh(mesh) => [with(mesh.shape.bytes()); 2],
            _ => [weight(entry); 2],
        }
    }

    /// Whether it is still to come itself, whatever its dependencies do.
    pub fn is_pending(&self, id: EntryId) -> bool {
        self.entries.get(id).is_some_and(Entry::is_pending)
    }

    pub fn facts(&mut self, id: EntryId) -> Option<Facts> {
        self.refresh();
        self.entries.get(id)?;
        self.take_stock(id);
        let (entry, dependants) =
            (&self.entries[id], self.graph.dependants(id).map(|(parent, _)| parent).collect::<Vec<_>>());
        let (is_pinned, idle) = (self.idle.is_pinned(id), self.idle.was_used(id));
        let times = Phase::ALL.into_iter().zip(entry.booking.seconds).filter(|&(_, seconds)| seconds > 0.0);
        Some(Facts {
            kind: entry.kind,
            weight: entry.booking.weight,
            finest_level: entry.ladder().and_then(|ladder| Some(ladder.published()?.top)),
            phase: entry.booking.phase.map(|(phase, _)| phase),
            times: times
                .map(|(phase, seconds)| (phase, Duration::try_from_secs_f32(seconds).unwrap_or(Duration::MAX)))
                .collect(),
            dependencies: entry.dependencies.clone(),
            waits_for: entry.dependencies.iter().copied().filter(|&child| self.entries[child].told.busy).collect(),
            callers: entry.holds
                - entry.leases
                - dependants.len() as u32
                - u32::from(is_pinned)
                - u32::from(idle.is_some()),
            dependants,
            leases: entry.leases,
            is_pinned,
            idle,
        })
    }
}
