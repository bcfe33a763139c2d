//! The app, which is the same with the plugin and without.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use bevy::app::PluginsState;
use bevy::asset::{RecursiveDependencyLoadState, UnapprovedPathMode, UntypedAssetId};
use bevy::camera::RenderTarget;
use bevy::core_pipeline::tonemapping::DebandDither;
use bevy::image::{CompressedImageFormatSupport, ImageLoader};
use bevy::log::LogPlugin;
use bevy::pbr::PreparedMaterial;
use bevy::prelude::*;
use bevy::render::erased_render_asset::ErasedRenderAssets;
use bevy::render::error_handler::{RenderErrorHandler, RenderErrorPolicy};
use bevy::render::pipelined_rendering::PipelinedRenderingPlugin;
use bevy::render::render_asset::RenderAssetBytesPerFrame;
use bevy::render::render_resource::{PipelineCache, PollType, TextureFormat};
use bevy::render::renderer::{RenderAdapter, RenderAdapterInfo, RenderDevice, RenderInstance, RenderQueue};
use bevy::render::settings::RenderCreation;
use bevy::render::view::screenshot::{Screenshot, ScreenshotCaptured};
use bevy::render::{RenderApp, RenderPlugin};
use bevy::window::ExitCondition;
use bevy_resident::{ResidentPlugin, Streaming, TextureBudget, ready_to_show};

use crate::Arguments;
use crate::bevy_mips::WithMips;

const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Resource, Default)]
struct Errors(u32);

pub struct Game {
    pub app: App,
    pub camera: Entity,
    pub scene_file: PathBuf,
    target: Handle<Image>,
    /// What the allocator had for images before any scene.
    idle_texture_bytes: u64,
    pub peak_texture_bytes: Option<u64>,
    /// The wall time of each update since this was cleared, without the wait for the GPU.
    pub frame_times: Vec<Duration>,
}

fn no_op_device() -> Result<RenderCreation> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = wgpu::Backends::NOOP;
    descriptor.backend_options.noop.enable = true;
    descriptor.flags = wgpu::InstanceFlags::empty();
    let instance = wgpu::Instance::new(descriptor);
    let adapter = pollster::block_on(instance.request_adapter(&default()))?;
    let required_features = wgpu::Features::TEXTURE_COMPRESSION_BC | wgpu::Features::INDIRECT_FIRST_INSTANCE;
    let wanted = wgpu::DeviceDescriptor { required_features, ..default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;
    let info = RenderAdapterInfo::new(adapter.get_info());
    Ok(RenderCreation::manual(
        device.into(),
        RenderQueue::new(queue),
        info,
        RenderAdapter::new(adapter),
        RenderInstance::new(instance),
    ))
}

impl Game {
    /// Rendering is not pipelined, so that an update's time is all of one frame's.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let render_creation = if arguments.no_draw || arguments.crowd.is_some() { no_op_device()? } else { default() };
        let scene =
            arguments.scene.canonicalize().map_err(|error| anyhow!("{}: {error}", arguments.scene.display()))?;
        let file_path = scene.with_file_name("").display().to_string();
        let mut app = App::new();
        app.add_plugins(
            DefaultPlugins
                .set(AssetPlugin { file_path, unapproved_path_mode: UnapprovedPathMode::Allow, ..default() })
                .set(WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() })
                .set(RenderPlugin { render_creation, ..default() })
                .disable::<LogPlugin>()
                .disable::<PipelinedRenderingPlugin>(),
        );
        if !arguments.plain {
            let mut plugin = ResidentPlugin::default();
            if arguments.no_cache {
                plugin = plugin.cache_folder(None);
            }
            if let Some(pack) = &arguments.pack {
                plugin = plugin.source(resident::Pack::open(pack)?);
            }
            app.add_plugins(plugin);
            app.insert_resource(arguments.budget.map_or(TextureBudget::Auto, |it| TextureBudget::Bytes(it.get())));
        }
        app.insert_resource(RenderAssetBytesPerFrame { max_bytes: arguments.upload_cap.map(|it| it.get() as usize) });
        app.init_resource::<Errors>().insert_resource(RenderErrorHandler(|_, world, _| {
            world.resource_mut::<Errors>().0 += 1;
            RenderErrorPolicy::Ignore
        }));
        while app.plugins_state() == PluginsState::Adding {
            bevy::tasks::tick_global_task_pools_on_main_thread();
        }
        app.finish();
        app.cleanup();
        if arguments.mips {
            let formats = app.world().resource::<CompressedImageFormatSupport>().0;
            app.register_asset_loader(WithMips(ImageLoader::new(formats)));
        }

        let world = app.world_mut();
        let [width, height] = arguments.resolution;
        let target = world.add_asset(Image::new_target_texture(width, height, TextureFormat::Rgba8UnormSrgb, None));
        let ambient = AmbientLight { brightness: 600.0, ..default() };
        let output = (RenderTarget::from(target.clone()), Msaa::Off, DebandDither::Disabled);
        let camera = world.spawn((Camera3d::default(), output, ambient)).id();
        let sun = Transform::default().looking_to(vec3(-1.0, -3.0, -2.0), Dir3::Y);
        world.spawn((DirectionalLight { illuminance: 3000.0, ..default() }, sun));
        let scene_file = scene.file_name().unwrap_or_default().into();
        let mut game = Self {
            app,
            camera,
            scene_file,
            target,
            idle_texture_bytes: 0,
            peak_texture_bytes: None,
            frame_times: default(),
        };
        game.settle()?;
        game.idle_texture_bytes = game.peak_texture_bytes.take().unwrap_or(0);
        game.frame_times.clear();
        Ok(game)
    }

    pub fn server(&self) -> &AssetServer {
        self.app.world().resource()
    }

    pub fn streaming(&self) -> Option<&Streaming> {
        self.app.world().get_resource()
    }

    pub fn errors(&self) -> u32 {
        self.app.world().resource::<Errors>().0
    }

    pub fn aim(&mut self, camera: resident_viewer::Camera) {
        let [eye, target] = [camera.eye, camera.target].map(|point| Vec3::from(point.to_array().map(|it| it as f32)));
        let near = (eye.distance(target) / 100.0).min(0.1);
        let projection =
            Projection::from(PerspectiveProjection { fov: camera.fov_y, near, far: f32::MAX, ..default() });
        let transform = Transform::from_translation(eye).looking_at(target, Dir3::Y);
        self.app.world_mut().entity_mut(self.camera).insert((transform, projection));
    }

    pub fn frame(&mut self) -> Result<()> {
        let started = Instant::now();
        self.app.update();
        self.frame_times.push(started.elapsed());
        let device = self.app.world().resource::<RenderDevice>();
        device.poll(PollType::wait_indefinitely())?;
        if let Some(report) = device.wgpu_device().generate_allocator_report() {
            // Bevy labels all its textures but the images.
            let is_image =
                |name: &str| name == "Unlabeled texture" || (name.starts_with("resident ") && name.contains('.'));
            let bytes: u64 = report.allocations.iter().filter(|it| is_image(&it.name)).map(|it| it.size).sum();
            self.peak_texture_bytes = self.peak_texture_bytes.max(Some(bytes.saturating_sub(self.idle_texture_bytes)));
        }
        Ok(())
    }

    pub fn until(&mut self, mut is_done: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        while !is_done(self)? {
            ensure!(started.elapsed() < PATIENCE, "it has not loaded in {PATIENCE:?}");
            self.frame()?;
        }
        Ok(())
    }

    pub fn has_loaded(&self, asset: impl Into<UntypedAssetId>) -> Result<bool> {
        match self.server().recursive_dependency_load_state(asset) {
            RecursiveDependencyLoadState::Failed(error) => bail!("{error}"),
            state => Ok(state.is_loaded()),
        }
    }

    /// Whether every material that an entity has is prepared, and every pipeline is compiled.
    pub fn can_draw_all(&mut self) -> bool {
        let mut materials = self.app.world_mut().query::<&MeshMaterial3d<StandardMaterial>>();
        let renderer = self.app.sub_app(RenderApp).world();
        let prepared = renderer.resource::<ErasedRenderAssets<PreparedMaterial>>();
        materials.iter(self.app.world()).all(|material| prepared.get(material.id()).is_some())
            && renderer.resource::<PipelineCache>().waiting_pipelines().next().is_none()
    }

    pub fn settle(&mut self) -> Result<()> {
        let mut quiet = 0;
        self.until(|game| {
            let is_quiet = game.can_draw_all()
                && game.streaming().is_none_or(Streaming::is_settled)
                && game.app.world_mut().run_system_cached(ready_to_show).unwrap_or(false);
            quiet = if is_quiet { quiet + 1 } else { 0 };
            Ok(quiet > 4)
        })
    }

    pub fn screenshot(&mut self, file: &Path) -> Result<()> {
        let (sender, pictures) = mpsc::channel();
        let mut request = self.app.world_mut().spawn(Screenshot::image(self.target.clone()));
        request.observe(move |captured: On<ScreenshotCaptured>| _ = sender.send(captured.image.clone()));
        self.until(|_| {
            let Ok(picture) = pictures.try_recv() else { return Ok(false) };
            picture
                .try_into_dynamic()?
                .into_rgb8()
                .save(file)
                .map_err(|error| anyhow!("{}: {error}", file.display()))?;
            Ok(true)
        })
    }
}
