//! Finds the entry that a request is for, and keeps what the jobs need of each.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap};
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use resident_core::identity::{EntryId, Key};
use resident_core::priority::{Priority, Urgency};
use resident_core::units::Bytes;
use resident_formats::assets::{Sampler, TextureSettings};
use slotmap::SecondaryMap;

use super::DropGuard;
use super::opening::OpenAttempt;
use crate::jobs::{LoadRequest, Open, Opened, Task};

pub(super) struct Record {
    pub request: LoadRequest,
    /// The job that is opening it.
    job: Option<Task>,
    pub urgency: Urgency,
    pub opening: Option<Arc<OpenAttempt>>,
    pub opened: Option<Opened>,
    pub warnings: Vec<String>,
    /// The hold of whoever made it.
    pub maker: Weak<DropGuard>,
    /// No handle names it, and frames do not see it.
    pub is_revision: bool,
    /// The files under which [`Catalog::readers`] has it.
    indexed: Vec<Key>,
}

impl Record {
    /// Whether it has its content from the host, and not from a file.
    pub fn is_made(&self) -> bool {
        self.opening.is_none() && (self.opened.is_some() || self.request.opener.is_none())
    }

    /// Whether it can be loaded again by itself.
    pub fn is_root(&self) -> bool {
        !self.is_revision && !self.is_made() && self.request.stands_alone()
    }

    /// Its own, and the others that it has read or tried to.
    pub fn files(&self) -> impl Iterator<Item = Key> + use<> {
        let others = self.opening.as_ref().map(|opening| opening.other_files.lock().clone());
        others.map(|others| [self.request.key.whole()].into_iter().chain(others)).into_iter().flatten()
    }

    /// Of its own file, once that is known.
    pub fn file_len(&self) -> Bytes {
        Bytes::new(self.opening.as_ref().map_or(0, |it| it.file_len.load(Ordering::Relaxed)))
    }

    pub fn sampler(&self) -> Option<Sampler> {
        match &self.opened {
            Some(Opened::Texture(source)) => Some(source.info.sampler),
            _ => self.request.settings::<TextureSettings>().and_then(|settings| settings.sampler),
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
    /// The entries that have read a file which is not simply their key.
    readers: HashMap<Key, BTreeSet<EntryId>>,
    /// Those whose loader is at work, and may have read more than that has.
    at_work: BTreeSet<EntryId>,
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
    pub fn kind_of(&mut self, request: &LoadRequest) -> usize {
        self.kinds.iter().position(|(known, _)| *known == request.asset_type).unwrap_or_else(|| {
            self.kinds.push((request.asset_type, short_name(request.type_name)));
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

    fn namesakes(&self, request: &LoadRequest) -> impl Iterator<Item = (EntryId, &Record)> {
        let namesakes = self.entries_of(&request.key).iter().map(|&id| (id, &self.records[id]));
        namesakes.filter(|(_, record)| record.request.asset_type == request.asset_type)
    }

    /// The entry that was made under the request's key, while its maker holds it.
    pub fn find_made(&self, request: &LoadRequest) -> Option<EntryId> {
        self.namesakes(request).find(|(_, record)| record.maker.strong_count() > 0).map(|(id, _)| id)
    }

    /// That, or else the entry of an earlier request for the same asset, if it still `exists`.
    pub fn find(&self, request: &LoadRequest, exists: impl Fn(EntryId) -> bool) -> Option<EntryId> {
        let is_it = |(id, record): &(EntryId, &Record)| record.request.agrees_with(request) && exists(*id);
        self.find_made(request).or_else(|| Some(self.namesakes(request).find(is_it)?.0))
    }

    pub fn insert(&mut self, id: EntryId, request: LoadRequest) {
        let record = Record {
            request,
            job: None,
            urgency: Urgency::new(Priority::Normal),
            opening: None,
            opened: None,
            warnings: Vec::new(),
            maker: Weak::new(),
            is_revision: false,
            indexed: Vec::new(),
        };
        self.records.insert(id, record);
    }

    /// Lets requests find an entry.
    pub fn list(&mut self, id: EntryId) {
        self.by_key.entry(self.records[id].request.key.clone()).or_insert_with(|| Vec::with_capacity(1)).push(id);
    }

    /// Its job is cancelled.
    pub fn remove(&mut self, id: EntryId) -> Record {
        self.end_job(id);
        self.unindex_files(id);
        let record = self.records.remove(id).expect("an entry is removed once");
        if let Some(namesakes) = self.by_key.get_mut(&record.request.key) {
            namesakes.retain(|&other| other != id);
            if namesakes.is_empty() {
                self.by_key.remove(&record.request.key);
            }
        }
        record
    }

    pub fn start_job(&mut self, id: EntryId, job: Task) {
        self.records[id].job = Some(job);
        self.at_work.insert(id);
    }

    pub fn end_job(&mut self, id: EntryId) {
        self.records[id].job = None;
        self.at_work.remove(&id);
    }

    /// Those whose loader is at work.
    pub fn at_work(&self) -> impl Iterator<Item = EntryId> {
        self.at_work.iter().copied()
    }

    /// Call when the files that an entry has read may have changed. A part is found through what it is a part of.
    pub fn index_files(&mut self, id: EntryId) {
        self.unindex_files(id);
        let record = &mut self.records[id];
        let own_is_known = record.request.key.label().is_none() || !record.request.stands_alone();
        record.indexed = record.files().skip(usize::from(own_is_known)).collect();
        for file in &record.indexed {
            self.readers.entry(file.clone()).or_default().insert(id);
        }
    }

    /// Call when an entry has read one more file.
    pub fn index_file(&mut self, id: EntryId, file: &Key) {
        if self.readers.entry(file.clone()).or_default().insert(id) {
            self.records[id].indexed.push(file.clone());
        }
    }

    fn unindex_files(&mut self, id: EntryId) {
        for file in std::mem::take(&mut self.records[id].indexed) {
            if self.readers.get_mut(&file).is_some_and(|readers| readers.remove(&id) && readers.is_empty()) {
                self.readers.remove(&file);
            }
        }
    }

    /// The entries that may have read a file, besides those [at work](Self::at_work).
    pub fn readers_of(&self, file: &Key) -> impl Iterator<Item = EntryId> {
        self.entries_of(file).iter().chain(self.readers.get(file).into_iter().flatten()).copied()
    }

    /// Trades what two entries were opened as.
    pub fn trade(&mut self, ids: [EntryId; 2]) {
        let [a, b] = self.records.get_disjoint_mut(ids).expect("they are two entries");
        std::mem::swap(&mut a.opening, &mut b.opening);
        std::mem::swap(&mut a.opened, &mut b.opened);
        std::mem::swap(&mut a.warnings, &mut b.warnings);
        if a.opening.is_some() && !a.request.stands_alone() {
            std::mem::swap(&mut a.request.opener, &mut b.request.opener);
        }
        for id in ids {
            self.index_files(id);
        }
    }

    /// The entry stays as it is, but has been made from the revision's files, and streams from those.
    pub fn adopt(&mut self, ids: [EntryId; 2]) {
        let [entry, revision] = self.records.get_disjoint_mut(ids).expect("they are two entries");
        std::mem::swap(&mut entry.opening, &mut revision.opening);
        if revision.opened.as_ref().is_some_and(Opened::streams_from_file) {
            std::mem::swap(&mut entry.opened, &mut revision.opened);
        }
        self.index_files(ids[0]);
    }

    pub fn insert_revision(&mut self, revision: EntryId, entry: EntryId, opener: Option<Box<dyn Open>>) {
        self.insert(revision, LoadRequest { opener, ..self[entry].request.for_revision() });
        self[revision].is_revision = true;
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn cancel_jobs(&mut self) {
        for id in std::mem::take(&mut self.at_work) {
            self.records[id].job = None;
        }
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
