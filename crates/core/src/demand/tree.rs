//! The spatial index: a k-d tree of the objects' centres, in which each node has the box around its objects.
//!
//! A change only marks its path. [`Node::tidy`] then fits the boxes, and builds again what has grown lopsided. What
//! has only shrunk is left as it is, since it is no deeper than it was.

use std::cmp::Ordering;

use glam::{DVec3, Vec2, Vec3A};

use super::culling::Sights;
use super::placements::PlacementId;
use super::reach::{Distant, Epochs, Reach};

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
    /// The least that is added to the `log2` of a pixel's size to give a footprint: of its textures, and of its mesh.
    pub least_offsets: Vec2,
    /// `None` until it has been worked out.
    pub reach: Option<Reach>,
}

/// A place along an axis. Names order the objects that share one.
#[derive(Clone, Copy)]
pub(super) struct SplitKey(f64, Name);

impl SplitKey {
    fn order(self, other: Self) -> Ordering {
        self.0.total_cmp(&other.0).then(self.1.cmp(&other.1))
    }
}

#[derive(Default)]
pub(super) struct Cluster {
    pub objects: Vec<Object>,
    pub sights: Sights,
    /// When its objects' reaches were worked out.
    pub gauged: Option<Epochs>,
}

impl Cluster {
    fn place_of(&self, name: Name) -> usize {
        self.objects.iter().position(|it| it.name == name).expect("an object is where it was put")
    }
}

pub(super) enum Content {
    Leaf(Cluster),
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
    /// The least of its objects'.
    pub least_offsets: Vec2,
    /// With when it was worked out.
    pub distant: Option<(Epochs, Distant)>,
    is_tidy: bool,
    /// Its count when it was last tidy.
    tidy_count: usize,
    pub content: Content,
}

fn least_offsets(objects: &[Object]) -> Vec2 {
    objects.iter().fold(Vec2::INFINITY, |least, it| least.min(it.least_offsets))
}

impl Default for Node {
    fn default() -> Self {
        Self::of(&mut [], false)
    }
}

impl Node {
    /// Halves the objects along their longest axis until they are few.
    fn of(objects: &mut [Object], were_in_view: bool) -> Self {
        let count = objects.len();
        let extent = Extent::around(objects.iter().map(|it| it.extent));
        let least_offsets = least_offsets(objects);
        let content = if count <= CLUSTER {
            Content::Leaf(Cluster { objects: objects.to_vec(), sights: Sights::urgent(were_in_view), gauged: None })
        } else {
            let centers = Extent::around(objects.iter().map(|it| Extent { half: Vec3A::ZERO, ..it.extent }));
            let axis = centers.half.max_position();
            let place = |object: &Object| SplitKey(object.extent.center[axis], object.name);
            let middle = place(objects.select_nth_unstable_by(count / 2, |a, b| place(a).order(place(b))).1);
            let halves: [_; 2] = objects.split_at_mut(count / 2).into();
            Content::Split { axis, middle, halves: Box::new(halves.map(|half| Self::of(half, were_in_view))) }
        };
        Self { extent, count, least_offsets, distant: None, is_tidy: true, tidy_count: count, content }
    }

    /// The cluster where an object belongs, which is about to change. `None` if it would belong to another at `other_center`.
    fn cluster(&mut self, name: Name, [center, other_center]: [DVec3; 2], gain: isize) -> Option<&mut Cluster> {
        self.count = self.count.strict_add_signed(gain);
        self.is_tidy = false;
        self.distant = None;
        match &mut self.content {
            Content::Leaf(cluster) => Some(cluster),
            Content::Split { axis, middle, halves } => {
                let half = |center: DVec3| usize::from(SplitKey(center[*axis], name).order(*middle).is_ge());
                (half(center) == half(other_center)).then_some(())?;
                halves[half(center)].cluster(name, [center, other_center], gain)
            }
        }
    }

    pub fn insert(&mut self, object: Object) {
        let cluster = self.cluster(object.name, [object.extent.center; 2], 1).expect("the centres are the same");
        cluster.sights.forget();
        cluster.objects.push(object);
    }

    pub fn remove(&mut self, name: Name, center: DVec3) {
        let cluster = self.cluster(name, [center; 2], -1).expect("the centres are the same");
        cluster.sights.forget();
        cluster.objects.swap_remove(cluster.place_of(name));
    }

    /// Puts an object in the place of the one that had its name, if that is in the right cluster. Returns whether it is.
    pub fn replace(&mut self, old_center: DVec3, object: Object) -> bool {
        let Some(cluster) = self.cluster(object.name, [old_center, object.extent.center], 0) else { return false };
        let place = cluster.place_of(object.name);
        cluster.objects[place] = object;
        cluster.sights.outdate();
        true
    }

    pub fn tidy(&mut self) {
        if std::mem::replace(&mut self.is_tidy, true) {
            return;
        }
        let count = self.count;
        self.tidy_count = count;
        // One half has grown, and has most of it.
        let is_lopsided = |half: &Self| half.count > half.tidy_count && half.count * 10 > count * 9;
        match &mut self.content {
            Content::Leaf(cluster) if count <= CLUSTER => {
                self.extent = Extent::around(cluster.objects.iter().map(|it| it.extent));
                self.least_offsets = least_offsets(&cluster.objects);
            }
            Content::Split { halves, .. } if count > CLUSTER / 2 && !halves.iter().any(is_lopsided) => {
                for half in halves.iter_mut() {
                    half.tidy();
                }
                self.least_offsets = halves[0].least_offsets.min(halves[1].least_offsets);
                match halves.iter().position(|half| half.count == 0) {
                    Some(empty) => *self = std::mem::take(&mut halves[1 - empty]),
                    None => self.extent = Extent::around(halves.iter().map(|it| it.extent)),
                }
            }
            _ => {
                let mut objects = Vec::with_capacity(count);
                let were_in_view = self.gather(&mut objects);
                *self = Self::of(&mut objects, were_in_view);
            }
        }
    }

    /// Returns whether some were in view.
    fn gather(&self, all: &mut Vec<Object>) -> bool {
        match &self.content {
            Content::Leaf(cluster) => {
                all.extend(&cluster.objects);
                cluster.sights.was_in_view()
            }
            Content::Split { halves, .. } => halves[0].gather(all) | halves[1].gather(all),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns its depth.
    fn check(node: &Node) -> u32 {
        let [min, max] = node.extent.corners();
        let mut objects = Vec::new();
        node.gather(&mut objects);
        assert_eq!(objects.len(), node.count);
        assert!(objects.iter().flat_map(|it| it.extent.corners()).all(|it| it.cmpge(min).all() && it.cmple(max).all()));
        match &node.content {
            Content::Leaf(_) => u32::from(node.count > CLUSTER) * 1000,
            Content::Split { halves, .. } => 1 + check(&halves[0]).max(check(&halves[1])),
        }
    }

    #[test]
    fn it_keeps_its_objects_in_small_leaves_and_true_boxes_whatever_their_order() {
        for seed in 0..30 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut tree = Node::default();
            let mut all = Vec::<Object>::new();
            for number in 0..3000 {
                let center = match seed % 3 {
                    0 => DVec3::ZERO,
                    1 => DVec3::X * f64::from(number),
                    _ => DVec3::from([(); 3].map(|()| rng.f64() * 10f64.powi(rng.i32(0..12)))),
                };
                let name = (PlacementId::default(), number);
                let extent = Extent { center, half: Vec3A::ONE };
                all.push(Object { name, extent, ..Object::default() });
                tree.insert(all[all.len() - 1]);
                for _ in 0..rng.usize(..if number < 2000 { 2 } else { 4 }).min(all.len()) {
                    let gone = all.swap_remove(rng.usize(..all.len()));
                    tree.remove(gone.name, gone.extent.center);
                }
                if let Some(object) = all.last_mut() {
                    let moved = Object {
                        extent: Extent { center: object.extent.center + rng.f64(), ..object.extent },
                        ..*object
                    };
                    if tree.replace(object.extent.center, moved) {
                        *object = moved;
                    }
                }
                if rng.u8(..100) == 0 {
                    tree.tidy();
                    assert!(check(&tree) < 30 && tree.count == all.len(), "seed {seed}");
                }
            }
        }
    }
}
