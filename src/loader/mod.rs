//! The workers' side: runs loaders, and fetches the payloads of what they have opened.
//!
//! Every job is a future. It may run on a thread or inside a step, and dropping it cancels it and returns its memory.

mod context;
mod environment;
mod executor;
mod file;
mod loaded;
mod mesh;
mod opened;
mod purse;
mod request;
mod texture;
mod texture_data;
mod traits;

pub use context::LoadContext;
pub(crate) use context::{Job, Parent};
pub(crate) use environment::{Capabilities, Environment, Fetch};
pub(crate) use executor::{Executor, Task};
pub use file::File;
pub use loaded::Loaded;
pub(crate) use mesh::MeshSupply;
pub(crate) use opened::{Opened, Payload, Value};
pub use request::Dependency;
pub(crate) use request::Request;
pub(crate) use texture::{LevelData, TextureSupply};
pub use texture_data::TextureData;
pub(crate) use traits::Loaders;
pub use traits::{AssetType, Loader};
