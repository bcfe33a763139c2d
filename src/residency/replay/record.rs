//! Writes down what the host does, step by step.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use slotmap::{Key as _, SecondaryMap};

use super::script::{self, Camera, Form, Line, Setup, Stated, Step, finite};
use crate::budget::Domain;
use crate::identity::{EntryId, Key};
use crate::residency::entry::Body;
use crate::residency::{Cache, Change, Command, Contents, Importance, Part, Residency, Shape, VersionId};
use crate::units::Bytes;

#[derive(Default)]
pub(in crate::residency) struct Recorder {
    pub changes: Vec<Change>,
    lines: Vec<String>,
    numbers: HashMap<EntryId, u32>,
    /// Those of the assets that have gone.
    free: HashMap<(Key, usize), Vec<u32>>,
    /// By number, as the lines so far have them.
    assets: Vec<Written>,
    /// By address, which the `Arc` keeps from being used again.
    parts: HashMap<usize, (usize, Arc<[Part]>)>,
    /// The detail that is on its way, with its start and its bytes.
    fills: SecondaryMap<VersionId, (u64, u64)>,
    level_bytes: u64,
    last_step: u64,
    is_loading: bool,
}

struct Written {
    name: (Key, usize),
    form: Option<Form>,
    alias_of: Option<u32>,
    hold: (Option<bool>, Importance),
    contrasts: Box<[f32]>,
}

impl Recorder {
    fn write(&mut self, line: &Line) {
        self.lines.push(serde_json::to_string(line).expect("it has no map"));
    }

    fn number(&mut self, residency: &Residency, id: EntryId) -> Option<u32> {
        let entry = residency.entries.get(id)?;
        Some(*self.numbers.entry(id).or_insert_with(|| {
            let name = (entry.key.clone(), entry.kind);
            self.free.get_mut(&name).and_then(Vec::pop).unwrap_or_else(|| {
                self.assets.push(Written {
                    name,
                    form: None,
                    alias_of: None,
                    hold: Default::default(),
                    contrasts: Box::default(),
                });
                self.assets.len() as u32 - 1
            })
        }))
    }

    fn entry(&mut self, residency: &Residency, id: EntryId, reads: &dyn Fn(EntryId) -> Vec<u64>) {
        let Some(entry) = residency.entries.get(id) else {
            let Some(number) = self.numbers.remove(&id) else { return };
            self.free.entry(self.assets[number as usize].name.clone()).or_default().push(number);
            return self.hold(number, Default::default());
        };
        if let Some(of) = entry.sampling.alias_of.and_then(|of| self.number(residency, of)) {
            let number = self.number(residency, id).expect("it is there");
            self.hold(number, Default::default());
            if self.assets[number as usize].alias_of.replace(of) != Some(of) {
                self.assets[number as usize].form = None;
                self.write(&Line::Alias { number, of });
            }
            return;
        }
        let shape = match &entry.body {
            Body::Ladder(ladder) => Shape::Ladder(ladder.shape.clone()),
            Body::Mesh(mesh) => Shape::Mesh(mesh.shape),
            Body::Room(room) => Shape::Room(room.domain, room.bytes),
            _ => return,
        };
        let number = self.number(residency, id).expect("it is there");
        if self.assets[number as usize].form.as_ref().is_none_or(|form| form.shape() != shape) {
            let Some(form) = Form::of(&shape, || reads(id)) else { return };
            self.write(&Line::Asset {
                number,
                name: entry.key.as_str().into(),
                form: form.clone(),
                cached: entry.from_file,
            });
            let written = &mut self.assets[number as usize];
            written.form = Some(form);
            written.alias_of = None;
            written.hold = Default::default();
        }
        if let Some(ladder) = entry
            .ladder()
            .filter(|it| !it.contrasts.is_empty() && it.contrasts != self.assets[number as usize].contrasts)
        {
            self.assets[number as usize].contrasts.clone_from(&ladder.contrasts);
            self.write(&Line::Contrasts { number, levels: ladder.contrasts.to_vec() });
        }
        let importance = entry.ladder().map(|ladder| ladder.importance).unwrap_or_default();
        self.hold(number, ((entry.users > 0).then(|| entry.is_whole()), importance));
    }

    fn hold(&mut self, number: u32, hold @ (whole, Importance { bias, floor }): (Option<bool>, Importance)) {
        if std::mem::replace(&mut self.assets[number as usize].hold, hold) != hold {
            self.write(&Line::Hold { number, whole, bias, floor });
        }
    }

    fn parts(&mut self, residency: &Residency, parts: &Arc<[Part]>) -> usize {
        let (address, next) = (parts.as_ptr() as usize, self.parts.len());
        if !self.parts.contains_key(&address) {
            let written = parts.iter().map(|part| script::Part {
                transform: part.transform.to_cols_array(),
                bounds: [part.bounds.min(), part.bounds.max()],
                area: finite(part.area),
                textures: part
                    .textures
                    .iter()
                    .filter_map(|&(id, it)| Some((self.number(residency, id)?, finite(it))))
                    .collect(),
                mesh: part.mesh.and_then(|id| self.number(residency, id)),
            });
            let line = Line::Parts(written.collect());
            self.write(&line);
        }
        self.parts.entry(address).or_insert((next, parts.clone())).0
    }

    fn change(&mut self, residency: &Residency, change: Change, reads: &dyn Fn(EntryId) -> Vec<u64>) {
        let meter_of = |id| residency.meters.all.get(&id);
        let line = match change {
            Change::Entry(id) => return self.entry(residency, id, reads),
            Change::Placement(id) => {
                match residency.placements.all.get(id).filter(|it| !it.parts.is_empty() && it.transform.is_finite()) {
                    Some(it) => Line::Place {
                        placement: id.data().as_ffi(),
                        parts: self.parts(residency, &it.parts),
                        transform: it.transform.to_cols_array(),
                    },
                    None => Line::Unplace(id.data().as_ffi()),
                }
            }
            Change::Surface(meter, row) => {
                let textures =
                    meter_of(meter).and_then(|it| it.surfaces.get(&row)).into_iter().flat_map(|it| &it.textures);
                Line::Surface {
                    meter: meter.0,
                    row,
                    textures: textures.map(|&id| self.number(residency, id)).collect(),
                }
            }
            Change::Reading(meter) => {
                let Some(reading) = meter_of(meter).and_then(|it| it.reading.as_ref()) else { return };
                Line::Reading {
                    meter: meter.0,
                    age: residency.meters.frame - reading.frame,
                    counts: reading.counts.clone(),
                }
            }
        };
        self.write(&line);
    }
}

impl Residency {
    /// Call before anything is asked for.
    pub fn start_recording(&mut self) {
        let (policy, pools, mut recorder) = (self.policy, self.policy.pools, Recorder::default());
        recorder.write(&Line::Setup(Setup {
            version: Setup::VERSION,
            budget: self.budget().device_limit().get(),
            fixed: self.ledger.usage().domain(Domain::Textures).total().get(),
            headroom: policy.headroom.get(),
            lead: policy.lead,
            policy: policy.eviction.to_string(),
            loads: policy.max_fills,
            cache: match policy.cache {
                Cache::LeastRecent(size) => Some(size.get()),
                Cache::Off => Some(0),
                Cache::Manual => None,
            },
            units: pools.units,
            arena_size: pools.arena_size.get(),
            granule: pools.granule,
            single_arena: pools.single.then(|| pools.least.map(Bytes::get)),
        }));
        self.recorder = Some(Box::new(recorder));
    }

    /// Says whether the frames that follow are left out of a replay's coverage.
    pub fn mark_loading(&mut self, is_loading: bool) {
        self.recorder.iter_mut().for_each(|recorder| recorder.is_loading = is_loading);
    }

    /// Call after a plan, before its commands are taken. `reads` gives what is read for each level of a ladder.
    pub fn record_step(&mut self, is_frame: bool, reads: &dyn Fn(EntryId) -> Vec<u64>) {
        let Some(mut recorder) = self.recorder.take() else { return };
        let (time, written) = (self.now.as_micros() as u64, recorder.lines.len());
        let mut changes = std::mem::take(&mut recorder.changes);
        // An asset that has gone frees its number for its next load.
        changes.sort_unstable_by_key(|&it| (!matches!(it, Change::Entry(id) if self.entries.get(id).is_none()), it));
        changes.dedup();
        changes.into_iter().for_each(|change| recorder.change(self, change, reads));

        let mut running = HashSet::new();
        for ladder in self.streamed.iter().filter_map(|&id| self.entries.get(id)?.ladder()) {
            running.extend(ladder.fill.map(|fill| fill.chain.version));
        }
        let ended: Vec<_> = recorder.fills.keys().filter(|version| !running.contains(version)).collect();
        for version in ended {
            let (start, bytes) = recorder.fills.remove(version).expect("it is there");
            let end = self.was_published(version).then_some([recorder.last_step, time]);
            recorder.write(&Line::Fill { start, bytes, end });
        }
        for command in &self.commands {
            let &Command::Fill(id, version, Contents::Levels { ref upload, .. }) = command else { continue };
            let form = recorder.numbers.get(&id).and_then(|&number| recorder.assets[number as usize].form.as_ref());
            let bytes = form.map_or(0, |form| form.read_for(upload.clone()));
            recorder.level_bytes += bytes;
            let fill = self.entries.get(id).and_then(|entry| entry.ladder()?.fill);
            recorder.fills.extend(fill.filter(|fill| fill.asked.is_some()).map(|_| (version, (time, bytes))));
        }

        if is_frame || recorder.lines.len() > written {
            let stated = self.survey.direct.iter().filter(|_| is_frame);
            let step = Step {
                time,
                views: is_frame.then(|| self.survey.views.iter().map(|(view, _)| Camera::of(view)).collect()),
                ahead: self
                    .survey
                    .warmings
                    .values()
                    .filter(|it| it.0.makes_sense())
                    .map(|it| Camera::of(&it.0))
                    .collect(),
                demands: stated
                    .filter_map(|&(id, demand)| Some(Stated::of(recorder.number(self, id)?, demand)))
                    .collect(),
                loading: recorder.is_loading.then(|| [!self.coverage()[0].is_loading(), self.is_settled()]),
            };
            recorder.write(&Line::Step(step));
        }
        recorder.last_step = time;
        self.recorder = Some(recorder);
    }

    /// The lines so far. The source has been asked for `bytes`, which took `stored` in storage.
    pub fn script(&self, bytes: u64, stored: u64) -> Vec<String> {
        let Some(recorder) = &self.recorder else { return Vec::new() };
        let read = Line::Read { other: bytes.saturating_sub(recorder.level_bytes), bytes, stored };
        recorder.lines.iter().cloned().chain(serde_json::to_string(&read).ok()).collect()
    }
}
