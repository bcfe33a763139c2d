//! What the host says of how much an asset matters, and how that passes to what the asset holds.

use std::collections::BTreeMap;

use crate::identity::EntryId;
use crate::registry::Registry;

/// How an asset's detail fares when the budget is short. It changes no demand, and so no coverage where all fits.
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::Importance;
/// let face = Importance::default().bias(2.0).floor(512.0);
/// let gravel = Importance::default().bias(-1.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Importance {
    pub(crate) bias: f32,
    pub(crate) floor: f32,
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

    pub(crate) fn weight(self) -> f64 {
        if self.bias == 0.0 { 1.0 } else { 4f64.powf(self.bias.into()) }
    }

    pub(crate) fn footprint(self) -> Option<f32> {
        (self.floor > 0.0).then(|| -self.floor.log2())
    }

    fn or_more(self, other: Self) -> Self {
        Self { bias: self.bias.max(other.bias), floor: self.floor.max(other.floor) }
    }
}

#[derive(Default)]
pub(crate) struct Importances {
    stated: BTreeMap<EntryId, Importance>,
    /// Of each entry, the one that is stated nearest above it, and the highest of several.
    effective: BTreeMap<EntryId, Importance>,
    /// The version of the graph that those were worked out for.
    worked_out_for: Option<u64>,
}

impl Importances {
    pub fn get(&self, id: EntryId) -> Importance {
        self.effective.get(&id).copied().unwrap_or_default()
    }

    pub fn set(&mut self, id: EntryId, importance: Option<Importance>) {
        let before = match importance {
            Some(importance) => self.stated.insert(id, importance),
            None => self.stated.remove(&id),
        };
        if before != importance {
            self.worked_out_for = None;
        }
    }

    /// Returns the entries whose importance has changed.
    pub fn spread(&mut self, registry: &Registry) -> Vec<EntryId> {
        if self.worked_out_for.replace(registry.graph_version()) == Some(registry.graph_version()) {
            return Vec::new();
        }
        let mut before = std::mem::take(&mut self.effective);
        for (&root, &importance) in &self.stated {
            for id in registry.family_through(root, |_, child| !self.stated.contains_key(&child)) {
                self.effective.entry(id).and_modify(|other| *other = other.or_more(importance)).or_insert(importance);
            }
        }
        let changed = self.effective.iter().filter(|&(id, &now)| before.remove(id) != Some(now));
        let mut changed: Vec<_> = changed.map(|(&id, _)| id).collect();
        changed.extend(before.into_keys());
        changed
    }
}
