//! Writes down what the host does, step by step.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use slotmap::Key as _;

use super::script::{self, Camera, Form, LevelFacts, Line, Setup, Stated, Step, finite};
use super::sighting::Sighting;
use super::tiles::Window;
use crate::bounds::Bounds;
use crate::budget::{Domain, Padding, Rounding};
use crate::changes::Change;
use crate::identity::{EntryId, Key};
use crate::storage::{ChainStorage, ChargeStorage, MeshStorage, Storage as _, TiledStorage};
use crate::tiling::Tiling;
use crate::units::{Bytes, Levels, MipLevel};
use crate::{Cache, Command, Contents, Importance, Part, PlacementId, Residency, Shape, TileShape, VersionId};

type Describe<'a> = &'a dyn Fn(EntryId) -> LevelFacts;

#[derive(Default)]
pub struct Recorder {
    lines: Vec<String>,
    numbers: HashMap<EntryId, u32>,
    /// Those of the assets that have gone.
    free: HashMap<(Key, usize), Vec<u32>>,
    /// By number, as the lines so far have them.
    assets: Vec<Written>,
    /// By address, which the `Arc` keeps from being used again.
    parts: HashMap<usize, (usize, Arc<[Part]>)>,
    /// The parts that each placement was last written with.
    postures: HashMap<PlacementId, Arc<[Part]>>,
    /// The uploads that have begun in this step.
    begun: Vec<(EntryId, VersionId, Levels)>,
    /// The detail that is on its way, with its start and its bytes.
    uploads: BTreeMap<VersionId, (u64, u64)>,
    level_bytes: u64,
    last_step: u64,
    is_loading: bool,
}

/// Whether it is held whole, unless nobody uses it; its importance; and its largest size.
type Hold = (Option<bool>, Importance, Option<u32>);

struct Written {
    name: (Key, usize),
    form: Option<Form>,
    alias_of: Option<u32>,
    hold: Hold,
    contrasts: Box<[f32]>,
}

fn shape_of(residency: &Residency, id: EntryId) -> Option<Shape> {
    let storages = &residency.storages;
    let chain = storages.get_as::<ChainStorage>(id).map(|it| Shape::Chain(it.shape().clone()));
    let mesh = storages.get_as::<MeshStorage>(id).map(|it| Shape::Mesh(it.shape()));
    let charge = storages.get_as::<ChargeStorage>(id).map(|it| Shape::Charge(it.domain(), it.sizes(true)[0]));
    let tiled = storages.get_as::<TiledStorage>(id).map(|it| {
        Shape::Tiled(
            it.base.shape().clone(),
            TileShape { tiling: Tiling { finest: 0, ..*it.tiles.tiling() }, ..it.tiles.shape().clone() },
        )
    });
    chain.or(tiled).or(mesh).or(charge)
}

/// Whether they differ only by a pose that has carried none far. To write each pose would make a trace many times as long.
fn is_alike(old: &Arc<[Part]>, new: &Arc<[Part]>) -> bool {
    let around = |part: &Part| part.bounds.transformed(&part.transform);
    let size = || old.iter().map(around).reduce(Bounds::union).map_or(0.0, |all| all.diagonal());
    let is_near = |size: f32| {
        move |(old, new): (&Part, &Part)| {
            let is_same = old.rig.as_ref().zip(new.rig.as_ref()).is_some_and(|(old, new)| Arc::ptr_eq(old, new));
            let growth = around(old).union(around(new)).diagonal() - around(old).diagonal();
            is_same && old.proxy.is_some() == new.proxy.is_some() && growth <= size / 4.0
        }
    };
    Arc::ptr_eq(old, new) || (old.len() == new.len() && old.iter().zip(new.iter()).all(is_near(size())))
}

impl Recorder {
    /// Call before anything is asked for. `under` gives the charge for the fallback textures with a padding, and how that rounds a buffer.
    pub fn new(residency: &mut Residency, under: impl Fn(Padding) -> (Bytes, Rounding)) -> Self {
        let paddings = Padding::ALL.iter().map(|&padding| {
            let (fixed, rounding) = under(padding);
            (padding.to_string(), [fixed.get(), rounding.granule, rounding.extra])
        });
        residency.changes.0 = Some(Vec::new());
        let policy = residency.policy;
        let pools = policy.pools;
        let mut recorder = Self::default();
        recorder.write(&Line::Setup(Setup {
            version: Setup::VERSION,
            budget: residency.inspect().budget().device_limit().get(),
            fixed: residency.storages.memory.ledger.usage().domain(Domain::Textures).total().get(),
            headroom: policy.headroom.get(),
            lead: policy.lead,
            policy: policy.eviction.to_string(),
            loads: policy.max_uploads,
            cache: match policy.cache {
                Cache::LeastRecent(size) => Some(size.get()),
                Cache::Off => Some(0),
                Cache::Manual => None,
            },
            units: pools.units,
            arena_size: pools.arena_size.get(),
            granule: pools.rounding.granule,
            extra: pools.rounding.extra,
            paddings: paddings.collect(),
            single_arena: pools.single.then(|| pools.least.map(Bytes::get)),
        }));
        recorder
    }

    /// Says whether the frames that follow are left out of a replay's coverage.
    pub fn mark_loading(&mut self, is_loading: bool) {
        self.is_loading = is_loading;
    }

    /// Call with each command.
    pub fn note(&mut self, command: &Command) {
        match command {
            Command::Upload(id, version, Contents::Levels { upload, .. }) => {
                self.begun.push((*id, *version, upload.clone()))
            }
            // Tiles share what is read for them, so only their time counts.
            Command::Upload(id, version, Contents::Tile { .. }) => self.begun.push((*id, *version, 0..0)),
            _ => {}
        }
    }

    /// Call after a plan's commands have been carried out.
    pub fn record_step(&mut self, residency: &mut Residency, is_frame: bool, describe: Describe<'_>) {
        let time = residency.registry.now().as_micros() as u64;
        let written = self.lines.len();
        let mut changes = residency.changes.0.replace(Vec::new()).unwrap_or_default();
        // An asset that has gone frees its number for its next load.
        changes.sort_unstable_by_key(|&it| (!matches!(it, Change::Entry(id) if !residency.registry.contains(id)), it));
        changes.dedup();
        let surveys = changes.contains(&Change::SurveyStart);
        for change in changes {
            self.change(residency, change, describe);
        }
        self.follow_uploads(residency, time);
        if is_frame || surveys || self.lines.len() > written {
            let step = Step { surveys, ..self.step(residency, time, is_frame) };
            self.write(&Line::Step(step));
        }
        self.last_step = time;
    }

    /// The lines so far. The source has been asked for `bytes`, which took `stored` in storage.
    pub fn script(&self, bytes: u64, stored: u64) -> Vec<String> {
        let read = Line::Read { other: bytes.saturating_sub(self.level_bytes), bytes, stored };
        self.lines.iter().cloned().chain(serde_json::to_string(&read).ok()).collect()
    }

    fn follow_uploads(&mut self, residency: &Residency, time: u64) {
        let lifetimes = &residency.storages.memory.lifetimes;
        let ended: Vec<_> = self.uploads.extract_if(.., |&version, _| lifetimes.upload(version).is_none()).collect();
        for (version, (start, bytes)) in ended {
            self.write(&Line::Fill {
                start,
                bytes,
                end: lifetimes.was_shown(version).then_some([self.last_step, time]),
            });
        }
        for (id, version, levels) in std::mem::take(&mut self.begun) {
            let form = self.numbers.get(&id).and_then(|&number| self.assets[number as usize].form.as_ref());
            let bytes = form.map_or(0, |form| form.read_for(levels));
            self.level_bytes += bytes;
            if lifetimes.upload(version).is_some_and(|upload| upload.needed_since.is_some()) {
                self.uploads.insert(version, (time, bytes));
            }
        }
    }

    fn step(&mut self, residency: &Residency, time: u64, is_frame: bool) -> Step {
        let scene = &residency.scene;
        let camera = |view| Camera::of(view, scene.placements().offset());
        let stated = scene.stated().iter().filter(|_| is_frame);
        let windows = scene.windows().iter().filter(|_| is_frame);
        let inspect = residency.inspect();
        Step {
            windows: windows.filter_map(|(id, it)| Some(Window::of(self.number(residency, id)?, it))).collect(),
            time,
            views: is_frame.then(|| scene.cameras().views().map(camera).collect()),
            ahead: scene.cameras().prefetches().map(|(_, view)| camera(view)).collect(),
            demands: stated.filter_map(|&(id, demand)| Some(Stated::of(self.number(residency, id)?, demand))).collect(),
            loading: self.is_loading.then(|| [!inspect.coverage()[0].is_loading(), inspect.is_settled()]),
            surveys: false,
        }
    }

    fn write(&mut self, line: &Line) {
        self.lines.push(serde_json::to_string(line).expect("its maps have names for keys"));
    }

    fn number(&mut self, residency: &Residency, id: EntryId) -> Option<u32> {
        let entry = residency.registry.get(id)?;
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

    fn entry(&mut self, residency: &Residency, id: EntryId, describe: Describe<'_>) {
        let Some(entry) = residency.registry.get(id) else {
            let Some(number) = self.numbers.remove(&id) else { return };
            self.free.entry(self.assets[number as usize].name.clone()).or_default().push(number);
            return self.hold(number, Default::default());
        };
        if let Some(of) = residency.scene.assets().alias_of(id).and_then(|of| self.number(residency, of)) {
            let number = self.number(residency, id).expect("it is there");
            self.hold(number, Default::default());
            if self.assets[number as usize].alias_of.replace(of) != Some(of) {
                self.assets[number as usize].form = None;
                self.write(&Line::Alias { number, of });
            }
            return;
        }
        let Some(shape) = shape_of(residency, id) else { return };
        let number = self.number(residency, id).expect("it is there");
        if self.assets[number as usize].form.as_ref().is_none_or(|form| form.shape() != shape) {
            let Some(form) = Form::of(&shape, || describe(id)) else { return };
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
        let tiled = residency.storages.get_as::<TiledStorage>(id);
        let chain = residency.storages.get_as::<ChainStorage>(id).or(tiled.map(|it| &it.base));
        let contrasts = chain.map_or(&[][..], ChainStorage::contrasts);
        if !contrasts.is_empty() && *contrasts != *self.assets[number as usize].contrasts {
            self.assets[number as usize].contrasts = contrasts.into();
            self.write(&Line::Contrasts { number, levels: contrasts.to_vec() });
        }
        let importance = chain.map(|_| residency.streaming.importances.get(id)).unwrap_or_default();
        let scale = residency.storages.streamed(id).map(|it| it.scale()).filter(|it| it.finest != MipLevel::FINEST);
        let side = scale.and_then(|scale| Some(scale.longer_side(1.0)? >> scale.finest.get()));
        let tiling = tiled.map(|it| it.tiles.tiling()).filter(|it| it.finest > 0);
        let side = side.or(tiling.map(|it| it.size[0].max(it.size[1]) >> it.finest));
        self.hold(number, (entry.is_used().then(|| entry.is_whole()), importance, side));
    }

    fn hold(&mut self, number: u32, hold @ (whole, Importance { bias, floor }, side): Hold) {
        if std::mem::replace(&mut self.assets[number as usize].hold, hold) != hold {
            self.write(&Line::Hold { number, whole, bias, floor, side });
        }
    }

    fn parts(&mut self, residency: &Residency, parts: &Arc<[Part]>) -> usize {
        let address = parts.as_ptr() as usize;
        let next = self.parts.len();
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
                mesh: part.mesh.and_then(|(id, _)| self.number(residency, id)),
                diagonal: part.mesh.map(|(_, diagonal)| finite(diagonal)),
                traced: part.proxy.is_some(),
            });
            let line = Line::Parts(written.collect());
            self.write(&line);
        }
        self.parts.entry(address).or_insert((next, parts.clone())).0
    }

    fn change(&mut self, residency: &Residency, change: Change, describe: Describe<'_>) {
        let feedbacks = residency.scene.feedbacks();
        let line = match change {
            Change::Entry(id) => return self.entry(residency, id, describe),
            Change::Placement(id) => {
                let placement = id.data().as_ffi();
                let planting = residency.scene.placements().get(id).map(|it| &it.planting);
                match planting.filter(|it| !it.parts.is_empty() && it.transform.is_finite()) {
                    Some(it) => {
                        let known = self.postures.remove(&id).filter(|known| is_alike(known, &it.parts));
                        let parts = known.unwrap_or_else(|| it.parts.clone());
                        let line = Line::Place {
                            placement,
                            parts: self.parts(residency, &parts),
                            transform: it.transform.to_cols_array(),
                        };
                        self.postures.insert(id, parts);
                        line
                    }
                    None => {
                        self.postures.remove(&id);
                        Line::Unplace(placement)
                    }
                }
            }
            Change::SurveyStart => return,
            Change::SurveyEnd => {
                let sightings = residency.scene.surveys().found().sightings.iter();
                Line::Survey(sightings.map(|it| Sighting::of(it, |id| self.number(residency, id))).collect())
            }
            Change::FeedbackRows(id, row) => {
                let textures = feedbacks.rows(id, row).iter().map(|&id| self.number(residency, id)).collect();
                Line::Surface { meter: id.0, row, textures }
            }
            Change::Reading(id) => {
                let Some(reading) = feedbacks.reading(id) else { return };
                Line::Reading { meter: id.0, age: feedbacks.frame() - reading.frame, counts: reading.counts.clone() }
            }
        };
        self.write(&line);
    }
}
