//! The entries whose required set does not fit, and what they are told.

use super::meshes::arena_overhead;
use super::missing_of;
use crate::budget::{DeviceBytes, Domain, LimitUse};
use crate::error::Error;
use crate::identity::EntryId;
use crate::registry::Registry;
use crate::storage::{MeshStorage, Requirement, Storages};
use crate::units::Bytes;

#[derive(Default)]
pub(super) struct Refusals {
    /// Some may have gone, or been queued again.
    entries: Vec<EntryId>,
    /// What was required when those were last judged.
    required_then: DeviceBytes,
}

impl Refusals {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = EntryId> {
        self.entries.iter().copied()
    }

    fn forget_the_outdated(&mut self, storages: &Storages) {
        self.entries.retain(|&id| storages.requirement(id) == Some(Requirement::Refused));
    }

    pub fn reconsider_all(&mut self, registry: &mut Registry, storages: &mut Storages) {
        self.forget_the_outdated(storages);
        for id in self.entries.drain(..) {
            storages.reconsider(registry, id);
        }
    }

    /// Queues those that fit, if less is required than before.
    pub fn retry_those_that_fit(&mut self, registry: &mut Registry, storages: &mut Storages) {
        let required = storages.required_bytes();
        let then = std::mem::replace(&mut self.required_then, required);
        if required.textures >= then.textures && required.geometry >= then.geometry {
            return;
        }
        self.forget_the_outdated(storages);
        let budget = storages.memory.ledger.budget();
        self.entries.retain(|&id| {
            let fits = required.and(missing_of(registry, storages, [id])).fits(&budget);
            if fits {
                storages.reconsider(registry, id);
            }
            !fits
        });
    }

    /// Takes entries out of the queue, and fails them with a budget that would hold everything. `claimed` is what they did not
    /// fit beside.
    pub fn refuse(
        &mut self,
        registry: &mut Registry,
        storages: &mut Storages,
        unfit: &[EntryId],
        claimed: DeviceBytes,
        driver_limit: Option<Bytes>,
    ) {
        for &id in unfit {
            storages.queue.remove(id);
            storages.set_requirement(registry, id, Requirement::Refused);
        }
        self.entries.extend(unfit);
        self.forget_the_outdated(storages);
        self.entries.sort_unstable();
        self.entries.dedup();
        self.required_then = storages.required_bytes();
        let mut lacking = missing_of(registry, storages, self.iter().chain(storages.queue.iter()));
        if lacking.geometry > Bytes::ZERO {
            lacking = lacking.plus(Domain::Geometry, arena_overhead(storages, lacking.geometry));
        }
        let everything = self.required_then.and(lacking);
        for &id in unfit {
            // A tail is only a convenience for a texture that was held whole until now, and a smaller version can wait.
            if storages.get(id).is_some_and(|storage| storage.is_awaited(registry[id].is_whole())) {
                let error = explain(registry, storages, id, [claimed, everything], driver_limit);
                registry.fail(id, error);
            }
        }
    }
}

fn explain(
    registry: &Registry,
    storages: &Storages,
    id: EntryId,
    [claimed, everything]: [DeviceBytes; 2],
    driver_limit: Option<Bytes>,
) -> Error {
    let budget = storages.memory.ledger.budget();
    let arenas = &storages.memory.arenas;
    let (domain, mut bytes) = storages.missing(registry, id).expect("it lacks something");
    let mut purpose = "";
    if arenas.pools.single && storages.get_as::<MeshStorage>(id).is_some() {
        bytes += arenas.staying().into_iter().sum();
        purpose = " for a larger arena";
    }
    let all = everything.against(&budget);
    let in_its_way = claimed.plus(domain, bytes).against(&budget).iter().position(LimitUse::is_over);
    let LimitUse { name, bytes: total, limit } =
        in_its_way.map(|at| all[at]).or(everything.excess(&budget)).unwrap_or(all[0]);
    let sufficient = total.printable_ceiling();
    let can_stream =
        registry[id].is_whole() && storages.get(id).is_some_and(|it| it.sizes(false)[0] < it.sizes(true)[0]);
    let advice = if can_stream { "Stream it, or raise" } else { "Raise" };
    let way_out = if driver_limit == Some(limit) {
        "The driver has run out of memory, so that is the limit for now".into()
    } else {
        format!("{advice} the {name} to {sufficient}, which holds all that has been asked for")
    };
    let free = claimed.room(domain, &budget);
    let cause = format!("needs {bytes} of {domain} memory{purpose}; {free} of {limit} can be freed. {way_out}");
    Error::over_budget(cause, sufficient)
}
