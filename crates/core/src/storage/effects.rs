//! What a storage can do to GPU memory.

use std::time::Duration;

use super::Arenas;
use crate::budget::{Account, Charge, Domain, Ledger, Stage};
use crate::identity::EntryId;
use crate::lifetime::{Lifetimes, Upload, VersionId};
use crate::protocol::{Command, Contents};
use crate::units::Bytes;

/// All GPU memory that has been given out.
pub(crate) struct Memory {
    pub ledger: Ledger,
    pub lifetimes: Lifetimes,
    pub arenas: Arenas,
    pub max_uploads: usize,
    /// How often a level was fetched that had been resident before.
    pub refetches: u64,
}

/// Lent to the storage of one entry.
pub struct Effects<'a> {
    pub(super) entry: EntryId,
    pub(super) memory: &'a mut Memory,
    pub(super) commands: &'a mut Vec<Command>,
}

impl Effects<'_> {
    /// Starts a version. `needed_since` is for one that brings more detail.
    pub fn upload(&mut self, charge: Option<Charge>, contents: Contents, needed_since: Option<Duration>) -> VersionId {
        let version = self.memory.lifetimes.add(charge);
        self.memory.lifetimes.begin_upload(version, Upload { entry: self.entry, needed_since });
        self.commands.push(Command::Upload(self.entry, version, contents));
        version
    }

    /// Starts a version that is a part of `whole`, which is then not destroyed under its job.
    pub fn upload_into(&mut self, whole: VersionId, contents: Contents, now: Duration) -> VersionId {
        let version = self.upload(None, contents, Some(now));
        self.memory.lifetimes.note_writer(version, whole);
        version
    }

    pub fn may_upload(&self) -> bool {
        self.memory.lifetimes.running_uploads() < self.memory.max_uploads
    }

    pub fn is_destroyed(&self, version: VersionId) -> bool {
        !self.memory.lifetimes.contains(version)
    }

    /// What is free in a domain, or will be once all that is retiring has gone.
    pub fn room(&self, domain: Domain) -> Bytes {
        let usage = self.memory.ledger.usage();
        let room = |account: Account| account.limit - (account.reserved + account.resident);
        room(usage.device()).min(room(usage.domain(domain)))
    }

    /// The version is retired when its job has ended.
    pub fn cancel(&mut self, version: VersionId) {
        self.memory.lifetimes.cancel_upload(version);
        self.commands.push(Command::Cancel(version));
    }

    pub fn make_resident(&mut self, version: VersionId) {
        self.memory.lifetimes.advance(version, Stage::Resident);
    }

    /// Says that new frames may use a version.
    pub fn show(&mut self, version: VersionId) {
        self.memory.lifetimes.show(version);
    }

    /// Makes a version the one that new frames find under the entry.
    pub fn publish(&mut self, version: VersionId) {
        self.show(version);
        self.commands.push(Command::Publish(self.entry, version));
    }

    /// Gives up a version that new frames no longer see.
    pub fn retire(&mut self, version: VersionId) {
        self.memory.lifetimes.retire(version);
    }

    /// Reserves for a smaller version of something, if another upload may start.
    pub fn reserve_to_shrink(&self, domain: Domain, bytes: Bytes) -> Option<Charge> {
        self.may_upload().then(|| self.memory.ledger.reserve_to_shrink(domain, bytes)).flatten()
    }
}
