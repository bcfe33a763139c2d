//! Texture streaming for Bevy, under a hard GPU memory budget.
//!
//! ```no_run
//! use bevy::prelude::*;
//! use bevy_resident::ResidentPlugin;
//!
//! App::new().add_plugins((DefaultPlugins, ResidentPlugin::default())).run();
//! ```
//!
//! The textures of `StandardMaterial`s then get mips and compression, and only the mips that the cameras need are on the GPU.
//! [`TextureBudget`] and [`TextureQuality`] limit them, and [`Streaming`] says how good the picture is.
//!
//! An image is streamed while only materials of [registered](StreamMaterials::stream_material) types hold handles to it. Any other
//! image stays whole, as Bevy has it.
#![warn(missing_docs)]

mod demand;
mod files;
mod gltf;
mod images;
mod materials;
mod plugin;
mod readiness;
mod render;
mod settings;
mod slots;
mod streaming;
mod tiled;

pub use resident;

pub use self::demand::TextureImportance;
pub use self::materials::StreamMaterials;
pub use self::plugin::ResidentPlugin;
pub use self::readiness::ready_to_show;
pub use self::settings::{TextureBudget, TextureQuality};
pub use self::streaming::Streaming;
pub use self::tiled::{TiledImage, TiledMaterial};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../../../docs/bevy.md")]
struct Manual;
