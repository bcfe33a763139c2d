//! The whole manager against a random game on flaky storage, in virtual time. The simulator of the decisions checks the
//! promises on GPU memory; this adds what lies around them.

use std::collections::BTreeMap;
use std::io::ErrorKind::{ConnectionReset, PermissionDenied};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake};
use std::time::Duration;

use fastrand::Rng;
use resident::*;

use crate::support::encode::Ktx2;
use crate::support::{Clock, Files, Gpu, Script, SlowDisk, play_seeds, seeds};

const SCRIPTS: u8 = 8;
const TEXTURES: u8 = 4;

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

type Wait = Pin<Box<dyn Future<Output = Result<(), Error>>>>;

struct Game<'a> {
    rng: Rng,
    clock: Clock,
    files: Files,
    resources: Resources,
    assets: Vec<Asset<Script>>,
    /// Each with how many textures it had.
    leases: Vec<(Lease<Script>, usize)>,
    scopes: Vec<Scope>,
    reservations: Vec<Reservation<Script>>,
    references: Vec<AssetRef<Script>>,
    waits: Vec<(Wait, Arc<Flag>)>,
    music: Option<AudioStream>,
    frames: Vec<Frame>,
    seen: &'a mut BTreeMap<&'static str, u32>,
}

fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}

/// Writes the files, and lists them. A few hashes are wrong.
fn content(rng: &mut Rng, files: &Files) -> Manifest {
    let mut builder = ManifestBuilder::new("");
    for index in 0..SCRIPTS {
        let line = |rng: &mut Rng| match rng.u8(..8) {
            0 => format!("keep {}KiB\n", rng.u32(..200)),
            1 | 2 => format!("texture t{}\n", rng.u8(..TEXTURES)),
            3 => format!("require s{}\n", rng.u8(..=SCRIPTS)),
            _ if index == 0 => String::new(),
            order => format!("{} s{}\n", ["use", "await", "require"][usize::from(order % 3)], rng.u8(..index)),
        };
        let text: String = (0..rng.u8(..4)).map(|_| line(rng)).collect();
        let mut entry = ManifestEntry::new(format!("s{index}"), "script");
        entry.measure(if rng.u8(..20) == 0 { b"other" } else { text.as_bytes() }).unwrap();
        entry.id = Some(Id::from_entropy([index; 16]));
        entry.groups = vec![format!("g{}", index % 2)];
        files.put(entry.key.as_str(), text);
        builder.add(entry);
    }
    for index in 0..TEXTURES {
        files.put(&format!("t{index}"), Ktx2::numbered(16 << rng.u32(..4), index));
    }
    files.put("music", crate::other_types::wav(&(0..6000).map(|index| index / 2).collect::<Vec<_>>()));
    builder.finish().unwrap()
}

impl<'a> Game<'a> {
    fn new(seed: u64, gpu: &Gpu, seen: &'a mut BTreeMap<&'static str, u32>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let clock = Clock::default();
        let files = Files::default();
        let caches = [Cache::Off, Cache::Manual, Cache::default(), Cache::LeastRecent(Bytes::kib(60))];
        let config = Config::new(Self::budget(&mut rng))
            .cache(caches[rng.usize(..4)])
            .concurrent_loads(rng.usize(1..10))
            .queue_limit(rng.usize(2..30))
            .retry(Retry::default().delay(Duration::from_millis(20)).timeout(Duration::from_millis(rng.u64(60..400))))
            .manifest(content(&mut rng, &files))
            .asset_type::<Script>("script");
        let resources =
            Resources::new(&gpu.device, &gpu.queue, SlowDisk::new(&files, &clock, 2e6), clock.drive(config)).unwrap();
        Self {
            rng,
            clock,
            files,
            resources,
            assets: Default::default(),
            leases: Default::default(),
            scopes: Default::default(),
            reservations: Default::default(),
            references: Default::default(),
            waits: Default::default(),
            music: Default::default(),
            frames: Default::default(),
            seen,
        }
    }

    fn budget(rng: &mut Rng) -> Budget {
        let budget = Budget::device(Bytes::kib(rng.u64(130..400))).with(Domain::Staging, Bytes::kib(128));
        budget.with(Domain::Decoded, Bytes::kib(rng.u64(150..900)))
    }

    fn note(&mut self, situation: &'static str, reached: bool) {
        *self.seen.entry(situation).or_default() += u32::from(reached);
    }

    fn request(&mut self) -> Request<Script> {
        let priorities = [Priority::Low, Priority::Normal, Priority::High, Priority::Urgent];
        let request = Request::new(format!("s{}", self.rng.u8(..=SCRIPTS))).priority(priorities[self.rng.usize(..4)]);
        match self.rng.u8(..4) {
            0 => request.streamed(),
            1 => request.deadline(Duration::from_millis(self.rng.u64(..200))),
            _ => request,
        }
    }

    fn act(&mut self) {
        let request = self.request();
        let key = format!("s{}", self.rng.u8(..=SCRIPTS));
        let rng = &mut self.rng;
        let resources = &self.resources;
        let handle = resources.find::<Script>(&key).unwrap_or_default();
        match rng.u8(..24) {
            0..=2 => self.assets.push(resources.request(request)),
            3 | 4 => drop(take_any(rng, &mut self.assets)),
            5 => assert!(!resources.prefetch(request).is_null()),
            6 => self.leases.extend(resources.lease(handle).map(|lease| (lease.clone(), lease.textures.len()))),
            7 => drop((take_any(rng, &mut self.leases), take_any(rng, &mut self.references))),
            8 | 9 => {
                let scope = resources.load_group(&format!("g{}", rng.u8(..2))).unwrap();
                scope.add(request);
                if let Some(old) = take_any(rng, &mut self.scopes) {
                    scope.replace(old);
                }
                self.scopes.push(scope);
            }
            10 => rng.choice(&self.scopes).into_iter().for_each(Scope::release_outgoing),
            11 => {
                let outgoing = take_any(rng, &mut self.scopes).and_then(Scope::cancel);
                self.scopes.extend(outgoing);
            }
            12 => self.reservations.push(resources.reserve(&key)),
            13 => self.assets.extend(
                take_any(rng, &mut self.reservations)
                    .filter(|_| rng.bool())
                    .map(|it| resources.publish(it, Script::default())),
            ),
            14 => {
                let mut reference = AssetRef::by_id(Id::from_entropy([rng.u8(..=SCRIPTS); 16]));
                assert_eq!(reference.load(resources).is_ok(), !reference.handle().is_null());
                self.references.push(reference);
            }
            15 => self.waits.push((Box::pin(resources.loaded(handle)), Arc::new(Flag(true.into())))),
            16 | 17 => {
                let file = if rng.bool() { key } else { format!("t{}", rng.u8(..TEXTURES)) };
                self.files.fail(
                    &file,
                    if rng.u8(..4) == 0 { PermissionDenied } else { ConnectionReset },
                    rng.usize(1..6),
                );
            }
            18 => [Resources::retry_all, Resources::unload_all][rng.usize(..2)](resources),
            19 => match rng.u8(..5) {
                0 => resources.pin(handle),
                1 => resources.unpin(handle),
                2 => assert_eq!(resources.unload(handle), resources.explain(handle).state.is_none()),
                3 => resources.raise(handle, Priority::Urgent),
                _ => resources.trim(Bytes::kib(20)),
            },
            20 => drop(resources.set_budget(Self::budget(rng))),
            21 => resources.update(handle, Script::default()),
            22 => match &mut self.music {
                Some(music) if rng.bool() => music.seek(rng.u64(..3000)),
                music => *music = resources.stream_audio_with("music", Bytes::kib(16)).ok(),
            },
            _ => assert!(resources.report().as_str().starts_with('{')),
        }
    }

    fn step(&mut self) -> bool {
        self.clock.advance(self.rng.u64(..40));
        let frame = self.resources.begin_frame(&[]);
        for asset in &self.assets {
            assert!(
                self.resources.state(asset) != State::Ready || frame.get(asset).is_some(),
                "it is ready, and not there"
            );
        }
        for (lease, textures) in &self.leases {
            assert!(
                lease.textures.len() == *textures && frame.get(lease).is_some_and(|it| it.textures == lease.textures)
            );
        }
        self.waits.retain_mut(|(wait, flag)| {
            !flag.0.swap(false, Ordering::Relaxed)
                || wait.as_mut().poll(&mut Context::from_waker(&flag.clone().into())).is_pending()
        });
        if let Some(music) = &mut self.music {
            let start = music.position();
            let mut samples = [0.0; 600];
            music.set_looping(true);
            let frames = music.read(&mut samples);
            assert!(
                samples.chunks(2).take(frames).zip(start..).all(|(frame, at)| frame[1] * 32768.0 == (at % 3000) as f32)
            );
            self.note("music", frames > 0);
        }
        let events: Vec<_> =
            self.scopes.iter().flat_map(Scope::take_events).chain(self.resources.take_events()).collect();
        for event in events {
            let situation = match event {
                Event::Failed(error) if error.reason().contains("tries") => "tries used up",
                Event::Failed(error) if error.reason().contains("manifest says") => "wrong hash",
                Event::Failed(error) if error.kind() == ErrorKind::Cycle => "cycle",
                Event::Failed(error) if error.kind() == ErrorKind::QueueFull => "full queue",
                Event::Failed(error) if error.kind() == ErrorKind::Cancelled => "rolled back",
                Event::Late(_) => "late",
                Event::Finished => "finished",
                Event::DoesNotFit(_) => "does not fit",
                Event::BudgetHolds => "budget holds",
                _ => "other",
            };
            self.note(situation, true);
        }
        let is_settled = frame.is_settled();
        self.frames.push(frame);
        self.frames.retain(|_| self.rng.u8(..4) == 0);
        is_settled
    }

    fn play(mut self) {
        for _ in 0..self.rng.u8(5..40) {
            for _ in 0..self.rng.u8(..3) {
                self.act();
            }
            self.step();
        }
        if self.rng.u8(..4) > 0 {
            self.reservations.clear();
            let is_settled = (0..1000).any(|_| self.step() && self.step());
            let all: Vec<_> = self.resources.explain_all().iter().map(Explanation::to_string).collect();
            assert!(is_settled, "the work does not end: {all:#?}");
            assert!(self.assets.iter().all(|asset| self.resources.state(asset) != State::Loading), "{all:#?}");
            assert!(self.scopes.iter().all(|scope| scope.progress().is_finished()), "{all:#?}");
            assert!(self.waits.is_empty(), "a future was not woken: {all:#?}");
            let counters = self.resources.counters();
            self.note("retry", counters.retries > 0);
            self.note("eviction", counters.evictions > 0);
        }
        let resources = { self }.resources;
        let leftovers = resources.shutdown(Duration::from_secs(10));
        assert!(leftovers.usage.total() == Bytes::ZERO && leftovers.held.is_empty(), "{leftovers}");
    }
}

#[test]
fn every_game_ends_with_its_work_done_and_the_ledger_at_zero() {
    let seeds = seeds(1000);
    let gpu = Gpu::noop();
    let mut seen = BTreeMap::new();
    play_seeds(seeds.clone(), |seed| Game::new(seed, &gpu, &mut seen).play());
    let least = (seeds.end - seeds.start) / 200;
    assert!(least < 5 || (seen.len() == 13 && seen.values().all(|&count| u64::from(count) >= least)), "{seen:?}");
}
