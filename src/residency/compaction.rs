//! Keeps the slack of the arenas small: the meshes of the loosest one move out, and it is given back.

use super::admission::Claims;
use super::{ArenaId, Pool, Residency};
use crate::budget::Domain;
use crate::units::Bytes;

/// A pool is compacted when more than one part in this many is slack.
const LOOSE: u64 = 8;
/// Slack up to this many granules is not worth a copy.
const NEGLIGIBLE: u64 = 16;

impl Residency {
    /// An arena is emptied beside itself, so one that meshes share takes only a small part of the budget.
    pub(super) fn movable_size(&self) -> Bytes {
        let least = NEGLIGIBLE * NEGLIGIBLE * self.policy.pools.granule;
        Bytes::new((self.ledger.budget().device_limit().get() / LOOSE).max(least))
    }

    /// What a new arena can have for later meshes, without being compacted for that.
    pub(super) fn harmless_slack(&self, pool: Pool) -> u64 {
        let size = self.arenas.size(pool).get();
        (size / (LOOSE + 2)).max((size / 2).min(NEGLIGIBLE * self.policy.pools.granule))
    }

    fn is_loose(&self, pool: Pool) -> bool {
        let (pools, size) = (self.policy.pools, self.arenas.size(pool).get());
        let slack = size - self.arenas.staying[pool as usize].get().max(pools.least[pool as usize].get()).min(size);
        // A single arena grows by half at a time.
        slack > (size / if pools.single { 2 } else { LOOSE }).max(NEGLIGIBLE * pools.granule)
    }

    /// Empties at most one arena of each pool, or claims the room for that.
    pub(super) fn compact(&mut self, claims: &mut Claims) {
        for pool in Pool::BOTH {
            let room = claims.floors.room(Domain::Geometry, &self.ledger.budget());
            let state = Some((self.arenas.staying[pool as usize], room));
            let is_expected = || self.queued_meshes().next().is_some();
            if claims.waiting || !self.is_loose(pool) || self.arenas.stuck[pool as usize] == state || is_expected() {
                continue;
            }
            match self.arenas.loosest(pool).map_or(Ok(()), |arena| self.empty(pool, arena, claims)) {
                Ok(()) => {}
                Err(bytes) if bytes <= room => {
                    (claims.floors, claims.waiting) = (claims.floors.plus(Domain::Geometry, bytes), true);
                }
                // Holes that are still to come may take what there is no room for.
                Err(_) => self.arenas.stuck[pool as usize] = state.filter(|_| self.arenas.leaving.is_empty()),
            }
        }
    }

    /// Into the holes of the other arenas, and a new one for the rest. Fails with the charge for that.
    fn empty(&mut self, pool: Pool, arena: ArenaId, claims: &mut Claims) -> Result<(), Bytes> {
        let mut movers = Vec::new();
        for (id, mesh) in self.entries.iter().filter_map(|(id, entry)| Some((id, entry.mesh()?))) {
            match mesh.resident.or(mesh.fill).map(|version| self.spans(version)[pool as usize]) {
                // The end of its fill brings another plan.
                Some(span) if span.arena == arena && mesh.fill.is_some() => return Ok(()),
                Some(span) if span.arena == arena => movers.push((span.len(), id, None)),
                _ => {}
            }
        }
        movers.sort_unstable_by_key(|&(len, id, _)| std::cmp::Reverse((len, id)));
        movers.iter_mut().for_each(|(len, _, span)| *span = self.arenas.take(pool, *len, Some(arena)));

        let (pools, mut sizes) = (self.policy.pools, [Bytes::ZERO; 2]);
        let rest: u64 = movers.iter().filter(|(.., span)| span.is_none()).map(|(len, ..)| len).sum();
        let spare = if pools.single { (rest / LOOSE).next_multiple_of(pools.units[pool as usize]) } else { 0 };
        sizes[pool as usize] = Bytes::new(rest + spare).max(pools.least[pool as usize]);
        if rest > 0 {
            let fits = pools.charge(sizes) <= claims.floors.room(Domain::Geometry, &self.ledger.budget());
            let Some(charges) = fits.then(|| self.reserve_arenas(sizes)).flatten() else {
                movers.into_iter().filter_map(|(.., span)| span).for_each(|span| self.arenas.put_back(span));
                return Err(pools.charge(sizes));
            };
            self.add_arenas(sizes, charges);
        }
        for (len, id, span) in movers {
            let mut spans = [None, None];
            spans[pool as usize] =
                Some(span.or_else(|| self.arenas.take(pool, len, Some(arena))).expect("it has room"));
            self.move_mesh(id, spans);
            self.changed = true;
        }
        claims.floors = self.pinned();
        Ok(())
    }
}
