//! Records when each asset, and each level of a texture, is first needed.
//!
//! It follows demand and not only loads: a cooked texture is smaller, so a run from the pack gets levels that the budget
//! denied to the recording.

use std::collections::HashMap;
use std::time::Duration;

use super::catalog::Record;
use super::engine::Engine;
use super::shared::Shared;
use super::{Config, Resources};
use crate::identity::Key;
use crate::loader::Opened;
use crate::pack::Trace;
use crate::pack::trace::{Extent, Use};
use crate::residency::{Command, Contents};
use crate::units::MipLevel;

#[derive(Default)]
pub(super) struct Recorder {
    trace: Trace,
    /// With the finest level so far.
    seen: HashMap<Key, Option<MipLevel>>,
}

impl Recorder {
    pub fn note(&mut self, at: Duration, key: &Key, level: Option<MipLevel>) {
        let is_finer = |seen: &Option<MipLevel>| level.is_some_and(|new| seen.is_none_or(|old| new.finer_than(old)));
        if self.seen.get(key).is_none_or(is_finer) {
            self.seen.insert(key.clone(), level);
            self.trace.0.push(Use { at, key: key.clone(), extent: level.map_or(Extent::Base, Extent::Level) });
        }
    }

    fn note_level(&mut self, at: Duration, record: &Record, level: u32) {
        let (Some(Opened::Texture(supply)), Some(_)) = (&record.opened, &record.opening) else { return };
        let [stored, own] = [supply.info.stored_size, supply.info.size].map(|it| it.width.max(it.height) as f32);
        let left_out = (stored / own).log2().round() as u32;
        if level < supply.shape.tail.get() {
            self.note(at, &record.order.key, Some(MipLevel::new(level + left_out)));
        }
    }
}

impl Engine {
    pub(super) fn record_command(&mut self, shared: &Shared, command: &Command) {
        let Some(recorder) = &mut self.recorder else { return };
        match command {
            Command::Open(id) => recorder.note(shared.environment.timers.now(), &self.catalog[*id].order.key, None),
            Command::Fill(id, _, Contents::Texture { upload, .. }) if !upload.is_empty() => {
                recorder.note_level(shared.environment.timers.now(), &self.catalog[*id], upload.start);
            }
            _ => {}
        }
    }

    pub(super) fn record_demand(&mut self, now: Duration) {
        if let Some(recorder) = &mut self.recorder {
            self.residency
                .wanted_levels()
                .for_each(|(id, level)| recorder.note_level(now, &self.catalog[id], level.get()));
        }
    }
}

impl Config {
    /// Makes the manager record a [trace](Resources::trace).
    pub fn record_trace(mut self) -> Self {
        self.records_trace = true;
        self
    }
}

impl Resources {
    /// The first use of each asset and level so far, for the cooker to order a pack by. It is empty without
    /// [`Config::record_trace`].
    pub fn trace(&self) -> Trace {
        self.shared.engine.lock().recorder.as_ref().map(|recorder| recorder.trace.clone()).unwrap_or_default()
    }
}
