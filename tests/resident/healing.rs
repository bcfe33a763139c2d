//! Once a fault outside has passed, the picture comes back with no call from the host. Time is virtual.

use std::io::ErrorKind::{ConnectionReset, NotFound, PermissionDenied};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use resident::*;

use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Clock, Gpu, Outage, PATIENCE, Rig, Storage, config, facing};

const OUTAGES: [Outage; 5] = [
    Outage::Error(PermissionDenied),
    Outage::Error(ConnectionReset),
    Outage::Silence,
    Outage::Error(NotFound),
    Outage::Portal,
];

struct Game {
    rig: Rig,
    clock: Clock,
    storage: Storage,
    /// They are demanded whole in every frame.
    wanted: Vec<Asset<Texture>>,
    views: Vec<View>,
}

impl Game {
    fn new(gpu: &Gpu, config: Config) -> Self {
        let clock = Clock::default();
        let storage = Storage::default();
        let config = clock.drive(config.retry(Retry::default().timeout(Duration::from_millis(200))));
        Self { rig: Rig::over(gpu, storage.clone(), config), clock, storage, wanted: Vec::new(), views: Vec::new() }
    }

    /// A streamed texture that has its tail.
    fn stream(&self, name: &str, tag: u8) -> Asset<Texture> {
        self.storage.files.insert(name, Ktx2::numbered(256, tag));
        let texture = self.rig.resources.stream(name);
        drop(self.rig.ready(&texture));
        texture
    }

    fn frame(&self) -> Frame {
        for texture in &self.wanted {
            self.rig.resources.demand(texture, Demand::level(MipLevel::FINEST));
        }
        self.rig.resources.begin_frame(&self.views)
    }

    fn pass(&self, millis: u64) {
        for _ in 0..millis / 20 {
            self.clock.advance(20);
            drop(self.frame());
            self.rig.gpu.wait();
        }
    }

    /// The frame after that time.
    fn run(&self, millis: u64) -> Frame {
        self.pass(millis);
        self.frame()
    }

    /// The tag in each level that is on the GPU.
    fn tags(&self, frame: &Frame, texture: &Asset<Texture>) -> Vec<u8> {
        self.rig.gpu.first_texels(frame.texture(texture).view()).iter().map(|texel| texel[1]).collect()
    }

    #[track_caller]
    fn is_whole_after(&self, millis: u64) {
        let frame = self.run(millis);
        assert_eq!(self.rig.resources.failures(), []);
        assert!(self.wanted.iter().all(|it| frame.texture(it).presence() == Presence::Whole) && frame.is_settled());
    }
}

#[test]
fn a_texture_that_was_left_coarse_gets_its_levels() {
    for outage in OUTAGES {
        println!("{outage:?}");
        let mut game = Game::new(&Gpu::new(), config(8));
        game.wanted = vec![game.stream("a.ktx2", 7)];
        game.storage.conditions().outage = Some(outage);
        game.pass(2000);
        for _ in 0..50 {
            let frame = game.run(200);
            assert!(!frame.is_settled() && game.tags(&frame, &game.wanted[0]) == [7; 7]);
            assert_eq!(game.rig.resources.failures().len(), 1, "the cause is hidden");
        }
        assert!(game.rig.resources.wait(&game.wanted[0], PATIENCE).is_err());
        game.storage.conditions().outage = None;
        game.is_whole_after(6000);
        assert_eq!(game.tags(&game.frame(), &game.wanted[0]), [7; 9]);
    }
}

#[test]
fn a_first_load_ends_its_wait_with_the_error_and_then_arrives() {
    for outage in OUTAGES {
        println!("{outage:?}");
        let game = Game::new(&Gpu::noop(), config(8));
        drop(game.stream("a.ktx2", 1));
        game.pass(100);
        game.storage.conditions().outage = Some(outage);
        let scope = game.rig.resources.scope("level");
        let texture = scope.add::<Texture>("a.ktx2");
        game.pass(3000);
        assert!(scope.wait(PATIENCE).is_err());
        game.storage.conditions().outage = None;
        assert_eq!(game.run(3000).texture(texture).presence(), Presence::Whole);
        assert!(scope.wait(PATIENCE).is_ok());
    }
}

#[test]
fn a_model_whose_buffer_came_late_has_its_own_bounds_and_demand() {
    let mut game = Game::new(&Gpu::noop(), config(8));
    let gltf = Gltf::squares([("a.ktx2", [0.0; 3])]);
    game.storage.files.insert("m.gltf", gltf.text("m.bin"));
    game.storage.files.insert("m.bin", gltf.buffer);
    game.storage.files.insert("a.ktx2", Ktx2::numbered(256, 0));
    game.storage.conditions().suffix = ".bin";
    game.storage.conditions().outage = Some(Outage::Error(ConnectionReset));
    let model = game.rig.resources.stream::<Model>("m.gltf");
    let _placed = game.rig.resources.place(&model, IDENTITY);
    game.views = vec![facing(100.0)];
    let stand_in = game.run(2000).version(&model);
    game.storage.conditions().outage = None;
    let frame = game.run(2000);
    let healed = frame.get(&model).unwrap();
    assert_eq!(healed.bounds(), Some(Bounds::new([-1.0, -1.0, 0.0], [1.0, 1.0, 0.0])));
    assert_eq!(game.rig.resources.demanded_level(healed.materials()[0].base_color.texture), Some(MipLevel::new(1)));
    assert!(stand_in.is_some() && frame.version(&model) != stand_in);
}

#[test]
fn a_long_outage_costs_a_few_reads_a_minute_however_many_assets_wait() {
    for outage in OUTAGES {
        let mut game = Game::new(&Gpu::noop(), config(64));
        game.wanted = (0..40).map(|index| game.stream(&format!("{index}.ktx2"), 0)).collect();
        game.storage.conditions().outage = Some(outage);
        game.pass(120_000);
        game.storage.conditions().reads = 0;
        game.rig.resources.take_events();
        assert!(game.run(480_000).is_settled(), "a host that waits for the picture would never go on");
        let reads = game.storage.conditions().reads;
        assert!((16..=48).contains(&reads), "{reads} reads in eight minutes of {outage:?}");
        assert_eq!((game.rig.resources.take_events(), game.rig.resources.failures().len()), (vec![], 40));
        game.storage.conditions().outage = None;
        game.is_whole_after(22_000);
    }
}

#[test]
fn a_file_that_stays_missing_holds_no_other_back() {
    let mut game = Game::new(&Gpu::noop(), config(64));
    game.wanted = (0..20).map(|index| game.stream(&format!("{index}.gone"), 0)).collect();
    let later = game.stream("later.ktx2", 0);
    for index in 0..20 {
        game.storage.files.remove(&format!("{index}.gone"));
    }
    game.pass(120_000);
    game.wanted.push(later.clone());
    game.storage.conditions().outage = Some(Outage::Error(NotFound));
    game.pass(3000);
    game.storage.conditions().outage = None;
    assert_eq!(game.run(10_000).texture(&later).presence(), Presence::Whole);
}

#[test]
fn many_files_that_stay_missing_do_not_hide_one_that_went_with_them_and_is_back() {
    for back in [0, 17, 29] {
        let mut game = Game::new(&Gpu::noop(), config(64));
        game.wanted = (0..30).map(|index| game.stream(&format!("{index}.ktx2"), 1)).collect();
        for index in 0..30 {
            game.storage.files.remove(&format!("{index}.ktx2"));
        }
        game.pass(2000);
        assert_eq!(game.rig.resources.failures().len(), 30);
        game.storage.files.insert(&format!("{back}.ktx2"), Ktx2::numbered(256, 1));
        assert_eq!(game.run(5000).texture(&game.wanted[back]).presence(), Presence::Whole);
    }
}

#[test]
fn what_nobody_wants_is_not_tried_until_somebody_does() {
    let mut game = Game::new(&Gpu::noop(), config(8).cache(Cache::default()));
    game.wanted = vec![game.stream("a.ktx2", 0)];
    game.storage.conditions().outage = Some(Outage::Error(ConnectionReset));
    game.pass(2000);
    game.wanted.clear();
    game.pass(100);
    game.storage.conditions().reads = 0;
    assert!(game.run(60_000).is_settled());
    assert_eq!(game.storage.conditions().reads, 0);
    game.storage.conditions().outage = None;
    game.wanted = vec![game.rig.resources.stream("a.ktx2")];
    game.is_whole_after(20_000);
}

#[test]
fn a_host_that_draws_on_demand_sleeps_through_an_outage_and_is_woken_after_it() {
    let configs: [fn(Config) -> Config; 3] =
        [|it| it, |it| it.workers(0), |it| it.thread_pool(|job| drop(std::thread::spawn(job)))];
    for configure in configs {
        let (wake, woken) = std::sync::mpsc::channel();
        let clock = Clock::default();
        let time = clock.clone();
        let config = configure(config(8)).clock(move || time.now()).retry(Retry::default().times(0));
        let storage = Storage::default();
        let rig = Rig::over(&Gpu::noop(), storage.clone(), config.wake(move || _ = wake.send(())));
        storage.files.insert("a.txt", "text");
        storage.conditions().outage = Some(Outage::Error(ConnectionReset));
        let text = rig.resources.load::<String>("a.txt");
        assert!(rig.resources.wait(&text, PATIENCE).is_err());
        drop(rig.until(&[], |frame| {
            clock.advance(100);
            frame.is_settled() && clock.now().as_secs() > 60 && woken.try_iter().count() == 0
        }));
        storage.conditions().outage = None;
        let is_there = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let started = std::time::Instant::now();
                while !is_there.load(Ordering::Relaxed) && started.elapsed() < PATIENCE {
                    clock.advance(1000);
                    std::thread::sleep(Duration::from_millis(10));
                }
            });
            while !is_there.load(Ordering::Relaxed) {
                woken.recv_timeout(PATIENCE).expect("the host is not woken");
                is_there.store(rig.resources.begin_frame(&[]).get(&text).is_some(), Ordering::Relaxed);
            }
        });
    }
}

#[test]
fn the_same_bytes_go_on_streaming_after_a_touch_and_from_mirrors() {
    for mirrors in 0..3 {
        for config in [config(8), config(8).watch(mirrors > 0)] {
            let mut game = Game::new(&Gpu::new(), config);
            game.storage.conditions().mirrors = mirrors;
            game.wanted = vec![game.stream("a.ktx2", 3), game.stream("b.ktx2", 4)];
            game.storage.files.insert("a.ktx2", Ktx2::numbered(256, 3));
            game.is_whole_after(1000);
            assert_eq!(game.tags(&game.frame(), &game.wanted[0]), [3; 9]);
            assert_eq!(game.rig.resources.take_events(), []);
        }
    }
}

#[test]
fn other_bytes_are_taken_whole_and_never_mixed() {
    let mut only_finer = Ktx2::numbered(256, 1);
    only_finer.levels[..2].clone_from_slice(&Ktx2::numbered(256, 2).levels[..2]);
    let revisions = [(Ktx2::numbered(256, 2), vec![2; 9]), (Ktx2::numbered(512, 2), vec![2; 10])];
    for (new, tags) in revisions.into_iter().chain([(only_finer, vec![2, 2, 1, 1, 1, 1, 1, 1, 1])]) {
        let mut game = Game::new(&Gpu::new(), config(8));
        let texture = game.stream("a.ktx2", 1);
        drop(game.rig.until(&[], |frame| {
            game.rig.resources.demand(&texture, Demand::level(MipLevel::new(1)));
            frame.texture(&texture).finest_level() == MipLevel::new(1)
        }));
        game.storage.files.insert("a.ktx2", new);
        game.wanted = vec![texture.clone()];
        for _ in 0..20 {
            let seen = game.tags(&game.run(20), &texture);
            assert!(seen == [1; 8] || tags.ends_with(&seen), "{seen:?}");
        }
        game.is_whole_after(100);
        assert_eq!(game.tags(&game.frame(), &texture), tags);
        assert_eq!(game.rig.resources.take_events(), [Event::Reloaded("a.ktx2".into())]);
    }
}

#[test]
fn a_file_that_was_half_written_is_taken_when_it_is_complete() {
    let mut game = Game::new(&Gpu::new(), config(8));
    game.wanted = vec![game.stream("a.ktx2", 1)];
    let new = Ktx2::numbered(256, 2).bytes();
    game.storage.files.insert("a.ktx2", &new[..9000]);
    assert_eq!(game.tags(&game.run(5000), &game.wanted[0]), [1; 7]);
    assert_eq!(game.rig.resources.take_events().len(), 1);
    game.storage.files.insert("a.ktx2", new);
    game.is_whole_after(4000);
    assert_eq!(game.tags(&game.frame(), &game.wanted[0]), [2; 9]);
}

#[test]
fn a_pack_comes_back_too() {
    let workshop = crate::support::Workshop::new();
    workshop.put("a.ktx2", Ktx2::noise(crate::support::encode::RGBA8, 512, 512));
    workshop.cook("a.pack", |it| it.target(Target::Lossless));
    for outage in OUTAGES {
        println!("{outage:?}");
        let mut game = Game::new(&Gpu::noop(), config(8));
        game.storage.files.insert("a.pack", workshop.bytes("a.pack"));
        let pack = pollster::block_on(Pack::open_from(game.storage.clone(), "a.pack")).unwrap();
        let config = game.clock.drive(config(8).retry(Retry::default().timeout(Duration::from_millis(200))));
        game.rig = Rig::over(&Gpu::noop(), pack, config);
        game.storage.conditions().outage = Some(outage);
        game.wanted = vec![game.rig.resources.stream("a.ktx2")];
        game.pass(3000);
        assert_eq!(game.rig.resources.failures().len(), 1);
        game.storage.conditions().outage = None;
        game.is_whole_after(5000);
    }
}

#[test]
fn a_reload_of_a_source_that_never_answers_ends() {
    let game = Game::new(&Gpu::noop(), config(8));
    let texture = game.stream("a.ktx2", 0);
    game.storage.conditions().outage = Some(Outage::Silence);
    game.rig.resources.reload("a.ktx2");
    game.pass(2000);
    assert!(matches!(game.rig.resources.state(&texture), State::Failed(error) if error.reason().contains("no answer")));
}

#[test]
fn music_goes_on_where_it_stopped() {
    const FRAMES: usize = 150_000;
    for outage in OUTAGES {
        println!("{outage:?}");
        let game = Game::new(&Gpu::noop(), config(8));
        let samples: Vec<_> = (0..2 * FRAMES).map(|index| (index / 2 % 30_000) as i16).collect();
        game.storage.files.insert("a.wav", crate::other_types::wav(&samples));
        let mut music = game.rig.resources.stream_audio_with("a.wav", Bytes::kib(64)).unwrap();
        let mut heard = Vec::new();
        let mut play = |millis: u64, music: &mut AudioStream| {
            for _ in 0..millis / 20 {
                game.pass(20);
                let mut samples = [0.0; 8000];
                let frames = music.read(&mut samples);
                heard.extend(samples[..2 * frames].iter().map(|sample| (sample * 32768.0) as i16));
            }
        };
        play(100, &mut music);
        game.storage.conditions().outage = Some(outage);
        play(4000, &mut music);
        assert!(music.error().is_some() && !music.is_finished());
        game.storage.conditions().outage = None;
        play(6000, &mut music);
        assert!(music.error().is_none() && music.is_finished() && heard == samples);
    }
}

#[test]
fn a_change_of_level_may_be_followed_by_create_now() {
    let budget = Budget::device(Bytes::mib(8));
    for config in [Config::development(budget), Config::new(budget)] {
        let game = Game::new(&Gpu::noop(), config);
        let resources = &game.rig.resources;
        let texels = || TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [9; 4]);
        let old = resources.scope("old");
        let made = resources.create_now("made", texels());
        old.add::<Texture>("made");
        drop(made);
        let new = resources.scope("new");
        new.replace(old);
        drop(resources.begin_frame(&[]));
        let label = resources.create_now("label", texels());
        assert_eq!(resources.begin_frame(&[]).texture(&label).presence(), Presence::Whole);
    }
}

/// Asks the manager for its failures, from another thread, while a texture is copied.
struct Onlooker {
    resources: Arc<Resources>,
    is_answered: Arc<AtomicBool>,
}

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Onlooker {
    fn on_new_span(
        &self,
        span: &tracing::span::Attributes<'_>,
        _: &tracing::Id,
        _: tracing_subscriber::layer::Context<'_, S>,
    ) {
        if span.metadata().name() == "upload" {
            let (answer, answered) = std::sync::mpsc::channel();
            let resources = self.resources.clone();
            std::thread::spawn(move || answer.send(resources.failures()).is_ok());
            self.is_answered.store(answered.recv_timeout(PATIENCE).is_ok(), Ordering::Relaxed);
        }
    }
}

#[test]
fn create_now_holds_no_other_thread_up_while_it_copies() {
    use tracing_subscriber::layer::SubscriberExt as _;
    let rig = Rig::new(&Gpu::new(), config(8));
    let resources = Arc::new(rig.resources);
    let is_answered = Arc::new(AtomicBool::new(false));
    let onlooker = Onlooker { resources: resources.clone(), is_answered: is_answered.clone() };
    // With only one subscriber, a span that another thread meets first is switched off for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let frame = resources.begin_frame(&[]);
    let label = tracing::subscriber::with_default(tracing_subscriber::registry().with(onlooker), || {
        resources.create_now("label", TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [9; 4]))
    });
    assert!(is_answered.load(Ordering::Relaxed));
    assert_eq!(rig.gpu.first_texels(frame.texture(&label).view()), [[9; 4]]);
}
