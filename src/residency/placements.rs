//! Where models and meshes stand in the world.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::{DMat4, DVec3};
use slotmap::SlotMap;

use super::entry::{Body, Entry};
use super::tree::{Extent, Node, Object};
use super::{Change, Residency};
use crate::assets::{Bounds, Surface};
use crate::identity::EntryId;
use crate::units::FrameId;

slotmap::new_key_type! {
    pub(crate) struct PlacementId;
}

/// One piece of a model that has textures or levels of detail.
#[derive(Clone, Debug)]
pub(crate) struct Part {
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
pub(super) struct Placement {
    /// A model or a mesh.
    pub subject: EntryId,
    /// What a mesh is drawn with.
    pub textures: Vec<EntryId>,
    pub transform: DMat4,
    /// Where the subject will be, if that is known before it has loaded.
    pub expected: Option<Extent>,
    /// Empty until the subject has loaded.
    pub parts: Arc<[Part]>,
    /// The parts that are in the tree, each with its centre there.
    planted: Vec<(u32, DVec3)>,
    /// The parts are those of the subject's present form.
    has_form: bool,
    is_dirty: bool,
}

impl Placement {
    fn uproot(&mut self, id: PlacementId, tree: &mut Node) {
        self.planted.drain(..).for_each(|(part, center)| tree.remove((id, part), center));
    }

    fn plant(&mut self, id: PlacementId, tree: &mut Node) {
        self.planted.reserve_exact(self.parts.len());
        for (number, part) in (0..).zip(&*self.parts) {
            let object = Object { name: (id, number), ..part.placed(self.transform) };
            // What is scaled to nothing shows nothing.
            if object.extent.makes_sense() && object.scale_log2.is_finite() {
                self.planted.push((number, object.extent.center));
                tree.insert(object);
            }
        }
    }
}

/// What the parts of a placement are made from.
#[derive(Default)]
enum Form {
    #[default]
    Nothing,
    Model(Arc<[Part]>),
    Mesh(Surface),
}

impl Form {
    fn of(entry: &Entry) -> Self {
        match &entry.body {
            Body::Assembled { parts } => Self::Model(parts.clone()),
            Body::Mesh(mesh) => mesh.surface.map_or(Self::Nothing, Self::Mesh),
            Body::Ladder(ladder) => ladder.surface.as_deref().copied().map_or(Self::Nothing, Self::Mesh),
            _ => Self::Nothing,
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nothing, Self::Nothing) => true,
            (Self::Model(a), Self::Model(b)) => Arc::ptr_eq(a, b),
            (Self::Mesh(a), Self::Mesh(b)) => a == b,
            _ => false,
        }
    }

    fn parts(&self, placement: &Placement) -> Arc<[Part]> {
        match self {
            Self::Nothing => Arc::default(),
            Self::Model(parts) => parts.clone(),
            Self::Mesh(surface) => Arc::new([Part {
                transform: DMat4::IDENTITY,
                bounds: surface.bounds,
                area: surface.area,
                textures: placement.textures.iter().map(|&id| (id, surface.density_log2(0, 1.0))).collect(),
                mesh: Some(placement.subject),
            }]),
        }
    }
}

/// A model or a mesh that is placed.
#[derive(Default)]
struct Subject {
    placements: BTreeSet<PlacementId>,
    form: Form,
    /// The first frame that is sure to show it.
    first_frame: Option<FrameId>,
}

#[derive(Default)]
pub(super) struct Placements {
    pub all: SlotMap<PlacementId, Placement>,
    pub tree: Node,
    subjects: BTreeMap<EntryId, Subject>,
    /// It has every subject that frames do not show, and may have more.
    pub unshown: Vec<EntryId>,
    /// Those whose objects are not up to date.
    dirty: Vec<PlacementId>,
    /// Counts the changes of entries that a form or a reach may rest on.
    pub epoch: u64,
    subjects_epoch: u64,
    /// The next frame is the first to show some entry.
    pub has_arrivals: bool,
}

impl Placements {
    pub fn of(&self, subject: EntryId) -> impl Iterator<Item = &Placement> {
        self.subjects.get(&subject).into_iter().flat_map(|it| &it.placements).map(|&id| &self.all[id])
    }

    pub fn shift(&mut self, by: DVec3) {
        (self.tree, self.dirty) = (Node::default(), self.all.keys().collect());
        for placement in self.all.values_mut() {
            (placement.transform, placement.is_dirty) = (DMat4::from_translation(by) * placement.transform, true);
            placement.expected.iter_mut().for_each(|extent| extent.center += by);
            placement.planted.clear();
        }
    }
}

impl Residency {
    /// Says what an assembled entry shows where it is placed.
    pub fn set_parts(&mut self, id: EntryId, new: Arc<[Part]>) {
        if let Some(Body::Assembled { parts }) = self.entries.get_mut(id).map(|entry| &mut entry.body) {
            *parts = new;
            self.world_changed();
        }
    }

    /// Says what a mesh that is being filled has turned out to be.
    pub fn set_surface(&mut self, id: EntryId, surface: Surface) {
        match self.entries.get_mut(id).map(|entry| &mut entry.body) {
            Some(Body::Mesh(mesh)) => mesh.surface = Some(surface),
            Some(Body::Ladder(ladder)) if ladder.surface.is_none() => ladder.surface = Some(Box::new(surface)),
            _ => return,
        }
        self.world_changed();
    }

    /// `textures` are for a mesh; a model knows its own.
    pub fn place(&mut self, subject: EntryId, textures: Vec<EntryId>, transform: DMat4) -> PlacementId {
        self.placements_changed();
        let Placements { all, subjects, unshown, dirty, subjects_epoch, .. } = &mut self.placements;
        let id = all.insert(Placement { subject, textures, transform, is_dirty: true, ..Placement::default() });
        let placements = &mut subjects.entry(subject).or_default().placements;
        if placements.is_empty() {
            unshown.push(subject);
            *subjects_epoch = u64::MAX;
        }
        placements.insert(id);
        dirty.push(id);
        id
    }

    /// Says where a placement's subject will be, so that only the views which see that place miss it while it loads.
    pub fn expect_at(&mut self, id: PlacementId, [min, max]: [DVec3; 2]) {
        self.placements.all[id].expected = Some(Extent::between(min, max));
    }

    fn refresh_subjects(&mut self) {
        let Placements { all, subjects, unshown, dirty, has_arrivals, .. } = &mut self.placements;
        let next_frame = self.retirement.next_frame();
        unshown.clear();
        for (&id, subject) in subjects {
            let entry = self.entries.get(id);
            let is_published = entry.is_some_and(Entry::is_published);
            subject.first_frame = is_published.then(|| subject.first_frame.unwrap_or(next_frame));
            if entry.is_some() && subject.first_frame.is_none_or(|first| first == next_frame) {
                unshown.push(id);
                *has_arrivals |= is_published;
            }
            let old = std::mem::replace(&mut subject.form, entry.map(Form::of).unwrap_or_default());
            if !old.is_same(&subject.form) {
                for &id in &subject.placements {
                    all[id].has_form = false;
                    dirty.extend((!std::mem::replace(&mut all[id].is_dirty, true)).then_some(id));
                }
            }
        }
    }

    /// Brings the tree up to date with the transforms and the subjects.
    pub(super) fn refresh_placements(&mut self) {
        if std::mem::replace(&mut self.placements.subjects_epoch, self.placements.epoch) != self.placements.epoch {
            self.refresh_subjects();
        }
        let Placements { all, tree, subjects, dirty, .. } = &mut self.placements;
        let mut dirty = std::mem::take(dirty);
        dirty.retain(|&id| all.contains_key(id));
        // Removing searches a leaf, so it comes before those grow.
        dirty.iter().for_each(|&id| all[id].uproot(id, tree));
        for &id in &dirty {
            let placement = &mut all[id];
            if !std::mem::replace(&mut placement.has_form, true) {
                placement.parts = subjects[&placement.subject].form.parts(placement);
            }
            placement.is_dirty = false;
            placement.plant(id, tree);
        }
        tree.tidy();
        dirty.into_iter().for_each(|id| self.note(Change::Placement(id)));
    }

    pub fn move_placement(&mut self, id: PlacementId, transform: DMat4) {
        if let Some(placement) = self.placements.all.get_mut(id).filter(|placement| placement.transform != transform) {
            placement.transform = transform;
            self.placements.dirty.extend((!std::mem::replace(&mut placement.is_dirty, true)).then_some(id));
            self.placements_changed();
        }
    }

    pub fn remove_placement(&mut self, id: PlacementId) {
        let Placements { all, tree, subjects, .. } = &mut self.placements;
        let Some(mut placement) = all.remove(id) else { return };
        placement.uproot(id, tree);
        let others = &mut subjects.get_mut(&placement.subject).expect("it is placed").placements;
        others.remove(&id);
        if others.is_empty() {
            subjects.remove(&placement.subject);
        }
        self.note(Change::Placement(id));
        self.placements_changed();
    }

    fn placements_changed(&mut self) {
        self.meters.note_move();
        (self.survey.stale, self.changed) = (true, true);
    }

    /// Call when an entry has been opened, replaced or removed.
    pub(super) fn entries_changed(&mut self) {
        self.placements.epoch += 1;
        self.survey.stale = true;
    }

    pub(super) fn world_changed(&mut self) {
        self.entries_changed();
        self.placements_changed();
    }
}
