//! The reloads that have failed. A change of one of the files of one brings all its files up again.

use std::collections::{HashMap, HashSet};

use resident_core::identity::{EntryId, Key};
use slotmap::{DefaultKey, SlotMap};

pub(super) struct FailedReload {
    pub files: HashSet<Key>,
    pub entries: Vec<EntryId>,
}

#[derive(Default)]
pub(super) struct FailedReloads {
    all: SlotMap<DefaultKey, FailedReload>,
    by_file: HashMap<Key, HashSet<DefaultKey>>,
    by_entry: HashMap<EntryId, HashSet<DefaultKey>>,
    /// How many there were when those whose entries are gone were last dropped.
    count_then: usize,
}

fn unlist<K: std::hash::Hash + Eq>(index: &mut HashMap<K, HashSet<DefaultKey>>, name: &K, key: DefaultKey) {
    if index.get_mut(name).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
        index.remove(name);
    }
}

impl FailedReloads {
    /// `exists` says which entries are still there.
    pub fn add(&mut self, reload: FailedReload, exists: impl Fn(EntryId) -> bool) {
        if self.all.len() > 2 * self.count_then {
            let gone = self.all.iter().filter(|(_, it)| !it.entries.iter().any(|&id| exists(id)));
            self.take(gone.map(|(key, _)| key).collect());
            self.count_then = self.all.len();
        }
        let key = self.all.insert(reload);
        for file in &self.all[key].files {
            self.by_file.entry(file.clone()).or_default().insert(key);
        }
        for &id in &self.all[key].entries {
            self.by_entry.entry(id).or_default().insert(key);
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryId> {
        self.by_entry.keys().copied()
    }

    pub fn take_with_file(&mut self, file: &Key) -> Vec<FailedReload> {
        let keys = self.by_file.remove(file).unwrap_or_default();
        self.take(keys)
    }

    pub fn take_with_entry(&mut self, id: EntryId) -> Vec<FailedReload> {
        let keys = self.by_entry.remove(&id).unwrap_or_default();
        self.take(keys)
    }

    fn take(&mut self, keys: HashSet<DefaultKey>) -> Vec<FailedReload> {
        let take = |key| {
            let reload = self.all.remove(key)?;
            for file in &reload.files {
                unlist(&mut self.by_file, file, key);
            }
            for id in &reload.entries {
                unlist(&mut self.by_entry, id, key);
            }
            Some(reload)
        };
        keys.into_iter().filter_map(take).collect()
    }
}
