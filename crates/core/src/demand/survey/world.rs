//! A survey's own copy of the placements, and of what it must know of the assets.
//!
//! It goes to a worker with each survey and comes back with the result, so that the render thread hands over only what has changed.

use std::sync::{Arc, OnceLock};

use glam::DMat4;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

use crate::demand::placements::Placement;
use crate::demand::planting::{Planting, Replanted, Trees};
use crate::demand::tree::{Name, Node};
use crate::demand::{LevelScale, Part, PlacementId, Sampling};
use crate::identity::EntryId;
use crate::proxy::Proxy;
use crate::tiling::Tiling;

pub(in crate::demand) struct Known {
    pub sampling: Sampling,
    pub scale: Option<LevelScale>,
    pub tiling: Option<Tiling>,
    /// From this footprint on it needs nothing that it may lack.
    pub tail_footprint: f32,
    pub proxy: Option<Arc<Proxy>>,
}

impl Known {
    /// Whether a survey would find the same with either.
    pub fn looks_like(&self, other: &Self) -> bool {
        let address = |it: &Self| it.proxy.as_ref().map(Arc::as_ptr);
        self.sampling == other.sampling
            && self.scale == other.scale
            && self.tiling == other.tiling
            && address(self) == address(other)
    }
}

pub(in crate::demand) struct Placed {
    pub subject: EntryId,
    pub transform: DMat4,
    pub parts: Arc<[Part]>,
}

impl Placed {
    pub fn of(placement: &Placement) -> Self {
        let Planting { transform, parts, .. } = &placement.planting;
        Self { subject: placement.subject, transform: *transform, parts: parts.clone() }
    }
}

/// `None` for one that has gone.
pub(super) type PlacementChanges = FxHashMap<PlacementId, Option<Placed>>;

#[derive(Default)]
pub(super) struct World {
    assets: SecondaryMap<EntryId, Known>,
    placements: FxHashMap<PlacementId, (EntryId, Planting)>,
    trees: Trees,
    /// The largest of the assets', once it has been worked out.
    tail_footprint: OnceLock<f32>,
}

impl World {
    pub fn set_asset(&mut self, id: EntryId, known: Option<Known>) {
        self.tail_footprint.take();
        match known {
            Some(known) => self.assets.insert(id, known),
            None => self.assets.remove(id),
        };
    }

    pub fn has_placement(&self, id: PlacementId) -> bool {
        self.placements.contains_key(&id)
    }

    pub fn change_placements(&mut self, changes: PlacementChanges) {
        let mut uprooted = Vec::new();
        for (id, placed) in changes {
            let Some(Placed { subject, transform, parts }) = placed else {
                if let Some((_, mut planting)) = self.placements.remove(&id) {
                    planting.uproot(id, &mut self.trees);
                }
                continue;
            };
            let (_, planting) = self.placements.entry(id).or_insert_with(|| (subject, Planting::default()));
            planting.transform = transform;
            planting.parts = parts;
            if planting.replant(id, &mut self.trees) == Replanted::Uprooted {
                uprooted.push(id);
            }
        }
        for id in uprooted {
            self.placements.get_mut(&id).expect("it is placed").1.plant(id, &mut self.trees);
        }
        self.trees.tidy();
    }

    /// From this footprint on, no asset needs anything that it may lack.
    pub fn tail_footprint(&self) -> f32 {
        *self
            .tail_footprint
            .get_or_init(|| self.assets.values().fold(f32::NEG_INFINITY, |most, it| most.max(it.tail_footprint)))
    }

    pub fn tree(&self) -> &Node {
        &self.trees.traced
    }

    /// With its subject, and the transform of its placement.
    pub fn part(&self, (id, number): Name) -> (EntryId, &DMat4, &Part) {
        let (subject, planting) = &self.placements[&id];
        (*subject, &planting.transform, &planting.parts[number as usize])
    }

    /// Of the entry that has the levels which `id` shows.
    pub fn asset(&self, id: EntryId) -> Option<&Known> {
        let known = self.assets.get(id)?;
        known.sampling.alias_of.map_or(Some(known), |other| self.asset(other))
    }
}
