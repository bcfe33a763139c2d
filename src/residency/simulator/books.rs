//! Works out from nothing what the decisions keep count of as they go.

use super::run::Run;
use crate::residency::entry::Body;
use crate::residency::graph::Counts;
use crate::residency::{Cache, Need, stock};
use crate::units::Bytes;

impl Run {
    pub fn check_books(&mut self) {
        self.residency.refresh();
        let residency = &self.residency;
        let mut idle = Bytes::ZERO;
        for (id, entry) in residency.entries.iter() {
            let mut counts = Counts::default();
            for &child in &entry.dependencies {
                let need = residency.graph.need(id, child).expect("it is an edge");
                counts.add(residency.entries[child].told, need, 1);
                let is_met = need < Need::Required || residency.entries[child].is_published();
                assert!(
                    is_met || !entry.is_published() || self.has_lost_a_device,
                    "an asset appeared without one that it requires"
                );
                assert!(!residency.family(child).contains(&id), "two assets hold each other");
            }
            assert_eq!((entry.counts, entry.told), (counts, residency.summary(id)), "{id:?} has stale counts");
            assert_eq!(entry.booking.weight, stock::weight(entry));

            let parents = || residency.graph.dependants(id).map(|(parent, _)| &residency.entries[parent]);
            let callers = self.holds.iter().map(|(id, _)| id).chain(self.leases.iter().flatten());
            let callers = callers.chain(&self.pins).chain(&self.reserved).filter(|&&held| held == id).count();
            assert_eq!(entry.users as usize, callers + parents().filter(|parent| parent.users > 0).count());
            assert_eq!(entry.holds as usize, callers + parents().count() + usize::from(residency.idle.contains(id)));
            assert!(entry.users == 0 || !residency.idle.contains(id), "an asset in use is in the cache");
            idle += if entry.users == 0 { entry.booking.weight.total() } else { Bytes::ZERO };
        }
        assert_eq!(idle, residency.stock.idle.total());
        if let Cache::LeastRecent(limit) = residency.policy.cache {
            assert!(idle <= limit || residency.has_news(), "the cache is over its size");
        }
        let opening = residency.entries.iter().filter(|(_, entry)| matches!(entry.body, Body::Opening)).count();
        assert!(opening == residency.schedule.opens_in_flight && opening <= residency.policy.max_opens);
    }
}

impl Drop for Run {
    /// Shows the entries that are left when a seed is replayed.
    fn drop(&mut self) {
        for (id, entry) in self.residency.entries.iter().filter(|_| self.verbose) {
            let ladder =
                entry.ladder().map(|it| (it.floor, it.published().map(|chain| chain.top), it.target, it.finest_sound));
            let holds = [entry.holds, entry.whole_holds, entry.users];
            println!(
                "{id:?} {holds:?} {:?} {:?} {ladder:?} {:?} {:?}",
                entry.dependencies, entry.successor, entry.told.standing, entry.error
            );
        }
    }
}
