//! A model of GPU memory that hears only the commands, and knows by itself what is in use.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::identity::EntryId;
use crate::residency::{ArenaId, Contents, Span, VersionId};
use crate::units::{FrameId, Submission};

/// How often the runs reached each situation that the checks are about.
#[derive(Debug, Default)]
pub struct Seen {
    pub growths: u64,
    pub shrinks: u64,
    pub cancels: u64,
    pub failures: u64,
    pub refusals: u64,
    pub lowered_limits: u64,
    pub stale_lookups: u64,
    pub arenas_freed: u64,
}

impl Seen {
    pub fn counts(&self) -> [u64; 8] {
        let Self { growths, shrinks, cancels, failures, refusals, lowered_limits, stale_lookups, arenas_freed } = *self;
        [growths, shrinks, cancels, failures, refusals, lowered_limits, stale_lookups, arenas_freed]
    }

    pub fn add(&mut self, other: &Self) {
        let Self { growths, shrinks, cancels, failures, refusals, lowered_limits, stale_lookups, arenas_freed } = self;
        let totals = [growths, shrinks, cancels, failures, refusals, lowered_limits, stale_lookups, arenas_freed];
        totals.into_iter().zip(other.counts()).for_each(|(total, count)| *total += count);
    }
}

pub struct Allocation {
    pub entry: EntryId,
    pub contents: Contents,
    /// Of a texture; a mesh's are its arenas'.
    pub bytes: u64,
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
    pub published: BTreeMap<EntryId, VersionId>,
    pub frames: Vec<(FrameId, Vec<VersionId>)>,
    /// Submitted and not complete, in order.
    queue: VecDeque<Work>,
    /// For textures, geometry and both: the limit, and the most that may be in use.
    limits: [(u64, u64); 3],
    pub removed: BTreeSet<EntryId>,
}

impl Witness {
    pub fn used(&self) -> [u64; 3] {
        let textures = self.allocations.values().map(|allocation| allocation.bytes).sum();
        let geometry = self.arenas.values().map(|&(_, charge)| charge).sum();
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
            Contents::Mesh(spans) => &spans[..],
            Contents::Texture { .. } => &[],
        })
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
        assert!(
            !self.published.values().any(|&shown| shown == version),
            "promise 6: a published version was destroyed"
        );
        assert!(!allocation.job_running, "promise 2: destroyed under its job");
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

    pub fn fence(&mut self, fence: Submission) {
        self.queue.push_back(Work::Fence(fence));
    }

    /// Lets the GPU finish up to `count` pieces of work, and returns the fences among them.
    pub fn advance(&mut self, count: usize) -> Vec<Submission> {
        let done = self.queue.drain(..count.min(self.queue.len()));
        done.filter_map(|work| if let Work::Fence(fence) = work { Some(fence) } else { None }).collect()
    }
}
