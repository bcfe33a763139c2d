//! The workers' side: reading, checking and decoding.
//!
//! Every job is a future. It may run on a thread or inside a step, and dropping it cancels it and returns its memory.

mod context;
mod executor;
mod mesh;
#[cfg(feature = "gltf")]
mod model;
mod region;
mod texture;

pub(crate) use context::{Capabilities, Context, Environment, Opened, Parent, Reporter, Request};
pub(crate) use executor::{Executor, Task};
pub(crate) use mesh::MeshSupply;
pub(crate) use texture::{LevelData, TextureSupply};
