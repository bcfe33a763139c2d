//! Scripted flights: where the camera goes, on what clock, and what is measured on the way.

mod pace;
mod report;

pub use pace::{PathClock, SlowStorage, Speed};
pub use report::{Recorder, Report};
pub use resident_viewer::flight_path::{FlightPath, PathKey};
