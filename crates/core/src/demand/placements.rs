//! Where models and meshes stand in the world.
//!
//! They keep the coordinates that the world had at first, so moving its origin changes one offset.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::{DMat4, DVec3};
use slotmap::SlotMap;

use super::culling::{self, Culling, Looked};
use super::pass::Pass;
use super::planting::{Planting, Replanted, Trees};
use super::posture::{Posture, PostureChange};
use super::reach::{Epochs, Gauge};
use super::tree::{Extent, Name};
use super::{Assets, Cameras, Form, Part, Rig, Shading};
use crate::identity::EntryId;

slotmap::new_key_type! {
    pub struct PlacementId;
}

#[derive(Default)]
pub(crate) struct Placement {
    /// A model or a mesh.
    pub subject: EntryId,
    /// What a mesh is drawn with.
    shading: Option<Arc<Shading>>,
    pub planting: Planting,
    /// Where the subject will be, if that is known before it has loaded.
    expected: Option<Extent>,
    /// With the parts as they were before it.
    posture: Option<Box<(Posture, Arc<[Part]>)>>,
    /// The parts are those of the subject's present form.
    has_form: bool,
    has_new_posture: bool,
    is_dirty: bool,
}

/// How a placement has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moved {
    Near,
    /// Or it has only just appeared.
    Far,
    NewForm,
}

impl Placement {
    pub fn is_drawn_with(&self, texture: EntryId) -> bool {
        self.shading.iter().flat_map(|it| &it.textures).any(|it| it.texture == texture)
    }

    fn parts_of_form(&self, assets: &mut Assets) -> Arc<[Part]> {
        let parts = match assets.form(self.subject) {
            Form::Nothing => Arc::default(),
            Form::Model(parts) => parts.clone(),
            Form::Mesh(facts) => {
                let rig = (!facts.morphs.is_empty())
                    .then(|| Arc::new(Rig { morphs: facts.morphs.clone(), ..Rig::default() }));
                let shading = self.shading.clone().unwrap_or_default();
                facts
                    .parts(self.subject, assets.scale(self.subject).is_some(), &shading)
                    .map(|(_, part)| Part { rig: rig.clone(), ..part })
                    .collect()
            }
        };
        for part in parts.iter() {
            let textures = part.textures.iter().map(|&(id, _)| id);
            for id in textures.chain(part.mesh.map(|(id, _)| id)).chain(part.proxy.as_ref().map(|it| it.mesh)) {
                assets.claim(id);
            }
        }
        parts
    }

    /// Gives it the parts that its subject and its posture make.
    fn update_parts(&mut self, assets: &mut Assets) {
        let parts = (!std::mem::replace(&mut self.has_form, true)).then(|| self.parts_of_form(assets));
        let has_new_posture = std::mem::take(&mut self.has_new_posture);
        match (self.posture.as_deref_mut(), parts) {
            (Some((posture, unposed)), Some(parts)) => {
                self.planting.parts = posture.apply(&parts);
                *unposed = parts;
            }
            (Some((posture, unposed)), None) if has_new_posture => self.planting.parts = posture.apply(unposed),
            (None, Some(parts)) => self.planting.parts = Posture::default().apply(&parts),
            (_, None) => {}
        }
    }
}

#[derive(Default)]
pub(crate) struct Placements {
    all: SlotMap<PlacementId, Placement>,
    trees: Trees,
    by_subject: BTreeMap<EntryId, BTreeSet<PlacementId>>,
    /// The subjects that no frame has shown yet.
    unshown: BTreeSet<EntryId>,
    /// Those whose objects are not up to date.
    dirty: Vec<PlacementId>,
    /// What takes these coordinates to the host's.
    offset: DVec3,
    epochs: Epochs,
    /// For each tree, the cluster whose turn to be looked at is next.
    cursors: [usize; 2],
}

impl Placements {
    #[cfg(feature = "replay")]
    pub fn get(&self, id: PlacementId) -> Option<&Placement> {
        self.all.get(id)
    }

    pub fn of(&self, subject: EntryId) -> impl Iterator<Item = &Placement> {
        self.by_subject.get(&subject).into_iter().flatten().map(|&id| &self.all[id])
    }

    /// The subjects that no frame has shown yet, and that a view may be looking at.
    pub fn awaited<'a>(&'a self, cameras: Option<&'a Cameras>) -> impl Iterator<Item = EntryId> + 'a {
        let may_be_seen = move |it: &Placement| it.expected.is_none_or(|at| cameras.is_some_and(|it| it.may_see(&at)));
        self.unshown.iter().copied().filter(move |&id| self.of(id).any(may_be_seen))
    }

    pub fn offset(&self) -> DVec3 {
        self.offset
    }

    pub(super) fn trees(&self) -> &Trees {
        &self.trees
    }

    /// Whether a survey can see all that there is.
    pub(super) fn are_all_traced(&self) -> bool {
        self.trees.boxed.count == 0 && self.unshown.is_empty()
    }

    pub(super) fn part_count(&self, id: PlacementId) -> usize {
        self.all.get(id).map_or(0, |it| it.planting.parts.len())
    }

    pub(super) fn shift(&mut self, by: DVec3) {
        self.offset += by;
    }

    fn own_coordinates(&self, transform: DMat4) -> DMat4 {
        DMat4 { w_axis: transform.w_axis - self.offset.extend(0.0), ..transform }
    }

    pub(super) fn add(
        &mut self,
        subject: EntryId,
        shading: Option<Arc<Shading>>,
        transform: DMat4,
        assets: &Assets,
    ) -> PlacementId {
        let mut placement = Placement { subject, shading, is_dirty: true, ..Placement::default() };
        placement.planting.transform = self.own_coordinates(transform);
        let id = self.all.insert(placement);
        self.by_subject.entry(subject).or_default().insert(id);
        self.dirty.push(id);
        if assets.is_unshown(subject) {
            self.unshown.insert(subject);
        }
        id
    }

    pub(super) fn expect_at(&mut self, id: PlacementId, [min, max]: [DVec3; 2]) {
        self.all[id].expected = Some(Extent::between(min - self.offset, max - self.offset));
    }

    /// Returns whether it has moved.
    pub(super) fn set_transform(&mut self, id: PlacementId, transform: DMat4) -> bool {
        let transform = self.own_coordinates(transform);
        let Some(placement) = self.all.get_mut(id).filter(|it| it.planting.transform != transform) else {
            return false;
        };
        placement.planting.transform = transform;
        self.mark(id);
        true
    }

    /// Returns whether that has changed it.
    pub(super) fn pose(&mut self, id: PlacementId, change: PostureChange) -> bool {
        let Some(placement) = self.all.get_mut(id) else { return false };
        placement.has_form &= placement.posture.is_some();
        if !placement.posture.get_or_insert_default().0.change(change) && placement.has_form {
            return false;
        }
        placement.has_new_posture = true;
        self.mark(id);
        true
    }

    fn mark(&mut self, id: PlacementId) {
        if !std::mem::replace(&mut self.all[id].is_dirty, true) {
            self.dirty.push(id);
        }
    }

    pub(super) fn remove(&mut self, id: PlacementId) {
        let Some(mut placement) = self.all.remove(id) else { return };
        placement.planting.uproot(id, &mut self.trees);
        let others = self.by_subject.get_mut(&placement.subject).expect("it is placed");
        others.remove(&id);
        if others.is_empty() {
            self.by_subject.remove(&placement.subject);
            self.unshown.remove(&placement.subject);
        }
    }

    /// Call when an asset has changed. Returns whether something that is placed looks different for that.
    pub(super) fn note_asset(&mut self, id: EntryId, assets: &Assets, has_new_form: bool) -> bool {
        let Some(placements) = self.by_subject.get(&id) else { return false };
        if assets.is_unshown(id) {
            self.unshown.insert(id);
        } else {
            self.unshown.remove(&id);
        }
        for &id in placements.iter().take_while(|_| has_new_form) {
            self.all[id].has_form = false;
            if !std::mem::replace(&mut self.all[id].is_dirty, true) {
                self.dirty.push(id);
            }
        }
        has_new_form
    }

    /// Call with the [tail footprints](Assets::tail_footprint) of an asset before and after a change.
    pub(super) fn note_tail(&mut self, before: f32, after: f32) {
        self.epochs.note(before, after);
    }

    /// Brings the trees up to date with the transforms and the subjects. `placed` hears of each that has changed.
    pub(super) fn update(&mut self, assets: &mut Assets, mut placed: impl FnMut(PlacementId, &Placement, Moved)) {
        // Removing searches a cluster, so it comes before those grow.
        self.dirty.retain(|&id| {
            let Some(placement) = self.all.get_mut(id) else { return false };
            placement.is_dirty = false;
            let had_form = placement.has_form;
            placement.update_parts(assets);
            let moved = match placement.planting.has_jumped(id) {
                true => Moved::Far,
                false if had_form => Moved::Near,
                false => Moved::NewForm,
            };
            placed(id, placement, moved);
            if !had_form {
                placement.planting.uproot(id, &mut self.trees);
            }
            !had_form || placement.planting.replant(id, &mut self.trees) == Replanted::Uprooted
        });
        for id in self.dirty.drain(..) {
            self.all[id].planting.plant(id, &mut self.trees);
        }
        self.trees.tidy();
    }

    /// Gives `pass` the bounds that the cameras see, of what no survey stands for. If it `is_rough`, that is far clusters in place of
    /// their objects.
    pub(super) fn look(&mut self, assets: &Assets, cameras: &Cameras, is_rough: bool, pass: &mut Pass<'_>) -> Looked {
        let parts = Parts(&self.all);
        let mut look = |tree, is_traced: bool| {
            let gauge = is_rough.then_some(Gauge { assets, parts, epochs: self.epochs });
            Culling::new(cameras, is_traced, parts, gauge).look(tree, &mut self.cursors[usize::from(is_traced)], pass)
        };
        look(&mut self.trees.boxed, false).and(look(&mut self.trees.traced, true))
    }

    pub(super) fn look_closely(&self, cameras: &Cameras, pass: &mut Pass<'_>) {
        culling::look_closely(&self.trees.boxed, cameras.frustums_for(false), Parts(&self.all), pass);
        culling::look_closely(&self.trees.traced, cameras.frustums_for(true), Parts(&self.all), pass);
    }

    /// Gives `pass` the bounds of a placement that is newer than the latest survey, for the views which that stands for.
    pub(super) fn look_at_unseen(&self, id: PlacementId, cameras: &Cameras, pass: &mut Pass<'_>) {
        let Some(Placement { subject, planting, .. }) = self.all.get(id) else { return };
        for (number, part) in (0..).zip(planting.parts.iter()).filter(|(_, part)| part.proxy.is_some()) {
            let Some(object) = planting.object(id, number) else { continue };
            for (frustum, query) in cameras.frustums_for(false).filter(|(_, query)| query.is_surveyed) {
                if let Some(sight) = frustum.sight(&object.extent, object.area) {
                    pass.add_object(*subject, part, &object, query, &sight);
                }
            }
        }
    }
}

/// Finds what an object is a part of.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a>(&'a SlotMap<PlacementId, Placement>);

impl<'a> Parts<'a> {
    /// With its subject.
    pub fn get(self, (id, number): Name) -> (EntryId, &'a Part) {
        let placement = &self.0[id];
        (placement.subject, &placement.planting.parts[number as usize])
    }
}
