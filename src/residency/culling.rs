//! Finds what the probes see, at a cost that follows what is near them and not the size of the world.
//!
//! With a [`Gauge`], a cluster that needs only its tails is seen as one box, and only by the probes that count in coverage.

use std::ops::Range;

use glam::Vec3Swizzles as _;

use super::probe::{Probe, Sight};
use super::reach::{Gauge, Reach};
use super::survey::Inquiry;
use super::tree::{Content, Extent, Node, Object};

/// The reach of a larger node is not worked out, since most of it may be out of view.
const LARGEST_GAUGED: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Sighted {
    /// By its place in the cluster.
    Object(usize),
    /// All of a far cluster that has levels of textures (0), or of geometry (1).
    Far(usize),
}

pub(super) struct Seen {
    pub what: Sighted,
    pub inquiry: Inquiry,
    pub sight: Sight,
}

/// How a cluster was last seen.
#[derive(Default)]
pub(super) struct Sights {
    pub seen: Vec<Seen>,
    /// The aim of the probes that saw it so, unless it has changed since.
    pub aim: Option<u64>,
    /// The epoch of its objects' reaches, but for those that have come since.
    pub gauged: Option<u64>,
    /// What its objects show from a usual side, for [`Sighted::Far`], with the epoch of their reaches.
    faces: Option<(u64, [f32; 2])>,
}

impl Sights {
    pub fn forget(&mut self) {
        self.seen.clear();
        (self.aim, self.faces) = (None, None);
    }
}

/// A cluster that some probes may see.
pub(super) struct Visit<'a> {
    pub objects: &'a [Object],
    pub sights: &'a mut Sights,
    extent: Extent,
    reach: Option<(u64, Reach)>,
    /// In [`Culling::lists`].
    probes: Range<usize>,
}

pub(super) struct Culling<'a> {
    probes: &'a [(Probe, Inquiry)],
    gauge: Option<Gauge<'a>>,
    /// For each node that was reached, the numbers of the probes that go on.
    lists: Vec<usize>,
}

impl<'a> Culling<'a> {
    pub fn new(probes: &'a [(Probe, Inquiry)], gauge: Option<Gauge<'a>>) -> Self {
        Self { probes, gauge, lists: (0..probes.len()).collect() }
    }

    pub fn visits<'t>(&mut self, tree: &'t mut Node) -> Vec<Visit<'t>> {
        let mut visits = Vec::new();
        if tree.count > 0 {
            self.descend(tree, 0..self.probes.len(), &mut visits);
        }
        visits
    }

    fn descend<'t>(&mut self, node: &'t mut Node, probes: Range<usize>, visits: &mut Vec<Visit<'t>>) {
        let (first, gauge) = (self.lists.len(), self.gauge.as_ref().filter(|_| node.count <= LARGEST_GAUGED));
        for at in probes {
            let (probe, inquiry) = &self.probes[self.lists[at]];
            let Some(size) = probe.pixel_size(&node.extent) else { continue };
            let is_far = gauge.is_some_and(|gauge| inquiry.is_beyond(gauge.of_node(node), size));
            if !is_far || inquiry.audience.is_some() {
                self.lists.push(self.lists[at]);
            }
        }
        let (probes, reach) = (first..self.lists.len(), gauge.and(node.reach));
        match &mut node.content {
            _ if probes.is_empty() => {}
            Content::Leaf(objects, sights) => {
                visits.push(Visit { objects, sights, extent: node.extent, reach, probes })
            }
            Content::Split { halves, .. } => halves.iter_mut().for_each(|it| self.descend(it, probes.clone(), visits)),
        }
    }

    /// Returns the number of boxes that it has looked at.
    pub fn look(&self, Visit { objects, sights, extent, reach, probes }: &mut Visit<'_>, aim: u64) -> usize {
        sights.seen.clear();
        sights.aim = Some(aim);
        let mut work = 0;
        for &(ref probe, inquiry) in self.lists[probes.clone()].iter().map(|&number| &self.probes[number]) {
            let is_far = |own, extent| probe.pixel_size(extent).is_none_or(|size| inquiry.is_beyond(own, size));
            let seen = |what, extent, area| Some(Seen { what, inquiry, sight: probe.sight(extent, area)? });
            if let Some((epoch, _)) = reach.filter(|&(_, reach)| is_far(reach, extent)) {
                sights.faces.take_if(|(known, _)| *known != epoch);
                let areas = sights.faces.get_or_insert_with(|| (epoch, faces(objects))).1.into_iter().enumerate();
                let areas = areas.filter(|&(_, area)| area > 0.0);
                sights.seen.extend(areas.filter_map(|(at, area)| seen(Sighted::Far(at), extent, area)));
                work += 1;
            } else {
                let skips_far = reach.is_some() && inquiry.audience.is_none();
                let near = objects.iter().enumerate().filter(|(_, it)| !skips_far || !is_far(it.reach, &it.extent));
                sights.seen.extend(near.filter_map(|(at, it)| seen(Sighted::Object(at), &it.extent, it.area)));
                work += objects.len();
            }
        }
        work
    }
}

/// Over all directions, a box shows a quarter of its surface.
fn faces(objects: &[Object]) -> [f32; 2] {
    let face = |it: &Object| it.area.min(2.0 * it.extent.half.dot(it.extent.half.yzx()));
    [0, 1].map(|at| objects.iter().filter(|it| it.reach.0[at] > 0.0).map(face).sum())
}
