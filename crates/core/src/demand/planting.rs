//! Keeps the parts of one placement in the spatial index.

use std::sync::Arc;

use glam::{DMat4, DVec3};

use super::Part;
use super::placements::PlacementId;
use super::tree::{Node, Object};

#[derive(Default)]
pub(super) struct Trees {
    /// The parts that have a proxy.
    pub traced: Node,
    pub boxed: Node,
}

impl Trees {
    fn of(&mut self, is_traced: bool) -> &mut Node {
        if is_traced { &mut self.traced } else { &mut self.boxed }
    }

    pub fn tidy(&mut self) {
        self.traced.tidy();
        self.boxed.tidy();
    }
}

#[derive(Clone, Copy)]
struct Planted {
    number: u32,
    center: DVec3,
    is_traced: bool,
}

#[derive(Default)]
pub(crate) struct Planting {
    pub transform: DMat4,
    /// Empty until the subject has loaded.
    pub parts: Arc<[Part]>,
    planted: Vec<Planted>,
}

/// What has become of a placement that has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Replanted {
    /// Its parts have all stayed in their clusters, which keep how they were seen.
    Nudged,
    /// It has been taken out, and must be [planted](Planting::plant) again.
    Uprooted,
}

impl Planting {
    /// What is scaled to nothing shows nothing.
    pub(super) fn object(&self, id: PlacementId, number: u32) -> Option<Object> {
        let object = Object { name: (id, number), ..self.parts.get(number as usize)?.placed(self.transform) };
        (object.extent.makes_sense() && object.scale_log2.is_finite()).then_some(object)
    }

    fn is_traced(&self, number: u32) -> bool {
        self.parts[number as usize].proxy.is_some()
    }

    /// Whether its first part is now further from where it was planted than it is large.
    pub(super) fn has_jumped(&self, id: PlacementId) -> bool {
        let both = self.planted.first().and_then(|old| Some((old, self.object(id, old.number)?)));
        both.is_none_or(|(old, new)| old.center.distance(new.extent.center) > f64::from(2.0 * new.extent.half.length()))
    }

    pub(super) fn uproot(&mut self, id: PlacementId, trees: &mut Trees) {
        for old in self.planted.drain(..) {
            trees.of(old.is_traced).remove((id, old.number), old.center);
        }
    }

    pub(super) fn plant(&mut self, id: PlacementId, trees: &mut Trees) {
        self.planted.reserve_exact(self.parts.len());
        for number in 0..self.parts.len() as u32 {
            if let Some(object) = self.object(id, number) {
                let is_traced = self.is_traced(number);
                self.planted.push(Planted { number, center: object.extent.center, is_traced });
                trees.of(is_traced).insert(object);
            }
        }
    }

    /// Call after a change of the transform or the parts.
    pub(super) fn replant(&mut self, id: PlacementId, trees: &mut Trees) -> Replanted {
        if self.nudge(id, trees) {
            return Replanted::Nudged;
        }
        self.uproot(id, trees);
        Replanted::Uprooted
    }

    fn nudge(&mut self, id: PlacementId, trees: &mut Trees) -> bool {
        if self.planted.len() != self.parts.len() {
            return false;
        }
        for at in 0..self.planted.len() {
            let old = self.planted[at];
            match self.object(id, old.number).filter(|_| old.is_traced == self.is_traced(old.number)) {
                Some(new) if trees.of(old.is_traced).replace(old.center, new) => {
                    self.planted[at].center = new.extent.center
                }
                _ => return false,
            }
        }
        true
    }
}
