//! Keeps the slack of the arenas small: the meshes of the loosest one move out, some in each step, and it is given back.

use super::Claims;
use super::meshes::{order_arenas, queued_meshes};
use crate::budget::Domain;
use crate::registry::Registry;
use crate::storage::{ArenaId, Arenas, Pool, Storages};
use crate::units::Bytes;

/// A pool is compacted when more than one part in this many is slack.
const LOOSE: u64 = 8;
/// Slack up to this many granules is not worth a copy.
const NEGLIGIBLE: u64 = 16;

/// An arena is emptied beside itself, so one that meshes share takes only a small part of the budget.
pub(super) fn largest_shared_arena(storages: &Storages) -> Bytes {
    let pools = storages.memory.arenas.pools;
    let share = storages.memory.ledger.budget().device_limit().get() / LOOSE;
    pools.arena_size.min(Bytes::new(share.max(NEGLIGIBLE * NEGLIGIBLE * pools.rounding.granule)))
}

/// What a new arena can have for later meshes, without being compacted for that.
pub(super) fn harmless_slack(arenas: &Arenas, pool: Pool) -> u64 {
    let size = arenas.size(pool).get();
    (size / (LOOSE + 2)).max((size / 2).min(NEGLIGIBLE * arenas.pools.rounding.granule))
}

fn is_loose(arenas: &Arenas, pool: Pool) -> bool {
    let pools = arenas.pools;
    let size = arenas.size(pool);
    let slack = size - arenas.staying()[pool as usize].max(pools.least[pool as usize]);
    // A single arena grows by half at a time.
    slack.get() > (size.get() / if pools.single { 2 } else { LOOSE }).max(NEGLIGIBLE * pools.rounding.granule)
}

#[derive(Default)]
pub(crate) struct Compaction {
    /// In each pool, the arena whose meshes are moving out.
    emptying: [Option<ArenaId>; 2],
    /// For each pool, what was staying and what room there was when it could not be compacted.
    stuck: [Option<(Bytes, Bytes)>; 2],
}

impl Compaction {
    /// Moves up to `moves` meshes in each pool, or asks for an arena for them, or claims the room for that.
    pub fn step(&mut self, registry: &mut Registry, storages: &mut Storages, claims: &mut Claims, moves: usize) {
        for pool in Pool::BOTH {
            let arenas = &storages.memory.arenas;
            let room = claims.required.room(Domain::Geometry, &storages.memory.ledger.budget());
            let situation = Some((arenas.staying()[pool as usize], room));
            let emptying = &mut self.emptying[pool as usize];
            emptying.take_if(|arena| arenas.staying_in(*arena).is_none());
            let may_begin = !claims.is_waiting && self.stuck[pool as usize] != situation && is_loose(arenas, pool);
            let arena = emptying.or_else(|| may_begin.then(|| arenas.loosest(pool)).flatten());
            // The end of an upload brings another plan. Meshes that are queued may take the slack.
            let Some(arena) = arena.filter(|&arena| !arenas.has_uploads(Some(arena))) else { continue };
            if arenas.is_ordering() || (emptying.is_none() && queued_meshes(registry, storages).next().is_some()) {
                continue;
            }
            *emptying = Some(arena);
            if move_into_holes(registry, storages, pool, arena, moves) {
                continue;
            }
            let sizes = sizes_for_the_rest(&storages.memory.arenas, pool, arena);
            let bytes = storages.memory.arenas.pools.charge(sizes);
            if bytes <= room && !claims.is_waiting && order_arenas(registry, storages, sizes) {
                continue;
            }
            *emptying = None;
            if bytes <= room {
                claims.wait_for(Domain::Geometry, bytes);
            } else {
                // Holes that are still to come may take what there is no room for.
                self.stuck[pool as usize] = situation.filter(|_| !storages.memory.arenas.some_are_leaving());
            }
        }
    }

    /// Gives up what it was doing, because the driver has refused an arena.
    pub fn stop(&mut self) {
        self.emptying = [None; 2];
    }
}

/// Returns whether it has moved any.
fn move_into_holes(registry: &mut Registry, storages: &mut Storages, pool: Pool, arena: ArenaId, moves: usize) -> bool {
    let mut moved = 0;
    while moved < moves
        && let Some((version, span)) = storages.memory.arenas.next_mover(arena)
    {
        let mut spans = [None, None];
        spans[pool as usize] = Some(span);
        let entry = storages.memory.arenas.entry(version);
        storages.edit_mesh(registry, entry, |mesh, effects| mesh.move_to(spans, effects));
        registry.announce();
        moved += 1;
    }
    moved > 0
}

/// Of a new arena for what is left in `arena`.
fn sizes_for_the_rest(arenas: &Arenas, pool: Pool, arena: ArenaId) -> [Bytes; 2] {
    let pools = arenas.pools;
    let rest = arenas.staying_in(arena).expect("it is open");
    let spare = if pools.single { (rest / LOOSE).next_multiple_of(pools.units[pool as usize]) } else { 0 };
    let mut sizes = [Bytes::ZERO; 2];
    sizes[pool as usize] = Bytes::new(rest + spare).max(pools.least[pool as usize]);
    sizes
}
