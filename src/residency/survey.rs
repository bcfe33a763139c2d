//! Looks at the world through the views, and works out what each ladder is wanted for.

use std::ops::Range;
use std::time::Duration;

use glam::DVec3;
use slotmap::SlotMap;

use super::culling::{Culling, Seen, Sighted, Visit};
use super::demand::{Detail, Patch};
use super::entry::Entry;
use super::motion::{Motion, Velocity};
use super::outline::Outline;
use super::placements::{Part, Placements};
use super::probe::{Probe, Sight};
use super::reach::{Gauge, Reach};
use super::tree::{Extent, Object};
use super::{Coverage, Demand, MeterId, Residency, View};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::MipLevel;

/// How many places along its path a moving camera is looked at.
const LEAD_PROBES: u32 = 3;
/// What a pixel counts for that only a small move or turn would show, beside one that is or will be in view.
const NEAR_SHARE: f32 = 1.0 / 32.0;
/// A plan looks at no more objects than this, each probe counted. The others stay as they were seen until their turn.
const SIGHTS_PER_PLAN: usize = 1 << 15;

slotmap::new_key_type! {
    /// A view that is fetched ahead, in every frame.
    pub(crate) struct WarmingId;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Visible,
    Near,
    Lead,
}

/// Whose coverage some pixels count in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Frame,
    Warming(WarmingId),
}

/// What a probe is for.
#[derive(Clone, Copy)]
pub(super) struct Inquiry {
    purpose: Purpose,
    pub audience: Option<Audience>,
    meter: Option<MeterId>,
    /// The place of its view.
    view: u32,
    /// What is added to the footprints of textures, unless it draws none.
    mip_bias: Option<f32>,
    /// The same for meshes.
    error_log2: f32,
    /// Both without the `log2`.
    factors: [f32; 2],
}

impl Inquiry {
    /// Whether tails will do where a pixel has this size.
    pub fn is_beyond(&self, reach: Reach, pixel_size: f32) -> bool {
        reach.ends_before(self.factors.map(|factor| factor * pixel_size))
    }
}

/// Some pixels, and what they need.
pub(super) struct Sighting {
    /// The model or mesh that they belong to, or the asset for which demand was stated. Feedback knows none.
    pub subject: Option<EntryId>,
    pub audience: Audience,
    pub domain: Domain,
    pub area: f32,
    /// The area is from bounds, and may lie behind others.
    pub is_estimate: bool,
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
    pub views: Vec<(View, Velocity)>,
    motions: Vec<(Identity, Motion)>,
    /// Each with the first aim that has it.
    pub warmings: SlotMap<WarmingId, (View, u64)>,
    /// Stated since the last frame began.
    stated: Vec<(EntryId, Demand)>,
    /// Stated for the current frame.
    pub direct: Vec<(EntryId, Demand)>,
    probes: Vec<(Probe, Inquiry)>,
    /// Counts the changes of the views.
    aim: u64,
    /// Every cluster has been seen with this aim, or a later one.
    pub oldest_aim: u64,
    /// The cluster whose turn is next.
    cursor: usize,
    /// The views or the world have changed since the sightings were made.
    pub stale: bool,
    /// A view has jumped since the last plan.
    pub cut: bool,
    pub sightings: Vec<Sighting>,
    pub needs: Vec<(EntryId, MipLevel)>,
    /// Far objects were seen by the cluster, and are in no sighting and no want.
    is_rough: bool,
    /// The pixels of those, for textures and for geometry. They have all that they need.
    pub far_areas: Vec<(Audience, [f64; 2])>,
    /// The most pixels that the estimates can have together, for textures and for geometry.
    pub outlines: [f64; 2],
    /// The coverage of the sightings, of textures and of geometry, while nothing changes.
    pub measured: Option<[Coverage; 2]>,
}

/// The places along a view's way within `time`, or itself if it is upcoming.
fn led(&(view, velocity): &(View, Velocity), time: Duration) -> impl Iterator<Item = View> {
    let steps = (1..=LEAD_PROBES).filter(move |_| !view.upcoming && !velocity.is_zero());
    let ahead = steps.map(move |step| View { pose: velocity.carry(view.pose, time * step / LEAD_PROBES), ..view });
    ahead.chain(view.upcoming.then_some(view)).map(View::upcoming)
}

impl Survey {
    /// Whether some view of the frame may see a box.
    pub fn may_see(&self, extent: &Extent) -> bool {
        self.probes.iter().any(|(probe, inquiry)| inquiry.audience == Some(Audience::Frame) && probe.may_see(extent))
    }

    /// Looks at the clusters that have changed, or at all if a view has, as far as `most_work` goes. Returns whether that was all.
    fn look_in_turn(
        culling: &Culling<'_>,
        visits: &mut [Visit<'_>],
        aim: u64,
        cursor: &mut usize,
        most_work: usize,
    ) -> bool {
        let (mut work, first) = (0, (*cursor).min(visits.len()));
        for place in (first..visits.len()).chain(0..first) {
            if visits[place].sights.aim != Some(aim) {
                if work >= most_work {
                    *cursor = place;
                    return false;
                }
                work += culling.look(&mut visits[place], aim);
            }
        }
        true
    }
}

impl Residency {
    /// Adds to the demand of the next frame.
    pub fn demand(&mut self, ladder: EntryId, demand: Demand) {
        self.survey.stated.push((ladder, demand));
    }

    /// Replaces the views and the stated demand with those of a new frame.
    pub fn look(&mut self, views: &[View]) {
        self.listener.follow(self.now);
        let survey = &mut self.survey;
        let identity = |index: usize, view: &View| view.id.map_or(Identity::Position(index), Identity::Named);
        let usable = || views.iter().enumerate().filter(|(_, view)| view.makes_sense());
        survey.motions.retain(|(known, _)| usable().any(|(index, view)| identity(index, view) == *known && !view.cut));

        let mut moved = survey.views.len() != usable().count();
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
                Some(before) => moved |= std::mem::replace(before, seen) != seen,
                None => survey.views.push(seen),
            }
            survey.cut |= view.cut && !view.geometry_only;
        }
        let changed = self.meters.begin_frame(views, moved) || moved || survey.stated != survey.direct;
        std::mem::swap(&mut survey.direct, &mut survey.stated);
        survey.stated.clear();
        survey.aim += u64::from(moved);
        survey.stale |= changed;
        self.changed |= changed;
    }

    /// Fetches what a view needs as lead, until it is [forgotten](Self::forget_view).
    pub fn warm_view(&mut self, view: View) -> WarmingId {
        self.views_changed();
        self.survey.warmings.insert((view, self.survey.aim))
    }

    pub fn forget_view(&mut self, id: WarmingId) {
        self.survey.warmings.remove(id);
        self.views_changed();
    }

    pub fn set_lead(&mut self, lead: bool) {
        self.policy.lead = lead;
        self.views_changed();
    }

    pub fn lead_views(&self) -> Vec<View> {
        let time = self.latency.lead_time();
        let all = self.survey.views.iter().filter(|_| self.policy.lead).flat_map(|it| led(it, time));
        all.chain(self.survey.warmings.values().map(|(view, _)| view.upcoming())).collect()
    }

    fn views_changed(&mut self) {
        self.survey.aim += 1;
        (self.survey.stale, self.changed) = (true, true);
    }

    /// Moves the whole world, with the cameras that look at it.
    pub fn shift_world(&mut self, by: DVec3) {
        let views = self
            .survey
            .views
            .iter_mut()
            .map(|it| &mut it.0)
            .chain(self.survey.warmings.values_mut().map(|it| &mut it.0));
        views.for_each(|view| view.pose.eye += by);
        self.survey.motions.iter_mut().for_each(|(_, motion)| motion.shift(by));
        self.placements.shift(by);
        self.listener.shift(by);
        self.views_changed();
    }

    fn aim_probes(&mut self) {
        let Survey { views, warmings, probes, .. } = &mut self.survey;
        let inquiry = |view: &View, place: usize, purpose, audience: Option<Audience>| Inquiry {
            purpose,
            audience: audience.filter(|&it| !view.geometry_only || it != Audience::Frame),
            meter: view.meter.filter(|_| !view.upcoming),
            view: place as u32,
            mip_bias: (!view.geometry_only).then_some(view.mip_bias),
            error_log2: view.geometry_error.log2(),
            factors: [if view.geometry_only { f32::INFINITY } else { view.mip_bias.exp2() }, view.geometry_error],
        };
        probes.clear();
        for (place, moving @ (view, _)) in views.iter().enumerate() {
            let mut add = |pose, margin, purpose, audience| {
                probes.push((Probe::new(view, pose, margin), inquiry(view, place, purpose, audience)));
            };
            if !view.upcoming {
                add(view.pose, false, Purpose::Visible, Some(Audience::Frame));
                add(view.pose, true, Purpose::Near, None);
            }
            for ahead in led(moving, self.latency.lead_time()).filter(|_| self.policy.lead) {
                add(ahead.pose, false, Purpose::Lead, None);
            }
        }
        for (id, (view, _)) in warmings.iter().filter(|(_, (view, _))| view.makes_sense()) {
            let inquiry = inquiry(&view.upcoming(), 0, Purpose::Lead, Some(Audience::Warming(id)));
            probes.push((Probe::new(view, view.pose, false), inquiry));
        }
    }

    /// Works out every ladder's want and the sightings again, if anything that they rest on has changed.
    pub(super) fn survey_if_stale(&mut self) {
        if std::mem::take(&mut self.survey.stale) {
            self.survey(false);
        }
    }

    /// Call before asking what the views need of one entry, which may be far.
    pub(super) fn survey_closely(&mut self) {
        if self.survey.is_rough {
            self.survey(true);
        }
    }

    pub(super) fn survey(&mut self, closely: bool) {
        let mut before = Vec::with_capacity(self.streamed.len());
        for &id in &self.streamed {
            let ladder = self.entries.get_mut(id).and_then(Entry::ladder_mut);
            before.push(ladder.map_or(0, |ladder| {
                let wanted = std::mem::take(&mut ladder.want).finest().map_or(MipLevel::COUNT, MipLevel::index);
                ladder.last_wanted[wanted..].fill(self.now);
                wanted as u32
            }));
        }
        self.aim_probes();
        self.refresh_placements();
        self.survey.sightings.clear();
        self.survey.needs.clear();
        self.survey.far_areas.clear();
        self.add_estimates(closely);
        self.add_readings();
        self.add_stated();

        for (at, &id) in self.streamed.iter().enumerate() {
            let Some(ladder) = self.entries.get_mut(id).and_then(Entry::ladder_mut) else { continue };
            ladder.want.weigh_guesses(&ladder.shape);
            if let Some((finest, &before)) = ladder.want.finest().zip(before.get(at)) {
                self.retention.hit(id, finest.get()..before);
            }
        }
    }

    fn add_estimates(&mut self, closely: bool) {
        let mut placements = std::mem::take(&mut self.placements);
        let (Placements { all, tree, epoch, .. }, survey) = (&mut placements, &mut self.survey);
        let is_rough = !closely && tree.count > self.policy.small_world;
        survey.aim += u64::from(std::mem::replace(&mut survey.is_rough, is_rough) != is_rough);
        let gauge =
            Gauge { entries: &self.entries, placements: all, epoch: *epoch, next_frame: self.retirement.next_frame() };
        let mut culling = Culling::new(&survey.probes, is_rough.then_some(gauge));
        let (mut visits, most_work) = (culling.visits(tree), if closely { usize::MAX } else { SIGHTS_PER_PLAN });
        if !Survey::look_in_turn(&culling, &mut visits, survey.aim, &mut survey.cursor, most_work) {
            (survey.stale, self.changed) = (true, true);
        }
        let aims = visits.iter().map(|it| it.sights.aim.unwrap_or(survey.oldest_aim));
        survey.oldest_aim = aims.min().unwrap_or(survey.aim);

        let pixels = |(view, _): &(View, _)| Outline::new(view.viewport.element_product().into());
        let mut outlines: [Vec<_>; 2] = std::array::from_fn(|_| survey.views.iter().map(pixels).collect());
        for Visit { objects, sights, .. } in &visits {
            for seen in &sights.seen {
                let counted = match seen.what {
                    Sighted::Object(at) => {
                        let (object, placement) = (&objects[at], &all[objects[at].name.0]);
                        self.add_estimate(placement.subject, seen, object, &placement.parts[object.name.1 as usize])
                    }
                    Sighted::Far(domain) => self.add_far(domain, seen),
                };
                let is_shown = seen.inquiry.audience == Some(Audience::Frame);
                for (outlines, _) in outlines.iter_mut().zip(counted).filter(|&(_, counted)| counted && is_shown) {
                    outlines.get_mut(seen.inquiry.view as usize).into_iter().for_each(|it| it.add(seen.sight.tiles));
                }
            }
        }
        self.placements = placements;
        self.survey.outlines = outlines.map(|all| all.iter().map(Outline::area).sum());
    }

    /// Returns whether it has counted textures, and geometry.
    fn add_far(&mut self, domain: usize, Seen { inquiry, sight, .. }: &Seen) -> [bool; 2] {
        let is_metered = inquiry.meter.is_some_and(|meter| self.meters.holds(meter));
        let counts = domain == 1 || (inquiry.mip_bias.is_some() && !is_metered);
        let (Some(audience), true, areas) = (inquiry.audience, counts, &mut self.survey.far_areas) else {
            return [false; 2];
        };
        let at = areas.iter().position(|&(known, _)| known == audience).unwrap_or_else(|| {
            areas.push((audience, [0.0; 2]));
            areas.len() - 1
        });
        areas[at].1[domain] += f64::from(sight.area);
        [domain == 0, domain == 1]
    }

    /// Returns whether it has made a sighting of textures, and one of geometry.
    fn add_estimate(&mut self, subject: EntryId, seen: &Seen, object: &Object, part: &Part) -> [bool; 2] {
        let Inquiry { purpose, audience, meter, mip_bias, error_log2, .. } = seen.inquiry;
        let Sight { pixel_log2, slant_log2, is_even, area, .. } = seen.sight;
        let (first, subject) = (self.survey.needs.len(), Some(subject));
        let patch = |footprint| Patch { detail: Detail::Footprint(footprint), area, is_estimate: !is_even };
        for &(id, density) in mip_bias.iter().flat_map(|_| &part.textures) {
            let footprint = density - object.scale_log2 + pixel_log2 + slant_log2 + mip_bias.unwrap_or_default();
            if !meter.is_some_and(|meter| self.meters.knows(meter, id)) {
                self.need(id, purpose, patch(footprint), audience.is_some());
            } else if purpose == Purpose::Visible || self.policy.lead {
                self.guess(id, purpose, area, footprint);
            }
        }
        let sighting = |domain| Sighting {
            subject,
            audience: audience.unwrap_or(Audience::Frame),
            domain,
            area,
            is_estimate: true,
            needs: 0..0,
        };
        let textured = self.add_sighting(first, sighting(Domain::Textures));
        let first = self.survey.needs.len();
        if let Some(mesh) = part.mesh.filter(|&mesh| self.entries.get(mesh).is_some_and(|it| it.mesh().is_none())) {
            self.need(mesh, purpose, patch(pixel_log2 + error_log2 - object.size_log2), audience.is_some());
        }
        [textured, self.add_sighting(first, sighting(Domain::Geometry))]
    }

    fn add_stated(&mut self) {
        for index in 0..self.survey.direct.len() {
            let (id, demand) = self.survey.direct[index];
            let Some(entry) = self.entries.get(self.shown_by(id)).filter(|it| it.mesh().is_none()) else { continue };
            let shape = entry.ladder().map(|ladder| &ladder.shape);
            let texels = || shape.map_or(1.0, |it| 4f32.powf(-it.footprint_of(demand.detail.level(it)).max(-15.0)));
            let area = demand.area.filter(|area| area.is_finite()).unwrap_or_else(texels).clamp(1e-3, 1e12);
            let (first, domain) = (self.survey.needs.len(), shape.map_or(Domain::Textures, |it| it.domain()));
            let purpose = if demand.upcoming { Purpose::Lead } else { Purpose::Visible };
            self.need(id, purpose, Patch { detail: demand.detail, area, is_estimate: false }, !demand.upcoming);
            let (subject, audience) = (Some(id), Audience::Frame);
            self.add_sighting(first, Sighting { subject, audience, domain, area, is_estimate: false, needs: 0..0 });
        }

        // A file that is loaded again comes back with the levels that it has, whether or not a view needs them now.
        let detail = |&id: &EntryId| {
            let (entry, old) = self.entries.get(id).and_then(|entry| Some((entry, entry.ladder()?)))?;
            let successor = entry.successor.filter(|&it| self.entries[it].batch.is_some())?;
            Some((successor, Detail::Footprint(old.shape.footprint_of(old.detail?.top) + 0.01)))
        };
        for (successor, detail) in self.revised.iter().filter_map(detail).collect::<Vec<_>>() {
            self.need(successor, Purpose::Lead, Patch { detail, area: 1.0, is_estimate: false }, false);
        }
    }

    /// Gives it the needs from `first` on, if there are any, and returns whether there are.
    pub(super) fn add_sighting(&mut self, first: usize, sighting: Sighting) -> bool {
        let needs = first..self.survey.needs.len();
        self.survey.sightings.extend((!needs.is_empty()).then_some(Sighting { needs, ..sighting }));
        first < self.survey.needs.len()
    }

    /// Adds to the want of an entry and of its successor. If it is `counted`, the next sighting has it.
    pub(super) fn need(&mut self, id: EntryId, purpose: Purpose, mut patch: Patch, counted: bool) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        if entry.sampling.only_level_0 {
            patch.detail = Detail::Footprint(f32::NEG_INFINITY);
        }
        if let Some(other) = entry.sampling.alias_of {
            let successor = entry.successor;
            self.need(other, purpose, patch, counted);
            if let Some(successor) = successor {
                self.need(successor, purpose, patch, false);
            }
            return;
        }
        let (successor, mut level) = (entry.successor, MipLevel::FINEST);
        if let Some(ladder) = entry.ladder_mut() {
            let patch = Patch { area: patch.area * if purpose == Purpose::Near { NEAR_SHARE } else { 1.0 }, ..patch };
            level = patch.detail.level(&ladder.shape);
            match purpose {
                Purpose::Visible => ladder.want.visible.add(&ladder.shape, patch, level),
                // Every ladder has its tail, so only what is visible is kept count of that far.
                _ if !level.finer_than(ladder.shape.tail) && !counted && successor.is_none() => return,
                Purpose::Near => ladder.want.near.add(&ladder.shape, patch, level),
                Purpose::Lead => {}
            }
            if purpose == Purpose::Lead || (purpose == Purpose::Near && self.policy.lead) {
                ladder.want.lead.widen(&ladder.shape, patch, level);
            }
            self.streamed.extend((!std::mem::replace(&mut ladder.listed, true)).then_some(id));
        }
        self.survey.needs.extend(counted.then_some((id, level)));
        successor.into_iter().for_each(|successor| self.need(successor, purpose, patch, false));
    }

    fn guess(&mut self, id: EntryId, purpose: Purpose, area: f32, footprint: f32) {
        let id = self.shown_by(id);
        let Some(ladder) = self.entries.get_mut(id).and_then(Entry::ladder_mut) else { return };
        if ladder.shape.level_for(footprint).finer_than(ladder.shape.tail) {
            ladder.want.guesses[usize::from(purpose != Purpose::Visible)].widen(footprint, area);
            self.list_streamed(id);
        }
    }
}
