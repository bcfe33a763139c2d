use std::path::PathBuf;
use std::sync::Arc;

use bevy::asset::{AssetEventSystems, AssetMetaCheck};
use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy::render::renderer::{RenderDevice, RenderQueue};
use parking_lot::Mutex;
use resident::{Bytes, Cache, Config, DerivedCache, Layers, Resources, Source};

use crate::files::Files;
use crate::gltf::Stubbing;
use crate::images::Images;
use crate::materials::{self, StreamMaterials as _};
use crate::{Streaming, TextureBudget, TextureImportance, TextureQuality};
use crate::{demand, gltf, images, readiness, render, settings, streaming, tiled};

const CACHE_SIZE: Bytes = Bytes::gib(8);

/// The plugin's work at the end of each update, in order.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    /// Follows the changes of images, materials and entities.
    Listen,
    Demand,
}

type Change<T> = Box<dyn FnOnce(T) -> T + Send>;

/// Streams the textures of materials. Add it after `DefaultPlugins`.
pub struct ResidentPlugin {
    cache_folder: Option<PathBuf>,
    sources: Mutex<Vec<Change<Layers>>>,
    configs: Mutex<Vec<Change<Config>>>,
}

impl Default for ResidentPlugin {
    fn default() -> Self {
        let program = std::env::current_exe().ok().and_then(|path| Some(path.file_stem()?.to_owned()));
        let cache_folder = dirs::cache_dir().zip(program).map(|(caches, name)| caches.join(name).join("derived"));
        Self { cache_folder, sources: default(), configs: default() }
    }
}

impl ResidentPlugin {
    /// Where decoded and compressed images are kept between runs, in at most 8 GiB. By default that is the user's cache folder, under
    /// the name of the executable. With `None`, nothing is written to disk.
    #[must_use]
    pub fn cache_folder(mut self, folder: Option<PathBuf>) -> Self {
        self.cache_folder = folder;
        self
    }

    /// Reads textures from `source`, such as a [`Pack`](resident::Pack), by their asset paths. What it lacks comes from the sources that
    /// were added before it, and in the end from Bevy's.
    #[must_use]
    pub fn source(mut self, source: impl Source) -> Self {
        self.sources.get_mut().push(Box::new(|layers| layers.with(source)));
        self
    }

    /// Changes the library's own settings, such as its workers or its upload allowance.
    #[must_use]
    pub fn configure(mut self, change: impl FnOnce(Config) -> Config + Send + 'static) -> Self {
        self.configs.get_mut().push(Box::new(change));
        self
    }

    fn config(&self, world: &World) -> Config {
        // In Bevy, what is dropped is freed.
        let mut config = Config::shipping(world.resource::<TextureBudget>().to_budget()).cache(Cache::Off);
        if let Some(side) = world.resource::<TextureQuality>().max_size {
            config = config.max_texture_size(side);
        }
        if let Some(folder) = &self.cache_folder {
            config = config.derived_cache(DerivedCache::new(folder, CACHE_SIZE));
        }
        self.configs.lock().drain(..).fold(config, |config, change| change(config))
    }

    fn start(&self, app: &mut App) -> Result<Stubbing> {
        let world = app.world();
        let device = world.get_resource::<RenderDevice>().ok_or("add ResidentPlugin after DefaultPlugins")?;
        let queue = world.resource::<RenderQueue>();
        let files = Files::new(world.resource::<AssetServer>().clone(), self.sources.lock().drain(..));
        let resources = Arc::new(Resources::new(device.wgpu_device(), queue, files.source(), self.config(world))?);
        let images = Images::new(resources.clone(), files.clone(), app);
        let stubs = images.stubs();
        let tiled = tiled::TiledImages::new(app.world().resource());
        app.insert_resource(Streaming::new(resources, images, tiled));
        let never_reads_meta = |plugin: &&AssetPlugin| matches!(plugin.meta_check, AssetMetaCheck::Never);
        Ok(Stubbing { files, stubs, reads_meta: !app.get_added_plugins::<AssetPlugin>().iter().any(never_reads_meta) })
    }
}

impl Plugin for ResidentPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<TextureBudget>()
            .init_resource::<TextureQuality>()
            .register_type::<TextureBudget>()
            .register_type::<TextureQuality>()
            .register_type::<TextureImportance>();
        if app.get_sub_app(RenderApp).is_none() {
            return;
        }
        let stages = (Stage::Listen, Stage::Demand).chain().after(AssetEventSystems);
        app.configure_sets(Last, stages.run_if(resource_exists::<Streaming>));
        app.add_plugins((
            images::plugin,
            materials::plugin,
            demand::plugin,
            readiness::plugin,
            render::plugin,
            settings::plugin,
            streaming::plugin,
        ));
        app.stream_material::<StandardMaterial>().add_plugins(tiled::plugin);
        gltf::reserve_loader(app);
    }

    fn finish(&self, app: &mut App) {
        if app.get_sub_app(RenderApp).is_some() {
            let stubbing = self.start(app).inspect_err(|error| error!("no texture is streamed: {error}"));
            gltf::register_loader(app, stubbing.ok());
        }
    }
}
