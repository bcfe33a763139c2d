//! From how far an object needs nothing but the tails that it has.

use glam::Vec3Swizzles as _;

use super::Assets;
use super::placements::Parts;
use super::tree::{Content, Node, Object};
use crate::identity::EntryId;

/// Covers the rounding of footprints.
const MARGIN_LEVELS: f32 = 0.01;

/// For textures and for geometry: the size of a pixel, in world units, from which on tails will do. It is zero where there are no
/// levels, and infinite while something is a fallback.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Reach([f32; 2]);

impl Reach {
    pub fn ends_before(self, pixel_sizes: [f32; 2]) -> bool {
        self.0[0] <= pixel_sizes[0] && self.0[1] <= pixel_sizes[1]
    }

    fn is_infinite(self) -> bool {
        self.0.contains(&f32::INFINITY)
    }
}

/// Counts the changes of assets that outdate reaches. One that is only too long is left as it is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Epochs {
    /// Any may have become longer. That is rare.
    all: u64,
    /// An infinite one may have become finite, as it does whenever an asset arrives.
    infinite: u64,
}

impl Epochs {
    /// Call with the footprint from which on an asset's tail will do, before and after a change.
    pub fn note(&mut self, before: f32, after: f32) {
        self.all += u64::from(after > before);
        self.infinite += u64::from(before == f32::INFINITY && after < before);
    }

    /// Whether a reach that was worked out `then` still stands.
    fn keep(self, then: Self, reach: Reach) -> bool {
        self.all == then.all && (self.infinite == then.infinite || !reach.is_infinite())
    }
}

/// What a node is from afar.
#[derive(Clone, Copy, Default)]
pub(super) struct Distant {
    /// The longest of its objects.
    pub reach: Reach,
    /// The area that its objects with levels show from a usual side, for textures and for geometry.
    pub faces: [f32; 2],
}

impl Distant {
    fn and(self, other: Self) -> Self {
        Self {
            reach: Reach([0, 1].map(|at| self.reach.0[at].max(other.reach.0[at]))),
            faces: [0, 1].map(|at| self.faces[at] + other.faces[at]),
        }
    }

    fn of(object: &Object, reach: Reach) -> Self {
        // Over all directions, a box shows a quarter of its surface.
        let face = object.area.min(2.0 * object.extent.half.dot(object.extent.half.yzx()));
        Self { reach, faces: reach.0.map(|it| if it > 0.0 { face } else { 0.0 }) }
    }
}

/// All that reaches are worked out from.
pub(super) struct Gauge<'a> {
    pub assets: &'a Assets,
    pub parts: Parts<'a>,
    pub epochs: Epochs,
}

impl Gauge<'_> {
    /// `offset` turns the `log2` of a pixel's size into a footprint.
    fn of_asset(&self, id: EntryId, offset: f32) -> f32 {
        let footprint = self.assets.tail_footprint(id);
        if !self.assets.may_fall_short(id) {
            return 0.0;
        }
        let size = (footprint - offset + MARGIN_LEVELS).exp2();
        if size.is_nan() { f32::INFINITY } else { size.max(f32::MIN_POSITIVE) }
    }

    fn of_object(&self, object: &Object) -> Reach {
        let (_, part) = self.parts.get(object.name);
        let textures = part.textures.iter().map(|&(id, density)| self.of_asset(id, density - object.scale_log2));
        Reach([textures.fold(0.0, f32::max), part.mesh.map_or(0.0, |(id, _)| self.of_asset(id, -object.size_log2))])
    }

    pub fn of_node(&self, node: &mut Node) -> Distant {
        if let Some((_, distant)) = node.distant.filter(|(then, it)| self.epochs.keep(*then, it.reach)) {
            return distant;
        }
        let distant = match &mut node.content {
            Content::Leaf(cluster) => {
                let then = cluster.gauged.replace(self.epochs);
                let mut all = Distant::default();
                for object in &mut cluster.objects {
                    let known = object.reach.filter(|&reach| then.is_some_and(|then| self.epochs.keep(then, reach)));
                    let reach = known.unwrap_or_else(|| self.of_object(object));
                    if object.reach.replace(reach) != Some(reach) {
                        cluster.sights.outdate();
                    }
                    all = all.and(Distant::of(object, reach));
                }
                all
            }
            Content::Split { halves, .. } => self.of_node(&mut halves[0]).and(self.of_node(&mut halves[1])),
        };
        node.distant = Some((self.epochs, distant));
        distant
    }
}
