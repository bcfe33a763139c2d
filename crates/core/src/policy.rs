//! The caps and switches of the decisions.

use crate::demand::SurveyPolicy;
use crate::planner::EvictionPolicy;
use crate::registry::Cache;
use crate::storage::Pools;
use crate::units::Bytes;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The most files that are being opened at once.
    pub max_opens: usize,
    /// The most versions that are being uploaded at once.
    pub max_uploads: usize,
    /// The most entries that wait to be opened. Dependencies may pass it: the limits on a file bound those.
    pub max_queued: usize,
    /// The most meshes that one step moves, and a quarter of the most versions that it destroys.
    pub work_per_step: usize,
    pub cache: Cache,
    /// No more detail is started while this much is on its way, so that new demand never waits behind much old.
    pub detail_window: Bytes,
    pub lead: bool,
    pub eviction: EvictionPolicy,
    /// Streamed detail leaves this much of the budget free.
    pub headroom: Bytes,
    /// In a world of more objects, the far ones are seen by the cluster.
    pub small_world: usize,
    /// `None` in a replay, which is told what the surveys have found.
    pub surveys: Option<SurveyPolicy>,
    pub pools: Pools,
    /// A slot whose generation reaches this is never used again.
    pub last_generation: u32,
}

impl Policy {
    /// The default for opens and for uploads.
    pub const LOADS: usize = 256;
    pub const QUEUED: usize = 1 << 20;
    /// While something waits for room, a step does this many times its usual work.
    pub const HURRY: usize = 64;

    pub fn new(pools: Pools) -> Self {
        Self {
            max_opens: Self::LOADS,
            max_uploads: Self::LOADS,
            max_queued: Self::QUEUED,
            work_per_step: 64,
            cache: Cache::default(),
            detail_window: Bytes::mib(32),
            lead: true,
            eviction: EvictionPolicy::default(),
            headroom: Bytes::ZERO,
            small_world: 2048,
            surveys: Some(SurveyPolicy::default()),
            pools,
            last_generation: u32::MAX,
        }
    }
}
