//! Where models and meshes stand in the world.

use std::sync::Arc;

use glam::{DMat4, DVec3, Vec3A};
use slotmap::SlotMap;

use super::Residency;
use super::entry::{Body, Entry};
use super::slots::Slots;
use crate::assets::{Bounds, Surface};
use crate::identity::EntryId;

slotmap::new_key_type! {
    pub(crate) struct PlacementId;
}

/// One textured piece of a model.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// From the part's own space, which the other fields are in, to the model's.
    pub transform: DMat4,
    pub bounds: Bounds,
    pub area: f32,
    /// Each texture, with the `log2` of its UV units for each unit of length. Minus infinity asks for level 0
    /// at any distance.
    pub textures: Vec<(EntryId, f32)>,
}

/// A box along the world's axes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub center: DVec3,
    pub half: Vec3A,
}

/// A part in the world.
pub(super) struct Object {
    pub extent: Extent,
    pub area: f32,
    /// The `log2` of how much its lengths are stretched.
    pub scale_log2: f32,
}

pub(super) struct Placement {
    /// A model or a mesh.
    pub subject: EntryId,
    /// What a mesh is drawn with, and the surface that its part was made from.
    textures: Vec<EntryId>,
    surface: Option<Surface>,
    transform: DMat4,
    /// Empty until the subject has loaded.
    pub parts: Arc<[Part]>,
    /// One for each part.
    pub objects: Vec<Object>,
    pub extent: Extent,
    moved: bool,
}

#[derive(Default)]
pub(super) struct Placements(pub SlotMap<PlacementId, Placement>);

impl Placements {
    /// Brings the objects up to date with the transforms and the models.
    pub fn refresh(&mut self, entries: &Slots<Entry>) {
        for placement in self.0.values_mut() {
            if let Some(parts) = placement.new_parts(entries.get(placement.subject)) {
                (placement.parts, placement.moved) = (parts, true);
            }
            if std::mem::take(&mut placement.moved) {
                placement.put_objects();
            }
        }
    }

    pub fn shift(&mut self, by: DVec3) {
        for placement in self.0.values_mut() {
            (placement.transform, placement.moved) = (DMat4::from_translation(by) * placement.transform, true);
        }
    }
}

impl Placement {
    /// `None` if they are as before.
    fn new_parts(&mut self, subject: Option<&Entry>) -> Option<Arc<[Part]>> {
        match subject.map(|entry| &entry.body) {
            Some(Body::Assembled { parts }) => (!Arc::ptr_eq(parts, &self.parts)).then(|| parts.clone()),
            Some(Body::Mesh(mesh)) if mesh.surface == self.surface => None,
            Some(Body::Mesh(mesh)) => {
                self.surface = mesh.surface;
                let part = |surface: Surface| Part {
                    transform: DMat4::IDENTITY,
                    bounds: surface.bounds,
                    area: surface.area,
                    textures: self.textures.iter().map(|&id| (id, surface.density_log2(0, 1.0))).collect(),
                };
                Some(mesh.surface.map(part).into_iter().collect())
            }
            _ => {
                self.surface = None;
                (!self.parts.is_empty()).then(Arc::default)
            }
        }
    }

    fn put_objects(&mut self) {
        let (mut min, mut max) = (DVec3::INFINITY, DVec3::NEG_INFINITY);
        self.objects.clear();
        self.objects.extend(self.parts.iter().map(|part| {
            let transform = self.transform * part.transform;
            let (center, half) = part.bounds.placed(&transform);
            (min, max) = (min.min(center - half.as_dvec3()), max.max(center + half.as_dvec3()));
            // The most that any face is stretched, since that is where texels are largest.
            let [x, y, z] = [0, 1, 2].map(|axis| transform.col(axis).truncate().length() as f32);
            let stretch = (x * y).max(y * z).max(z * x);
            Object {
                extent: Extent { center, half: half.into() },
                area: part.area * stretch,
                scale_log2: stretch.log2() / 2.0,
            }
        }));
        self.extent = Extent { center: (min + max) / 2.0, half: ((max - min) / 2.0).as_vec3().into() };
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
        if let Some(mesh) = self.entries.get_mut(id).and_then(Entry::mesh_mut) {
            mesh.surface = Some(surface);
            self.world_changed();
        }
    }

    /// `textures` are for a mesh; a model knows its own.
    pub fn place(&mut self, subject: EntryId, textures: Vec<EntryId>, transform: DMat4) -> PlacementId {
        self.world_changed();
        let (surface, parts, objects, extent) = Default::default();
        self.placements.0.insert(Placement {
            subject,
            textures,
            surface,
            transform,
            parts,
            objects,
            extent,
            moved: true,
        })
    }

    pub fn move_placement(&mut self, id: PlacementId, transform: DMat4) {
        if let Some(placement) = self.placements.0.get_mut(id).filter(|placement| placement.transform != transform) {
            (placement.transform, placement.moved) = (transform, true);
            self.world_changed();
        }
    }

    pub fn remove_placement(&mut self, id: PlacementId) {
        self.placements.0.remove(id);
        self.world_changed();
    }

    pub(super) fn world_changed(&mut self) {
        self.survey.stale = true;
        self.changed = true;
    }
}
