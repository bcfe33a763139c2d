//! A mip chain, or a mesh's chain of levels of detail.
//!
//! It has a tail, and at most one version with more detail. Changing the detail makes a new version, which copies the
//! levels that it shares with the old. A unit is the step from one top level to the next finer, and is named by that.

use std::time::Duration;

use super::{Asked, ChainShape, Detail, Effects, Storage, Streamed};
use crate::budget::{Charge, Domain};
use crate::demand::LevelScale;
use crate::error::Error;
use crate::lifetime::VersionId;
use crate::planner::{Offer, Unit, Worth};
use crate::protocol::Contents;
use crate::units::{Bytes, MipLevel};

/// What a level is taken to have if it has not been measured.
pub(super) const USUAL_CONTRAST: f64 = 0.02;
/// Added to a measure, which sees only some rows.
const LEAST_CONTRAST: f64 = 0.001;

/// A version, and the level that it starts at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Version {
    id: VersionId,
    top: MipLevel,
}

pub(crate) struct ChainStorage {
    shape: ChainShape,
    scale: LevelScale,
    /// Kept beside the detail, so that falling back costs nothing. A chain that is only ever held whole has none.
    tail: Option<Version>,
    /// Finer than the tail, and with a copy of it.
    detail: Option<Version>,
    upload: Option<Version>,
    /// Levels finer than this failed to load, and are not tried again.
    finest_readable: MipLevel,
    /// The finest level that has ever been resident.
    finest_seen: MipLevel,
    /// The finest that the plan has chosen.
    target: MipLevel,
    /// Since when the target has been finer than what is resident or on its way.
    behind_since: Option<Duration>,
    /// The finest that was wanted in the last plan, and when each was last.
    wanted: Option<MipLevel>,
    last_wanted: [Duration; MipLevel::COUNT],
    /// Finest first, as far as that is known.
    contrasts: Box<[f32]>,
}

impl ChainStorage {
    pub fn new(shape: ChainShape) -> Self {
        Self {
            scale: shape.scale(),
            tail: None,
            detail: None,
            upload: None,
            finest_readable: MipLevel::FINEST,
            finest_seen: MipLevel::COARSEST,
            target: shape.tail,
            behind_since: None,
            wanted: None,
            last_wanted: Default::default(),
            contrasts: Box::default(),
            shape,
        }
    }

    #[cfg(feature = "replay")]
    pub fn shape(&self) -> &ChainShape {
        &self.shape
    }

    #[cfg(feature = "replay")]
    pub fn contrasts(&self) -> &[f32] {
        &self.contrasts
    }

    /// The version that new frames see.
    fn published(&self) -> Option<Version> {
        self.detail.or(self.tail)
    }

    /// The top that it will have when the upload in progress is done.
    fn heading_for(&self) -> Option<MipLevel> {
        self.upload.or(self.published()).map(|version| version.top)
    }

    /// The top of the version that it lacks and must have, if any.
    fn missing_top(&self, whole: bool) -> Option<MipLevel> {
        // One that cannot be had whole is streamed as far as it can be read.
        let finest = self.scale.finest;
        if whole && !finest.finer_than(self.finest_readable) {
            return [self.detail, self.tail].into_iter().flatten().all(|it| it.top != finest).then_some(finest);
        }
        let can_copy = self.shape.copies && self.detail.is_some();
        let can_read = !self.shape.tail.finer_than(self.finest_readable);
        (self.tail.is_none() && (can_copy || can_read)).then_some(self.shape.tail)
    }

    /// Whether the budget decides its detail.
    fn is_elastic(&self, whole: bool) -> bool {
        self.tail.is_some() && !(whole && self.heading_for() == Some(self.scale.finest))
    }

    /// The charge for having `top`, beyond that for the tail.
    fn detail_charge(&self, top: MipLevel) -> Bytes {
        if top.finer_than(self.shape.tail) { self.shape.charge(top) } else { Bytes::ZERO }
    }

    /// The top of an upload that adds detail.
    fn growing_to(&self) -> Option<MipLevel> {
        let resident = self.published()?.top;
        self.upload.map(|version| version.top).filter(|top| top.finer_than(resident))
    }

    /// Starts a version from `top` on, which takes what it can from the published one.
    fn start(&mut self, top: MipLevel, charge: Charge, needed_since: Option<Duration>, effects: &mut Effects<'_>) {
        let source = self.published().filter(|_| self.shape.copies);
        let upload = top.get()..source.map_or(self.shape.levels(), |source| source.top.max(top).get());
        if needed_since.is_some() {
            let end = if self.domain() == Domain::Geometry { upload.start + 1 } else { upload.end };
            effects.memory.refetches += u64::from(end.saturating_sub(upload.start.max(self.finest_seen.get())));
        }
        let contents = Contents::Levels { upload, copy_from: source.map(|source| source.id) };
        self.upload = Some(Version { id: effects.upload(Some(charge), contents, needed_since), top });
        self.behind_since = None;
    }

    /// What the step from `from` to `to` is worth, if it is resident or wanted.
    fn worth(&self, [from, to]: [MipLevel; 2], is_held: bool, asked: &Asked<'_>) -> Option<Worth> {
        let contrast = self.contrasts.get(to.index()).map_or(USUAL_CONTRAST, |&it| f64::from(it) + LEAST_CONTRAST);
        let weight = f64::from(self.shape.weight) * asked.importance.weight() * contrast;
        let least = asked.importance.footprint().map(|footprint| self.scale.level_for(footprint));
        // A held level counts as visible a little beyond where it is asked for: that is the hysteresis.
        let visible = asked.want.visible.gain(from).max(if is_held { asked.want.near.gain(from) } else { 0.0 });
        let lead = asked.want.lead.gain(from);
        if least.is_some_and(|least| least.finer_than(from)) {
            Some(Worth::Minimum(weight))
        } else if visible > 0.0 {
            Some(Worth::Visible(weight * f64::from(visible)))
        } else if lead > 0.0 {
            Some(Worth::Lead(weight * f64::from(lead)))
        } else {
            (is_held && asked.keeps_spare).then(|| Worth::Spare { last_wanted: self.last_wanted[from.index() - 1] })
        }
    }
}

impl Storage for ChainStorage {
    fn domain(&self) -> Domain {
        self.scale.domain()
    }

    fn resident_bytes(&self) -> Bytes {
        self.tail.iter().chain(&self.detail).map(|version| self.shape.charge(version.top)).sum()
    }

    fn is_published(&self) -> bool {
        self.published().is_some()
    }

    fn is_uploading(&self) -> bool {
        self.upload.is_some()
    }

    fn sizes(&self, whole: bool) -> [Bytes; 2] {
        [if whole { self.scale.finest } else { self.shape.tail }, self.scale.finest].map(|top| self.shape.charge(top))
    }

    fn missing(&self, whole: bool) -> Option<Bytes> {
        self.missing_top(whole).map(|top| self.shape.charge(top))
    }

    fn is_awaited(&self, whole: bool) -> bool {
        let falls_short = |version: Version| whole && self.scale.finest.finer_than(version.top);
        self.missing_top(whole).is_some() && self.published().is_none_or(falls_short)
    }

    fn start_missing(&mut self, whole: bool, charge: Charge, effects: &mut Effects<'_>) {
        self.start(self.missing_top(whole).expect("something is missing"), charge, None, effects);
    }

    fn uploaded(&mut self, _: VersionId, effects: &mut Effects<'_>) {
        let version = self.upload.take().expect("it has one upload");
        let before = self.published();
        let place = if version.top == self.shape.tail { &mut self.tail } else { &mut self.detail };
        let replaced = place.replace(version);
        self.finest_seen = self.finest_seen.min(version.top);
        effects.make_resident(version.id);
        if self.published() != before {
            effects.publish(version.id);
        }
        if let Some(old) = replaced {
            effects.retire(old.id);
        }
    }

    fn upload_failed(&mut self, _: VersionId, error: Option<&Error>, effects: &mut Effects<'_>) {
        let version = self.upload.take().expect("it has one upload");
        effects.retire(version.id);
        let Some(error) = error else { return };
        // Which level was at fault is unknown, so the next try leaves out only the finest.
        self.finest_readable = self.finest_readable.max(MipLevel::new(version.top.get() + 1));
        // Coarser levels would fare no better while the source is at fault.
        if error.transient().is_some_and(|it| it.fault.is_likely_to_pass()) {
            let none = MipLevel::new(self.shape.tail.get() + 1);
            self.finest_readable = self.finest_readable.max(self.published().map_or(none, |shown| shown.top));
        }
        if version.top == self.shape.tail {
            self.shape.copies = false;
        }
    }

    fn retry(&mut self) {
        self.finest_readable = MipLevel::FINEST;
    }

    fn cancel_uploads(&mut self, effects: &mut Effects<'_>) {
        if let Some(version) = self.upload.take() {
            effects.cancel(version.id);
        }
    }

    fn republish(&self, effects: &mut Effects<'_>) {
        if let Some(version) = self.published() {
            effects.publish(version.id);
        }
    }

    fn retire(&mut self, effects: &mut Effects<'_>) {
        for version in self.tail.take().into_iter().chain(self.detail.take()) {
            effects.retire(version.id);
        }
    }

    fn streamed(&self) -> Option<&dyn Streamed> {
        Some(self)
    }

    fn streamed_mut(&mut self) -> Option<&mut dyn Streamed> {
        Some(self)
    }
}

impl Streamed for ChainStorage {
    fn scale(&self) -> &LevelScale {
        &self.scale
    }

    fn detail(&self) -> Detail {
        Detail { resident: self.published().map(|it| it.top), allowed: self.target, readable: self.finest_readable }
    }

    fn fit(&self, level: MipLevel) -> (MipLevel, Bytes) {
        let top = self.shape.top_for(level.max(self.scale.finest));
        (top, self.shape.charge(top))
    }

    fn optional_bytes(&self, whole: bool) -> Option<Bytes> {
        let versions = self.detail.into_iter().chain(self.upload);
        self.is_elastic(whole).then(|| versions.map(|version| self.shape.charge(version.top)).sum())
    }

    fn offer(&mut self, asked: &Asked<'_>, offer: &mut Offer<'_>) {
        if let Some(level) = std::mem::replace(&mut self.wanted, asked.want.finest()) {
            self.last_wanted[level.index()..].fill(asked.now);
        }
        let held = self.heading_for().unwrap_or(self.shape.tail);
        if !self.target.finer_than(held) || self.wanted.is_none() {
            self.behind_since = None;
        }
        if !self.is_elastic(asked.whole) {
            self.target = MipLevel::FINEST;
            return;
        }
        self.target = self.shape.tail;
        let mut from = self.shape.tail;
        let mut follows = None;
        for to in self.shape.tops_above(from) {
            let is_held = !to.finer_than(held);
            let can_have = (is_held || !to.finer_than(self.finest_readable)) && !to.finer_than(self.scale.finest);
            let Some(worth) = self.worth([from, to], is_held, asked).filter(|_| can_have) else { break };
            let overlap = self.detail_charge(from);
            let bytes = self.detail_charge(to) - overlap;
            follows = Some(offer.add(Unit { name: to.get(), follows, bytes, overlap, is_held, worth }));
            from = to;
        }
    }

    fn level_of(&self, unit: u32) -> MipLevel {
        MipLevel::new(unit)
    }

    fn choose(&mut self, unit: u32, now: Duration) {
        self.target = MipLevel::new(unit);
        if self.heading_for().is_some_and(|top| self.target.finer_than(top)) {
            self.behind_since.get_or_insert(now);
        }
    }

    fn has_excess(&self) -> bool {
        self.detail.into_iter().chain(self.upload).any(|version| version.top.finer_than(self.target))
    }

    fn trim(&mut self, effects: &mut Effects<'_>) -> Result<(), Bytes> {
        if self.growing_to().is_some_and(|top| top.finer_than(self.target)) {
            self.cancel_uploads(effects);
        }
        if self.detail.is_none_or(|version| !version.top.finer_than(self.target)) {
            return Ok(());
        }
        let bytes = self.detail_charge(self.target);
        if bytes == Bytes::ZERO {
            self.evict(effects);
        } else if self.upload.is_none() {
            let charge = effects.reserve_to_shrink(self.domain(), bytes).ok_or(bytes)?;
            self.start(self.target, charge, None, effects);
        }
        Ok(())
    }

    /// One version brings all the units that were chosen.
    fn growth(&self, unit: u32) -> Option<Bytes> {
        let level = MipLevel::new(unit);
        let lacks = self.published().is_some_and(|version| level.finer_than(version.top));
        let can_start = self.upload.is_none() && !level.finer_than(self.finest_readable);
        (lacks && can_start).then(|| self.shape.charge(self.target))
    }

    fn grow(&mut self, _: u32, charge: Charge, effects: &mut Effects<'_>) {
        self.start(self.target, charge, self.behind_since, effects);
    }

    fn stop_growing(&mut self, effects: &mut Effects<'_>) {
        if self.growing_to().is_some() {
            self.cancel_uploads(effects);
        }
    }

    fn evict(&mut self, effects: &mut Effects<'_>) {
        self.cancel_uploads(effects);
        if let Some(tail) = self.tail
            && let Some(detail) = self.detail.take()
        {
            effects.publish(tail.id);
            effects.retire(detail.id);
        }
    }

    fn set_finest(&mut self, level: MipLevel) -> bool {
        let allowed = self.shape.tops_above(self.shape.tail).take_while(|top| !top.finer_than(level));
        let finest = allowed.last().unwrap_or(self.shape.tail);
        std::mem::replace(&mut self.scale.finest, finest) != finest
    }

    fn set_contrasts(&mut self, contrasts: Box<[f32]>) {
        if self.contrasts.is_empty() {
            self.contrasts = contrasts;
        }
    }
}
