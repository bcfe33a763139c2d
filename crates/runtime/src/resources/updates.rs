//! New content from the host, for entries that have some.

use std::collections::BTreeMap;

use resident_core::Reason;
use resident_core::identity::EntryId;

use super::entries::Entries;
use super::making::Made;
use super::shared::Shared;
use super::{aliases, opening};

/// The newest content for each entry whose last update is still on its way.
#[derive(Default)]
pub(super) struct Updates(BTreeMap<EntryId, Made>);

impl Updates {
    pub fn start(&mut self, shared: &Shared, entries: &mut Entries, id: EntryId, made: Made) {
        if entries.registry().is_being_revised(id) || Self::detach_aliases(entries, id) {
            self.0.insert(id, made);
        } else if entries.registry().contains(id) {
            self.0.remove(&id);
            let revision = entries.revise(id, Reason::Update, None).expect("an update is always taken");
            opening::open_made(shared, entries, revision, made);
        }
    }

    /// Starts those whose turn has come.
    pub fn start_waiting(&mut self, shared: &Shared, entries: &mut Entries) {
        for (id, made) in std::mem::take(&mut self.0) {
            self.start(shared, entries, id, made);
        }
    }

    /// Before `id` is updated, its aliases are loaded again to get a texture of their own. Returns whether that is under way.
    fn detach_aliases(entries: &mut Entries, id: EntryId) -> bool {
        let roots = aliases::roots_of_aliases(entries, id);
        if roots.iter().any(|&root| !entries.registry().is_being_revised(root)) {
            entries.reload_together(roots.iter().copied());
        }
        roots.iter().any(|&root| entries.registry().is_being_revised(root))
    }

    pub fn is_waiting(&self, id: EntryId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn take(&mut self, id: EntryId) -> Option<Made> {
        self.0.remove(&id)
    }
}
