//! One run of the decisions on a script, with a model in the place of the workers and the GPU.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use glam::DMat4;
use slotmap::SecondaryMap;

use super::script::{Camera, Form, Line, Step};
use super::source::Speed;
use super::{Replay, ReplayFrame, ReplayReport};
use crate::assets::Bounds;
use crate::budget::{Budget, Charge, Domain, Ledger};
use crate::identity::{EntryId, Key};
use crate::residency::retention::Future;
use crate::residency::*;
use crate::units::{Bytes, FrameId, MipLevel, Submission};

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
    /// The latest frame in which it was streamed.
    counted: u64,
    /// When each level has come into demand, and the finest that is in demand now.
    past: Future,
    wanted: Option<MipLevel>,
}

pub(super) struct Player<'a> {
    residency: Residency,
    _fixed: Option<Charge>,
    speed: Speed,
    assets: BTreeMap<u32, Asset<'a>>,
    numbers: SecondaryMap<EntryId, u32>,
    futures: &'a Futures,
    /// The lines with parts, each with its model.
    models: Vec<(&'a [super::script::Part], EntryId)>,
    surfaces: BTreeMap<(u64, u32), &'a [Option<u32>]>,
    /// An asset has another entry than when the models and surfaces were made.
    is_outdated: bool,
    placements: HashMap<u64, (PlacementId, usize)>,
    ahead: (&'a [Camera], Vec<WarmingId>),
    /// Each with the time at which it ends, and whether it is still wanted.
    fills: Vec<(VersionId, f64, bool)>,
    line: f64,
    /// The time, and how much later that is than the script has it.
    time: u64,
    delay: u64,
    last: (Option<FrameId>, Option<Submission>),
    report: ReplayReport,
    read: [u64; 3],
}

/// By the asset's number.
pub(super) type Futures = BTreeMap<u32, Arc<Future>>;

impl<'a> Player<'a> {
    pub fn new(replay: &'a Replay, budget: Bytes, eviction: EvictionPolicy, futures: &'a Futures) -> Self {
        let (setup, ledger) = (&replay.setup, Ledger::new(Budget::device(budget)));
        let (units, arena_size, granule) = (setup.units, Bytes::new(setup.arena_size), setup.granule);
        let least = [0, 1].map(|at| Bytes::new(setup.single_arena.unwrap_or_default()[at].next_multiple_of(units[at])));
        let pools = Pools { units, arena_size, granule, single: setup.single_arena.is_some(), least };
        let cache = setup
            .cache
            .map_or(Cache::Manual, |size| if size == 0 { Cache::Off } else { Cache::LeastRecent(Bytes::new(size)) });
        let (lead, headroom, max_fills) = (setup.lead, Bytes::new(setup.headroom), setup.loads);
        let policy =
            Policy { lead, headroom, cache, eviction, max_fills, max_queued: usize::MAX, ..Policy::new(pools) };
        let (fixed, mut residency) =
            (ledger.reserve(Domain::Textures, Bytes::new(setup.fixed)), Residency::new(ledger.clone(), policy));
        let first = ledger.reserve_all(pools.charges(least)).map(|charges| residency.add_arenas(least, charges));
        let (assets, numbers, models, surfaces, placements, ahead, fills, last) = Default::default();
        Self {
            report: ReplayReport {
                policy: eviction,
                budget,
                fits: fixed.is_some() && first.is_some(),
                ..ReplayReport::default()
            },
            residency,
            _fixed: fixed,
            speed: replay.speed,
            assets,
            numbers,
            futures,
            models,
            surfaces,
            is_outdated: false,
            placements,
            ahead,
            fills,
            line: 0.0,
            time: 0,
            delay: 0,
            last,
            read: [0; 3],
        }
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
            if is_counted {
                self.count_frame();
                let (coverage, read) = (self.residency.coverage(), self.report.read_bytes);
                watch(ReplayFrame { residency: &mut self.residency, coverage, read });
            } else if step.views.is_some() {
                loading = Some(step);
            }
        }
        let Self { mut report, read: [other, bytes, stored], assets, residency, .. } = self;
        let in_storage =
            |read: u64| Bytes::new((read as f64 * if bytes > 0 { stored as f64 / bytes as f64 } else { 1.0 }) as u64);
        let unseen =
            assets.values().flat_map(|asset| asset.unseen).fold(report.unused_bytes.get(), u64::saturating_add);
        (report.read_bytes, report.unused_bytes) =
            (in_storage(report.read_bytes.get().saturating_add(other)), in_storage(unseen));
        for sum in [&mut report.coverage_mean, &mut report.geometry_coverage_mean] {
            *sum = if report.frames > 0 { *sum / report.frames as f64 } else { 1.0 };
        }
        (report.reloads, report.peak_bytes) = (residency.reloads(), residency.ledger.usage().device().peak);
        (report, assets.into_iter().map(|(number, asset)| (number, Arc::new(asset.past))).collect())
    }

    /// Draws the last frame of a loading screen until it has come as far as it had in the recording.
    fn finish_loading(&mut self, last: &'a Step) {
        let [was_whole, was_settled] = last.loading.unwrap_or_default();
        for _ in 0..MOST_EXTRA_FRAMES {
            let is_whole = !self.residency.coverage()[0].is_loading();
            if self.residency.is_settled() || (!was_settled && (is_whole || !was_whole)) {
                return;
            }
            self.delay += EXTRA_FRAME;
            self.step(last, self.time.saturating_add(EXTRA_FRAME));
        }
    }

    fn open(&mut self, key: &str, shape: Shape, origin: Origin) -> EntryId {
        let id = self.residency.create(Key::new(key), 0, origin);
        self.residency.start_open(id);
        self.residency.handle(Event::Opened(id, Ok(shape)));
        id
    }

    fn entry(&self, number: u32) -> Option<EntryId> {
        let number = self.assets.get(&number)?.alias_of.unwrap_or(number);
        self.assets.get(&number)?.entry.filter(|&id| self.residency.key(id).is_some())
    }

    fn hold(&mut self, number: u32, interest: Option<Interest>) {
        let Some(&Asset { form: Some((form, cached)), hold, key, .. }) = self.assets.get(&number) else { return };
        let entry = self.entry(number).or_else(|| {
            interest?;
            let id =
                self.open(key, form.shape(), if cached { Origin::Request(Default::default()) } else { Origin::Made });
            self.numbers.insert(id, number);
            self.residency.set_contrasts(id, self.assets[&number].contrasts);
            self.residency.retention.futures.extend(self.futures.get(&number).map(|future| (id, future.clone())));
            self.is_outdated = true;
            Some(id)
        });
        entry.zip(interest).into_iter().for_each(|(id, interest)| self.residency.hold(id, interest));
        entry.zip(hold).into_iter().for_each(|(id, interest)| self.residency.release(id, interest));
        self.assets.entry(number).and_modify(|asset| (asset.entry, asset.hold) = (entry, interest));
    }

    fn follow(&mut self, line: &'a Line) {
        match *line {
            Line::Asset { number, ref name, ref form, cached } => {
                self.assets.entry(number).or_default().alias_of = None;
                self.hold(number, None);
                self.entry(number).into_iter().for_each(|old| _ = self.residency.unload(old));
                let asset = self.assets.entry(number).or_default();
                (asset.key, asset.form, asset.entry) = (name, Some((form, cached)), None);
            }
            Line::Alias { number, of } => {
                self.hold(number, None);
                let asset = self.assets.entry(number).or_default();
                asset.alias_of = Some(of);
                asset.form = None;
                self.is_outdated = true;
            }
            Line::Hold { number, whole, bias, floor } => {
                self.hold(number, whole.map(|whole| if whole { Interest::Whole } else { Interest::Streamed }));
                let importance =
                    Some(Importance::default().bias(bias).floor(floor)).filter(|it| *it != Importance::default());
                self.entry(number).into_iter().for_each(|id| self.residency.set_importance(id, importance));
            }
            Line::Contrasts { number, ref levels } => {
                self.assets.entry(number).or_default().contrasts = levels;
                self.entry(number).into_iter().for_each(|id| self.residency.set_contrasts(id, levels));
            }
            Line::Parts(ref parts) => {
                let model = self.open("model", Shape::Plain, Origin::Made);
                self.residency.hold(model, Interest::Streamed);
                self.residency.refresh();
                self.models.push((parts, model));
            }
            Line::Place { placement, parts, transform } => {
                match (self.placements.get(&placement), DMat4::from_cols_array(&transform)) {
                    (Some(&(id, known)), transform) if known == parts => self.residency.move_placement(id, transform),
                    (_, transform) => {
                        self.is_outdated = true;
                        let model = self.models.get(parts).map(|&(_, model)| model).unwrap_or_default();
                        let old = self
                            .placements
                            .insert(placement, (self.residency.place(model, Vec::new(), transform), parts));
                        old.into_iter().for_each(|(id, _)| self.residency.remove_placement(id));
                    }
                }
            }
            Line::Unplace(placement) => {
                self.placements.remove(&placement).into_iter().for_each(|(id, _)| self.residency.remove_placement(id));
            }
            Line::Surface { meter, row, ref textures } => {
                self.surfaces.insert((meter, row), textures);
                self.residency.watch_surface(MeterId(meter), row, self.entries(textures));
            }
            Line::Reading { meter, age, ref counts } => {
                let frame = (self.residency.frame_number() + 1).saturating_sub(age.max(1));
                self.residency.take_reading(MeterId(meter), Reading { frame, counts: counts.clone() });
            }
            Line::Read { other, bytes, stored } => self.read = [other, bytes, stored],
            Line::Setup(_) | Line::Fill { .. } | Line::Step(_) => {}
        }
    }

    fn entries(&self, numbers: &[Option<u32>]) -> Vec<EntryId> {
        numbers.iter().map(|number| number.and_then(|number| self.entry(number)).unwrap_or_default()).collect()
    }

    /// Gives the models that are placed, and the surfaces, the entries that their assets have now.
    fn renumber(&mut self) {
        for at in self.placements.values().map(|&(_, at)| at).collect::<std::collections::BTreeSet<_>>() {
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
                mesh: part.mesh.and_then(|number| self.entry(number)),
            });
            let parts = parts.collect();
            self.residency.set_parts(model, parts);
        }
        for (&(meter, row), textures) in &self.surfaces {
            let (meter, textures) = (MeterId(meter), self.entries(textures));
            if self.residency.meters.all[&meter].surfaces[&row].textures != textures {
                self.residency.watch_surface(meter, row, textures);
            }
        }
    }

    fn step(&mut self, step: &'a Step, time: u64) {
        self.time = self.time.max(time);
        self.residency.set_time(Duration::from_micros(self.time));
        self.take_commands();
        let (frame, fence) = std::mem::take(&mut self.last);
        let ended = self.fills.extract_if(.., |&mut (_, end, is_wanted)| end <= self.time as f64 || !is_wanted);
        let ended = ended.map(|(version, _, is_wanted)| {
            Event::Ended(version, if is_wanted { Outcome::Filled } else { Outcome::Cancelled })
        });
        for event in fence.map(Event::Completed).into_iter().chain(frame.map(Event::FrameDropped)).chain(ended) {
            self.residency.handle(event);
        }
        self.take_commands();
        if std::mem::take(&mut self.is_outdated) {
            self.renumber();
        }
        if self.ahead.0 != step.ahead {
            self.ahead.1.drain(..).for_each(|id| self.residency.forget_view(id));
            self.ahead =
                (&step.ahead, step.ahead.iter().map(|camera| self.residency.warm_view(camera.view())).collect());
        }
        self.residency.assemble();
        if let Some(views) = &step.views {
            for stated in &step.demands {
                self.entry(stated.number).into_iter().for_each(|id| self.residency.demand(id, stated.demand()));
            }
            self.residency.look(&views.iter().map(Camera::view).collect::<Vec<_>>());
        }
        self.residency.plan();
        self.take_commands();
        let fence = self.residency.take_fence();
        self.last = (step.views.as_ref().map(|_| self.residency.begin_frame()), fence);
    }

    fn take_commands(&mut self) {
        let mut commands = Vec::new();
        self.residency.take_commands(&mut commands);
        for command in commands {
            match command {
                Command::Fill(id, version, Contents::Levels { upload, .. }) if !upload.is_empty() => {
                    let asset = self.assets.get_mut(&self.numbers[id]).expect("it has an entry");
                    let (form, _) = asset.form.expect("it has an entry");
                    let bytes = form.read_for(upload.clone());
                    self.report.read_bytes += Bytes::new(bytes);
                    let ladder = self.residency.entries.get(id).and_then(|entry| entry.ladder());
                    if ladder.is_some_and(|ladder| ladder.fill.is_some_and(|fill| fill.asked.is_some())) {
                        for level in upload.clone() {
                            let own = form.read_for(upload.start..level + 1)
                                - if level > upload.start { form.read_for(upload.start..level) } else { 0 };
                            self.report.unused_bytes +=
                                Bytes::new(std::mem::replace(&mut asset.unseen[level as usize], own));
                        }
                    }
                    self.fills.push((version, self.speed.arrival(&mut self.line, self.time, bytes), true));
                }
                Command::Fill(_, version, _) => self.fills.push((version, self.time as f64, true)),
                Command::Cancel(version) => {
                    self.fills.iter_mut().filter(|it| it.0 == version).for_each(|it| it.2 = false)
                }
                Command::Report(_) => self.report.fits = false,
                _ => {}
            }
        }
    }

    fn count_frame(&mut self) {
        let [textures, geometry] = self.residency.coverage();
        self.report.frames += 1;
        self.report.coverage_mean += f64::from(textures.ratio());
        self.report.geometry_coverage_mean += f64::from(geometry.ratio());
        for (&id, ladder) in
            self.residency.streamed.iter().filter_map(|id| Some((id, self.residency.entries.get(*id)?.ladder()?)))
        {
            let asset = self.assets.get_mut(&self.numbers[id]).expect("it has an entry");
            if std::mem::replace(&mut asset.counted, self.report.frames) + 1 < self.report.frames {
                (asset.is_late, asset.wanted) = (false, None);
            }
            let (visible, top) = (ladder.want.finest_visible(), ladder.published().map(|chain| chain.top));
            let is_late = visible.is_some_and(|level| top.is_none_or(|top| level.finer_than(top)));
            self.report.missed_deadlines += u64::from(is_late && !asset.is_late);
            asset.is_late = is_late;
            visible.zip(top).into_iter().for_each(|(level, top)| asset.unseen[level.max(top).index()..].fill(0));
            let [now, before] =
                [ladder.want.finest(), asset.wanted].map(|it| it.map_or(MipLevel::COUNT, MipLevel::index));
            (now..before).for_each(|level| asset.past[level].push(Duration::from_micros(self.time)));
            asset.wanted = ladder.want.finest();
        }
    }
}
