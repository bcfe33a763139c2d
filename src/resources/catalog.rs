//! Finds the entry that a request is for, and keeps what the jobs need of each.

use std::any::TypeId;
use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use slotmap::SecondaryMap;

use super::Receipt;
use super::jobs::Opening;
use crate::assets::{Sampler, TextureSettings};
use crate::identity::{EntryId, Key};
use crate::loader::{Open, Opened, Order, Task};
use crate::priority::{Priority, Urgency};
use crate::units::Bytes;

pub(super) struct Record {
    pub order: Order,
    /// The job that is opening it.
    pub job: Option<Task>,
    pub urgency: Urgency,
    pub opening: Option<Arc<Opening>>,
    pub opened: Option<Opened>,
    pub warnings: Vec<String>,
    /// The hold of whoever made it.
    pub maker: Weak<Receipt>,
    /// No handle names it, and frames do not see it.
    pub is_successor: bool,
}

impl Record {
    /// Whether it has its content from the host, and not from a file.
    pub fn is_made(&self) -> bool {
        self.opening.is_none() && (self.opened.is_some() || self.order.opener.is_none())
    }

    /// Whether it can be loaded again by itself.
    pub fn is_root(&self) -> bool {
        !self.is_successor && !self.is_made() && self.order.stands_alone()
    }

    /// Its own, and the others that it has read or tried to.
    pub fn files(&self) -> impl Iterator<Item = Key> + use<> {
        let others = self.opening.as_ref().map(|opening| opening.other_files.lock().clone());
        others.map(|others| [self.order.key.whole()].into_iter().chain(others)).into_iter().flatten()
    }

    /// Of its own file, once that is known.
    pub fn file_len(&self) -> Bytes {
        Bytes::new(self.opening.as_ref().map_or(0, |it| it.file_len.load(Ordering::Relaxed)))
    }

    pub fn sampler(&self) -> Option<Sampler> {
        match &self.opened {
            Some(Opened::Texture(supply)) => Some(supply.info.sampler),
            _ => self.order.settings::<TextureSettings>().and_then(|settings| settings.sampler),
        }
    }

    pub fn warn(&mut self, message: &str) {
        let message = format!("{}: {message}", self.order.key);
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
    /// The types that have been asked for, with their names.
    kinds: Vec<(TypeId, String)>,
}

/// `Json<Enemy>` for `resident::assets::Json<game::Enemy>`.
fn short_name(name: &str) -> String {
    name.split_inclusive(['<', ',', ' ', '(', '[', '&']).filter_map(|path| path.rsplit("::").next()).collect()
}

impl Catalog {
    /// The number of the order's type.
    pub fn kind_of(&mut self, order: &Order) -> usize {
        self.kinds.iter().position(|(known, _)| *known == order.asset_type).unwrap_or_else(|| {
            self.kinds.push((order.asset_type, short_name(order.type_name)));
            self.kinds.len() - 1
        })
    }

    pub fn is_kind<T: 'static>(&self, kind: usize) -> bool {
        self.kinds[kind].0 == std::any::TypeId::of::<T>()
    }

    pub fn kind_name(&self, kind: usize) -> &str {
        &self.kinds[kind].1
    }

    /// Of any type, and with any settings.
    pub fn entries_of(&self, key: &Key) -> &[EntryId] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    fn namesakes(&self, order: &Order) -> impl Iterator<Item = (EntryId, &Record)> {
        let namesakes = self.entries_of(&order.key).iter().map(|&id| (id, &self.records[id]));
        namesakes.filter(|(_, record)| record.order.asset_type == order.asset_type)
    }

    /// The entry that was made under the request's key, while its maker holds it.
    pub fn find_made(&self, order: &Order) -> Option<EntryId> {
        self.namesakes(order).find(|(_, record)| record.maker.strong_count() > 0).map(|(id, _)| id)
    }

    /// That, or else the entry of an earlier request for the same asset.
    pub fn find(&self, order: &Order) -> Option<EntryId> {
        self.find_made(order).or_else(|| Some(self.namesakes(order).find(|(_, it)| it.order.agrees_with(order))?.0))
    }

    /// Adds a record that requests can find.
    pub fn insert(&mut self, id: EntryId, order: Order) {
        self.by_key.entry(order.key.clone()).or_insert_with(|| Vec::with_capacity(1)).push(id);
        self.insert_unlisted(id, order);
    }

    pub fn insert_unlisted(&mut self, id: EntryId, order: Order) {
        let ((job, opening, opened, warnings, maker), urgency) = (Default::default(), Urgency::new(Priority::Normal));
        self.records.insert(id, Record { order, job, urgency, opening, opened, warnings, maker, is_successor: false });
    }

    pub fn remove(&mut self, id: EntryId) -> Record {
        let record = self.records.remove(id).expect("an entry is removed once");
        if let Some(namesakes) = self.by_key.get_mut(&record.order.key) {
            namesakes.retain(|&other| other != id);
            if namesakes.is_empty() {
                self.by_key.remove(&record.order.key);
            }
        }
        record
    }

    /// Trades what two entries were opened as.
    pub fn trade(&mut self, ids: [EntryId; 2]) {
        let [a, b] = self.records.get_disjoint_mut(ids).expect("they are two entries");
        std::mem::swap(&mut a.opening, &mut b.opening);
        std::mem::swap(&mut a.opened, &mut b.opened);
        std::mem::swap(&mut a.warnings, &mut b.warnings);
        if a.opening.is_some() && !a.order.stands_alone() {
            std::mem::swap(&mut a.order.opener, &mut b.order.opener);
        }
    }

    /// The entry stays as it is, but has been made from the successor's files, and streams from those.
    pub fn adopt(&mut self, ids: [EntryId; 2]) {
        let [entry, successor] = self.records.get_disjoint_mut(ids).expect("they are two entries");
        std::mem::swap(&mut entry.opening, &mut successor.opening);
        if successor.opened.as_ref().is_some_and(Opened::streams_from_file) {
            std::mem::swap(&mut entry.opened, &mut successor.opened);
        }
    }

    pub fn insert_successor(&mut self, successor: EntryId, entry: EntryId, opener: Option<Box<dyn Open>>) {
        self.insert_unlisted(successor, Order { opener, ..self[entry].order.for_successor() });
        self[successor].is_successor = true;
    }

    pub fn cancel_jobs(&mut self) {
        self.records.values_mut().for_each(|record| record.job = None);
    }

    pub fn get(&self, id: EntryId) -> Option<&Record> {
        self.records.get(id)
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
