//! Entries that wait for their turn.

use std::collections::BTreeMap;
use std::time::Duration;

use slotmap::SecondaryMap;

use crate::identity::EntryId;
use crate::priority::{PASSES, Priority};

/// Nobody counts as starved before waiting this long.
const PATIENCE: Duration = Duration::from_secs(1);
const LANES: usize = 2 * Priority::COUNT;

/// Each priority has two lanes, of which meshes take the faster: the arenas are sized before textures take the room.
fn lane(priority: Priority, is_mesh: bool) -> usize {
    2 * priority as usize + usize::from(is_mesh)
}

#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub entry: EntryId,
    lane: usize,
    number: u64,
    since: Duration,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// Each by the order of arrival.
    lanes: [BTreeMap<u64, EntryId>; LANES],
    places: SecondaryMap<EntryId, Turn>,
    last_number: u64,
    /// How many have gone ahead of a slower lane.
    passes: u32,
}

impl Queue {
    pub fn push(&mut self, entry: EntryId, priority: Priority, is_mesh: bool, since: Duration) {
        self.last_number += 1;
        self.put_back(Turn { entry, lane: lane(priority, is_mesh), number: self.last_number, since });
    }

    pub fn put_back(&mut self, place: Turn) {
        self.remove(place.entry);
        self.lanes[place.lane].insert(place.number, place.entry);
        self.places.insert(place.entry, place);
    }

    pub fn remove(&mut self, entry: EntryId) -> Option<Turn> {
        let place = self.places.remove(entry)?;
        self.lanes[place.lane].remove(&place.number);
        Some(place)
    }

    /// It keeps its time of arrival.
    pub fn change_priority(&mut self, entry: EntryId, priority: Priority) {
        if let Some(place) = self.remove(entry) {
            self.put_back(Turn { lane: lane(priority, place.lane % 2 == 1), ..place });
        }
    }

    /// Call when the entry that was first has started.
    pub fn note_start(&mut self, place: Turn) {
        let slower = &self.lanes[..place.lane - place.lane % 2];
        self.passes = self.passes.saturating_add(slower.iter().any(|lane| !lane.is_empty()).into());
    }

    /// Whoever has waited longest, if that is long and others have gone ahead. The caller makes it urgent.
    pub fn starved(&mut self, now: Duration) -> Option<EntryId> {
        let fronts = self.lanes[..lane(Priority::Urgent, false)].iter().filter_map(BTreeMap::first_key_value);
        let oldest = fronts.min().map(|(_, &entry)| entry).filter(|&it| self.places[it].since + PATIENCE <= now);
        if oldest.is_none() {
            self.passes = self.passes.min(PASSES);
        }
        let starved = oldest?;
        self.passes = self.passes.checked_sub(PASSES)?;
        Some(starved)
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn first(&self) -> Option<EntryId> {
        self.iter().next()
    }

    /// In the order of their turns.
    pub fn iter(&self) -> impl Iterator<Item = EntryId> {
        self.lanes.iter().rev().flat_map(BTreeMap::values).copied()
    }

    pub fn meshes(&self) -> impl Iterator<Item = EntryId> {
        self.lanes.iter().rev().step_by(2).flat_map(BTreeMap::values).copied()
    }
}
