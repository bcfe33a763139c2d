//! An app as `DefaultPlugins` make it, with pipelined rendering, that draws to an image.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy::app::PluginsState;
use bevy::camera::RenderTarget;
use bevy::core_pipeline::tonemapping::{DebandDither, Tonemapping};
use bevy::log::LogPlugin;
use bevy::prelude::*;
use bevy::render::gpu_readback::{Readback, ReadbackComplete};
use bevy::render::render_resource::{PipelineCache, PollType, TextureFormat, TextureUsages};
use bevy::render::renderer::RenderDevice;
use bevy::render::settings::{InstanceFlags, WgpuSettings};
use bevy::render::{RenderApp, RenderPlugin};
use bevy::time::TimeUpdateStrategy;
use bevy::window::ExitCondition;
use bevy::winit::WinitPlugin;
use bevy_resident::{ResidentPlugin, Streaming, TextureBudget, ready_to_show};
use image::RgbaImage;
use parking_lot::Mutex;

pub const SIDE: u32 = 256;
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Game {
    pub app: App,
    target: Handle<Image>,
    is_compiling: Arc<Mutex<bool>>,
}

pub fn plugin() -> ResidentPlugin {
    ResidentPlugin::default().cache_folder(None)
}

pub fn wgpu_settings() -> WgpuSettings {
    WgpuSettings { instance_flags: InstanceFlags::empty(), ..default() }
}

impl Game {
    pub fn new(assets: &Path) -> Self {
        Self::with(assets, Some(plugin()), |_| {})
    }

    pub fn with(assets: &Path, plugin: Option<ResidentPlugin>, build: impl FnOnce(&mut App)) -> Self {
        let mut app = App::new();
        let assets = AssetPlugin {
            file_path: assets.display().to_string(),
            watch_for_changes_override: Some(true),
            ..default()
        };
        app.add_plugins(
            DefaultPlugins
                .set(assets)
                .set(WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() })
                .set(RenderPlugin {
                    render_creation: wgpu_settings().into(),
                    synchronous_pipeline_compilation: true,
                    ..default()
                })
                .disable::<WinitPlugin>()
                .disable::<LogPlugin>(),
        );
        _ = bevy::log::tracing_subscriber::fmt().with_max_level(bevy::log::Level::WARN).with_test_writer().try_init();
        app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(16)));
        if let Some(plugin) = plugin {
            app.add_plugins(plugin).insert_resource(TextureBudget::mib(64));
        }
        build(&mut app);

        let is_compiling = Arc::new(Mutex::new(false));
        let flag = is_compiling.clone();
        app.sub_app_mut(RenderApp).add_systems(ExtractSchedule, move |pipelines: Res<PipelineCache>| {
            *flag.lock() = pipelines.waiting_pipelines().next().is_some();
        });
        while app.plugins_state() == PluginsState::Adding {
            bevy::tasks::tick_global_task_pools_on_main_thread();
        }
        app.finish();
        app.cleanup();
        let mut target = Image::new_target_texture(SIDE, SIDE, TextureFormat::Rgba8UnormSrgb, None);
        target.texture_descriptor.usage |= TextureUsages::COPY_SRC;
        let target = app.world_mut().add_asset(target);
        Self { app, target, is_compiling }
    }

    pub fn world(&mut self) -> &mut World {
        self.app.world_mut()
    }

    pub fn server(&self) -> &AssetServer {
        self.app.world().resource()
    }

    pub fn streaming(&self) -> &Streaming {
        self.app.world().resource()
    }

    pub fn image(&self, id: impl Into<AssetId<Image>>) -> &Image {
        self.app.world().resource::<Assets<Image>>().get(id).expect("it has loaded")
    }

    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world().spawn(bundle).id()
    }

    pub fn insert(&mut self, entity: Entity, bundle: impl Bundle) {
        self.world().entity_mut(entity).insert(bundle);
    }

    /// What makes a camera draw its colours unchanged to the picture.
    pub fn output(&self) -> impl Bundle {
        (RenderTarget::from(self.target.clone()), Msaa::Off, Tonemapping::None, DebandDither::Disabled)
    }

    /// A square of side 2 at the origin fills the picture from a distance of 1.
    pub fn camera(&mut self, distance: f32) -> Entity {
        let projection = Projection::from(PerspectiveProjection { fov: std::f32::consts::FRAC_PI_2, ..default() });
        self.spawn((Camera3d::default(), projection, Transform::from_xyz(0.0, 0.0, distance), self.output()))
    }

    pub fn scene(&mut self, file: &str) -> Entity {
        let scene = self.server().load(format!("{file}#Scene0"));
        self.spawn(WorldAssetRoot(scene))
    }

    /// With an unlit material, which alone holds the image.
    pub fn square(&mut self, file: &'static str, place: Vec3) -> (Entity, AssetId<Image>) {
        let image = self.load(file);
        let id = image.id();
        let material = StandardMaterial { base_color_texture: Some(image), unlit: true, ..default() };
        (self.square_of(material, place), id)
    }

    pub fn square_of<M: Material>(&mut self, material: M, place: Vec3) -> Entity {
        let material = MeshMaterial3d(self.world().add_asset::<M>(material));
        let mesh = Mesh3d(self.world().add_asset(Rectangle::new(2.0, 2.0)));
        self.spawn((mesh, material, Transform::from_translation(place)))
    }

    /// The material of the only mesh that has one.
    pub fn material(&mut self) -> &StandardMaterial {
        let world = self.app.world_mut();
        let id = world.query::<&MeshMaterial3d<StandardMaterial>>().single(world).unwrap().id();
        world.resource::<Assets<StandardMaterial>>().get(id).unwrap()
    }

    pub fn base_color(&mut self) -> AssetId<Image> {
        self.material().base_color_texture.as_ref().unwrap().id()
    }

    /// Bevy's default handler quits on any error of wgpu's.
    #[track_caller]
    pub fn update(&mut self) {
        self.app.update();
        assert_eq!(self.app.should_exit(), None, "wgpu has reported an error");
        _ = self.app.world().resource::<RenderDevice>().poll(PollType::wait_indefinitely());
    }

    #[track_caller]
    pub fn until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(started.elapsed() < PATIENCE, "it never happened");
            self.update();
        }
    }

    /// Runs until nothing has loaded, compiled or streamed for some frames.
    #[track_caller]
    pub fn settle(&mut self) {
        let mut quiet = 0;
        self.until(|game| {
            let is_streaming = game.world().get_resource::<Streaming>().is_some_and(|it| !it.is_settled());
            let is_busy = game.is_loading() || *game.is_compiling.lock() || !game.is_ready() || is_streaming;
            quiet = if is_busy { 0 } else { quiet + 1 };
            quiet > 8
        });
    }

    pub fn is_ready(&mut self) -> bool {
        self.world().run_system_cached(ready_to_show).unwrap()
    }

    fn is_loading(&mut self) -> bool {
        let server = self.server().clone();
        let world = self.world();
        let has_scene_coming = world
            .query::<&WorldAssetRoot>()
            .iter(world)
            .any(|root| server.recursive_dependency_load_state(&root.0).is_loading());
        has_scene_coming
            || world
                .get_resource::<Awaited>()
                .is_some_and(|it| it.0.iter().any(|&id| server.load_state(id).is_loading()))
    }

    /// Loads an asset, which `settle` then waits for.
    pub fn load<A: Asset>(&mut self, file: &'static str) -> Handle<A> {
        let handle = self.server().load(file);
        self.world().get_resource_or_init::<Awaited>().0.push(handle.id().untyped());
        handle
    }

    #[track_caller]
    pub fn picture(&mut self) -> RgbaImage {
        self.settle();
        self.snapshot()
    }

    pub fn snapshot(&mut self) -> RgbaImage {
        let result = Arc::new(Mutex::new(None));
        let sink = result.clone();
        let readback = self.spawn(Readback::texture(self.target.clone()));
        self.world().entity_mut(readback).observe(move |read: On<ReadbackComplete>| {
            sink.lock().get_or_insert_with(|| read.data.clone());
        });
        self.until(|_| result.lock().is_some());
        self.world().despawn(readback);
        RgbaImage::from_raw(SIDE, SIDE, result.lock().take().unwrap()).unwrap()
    }

    /// The bytes of the library's textures, and of those without a label, which are Bevy's images. wgpu's allocator says so.
    pub fn allocated(&self) -> [u64; 2] {
        let report = self.app.world().resource::<RenderDevice>().wgpu_device().generate_allocator_report().unwrap();
        let sum =
            |is_it: fn(&str) -> bool| report.allocations.iter().filter(|it| is_it(&it.name)).map(|it| it.size).sum();
        [sum(|name| name.starts_with("resident ") && name.contains('.')), sum(|name| name == "Unlabeled texture")]
    }
}

#[derive(Resource, Default)]
struct Awaited(Vec<bevy::asset::UntypedAssetId>);

pub fn psnr(a: &RgbaImage, b: &RgbaImage) -> f64 {
    let error: f64 = a.iter().zip(b.iter()).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * 0.75 * a.len() as f64 / error).log10()
}
