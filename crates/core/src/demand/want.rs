//! What is wanted of one asset.

use super::{LevelScale, Metric, Spot};
use crate::units::MipLevel;

/// What rays or feedback do not see is led with this many levels fewer, which take a sixteenth of the memory.
pub(super) const HIDDEN_LEVELS: f32 = 2.0;
/// What its pixels count for, and those of what has yet to enter the picture.
const UNSEEN_SHARE: f32 = 1.0 / 16.0;
/// What feedback sees is not expected to grow by more than this within the lead.
const MOST_GROWTH: f32 = 2.0;
/// A mesh's levels are worth something until their error is this many octaves below what is allowed.
const SPARE_OCTAVES: f32 = 2.0;
/// The typical pixel of a box needs this many octaves less than its nearest.
const TYPICAL_OCTAVES: f32 = 0.5;

/// The detail that a renderer with its own visibility needs of one texture or mesh.
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::{Demand, MipLevel};
/// let sprite = Demand::pixels(300.0);
/// let terrain = Demand::level(MipLevel::new(2)).area(640.0 * 480.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    pub(crate) detail: Detail,
    pub(crate) area: Option<f32>,
    pub(crate) upcoming: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Detail {
    Level(MipLevel),
    Footprint(f32),
}

impl Detail {
    fn footprint(self, scale: &LevelScale) -> f32 {
        if let Self::Footprint(footprint) = self { footprint } else { scale.footprint_of(self.level(scale)) }
    }

    /// With the fraction by which a sampler blends the next level in.
    pub(super) fn exact_level(self, scale: &LevelScale) -> f32 {
        match (self, &scale.metric) {
            (Self::Footprint(footprint), Metric::Texels { side_log2, .. }) => {
                (footprint + side_log2).max(scale.finest.get() as f32)
            }
            _ => self.level(scale).get() as f32,
        }
    }

    pub fn level(self, scale: &LevelScale) -> MipLevel {
        match self {
            Self::Level(level) => scale.clamp(level),
            Self::Footprint(footprint) => scale.level_for(footprint),
        }
    }
}

impl Demand {
    /// This level and the coarser ones.
    pub fn level(level: MipLevel) -> Self {
        Self { detail: Detail::Level(level), area: None, upcoming: false }
    }

    /// What it takes to show all of it over as many pixels as a square with this side has.
    pub fn pixels(side: f32) -> Self {
        Self { detail: Detail::Footprint(-side.log2()), area: Some(side * side), upcoming: false }
    }

    /// Sets the pixels that it covers, which is its weight in coverage and under pressure. The default is one for
    /// each texel demanded.
    #[must_use]
    pub fn area(mut self, pixels: f32) -> Self {
        self.area = Some(pixels);
        self
    }

    /// Makes this lead: fetched when there is room, and not counted in coverage.
    #[must_use]
    pub fn upcoming(mut self) -> Self {
        self.upcoming = true;
        self
    }
}

/// Some pixels, and the detail that they need.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patch {
    pub detail: Detail,
    pub area: f32,
    /// It is from bounds, and so is the most that any of them needs.
    pub is_estimate: bool,
    /// So many of the finest levels that it needs are not worth fetching yet.
    pub deferred: f32,
    pub spot: Spot,
}

impl Patch {
    pub fn exact(detail: Detail, area: f32) -> Self {
        Self { detail, area, is_estimate: false, deferred: 0.0, spot: Spot::Unknown }
    }

    pub fn estimate(detail: Detail, area: f32) -> Self {
        Self { is_estimate: true, ..Self::exact(detail, area) }
    }

    /// The one that it needs, and the finest that is worth fetching.
    fn levels(&self, scale: &LevelScale, needed: MipLevel) -> [MipLevel; 2] {
        [needed, MipLevel::new(needed.get() + self.deferred as u32).min(scale.tail.max(needed))]
    }
}

/// What some patches ask of an asset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    finest: Option<MipLevel>,
    pub area: f32,
    /// By level: how much it shows that nothing finer is there.
    gains: [f32; MipLevel::COUNT],
}

impl Claim {
    /// `join` is given the gain so far, and the octaves by which the patch would be too coarse.
    fn gain_by(
        &mut self,
        scale: &LevelScale,
        footprint: f32,
        [level, fetched]: [MipLevel; 2],
        join: impl Fn(f32, f32) -> f32,
    ) {
        self.finest = Some(self.finest.map_or(level, |old| old.min(level)));
        for top in fetched.get() + 1..=scale.tail.get() {
            let gain = &mut self.gains[top as usize];
            *gain = join(*gain, (scale.footprint_of(MipLevel::new(top)) - footprint).clamp(0.05, 4.0));
        }
    }

    /// For other pixels than those so far. `level` is the one that they need. The gain is the error that would show.
    pub(super) fn add(&mut self, scale: &LevelScale, patch: Patch, level: MipLevel) {
        let typical = patch.detail.footprint(scale) + if patch.is_estimate { TYPICAL_OCTAVES } else { 0.0 };
        self.area += patch.area;
        if let (Metric::Errors(errors), Detail::Footprint(footprint), false) =
            (&scale.metric, patch.detail, patch.is_estimate)
        {
            return self.add_geometry(errors, footprint, patch.area, level);
        }
        self.gain_by(scale, typical, patch.levels(scale, level), |gain, octaves| gain + patch.area * octaves * octaves);
    }

    /// Edges that move by less than the error which is allowed still show, so finer levels are worth a little too.
    fn add_geometry(&mut self, errors: &[f32], footprint: f32, area: f32, level: MipLevel) {
        self.finest = Some(self.finest.map_or(level, |old| old.min(level)));
        for (gain, error) in self.gains[1..].iter_mut().zip(errors) {
            let octaves = error - footprint;
            if octaves > -SPARE_OCTAVES {
                *gain += area * if octaves < 0.0 { octaves.exp2() } else { 1.0 + octaves.min(4.0) };
            }
        }
    }

    /// Those of bounds may be the same pixels again, as several frustums along a path see them.
    pub(super) fn join(&mut self, scale: &LevelScale, patch: Patch, level: MipLevel) {
        if !patch.is_estimate {
            return self.add(scale, patch, level);
        }
        self.gain_by(scale, patch.detail.footprint(scale), patch.levels(scale, level), |gain, octaves| {
            gain.max(patch.area * octaves)
        });
    }

    /// What it is worth to have a level finer than `top`.
    pub fn gain(&self, top: MipLevel) -> f32 {
        self.gains[top.index()]
    }
}

/// The least footprint and the largest area that an estimate has found.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Guess(Option<(f32, f32)>);

impl Guess {
    pub fn widen(&mut self, footprint: f32, area: f32) {
        self.0 = Some(self.0.map_or((footprint, area), |old| (old.0.min(footprint), old.1.max(area))));
    }
}

/// All demand for one asset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Want {
    pub visible: Claim,
    /// What would be visible after a small move or turn.
    pub near: Claim,
    pub lead: Claim,
    /// From the views that have feedback: the estimates of what is visible, and of what will be.
    pub(super) guesses: [Guess; 2],
}

impl Want {
    pub fn finest_visible(&self) -> Option<MipLevel> {
        self.visible.finest
    }

    pub fn finest(&self) -> Option<MipLevel> {
        [self.visible.finest, self.near.finest, self.lead.finest].into_iter().flatten().min()
    }

    /// Makes lead of the guesses, corrected by how far off the one for now has turned out to be.
    pub(super) fn weigh_guesses(&mut self, scale: &LevelScale) {
        let [now, soon] = std::mem::take(&mut self.guesses).map(|guess| guess.0);
        let Some((footprint, area)) = soon.or(now) else { return };
        let (coarser, area) = match (self.visible.finest, now) {
            (Some(seen), Some((guessed, _))) => (
                seen.get().saturating_sub(scale.level_for(guessed).get()) as f32,
                area.min(MOST_GROWTH * self.visible.area),
            ),
            (None, Some(_)) => (HIDDEN_LEVELS, area * UNSEEN_SHARE),
            (_, None) => (0.0, area * UNSEEN_SHARE),
        };
        let detail = Detail::Footprint(now.map_or(footprint, |now| now.0.min(footprint)) + coarser);
        self.lead.join(scale, Patch::estimate(detail, area), detail.level(scale));
    }
}
