//! Which tiles a texture has, and how frames come to see them.
//!
//! A table never changes: each set of tiles gets a new one. A pool never changes its size either. Its successor is filled from
//! the source, since GL cannot copy between them, and frames keep the old one until the new has caught up.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::pool::Pool;
use super::sizes::TileShape;
use crate::budget::{Charge, Domain};
use crate::coverage::Shortfall;
use crate::lifetime::VersionId;
use crate::planner::{HELD_BONUS, Offer, Unit, Worth};
use crate::protocol::Contents;
use crate::storage::chain::USUAL_CONTRAST;
use crate::storage::{Asked, Effects};
use crate::tiling::{self, Tile, Tiling};
use crate::units::Bytes;

/// No more tiles are on their way at once, and half as many when the next is only lead. New demand then waits behind little.
const MOST_LOADING: usize = 64;
/// A pool grows by at least this factor, since its tiles are loaded again.
const LEAST_GROWTH: f32 = 1.4;

/// A tile that is wanted.
struct Candidate {
    tile: Tile,
    is_visible: bool,
    gain: f32,
}

struct Table {
    version: VersionId,
    pool: VersionId,
    /// Of that pool.
    size: usize,
    tiles: FxHashMap<Tile, VersionId>,
}

/// What the last plan has been told.
#[derive(Default)]
struct Plan {
    number: u64,
    now: Duration,
    keeps_spare: bool,
    headroom: Bytes,
    /// The worthiest first.
    candidates: Vec<Candidate>,
    /// The size of pool that it has chosen.
    size: Option<usize>,
    /// The pool must give way to another, which has no room yet.
    is_stuck: bool,
}

pub struct Tiles {
    shape: TileShape,
    weight: f32,
    plan: Plan,
    last_wanted: Duration,
    pool: Option<Pool>,
    /// The one that new frames see, whose pool may be an older one, and the one that is being uploaded.
    shown: Option<Table>,
    next: Option<Table>,
    /// The pool has other tiles than the newest table.
    is_outdated: bool,
    /// There is more to do than has been started.
    has_work: bool,
    /// Tiles that have been given up, and that a table may still have.
    dropped: Vec<VersionId>,
    /// These are not tried again, and after a failure of the pool or a table nothing is.
    failed: FxHashSet<Tile>,
    is_broken: bool,
}

impl Tiles {
    pub(super) fn new(shape: TileShape, weight: f32) -> Self {
        Self {
            shape,
            weight,
            plan: Plan::default(),
            last_wanted: Duration::ZERO,
            pool: None,
            shown: None,
            next: None,
            is_outdated: false,
            has_work: false,
            dropped: Vec::new(),
            failed: FxHashSet::default(),
            is_broken: false,
        }
    }

    #[cfg(feature = "replay")]
    pub(crate) fn shape(&self) -> &TileShape {
        &self.shape
    }

    pub(crate) fn tiling(&self) -> &Tiling {
        &self.shape.tiling
    }

    /// Allows no level that is larger. Returns whether that is news.
    pub(crate) fn set_largest_side(&mut self, side: u32) -> bool {
        let tiling = &mut self.shape.tiling;
        let finest = tiling::level_within(tiling.size, side).min(tiling.base);
        std::mem::replace(&mut tiling.finest, finest) != finest
    }

    /// The one that new frames see.
    pub(crate) fn table(&self) -> Option<VersionId> {
        self.shown.as_ref().map(|table| table.version)
    }

    /// The finest level that new frames have where a tile is.
    pub(crate) fn finest_at(&self, tile: Tile) -> Option<u32> {
        let shown = &self.shown.as_ref()?.tiles;
        self.tiling().ancestry(tile).find(|tile| shown.contains_key(tile)).map(|tile| tile.level)
    }

    /// The finest level that new frames have all of.
    pub(crate) fn finest_whole(&self) -> Option<u32> {
        let mut counts = [0; u32::BITS as usize];
        for tile in self.shown.as_ref()?.tiles.keys() {
            counts[tile.level as usize] += 1;
        }
        (0..self.tiling().base).find(|&level| counts[level as usize] == self.tiling().tiles_in_level(level))
    }

    /// What the tiles that are visible take in a pool.
    pub(crate) fn visible_bytes(&self) -> Bytes {
        let largest = self.shape.sizes[self.shape.sizes.len() - 1];
        let count = self.plan.candidates.partition_point(|it| it.is_visible) as u64;
        Bytes::new(count * (largest.pool.get() / u64::from(largest.slots)))
    }

    /// Why new frames lack a tile, or with `None` some of a level.
    pub(crate) fn shortfall(&self, tile: Option<Tile>) -> Shortfall {
        let left_out = &self.plan.candidates[self.slots(self.plan.size).min(self.plan.candidates.len())..];
        match tile {
            _ if self.is_broken => Shortfall::Failed,
            Some(tile) if self.failed.contains(&tile) => Shortfall::Failed,
            Some(tile) if self.pool.as_ref().is_some_and(|pool| pool.filled.contains_key(&tile)) => Shortfall::Upload,
            Some(tile) if left_out.iter().take_while(|it| it.is_visible).any(|it| it.tile == tile) => Shortfall::Budget,
            Some(_) if !self.is_busy() && !left_out.is_empty() => Shortfall::Budget,
            None if !self.is_busy() && !self.failed.is_empty() => Shortfall::Failed,
            None if !self.is_busy() => Shortfall::Budget,
            _ => Shortfall::Reading,
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.next.is_some() || self.pool.as_ref().is_some_and(|it| !it.exists || it.loading() > 0 || self.has_work)
    }

    fn slots(&self, size: Option<usize>) -> usize {
        size.map_or(0, |size| self.shape.sizes[size].slots as usize)
    }

    fn size(&self) -> Option<usize> {
        self.pool.as_ref().map(|pool| pool.size)
    }

    /// The table of a pool that is being replaced.
    fn old_table(&self) -> Option<&Table> {
        self.shown.as_ref().filter(|table| self.pool.as_ref().is_none_or(|pool| pool.version != table.pool))
    }

    fn is_changing_pools(&self) -> bool {
        self.old_table().is_some() || self.pool.as_ref().is_some_and(|pool| !pool.exists)
    }

    pub(super) fn shown_bytes(&self) -> Bytes {
        self.shown.as_ref().map_or(Bytes::ZERO, |table| self.shape.sizes[table.size].bytes())
    }

    /// All that it is charged.
    pub(super) fn bytes(&self) -> Bytes {
        let sizes = &self.shape.sizes;
        let pools = self.size().into_iter().chain(self.old_table().map(|table| table.size));
        let tables = self.shown.iter().chain(&self.next).map(|table| sizes[table.size].table);
        pools.map(|size| sizes[size].pool).chain(tables).sum()
    }

    fn rank(&mut self, asked: &Asked<'_>) {
        let claims = asked.tiles.into_iter().flatten();
        let can_have =
            |tile: &Tile| !self.is_broken && tile.level >= self.shape.tiling.finest && !self.failed.contains(tile);
        let mut candidates = std::mem::take(&mut self.plan.candidates);
        candidates.clear();
        candidates.extend(claims.filter(|(tile, _)| can_have(tile)).map(|(&tile, claim)| {
            let is_visible = claim.visible > 0.0;
            Candidate { tile, is_visible, gain: if is_visible { claim.visible } else { claim.lead } }
        }));
        candidates.sort_by_cached_key(|it| {
            let is_held = self.pool.as_ref().is_some_and(|pool| pool.holds(it.tile));
            let gain = it.gain * if is_held { HELD_BONUS as f32 } else { 1.0 };
            std::cmp::Reverse((it.is_visible, gain.to_bits(), it.tile))
        });
        let &Asked { now, keeps_spare, headroom, .. } = asked;
        self.plan = Plan { number: self.plan.number + 1, now, keeps_spare, headroom, candidates, ..Plan::default() };
    }

    /// A unit is the step from one size of pool to a larger, and is worth the tiles that it has room for.
    pub(super) fn offer(&mut self, asked: &Asked<'_>, offer: &mut Offer<'_>, first_name: u32) {
        self.rank(asked);
        let held = self.size();
        let shape = &self.shape;
        let unit = |from: Option<usize>, to: usize, follows, worth| Unit {
            name: first_name + to as u32,
            follows,
            bytes: shape.sizes[to].bytes() - from.map_or(Bytes::ZERO, |from| shape.sizes[from].bytes()),
            overlap: shape.overlap(to),
            is_held: Some(to) <= held,
            worth,
        };
        let wanted = &self.plan.candidates;
        if wanted.is_empty() {
            if let Some(size) = held.filter(|_| asked.keeps_spare && shape.tiling.tile_count() > 0) {
                offer.add(unit(None, size, None, Worth::Spare { last_wanted: self.last_wanted }));
            }
            return;
        }
        self.last_wanted = asked.now;
        let largest = match held.filter(|_| self.slots(held) >= wanted.len()) {
            Some(size) if asked.keeps_spare => size.min(shape.size_for(usize::MAX)),
            Some(size) => size.min(shape.size_for(wanted.len())),
            None => shape.ample_size(wanted.len(), [asked.want.visible.area, asked.pixels], asked.room),
        };
        let weight = f64::from(self.weight) * asked.importance.weight() * USUAL_CONTRAST;
        let is_step = |&size: &usize| {
            Some(size) <= held
                || size == largest
                || self.slots(Some(size)) as f32 >= LEAST_GROWTH * self.slots(held) as f32
        };
        let mut from = None;
        let mut follows = None;
        for to in (0..=largest).filter(is_step) {
            let [start, end] = [from, Some(to)].map(|size| self.slots(size).min(wanted.len()));
            let tiles = &wanted[start..end];
            let gain = |is_visible| {
                tiles.iter().filter(|it| it.is_visible == is_visible).map(|it| f64::from(it.gain)).sum::<f64>()
            };
            let worth = match tiles.first() {
                Some(first) if first.is_visible => Worth::Visible(weight * gain(true)),
                Some(_) => Worth::Lead(weight * gain(false)),
                // To give empty slots up would load every tile again, so spare detail goes first.
                None if Some(to) <= held => Worth::Lead(0.0),
                None => Worth::Spare { last_wanted: asked.now },
            };
            follows = Some(offer.add(unit(from, to, follows, worth)));
            from = Some(to);
        }
    }

    pub(super) fn choose(&mut self, size: usize) {
        self.plan.size = Some(size);
    }

    pub(super) fn has_other_size(&self) -> bool {
        self.size().is_some() && self.size() != self.plan.size
    }

    /// Replaces the pool by a smaller one: if the plan has chosen that, or a larger one that cannot be made beside it. Fails with
    /// the bytes for which there is no room yet.
    pub(super) fn make_way(&mut self, effects: &mut Effects<'_>) -> Result<(), Bytes> {
        let Some(held) = self.size().filter(|_| self.has_other_size()) else { return Ok(()) };
        let chosen = match self.plan.size {
            Some(chosen) if chosen > held && self.is_changing_pools() => return Ok(()),
            Some(chosen) if !self.is_changing_pools() => chosen,
            _ => {
                self.clear(effects);
                return Ok(());
            }
        };
        let sizes = &self.shape.sizes;
        let largest = match self.shape.bridge(chosen) {
            _ if chosen < held => chosen,
            Some(bridge)
                if bridge < held && effects.room(Domain::Textures) - self.plan.headroom < sizes[chosen].bytes() =>
            {
                bridge
            }
            _ => return Ok(()),
        };
        let least = self.shape.bridge(held).unwrap_or(0).min(largest);
        let reserve = |size: usize| Some((size, effects.reserve_to_shrink(Domain::Textures, sizes[size].bytes())?));
        let Some((size, charge)) = (least..=largest).rev().find_map(reserve) else {
            self.plan.is_stuck = true;
            return Err(sizes[least].bytes());
        };
        self.replace_pool(size, charge, effects);
        Ok(())
    }

    pub(super) fn growth(&self) -> Option<Bytes> {
        let size = self.plan.size.filter(|&size| Some(size) > self.size() && !self.is_changing_pools())?;
        Some(self.shape.sizes[size].bytes())
    }

    pub(super) fn grow(&mut self, charge: Charge, effects: &mut Effects<'_>) {
        self.replace_pool(self.plan.size.expect("it has a growth"), charge, effects);
    }

    /// `charge` has shown that there is room for a table too.
    fn replace_pool(&mut self, size: usize, mut charge: Charge, effects: &mut Effects<'_>) {
        self.drop_pool(effects);
        charge.shrink_to(self.shape.sizes[size].pool);
        self.pool = Some(Pool::create(size, self.shape.sizes[size].slots, charge, effects));
        self.is_outdated = self.shown.is_some();
    }

    /// What frames see of it stays.
    fn drop_pool(&mut self, effects: &mut Effects<'_>) {
        self.cancel_uploads(effects);
        let Some(pool) = self.pool.take() else { return };
        self.dropped.extend(pool.filled.values().map(|slot| slot.version));
        if self.shown.as_ref().is_none_or(|table| table.pool != pool.version) {
            effects.retire(pool.version);
        }
        self.retire_dropped(effects);
    }

    fn retire_dropped(&mut self, effects: &mut Effects<'_>) {
        if self.dropped.is_empty() {
            return;
        }
        let tables = self.shown.iter().chain(&self.next);
        let in_use: FxHashSet<_> = tables.flat_map(|table| table.tiles.values().copied()).collect();
        for version in self.dropped.extract_if(.., |version| !in_use.contains(version)) {
            effects.retire(version);
        }
    }

    pub(super) fn cancel_uploads(&mut self, effects: &mut Effects<'_>) {
        self.has_work = false;
        if let Some(table) = self.next.take() {
            effects.cancel(table.version);
            self.is_outdated = true;
        }
        if let Some(pool) = self.pool.take_if(|pool| !pool.exists) {
            effects.cancel(pool.version);
        }
        if let Some(pool) = &mut self.pool {
            pool.cancel_before(u64::MAX, effects);
        }
    }

    /// Gives everything up, which needs neither I/O nor memory.
    pub(super) fn clear(&mut self, effects: &mut Effects<'_>) {
        self.drop_pool(effects);
        self.show(None, effects);
        self.is_outdated = false;
    }

    fn show(&mut self, table: Option<Table>, effects: &mut Effects<'_>) {
        let old_pool = self.old_table().map(|table| table.pool);
        if let Some(table) = &table {
            effects.make_resident(table.version);
            effects.show(table.version);
            effects.show(table.pool);
        }
        let old_table = std::mem::replace(&mut self.shown, table).map(|table| table.version);
        for version in old_table.into_iter().chain(old_pool) {
            effects.retire(version);
        }
        self.retire_dropped(effects);
    }

    /// Starts the uploads that bring the pool and its table to what the plan wants. Returns whether that was all, and fails with the
    /// bytes of a table for which there is no room yet.
    pub(crate) fn fill(&mut self, effects: &mut Effects<'_>) -> Result<bool, Bytes> {
        let slots = self.slots(self.size());
        let Plan { number, now, keeps_spare, is_stuck, .. } = self.plan;
        let Some(pool) = self.pool.as_mut().filter(|pool| pool.exists && !is_stuck) else { return Ok(true) };
        let chosen = &self.plan.candidates[..slots.min(self.plan.candidates.len())];
        for candidate in chosen {
            pool.note_use(candidate.tile, number);
        }
        pool.cancel_before(number, effects);
        // A quarter stays free, so that a new tile need not wait for a fence.
        let room_for_spare = if keeps_spare { (slots - slots / 4).saturating_sub(chosen.len()) } else { 0 };
        let dropped = [pool.keep_from(self.shape.tiling.finest), pool.keep_spare(number, room_for_spare)].concat();
        self.is_outdated |= !dropped.is_empty();
        self.dropped.extend(dropped);
        self.has_work = true;
        let has_its_table = self.start_table(effects)?;

        let pool = self.pool.as_mut().expect("it has one");
        pool.reclaim(effects);
        let has_all = self.plan.candidates.iter().take(slots).all(|it| {
            let most = if it.is_visible { MOST_LOADING } else { MOST_LOADING / 2 };
            pool.holds(it.tile)
                || (pool.loading() < most && effects.may_upload() && pool.load(it.tile, (number, now), effects))
        });
        self.has_work = !(has_all && has_its_table);
        Ok(!self.has_work)
    }

    /// Returns whether the newest table has the pool's tiles.
    fn start_table(&mut self, effects: &mut Effects<'_>) -> Result<bool, Bytes> {
        let Some(pool) = self.pool.as_ref().filter(|_| self.is_outdated) else { return Ok(true) };
        let size = self.shape.sizes[pool.size];
        let mut chosen = self.plan.candidates.iter().take(size.slots as usize).map(|it| it.tile);
        let lags = |old: &Table| chosen.any(|tile| old.tiles.contains_key(&tile) && !pool.filled.contains_key(&tile));
        if self.next.is_some() || self.old_table().is_some_and(lags) {
            return Ok(false);
        }
        let charge = effects.reserve_to_shrink(Domain::Textures, size.table).ok_or(size.table)?;
        let entries = pool.filled.iter().map(|(&tile, slot)| (tile, slot.number)).collect();
        self.next = Some(Table {
            version: effects.upload(
                Some(charge),
                Contents::Table { pool: pool.version, slots: size.slots, entries },
                None,
            ),
            pool: pool.version,
            size: pool.size,
            tiles: pool.filled.iter().map(|(&tile, slot)| (tile, slot.version)).collect(),
        });
        self.is_outdated = false;
        Ok(true)
    }

    /// Returns whether the version is one of its own.
    pub(super) fn uploaded(&mut self, version: VersionId, effects: &mut Effects<'_>) -> bool {
        let Some(pool) = &mut self.pool else { return false };
        if pool.version == version {
            pool.exists = true;
            effects.make_resident(version);
        } else if pool.end_upload(version, true, effects).is_some() {
            self.is_outdated = true;
        } else if let Some(table) = self.next.take_if(|table| table.version == version) {
            self.show(Some(table), effects);
            return true;
        } else {
            return false;
        }
        self.has_work = true;
        true
    }

    /// Returns whether the version is one of its own. A failure that `lasts` is not tried again.
    pub(super) fn upload_failed(&mut self, version: VersionId, lasts: bool, effects: &mut Effects<'_>) -> bool {
        if let Some(tile) = self.pool.as_mut().and_then(|pool| pool.end_upload(version, false, effects)) {
            self.failed.extend(lasts.then_some(tile));
            return true;
        }
        let is_pool = self.pool.take_if(|pool| pool.version == version).is_some();
        if !is_pool && self.next.take_if(|table| table.version == version).is_none() {
            return false;
        }
        effects.retire(version);
        self.clear(effects);
        self.is_broken |= lasts;
        true
    }

    pub(super) fn retry(&mut self) {
        self.failed.clear();
        self.is_broken = false;
    }
}
