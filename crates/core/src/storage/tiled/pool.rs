//! The slots of one pool.
//!
//! Each tile in a slot is a version without a charge. So the slot is free again just when a texture could be destroyed: after the
//! last frame that saw the tile, and a fence.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::budget::Charge;
use crate::lifetime::VersionId;
use crate::protocol::Contents;
use crate::storage::Effects;
use crate::tiling::Tile;

pub(super) struct Slot {
    pub number: u32,
    pub version: VersionId,
    /// The number of the last plan that had a use for its tile.
    pub last_used: u64,
}

pub(super) struct Pool {
    pub version: VersionId,
    /// Its place among the shape's sizes.
    pub size: usize,
    /// Its texture has been made.
    pub exists: bool,
    /// Those that have their tile, and those that are being given it.
    pub filled: FxHashMap<Tile, Slot>,
    loading: FxHashMap<Tile, Slot>,
    uploads: BTreeMap<VersionId, Tile>,
    free: Vec<u32>,
    /// Each is free once its version has been destroyed.
    vacated: Vec<Slot>,
}

impl Pool {
    pub fn create(size: usize, slots: u32, charge: Charge, effects: &mut Effects<'_>) -> Self {
        Self {
            version: effects.upload(Some(charge), Contents::Pool { slots }, None),
            size,
            exists: false,
            filled: FxHashMap::default(),
            loading: FxHashMap::default(),
            uploads: BTreeMap::new(),
            free: (0..slots).rev().collect(),
            vacated: Vec::new(),
        }
    }

    pub fn holds(&self, tile: Tile) -> bool {
        self.filled.contains_key(&tile) || self.loading.contains_key(&tile)
    }

    pub fn loading(&self) -> usize {
        self.loading.len()
    }

    pub fn note_use(&mut self, tile: Tile, plan: u64) {
        if let Some(slot) = self.filled.get_mut(&tile).or_else(|| self.loading.get_mut(&tile)) {
            slot.last_used = plan;
        }
    }

    pub fn reclaim(&mut self, effects: &Effects<'_>) {
        let unused = self.vacated.extract_if(.., |slot| effects.is_destroyed(slot.version));
        self.free.extend(unused.map(|slot| slot.number));
    }

    /// Returns whether a slot was free.
    pub fn load(&mut self, tile: Tile, (plan, now): (u64, Duration), effects: &mut Effects<'_>) -> bool {
        let Some(number) = self.free.pop() else { return false };
        let version = effects.upload_into(self.version, Contents::Tile { tile, pool: self.version, slot: number }, now);
        self.loading.insert(tile, Slot { number, version, last_used: plan });
        self.uploads.insert(version, tile);
        true
    }

    /// Returns the tile, if the upload was of one.
    pub fn end_upload(&mut self, version: VersionId, has_worked: bool, effects: &mut Effects<'_>) -> Option<Tile> {
        let tile = self.uploads.remove(&version)?;
        let slot = self.loading.remove(&tile).expect("it has an upload");
        if has_worked {
            effects.show(version);
            self.filled.insert(tile, slot);
        } else {
            effects.retire(version);
            self.vacated.push(slot);
        }
        Some(tile)
    }

    /// Cancels the uploads that no plan since this one has had a use for.
    pub fn cancel_before(&mut self, plan: u64, effects: &mut Effects<'_>) {
        for (_, slot) in self.loading.extract_if(|_, slot| slot.last_used < plan) {
            effects.cancel(slot.version);
            self.uploads.remove(&slot.version);
            self.vacated.push(slot);
        }
    }

    /// Gives up the tiles of the levels before `finest`, and returns their versions as [`Self::keep_spare`] does.
    pub fn keep_from(&mut self, finest: u32) -> Vec<VersionId> {
        let mut slots: Vec<_> = self.filled.extract_if(|tile, _| tile.level < finest).map(|(_, slot)| slot).collect();
        slots.sort_unstable_by_key(|slot| slot.number);
        slots.into_iter().map(|slot| self.vacated.push_mut(slot).version).collect()
    }

    /// Of the tiles that `plan` has no use for, keeps the `most` that were used last. Returns the versions of the others, which
    /// the caller retires once no table has them.
    pub fn keep_spare(&mut self, plan: u64, most: usize) -> Vec<VersionId> {
        let spare = self.filled.iter().filter(|(_, slot)| slot.last_used < plan);
        let mut spare: Vec<_> = spare.map(|(&tile, slot)| (slot.last_used, tile)).collect();
        if spare.len() <= most {
            return Vec::new();
        }
        // Of two that are as old, the finer goes first.
        spare.sort_unstable();
        spare.truncate(spare.len() - most);
        let slots = spare.iter().filter_map(|(_, tile)| self.filled.remove(tile));
        slots.map(|slot| self.vacated.push_mut(slot).version).collect()
    }
}
