//! Entries that lacked host memory, and wait for what the cache has given up for them.

use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::lifetime::VersionId;
use crate::registry::{Registry, Status};
use crate::storage::{Requirement, Storages};

#[derive(Default)]
pub(crate) struct Parking {
    /// Host memory has been given up, and is back when this is destroyed.
    marker: Option<VersionId>,
    parked: Vec<EntryId>,
}

impl Parking {
    pub fn is_empty(&self) -> bool {
        self.parked.is_empty()
    }

    /// Says that host memory has been given up, which the live frames may still hold.
    pub fn expect_memory(&mut self, storages: &mut Storages) {
        self.marker = Some(storages.memory.lifetimes.retire_foreign(None));
    }

    /// Has the cache give up what it keeps on the host.
    pub fn evict_idle(&mut self, registry: &mut Registry, storages: &mut Storages) {
        storages.settle(registry);
        if registry.evict_from_host() {
            self.expect_memory(storages);
        }
    }

    /// Sets an entry aside that has failed with `error`, if idle entries were in its way. The caller marks it as parked.
    pub fn park(&mut self, registry: &mut Registry, storages: &mut Storages, id: EntryId, error: &Error) -> bool {
        if error.kind() != ErrorKind::OverBudget || !registry[id].is_used() {
            return false;
        }
        self.evict_idle(registry, storages);
        if self.marker.is_some() {
            self.parked.push(id);
        }
        self.marker.is_some()
    }

    /// Call when a version is destroyed.
    pub fn note_destroyed(&mut self, registry: &mut Registry, storages: &mut Storages, version: VersionId) {
        if self.marker.take_if(|marker| *marker == version).is_none() {
            return;
        }
        for id in self.parked.drain(..) {
            if registry.get(id).is_some_and(|entry| entry.status == Status::Parked) {
                registry.set_status(id, Status::Queued);
            } else if storages.requirement(id) == Some(Requirement::Parked) {
                storages.set_requirement(registry, id, Requirement::Settled);
                storages.reconsider(registry, id);
            }
        }
    }
}
