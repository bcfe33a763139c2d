//! Scripted flights: where the camera goes, on what clock, and what is measured on the way.

mod pace;
mod path;
mod report;

pub use pace::{PathClock, SlowStorage, Speed};
pub use path::{FlightPath, PathKey};
pub use report::{Recorder, Report};
