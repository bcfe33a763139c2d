//! Which bytes of which geometry buffer are whose.

use std::collections::BTreeSet;
use std::ops::Range;

use slotmap::{SecondaryMap, SlotMap};

use super::{MeshShape, Ranges};
use crate::budget::{Charge, Domain, Rounding, Stage};
use crate::identity::EntryId;
use crate::lifetime::VersionId;
use crate::protocol::Command;
use crate::units::Bytes;

slotmap::new_key_type! {
    /// A buffer that meshes share.
    pub struct ArenaId;
}

/// Indices have arenas of their own, because WebGL2 cannot mix them with vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pool {
    Vertices,
    Indices,
}

impl Pool {
    pub const BOTH: [Self; 2] = [Self::Vertices, Self::Indices];
}

/// Bytes of an arena.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub arena: ArenaId,
    pub bytes: Range<u64>,
}

impl Span {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

/// The rules of the two pools.
#[derive(Clone, Copy, Debug)]
pub struct Pools {
    /// For each [`Pool`], what offsets and sizes are a multiple of.
    pub units: [u64; 2],
    /// No arena is larger than this, unless one mesh is.
    pub arena_size: Bytes,
    /// Of the charge for an arena.
    pub rounding: Rounding,
    /// Each pool has one arena, which is replaced when it is full, up to `arena_size`.
    pub single: bool,
    /// A single arena does not shrink below these.
    pub least: [Bytes; 2],
}

impl Pools {
    /// For an arena in each pool.
    pub fn charges(&self, sizes: [Bytes; 2]) -> [(Domain, Bytes); 2] {
        sizes.map(|size| (Domain::Geometry, Bytes::new(self.rounding.charge(size.get()))))
    }

    pub fn charge(&self, sizes: [Bytes; 2]) -> Bytes {
        self.charges(sizes).into_iter().map(|(_, bytes)| bytes).sum()
    }
}

struct Arena {
    pool: Pool,
    /// In bytes. Every size is a multiple of the pool's unit, so every offset is too.
    ranges: Ranges,
    charge: Charge,
    /// The bytes of its spans that are not leaving.
    staying: u64,
    /// Those of them that are complete, by size.
    residents: BTreeSet<(u64, VersionId)>,
    /// How many of them are not.
    uploads: usize,
    /// It takes new meshes. It does not before it has been created, or once its meshes have moved on or gone.
    is_open: bool,
}

impl Arena {
    fn close(&mut self) {
        self.is_open = false;
        self.charge.advance(Stage::Retiring);
    }
}

/// One version of a mesh.
struct Mesh {
    entry: EntryId,
    /// A span is `None` once a later version has taken it over.
    spans: [Option<Span>; 2],
}

pub(crate) struct Arenas {
    pub pools: Pools,
    arenas: SlotMap<ArenaId, Arena>,
    meshes: SecondaryMap<VersionId, Mesh>,
    /// Those that have been asked for, until the answer comes.
    ordered: [Option<ArenaId>; 2],
    /// How many versions have spans that will be free without anyone's doing.
    leaving: usize,
    /// The bytes of all the other spans, in each pool.
    staying: [Bytes; 2],
}

impl Arenas {
    pub fn new(pools: Pools) -> Self {
        Self {
            pools,
            arenas: SlotMap::default(),
            meshes: SecondaryMap::new(),
            ordered: [None; 2],
            leaving: 0,
            staying: [Bytes::ZERO; 2],
        }
    }

    pub fn staying(&self) -> [Bytes; 2] {
        self.staying
    }

    pub fn some_are_leaving(&self) -> bool {
        self.leaving > 0
    }

    pub fn has_uploads(&self, arena: Option<ArenaId>) -> bool {
        self.arenas.iter().any(|(id, it)| it.uploads > 0 && arena.is_none_or(|arena| arena == id))
    }

    /// Asks for an arena in each pool that has a size.
    pub fn order(&mut self, sizes: [Bytes; 2], charges: [Charge; 2]) -> Command {
        for ((pool, size), charge) in Pool::BOTH.into_iter().zip(sizes).zip(charges) {
            let ranges = Ranges::new(size.get());
            let arena =
                Arena { pool, ranges, charge, staying: 0, residents: BTreeSet::new(), uploads: 0, is_open: false };
            self.ordered[pool as usize] = (size > Bytes::ZERO).then(|| self.arenas.insert(arena));
        }
        Command::CreateArenas([0, 1].map(|pool| Some((self.ordered[pool]?, sizes[pool]))))
    }

    pub fn is_ordering(&self) -> bool {
        self.ordered != [None; 2]
    }

    /// Forgets what was ordered, and returns its size.
    pub fn cancel_order(&mut self) -> Bytes {
        let ordered = std::mem::take(&mut self.ordered).into_iter().flatten();
        Bytes::new(ordered.filter_map(|id| self.arenas.remove(id)).map(|arena| arena.ranges.size()).sum())
    }

    /// Opens what was ordered. A single arena is closed for its replacement: this returns the meshes that must move then,
    /// and in which pools.
    pub fn take_delivery(&mut self) -> (BTreeSet<VersionId>, [bool; 2]) {
        let ordered = std::mem::take(&mut self.ordered);
        let mut movers = BTreeSet::new();
        for arena in self.arenas.values_mut() {
            if self.pools.single && arena.is_open && ordered[arena.pool as usize].is_some() {
                arena.close();
                movers.extend(arena.residents.iter().map(|&(_, version)| version));
            }
        }
        for id in ordered.into_iter().flatten() {
            self.arenas[id].is_open = true;
            self.arenas[id].charge.advance(Stage::Resident);
        }
        (movers, ordered.map(|it| it.is_some()))
    }

    /// Destroys those that were made for meshes which have not come.
    pub fn destroy_unused(&mut self, commands: &mut Vec<Command>) {
        let unused =
            self.arenas.iter().filter(|&(id, arena)| arena.ranges.is_unused() && !self.ordered.contains(&Some(id)));
        for id in unused.map(|(id, _)| id).collect::<Vec<_>>() {
            commands.extend(self.arenas.remove(id).map(|arena| Command::DestroyArena(id, arena.charge)));
        }
    }

    fn open(&self, pool: Pool) -> impl Iterator<Item = (ArenaId, &Arena)> {
        self.arenas.iter().filter(move |(_, arena)| arena.pool == pool && arena.is_open)
    }

    /// The size of a pool's open arenas together.
    pub fn size(&self, pool: Pool) -> Bytes {
        Bytes::new(self.open(pool).map(|(_, arena)| arena.ranges.size()).sum())
    }

    /// What stays in an arena, if that is open.
    pub fn staying_in(&self, arena: ArenaId) -> Option<u64> {
        self.arenas.get(arena).filter(|arena| arena.is_open).map(|arena| arena.staying)
    }

    /// The open arena of which the smallest share is used.
    pub fn loosest(&self, pool: Pool) -> Option<ArenaId> {
        let share = |arena: &Arena| arena.staying as f64 / arena.ranges.size() as f64;
        let used = self.open(pool).filter(|(_, arena)| arena.staying > 0);
        used.min_by(|(_, a), (_, b)| share(a).total_cmp(&share(b))).map(|(id, _)| id)
    }

    /// The largest mesh of an arena that fits in a hole of another, with its span there.
    pub fn next_mover(&mut self, from: ArenaId) -> Option<(VersionId, Span)> {
        let pool = self.arenas[from].pool;
        let others = self.open(pool).filter(|&(id, _)| id != from);
        let largest = others.map(|(_, arena)| arena.ranges.largest_hole()).max()?;
        let beyond = (largest + 1, slotmap::KeyData::from_ffi(0).into());
        let &(size, version) = self.arenas[from].residents.range(..beyond).next_back()?;
        Some((version, self.take(pool, size, Some(from))?))
    }

    /// Takes a span in any open arena of the pool but `except`.
    fn take(&mut self, pool: Pool, size: u64, except: Option<ArenaId>) -> Option<Span> {
        let mut open = self.arenas.iter_mut().filter(|(id, it)| it.pool == pool && it.is_open && Some(*id) != except);
        open.find_map(|(id, arena)| Some(Span { arena: id, bytes: arena.ranges.take(size)? }))
    }

    /// Takes a span in each pool, or says for each whether it lacks the room.
    pub fn allocate(&mut self, shape: MeshShape) -> Result<[Span; 2], [bool; 2]> {
        let lacking = Pool::BOTH
            .map(|pool| self.open(pool).all(|(_, it)| it.ranges.largest_hole() < shape.0[pool as usize].get()));
        if lacking.contains(&true) {
            return Err(lacking);
        }
        Ok(Pool::BOTH.map(|pool| self.take(pool, shape.0[pool as usize].get(), None).expect("there is room")))
    }

    /// Takes spans as large as those of a version, in the pools that are asked for.
    pub fn allocate_like(&mut self, version: VersionId, pools: [bool; 2]) -> [Option<Span>; 2] {
        Pool::BOTH.map(|pool| {
            let size = self.meshes[version].spans[pool as usize].as_ref().filter(|_| pools[pool as usize])?.size();
            Some(self.take(pool, size, None).expect("the new arena has room"))
        })
    }

    pub fn entry(&self, version: VersionId) -> EntryId {
        self.meshes[version].entry
    }

    pub fn set_entry(&mut self, version: VersionId, entry: EntryId) {
        self.meshes[version].entry = entry;
    }

    /// Gives spans that have been taken to a version which is being uploaded.
    pub fn add_mesh(&mut self, version: VersionId, entry: EntryId, spans: [Span; 2]) {
        for span in &spans {
            let arena = &mut self.arenas[span.arena];
            arena.uploads += 1;
            arena.staying += span.size();
            self.staying[arena.pool as usize] += Bytes::new(span.size());
        }
        self.meshes.insert(version, Mesh { entry, spans: spans.map(Some) });
    }

    /// Says that a version is complete, and so can be moved.
    pub fn settle(&mut self, version: VersionId) {
        for span in self.meshes[version].spans.iter().flatten() {
            let arena = &mut self.arenas[span.arena];
            arena.uploads -= 1;
            arena.residents.insert((span.size(), version));
        }
    }

    /// Gives `to` the `new` spans, and where there is none that of `from`, which then leaves. Returns them.
    pub fn move_mesh(&mut self, from: VersionId, to: VersionId, new: [Option<Span>; 2]) -> [Span; 2] {
        let is_kept = new.each_ref().map(Option::is_none);
        let old = &self.meshes[from];
        let spans = [0, 1].map(|pool| new[pool].clone().or(old.spans[pool].clone()).expect("it has both"));
        self.add_mesh(to, old.entry, spans.clone());
        self.settle(to);
        self.leave(from);
        for (span, is_kept) in self.meshes[from].spans.iter_mut().zip(is_kept) {
            span.take_if(|_| is_kept);
        }
        spans
    }

    /// Says that a version's spans will be free once it is destroyed.
    pub fn leave(&mut self, version: VersionId) {
        self.leaving += 1;
        for span in self.meshes[version].spans.iter().flatten() {
            let arena = &mut self.arenas[span.arena];
            if !arena.residents.remove(&(span.size(), version)) {
                arena.uploads -= 1;
            }
            self.staying[arena.pool as usize] -= Bytes::new(span.size());
            arena.staying -= span.size();
            if arena.staying == 0 {
                arena.close();
            }
        }
    }

    /// Frees the spans of a version that the GPU is done with, if it has any, and the arenas that are empty then.
    pub fn free(&mut self, version: VersionId, commands: &mut Vec<Command>) {
        let Some(mesh) = self.meshes.remove(version) else { return };
        self.leaving -= 1;
        for span in mesh.spans.into_iter().flatten() {
            let ranges = &mut self.arenas[span.arena].ranges;
            ranges.free(span.bytes);
            if ranges.is_unused()
                && let Some(arena) = self.arenas.remove(span.arena)
            {
                commands.push(Command::DestroyArena(span.arena, arena.charge));
            }
        }
    }
}
