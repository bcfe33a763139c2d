//! Which of the units that nobody wants go first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use slotmap::SecondaryMap;

use super::{Candidate, Tier, Unit};
use crate::error::Error;
use crate::identity::EntryId;
use crate::units::Bytes;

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
    /// As `Lru`, but a level that is cheap to read again for its size counts as older. This is the default.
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

/// For each unit of an entry, the times at which it will come to be wanted.
pub(crate) type Future = BTreeMap<u32, Vec<Duration>>;

/// An entry, and the name of one of its units.
type Item = (EntryId, u32);

fn item(candidate: &Candidate) -> Item {
    (candidate.entry, candidate.unit.name)
}

pub(crate) struct Evictor {
    policy: EvictionPolicy,
    pub futures: SecondaryMap<EntryId, Arc<Future>>,
    fifo: S3Fifo,
}

impl Evictor {
    pub(super) fn new(policy: EvictionPolicy) -> Self {
        Self { policy, futures: SecondaryMap::new(), fifo: S3Fifo::default() }
    }

    /// Of a spare unit, against the others.
    pub(super) fn worth_keeping(&self, entry: EntryId, unit: &Unit, last_wanted: Duration, now: Duration) -> f64 {
        let age = (now - last_wanted).as_secs_f64();
        let bytes = unit.bytes.get() as f64;
        match (self.policy, self.futures.get(entry)) {
            (EvictionPolicy::AgeAndCost, _) => -age * bytes / (bytes + READ_COST),
            (EvictionPolicy::Offline, Some(future)) => {
                let next = future.get(&unit.name).and_then(|times| times.get(times.partition_point(|&it| it <= now)));
                next.map_or(-1e9 - age, |time| -time.as_secs_f64())
            }
            _ => -age,
        }
    }

    /// The places of the spare units that must go for the rest to fit in `room`, if the policy has queues. The others go by worth.
    pub(super) fn doomed(&mut self, candidates: &[Candidate], room: Bytes) -> BTreeSet<usize> {
        if self.policy != EvictionPolicy::S3Fifo {
            return BTreeSet::new();
        }
        self.fifo.follow(candidates);
        self.fifo.evict(candidates, room)
    }
}

struct Record {
    /// How often it has come to be wanted again.
    hits: u8,
    is_spare: bool,
}

#[derive(Default)]
struct S3Fifo {
    small: VecDeque<Item>,
    main: VecDeque<Item>,
    /// For each item in a queue.
    records: HashMap<Item, Record>,
    /// Those that have left the small queue lately.
    ghosts: VecDeque<Item>,
}

impl S3Fifo {
    /// Makes the queues hold the units that are held.
    fn follow(&mut self, candidates: &[Candidate]) {
        let mut before = std::mem::take(&mut self.records);
        for candidate in candidates.iter().filter(|it| it.unit.is_held) {
            let is_spare = candidate.tier == Tier::Spare;
            let known = before.remove(&item(candidate));
            if known.is_none() {
                let queue = if self.ghosts.contains(&item(candidate)) { &mut self.main } else { &mut self.small };
                queue.push_back(item(candidate));
            }
            let hits = known.map_or(0, |it| (it.hits + u8::from(it.is_spare && !is_spare)).min(3));
            self.records.insert(item(candidate), Record { hits, is_spare });
        }
        self.small.retain(|item| !before.contains_key(item));
        self.main.retain(|item| !before.contains_key(item));
    }

    fn evict(&mut self, candidates: &[Candidate], room: Bytes) -> BTreeSet<usize> {
        let spare = candidates.iter().enumerate().filter(|(_, it)| it.tier == Tier::Spare && it.unit.is_held);
        let mut places: HashMap<Item, usize> = spare.map(|(place, it)| (item(it), place)).collect();
        let mut total: Bytes = places.values().map(|&place| candidates[place].unit.bytes).sum();
        let mut small: HashSet<Item> = self.small.iter().copied().filter(|it| places.contains_key(it)).collect();
        let mut doomed = BTreeSet::new();
        while total > room {
            let is_main = small.len() * 10 <= places.len() && small.len() < places.len();
            let queue = if is_main { &mut self.main } else { &mut self.small };
            let next = queue.pop_front().expect("a spare unit is in it");
            let Some(&first) = places.get(&next) else {
                queue.push_back(next);
                continue;
            };
            let record = self.records.get_mut(&next).expect("it is in a queue");
            if record.hits > 0 {
                record.hits = if is_main { record.hits - 1 } else { 0 };
                small.remove(&next);
                self.main.push_back(next);
                continue;
            }
            self.records.remove(&next);
            if !is_main {
                self.ghosts.push_back(next);
            }
            // The units that follow it go too. They were offered after it.
            for (place, it) in candidates.iter().enumerate().skip(first).take_while(|(_, it)| it.entry == next.0) {
                let goes = place == first || it.unit.follows.is_some_and(|it| doomed.contains(&(it.0 as usize)));
                if goes && places.remove(&item(it)).is_some() {
                    doomed.insert(place);
                    small.remove(&item(it));
                    total -= it.unit.bytes;
                }
            }
        }
        self.ghosts.drain(..self.ghosts.len().saturating_sub(self.records.len()));
        doomed
    }
}
