//! Finds the entries that a changed file concerns, and those that must be published together with them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use resident_core::identity::{EntryId, Key};

use super::entries::Entries;

/// Entries that are published together, and their files that have changed.
///
/// Each has read one of those files or is being reloaded. Two belong together if they share a changed file, or one holds the other.
#[derive(Default)]
pub(super) struct Group {
    pub roots: BTreeSet<EntryId>,
    pub files: HashSet<Key>,
}

/// What one review remembers between groups.
pub(super) struct GroupFinder {
    /// The catalog does not list the files of an entry until its loader has finished.
    readers_at_work: HashMap<Key, Vec<EntryId>>,
    /// Holders that no change concerns.
    untouched: HashSet<EntryId>,
}

fn files_of(entries: &Entries, id: EntryId) -> impl Iterator<Item = Key> {
    entries.catalog.get(id).into_iter().flat_map(|record| record.files())
}

impl GroupFinder {
    pub fn new(entries: &Entries) -> Self {
        let mut readers_at_work = HashMap::<_, Vec<_>>::new();
        for id in entries.catalog.at_work() {
            for file in files_of(entries, id) {
                readers_at_work.entry(file).or_default().push(id);
            }
        }
        Self { readers_at_work, untouched: HashSet::new() }
    }

    /// Call when more files have changed.
    pub fn forget(&mut self) {
        self.untouched.clear();
    }

    /// The group of one of the `changed` files. It has no roots if nothing has read that.
    pub fn around(&mut self, entries: &Entries, changed: &HashMap<Key, Duration>, file: Key) -> Group {
        let mut group = Group::default();
        let mut files = vec![file];
        let mut roots = Vec::new();
        loop {
            while let Some(file) = files.pop() {
                if group.files.insert(file.clone()) {
                    roots.extend(self.readers_of(entries, &file).flat_map(|id| entries.roots_of(id)));
                }
            }
            let Some(root) = roots.pop() else { return group };
            if !group.roots.insert(root) {
                continue;
            }
            for id in entries.registry().family(root) {
                files.extend(files_of(entries, id).filter(|file| changed.contains_key(file)));
                roots.extend(entries.inspect().is_reloading(id).then_some(id));
            }
            entries.climb(root, |id| {
                if !group.roots.contains(&id) && self.is_concerned(entries, changed, id) {
                    roots.push(id);
                }
                true
            });
        }
    }

    fn readers_of(&self, entries: &Entries, file: &Key) -> impl Iterator<Item = EntryId> {
        let at_work = self.readers_at_work.get(file).into_iter().flatten().copied();
        let all = entries.catalog.readers_of(file).chain(at_work);
        all.filter(move |&id| entries.registry().contains(id) && files_of(entries, id).any(|own| own == *file))
    }

    /// Whether it is being reloaded, or is a root and has read a changed file, by itself or through a part.
    fn is_concerned(&mut self, entries: &Entries, changed: &HashMap<Key, Duration>, id: EntryId) -> bool {
        if self.untouched.contains(&id) {
            return false;
        }
        let is_root = |id| entries.catalog.get(id).is_some_and(|record| record.is_root());
        let has_changed = || {
            let parts = entries.registry().family_through(id, |_, child| !is_root(child));
            parts.into_iter().flat_map(|part| files_of(entries, part)).any(|file| changed.contains_key(&file))
        };
        let is_concerned = entries.inspect().is_reloading(id) || (is_root(id) && has_changed());
        if !is_concerned {
            self.untouched.insert(id);
        }
        is_concerned
    }
}
