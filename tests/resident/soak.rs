//! Everything at once on a real adapter, with workers: flights, tiles, level changes, saves, budgets, outages and lost devices.
//!
//! An error of wgpu's panics. `RESIDENT_SOAK_MINUTES` makes it a long run, which also checks that memory does not grow.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;
use resident::internal::compat::Format as _;
use resident::*;

use crate::support::encode::{Ktx2, png};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, Workshop};

const TEXTURES: u8 = 24;
const LEVELS: u8 = 4;
/// Of each level. It shares half of them with the next.
const SQUARES: u8 = 12;
const SHORT_RUN: usize = 2000;

/// A folder whose reads fail now and then, most of them for a reason that passes. Until its instant, all do.
struct Flaky(Dir, Arc<Mutex<Option<Rng>>>, Arc<Mutex<Instant>>);

impl Source for Flaky {
    async fn read(&self, key: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        let luck = self.1.lock().as_mut().map(|rng| rng.u32(..400));
        match luck {
            Some(_) if Instant::now() < *self.2.lock() => Err(ErrorKind::TimedOut.into()),
            Some(0) => Err(ErrorKind::PermissionDenied.into()),
            Some(1..10) => Err(ErrorKind::ConnectionReset.into()),
            _ => self.0.read(key, range).await,
        }
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        self.0.watch(key, changes);
    }
}

struct Level {
    scope: Scope,
    model: Handle<Model>,
    first_texture: u8,
    _placed: Placement,
}

struct Soak {
    rng: Rng,
    workshop: Workshop,
    rig: Rig,
    probe: (wgpu::ComputePipeline, wgpu::BindGroupLayout),
    /// For a pool, and for a table.
    tile_probes: [wgpu::ComputePipeline; 2],
    level: Option<Level>,
    /// In tiles.
    map: Asset<Texture>,
    outage_end: Arc<Mutex<Instant>>,
    groups: BTreeMap<Handle<Texture>, BindGroup>,
    /// Recorded, and not yet submitted, as on a render thread that is behind.
    queued: VecDeque<(Frame, wgpu::CommandBuffer)>,
    /// What the allocator may hold: the budget, or a higher one until a lowering holds.
    ceiling: (Bytes, Option<BudgetChange>),
    /// The camera's x and z, and its speeds.
    camera: [f32; 4],
    seen: BTreeMap<&'static str, u32>,
}

fn probe(gpu: &Gpu) -> (wgpu::ComputePipeline, wgpu::BindGroupLayout) {
    let pipeline = gpu.probe("@group(0) @binding(0) var t: texture_2d<f32>;", "textureLoad(t, vec2u(0), 0)");
    let layout = pipeline.get_bind_group_layout(0);
    (pipeline, layout)
}

fn tile_probes(gpu: &Gpu) -> [wgpu::ComputePipeline; 2] {
    [("2d_array<f32>", "textureLoad(t, vec2u(0), 0, 0)"), ("2d<u32>", "vec4f(textureLoad(t, vec2u(0), 0))")]
        .map(|(kind, read)| gpu.probe(&format!("@group(0) @binding(0) var t: texture_{kind};"), read))
}

/// Its green says which it is. In KTX2, its red is its level.
fn texture_file(rng: &mut Rng, index: u8) -> Vec<u8> {
    let side = 128 << rng.u32(..3);
    if index.is_multiple_of(4) { png(side, [0, 8 * index, 0, 255]) } else { Ktx2::numbered(side, 8 * index).bytes() }
}

fn level_file(rng: &mut Rng, level: u8) -> Vec<u8> {
    let square =
        |at: u8| (format!("t{}", (level * SQUARES / 2 + at) % TEXTURES), [2.0 * f32::from(at), rng.f32(), 0.0]);
    Gltf::squares((0..SQUARES).map(square)).glb()
}

fn write_map(workshop: &Workshop) {
    for zoom in 0..=4 {
        let tile = png(256, [0, 0, zoom, 255]);
        for at in 0..1 << (2 * zoom) {
            workshop.put(&format!("map/{zoom}/{}/{}.png", at >> zoom, at % (1 << zoom)), &tile[..]);
        }
    }
}

impl Soak {
    fn new(seed: u64, faults: &Arc<Mutex<Option<Rng>>>) -> Self {
        let rng = Rng::with_seed(seed);
        let workshop = Workshop::new();
        let gpu = Gpu::new();
        let budget = Bytes::mib(8);
        let config = Config::new(Budget::device(budget))
            .workers(2)
            .watch(true)
            .decoded_cache(Bytes::mib(4))
            .debounce(Duration::from_millis(5))
            .retry(Retry::default().delay(Duration::from_millis(2)));
        let outage_end = Arc::new(Mutex::new(Instant::now()));
        write_map(&workshop);
        let rig = Rig::over(&gpu, Flaky(Dir::new(workshop.path("assets")), faults.clone(), outage_end.clone()), config);
        let map = rig.resources.stream_with("map/{z}/{x}/{y}.png#zoom/4", TextureSettings::default().tiled_above(0));
        let mut soak = Self {
            rng,
            workshop,
            rig,
            map,
            outage_end,
            probe: probe(&gpu),
            tile_probes: tile_probes(&gpu),
            level: Default::default(),
            groups: Default::default(),
            queued: Default::default(),
            ceiling: (budget, None),
            camera: Default::default(),
            seen: Default::default(),
        };
        soak.mend();
        soak.change_level();
        soak
    }

    fn mend(&mut self) {
        for at in 0..TEXTURES {
            _ = self.workshop.put(&format!("t{at}"), texture_file(&mut self.rng, at));
        }
        for at in 0..LEVELS {
            _ = self.workshop.put(&format!("level{at}"), level_file(&mut self.rng, at));
        }
    }

    fn note(&mut self, situation: &'static str) {
        *self.seen.entry(situation).or_default() += 1;
    }

    fn change_level(&mut self) {
        let number = self.rng.u8(..LEVELS);
        let scope = self.rig.resources.scope("level");
        let model = scope.add(Request::new(format!("level{number}")).streamed());
        if let Some(old) = self.level.take() {
            scope.replace(old.scope);
        }
        let _placed = self.rig.resources.place(model, IDENTITY);
        self.level = Some(Level { scope, model, first_texture: number * SQUARES / 2, _placed });
        self.note("level");
    }

    fn lose_device(&mut self) {
        self.submit(0);
        self.rig.resources.release_device();
        self.rig.gpu.device.destroy();
        self.rig.gpu = Gpu::new();
        let gpu = &self.rig.gpu;
        self.tile_probes = tile_probes(gpu);
        let (_, old) = std::mem::replace(&mut self.probe, probe(&self.rig.gpu));
        self.rig.resources.set_device(Handover::new(&gpu.device, &gpu.queue).layout(&old, &self.probe.1)).unwrap();
        self.note("lost device");
    }

    fn act(&mut self) {
        let texture = self.rng.u8(..TEXTURES);
        let level = self.rng.u8(..LEVELS);
        match self.rng.u32(..600) {
            0 | 1 => self.lose_device(),
            2..8 => self.change_level(),
            8..30 => _ = self.workshop.put(&format!("t{texture}"), texture_file(&mut self.rng, texture)),
            30..33 => _ = self.workshop.put(&format!("t{texture}"), &texture_file(&mut self.rng, texture)[..100]),
            33..39 => _ = self.workshop.put(&format!("level{level}"), level_file(&mut self.rng, level)),
            39..45 => {
                let limit = Bytes::kib(self.rng.u64(2000..12_000));
                if let Ok(change) = self.rig.resources.set_budget(Budget::device(limit)) {
                    self.ceiling = (self.ceiling.0.max(limit), Some(change));
                }
            }
            45..60 => self.rig.resources.retry_all(),
            60..75 => self.camera[2..].fill_with(|| self.rng.f32() * 0.4 - 0.2),
            75 | 76 => {
                *self.outage_end.lock() = Instant::now() + Duration::from_millis(self.rng.u64(20..400));
                self.note("outage");
            }
            _ => {}
        }
    }

    fn view(&mut self) -> View {
        let [x, z, along, away] = &mut self.camera;
        let is_cut = self.rng.u8(..100) == 0;
        *x = if is_cut { self.rng.f32() * 22.0 } else { (*x + *along).clamp(0.0, 22.0) };
        *z = (*z + *away).clamp(1.0, 9.0);
        View::perspective([*x, 0.0, *z], [*x, 0.0, 0.0], [0.0, 1.0, 0.0], 1.5, [1920, 1080]).cut(is_cut)
    }

    fn submit(&mut self, keep: usize) {
        while self.queued.len() > keep {
            let (_frame, commands) = self.queued.pop_front().unwrap();
            resident::internal::compat::submit(&self.rig.gpu.queue, [commands]);
        }
    }

    /// Uses every texture and mesh of the level on the GPU, and reads one texture back now and then.
    fn draw(&mut self, frame: Frame) {
        let Rig { gpu, resources, .. } = &self.rig;
        let (probe, layout) = &self.probe;
        let level = self.level.as_ref().unwrap();
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let results = gpu.buffer(16, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST);
        let results_group = gpu.group(&probe.get_bind_group_layout(1), &[results.as_entire_binding()]);
        let mut groups = BTreeMap::new();
        for (model, instance) in
            frame.get(level.model).iter().flat_map(|it| it.instances().iter().map(move |of| (it, of)))
        {
            let handle = model.materials()[instance.material].base_color.texture;
            let vertices = frame.mesh(instance.mesh).vertices(0);
            let bind = || {
                self.groups.remove(&handle).unwrap_or_else(|| resources.bind(layout, [(0, Binding::texture(handle))]))
            };
            let group = frame.bind_group(groups.entry(handle).or_insert_with(bind));
            let texture = frame.texture(handle);
            encoder.copy_buffer_to_buffer(vertices.buffer(), vertices.offset(), &results, 0, 12);
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(probe);
            pass.set_bind_group(0, group, &[]);
            pass.set_bind_group(1, &results_group, &[]);
            pass.dispatch_workgroups(1, 1, 1);
            if self.rng.u8(..40) == 0 && !texture.presence().is_fallback() {
                let stored = |linear: f32| match linear {
                    _ if !texture.info().format.in_srgb() => linear,
                    ..0.003_130_8 => 12.92 * linear,
                    _ => 1.055 * linear.powf(1.0 / 2.4) - 0.055,
                };
                let [red, green, ..] = gpu.evaluate(probe, group, 1)[0].map(|it| (stored(it) * 255.0).round() as u8);
                let index = (level.first_texture + instance.material as u8) % TEXTURES;
                let level = if index.is_multiple_of(4) { 0 } else { texture.finest_level().get() as u8 };
                assert!(red == level && green.abs_diff(8 * index) <= 2, "t{index} at {level} shows {red}, {green}");
                let is_coarse = texture.presence() == Presence::Coarser;
                *self.seen.entry(if is_coarse { "coarse picture" } else { "whole picture" }).or_default() += 1;
            }
        }
        self.groups = groups;
        let tiles = frame.tiles(&self.map);
        for (reader, view) in self.tile_probes.iter().zip([tiles.pool(), tiles.table()]) {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(reader);
            pass.set_bind_group(
                0,
                &gpu.group(&reader.get_bind_group_layout(0), &[wgpu::BindingResource::TextureView(view)]),
                &[],
            );
            pass.set_bind_group(1, &gpu.group(&reader.get_bind_group_layout(1), &[results.as_entire_binding()]), &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
        self.queued.push_back((frame, encoder.finish()));
        let keep = self.rng.usize(..4);
        self.submit(keep);
    }

    fn step(&mut self) {
        let view = self.view();
        let [left, side] = [self.camera[0] / 22.0, self.camera[1] / 20.0].map(f64::from);
        self.rig
            .resources
            .demand_window(&self.map, ImageWindow::new([left, 0.3], [left + side, 0.3 + side], [300.0; 2]));
        let frame = self.rig.resources.begin_frame(&[view]);
        if frame.tiles(&self.map).table().texture().height() > 1 {
            self.note("tiles");
        }
        if self.ceiling.1.take_if(|change| change.holds()).is_some() {
            self.ceiling.0 = self.rig.resources.budget().device_limit();
            self.note("budget");
        }
        let usage = self.rig.resources.usage();
        assert!(self.ceiling.1.is_some() || usage.is_within_limits(), "{usage}");
        assert!(self.rig.gpu.allocated_on_device() <= self.ceiling.0.get(), "{usage}");
        if frame.coverage().share(Shortfall::Budget) > 0.0 {
            self.note("pressure");
        }
        for event in self.rig.resources.take_events() {
            match event {
                Event::Reloaded(_) => self.note("reload"),
                Event::Failed(error) if error.reason().contains("panicked") => panic!("{error}"),
                Event::Failed(_) => self.note("failure"),
                _ => {}
            }
        }
        self.draw(frame);
    }

    /// With good files and room, it all comes right.
    fn finish(mut self) {
        self.submit(0);
        self.mend();
        drop(self.rig.resources.set_budget(Budget::device(Bytes::mib(64))).unwrap());
        let view = self.view();
        let scope = &self.level.as_ref().unwrap().scope;
        drop(self.rig.until(&[view], |frame| {
            if frame.is_settled() {
                self.rig.resources.retry_all();
            }
            frame.is_settled() && frame.coverage().ratio() == 1.0 && scope.wait(PATIENCE).is_ok()
        }));
        println!("{:?}", self.seen);
        assert_eq!(self.seen.len(), 10, "{:?}", self.seen);
        drop((self.level, self.groups, self.map));
        self.rig.finish();
    }
}

fn memory_mib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim_end_matches("kB");
    kib.trim().parse::<f64>().unwrap() / 1024.0
}

#[test]
fn everything_at_once_keeps_the_promises() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let seed = setting("RESIDENT_SEED").unwrap_or(1);
    let faults = Arc::new(Mutex::new(Some(Rng::with_seed(seed))));
    let mut soak = Soak::new(seed, &faults);
    let mut play = |pause| {
        soak.act();
        soak.step();
        std::thread::sleep(pause);
    };
    let sixths = setting("RESIDENT_SOAK_MINUTES").map(|minutes| {
        [(); 6].map(|()| {
            let started = Instant::now();
            let mut samples = Vec::new();
            while started.elapsed() < Duration::from_secs(10 * minutes) {
                for _ in 0..20 {
                    play(Duration::from_millis(16));
                }
                samples.push(["VmRSS:", "RssFile:"].map(memory_mib));
            }
            let [all, files] = [0, 1].map(|at| samples.iter().map(|it| it[at]).sum::<f64>() / samples.len() as f64);
            println!("{} frames, with a mean RSS of {all:.1} MiB, of which {files:.1} are files", 20 * samples.len());
            all
        })
    });
    if sixths.is_none() {
        for _ in 0..SHORT_RUN {
            play(Duration::from_millis(1));
        }
    }
    *faults.lock() = None;
    soak.finish();
    assert!(sixths.is_none_or(|rss| (rss[5] / rss[1] - 1.0).abs() <= 0.05), "RSS has changed: {sixths:?}");
}
