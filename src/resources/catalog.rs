//! Finds the entry that a request is for, and keeps what the jobs need of each.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use slotmap::SecondaryMap;

use crate::identity::{EntryId, Key};
use crate::loader::{Opened, Request, Task};

pub(super) struct Record {
    pub request: Request,
    /// The job that is opening it.
    pub job: Option<Task>,
    pub opened: Option<Opened>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Catalog {
    by_key: HashMap<Key, Vec<EntryId>>,
    records: SecondaryMap<EntryId, Record>,
}

impl Catalog {
    /// The entry that an earlier request for the same asset made, or else a new one from `create`.
    pub fn find_or_insert(&mut self, request: Request, create: impl FnOnce(Key) -> EntryId) -> EntryId {
        let namesakes = self.by_key.entry(request.key.clone()).or_default();
        let known = namesakes.iter().copied().find(|&id| self.records[id].request.is_for_same_asset(&request));
        known.unwrap_or_else(|| {
            let id = create(request.key.clone());
            namesakes.push(id);
            self.records.insert(id, Record { request, job: None, opened: None, warnings: Vec::new() });
            id
        })
    }

    pub fn remove(&mut self, id: EntryId) -> Record {
        let record = self.records.remove(id).expect("an entry is removed once");
        let namesakes = self.by_key.get_mut(&record.request.key).expect("every record is listed");
        namesakes.retain(|&other| other != id);
        if namesakes.is_empty() {
            self.by_key.remove(&record.request.key);
        }
        record
    }

    pub fn get_mut(&mut self, id: EntryId) -> Option<&mut Record> {
        self.records.get_mut(id)
    }
}

impl Index<EntryId> for Catalog {
    type Output = Record;
    fn index(&self, id: EntryId) -> &Record {
        &self.records[id]
    }
}

impl IndexMut<EntryId> for Catalog {
    fn index_mut(&mut self, id: EntryId) -> &mut Record {
        &mut self.records[id]
    }
}
