//! The storage of each entry, and where it stands with its required set.
//!
//! Every change of a storage goes through [`Storages::edit`], which keeps the registry and the sums up to date.

use std::any::Any;

use slotmap::SecondaryMap;

use super::effects::Memory;
use super::{Arenas, Effects, MeshStorage, Storage, Streamed, Tiles};
use crate::budget::{Account, DeviceBytes, Domain, Ledger};
use crate::error::ErrorKind;
use crate::identity::EntryId;
use crate::lifetime::Lifetimes;
use crate::policy::Policy;
use crate::protocol::{Command, Progress};
use crate::registry::{MemoryUse, Note, Phase, Queue, Registry, Status, Stored};
use crate::units::Bytes;

/// Where an entry stands with its required set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Requirement {
    /// It has it, is uploading it, or has failed to read it.
    Settled,
    Queued,
    /// It is queued again when host memory has come back.
    Parked,
    /// It does not fit. A larger budget, or less beside it, queues it again.
    Refused,
}

struct Slot {
    storage: Box<dyn Storage>,
    requirement: Requirement,
    /// Of its latest upload.
    progress: Progress,
    /// As [`Storages::optional`] has it.
    optional: Bytes,
}

pub(crate) struct Storages {
    slots: SecondaryMap<EntryId, Slot>,
    pub memory: Memory,
    /// Those that wait for memory for their required set.
    pub queue: Queue,
    /// What falling back to every required set would free.
    optional: DeviceBytes,
}

impl Storages {
    pub fn new(ledger: Ledger, policy: &Policy) -> Self {
        let memory = Memory {
            ledger,
            lifetimes: Lifetimes::default(),
            arenas: Arenas::new(policy.pools),
            max_uploads: policy.max_uploads,
            refetches: 0,
        };
        Self { slots: SecondaryMap::new(), memory, queue: Queue::default(), optional: DeviceBytes::default() }
    }

    pub fn get(&self, id: EntryId) -> Option<&dyn Storage> {
        self.slots.get(id).map(|slot| &*slot.storage)
    }

    /// If it is of this type.
    pub fn get_as<S: Storage>(&self, id: EntryId) -> Option<&S> {
        (self.get(id)? as &dyn Any).downcast_ref()
    }

    pub fn streamed(&self, id: EntryId) -> Option<&dyn Streamed> {
        self.get(id)?.streamed()
    }

    /// For the calls that change no version.
    pub fn streamed_mut(&mut self, id: EntryId) -> Option<&mut dyn Streamed> {
        self.slots.get_mut(id)?.storage.streamed_mut()
    }

    pub fn tiles(&self, id: EntryId) -> Option<&Tiles> {
        self.streamed(id)?.tiles()
    }

    pub fn ids(&self) -> impl Iterator<Item = EntryId> {
        self.slots.keys()
    }

    pub fn requirement(&self, id: EntryId) -> Option<Requirement> {
        self.slots.get(id).map(|slot| slot.requirement)
    }

    /// How far its upload has come, if it has one.
    pub fn progress(&self, id: EntryId) -> Option<Progress> {
        self.slots.get(id).filter(|slot| slot.storage.is_uploading()).map(|slot| slot.progress)
    }

    /// What it has, or is uploading, beyond its required set.
    pub fn optional_bytes(&self, id: EntryId) -> Bytes {
        self.slots.get(id).map_or(Bytes::ZERO, |slot| slot.optional)
    }

    /// The memory that an entry must be given next. One with an upload in progress is looked at again when that ends.
    pub fn missing(&self, registry: &Registry, id: EntryId) -> Option<(Domain, Bytes)> {
        let storage = self.get(id).filter(|storage| !storage.is_uploading())?;
        Some((storage.domain(), storage.missing(registry.get(id)?.is_whole())?))
    }

    /// What is charged and cannot be evicted.
    pub fn required_bytes(&self) -> DeviceBytes {
        let usage = self.memory.ledger.usage();
        let staying = |account: Account| account.reserved + account.resident;
        DeviceBytes {
            textures: staying(usage.domain(Domain::Textures)) - self.optional.textures,
            geometry: staying(usage.domain(Domain::Geometry)) - self.optional.geometry,
        }
    }

    /// Whether a limit of the GPU has been lowered, and is not reached yet.
    pub fn is_over_a_limit(&self) -> bool {
        let usage = self.memory.ledger.usage();
        let accounts = [usage.device(), usage.domain(Domain::Textures), usage.domain(Domain::Geometry)];
        accounts.iter().any(|account| account.total() > account.limit)
    }

    /// Gives an entry that has been opened its storage.
    pub fn insert(&mut self, registry: &mut Registry, id: EntryId, storage: Box<dyn Storage>) {
        let slot =
            Slot { storage, requirement: Requirement::Settled, progress: Progress::Reading, optional: Bytes::ZERO };
        self.slots.insert(id, slot);
        registry.set_status(id, Status::Stored(Stored::default()));
        self.reconsider(registry, id);
    }

    /// Cancels an entry's uploads, retires its versions, and drops its storage, if it has one.
    pub fn remove(&mut self, registry: &mut Registry, id: EntryId) {
        let Some(mut slot) = self.slots.remove(id) else { return };
        let effects = &mut Effects { entry: id, memory: &mut self.memory, commands: registry.commands() };
        slot.storage.cancel_uploads(effects);
        slot.storage.retire(effects);
        self.optional = self.optional.minus(slot.storage.domain(), slot.optional);
        self.queue.remove(id);
    }

    /// Trades the storages of two entries, of which either may have none.
    pub fn swap(&mut self, ids: [EntryId; 2]) {
        let slots = ids.map(|id| self.slots.remove(id));
        for (id, slot) in ids.into_iter().rev().zip(slots) {
            self.queue.remove(id);
            self.slots.extend(slot.map(|slot| (id, Slot { requirement: Requirement::Settled, ..slot })));
        }
    }

    /// `None` if the entry has no storage.
    pub fn edit<R>(
        &mut self,
        registry: &mut Registry,
        id: EntryId,
        edit: impl FnOnce(&mut dyn Storage, &mut Effects<'_>) -> R,
    ) -> Option<R> {
        let slot = self.slots.get_mut(id)?;
        if !slot.storage.is_uploading() {
            slot.progress = Progress::Reading;
        }
        let effects = &mut Effects { entry: id, memory: &mut self.memory, commands: registry.commands() };
        let result = edit(&mut *slot.storage, effects);
        self.report(registry, id);
        Some(result)
    }

    /// `None` if the entry's storage is not streamed.
    pub fn edit_streamed<R>(
        &mut self,
        registry: &mut Registry,
        id: EntryId,
        edit: impl FnOnce(&mut dyn Streamed, &mut Effects<'_>) -> R,
    ) -> Option<R> {
        self.edit(registry, id, |storage, effects| Some(edit(storage.streamed_mut()?, effects)))?
    }

    pub fn edit_mesh(
        &mut self,
        registry: &mut Registry,
        id: EntryId,
        edit: impl FnOnce(&mut MeshStorage, &mut Effects<'_>),
    ) {
        self.edit(registry, id, |it, effects| {
            edit((it as &mut dyn Any).downcast_mut().expect("it is a mesh"), effects)
        });
    }

    pub fn set_progress(&mut self, registry: &mut Registry, id: EntryId, progress: Progress) {
        self.slots[id].progress = progress;
        self.report(registry, id);
    }

    /// The caller keeps the queue.
    pub fn set_requirement(&mut self, registry: &mut Registry, id: EntryId, requirement: Requirement) {
        if let Some(slot) = self.slots.get_mut(id) {
            slot.requirement = requirement;
            self.report(registry, id);
        }
    }

    fn report(&mut self, registry: &mut Registry, id: EntryId) {
        let Some(whole) = registry.get(id).map(|entry| entry.is_whole()) else { return };
        let slot = &mut self.slots[id];
        let storage = &*slot.storage;
        let optional = storage.streamed().and_then(|it| it.optional_bytes(whole)).unwrap_or_default();
        let before = std::mem::replace(&mut slot.optional, optional);
        self.optional = self.optional.minus(storage.domain(), before).plus(storage.domain(), optional);

        let is_published = storage.is_published();
        let is_pending = slot.requirement != Requirement::Refused && storage.is_awaited(whole);
        let phase = match slot.progress {
            _ if !storage.is_uploading() => Phase::Room,
            Progress::Reading => Phase::Reading,
            Progress::Decoding => Phase::Decoding,
            Progress::Uploading => Phase::Uploading,
        };
        let stored = Stored {
            is_published,
            waits_for: is_pending.then_some(phase),
            is_queued: matches!(slot.requirement, Requirement::Queued | Requirement::Parked),
            memory: MemoryUse::of(storage.domain(), storage.resident_bytes()),
        };
        registry.set_stored(id, stored);
    }

    /// Queues an entry if it lacks some of its required set, even if that was refused before.
    pub fn reconsider(&mut self, registry: &mut Registry, id: EntryId) {
        let Some(before) = self.requirement(id).filter(|_| registry.contains(id)) else { return };
        if before == Requirement::Refused && registry.error(id).is_some_and(|it| it.kind() == ErrorKind::OverBudget) {
            registry.clear_error(id);
        }
        let requirement = match self.missing(registry, id) {
            _ if matches!(before, Requirement::Queued | Requirement::Parked) => before,
            Some((domain, _)) => {
                self.queue.push(id, registry[id].priority, domain != Domain::Textures, registry.now());
                Requirement::Queued
            }
            None => Requirement::Settled,
        };
        self.set_requirement(registry, id, requirement);
        registry.announce();
    }

    /// Call when an entry's versions have changed. That alone gives a refused one no better chance.
    pub fn versions_changed(&mut self, registry: &mut Registry, id: EntryId) {
        if self.requirement(id) != Some(Requirement::Refused) || self.missing(registry, id).is_none() {
            self.reconsider(registry, id);
        }
        self.keep_evicting(registry, id);
        registry.announce();
    }

    /// Call when an entry has come to be held whole, or no longer is.
    pub fn interest_changed(&mut self, registry: &mut Registry, id: EntryId) {
        self.reconsider(registry, id);
        self.keep_evicting(registry, id);
    }

    /// Detail that a lowered limit was about to evict cannot be saved by pinning it, or by a failure to shrink it.
    fn keep_evicting(&mut self, registry: &mut Registry, id: EntryId) {
        let has_detail = self.streamed(id).and_then(|it| it.optional_bytes(false)).is_some_and(|it| it > Bytes::ZERO);
        if has_detail && self.is_over_a_limit() && !self.required_bytes().fits(&self.memory.ledger.budget()) {
            self.evict(registry, id);
        }
    }

    /// Tries again what has failed of an entry. With `reopen`, one that has nothing to show starts from its file.
    pub fn retry(&mut self, registry: &mut Registry, id: EntryId, reopen: bool) {
        let Some(entry) = registry.get(id).filter(|entry| entry.error.is_some() && !registry.is_closed()) else {
            return;
        };
        if self.requirement(id) == Some(Requirement::Refused) {
            return self.reconsider(registry, id);
        }
        // That ends with the failure of its dependency.
        if entry.status == Status::Assembling {
            return;
        }
        let is_published = entry.is_published();
        if reopen && !is_published && self.progress(id).is_none() && entry.next_revision.is_none() {
            self.remove(registry, id);
            registry.set_status(id, Status::Queued);
        } else if self.edit(registry, id, |storage, _| storage.retry()).is_none() && !is_published {
            return;
        }
        registry.clear_error(id);
        registry.announce();
        self.interest_changed(registry, id);
    }

    /// Takes an entry back to its tail.
    pub fn evict(&mut self, registry: &mut Registry, id: EntryId) {
        self.edit_streamed(registry, id, |storage, effects| storage.evict(effects));
        self.versions_changed(registry, id);
    }

    /// Reacts to what the registry has done, and brings that up to date with the reactions.
    pub fn settle(&mut self, registry: &mut Registry) {
        loop {
            match registry.take_note() {
                Some(Note::Removed(id)) => self.remove(registry, id),
                Some(Note::Interest(id)) if registry.contains(id) => {
                    if registry[id].is_whole() && self.slots.contains_key(id) {
                        registry.send(Command::HeldWhole(id));
                    }
                    self.interest_changed(registry, id);
                }
                Some(Note::Priority(id)) if registry.contains(id) => {
                    self.queue.change_priority(id, registry[id].priority)
                }
                Some(_) => {}
                None if registry.refresh_next() => {}
                None => return,
            }
        }
    }

    /// Evicts idle entries until `bytes` are given up, or none is left. Returns whether any was.
    pub fn evict_idle(&mut self, registry: &mut Registry, bytes: Bytes) -> bool {
        self.settle(registry);
        let has_evicted = registry.evict_from_device(bytes);
        self.settle(registry);
        has_evicted
    }
}
