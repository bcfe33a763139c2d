//! From how far an object needs nothing but the tails that it has.

use slotmap::SlotMap;

use super::entry::Entry;
use super::placements::{Part, Placement, PlacementId};
use super::slots::Slots;
use super::tree::{Content, Node, Object};
use crate::identity::EntryId;
use crate::units::FrameId;

/// Covers the rounding of footprints.
const MARGIN_LEVELS: f32 = 0.01;

/// For textures and for geometry: the size of a pixel, in world units, from which on tails will do. It is zero where there are no
/// levels, and infinite while something is a fallback or is being replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Reach(pub [f32; 2]);

impl Reach {
    fn max(self, other: Self) -> Self {
        Self([0, 1].map(|at| self.0[at].max(other.0[at])))
    }

    pub fn ends_before(self, pixel_sizes: [f32; 2]) -> bool {
        self.0[0] <= pixel_sizes[0] && self.0[1] <= pixel_sizes[1]
    }
}

/// All that reaches are worked out from.
pub(super) struct Gauge<'a> {
    pub entries: &'a Slots<Entry>,
    pub placements: &'a SlotMap<PlacementId, Placement>,
    pub epoch: u64,
    pub next_frame: FrameId,
}

impl Gauge<'_> {
    /// `offset` turns the `log2` of a pixel's size into a footprint.
    fn of_entry(&self, id: EntryId, offset: f32) -> f32 {
        let Some(entry) = self.entries.get(super::sampling::shown_by(self.entries, id)) else { return 0.0 };
        let is_shown = |first: Option<FrameId>| first.is_some_and(|first| first < self.next_frame);
        let ladder = entry.ladder().filter(|it| is_shown(it.first_frame) && entry.successor.is_none());
        match ladder.map(|it| (it.shape.footprint_of(it.shape.tail) - offset + MARGIN_LEVELS).exp2()) {
            Some(size) if !size.is_nan() => size.max(f32::MIN_POSITIVE),
            _ => f32::INFINITY,
        }
    }

    fn of_object(&self, object: &Object) -> Reach {
        let Part { textures, mesh, .. } = &self.placements[object.name.0].parts[object.name.1 as usize];
        let textures = textures.iter().map(|&(id, density)| self.of_entry(id, density - object.scale_log2));
        let mesh = mesh.filter(|&id| self.entries.get(id).is_some_and(|it| it.mesh().is_none()));
        Reach([textures.fold(0.0, f32::max), mesh.map_or(0.0, |id| self.of_entry(id, -object.size_log2))])
    }

    pub fn of_node(&self, node: &mut Node) -> Reach {
        if let Some((_, reach)) = node.reach.filter(|&(epoch, _)| epoch == self.epoch) {
            return reach;
        }
        let reach = match &mut node.content {
            Content::Leaf(objects, sights) => {
                let (mut all, mut has_changed) = (Reach::default(), false);
                let is_recent = sights.gauged.replace(self.epoch) == Some(self.epoch);
                for object in objects {
                    // A new object starts without a reach.
                    let reach = if is_recent && object.reach != Reach::default() {
                        object.reach
                    } else {
                        self.of_object(object)
                    };
                    has_changed |= std::mem::replace(&mut object.reach, reach) != reach;
                    all = all.max(reach);
                }
                sights.aim.take_if(|_| has_changed);
                all
            }
            Content::Split { halves, .. } => self.of_node(&mut halves[0]).max(self.of_node(&mut halves[1])),
        };
        node.reach.insert((self.epoch, reach)).1
    }
}
