//! The workers' side: runs loaders, and fetches the payloads of what they have opened.
//!
//! Every job is a future. It may run on a thread or inside a step, and dropping it cancels it and returns its memory.

mod alarm;
#[cfg(feature = "audio")]
pub(crate) mod audio_feed;
mod context;
mod derived;
#[cfg(feature = "cook")]
pub(crate) mod detached;
mod environment;
mod executor;
mod file;
mod loaded;
mod mesh;
mod opened;
mod reader;
mod request;
mod reservation;
mod revisions;
mod seen;
mod texture;
mod texture_data;
mod throttle;
mod tiles;
mod timers;
mod traits;
#[cfg(target_family = "wasm")]
mod web_worker;

pub use context::{HEAD_BYTES, LoadContext};
pub(crate) use context::{Job, Parent};
pub(crate) use derived::Derived;
#[cfg(feature = "cache")]
pub(crate) use derived::{DerivedFile, Name};
pub(crate) use environment::{Capabilities, Environment, Fetch};
pub use executor::Executor;
#[cfg(not(target_family = "wasm"))]
pub use executor::ThreadPool;
pub(crate) use executor::{Task, Threading};
pub use file::File;
#[cfg(feature = "gltf")]
pub(crate) use file::merged;
pub use loaded::Loaded;
pub(crate) use mesh::MeshSource;
pub(crate) use opened::{Opened, Payload, Value};
pub(crate) use reader::{Reader, Reads};
pub use request::Dependency;
pub(crate) use request::{LoadRequest, Open};
pub(crate) use texture::LevelData;
pub use texture::TextureSource;
pub use texture_data::TextureData;
#[cfg(any(feature = "_image", feature = "tiff", feature = "exr"))]
pub(crate) use tiles::Chunks;
#[cfg(feature = "cook")]
pub use tiles::Rows;
pub(crate) use tiles::TileSource;
#[cfg(any(feature = "_image", feature = "tiff"))]
pub(crate) use tiles::decode_chunk;
#[cfg(feature = "tiff")]
pub(crate) use tiles::{Pieces, charged};
pub(crate) use timers::{Clock, Timers};
pub(crate) use traits::Loaders;
pub use traits::{AssetType, Loader};
