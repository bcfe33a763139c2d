//! Which bytes of which geometry buffer are whose.

use std::collections::HashSet;

use range_alloc::RangeAllocator;
use slotmap::SlotMap;

use super::{ArenaId, Command, MeshShape, Pool, Span, VersionId};
use crate::budget::{Charge, Domain, Stage};
use crate::units::Bytes;

/// The rules of the two pools of arenas. Indices have their own because WebGL2 cannot mix them with vertices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pools {
    /// For each [`Pool`], what offsets and sizes are a multiple of.
    pub units: [u64; 2],
    /// No arena is larger than this, unless one mesh is.
    pub arena_size: Bytes,
    /// What the charge for an arena is a multiple of.
    pub granule: u64,
    /// Each pool has one arena, which is replaced when it is full, up to `arena_size`.
    pub single: bool,
}

impl Pools {
    /// For an arena in each pool.
    pub fn charges(&self, sizes: [Bytes; 2]) -> [(Domain, Bytes); 2] {
        sizes.map(|size| (Domain::Geometry, Bytes::new(size.get().next_multiple_of(self.granule))))
    }

    pub fn charge(&self, sizes: [Bytes; 2]) -> Bytes {
        self.charges(sizes).into_iter().map(|(_, bytes)| bytes).sum()
    }
}

struct Arena {
    pool: Pool,
    /// In bytes. Every size is a multiple of the pool's unit, so every offset is too.
    ranges: RangeAllocator<u64>,
    charge: Charge,
    /// How many of its spans are not leaving.
    staying: usize,
    /// Its meshes have moved on or gone, and it takes no new ones.
    closed: bool,
}

impl Arena {
    fn close(&mut self) {
        self.closed = true;
        self.charge.advance(Stage::Retiring);
    }
}

#[derive(Default)]
pub(super) struct Arenas {
    arenas: SlotMap<ArenaId, Arena>,
    /// Versions whose spans will be free without anyone's doing.
    pub leaving: HashSet<VersionId>,
    /// The bytes of all the other spans, in each pool.
    pub staying: [Bytes; 2],
}

impl Arenas {
    pub fn add(&mut self, pool: Pool, size: Bytes, mut charge: Charge, commands: &mut Vec<Command>) {
        charge.advance(Stage::Resident);
        let id = self.arenas.insert(Arena {
            pool,
            ranges: RangeAllocator::new(0..size.get()),
            charge,
            staying: 0,
            closed: false,
        });
        commands.push(Command::CreateArena(id, pool, size));
    }

    pub fn close_all(&mut self) {
        self.arenas.values_mut().for_each(Arena::close);
    }

    pub fn leave(&mut self, version: VersionId, spans: &[Span; 2]) {
        if !self.leaving.insert(version) {
            return;
        }
        for (bytes, span) in self.staying.iter_mut().zip(spans) {
            let arena = &mut self.arenas[span.arena];
            *bytes -= Bytes::new(span.len());
            arena.staying -= 1;
            if arena.staying == 0 {
                arena.close();
            }
        }
    }

    /// The size of a pool's open arenas together.
    pub fn size(&self, pool: Pool) -> Bytes {
        Bytes::new(
            self.arenas.values().filter(|a| a.pool == pool && !a.closed).map(|a| a.ranges.initial_range().end).sum(),
        )
    }

    /// Takes a span in each pool, or says for each whether it lacks the room.
    pub fn allocate(&mut self, shape: MeshShape) -> Result<[Span; 2], [bool; 2]> {
        let spans = Pool::BOTH.map(|pool| {
            self.arenas.iter_mut().filter(|(_, arena)| arena.pool == pool && !arena.closed).find_map(|(id, arena)| {
                Some(Span { arena: id, bytes: arena.ranges.allocate_range(shape.0[pool as usize].get()).ok()? })
            })
        });
        match spans {
            [Some(vertices), Some(indices)] => {
                self.staying = shape.plus(self.staying);
                [&vertices, &indices].into_iter().for_each(|span| self.arenas[span.arena].staying += 1);
                Ok([vertices, indices])
            }
            spans => {
                let lacking = spans.each_ref().map(Option::is_none);
                spans.into_iter().flatten().for_each(|span| self.arenas[span.arena].ranges.free_range(span.bytes));
                Err(lacking)
            }
        }
    }

    /// Frees a span that the GPU is done with, and its arena if that was the last one in it.
    pub fn free(&mut self, span: Span, commands: &mut Vec<Command>) {
        let ranges = &mut self.arenas[span.arena].ranges;
        ranges.free_range(span.bytes);
        if ranges.is_empty()
            && let Some(arena) = self.arenas.remove(span.arena)
        {
            commands.push(Command::DestroyArena(span.arena, arena.charge));
        }
    }
}
