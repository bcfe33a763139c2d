//! The table of entries: what each is called, who holds it, what it depends on, and how far it has come.
//!
//! It knows nothing of GPU memory. A storage reports what it has as a [`Stored`], and hears what it must know as a
//! [`Note`]. Every command is about an entry or its memory, so their order is kept here too.

mod cache;
mod entry;
mod graph;
mod holds;
mod queue;
mod schedule;
mod totals;

use std::collections::VecDeque;
use std::ops::Index;
use std::time::Duration;

pub use self::cache::{Cache, Eviction};
pub use self::entry::{Entry, Interest, Origin, State, StateKind};
pub(crate) use self::entry::{Status, Stored};
pub use self::graph::Need;
pub(crate) use self::queue::Queue;
pub(crate) use self::schedule::share;
pub use self::totals::{MemoryUse, Phase};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::policy::Policy;
use crate::protocol::Command;
use crate::slots::Slots;
use crate::units::Bytes;

/// What an entry's storage must react to.
pub(crate) enum Note {
    /// It has come to be held whole, or no longer is.
    Interest(EntryId),
    Priority(EntryId),
    Removed(EntryId),
}

pub struct Registry {
    entries: Slots<Entry>,
    graph: graph::Graph,
    schedule: schedule::Schedule,
    idle: cache::Idle,
    totals: totals::Totals,
    now: Duration,
    commands: Vec<Command>,
    notes: VecDeque<Note>,
    /// The entries that have changed or gone since that was last asked.
    changed: Vec<EntryId>,
    /// Something has happened since the last plan that could change it.
    has_news: bool,
    /// Counts the errors that entries have been given.
    failures: u64,
    /// Nothing more is started.
    is_closed: bool,
}

impl Index<EntryId> for Registry {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id]
    }
}

impl Registry {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self {
            entries: Slots::new(policy.last_generation),
            graph: graph::Graph::default(),
            schedule: schedule::Schedule::new(policy),
            idle: cache::Idle::new(policy.cache),
            totals: totals::Totals::default(),
            now: Duration::ZERO,
            commands: Vec::new(),
            notes: VecDeque::new(),
            changed: Vec::new(),
            has_news: false,
            failures: 0,
            is_closed: false,
        }
    }

    pub fn get(&self, id: EntryId) -> Option<&Entry> {
        self.entries.get(id)
    }

    pub fn contains(&self, id: EntryId) -> bool {
        self.get(id).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (EntryId, &Entry)> {
        self.entries.iter()
    }

    pub fn error(&self, id: EntryId) -> Option<&Error> {
        self.get(id)?.error.as_ref()
    }

    /// Those of the entries that are in use.
    pub fn errors(&self) -> impl Iterator<Item = (EntryId, &Error)> {
        let used = self.iter().filter(|(_, entry)| entry.is_used());
        used.filter_map(|(id, entry)| Some((id, entry.error.as_ref()?)))
    }

    pub fn is_reserved(&self, id: EntryId) -> bool {
        self.get(id).is_some_and(|entry| entry.status == Status::Reserved)
    }

    /// Whether the entry has a pending revision that has not failed.
    pub fn is_being_revised(&self, id: EntryId) -> bool {
        self.get(id).and_then(|entry| entry.next_revision).is_some_and(|revision| self[revision].error.is_none())
    }

    /// For each kind, how many entries there are and what they have resident.
    pub fn kinds(&self) -> &[(usize, MemoryUse)] {
        self.totals.kinds()
    }

    pub fn retired_slots(&self) -> u64 {
        self.entries.retired()
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub(crate) fn set_time(&mut self, now: Duration) {
        self.now = self.now.max(now);
        self.pass_milestones();
        self.forget_failures();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(crate) fn close(&mut self) {
        self.is_closed = true;
    }

    pub(crate) fn failures(&self) -> u64 {
        self.failures
    }

    /// Records and reports the cause. What the entry has published stays.
    pub(crate) fn fail(&mut self, id: EntryId, error: Error) {
        let entry = &self.entries[id];
        let error = error.of(&entry.key);
        tracing::warn!("{error}");
        if entry.is_used() || entry.holds == 0 {
            self.commands.push(Command::Report(error.clone()));
        }
        if error.transient().is_some() {
            self.commands.push(Command::Heal(id));
        }
        if !entry.is_published() {
            self.commands.push(Command::Substitute { entry: id, failed: true });
        }
        self.set_error(id, error);
        self.has_news = true;
    }

    /// For an error that has been reported already.
    pub(crate) fn set_error(&mut self, id: EntryId, error: Error) {
        self.entries[id].error = Some(error);
        self.failures += 1;
        self.touch(id);
    }

    /// Frames see the loading fallback again, unless the entry has something to show.
    pub(crate) fn clear_error(&mut self, id: EntryId) {
        self.entries[id].error = None;
        if !self[id].is_published() {
            self.commands.push(Command::Substitute { entry: id, failed: false });
        }
        self.touch(id);
    }

    /// Fails an entry that will not be opened.
    pub(crate) fn give_up(&mut self, id: EntryId, error: Error) {
        self.set_status(id, Status::Unreadable);
        self.fail(id, error);
    }

    /// Takes an entry out of new frames, because its device is gone.
    pub(crate) fn withdraw(&mut self, id: EntryId) {
        self.entries[id].error = None;
        self.commands.push(Command::Withdraw(id));
        self.set_status(id, Status::Reserved);
    }

    pub(crate) fn set_host_bytes(&mut self, id: EntryId, bytes: Bytes) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.host_bytes != bytes) {
            entry.host_bytes = bytes;
            self.touch(id);
        }
    }

    /// Takes the report of an entry's storage.
    pub(crate) fn set_stored(&mut self, id: EntryId, stored: Stored) {
        let status = Status::Stored(stored);
        if std::mem::replace(&mut self.entries[id].status, status) != status {
            self.touch(id);
        }
    }

    /// Adds an entry that nobody holds yet, and queues it to be opened. `kind` numbers its type.
    pub(crate) fn create(&mut self, key: Key, kind: usize, origin: Origin) -> EntryId {
        let mut entry = Entry::new(key, kind, self.schedule.next_request());
        entry.from_file = !matches!(origin, Origin::Made);
        match origin {
            Origin::Made => {}
            Origin::Request(priority) => entry.priority = priority,
            Origin::Dependency(parent) => {
                entry.request = self[parent].request;
                entry.priority = self[parent].priority;
            }
        }
        let id = self.entries.insert(entry);
        self.totals.add(kind);
        if matches!(origin, Origin::Request(_)) && self.schedule.is_full() {
            let cause = format!("{} requests are waiting, which is the limit", self.queued());
            self.fail(id, Error::new(ErrorKind::QueueFull, cause));
        } else {
            self.set_status(id, Status::Queued);
        }
        id
    }

    pub(crate) fn send(&mut self, command: Command) {
        self.commands.push(command);
    }

    /// Those that have not been taken.
    pub(crate) fn commands(&mut self) -> &mut Vec<Command> {
        &mut self.commands
    }

    pub(crate) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// The slot of a removed entry is free from now on.
    pub(crate) fn take_commands(&mut self, into: &mut Vec<Command>) {
        for command in &self.commands {
            if let Command::Remove(id, _) = command {
                self.entries.free(*id);
            }
        }
        into.append(&mut self.commands);
    }

    pub(crate) fn take_note(&mut self) -> Option<Note> {
        self.notes.pop_front()
    }

    pub(crate) fn take_changed(&mut self) -> Option<EntryId> {
        self.changed.pop()
    }

    /// Says that the next plan may differ from the last.
    pub(crate) fn announce(&mut self) {
        self.has_news = true;
    }

    pub(crate) fn has_news(&self) -> bool {
        self.has_news
    }

    pub(crate) fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }
}
