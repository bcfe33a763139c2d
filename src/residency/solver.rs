//! Shares the room for detail among the streamed ladders.
//!
//! Each move from one top level to the next finer is a step, with a cost in bytes and a worth. Steps are taken in
//! order of worth for each byte while they fit, so what is left out is what the picture misses least. Only a level that
//! is resident or demanded is a step, so the work is bounded by the budget and the viewports, and not by the world.

use std::cmp::Ordering;

use super::entry::{Entry, Ladder};
use super::{Change, Residency};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::{Bytes, MipLevel};

/// A level that is there already counts this much more than one that is not, so that rivals do not take turns.
const INCUMBENCY: f64 = 1.5;
/// What a level is taken to have if it has not been measured, and what is added to a measure, which sees only some rows.
const USUAL_CONTRAST: f64 = 0.02;
const LEAST_CONTRAST: f64 = 0.001;
/// Levels that nobody demands leave this share of the room free, so that new demand need not wait for a fence.
const HEADROOM_SHARE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// Resident and not demanded. The eviction policy says which goes first.
    Spare,
    Lead,
    Visible,
    /// Up to the floor of an importance.
    Least,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Rank(Tier, f64);

impl Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0).then(self.1.total_cmp(&other.1))
    }

    fn order(self, to: MipLevel, entry: EntryId) -> u128 {
        // These bits rise with the number, whatever its sign.
        let worth = if self.1.is_sign_negative() { !self.1.to_bits() } else { self.1.to_bits() | 1 << 63 };
        !((self.0 as u128) << 104 | u128::from(worth) << 40 | u128::from(to.get()) << 32)
            ^ u128::from(!(entry.slot() as u32))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub entry: EntryId,
    pub from: MipLevel,
    pub to: MipLevel,
    pub cost: Bytes,
    tier: Tier,
    /// Its tier, worth, level and entry in one number, which is quick to sort by. The worthiest has the least.
    order: u128,
}

#[derive(Default)]
pub(super) struct Solver {
    /// After solving: the steps that were taken, the worthiest first.
    pub steps: Vec<Step>,
    /// What the steps that are in demand cost: those that were taken, and those that were not.
    pub demanded: Bytes,
    pub left_out: Bytes,
}

/// What has been given out under one limit.
#[derive(Clone, Copy)]
struct Share {
    room: Bytes,
    used: Bytes,
    /// Going between two tops holds both for a moment, so the smaller one must always have room.
    overlap: Bytes,
}

impl Share {
    fn left(&self, smaller: Bytes, tier: Tier) -> Bytes {
        let headroom = if tier == Tier::Spare { self.room.get() / HEADROOM_SHARE } else { 0 };
        self.room - self.used - self.overlap.max(smaller).max(Bytes::new(headroom))
    }
}

impl Residency {
    /// Sets the target of every elastic ladder, so that they fit together with the overlap of a change. The rooms are
    /// those of the budget, of textures and of geometry.
    pub(super) fn solve(&mut self, rooms: [Bytes; 3]) {
        let mut steps = std::mem::take(&mut self.solver.steps);
        steps.clear();
        for &id in &self.streamed {
            let entry = &mut self.entries[id];
            let whole = entry.is_whole();
            let ladder = entry.ladder_mut().expect("only ladders are streamed");
            let elastic = ladder.is_elastic(whole);
            ladder.target = if elastic { ladder.shape.tail } else { MipLevel::FINEST };
            if elastic {
                self.add_steps(id, &self.entries[id], &mut steps);
            }
        }
        steps.sort_unstable_by_key(|step| step.order);

        let mut shares = rooms.map(|room| Share { room, used: Bytes::ZERO, overlap: Bytes::ZERO });
        let mut spare = steps.split_off(steps.partition_point(|step| step.tier > Tier::Spare));
        let mut left_out = Bytes::ZERO;
        steps.retain(|step| {
            let is_taken = self.take(step, &mut shares);
            left_out += if is_taken { Bytes::ZERO } else { step.cost.max(Bytes::new(1)) };
            is_taken
        });
        let demanded = shares[0].used + shares[0].overlap;
        let room = shares[0].left(Bytes::ZERO, Tier::Spare);
        self.retention.evict(self.policy.eviction, &mut spare, room, &self.entries);
        steps.extend(spare.into_iter().filter(|step| self.take(step, &mut shares)));
        self.solver = Solver { steps, demanded, left_out };
    }

    /// Says how much detail each level of a texture has, unless that is known.
    pub fn set_contrasts(&mut self, id: EntryId, contrasts: &[f32]) {
        if let Some(ladder) = self.entries.get_mut(id).and_then(Entry::ladder_mut).filter(|it| it.contrasts.is_empty())
        {
            ladder.contrasts = contrasts.into();
            self.note(Change::Entry(id));
        }
    }

    fn take(&mut self, step: &Step, shares: &mut [Share; 3]) -> bool {
        let ladder = self.entries[step.entry].ladder_mut().expect("only ladders are streamed");
        let limits = [0, if ladder.shape.domain() == Domain::Textures { 1 } else { 2 }];
        let smaller = ladder.detail_charge(step.from);
        let fits = |&at: &usize| step.cost.max(Bytes::new(1)) <= shares[at].left(smaller, step.tier);
        let is_taken = ladder.target == step.from && limits.iter().all(fits);
        for at in limits.into_iter().filter(|_| is_taken) {
            ladder.target = step.to;
            shares[at].used += step.cost;
            shares[at].overlap = shares[at].overlap.max(smaller);
        }
        is_taken
    }

    fn add_steps(&self, id: EntryId, entry: &Entry, steps: &mut Vec<Step>) {
        let ladder @ Ladder { shape, want, .. } = entry.ladder().expect("only ladders are streamed");
        let (held, least) =
            (ladder.heading_for().unwrap_or(shape.tail), ladder.least_level().filter(|_| entry.users > 0));
        let weight = f64::from(shape.weight) * ladder.importance.weight();
        let (mut from, mut limit) = (shape.tail, Rank(Tier::Least, f64::INFINITY));
        for to in shape.tops_above(from) {
            let is_held = !to.finer_than(held);
            if !is_held && to.finer_than(ladder.finest_sound) {
                break;
            }
            let cost = ladder.detail_charge(to) - ladder.detail_charge(from);
            let contrast =
                ladder.contrasts.get(to.index()).map_or(USUAL_CONTRAST, |&it| f64::from(it) + LEAST_CONTRAST);
            let per_byte = weight * contrast / cost.get().max(1) as f64 * if is_held { INCUMBENCY } else { 1.0 };
            // A held level counts as visible a little beyond where it is asked for: that is the hysteresis.
            let visible = want.visible.gain(from).max(if is_held { want.near.gain(from) } else { 0.0 });
            let rank = match want.lead.gain(from) {
                _ if least.is_some_and(|least| least.finer_than(from)) => Rank(Tier::Least, per_byte),
                _ if visible > 0.0 => Rank(Tier::Visible, per_byte * f64::from(visible)),
                lead if lead > 0.0 => Rank(Tier::Lead, per_byte * f64::from(lead)),
                _ if is_held => Rank(Tier::Spare, self.worth_keeping(id, ladder, from, cost)),
                _ => break,
            };
            // A step can only follow the one before it.
            limit = std::cmp::min_by(limit, rank, Rank::cmp);
            steps.push(Step { entry: id, from, to, cost, tier: limit.0, order: limit.order(to, id) });
            from = to;
        }
    }
}
