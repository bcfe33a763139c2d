//! Has the planner choose among what the streamed storages offer, and moves each towards what it was given.

use std::time::Duration;

use slotmap::SecondaryMap;

use crate::admission::Claims;
use crate::demand::Wanted;
use crate::identity::EntryId;
use crate::importance::Importance;
use crate::inherited::Inherited;
use crate::planner::{Planner, Totals};
use crate::policy::Policy;
use crate::registry::Registry;
use crate::storage::{Asked, Storages};
use crate::units::{Bytes, MipLevel};

/// Long enough for demand to have followed what the host has changed.
const SPARE_DROPPED_FOR: Duration = Duration::from_secs(1);

pub(crate) struct Streaming {
    pub planner: Planner,
    pub importances: Inherited<Importance>,
    /// The entries that are wanted, have optional detail, or may have come to. Only those are planned for.
    listed: Vec<EntryId>,
    is_listed: SecondaryMap<EntryId, ()>,
    totals: Totals,
    /// What the last plan had no use for.
    spare_room: Bytes,
    headroom: Bytes,
    detail_window: Bytes,
    /// Until then, detail that nothing wants is given up although there is room.
    drops_spare_until: Duration,
}

impl Streaming {
    pub fn new(policy: &Policy) -> Self {
        Self {
            planner: Planner::new(policy.eviction),
            importances: Inherited::default(),
            listed: Vec::new(),
            is_listed: SecondaryMap::new(),
            totals: Totals::default(),
            spare_room: Bytes::ZERO,
            headroom: policy.headroom,
            detail_window: policy.detail_window,
            drops_spare_until: Duration::ZERO,
        }
    }

    /// Makes the next plan look at an entry.
    pub fn list(&mut self, id: EntryId) {
        if !self.is_listed.contains_key(id) {
            self.is_listed.insert(id, ());
            self.listed.push(id);
        }
    }

    pub fn drop_spare(&mut self, now: Duration) {
        self.drops_spare_until = now.saturating_add(SPARE_DROPPED_FOR);
    }

    /// What the last plan wanted and had no room for.
    pub fn left_out(&self) -> Bytes {
        self.totals.left_out
    }

    pub fn spare_room(&self) -> Bytes {
        self.spare_room
    }

    /// All the room that the last plan would have liked.
    pub fn wanted_bytes(&self) -> Bytes {
        self.totals.taken + self.totals.left_out + self.headroom
    }

    /// Forgets the last plan, whose device is gone.
    pub fn forget(&mut self) {
        self.planner.clear();
        self.totals = Totals::default();
    }

    /// Whether some entry is changing a required version for another, and so has both for now.
    pub fn some_required_set_overlaps(&self, registry: &Registry, storages: &Storages) -> bool {
        self.listed.iter().any(|&id| {
            let Some(storage) = storages.get(id).filter(|it| it.is_uploading() && it.is_published()) else {
                return false;
            };
            storage.streamed().is_some_and(|it| it.optional_bytes(registry[id].is_whole()).is_none())
        })
    }

    /// The floor of an importance is only for what is in use.
    fn importance(&self, registry: &Registry, id: EntryId) -> Importance {
        let importance = self.importances.get(id);
        if registry[id].is_used() { importance } else { importance.floor(0.0) }
    }

    /// Returns whether every storage has what it was given, or is on its way there. After a `cut`, the uploads stop that no view
    /// wants any more.
    pub fn plan(
        &mut self,
        registry: &mut Registry,
        storages: &mut Storages,
        wanted: &Wanted,
        claims: Claims,
        cut: bool,
    ) -> bool {
        self.choose(registry, storages, wanted, claims);
        // What evicted meshes give back is not known until they are gone.
        if self.totals.left_out > Bytes::ZERO
            && !storages.memory.arenas.some_are_leaving()
            && storages.evict_idle(registry, self.totals.left_out)
        {
            registry.announce();
            return false;
        }
        if cut {
            self.stop_the_unwanted(registry, storages, wanted);
        }
        let is_trimmed = self.trim(registry, storages);
        let has_grown = self.grow(registry, storages, is_trimmed && !claims.is_waiting);
        let is_filled = self.fill(registry, storages);
        self.listed.retain(|&id| {
            let stays = storages.get(id).is_some_and(|storage| {
                storage.is_uploading()
                    || storages.optional_bytes(id) > Bytes::ZERO
                    || wanted.get(id).finest().is_some()
                    || wanted.tiles.get(id).is_some()
                    || self.importances.get(id).footprint().is_some()
            });
            if !stays {
                self.is_listed.remove(id);
            }
            stays
        });
        is_trimmed && has_grown && is_filled
    }

    fn choose(&mut self, registry: &Registry, storages: &mut Storages, wanted: &Wanted, claims: Claims) {
        for id in wanted.entries().chain(wanted.tiles.entries()).filter(|&id| registry.contains(id)) {
            self.list(id);
        }
        self.planner.clear();
        let now = registry.now();
        let rooms = claims.required.rooms(&storages.memory.ledger.budget());
        let keeps_spare = now >= self.drops_spare_until;
        for &id in &self.listed {
            let Some(storage) = storages.streamed_mut(id) else { continue };
            let importance = self.importance(registry, id);
            let asked = Asked {
                want: wanted.get(id),
                tiles: storage.tiles().and_then(|_| wanted.tiles.get(id)),
                pixels: wanted.pixels as f32,
                room: rooms[0].min(rooms[1]) - self.headroom,
                headroom: self.headroom,
                importance,
                whole: registry[id].is_whole(),
                keeps_spare,
                now,
            };
            let domain = storage.scale().domain();
            storage.offer(&asked, &mut self.planner.offer(id, domain, now));
        }
        self.totals = self.planner.choose(rooms.map(|room| room - self.headroom));
        self.spare_room = rooms[0] - self.wanted_bytes();
        for (id, unit) in self.planner.chosen() {
            storages.streamed_mut(id).expect("it has offered").choose(unit.name, now);
        }
    }

    fn stop_the_unwanted(&self, registry: &mut Registry, storages: &mut Storages, wanted: &Wanted) {
        for &id in &self.listed {
            let is_growing = storages.optional_bytes(id) > Bytes::ZERO && storages.progress(id).is_some();
            if is_growing && !self.lacks(storages, id, wanted.get(id).finest()) {
                storages.edit_streamed(registry, id, |storage, effects| storage.stop_growing(effects));
                storages.versions_changed(registry, id);
            }
        }
    }

    /// Whether an entry lacks `level`, or the floor of its importance.
    pub fn lacks(&self, storages: &Storages, id: EntryId, level: Option<MipLevel>) -> bool {
        let Some(storage) = storages.streamed(id) else { return false };
        let floor = self.importances.get(id).footprint().map(|footprint| storage.scale().level_for(footprint));
        let resident = storage.detail().resident;
        level.into_iter().chain(floor).any(|level| resident.is_none_or(|resident| level.finer_than(resident)))
    }

    /// Gives up what was not chosen. Returns whether all of that is under way.
    fn trim(&self, registry: &mut Registry, storages: &mut Storages) -> bool {
        let mut stuck = Vec::new();
        for &id in &self.listed {
            if storages.optional_bytes(id) == Bytes::ZERO || !storages.streamed(id).is_some_and(|it| it.has_excess()) {
                continue;
            }
            let before = storages.optional_bytes(id);
            if let Some(Err(bytes)) = storages.edit_streamed(registry, id, |storage, effects| storage.trim(effects)) {
                stuck.push((bytes, id));
            }
            if storages.optional_bytes(id) < before {
                storages.versions_changed(registry, id);
            }
        }
        unstick(registry, storages, &stuck);
        stuck.is_empty()
    }

    /// Gives the pools their tiles. Returns whether all of that is under way.
    fn fill(&self, registry: &mut Registry, storages: &mut Storages) -> bool {
        let mut is_under_way = true;
        let mut stuck = Vec::new();
        for &id in &self.listed {
            if storages.tiles(id).is_none() {
                continue;
            }
            match storages.edit_streamed(registry, id, |it, effects| Some(it.tiles_mut()?.fill(effects))).flatten() {
                Some(Err(bytes)) => stuck.push((bytes, id)),
                filled => is_under_way &= filled != Some(Ok(false)),
            }
        }
        unstick(registry, storages, &stuck);
        is_under_way && stuck.is_empty()
    }

    /// Starts the missing detail, the worthiest first, if that is allowed. Returns whether that was all.
    fn grow(&self, registry: &mut Registry, storages: &mut Storages, is_allowed: bool) -> bool {
        let mut in_flight = storages.memory.lifetimes.detail_in_flight();
        for (id, unit) in self.planner.chosen() {
            let Some(storage) = storages.streamed(id) else { continue };
            let Some(bytes) = storage.growth(unit.name) else { continue };
            let memory = &storages.memory;
            let may_start =
                is_allowed && memory.lifetimes.running_uploads() < memory.max_uploads && in_flight < self.detail_window;
            // Lesser units wait as well, or they would take the room that this one is waiting for.
            let reserve = || memory.ledger.reserve_leaving(storage.scale().domain(), bytes, self.headroom);
            let Some(charge) = may_start.then(reserve).flatten() else { return false };
            in_flight += bytes;
            storages.edit_streamed(registry, id, |storage, effects| storage.grow(unit.name, charge, effects));
        }
        true
    }
}

/// Of the entries that lack so many bytes to go on, takes the cheapest back to its tail, unless room is coming by itself.
fn unstick(registry: &mut Registry, storages: &mut Storages, stuck: &[(Bytes, EntryId)]) {
    let Some(&(_, cheapest)) = stuck.iter().min() else { return };
    let memory = &storages.memory;
    if memory.lifetimes.running_uploads() == 0 && memory.ledger.usage().device().retiring == Bytes::ZERO {
        storages.evict(registry, cheapest);
    }
}
