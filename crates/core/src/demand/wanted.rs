//! The result of a demand pass.

use std::ops::Range;
use std::sync::LazyLock;

use slotmap::SecondaryMap;

use super::tiles::WantedTiles;
use super::{Audience, Spot, Want};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::MipLevel;

/// Some pixels, and what they need.
pub(crate) struct VisibleSurface {
    /// The model or mesh that they belong to, or the asset for which demand was stated. Feedback knows none.
    pub subject: Option<EntryId>,
    pub audience: Audience,
    pub domain: Domain,
    pub area: f32,
    /// The area is from bounds, and may lie behind others.
    pub is_estimate: bool,
    /// In [`Wanted::needs`].
    pub(super) needs: Range<usize>,
}

/// The level that a surface needs of one entry.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub entry: EntryId,
    pub level: MipLevel,
    /// With its fraction.
    pub exact: f32,
    /// Not all of it is fetched before a survey has seen it.
    pub is_deferred: bool,
    /// If it needs tiles: where, and their level with its fraction.
    pub tile: Option<(Spot, f32)>,
}

#[derive(Default)]
pub(crate) struct Wanted {
    pub(super) wants: Vec<(EntryId, Want)>,
    /// In `wants`.
    places: SecondaryMap<EntryId, u32>,
    pub tiles: WantedTiles,
    pub surfaces: Vec<VisibleSurface>,
    pub(super) needs: Vec<Need>,
    /// Some of it is from bounds that a survey will replace.
    pub is_provisional: bool,
    /// Of the views that are drawn.
    pub pixels: f64,
    /// Far objects were seen by the cluster, and are in no surface and no want.
    pub is_rough: bool,
    /// The pixels of those, for textures and for geometry. They have all that they need.
    pub far_areas: Vec<(Audience, [f64; 2])>,
    /// The most pixels that the estimates can have together, for textures and for geometry.
    pub outlines: [f64; 2],
}

impl Wanted {
    pub fn get(&self, id: EntryId) -> &Want {
        static NOTHING: LazyLock<Want> = LazyLock::new(Want::default);
        self.places.get(id).map_or(&NOTHING, |&place| &self.wants[place as usize].1)
    }

    /// Those of which something is wanted.
    pub fn entries(&self) -> impl Iterator<Item = EntryId> {
        self.wants.iter().map(|(id, _)| *id)
    }

    pub fn needs_of(&self, surface: &VisibleSurface) -> &[Need] {
        &self.needs[surface.needs.clone()]
    }

    pub(super) fn get_mut(&mut self, id: EntryId) -> &mut Want {
        let place = self.places.entry(id).expect("it is not stale").or_insert_with(|| {
            self.wants.push((id, Want::default()));
            self.wants.len() as u32 - 1
        });
        &mut self.wants[*place as usize].1
    }

    /// It keeps its memory.
    pub(super) fn clear(&mut self) {
        for (id, _) in self.wants.drain(..) {
            self.places.remove(id);
        }
        self.is_provisional = false;
        self.surfaces.clear();
        self.needs.clear();
        self.far_areas.clear();
    }
}
