//! Finds the entry that a request is for, and keeps what the jobs need of each.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Weak;

use slotmap::SecondaryMap;

use super::Receipt;
use crate::assets::{Sampler, TextureSettings};
use crate::identity::{EntryId, Key};
use crate::loader::{Opened, Request, Task};

pub(super) struct Record {
    pub request: Request,
    /// The job that is opening it.
    pub job: Option<Task>,
    pub opened: Option<Opened>,
    pub warnings: Vec<String>,
    /// The hold of whoever made it.
    pub maker: Weak<Receipt>,
    /// No handle names it, and frames do not see it.
    pub is_successor: bool,
}

impl Record {
    pub fn sampler(&self) -> Option<Sampler> {
        match &self.opened {
            Some(Opened::Texture(supply)) => Some(supply.info.sampler),
            _ => self.request.settings::<TextureSettings>().map(|settings| settings.sampler),
        }
    }

    pub fn warn(&mut self, message: &str) {
        let message = format!("{}: {message}", self.request.key);
        // A loader may run more than once.
        if !self.warnings.contains(&message) {
            tracing::warn!("{message}");
            self.warnings.push(message);
        }
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    by_key: HashMap<Key, Vec<EntryId>>,
    records: SecondaryMap<EntryId, Record>,
}

impl Catalog {
    fn namesakes(&self, request: &Request) -> impl Iterator<Item = (EntryId, &Record)> {
        let namesakes = self.by_key.get(&request.key).into_iter().flatten().map(|&id| (id, &self.records[id]));
        namesakes.filter(|(_, record)| record.request.asset_type == request.asset_type)
    }

    /// The entry that was made under the request's key, while its maker holds it.
    pub fn find_made(&self, request: &Request) -> Option<EntryId> {
        self.namesakes(request).find(|(_, record)| record.maker.strong_count() > 0).map(|(id, _)| id)
    }

    /// That, or else the entry of an earlier request for the same asset.
    pub fn find(&self, request: &Request) -> Option<EntryId> {
        self.find_made(request)
            .or_else(|| Some(self.namesakes(request).find(|(_, it)| it.request.agrees_with(request))?.0))
    }

    /// Adds a record that requests can find.
    pub fn insert(&mut self, id: EntryId, request: Request) {
        self.by_key.entry(request.key.clone()).or_default().push(id);
        self.insert_unlisted(id, request);
    }

    pub fn insert_unlisted(&mut self, id: EntryId, request: Request) {
        let (job, opened, warnings, maker) = Default::default();
        self.records.insert(id, Record { request, job, opened, warnings, maker, is_successor: false });
    }

    pub fn remove(&mut self, id: EntryId) -> Record {
        let record = self.records.remove(id).expect("an entry is removed once");
        if let Some(namesakes) = self.by_key.get_mut(&record.request.key) {
            namesakes.retain(|&other| other != id);
            if namesakes.is_empty() {
                self.by_key.remove(&record.request.key);
            }
        }
        record
    }

    /// Trades what two entries were opened as.
    pub fn trade(&mut self, ids: [EntryId; 2]) {
        let [a, b] = self.records.get_disjoint_mut(ids).expect("they are two entries");
        std::mem::swap(&mut a.opened, &mut b.opened);
        std::mem::swap(&mut a.warnings, &mut b.warnings);
    }

    pub fn get_mut(&mut self, id: EntryId) -> Option<&mut Record> {
        self.records.get_mut(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (EntryId, &Record)> {
        self.records.iter()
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
