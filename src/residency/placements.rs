//! Where models and meshes stand in the world.

use std::ops::Range;
use std::sync::Arc;

use glam::{DMat4, DVec3, Vec3A};
use slotmap::SlotMap;

use super::entry::{Body, Entry};
use super::slots::Slots;
use super::survey::Seen;
use super::{Change, Residency};
use crate::assets::{Bounds, Surface};
use crate::identity::EntryId;

/// The most objects that are culled together.
const CLUSTER: usize = 32;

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

/// A box along the world's axes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub center: DVec3,
    pub half: Vec3A,
}

impl Extent {
    pub fn between(min: DVec3, max: DVec3) -> Self {
        Self { center: (min + max) / 2.0, half: ((max - min) / 2.0).as_vec3().into() }
    }

    fn around(objects: &[Object]) -> Self {
        let corners = objects.iter().map(|it| (it.extent.center, it.extent.half.as_dvec3()));
        let (min, max) = corners.fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(min, max), (center, half)| {
            (min.min(center - half), max.max(center + half))
        });
        Self::between(min, max)
    }
}

/// Objects that lie together, and how they were last seen.
#[derive(Default)]
pub(super) struct Cluster {
    pub objects: Range<usize>,
    pub extent: Extent,
    pub seen: Vec<Seen>,
    /// The aim of the probes that saw them so, unless they have moved since.
    pub aim: Option<u64>,
}

/// A part in the world.
#[derive(Default)]
pub(super) struct Object {
    pub part: usize,
    pub extent: Extent,
    pub area: f32,
    /// The `log2` of how much its lengths are stretched.
    pub scale_log2: f32,
    /// The `log2` of the diagonal of its mesh, where that is stretched most.
    pub size_log2: f32,
}

#[derive(Default)]
pub(super) struct Placement {
    /// A model or a mesh.
    pub subject: EntryId,
    /// What a mesh is drawn with, and the surface that its part was made from.
    pub textures: Vec<EntryId>,
    surface: Option<Surface>,
    pub transform: DMat4,
    /// Where the subject will be, if that is known before it has loaded.
    pub expected: Option<Extent>,
    /// Empty until the subject has loaded.
    pub parts: Arc<[Part]>,
    /// One for each part, in the order of the clusters.
    pub objects: Vec<Object>,
    pub clusters: Vec<Cluster>,
    moved: bool,
}

#[derive(Default)]
pub(super) struct Placements(pub SlotMap<PlacementId, Placement>);

impl Placements {
    pub fn shift(&mut self, by: DVec3) {
        for placement in self.0.values_mut() {
            (placement.transform, placement.moved) = (DMat4::from_translation(by) * placement.transform, true);
            placement.expected.iter_mut().for_each(|extent| extent.center += by);
        }
    }
}

/// Halves the objects along their longest axis until they are few. `first` is the place of the first of them.
fn gather(objects: &mut [Object], first: usize, clusters: &mut Vec<Cluster>) {
    if objects.len() <= CLUSTER {
        return clusters.push(Cluster { objects: first..first + objects.len(), ..Cluster::default() });
    }
    let (axis, middle) = (Extent::around(objects).half.max_position(), objects.len() / 2);
    objects.select_nth_unstable_by(middle, |a, b| a.extent.center[axis].total_cmp(&b.extent.center[axis]));
    gather(&mut objects[..middle], first, clusters);
    gather(&mut objects[middle..], first + middle, clusters);
}

impl Placement {
    /// Brings the objects up to date with the transform and the subject. Returns whether they were not.
    fn refresh(&mut self, entries: &Slots<Entry>) -> bool {
        if let Some(parts) = self.new_parts(entries.get(self.subject)) {
            self.objects = (0..parts.len()).map(|part| Object { part, ..Object::default() }).collect();
            (self.parts, self.clusters) = (parts, Vec::new());
            self.put_objects();
            (!self.objects.is_empty()).then(|| gather(&mut self.objects, 0, &mut self.clusters));
        } else if self.moved {
            self.put_objects();
        } else {
            return false;
        }
        for cluster in &mut self.clusters {
            (cluster.extent, cluster.aim) = (Extent::around(&self.objects[cluster.objects.clone()]), None);
        }
        self.moved = false;
        true
    }

    /// `None` if they are as before.
    fn new_parts(&mut self, subject: Option<&Entry>) -> Option<Arc<[Part]>> {
        if let Some(Body::Assembled { parts }) = subject.map(|entry| &entry.body) {
            self.surface = None;
            return (!Arc::ptr_eq(parts, &self.parts)).then(|| parts.clone());
        }
        let surface = subject.and_then(|entry| {
            entry.mesh().map_or_else(|| entry.ladder()?.surface.as_deref().copied(), |it| it.surface)
        });
        let part = |surface: Surface| Part {
            transform: DMat4::IDENTITY,
            bounds: surface.bounds,
            area: surface.area,
            textures: self.textures.iter().map(|&id| (id, surface.density_log2(0, 1.0))).collect(),
            mesh: Some(self.subject),
        };
        let is_new =
            std::mem::replace(&mut self.surface, surface) != surface || surface.is_none() != self.parts.is_empty();
        is_new.then(|| surface.map(part).into_iter().collect())
    }

    fn put_objects(&mut self) {
        for object in &mut self.objects {
            let part = &self.parts[object.part];
            let transform = self.transform * part.transform;
            let (center, half) = part.bounds.placed(&transform);
            // The most that any face is stretched, since that is where texels are largest.
            let [x, y, z] = [0, 1, 2].map(|axis| transform.col(axis).truncate().length() as f32);
            let stretch = (x * y).max(y * z).max(z * x);
            (object.extent, object.area) = (Extent { center, half: half.into() }, part.area * stretch);
            object.scale_log2 = stretch.log2() / 2.0;
            object.size_log2 = part.mesh.map_or(0.0, |_| (part.bounds.diagonal() * x.max(y).max(z)).log2());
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
        self.world_changed();
        self.placements.0.insert(Placement { subject, textures, transform, moved: true, ..Placement::default() })
    }

    /// Says where a placement's subject will be, so that only the views which see that place miss it while it loads.
    pub fn expect_at(&mut self, id: PlacementId, [min, max]: [DVec3; 2]) {
        self.placements.0[id].expected = Some(Extent::between(min, max));
    }

    pub(super) fn refresh_placements(&mut self) {
        let all = self.placements.0.iter_mut();
        let changed: Vec<_> =
            all.filter_map(|(id, placement)| placement.refresh(&self.entries).then_some(id)).collect();
        changed.into_iter().for_each(|id| self.note(Change::Placement(id)));
    }

    pub fn move_placement(&mut self, id: PlacementId, transform: DMat4) {
        if let Some(placement) = self.placements.0.get_mut(id).filter(|placement| placement.transform != transform) {
            (placement.transform, placement.moved) = (transform, true);
            self.world_changed();
        }
    }

    pub fn remove_placement(&mut self, id: PlacementId) {
        self.placements.0.remove(id);
        self.note(Change::Placement(id));
        self.world_changed();
    }

    pub(super) fn world_changed(&mut self) {
        self.meters.note_move();
        self.survey.stale = true;
        self.changed = true;
    }
}
