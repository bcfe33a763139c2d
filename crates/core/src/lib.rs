//! The values and the decisions of `resident`: what is in GPU memory, what comes next, and what goes.
//!
//! Use the `resident` crate. Nothing here is stable but what that exports.
//!
//! [`Residency`] is a state machine that knows nothing of a device, files, threads or the clock, so the simulator runs exactly
//! the code that a GPU does.

#![forbid(unsafe_code)]

#[cfg(feature = "wgpu-30")]
pub extern crate wgpu_types;
#[cfg(all(feature = "wgpu-31", not(feature = "wgpu-30")))]
pub extern crate wgpu_types_31 as wgpu_types;

#[cfg(all(feature = "wgpu-30", feature = "wgpu-31"))]
compile_error!(
    "resident has both `wgpu-30` and `wgpu-31`, and takes one. For wgpu 31, set `default-features = false` wherever resident is a \
     dependency, and leave out `egui` and `cli`, which need 30"
);
#[cfg(not(any(feature = "wgpu-30", feature = "wgpu-31")))]
compile_error!("resident needs the feature `wgpu-30` or `wgpu-31`: the version of wgpu that your program uses");

pub mod bounds;
pub mod budget;
pub mod error;
pub mod identity;
pub mod platform;
pub mod priority;
pub mod proxy;
pub mod texture;
pub mod tiling;
pub mod units;

mod admission;
mod changes;
mod coverage;
mod demand;
mod driver_limit;
mod importance;
mod inherited;
mod lifetime;
mod parking;
mod planner;
mod policy;
mod protocol;
mod regions;
mod registry;
#[cfg(feature = "replay")]
mod replay;
mod residency;
mod revisions;
#[cfg(test)]
mod simulator;
mod slots;
mod storage;
mod streaming;
mod summary;
mod texture_sizes;

pub use coverage::{Coverage, Shortfall};
pub use demand::{
    BINS, CountsInto, Cover, Demand, FeedbackId, ImageWindow, MeshFacts, Metric, Part, Piece, PlacementId,
    PostureChange, PrefetchId, ProxyUse, Reading, Rig, Sampling, Shading, Sides, Survey, SurveyPolicy, TILE_ROWS,
    TextureUse, View,
};
pub use importance::Importance;
pub use lifetime::VersionId;
pub use planner::EvictionPolicy;
pub use policy::Policy;
pub use protocol::{Action, Command, Contents, Event, Fact, Outcome, Progress};
pub use regions::{Nearness, Place, Space, Zone, Zones};
pub use registry::{Cache, Entry, Eviction, Interest, MemoryUse, Need, Origin, Phase, Registry, State, StateKind};
#[cfg(feature = "replay")]
pub use replay::{LevelFacts, Recorder, Replay, ReplayFrame, ReplayReport};
pub use residency::{Depths, Facts, Inspect, Residency};
pub use revisions::{Comparison, Reason};
pub use slots::Slots;
pub use storage::{ArenaId, ChainShape, MeshShape, Pool, PoolSize, Pools, Ranges, Shape, Span, Storage, TileShape};
pub use summary::AssetSummary;
