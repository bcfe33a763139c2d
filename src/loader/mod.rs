//! The workers' side: reading, checking and decoding.
//!
//! Every job is a future. It may run on a thread or inside a step, and dropping it cancels it and returns its memory.

mod context;
mod executor;
mod mesh;
#[cfg(feature = "gltf")]
mod model;
mod opened;
mod region;
mod texture;
mod texture_data;
mod texture_file;

pub(crate) use context::{Capabilities, Context, Environment, Fetch, Parent, Request};
pub(crate) use executor::{Executor, Task};
pub(crate) use mesh::MeshSupply;
pub(crate) use opened::{Opened, Payload};
pub(crate) use texture::{LevelData, TextureSupply};
pub use texture_data::TextureData;
