//! Which of the levels that nobody demands go first.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use slotmap::SecondaryMap;

use super::entry::{Entry, Ladder};
use super::solver::Step;
use super::{Residency, Slots};
use crate::error::Error;
use crate::identity::EntryId;
use crate::units::{Bytes, MipLevel};

/// A read is taken to cost as much as this many bytes more, whatever its length.
const READ_COST: f64 = 1e6;

/// Which of the resident levels that nobody demands go first when their room is needed.
///
/// It prints and parses as `lru`, `age-cost`, `s3-fifo` and `offline`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EvictionPolicy {
    /// The one that was demanded least recently.
    Lru,
    /// The same, but a level that is cheap to read again for its size counts as older. This is the default.
    #[default]
    AgeAndCost,
    /// S3-FIFO: one that was demanded only once goes before those that were demanded again.
    S3Fifo,
    /// The one that will be demanded last. Only a replay knows that, and elsewhere this is [`Lru`](Self::Lru).
    Offline,
}

impl EvictionPolicy {
    /// Every policy.
    pub const ALL: &'static [Self] = &[Self::Lru, Self::AgeAndCost, Self::S3Fifo, Self::Offline];
    const NAMES: [&str; 4] = ["lru", "age-cost", "s3-fifo", "offline"];
}

impl fmt::Display for EvictionPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}

impl FromStr for EvictionPolicy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let plain = |name: &str| name.to_lowercase().replace("and", "").replace(['-', '_', ' ', '+'], "");
        let at = Self::NAMES.iter().position(|name| plain(name) == plain(text));
        let unknown = || Error::invalid(format!("`{text}` is no policy. There are {}", Self::NAMES.join(", ")));
        at.map(|at| Self::ALL[at]).ok_or_else(unknown)
    }
}

/// For each level, the times at which it will come into demand.
pub(super) type Future = [Vec<Duration>; MipLevel::COUNT];

type Item = (EntryId, MipLevel);

#[derive(Default)]
pub(super) struct Retention {
    pub futures: SecondaryMap<EntryId, Arc<Future>>,
    /// Those of S3-FIFO: the small one, and the main one.
    queues: [VecDeque<Item>; 2],
    /// For each item in a queue, how often it has come into demand again.
    hits: HashMap<Item, u8>,
    /// Those that have left the small queue lately.
    ghosts: VecDeque<Item>,
}

impl Retention {
    /// Call when levels are fetched.
    pub fn admit(&mut self, policy: EvictionPolicy, id: EntryId, levels: impl Iterator<Item = MipLevel>) {
        for item in levels.filter(|_| policy == EvictionPolicy::S3Fifo).map(|level| (id, level)) {
            if self.hits.insert(item, 0).is_none() {
                self.queues[usize::from(self.ghosts.contains(&item))].push_back(item);
            }
        }
    }

    /// Call when a ladder's demand has become finer.
    pub fn hit(&mut self, id: EntryId, levels: std::ops::Range<u32>) {
        for level in levels.filter(|_| !self.hits.is_empty()).collect::<Vec<_>>() {
            self.hits.entry((id, MipLevel::new(level))).and_modify(|hits| *hits = (*hits + 1).min(3));
        }
    }

    /// Takes steps out of `spare` until they fit in `room`, if the policy has queues. The others go by worth.
    pub fn evict(&mut self, policy: EvictionPolicy, spare: &mut Vec<Step>, room: Bytes, entries: &Slots<Entry>) {
        if policy != EvictionPolicy::S3Fifo {
            return;
        }
        let is_held = |&(id, level): &Item| {
            entries.get(id).and_then(|entry| entry.ladder()?.heading_for()).is_some_and(|top| !level.finer_than(top))
        };
        self.queues.iter_mut().for_each(|queue| queue.retain(is_held));
        self.hits.retain(|item, _| is_held(item));
        let mut costs: HashMap<Item, Bytes> = spare.iter().map(|step| ((step.entry, step.to), step.cost)).collect();
        costs.retain(|item, _| self.hits.contains_key(item));
        let mut total: Bytes = costs.values().copied().sum();
        let mut small: HashSet<Item> = self.queues[0].iter().copied().filter(|it| costs.contains_key(it)).collect();
        while total > room {
            let is_main = small.len() * 10 <= costs.len() && small.len() < costs.len();
            let item = self.queues[usize::from(is_main)].pop_front().expect("a spare level is in it");
            let hits = self.hits.get_mut(&item).expect("it is in a queue");
            if !costs.contains_key(&item) {
                self.queues[usize::from(is_main)].push_back(item);
            } else if *hits > 0 {
                *hits = if is_main { *hits - 1 } else { 0 };
                small.remove(&item);
                self.queues[1].push_back(item);
            } else {
                self.hits.remove(&item);
                self.ghosts.extend((!is_main).then_some(item));
                for finer in (0..=item.1.get()).map(|level| (item.0, MipLevel::new(level))) {
                    total -= costs.remove(&finer).unwrap_or_default();
                    small.remove(&finer);
                }
            }
        }
        self.ghosts.drain(..self.ghosts.len().saturating_sub(self.hits.len()));
        spare.retain(|step| costs.contains_key(&(step.entry, step.to)));
    }
}

impl Residency {
    /// Of the spare step up from `from`, against the others.
    pub(super) fn worth_keeping(&self, id: EntryId, ladder: &Ladder, from: MipLevel, cost: Bytes) -> f64 {
        let level = from.index() - 1;
        let age = (self.now - ladder.last_wanted[level]).as_secs_f64();
        match (self.policy.eviction, self.retention.futures.get(id)) {
            (EvictionPolicy::AgeAndCost, _) => -age * cost.get() as f64 / (cost.get() as f64 + READ_COST),
            (EvictionPolicy::Offline, Some(future)) => {
                let next = future[level].get(future[level].partition_point(|&time| time <= self.now));
                next.map_or(-1e9 - age, |time| -time.as_secs_f64())
            }
            _ => -age,
        }
    }
}
