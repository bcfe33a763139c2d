//! What threads tell each other without a lock. This crate's own tests run each file on loom's atomics.
//!
//! The crate's other atomics are counters, or values that stand alone.

#[cfg(not(all(test, target_os = "linux")))]
use std::sync::atomic;

#[cfg(all(test, target_os = "linux"))]
use loom::sync::atomic;

mod flag;
mod holders;
#[cfg(feature = "audio")]
mod seeks;
#[cfg(all(test, target_os = "linux", feature = "audio"))]
mod tests;

pub(crate) use flag::Flag;
pub(crate) use holders::Holders;
#[cfg(feature = "audio")]
pub(crate) use seeks::Seeks;
