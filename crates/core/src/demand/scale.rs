//! Which level of an asset a pixel needs. A *footprint* is the `log2` of the share of an asset's width that a pixel spans.

use std::sync::Arc;

use crate::budget::Domain;
use crate::units::MipLevel;

#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    Texels {
        /// The `log2` of the side of a square with as many texels as level 0.
        side_log2: f32,
        /// The `log2` of its longer side, rounded down.
        octave: u32,
    },
    /// The footprint of the error of each level after the finest, in rising order.
    Errors(Arc<[f32]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct LevelScale {
    pub metric: Metric,
    pub levels: u32,
    /// The levels from this one on are always there.
    pub tail: MipLevel,
}

impl LevelScale {
    pub fn domain(&self) -> Domain {
        if matches!(self.metric, Metric::Texels { .. }) { Domain::Textures } else { Domain::Geometry }
    }

    /// The coarsest level that does for a footprint.
    pub fn level_for(&self, footprint: f32) -> MipLevel {
        let level = match &self.metric {
            // Trilinear filtering blends the two levels around this number, so the finer one is needed.
            Metric::Texels { side_log2, .. } => (footprint + side_log2) as u32,
            Metric::Errors(errors) => errors.partition_point(|&error| error <= footprint) as u32,
        };
        MipLevel::new(level.min(self.levels - 1))
    }

    /// The least footprint for which a level does.
    pub fn footprint_of(&self, level: MipLevel) -> f32 {
        match &self.metric {
            Metric::Texels { side_log2, .. } => level.get() as f32 - side_log2,
            Metric::Errors(errors) => level.index().checked_sub(1).map_or(f32::NEG_INFINITY, |at| errors[at]),
        }
    }
}
