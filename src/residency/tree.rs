//! The spatial index: a k-d tree of the objects' centres, in which each node has the box around its objects.
//!
//! A change only marks its path. [`Node::tidy`] then fits the boxes, and builds again what has grown lopsided.

use std::cmp::Ordering;

use glam::{DVec3, Vec3A};

use super::culling::Sights;
use super::placements::PlacementId;
use super::reach::Reach;

/// The most objects in a leaf.
const CLUSTER: usize = 64;
/// What lies further out than this is in no picture, and would overflow the boxes above it.
const FURTHEST: f64 = 1e30;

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

    fn corners(&self) -> [DVec3; 2] {
        [self.center - self.half.as_dvec3(), self.center + self.half.as_dvec3()]
    }

    /// With a margin for rounding.
    fn around(all: impl Iterator<Item = Self>) -> Self {
        let widen = |[min, max]: [DVec3; 2], [low, high]: [DVec3; 2]| [min.min(low), max.max(high)];
        let [min, max] = all.map(|it| it.corners()).fold([DVec3::INFINITY, DVec3::NEG_INFINITY], widen);
        let Self { center, half } = Self::between(min, max);
        Self { center, half: half + half.max_element() * 1e-6 }
    }

    pub fn makes_sense(&self) -> bool {
        self.corners().iter().all(|corner| corner.abs().cmplt(DVec3::splat(FURTHEST)).all())
    }
}

/// A placement, and the number of one of its parts.
pub(super) type Name = (PlacementId, u32);

/// A part in the world.
#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    pub name: Name,
    pub extent: Extent,
    pub area: f32,
    /// The `log2` of how much its lengths are stretched.
    pub scale_log2: f32,
    /// The `log2` of the diagonal of its mesh, where that is stretched most.
    pub size_log2: f32,
    pub reach: Reach,
}

/// A place along an axis. Names order the objects that share one.
#[derive(Clone, Copy)]
pub(super) struct SplitKey(f64, Name);

impl SplitKey {
    fn order(self, other: Self) -> Ordering {
        self.0.total_cmp(&other.0).then(self.1.cmp(&other.1))
    }
}

pub(super) enum Content {
    Leaf(Vec<Object>, Sights),
    /// The second half begins at `middle`.
    Split {
        axis: usize,
        middle: SplitKey,
        halves: Box<[Node; 2]>,
    },
}

pub(super) struct Node {
    pub extent: Extent,
    pub count: usize,
    /// Of all its objects, with the epoch of the entries that it was worked out for.
    pub reach: Option<(u64, Reach)>,
    is_tidy: bool,
    pub content: Content,
}

impl Default for Node {
    fn default() -> Self {
        Self::of(&mut [])
    }
}

impl Node {
    /// Halves the objects along their longest axis until they are few.
    fn of(objects: &mut [Object]) -> Self {
        let (extent, count) = (Extent::around(objects.iter().map(|it| it.extent)), objects.len());
        let content = if count <= CLUSTER {
            Content::Leaf(objects.to_vec(), Sights::default())
        } else {
            let centers = Extent::around(objects.iter().map(|it| Extent { half: Vec3A::ZERO, ..it.extent }));
            let axis = centers.half.max_position();
            let place = |object: &Object| SplitKey(object.extent.center[axis], object.name);
            let middle = place(objects.select_nth_unstable_by(count / 2, |a, b| place(a).order(place(b))).1);
            let halves: [_; 2] = objects.split_at_mut(count / 2).into();
            Content::Split { axis, middle, halves: Box::new(halves.map(Self::of)) }
        };
        Self { extent, count, reach: None, is_tidy: true, content }
    }

    /// The leaf where an object belongs, which is about to gain or lose it.
    fn leaf(&mut self, name: Name, center: DVec3, gain: isize) -> &mut Vec<Object> {
        (self.count, self.is_tidy, self.reach) = (self.count.strict_add_signed(gain), false, None);
        match &mut self.content {
            Content::Leaf(objects, sights) => {
                sights.forget();
                objects
            }
            Content::Split { axis, middle, halves } => {
                halves[usize::from(SplitKey(center[*axis], name).order(*middle).is_ge())].leaf(name, center, gain)
            }
        }
    }

    pub fn insert(&mut self, object: Object) {
        self.leaf(object.name, object.extent.center, 1).push(object);
    }

    pub fn remove(&mut self, name: Name, center: DVec3) {
        let objects = self.leaf(name, center, -1);
        objects.swap_remove(objects.iter().position(|it| it.name == name).expect("an object is where it was put"));
    }

    pub fn tidy(&mut self) {
        let (is_tidy, count) = (std::mem::replace(&mut self.is_tidy, true), self.count);
        match &mut self.content {
            _ if is_tidy => {}
            Content::Leaf(objects, _) if count <= CLUSTER => {
                self.extent = Extent::around(objects.iter().map(|it| it.extent));
            }
            Content::Split { halves, .. } if count > CLUSTER / 2 && halves.iter().all(|it| it.count * 10 > count) => {
                halves.iter_mut().for_each(Self::tidy);
                self.extent = Extent::around(halves.iter().map(|it| it.extent));
            }
            _ => {
                let mut objects = Vec::with_capacity(count);
                self.gather(&mut objects);
                *self = Self::of(&mut objects);
            }
        }
    }

    fn gather(&self, all: &mut Vec<Object>) {
        match &self.content {
            Content::Leaf(objects, _) => all.extend(objects),
            Content::Split { halves, .. } => halves.iter().for_each(|half| half.gather(all)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns its depth.
    fn check(node: &Node) -> u32 {
        let ([min, max], mut objects) = (node.extent.corners(), Vec::new());
        node.gather(&mut objects);
        assert_eq!(objects.len(), node.count);
        assert!(objects.iter().flat_map(|it| it.extent.corners()).all(|it| it.cmpge(min).all() && it.cmple(max).all()));
        match &node.content {
            Content::Leaf(..) => u32::from(node.count > CLUSTER) * 1000,
            Content::Split { halves, .. } => 1 + check(&halves[0]).max(check(&halves[1])),
        }
    }

    #[test]
    fn it_keeps_its_objects_in_small_leaves_and_true_boxes_whatever_their_order() {
        for seed in 0..30 {
            let (mut rng, mut tree, mut all) = (fastrand::Rng::with_seed(seed), Node::default(), Vec::<Object>::new());
            for number in 0..3000 {
                let center = match seed % 3 {
                    0 => DVec3::ZERO,
                    1 => DVec3::X * f64::from(number),
                    _ => DVec3::from([(); 3].map(|()| rng.f64() * 10f64.powi(rng.i32(0..12)))),
                };
                let (name, extent) = ((PlacementId::default(), number), Extent { center, half: Vec3A::ONE });
                all.push(Object { name, extent, ..Object::default() });
                tree.insert(all[all.len() - 1]);
                for _ in 0..rng.usize(..if number < 2000 { 2 } else { 4 }).min(all.len()) {
                    let gone = all.swap_remove(rng.usize(..all.len()));
                    tree.remove(gone.name, gone.extent.center);
                }
                if rng.u8(..100) == 0 {
                    tree.tidy();
                    assert!(check(&tree) < 30 && tree.count == all.len(), "seed {seed}");
                }
            }
        }
    }
}
