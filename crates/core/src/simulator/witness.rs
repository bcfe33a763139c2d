//! A model of GPU memory that hears only the commands, and knows by itself what is in use.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::identity::EntryId;
use crate::units::{FrameId, Submission};
use crate::{ArenaId, Contents, Span, VersionId};

/// The situations that the checks are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Situation {
    Growth,
    Shrink,
    Cancel,
    Failure,
    Refusal,
    LoweredLimit,
    StaleLookup,
    ArenaFreed,
    Move,
    Grant,
    Revision,
    LeasedRevision,
    Raise,
    MissedDeadline,
    ChainOfCauses,
    Cycle,
    Pressure,
    CacheFull,
    QueueFull,
    HostMemoryReclaimed,
    Retry,
    JointReload,
    Unchanged,
    FailedReload,
    DeviceLoss,
    LoweredCap,
    Feedback,
    Survey,
    LevelOfDetail,
    Compaction,
    Tile,
    SlotReuse,
    NewPool,
    LateDestruction,
    LateArena,
    MadeAtOnce,
}

/// How often the runs reached each.
#[derive(Debug, Default)]
pub struct Seen(BTreeMap<Situation, u64>);

impl Seen {
    pub fn note(&mut self, situation: Situation, reached: bool) {
        *self.0.entry(situation).or_default() += u64::from(reached);
    }

    pub fn add(&mut self, other: &Self) {
        for (&situation, count) in &other.0 {
            *self.0.entry(situation).or_default() += count;
        }
    }

    pub fn has_each(&self, times: u64) -> bool {
        self.0.values().filter(|&&count| count >= times).count() > Situation::MadeAtOnce as usize
    }
}

pub struct Allocation {
    pub entry: EntryId,
    /// `None` for the host's own.
    pub contents: Option<Contents>,
    /// Of texture and of geometry memory. A mesh's are its arenas'.
    pub bytes: [u64; 2],
    pub job_running: bool,
    pub cancelled: bool,
    pub complete: bool,
}

enum Work {
    Uses(Vec<VersionId>),
    Fence(Submission),
}

#[derive(Default)]
pub struct Witness {
    pub allocations: BTreeMap<VersionId, Allocation>,
    /// The size of each, and its charge.
    pub arenas: BTreeMap<ArenaId, (u64, u64)>,
    /// The texture and geometry memory of what is being destroyed.
    pub being_freed: [u64; 2],
    pub published: BTreeMap<EntryId, VersionId>,
    /// The table that goes with a published version, its pool, and the tiles in its slots.
    pub tables: BTreeMap<EntryId, Vec<VersionId>>,
    /// The last version that each slot of each pool was given.
    slots: BTreeMap<(VersionId, u32), VersionId>,
    pub frames: Vec<(FrameId, Vec<VersionId>)>,
    /// Submitted and not complete, in order.
    queue: VecDeque<Work>,
    /// For textures, geometry and both: the limit, and the most that may be in use.
    limits: [(u64, u64); 3],
    pub removed: BTreeSet<EntryId>,
}

impl Witness {
    pub fn used(&self) -> [u64; 3] {
        let [textures, own] =
            [0, 1].map(|at| self.being_freed[at] + self.allocations.values().map(|it| it.bytes[at]).sum::<u64>());
        let geometry = own + self.arenas.values().map(|&(_, charge)| charge).sum::<u64>();
        [textures, geometry, textures + geometry]
    }

    pub fn set_limits(&mut self, limits: [u64; 3]) {
        let used = self.used();
        self.limits = std::array::from_fn(|index| (limits[index], limits[index].max(used[index])));
    }

    pub fn is_within_limits(&self) -> bool {
        self.used().into_iter().zip(self.limits).all(|(used, (limit, _))| used <= limit)
    }

    pub fn check_budget(&mut self) {
        for (used, (limit, ceiling)) in self.used().into_iter().zip(&mut self.limits) {
            assert!(used <= *ceiling, "promise 1: {used} bytes are in use, over {ceiling}");
            if used <= *limit {
                *ceiling = *limit;
            }
        }
    }

    fn spans(&self) -> impl Iterator<Item = &Span> {
        self.allocations.values().flat_map(|allocation| match &allocation.contents {
            Some(Contents::Mesh(spans)) => &spans[..],
            _ => &[],
        })
    }

    /// A version that is there at once: a mesh that has moved, or the host's own.
    pub fn add_complete(&mut self, version: VersionId, entry: EntryId, contents: Option<Contents>, bytes: [u64; 2]) {
        let allocation = Allocation { entry, contents, bytes, job_running: false, cancelled: false, complete: true };
        self.allocations.insert(version, allocation);
    }

    /// What a frame that begins now may use.
    pub fn visible(&self) -> Vec<VersionId> {
        let tables = self.published.keys().filter_map(|id| self.tables.get(id)).flatten();
        self.published.values().chain(tables).copied().collect()
    }

    /// Returns whether the slot has been used before.
    pub fn fill_slot(&mut self, pool: VersionId, slot: u32, version: VersionId) -> bool {
        let allocation = &self.allocations[&pool];
        assert!(allocation.complete && matches!(allocation.contents, Some(Contents::Pool { slots }) if slot < slots));
        let before = self.slots.insert((pool, slot), version);
        assert!(
            before.is_none_or(|it| !self.allocations.contains_key(&it)),
            "promise 2: a slot was given out while in use"
        );
        before.is_some()
    }

    /// A table, its pool and its tiles.
    pub fn reached_from(&self, table: VersionId) -> Vec<VersionId> {
        let Allocation { contents: Some(Contents::Table { pool, entries, .. }), complete: true, .. } =
            &self.allocations[&table]
        else {
            panic!("promise 6: an unfinished table was published")
        };
        let tiles = entries.iter().map(|&(expected, slot)| {
            let version = self.slots[&(*pool, slot)];
            let has_it = |it: &Allocation| {
                it.complete && matches!(it.contents, Some(Contents::Tile { tile, .. }) if tile == expected)
            };
            assert!(
                self.allocations.get(&version).is_some_and(has_it),
                "promise 6: a table names a slot that lacks its tile"
            );
            version
        });
        tiles.chain([table, *pool]).collect()
    }

    pub fn show_to_live_frames(&mut self, version: VersionId) {
        for (_, seen) in &mut self.frames {
            seen.push(version);
        }
    }

    pub fn check_meshes_share_their_arenas(&self) {
        let mut arenas = self.published.values().filter_map(|version| match &self.allocations[version].contents {
            Some(Contents::Mesh(spans)) => Some(spans.each_ref().map(|span| span.arena)),
            _ => None,
        });
        let first = arenas.next();
        assert!(arenas.all(|other| Some(other) == first), "a frame sees more than the single arena");
    }

    pub fn check_span_is_free(&self, span: &Span) {
        assert!(span.bytes.end <= self.arenas[&span.arena].0, "a span reaches beyond its arena");
        let overlaps = |other: &Span| {
            other.arena == span.arena && other.bytes.start < span.bytes.end && span.bytes.start < other.bytes.end
        };
        assert!(!self.spans().any(overlaps), "promise 2: a range was given out while in use");
    }

    pub fn destroy(&mut self, version: VersionId) {
        let allocation = self.allocations.remove(&version).expect("a version is destroyed once");
        assert!(!self.visible().contains(&version), "promise 6: a published version was destroyed");
        assert!(!allocation.job_running, "promise 2: destroyed under its job");
        let writes_into_it = |it: &Allocation| {
            it.job_running && matches!(it.contents, Some(Contents::Tile { pool, .. }) if pool == version)
        };
        assert!(!self.allocations.values().any(writes_into_it), "promise 2: a pool was destroyed under a tile's job");
        assert!(!self.frames.iter().any(|(_, seen)| seen.contains(&version)), "promise 2: destroyed under a frame");
        let uses = |work: &Work| matches!(work, Work::Uses(versions) if versions.contains(&version));
        assert!(!self.queue.iter().any(uses), "promise 2: destroyed under a submission");
    }

    pub fn destroy_arena(&mut self, arena: ArenaId) {
        assert!(self.spans().all(|span| span.arena != arena), "promise 2: an arena was destroyed with a mesh in it");
        self.arenas.remove(&arena).expect("an arena is destroyed once");
    }

    pub fn submit(&mut self, versions: Vec<VersionId>) {
        assert!(versions.iter().all(|v| self.allocations.contains_key(v)), "promise 2: a destroyed version was used");
        self.queue.push_back(Work::Uses(versions));
    }

    pub fn forget_device(&mut self) {
        self.queue.clear();
        for (_, seen) in &mut self.frames {
            seen.clear();
        }
    }

    pub fn fence(&mut self, fence: Submission) {
        self.queue.push_back(Work::Fence(fence));
    }

    /// Lets the GPU finish up to `count` pieces of work, and returns the fences among them.
    pub fn advance(&mut self, count: usize) -> Vec<Submission> {
        let done = self.queue.drain(..count.min(self.queue.len()));
        done.filter_map(|work| if let Work::Fence(fence) = work { Some(fence) } else { None }).collect()
    }
}
