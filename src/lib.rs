//! The layer between files and a wgpu renderer.
//!
//! The renderer names what it needs and where its camera is. [`Resources`] decides what is in GPU memory, moves it
//! there off the render thread, never exceeds the [`Budget`], and says in a [`Coverage`] how good the picture is and
//! why.
//!
//! ```no_run
//! use resident::{Asset, Budget, Bytes, Config, Dir, Model, Resources, View};
//!
//! # fn run(device: resident::wgpu::Device, queue: resident::wgpu::Queue, view: View) -> Result<(), resident::Error> {
//! let config = Config::new(Budget::device(Bytes::mib(512)));
//! let resources = Resources::new(&device, &queue, Dir::new("assets"), config)?;
//! let city: Asset<Model> = resources.stream("city.glb");
//! let _placed = resources.place(&city, resident::IDENTITY);
//! loop {
//!     let frame = resources.begin_frame(&[view]);
//!     for instance in frame.get(&city).map_or(&[][..], Model::instances) {
//!         let mesh = frame.mesh(instance.mesh);
//!         // Set a bind group, and call `mesh.draw`.
//!     }
//!     // Submit, and only then drop the frame.
//! }
//! # }
//! ```
//!
//! The manual is in the repository's `docs` folder, and `examples/embed.rs` is a whole renderer.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unnameable_types)]
// Without a format, the code that would serve it has no caller.
#![cfg_attr(not(all(feature = "cook", feature = "watch", feature = "http")), allow(unused, unreachable_code))]
// In the browser wgpu's objects stay on one thread, and so does all that holds them.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
// A file is nothing there.
#![cfg_attr(target_family = "wasm", allow(clippy::drop_non_drop))]

// The inspector names the crate as its users do, and a test builds it outside.
#[cfg(feature = "egui")]
extern crate self as resident;
#[cfg(all(feature = "wgpu-31", not(feature = "wgpu-30")))]
pub extern crate wgpu_31 as wgpu;

mod assets;
mod bands;
mod budget;
mod compat;
#[cfg(feature = "cook")]
mod cook;
#[cfg(feature = "manifest")]
mod disk;
mod error;
mod formats;
mod frame;
mod gpu;
#[cfg(feature = "http")]
mod http;
mod identity;
#[cfg(feature = "egui")]
mod inspector;
mod loader;
mod loaders;
#[cfg(feature = "manifest")]
mod manifest;
#[cfg(feature = "pack")]
mod pack;
mod platform;
mod priority;
mod residency;
mod resources;
mod sabotage;
mod signals;
mod slices;
mod source;
mod units;
mod watch;

pub use assets::*;
pub use budget::{Account, Budget, Domain, Limits, Usage};
#[cfg(feature = "cook")]
pub use cook::{CookContext, CookReport, CookStep, Cooker};
#[cfg(feature = "egui")]
pub use egui;
pub use error::{Error, ErrorKind};
pub use frame::{Frame, MeshRef, Presence, TextureRef};
pub use gpu::Fallback;
#[cfg(feature = "http")]
pub use http::{Http, HttpCounters};
#[cfg(feature = "manifest")]
pub use identity::Id;
pub use identity::{Handle, Key};
#[cfg(feature = "egui")]
pub use inspector::{Inspector, TextureInspector};
#[cfg(not(target_family = "wasm"))]
pub use loader::ThreadPool;
pub use loader::{AssetType, Dependency, File, LoadContext, Loaded, Loader, Retry, TextureData};
#[cfg(feature = "manifest")]
pub use manifest::{IdReport, Ids, Manifest, ManifestBuilder, ManifestEntry};
#[cfg(all(feature = "pack", not(target_family = "wasm")))]
pub use pack::DerivedCache;
#[cfg(feature = "pack")]
pub use pack::{
    Compression, DependencyKind, Pack, PackChunk, PackCounters, PackEntry, PackInfo, Rehearsal, Target, Trace,
};
pub use platform::{MaybeSend, MaybeSync};
pub use priority::Priority;
pub use residency::{
    AssetSummary, Cache, Coverage, Demand, Eviction, EvictionPolicy, Importance, Phase, Shortfall, State, View,
};
#[cfg(feature = "pack")]
pub use residency::{Replay, ReplayFrame, ReplayReport};
#[cfg(feature = "manifest")]
pub use resources::AssetRef;
#[cfg(feature = "audio")]
pub use resources::AudioStream;
pub use resources::{
    Asset, BindGroup, Binding, BudgetChange, Charge, Config, Content, Counters, Event, Explanation, Feedback,
    FeedbackSlot, Handover, Keeper, Lease, Placement, Preview, Progress, Region, Regions, Request, Reservation,
    Resources, Scope, TableSlot, TextureTable, TypeUsage, ViewPrefetch,
};
#[cfg(not(target_family = "wasm"))]
pub use resources::{Leftovers, Occupancy, Occupant};
pub use source::{Chunk, Dir, Embedded, Layers, Memory, Provenance, Source};
pub use units::{Bytes, MipLevel};
pub use watch::Changes;
#[cfg(feature = "wgpu-30")]
pub use wgpu;

/// For the `resident` command and the demo viewer alone, and no part of the API.
#[cfg(feature = "manifest")]
#[doc(hidden)]
pub mod for_the_command {
    pub use crate::formats::sniff::{type_by_content, type_by_name};
    #[cfg(feature = "http")]
    pub use crate::http::{confine_headers, leaves_base};
    pub use crate::manifest::UnknownKey;
    pub use crate::manifest::parts::named_files;
    pub use crate::source::file_of;
}

/// The transform that leaves a model where its file has it.
pub const IDENTITY: [[f32; 4]; 4] =
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];

/// Makes the code in the manual part of the tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/2d.md")]
#[doc = include_str!("../docs/audio.md")]
#[doc = include_str!("../docs/cooking.md")]
#[doc = include_str!("../docs/devices.md")]
#[doc = include_str!("../docs/diagnostics.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/feedback.md")]
#[doc = include_str!("../docs/formats.md")]
#[doc = include_str!("../docs/geometry.md")]
#[cfg_attr(feature = "egui", doc = include_str!("../docs/viewer.md"))]
#[doc = include_str!("../docs/platforms.md")]
#[doc = include_str!("../docs/loaders.md")]
#[doc = include_str!("../docs/loading.md")]
#[doc = include_str!("../docs/manifests.md")]
#[doc = include_str!("../docs/packs.md")]
#[doc = include_str!("../docs/regions.md")]
#[doc = include_str!("../docs/reloading.md")]
#[doc = include_str!("../docs/replay.md")]
#[doc = include_str!("../docs/streaming.md")]
#[doc = include_str!("../docs/web.md")]
struct Manual;
