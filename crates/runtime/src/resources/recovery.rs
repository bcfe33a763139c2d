//! What was lost with a device, and how each of those comes back.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use resident_core::budget::Charge;
use resident_core::error::{Error, ErrorKind};
use resident_core::identity::EntryId;
use resident_core::platform::MaybeSync;
use resident_core::units::Bytes;
use resident_core::{Action, Event};

use super::entries::Entries;
use super::making::Made;
use super::shared::Shared;
use super::{Resources, opening};
use crate::gpu::FallbackOverrides;
use crate::jobs::Opened;

pub(super) trait Restorer: Fn(&Resources) -> Made + MaybeSync {}

impl<F: Fn(&Resources) -> Made + MaybeSync> Restorer for F {}

/// What each device is set up with.
pub(super) struct Setup {
    pub overrides: FallbackOverrides,
    /// For the fallback textures.
    pub charge: Option<Charge>,
    /// What those and the fallback meshes take.
    #[cfg(not(target_family = "wasm"))]
    pub fallback_bytes: Bytes,
    pub upload_allowance: Bytes,
    pub padding: Option<resident_core::budget::Padding>,
}

pub(super) struct Recovery {
    pub setup: Setup,
    restorers: HashMap<EntryId, Arc<dyn Restorer>>,
    /// They wait for a device.
    lost: BTreeSet<EntryId>,
    /// Lost parts, until the loader of what they belong to asks for them.
    orphans: BTreeSet<EntryId>,
}

impl Recovery {
    pub fn new(setup: Setup) -> Self {
        Self { setup, restorers: HashMap::new(), lost: BTreeSet::new(), orphans: BTreeSet::new() }
    }

    /// Returns the one before.
    pub fn set_restorer(&mut self, id: EntryId, restorer: Arc<dyn Restorer>) -> Option<Arc<dyn Restorer>> {
        self.restorers.insert(id, restorer)
    }

    pub fn take_restorer(&mut self, id: EntryId) -> Option<Arc<dyn Restorer>> {
        self.restorers.remove(&id)
    }

    pub fn note_lost(&mut self, id: EntryId) {
        self.lost.insert(id);
    }

    pub fn has_orphans(&self) -> bool {
        !self.orphans.is_empty()
    }

    /// Returns whether a part was lost, and waited to be asked for.
    pub fn adopt(&mut self, part: EntryId) -> bool {
        self.orphans.remove(&part)
    }

    /// Withdraws all that has objects of the device. What a loader makes depends on the device's features, so those that are at
    /// work start again.
    pub fn lose_entries(&mut self, entries: &mut Entries) {
        let catalog = &entries.catalog;
        let at_work: BTreeSet<_> = catalog.at_work().filter(|&id| catalog[id].opening.is_some()).collect();
        let values = catalog.iter().filter(|&(id, record)| match &record.opening {
            Some(opening) => at_work.contains(&id) || opening.uses_device.load(Ordering::Relaxed),
            None => self.restorers.contains_key(&id) && matches!(record.opened, Some(Opened::Value(_))),
        });
        let values = values.map(|(id, _)| id).collect();
        entries.apply(Action::LoseDevice(values));
        for id in at_work {
            entries.catalog.end_job(id);
            entries.catalog[id].opening = None;
            entries.apply(Action::Reopen(id));
        }
        self.lost.append(&mut self.orphans);
    }

    /// Starts on what was lost. Returns the assets that the host has to make.
    pub fn recover(&mut self, shared: &Shared, entries: &mut Entries) -> Vec<(EntryId, Arc<dyn Restorer>)> {
        let mut lost = std::mem::take(&mut self.lost);
        lost.retain(|&id| entries.registry().is_reserved(id));
        let mut to_restore = Vec::new();
        let mut roots = BTreeSet::new();
        for &id in &lost {
            let record = &entries.catalog[id];
            if record.is_revision && entries.registry().dependants(id).next().is_none() {
                // An old revision, of which a lease sees only what is on the host.
                entries.apply(Action::OpenNow(id));
                entries.handle(Event::Opened(id, Ok(None)));
            } else if record.is_root() {
                entries.apply(Action::Reopen(id));
            } else if !record.is_made() {
                roots.extend(entries.roots_of(id).into_iter().filter(|root| !lost.contains(root)));
                self.orphans.insert(id);
            } else if let Some(restorer) = self.restorers.get(&id) {
                to_restore.push((id, restorer.clone()));
            } else if let Some(opened) = record.opened.as_ref().and_then(|old| old.again(&shared.environment)) {
                opening::open_made(shared, entries, id, Made::of(opened));
            } else {
                let cause = "it was lost with the device. Give it `Residence::Both`, or a callback with `restore_with`";
                entries.apply(Action::GiveUp(id, Error::new(ErrorKind::Gpu, cause)));
            }
        }
        for root in roots {
            entries.reload_together([root]);
        }
        let may_pass =
            |error: &Error| matches!(error.kind(), ErrorKind::Gpu | ErrorKind::OutOfMemory | ErrorKind::Unsupported);
        let failed =
            entries.registry().errors().filter(|&(id, error)| may_pass(error) && !entries.catalog[id].is_made());
        for id in failed.map(|(id, _)| id).collect::<Vec<_>>() {
            entries.retry(id);
        }
        to_restore
    }

    /// Fails the lost parts that no loader can ask for any more.
    pub fn fail_orphans(&mut self, entries: &mut Entries) {
        if self.has_orphans() && !entries.inspect().is_opening() {
            for id in std::mem::take(&mut self.orphans) {
                let cause = "it was lost with the device, and its file no longer gives it";
                entries.apply(Action::GiveUp(id, Error::new(ErrorKind::Gpu, cause)));
            }
        }
    }
}
