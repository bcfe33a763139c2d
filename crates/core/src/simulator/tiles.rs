//! A storage of tiles, which the product does not have. It shows that the planner needs to know nothing of a storage.
//!
//! Its tail is one tile. Each finer level has four times as many, and each of those is a unit and a version of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::budget::{Charge, Domain};
use crate::demand::{LevelScale, Metric};
use crate::error::Error;
use crate::planner::{Offer, Unit, Worth};
use crate::storage::{Asked, Detail, Effects, Storage, Streamed};
use crate::units::{Bytes, MipLevel};
use crate::{Contents, VersionId};

pub const TILE_BYTES: u64 = 1024;
const TILE: Bytes = Bytes::new(TILE_BYTES);
/// The tiles are numbered as a heap, so the four below tile `n` begin at `4n + 1`.
const TAIL: u32 = 0;

fn parent(tile: u32) -> u32 {
    (tile - 1) / 4
}

fn depth(tile: u32) -> u32 {
    (3 * tile + 1).ilog(4)
}

pub struct Tiles {
    scale: LevelScale,
    /// The page table, which frames see.
    resident: BTreeMap<u32, VersionId>,
    uploads: BTreeMap<u32, VersionId>,
    chosen: BTreeSet<u32>,
    failed: BTreeSet<u32>,
}

impl Tiles {
    pub fn new(levels_above_tail: u32) -> Self {
        let octave = levels_above_tail + 5;
        let metric = Metric::Texels { side_log2: octave as f32, octave };
        Self {
            scale: LevelScale {
                metric,
                levels: octave + 1,
                tail: MipLevel::new(levels_above_tail),
                finest: MipLevel::FINEST,
            },
            resident: BTreeMap::new(),
            uploads: BTreeMap::new(),
            chosen: BTreeSet::new(),
            failed: BTreeSet::new(),
        }
    }

    pub fn page_table(&self) -> impl Iterator<Item = VersionId> {
        self.resident.values().copied()
    }

    /// Those from `level` to the tail.
    fn tiles_down_to(&self, level: MipLevel) -> std::ops::Range<u32> {
        0..(4u32.pow(self.scale.tail.get().saturating_sub(level.get()) + 1) - 1) / 3
    }

    /// The finest level that, with the coarser ones, is whole among some tiles.
    fn finest_whole(&self, has: impl Fn(u32) -> bool) -> Option<MipLevel> {
        (0..=self.scale.tail.get()).map(MipLevel::new).find(|&level| self.tiles_down_to(level).all(&has))
    }

    fn start(&mut self, tile: u32, charge: Charge, since: Option<Duration>, effects: &mut Effects<'_>) {
        let contents = Contents::Levels { upload: tile..tile + 1, copy_from: None };
        self.uploads.insert(tile, effects.upload(Some(charge), contents, since));
    }

    fn end_upload(&mut self, version: VersionId) -> u32 {
        self.uploads.extract_if(.., |_, it| *it == version).next().expect("it is being uploaded").0
    }

    fn drop_unless(&mut self, stays: impl Fn(u32) -> bool, effects: &mut Effects<'_>) {
        for (_, version) in self.uploads.extract_if(.., |&tile, _| !stays(tile)) {
            effects.cancel(version);
        }
        for (_, version) in self.resident.extract_if(.., |&tile, _| !stays(tile)) {
            effects.retire(version);
        }
    }

    fn held(&self) -> impl Iterator<Item = u32> {
        self.resident.keys().chain(self.uploads.keys()).copied().filter(|&tile| tile != TAIL)
    }
}

impl Storage for Tiles {
    fn domain(&self) -> Domain {
        Domain::Textures
    }

    fn resident_bytes(&self) -> Bytes {
        Bytes::new(TILE_BYTES * self.resident.len() as u64)
    }

    fn is_published(&self) -> bool {
        self.resident.contains_key(&TAIL)
    }

    fn is_uploading(&self) -> bool {
        !self.uploads.is_empty()
    }

    fn sizes(&self, _: bool) -> [Bytes; 2] {
        [TILE, self.fit(MipLevel::FINEST).1]
    }

    fn missing(&self, _: bool) -> Option<Bytes> {
        (!self.is_published() && !self.failed.contains(&TAIL)).then_some(TILE)
    }

    fn start_missing(&mut self, _: bool, charge: Charge, effects: &mut Effects<'_>) {
        self.start(TAIL, charge, None, effects);
    }

    fn uploaded(&mut self, version: VersionId, effects: &mut Effects<'_>) {
        let tile = self.end_upload(version);
        self.resident.insert(tile, version);
        effects.make_resident(version);
        if tile == TAIL { effects.publish(version) } else { effects.show(version) }
    }

    fn upload_failed(&mut self, version: VersionId, error: Option<&Error>, effects: &mut Effects<'_>) {
        let tile = self.end_upload(version);
        self.failed.extend(error.map(|_| tile));
        effects.retire(version);
    }

    fn retry(&mut self) {
        self.failed.clear();
    }

    fn cancel_uploads(&mut self, effects: &mut Effects<'_>) {
        for version in std::mem::take(&mut self.uploads).into_values() {
            effects.cancel(version);
        }
    }

    fn republish(&self, effects: &mut Effects<'_>) {
        effects.publish(self.resident[&TAIL]);
    }

    fn retire(&mut self, effects: &mut Effects<'_>) {
        self.drop_unless(|_| false, effects);
    }

    fn streamed(&self) -> Option<&dyn Streamed> {
        Some(self)
    }

    fn streamed_mut(&mut self) -> Option<&mut dyn Streamed> {
        Some(self)
    }
}

impl Streamed for Tiles {
    fn scale(&self) -> &LevelScale {
        &self.scale
    }

    fn detail(&self) -> Detail {
        Detail {
            resident: self.finest_whole(|tile| self.resident.contains_key(&tile)),
            allowed: self.finest_whole(|tile| tile == TAIL || self.chosen.contains(&tile)).expect("the tail is"),
            readable: self.finest_whole(|tile| !self.failed.contains(&tile)).unwrap_or(MipLevel::COARSEST),
        }
    }

    fn fit(&self, level: MipLevel) -> (MipLevel, Bytes) {
        (level.min(self.scale.tail), Bytes::new(TILE_BYTES * self.tiles_down_to(level).len() as u64))
    }

    fn optional_bytes(&self, _: bool) -> Option<Bytes> {
        self.is_published().then(|| Bytes::new(TILE_BYTES * self.held().count() as u64))
    }

    /// Each tile has its own worth, so that a level can be had in part.
    fn offer(&mut self, asked: &Asked<'_>, offer: &mut Offer<'_>) {
        self.chosen.clear();
        let mut offered = BTreeMap::new();
        for tile in self.tiles_down_to(MipLevel::FINEST).skip(1).take_while(|_| self.is_published()) {
            let is_held = self.resident.contains_key(&tile) || self.uploads.contains_key(&tile);
            let coarser = MipLevel::new(self.level_of(tile).get() + 1);
            let [visible, lead] =
                [asked.want.visible, asked.want.lead].map(|it| f64::from(it.gain(coarser)) / f64::from(tile));
            let worth = match () {
                () if visible > 0.0 => Worth::Visible(visible),
                () if lead > 0.0 => Worth::Lead(lead),
                () if is_held => Worth::Spare { last_wanted: Duration::ZERO },
                () => continue,
            };
            let follows = offered.get(&parent(tile)).copied();
            if !self.failed.contains(&tile) && (follows.is_some() || parent(tile) == TAIL) {
                offered.insert(
                    tile,
                    offer.add(Unit { name: tile, follows, bytes: TILE, overlap: Bytes::ZERO, is_held, worth }),
                );
            }
        }
    }

    fn level_of(&self, unit: u32) -> MipLevel {
        MipLevel::new(self.scale.tail.get() - depth(unit))
    }

    fn choose(&mut self, unit: u32, _: Duration) {
        assert!(parent(unit) == TAIL || self.chosen.contains(&parent(unit)), "a tile was chosen before its parent");
        self.chosen.insert(unit);
    }

    fn has_excess(&self) -> bool {
        self.held().any(|tile| !self.chosen.contains(&tile))
    }

    fn trim(&mut self, effects: &mut Effects<'_>) -> Result<(), Bytes> {
        let chosen = self.chosen.clone();
        self.drop_unless(|tile| tile == TAIL || chosen.contains(&tile), effects);
        Ok(())
    }

    fn growth(&self, unit: u32) -> Option<Bytes> {
        (!self.resident.contains_key(&unit) && !self.uploads.contains_key(&unit)).then_some(TILE)
    }

    fn grow(&mut self, unit: u32, charge: Charge, effects: &mut Effects<'_>) {
        self.start(unit, charge, Some(Duration::ZERO), effects);
    }

    fn stop_growing(&mut self, effects: &mut Effects<'_>) {
        self.cancel_uploads(effects);
    }

    fn evict(&mut self, effects: &mut Effects<'_>) {
        self.drop_unless(|tile| tile == TAIL, effects);
    }
}
