//! Finds what the frustums see, at a cost that follows what is near them and not the size of the world.
//!
//! With a [`Gauge`], a node that needs only its tails is seen as one box, and only by the frustums that count in coverage.

use std::ops::Range;

use super::Cameras;
use super::cameras::Query;
use super::frustum::{Frustum, Sight};
use super::pass::Pass;
use super::placements::Parts;
use super::reach::Gauge;
use super::tree::{Cluster, Content, Node, Object};
use crate::budget::Domain;

/// The reach of a larger node is worked out only if it is small on the image, since most of it may be out of view.
const LARGEST_GAUGED: usize = 256;
/// A pass looks again at no more objects than this, each frustum counted. The others stay as they were seen until their turn.
const SIGHTS_PER_PASS: usize = 1 << 15;

struct Seen {
    /// By its place in the cluster.
    object: usize,
    query: Query,
    sight: Sight,
}

/// How a cluster was last seen.
#[derive(Default)]
pub(super) struct Sights {
    seen: Vec<Seen>,
    /// The aim of the frustums that saw it so, unless it has changed since.
    aim: Option<u64>,
    /// It was seen, and that had to be forgotten. It cannot wait for its turn, or its objects would lose their demand.
    is_urgent: bool,
}

impl Sights {
    /// For the objects of clusters of which some were in view.
    pub fn urgent(is_urgent: bool) -> Self {
        Self { is_urgent, ..Self::default() }
    }

    pub fn was_in_view(&self) -> bool {
        self.is_urgent || !self.seen.is_empty()
    }

    /// Call when an object has changed. What was seen stands until the cluster's turn.
    pub fn outdate(&mut self) {
        self.aim = None;
    }

    /// Call when an object has come or gone.
    pub fn forget(&mut self) {
        self.is_urgent = self.was_in_view();
        self.seen.clear();
        self.aim = None;
    }
}

pub(super) struct Looked {
    /// No cluster has had to wait for its turn.
    pub is_complete: bool,
    /// Every cluster has been seen with this aim, or a later one.
    pub oldest_aim: u64,
}

impl Looked {
    pub fn and(self, other: Self) -> Self {
        Self { is_complete: self.is_complete && other.is_complete, oldest_aim: self.oldest_aim.min(other.oldest_aim) }
    }
}

/// A cluster that some frustums see from near.
struct Visit<'a> {
    cluster: &'a mut Cluster,
    /// In [`Culling::lists`].
    frustums: Range<usize>,
}

pub(super) struct Culling<'a> {
    cameras: &'a Cameras,
    parts: Parts<'a>,
    gauge: Option<Gauge<'a>>,
    /// For each node that was reached, the frustums that go on.
    lists: Vec<&'a (Frustum, Query)>,
}

impl<'a> Culling<'a> {
    pub fn new(cameras: &'a Cameras, is_traced: bool, parts: Parts<'a>, gauge: Option<Gauge<'a>>) -> Self {
        Self { cameras, parts, gauge, lists: cameras.frustums_for(is_traced).collect() }
    }

    /// `cursor` is the cluster whose turn is next.
    pub fn look(mut self, tree: &mut Node, cursor: &mut usize, pass: &mut Pass<'_>) -> Looked {
        let mut visits = Vec::new();
        self.descend(tree, 0..self.lists.len(), &mut visits, pass);
        let [aim, oldest_aim] = self.cameras.aims();
        let first = (*cursor).min(visits.len());
        let mut work = 0;
        let mut is_complete = true;
        for place in (first..visits.len()).chain(0..first) {
            let sights = &visits[place].cluster.sights;
            if sights.aim == Some(aim) {
                continue;
            }
            if work < SIGHTS_PER_PASS || sights.is_urgent {
                work += self.look_at(&mut visits[place], aim);
            } else if std::mem::take(&mut is_complete) {
                *cursor = place;
            }
        }
        for Visit { cluster, .. } in &visits {
            for seen in &cluster.sights.seen {
                let object = &cluster.objects[seen.object];
                let (subject, part) = self.parts.get(object.name);
                pass.add_object(subject, part, object, &seen.query, &seen.sight);
            }
        }
        let aims = visits.iter().map(|visit| visit.cluster.sights.aim.unwrap_or(oldest_aim));
        Looked { is_complete, oldest_aim: aims.min().unwrap_or(aim) }
    }

    fn descend<'t>(
        &mut self,
        node: &'t mut Node,
        frustums: Range<usize>,
        visits: &mut Vec<Visit<'t>>,
        pass: &mut Pass<'_>,
    ) {
        if node.count == 0 {
            return;
        }
        let first = self.lists.len();
        for at in frustums {
            let both @ (frustum, query) = self.lists[at];
            if frustum
                .pixel_size(&node.extent)
                .is_some_and(|size| !self.see_from_afar(node, frustum, query, size, pass))
            {
                self.lists.push(both);
            }
        }
        let frustums = first..self.lists.len();
        match &mut node.content {
            _ if frustums.is_empty() => {}
            Content::Leaf(cluster) => visits.push(Visit { cluster, frustums }),
            Content::Split { halves, .. } => {
                for half in halves.iter_mut() {
                    self.descend(half, frustums.clone(), visits, pass);
                }
            }
        }
    }

    /// Returns whether the frustum is done with the node.
    fn see_from_afar(
        &self,
        node: &mut Node,
        frustum: &Frustum,
        query: &Query,
        pixel_size: f32,
        pass: &mut Pass<'_>,
    ) -> bool {
        let Some(gauge) = &self.gauge else { return false };
        let is_one_box = matches!(node.content, Content::Leaf(_)) || frustum.sees_as_small(&node.extent, pixel_size);
        if !is_one_box && node.count > LARGEST_GAUGED {
            return false;
        }
        let distant = gauge.of_node(node);
        if !query.is_beyond(distant.reach, pixel_size) {
            return false;
        }
        if query.audience.is_none() || distant.faces == [0.0; 2] {
            return true;
        }
        for (domain, area) in [Domain::Textures, Domain::Geometry].into_iter().zip(distant.faces) {
            if is_one_box
                && area > 0.0
                && let Some(sight) = frustum.sight(&node.extent, area)
            {
                pass.add_far(domain, query, &sight);
            }
        }
        is_one_box
    }

    /// Returns the number of boxes that it has looked at.
    fn look_at(&self, Visit { cluster, frustums }: &mut Visit<'_>, aim: u64) -> usize {
        let sights = &mut cluster.sights;
        sights.seen.clear();
        sights.aim = Some(aim);
        sights.is_urgent = false;
        for &&(ref frustum, query) in &self.lists[frustums.clone()] {
            let skips_far = self.gauge.is_some() && query.audience.is_none();
            let is_far = |object: &Object| {
                let size = frustum.pixel_size(&object.extent);
                object.reach.is_some_and(|reach| size.is_none_or(|size| query.is_beyond(reach, size)))
            };
            for (place, object) in cluster.objects.iter().enumerate().filter(|(_, it)| !skips_far || !is_far(it)) {
                sights.seen.extend(frustum.sight(&object.extent, object.area).map(|sight| Seen {
                    object: place,
                    query,
                    sight,
                }));
            }
        }
        frustums.len() * cluster.objects.len()
    }
}

/// Gives `pass` every object that a frustum sees.
pub(super) fn look_closely<'a>(
    tree: &Node,
    frustums: impl Iterator<Item = &'a (Frustum, Query)>,
    parts: Parts<'_>,
    pass: &mut Pass<'_>,
) {
    for (frustum, query) in frustums {
        let mut reached = vec![tree];
        while let Some(node) = reached.pop() {
            match &node.content {
                _ if node.count == 0 || !frustum.may_see(&node.extent) => {}
                Content::Split { halves, .. } => reached.extend(halves.iter()),
                Content::Leaf(cluster) => {
                    for object in &cluster.objects {
                        if let Some(sight) = frustum.sight(&object.extent, object.area) {
                            let (subject, part) = parts.get(object.name);
                            pass.add_object(subject, part, object, query, &sight);
                        }
                    }
                }
            }
        }
    }
}
