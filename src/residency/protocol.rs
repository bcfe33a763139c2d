//! What goes into the state machine, and what comes out.

use std::ops::Range;

use slotmap::Key as _;

use super::Eviction;
use crate::budget::{Charge, Domain};
use crate::error::{Error, Result};
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::units::{Bytes, FrameId, Levels, MipLevel, Submission};

slotmap::new_key_type! {
    /// One payload of an entry in GPU memory, from its reservation until it is destroyed.
    pub(crate) struct VersionId;
    pub(crate) struct ArenaId;
}

impl VersionId {
    /// No other version has it, and it is at least 2^32.
    pub fn number(self) -> u64 {
        self.data().as_ffi()
    }
}

/// What a dependant needs of a dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// It may arrive later, or fail.
    Optional,
    /// It has loaded or failed before the dependant is published.
    Awaited,
    /// It has loaded by then, or the dependant fails too.
    Required,
}

/// What opening an entry found out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Ladder(LadderShape),
    Mesh(MeshShape),
    /// Memory of any domain that the host fills itself.
    Room(Domain, Bytes),
    /// It has no GPU memory of its own.
    Plain,
}

/// Of a *ladder*: a texture, or a mesh with levels of detail. Each version of one has memory of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LadderShape {
    pub scale: Scale,
    /// For each level, the charge for a version that starts there, if one can.
    pub charges: Vec<Option<Bytes>>,
    /// The first level of the version that is always kept. It has a charge, as level 0 has.
    pub tail: MipLevel,
    /// Whether the GPU can copy levels from one version to the next.
    pub copies: bool,
    /// How much a missing level shows, against one of a colour texture.
    pub weight: f32,
}

/// Which level a pixel needs. A *footprint* is the `log2` of the share of an asset's width that a pixel spans.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scale {
    Texels {
        /// The `log2` of the side of a square with as many texels as level 0.
        side_log2: f32,
        /// The `log2` of its longer side, rounded down.
        octave: u32,
    },
    /// The footprint of the error of each level after the finest, in rising order.
    Errors(Vec<f32>),
}

impl LadderShape {
    pub fn domain(&self) -> Domain {
        if matches!(self.scale, Scale::Texels { .. }) { Domain::Textures } else { Domain::Geometry }
    }

    /// The coarsest level that does for a footprint.
    pub fn level_for(&self, footprint: f32) -> MipLevel {
        let level = match &self.scale {
            // Trilinear filtering blends the two levels around this number, so the finer one is needed.
            Scale::Texels { side_log2, .. } => (footprint + side_log2) as u32,
            Scale::Errors(errors) => errors.partition_point(|&error| error <= footprint) as u32,
        };
        MipLevel::new(level.min(self.levels() - 1))
    }

    /// The least footprint for which a level does.
    pub fn footprint_of(&self, level: MipLevel) -> f32 {
        match &self.scale {
            Scale::Texels { side_log2, .. } => level.get() as f32 - side_log2,
            Scale::Errors(errors) => level.index().checked_sub(1).map_or(f32::NEG_INFINITY, |at| errors[at]),
        }
    }

    pub fn charge(&self, top: MipLevel) -> Bytes {
        self.charges[top.index()].expect("versions start only where they can")
    }

    /// The levels finer than `level` at which a version can start, coarsest first.
    pub fn tops_above(&self, level: MipLevel) -> impl Iterator<Item = MipLevel> + '_ {
        (0..level.get()).rev().map(MipLevel::new).filter(|top| self.charges[top.index()].is_some())
    }

    /// The coarsest top that includes `level`, and is no coarser than the tail.
    pub fn top_for(&self, level: MipLevel) -> MipLevel {
        self.tops_above(MipLevel::new(level.min(self.tail).get() + 1)).next().unwrap_or(MipLevel::FINEST)
    }

    pub fn levels(&self) -> u32 {
        self.charges.len() as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pool {
    Vertices,
    Indices,
}

impl Pool {
    pub const BOTH: [Self; 2] = [Self::Vertices, Self::Indices];
}

/// The bytes that a mesh takes in each [`Pool`]: whole units of it, and not none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MeshShape(pub [Bytes; 2]);

impl MeshShape {
    pub fn bytes(&self) -> Bytes {
        self.0[0] + self.0[1]
    }

    pub fn plus(&self, sizes: [Bytes; 2]) -> [Bytes; 2] {
        [self.0[0] + sizes[0], self.0[1] + sizes[1]]
    }
}

/// Bytes of an arena.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub arena: ArenaId,
    pub bytes: Range<u64>,
}

impl Span {
    pub fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

/// How far a fill has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Reading,
    Decoding,
    Uploading,
}

#[derive(Debug)]
pub(crate) enum Event {
    /// Answers [`Command::Open`], unless the entry was removed first.
    Opened(EntryId, Result<Shape>),
    Progressed(VersionId, Progress),
    /// Answers [`Command::Fill`], once and always: no later step will submit a copy into the version.
    Ended(VersionId, Outcome),
    Completed(Submission),
    FrameDropped(FrameId),
}

#[derive(Debug)]
pub(crate) enum Outcome {
    /// Every copy is recorded, and will be submitted before any frame that can see the version.
    Filled,
    Failed(Error),
    Cancelled,
}

#[derive(Clone, Debug)]
pub(crate) enum Contents {
    /// The levels from `upload.start` on: those of `upload` from the source, and the rest from `copy_from`. A mesh has
    /// only the first.
    Levels { upload: Levels, copy_from: Option<VersionId> },
    /// A span in each [`Pool`].
    Mesh([Span; 2]),
}

#[derive(Debug)]
pub(crate) enum Command {
    Open(EntryId),
    Fill(EntryId, VersionId, Contents),
    /// End this version's job as soon as possible.
    Cancel(VersionId),
    /// Copy a mesh to the spans of a new version, which is then complete. It may share one span with the old.
    Move {
        from: VersionId,
        to: VersionId,
        spans: [Span; 2],
    },
    /// The host may allocate what the entry stands for.
    Grant(EntryId, VersionId),
    /// The two entries have traded all that they were opened as. If `leased`, the successor stays, and the entry's leases
    /// are now its own.
    Supersede {
        entry: EntryId,
        successor: EntryId,
        leased: bool,
    },
    /// The successor is the same, and the entry goes on from what that was opened as.
    Adopt {
        entry: EntryId,
        successor: EntryId,
    },
    /// A batch has failed, and these entries stay as they are. What was `tried` for them is removed next.
    Abandon {
        entries: Vec<EntryId>,
        tried: Vec<EntryId>,
    },
    /// New frames see the loading fallback for an entry whose device is gone.
    Withdraw(EntryId),
    /// The driver's lack of memory has changed the limit in force.
    Limit(Bytes),
    /// The entry's jobs have this priority.
    Prioritise(EntryId, Priority),
    /// The entry has another [`State`](super::State).
    Changed(EntryId),
    /// An entry that is in use has failed.
    Report(Error),
    /// The entry has failed for a reason that may pass.
    Heal(EntryId),
    /// The entry is still loading at a deadline.
    Late(EntryId),
    /// New frames see this version of the entry.
    Publish(EntryId, VersionId),
    /// New frames see the entry's own value: it waits for no dependency any more.
    Assemble(EntryId),
    /// New frames see a fallback for the entry: the failed one, or else the loading one.
    Substitute {
        entry: EntryId,
        failed: bool,
    },
    /// The entry is gone: stop opening it, and take it out of new frames.
    Remove(EntryId, Eviction),
    /// Nothing uses the version any more. Drop the charge after destroying it.
    Destroy(VersionId, Option<Charge>),
    CreateArena(ArenaId, Pool, Bytes),
    DestroyArena(ArenaId, Charge),
}
