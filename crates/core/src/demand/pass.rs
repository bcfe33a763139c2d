//! Adds up what is wanted: from surveys, from the bounds that the frustums see, from feedback, and from what the host has stated.

use std::collections::BTreeSet;

use super::cameras::{Purpose, Query};
use super::feedback::Counted;
use super::frustum::{MARGIN_LEVELS, Sight};
use super::outline::Outline;
use super::survey::{Area, Bound, Sighting};
use super::tree::Object;
use super::want::{Detail, HIDDEN_LEVELS, Patch};
use super::{Assets, Audience, BINS, Cameras, Demand, Feedbacks, Metric, Need, Part, VisibleSurface, Wanted};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::MipLevel;

/// What a pixel counts for that only a small move or turn would show, beside one that is or will be in view.
const NEAR_SHARE: f32 = 1.0 / 32.0;

/// What a pixel of some bounds counts for, where a survey has not seen it.
const HIDDEN_SHARE: f32 = 1.0 / 1024.0;

pub(super) struct Pass<'a> {
    wanted: &'a mut Wanted,
    assets: &'a Assets,
    feedbacks: &'a Feedbacks,
    leads: bool,
    /// One will soon say what the parts with proxies need, so little is fetched for their bounds.
    pub expects_survey: bool,
    /// For each view: what the estimates cover together, of textures and of geometry.
    outlines: Vec<[Outline; 2]>,
}

impl<'a> Pass<'a> {
    pub fn new(
        wanted: &'a mut Wanted,
        assets: &'a Assets,
        feedbacks: &'a Feedbacks,
        cameras: &Cameras,
        is_rough: bool,
    ) -> Self {
        wanted.clear();
        wanted.is_rough = is_rough;
        let drawn = cameras.views().filter(|view| !view.upcoming && !view.geometry_only);
        wanted.pixels = drawn.map(|view| f64::from(view.viewport.element_product())).sum();
        let outlines =
            cameras.views().map(|view| [(); 2].map(|()| Outline::new(view.viewport.element_product().into())));
        Self { wanted, assets, feedbacks, leads: cameras.leads(), expects_survey: false, outlines: outlines.collect() }
    }

    /// Adds a part of `subject` that a frustum sees.
    pub fn add_object(&mut self, subject: EntryId, part: &Part, object: &Object, query: &Query, sight: &Sight) {
        let Query { purpose, audience, feedback, mip_bias, error_log2, .. } = *query;
        self.wanted.is_provisional |= part.proxy.is_some() && audience == Some(Audience::Frame);
        let deferred = if part.proxy.is_some() && self.expects_survey { HIDDEN_LEVELS } else { 0.0 };
        let area = sight.area;
        let patch =
            |footprint| Patch { detail: Detail::Footprint(footprint), area, is_estimate: !sight.is_even, deferred };
        let first = self.wanted.needs.len();
        for &(id, density) in mip_bias.iter().flat_map(|_| part.textures.iter()) {
            let footprint =
                density - object.scale_log2 + sight.pixel_log2 + sight.slant_log2 + mip_bias.unwrap_or_default();
            if !feedback.is_some_and(|feedback| self.feedbacks.knows(feedback, id)) {
                self.need(id, purpose, patch(footprint), audience.is_some());
            } else if purpose == Purpose::Visible || self.leads {
                self.guess(id, purpose, area, footprint);
            }
        }
        self.add_estimate(first, subject, Domain::Textures, query, sight);
        if let Some((mesh, _)) = part.mesh.filter(|&(mesh, _)| self.assets.may_have_levels(mesh)) {
            let first = self.wanted.needs.len();
            self.need(mesh, purpose, patch(sight.pixel_log2 + error_log2 - object.size_log2), audience.is_some());
            self.add_estimate(first, subject, Domain::Geometry, query, sight);
        }
    }

    /// Adds what a survey has found for a view.
    pub fn add_sighting(&mut self, sighting: &Sighting, query: &Query) {
        for area in &sighting.visible {
            let first = self.wanted.needs.len();
            self.add_area(area, query, query.purpose, 0.0);
            if let Some(audience) = query.audience {
                self.add_surface(first, area.subject, audience, area.domain, area.pixels);
            }
        }
        let mut aside = *query;
        aside.audience = None;
        // A level that is held does not go as soon as a sparser grid misses it.
        for area in sighting.near.iter().chain(&sighting.visible).filter(|_| query.purpose == Purpose::Visible) {
            self.add_area(area, &aside, Purpose::Near, -MARGIN_LEVELS);
        }
        for area in if self.leads { &sighting.ahead[..] } else { &[] } {
            self.add_area(area, &aside, Purpose::Lead, -MARGIN_LEVELS);
        }
        for bound in &sighting.bounds {
            self.add_bound(bound, query);
        }
    }

    fn is_counted_by_gpu(&self, query: &Query, id: EntryId) -> bool {
        query.feedback.is_some_and(|feedback| self.feedbacks.knows(feedback, id))
    }

    fn add_area(&mut self, area: &Area, query: &Query, purpose: Purpose, bias: f32) {
        for &(id, footprint) in &area.needs {
            let patch = Patch {
                detail: Detail::Footprint(footprint + bias),
                area: area.weight,
                is_estimate: false,
                deferred: 0.0,
            };
            if area.domain == Domain::Geometry && !self.assets.may_have_levels(id) {
                continue;
            }
            if !self.is_counted_by_gpu(query, id) {
                self.need(id, purpose, patch, query.audience.is_some());
            } else if purpose == Purpose::Visible || self.leads {
                self.guess(id, purpose, area.weight, footprint + bias);
            }
        }
    }

    /// What rays have not met keeps a safe level, so that turning a corner shows no smear. It counts in coverage only as a fallback.
    fn add_bound(&mut self, bound: &Bound, query: &Query) {
        let &Bound { entry, footprint, pixels, is_in_view } = bound;
        if !self.assets.may_have_levels(entry) {
            return;
        }
        let scale = self.assets.scale(entry);
        let domain = scale.map_or(Domain::Textures, |it| it.domain());
        if let Some(audience) = query.audience.filter(|_| is_in_view) {
            let first = self.wanted.needs.len();
            self.wanted.needs.push(Need {
                entry: self.assets.shown_by(entry),
                level: MipLevel::COARSEST,
                exact: f32::MAX,
                is_deferred: false,
            });
            self.add_surface(first, None, audience, domain, 0.0);
        }
        if let Some(scale) = scale.filter(|_| self.leads || query.audience.is_some_and(|it| it != Audience::Frame)) {
            let detail = Detail::Footprint(footprint.max(scale.footprint_of(MipLevel::FINEST)) + HIDDEN_LEVELS);
            self.need(
                entry,
                Purpose::Lead,
                Patch { detail, area: pixels * HIDDEN_SHARE, is_estimate: true, deferred: 0.0 },
                false,
            );
        }
    }

    /// Makes a surface of the needs from `first` on, if there are any.
    fn add_estimate(&mut self, first: usize, subject: EntryId, domain: Domain, query: &Query, sight: &Sight) {
        let needs = first..self.wanted.needs.len();
        if let Some(audience) = query.audience.filter(|_| !needs.is_empty()) {
            let area = sight.area;
            self.wanted.surfaces.push(VisibleSurface {
                subject: Some(subject),
                audience,
                domain,
                area,
                is_estimate: true,
                needs,
            });
            self.add_to_outline(domain, query, sight);
        }
    }

    fn add_to_outline(&mut self, domain: Domain, query: &Query, sight: &Sight) {
        if query.audience == Some(Audience::Frame)
            && let Some(outlines) = self.outlines.get_mut(query.view as usize)
        {
            outlines[usize::from(domain == Domain::Geometry)].add(sight.tiles);
        }
    }

    /// Adds the pixels of a cluster that needs only its tails.
    pub fn add_far(&mut self, domain: Domain, query: &Query, sight: &Sight) {
        let is_counted = query.feedback.is_some_and(|feedback| self.feedbacks.holds(feedback));
        let is_estimated = domain == Domain::Geometry || (query.mip_bias.is_some() && !is_counted);
        let Some(audience) = query.audience.filter(|_| is_estimated) else { return };
        let areas = &mut self.wanted.far_areas;
        let at = areas.iter().position(|&(known, _)| known == audience).unwrap_or_else(|| {
            areas.push((audience, [0.0; 2]));
            areas.len() - 1
        });
        areas[at].1[usize::from(domain == Domain::Geometry)] += f64::from(sight.area);
        self.add_to_outline(domain, query, sight);
    }

    /// Adds what is not from placements.
    pub fn finish(mut self, stated: &[(EntryId, Demand)], drawn: &BTreeSet<EntryId>) {
        self.feedbacks.for_each_surface(|counted| self.add_counted(&counted));
        for &(id, demand) in stated {
            self.add_stated(id, demand);
        }
        // Nothing says how large these are on the screen, so each counts as one pixel that needs all of it.
        for &id in drawn {
            let first = self.wanted.needs.len();
            let detail = Detail::Level(MipLevel::FINEST);
            self.need(
                id,
                Purpose::Lead,
                Patch { detail, area: HIDDEN_SHARE * HIDDEN_SHARE, is_estimate: true, deferred: 0.0 },
                true,
            );
            let domain = self.assets.scale(id).map_or(Domain::Textures, |it| it.domain());
            self.add_surface(first, Some(id), Audience::Frame, domain, 1.0);
        }
        // A file that is loaded again comes back with the levels that it has, whether or not a view needs them now.
        for (revision, footprint) in self.assets.reloads() {
            let patch =
                Patch { detail: Detail::Footprint(footprint + 0.01), area: 1.0, is_estimate: false, deferred: 0.0 };
            self.need(revision, Purpose::Lead, patch, false);
        }
        for (id, want) in &mut self.wanted.wants {
            want.weigh_guesses(self.assets.scale(*id).expect("only what has levels is wanted"));
        }
        self.wanted.outlines = [0, 1].map(|at| self.outlines.iter().map(|both| both[at].area()).sum());
    }

    /// The counters do not say which pixels of one texture are which of another. Those that need most of one are taken to
    /// need most of the others, which is so where they share their coordinates.
    fn add_counted(&mut self, &Counted { textures, first_row, counts }: &Counted<'_>) {
        let rows = counts.chunk_by(|a, b| a.0 / BINS as u32 == b.0 / BINS as u32);
        let texture = |row: &[(u32, u32)]| textures[(row[0].0 / BINS as u32 - first_row) as usize];
        // With the pixels of the first bin that have been given out.
        let mut rows: Vec<_> = rows.map(|row| (texture(row), row, 0)).collect();
        while let Some(pixels) = rows.iter().map(|(_, bins, taken)| bins[0].1 - taken).min() {
            let first = self.wanted.needs.len();
            let area = pixels as f32;
            rows.retain_mut(|(id, bins, taken)| {
                let bin = bins[0].0 % BINS as u32;
                for (purpose, bin) in [(Purpose::Visible, bin), (Purpose::Near, bin.saturating_sub(1))] {
                    let patch = Patch { detail: self.detail_of(*id, bin), area, is_estimate: false, deferred: 0.0 };
                    self.need(*id, purpose, patch, purpose == Purpose::Visible);
                }
                *taken += pixels;
                if *taken == bins[0].1 {
                    *bins = &bins[1..];
                    *taken = 0;
                }
                !bins.is_empty()
            });
            self.add_surface(first, None, Audience::Frame, Domain::Textures, area);
        }
    }

    /// The bins count in octaves of the texture's size, so that the levels which are resident make no difference.
    fn detail_of(&self, id: EntryId, bin: u32) -> Detail {
        match self.assets.scale(id).map(|scale| &scale.metric) {
            Some(&Metric::Texels { side_log2, octave }) => Detail::Footprint(
                (bin as f32 + 0.5) / 2.0 + octave as f32 - MipLevel::COARSEST.get() as f32 - side_log2,
            ),
            _ => Detail::Level(MipLevel::COARSEST),
        }
    }

    fn add_stated(&mut self, id: EntryId, demand: Demand) {
        if !self.assets.may_have_levels(self.assets.shown_by(id)) {
            return;
        }
        let scale = self.assets.scale(id);
        let texels = || scale.map_or(1.0, |it| 4f32.powf(-it.footprint_of(demand.detail.level(it)).max(-15.0)));
        let area = demand.area.filter(|area| area.is_finite()).unwrap_or_else(texels).clamp(1e-3, 1e12);
        let purpose = if demand.upcoming { Purpose::Lead } else { Purpose::Visible };
        let first = self.wanted.needs.len();
        self.need(
            id,
            purpose,
            Patch { detail: demand.detail, area, is_estimate: false, deferred: 0.0 },
            !demand.upcoming,
        );
        self.add_surface(first, Some(id), Audience::Frame, scale.map_or(Domain::Textures, |it| it.domain()), area);
    }

    /// Makes a surface of the needs from `first` on, if there are any.
    fn add_surface(&mut self, first: usize, subject: Option<EntryId>, audience: Audience, domain: Domain, area: f32) {
        let needs = first..self.wanted.needs.len();
        if !needs.is_empty() {
            self.wanted.surfaces.push(VisibleSurface { subject, audience, domain, area, is_estimate: false, needs });
        }
    }

    /// Adds to what is wanted of an entry and of its pending revision. If it `is_counted`, the next surface has it.
    fn need(&mut self, id: EntryId, purpose: Purpose, mut patch: Patch, is_counted: bool) {
        let Some(asset) = self.assets.get(id) else { return };
        if asset.sampling.only_level_0 {
            patch.detail = Detail::Footprint(f32::NEG_INFINITY);
        }
        if let Some(revision) = asset.description.next_revision {
            self.need(revision, purpose, patch, false);
        }
        if let Some(other) = asset.sampling.alias_of {
            return self.need(other, purpose, patch, is_counted);
        }
        let scale = asset.description.scale.as_ref();
        let level = scale.map_or(MipLevel::FINEST, |scale| patch.detail.level(scale));
        if is_counted {
            let exact = scale.map_or(0.0, |scale| patch.detail.exact_level(scale));
            self.wanted.needs.push(Need { entry: id, level, exact, is_deferred: patch.deferred > 0.0 });
        }
        // Every asset has its tail, so only what is visible is kept count of that far.
        let Some(scale) = scale.filter(|it| purpose == Purpose::Visible || is_counted || level.finer_than(it.tail))
        else {
            return;
        };
        let want = self.wanted.get_mut(id);
        match purpose {
            Purpose::Visible => want.visible.add(scale, patch, level),
            Purpose::Near => {
                patch.area *= NEAR_SHARE;
                want.near.add(scale, Patch { deferred: 0.0, ..patch }, level);
                if self.leads {
                    want.lead.join(scale, patch, level);
                }
            }
            Purpose::Lead => want.lead.join(scale, patch, level),
        }
    }

    /// For a texture of which feedback says what is visible.
    fn guess(&mut self, id: EntryId, purpose: Purpose, area: f32, footprint: f32) {
        if self.assets.scale(id).is_some_and(|scale| scale.level_for(footprint).finer_than(scale.tail)) {
            let want = self.wanted.get_mut(self.assets.shown_by(id));
            want.guesses[usize::from(purpose != Purpose::Visible)].widen(footprint, area);
        }
    }
}
