//! Records when each asset, and each level of it, is first needed, and all that a replay needs.
//!
//! It follows demand and not only loads: a cooked texture is smaller, so a run from the pack gets levels that the budget
//! denied to the recording.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use resident_core::identity::Key;
use resident_core::units::MipLevel;
use resident_core::{Command, Contents};
use resident_io::pack::Trace;
use resident_io::pack::trace::{Extent, Use};

use super::catalog::Record;
use super::entries::Entries;
use super::{Config, Resources};
use crate::gpu::{Fallbacks, Rules};
use crate::jobs::Opened;

pub(super) struct Recorder {
    script: resident_core::Recorder,
    uses: Vec<Use>,
    /// With the finest level so far.
    seen: HashMap<Key, Option<MipLevel>>,
}

impl Recorder {
    pub fn new(entries: &mut Entries) -> Self {
        let under = |padding| {
            let rules = Rules::with_padding(padding);
            (Fallbacks::bytes(&rules), rules.buffers())
        };
        Self {
            script: resident_core::Recorder::new(&mut entries.residency, under),
            uses: Vec::new(),
            seen: HashMap::new(),
        }
    }

    pub fn note(&mut self, at: Duration, key: &Key, level: Option<MipLevel>) {
        let is_finer = |seen: &Option<MipLevel>| level.is_some_and(|new| seen.is_none_or(|old| new.finer_than(old)));
        if self.seen.get(key).is_none_or(is_finer) {
            self.seen.insert(key.clone(), level);
            self.uses.push(Use { at, key: key.clone(), extent: level.map_or(Extent::Base, Extent::Level) });
        }
    }

    fn note_level(&mut self, at: Duration, record: &Record, level: u32) {
        let (tail, left_out) = match record.opened.as_ref().filter(|_| record.opening.is_some()) {
            Some(Opened::Texture(source)) => {
                let [stored, own] =
                    [source.info.stored_size, source.info.size].map(|it| it.width.max(it.height) as f32);
                (source.shape.tail.get(), (stored / own).log2().round() as u32)
            }
            Some(Opened::Mesh(source)) => (source.coarser.len() as u32, 0),
            _ => return,
        };
        if level < tail {
            self.note(at, &record.request.key, Some(MipLevel::new(level + left_out)));
        }
    }

    pub fn note_command(&mut self, entries: &Entries, now: Duration, command: &Command) {
        self.script.note(command);
        match command {
            Command::Open(id) => self.note(now, &entries.catalog[*id].request.key, None),
            Command::Upload(id, _, Contents::Levels { upload, .. }) if !upload.is_empty() => {
                self.note_level(now, &entries.catalog[*id], upload.start);
            }
            _ => {}
        }
    }

    /// Call after the plan.
    pub fn record_step(&mut self, entries: &mut Entries, now: Duration, is_frame: bool) {
        let facts = |id| entries.catalog[id].opened.as_ref().map(Opened::level_facts).unwrap_or_default();
        self.script.record_step(&mut entries.residency, is_frame, &facts);
        for (id, level) in entries.inspect().wanted_levels() {
            self.note_level(now, &entries.catalog[id], level.get());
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
        let reader = &self.shared.environment.reader;
        let engine = self.shared.engine.lock();
        let [bytes, stored] = [&reader.given_bytes, &reader.read_bytes].map(|count| count.load(Ordering::Relaxed));
        let trace = |it: &Recorder| Trace { uses: it.uses.clone(), script: it.script.script(bytes, stored) };
        engine.recorder.as_ref().map(trace).unwrap_or_default()
    }

    /// Says whether the frames that follow are those of a loading screen. A replay leaves them out of its coverage, and
    /// draws the last of them until it has loaded as far.
    pub fn mark_loading(&self, is_loading: bool) {
        if let Some(recorder) = &mut self.shared.engine.lock().recorder {
            recorder.script.mark_loading(is_loading);
        }
    }
}
