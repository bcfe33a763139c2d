//! Finding a place for a mesh: in an arena that has room, in a new one, or by replacing the single one.

use super::admission::{Admission, Claims, Load};
use super::{MeshShape, Pool, Residency};
use crate::budget::{Charge, Domain};
use crate::error::Error;
use crate::identity::EntryId;
use crate::units::Bytes;

impl Residency {
    /// Adds an arena to each pool that has a size. The meshes that it is for must be admitted before the next plan.
    pub fn add_arenas(&mut self, sizes: [Bytes; 2], charges: [Charge; 2]) {
        for ((pool, size), charge) in Pool::BOTH.into_iter().zip(sizes).zip(charges) {
            if size > Bytes::ZERO {
                self.arenas.add(pool, size, charge, &mut self.commands);
            }
        }
    }

    pub(super) fn reserve_arenas(&mut self, sizes: [Bytes; 2]) -> Option<[Charge; 2]> {
        self.ledger.reserve_all(self.policy.pools.charges(sizes)).filter(|_| self.allocate_arenas(sizes))
    }

    /// Fails with the bytes of the new arenas that the mesh needs and cannot have now.
    pub(super) fn admit_mesh(
        &mut self,
        id: EntryId,
        shape: MeshShape,
        sizes_known: bool,
        claims: &mut Claims,
    ) -> Result<Admission, Bytes> {
        if claims.moving {
            return Ok(Admission::Later);
        }
        let exact = match self.fill_in_place(id, shape) {
            Ok(()) => return Ok(Admission::Done),
            Err(_) if !sizes_known => return Ok(Admission::Later),
            Err(_) if self.policy.pools.single => return self.replace_arenas(id, shape, claims),
            Err(exact) => exact,
        };
        let pools = self.policy.pools;
        if claims.waiting {
            return Err(pools.charge(exact));
        }
        let shared = self.shared_sizes(exact, claims.floors);
        let fits = pools.charge(shared) <= claims.floors.room(Domain::Geometry, &self.ledger.budget());
        let sizes = if fits { shared } else { exact };
        let charges = self.reserve_arenas(sizes).ok_or(pools.charge(sizes))?;
        self.add_arenas(sizes, charges);
        claims.floors = claims.floors.plus(Domain::Geometry, pools.charge(sizes));
        self.fill_in_place(id, shape).expect("the new arenas have room");
        Ok(Admission::Done)
    }

    /// The same with only what is free at this moment. No mesh moves for it.
    pub(super) fn admit_mesh_now(&mut self, id: EntryId, shape: MeshShape) -> Option<()> {
        let Err(exact) = self.fill_in_place(id, shape) else { return Some(()) };
        let choices = (!self.policy.pools.single).then(|| [self.shared_sizes(exact, self.pinned()), exact])?;
        let (sizes, charges) = choices.into_iter().find_map(|sizes| Some((sizes, self.reserve_arenas(sizes)?)))?;
        self.add_arenas(sizes, charges);
        self.fill_in_place(id, shape).ok()
    }

    /// Fails with the mesh's size in each pool that lacks the room.
    fn fill_in_place(&mut self, id: EntryId, shape: MeshShape) -> Result<(), [Bytes; 2]> {
        let exact = |lacking: [bool; 2]| [0, 1].map(|pool| if lacking[pool] { shape.0[pool] } else { Bytes::ZERO });
        let spans = self.arenas.allocate(shape).map_err(exact)?;
        self.fill_mesh(id, spans);
        Ok(())
    }

    /// Grows `sizes` to hold the queued meshes as well. Slack for later ones comes only from what no floor needs.
    fn shared_sizes(&self, mut sizes: [Bytes; 2], floors: Load) -> [Bytes; 2] {
        let spare = self.spare_geometry(floors.plus(Domain::Geometry, sizes[0] + sizes[1]));
        let largest = self.policy.pools.arena_size.min(self.movable_size());
        for (pool, size) in Pool::BOTH.into_iter().zip(&mut sizes).filter(|(_, size)| **size > Bytes::ZERO) {
            for more in self.queued_meshes().map(|shape| shape.0[pool as usize]) {
                if *size + more > largest {
                    break;
                }
                *size += more;
            }
            *size = self.with_slack(pool, *size, self.harmless_slack(pool).min(spare.get() / 32));
        }
        sizes
    }

    fn with_slack(&self, pool: Pool, size: Bytes, slack: u64) -> Bytes {
        let slack = slack.min((self.policy.pools.arena_size - size).get());
        size + Bytes::new(slack - slack % self.policy.pools.units[pool as usize])
    }

    /// Moves every mesh to new arenas, which also hold this one and as many of the queued ones as the budget allows.
    fn replace_arenas(&mut self, id: EntryId, shape: MeshShape, claims: &mut Claims) -> Result<Admission, Bytes> {
        let (pools, room) = (self.policy.pools, claims.floors.room(Domain::Geometry, &self.ledger.budget()));
        let fits = |sizes: &[Bytes; 2]| pools.charge(*sizes) <= room && sizes[0].max(sizes[1]) <= pools.arena_size;
        let least = shape.plus(self.arenas.staying);
        if let Some(size) = least.into_iter().find(|&size| size > pools.arena_size) {
            let cause =
                format!("with it the single arena would take {size}, and the device allows {}", pools.arena_size);
            return Ok(Admission::Impossible(Error::unsupported(cause)));
        }
        if claims.waiting {
            return Ok(Admission::Later);
        }
        if !fits(&least) {
            return Err(pools.charge(least));
        }
        let sums = self.queued_meshes().scan(least, |sum, shape| {
            *sum = shape.plus(*sum);
            Some(*sum)
        });
        let exact = sums.take_while(fits).last().unwrap_or(least);
        let spare = self.spare_geometry(claims.floors.plus(Domain::Geometry, pools.charge(least)));
        let roomy = Pool::BOTH.map(|pool| {
            let size = exact[pool as usize];
            self.with_slack(pool, size, (self.arenas.size(pool) - size).get().max(size.get() / 2).min(spare.get() / 4))
        });
        let sizes = if fits(&roomy) { roomy } else { exact };

        let is_quiet = self.entries.iter().filter_map(|(_, entry)| entry.mesh()).all(|mesh| mesh.fill.is_none());
        let Some(charges) = is_quiet.then(|| self.reserve_arenas(sizes)).flatten() else {
            claims.moving = true;
            return Err(pools.charge(sizes));
        };
        let meshes = self.entries.iter().filter_map(|(id, entry)| Some((id, entry.mesh()?)));
        let residents: Vec<_> = meshes.filter(|(_, it)| it.resident.is_some()).map(|(id, it)| (id, it.shape)).collect();
        self.arenas.close_all();
        self.add_arenas(sizes, charges);
        for (resident, shape) in residents {
            let spans = self.arenas.allocate(shape).expect("the new arenas have room");
            self.move_mesh(resident, spans.map(Some));
        }
        claims.floors = claims.floors.plus(Domain::Geometry, pools.charge(sizes));
        self.fill_in_place(id, shape).expect("the new arenas have room");
        Ok(Admission::Done)
    }

    /// The most that admitting `bytes` of meshes takes beyond those.
    pub(super) fn arena_overhead(&self, bytes: Bytes) -> Bytes {
        let pools = self.policy.pools;
        // Each new arena is rounded up once, and two neighbours in a pool are more than one full arena.
        let largest = pools.arena_size.min(self.movable_size());
        let rounding = Bytes::new((2 + bytes.get().saturating_mul(2) / largest.get()).saturating_mul(pools.granule));
        if pools.single { rounding + self.arenas.staying[0] + self.arenas.staying[1] } else { rounding }
    }
}
