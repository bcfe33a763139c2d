//! What is resident against what is demanded.

use std::fmt;

use super::entry::{Body, Entry, FloorState};
use super::survey::{Audience, Sighting};
use super::tree::Extent;
use super::{Progress, Residency, WarmingId};
use crate::budget::Domain;
use crate::error::ErrorKind;
use crate::identity::EntryId;
use crate::units::{Bytes, MipLevel};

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

/// How much of the visible textured area has the levels that it demands, and why the rest has not.
///
/// A surface counts only if all its textures have theirs. With [feedback](crate::Feedback) the area is counted in pixels.
/// Without, demand is estimated from bounds, for the nearest point and without occlusion, so the picture is usually better
/// than the figure. It prints as `93.1% covered (budget 5.2%, reading 1.7%)`.
///
/// Meshes with levels of detail have [one of their own](crate::Frame::geometry_coverage).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    area: f64,
    missing: [f64; 5],
    loading: bool,
    failed: bool,
    demand: Bytes,
}

impl Coverage {
    /// From 0 to 1. It is 1 where nothing textured is in view, and 0 while a placed model has not appeared.
    pub fn ratio(&self) -> f32 {
        if self.area > 0.0 { (1.0 - self.missing.iter().sum::<f64>() / self.area).max(0.0) as f32 } else { 1.0 }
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

    /// What the visible textures, or meshes, would take at their demanded levels, whatever the budget. In a world of more than
    /// 2,048 objects it may leave out the tails of far ones.
    pub fn demand(&self) -> Bytes {
        self.demand
    }

    fn add(&mut self, area: f64, shortfall: Option<Shortfall>) {
        self.area += area;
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
        }
    }

    fn note_fallback(&mut self, entry: &Entry) {
        *(if entry.error.is_some() { &mut self.failed } else { &mut self.loading }) = true;
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}% covered", self.ratio() * 100.0)?;
        let mut opening = " (";
        for &reason in Shortfall::ALL.iter().filter(|&&reason| self.share(reason) > 0.0) {
            write!(f, "{}{reason} {:.1}%", std::mem::replace(&mut opening, ", "), self.share(reason) * 100.0)?;
        }
        if self.shortfall().is_some() { f.write_str(")") } else { Ok(()) }
    }
}

impl Residency {
    /// The coverage of all that is in view: of textures, and of geometry.
    pub fn coverage(&mut self) -> [Coverage; 2] {
        let coverage =
            self.survey.measured.unwrap_or_else(|| self.measure(Audience::Frame, None, |_, it| finest_published(it)));
        *self.survey.measured.insert(coverage)
    }

    /// The coverage of a placed model or mesh, or of the surfaces that show a texture.
    pub fn coverage_of(&mut self, id: EntryId) -> [Coverage; 2] {
        self.survey_closely();
        self.measure(Audience::Frame, Some(self.shown_by(id)), |_, entry| finest_published(entry))
    }

    /// The coverage of a frame that sees less than has been published. `shown` gives its finest level of an entry.
    pub fn coverage_as_shown(&self, shown: impl Fn(EntryId) -> Option<MipLevel>) -> [Coverage; 2] {
        self.measure(Audience::Frame, None, |id, _| shown(id))
    }

    /// What a view that is fetched ahead would have, and whether that is all that it will get.
    pub fn coverage_ahead(&self, id: WarmingId) -> (Coverage, bool) {
        let audience = Audience::Warming(id);
        let [coverage, _] = self.measure(audience, None, |_, entry| finest_published(entry));
        let is_final = |&(id, level): &(EntryId, MipLevel)| match self.entries.get(id) {
            Some(entry) if entry.is_pending() => false,
            entry => entry.and_then(Entry::ladder).is_none_or(|ladder| {
                let reachable = level.max(ladder.target).max(ladder.finest_sound);
                ladder.published().is_none_or(|chain| !reachable.finer_than(chain.top))
            }),
        };
        let sightings = self.survey.sightings.iter().filter(|sighting| sighting.audience == audience);
        let mut needs = sightings.flat_map(|sighting| &self.survey.needs[sighting.needs.clone()]);
        let is_surveyed = self.survey.warmings.get(id).is_some_and(|&(_, aim)| aim <= self.survey.oldest_aim);
        (coverage, is_surveyed && !coverage.loading && needs.all(is_final))
    }

    /// Whether a sighting's need for `ladder` is part of the coverage of `only`.
    fn concerns(&self, only: EntryId, sighting: &Sighting, ladder: EntryId) -> bool {
        let is_drawn_with = || self.placements.of(only).any(|it| it.textures.contains(&ladder));
        let is_own = || self.graph.need(only, ladder).is_some() || is_drawn_with();
        only == ladder || sighting.subject.map_or_else(is_own, |subject| subject == only)
    }

    fn measure(
        &self,
        audience: Audience,
        only: Option<EntryId>,
        shown: impl Fn(EntryId, &Entry) -> Option<MipLevel>,
    ) -> [Coverage; 2] {
        let (mut both, mut estimated, mut counted) = ([Coverage::default(); 2], [0.0; 2], Vec::new());
        let is_all = only.is_none() && audience == Audience::Frame;
        for sighting in self.survey.sightings.iter().filter(|sighting| sighting.audience == audience) {
            let (at, needs) =
                (usize::from(sighting.domain == Domain::Geometry), &self.survey.needs[sighting.needs.clone()]);
            let needs = needs.iter().filter(|&&(id, _)| only.is_none_or(|only| self.concerns(only, sighting, id)));
            let mut verdict = None;
            for (id, level, entry) in needs.filter_map(|&(id, level)| Some((id, level, self.entries.get(id)?))) {
                let top = shown(id, entry);
                if top.is_none() {
                    both[at].note_fallback(entry);
                }
                let is_short = top.is_none_or(|top| level.finer_than(top));
                verdict = Some(verdict.flatten().or_else(|| is_short.then(|| self.shortfall(entry, level))));
                counted.extend((!is_all).then_some((id, level)));
            }
            if let Some(shortfall) = verdict {
                both[at].add(sighting.area.into(), shortfall);
                estimated[at] += if sighting.is_estimate { f64::from(sighting.area) } else { 0.0 };
            }
        }
        for (_, areas) in self.survey.far_areas.iter().filter(|&&(known, _)| known == audience) {
            for (at, &area) in areas.iter().enumerate() {
                both[at].add(area, None);
                estimated[at] += area;
            }
        }
        for at in (0..2).filter(|_| audience == Audience::Frame) {
            both[at].discount((estimated[at] - self.survey.outlines[at].max(1.0)).max(0.0));
        }

        counted.sort_unstable();
        counted.dedup_by_key(|(id, _)| *id);
        let visible = |&id: &EntryId| Some((id, self.entries.get(id)?.ladder()?.want.finest_visible()?));
        for (id, level) in counted.into_iter().chain(self.streamed.iter().filter(|_| is_all).filter_map(visible)) {
            if let Some(shape) = self.entries[id].ladder().map(|ladder| &ladder.shape) {
                both[usize::from(shape.domain() == Domain::Geometry)].demand += shape.charge(shape.top_for(level));
            }
        }

        // A model that has not appeared has no bounds yet, so it may be all that there is to see.
        let may_be_seen = |at: Extent| audience == Audience::Frame && self.survey.may_see(&at);
        let unseen =
            self.placements.unshown.iter().filter(|&&id| only.is_none_or(|only| only == id)).filter_map(|&id| {
                let model = self.entries.get(id).filter(|model| shown(id, model).is_none())?;
                self.placements.of(id).any(|it| it.expected.is_none_or(may_be_seen)).then_some(model)
            });
        if let Some(model) = unseen.min_by_key(|model| model.error.is_some()) {
            for coverage in &mut both {
                coverage.note_fallback(model);
                if model.error.is_none() {
                    (coverage.area, coverage.missing) = Default::default();
                }
                coverage.add(coverage.area.max(1.0), Some(self.shortfall(model, MipLevel::FINEST)));
            }
        }
        both
    }

    /// Why a ladder lacks the level that the views need, if it does.
    pub fn shortfall_of(&mut self, id: EntryId) -> Option<Shortfall> {
        let (level, entry) = (self.demanded_level(id)?, self.entries.get(id)?);
        finest_published(entry).is_none_or(|top| level.finer_than(top)).then(|| self.shortfall(entry, level))
    }

    /// Why a frame lacks `level`.
    fn shortfall(&self, entry: &Entry, level: MipLevel) -> Shortfall {
        if finest_published(entry).is_some_and(|top| !level.finer_than(top)) {
            return Shortfall::Upload;
        }
        let Body::Ladder(ladder) = &entry.body else {
            return entry.error.as_ref().map_or(Shortfall::Reading, |error| match error.kind() {
                ErrorKind::OverBudget => Shortfall::Budget,
                _ => Shortfall::Failed,
            });
        };
        let top = ladder.shape.top_for(level);
        let refused = ladder.floor == FloorState::Refused && ladder.published().is_none();
        let queued = self.fills_in_flight > 0 || ladder.floor == FloorState::Queued;
        match ladder.fill.map(|fill| fill.progress) {
            _ if top.finer_than(ladder.finest_sound) => Shortfall::Failed,
            _ if refused || top.finer_than(ladder.target) => Shortfall::Budget,
            Some(Progress::Reading) => Shortfall::Reading,
            Some(Progress::Decoding) => Shortfall::Decoding,
            Some(Progress::Uploading) => Shortfall::Upload,
            None if queued => Shortfall::Reading,
            None => Shortfall::Budget,
        }
    }
}

/// What is not a ladder has all its detail, or none.
fn finest_published(entry: &Entry) -> Option<MipLevel> {
    match entry.ladder() {
        Some(ladder) => ladder.published().map(|chain| chain.top),
        None => entry.is_published().then_some(MipLevel::FINEST),
    }
}
