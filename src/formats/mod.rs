//! File formats, as functions of bytes. None of them reads, waits or touches a device.

pub(crate) mod blocks;
#[cfg(feature = "gltf")]
pub(crate) mod gltf;
#[cfg(any(feature = "png", feature = "jpeg"))]
pub(crate) mod image;
#[cfg(feature = "ktx2")]
pub(crate) mod ktx2;
pub(crate) mod mips;
pub(crate) mod recipe;
pub(crate) mod sniff;
#[cfg(feature = "gltf")]
pub(crate) mod tangents;
pub(crate) mod texels;
pub(crate) mod vertices;
