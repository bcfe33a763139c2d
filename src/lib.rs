//! The layer between files and a wgpu renderer.
//!
//! The renderer names what it needs and where its camera is. [`Resources`] decides what is in GPU memory, moves it
//! there off the render thread, never exceeds the [`Budget`], and says in a [`Coverage`] how good the picture is and
//! why.
//!
//! ```no_run
//! use resident::{Asset, Budget, Bytes, Config, Dir, Model, Resources, View};
//!
//! # fn run(device: resident::wgpu::Device, queue: resident::wgpu::Queue, view: View) -> Result<(), resident::Error> {
//! let config = Config::new(Budget::device(Bytes::mib(512)));
//! let resources = Resources::new(&device, &queue, Dir::new("assets"), config)?;
//! let city: Asset<Model> = resources.stream("city.glb");
//! let _placed = resources.place(&city, resident::IDENTITY);
//! loop {
//!     let frame = resources.begin_frame(&[view]);
//!     for instance in frame.get(&city).map_or(&[][..], Model::instances) {
//!         let mesh = frame.mesh(instance.mesh);
//!         // Set a bind group, and call `mesh.draw`.
//!     }
//!     // Submit, and only then drop the frame.
//! }
//! # }
//! ```
//!
//! The manual is in the repository's `docs` folder, and `examples/embed.rs` is a whole renderer.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unnameable_types)]

// The inspector names the crate as its users do.
#[cfg(feature = "egui")]
extern crate self as resident;

#[cfg(feature = "egui")]
mod inspector;

#[cfg(feature = "egui")]
pub use egui;
#[cfg(feature = "egui")]
pub use inspector::{Inspector, TextureInspector};
#[cfg(feature = "cook")]
#[doc(inline)]
pub use resident_cook::{CookContext, CookReport, CookStep, Cooker};
#[doc(inline)]
pub use resident_runtime::*;

/// Makes the code in the manual part of the tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/2d.md")]
#[doc = include_str!("../docs/audio.md")]
#[doc = include_str!("../docs/cooking.md")]
#[doc = include_str!("../docs/devices.md")]
#[doc = include_str!("../docs/diagnostics.md")]
#[doc = include_str!("../docs/drivers.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/feedback.md")]
#[doc = include_str!("../docs/formats.md")]
#[doc = include_str!("../docs/geometry.md")]
#[cfg_attr(feature = "egui", doc = include_str!("../docs/viewer.md"))]
#[doc = include_str!("../docs/platforms.md")]
#[doc = include_str!("../docs/loaders.md")]
#[doc = include_str!("../docs/loading.md")]
#[doc = include_str!("../docs/manifests.md")]
#[doc = include_str!("../docs/packs.md")]
#[doc = include_str!("../docs/regions.md")]
#[doc = include_str!("../docs/reloading.md")]
#[doc = include_str!("../docs/replay.md")]
#[doc = include_str!("../docs/shipping.md")]
#[doc = include_str!("../docs/streaming.md")]
#[doc = include_str!("../docs/web.md")]
struct Manual;
