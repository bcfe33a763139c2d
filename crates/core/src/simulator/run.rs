//! One seeded run: a time of disorder, then calm, in which all work must end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;

use super::content::{self, Camera, File, VERTEX_BYTES};
use super::mutations::Mutation;
use super::witness::{Seen, Situation, Witness};
use crate::budget::{Budget, Charge, Domain, Ledger, Rounding};
use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::units::{Bytes, Submission};
use crate::*;

pub const FEEDBACK: FeedbackId = FeedbackId(0);

pub type Opened = Result<Option<Box<dyn Storage>>, Error>;

pub struct Run {
    pub mutation: Option<Mutation>,
    pub rng: Rng,
    pub ledger: Ledger,
    pub residency: Residency,
    pub witness: Witness,
    pub seen: Seen,
    pub files: Vec<File>,
    /// The file of each entry.
    pub entries: BTreeMap<EntryId, usize>,
    /// The entries that no handle names.
    pub revisions: BTreeSet<EntryId>,
    pub holds: Vec<(EntryId, Interest)>,
    pub leases: Vec<Vec<EntryId>>,
    pub pins: BTreeSet<EntryId>,
    pub reserved: Vec<EntryId>,
    pub placements: Vec<PlacementId>,
    pub cameras: Vec<Camera>,
    pub prefetches: Vec<PrefetchId>,
    /// It is stated in every frame.
    pub window: Option<(EntryId, ImageWindow)>,
    counts: Vec<(u32, u32)>,
    pub opening: Vec<EntryId>,
    pub survey: Option<Box<crate::Survey>>,
    /// The arenas that the driver is still making.
    pub ordered: Vec<ArenaId>,
    pub being_freed: Vec<Option<Charge>>,
    /// Complete on the GPU, and not yet heard of.
    pub completions: Vec<Submission>,
    /// Each entry and its revision, and whether it had something to show.
    pub batches: Vec<Vec<(EntryId, EntryId, bool)>>,
    /// Their reload has failed, and a larger budget brings it up again.
    pub held_back: BTreeSet<EntryId>,
    pub lost: Vec<EntryId>,
    pub has_lost_a_device: bool,
    /// The driver refuses memory.
    pub is_starved: bool,
    /// Workers and the GPU are slow and unreliable.
    disorder: bool,
    pub now: Duration,
    pub uploads_started: u64,
    /// Print every command.
    pub verbose: bool,
}

pub fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}

impl Run {
    pub fn new(seed: u64, mutation: Option<Mutation>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let arena_size = Bytes::kib(rng.u64(4..40));
        let single = rng.u8(..3) == 0;
        let rounding = Rounding { extra: 4, granule: 64 };
        let pools = Pools { units: [VERTEX_BYTES, 4], arena_size, rounding, single, least: Default::default() };
        let policy = Policy {
            max_opens: rng.usize(1..9),
            max_uploads: rng.usize(1..9),
            detail_window: Bytes::kib(rng.u64(1..600)),
            lead: rng.u8(..4) > 0,
            eviction: EvictionPolicy::ALL[rng.usize(..3)],
            headroom: Bytes::kib(if rng.u8(..4) == 0 { rng.u64(..60) } else { 0 }),
            work_per_step: rng.usize(1..9),
            last_generation: if rng.bool() { 5 } else { u32::MAX },
            max_queued: if rng.u8(..4) == 0 { rng.usize(1..4) } else { usize::MAX },
            cache: [Cache::Off, Cache::Manual, Cache::LeastRecent(Bytes::kib(rng.u64(..100))), Cache::default()]
                [rng.usize(..4)],
            small_world: if rng.clone().u8(..4) == 0 { 0 } else { usize::MAX },
            surveys: Some(crate::SurveyPolicy { rays: 24, ..Default::default() }),
            ..Policy::new(pools)
        };
        let ledger = Ledger::new(Budget::device(Bytes::ZERO));
        let mut run = Self {
            mutation,
            residency: Residency::new(ledger.clone(), policy),
            files: content::files(&mut rng),
            cameras: (0..rng.usize(1..3)).map(|_| Camera::new(&mut rng)).collect(),
            rng,
            ledger,
            witness: Witness::default(),
            seen: Seen::default(),
            entries: BTreeMap::new(),
            revisions: BTreeSet::new(),
            holds: Vec::new(),
            leases: Vec::new(),
            pins: BTreeSet::new(),
            reserved: Vec::new(),
            placements: Vec::new(),
            prefetches: Vec::new(),
            window: None,
            counts: Vec::new(),
            opening: Vec::new(),
            survey: None,
            ordered: Vec::new(),
            being_freed: Vec::new(),
            completions: Vec::new(),
            batches: Vec::new(),
            held_back: BTreeSet::new(),
            lost: Vec::new(),
            has_lost_a_device: false,
            is_starved: false,
            disorder: true,
            now: Duration::ZERO,
            uploads_started: 0,
            verbose: false,
        };
        run.change_budget();
        run
    }

    pub fn play(mut self) -> Seen {
        for _ in 0..self.rng.usize(20..160) {
            for _ in 0..self.rng.usize(..3) {
                self.act();
            }
            self.step();
        }
        if self.one_in(10) {
            self.pins.clear();
            self.residency.apply(Action::Close);
            self.execute();
        }
        self.disorder = false;
        self.is_starved = false;
        if !self.residency.registry.is_closed() {
            self.take_device();
        }
        while !self.reserved.is_empty() {
            self.end_reservation();
        }
        for camera in self.cameras.iter_mut() {
            camera.velocity *= 0.0;
        }
        if !self.residency.registry.is_closed() {
            self.calm();
        }
        self.let_go();
        self.settle();
        assert_eq!((self.ledger.usage().total(), self.witness.used()), (Bytes::ZERO, [0; 3]), "something leaked");
        assert!(
            self.entries.is_empty() && self.residency.registry().kinds().iter().all(|it| *it == Default::default())
        );
        std::mem::take(&mut self.seen)
    }

    fn calm(&mut self) {
        self.settle();
        let steps = (0..200).take_while(|_| {
            self.now += Duration::from_secs(200);
            self.step();
            self.ledger.budget() != self.residency.inspect().budget()
        });
        assert!(steps.count() < 200, "the limit is never raised again");
        self.settle();
        self.follow_advice();

        self.set_budget(Budget::device(Bytes::gib(1))).expect("that is ample");
        self.settle();
        for id in std::mem::take(&mut self.held_back) {
            self.reload_together([id].into());
        }
        self.settle();
        // Those that lacked host memory.
        let refused = self
            .residency
            .registry
            .iter()
            .filter(|(_, entry)| entry.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::OverBudget));
        for entry in refused.map(|(id, _)| id).collect::<Vec<_>>() {
            self.residency.apply(Action::Retry { entry, reopen: true });
        }
        self.execute();
        self.settle();
        // The largest pool is small here.
        let is_pool_full = self.residency.wanted.tiles.entries().any(|id| {
            let visible = self.residency.wanted.tiles.get(id).into_iter().flatten().filter(|(_, it)| it.visible > 0.0);
            visible.count() > 24
        });
        for coverage in self.residency.inspect().coverage() {
            let excused = if is_pool_full { coverage.share(Shortfall::Budget) } else { 0.0 };
            assert!(coverage.share(Shortfall::Failed) + excused + coverage.ratio() > 0.9999, "{coverage}");
        }
        for pool in Pool::BOTH.into_iter().filter(|_| !self.residency.policy.pools.single) {
            let size = self.residency.storages.memory.arenas.size(pool).get();
            let used = self.residency.storages.memory.arenas.staying()[pool as usize].get();
            assert!(size - used <= (size / 8).max(16 * 64), "{used} bytes are left in arenas of {size}");
        }
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    /// The workers and the GPU get on, and then a frame begins.
    fn step(&mut self) {
        self.now += Duration::from_millis(self.rng.u64(..40));
        self.residency.handle(Event::Time(self.now));
        self.drop_frames();
        self.run_driver();
        self.run_gpu();
        self.run_opens();
        self.run_uploads();
        self.run_survey();
        self.residency.apply(Action::Commit);
        self.execute();

        for camera in self.cameras.iter_mut() {
            camera.eye += camera.velocity;
        }
        let cut = self.disorder && self.one_in(20);
        self.give_feedback();
        let view =
            |camera: &Camera| View { feedback: camera.has_feedback.then_some(FEEDBACK), ..camera.view().cut(cut) };
        if let Some((id, window)) = self.window {
            self.residency.apply(Action::DemandWindow(id, window));
        }
        self.residency.look(&self.cameras.iter().map(view).collect::<Vec<_>>());
        self.residency.plan();
        while self.execute() {
            self.residency.plan();
        }
        self.compare_passes();
        if !self.residency.inspect().has_device() {
            self.witness.forget_device();
            self.residency.apply(Action::ForgetDevice);
            self.execute();
        } else if let Some(fence) = self.residency.take_fence() {
            self.witness.fence(fence);
        }
        let seen = self.witness.visible();
        self.witness.frames.push((self.residency.begin_frame(), seen));
        self.check();
    }

    fn run_driver(&mut self) {
        if !self.is_late(2) {
            self.finish_freeing();
        }
        if !self.is_late(2) {
            let has_delivered = self.deliver_arenas();
            self.seen.note(Situation::LateArena, has_delivered);
            self.execute();
        }
    }

    fn run_survey(&mut self) {
        if let Some(mut survey) = self.survey.take() {
            if self.is_late(2) {
                self.survey = Some(survey);
                return;
            }
            while survey.advance() {}
            self.residency.handle(Event::Surveyed(survey));
            self.seen.note(Situation::Survey, self.residency.inspect().depths().rays > 0);
        }
    }

    /// A reading of any recent frame, with anything in it. In calm it is always the last one again.
    fn give_feedback(&mut self) {
        let frame =
            self.residency.inspect().frame_number().saturating_sub(if self.disorder { self.rng.u64(..12) } else { 0 });
        if self.disorder {
            let places = (0..12 * BINS as u32).filter(|_| self.rng.u8(..24) == 0);
            self.counts = places.collect::<Vec<_>>().into_iter().map(|place| (place, self.rng.u32(1..9999))).collect();
        }
        if !self.is_late(2) {
            self.residency.handle(Event::Counted(FEEDBACK, Reading { frame, counts: self.counts.clone() }));
        }
        self.seen.note(Situation::Feedback, self.residency.wanted.surfaces.iter().any(|it| it.subject.is_none()));
    }

    /// Leaving out what is far changes no demand above the tails, and hides no fallback.
    fn compare_passes(&self) {
        let inspect = self.residency.inspect();
        if self.residency.scene.is_stale() {
            return;
        }
        let [rough, close] = [&self.residency.wanted, inspect.wanted_closely()].map(|wanted| {
            let mut levels = Vec::new();
            for &id in self.entries.keys().filter(|id| !self.revisions.contains(id)) {
                let Some(storage) = self.residency.storages.streamed(id) else { continue };
                let want = wanted.get(id);
                levels
                    .push([want.finest_visible(), want.finest()].map(|it| it.filter(|&it| it < storage.scale().tail)));
            }
            let coverage = inspect.measure(wanted, crate::demand::Audience::Frame, None);
            (levels, coverage.map(|it| (it.has_fallbacks(), it.shortfall().is_some())))
        });
        assert_eq!(rough, close);
    }

    pub fn is_late(&mut self, odds: u32) -> bool {
        self.disorder && !self.one_in(odds)
    }

    fn drop_frames(&mut self) {
        for (frame, seen) in std::mem::take(&mut self.witness.frames) {
            if self.disorder && self.one_in(3) {
                self.witness.frames.push((frame, seen));
            } else {
                self.witness.submit(seen);
                self.residency.handle(Event::FrameDropped(frame));
            }
        }
    }

    fn run_gpu(&mut self) {
        let count = if self.disorder { self.rng.usize(..6) } else { usize::MAX };
        self.completions.extend(self.witness.advance(count));
        while !(self.disorder && self.one_in(4))
            && let Some(fence) = take_any(&mut self.rng, &mut self.completions)
        {
            self.residency.handle(Event::Polled(Some(self.mutate_fence(fence))));
            self.execute();
        }
        self.residency.handle(Event::Polled(None));
        self.execute();
    }

    fn run_opens(&mut self) {
        for id in std::mem::take(&mut self.opening) {
            if self.is_late(2) {
                self.opening.push(id);
                if self.one_in(4) {
                    self.residency.handle(Event::Decoding(id));
                }
                continue;
            }
            let lacks_memory = self.disorder && self.one_in(12);
            let surprise = self.disorder.then(|| self.surprise(id)).flatten();
            let result = match self.entries.get(&id).map(|&file| &self.files[file]) {
                Some(_) if surprise.is_some() => surprise.expect("there is one"),
                Some(_) if lacks_memory => Err(Error::over_budget("it lacks host memory", Bytes::ZERO)),
                Some(_) if self.residency.registry.is_closed() => Ok(None),
                Some(File::Leaf(shape)) => Ok(Some(shape.clone().storage())),
                Some(File::Missing) => Err(Error::new(ErrorKind::NotFound, "no such file")),
                Some(File::Model(children)) => self.open_model(id, children.clone()),
                // The answer for an entry that is gone, whose slot may be another's by now.
                None => Ok(None),
            };
            self.residency.handle(Event::Opened(id, result));
            self.execute();
        }
    }

    fn open_model(&mut self, id: EntryId, children: Vec<(usize, Need)>) -> Opened {
        for (file, need) in children {
            let child = self.request(file, Origin::Dependency(id));
            self.maybe_reload_part(child, id);
            if let Some(path) = self.residency.registry().cycle(id, child) {
                self.seen.note(Situation::Cycle, true);
                let is_edge = |pair: &[EntryId]| self.residency.registry().need(pair[0], pair[1]).is_some();
                assert!(path[0] == child && path.last() == Some(&id) && path.windows(2).all(is_edge), "no cycle");
                if need == Need::Required {
                    return Err(Error::new(ErrorKind::Cycle, "it requires itself"));
                }
            } else {
                self.residency.apply(Action::Depend { parent: id, child, need });
            }
        }
        Ok(None)
    }

    fn run_uploads(&mut self) {
        let mut running: Vec<_> =
            self.witness.allocations.iter().filter(|(_, a)| a.job_running).map(|(&v, _)| v).collect();
        self.rng.shuffle(&mut running);
        for version in running {
            let starves = self.is_starved && self.one_in(2);
            let late = self.is_late(3);
            let fails = starves || (self.disorder && self.one_in(16));
            let allocation = self.witness.allocations.get_mut(&version).expect("its job is running");
            let cancelled = allocation.cancelled;
            let contents = allocation.contents.clone();
            allocation.job_running = late;
            allocation.complete = !late && !fails && !cancelled;
            let source = match contents {
                Some(Contents::Levels { copy_from, .. }) if allocation.complete => copy_from,
                Some(Contents::Tile { pool, .. }) => Some(pool),
                _ => None,
            };
            self.witness.submit(source.into_iter().chain([version]).collect());
            self.seen.note(Situation::Failure, fails && !late);
            let error = if starves {
                Error::new(ErrorKind::OutOfMemory, "the driver refuses")
            } else if self.one_in(3) {
                Error::over_budget("it lacks host memory", Bytes::ZERO)
            } else {
                Error::invalid("it is damaged")
            };
            self.residency.handle(match () {
                () if late => Event::Progressed(version, Progress::Uploading),
                () if fails => Event::Ended(version, Outcome::Failed(error)),
                () if cancelled => Event::Ended(version, Outcome::Cancelled),
                () => Event::Ended(version, Outcome::Uploaded),
            });
            self.execute();
        }
    }

    fn check(&mut self) {
        let usage = self.ledger.usage();
        let charged =
            [usage.domain(Domain::Textures), usage.domain(Domain::Geometry), usage.device()].map(|a| a.total().get());
        assert_eq!(charged, self.witness.used(), "promise 1: the ledger is not what is in memory");
        if let Some(&gone) = self.rng.choice(&self.witness.removed) {
            self.seen.note(Situation::StaleLookup, true);
            assert!(!self.residency.registry().contains(gone), "promise 5: a stale handle reached an asset");
        }
        for (&id, &file) in &self.entries {
            assert!(
                self.residency.registry().get(id).is_some_and(|it| it.key.as_str().parse() == Ok(file)),
                "promise 5: a handle names another asset"
            );
        }
        if self.residency.policy.pools.single {
            self.witness.check_meshes_share_their_arenas();
        }
        self.check_registry();
        assert!(self.residency.inspect().coverage().iter().all(|it| (0.0..=1.0).contains(&it.ratio())));
    }

    fn check_registry(&self) {
        let registry = self.residency.registry();
        registry.check_counts(|id| {
            let callers = self.holds.iter().map(|(id, _)| id).chain(self.leases.iter().flatten());
            callers.chain(&self.pins).chain(&self.reserved).filter(|&&held| held == id).count()
        });
        for (id, entry) in registry.iter().filter(|(_, entry)| entry.is_published() && !self.has_lost_a_device) {
            let is_met =
                |&child: &EntryId| registry.need(id, child) < Some(Need::Required) || registry[child].is_published();
            assert!(entry.dependencies.iter().all(is_met), "an asset appeared without one that it requires");
        }
        if let Cache::LeastRecent(limit) = self.residency.policy.cache {
            assert!(
                registry.idle_memory().total() <= limit || self.residency.inspect().has_news(),
                "the cache is over its size"
            );
        }
        let decoding = registry.iter().filter(|(_, entry)| entry.is_decoding).count();
        assert!(registry.opening() - decoding <= self.residency.policy.max_opens);
    }

    /// Steps until nothing is left to do, and checks that it stays so.
    fn settle(&mut self) {
        // Velocity takes a few frames to be seen as zero.
        let mut promised = None;
        let steps = (0..400).take_while(|&step| {
            self.step();
            let mut picture = (self.witness.published.clone(), self.uploads_started);
            picture.0.retain(|&id, _| self.residency.registry[id].is_used());
            assert!(promised.as_ref().is_none_or(|it| *it == picture), "it changed after it was called settled");
            promised = (step >= 8 && self.residency.inspect().is_settled()).then_some(picture);
            step < 8
                || !self.residency.inspect().is_idle()
                || self.residency.scene.feedbacks().awaits_reading()
                || self.residency.storages.memory.lifetimes.waits_for_frames()
        });
        assert!(steps.count() < 400, "promise 7: the work does not end");
        assert!(
            self.residency.registry.is_closed() || self.witness.is_within_limits(),
            "promise 1: a lowered limit is never reached"
        );
        for &(id, _) in &self.holds {
            assert_ne!(
                self.residency.registry().state(id),
                Some(State::Loading),
                "promise 7: a request neither completes nor fails"
            );
        }
        let idle_on_device = self.residency.registry().idle_memory().device > Bytes::ZERO
            && self.residency.policy.cache != Cache::Manual;
        assert!(
            !idle_on_device
                || self.residency.streaming.left_out() == Bytes::ZERO
                || self.residency.registry.is_closed(),
            "an idle asset keeps detail out"
        );
        let fills = self.uploads_started;
        for _ in 0..3 {
            self.residency.registry.announce();
            self.step();
        }
        assert_eq!(fills, self.uploads_started, "a still camera moves bytes");
    }

    /// With the largest budget that any refusal names, asking again for the same things gives no refusal.
    fn follow_advice(&mut self) {
        let budget = self.ledger.budget();
        let one_limit = budget == Budget::device(budget.device_limit());
        // Where the meshes are more than the device's largest buffer, which of them get into it depends on their order.
        let pools = self.residency.policy.pools;
        let meshes =
            self.entries.keys().filter_map(|&id| self.residency.storages.get_as::<crate::storage::MeshStorage>(id));
        let meshes = meshes.map(|mesh| mesh.shape().0[0]).sum::<Bytes>();
        let overflows = pools.single && meshes > pools.arena_size;
        if self.refusals().next().is_none() || !one_limit || overflows {
            return;
        }
        self.seen.note(Situation::Refusal, true);
        self.set_budget(budget).expect("it is the same budget");
        self.settle();
        let Some(advice) = self.refusals().filter_map(Error::sufficient_limit).max() else { return };
        self.set_budget(Budget::device(advice)).expect("the advice holds what is there");
        self.settle();
        let refusal = self.refusals().next();
        assert!(refusal.is_none(), "promise 7: {advice} was advised, and is refused: {refusal:?}");
    }

    /// Those for lack of GPU memory.
    fn refusals(&self) -> impl Iterator<Item = &Error> {
        let errors =
            self.residency.registry().errors().filter(|(id, _)| !self.held_back.contains(id)).map(|(_, error)| error);
        errors.filter(|error| error.kind() == ErrorKind::OverBudget && error.sufficient_limit() > Some(Bytes::ZERO))
    }
}
