//! Which entry is opened next: priorities, ageing and deadlines.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::entry::{Body, Entry, Ticket};
use super::line::Line;
use super::{Command, Residency, Standing};
use crate::identity::EntryId;
use crate::priority::Priority;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Milestone {
    Halfway,
    Deadline,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// [`Command::Open`] moves them on.
    pub to_open: Line,
    pub opens_in_flight: usize,
    /// By priority: for each request, how many of the entries that it brought are not open yet.
    unopened: [BTreeMap<Ticket, usize>; Priority::COUNT],
    pub last_ticket: Ticket,
    milestones: BTreeSet<(Duration, Milestone, EntryId)>,
}

impl Schedule {
    fn count_unopened(&mut self, entry: &Entry, change: isize) {
        let counts = &mut self.unopened[entry.priority as usize];
        let count = counts.entry(entry.ticket).or_default();
        *count = count.checked_add_signed(change).expect("an unopened entry is counted");
        if *count == 0 {
            counts.remove(&entry.ticket);
        }
    }

    /// Whether the size is known of all that was asked for up to this entry, and as urgently.
    pub fn all_open_through(&self, entry: &Entry) -> bool {
        let firsts = self.unopened[entry.priority as usize..].iter().filter_map(BTreeMap::first_key_value);
        firsts.into_iter().all(|(&first, _)| first > entry.ticket)
    }
}

/// How many of `all` concurrent loads a priority may fill.
pub(super) fn share(all: usize, priority: Priority) -> usize {
    match priority {
        Priority::Prefetch => all.div_ceil(4),
        Priority::Low | Priority::Normal => all - all / 8,
        Priority::High | Priority::Urgent => all,
    }
}

impl Residency {
    /// Gives an entry another body, and keeps the books of those that are not open.
    pub(super) fn set_body(&mut self, id: EntryId, body: Body) {
        self.leave_schedule(id);
        let entry = &mut self.entries[id];
        entry.body = body;
        match entry.body {
            Body::Queued => self.schedule.to_open.push(id, entry.priority, false, self.now),
            Body::Opening => self.schedule.opens_in_flight += 1,
            _ => {}
        }
        if entry.is_unopened() {
            self.schedule.count_unopened(entry, 1);
        }
        self.touch(id);
        self.changed = true;
    }

    pub(super) fn leave_schedule(&mut self, id: EntryId) {
        let entry = &self.entries[id];
        self.schedule.to_open.remove(id);
        self.floors.line.remove(id);
        self.schedule.opens_in_flight -= usize::from(matches!(entry.body, Body::Opening));
        if entry.is_unopened() {
            self.schedule.count_unopened(entry, -1);
        }
    }

    pub fn start_opens(&mut self) {
        while let Some(id) = self.schedule.to_open.starved(self.now) {
            self.hasten(id, Priority::Urgent);
        }
        while self.has_device {
            let has_room =
                |&id: &EntryId| self.schedule.opens_in_flight < share(self.policy.max_opens, self.entries[id].priority);
            let first = self.schedule.to_open.iter().next().filter(has_room);
            let Some(place) = first.and_then(|id| self.schedule.to_open.remove(id)) else { return };
            self.schedule.to_open.note_start(place);
            self.start_open(place.entry);
            self.commands.push(Command::Open(place.entry));
        }
    }

    /// Counts an entry as being opened. The caller of this opens it, ahead of the queue.
    pub fn start_open(&mut self, id: EntryId) {
        self.set_body(id, Body::Opening);
    }

    /// Raises the priority of an entry and of what it depends on, until each has loaded.
    pub fn hasten(&mut self, id: EntryId, priority: Priority) {
        self.refresh();
        let mut reached = vec![id];
        while let Some(id) = reached.pop() {
            let slow = |entry: &&Entry| entry.priority < priority && (entry.told.busy || entry.needs_floor());
            let Some(entry) = self.entries.get(id).filter(slow) else { continue };
            reached.extend(&entry.dependencies);
            self.set_priority(id, priority);
            self.changed = true;
        }
    }

    pub(super) fn set_priority(&mut self, id: EntryId, priority: Priority) {
        let entry = &mut self.entries[id];
        if entry.is_unopened() {
            self.schedule.count_unopened(entry, -1);
        }
        entry.priority = priority;
        if entry.is_unopened() {
            self.schedule.count_unopened(entry, 1);
        }
        self.schedule.to_open.change_priority(id, priority);
        self.floors.line.change_priority(id, priority);
        self.commands.push(Command::Prioritise(id, priority));
    }

    /// Makes an entry urgent when half of `time` has gone, and reports it if it is still loading after all of it.
    pub fn set_deadline(&mut self, id: EntryId, time: Duration) {
        if self.standing(id) == Some(Standing::Loading) {
            let due = [(time / 2, Milestone::Halfway), (time, Milestone::Deadline)];
            self.schedule
                .milestones
                .extend(due.map(|(time, milestone)| (self.now.saturating_add(time), milestone, id)));
        }
    }

    pub(super) fn pass_milestones(&mut self) {
        while let Some(&(_, milestone, id)) = self.schedule.milestones.first().filter(|(due, ..)| *due <= self.now) {
            self.schedule.milestones.pop_first();
            match milestone {
                _ if self.standing(id) != Some(Standing::Loading) => {}
                Milestone::Halfway => self.hasten(id, Priority::Urgent),
                Milestone::Deadline => self.commands.push(Command::Late(id)),
            }
        }
    }
}
