//! glTF 2.0. The JSON is parsed without the `gltf` crate's validator, which refuses ordinary files, and every index
//! and range is checked here where it is used.

mod accessor;
mod animation;
mod container;
mod document;
#[cfg(feature = "draco")]
mod draco;
mod extensions;
mod label;
mod material;
#[cfg(feature = "meshopt")]
mod meshopt;
mod morph;
mod primitive;
#[cfg(feature = "simplify")]
pub mod rewrite;
mod scene;
mod values;

pub use accessor::{Fetched, Slice};
pub use animation::{AnimationPlan, SkinPlan};
pub use container::Container;
pub use document::{Document, Location};
pub use extensions::ignored_features;
pub use label::Part;
pub use material::TextureUse;
pub use morph::Weights;
pub use primitive::{LevelError, Options, PrimitivePlan};
