//! One seeded run: a time of disorder, then calm, in which all work must end.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::content::{self, Camera, File, VERTEX_BYTES};
use super::witness::{Allocation, Seen, Witness};
use crate::assets::Bounds;
use crate::budget::{Budget, Domain, Ledger};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::residency::*;
use crate::units::{Bytes, MipLevel, Submission};

pub struct Run {
    rng: Rng,
    ledger: Ledger,
    residency: Residency,
    witness: Witness,
    seen: Seen,
    files: Vec<File>,
    /// The file of each entry.
    entries: BTreeMap<EntryId, usize>,
    holds: Vec<(EntryId, Interest)>,
    placements: Vec<PlacementId>,
    cameras: Vec<Camera>,
    opening: Vec<EntryId>,
    /// Complete on the GPU, and not yet heard of.
    completions: Vec<Submission>,
    /// Workers and the GPU are slow and unreliable.
    disorder: bool,
    now: Duration,
    fills_started: u64,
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
        let pools = Pools { units: [VERTEX_BYTES, 4], arena_size: Bytes::kib(rng.u64(4..40)), granule: 64 };
        let policy = Policy {
            max_opens: rng.usize(1..9),
            max_fills: rng.usize(1..9),
            detail_window: Bytes::kib(rng.u64(1..600)),
            lead: rng.u8(..4) > 0,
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
        match self.rng.u8(..20) {
            0..=4 => {
                let file = self.rng.usize(..self.files.len());
                let id = self.request(file, None);
                let interest = if self.one_in(5) { Interest::Whole } else { Interest::Streamed };
                self.residency.hold(id, interest);
                self.holds.push((id, interest));
                if matches!(self.files[file], File::Model(_)) {
                    self.placements.push(self.residency.place(id, content::transform(&mut self.rng)));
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
            12 | 13 => self.cameras[0] = Camera::new(&mut self.rng),
            _ => {
                if let Some(&id) = self.rng.choice(self.entries.keys()) {
                    self.residency.demand(id, Demand::level(MipLevel::new(self.rng.u32(..5))));
                }
            }
        }
        self.execute();
    }

    fn request(&mut self, file: usize, parent: Option<EntryId>) -> EntryId {
        self.entries.iter().find(|&(_, &known)| known == file).map(|(&id, _)| id).unwrap_or_else(|| {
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
        self.seen.lowered_limits += u64::from(!self.witness.is_within_limits());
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
                Contents::Texture { copy_from, .. } if allocation.complete => copy_from,
                _ => None,
            };
            self.witness.submit(source.into_iter().chain([version]).collect());
            self.seen.failures += u64::from(fails && !late);
            self.residency.handle(match () {
                () if late => Event::Progressed(version, Progress::Uploading),
                () if fails => Event::Ended(version, Outcome::Failed(Error::invalid("it is damaged"))),
                () if cancelled => Event::Ended(version, Outcome::Cancelled),
                () => Event::Ended(version, Outcome::Filled),
            });
            self.execute();
        }
    }

    fn execute(&mut self) {
        let mut commands = Vec::new();
        self.residency.take_commands(&mut commands);
        for command in commands {
            if self.verbose {
                println!("{:?} {command:?} with {}", self.now, self.ledger.usage());
            }
            match command {
                Command::Open(id) => self.opening.push(id),
                Command::Fill(entry, version, contents) => self.fill(entry, version, contents),
                Command::Cancel(version) => {
                    self.seen.cancels += 1;
                    self.witness.allocations.get_mut(&version).expect("it is being filled").cancelled = true;
                }
                Command::Publish(id, version) => {
                    let allocation = &self.witness.allocations[&version];
                    assert!(allocation.entry == id, "promise 5: an entry shows another's version");
                    assert!(allocation.complete, "promise 6: an unfinished version was published");
                    self.witness.published.insert(id, version);
                }
                Command::Assemble(id) => self.assemble(id),
                Command::Substitute { entry, .. } => {
                    assert!(
                        !self.witness.published.contains_key(&entry),
                        "promise 6: a fallback replaced a good version"
                    );
                }
                Command::Remove(id) => {
                    assert!(self.holds.iter().all(|&(held, _)| held != id), "a held entry was removed");
                    self.entries.remove(&id).expect("an entry is removed once");
                    self.witness.published.remove(&id);
                    self.witness.removed.insert(id);
                }
                Command::Destroy(version, _) => self.witness.destroy(version),
                Command::CreateArena(arena, _, size) => {
                    self.witness.arenas.insert(arena, (size.get(), size.get().next_multiple_of(64)));
                }
                Command::DestroyArena(arena, _) => {
                    self.seen.arenas_freed += 1;
                    self.witness.destroy_arena(arena);
                }
            }
            self.witness.check_budget();
        }
    }

    fn fill(&mut self, entry: EntryId, version: VersionId, contents: Contents) {
        let bytes = match (&contents, &self.files[self.entries[&entry]]) {
            (Contents::Texture { upload, copy_from }, File::Leaf(Shape::Texture(shape))) => {
                let copied_from = copy_from.map(|source| match &self.witness.allocations[&source].contents {
                    Contents::Texture { upload, .. } => upload.start,
                    Contents::Mesh(_) => panic!("a texture copies from a mesh"),
                });
                assert!(
                    copied_from.unwrap_or(shape.levels()) <= upload.end,
                    "promise 6: some level comes from nowhere"
                );
                self.seen.growths += u64::from(copy_from.is_some() && !upload.is_empty());
                self.seen.shrinks += u64::from(upload.is_empty());
                shape.charge(MipLevel::new(upload.start)).get()
            }
            (Contents::Mesh(spans), File::Leaf(Shape::Mesh(shape))) => {
                assert_eq!(spans.each_ref().map(|span| Bytes::new(span.bytes.end - span.bytes.start)), shape.0);
                assert_eq!(spans[0].bytes.start % VERTEX_BYTES, 0);
                spans.iter().for_each(|span| self.witness.check_span_is_free(span));
                0
            }
            _ => panic!("promise 5: an entry is filled as another type"),
        };
        self.fills_started += 1;
        let allocation = Allocation { entry, contents, bytes, job_running: true, cancelled: false, complete: false };
        self.witness.allocations.insert(version, allocation);
    }

    fn assemble(&mut self, id: EntryId) {
        let family = self.residency.family(id);
        let is_texture = |id: &EntryId| matches!(self.files[self.entries[id]], File::Leaf(Shape::Texture(_)));
        let parts = family.into_iter().filter(is_texture).map(|texture| Part {
            transform: content::transform(&mut self.rng),
            bounds: Bounds::new([-1.0; 3], [1.0; 3]),
            area: 24.0,
            textures: vec![(texture, self.rng.f32() * -4.0)],
        });
        self.residency.set_parts(id, parts.collect());
    }

    fn check(&mut self) {
        let usage = self.ledger.usage();
        let charged =
            [usage.domain(Domain::Textures), usage.domain(Domain::Geometry), usage.device()].map(|a| a.total().get());
        assert_eq!(charged, self.witness.used(), "promise 1: the ledger is not what is in memory");
        if let Some(&gone) = self.rng.choice(&self.witness.removed) {
            self.seen.stale_lookups += 1;
            assert!(self.residency.key(gone).is_none(), "promise 5: a stale handle reached an asset");
        }
        for (&id, &file) in &self.entries {
            assert!(
                self.residency.key(id).is_some_and(|key| key.as_str().parse() == Ok(file)),
                "promise 5: a handle names another asset"
            );
        }
        assert!((0.0..=1.0).contains(&self.residency.coverage().ratio()));
    }

    /// Steps until nothing is left to do, and checks that it stays so.
    fn settle(&mut self) {
        // Velocity takes a few frames to be seen as zero.
        let steps = (0..400).take_while(|&step| {
            self.step();
            step < 8 || !self.residency.is_settled()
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
        self.seen.refusals += 1;
        self.set_budget(budget).expect("it is the same budget");
        self.settle();
        let Some(advice) = self.residency.errors().filter_map(Error::sufficient_limit).max() else { return };
        self.set_budget(Budget::device(advice)).expect("the advice holds what is there");
        self.settle();
        let refusal = self.residency.errors().find(|error| error.kind() == ErrorKind::OverBudget);
        assert!(refusal.is_none(), "promise 7: {advice} was advised, and is refused: {refusal:?}");
    }
}
