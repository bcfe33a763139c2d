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
    /// The host allows no finer level, so none is needed.
    pub finest: MipLevel,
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
        self.clamp(MipLevel::new(level.min(self.levels - 1)))
    }

    /// The nearest level that it has, and may use.
    pub fn clamp(&self, level: MipLevel) -> MipLevel {
        level.min(MipLevel::new(self.levels - 1)).max(self.finest)
    }

    /// The longer side of a texture's level 0. `aspect` is its width over its height.
    pub fn longer_side(&self, aspect: f32) -> Option<u32> {
        let Metric::Texels { side_log2, .. } = self.metric else { return None };
        Some((side_log2.exp2() * aspect.max(aspect.recip()).sqrt()).round() as u32)
    }

    /// The finest level of a texture that is no larger than `side`, or else its tail.
    pub fn level_within(&self, side: u32, aspect: f32) -> MipLevel {
        let longer = self.longer_side(aspect).unwrap_or(0);
        (0..self.tail.get()).find(|level| longer >> level <= side).map_or(self.tail, MipLevel::new)
    }

    /// The least footprint for which a level does.
    pub fn footprint_of(&self, level: MipLevel) -> f32 {
        match &self.metric {
            Metric::Texels { side_log2, .. } => level.get() as f32 - side_log2,
            Metric::Errors(errors) => level.index().checked_sub(1).map_or(f32::NEG_INFINITY, |at| errors[at]),
        }
    }
}
