//! One run of the decisions on a script, with a model in the place of the workers and the GPU.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use glam::DMat4;
use slotmap::SecondaryMap;

use super::script::{self, Camera, Form, Line, Step};
use super::source::Speed;
use super::{Replay, ReplayFrame, ReplayReport};
use crate::bounds::Bounds;
use crate::budget::{Budget, Charge, Domain, Ledger};
use crate::demand::Found;
use crate::identity::{EntryId, Key};
use crate::planner::Future;
use crate::units::{Bytes, FrameId, Levels, MipLevel, Submission};
use crate::{
    Action, Cache, Command, Contents, Event, EvictionPolicy, Fact, FeedbackId, Importance, Interest, Origin, Outcome,
    Part, PlacementId, Policy, Pools, PrefetchId, Reading, Residency, Shape, VersionId,
};

/// The length of the frames that are added where a loading screen takes longer, and the most of them.
const EXTRA_FRAME: u64 = 16_667;
const MOST_EXTRA_FRAMES: usize = 100_000;

#[derive(Default)]
struct Asset<'a> {
    key: &'a str,
    form: Option<(&'a Form, bool)>,
    alias_of: Option<u32>,
    entry: Option<EntryId>,
    hold: Option<Interest>,
    contrasts: &'a [f32],
    /// By level: what was read for it, until it is seen.
    unseen: [u64; MipLevel::COUNT],
    is_late: bool,
    /// The latest frame in which it was wanted.
    counted: u64,
    /// When each level has come into demand, and the finest that is in demand now.
    past: Future,
    wanted: Option<MipLevel>,
}

struct Upload {
    version: VersionId,
    end: f64,
    is_wanted: bool,
}

pub(super) struct Player<'a> {
    residency: Residency,
    _fixed: Option<Charge>,
    speed: Speed,
    assets: BTreeMap<u32, Asset<'a>>,
    numbers: SecondaryMap<EntryId, u32>,
    futures: &'a Futures,
    /// The lines with parts, each with its model.
    models: Vec<(&'a [script::Part], EntryId)>,
    surfaces: BTreeMap<(u64, u32), &'a [Option<u32>]>,
    /// An asset has another entry than when the models and surfaces were made.
    is_outdated: bool,
    placements: HashMap<u64, (PlacementId, usize)>,
    ahead: (&'a [Camera], Vec<PrefetchId>),
    uploads: Vec<Upload>,
    /// When the source is done with all that it has been asked for.
    busy_until: f64,
    /// The time, and how much later that is than the script has it.
    time: u64,
    delay: u64,
    last: (Option<FrameId>, Option<Submission>),
    report: ReplayReport,
    read: [u64; 3],
}

/// By the asset's number.
pub(super) type Futures = BTreeMap<u32, Arc<Future>>;

fn policy(setup: &script::Setup, eviction: EvictionPolicy) -> Policy {
    let least = setup.single_arena.unwrap_or_default();
    let pools = Pools {
        units: setup.units,
        arena_size: Bytes::new(setup.arena_size),
        rounding: crate::budget::Rounding { extra: setup.extra, granule: setup.granule },
        single: setup.single_arena.is_some(),
        least: [0, 1].map(|at| Bytes::new(least[at].next_multiple_of(setup.units[at]))),
    };
    let cache = match setup.cache {
        None => Cache::Manual,
        Some(0) => Cache::Off,
        Some(size) => Cache::LeastRecent(Bytes::new(size)),
    };
    Policy {
        lead: setup.lead,
        headroom: Bytes::new(setup.headroom),
        cache,
        eviction,
        max_uploads: setup.loads,
        max_queued: usize::MAX,
        surveys: None,
        ..Policy::new(pools)
    }
}

impl<'a> Player<'a> {
    pub fn new(replay: &'a Replay, budget: Bytes, eviction: EvictionPolicy, futures: &'a Futures) -> Self {
        let ledger = Ledger::new(Budget::device(budget));
        let policy = policy(&replay.setup, eviction);
        let fixed = ledger.reserve(Domain::Textures, Bytes::new(replay.setup.fixed));
        let arenas = ledger.reserve_all(policy.pools.charges(policy.pools.least));
        let fits = fixed.is_some() && arenas.is_some();
        let mut residency = Residency::new(ledger, policy);
        if let Some(charges) = arenas {
            residency.apply(Action::AddArenas(policy.pools.least, charges));
        }
        let mut player = Self {
            residency,
            _fixed: fixed,
            speed: replay.speed,
            assets: BTreeMap::new(),
            numbers: SecondaryMap::new(),
            futures,
            models: Vec::new(),
            surfaces: BTreeMap::new(),
            is_outdated: false,
            placements: HashMap::new(),
            ahead: Default::default(),
            uploads: Vec::new(),
            busy_until: 0.0,
            time: 0,
            delay: 0,
            last: (None, None),
            report: ReplayReport { policy: eviction, budget, fits, ..ReplayReport::default() },
            read: [0; 3],
        };
        player.take_commands();
        player
    }

    /// Also returns when each level came into demand.
    pub fn play(mut self, lines: &'a [Line], watch: &mut dyn FnMut(ReplayFrame<'_>)) -> (ReplayReport, Futures) {
        let mut loading = None;
        for line in lines {
            let Line::Step(step) = line else {
                self.follow(line);
                continue;
            };
            let is_counted = step.views.is_some() && step.loading.is_none();
            if let Some(last) = loading.take_if(|_| is_counted) {
                self.finish_loading(last);
            }
            self.step(step, step.time.saturating_add(self.delay));
            if step.surveys {
                self.residency.scene.replay_survey_start(Duration::from_micros(self.time));
            }
            if is_counted {
                self.count_frame();
                let coverage = self.residency.inspect().coverage();
                watch(ReplayFrame { residency: &self.residency, coverage, read: self.report.read_bytes });
            } else if step.views.is_some() {
                loading = Some(step);
            }
        }
        let Self { mut report, read: [other, bytes, stored], assets, residency, .. } = self;
        let in_storage =
            |read: u64| Bytes::new((read as f64 * if bytes > 0 { stored as f64 / bytes as f64 } else { 1.0 }) as u64);
        let unseen =
            assets.values().flat_map(|asset| asset.unseen).fold(report.unused_bytes.get(), u64::saturating_add);
        report.read_bytes = in_storage(report.read_bytes.get().saturating_add(other));
        report.unused_bytes = in_storage(unseen);
        for sum in [&mut report.coverage_mean, &mut report.geometry_coverage_mean] {
            *sum = if report.frames > 0 { *sum / report.frames as f64 } else { 1.0 };
        }
        report.missing_levels_mean /= report.frames.max(1) as f64;
        report.reloads = residency.inspect().depths().refetches;
        report.peak_bytes = residency.storages.memory.ledger.usage().device().peak;
        (report, assets.into_iter().map(|(number, asset)| (number, Arc::new(asset.past))).collect())
    }

    /// Draws the last frame of a loading screen until it has come as far as it had in the recording.
    fn finish_loading(&mut self, last: &'a Step) {
        let [was_whole, was_settled] = last.loading.unwrap_or_default();
        for _ in 0..MOST_EXTRA_FRAMES {
            let inspect = self.residency.inspect();
            let is_whole = !inspect.coverage()[0].is_loading();
            if inspect.is_settled() || (!was_settled && (is_whole || !was_whole)) {
                return;
            }
            self.delay += EXTRA_FRAME;
            self.step(last, self.time.saturating_add(EXTRA_FRAME));
        }
    }

    fn open(&mut self, key: &str, shape: Option<Shape>, origin: Origin) -> EntryId {
        let id = self.residency.create(Key::new(key), 0, origin);
        self.residency.apply(Action::OpenNow(id));
        self.residency.handle(Event::Opened(id, Ok(shape.map(Shape::storage))));
        id
    }

    fn entry(&self, number: u32) -> Option<EntryId> {
        let number = self.assets.get(&number)?.alias_of.unwrap_or(number);
        self.assets.get(&number)?.entry.filter(|&id| self.residency.registry.contains(id))
    }

    /// Applies an action to an asset's entry, if it has one.
    fn apply(&mut self, number: u32, action: impl FnOnce(EntryId) -> Action) {
        if let Some(id) = self.entry(number) {
            self.residency.apply(action(id));
        }
    }

    fn hold(&mut self, number: u32, interest: Option<Interest>) {
        let Some(&Asset { form: Some((form, cached)), hold, key, contrasts, .. }) = self.assets.get(&number) else {
            return;
        };
        let mut entry = self.entry(number);
        if entry.is_none() && interest.is_some() {
            let origin = if cached { Origin::Request(Default::default()) } else { Origin::Made };
            let id = *entry.insert(self.open(key, Some(form.shape()), origin));
            self.numbers.insert(id, number);
            self.residency.handle(Event::Learned(id, Fact::Contrasts(contrasts.into())));
            let futures = &mut self.residency.streaming.planner.evictor.futures;
            futures.extend(self.futures.get(&number).map(|future| (id, future.clone())));
            self.is_outdated = true;
        }
        if let Some((id, interest)) = entry.zip(interest) {
            self.residency.apply(Action::Hold(id, interest));
        }
        if let Some((id, interest)) = entry.zip(hold) {
            self.residency.apply(Action::Release(id, interest));
        }
        let asset = self.assets.entry(number).or_default();
        asset.entry = entry;
        asset.hold = interest;
    }

    fn follow(&mut self, line: &'a Line) {
        match *line {
            Line::Asset { number, ref name, ref form, cached } => {
                self.assets.entry(number).or_default().alias_of = None;
                self.hold(number, None);
                self.apply(number, Action::Unload);
                let asset = self.assets.entry(number).or_default();
                asset.key = name;
                asset.form = Some((form, cached));
                asset.entry = None;
            }
            Line::Alias { number, of } => {
                self.hold(number, None);
                let asset = self.assets.entry(number).or_default();
                asset.alias_of = Some(of);
                asset.form = None;
                self.is_outdated = true;
            }
            Line::Hold { number, whole, bias, floor, side } => {
                self.hold(number, whole.map(|whole| if whole { Interest::Whole } else { Interest::Streamed }));
                let importance =
                    Some(Importance::default().bias(bias).floor(floor)).filter(|it| *it != Importance::default());
                self.apply(number, |id| Action::SetImportance(id, importance));
                self.apply(number, |id| Action::SetMaxTextureSize(Some(id), side));
            }
            Line::Contrasts { number, ref levels } => {
                self.assets.entry(number).or_default().contrasts = levels;
                if let Some(id) = self.entry(number) {
                    self.residency.handle(Event::Learned(id, Fact::Contrasts(levels[..].into())));
                }
            }
            Line::Parts(ref parts) => {
                let model = self.open("model", None, Origin::Made);
                self.residency.apply(Action::Hold(model, Interest::Streamed));
                self.models.push((parts, model));
            }
            Line::Place { placement, parts, transform } => {
                self.place(placement, parts, DMat4::from_cols_array(&transform))
            }
            Line::Unplace(placement) => self.unplace(placement),
            Line::Surface { meter, row, ref textures } => {
                self.surfaces.insert((meter, row), textures);
                self.residency.apply(Action::SetFeedbackRows(FeedbackId(meter), row, self.entries(textures)));
            }
            Line::Reading { meter, age, ref counts } => {
                let frame = (self.residency.inspect().frame_number() + 1).saturating_sub(age.max(1));
                self.residency.handle(Event::Counted(FeedbackId(meter), Reading { frame, counts: counts.clone() }));
            }
            Line::Survey(ref sightings) => {
                let sightings = sightings.iter().map(|it| it.with_entries(|number| self.entry(number))).collect();
                self.residency.scene.replay_survey_end(Found { sightings, ..Found::default() });
            }
            Line::Read { other, bytes, stored } => self.read = [other, bytes, stored],
            Line::Setup(_) | Line::Fill { .. } | Line::Step(_) => {}
        }
    }

    fn place(&mut self, placement: u64, parts: usize, transform: DMat4) {
        if let Some(&(id, _)) = self.placements.get(&placement).filter(|&&(_, known)| known == parts) {
            return self.residency.apply(Action::Move(id, transform));
        }
        self.unplace(placement);
        let model = self.models.get(parts).map(|&(_, model)| model).unwrap_or_default();
        self.placements.insert(placement, (self.residency.place(model, None, transform), parts));
        self.is_outdated = true;
    }

    fn unplace(&mut self, placement: u64) {
        if let Some((id, _)) = self.placements.remove(&placement) {
            self.residency.apply(Action::Unplace(id));
        }
    }

    fn entries(&self, numbers: &[Option<u32>]) -> Vec<EntryId> {
        numbers.iter().map(|number| number.and_then(|number| self.entry(number)).unwrap_or_default()).collect()
    }

    /// Gives the models that are placed, and the surfaces, the entries that their assets have now.
    fn renumber(&mut self) {
        for at in self.placements.values().map(|&(_, at)| at).collect::<BTreeSet<_>>() {
            let Some(&(parts, model)) = self.models.get(at) else { continue };
            let parts = parts.iter().map(|part| Part {
                transform: DMat4::from_cols_array(&part.transform),
                bounds: Bounds::new(part.bounds[0], part.bounds[1]),
                area: part.area,
                textures: part
                    .textures
                    .iter()
                    .filter_map(|&(number, density)| Some((self.entry(number)?, density)))
                    .collect(),
                mesh: part.mesh.and_then(|number| self.entry(number)).map(|id| {
                    (id, part.diagonal.unwrap_or_else(|| Bounds::new(part.bounds[0], part.bounds[1]).diagonal()))
                }),
                proxy: part.traced.then(Default::default),
                rig: None,
                layers: None,
            });
            self.residency.handle(Event::Learned(model, Fact::Parts(parts.collect())));
        }
        for (&(meter, row), textures) in &self.surfaces {
            let textures = self.entries(textures);
            if self.residency.scene.feedbacks().rows(FeedbackId(meter), row) != textures {
                self.residency.apply(Action::SetFeedbackRows(FeedbackId(meter), row, textures));
            }
        }
    }

    fn step(&mut self, step: &'a Step, time: u64) {
        self.time = self.time.max(time);
        self.residency.handle(Event::Time(Duration::from_micros(self.time)));
        self.take_commands();
        let (frame, fence) = std::mem::take(&mut self.last);
        self.residency.handle(Event::Polled(fence));
        if let Some(frame) = frame {
            self.residency.handle(Event::FrameDropped(frame));
        }
        for upload in self.uploads.extract_if(.., |it| it.end <= self.time as f64 || !it.is_wanted) {
            let outcome = if upload.is_wanted { Outcome::Uploaded } else { Outcome::Cancelled };
            self.residency.handle(Event::Ended(upload.version, outcome));
        }
        self.take_commands();
        if std::mem::take(&mut self.is_outdated) {
            self.renumber();
        }
        if self.ahead.0 != step.ahead {
            for id in self.ahead.1.drain(..) {
                self.residency.apply(Action::EndViewPrefetch(id));
            }
            self.ahead =
                (&step.ahead, step.ahead.iter().map(|camera| self.residency.prefetch_view(camera.view())).collect());
        }
        if let Some(views) = &step.views {
            for stated in &step.demands {
                self.apply(stated.number, |id| Action::Demand(id, stated.demand()));
            }
            for window in &step.windows {
                self.apply(window.number, |id| Action::DemandWindow(id, window.window()));
            }
            self.residency.look(&views.iter().map(Camera::view).collect::<Vec<_>>());
        }
        self.residency.plan();
        while self.take_commands() {
            self.residency.plan();
        }
        let fence = self.residency.take_fence();
        self.last = (step.views.as_ref().map(|_| self.residency.begin_frame()), fence);
    }

    /// Returns whether it has created arenas.
    fn take_commands(&mut self) -> bool {
        let mut commands = Vec::new();
        self.residency.take_commands(&mut commands);
        let mut has_new_arenas = false;
        for command in commands {
            match command {
                Command::Upload(id, version, Contents::Levels { upload, .. }) if !upload.is_empty() => {
                    self.read(id, version, upload)
                }
                Command::Upload(id, version, Contents::Tile { .. }) => self.read(id, version, 0..0),
                Command::Upload(_, version, _) => {
                    self.uploads.push(Upload { version, end: self.time as f64, is_wanted: true })
                }
                Command::Cancel(version) => {
                    for upload in self.uploads.iter_mut().filter(|it| it.version == version) {
                        upload.is_wanted = false;
                    }
                }
                Command::CreateArenas(_) => {
                    self.residency.handle(Event::ArenasCreated(true));
                    has_new_arenas = true;
                }
                Command::Report(_) => self.report.fits = false,
                _ => {}
            }
        }
        has_new_arenas
    }

    fn read(&mut self, id: EntryId, version: VersionId, levels: Levels) {
        let asset = self.assets.get_mut(&self.numbers[id]).expect("it has an entry");
        let (form, _) = asset.form.expect("it has an entry");
        let bytes = form.read_for(levels.clone());
        self.report.read_bytes += Bytes::new(bytes);
        if self.residency.storages.memory.lifetimes.upload(version).is_some_and(|it| it.needed_since.is_some()) {
            for level in levels.clone() {
                let finer = if level > levels.start { form.read_for(levels.start..level) } else { 0 };
                let own = form.read_for(levels.start..level + 1) - finer;
                self.report.unused_bytes += Bytes::new(std::mem::replace(&mut asset.unseen[level as usize], own));
            }
        }
        self.uploads.push(Upload {
            version,
            end: self.speed.arrival(&mut self.busy_until, self.time, bytes),
            is_wanted: true,
        });
    }

    fn count_frame(&mut self) {
        let [textures, geometry] = self.residency.inspect().coverage();
        self.report.frames += 1;
        self.report.coverage_mean += f64::from(textures.ratio());
        self.report.missing_levels_mean += f64::from(textures.missing_levels());
        self.report.geometry_coverage_mean += f64::from(geometry.ratio());
        for id in self.residency.wanted.entries() {
            let Some(storage) = self.residency.storages.streamed(id) else { continue };
            let asset = self.assets.get_mut(&self.numbers[id]).expect("it has an entry");
            if std::mem::replace(&mut asset.counted, self.report.frames) + 1 < self.report.frames {
                asset.is_late = false;
                asset.wanted = None;
            }
            let want = self.residency.wanted.get(id);
            let top = storage.detail().resident;
            let is_late = want.finest_visible().is_some_and(|level| top.is_none_or(|top| level.finer_than(top)));
            self.report.missed_deadlines += u64::from(is_late && !asset.is_late);
            asset.is_late = is_late;
            if let Some((level, top)) = want.finest_visible().zip(top) {
                asset.unseen[level.max(top).index()..].fill(0);
            }
            let [now, before] =
                [want.finest(), asset.wanted].map(|it| it.map_or(MipLevel::COUNT as u32, MipLevel::get));
            for level in now..before {
                asset.past.entry(level).or_default().push(Duration::from_micros(self.time));
            }
            asset.wanted = want.finest();
        }
    }
}
