//! What the host says of how much an asset matters, and how that passes to what the asset holds.

use std::collections::{BTreeMap, HashSet};

use super::entry::Entry;
use super::{Change, Residency};
use crate::identity::EntryId;

/// How an asset's detail fares when the budget is short. It changes no demand, and so no coverage where all fits.
///
/// ```
/// # use resident::Importance;
/// let face = Importance::default().bias(2.0).floor(512.0);
/// let gravel = Importance::default().bias(-1.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Importance {
    pub(super) bias: f32,
    pub(super) floor: f32,
}

impl Importance {
    /// Makes a missing level count 4 times as much for each unit, which keeps about one more level than its neighbours
    /// have. It is 0 by default, and from -16 to 16.
    pub fn bias(mut self, levels: f32) -> Self {
        self.bias = if levels.is_nan() { 0.0 } else { levels.clamp(-16.0, 16.0) };
        self
    }

    /// Keeps the detail for a square of so many pixels a side, seen or not, before any detail that is only demanded.
    pub fn floor(mut self, pixels: f32) -> Self {
        self.floor = if pixels.is_nan() { 0.0 } else { pixels.clamp(0.0, 1e9) };
        self
    }

    pub(super) fn weight(self) -> f64 {
        if self.bias == 0.0 { 1.0 } else { 4f64.powf(self.bias.into()) }
    }

    pub(super) fn footprint(self) -> Option<f32> {
        (self.floor > 0.0).then(|| -self.floor.log2())
    }

    fn or_more(self, other: Self) -> Self {
        Self { bias: self.bias.max(other.bias), floor: self.floor.max(other.floor) }
    }
}

#[derive(Default)]
pub(super) struct Importances {
    stated: BTreeMap<EntryId, Importance>,
    /// The ladders that have been given one.
    reached: Vec<EntryId>,
    pub stale: bool,
}

impl Importances {
    pub fn remove(&mut self, id: EntryId) {
        self.stale |= self.stated.remove(&id).is_some();
    }

    pub fn some_are_set(&self) -> bool {
        !self.stated.is_empty()
    }
}

impl Residency {
    /// `None` lets it follow what holds it again.
    pub fn set_importance(&mut self, id: EntryId, importance: Option<Importance>) {
        self.importances.remove(id);
        self.importances.stated.extend(self.entries.get(id).and(importance).map(|importance| (id, importance)));
        (self.importances.stale, self.changed) = (true, true);
    }

    /// A ladder has the one that is stated nearest above it, and the highest of several.
    pub(super) fn spread_importance(&mut self) {
        if !std::mem::take(&mut self.importances.stale) {
            return;
        }
        let (stated, mut found) = (&self.importances.stated, BTreeMap::<EntryId, Importance>::new());
        for (&root, &importance) in stated {
            for id in self.reach(root, |_, child| !stated.contains_key(&child)) {
                found.entry(id).and_modify(|other| *other = other.or_more(importance)).or_insert(importance);
            }
        }
        let before = std::mem::replace(&mut self.importances.reached, found.keys().copied().collect());
        let mut seen = HashSet::new();
        for id in before.into_iter().chain(found.keys().copied()).filter(|&id| seen.insert(id)) {
            let importance = found.get(&id).copied().unwrap_or_default();
            let Some(ladder) = self.entries.get_mut(id).and_then(Entry::ladder_mut) else { continue };
            if std::mem::replace(&mut ladder.importance, importance) != importance {
                self.list_streamed(id);
                self.note(Change::Entry(id));
            }
        }
    }
}
