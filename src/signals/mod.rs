//! What threads tell each other without a lock. `tests/resident/signals.rs` runs each file on loom's atomics.
//!
//! The crate's other atomics are counters, or values that stand alone.

use std::sync::atomic;

mod flag;
mod holders;
mod seeks;

pub(crate) use flag::Flag;
pub(crate) use holders::Holders;
pub(crate) use seeks::Seeks;
