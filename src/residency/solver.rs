//! Shares the room for detail among the streamed textures.
//!
//! Each move from one top level to the next finer is a step, with a cost in bytes and a worth. Steps are taken in
//! order of worth for each byte while they fit, so what is left out is what the picture misses least.

use std::cmp::Ordering;

use super::Residency;
use super::entry::TextureState;
use crate::identity::EntryId;
use crate::units::{Bytes, MipLevel};

/// A level that is there already counts this much more than one that is not, so that rivals do not take turns.
const INCUMBENCY: f64 = 2.0;
/// Levels that nobody demands leave this share of the room free, so that new demand need not wait for a fence.
const HEADROOM_SHARE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    /// Resident and not demanded. The least recently demanded goes first.
    Spare,
    Lead,
    Visible,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Rank(Tier, f64);

impl Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0).then(self.1.total_cmp(&other.1))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub entry: EntryId,
    from: MipLevel,
    pub to: MipLevel,
    rank: Rank,
}

#[derive(Default)]
pub(super) struct Solver {
    /// After solving: the steps that were taken, the worthiest first.
    pub steps: Vec<Step>,
    /// What the steps that are in demand cost: those that were taken, and those that were not.
    pub demanded: Bytes,
    pub left_out: Bytes,
}

impl Residency {
    /// Sets the target of every elastic texture, so that they fit in `room` together with the overlap of a change.
    pub(super) fn solve(&mut self, room: Bytes) {
        let steps = &mut self.solver.steps;
        steps.clear();
        for &id in &self.streamed {
            let entry = &mut self.entries[id];
            let whole = entry.is_whole();
            let texture = entry.texture_mut().expect("only textures are streamed");
            let elastic = texture.is_elastic(whole);
            texture.target = if elastic { texture.shape.tail } else { MipLevel::FINEST };
            if elastic {
                add_steps(id, texture, steps);
            }
        }
        steps.sort_unstable_by(|a, b| b.rank.cmp(&a.rank).then(b.to.cmp(&a.to)).then(a.entry.cmp(&b.entry)));

        let (mut used, mut overlap) = (Bytes::ZERO, Bytes::ZERO);
        (self.solver.demanded, self.solver.left_out) = Default::default();
        steps.retain(|step| {
            let texture = self.entries[step.entry].texture_mut().expect("only textures are streamed");
            // Going between two tops holds both for a moment, so the smaller one must always have room.
            let smaller = texture.detail_charge(step.from);
            let cost = texture.detail_charge(step.to) - smaller;
            let headroom = if step.rank.0 == Tier::Spare { room.get() / HEADROOM_SHARE } else { 0 };
            let taken =
                texture.target == step.from && used + cost + overlap.max(smaller).max(Bytes::new(headroom)) <= room;
            if taken {
                texture.target = step.to;
                used += cost;
                overlap = overlap.max(smaller);
            }
            match step.rank.0 {
                Tier::Spare => {}
                _ if taken => self.solver.demanded = used + overlap,
                _ => self.solver.left_out += cost.max(Bytes::new(1)),
            }
            taken
        });
    }
}

fn add_steps(entry: EntryId, texture: &TextureState, steps: &mut Vec<Step>) {
    let held = texture.heading_for().unwrap_or(texture.shape.tail);
    let mut from = texture.shape.tail;
    let mut limit = Rank(Tier::Visible, f64::INFINITY);
    for to in texture.shape.tops_above(from) {
        let is_held = !to.finer_than(held);
        if !is_held && to.finer_than(texture.finest_sound) {
            break;
        }
        let cost = (texture.detail_charge(to) - texture.detail_charge(from)).get().max(1) as f64;
        let per_byte = |gain: f32| f64::from(gain) / cost * if is_held { INCUMBENCY } else { 1.0 };
        // A held level counts as visible a little beyond where it is asked for: that is the hysteresis.
        let visible = texture.want.visible_gain(from).max(if is_held { texture.want.near.gain(from) } else { 0.0 });
        let lead = texture.want.lead.gain(from);
        let rank = match () {
            () if visible > 0.0 => Rank(Tier::Visible, per_byte(visible)),
            () if lead > 0.0 => Rank(Tier::Lead, per_byte(lead)),
            () if is_held => Rank(Tier::Spare, texture.last_wanted[from.index() - 1].as_secs_f64()),
            () => break,
        };
        // A step can only follow the one before it.
        limit = std::cmp::min_by(limit, rank, Rank::cmp);
        steps.push(Step { entry, from, to, rank: limit });
        from = to;
    }
}
