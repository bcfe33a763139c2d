//! What goes into the state machine, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use glam::{DMat4, DVec3};

use crate::budget::Charge;
use crate::demand::{
    Demand, FeedbackId, ImageWindow, MeshFacts, Part, PlacementId, PostureChange, PrefetchId, Reading, Sampling, Survey,
};
use crate::error::{Error, Result};
use crate::identity::EntryId;
use crate::importance::Importance;
use crate::lifetime::VersionId;
use crate::priority::Priority;
use crate::registry::{Eviction, Interest, Need};
use crate::revisions::{Comparison, Reason};
use crate::storage::{ArenaId, Pools, Span, Storage};
use crate::tiling::Tile;
use crate::units::{Bytes, FrameId, Levels, Submission};

/// A request that needs no answer.
pub enum Action {
    Hold(EntryId, Interest),
    /// Undoes one `Hold`. What nobody uses any more goes to the cache, or is removed.
    Release(EntryId, Interest),
    /// Undoes one `Hold`, and keeps the entry out of the cache.
    ReleaseForGood(EntryId, Interest),
    /// Makes `parent` hold `child` in the way that it is held itself. It must not close a [cycle](crate::Registry::cycle).
    Depend {
        parent: EntryId,
        child: EntryId,
        need: Need,
    },
    /// Holds the present revision of an entry.
    Lease(EntryId),
    EndLease(EntryId),
    /// Whether more releases are known to be on their way. Nothing is refused for lack of room meanwhile.
    ExpectReleases(bool),
    /// Host memory has been given up, which the live frames may still hold.
    ExpectHostMemory,
    /// Puts an entry that nobody uses in the cache, on probation.
    Prefetch(EntryId, Interest),
    Pin(EntryId),
    Unpin(EntryId),
    /// Takes an entry out of the cache.
    Unload(EntryId),
    /// Evicts idle entries until they take no more than this, or else all of them.
    Trim(Option<Bytes>),
    /// Gives up all of an entry that is not required.
    EvictDetail(EntryId),
    /// Gives up the detail that nothing wants, now and while demand follows the next frames.
    DropSpareDetail,
    /// The longest side of the textures of an entry, or of all those that have none from an entry.
    SetMaxTextureSize(Option<EntryId>, Option<u32>),

    /// Raises the priority of an entry and of what it depends on, until each has loaded.
    Raise(EntryId, Priority),
    SetDeadline(EntryId, Duration),
    /// Starts the opens whose turn has come, ahead of the next plan.
    StartOpens,
    /// Takes a new entry out of the queue, until the host has its content.
    Reserve(EntryId),
    /// The caller opens this entry itself, ahead of the queue.
    OpenNow(EntryId),
    /// Starts the upload of what the entry requires, if there is room at this moment. A mesh may first need
    /// [`Command::CreateArenas`], and then this again.
    UploadNow(EntryId),
    /// Gives a charge of the host's the memory that the caller has reserved for it.
    Grant(EntryId, Charge),
    /// Tries again what has failed of an entry. With `reopen`, one that has nothing to show starts from its file.
    Retry {
        entry: EntryId,
        reopen: bool,
    },
    /// Queues an entry that was lost with the device, or was being opened for it.
    Reopen(EntryId),
    /// Fails an entry that is reserved or lost.
    GiveUp(EntryId, Error),
    /// Queues an entry for new content, which is then the [`next_revision`](crate::Entry::next_revision) of this one.
    Revise(EntryId, Reason),
    /// Ends the reload that an entry is in.
    InterruptReload(EntryId),
    /// Publishes the revisions that are ready, ahead of the next plan.
    Commit,

    Move(PlacementId, DMat4),
    Pose(PlacementId, PostureChange),
    Unplace(PlacementId),
    /// Where a placement's subject will be, so that only the views which see that box miss it while it loads.
    ExpectAt(PlacementId, [DVec3; 2]),
    /// Moves the whole world, with the cameras that look at it.
    ShiftWorld(DVec3),
    /// Adds to the demand of the next frame.
    Demand(EntryId, Demand),
    DemandWindow(EntryId, ImageWindow),
    /// Whether the host draws an entry. That counts only for one that has never been placed or demanded.
    SetDrawn(EntryId, bool),
    /// With `None` it follows what holds it again.
    SetImportance(EntryId, Option<Importance>),
    SetLead(bool),
    /// With `None` it is at the first view.
    SetListener(Option<DVec3>),
    EndViewPrefetch(PrefetchId),
    /// From the next frame on, the rows from this one on count these textures. Without any, the rows are free.
    SetFeedbackRows(FeedbackId, u32, Vec<EntryId>),
    /// From the next frame on, [`TILE_ROWS`](crate::TILE_ROWS) from this one on count where a texture is seen.
    SetFeedbackTiles(FeedbackId, u32, EntryId),
    RemoveFeedback(FeedbackId),

    /// Keeps a charge until the next step's submission is done.
    RetireStaging(Charge),
    /// The frames that have begun already see this version too.
    ShowToLiveFrames(VersionId),
    /// The first arenas of a device, whose meshes must be uploaded before the next plan.
    AddArenas([Bytes; 2], [Charge; 2]),
    /// Withdraws every texture and mesh, and these values, which hold objects of the device. They are loading until each is
    /// reopened or given up. The caller then ends each upload, and forgets the device.
    LoseDevice(Vec<EntryId>),
    /// Lets go of all that was retired, without a fence: the device is gone, and nothing of it will be destroyed.
    ForgetDevice,
    TakeDevice(Pools),
    /// Ends all work for good, and lets go of what only the manager holds.
    Close,
}

/// Something that has happened.
pub enum Event {
    /// The time that all which follows is stamped with.
    Time(Duration),
    /// Answers [`Command::Open`], unless the entry was removed first. An entry without GPU memory has no storage.
    Opened(EntryId, Result<Option<Box<dyn Storage>>>),
    /// How a pending revision compares with its entry. It comes before `Opened`, and one that is the same has no storage.
    Compared(EntryId, Comparison),
    /// An entry that is being opened is a streamed image, which has only to be decoded.
    Decoding(EntryId),
    Learned(EntryId, Fact),
    Progressed(VersionId, Progress),
    /// Answers [`Command::Upload`], once and always: no later step will submit a copy into the version.
    Ended(VersionId, Outcome),
    /// Answers [`Command::CreateArenas`], and says whether the driver had the memory.
    ArenasCreated(bool),
    /// Whether some [`Command::Destroy`] or [`Command::DestroyArena`] is still being carried out, and so keeps its charge. It comes
    /// again whenever that has freed memory.
    Destroying(bool),
    /// Comes once in each step, with the latest fence that has completed since the last.
    Polled(Option<Submission>),
    FrameDropped(FrameId),
    /// Answers [`Command::Survey`], with all its work done.
    Surveyed(Box<Survey>),
    Counted(FeedbackId, Reading),
    /// How many readings of a feedback buffer the GPU is still to give.
    ReadingsInFlight(FeedbackId, usize),
}

/// What loading has found out about an entry.
pub enum Fact {
    HostBytes(Bytes),
    Sampling(Sampling),
    /// What a model shows where it is placed.
    Parts(Arc<[Part]>),
    /// Of a mesh, or of one of its levels.
    Mesh(Arc<MeshFacts>),
    /// How much detail each level of a texture has, from 0 to 1, finest first.
    Contrasts(Box<[f32]>),
}

/// How far an upload has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Reading,
    Decoding,
    Uploading,
}

#[derive(Debug)]
pub enum Outcome {
    /// Every copy is recorded, and will be submitted before any frame that can see the version.
    Uploaded,
    Failed(Error),
    Cancelled,
}

/// What goes into a version.
#[derive(Clone, Debug)]
pub enum Contents {
    /// The levels from `upload.start` on: those of `upload` from the source, and the rest from `copy_from`. A mesh has
    /// only the first.
    Levels { upload: Levels, copy_from: Option<VersionId> },
    /// A span in each [`Pool`](crate::Pool).
    Mesh([Span; 2]),
    /// Empty slots for tiles.
    Pool { slots: u32 },
    /// A tile in a slot of a pool. It has no memory of its own.
    Tile { tile: Tile, pool: VersionId, slot: u32 },
    /// Which tile is in which slot of a pool with so many.
    Table { pool: VersionId, slots: u32, entries: Arc<[(Tile, u32)]> },
}

#[derive(Debug)]
pub enum Command {
    Open(EntryId),
    Upload(EntryId, VersionId, Contents),
    /// Run this to its end, off the render thread.
    Survey(Box<Survey>),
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
    /// The entry and its pending revision have traded all that they were opened as. If `leased`, the old content stays
    /// under `revision`, with the entry's leases.
    Supersede {
        entry: EntryId,
        revision: EntryId,
        leased: bool,
    },
    /// The revision is the same, and the entry goes on from what that was opened as.
    Adopt {
        entry: EntryId,
        revision: EntryId,
    },
    /// A reload has failed, and these entries stay as they are. What was `tried` for them is removed next.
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
    /// An entry that has been opened has come to be held whole.
    HeldWhole(EntryId),
    /// The entry has another [`State`](crate::State).
    Changed(EntryId),
    /// An entry that is in use has failed.
    Report(Error),
    /// The entry has failed for a reason that may pass.
    Heal(EntryId),
    /// The entry is still loading at a deadline.
    Late(EntryId),
    /// New frames see this version of the entry, with its [table](crate::Inspect::tile_table) if it has one.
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
    /// Create a buffer for each pool that has a size here. Plans share no memory until the answer, so plan again then. Answer before
    /// [`Action::UploadNow`] of a mesh, and not after [`Action::LoseDevice`].
    CreateArenas([Option<(ArenaId, Bytes)>; 2]),
    DestroyArena(ArenaId, Charge),
}
