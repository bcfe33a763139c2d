//! The decisions: what is in GPU memory, what comes next, and what goes.
//!
//! This is a state machine. Requests, [`Event`]s and the time go in, and [`Command`]s come out. It knows nothing of
//! wgpu, files, threads or the clock, so the simulator runs exactly the code that a GPU does.

mod admission;
mod arenas;
mod batches;
mod compaction;
mod coverage;
mod culling;
mod demand;
mod entry;
mod events;
mod exhaustion;
mod feedback;
mod geometry;
mod graph;
mod idle;
mod importance;
mod line;
mod loss;
mod motion;
mod outline;
mod placements;
mod probe;
mod protocol;
mod reach;
mod regions;
#[cfg(feature = "pack")]
mod replay;
mod requests;
mod retention;
mod retirement;
mod revisions;
mod sampling;
mod schedule;
#[cfg(test)]
mod simulator;
mod slots;
mod solver;
mod stock;
mod streaming;
mod summary;
mod survey;
mod tree;
mod versions;
mod view;

use std::collections::BTreeSet;
use std::time::Duration;

use slotmap::SlotMap;

pub(crate) use arenas::Pools;
pub(crate) use batches::Likeness;
pub use coverage::{Coverage, Shortfall};
pub use demand::Demand;
pub(crate) use feedback::{BINS, MeterId, Reading};
pub use idle::{Cache, Eviction};
pub use importance::Importance;
pub(crate) use placements::{Part, PlacementId};
pub(crate) use protocol::*;
pub(crate) use regions::{Nearness, Place, Space, Zone, Zones};
#[cfg(feature = "pack")]
pub use replay::{Replay, ReplayFrame, ReplayReport};
pub use requests::State;
pub(crate) use requests::{Interest, Origin, Standing};
pub use retention::EvictionPolicy;
pub(crate) use sampling::Sampling;
pub(crate) use slots::Slots;
pub use stock::Phase;
pub use summary::AssetSummary;
pub(crate) use survey::WarmingId;
pub use view::View;

use crate::budget::{Domain, Ledger};
use crate::identity::EntryId;
use crate::units::{Bytes, FrameId, Submission};

/// The caps and switches of the decisions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// The most files that are being opened at once.
    pub max_opens: usize,
    /// The most versions that are being filled at once.
    pub max_fills: usize,
    /// The most entries that wait to be opened. Dependencies may pass it: the limits on a file bound those.
    pub max_queued: usize,
    pub cache: Cache,
    /// No more detail is started while this much is on its way, so that new demand never waits behind much old.
    pub detail_window: Bytes,
    pub lead: bool,
    pub eviction: EvictionPolicy,
    /// Streamed detail leaves this much of the budget free.
    pub headroom: Bytes,
    /// In a world of more objects, the far ones are seen by the cluster.
    pub small_world: usize,
    pub pools: Pools,
    /// A slot whose generation reaches this is never used again.
    pub last_generation: u32,
}

impl Policy {
    /// The defaults.
    pub const LOADS: usize = 256;
    pub const QUEUED: usize = 1 << 20;

    pub fn new(pools: Pools) -> Self {
        let (detail_window, headroom) = (Bytes::mib(32), Bytes::ZERO);
        let (max_opens, max_fills, max_queued, cache) = (Self::LOADS, Self::LOADS, Self::QUEUED, Cache::default());
        Self {
            max_opens,
            max_fills,
            max_queued,
            cache,
            detail_window,
            lead: true,
            eviction: EvictionPolicy::default(),
            headroom,
            small_world: 2048,
            pools,
            last_generation: u32::MAX,
        }
    }
}

/// What a replay has to know of, besides the frames.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Entry(EntryId),
    Placement(PlacementId),
    /// By its first row.
    Surface(MeterId, u32),
    Reading(MeterId),
}

pub(crate) struct Residency {
    policy: Policy,
    ledger: Ledger,
    now: Duration,
    entries: slots::Slots<entry::Entry>,
    versions: SlotMap<VersionId, versions::Version>,
    arenas: arenas::Arenas,
    retirement: retirement::Retirement,
    placements: placements::Placements,
    survey: survey::Survey,
    listener: regions::Listener,
    meters: feedback::Meters,
    importances: importance::Importances,
    retention: retention::Retention,
    #[cfg(feature = "pack")]
    recorder: Option<Box<replay::Recorder>>,
    latency: motion::Latency,

    schedule: schedule::Schedule,
    graph: graph::Graph,
    idle: idle::Idle,
    stock: stock::Stock,
    /// Those that have a successor.
    revised: BTreeSet<EntryId>,
    batches: batches::Batches,
    exhaustion: exhaustion::Exhaustion,
    /// Without one, entries are opened but not filled.
    has_device: bool,
    floors: admission::Floors,
    fills_in_flight: usize,
    /// The ladders that have demand or streamed detail.
    streamed: Vec<EntryId>,
    solver: solver::Solver,

    /// Something happened since the last plan that could change it.
    changed: bool,
    /// The last plan could not start all that it meant to.
    held_up: bool,
    /// Nothing more is started.
    closed: bool,
    reloads: u64,
    commands: Vec<Command>,
}

impl Residency {
    pub fn new(ledger: Ledger, policy: Policy) -> Self {
        Self {
            policy,
            exhaustion: exhaustion::Exhaustion::new(ledger.budget()),
            batches: batches::Batches::default(),
            has_device: true,
            ledger,
            now: Duration::ZERO,
            entries: slots::Slots::new(policy.last_generation),
            versions: SlotMap::default(),
            arenas: arenas::Arenas::default(),
            retirement: retirement::Retirement::default(),
            placements: placements::Placements::default(),
            survey: survey::Survey::default(),
            listener: regions::Listener::default(),
            meters: feedback::Meters::default(),
            importances: importance::Importances::default(),
            retention: retention::Retention::default(),
            #[cfg(feature = "pack")]
            recorder: None,
            latency: motion::Latency::default(),
            schedule: schedule::Schedule::default(),
            graph: graph::Graph::default(),
            idle: idle::Idle::default(),
            stock: stock::Stock::default(),
            revised: BTreeSet::new(),
            floors: admission::Floors::default(),
            fills_in_flight: 0,
            streamed: Vec::new(),
            solver: solver::Solver::default(),
            changed: false,
            held_up: false,
            closed: false,
            reloads: 0,
            commands: Vec::new(),
        }
    }

    /// The time that the requests, events and plans which follow are stamped with.
    pub fn set_time(&mut self, now: Duration) {
        self.refresh();
        self.now = self.now.max(now);
        self.pass_milestones();
        self.forget_failures();
    }

    /// Publishes the entries that have nothing more to wait for, and the revisions that are ready.
    pub fn assemble(&mut self) {
        self.refresh();
        self.succeed(false);
        self.refresh();
    }

    /// Decides what to start and what to give up.
    pub fn plan(&mut self) {
        self.review_cap();
        if self.changed {
            self.tidy_cache();
        }
        if !std::mem::take(&mut self.changed) || self.closed {
            return;
        }
        self.start_opens();
        self.spread_importance();
        self.survey_if_stale();
        if !self.has_device {
            (self.held_up, self.survey.measured) = (false, None);
            return;
        }
        let mut claims = self.admit_floors();
        self.compact(&mut claims);
        self.held_up =
            !self.stream(claims) || claims.waiting || self.floors.some_are_queued() || self.is_over_a_limit();
        // The range of a mesh that has gone is free only when it is destroyed.
        self.held_up |= (self.is_short_of_room() && !self.arenas.leaving.is_empty()) || self.idle.some_are_parked();
        self.succeed(true);
        self.refresh();
        self.survey.measured = None;
    }

    /// Ends a step. Returns a fence that the caller must set behind all that has been submitted, if one is needed.
    pub fn take_fence(&mut self) -> Option<Submission> {
        self.retirement.fence()
    }

    /// Begins a frame that sees what has been published so far.
    pub fn begin_frame(&mut self) -> FrameId {
        self.placements.epoch += u64::from(std::mem::take(&mut self.placements.has_arrivals));
        self.retirement.begin_frame()
    }

    /// Moves the commands so far into `into`. They must be carried out in order, and before the next request, which may get
    /// the slot of an entry that they remove.
    pub fn take_commands(&mut self, into: &mut Vec<Command>) {
        for command in &self.commands {
            if let Command::Remove(id, _) = command {
                self.entries.free(*id);
            }
        }
        into.append(&mut self.commands);
    }

    /// The frame that will begin next, and the oldest that has not been dropped.
    pub fn frames(&self) -> (FrameId, Option<FrameId>) {
        (self.retirement.next_frame(), self.retirement.oldest_live_frame())
    }

    /// Whether only a new request, view or budget can change what frames see.
    pub fn is_settled(&self) -> bool {
        !self.can_improve()
            && !self.waits_for_a_frame()
            && self.schedule.opens_in_flight == 0
            && self.fills_in_flight == 0
    }

    /// Whether a step would bring the picture on, without hearing from a worker.
    pub fn can_improve(&self) -> bool {
        self.has_news() || (self.held_up && self.retirement.waits_for_gpu()) || self.awaits_feedback()
    }

    /// Whether the end of a live frame would.
    pub fn waits_for_a_frame(&self) -> bool {
        self.held_up && self.retirement.waits_for_frames()
    }

    /// Whether more room would.
    pub fn is_short_of_room(&self) -> bool {
        self.held_up || self.solver.left_out > Bytes::ZERO || self.floors.some_are_refused()
    }

    /// Whether something has happened since the last plan.
    pub fn has_news(&self) -> bool {
        self.changed || !self.commands.is_empty()
    }

    /// Whether another step would do anything, if only free memory, without hearing from a worker.
    pub fn needs_step(&self) -> bool {
        self.has_news() || self.retirement.waits_for_gpu()
    }

    /// Whether nothing is being done, and nothing but the end of a frame is waited for.
    pub fn is_idle(&self) -> bool {
        !self.needs_step() && self.schedule.opens_in_flight == 0 && self.fills_in_flight == 0
    }

    /// Tells the recorder, if there is one.
    fn note(&mut self, change: Change) {
        #[cfg(feature = "pack")]
        if let Some(recorder) = &mut self.recorder {
            recorder.changes.push(change);
        }
    }

    fn is_over_a_limit(&self) -> bool {
        let usage = self.ledger.usage();
        [usage.device(), usage.domain(Domain::Textures), usage.domain(Domain::Geometry)]
            .iter()
            .any(|account| account.total() > account.limit)
    }

    /// How often a level was fetched that had been resident before.
    pub fn reloads(&self) -> u64 {
        self.reloads
    }
}
