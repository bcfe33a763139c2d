//! Texture and mesh streaming for [wgpu], under a hard GPU memory budget.
//!
//! You keep the device, the pipelines and the frame loop. The library loads files on worker threads, keeps on the GPU only the mip
//! levels that your cameras need, and always gives you something to draw.
//!
//! ```no_run
//! use resident::{Asset, Budget, Bytes, Config, Dir, Model, Resources, View, wgpu};
//!
//! # async fn run(adapter: wgpu::Adapter, camera: fn() -> View) -> Result<(), Box<dyn std::error::Error>> {
//! let config = Config::new(Budget::device(Bytes::mib(512)));
//! let (device, queue) = adapter.request_device(&config.device_descriptor(&adapter)).await?;
//! let resources = Resources::new(&device, &queue, Dir::new("assets"), config)?;
//!
//! let city: Asset<Model> = resources.stream("city.glb");
//! let _placed = resources.place(&city, resident::IDENTITY);
//! loop {
//!     let frame = resources.begin_frame(&[camera()]);
//!     for instance in frame.get(&city).map_or(&[][..], Model::instances) {
//!         let mesh = frame.mesh(instance.mesh);
//!         // Set your pipeline and the material's bind group, and call `mesh.draw`.
//!     }
//!     // Submit here, before the frame is dropped.
//!     println!("{}", frame.coverage()); // 98.7% covered (reading 1.3%)
//! }
//! # }
//! ```
//!
//! # How it works
//!
//! 1. **[`Resources`] is the manager.** It has your device, a [`Source`] of files such as a [`Dir`], and a [`Config`] with a
//!    [`Budget`]. GPU memory never exceeds that budget.
//! 2. **You ask for assets by key,** which is a path in the source. [`stream`](Resources::stream) keeps a texture's *tail* on the GPU,
//!    its mips from 64x64 down, and finer mips only while they are needed. [`load`](Resources::load) keeps every mip. Both return an
//!    [`Asset`] at once, which keeps the thing loaded until you drop it. A [`Handle`] only names it.
//! 3. **You say what is where.** [`place`](Resources::place) stands a [`Model`] in the world, and each frame gets its cameras as
//!    [`View`]s. From those the library works out the *demand*: which mips are seen, or soon will be.
//! 4. **You draw from a [`Frame`].** [`begin_frame`](Resources::begin_frame) returns a snapshot of what is on the GPU. Its lookups
//!    never wait, and give a [`Fallback`] for what has not loaded. **Keep the frame until the work that uses it is submitted.**
//! 5. **Textures are replaced** as they gain and lose mips. So describe each bind group once with [`bind`](Resources::bind), and take it
//!    from each frame with [`Frame::bind_group`].
//! 6. **[`Coverage`] says how good the picture is:** the share of pixels that have every mip which they need, and why the others do not.
//!
//! # Where to look
//!
//! | To | See |
//! |---|---|
//! | choose vertex attributes, or a texture's format and sampler | [`VertexLayout`], [`TextureSettings`], [`ModelSettings`] |
//! | load a level, with a progress bar | [`Scope`] |
//! | make textures and meshes in code | [`TextureData`], [`MeshData`] |
//! | show an image of any size | [`Tiles`], [`ImageWindow`], and with the `egui` feature `ImageViewer` |
//! | use bindless textures | [`Resources::table`] |
//! | hear of failures | [`Resources::take_events`], [`Resources::explain`] |
//! | add a file format | [`Loader`] |
//! | stream in Bevy | the crate `bevy_resident` |
//!
//! The repository's `docs` folder has a tutorial and the manual.
//!
//! # Cargo features
//!
//! | Feature | Adds |
//! |---|---|
//! | `gltf`, `png`, `jpeg`, `ktx2` | those formats. They are on by default |
//! | `compress` | block compression of streamed images. It is on by default |
//! | `wgpu-30`, `wgpu-31` | the version of wgpu. Choose exactly one; the first is the default |
//! | `all-formats` | `atlas`, `audio`, `basis`, `bmp`, `dds`, `draco`, `dzi`, `exr`, `font`, `gif`, `hdr`, `meshopt`, `tga`, `tiff`, `webp` and `wgsl` |
//! | `cache` | a folder that keeps decoded images and levels of detail between runs |
//! | `pack`, `cook` | reading packs of cooked assets, and making them |
//! | `manifest` | ids for assets, and lists of them |
//! | `http` | a source that reads from a server |
//! | `watch` | reloading files when they are saved |
//! | `egui` | an inspector, and a viewer for huge images |
//! | `cli`, `cli-headless` | the `resident` command, with its viewer or without |

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unnameable_types)]

// The widgets name the crate as its users do.
#[cfg(feature = "egui")]
extern crate self as resident;

#[cfg(feature = "egui")]
mod canvas;
#[cfg(feature = "egui")]
mod image_viewer;
#[cfg(feature = "egui")]
mod inspector;

#[cfg(feature = "egui")]
pub use egui;
#[cfg(feature = "egui")]
pub use image_viewer::ImageViewer;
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
#[doc = include_str!("../docs/cooking.md")]
#[doc = include_str!("../docs/devices.md")]
#[doc = include_str!("../docs/drivers.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/feedback.md")]
#[doc = include_str!("../docs/formats.md")]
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
#[doc = include_str!("../docs/tiles.md")]
#[doc = include_str!("../docs/troubleshooting.md")]
#[doc = include_str!("../docs/web.md")]
struct Manual;
