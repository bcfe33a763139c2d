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
#[cfg(feature = "cook")]
pub(crate) mod rewrite;
mod scene;
mod values;

pub(crate) use accessor::{Fetched, Slice};
pub(crate) use animation::{AnimationPlan, SkinPlan};
pub(crate) use container::Container;
pub(crate) use document::{Document, Location};
pub(crate) use label::Part;
pub(crate) use material::TextureUse;
pub(crate) use morph::Weights;
pub(crate) use primitive::{PrimitivePlan, Wishes};
