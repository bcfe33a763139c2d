//! Which tiles are wanted of the tiled textures.

use std::time::Duration;

use glam::DVec2;
use rustc_hash::FxHashMap;

use super::cameras::Purpose;
use super::pass::NEAR_SHARE;
use crate::identity::EntryId;
use crate::tiling::{Tile, Tiling};

/// Where it is not known which part of a texture is seen, all of a level is wanted, if that has no more tiles.
const MOST_TILES_OF_A_LEVEL: u64 = 400;

/// Where in a tiled texture some pixels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spot {
    /// A survey will tell.
    Unknown,
    /// Nothing will tell.
    Anywhere,
    In(Tile),
}

/// How much it would show that a tile is missing.
#[derive(Clone, Copy, Debug, Default)]
pub struct TileClaim {
    pub visible: f32,
    pub lead: f32,
    /// When a place ahead of a camera last showed it.
    led_at: Option<Duration>,
}

pub type TileClaims = FxHashMap<Tile, TileClaim>;

#[derive(Default)]
pub(crate) struct WantedTiles(FxHashMap<EntryId, TileClaims>);

impl WantedTiles {
    pub fn get(&self, id: EntryId) -> Option<&TileClaims> {
        self.0.get(&id)
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryId> {
        self.0.keys().copied()
    }

    /// Wants a tile and some of its ancestors, for pixels that would sample the level `exact`.
    pub(super) fn add(
        &mut self,
        (id, tiling): (EntryId, &Tiling),
        tile: Tile,
        [exact, pixels]: [f32; 2],
        (purpose, now): (Purpose, Duration),
    ) {
        let claims = self.0.entry(id).or_default();
        // The far ancestors only stand in for a moment after a jump, and each delays the tiles that will stay.
        let is_worth_having = |level: u32| level <= tile.level + 2 || (tiling.base - level).is_multiple_of(3);
        for tile in tiling.ancestry(tile).filter(|it| it.level >= tiling.finest && is_worth_having(it.level)) {
            let octaves = ((tile.level + 1) as f32 - exact).clamp(0.05, 4.0);
            let gain = pixels * octaves * octaves;
            let claim = claims.entry(tile).or_default();
            match purpose {
                Purpose::Visible => claim.visible += gain,
                Purpose::Near => claim.lead += gain * NEAR_SHARE,
                Purpose::Lead => {
                    claim.lead += gain;
                    claim.led_at = Some(now);
                }
            }
        }
    }

    /// Wants all of the level `exact`, or of the finest that is small enough.
    pub(super) fn add_level(
        &mut self,
        texture @ (_, tiling): (EntryId, &Tiling),
        [exact, pixels]: [f32; 2],
        why: (Purpose, Duration),
    ) {
        let mut levels = exact as u32..tiling.base;
        if let Some(level) = levels.find(|&level| tiling.tiles_in_level(level) <= MOST_TILES_OF_A_LEVEL) {
            for (tile, share) in tiling.tiles_under(level, [DVec2::ZERO, DVec2::ONE]) {
                self.add(texture, tile, [exact, pixels * share], why);
            }
        }
    }

    /// Leaves out the lead that is more than two levels finer than anything visible. A straight line overshoots a dive, which slows down.
    pub(super) fn limit_lead(&mut self) {
        for claims in self.0.values_mut() {
            let visible = claims.iter().filter(|(_, claim)| claim.visible > 0.0).map(|(tile, _)| tile.level);
            if let Some(finest) = visible.min() {
                claims.retain(|tile, _| tile.level + 2 >= finest);
            }
        }
    }

    /// Keeps as lead what an earlier pass has led `since` a time: the places that are looked at move on, and the camera has yet to come.
    /// It keeps all of an entry that `awaits_survey`.
    pub(super) fn carry_over(&mut self, old: Self, since: Duration, awaits_survey: impl Fn(EntryId) -> bool) {
        for (id, claims) in old.0 {
            let keeps_all = awaits_survey(id);
            for (tile, old) in claims.into_iter().filter(|(_, it)| keeps_all || it.led_at > Some(since)) {
                let claim = self.0.entry(id).or_default().entry(tile).or_default();
                claim.lead = claim.lead.max(old.lead).max(old.visible);
                claim.led_at = claim.led_at.max(old.led_at);
            }
        }
    }
}
