//! glTF 2.0. The JSON is parsed without the `gltf` crate's validator, which refuses ordinary files, and every index
//! and range is checked here where it is used.

mod accessor;
mod container;
mod document;
mod material;
mod primitive;
mod scene;

pub(crate) use accessor::Slice;
pub(crate) use container::Container;
pub(crate) use document::{Document, Location};
pub(crate) use primitive::PrimitivePlan;
