//! Adds up what is wanted: from surveys, from the bounds that the frustums see, from feedback, and from what the host has stated.

use std::collections::BTreeSet;
use std::time::Duration;

use glam::DVec2;

use super::cameras::{Purpose, Query};
use super::feedback::{Cell, Counted};
use super::frustum::{MARGIN_LEVELS, Sight};
use super::motion::Velocity;
use super::outline::Outline;
use super::survey::{Area, Bound, Sighting, TOLERANCE};
use super::tiles::WantedTiles;
use super::tree::Object;
use super::want::{Detail, HIDDEN_LEVELS, Patch};
use super::{
    Assets, Audience, BINS, Cameras, Demand, Feedbacks, ImageWindow, Metric, Need, Part, Spot, VisibleSurface, Wanted,
};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::tiling::Tile;
use crate::units::MipLevel;

/// What a pixel counts for that only a small move or turn would show, beside one that is or will be in view.
pub(super) const NEAR_SHARE: f32 = 1.0 / 32.0;

/// What a pixel of some bounds counts for, where a survey has not seen it.
const HIDDEN_SHARE: f32 = 1.0 / 1024.0;

pub(super) struct Pass<'a> {
    wanted: &'a mut Wanted,
    assets: &'a Assets,
    feedbacks: &'a Feedbacks,
    leads: bool,
    lead_time: Duration,
    pub now: Duration,
    /// Of the pass before, unless a view has jumped since.
    old_tiles: WantedTiles,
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
        let old_tiles = Some(std::mem::take(&mut wanted.tiles)).filter(|_| !cameras.has_cut()).unwrap_or_default();
        wanted.clear();
        wanted.is_rough = is_rough;
        let drawn = cameras.views().filter(|view| !view.upcoming && !view.geometry_only);
        wanted.pixels = drawn.map(|view| f64::from(view.viewport.element_product())).sum();
        let outlines =
            cameras.views().map(|view| [(); 2].map(|()| Outline::new(view.viewport.element_product().into())));
        Self {
            wanted,
            assets,
            feedbacks,
            leads: cameras.leads(),
            lead_time: cameras.lead_time(),
            now: Duration::ZERO,
            old_tiles,
            expects_survey: false,
            outlines: outlines.collect(),
        }
    }

    /// Adds a part of `subject` that a frustum sees.
    pub fn add_object(&mut self, subject: EntryId, part: &Part, object: &Object, query: &Query, sight: &Sight) {
        let Query { purpose, audience, mip_bias, error_log2, .. } = *query;
        self.wanted.is_provisional |= part.proxy.is_some() && audience == Some(Audience::Frame);
        let deferred = if part.proxy.is_some() && self.expects_survey { HIDDEN_LEVELS } else { 0.0 };
        let area = sight.area;
        let spot = if part.proxy.is_some() { Spot::Unknown } else { Spot::Anywhere };
        let patch = |footprint| Patch {
            detail: Detail::Footprint(footprint),
            area,
            is_estimate: !sight.is_even,
            deferred,
            spot,
        };
        let first = self.wanted.needs.len();
        for &(id, density) in mip_bias.iter().flat_map(|_| part.textures.iter()) {
            let footprint =
                density - object.scale_log2 + sight.pixel_log2 + sight.slant_log2 + mip_bias.unwrap_or_default();
            if !self.is_counted_by_gpu(query, id) {
                self.need(id, purpose, patch(footprint), audience.is_some());
            } else if purpose == Purpose::Visible || self.leads {
                self.guess(id, purpose, area, footprint);
            }
        }
        self.add_estimate(first, subject, Domain::Textures, query, sight);
        if let Some((mesh, _)) = part.mesh.filter(|&(mesh, _)| self.assets.may_fall_short(mesh)) {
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
        for (areas, purpose) in sighting.tiles.iter().zip([query.purpose, Purpose::Near, Purpose::Lead]) {
            for area in areas {
                let is_counted = purpose == Purpose::Visible && self.is_counted_by_gpu(query, area.entry);
                let purpose = if is_counted { Purpose::Near } else { purpose };
                if self.leads || purpose == query.purpose {
                    self.need_tile(area.entry, area.tile, [area.level, area.weight], purpose);
                }
            }
        }
        for bound in &sighting.bounds {
            self.add_bound(bound, query);
        }
    }

    fn is_counted_by_gpu(&self, query: &Query, id: EntryId) -> bool {
        query.feedback.is_some_and(|feedback| match self.assets.tiling(id) {
            Some(_) => self.feedbacks.knows_tiles(feedback, id),
            None => self.feedbacks.knows(feedback, id),
        })
    }

    /// Wants a tile for pixels that would sample a level. A pending revision gets the same, if it is cut in the same way.
    fn need_tile(&mut self, id: EntryId, tile: Tile, level_and_pixels: [f32; 2], purpose: Purpose) {
        let Some(asset) = self.assets.get(id) else { return };
        let Some(tiling) = &asset.description.tiling else { return };
        let revision = asset.description.next_revision.filter(|&it| self.assets.tiling(it) == Some(tiling));
        for id in [id].into_iter().chain(revision) {
            self.wanted.tiles.add((id, tiling), tile, level_and_pixels, (purpose, self.now));
        }
    }

    /// Adds a window of a 2D program, with its margin and the places along its way.
    pub fn add_window(&mut self, id: EntryId, window: ImageWindow, velocity: Velocity) {
        let ahead = [self.lead_time / 2, self.lead_time].into_iter().filter(|_| !velocity.is_zero());
        let ahead = ahead.map(|time| (window.carried(velocity, time).with_margin(), Purpose::Lead));
        let lead = [(window.with_margin(), Purpose::Near)].into_iter().chain(ahead);
        let leads = self.leads;
        for (window, purpose) in [(window, Purpose::Visible)].into_iter().chain(lead.filter(|_| leads)) {
            let footprint = window.footprint(self.assets.aspect(self.assets.shown_by(id))) + TOLERANCE;
            self.add_rectangle(id, window.corners, [footprint, window.pixels.element_product()], purpose);
        }
    }

    /// Adds the pixels that show a rectangle of a texture, all with one footprint.
    fn add_rectangle(&mut self, id: EntryId, corners: [DVec2; 2], [footprint, pixels]: [f32; 2], purpose: Purpose) {
        let whole = Patch::exact(Detail::Footprint(footprint), pixels);
        let tiling = self.assets.tiling(id);
        let mut patches = vec![whole];
        if let Some((tiling, level)) = tiling.and_then(|it| Some((it, it.level_for(footprint)?))) {
            patches.clear();
            for (tile, share) in tiling.tiles_under(level as u32, corners) {
                self.need_tile(id, tile, [level, pixels * share], purpose);
                patches.push(Patch { area: pixels * share, spot: Spot::In(tile), ..whole });
            }
        }
        for patch in patches {
            let first = self.wanted.needs.len();
            self.need(id, purpose, patch, purpose == Purpose::Visible);
            self.add_surface(first, Some(id), Audience::Frame, Domain::Textures, patch.area);
        }
    }

    /// Adds a part of a texture that feedback has counted.
    fn add_cell(&mut self, Cell { texture, corners, octave, pixels }: Cell) {
        let footprint = match self.assets.tiling(texture) {
            Some(tiling) => octave + tiling.size[0].max(tiling.size[1]).ilog2() as f32 - tiling.side_log2(),
            None => return,
        };
        self.add_rectangle(texture, corners, [footprint, pixels], Purpose::Visible);
    }

    fn add_area(&mut self, area: &Area, query: &Query, purpose: Purpose, bias: f32) {
        for &(id, footprint) in &area.needs {
            let spot = area.spots.iter().find(|&&(other, _)| other == id).map_or(Spot::Unknown, |&(_, spot)| spot);
            let patch = Patch { spot, ..Patch::exact(Detail::Footprint(footprint + bias), area.weight) };
            if area.domain == Domain::Geometry && !self.assets.may_fall_short(id) {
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
        if !self.assets.may_fall_short(entry) {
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
                tile: None,
            });
            self.add_surface(first, None, audience, domain, 0.0);
        }
        if let Some(scale) = scale.filter(|_| self.leads || query.audience.is_some_and(|it| it != Audience::Frame)) {
            let detail = Detail::Footprint(footprint.max(scale.footprint_of(MipLevel::FINEST)) + HIDDEN_LEVELS);
            self.need(entry, Purpose::Lead, Patch::estimate(detail, pixels * HIDDEN_SHARE), false);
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
        self.feedbacks.for_each_cell(|cell| self.add_cell(cell));
        for &(id, demand) in stated {
            self.add_stated(id, demand);
        }
        // Nothing says how large these are on the screen, so each counts as one pixel that needs all of it.
        for &id in drawn {
            let first = self.wanted.needs.len();
            let detail = Detail::Level(MipLevel::FINEST);
            self.need(id, Purpose::Lead, Patch::estimate(detail, HIDDEN_SHARE * HIDDEN_SHARE), true);
            let domain = self.assets.scale(id).map_or(Domain::Textures, |it| it.domain());
            self.add_surface(first, Some(id), Audience::Frame, domain, 1.0);
        }
        // A file that is loaded again comes back with the levels that it has, whether or not a view needs them now.
        for (revision, footprint) in self.assets.reloads() {
            let patch = Patch::exact(Detail::Footprint(footprint + 0.01), 1.0);
            self.need(revision, Purpose::Lead, patch, false);
        }
        for (id, want) in &mut self.wanted.wants {
            want.weigh_guesses(self.assets.scale(*id).expect("only what has levels is wanted"));
        }
        let unknown = self.wanted.needs.iter().filter(|need| matches!(need.tile, Some((Spot::Unknown, _))));
        let unknown: BTreeSet<_> = unknown.map(|need| need.entry).collect();
        self.wanted.is_provisional |= !unknown.is_empty();
        self.wanted.tiles.limit_lead();
        let since = self.now.saturating_sub(self.lead_time);
        self.wanted.tiles.carry_over(self.old_tiles, since, |id| unknown.contains(&id));
        self.wanted.outlines = [0, 1].map(|at| self.outlines.iter().map(|both| both[at].area()).sum());
    }

    /// The counters do not say which pixels of one texture are which of another. Those that need most of one are taken to
    /// need most of the others, which is so where they share their coordinates.
    fn add_counted(&mut self, &Counted { textures, first_row, counts }: &Counted<'_>) {
        let rows = counts.chunk_by(|a, b| a.0 / BINS as u32 == b.0 / BINS as u32);
        let texture = |row: &[(u32, u32)]| textures[(row[0].0 / BINS as u32 - first_row) as usize];
        // With the pixels of the first bin that have been given out.
        let mut rows: Vec<_> = rows.map(|row| (texture(row), row, 0)).collect();
        // Counts of levels do not say which tiles are seen.
        rows.retain(|&(id, ..)| self.assets.tiling(id).is_none());
        while let Some(pixels) = rows.iter().map(|(_, bins, taken)| bins[0].1 - taken).min() {
            let first = self.wanted.needs.len();
            let area = pixels as f32;
            rows.retain_mut(|(id, bins, taken)| {
                let bin = bins[0].0 % BINS as u32;
                for (purpose, bin) in [(Purpose::Visible, bin), (Purpose::Near, bin.saturating_sub(1))] {
                    let patch = Patch::exact(self.detail_of(*id, bin), area);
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
        if !self.assets.may_fall_short(self.assets.shown_by(id)) {
            return;
        }
        let scale = self.assets.scale(id);
        let texels = || scale.map_or(1.0, |it| 4f32.powf(-it.footprint_of(demand.detail.level(it)).max(-15.0)));
        let area = demand.area.filter(|area| area.is_finite()).unwrap_or_else(texels).clamp(1e-3, 1e12);
        let purpose = if demand.upcoming { Purpose::Lead } else { Purpose::Visible };
        let first = self.wanted.needs.len();
        self.need(id, purpose, Patch { spot: Spot::Anywhere, ..Patch::exact(demand.detail, area) }, !demand.upcoming);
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
        let tile_level = match (&asset.description.tiling, patch.detail) {
            (Some(tiling), Detail::Footprint(footprint)) => tiling.level_for(footprint).map(|level| (tiling, level)),
            _ => None,
        };
        if let Some((tiling, level)) = tile_level.filter(|_| patch.spot == Spot::Anywhere && purpose != Purpose::Near) {
            self.wanted.tiles.add_level((id, tiling), [level, patch.area], (purpose, self.now));
        }
        if is_counted {
            let tile = tile_level.map(|(_, level)| (patch.spot, level));
            let exact = scale.map_or(0.0, |scale| patch.detail.exact_level(scale));
            self.wanted.needs.push(Need { entry: id, level, exact, is_deferred: patch.deferred > 0.0, tile });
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
