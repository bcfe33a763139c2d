//! Which chunks a trace needs, in order. The cooker lays them out so, and a rehearsal reads them so.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use resident_core::error::{Error, Result};
use resident_core::identity::{Key, folded};

use super::trace::{Extent, Trace, Use};
use super::{PackChunk, PackEntry};

/// The places of an entry, and of one of its chunks.
pub type Place = (usize, usize);

/// Finds keys as a folder would.
pub struct Names {
    keys: Vec<Key>,
    /// `None` where several are alike.
    alike: OnceLock<HashMap<String, Option<usize>>>,
}

impl Names {
    /// They are in order.
    pub fn new<'a>(keys: impl Iterator<Item = &'a Key>) -> Self {
        Self { keys: keys.cloned().collect(), alike: OnceLock::new() }
    }

    /// Of the key's file.
    pub fn find(&self, key: &Key) -> Option<usize> {
        let exact = |path: &str| self.keys.binary_search_by(|key| key.path().cmp(path)).ok();
        let list = || {
            let mut alike = HashMap::new();
            for (at, key) in self.keys.iter().enumerate() {
                alike.entry(folded(key.path().as_ref())).and_modify(|only| *only = None).or_insert(Some(at));
            }
            alike
        };
        exact(key.as_str())
            .or(exact(key.path()))
            .or_else(|| *self.alike.get_or_init(list).get(&folded(key.path().as_ref()))?)
    }

    /// Each use with its file. A trace that was recorded in a folder below lacks that in its keys.
    pub fn follow<'a>(&self, trace: &'a Trace) -> Result<impl Iterator<Item = (&'a Use, Option<usize>)>> {
        let keys = trace.keys();
        let first = trace.uses.first().filter(|used| self.find(&used.key).is_none());
        let prefixes = self.keys.iter().filter_map(|key| key.path().strip_suffix(first?.key.path()));
        let hits = |prefix: &str| keys.iter().filter(|key| self.find(&prefixed(prefix, key)).is_some()).count();
        let mut ranked: Vec<_> =
            prefixes.filter(|it| it.ends_with('/')).chain([""]).map(|it| (Reverse(hits(it)), it)).collect();
        ranked.sort_unstable();
        let (best, prefix) = ranked[0];
        if let Some((_, other)) = ranked.get(1).filter(|it| it.0 == best && !prefix.is_empty()) {
            let advice = "Give the keys their folder, or record with --root at the source folder";
            return Err(Error::invalid(format!("it could be in {prefix} or in {other}. {advice}")).of(keys[0]));
        }
        Ok(trace.uses.iter().map(move |used| (used, self.find(&prefixed(prefix, &used.key)))))
    }
}

fn prefixed(prefix: &str, key: &Key) -> Key {
    let file = Key::file(&format!("{prefix}{}", key.path()));
    key.label().map_or(file.clone(), |label| file.part(label))
}

#[derive(Default)]
pub struct Sequence {
    /// Each chunk once.
    pub places: Vec<Place>,
    /// The keys that name no entry.
    pub unknown: Vec<Key>,
    taken: HashSet<Place>,
}

/// An entry, and what it needs at run time, less those in `reached`, which they then join.
pub fn family(entries: &[&PackEntry], names: &Names, first: usize, reached: &mut HashSet<usize>) -> Vec<usize> {
    let mut family = Vec::from_iter(reached.insert(first).then_some(first));
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        family.extend(entries[member].needs().filter_map(|key| names.find(key)).filter(|&at| reached.insert(at)));
        next += 1;
    }
    family
}

impl Sequence {
    pub fn of(trace: &Trace, entries: &[&PackEntry]) -> Result<Self> {
        let names = Names::new(entries.iter().map(|entry| &entry.key));
        let mut sequence = Self::default();
        let mut listed = HashSet::new();
        let mut parts = HashMap::new();
        for (used, at) in names.follow(trace)? {
            let Some(at) = at else {
                sequence.unknown.push(used.key.whole());
                continue;
            };
            if used.extent == Extent::Everything {
                let family = family(entries, &names, at, &mut listed);
                for of_levels in [false, true] {
                    for &at in &family {
                        let chunks = entries[at].chunks.iter().enumerate();
                        sequence.take(at, chunks.filter(|(_, chunk)| chunk.level.is_some() == of_levels));
                    }
                }
                continue;
            }
            let parts = parts.entry(at).or_insert_with(|| parts_of(entries[at]));
            let label = used.key.label().unwrap_or_default();
            // A part that is asked for by its name may be any of its kind.
            let kind = label.split_inclusive('/').next().filter(|_| !parts.contains_key(label));
            let mut labels = vec!["", label];
            labels.extend(kind.into_iter().flat_map(|kind| parts.keys().filter(move |it| it.starts_with(kind))));
            labels.sort_unstable();
            let is_needed = |chunk: &PackChunk| match (chunk.level, used.extent) {
                (Some(level), Extent::Level(finest)) => !level.finer_than(finest),
                (level, _) => level.is_none(),
            };
            let chunks = labels.into_iter().filter_map(|label| parts.get(label)).flatten().copied();
            sequence.take(at, chunks.filter(|(_, chunk)| is_needed(chunk)));
        }
        sequence.unknown.sort();
        sequence.unknown.dedup();
        Ok(sequence)
    }

    /// The files of which nothing is used.
    pub fn missed(&self, entries: &[&PackEntry]) -> Vec<Key> {
        let reached: HashSet<_> = self.places.iter().map(|&(entry, _)| entry).collect();
        let missed = entries.iter().enumerate().filter(|(at, entry)| !reached.contains(at) && !entry.chunks.is_empty());
        missed.map(|(_, entry)| entry.key.clone()).collect()
    }

    fn take<'a>(&mut self, entry: usize, chunks: impl Iterator<Item = (usize, &'a PackChunk)>) {
        let places = chunks.filter(|(_, chunk)| chunk.stored_len > 0).map(|(chunk, _)| (entry, chunk));
        self.places.extend(places.filter(|&place| self.taken.insert(place)));
    }
}

fn parts_of(entry: &PackEntry) -> HashMap<&str, Vec<(usize, &PackChunk)>> {
    let mut parts = HashMap::<_, Vec<_>>::new();
    for (at, chunk) in entry.chunks.iter().enumerate() {
        parts.entry(&*chunk.label).or_default().push((at, chunk));
    }
    parts
}
