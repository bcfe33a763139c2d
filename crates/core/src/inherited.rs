//! A setting that the host states for an entry, and that passes to what the entry holds.

use std::collections::BTreeMap;

use crate::identity::EntryId;
use crate::registry::Registry;

#[derive(Default)]
pub(crate) struct Inherited<T> {
    stated: BTreeMap<EntryId, T>,
    /// Of each entry, the one that is stated nearest above it, and the highest of several.
    effective: BTreeMap<EntryId, T>,
    /// The version of the graph that those were worked out for.
    worked_out_for: Option<u64>,
}

impl<T: Copy + Default + PartialEq> Inherited<T> {
    pub fn get(&self, id: EntryId) -> T {
        self.effective.get(&id).copied().unwrap_or_default()
    }

    pub fn set(&mut self, id: EntryId, value: Option<T>) {
        let before = match value {
            Some(value) => self.stated.insert(id, value),
            None => self.stated.remove(&id),
        };
        if before != value {
            self.worked_out_for = None;
        }
    }

    /// Returns the entries whose value has changed.
    pub fn spread(&mut self, registry: &Registry, higher: fn(T, T) -> T) -> Vec<EntryId> {
        if self.worked_out_for.replace(registry.graph_version()) == Some(registry.graph_version()) {
            return Vec::new();
        }
        let mut before = std::mem::take(&mut self.effective);
        for (&root, &value) in &self.stated {
            for id in registry.family_through(root, |_, child| !self.stated.contains_key(&child)) {
                self.effective.entry(id).and_modify(|other| *other = higher(*other, value)).or_insert(value);
            }
        }
        let changed = self.effective.iter().filter(|&(id, &now)| before.remove(id) != Some(now));
        let mut changed: Vec<_> = changed.map(|(&id, _)| id).collect();
        changed.extend(before.into_keys());
        changed
    }
}
