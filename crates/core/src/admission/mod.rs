//! Finds room for the required sets: meshes, tails, textures that are held whole, and the host's charges.
//!
//! They come before all streamed detail, which gives way to them. One that cannot fit beside the others is refused, but only
//! when the size of everything asked for with it is known, so that the error can name a budget that would do.

mod compaction;
mod meshes;
mod refusals;

pub(crate) use self::compaction::Compaction;
use self::refusals::Refusals;
use crate::budget::{Budget, DeviceBytes, Domain};
use crate::error::Error;
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::registry::{Registry, share};
use crate::storage::{ChargeStorage, MeshStorage, Requirement, Storages};
use crate::units::Bytes;

/// A plan looks no further down the queue when so many have had to wait.
const LOOKAHEAD: usize = 1024;

/// What the required sets leave for streamed detail.
#[derive(Clone, Copy)]
pub(crate) struct Claims {
    /// Those that are in memory, and those that wait for detail to make room.
    pub required: DeviceBytes,
    /// Something required is waiting for room or for its turn, so no detail may grow.
    pub is_waiting: bool,
    /// The single arena is waiting to be replaced, so no mesh may enter it.
    is_moving: bool,
}

impl Claims {
    fn wait_for(&mut self, domain: Domain, bytes: Bytes) {
        self.required = self.required.plus(domain, bytes);
        self.is_waiting = true;
    }
}

enum Verdict {
    /// Its upload has started, or it needs none.
    Done,
    Later,
    /// Not within this budget.
    Never,
    /// Not within any.
    Impossible(Error),
}

/// What a plan knows that bears on admission.
pub(crate) struct Outlook<'a> {
    /// What the views want of the room, and what detail leaves free.
    pub wanted: Bytes,
    /// The limit that the driver's lack of memory has set.
    pub driver_limit: Option<Bytes>,
    /// Whether some required memory will soon be free or optional, without anyone's doing.
    pub expects_room: &'a dyn Fn(&Registry, &Storages) -> bool,
}

#[derive(Default)]
pub(crate) struct Admission {
    refusals: Refusals,
}

/// One pass over the queue.
struct Round<'a> {
    registry: &'a mut Registry,
    storages: &'a mut Storages,
    refusals: &'a Refusals,
    budget: Budget,
    claims: Claims,
}

impl Admission {
    pub fn has_refused(&self) -> bool {
        !self.refusals.is_empty()
    }

    /// Queues all that was refused again.
    pub fn reconsider_refused(&mut self, registry: &mut Registry, storages: &mut Storages) {
        self.refusals.reconsider_all(registry, storages);
    }

    /// Starts what has room, refuses what never will, and claims room for the rest. It stops when it has ordered arenas.
    pub fn admit(&mut self, registry: &mut Registry, storages: &mut Storages, outlook: &Outlook<'_>) -> Claims {
        if registry.idle_count() > 0 && self.refusals.iter().any(|id| could_fit(registry, storages, id)) {
            storages.evict_idle(registry, Bytes::MAX);
        }
        while let Some(id) = storages.queue.starved(registry.now()) {
            registry.raise(id, Priority::Urgent);
            storages.settle(registry);
        }
        self.refusals.retry_those_that_fit(registry, storages);
        let mut round = Round::new(registry, storages, &self.refusals);
        let unfit = round.pass_through_queue(outlook);
        let Round { budget, mut claims, .. } = round;
        if unfit.is_empty() || storages.memory.arenas.is_ordering() {
            return claims;
        }
        let hopeful =
            missing_of(registry, storages, unfit.iter().copied().filter(|&id| could_fit(registry, storages, id)));
        let excess = claims.required.and(hopeful).excess(&budget).map_or(Bytes::ZERO, |it| it.bytes - it.limit);
        if hopeful != DeviceBytes::default() && storages.evict_idle(registry, excess) {
            claims.is_waiting = true;
            registry.announce();
        } else {
            self.refusals.refuse(registry, storages, &unfit, claims.required, outlook.driver_limit);
        }
        claims
    }

    /// Starts on an entry's required set if there is room for that at this moment.
    pub fn admit_now(&self, registry: &mut Registry, storages: &mut Storages, id: EntryId) {
        let Some((domain, bytes)) = storages.missing(registry, id) else { return };
        let mut round = Round::new(registry, storages, &self.refusals);
        match round.storages.get_as::<MeshStorage>(id) {
            Some(mesh) => round.admit_mesh_now(id, mesh.shape()),
            None => _ = round.start(id, domain, bytes),
        }
    }
}

/// Whether the entry is in use, and lacks something that would fit if nothing else were there.
fn could_fit(registry: &Registry, storages: &Storages, id: EntryId) -> bool {
    let missing = storages.missing(registry, id).filter(|_| registry[id].is_used());
    missing.is_some_and(|(domain, bytes)| {
        DeviceBytes::default().plus(domain, bytes).fits(&storages.memory.ledger.budget())
    })
}

fn missing_of(registry: &Registry, storages: &Storages, ids: impl IntoIterator<Item = EntryId>) -> DeviceBytes {
    let missing = ids.into_iter().filter_map(|id| storages.missing(registry, id));
    missing.fold(DeviceBytes::default(), |sum, (domain, bytes)| sum.plus(domain, bytes))
}

impl<'a> Round<'a> {
    fn new(registry: &'a mut Registry, storages: &'a mut Storages, refusals: &'a Refusals) -> Self {
        let claims = Claims { required: storages.required_bytes(), is_waiting: false, is_moving: false };
        Self { budget: storages.memory.ledger.budget(), registry, storages, refusals, claims }
    }

    fn fits(&self, domain: Domain, bytes: Bytes) -> bool {
        self.claims.required.plus(domain, bytes).fits(&self.budget)
    }

    /// Returns those that do not fit, which are still in the queue.
    fn pass_through_queue(&mut self, outlook: &Outlook<'_>) -> Vec<EntryId> {
        let mut passed_over = Vec::new();
        let mut unfit = Vec::new();
        // Only an admission changes the answer.
        let mut expects_room = None;
        while passed_over.len() < LOOKAHEAD
            && !self.storages.memory.arenas.is_ordering()
            && let Some(id) = self.storages.queue.first()
        {
            let entry = &self.registry[id];
            let memory = &self.storages.memory;
            if memory.lifetimes.running_uploads() >= share(memory.max_uploads, entry.priority) {
                self.claims.is_waiting |= entry.is_used();
                break;
            }
            let turn = self.storages.queue.remove(id).expect("it is first");
            match self.judge(id, outlook, &mut expects_room) {
                Verdict::Done => {
                    expects_room = None;
                    self.storages.queue.note_start(turn);
                    self.storages.set_requirement(self.registry, id, Requirement::Settled);
                }
                Verdict::Impossible(error) => {
                    self.storages.edit_mesh(self.registry, id, |mesh, _| mesh.give_up());
                    self.storages.set_requirement(self.registry, id, Requirement::Settled);
                    self.registry.fail(id, error);
                }
                Verdict::Later => passed_over.push(turn),
                Verdict::Never => unfit.push(turn),
            }
        }
        for &turn in passed_over.iter().chain(&unfit) {
            self.storages.queue.put_back(turn);
        }
        unfit.into_iter().map(|turn| turn.entry).collect()
    }

    fn judge(&mut self, id: EntryId, outlook: &Outlook<'_>, expects_room: &mut Option<bool>) -> Verdict {
        let Some((domain, bytes)) = self.storages.missing(self.registry, id) else { return Verdict::Done };
        let entry = &self.registry[id];
        // A loader may be waiting for a charge, and is not open until it has the answer.
        let sizes_known = self.registry.all_open_through(entry) || self.storages.get_as::<ChargeStorage>(id).is_some();
        // What is only prefetched takes no room from what the picture needs.
        let beside_demand = self.claims.required.plus(Domain::Textures, outlook.wanted);
        if !entry.is_used() && !beside_demand.plus(domain, bytes).fits(&self.budget) {
            return Verdict::Never;
        }
        let outcome = match self.storages.get_as::<MeshStorage>(id) {
            Some(mesh) => self.admit_mesh(id, mesh.shape(), self.registry.all_read_through(entry)),
            None => self.admit_own(id, domain, bytes),
        };
        let needed = match outcome {
            Ok(verdict) => return verdict,
            Err(needed) => needed,
        };
        if self.fits(domain, needed) {
            self.claims.wait_for(domain, needed);
            return Verdict::Later;
        }
        let is_final = sizes_known
            && !self.claims.is_waiting
            && !self.storages.memory.arenas.some_are_leaving()
            && !*expects_room.get_or_insert_with(|| (outlook.expects_room)(self.registry, self.storages));
        if is_final { Verdict::Never } else { Verdict::Later }
    }

    /// For a storage that has memory of its own. Fails with the bytes that it cannot have now.
    fn admit_own(&mut self, id: EntryId, domain: Domain, bytes: Bytes) -> Result<Verdict, Bytes> {
        // Its own detail stops being optional once this starts, and stays until this is done.
        let overlap = self.storages.optional_bytes(id);
        if !self.claims.is_waiting && self.start(id, domain, bytes) {
            self.claims.required = self.claims.required.plus(domain, bytes + overlap);
            return Ok(Verdict::Done);
        }
        if self.fits(domain, bytes) && !self.fits(domain, bytes + overlap) {
            self.storages.evict(self.registry, id);
        }
        Err(bytes)
    }

    /// Returns whether the ledger had the room.
    fn start(&mut self, id: EntryId, domain: Domain, bytes: Bytes) -> bool {
        let Some(charge) = self.storages.memory.ledger.reserve(domain, bytes) else { return false };
        let whole = self.registry[id].is_whole();
        self.storages.edit(self.registry, id, |storage, effects| storage.start_missing(whole, charge, effects));
        true
    }
}
