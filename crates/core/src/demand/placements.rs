//! Where models and meshes stand in the world.
//!
//! They keep the coordinates that the world had at first, so moving its origin changes one offset.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::{DMat4, DVec3};
use slotmap::SlotMap;

use super::culling::{self, Culling, Looked};
use super::pass::Pass;
use super::reach::{Epochs, Gauge};
use super::tree::{Extent, Name, Node, Object};
use super::{Assets, Cameras, Form};
use crate::bounds::Bounds;
use crate::identity::EntryId;

slotmap::new_key_type! {
    pub struct PlacementId;
}

/// One piece of a model that has textures or levels of detail.
#[derive(Clone, Debug)]
pub struct Part {
    /// From the part's own space, which the other fields are in, to the model's.
    pub transform: DMat4,
    pub bounds: Bounds,
    pub area: f32,
    /// Each texture, with the `log2` of its UV units for each unit of length. Minus infinity asks for level 0
    /// at any distance.
    pub textures: Vec<(EntryId, f32)>,
    /// Its mesh, if that has levels of detail.
    pub mesh: Option<EntryId>,
}

impl Part {
    fn placed(&self, transform: DMat4) -> Object {
        let transform = transform * self.transform;
        let (center, half) = self.bounds.placed(&transform);
        // The most that any face is stretched, since that is where texels are largest.
        let [x, y, z] = [0, 1, 2].map(|axis| transform.col(axis).truncate().length() as f32);
        let stretch = (x * y).max(y * z).max(z * x);
        Object {
            extent: Extent { center, half: half.into() },
            area: self.area * stretch,
            scale_log2: stretch.log2() / 2.0,
            size_log2: self.mesh.map_or(0.0, |_| (self.bounds.diagonal() * x.max(y).max(z)).log2()),
            ..Object::default()
        }
    }
}

#[derive(Default)]
pub(crate) struct Placement {
    /// A model or a mesh.
    subject: EntryId,
    /// What a mesh is drawn with.
    pub textures: Vec<EntryId>,
    pub transform: DMat4,
    /// Where the subject will be, if that is known before it has loaded.
    expected: Option<Extent>,
    /// Empty until the subject has loaded.
    pub parts: Arc<[Part]>,
    /// The parts that are in the tree, each with its centre there.
    planted: Vec<(u32, DVec3)>,
    /// The parts are those of the subject's present form.
    has_form: bool,
    is_dirty: bool,
}

impl Placement {
    fn take_form(&mut self, form: &Form) {
        self.has_form = true;
        self.parts = match form {
            Form::Nothing => Arc::default(),
            Form::Model(parts) => parts.clone(),
            Form::Mesh(surface) => Arc::new([Part {
                transform: DMat4::IDENTITY,
                bounds: surface.bounds,
                area: surface.area,
                textures: self.textures.iter().map(|&id| (id, surface.density_log2(0, 1.0))).collect(),
                mesh: Some(self.subject),
            }]),
        };
    }

    /// What is scaled to nothing shows nothing.
    fn object(&self, id: PlacementId, number: u32) -> Option<Object> {
        let object = Object { name: (id, number), ..self.parts[number as usize].placed(self.transform) };
        (object.extent.makes_sense() && object.scale_log2.is_finite()).then_some(object)
    }

    fn uproot(&mut self, id: PlacementId, tree: &mut Node) {
        for (number, center) in self.planted.drain(..) {
            tree.remove((id, number), center);
        }
    }

    fn plant(&mut self, id: PlacementId, tree: &mut Node) {
        self.planted.reserve_exact(self.parts.len());
        for number in 0..self.parts.len() as u32 {
            if let Some(object) = self.object(id, number) {
                self.planted.push((number, object.extent.center));
                tree.insert(object);
            }
        }
    }

    /// Moves its objects within their clusters, which then keep how they were seen. Returns whether all could stay.
    fn nudge(&mut self, id: PlacementId, tree: &mut Node) -> bool {
        if !self.has_form || self.planted.len() != self.parts.len() {
            return false;
        }
        for at in 0..self.planted.len() {
            let (number, center) = self.planted[at];
            match self.object(id, number) {
                Some(object) if tree.replace(center, object) => self.planted[at].1 = object.extent.center,
                _ => return false,
            }
        }
        true
    }
}

#[derive(Default)]
pub(crate) struct Placements {
    all: SlotMap<PlacementId, Placement>,
    tree: Node,
    by_subject: BTreeMap<EntryId, BTreeSet<PlacementId>>,
    /// The subjects that no frame has shown yet.
    unshown: BTreeSet<EntryId>,
    /// Those whose objects are not up to date.
    dirty: Vec<PlacementId>,
    /// What takes these coordinates to the host's.
    offset: DVec3,
    epochs: Epochs,
    /// The cluster whose turn to be looked at is next.
    cursor: usize,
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

    pub(super) fn tree(&self) -> &Node {
        &self.tree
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
        textures: Vec<EntryId>,
        transform: DMat4,
        assets: &Assets,
    ) -> PlacementId {
        let transform = self.own_coordinates(transform);
        let id = self.all.insert(Placement { subject, textures, transform, is_dirty: true, ..Placement::default() });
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
        let Some(placement) = self.all.get_mut(id).filter(|placement| placement.transform != transform) else {
            return false;
        };
        placement.transform = transform;
        if !std::mem::replace(&mut placement.is_dirty, true) {
            self.dirty.push(id);
        }
        true
    }

    pub(super) fn remove(&mut self, id: PlacementId) {
        let Some(mut placement) = self.all.remove(id) else { return };
        placement.uproot(id, &mut self.tree);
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

    /// Brings the tree up to date with the transforms and the subjects. `placed` hears of each that has changed.
    pub(super) fn update(&mut self, assets: &Assets, mut placed: impl FnMut(PlacementId)) {
        // Removing searches a cluster, so it comes before those grow.
        self.dirty.retain(|&id| {
            let Some(placement) = self.all.get_mut(id) else { return false };
            placement.is_dirty = false;
            placed(id);
            if placement.nudge(id, &mut self.tree) {
                return false;
            }
            placement.uproot(id, &mut self.tree);
            true
        });
        for id in self.dirty.drain(..) {
            let placement = &mut self.all[id];
            if !placement.has_form {
                placement.take_form(assets.form(placement.subject));
            }
            placement.plant(id, &mut self.tree);
        }
        self.tree.tidy();
    }

    /// Gives `pass` what the cameras see. If it `is_rough`, that is far clusters in place of their objects.
    pub(super) fn look(&mut self, assets: &Assets, cameras: &Cameras, is_rough: bool, pass: &mut Pass<'_>) -> Looked {
        let parts = Parts(&self.all);
        let gauge = is_rough.then_some(Gauge { assets, parts, epochs: self.epochs });
        Culling::new(cameras, parts, gauge).look(&mut self.tree, &mut self.cursor, pass)
    }

    pub(super) fn look_closely(&self, cameras: &Cameras, pass: &mut Pass<'_>) {
        culling::look_closely(&self.tree, cameras, Parts(&self.all), pass);
    }
}

/// Finds what an object is a part of.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a>(&'a SlotMap<PlacementId, Placement>);

impl<'a> Parts<'a> {
    /// With its subject.
    pub fn get(self, (id, number): Name) -> (EntryId, &'a Part) {
        let placement = &self.0[id];
        (placement.subject, &placement.parts[number as usize])
    }
}
