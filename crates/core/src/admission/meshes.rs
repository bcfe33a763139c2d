//! Finds a place for a mesh: in an arena that has room, in a new one, or by replacing the single one.

use super::compaction::{harmless_slack, largest_shared_arena};
use super::{Round, Verdict, missing_of};
use crate::budget::Domain;
use crate::error::Error;
use crate::identity::EntryId;
use crate::registry::Registry;
use crate::storage::{MeshShape, MeshStorage, Pool, Storages};
use crate::units::Bytes;

/// The meshes that wait for their turn, in order.
pub(super) fn queued_meshes<'a>(
    registry: &'a Registry,
    storages: &'a Storages,
) -> impl Iterator<Item = MeshShape> + 'a {
    let lacking = storages.queue.meshes().filter(|&id| storages.missing(registry, id).is_some());
    lacking.filter_map(|id| Some(storages.get_as::<MeshStorage>(id)?.shape()))
}

/// Asks for an arena for each pool that has a size. Returns whether the ledger had the room.
pub(super) fn order_arenas(registry: &mut Registry, storages: &mut Storages, sizes: [Bytes; 2]) -> bool {
    let memory = &mut storages.memory;
    let Some(charges) = memory.ledger.reserve_all(memory.arenas.pools.charges(sizes)) else { return false };
    registry.send(memory.arenas.order(sizes, charges));
    true
}

/// The most that admitting `bytes` of meshes takes beyond those.
pub(super) fn arena_overhead(storages: &Storages, bytes: Bytes) -> Bytes {
    let arenas = &storages.memory.arenas;
    // Each new arena is rounded up once, and two neighbours in a pool are more than one full arena.
    let count = 2 + bytes.get().saturating_mul(2) / largest_shared_arena(storages).get();
    let rounding = Bytes::new(count.saturating_mul(arenas.pools.rounding.most()));
    if arenas.pools.single { rounding + arenas.staying().into_iter().sum() } else { rounding }
}

impl Round<'_> {
    fn geometry_room(&self) -> Bytes {
        self.claims.required.room(Domain::Geometry, &self.budget)
    }

    /// Fails with the bytes of the new arenas that the mesh needs and cannot have now.
    pub(super) fn admit_mesh(&mut self, id: EntryId, shape: MeshShape, sizes_known: bool) -> Result<Verdict, Bytes> {
        if self.claims.is_moving {
            return Ok(Verdict::Later);
        }
        let pools = self.storages.memory.arenas.pools;
        let exact = match self.upload_in_place(id, shape) {
            Ok(()) => return Ok(Verdict::Done),
            Err(_) if !sizes_known => return Ok(Verdict::Later),
            Err(_) if pools.single => return self.replace_single_arenas(shape),
            Err(exact) => exact,
        };
        if self.claims.is_waiting {
            return Err(pools.charge(exact));
        }
        let shared = self.shared_sizes(exact);
        let sizes = if pools.charge(shared) <= self.geometry_room() { shared } else { exact };
        if order_arenas(self.registry, self.storages, sizes) { Ok(Verdict::Later) } else { Err(pools.charge(sizes)) }
    }

    /// With only what is free at this moment. No mesh moves for it.
    pub(super) fn admit_mesh_now(&mut self, id: EntryId, shape: MeshShape) {
        let Err(exact) = self.upload_in_place(id, shape) else { return };
        if self.storages.memory.arenas.pools.single {
            return;
        }
        let shared = self.shared_sizes(exact);
        if !order_arenas(self.registry, self.storages, shared) {
            order_arenas(self.registry, self.storages, exact);
        }
    }

    /// Fails with the mesh's size in each pool that lacks the room.
    fn upload_in_place(&mut self, id: EntryId, shape: MeshShape) -> Result<(), [Bytes; 2]> {
        let exact = |lacking: [bool; 2]| [0, 1].map(|pool| if lacking[pool] { shape.0[pool] } else { Bytes::ZERO });
        let spans = self.storages.memory.arenas.allocate(shape).map_err(exact)?;
        self.storages.edit_mesh(self.registry, id, |mesh, effects| mesh.upload_to(spans, effects));
        Ok(())
    }

    /// What is left for geometry beside `more`, and beside every required set that has been asked for.
    fn spare_geometry(&self, more: Bytes) -> Bytes {
        let storages = &*self.storages;
        let asked = missing_of(self.registry, storages, storages.queue.iter().chain(self.refusals.iter()));
        let rounding = Bytes::new(2 * storages.memory.arenas.pools.rounding.most());
        self.claims.required.plus(Domain::Geometry, more).and(asked).room(Domain::Geometry, &self.budget) - rounding
    }

    /// Grows `sizes` to hold the queued meshes as well. Slack for later ones comes only from what nothing requires.
    fn shared_sizes(&self, mut sizes: [Bytes; 2]) -> [Bytes; 2] {
        let spare = self.spare_geometry(sizes[0] + sizes[1]);
        let largest = largest_shared_arena(self.storages);
        for (pool, size) in Pool::BOTH.into_iter().zip(&mut sizes).filter(|(_, size)| **size > Bytes::ZERO) {
            for more in queued_meshes(self.registry, self.storages).map(|shape| shape.0[pool as usize]) {
                if *size + more > largest {
                    break;
                }
                *size += more;
            }
            let slack = harmless_slack(&self.storages.memory.arenas, pool).min(spare.get() / 32);
            *size = self.with_slack(pool, *size, slack);
        }
        sizes
    }

    fn with_slack(&self, pool: Pool, size: Bytes, slack: u64) -> Bytes {
        let pools = self.storages.memory.arenas.pools;
        let slack = slack.min((pools.arena_size - size).get());
        size + Bytes::new(slack - slack % pools.units[pool as usize])
    }

    /// Asks for arenas that hold every mesh, this one, and as many of the queued ones as the budget allows.
    fn replace_single_arenas(&mut self, shape: MeshShape) -> Result<Verdict, Bytes> {
        let arenas = &self.storages.memory.arenas;
        let pools = arenas.pools;
        let room = self.geometry_room();
        let fits = |sizes: &[Bytes; 2]| pools.charge(*sizes) <= room && sizes[0].max(sizes[1]) <= pools.arena_size;
        let least = shape.plus(arenas.staying());
        if let Some(size) = least.into_iter().find(|&size| size > pools.arena_size) {
            let cause =
                format!("with it the single arena would take {size}, and the device allows {}", pools.arena_size);
            return Ok(Verdict::Impossible(Error::unsupported(cause)));
        }
        if self.claims.is_waiting {
            return Ok(Verdict::Later);
        }
        if !fits(&least) {
            return Err(pools.charge(least));
        }
        let sums = queued_meshes(self.registry, self.storages).scan(least, |sum, shape| {
            *sum = shape.plus(*sum);
            Some(*sum)
        });
        let exact = sums.take_while(fits).last().unwrap_or(least);
        let spare = self.spare_geometry(pools.charge(least));
        let roomy = Pool::BOTH.map(|pool| {
            let size = exact[pool as usize];
            self.with_slack(pool, size, (arenas.size(pool) - size).get().max(size.get() / 2).min(spare.get() / 4))
        });
        let sizes = if fits(&roomy) { roomy } else { exact };
        if !arenas.has_uploads(None) && order_arenas(self.registry, self.storages, sizes) {
            return Ok(Verdict::Later);
        }
        self.claims.is_moving = true;
        Err(pools.charge(sizes))
    }
}
