//! What is resident against what is demanded.

use std::fmt;

use super::entry::{Body, Entry, FloorState};
use super::{Progress, Residency};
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
/// A surface counts only if all its textures have theirs. Demand is estimated from bounds, for the nearest point and
/// without occlusion, so the picture is usually better than the figure. It prints as
/// `93.1% covered (budget 5.2%, reading 1.7%)`.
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

    /// What the visible textures would take at their demanded levels, whatever the budget.
    pub fn demand(&self) -> Bytes {
        self.demand
    }

    fn add(&mut self, area: f64, shortfall: Option<Shortfall>) {
        self.area += area;
        if let Some(reason) = shortfall {
            self.missing[reason as usize] += area;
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
    /// The coverage of all that is in view.
    pub fn coverage(&mut self) -> Coverage {
        let coverage = self.survey.measured.unwrap_or_else(|| self.measure(None, |_, entry| finest_published(entry)));
        *self.survey.measured.insert(coverage)
    }

    /// The coverage of a placed model, or of the surfaces that show a texture.
    pub fn coverage_of(&self, id: EntryId) -> Coverage {
        self.measure(Some(id), |_, entry| finest_published(entry))
    }

    /// The coverage of a frame that sees less than has been published. `shown` gives its finest level of an entry.
    pub fn coverage_as_shown(&self, shown: impl Fn(EntryId) -> Option<MipLevel>) -> Coverage {
        self.measure(None, |id, _| shown(id))
    }

    fn measure(&self, only: Option<EntryId>, shown: impl Fn(EntryId, &Entry) -> Option<MipLevel>) -> Coverage {
        let mut coverage = Coverage::default();
        let mut counted = Vec::new();
        for sighting in &self.survey.sightings {
            let needs = self.survey.needs[sighting.needs.clone()].iter();
            let needs = needs.filter(|(id, _)| only.is_none_or(|only| only == *id || only == sighting.subject));
            let mut verdict = None;
            for (id, level, entry) in needs.filter_map(|&(id, level)| Some((id, level, self.entries.get(id)?))) {
                let top = shown(id, entry);
                if top.is_none() {
                    coverage.note_fallback(entry);
                }
                let is_short = top.is_none_or(|top| level.finer_than(top));
                verdict = Some(verdict.flatten().or_else(|| is_short.then(|| self.shortfall(entry, level))));
                counted.extend(only.map(|_| id));
            }
            if let Some(shortfall) = verdict {
                coverage.add(sighting.area.into(), shortfall);
            }
        }

        counted.sort_unstable();
        counted.dedup();
        let textures = if only.is_some() { &counted } else { &self.streamed };
        let textures = textures.iter().filter_map(|&id| self.entries.get(id)?.texture());
        coverage.demand =
            textures.filter_map(|t| Some(t.shape.charge(t.shape.top_for(t.want.finest_visible()?)))).sum();

        // A model that has not appeared has no bounds yet, so it may be all that there is to see.
        let placed = self.placements.0.values().map(|placement| placement.subject);
        let placed = placed.filter(|&model| only.is_none_or(|only| only == model));
        let unseen = placed.filter_map(|id| self.entries.get(id).filter(|model| shown(id, model).is_none()));
        if let Some(model) = unseen.min_by_key(|model| model.error.is_some()) {
            let reason = self.shortfall(model, MipLevel::FINEST);
            coverage.note_fallback(model);
            if model.error.is_none() {
                (coverage.area, coverage.missing) = Default::default();
            }
            coverage.add(coverage.area.max(1.0), Some(reason));
        }
        coverage
    }

    /// Why a frame lacks `level`.
    fn shortfall(&self, entry: &Entry, level: MipLevel) -> Shortfall {
        if finest_published(entry).is_some_and(|top| !level.finer_than(top)) {
            return Shortfall::Upload;
        }
        let Body::Texture(texture) = &entry.body else {
            return entry.error.as_ref().map_or(Shortfall::Reading, |error| match error.kind() {
                ErrorKind::OverBudget => Shortfall::Budget,
                _ => Shortfall::Failed,
            });
        };
        let top = texture.shape.top_for(level);
        let refused = texture.floor == FloorState::Refused && texture.published().is_none();
        let queued = self.fills_in_flight > 0 || texture.floor == FloorState::Queued;
        match texture.fill.map(|fill| fill.progress) {
            _ if top.finer_than(texture.finest_sound) => Shortfall::Failed,
            _ if refused || top.finer_than(texture.target) => Shortfall::Budget,
            Some(Progress::Reading) => Shortfall::Reading,
            Some(Progress::Decoding) => Shortfall::Decoding,
            Some(Progress::Uploading) => Shortfall::Upload,
            None if queued => Shortfall::Reading,
            None => Shortfall::Budget,
        }
    }
}

/// What is not a texture has all its detail, or none.
fn finest_published(entry: &Entry) -> Option<MipLevel> {
    match entry.texture() {
        Some(texture) => texture.published().map(|chain| chain.top),
        None => entry.is_published().then_some(MipLevel::FINEST),
    }
}
