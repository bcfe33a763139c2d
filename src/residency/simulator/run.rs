//! One seeded run: a time of disorder, then calm, in which all work must end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;

use super::content::{self, Camera, File, VERTEX_BYTES};
use super::witness::{Seen, Situation, Witness};
use crate::budget::{Budget, Domain, Ledger};
use crate::error::{Error, ErrorKind};
use crate::identity::EntryId;
use crate::residency::*;
use crate::units::{Bytes, Submission};

pub const METER: MeterId = MeterId(0);

pub struct Run {
    pub rng: Rng,
    pub ledger: Ledger,
    pub residency: Residency,
    pub witness: Witness,
    pub seen: Seen,
    pub files: Vec<File>,
    /// The file of each entry.
    pub entries: BTreeMap<EntryId, usize>,
    /// The entries that no handle names.
    pub successors: BTreeSet<EntryId>,
    pub holds: Vec<(EntryId, Interest)>,
    pub leases: Vec<Vec<EntryId>>,
    pub pins: BTreeSet<EntryId>,
    pub reserved: Vec<EntryId>,
    pub placements: Vec<PlacementId>,
    pub cameras: Vec<Camera>,
    pub warmings: Vec<WarmingId>,
    counts: Vec<(u32, u32)>,
    pub opening: Vec<EntryId>,
    /// Complete on the GPU, and not yet heard of.
    pub completions: Vec<Submission>,
    /// Each entry and its successor, and whether it had something to show.
    pub batches: Vec<Vec<(EntryId, EntryId, bool)>>,
    /// Their reload has failed, and a larger budget brings it up again.
    pub held_back: BTreeSet<EntryId>,
    pub lost: Vec<EntryId>,
    pub has_lost_a_device: bool,
    /// The driver refuses memory.
    pub is_starved: Arc<AtomicBool>,
    /// Workers and the GPU are slow and unreliable.
    disorder: bool,
    pub now: Duration,
    pub fills_started: u64,
    /// Print every command.
    pub verbose: bool,
}

pub fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}

impl Run {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (arena_size, single) = (Bytes::kib(rng.u64(4..40)), rng.u8(..3) == 0);
        let pools = Pools { units: [VERTEX_BYTES, 4], arena_size, granule: 64, single, least: Default::default() };
        let policy = Policy {
            max_opens: rng.usize(1..9),
            max_fills: rng.usize(1..9),
            detail_window: Bytes::kib(rng.u64(1..600)),
            lead: rng.u8(..4) > 0,
            eviction: EvictionPolicy::ALL[rng.usize(..3)],
            headroom: Bytes::kib(if rng.u8(..4) == 0 { rng.u64(..60) } else { 0 }),
            last_generation: if rng.bool() { 5 } else { u32::MAX },
            max_queued: if rng.u8(..4) == 0 { rng.usize(1..4) } else { usize::MAX },
            cache: [Cache::Off, Cache::Manual, Cache::LeastRecent(Bytes::kib(rng.u64(..100))), Cache::default()]
                [rng.usize(..4)],
            small_world: if rng.clone().u8(..4) == 0 { 0 } else { usize::MAX },
            ..Policy::new(pools)
        };
        let ledger = Ledger::new(Budget::device(Bytes::ZERO));
        let mut run = Self {
            residency: Residency::new(ledger.clone(), policy),
            files: content::files(&mut rng),
            cameras: (0..rng.usize(1..3)).map(|_| Camera::new(&mut rng)).collect(),
            rng,
            ledger,
            witness: Witness::default(),
            seen: Seen::default(),
            entries: BTreeMap::new(),
            successors: BTreeSet::new(),
            holds: Vec::new(),
            leases: Vec::new(),
            pins: BTreeSet::new(),
            reserved: Vec::new(),
            placements: Vec::new(),
            warmings: Vec::new(),
            counts: Vec::new(),
            opening: Vec::new(),
            completions: Vec::new(),
            batches: Vec::new(),
            held_back: BTreeSet::new(),
            lost: Vec::new(),
            has_lost_a_device: false,
            is_starved: Arc::default(),
            disorder: true,
            now: Duration::ZERO,
            fills_started: 0,
            verbose: false,
        };
        let is_starved = run.is_starved.clone();
        run.residency.set_arena_gate(move |_| !is_starved.load(Ordering::Relaxed));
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
            self.residency.close();
            self.execute();
        }
        self.disorder = false;
        self.is_starved.store(false, Ordering::Relaxed);
        if !self.residency.closed {
            self.take_device();
        }
        while !self.reserved.is_empty() {
            self.end_reservation();
        }
        self.cameras.iter_mut().for_each(|camera| camera.velocity *= 0.0);
        if !self.residency.closed {
            self.calm();
        }
        self.let_go();
        self.settle();
        assert_eq!((self.ledger.usage().total(), self.witness.used()), (Bytes::ZERO, [0; 3]), "something leaked");
        assert!(self.entries.is_empty() && self.residency.kinds().iter().all(|it| *it == Default::default()));
        std::mem::take(&mut self.seen)
    }

    fn calm(&mut self) {
        self.settle();
        let steps = (0..200).take_while(|_| {
            self.now += Duration::from_secs(200);
            self.step();
            self.residency.exhaustion.cap.is_some()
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
            .entries
            .iter()
            .filter(|(_, entry)| entry.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::OverBudget));
        refused.map(|(id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.residency.retry(id, true));
        self.execute();
        self.settle();
        for coverage in self.residency.coverage() {
            assert!(coverage.share(Shortfall::Failed) + coverage.ratio() > 0.9999, "{coverage}");
        }
        for pool in Pool::BOTH.into_iter().filter(|_| !self.residency.policy.pools.single) {
            let (size, used) =
                (self.residency.arenas.size(pool).get(), self.residency.arenas.staying[pool as usize].get());
            assert!(size - used <= (size / 8).max(16 * 64), "{used} bytes are left in arenas of {size}");
        }
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    /// The workers and the GPU get on, and then a frame begins.
    fn step(&mut self) {
        self.now += Duration::from_millis(self.rng.u64(..40));
        self.residency.set_time(self.now);
        self.drop_frames();
        self.run_gpu();
        self.run_opens();
        self.run_fills();
        self.residency.assemble();
        self.execute();

        self.cameras.iter_mut().for_each(|camera| camera.eye += camera.velocity);
        let cut = self.disorder && self.one_in(20);
        self.give_feedback();
        let view = |camera: &Camera| View { meter: camera.is_metered.then_some(METER), ..camera.view().cut(cut) };
        self.residency.look(&self.cameras.iter().map(view).collect::<Vec<_>>());
        self.residency.plan();
        self.execute();
        self.compare_surveys();
        if !self.residency.has_device() {
            self.witness.forget_device();
            self.residency.forget_device();
            self.execute();
        } else if let Some(fence) = self.residency.take_fence() {
            self.witness.fence(fence);
        }
        self.witness.frames.push((self.residency.begin_frame(), self.witness.published.values().copied().collect()));
        self.check();
    }

    /// A reading of any recent frame, with anything in it. In calm it is always the last one again.
    fn give_feedback(&mut self) {
        let frame = self.residency.frame_number().saturating_sub(if self.disorder { self.rng.u64(..12) } else { 0 });
        if self.disorder {
            let places = (0..12 * BINS as u32).filter(|_| self.rng.u8(..24) == 0);
            self.counts = places.collect::<Vec<_>>().into_iter().map(|place| (place, self.rng.u32(1..9999))).collect();
        }
        if !self.is_late(2) {
            self.residency.take_reading(METER, Reading { frame, counts: self.counts.clone() });
        }
        self.seen.note(Situation::Feedback, self.residency.survey.sightings.iter().any(|it| it.subject.is_none()));
    }

    /// Leaving out what is far changes no demand above the tails, and hides no fallback.
    fn compare_surveys(&mut self) {
        let residency = &mut self.residency;
        if residency.policy.small_world == 0 {
            let [rough, close] = [false, true].map(|closely| {
                residency.survey(closely);
                residency.survey.measured = None;
                let ladders = residency.entries.iter().filter_map(|(_, entry)| entry.ladder());
                let wants = ladders.flat_map(|it| {
                    [it.want.finest_visible(), it.want.finest()]
                        .map(|level| level.filter(|&level| level < it.shape.tail))
                });
                (
                    wants.collect::<Vec<_>>(),
                    residency.coverage().map(|it| (it.has_fallbacks(), it.shortfall().is_some())),
                )
            });
            assert_eq!(rough, close);
        }
    }

    fn is_late(&mut self, odds: u32) -> bool {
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
            self.residency.handle(Event::Completed(fence));
            self.execute();
        }
    }

    fn run_opens(&mut self) {
        for id in std::mem::take(&mut self.opening) {
            if self.is_late(2) {
                self.opening.push(id);
                continue;
            }
            let lacks_memory = self.disorder && self.one_in(12);
            let surprise = self.disorder.then(|| self.surprise(id)).flatten();
            let result = match self.entries.get(&id).map(|&file| &self.files[file]) {
                Some(_) if surprise.is_some() => surprise.expect("there is one"),
                Some(_) if lacks_memory => Err(Error::over_budget("it lacks host memory", Bytes::ZERO)),
                Some(_) if self.residency.closed => Ok(Shape::Plain),
                Some(File::Leaf(shape)) => Ok(shape.clone()),
                Some(File::Missing) => Err(Error::new(ErrorKind::NotFound, "no such file")),
                Some(File::Model(children)) => self.open_model(id, children.clone()),
                // The answer for an entry that is gone, whose slot may be another's by now.
                None => Ok(Shape::Plain),
            };
            self.residency.handle(Event::Opened(id, result));
            self.execute();
        }
    }

    fn open_model(&mut self, id: EntryId, children: Vec<(usize, Need)>) -> Result<Shape, Error> {
        for (file, need) in children {
            let child = self.request(file, Origin::Dependency(id));
            self.maybe_reload_part(child, id);
            if let Err(path) = self.residency.depend(id, child, need) {
                self.seen.note(Situation::Cycle, true);
                let is_edge = |pair: &[EntryId]| self.residency.graph.need(pair[0], pair[1]).is_some();
                assert!(path[0] == child && path.last() == Some(&id) && path.windows(2).all(is_edge), "no cycle");
                if need == Need::Required {
                    return Err(Error::new(ErrorKind::Cycle, "it requires itself"));
                }
            }
        }
        Ok(Shape::Plain)
    }

    fn run_fills(&mut self) {
        let mut running: Vec<_> =
            self.witness.allocations.iter().filter(|(_, a)| a.job_running).map(|(&v, _)| v).collect();
        self.rng.shuffle(&mut running);
        for version in running {
            let starves = self.is_starved.load(Ordering::Relaxed) && self.one_in(2);
            let (late, fails) = (self.is_late(3), starves || (self.disorder && self.one_in(16)));
            let allocation = self.witness.allocations.get_mut(&version).expect("its job is running");
            let (cancelled, contents) = (allocation.cancelled, allocation.contents.clone());
            (allocation.job_running, allocation.complete) = (late, !late && !fails && !cancelled);
            let source = match contents {
                Some(Contents::Levels { copy_from, .. }) if allocation.complete => copy_from,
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
                () => Event::Ended(version, Outcome::Filled),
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
            assert!(self.residency.key(gone).is_none(), "promise 5: a stale handle reached an asset");
        }
        for (&id, &file) in &self.entries {
            assert!(
                self.residency.key(id).is_some_and(|key| key.as_str().parse() == Ok(file)),
                "promise 5: a handle names another asset"
            );
        }
        if self.residency.policy.pools.single {
            self.witness.check_meshes_share_their_arenas();
        }
        self.check_books();
        assert!(self.residency.coverage().iter().all(|it| (0.0..=1.0).contains(&it.ratio())));
    }

    /// Steps until nothing is left to do, and checks that it stays so.
    fn settle(&mut self) {
        // Velocity takes a few frames to be seen as zero.
        let mut promised = None;
        let steps = (0..400).take_while(|&step| {
            self.step();
            let mut picture = (self.witness.published.clone(), self.fills_started);
            picture.0.retain(|&id, _| self.residency.entries[id].users > 0);
            assert!(promised.as_ref().is_none_or(|it| *it == picture), "it changed after it was called settled");
            promised = (step >= 8 && self.residency.is_settled()).then_some(picture);
            step < 8
                || !self.residency.is_idle()
                || self.residency.awaits_feedback()
                || self.residency.retirement.waits_for_frames()
        });
        assert!(steps.count() < 400, "promise 7: the work does not end");
        assert!(
            self.residency.closed || self.witness.is_within_limits(),
            "promise 1: a lowered limit is never reached"
        );
        for &(id, _) in &self.holds {
            assert_ne!(
                self.residency.state(id),
                Some(State::Loading),
                "promise 7: a request neither completes nor fails"
            );
        }
        let idle_on_device =
            self.residency.stock.idle.device() > Bytes::ZERO && self.residency.policy.cache != Cache::Manual;
        assert!(
            !idle_on_device || self.residency.solver.left_out == Bytes::ZERO || self.residency.closed,
            "an idle asset keeps detail out"
        );
        let fills = self.fills_started;
        for _ in 0..3 {
            self.residency.changed = true;
            self.step();
        }
        assert_eq!(fills, self.fills_started, "a still camera moves bytes");
    }

    /// With the largest budget that any refusal names, asking again for the same things gives no refusal.
    fn follow_advice(&mut self) {
        let budget = self.ledger.budget();
        let one_limit = budget == Budget::device(budget.device_limit());
        // Where the meshes are more than the device's largest buffer, which of them get into it depends on their order.
        let pools = self.residency.policy.pools;
        let meshes =
            self.residency.entries.iter().filter_map(|(_, entry)| Some(entry.mesh()?.shape.0[0])).sum::<Bytes>();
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
        let errors = self.residency.errors().filter(|(id, _)| !self.held_back.contains(id)).map(|(_, error)| error);
        errors.filter(|error| error.kind() == ErrorKind::OverBudget && error.sufficient_limit() > Some(Bytes::ZERO))
    }
}
