//! A texture whose fine levels are tiles.
//!
//! Its coarse levels, the *base*, are an ordinary mip chain, of which only the tail is ever required. Its tiles are in the slots of a
//! *pool*, and frames find them through a *table*. The planner decides the pool's size, and the pool gets the worthiest tiles that fit.

mod pool;
mod sizes;
mod tiles;

use std::time::Duration;

pub use self::sizes::{PoolSize, TileShape};
pub(crate) use self::tiles::Tiles;
use super::chain::ChainStorage;
use super::{Asked, ChainShape, Detail, Effects, Storage, Streamed};
use crate::budget::{Charge, Domain};
use crate::demand::LevelScale;
use crate::error::Error;
use crate::lifetime::VersionId;
use crate::planner::Offer;
use crate::units::{Bytes, MipLevel};

/// The units of the pool are named from this on, after those of the base.
const FIRST_POOL_UNIT: u32 = MipLevel::COUNT as u32;

pub(crate) struct TiledStorage {
    pub base: ChainStorage,
    pub tiles: Tiles,
}

impl TiledStorage {
    pub fn new(base: ChainShape, tiles: TileShape) -> Self {
        Self { tiles: Tiles::new(tiles, base.weight), base: ChainStorage::new(base) }
    }

    /// Frames get the table with the base, so that is published again whenever `change` has given them another.
    fn change_tiles<R>(
        &mut self,
        effects: &mut Effects<'_>,
        change: impl FnOnce(&mut Tiles, &mut Effects<'_>) -> R,
    ) -> R {
        let before = self.tiles.table();
        let result = change(&mut self.tiles, effects);
        if self.tiles.table() != before {
            self.base.republish(effects);
        }
        result
    }
}

impl Storage for TiledStorage {
    fn domain(&self) -> Domain {
        Domain::Textures
    }

    fn resident_bytes(&self) -> Bytes {
        self.base.resident_bytes() + self.tiles.shown_bytes()
    }

    fn is_published(&self) -> bool {
        self.base.is_published()
    }

    fn is_uploading(&self) -> bool {
        self.base.is_uploading() || self.tiles.is_busy()
    }

    fn sizes(&self, _: bool) -> [Bytes; 2] {
        self.base.sizes(false)
    }

    fn missing(&self, _: bool) -> Option<Bytes> {
        self.base.missing(false)
    }

    fn is_awaited(&self, _: bool) -> bool {
        self.base.is_awaited(false)
    }

    fn start_missing(&mut self, _: bool, charge: Charge, effects: &mut Effects<'_>) {
        self.base.start_missing(false, charge, effects);
    }

    fn uploaded(&mut self, version: VersionId, effects: &mut Effects<'_>) {
        if !self.change_tiles(effects, |tiles, effects| tiles.uploaded(version, effects)) {
            self.base.uploaded(version, effects);
        }
    }

    fn upload_failed(&mut self, version: VersionId, error: Option<&Error>, effects: &mut Effects<'_>) {
        if !self.change_tiles(effects, |tiles, effects| tiles.upload_failed(version, error.is_some(), effects)) {
            self.base.upload_failed(version, error, effects);
        }
    }

    fn retry(&mut self) {
        self.base.retry();
        self.tiles.retry();
    }

    fn cancel_uploads(&mut self, effects: &mut Effects<'_>) {
        self.base.cancel_uploads(effects);
        self.tiles.cancel_uploads(effects);
    }

    fn republish(&self, effects: &mut Effects<'_>) {
        self.base.republish(effects);
    }

    fn retire(&mut self, effects: &mut Effects<'_>) {
        self.base.retire(effects);
        self.tiles.clear(effects);
    }

    fn streamed(&self) -> Option<&dyn Streamed> {
        Some(self)
    }

    fn streamed_mut(&mut self) -> Option<&mut dyn Streamed> {
        Some(self)
    }
}

impl Streamed for TiledStorage {
    fn scale(&self) -> &LevelScale {
        self.base.scale()
    }

    fn detail(&self) -> Detail {
        self.base.detail()
    }

    fn fit(&self, level: MipLevel) -> (MipLevel, Bytes) {
        self.base.fit(level)
    }

    fn optional_bytes(&self, _: bool) -> Option<Bytes> {
        Some(self.base.optional_bytes(false)? + self.tiles.bytes())
    }

    fn offer(&mut self, asked: &Asked<'_>, offer: &mut Offer<'_>) {
        self.base.offer(&Asked { whole: false, ..*asked }, offer);
        if self.base.is_published() {
            self.tiles.offer(asked, offer, FIRST_POOL_UNIT);
        }
    }

    fn level_of(&self, unit: u32) -> MipLevel {
        if unit < FIRST_POOL_UNIT { self.base.level_of(unit) } else { MipLevel::FINEST }
    }

    fn choose(&mut self, unit: u32, now: Duration) {
        match unit.checked_sub(FIRST_POOL_UNIT) {
            Some(size) => self.tiles.choose(size as usize),
            None => self.base.choose(unit, now),
        }
    }

    fn has_excess(&self) -> bool {
        self.base.has_excess() || self.tiles.has_other_size()
    }

    fn trim(&mut self, effects: &mut Effects<'_>) -> Result<(), Bytes> {
        let tiles = self.change_tiles(effects, Tiles::make_way);
        self.base.trim(effects).and(tiles)
    }

    fn growth(&self, unit: u32) -> Option<Bytes> {
        if unit < FIRST_POOL_UNIT { self.base.growth(unit) } else { self.tiles.growth() }
    }

    fn grow(&mut self, unit: u32, charge: Charge, effects: &mut Effects<'_>) {
        if unit < FIRST_POOL_UNIT { self.base.grow(unit, charge, effects) } else { self.tiles.grow(charge, effects) }
    }

    fn stop_growing(&mut self, effects: &mut Effects<'_>) {
        self.base.stop_growing(effects);
    }

    fn evict(&mut self, effects: &mut Effects<'_>) {
        self.base.evict(effects);
        self.change_tiles(effects, Tiles::clear);
    }

    fn set_finest(&mut self, level: MipLevel) -> bool {
        self.base.set_finest(level)
    }

    fn set_contrasts(&mut self, contrasts: Box<[f32]>) {
        self.base.set_contrasts(contrasts);
    }

    fn tiles(&self) -> Option<&Tiles> {
        Some(&self.tiles)
    }

    fn tiles_mut(&mut self) -> Option<&mut Tiles> {
        Some(&mut self.tiles)
    }
}
