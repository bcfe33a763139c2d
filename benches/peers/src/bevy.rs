//! Bevy, headless, with its asset server and its render world. Its schedules run on one thread, so that a frame can be timed.

mod bevy_mips;
mod mips;
mod trial;

use anyhow::{anyhow, bail};
use bevy::asset::RenderAssetUsages;
use bevy::ecs::schedule::SingleThreadedExecutor;
use bevy::gltf::{Gltf, GltfLoaderSettings};
use bevy::image::{CompressedImageFormats, ImageLoader, ImageLoaderSettings};
use bevy::log::LogPlugin;
use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy::render::mesh::RenderMesh;
use bevy::render::pipelined_rendering::PipelinedRenderingPlugin;
use bevy::render::render_asset::{RenderAssetBytesPerFrame, RenderAssets};
use bevy::render::render_resource::PollType;
use bevy::render::renderer::{RenderAdapterInfo, RenderDevice, RenderQueue};
use bevy::render::texture::GpuImage;
use bevy::window::ExitCondition;

use crate::bevy_mips::WithMips;
use crate::trial::{Contender, Job, Program, Reach};

fn parts(job: &Job) -> anyhow::Result<Vec<String>> {
    let mut parts = Vec::new();
    for model in job.files()?.iter().filter(|file| file.ends_with(".gltf")) {
        let (folder, _) = model.rsplit_once('/').expect("a model is in a folder");
        let document = gltf::json::Root::from_slice(&std::fs::read(job.folder.join(model))?)?;
        parts.extend(document.images.iter().filter_map(|image| Some(format!("{folder}/{}", image.uri.as_ref()?))));
    }
    Ok(parts)
}

struct Bevy {
    app: App,
    images: Vec<Handle<Image>>,
    models: Vec<Handle<Gltf>>,
    /// The images of the models.
    parts: Vec<String>,
    /// How many of the images are known to be on the GPU.
    reached: usize,
    last_frame: Option<PollType>,
}

impl Bevy {
    fn new(job: &Job) -> anyhow::Result<Self> {
        let mut pools = TaskPoolOptions::default();
        pools.io.min_threads = job.threads;
        pools.io.max_threads = job.threads;
        let plugins = DefaultPlugins
            .set(TaskPoolPlugin { task_pool_options: pools })
            .set(AssetPlugin {
                file_path: job.folder.display().to_string(),
                meta_check: bevy::asset::AssetMetaCheck::Never,
                ..default()
            })
            .set(WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() })
            .set(LogPlugin { level: bevy::log::Level::ERROR, ..default() })
            .disable::<PipelinedRenderingPlugin>()
            // Nothing is drawn, and no other program has a renderer.
            .disable::<bevy::pbr::PbrPlugin>()
            .disable::<bevy::core_pipeline::CorePipelinePlugin>();
        let mut app = App::new();
        app.add_plugins(plugins);
        while app.plugins_state() == bevy::app::PluginsState::Adding {
            bevy::tasks::tick_global_task_pools_on_main_thread();
        }
        app.finish();
        app.cleanup();
        app.register_asset_loader(WithMips(ImageLoader::new(CompressedImageFormats::BC)));
        if job.contender == Contender::BevyCapped {
            app.insert_resource(RenderAssetBytesPerFrame::new(16 << 20));
        }
        for part in app.sub_apps_mut().iter_mut() {
            for (_, schedule) in part.world_mut().resource_mut::<Schedules>().iter_mut() {
                schedule.set_executor(SingleThreadedExecutor::new());
            }
        }
        for _ in 0..10 {
            app.update();
        }
        Ok(Self { app, images: Vec::new(), models: Vec::new(), parts: parts(job)?, reached: 0, last_frame: None })
    }

    fn render<R: Resource>(&self) -> &R {
        self.app.sub_app(RenderApp).world().resource()
    }
}

impl Program for Bevy {
    fn ask(&mut self, files: &[String]) -> anyhow::Result<()> {
        // No copy stays in the main world, as its docs advise for what is only drawn.
        const USAGE: RenderAssetUsages = RenderAssetUsages::RENDER_WORLD;
        let server = self.app.world().resource::<AssetServer>();
        for file in files.iter().cloned() {
            if file.ends_with(".gltf") {
                let settings = |it: &mut GltfLoaderSettings| (it.load_meshes, it.load_materials) = (USAGE, USAGE);
                self.models.push(server.load_builder().with_settings(settings).load(file));
            } else {
                let settings = |it: &mut ImageLoaderSettings| (it.asset_usage, it.is_srgb) = (USAGE, true);
                self.images.push(server.load_builder().with_settings(settings).load(file));
            }
        }
        Ok(())
    }

    fn frame(&mut self) -> anyhow::Result<()> {
        self.app.update();
        let wait = PollType::Wait { submission_index: Some(self.render::<RenderQueue>().submit([])), timeout: None };
        if let Some(before) = self.last_frame.replace(wait) {
            self.render::<RenderDevice>().poll(before)?;
        }
        Ok(())
    }

    fn reach(&mut self) -> anyhow::Result<Reach> {
        let images = self.app.sub_app(RenderApp).world().resource::<RenderAssets<GpuImage>>();
        let world = self.app.world();
        self.reached += self.images[self.reached..].iter().take_while(|image| images.get(*image).is_some()).count();
        let server = world.resource::<AssetServer>();
        let first_ids = self.images.get(self.reached).map(|it| it.id().untyped()).into_iter();
        if first_ids
            .chain(self.models.iter().map(|it| it.id().untyped()))
            .any(|id| server.recursive_dependency_load_state(id).is_failed())
        {
            bail!("an asset has failed");
        }
        if self.reached < self.images.len() || !self.models.iter().all(|it| server.is_loaded(it)) {
            return Ok(Reach::Loading);
        }
        // With these features, Bevy never calls one of the models loaded with its dependencies. So its parts are counted.
        let has_image = |file: &String| server.get_handle::<Image>(file).is_none_or(|it| images.get(&it).is_some());
        let meshes = self.render::<RenderAssets<RenderMesh>>().iter().count();
        let is_whole = self.parts.iter().all(has_image) && meshes >= world.resource::<Assets<Mesh>>().len();
        Ok(if is_whole { Reach::Whole } else { Reach::Loading })
    }

    fn wait_for_gpu(&mut self) -> anyhow::Result<()> {
        self.render::<RenderDevice>().poll(PollType::wait_indefinitely())?;
        Ok(())
    }

    fn texture_bytes(&mut self) -> u64 {
        let descriptors = self.render::<RenderAssets<GpuImage>>().iter().map(|(_, image)| &image.texture_descriptor);
        let levels = descriptors.flat_map(|it| (0..).map_while(|level| Some((it.format, it.mip_level_size(level)?))));
        levels.map(|(format, size)| format.theoretical_memory_footprint(size.physical_size(format))).sum()
    }

    fn unload(&mut self) {
        (self.images, self.models) = default();
    }
}

fn main() -> anyhow::Result<()> {
    let job: Job = serde_json::from_str(&std::env::args().nth(2).ok_or(anyhow!("it is started by `peers`"))?)?;
    let mut bevy = Bevy::new(&job)?;
    let is_software = format!("{:?}", bevy.render::<RenderAdapterInfo>().device_type) == "Cpu";
    trial::run(&job, &mut bevy, trial::memory("VmRSS:"), is_software)
}
