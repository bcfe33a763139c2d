//! One module for each command.

pub mod bench;
pub mod check;
pub mod completions;
pub mod cook;
pub mod demo;
pub mod fly;
pub mod id;
pub mod inspect;
pub mod manifest;
pub mod occupancy;
pub mod replay;
pub mod verify;
#[cfg(feature = "cli")]
pub mod view;

/// For the waits of a command, which its user can interrupt.
const FOREVER: std::time::Duration = std::time::Duration::MAX;
/// For the GPU to finish, before what is still charged counts as leaked.
const SHUTDOWN_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
