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
    /// A single arena does not shrink below these.
    pub least: [Bytes; 2],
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
    /// The bytes of its spans that are not leaving.
    staying: u64,
    /// Its meshes have moved on or gone, and it takes no new ones.
    closed: bool,
}

impl Arena {
    fn size(&self) -> u64 {
        self.ranges.initial_range().end
    }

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
    /// For each pool, what was staying and what room there was when it could not be compacted.
    pub stuck: [Option<(Bytes, Bytes)>; 2],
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

    pub fn leave(&mut self, version: VersionId, spans: &[Option<Span>; 2]) {
        if !self.leaving.insert(version) {
            return;
        }
        for span in spans.iter().flatten() {
            let arena = &mut self.arenas[span.arena];
            self.staying[arena.pool as usize] -= Bytes::new(span.len());
            arena.staying -= span.len();
            if arena.staying == 0 {
                arena.close();
            }
        }
    }

    fn open(&self, pool: Pool) -> impl Iterator<Item = (ArenaId, &Arena)> {
        self.arenas.iter().filter(move |(_, arena)| arena.pool == pool && !arena.closed)
    }

    /// The size of a pool's open arenas together.
    pub fn size(&self, pool: Pool) -> Bytes {
        Bytes::new(self.open(pool).map(|(_, arena)| arena.size()).sum())
    }

    /// The open arena of which the smallest share is used.
    pub fn loosest(&self, pool: Pool) -> Option<ArenaId> {
        let share = |arena: &Arena| arena.staying as f64 / arena.size() as f64;
        self.open(pool).min_by(|(_, a), (_, b)| share(a).total_cmp(&share(b))).map(|(id, _)| id)
    }

    /// Takes a span in any open arena of the pool but `except`.
    pub fn take(&mut self, pool: Pool, len: u64, except: Option<ArenaId>) -> Option<Span> {
        let mut open = self.arenas.iter_mut().filter(|(id, it)| it.pool == pool && !it.closed && Some(*id) != except);
        open.find_map(|(id, arena)| {
            let bytes = arena.ranges.allocate_range(len).ok()?;
            arena.staying += len;
            self.staying[pool as usize] += Bytes::new(len);
            Some(Span { arena: id, bytes })
        })
    }

    /// Undoes that, for a span that nothing has used.
    pub fn put_back(&mut self, span: Span) {
        let arena = &mut self.arenas[span.arena];
        arena.staying -= span.len();
        self.staying[arena.pool as usize] -= Bytes::new(span.len());
        arena.ranges.free_range(span.bytes);
    }

    /// Takes a span in each pool, or says for each whether it lacks the room.
    pub fn allocate(&mut self, shape: MeshShape) -> Result<[Span; 2], [bool; 2]> {
        match Pool::BOTH.map(|pool| self.take(pool, shape.0[pool as usize].get(), None)) {
            [Some(vertices), Some(indices)] => Ok([vertices, indices]),
            spans => {
                let lacking = spans.each_ref().map(Option::is_none);
                spans.into_iter().flatten().for_each(|span| self.put_back(span));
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
