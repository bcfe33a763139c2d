//! What the host says of how much an asset matters.

/// How an asset's detail fares when the budget is short. It changes no demand, and so no coverage where all fits.
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::Importance;
/// let face = Importance::default().bias(2.0).floor(512.0);
/// let gravel = Importance::default().bias(-1.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Importance {
    pub(crate) bias: f32,
    pub(crate) floor: f32,
}

impl Importance {
    /// Makes a missing level count 4 times as much for each unit, which keeps about one more level than its neighbours
    /// have. It is 0 by default, and from -16 to 16.
    pub fn bias(mut self, levels: f32) -> Self {
        self.bias = if levels.is_nan() { 0.0 } else { levels.clamp(-16.0, 16.0) };
        self
    }

    /// Keeps the detail for a square of so many pixels a side, seen or not, before any detail that is only demanded.
    pub fn floor(mut self, pixels: f32) -> Self {
        self.floor = if pixels.is_nan() { 0.0 } else { pixels.clamp(0.0, 1e9) };
        self
    }

    pub(crate) fn weight(self) -> f64 {
        if self.bias == 0.0 { 1.0 } else { 4f64.powf(self.bias.into()) }
    }

    pub(crate) fn footprint(self) -> Option<f32> {
        (self.floor > 0.0).then(|| -self.floor.log2())
    }

    pub(crate) fn or_more(self, other: Self) -> Self {
        Self { bias: self.bias.max(other.bias), floor: self.floor.max(other.floor) }
    }
}
