//! Moves each streamed ladder towards its target.

use super::Residency;
use super::admission::{Claims, Load};
use super::entry::{Entry, Ladder};
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::units::{Bytes, MipLevel};

fn elastic(entry: &Entry) -> Option<&Ladder> {
    entry.ladder().filter(|ladder| ladder.is_elastic(entry.is_whole()))
}

impl Residency {
    pub(super) fn list_streamed(&mut self, id: EntryId) {
        if let Some(ladder) = self.entries[id].ladder_mut()
            && !std::mem::replace(&mut ladder.listed, true)
        {
            self.streamed.push(id);
        }
    }

    fn elastic_ladders(&self) -> impl Iterator<Item = &Ladder> {
        self.streamed.iter().filter_map(|&id| elastic(self.entries.get(id)?))
    }

    /// Levels that are in demand: those that the budget allows, the worthiest first, and then the finest of each ladder.
    pub fn wanted_levels(&self) -> impl Iterator<Item = (EntryId, MipLevel)> {
        let finest = |id| self.entries.get(id)?.ladder()?.want.finest();
        let steps = self.solver.steps.iter().map(|step| (step.entry, step.to));
        let steps = steps.filter(move |&(id, level)| finest(id).is_some_and(|finest| !level.finer_than(finest)));
        steps.chain(self.streamed.iter().filter_map(move |&id| Some((id, finest(id)?))))
    }

    /// The entry's priority, lowered while all that it fetches is levels which no view needs yet.
    pub fn fill_priority(&self, id: EntryId) -> Priority {
        let is_lead = |ladder: &Ladder| {
            let lacks = |level: MipLevel| ladder.published().is_none_or(|chain| level.finer_than(chain.top));
            let needs = ladder.want.finest_visible().into_iter().chain(ladder.least_level()).any(lacks);
            ladder.fill.is_some_and(|fill| fill.asked.is_some()) && !needs
        };
        let is_lead = self.entries.get(id).and_then(elastic).is_some_and(is_lead);
        self.priority(id).min(if is_lead { Priority::Low } else { Priority::Urgent })
    }

    /// What could be freed by falling back to every tail.
    pub(super) fn elastic_load(&self) -> Load {
        let bytes = |ladder: &Ladder| {
            let chains = ladder.detail.into_iter().chain(ladder.fill.map(|fill| fill.chain));
            chains.map(|chain| ladder.shape.charge(chain.top)).sum::<Bytes>()
        };
        self.elastic_ladders().fold(Load::default(), |load, ladder| load.plus(ladder.shape.domain(), bytes(ladder)))
    }

    /// Returns whether every ladder is at its target, or on its way there.
    pub(super) fn stream(&mut self, claims: Claims) -> bool {
        self.streamed.retain(|&id| {
            let Some(entry) = self.entries.get_mut(id) else { return false };
            let whole = entry.is_whole();
            let ladder = entry.ladder_mut().expect("only ladders are streamed");
            let movable = ladder.fill.is_some() || (ladder.detail.is_some() && ladder.is_elastic(whole));
            ladder.listed = movable || ladder.want.finest().or(ladder.least_level()).is_some();
            ladder.behind_since.take_if(|_| !ladder.listed);
            ladder.listed
        });
        self.solve(claims.floors.rooms(&self.ledger.budget()).map(|room| room - self.policy.headroom));
        // What evicted meshes give back is not known until they are gone.
        let left_out = self.solver.left_out;
        if left_out > Bytes::ZERO && self.arenas.leaving.is_empty() && self.evict_from_device(left_out) {
            self.changed = true;
            return false;
        }
        let all_trimmed = self.trim();
        self.grow(all_trimmed && !claims.waiting) && all_trimmed
    }

    /// Gives up what is beyond each target. Returns whether all of that is under way.
    fn trim(&mut self) -> bool {
        let cut = std::mem::take(&mut self.survey.cut);
        let mut stuck: Option<(Bytes, EntryId)> = None;
        for index in 0..self.streamed.len() {
            let id = self.streamed[index];
            let Some(ladder) = elastic(&self.entries[id]) else { continue };
            let (target, resident) = (ladder.target, ladder.published().expect("it has a tail").top);
            let unwanted =
                cut && ladder.want.finest().into_iter().chain(ladder.least_level()).all(|it| !it.finer_than(resident));
            let growing = ladder.fill.map(|fill| fill.chain.top).filter(|top| top.finer_than(resident));
            let (bytes, busy) = (ladder.detail_charge(target), ladder.fill.is_some() && growing.is_none());
            let domain = ladder.shape.domain();
            if growing.is_some_and(|top| top.finer_than(target) || unwanted) {
                self.cancel_fill(id);
                self.versions_changed(id);
            }
            if !resident.finer_than(target) {
                continue;
            }
            if bytes == Bytes::ZERO {
                self.fall_back_to_tail(id);
            } else if busy {
                continue;
            } else if self.fills_in_flight < self.policy.max_fills
                && let Some(charge) = self.ledger.reserve_to_shrink(domain, bytes)
            {
                self.fill_ladder(id, target, charge, None);
            } else {
                stuck = Some(stuck.map_or((bytes, id), |other| other.min((bytes, id))));
            }
        }
        let room_is_coming = self.fills_in_flight > 0 || self.ledger.usage().device().retiring > Bytes::ZERO;
        if let Some((_, cheapest)) = stuck.filter(|_| !room_is_coming) {
            self.fall_back_to_tail(cheapest);
        }
        stuck.is_none()
    }

    /// Returns whether it was streamed, and had more than its tail.
    pub fn evict_detail(&mut self, id: EntryId) -> bool {
        let has_detail = self.entries.get(id).and_then(elastic).is_some_and(|ladder| ladder.detail.is_some());
        if has_detail {
            self.fall_back_to_tail(id);
            self.changed = true;
        }
        has_detail
    }

    /// Needs neither I/O nor memory.
    pub(super) fn fall_back_to_tail(&mut self, id: EntryId) {
        self.cancel_fill(id);
        let ladder = self.entries[id].ladder_mut().expect("only ladders are streamed");
        if let Some(tail) = ladder.tail
            && let Some(detail) = ladder.detail.take()
        {
            self.publish(id, tail.version);
            self.retire(detail.version);
        }
        self.versions_changed(id);
    }

    /// Starts the missing detail, the worthiest first, if `allowed`. Returns whether that was all.
    fn grow(&mut self, mut allowed: bool) -> bool {
        let on_its_way =
            |ladder: &Ladder| Some(ladder.shape.charge(ladder.fill.filter(|f| f.asked.is_some())?.chain.top));
        let mut in_flight: Bytes = self.elastic_ladders().filter_map(on_its_way).sum();
        for &id in &self.streamed {
            let ladder = self.entries[id].ladder_mut().expect("only ladders are streamed");
            let behind = ladder.tail.is_some() && ladder.heading_for().is_some_and(|top| ladder.target.finer_than(top));
            ladder.behind_since = ladder.behind_since.or(Some(self.now)).filter(|_| behind);
        }
        for index in 0..self.solver.steps.len() {
            let step = self.solver.steps[index];
            let ladder = self.entries[step.entry].ladder().expect("only ladders are streamed");
            let lacks_step = ladder.published().is_some_and(|chain| step.to.finer_than(chain.top));
            if !lacks_step || ladder.fill.is_some() || step.to.finer_than(ladder.finest_sound) {
                continue;
            }
            let (target, asked) = (ladder.target, ladder.behind_since);
            let (domain, bytes) = (ladder.shape.domain(), ladder.shape.charge(target));
            allowed &= self.fills_in_flight < self.policy.max_fills && in_flight < self.policy.detail_window;
            // Lesser steps wait as well, or they would take the room that this one is waiting for.
            let reserve = || self.ledger.reserve_leaving(domain, bytes, self.policy.headroom);
            let Some(charge) = allowed.then(reserve).flatten() else { return false };
            in_flight += bytes;
            self.fill_ladder(step.entry, target, charge, asked);
        }
        true
    }
}
