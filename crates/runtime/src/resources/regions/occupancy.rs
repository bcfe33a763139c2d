//! What each region, each crossing and each crowded place of a world needs.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use glam::DVec3;
use resident_core::budget::Domain;
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_core::{Place, Space, Zones};

use super::region::{self, Region, RegionMember};
use crate::resources::Resources;

/// What a world needs of the budget. [`Resources::occupancy`] makes one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Occupancy {
    /// The global regions, and the fallbacks. No other figure has them, apart from those of the places.
    pub global: Occupant,
    /// Each other region, with those that it needs.
    pub regions: Vec<Occupant>,
    /// For each two regions that touch, the most that is held where they do.
    pub crossings: Vec<Occupant>,
    /// The places where more is held, with what is global, than the budget has room for. The fullest comes first.
    pub over_budget: Vec<Occupant>,
    /// The place where the most is held, with what is global.
    pub fullest: Occupant,
    /// The assets that could not be measured.
    pub failures: Vec<Error>,
}

/// One line of an [`Occupancy`]. What several regions share counts once.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Occupant {
    /// The region, the two of a crossing, or all that are held at a place.
    pub regions: Vec<String>,
    /// Of a crossing or a place, a point where that much is held.
    pub position: Option<[f64; 3]>,
    /// What cannot be evicted from the GPU: tails, meshes, and what is loaded whole.
    pub device_bytes: Bytes,
    /// What it takes on the GPU with every level.
    pub whole_bytes: Bytes,
    /// On the host.
    pub host_bytes: Bytes,
}

/// The assets of each zone, by number, and the three sizes of each.
#[derive(Default)]
struct Census {
    zones: Vec<BTreeSet<usize>>,
    numbers: HashMap<(Key, usize, [Bytes; 3]), usize>,
    sizes: Vec<[Bytes; 3]>,
}

impl Census {
    fn sum(&self, regions: &[Region], zones: &[usize], without: &BTreeSet<usize>) -> Occupant {
        let assets: BTreeSet<_> = zones.iter().flat_map(|&zone| self.zones[zone].difference(without)).collect();
        let [device_bytes, whole_bytes, host_bytes] =
            [0, 1, 2].map(|at| assets.iter().map(|&&it| self.sizes[it][at]).sum());
        let mut names: Vec<_> = zones.iter().map(|zone| regions[zone / 2].name.clone()).collect();
        names.dedup();
        Occupant { regions: names, position: None, device_bytes, whole_bytes, host_bytes }
    }
}

impl Resources {
    /// Measures a world before anyone flies there. It loads each region's assets in turn, and runs steps as
    /// [`wait`](Self::wait) does. The listener is taken to be at the camera, and regions to be led by up to the distance `lead`.
    ///
    /// Detail needs room beyond these figures, and arenas have up to an eighth of slack.
    ///
    /// # Errors
    /// As [`regions`](Self::regions), or if a region has not loaded after `timeout`.
    pub fn occupancy(&self, regions: &[Region], lead: f32, timeout: Duration) -> Result<Occupancy> {
        let zones = region::zones(&self.shared, regions)?;
        let mut census = Census::default();
        let mut failures = Vec::new();
        for (region, members) in regions.iter().flat_map(|region| region.members.iter().map(move |it| (region, it))) {
            self.take_census(&region.name, members, timeout, &mut census, &mut failures)?;
        }
        failures.sort_by(|a: &Error, b| a.key().cmp(&b.key()));
        failures.dedup();
        Ok(Occupancy { failures, ..self.summarise(regions, &zones, &census, lead.max(0.0).into()) })
    }

    fn take_census(
        &self,
        name: &str,
        members: &[RegionMember],
        timeout: Duration,
        census: &mut Census,
        failures: &mut Vec<Error>,
    ) -> Result<()> {
        let scope = self.scope(name);
        let mut roots = Vec::new();
        for member in members {
            let (request, terms) = (member.ask)(&self.shared)?;
            roots.extend(scope.add_order(request, terms).map(|(_, id)| id));
        }
        // What does not fit still has its size.
        if !self.wait_until(timeout, || scope.progress().is_finished()) {
            return Err(self.shared.wait_ended(format!("loading the region `{name}`"), timeout));
        }
        let engine = self.shared.engine.lock();
        let mut own = BTreeSet::new();
        for id in roots.into_iter().flat_map(|root| engine.entries.registry().family(root)) {
            let entry = &engine.entries.registry()[id];
            let [least, whole] = engine.entries.inspect().sizes(id);
            let sizes = [least, whole, entry.memory().host];
            own.insert(*census.numbers.entry((entry.key.clone(), entry.kind, sizes)).or_insert_with(|| {
                census.sizes.push(sizes);
                census.sizes.len() - 1
            }));
            failures
                .extend(engine.entries.registry().error(id).filter(|error| !error.is_for_lack_of_memory()).cloned());
        }
        census.zones.push(own);
        Ok(())
    }

    fn summarise(&self, regions: &[Region], zones: &Zones, census: &Census, lead: f64) -> Occupancy {
        let always =
            zones.with_needs((0..zones.all.len()).filter(|&at| matches!(zones.all[at].place, Place::Everywhere)));
        let shared: BTreeSet<_> = always.iter().flat_map(|&zone| &census.zones[zone]).copied().collect();
        let mut global = census.sum(regions, &always, &BTreeSet::new());
        let fallbacks = self.shared.engine.lock().recovery.setup.fallback_bytes;
        global.device_bytes += fallbacks;
        global.whole_bytes += fallbacks;
        let at = |(held, point): (Vec<usize>, DVec3)| Occupant {
            position: Some(point.into()),
            ..census.sum(regions, &held, &shared)
        };

        let own = |index: usize| Occupant {
            regions: vec![regions[index].name.clone()],
            ..census.sum(regions, &zones.with_needs([2 * index, 2 * index + 1]), &shared)
        };
        let crossing = |(pair, between): ([usize; 2], Space)| {
            let fullest = zones.fullest(between, lead).into_iter().map(at).max_by_key(|it| it.device_bytes)?;
            Some(Occupant { regions: pair.iter().map(|zone| regions[zone / 2].name.clone()).collect(), ..fullest })
        };
        let with_global = |place: Occupant| Occupant {
            device_bytes: place.device_bytes + global.device_bytes,
            whole_bytes: place.whole_bytes + global.whole_bytes,
            host_bytes: place.host_bytes + global.host_bytes,
            ..place
        };
        let mut places: Vec<_> = zones.fullest(Space::ALL, lead).into_iter().map(at).map(with_global).collect();
        places.extend(places.is_empty().then(|| global.clone()));
        places.sort_by_key(|place| std::cmp::Reverse(place.device_bytes));
        let fullest = places[0].clone();
        let budget = self.budget();
        places.retain(|it| it.device_bytes > budget.device_limit() || it.host_bytes > budget.limit(Domain::Decoded));
        Occupancy {
            regions: (0..regions.len()).filter(|&index| !regions[index].is_global).map(own).collect(),
            crossings: zones.crossings().into_iter().filter_map(crossing).collect(),
            over_budget: places,
            fullest,
            global,
            failures: Vec::new(),
        }
    }
}
