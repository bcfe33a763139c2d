//! Shares the room for detail.
//!
//! Storages offer *units*, each with a size and a worth. Memory goes to the minimum detail first, then to what is visible,
//! then to prefetching, and within each of those by worth for each byte. So what is left out is what the picture misses least.
//! The planner does not know what a unit is. Only what is resident or wanted is offered, so the work is bounded by the budget
//! and the viewports, and not by the world.

mod eviction;

use std::time::Duration;

pub use self::eviction::EvictionPolicy;
pub(crate) use self::eviction::Evictor;
#[cfg(feature = "replay")]
pub(crate) use self::eviction::Future;
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::Bytes;

/// A unit that is held already counts this much more than one that is not, which prevents thrashing.
pub(crate) const HELD_BONUS: f64 = 1.5;
/// Spare units leave one part in this many of the room free, so that new demand need not wait for a fence.
const SPARE_HEADROOM: u64 = 8;

/// A piece of optional detail.
#[derive(Clone, Copy)]
pub struct Unit {
    /// Tells it from the other units of its entry, in every plan.
    pub name: u32,
    /// It is of no use without this one.
    pub follows: Option<Offered>,
    pub bytes: Bytes,
    /// What is held besides for a moment, while it comes or goes.
    pub overlap: Bytes,
    /// It is resident, or on its way.
    pub is_held: bool,
    pub worth: Worth,
}

/// Why a unit is offered. The numbers are the error that it takes out of the picture.
#[derive(Clone, Copy)]
pub enum Worth {
    /// The host has asked for it to be kept, seen or not.
    Minimum(f64),
    Visible(f64),
    /// It is expected to be visible soon.
    Lead(f64),
    /// It is held, and nobody wants it. The eviction policy says which goes first.
    Spare {
        last_wanted: Duration,
    },
}

/// A unit's place among those of one plan.
#[derive(Clone, Copy)]
pub struct Offered(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Spare,
    Lead,
    Visible,
    Minimum,
}

/// A unit as the planner has it.
struct Candidate {
    entry: EntryId,
    domain: Domain,
    unit: Unit,
    tier: Tier,
    /// Within its tier. These bits rise with the worth, whatever its sign.
    rank: u64,
    is_taken: bool,
}

/// Takes the units of one entry.
pub struct Offer<'a> {
    planner: &'a mut Planner,
    entry: EntryId,
    domain: Domain,
    now: Duration,
}

impl Offer<'_> {
    pub fn add(&mut self, unit: Unit) -> Offered {
        let for_each_byte = if unit.is_held { HELD_BONUS } else { 1.0 } / unit.bytes.get().max(1) as f64;
        let (tier, worth) = match unit.worth {
            Worth::Minimum(gain) => (Tier::Minimum, gain * for_each_byte),
            Worth::Visible(gain) => (Tier::Visible, gain * for_each_byte),
            Worth::Lead(gain) => (Tier::Lead, gain * for_each_byte),
            Worth::Spare { last_wanted } => {
                (Tier::Spare, self.planner.evictor.worth_keeping(self.entry, &unit, last_wanted, self.now))
            }
        };
        let own = (tier, if worth.is_sign_negative() { !worth.to_bits() } else { worth.to_bits() | 1 << 63 });
        let candidates = &mut self.planner.candidates;
        // It cannot come before the unit that it follows.
        let before = unit.follows.map(|it| &candidates[it.0 as usize]);
        let (tier, rank) = before.map_or(own, |it| own.min((it.tier, it.rank)));
        candidates.push(Candidate { entry: self.entry, domain: self.domain, unit, tier, rank, is_taken: false });
        Offered(candidates.len() as u32 - 1)
    }
}

/// What has been given out under one limit.
#[derive(Clone, Copy)]
struct Share {
    room: Bytes,
    used: Bytes,
    /// The largest of the units that were taken.
    overlap: Bytes,
}

impl Share {
    fn left(&self, overlap: Bytes, tier: Tier) -> Bytes {
        let headroom = if tier == Tier::Spare { self.room.get() / SPARE_HEADROOM } else { 0 };
        self.room - self.used - self.overlap.max(overlap).max(Bytes::new(headroom))
    }
}

/// What the units that are wanted cost.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub taken: Bytes,
    pub left_out: Bytes,
}

pub(crate) struct Planner {
    pub evictor: Evictor,
    candidates: Vec<Candidate>,
    /// The tier, the rank and the place of each candidate in one number, which is quick to sort by. The worthiest has the least.
    order: Vec<u128>,
}

fn place(key: u128) -> usize {
    key as u32 as usize
}

impl Planner {
    pub fn new(policy: EvictionPolicy) -> Self {
        Self { evictor: Evictor::new(policy), candidates: Vec::new(), order: Vec::new() }
    }

    /// Begins a plan.
    pub fn clear(&mut self) {
        self.candidates.clear();
        self.order.clear();
    }

    pub fn offer(&mut self, entry: EntryId, domain: Domain, now: Duration) -> Offer<'_> {
        Offer { planner: self, entry, domain, now }
    }

    /// Takes the units that fit together with the overlap of a change. The rooms are those of the budget, of textures and
    /// of geometry.
    pub fn choose(&mut self, rooms: [Bytes; 3]) -> Totals {
        let key =
            |(place, it): (u32, &Candidate)| !((it.tier as u128) << 64 | u128::from(it.rank)) << 32 | u128::from(place);
        let mut order = std::mem::take(&mut self.order);
        order.extend((0..).zip(&self.candidates).map(key));
        order.sort_unstable();
        let (wanted, spare) =
            order.split_at(order.partition_point(|&key| self.candidates[place(key)].tier > Tier::Spare));

        let mut shares = rooms.map(|room| Share { room, used: Bytes::ZERO, overlap: Bytes::ZERO });
        let mut left_out = Bytes::ZERO;
        for &key in wanted {
            if !self.take(place(key), &mut shares) {
                left_out += self.candidates[place(key)].unit.bytes.max(Bytes::new(1));
            }
        }
        let taken = shares[0].used + shares[0].overlap;
        let doomed = self.evictor.doomed(&self.candidates, shares[0].left(Bytes::ZERO, Tier::Spare));
        for place in spare.iter().copied().map(place).filter(|place| !doomed.contains(place)) {
            self.take(place, &mut shares);
        }
        order.retain(|&key| self.candidates[place(key)].is_taken);
        self.order = order;
        Totals { taken, left_out }
    }

    fn take(&mut self, place: usize, shares: &mut [Share; 3]) -> bool {
        let Candidate { domain, unit, tier, .. } = self.candidates[place];
        let limits = [0, if domain == Domain::Textures { 1 } else { 2 }];
        let fits = |&limit: &usize| unit.bytes.max(Bytes::new(1)) <= shares[limit].left(unit.overlap, tier);
        if unit.follows.is_some_and(|it| !self.candidates[it.0 as usize].is_taken) || !limits.iter().all(fits) {
            return false;
        }
        for limit in limits {
            shares[limit].used += unit.bytes;
            shares[limit].overlap = shares[limit].overlap.max(unit.overlap);
        }
        self.candidates[place].is_taken = true;
        true
    }

    /// The units that were taken, the worthiest first.
    pub fn chosen(&self) -> impl Iterator<Item = (EntryId, &Unit)> {
        self.order.iter().map(|&key| &self.candidates[place(key)]).map(|it| (it.entry, &it.unit))
    }
}
