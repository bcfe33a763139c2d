//! What assets are, and their file formats, as functions of bytes. None of them reads, waits or touches a device.
//!
//! Use the `resident` crate. Nothing here is stable but what that exports.

#![forbid(unsafe_code)]

#[cfg(all(feature = "wgpu-31", not(feature = "wgpu-30")))]
extern crate wgpu_31 as wgpu;

pub mod assets;
#[cfg(feature = "atlas")]
pub mod atlas;
#[cfg(feature = "audio")]
pub mod audio;
pub mod bands;
#[cfg(feature = "basis")]
pub mod basis;
pub mod blocks;
pub mod compat;
pub mod compress;
pub mod contrast;
#[cfg(feature = "pack")]
pub mod cooked;
mod cutout;
#[cfg(feature = "dds")]
pub mod dds;
#[cfg(target_family = "wasm")]
pub mod decode_job;
#[cfg(feature = "exr")]
pub mod exr;
#[cfg(feature = "gltf")]
pub mod gltf;
#[cfg(feature = "_image")]
pub mod image;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "ktx2")]
pub mod ktx1;
#[cfg(feature = "ktx2")]
pub mod ktx2;
#[cfg(feature = "ktx2")]
pub mod ktx2_writer;
pub mod mesh_facts;
pub mod mips;
pub mod names;
#[cfg(any(feature = "_image", feature = "tiff"))]
pub mod orientation;
pub mod purpose;
pub mod pyramid;
pub mod recipe;
mod rgba8;
#[cfg(feature = "simplify")]
pub mod simplify;
pub mod slices;
pub mod sniff;
#[cfg(feature = "gltf")]
pub mod tangents;
pub mod texels;
pub mod text;
#[cfg(feature = "tiff")]
pub mod tiff;
#[cfg(any(feature = "ktx2", feature = "dds"))]
pub mod unpack;
pub mod vertices;
#[cfg(feature = "ktx2")]
pub mod vulkan;
