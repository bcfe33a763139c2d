//! One seeded run: a time of disorder, then calm, in which all work must end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;

use super::content::{self, Camera, File, VERTEX_BYTES};
use super::witness::{Seen, Situation, Witness};
use crate::budget::{Budget, Domain, Ledger};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::residency::*;
use crate::units::{Bytes, MipLevel, Submission};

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
    placements: Vec<PlacementId>,
    cameras: Vec<Camera>,
    pub opening: Vec<EntryId>,
    /// Complete on the GPU, and not yet heard of.
    completions: Vec<Submission>,
    /// Workers and the GPU are slow and unreliable.
    disorder: bool,
    pub now: Duration,
    pub fills_started: u64,
    /// Print every command.
    pub verbose: bool,
}

fn key(file: usize) -> Key {
    Key::file(&file.to_string())
}

fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}

impl Run {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (arena_size, single) = (Bytes::kib(rng.u64(4..40)), rng.u8(..3) == 0);
        let pools = Pools { units: [VERTEX_BYTES, 4], arena_size, granule: 64, single };
        let policy = Policy {
            max_opens: rng.usize(1..9),
            max_fills: rng.usize(1..9),
            detail_window: Bytes::kib(rng.u64(1..600)),
            lead: rng.u8(..4) > 0,
            headroom: Bytes::kib(if rng.u8(..4) == 0 { rng.u64(..60) } else { 0 }),
            last_generation: if rng.bool() { 5 } else { u32::MAX },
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
            placements: Vec::new(),
            opening: Vec::new(),
            completions: Vec::new(),
            disorder: true,
            now: Duration::ZERO,
            fills_started: 0,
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
        self.disorder = false;
        self.cameras.iter_mut().for_each(|camera| camera.velocity *= 0.0);
        self.settle();
        self.follow_advice();

        self.set_budget(Budget::device(Bytes::gib(1))).expect("that is ample");
        self.settle();
        let coverage = self.residency.coverage();
        assert!(
            coverage.shortfall().is_none() || coverage.share(Shortfall::Failed) + coverage.ratio() > 0.9999,
            "{coverage}"
        );

        std::mem::take(&mut self.holds).into_iter().for_each(|(id, interest)| self.residency.release(id, interest));
        self.settle();
        assert_eq!((self.ledger.usage().total(), self.witness.used()), (Bytes::ZERO, [0; 3]), "something leaked");
        self.seen
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    /// Something that a user does.
    fn act(&mut self) {
        match self.rng.u8(..23) {
            0..=4 => {
                let file = self.rng.usize(..self.files.len());
                let id = self.request(file, None);
                let interest = if self.one_in(5) { Interest::Whole } else { Interest::Streamed };
                self.residency.hold(id, interest);
                self.holds.push((id, interest));
                if matches!(self.files[file], File::Model(_)) {
                    self.placements.push(self.residency.place(id, Vec::new(), content::transform(&mut self.rng)));
                }
            }
            5..=7 => take_any(&mut self.rng, &mut self.holds)
                .into_iter()
                .for_each(|(id, how)| self.residency.release(id, how)),
            8 => take_any(&mut self.rng, &mut self.placements)
                .into_iter()
                .for_each(|id| self.residency.remove_placement(id)),
            9 => {
                if let Some(&id) = self.rng.choice(&self.placements) {
                    self.residency.move_placement(id, content::transform(&mut self.rng));
                }
            }
            10 | 11 => self.change_budget(),
            20 | 21 => self.revise(),
            22 => self.make_at_once(),
            12 | 13 => self.cameras[0] = Camera::new(&mut self.rng),
            _ => {
                if let Some(&id) = self.rng.choice(self.entries.keys()).filter(|id| !self.successors.contains(id)) {
                    self.residency.demand(id, Demand::level(MipLevel::new(self.rng.u32(..5))));
                }
            }
        }
        self.execute();
    }

    fn revise(&mut self) {
        let Some((&id, &file)) = self.rng.choice(&self.entries).filter(|(id, _)| !self.successors.contains(id)) else {
            return;
        };
        if matches!(self.files[file], File::Leaf(Shape::Texture(_) | Shape::Mesh(_)) | File::Missing) {
            let successor = self.residency.revise(id);
            self.execute();
            self.entries.insert(successor, file);
            self.successors.insert(successor);
        }
    }

    fn make_at_once(&mut self) {
        let file = self.rng.usize(..self.files.len());
        let (File::Leaf(shape), None) = (&self.files[file], self.entry_of(file)) else { return };
        let (shape, id) = (shape.clone(), self.request(file, None));
        self.residency.hold(id, Interest::Streamed);
        self.holds.push((id, Interest::Streamed));
        self.residency.start_open(id);
        self.residency.handle(Event::Opened(id, Ok(shape)));
        let Some((version, contents)) = self.residency.admit_now(id) else { return };
        self.seen.note(Situation::MadeAtOnce, true);
        self.execute();
        self.fill(id, version, contents);
        let allocation = self.witness.allocations.get_mut(&version).expect("it was just added");
        (allocation.job_running, allocation.complete) = (false, true);
        self.witness.show_to_live_frames(version);
        self.residency.show_to_live_frames(version);
        self.residency.handle(Event::Ended(version, Outcome::Filled));
    }

    fn entry_of(&self, file: usize) -> Option<EntryId> {
        self.entries.iter().find(|&(id, &known)| known == file && !self.successors.contains(id)).map(|(&id, _)| id)
    }

    fn request(&mut self, file: usize, parent: Option<EntryId>) -> EntryId {
        self.entry_of(file).unwrap_or_else(|| {
            let id = self.residency.create(key(file), parent);
            assert!(!self.witness.removed.contains(&id), "promise 5: a handle was given out twice");
            self.entries.insert(id, file);
            id
        })
    }

    fn change_budget(&mut self) {
        let size = |rng: &mut Rng| Bytes::new(rng.u64(1024..2048) << rng.u32(1..11));
        let mut budget = Budget::device(size(&mut self.rng));
        if self.one_in(6) {
            budget =
                budget.with(if self.rng.bool() { Domain::Textures } else { Domain::Geometry }, size(&mut self.rng));
        }
        if let Err(error) = self.set_budget(budget) {
            assert!(error.sufficient_limit().is_some(), "{error}");
        }
    }

    fn set_budget(&mut self, budget: Budget) -> Result<(), Error> {
        self.residency.set_budget(budget)?;
        self.witness.set_limits(
            [budget.limit(Domain::Textures), budget.limit(Domain::Geometry), budget.device_limit()].map(Bytes::get),
        );
        self.seen.note(Situation::LoweredLimit, !self.witness.is_within_limits());
        self.execute();
        Ok(())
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
        self.residency.look(&self.cameras.iter().map(|camera| camera.view().cut(cut)).collect::<Vec<_>>());
        self.residency.plan();
        self.execute();
        if let Some(fence) = self.residency.take_fence() {
            self.witness.fence(fence);
        }
        self.witness.frames.push((self.residency.begin_frame(), self.witness.published.values().copied().collect()));
        self.check();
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
            let result = match self.entries.get(&id).map(|&file| &self.files[file]) {
                Some(File::Leaf(shape)) => Ok(shape.clone()),
                Some(File::Missing) => Err(Error::new(ErrorKind::NotFound, "no such file")),
                Some(File::Model(children)) => {
                    for file in children.clone() {
                        let child = self.request(file, Some(id));
                        self.residency.depend(id, child, !matches!(self.files[file], File::Leaf(Shape::Texture(_))));
                    }
                    Ok(Shape::Plain)
                }
                // The answer for an entry that is gone, whose slot may be another's by now.
                None => Ok(Shape::Plain),
            };
            self.residency.handle(Event::Opened(id, result));
            self.execute();
        }
    }

    fn run_fills(&mut self) {
        let mut running: Vec<_> =
            self.witness.allocations.iter().filter(|(_, a)| a.job_running).map(|(&v, _)| v).collect();
        self.rng.shuffle(&mut running);
        for version in running {
            let (late, fails) = (self.is_late(3), self.disorder && self.one_in(16));
            let allocation = self.witness.allocations.get_mut(&version).expect("its job is running");
            let (cancelled, contents) = (allocation.cancelled, allocation.contents.clone());
            (allocation.job_running, allocation.complete) = (late, !late && !fails && !cancelled);
            let source = match contents {
                Some(Contents::Texture { copy_from, .. }) if allocation.complete => copy_from,
                _ => None,
            };
            self.witness.submit(source.into_iter().chain([version]).collect());
            self.seen.note(Situation::Failure, fails && !late);
            self.residency.handle(match () {
                () if late => Event::Progressed(version, Progress::Uploading),
                () if fails => Event::Ended(version, Outcome::Failed(Error::invalid("it is damaged"))),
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
        assert!((0.0..=1.0).contains(&self.residency.coverage().ratio()));
    }

    /// Steps until nothing is left to do, and checks that it stays so.
    fn settle(&mut self) {
        // Velocity takes a few frames to be seen as zero.
        let mut promised = None;
        let steps = (0..400).take_while(|&step| {
            self.step();
            let picture = (self.witness.published.clone(), self.fills_started);
            assert!(promised.as_ref().is_none_or(|it| *it == picture), "it changed after it was called settled");
            promised = (step >= 8 && self.residency.is_settled()).then_some(picture);
            step < 8 || !self.residency.is_idle() || self.residency.retirement.waits_for_frames()
        });
        assert!(steps.count() < 400, "promise 7: the work does not end");
        assert!(self.witness.is_within_limits(), "promise 1: a lowered limit is never reached");
        for &(id, _) in &self.holds {
            assert_ne!(
                self.residency.state(id),
                Some(State::Loading),
                "promise 7: a request neither completes nor fails"
            );
        }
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
        if self.residency.errors().all(|error| error.kind() != ErrorKind::OverBudget) || !one_limit {
            return;
        }
        self.seen.note(Situation::Refusal, true);
        self.set_budget(budget).expect("it is the same budget");
        self.settle();
        let Some(advice) = self.residency.errors().filter_map(Error::sufficient_limit).max() else { return };
        self.set_budget(Budget::device(advice)).expect("the advice holds what is there");
        self.settle();
        let refusal = self.residency.errors().find(|error| error.kind() == ErrorKind::OverBudget);
        assert!(refusal.is_none(), "promise 7: {advice} was advised, and is refused: {refusal:?}");
    }
}
