//! Where bytes come from: folders, memory, packs and HTTP, with the watcher, manifests and the derived cache.
//!
//! Use the `resident` crate. Nothing here is stable but what that exports.

#![forbid(unsafe_code)]
// A file is nothing there.
#![cfg_attr(target_family = "wasm", allow(clippy::drop_non_drop))]
// In the browser all of it stays on one thread.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

#[cfg(feature = "manifest")]
pub mod disk;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "manifest")]
pub mod manifest;
#[cfg(feature = "pack")]
pub mod pack;
pub mod source;
pub mod watch;
