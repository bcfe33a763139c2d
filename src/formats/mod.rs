//! File formats, as functions of bytes. None of them reads, waits or touches a device.

#[cfg(feature = "atlas")]
pub(crate) mod atlas;
#[cfg(feature = "audio")]
pub(crate) mod audio;
#[cfg(feature = "basis")]
pub(crate) mod basis;
pub(crate) mod blocks;
#[cfg(target_family = "wasm")]
pub(crate) mod chore;
pub(crate) mod contrast;
#[cfg(feature = "pack")]
pub(crate) mod cooked;
mod cutout;
#[cfg(feature = "dds")]
pub(crate) mod dds;
#[cfg(feature = "exr")]
pub(crate) mod exr;
#[cfg(feature = "gltf")]
pub(crate) mod gltf;
#[cfg(feature = "_image")]
pub(crate) mod image;
#[cfg(feature = "json")]
pub(crate) mod json;
#[cfg(feature = "ktx2")]
pub(crate) mod ktx1;
#[cfg(feature = "ktx2")]
pub(crate) mod ktx2;
pub(crate) mod mips;
pub(crate) mod names;
#[cfg(any(feature = "_image", feature = "tiff"))]
pub(crate) mod orientation;
pub(crate) mod recipe;
mod rgba8;
pub(crate) mod sniff;
#[cfg(feature = "gltf")]
pub(crate) mod tangents;
pub(crate) mod texels;
pub(crate) mod text;
#[cfg(feature = "tiff")]
pub(crate) mod tiff;
#[cfg(any(feature = "ktx2", feature = "dds"))]
pub(crate) mod unpack;
pub(crate) mod vertices;
#[cfg(feature = "ktx2")]
pub(crate) mod vulkan;
