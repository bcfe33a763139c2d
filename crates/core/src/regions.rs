//! Which regions of a world are held, and which can be held together.
//!
//! A region is two *zones*: what is seen of it, and what is heard.

use std::collections::BTreeMap;
use std::time::Duration;

use glam::DVec3;

use crate::demand::{Eye, Latency};
use crate::residency::Residency;

/// A box along the world's axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space {
    pub min: DVec3,
    pub max: DVec3,
}

impl Space {
    pub const ALL: Self = Self { min: DVec3::NEG_INFINITY, max: DVec3::INFINITY };

    fn grown(self, by: f64) -> Self {
        Self { min: self.min - by, max: self.max + by }
    }

    fn meet(self, other: Self) -> Option<Self> {
        Some(Self { min: self.min.max(other.min), max: self.max.min(other.max) })
            .filter(|it| it.min.cmple(it.max).all())
    }

    fn is_crossed(self, from: DVec3, way: DVec3) -> bool {
        let mut enter = 0f64;
        let mut leave = 1f64;
        for axis in 0..3 {
            let [low, high] = [self.min, self.max].map(|corner| corner[axis] - from[axis]);
            match way[axis] {
                0.0 if low > 0.0 || high < 0.0 => return false,
                0.0 => {}
                way => {
                    (enter, leave) = (enter.max((low / way).min(high / way)), leave.min((low / way).max(high / way)))
                }
            }
        }
        enter <= leave
    }
}

#[derive(Clone, Copy)]
pub enum Place {
    /// It is held only for the zones that need it.
    Nowhere,
    Everywhere,
    /// With how far beyond that it is needed.
    Seen(Space, f64),
    Heard(Space, f64),
}

impl Place {
    /// Where it is needed, and the margin: it is taken at half of that, and released beyond all of it.
    fn reach(self) -> Option<(Space, f64)> {
        let (Self::Seen(space, reach) | Self::Heard(space, reach)) = self else { return None };
        Some((space.grown(reach), reach / 4.0 + (space.max - space.min).max_element() / 8.0))
    }
}

pub struct Zone {
    pub place: Place,
    pub needs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    #[default]
    Far,
    /// It is held, but not needed yet or any more.
    Near,
    Within,
}

pub struct Zones {
    pub all: Vec<Zone>,
    /// Without what others need.
    own: Vec<Nearness>,
    /// The eyes and the ears of the last decision.
    watchers: Option<[Vec<Eye>; 2]>,
    latency: Latency,
}

impl Zones {
    pub fn new(all: Vec<Zone>) -> Self {
        Self { own: vec![Nearness::Far; all.len()], all, watchers: None, latency: Latency::default() }
    }

    /// Call with the time that a zone has taken to load.
    pub fn record(&mut self, latency: Duration) {
        self.latency.record(latency);
    }

    pub fn shift(&mut self, by: DVec3) {
        for zone in &mut self.all {
            if let Place::Seen(space, _) | Place::Heard(space, _) = &mut zone.place {
                space.min += by;
                space.max += by;
            }
        }
    }

    /// How near each zone is, unless nobody has moved.
    pub fn decide(&mut self, residency: &Residency) -> Option<Vec<Nearness>> {
        let cameras = residency.inspect().cameras();
        let watchers = cameras.eyes_and_ears();
        if self.watchers.as_ref() == Some(&watchers) {
            return None;
        }
        let lead = if cameras.leads() { self.latency.lead_time().as_secs_f64() } else { 0.0 };
        for (zone, own) in self.all.iter().zip(&mut self.own) {
            let watchers = &watchers[usize::from(matches!(zone.place, Place::Heard(..)))];
            *own = match zone.place.reach() {
                None if matches!(zone.place, Place::Everywhere) => Nearness::Within,
                // Frames without a view, such as a menu's, release nothing.
                Some(_) if watchers.is_empty() => *own,
                None => Nearness::Far,
                Some((space, margin)) => {
                    let wide = space.grown(if *own == Nearness::Far { margin / 2.0 } else { margin });
                    let nearness = |eye: &Eye| {
                        if eye.is_there && space.is_crossed(eye.position, DVec3::ZERO) {
                            Nearness::Within
                        } else if wide.is_crossed(eye.position, eye.velocity * lead) {
                            Nearness::Near
                        } else {
                            Nearness::Far
                        }
                    };
                    watchers.iter().map(nearness).max().unwrap_or_default()
                }
            };
        }
        self.watchers = Some(watchers);
        let mut nearness = vec![Nearness::Far; self.all.len()];
        for level in [Nearness::Near, Nearness::Within] {
            let roots = (0..self.all.len()).filter(|&at| self.own[at] == level);
            for at in self.with_needs(roots) {
                nearness[at] = level;
            }
        }
        Some(nearness)
    }

    /// The zones that are needed at a point.
    pub fn around(&self, eye: DVec3) -> Vec<usize> {
        let is_near = |place: Place| match place.reach() {
            Some((space, _)) => space.is_crossed(eye, DVec3::ZERO),
            None => matches!(place, Place::Everywhere),
        };
        self.with_needs((0..self.all.len()).filter(|&at| is_near(self.all[at].place)))
    }

    /// The zones, and all that they need, in order.
    pub fn with_needs(&self, zones: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut reached: Vec<_> = zones.into_iter().collect();
        let mut found = std::collections::BTreeSet::new();
        while let Some(zone) = reached.pop() {
            reached.extend(self.all[zone].needs.iter().filter(|_| !found.contains(&zone)));
            found.insert(zone);
        }
        found.into_iter().collect()
    }

    /// Each pair of seen zones that touch, with the space between them.
    pub fn crossings(&self) -> Vec<([usize; 2], Space)> {
        let seen = self.all.iter().enumerate().filter_map(|(at, zone)| match zone.place {
            Place::Seen(space, _) => Some((at, space.grown((space.max - space.min).max_element() / 64.0))),
            _ => None,
        });
        let seen: Vec<_> = seen.collect();
        let pairs = seen.iter().enumerate().flat_map(|(at, a)| seen[at + 1..].iter().map(move |b| (a, b)));
        pairs.filter_map(|(a, b)| Some(([a.0, b.0], a.1.meet(b.1)?))).collect()
    }

    /// The largest sets of zones that can be held together while the camera and the listener are at one point of
    /// `within`, and are led by up to `lead`. Each comes with such a point.
    pub fn fullest(&self, within: Space, lead: f64) -> BTreeMap<Vec<usize>, DVec3> {
        let held = |(at, zone): (usize, &Zone)| {
            Some((at, zone.place.reach().and_then(|(space, margin)| space.grown(margin + lead).meet(within))?))
        };
        // Boxes that all meet do so at a point that has, on each axis, the lowest coordinate of one of them.
        let mut sets = vec![self.all.iter().enumerate().filter_map(held).collect::<Vec<_>>()];
        for axis in 0..3 {
            sets = sets.iter().flat_map(|set| stacks(set, axis)).collect();
        }
        let everywhere: Vec<_> = self.all.iter().enumerate().filter_map(held).collect();
        let describe = |set: Vec<(usize, Space)>| {
            let common = set.iter().try_fold(within, |common, &(_, space)| common.meet(space))?;
            let is_largest = everywhere.iter().filter(|(_, space)| space.meet(common).is_some()).count() == set.len();
            is_largest.then(|| (self.with_needs(set.iter().map(|&(at, _)| at)), (common.min + common.max) / 2.0))
        };
        sets.into_iter().filter_map(describe).collect()
    }
}

/// The largest sets of boxes that share a coordinate on an axis.
fn stacks(boxes: &[(usize, Space)], axis: usize) -> Vec<Vec<(usize, Space)>> {
    let mut sorted = boxes.to_vec();
    sorted.sort_by(|a, b| a.1.min[axis].total_cmp(&b.1.min[axis]));
    let mut stacks = Vec::new();
    let mut open = Vec::<(usize, Space)>::new();
    for next in sorted {
        let reaches = |(_, space): &(usize, Space)| space.max[axis] >= next.1.min[axis];
        if !open.iter().all(reaches) {
            stacks.push(open.clone());
            open.retain(reaches);
        }
        open.push(next);
    }
    stacks.extend((!open.is_empty()).then_some(open));
    stacks
}
