//! Which entry is opened next: priorities, ageing and deadlines.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::entry::{Entry, StateKind, Status};
use super::{Note, Queue, Registry};
use crate::identity::EntryId;
use crate::policy::Policy;
use crate::priority::Priority;
use crate::protocol::Command;

/// Orders requests. The entries that a request brings with it share its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RequestNumber(u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Milestone {
    Halfway,
    Deadline,
}

/// For each concurrent load, so many images may wait to be decoded without holding other loads up.
const DECODING_PER_LOAD: usize = 16;

/// By priority: for each request, how many of the entries that it brought are not open yet.
#[derive(Default)]
struct Unopened([BTreeMap<RequestNumber, usize>; Priority::COUNT]);

impl Unopened {
    fn count(&mut self, entry: &Entry, change: isize) {
        let counts = &mut self.0[entry.priority as usize];
        let count = counts.entry(entry.request).or_default();
        *count = count.checked_add_signed(change).expect("an unopened entry is counted");
        if *count == 0 {
            counts.remove(&entry.request);
        }
    }

    /// Whether none was asked for up to this entry, and as urgently.
    fn none_through(&self, entry: &Entry) -> bool {
        let mut firsts = self.0[entry.priority as usize..].iter().filter_map(BTreeMap::first_key_value);
        firsts.all(|(&first, _)| first > entry.request)
    }
}

#[derive(Default)]
pub(super) struct Schedule {
    max_opens: usize,
    max_queued: usize,
    /// [`Command::Open`] moves them on.
    queue: Queue,
    opening: usize,
    /// Those of them that are [decoding](Registry::note_decoding).
    decoding: usize,
    unopened: Unopened,
    /// It leaves out those that are decoding.
    unread: Unopened,
    last_request: RequestNumber,
    milestones: BTreeSet<(Duration, Milestone, EntryId)>,
}

impl Schedule {
    pub fn new(policy: &Policy) -> Self {
        Self { max_opens: policy.max_opens, max_queued: policy.max_queued, ..Self::default() }
    }

    pub fn next_request(&mut self) -> RequestNumber {
        self.last_request.0 += 1;
        self.last_request
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= self.max_queued
    }

    fn enter(&mut self, id: EntryId, entry: &Entry, now: Duration) {
        if entry.status == Status::Queued {
            self.queue.push(id, entry.priority, false, now);
        }
        self.opening += usize::from(entry.status == Status::Opening);
        self.decoding += usize::from(entry.is_decoding);
        self.count_unopened(entry, 1);
    }

    pub fn leave(&mut self, id: EntryId, entry: &Entry) {
        self.queue.remove(id);
        self.opening -= usize::from(entry.status == Status::Opening);
        self.decoding -= usize::from(entry.is_decoding);
        self.count_unopened(entry, -1);
    }

    fn count_unopened(&mut self, entry: &Entry, change: isize) {
        if !entry.is_unopened() {
            return;
        }
        self.unopened.count(entry, change);
        if !entry.is_decoding {
            self.unread.count(entry, change);
        }
    }

    /// The opens that count towards `max_opens`.
    fn loads(&self) -> usize {
        self.opening - self.decoding.min(DECODING_PER_LOAD * self.max_opens)
    }
}

/// How many of `all` concurrent loads a priority may take.
pub(crate) fn share(all: usize, priority: Priority) -> usize {
    match priority {
        Priority::Prefetch => all.div_ceil(4),
        Priority::Low | Priority::Normal => all - all / 8,
        Priority::High | Priority::Urgent => all,
    }
}

impl Registry {
    /// How many entries wait to be opened.
    pub fn queued(&self) -> usize {
        self.schedule.queue.len()
    }

    /// How many are being opened.
    pub fn opening(&self) -> usize {
        self.schedule.opening
    }

    /// Whether the size is known of all that was asked for up to this entry, and as urgently.
    pub(crate) fn all_open_through(&self, entry: &Entry) -> bool {
        self.schedule.unopened.none_through(entry)
    }

    /// As [`all_open_through`](Self::all_open_through), but for the streamed images that are being decoded.
    pub(crate) fn all_read_through(&self, entry: &Entry) -> bool {
        self.schedule.unread.none_through(entry)
    }

    /// Notes that an entry which is being opened is a streamed image, and has only to be decoded. That takes long, and it will
    /// require no more than a tail, so neither other loads nor arenas wait for it.
    pub(crate) fn note_decoding(&mut self, id: EntryId) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.status == Status::Opening) {
            self.schedule.leave(id, entry);
            entry.is_decoding = true;
            self.schedule.enter(id, entry, self.now);
            self.has_news = true;
        }
    }

    pub(crate) fn set_status(&mut self, id: EntryId, status: Status) {
        let entry = &mut self.entries[id];
        self.schedule.leave(id, entry);
        entry.status = status;
        entry.is_decoding = false;
        self.schedule.enter(id, entry, self.now);
        self.touch(id);
        self.has_news = true;
    }

    pub(crate) fn start_opens(&mut self) {
        while let Some(id) = self.schedule.queue.starved(self.now) {
            self.raise(id, Priority::Urgent);
        }
        while let Some(id) = self.schedule.queue.first()
            && self.schedule.loads() < share(self.schedule.max_opens, self[id].priority)
        {
            let turn = self.schedule.queue.remove(id).expect("it is first");
            self.schedule.queue.note_start(turn);
            self.set_status(id, Status::Opening);
            self.commands.push(Command::Open(id));
        }
    }

    /// Raises the priority of an entry and of what it depends on, until each has loaded.
    pub(crate) fn raise(&mut self, id: EntryId, priority: Priority) {
        let is_slower = |entry: &&Entry| entry.priority < priority && (entry.is_busy() || entry.is_queued_for_memory());
        let mut next = Some(id);
        let mut reached = Vec::new();
        while let Some(id) = next {
            if let Some(entry) = self.get(id).filter(is_slower) {
                reached.extend(&entry.dependencies);
                self.set_priority(id, priority);
                self.has_news = true;
            }
            next = reached.pop();
        }
    }

    pub(crate) fn set_priority(&mut self, id: EntryId, priority: Priority) {
        let entry = &mut self.entries[id];
        self.schedule.count_unopened(entry, -1);
        entry.priority = priority;
        self.schedule.count_unopened(entry, 1);
        self.schedule.queue.change_priority(id, priority);
        self.notes.push_back(Note::Priority(id));
        self.commands.push(Command::Prioritise(id, priority));
    }

    fn is_loading(&self, id: EntryId) -> bool {
        self.get(id).is_some_and(|entry| entry.state_kind() == StateKind::Loading)
    }

    /// Makes an entry urgent when half of `time` has gone, and reports it if it is still loading after all of it.
    pub(crate) fn set_deadline(&mut self, id: EntryId, time: Duration) {
        if self.is_loading(id) {
            self.schedule.milestones.insert((self.now.saturating_add(time / 2), Milestone::Halfway, id));
            self.schedule.milestones.insert((self.now.saturating_add(time), Milestone::Deadline, id));
        }
    }

    pub(super) fn pass_milestones(&mut self) {
        while let Some(&(_, milestone, id)) = self.schedule.milestones.first().filter(|(due, ..)| *due <= self.now) {
            self.schedule.milestones.pop_first();
            match milestone {
                _ if !self.is_loading(id) => {}
                Milestone::Halfway => self.raise(id, Priority::Urgent),
                Milestone::Deadline => self.commands.push(Command::Late(id)),
            }
        }
    }
}
