//! Finding room for floors: meshes, tails, textures that are held whole, and the host's charges.
//!
//! Floors come before all streamed detail, which gives way to them. One that cannot fit beside the other floors is
//! refused, but only when the size of everything asked for with it is known, so that the error can name a budget
//! that would do.

use super::entry::{Body, Entry, FloorState, Ladder};
use super::line::Line;
use super::schedule::share;
use super::{Command, Contents, MeshShape, Residency, VersionId};
use crate::budget::{Account, Budget, Charge, Domain};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::units::Bytes;

/// A plan looks no further down the line when so many have had to wait.
const LOOKAHEAD: usize = 1024;

#[derive(Default)]
pub(super) struct Floors {
    pub line: Line,
    refused: Vec<EntryId>,
    /// What was pinned when those were last judged.
    pinned_then: Load,
}

impl Floors {
    pub fn some_are_refused(&self) -> bool {
        !self.refused.is_empty()
    }

    pub fn some_are_queued(&self) -> bool {
        self.line.len() > 0
    }
}

/// Bytes in the two domains that share the device budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Load {
    textures: Bytes,
    geometry: Bytes,
}

impl Load {
    fn of(domain: Domain, bytes: Bytes) -> Self {
        Self::default().plus(domain, bytes)
    }

    pub fn plus(mut self, domain: Domain, bytes: Bytes) -> Self {
        *(if domain == Domain::Textures { &mut self.textures } else { &mut self.geometry }) += bytes;
        self
    }

    pub fn total(self) -> Bytes {
        self.textures + self.geometry
    }

    fn and(self, other: Self) -> Self {
        self.plus(Domain::Textures, other.textures).plus(Domain::Geometry, other.geometry)
    }

    /// Each limit that applies, as its name, the bytes against it and its value.
    fn against(self, budget: &Budget) -> [(&'static str, Bytes, Bytes); 3] {
        [
            ("budget", self.textures + self.geometry, budget.device_limit()),
            ("texture limit", self.textures, budget.limit(Domain::Textures)),
            ("geometry limit", self.geometry, budget.limit(Domain::Geometry)),
        ]
    }

    fn excess(self, budget: &Budget) -> Option<(&'static str, Bytes, Bytes)> {
        self.against(budget).into_iter().find(|(_, bytes, limit)| bytes > limit)
    }

    /// What is left beside this load: of the budget, for textures, and for geometry.
    pub fn rooms(self, budget: &Budget) -> [Bytes; 3] {
        self.against(budget).map(|(_, bytes, limit)| limit - bytes)
    }

    /// What is left for `domain` beside this load.
    pub fn room(self, domain: Domain, budget: &Budget) -> Bytes {
        let [device, textures, geometry] = self.rooms(budget);
        device.min(if domain == Domain::Textures { textures } else { geometry })
    }
}

/// What floors leave for streamed detail.
#[derive(Clone, Copy)]
pub(super) struct Claims {
    /// The floors that are in memory, and those that wait for detail to make room.
    pub floors: Load,
    /// Some floor is waiting for room or for its turn, so no detail may grow.
    pub waiting: bool,
    /// The single arena is waiting to be replaced, so no mesh may enter it.
    pub moving: bool,
}

impl Residency {
    /// Call when an entry has come to be held whole, or no longer is.
    pub(super) fn interest_changed(&mut self, id: EntryId) {
        self.reconsider_floor(id);
        self.keep_evicting(id);
    }

    /// Detail that a lowered limit was about to evict cannot be saved by pinning it, or by a failure to shrink it.
    fn keep_evicting(&mut self, id: EntryId) {
        let above_tail = |it: &Ladder| it.tail.is_some() && (it.detail.is_some() || it.fill.is_some());
        let has_detail = self.entries[id].ladder().is_some_and(above_tail);
        if has_detail && self.is_over_a_limit() && self.pinned().excess(&self.ledger.budget()).is_some() {
            self.fall_back_to_tail(id);
        }
    }

    /// Call when a ladder's versions have changed. That alone gives a refused floor no better chance.
    pub(super) fn versions_changed(&mut self, id: EntryId) {
        if !self.floor_is(id, FloorState::Refused) || missing_floor(&self.entries[id]).is_none() {
            self.reconsider_floor(id);
        }
        self.keep_evicting(id);
        self.touch(id);
        self.changed = true;
    }

    /// Queues the entry's floor if it lacks it, even if it was refused before.
    pub(super) fn reconsider_floor(&mut self, id: EntryId) {
        let entry = &mut self.entries[id];
        if entry.floor_mut().is_some_and(|floor| *floor == FloorState::Refused) {
            entry.error.take_if(|error| error.kind() == ErrorKind::OverBudget);
            if entry.error.is_none() && !entry.is_published() {
                self.commands.push(Command::Substitute { entry: id, failed: false });
            }
        }
        let missing = missing_floor(entry);
        if let Some(floor) = entry.floor_mut().filter(|floor| **floor != FloorState::Queued) {
            *floor = if missing.is_some() { FloorState::Queued } else { FloorState::Settled };
            if let Some((domain, _)) = missing {
                self.floors.line.push(id, entry.priority, domain != Domain::Textures, self.now);
            }
        }
        self.list_streamed(id);
        self.touch(id);
        self.changed = true;
    }

    /// Changes the limits, unless they are too low for what cannot be evicted.
    pub fn set_budget(&mut self, budget: Budget) -> Result<()> {
        while let Some((name, pinned, limit)) = self.pinned().excess(&budget) {
            if self.evict_from_device(pinned - limit) {
                continue;
            }
            let sufficient = pinned.printable_ceiling();
            let cause = format!(
                "a {name} of {limit} is too small for the geometry, tails and whole textures in use; {sufficient} would do"
            );
            return Err(Error::over_budget(cause, sufficient));
        }
        self.exhaustion.budget = budget;
        self.apply_limits();
        if self.ledger.usage().domain(Domain::Decoded).total() > budget.limit(Domain::Decoded) {
            self.evict_from_host();
        }
        self.reconsider_refused();
        Ok(())
    }

    pub(super) fn reconsider_refused(&mut self) {
        for id in std::mem::take(&mut self.floors.refused) {
            if self.floor_is(id, FloorState::Refused) {
                self.reconsider_floor(id);
            }
        }
    }

    pub(super) fn floor_is(&mut self, id: EntryId, state: FloorState) -> bool {
        self.entries.get_mut(id).and_then(Entry::floor_mut).is_some_and(|floor| *floor == state)
    }

    pub(super) fn set_floor(&mut self, id: EntryId, state: FloorState) {
        if let Some(floor) = self.entries.get_mut(id).and_then(Entry::floor_mut) {
            *floor = state;
            self.touch(id);
        }
    }

    /// What is charged and cannot be evicted.
    pub(super) fn pinned(&self) -> Load {
        let usage = self.ledger.usage();
        let staying = |account: Account| account.reserved + account.resident;
        let elastic = self.elastic_load();
        Load {
            textures: staying(usage.domain(Domain::Textures)) - elastic.textures,
            geometry: staying(usage.domain(Domain::Geometry)) - elastic.geometry,
        }
    }

    /// Starts the floors that have room, refuses those that never will, and claims room for the rest.
    pub(super) fn admit_floors(&mut self) -> Claims {
        if self.idle.len() > 0 && self.floors.refused.iter().any(|&id| self.could_fit(id)) {
            self.evict_from_device(Bytes::MAX);
        }
        while let Some(id) = self.floors.line.starved(self.now) {
            self.hasten(id, Priority::Urgent);
        }
        let mut claims = Claims { floors: self.pinned(), waiting: false, moving: false };
        self.retry_refused(claims.floors);
        let (mut passed_over, mut unfit) = (Vec::new(), Vec::new());
        while passed_over.len() < LOOKAHEAD {
            let Some(id) = self.floors.line.iter().next() else { break };
            let entry = &self.entries[id];
            if self.fills_in_flight >= share(self.policy.max_fills, entry.priority) {
                claims.waiting |= entry.users > 0;
                break;
            }
            let place = self.floors.line.remove(id).expect("it is first");
            match self.admit(id, &mut claims) {
                Admission::Done => {
                    self.floors.line.note_start(place);
                    self.set_floor(id, FloorState::Settled);
                }
                Admission::Impossible(error) => {
                    self.set_floor(id, FloorState::Settled);
                    self.fail(id, error);
                }
                Admission::Later => passed_over.push(place),
                Admission::Never => unfit.push(place),
            }
        }
        passed_over.into_iter().for_each(|place| self.floors.line.put_back(place));
        if unfit.is_empty() {
            return claims;
        }
        let ids: Vec<_> = unfit.iter().map(|place| place.entry).collect();
        let hopeful = self.load_of(ids.iter().copied().filter(|&id| self.could_fit(id)));
        // Evicting may remove some of them, which takes them out of the line.
        unfit.iter().for_each(|&place| self.floors.line.put_back(place));
        let excess = claims.floors.and(hopeful).excess(&self.ledger.budget()).map(|(_, bytes, limit)| bytes - limit);
        if hopeful != Load::default() && self.evict_from_device(excess.unwrap_or_default()) {
            (claims.waiting, self.changed) = (true, true);
        } else {
            for &id in &ids {
                self.floors.line.remove(id);
            }
            self.refuse(&ids, claims.floors);
        }
        claims
    }

    /// Whether the entry is in use, and lacks a floor that would fit if nothing else were there.
    fn could_fit(&self, id: EntryId) -> bool {
        let missing = self.entries.get(id).filter(|entry| entry.users > 0).and_then(missing_floor);
        missing.is_some_and(|(domain, bytes)| Load::of(domain, bytes).excess(&self.ledger.budget()).is_none())
    }

    /// Queues the refused floors that fit, now that less is pinned.
    fn retry_refused(&mut self, pinned: Load) {
        let then = std::mem::replace(&mut self.floors.pinned_then, pinned);
        if pinned.textures >= then.textures && pinned.geometry >= then.geometry {
            return;
        }
        for id in std::mem::take(&mut self.floors.refused) {
            if !self.floor_is(id, FloorState::Refused) {
                continue;
            }
            match pinned.and(self.load_of([id])).excess(&self.ledger.budget()) {
                None => self.reconsider_floor(id),
                Some(_) => self.floors.refused.push(id),
            }
        }
    }

    fn admit(&mut self, id: EntryId, claims: &mut Claims) -> Admission {
        let Some(entry) = self.entries.get(id) else { return Admission::Done };
        let Some((domain, bytes)) = missing_floor(entry) else { return Admission::Done };
        // A loader may be waiting for a room, and is not open until it has the answer.
        let sizes_known = self.schedule.all_open_through(entry) || matches!(entry.body, Body::Room(_));
        // What is only prefetched takes no room from what the picture needs.
        let beside_demand =
            claims.floors.plus(Domain::Textures, self.solver.demanded + self.solver.left_out + self.policy.headroom);
        if entry.users == 0 && beside_demand.plus(domain, bytes).excess(&self.ledger.budget()).is_some() {
            return Admission::Never;
        }
        let needed = match &entry.body {
            Body::Mesh(mesh) => match self.admit_mesh(id, mesh.shape, sizes_known, claims) {
                Ok(admission) => return admission,
                Err(needed) => needed,
            },
            _ => {
                // A ladder's own detail stops being elastic once this starts, and stays until this is done.
                let elastic = entry.ladder().filter(|ladder| ladder.is_elastic(entry.is_whole()));
                let overlap = elastic.and_then(|it| Some(it.shape.charge(it.detail?.top))).unwrap_or_default();
                let fits = |bytes| claims.floors.plus(domain, bytes).excess(&self.ledger.budget()).is_none();
                let own_detail_is_in_the_way = fits(bytes) && !fits(bytes + overlap);
                if !claims.waiting
                    && let Some(charge) = self.ledger.reserve(domain, bytes)
                {
                    claims.floors = claims.floors.plus(domain, bytes + overlap);
                    self.start_floor(id, charge);
                    return Admission::Done;
                }
                if own_detail_is_in_the_way {
                    self.fall_back_to_tail(id);
                }
                bytes
            }
        };
        if claims.floors.plus(domain, needed).excess(&self.ledger.budget()).is_none() {
            (claims.floors, claims.waiting) = (claims.floors.plus(domain, needed), true);
            Admission::Later
        } else if sizes_known && !claims.waiting && self.arenas.leaving.is_empty() && !self.floor_is_being_replaced() {
            Admission::Never
        } else {
            Admission::Later
        }
    }

    /// Whether some pinned memory is only the overlap of two versions, and will soon be free or elastic.
    fn floor_is_being_replaced(&self) -> bool {
        let changes = |entry: &Entry| {
            entry.ladder().is_some_and(|t| t.fill.is_some() && t.detail.is_some() && !t.is_elastic(entry.is_whole()))
        };
        self.streamed.iter().filter_map(|&id| self.entries.get(id)).any(changes) || self.some_successor_overlaps()
    }

    /// Starts a floor if there is room for it at this moment, and returns the fill, which the caller carries out.
    pub fn admit_now(&mut self, id: EntryId) -> Option<(VersionId, Contents)> {
        let (domain, bytes) = missing_floor(&self.entries[id]).filter(|_| self.has_device)?;
        match &self.entries[id].body {
            Body::Mesh(mesh) => self.admit_mesh_now(id, mesh.shape)?,
            _ => self.ledger.reserve(domain, bytes).map(|charge| self.start_floor(id, charge))?,
        }
        match self.commands.pop_if(|command| matches!(command, Command::Fill(..)))? {
            Command::Fill(_, version, contents) => Some((version, contents)),
            _ => None,
        }
    }

    /// Of a ladder or a room.
    fn start_floor(&mut self, id: EntryId, charge: Charge) {
        let entry = &self.entries[id];
        match entry.ladder().and_then(|ladder| ladder.missing_floor(entry.is_whole())) {
            Some(top) => self.fill_ladder(id, top, charge, None),
            None => self.grant(id, charge),
        }
    }

    /// What is left for geometry beside `floors`, and beside every floor that has been asked for.
    pub(super) fn spare_geometry(&self, floors: Load) -> Bytes {
        let queued = self.floors.line.iter().chain(self.floors.refused.iter().copied());
        let rounding = Bytes::new(2 * self.policy.pools.granule);
        floors.and(self.load_of(queued)).room(Domain::Geometry, &self.ledger.budget()) - rounding
    }

    /// The meshes that wait for their turn, in order.
    pub(super) fn queued_meshes(&self) -> impl Iterator<Item = MeshShape> {
        let entries = self.floors.line.meshes().filter_map(|id| self.entries.get(id));
        entries.filter(|entry| missing_floor(entry).is_some()).filter_map(|entry| Some(entry.mesh()?.shape))
    }

    /// The floors that these entries lack.
    fn load_of(&self, ids: impl IntoIterator<Item = EntryId>) -> Load {
        let missing = ids.into_iter().filter_map(|id| missing_floor(self.entries.get(id)?));
        missing.fold(Load::default(), |load, (domain, bytes)| load.plus(domain, bytes))
    }

    fn refuse(&mut self, unfit: &[EntryId], floors: Load) {
        let mut refused = std::mem::take(&mut self.floors.refused);
        refused.retain(|&id| self.floor_is(id, FloorState::Refused));
        refused.extend(unfit);
        refused.sort_unstable();
        refused.dedup();
        let lacking = self.load_of(refused.iter().copied().chain(self.floors.line.iter()));
        let for_arenas =
            if lacking.geometry > Bytes::ZERO { self.arena_overhead(lacking.geometry) } else { Bytes::ZERO };
        let everything = self.pinned().and(lacking).plus(Domain::Geometry, for_arenas);
        let budget = self.ledger.budget();
        for &id in unfit {
            self.set_floor(id, FloorState::Refused);
            let entry = &self.entries[id];
            // A tail is only a convenience for a ladder that was held whole until now.
            if entry.is_published() && !entry.is_whole() {
                continue;
            }
            let (domain, bytes) = missing_floor(entry).expect("it lacks its floor");
            let moves = self.policy.pools.single && entry.mesh().is_some();
            let bytes = if moves { bytes + self.arenas.staying[0] + self.arenas.staying[1] } else { bytes };
            let purpose = if moves { " for a larger arena" } else { "" };
            let own = floors.and(Load::of(domain, bytes)).against(&budget).iter().position(|(_, b, limit)| b > limit);
            let all = everything.against(&budget);
            let (name, total, limit) = own.map(|at| all[at]).or(everything.excess(&budget)).unwrap_or(all[0]);
            let (free, sufficient) = (floors.room(domain, &budget), total.printable_ceiling());
            let can_stream = entry.is_whole() && entry.ladder().is_some_and(|t| t.shape.charge(t.shape.tail) < bytes);
            let advice = if can_stream { "Stream it, or raise" } else { "Raise" };
            let way_out = match self.exhaustion.cap.filter(|&cap| cap == limit) {
                Some(_) => "The driver has run out of memory, so that is the limit for now".into(),
                None => format!("{advice} the {name} to {sufficient}, which holds all that has been asked for"),
            };
            let cause = format!("needs {bytes} of {domain} memory{purpose}; {free} of {limit} can be freed. {way_out}");
            self.fail(id, Error::over_budget(cause, sufficient));
        }
        (self.floors.refused, self.floors.pinned_then) = (refused, self.pinned());
    }
}

pub(super) enum Admission {
    /// Its fill has started, or it needs none.
    Done,
    Later,
    /// Not within this budget.
    Never,
    /// Not within any.
    Impossible(Error),
}

/// The memory that the entry must be given next. One with a fill in progress is looked at again when that ends.
fn missing_floor(entry: &Entry) -> Option<(Domain, Bytes)> {
    match &entry.body {
        Body::Ladder(ladder) if ladder.fill.is_none() => {
            ladder.missing_floor(entry.is_whole()).map(|top| (ladder.shape.domain(), ladder.shape.charge(top)))
        }
        Body::Mesh(mesh) if mesh.resident.is_none() && mesh.fill.is_none() => {
            let unreadable = entry.error.is_some() && mesh.floor == FloorState::Settled;
            (!unreadable).then(|| (Domain::Geometry, mesh.shape.bytes()))
        }
        Body::Room(room) if room.granted.is_none() => Some((room.domain, room.bytes)),
        _ => None,
    }
}
