//! Which levels the views need now, and which they will need soon.

use std::ops::Range;

use glam::DVec3;

use super::entry::Entry;
use super::motion::{Motion, Velocity};
use super::probe::Probe;
use super::{Coverage, Residency, View};
use crate::identity::EntryId;
use crate::units::MipLevel;

/// How many places along its path a moving camera is looked at.
const LEAD_PROBES: u32 = 3;

/// The detail that a renderer with its own visibility needs of one texture.
///
/// ```
/// # use resident::{Demand, MipLevel};
/// let sprite = Demand::pixels(300.0);
/// let terrain = Demand::level(MipLevel::new(2)).area(640.0 * 480.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    detail: Detail,
    area: Option<f32>,
    upcoming: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Detail {
    Level(MipLevel),
    /// The `log2` of the UV units in one pixel.
    Footprint(f32),
}

impl Demand {
    /// This level and the coarser ones.
    pub fn level(level: MipLevel) -> Self {
        Self { detail: Detail::Level(level), area: None, upcoming: false }
    }

    /// What it takes to show the texture over as many pixels as a square with this side has.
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

/// The finest level that some probes asked for, and the largest area that they saw it over.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Claim(Option<(MipLevel, f32)>);

impl Claim {
    fn add(&mut self, level: MipLevel, area: f32) {
        self.0 = Some(self.0.map_or((level, area), |(old, old_area)| (old.min(level), old_area.max(area))));
    }

    /// What it is worth to have a level finer than `top`: the area, times the levels that it is short of.
    pub fn gain(&self, top: MipLevel) -> f32 {
        self.0.map_or(0.0, |(level, area)| area * top.get().saturating_sub(level.get()) as f32)
    }
}

/// All demand for one texture.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Want {
    /// The pixels that need each level as their finest.
    visible: [f32; MipLevel::COUNT],
    /// What would be visible after a small move or turn.
    pub near: Claim,
    pub lead: Claim,
}

impl Want {
    /// As [`Claim::gain`].
    pub fn visible_gain(&self, top: MipLevel) -> f32 {
        (0..top.index()).map(|level| self.visible[level] * (top.index() - level) as f32).sum()
    }

    pub fn finest_visible(&self) -> Option<MipLevel> {
        self.visible.iter().position(|&area| area > 0.0).map(|level| MipLevel::new(level as u32))
    }

    pub fn finest(&self) -> Option<MipLevel> {
        [self.near, self.lead].into_iter().filter_map(|claim| Some(claim.0?.0)).chain(self.finest_visible()).min()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Visible,
    Near,
    Lead,
}

/// Some pixels, and what they need.
pub(super) struct Sighting {
    /// The model or mesh that they belong to, or the texture if demand for it was stated directly.
    pub subject: EntryId,
    pub area: f32,
    /// In [`Survey::needs`].
    pub needs: Range<usize>,
}

/// How a view is recognised in the next frame.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Identity {
    Named(u64),
    Position(usize),
}

#[derive(Default)]
pub(super) struct Survey {
    views: Vec<(View, Velocity)>,
    motions: Vec<(Identity, Motion)>,
    /// Stated since the last frame began.
    stated: Vec<(EntryId, Demand)>,
    /// Stated for the current frame.
    direct: Vec<(EntryId, Demand)>,
    probes: Vec<(Probe, Purpose)>,
    /// The views or the world have changed since the sightings were made.
    pub stale: bool,
    /// A view has jumped since the last plan.
    pub cut: bool,
    pub sightings: Vec<Sighting>,
    pub needs: Vec<(EntryId, MipLevel)>,
    /// The coverage of the sightings, while nothing changes.
    pub measured: Option<Coverage>,
}

impl Residency {
    /// Adds to the demand of the next frame.
    pub fn demand(&mut self, texture: EntryId, demand: Demand) {
        self.survey.stated.push((texture, demand));
    }

    /// Replaces the views and the stated demand with those of a new frame.
    pub fn look(&mut self, views: &[View]) {
        let survey = &mut self.survey;
        let identity = |index: usize, view: &View| view.id.map_or(Identity::Position(index), Identity::Named);
        let usable = || views.iter().enumerate().filter(|(_, view)| view.makes_sense() && !view.geometry_only);
        survey.motions.retain(|(known, _)| usable().any(|(index, view)| identity(index, view) == *known && !view.cut));

        let mut changed = survey.stated != survey.direct || survey.views.len() != usable().count();
        survey.views.truncate(usable().count());
        for (place, (index, view)) in usable().enumerate() {
            let identity = identity(index, view);
            let at = survey.motions.iter().position(|(known, _)| *known == identity).unwrap_or_else(|| {
                survey.motions.push((identity, Motion::new(view.pose, self.now)));
                survey.motions.len() - 1
            });
            survey.motions[at].1.update(view.pose, self.now);
            let seen = (*view, survey.motions[at].1.velocity());
            match survey.views.get_mut(place) {
                Some(before) => changed |= std::mem::replace(before, seen) != seen,
                None => survey.views.push(seen),
            }
            survey.cut |= view.cut;
        }
        std::mem::swap(&mut survey.direct, &mut survey.stated);
        survey.stated.clear();
        survey.stale |= changed;
        self.changed |= changed;
    }

    /// Moves the whole world, with the cameras that look at it.
    pub fn shift_world(&mut self, by: DVec3) {
        self.survey.views.iter_mut().for_each(|(view, _)| view.pose.eye += by);
        self.survey.motions.iter_mut().for_each(|(_, motion)| motion.shift(by));
        self.placements.shift(by);
        self.world_changed();
    }

    fn aim_probes(&mut self) {
        let Survey { views, probes, .. } = &mut self.survey;
        probes.clear();
        for (view, velocity) in views.iter() {
            if !view.upcoming {
                probes.push((Probe::new(view, view.pose, false), Purpose::Visible));
                probes.push((Probe::new(view, view.pose, true), Purpose::Near));
            } else if self.policy.lead {
                probes.push((Probe::new(view, view.pose, false), Purpose::Lead));
            }
            if self.policy.lead && !view.upcoming && !velocity.is_zero() {
                let ahead = (1..=LEAD_PROBES).map(|step| self.latency.lead_time() * step / LEAD_PROBES);
                probes
                    .extend(ahead.map(|time| (Probe::new(view, velocity.carry(view.pose, time), true), Purpose::Lead)));
            }
        }
    }

    /// Works out every texture's [`Want`] and the sightings again, if anything that they rest on has changed.
    pub(super) fn survey_if_stale(&mut self) {
        if !std::mem::take(&mut self.survey.stale) {
            return;
        }
        for &id in &self.streamed {
            if let Some(texture) = self.entries.get_mut(id).and_then(Entry::texture_mut) {
                let wanted = std::mem::take(&mut texture.want).finest();
                texture.last_wanted[wanted.map_or(MipLevel::COUNT, MipLevel::index)..].fill(self.now);
            }
        }
        self.aim_probes();
        self.placements.refresh(&self.entries);
        self.survey.sightings.clear();
        self.survey.needs.clear();

        let (placements, probes) = (std::mem::take(&mut self.placements), std::mem::take(&mut self.survey.probes));
        for (probe, purpose) in &probes {
            for placement in placements.0.values().filter(|placement| probe.may_see(&placement.extent)) {
                for (object, part) in placement.objects.iter().zip(placement.parts.iter()) {
                    let Some(sight) = probe.sight(&object.extent, object.area) else { continue };
                    let footprint = |density: f32| Detail::Footprint(density - object.scale_log2 + sight.pixel_log2);
                    let textures = part.textures.iter().map(|&(texture, density)| (texture, footprint(density)));
                    self.record(placement.subject, *purpose, sight.area, textures);
                }
            }
        }
        (self.placements, self.survey.probes) = (placements, probes);

        for index in 0..self.survey.direct.len() {
            let (id, demand) = self.survey.direct[index];
            let side_log2 = self.entries.get(id).and_then(Entry::texture).map_or(0.0, |t| t.shape.side_log2);
            let texels = || 4f32.powf(side_log2 - self.level_for(id, demand.detail).get() as f32);
            let area = demand.area.filter(|area| area.is_finite()).unwrap_or_else(texels).clamp(1e-3, 1e12);
            let purpose = if demand.upcoming { Purpose::Lead } else { Purpose::Visible };
            self.record(id, purpose, area, std::iter::once((id, demand.detail)));
        }

        // A file that is loaded again comes back with the levels that it has, whether or not a view needs them now.
        let detail = |&id: &EntryId| {
            let (entry, old) = self.entries.get(id).and_then(|entry| Some((entry, entry.texture()?)))?;
            let successor = entry.successor.filter(|&it| self.entries[it].batch.is_some())?;
            Some((successor, Detail::Footprint(old.detail?.top.get() as f32 + 0.01 - old.shape.side_log2)))
        };
        for (successor, detail) in self.revised.iter().filter_map(detail).collect::<Vec<_>>() {
            self.want(successor, Purpose::Lead, 1.0, detail);
        }
    }

    fn level_for(&self, id: EntryId, detail: Detail) -> MipLevel {
        let Some(texture) = self.entries.get(id).and_then(Entry::texture) else { return MipLevel::FINEST };
        let level = match detail {
            Detail::Level(level) => level.get(),
            // Trilinear filtering blends the two levels around this number, so the finer one is needed.
            Detail::Footprint(uv_log2) => (uv_log2 + texture.shape.side_log2) as u32,
        };
        MipLevel::new(level.min(texture.shape.levels() - 1))
    }

    fn want(&mut self, id: EntryId, purpose: Purpose, area: f32, detail: Detail) -> MipLevel {
        let level = self.level_for(id, detail);
        let Some(texture) = self.entries[id].texture_mut() else { return level };
        match purpose {
            Purpose::Visible => texture.want.visible[level.index()] += area,
            Purpose::Near => texture.want.near.add(level, area),
            Purpose::Lead => {}
        }
        if purpose == Purpose::Lead || (purpose == Purpose::Near && self.policy.lead) {
            texture.want.lead.add(level, area);
        }
        self.list_streamed(id);
        level
    }

    fn record(
        &mut self,
        subject: EntryId,
        purpose: Purpose,
        area: f32,
        textures: impl Iterator<Item = (EntryId, Detail)>,
    ) {
        let first_need = self.survey.needs.len();
        for (id, detail) in textures {
            let Some(entry) = self.entries.get(id) else { continue };
            if let Some(successor) = entry.successor {
                self.want(successor, purpose, area, detail);
            }
            let level = self.want(id, purpose, area, detail);
            if purpose == Purpose::Visible {
                self.survey.needs.push((id, level));
            }
        }
        if self.survey.needs.len() > first_need {
            self.survey.sightings.push(Sighting { subject, area, needs: first_need..self.survey.needs.len() });
        }
    }
}
