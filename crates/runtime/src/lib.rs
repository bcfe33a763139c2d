//! The manager, which joins the decisions to their effects: jobs, loaders, uploads and frames.
//!
//! Use the `resident` crate, which exports all that is here but [`internal`].

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]
// In the browser wgpu's objects stay on one thread, and so does all that holds them.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
// A file is nothing there.
#![cfg_attr(target_family = "wasm", allow(clippy::drop_non_drop))]

#[cfg(all(feature = "wgpu-31", not(feature = "wgpu-30")))]
pub extern crate wgpu_31 as wgpu;

mod frame;
mod gpu;
mod host_memory;
mod jobs;
mod loaders;
mod resources;
mod shader;
mod signals;

pub use frame::{Frame, MeshRef, Presence, TextureRef, Tiles};
pub use gpu::Fallback;
#[cfg(not(target_family = "wasm"))]
pub use jobs::ThreadPool;
pub use jobs::{AssetType, Dependency, File, LoadContext, Loaded, Loader, TextureData};
pub use resident_core::budget::{Account, Budget, Domain, Limits, Padding, Usage};
pub use resident_core::error::{Error, ErrorKind};
#[cfg(feature = "manifest")]
pub use resident_core::identity::Id;
pub use resident_core::identity::{Handle, Key};
pub use resident_core::platform::{MaybeSend, MaybeSync};
pub use resident_core::priority::Priority;
pub use resident_core::units::{Bytes, MipLevel};
pub use resident_core::{
    AssetSummary, Cache, CountsInto, Coverage, Demand, Eviction, EvictionPolicy, ImageWindow, Importance, Phase,
    Shortfall, State, View,
};
#[cfg(feature = "pack")]
pub use resident_core::{Replay, ReplayFrame, ReplayReport};
#[cfg(feature = "json")]
pub use resident_formats::assets::Json;
pub use resident_formats::assets::{
    AlphaMode, AlphaUse, Animation, Atlas, Attribute, AudioClip, AudioFormat, AudioSettings, Bounds, Camera, Channel,
    ColorSpace, Font, FontFace, Instance, Interpolation, Joint, JsonText, Light, LightKind, Material,
    MaterialExtension, MaterialTexture, Mesh, MeshData, MeshSettings, Mips, Model, ModelMesh, ModelParts,
    ModelSettings, Node, NodePose, PointerChannel, Pose, Primitive, Property, Residence, Role, Sampler, Scene,
    ShaderSettings, Skeleton, Sprite, SpriteAnimation, Texels, Texture, TextureInfo, TextureSettings, VertexLayout,
};
#[cfg(feature = "http")]
pub use resident_io::http::{Http, HttpCounters};
#[cfg(feature = "manifest")]
pub use resident_io::manifest::{IdReport, Ids, Manifest, ManifestBuilder, ManifestEntry};
#[cfg(all(feature = "pack", not(target_family = "wasm")))]
pub use resident_io::pack::DerivedCache;
#[cfg(feature = "pack")]
pub use resident_io::pack::{
    Compression, DependencyKind, Pack, PackChunk, PackCounters, PackEntry, PackInfo, Rehearsal, Target, Trace,
};
pub use resident_io::source::{Chunk, Dir, Embedded, Layers, Memory, Provenance, Retry, Source};
pub use resident_io::watch::Changes;
#[cfg(feature = "manifest")]
pub use resources::AssetRef;
#[cfg(feature = "audio")]
pub use resources::AudioStream;
pub use resources::{
    Asset, BindGroup, Binding, BudgetChange, Charge, Config, Content, Counters, DriverMemory, Event, Explanation,
    Feedback, FeedbackSlot, Handover, Keeper, Lease, Placement, Preallocation, Preview, Progress, Region, Regions,
    Request, Reservation, Resources, Scope, TableSlot, TextureTable, TypeUsage, ViewPrefetch,
};
#[cfg(not(target_family = "wasm"))]
pub use resources::{Leftovers, Occupancy, Occupant};
pub use shader::Shader;
#[cfg(feature = "wgpu-30")]
pub use wgpu;

/// For the cooker, the command and the demo viewer. It is no part of the API.
#[doc(hidden)]
pub mod internal {
    pub use resident_core::tiling;
    pub use resident_formats::{self as formats, compat};
    pub use resident_io as io;

    #[cfg(feature = "cook")]
    pub use crate::gpu::{Rules, TAIL_SIDE};
    #[cfg(feature = "cook")]
    pub use crate::jobs::{Executor, File, HEAD_BYTES, Rows, TextureSource, detached::Detached};
    #[cfg(feature = "cook")]
    pub use crate::loaders::gltf::{Buffers, Gltf};
}

/// The transform that leaves a model where its file has it.
pub const IDENTITY: [[f32; 4]; 4] =
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
