//! Where the demand for a texture goes, and what it asks for.

use super::entry::Entry;
use super::slots::Slots;
use super::{Change, Residency};
use crate::identity::EntryId;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sampling {
    /// The older entry that has its texture.
    pub alias_of: Option<EntryId>,
    /// Its sampler uses no mips, so any pixel needs level 0.
    pub only_level_0: bool,
}

/// The entry that has the levels which `id` shows.
pub(super) fn shown_by(entries: &Slots<Entry>, mut id: EntryId) -> EntryId {
    while let Some(other) = entries.get(id).and_then(|entry| entry.sampling.alias_of) {
        id = other;
    }
    id
}

impl Residency {
    pub fn set_sampling(&mut self, id: EntryId, sampling: Sampling) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.sampling != sampling) {
            entry.sampling = sampling;
            self.note(Change::Entry(id));
            self.world_changed();
        }
    }

    /// Itself, unless it is an alias.
    pub fn shown_by(&self, id: EntryId) -> EntryId {
        shown_by(&self.entries, id)
    }
}
