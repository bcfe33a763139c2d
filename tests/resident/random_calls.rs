//! Random sequences of calls over the whole public API, on the no-op device and in virtual time. None may panic, pass the
//! budget, leave work undone or leak.

use std::any::Any;
use std::io::ErrorKind::{ConnectionReset, NotFound, PermissionDenied};
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use resident::*;

use crate::support::encode::{Ktx2, png};
use crate::support::gltf::{CORNERS, Gltf};
use crate::support::{Clock, Gpu, Outage, Script, Storage, facing, play_seeds, seeds};

const TEXTURES: [&str; 5] = ["a.ktx2", "b.ktx2", "c.png", "made", "missing"];
const MODELS: [&str; 3] = ["m.glb", "n.gltf", "m.glb#scene/0"];
const MESHES: [&str; 3] = ["m.glb#mesh/0/0", "n.gltf#mesh/0", "made"];
const SCRIPTS: [&str; 3] = ["s", "t", "made"];
const FILES: [&str; 8] = ["a.ktx2", "b.ktx2", "c.png", "m.glb", "n.gltf", "n.bin", "s", "t"];

/// Two revisions of each of [`FILES`].
fn revisions() -> [[Vec<u8>; 8]; 2] {
    [0, 1].map(|tag| {
        let m = Gltf::squares([("a.ktx2", [0.0; 3]), ("c.png", [f32::from(tag), 0.0, 0.0])]);
        let n = Gltf::squares(TEXTURES[..=usize::from(tag)].iter().map(|name| (name, [0.0; 3])));
        [
            Ktx2::numbered(128, tag).bytes(),
            Ktx2::numbered(128 >> tag, 2).bytes(),
            png(8, [tag; 4]),
            m.glb(),
            n.text("n.bin").into(),
            n.buffer,
            format!("require t\ntexture {}\n", TEXTURES[usize::from(tag)]).into(),
            ["keep 9KiB\nbuffer 4KiB\n", "await s\nread n.bin\n"][usize::from(tag)].into(),
        ]
    })
}

fn texels(rng: &mut Rng) -> TextureData {
    let format = wgpu::TextureFormat::Rgba8Unorm;
    let residence = *rng.choice(&[Residence::Device, Residence::Device, Residence::Both, Residence::Host]).unwrap();
    let data = match rng.u8(..6) {
        0 => TextureData::produced(format, [128; 2], |_, size| Ok(vec![1; 4 * (size.width * size.height) as usize])),
        1 => TextureData::new(format, [4; 2], [0; 3]),
        _ => TextureData::new(format, [4; 2], [0; 64]),
    };
    data.settings(TextureSettings::default().residence(residence))
}

fn triangles(rng: &mut Rng) -> MeshData {
    MeshData::new(CORNERS, [0, 1, rng.u32(2..5)].repeat(rng.usize(..200)))
}

fn budget(rng: &mut Rng) -> Budget {
    Budget::device(Bytes::kib(rng.u64(130..600))).with(Domain::Staging, Bytes::kib(256))
}

fn view(rng: &mut Rng) -> View {
    facing(rng.u32(1..400) as f32).id(rng.u8(..2).into()).cut(rng.u8(..8) == 0)
}

fn take<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}

/// All that a program holds. Its handles may be stale.
#[derive(Default)]
struct Holdings {
    textures: Vec<Handle<Texture>>,
    meshes: Vec<Handle<Mesh>>,
    models: Vec<Handle<Model>>,
    scripts: Vec<Handle<Script>>,
    scopes: Vec<Scope>,
    placements: Vec<Placement>,
    reservations: Vec<Reservation<Texture>>,
    groups: Vec<BindGroup>,
    feedback: Option<Feedback>,
    regions: Vec<Regions>,
    prefetches: Vec<ViewPrefetch>,
    frames: Vec<Frame>,
    others: Vec<Box<dyn Any>>,
}

struct Program<'a> {
    rng: Rng,
    clock: Clock,
    storage: Storage,
    revisions: &'a [[Vec<u8>; 8]; 2],
    gpus: &'a [(Gpu, wgpu::BindGroupLayout); 2],
    device: usize,
    resources: Resources,
    held: Holdings,
}

impl<'a> Program<'a> {
    fn new(seed: u64, gpus: &'a [(Gpu, wgpu::BindGroupLayout); 2], revisions: &'a [[Vec<u8>; 8]; 2]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let clock = Clock::default();
        let storage = Storage::default();
        for (name, bytes) in FILES.iter().zip(&revisions[0]) {
            storage.files.insert(name, bytes.clone());
        }
        let preset = [Config::new, Config::development, Config::shipping][rng.usize(..3)];
        let mut config = preset(budget(&mut rng)).retry(Retry::default().timeout(Duration::from_secs(1)));
        for _ in 0..rng.u8(..3) {
            config = match rng.u8(..7) {
                0 => config.cache(Cache::Manual),
                1 => config.concurrent_loads(rng.usize(1..4)),
                2 => config.queue_limit(rng.usize(1..4)),
                3 => config.swap_interval(3),
                4 => config.vertex_layout(VertexLayout::default().single_arena(Bytes::kib(4), Bytes::kib(1))),
                5 => config.record_trace(true),
                _ => config.headroom(Bytes::kib(16)).frame_time(Duration::from_millis(16)),
            };
        }
        let gpu = &gpus[0].0;
        let resources = Resources::new(&gpu.device, &gpu.queue, storage.clone(), clock.drive(config)).unwrap();
        Self { rng, clock, storage, revisions, gpus, device: 0, resources, held: Holdings::default() }
    }

    /// In one of the ways to ask for an asset.
    fn ask<T: AssetType>(&mut self, keys: &[&str], list: fn(&mut Holdings) -> &mut Vec<Handle<T>>) {
        let Self { rng, resources, held, .. } = self;
        let key = keys[rng.usize(..keys.len())];
        let request = match rng.u8(..5) {
            0 => Request::<T>::new(key).priority(Priority::High),
            1 => Request::new(key).deadline(Duration::from_millis(30)),
            _ => Request::new(key).streamed(),
        };
        let handle = match (rng.u8(..8), rng.choice(&held.scopes)) {
            (0, _) => resources.prefetch(request),
            (1, _) => resources.find(request).unwrap_or_default(),
            (2..=5, Some(scope)) => scope.add(request),
            _ => held.keep(resources.request(request)),
        };
        list(held).push(handle);
    }

    /// The calls that take any handle.
    fn use_handle<T: 'static>(&mut self, handle: Handle<T>) {
        let Self { rng, resources, held, .. } = self;
        match rng.u8(..14) {
            0 => resources.pin(handle),
            1 => resources.unpin(handle),
            2 => assert_eq!(resources.unload(handle), resources.explain(handle).state.is_none()),
            3 => resources.raise(handle, Priority::Urgent),
            4 => resources.retry(handle),
            5 => _ = resources.evict_detail(handle),
            6 => resources.demand(handle, Demand::pixels(128.0)),
            7 => resources.set_importance(handle, rng.bool().then(|| Importance::default().floor(128.0))),
            8 | 9 => held.others.push(Box::new(resources.lease(handle))),
            10 => _ = resources.wait(handle, Duration::ZERO),
            11 => _ = std::pin::pin!(resources.loaded(handle)).poll(&mut Context::from_waker(Waker::noop())),
            12 => {
                _ = (resources.coverage(handle), resources.geometry_coverage(handle), resources.demanded_level(handle))
            }
            _ => _ = (resources.state(handle), resources.warnings(handle), resources.summaries(&[handle])),
        }
    }

    fn make(&mut self, texture: Handle<Texture>, mesh: Handle<Mesh>, script: Handle<Script>) {
        let Self { rng, resources, held, .. } = self;
        let key = if rng.u8(..4) == 0 { "a.ktx2" } else { "made" };
        let made = match rng.u8(..11) {
            0 => resources.create(key, texels(rng)),
            1 | 2 => resources.create_now(key, texels(rng)),
            3 => {
                let data = triangles(rng);
                let mesh = if rng.bool() { resources.create(key, data) } else { resources.create_now(key, data) };
                let handle = held.keep(mesh);
                return held.meshes.push(handle);
            }
            4 => {
                let handle = held.keep(resources.create_now(key, Script::default()));
                return held.scripts.push(handle);
            }
            5 => return resources.update(texture, texels(rng)),
            6 => return resources.update(mesh, triangles(rng)),
            7 => return resources.update(script, Script::default()),
            8 => return resources.restore_with(texture, || texels(&mut Rng::with_seed(0))),
            9 => return held.reservations.push(resources.reserve(key)),
            _ => match take(rng, &mut held.reservations) {
                Some(reservation) => resources.publish(reservation, texels(rng)),
                None => return,
            },
        };
        let handle = held.keep(made);
        held.textures.push(handle);
    }

    fn use_scopes(&mut self) {
        let Self { rng, resources, held, .. } = self;
        let Some(scope) = take(rng, &mut held.scopes).filter(|_| rng.u8(..8) > 0) else {
            return held.scopes.push(resources.scope("first"));
        };
        match rng.u8(..10) {
            0..=2 => {
                let next = resources.scope("next");
                if rng.bool() {
                    held.models.push(next.add(MODELS[0]));
                }
                next.replace(scope);
                return held.scopes.push(next);
            }
            3 => return held.scopes.extend(scope.cancel()),
            4 => scope.release_outgoing(),
            5 => scope.retry(),
            6 => scope.raise(Priority::High),
            7 => scope.set_importance(Importance::default().bias(1.0)),
            8 => _ = scope.wait(Duration::ZERO),
            _ => {
                _ = (scope.progress(), scope.failures(), scope.take_events());
                _ = std::pin::pin!(scope.loaded()).poll(&mut Context::from_waker(Waker::noop()));
            }
        }
        held.scopes.push(scope);
    }

    fn use_the_world(&mut self, texture: Handle<Texture>, mesh: Handle<Mesh>, model: Handle<Model>) {
        let Self { rng, resources, held, .. } = self;
        match rng.u8(..12) {
            0..=2 => held.placements.push(resources.place(model, IDENTITY)),
            3 => held.placements.push(resources.place_mesh(mesh, [texture], IDENTITY)),
            4 => {
                if let Some(placement) = rng.choice(&held.placements) {
                    placement.set_transform(glam::Mat4::from_scale(glam::Vec3::splat(rng.f32())).to_cols_array_2d());
                }
            }
            5 => resources.shift_origin([rng.f32(), 0.0, 0.0]),
            6 => {
                let near = Region::new("near").bounds(Bounds::new([-1.0; 3], [1.0; 3]), 12.0).needs("shared");
                let shared = Region::new("shared").asset::<Texture>(TEXTURES[rng.usize(..5)]);
                let regions = [near.model(MODELS[rng.usize(..3)], IDENTITY).sound::<Script>("s"), shared];
                if rng.u8(..8) == 0 {
                    _ = resources.occupancy(&regions, 1.0, Duration::ZERO);
                }
                held.regions.push(resources.regions(regions).unwrap());
            }
            7 => held.prefetches.push(resources.prefetch_view(view(rng))),
            8 => resources.set_listener(rng.bool().then_some([0.0; 3])),
            9 => resources.set_lead(rng.bool()),
            10 => _ = rng.choice(&held.regions).map(|it| (it.models(), it.held(), it.progress())),
            _ => _ = (rng.choice(&held.prefetches).map(|it| (it.is_ready(), it.coverage())), resources.lead_views()),
        }
    }

    fn use_the_gpu(&mut self, texture: Handle<Texture>) {
        let Self { rng, resources, held, gpus, device, .. } = self;
        let (gpu, layout) = &gpus[*device];
        match rng.u8(..10) {
            0 | 1 => held.groups.push(resources.bind(layout, [(0, Binding::texture(texture))])),
            2 => {
                let table = resources.table(2, Role::BaseColor).unwrap();
                held.others.push(Box::new((table.insert(texture), table)));
            }
            3 => held.feedback = resources.feedback(2).ok(),
            4 => held.others.push(Box::new(held.feedback.as_ref().map(|it| it.insert([texture])))),
            5 => {
                let domain = *rng.choice(&[Domain::Textures, Domain::Geometry, Domain::Decoded]).unwrap();
                held.others.push(Box::new(resources.charge("mine", domain, Bytes::kib(rng.u64(..200)))));
            }
            6 => resources.retire_buffer(gpu.buffer(4, wgpu::BufferUsages::COPY_DST)),
            7 => _ = resources.set_budget(budget(rng)),
            8 => resources.release_device(),
            _ => self.change_device(),
        }
    }

    fn change_device(&mut self) {
        let (next, layout) = &self.gpus[1 - self.device];
        self.held.frames.clear();
        let handover = Handover::new(&next.device, &next.queue).layout(&self.gpus[self.device].1, layout);
        if self.resources.set_device(handover).is_err() {
            self.held.groups.clear();
        }
        self.device = 1 - self.device;
    }

    fn use_the_files(&mut self) {
        let Self { rng, resources, held, storage, .. } = self;
        let at = rng.usize(..FILES.len());
        let bytes = &self.revisions[rng.usize(..2)][at];
        let outages = [ConnectionReset, NotFound, PermissionDenied].map(Outage::Error);
        match rng.u8(..12) {
            0..=2 => storage.files.insert(FILES[at], bytes.clone()),
            3 => storage.files.insert(FILES[at], &bytes[..bytes.len() / 2]),
            4 => _ = storage.files.remove(FILES[at]),
            5 | 6 => resources.reload(FILES[at]),
            7 => held.others.push(Box::new(resources.preview(FILES[at], bytes.clone()))),
            8 => storage.conditions().outage = rng.choice(outages),
            9 => storage.conditions().outage = rng.choice([Outage::Portal, Outage::Silence]),
            10 => storage.conditions().outage = None,
            _ => storage.conditions().mirrors = rng.u64(..2),
        }
    }

    fn use_the_manager(&mut self) {
        let Self { rng, resources, held, .. } = self;
        match rng.u8(..9) {
            0 => resources.retry_all(),
            1 => resources.unload_all(),
            2 => resources.trim(Bytes::kib(20)),
            3 => _ = (resources.report(), resources.explain_all(), resources.explain_key("m.glb")),
            4 => _ = (resources.counters(), resources.usage_by_type(), resources.summaries(&resources.assets())),
            5 => _ = (resources.failures(), resources.take_events(), resources.trace()),
            6 => resources.mark_loading(rng.bool()),
            7 => held.others.push(Box::new(resources.stream_audio_with("s", Bytes::kib(16)))),
            _ => {
                let id = Id::from_entropy([1; 16]);
                let mut entry = ManifestEntry::new(TEXTURES[rng.usize(..5)], "texture");
                entry.id = Some(id);
                entry.groups = vec!["group".into()];
                let mut builder = ManifestBuilder::new("");
                builder.add(entry);
                resources.set_manifest(builder.finish().unwrap());
                let mut reference = AssetRef::<Texture>::by_id(id);
                held.textures.push(reference.stream(resources).unwrap());
                held.others.push(Box::new(reference));
                held.scopes.push(resources.load_group("group").unwrap());
            }
        }
    }

    fn frame(&mut self) -> bool {
        let Self { rng, resources, held, .. } = self;
        self.clock.advance(*rng.choice(&[0, 16, 16, 100, 2000]).unwrap());
        let views = [view(rng)].map(|view| held.feedback.iter().fold(view, View::feedback));
        let frame = resources.begin_frame(&views[..rng.usize(..=1)]);
        for &texture in &held.textures {
            assert!(frame.texture(texture).texture().width() > 0);
        }
        for &mesh in &held.meshes {
            assert!(frame.mesh(mesh).indices().size() > 0);
        }
        for group in &held.groups {
            frame.bind_group(group);
        }
        if let Some((feedback, (device, queue))) = held.feedback.as_ref().zip(resources.device()) {
            let mut encoder = device.create_command_encoder(&Default::default());
            feedback.resolve(&frame, &mut encoder);
            queue.submit([encoder.finish()]);
        }
        let is_settled = frame.is_settled();
        held.frames.push(frame);
        held.frames.retain(|_| rng.u8(..3) == 0);
        is_settled
    }

    fn call(&mut self) {
        let Self { rng, held, .. } = self;
        let texture = rng.choice(&held.textures).copied().unwrap_or_default();
        let mesh = rng.choice(&held.meshes).copied().unwrap_or_default();
        let model = rng.choice(&held.models).copied().unwrap_or_default();
        let script = rng.choice(&held.scripts).copied().unwrap_or_default();
        let was_within = self.resources.usage().is_within_limits().then(|| self.resources.budget());
        match rng.u8(..40) {
            0..=2 => self.ask(&TEXTURES, |held| &mut held.textures),
            3 | 4 => self.ask(&MODELS, |held| &mut held.models),
            5 => self.ask(&MESHES, |held| &mut held.meshes),
            6 => self.ask(&SCRIPTS, |held| &mut held.scripts),
            7 | 8 => self.use_handle(texture),
            9 => self.use_handle(model),
            10 if rng.bool() => self.use_handle(mesh),
            10 => self.use_handle(script),
            11..=14 => self.make(texture, mesh, script),
            15..=17 => self.use_scopes(),
            18..=20 => self.use_the_world(texture, mesh, model),
            21 | 22 => self.use_the_gpu(texture),
            23..=25 => self.use_the_files(),
            26 => self.use_the_manager(),
            27..=29 => drop(take(rng, &mut held.others)),
            30 => held.drop_any(rng),
            _ => (0..rng.u8(1..5)).for_each(|_| _ = self.frame()),
        }
        let usage = self.resources.usage();
        assert!(was_within != Some(self.resources.budget()) || usage.is_within_limits(), "{usage}");
    }

    /// With the files and a device back, the work ends, and no fault of the storage is left.
    fn recover(&mut self) {
        self.storage.conditions().outage = None;
        self.held.reservations.clear();
        self.held.frames.clear();
        if self.resources.device().is_none() {
            self.change_device();
        }
        if self.resources.device().is_none() {
            return;
        }
        let is_of_storage = |asset: &Explanation| {
            let Some(State::Failed(error)) = &asset.state else { return false };
            let is_used = asset.keepers.iter().any(|it| matches!(it, Keeper::Callers(_) | Keeper::Scope(_)));
            is_used && ["connection reset", "no answer"].iter().any(|it| error.reason().contains(it))
        };
        let has_recovered = (0..200).any(|_| {
            self.clock.advance(1000);
            let is_settled = (0..2).all(|_| self.resources.begin_frame(&[]).is_settled());
            is_settled && !self.resources.explain_all().iter().any(is_of_storage)
        });
        let all = || self.resources.explain_all().iter().map(Explanation::to_string).collect::<Vec<_>>();
        assert!(has_recovered, "{:#?}", all());
        assert!(self.held.scopes.iter().all(|scope| scope.progress().is_finished()), "{:#?}", all());
    }

    fn play(mut self) {
        for _ in 0..self.rng.u8(10..70) {
            self.call();
        }
        if self.rng.bool() {
            self.recover();
        }
        let Self { mut rng, resources, held, .. } = self;
        if rng.u8(..8) == 0 {
            drop(resources);
            return assert!(held.scopes.iter().all(|scope| scope.progress().total == 0));
        }
        drop(held);
        let leftovers = resources.shutdown(Duration::from_secs(10));
        assert!(leftovers.usage.total() == Bytes::ZERO && leftovers.held.is_empty(), "{leftovers}");
    }
}

impl Holdings {
    fn keep<T: 'static>(&mut self, asset: Asset<T>) -> Handle<T> {
        let handle = asset.handle();
        self.others.push(Box::new(asset));
        handle
    }

    fn drop_any(&mut self, rng: &mut Rng) {
        match rng.u8(..6) {
            0 => drop(take(rng, &mut self.placements)),
            1 => drop(take(rng, &mut self.reservations)),
            2 => drop(take(rng, &mut self.groups)),
            3 => drop(take(rng, &mut self.regions)),
            4 => drop(take(rng, &mut self.prefetches)),
            _ => self.feedback = None,
        }
    }
}

fn device() -> (Gpu, wgpu::BindGroupLayout) {
    let (device, queue) = wgpu::Device::noop(&wgpu::DeviceDescriptor {
        required_features: wgpu::Features::TEXTURE_BINDING_ARRAY,
        required_limits: wgpu::Limits { max_binding_array_elements_per_shader_stage: 4, ..Default::default() },
        ..Default::default()
    });
    let gpu = Gpu { device, queue };
    let sample_type = wgpu::TextureSampleType::Float { filterable: true };
    let ty = wgpu::BindingType::Texture { sample_type, view_dimension: Default::default(), multisampled: false };
    let visibility = wgpu::ShaderStages::FRAGMENT;
    let layout = gpu.layout(wgpu::BindGroupLayoutEntry { binding: 0, visibility, ty, count: None });
    (gpu, layout)
}

/// In each, a reload fails during an outage, for an asset that it requires or for another file of its batch.
#[test]
fn the_rare_sequences_that_have_stalled_recover() {
    let revisions = revisions();
    let gpus = [device(), device()];
    play_seeds([40127, 47303, 71630, 85045].into_iter(), |seed| Program::new(seed, &gpus, &revisions).play());
}

#[test]
fn every_sequence_ends_with_its_work_done_and_the_ledger_at_zero() {
    if seeds(2).count() == 1 {
        _ = tracing_subscriber::fmt().with_env_filter("resident=debug").with_test_writer().without_time().try_init();
    }
    let revisions = revisions();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let revisions = &revisions;
            scope.spawn(move || {
                let gpus = [device(), device()];
                play_seeds(seeds(2000).skip(thread).step_by(threads), |seed| {
                    Program::new(seed, &gpus, revisions).play()
                });
            });
        }
    });
}
