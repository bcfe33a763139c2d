//! What has happened lately: events for the host, departures, and counts.

use std::collections::VecDeque;

use resident_core::Eviction;
use resident_core::budget::Ledger;
use resident_core::error::Error;
use resident_core::identity::{EntryId, Key};
use resident_core::units::Bytes;

use super::Resources;

/// How many events are kept for a host that does not take them.
const EVENTS: usize = 1 << 16;
/// How many departures can be explained.
const DEPARTURES: usize = 1 << 12;

/// Something that has happened, from [`Resources::take_events`] or [`Scope::take_events`](crate::Scope::take_events).
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources) {
/// for event in resources.take_events() {
///     if let Event::Failed(error) = event {
///         eprintln!("{error}");
///     }
/// }
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// An asset has failed. The manager tells of every one that is in use, parts included, and a scope of its own. From
    /// a scope it is not the last word: `DoesNotFit` may follow, which can be mended.
    Failed(Error),
    /// From the manager: an asset is still loading at its deadline.
    Late(Key),
    /// From the manager: the limits that were last set are met.
    BudgetHolds,
    /// From the manager: an asset, or a part of one, has new content from its files.
    Reloaded(Key),
    /// From the manager: the driver has run out of memory, so this is the device's limit for now. It is told again each time
    /// that it is raised, until it is the budget's. An [automatic](crate::Budget::auto) budget tells of each change in this way too.
    DeviceLimit(Bytes),
    /// From the manager: the device lacks a feature for compressed textures, files are not watched as they should be, or the
    /// manifest has a key that means nothing.
    Warning(String),
    /// From a scope: one of its assets is ready.
    Loaded(Key),
    /// From a scope: each of its assets is ready or has failed, and its [first view](crate::Scope::include_view) can be shown.
    Finished,
    /// From a scope, in place of `Finished`: it does not fit beside the one that it [replaces](crate::Scope::replace).
    DoesNotFit(Error),
    /// So many events were dropped, because 65,536 were waiting.
    Lost(usize),
}

#[derive(Default)]
pub(super) struct Events {
    waiting: VecDeque<Event>,
    lost: usize,
}

impl Events {
    pub fn push(&mut self, event: Event) {
        if self.waiting.len() == EVENTS {
            self.waiting.pop_front();
            self.lost += 1;
        }
        self.waiting.push_back(event);
    }

    pub fn take(&mut self) -> Vec<Event> {
        let Self { waiting, lost } = std::mem::take(self);
        (lost > 0).then_some(Event::Lost(lost)).into_iter().chain(waiting).collect()
    }
}

pub(super) struct Departure {
    pub entry: EntryId,
    pub key: Key,
    pub kind: usize,
    pub reason: Eviction,
}

#[derive(Default)]
pub(super) struct Journal {
    pub events: Events,
    /// The newest last.
    pub departures: VecDeque<Departure>,
    pub evictions: u64,
    pub missed_deadlines: u64,
    /// The limits have changed, and the host has not heard that they hold.
    pub budget_is_new: bool,
    has_told_of_features: bool,
}

impl Journal {
    pub fn warn(&mut self, message: String) {
        tracing::warn!("{message}");
        self.events.push(Event::Warning(message));
    }

    /// The host hears of only the first such texture.
    pub fn note_lacking_feature(&mut self, key: &Key) {
        if !std::mem::replace(&mut self.has_told_of_features, true) {
            self.warn(format!(
                "{key} and its like are not compressed on the GPU, and take four times the memory or more: the device lacks a feature \
                 for that. `Config::device_descriptor` asks for those that the adapter has"
            ));
        }
    }

    pub fn note_late(&mut self, key: &Key) {
        self.missed_deadlines += 1;
        self.events.push(Event::Late(key.clone()));
    }

    pub fn note_departure(&mut self, entry: EntryId, key: &Key, kind: usize, reason: Eviction) {
        self.evictions += u64::from(matches!(reason, Eviction::CacheFull | Eviction::Pressure));
        if self.departures.len() == DEPARTURES {
            self.departures.pop_front();
        }
        self.departures.push_back(Departure { entry, key: key.clone(), kind, reason });
    }

    pub fn watch_budget(&mut self, ledger: &Ledger) {
        if self.budget_is_new && ledger.usage().is_within_limits() {
            self.budget_is_new = false;
            self.events.push(Event::BudgetHolds);
        }
    }
}

impl Resources {
    /// What has happened since the last call, oldest first.
    pub fn take_events(&self) -> Vec<Event> {
        self.shared.engine.lock().journal.events.take()
    }
}
