//! What is resident against what is demanded.

use std::fmt;

use crate::budget::Domain;
use crate::demand::{Audience, Need, Scene, Spot, VisibleSurface, Wanted};
use crate::error::ErrorKind;
use crate::identity::EntryId;
use crate::protocol::Progress;
use crate::registry::{Entry, Registry};
use crate::storage::{Detail, Requirement, Storages, Tiles};
use crate::units::{Bytes, MipLevel};

/// What a fallback is taken to lack, while the size of what it stands for is not known.
const UNKNOWN_LEVELS: f32 = 8.0;

/// Why a demanded level is not resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shortfall {
    /// There is no room for it, or room is still being made.
    Budget,
    /// It is being read, or waiting to be.
    Reading,
    /// It is being decoded.
    Decoding,
    /// It is on its way to the GPU.
    Upload,
    /// It could not be loaded.
    Failed,
}

impl Shortfall {
    /// Every reason.
    pub const ALL: &'static [Self] = &[Self::Budget, Self::Reading, Self::Decoding, Self::Upload, Self::Failed];
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Budget => "budget",
            Self::Reading => "reading",
            Self::Decoding => "decoding",
            Self::Upload => "upload",
            Self::Failed => "failed",
        })
    }
}

/// The share of the textured pixels that have every level which they need, and why the rest have not.
///
/// A pixel counts only if all its textures have theirs and its mesh has not failed, so [`missing_levels`](Self::missing_levels) says how bad the rest is. Both are
/// measured by rays, or by [feedback](struct.Feedback.html). It prints as `93.1% covered (budget 5.2%, reading 1.7%)`.
///
/// Meshes with levels of detail have [one of their own](struct.Frame.html#method.geometry_coverage).
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::*;
/// # fn run(coverage: Coverage) {
/// // From `frame.coverage()`.
/// if coverage.share(Shortfall::Budget) > 0.1 {
///     println!("{coverage}: the mean pixel is {:.1} mips too coarse", coverage.missing_levels());
/// }
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    area: f64,
    missing: [f64; 5],
    /// Summed over the area.
    missing_levels: f64,
    loading: bool,
    failed: bool,
    provisional: bool,
    demand: Bytes,
}

impl Coverage {
    /// From 0 to 1. It is 1 where nothing textured is in view, and 0 while a placed model has not appeared.
    pub fn ratio(&self) -> f32 {
        if self.area > 0.0 { (1.0 - self.missing.iter().sum::<f64>() / self.area).max(0.0) as f32 } else { 1.0 }
    }

    /// By how many levels the mean pixel is coarser than it would be without a budget. Fractions count, and 0 is perfect.
    ///
    /// A pixel counts by the worst of its textures, and a fallback as their coarsest level.
    pub fn missing_levels(&self) -> f32 {
        if self.area > 0.0 { (self.missing_levels / self.area) as f32 } else { 0.0 }
    }

    /// The share of the area that is not covered for this reason.
    pub fn share(&self, reason: Shortfall) -> f32 {
        if self.area > 0.0 { (self.missing[reason as usize] / self.area) as f32 } else { 0.0 }
    }

    /// The reason with the largest share, unless everything is covered.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let reasons = Shortfall::ALL.iter().copied().filter(|&reason| self.missing[reason as usize] > 0.0);
        reasons.max_by(|&a, &b| self.missing[a as usize].total_cmp(&self.missing[b as usize]))
    }

    /// Whether something in view is a fallback, loading or failed.
    pub fn has_fallbacks(&self) -> bool {
        self.loading || self.failed
    }

    /// Whether something in view is a fallback that is still loading.
    pub fn is_loading(&self) -> bool {
        self.loading
    }

    /// Whether some of it is still estimated from bounds, as it is for a few frames after a cut or a new placement. It then errs low.
    pub fn is_provisional(&self) -> bool {
        self.provisional
    }

    /// What the visible textures, or meshes, would take at their demanded levels, whatever the budget. It may leave out the tails of
    /// what is far or small.
    pub fn demand(&self) -> Bytes {
        self.demand
    }

    fn add(&mut self, area: f64, shortfall: Option<Shortfall>, levels: f32) {
        self.area += area;
        self.missing_levels += area * f64::from(levels);
        if let Some(reason) = shortfall {
            self.missing[reason as usize] += area;
        }
    }

    /// Takes area off that lies behind other area. For all that is known, it is what was covered.
    fn discount(&mut self, hidden: f64) {
        self.area -= hidden;
        let missing: f64 = self.missing.iter().sum();
        if missing > self.area {
            self.missing = self.missing.map(|part| part / missing * self.area);
            self.missing_levels *= self.area / missing;
        }
    }

    /// Moves area that has its textures, and no mesh to show them on, to what is not covered.
    fn uncover(&mut self, area: f64, reason: Shortfall) {
        let area = area.min(self.area - self.missing.iter().sum::<f64>()).max(0.0);
        self.missing[reason as usize] += area;
        self.missing_levels += area * f64::from(UNKNOWN_LEVELS);
        self.failed = true;
    }

    fn note_fallback(&mut self, entry: &Entry) {
        self.failed |= entry.error.is_some();
        self.loading |= entry.error.is_none();
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}% covered", self.ratio() * 100.0)?;
        let shown = Shortfall::ALL.iter().filter(|&&reason| self.share(reason) >= 0.0005);
        let reasons: Vec<_> = shown.map(|&reason| format!("{reason} {:.1}%", self.share(reason) * 100.0)).collect();
        if reasons.is_empty() { Ok(()) } else { write!(f, " ({})", reasons.join(", ")) }
    }
}

/// Compares a demand pass with what is there.
pub(crate) struct Comparer<'a> {
    pub registry: &'a Registry,
    pub storages: &'a Storages,
    pub scene: &'a Scene,
    pub wanted: &'a Wanted,
    /// What the planner has left.
    pub spare_room: Bytes,
}

fn index_of(domain: Domain) -> usize {
    usize::from(domain == Domain::Geometry)
}

impl Comparer<'_> {
    /// What is not streamed has all its detail, or none.
    pub fn finest_published(&self, id: EntryId) -> Option<MipLevel> {
        match self.storages.streamed(id) {
            Some(storage) => storage.detail().resident,
            None => self.registry.get(id)?.is_published().then_some(MipLevel::FINEST),
        }
    }

    /// Of textures, and of geometry: of all that an audience sees, or `only` of one asset. `shown` gives the finest level that it
    /// has of an entry.
    pub fn measure(
        &self,
        audience: Audience,
        only: Option<EntryId>,
        shown: impl Fn(EntryId) -> Option<MipLevel>,
    ) -> [Coverage; 2] {
        let mut both = [Coverage { provisional: self.wanted.is_provisional, ..Coverage::default() }; 2];
        let mut estimated = [0.0; 2];
        let is_all = only.is_none() && audience == Audience::Frame;
        let mut demanded = Vec::new();
        let mut meshless = Vec::new();
        for surface in self.wanted.surfaces.iter().filter(|surface| surface.audience == audience) {
            let coverage = &mut both[index_of(surface.domain)];
            let needs = self.wanted.needs_of(surface).iter();
            let mut verdict = None;
            let mut levels = 0.0;
            for &Need { entry: id, level, exact, is_deferred, tile } in
                needs.filter(|it| only.is_none_or(|only| self.concerns(only, surface, it.entry)))
            {
                let Some(entry) = self.registry.get(id) else { continue };
                let top = shown(id);
                if top.is_none() {
                    coverage.note_fallback(entry);
                    if surface.domain == Domain::Geometry && entry.error.is_some() {
                        meshless.push((surface.area, self.shortfall(id, level)));
                    }
                }
                if !is_all {
                    demanded.push((id, level));
                }
                if let Some((lack, reason)) = tile.zip(top).and_then(|(need, top)| self.lack_of_tiles(id, need, top)) {
                    verdict = Some(verdict.flatten().or(Some(reason)));
                    levels = lack.max(levels);
                    continue;
                }
                let is_short = top.is_none_or(|top| tile.is_none() && level.finer_than(top));
                let reason = || match self.shortfall(id, level) {
                    Shortfall::Budget if is_deferred && top.is_some() && self.would_fit(id, level) => {
                        Shortfall::Reading
                    }
                    other => other,
                };
                verdict = Some(verdict.flatten().or_else(|| is_short.then(reason)));
                if is_short {
                    let coarsest =
                        || self.storages.streamed(id).map_or(UNKNOWN_LEVELS, |it| it.scale().levels as f32 - 1.0);
                    levels = (top.map_or_else(coarsest, |top| top.get() as f32) - exact).max(levels);
                }
            }
            if let Some(shortfall) = verdict {
                coverage.add(surface.area.into(), shortfall, levels);
                estimated[index_of(surface.domain)] += if surface.is_estimate { f64::from(surface.area) } else { 0.0 };
            }
        }
        let far = self.wanted.far_areas.iter().find(|&&(known, _)| known == audience).map_or([0.0; 2], |it| it.1);
        for (at, coverage) in both.iter_mut().enumerate() {
            coverage.add(far[at], None, 0.0);
            if audience == Audience::Frame {
                coverage.discount((estimated[at] + far[at] - self.wanted.outlines[at].max(1.0)).max(0.0));
            }
        }
        for (area, reason) in meshless {
            both[index_of(Domain::Textures)].uncover(area.into(), reason);
        }

        demanded.sort_unstable();
        demanded.dedup_by_key(|(id, _)| *id);
        let visible = self
            .wanted
            .entries()
            .take_while(|_| is_all)
            .filter_map(|id| Some((id, self.wanted.get(id).finest_visible()?)));
        for (id, level) in demanded.into_iter().chain(visible) {
            if let Some(storage) = self.storages.streamed(id) {
                let tiles = storage.tiles().map_or(Bytes::ZERO, Tiles::visible_bytes);
                both[index_of(storage.scale().domain())].demand += storage.fit(level).1 + tiles;
            }
        }
        self.count_missing_models(&mut both, audience, only, shown);
        both
    }

    /// By how many levels the tiles fall short of the level `exact` at a spot, and why, if they do. `top` is that of the base.
    fn lack_of_tiles(&self, id: EntryId, (spot, exact): (Spot, f32), top: MipLevel) -> Option<(f32, Shortfall)> {
        let tiles = self.storages.tiles(id)?;
        let (finest, needed) = match spot {
            Spot::In(tile) => (tiles.finest_at(tile), tile.level),
            Spot::Anywhere | Spot::Unknown => (tiles.finest_whole(), exact as u32),
        };
        let finest = finest.unwrap_or(tiles.tiling().base + top.get());
        let reason = || match spot {
            Spot::In(tile) => tiles.shortfall(Some(tile)),
            Spot::Anywhere => tiles.shortfall(None),
            Spot::Unknown => Shortfall::Reading,
        };
        (finest > needed).then(|| ((finest as f32 - exact).max(0.0), reason()))
    }

    /// A model that has not appeared has no bounds yet, so it may be all that there is to see.
    fn count_missing_models(
        &self,
        both: &mut [Coverage; 2],
        audience: Audience,
        only: Option<EntryId>,
        shown: impl Fn(EntryId) -> Option<MipLevel>,
    ) {
        let awaited = self.scene.placements().awaited((audience == Audience::Frame).then(|| self.scene.cameras()));
        let mut missing = awaited.filter(|&id| only.is_none_or(|only| only == id) && shown(id).is_none()).peekable();
        let Some(&first) = missing.peek() else { return };
        let id = missing.find(|&id| self.registry.error(id).is_none()).unwrap_or(first);
        for coverage in both {
            coverage.note_fallback(&self.registry[id]);
            if self.registry.error(id).is_none() {
                *coverage = Coverage { area: 0.0, missing: Default::default(), missing_levels: 0.0, ..*coverage };
            }
            coverage.add(coverage.area.max(1.0), Some(self.shortfall(id, MipLevel::FINEST)), UNKNOWN_LEVELS);
        }
    }

    /// Whether a surface's need for `needed` is part of the coverage of `only`.
    fn concerns(&self, only: EntryId, surface: &VisibleSurface, needed: EntryId) -> bool {
        let is_drawn_with = || self.scene.placements().of(only).any(|it| it.is_drawn_with(needed));
        let is_own = || self.registry.need(only, needed).is_some() || is_drawn_with();
        only == needed || surface.subject.map_or_else(is_own, |subject| subject == only)
    }

    /// Whether an audience has all that it will get.
    pub fn is_final(&self, audience: Audience) -> bool {
        let has_its_level = |&Need { entry: id, level, is_deferred, .. }: &Need| {
            let most = |it: Detail| if is_deferred { it.readable } else { it.allowed.max(it.readable) };
            let detail = self.storages.streamed(id).map(|storage| storage.detail());
            !self.registry.get(id).is_some_and(Entry::is_pending)
                && !self.storages.tiles(id).is_some_and(Tiles::is_busy)
                && detail.is_none_or(|it| it.resident.is_none_or(|top| !level.max(most(it)).finer_than(top)))
        };
        let surfaces = self.wanted.surfaces.iter().filter(|surface| surface.audience == audience);
        surfaces.flat_map(|surface| self.wanted.needs_of(surface)).all(has_its_level)
    }

    fn would_fit(&self, id: EntryId, level: MipLevel) -> bool {
        self.storages.streamed(id).is_some_and(|storage| storage.fit(level).1 <= self.spare_room)
    }

    /// Why a frame lacks `level`.
    pub fn shortfall(&self, id: EntryId, level: MipLevel) -> Shortfall {
        if self.finest_published(id).is_some_and(|top| !level.finer_than(top)) {
            return Shortfall::Upload;
        }
        let Some(storage) = self.storages.streamed(id) else {
            return self.registry.error(id).map_or(Shortfall::Reading, |error| match error.kind() {
                ErrorKind::OverBudget => Shortfall::Budget,
                _ => Shortfall::Failed,
            });
        };
        let (top, _) = storage.fit(level);
        let detail = storage.detail();
        let requirement = self.storages.requirement(id);
        let is_refused = requirement == Some(Requirement::Refused) && detail.resident.is_none();
        let is_queued = self.storages.memory.lifetimes.running_uploads() > 0
            || matches!(requirement, Some(Requirement::Queued | Requirement::Parked));
        match self.storages.progress(id) {
            _ if top.finer_than(detail.readable) => Shortfall::Failed,
            _ if is_refused || top.finer_than(detail.allowed) => Shortfall::Budget,
            Some(Progress::Reading) => Shortfall::Reading,
            Some(Progress::Decoding) => Shortfall::Decoding,
            Some(Progress::Uploading) => Shortfall::Upload,
            None if is_queued => Shortfall::Reading,
            None => Shortfall::Budget,
        }
    }
}
