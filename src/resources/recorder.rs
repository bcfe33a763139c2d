//! Records when each asset, and each level of it, is first needed, and all that a replay needs.
//!
//! It follows demand and not only loads: a cooked texture is smaller, so a run from the pack gets levels that the budget
//! denied to the recording.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::catalog::Record;
use super::engine::Engine;
use super::shared::Shared;
use super::{Config, Resources};
use crate::error::Result;
use crate::identity::Key;
use crate::loader::Opened;
use crate::pack::Trace;
use crate::pack::trace::{Extent, Use};
use crate::residency::{Command, Contents, Replay};
use crate::units::MipLevel;

#[derive(Default)]
pub(super) struct Recorder {
    uses: Vec<Use>,
    /// With the finest level so far.
    seen: HashMap<Key, Option<MipLevel>>,
}

impl Recorder {
    pub fn note(&mut self, at: Duration, key: &Key, level: Option<MipLevel>) {
        let is_finer = |seen: &Option<MipLevel>| level.is_some_and(|new| seen.is_none_or(|old| new.finer_than(old)));
        if self.seen.get(key).is_none_or(is_finer) {
            self.seen.insert(key.clone(), level);
            self.uses.push(Use { at, key: key.clone(), extent: level.map_or(Extent::Base, Extent::Level) });
        }
    }

    fn note_level(&mut self, at: Duration, record: &Record, level: u32) {
        let (tail, left_out) = match record.opened.as_ref().filter(|_| record.opening.is_some()) {
            Some(Opened::Texture(supply)) => {
                let [stored, own] =
                    [supply.info.stored_size, supply.info.size].map(|it| it.width.max(it.height) as f32);
                (supply.shape.tail.get(), (stored / own).log2().round() as u32)
            }
            Some(Opened::Mesh(supply)) => (supply.coarser.len() as u32, 0),
            _ => return,
        };
        if level < tail {
            self.note(at, &record.order.key, Some(MipLevel::new(level + left_out)));
        }
    }
}

impl Engine {
    pub(super) fn record_command(&mut self, shared: &Shared, command: &Command) {
        let Some(recorder) = &mut self.recorder else { return };
        match command {
            Command::Open(id) => recorder.note(shared.environment.timers.now(), &self.catalog[*id].order.key, None),
            Command::Fill(id, _, Contents::Levels { upload, .. }) if !upload.is_empty() => {
                recorder.note_level(shared.environment.timers.now(), &self.catalog[*id], upload.start);
            }
            _ => {}
        }
    }

    /// Call after the plan.
    pub(super) fn record_step(&mut self, now: Duration, is_frame: bool) {
        self.residency
            .record_step(is_frame, &|id| self.catalog[id].opened.as_ref().map(Opened::level_reads).unwrap_or_default());
        if let Some(recorder) = &mut self.recorder {
            self.residency
                .wanted_levels()
                .for_each(|(id, level)| recorder.note_level(now, &self.catalog[id], level.get()));
        }
    }
}

impl Config {
    /// Whether the manager records a [trace](Resources::trace). By default it does not.
    pub fn record_trace(mut self, record: bool) -> Self {
        self.records_trace = record;
        self
    }
}

impl Resources {
    /// The first use of each asset and level so far, for the cooker to order a pack by, and the frames so far, for a
    /// [replay](Trace::replay). It is empty without [`Config::record_trace`].
    pub fn trace(&self) -> Trace {
        let (reader, engine) = (&self.shared.environment.reader, self.shared.engine.lock());
        let [bytes, stored] = [&reader.given_bytes, &reader.read_bytes].map(|count| count.load(Ordering::Relaxed));
        let uses = engine.recorder.as_ref().map(|recorder| recorder.uses.clone()).unwrap_or_default();
        Trace { uses, script: engine.residency.script(bytes, stored) }
    }

    /// Says whether the frames that follow are those of a loading screen. A replay leaves them out of its coverage, and
    /// draws the last of them until it has loaded as far.
    pub fn mark_loading(&self, is_loading: bool) {
        self.shared.engine.lock().residency.mark_loading(is_loading);
    }
}

impl Trace {
    /// Makes it ready to be played again.
    ///
    /// # Errors
    /// If it is only a list, is damaged, or is of a later version.
    pub fn replay(&self) -> Result<Replay> {
        Replay::parse(&self.script)
    }
}
