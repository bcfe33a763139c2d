//! The demo in a browser: it streams a scene over HTTP, and lets the user fly through it. docs/web.md has its options.

#![cfg(target_family = "wasm")]

mod adapter;
mod controls;
mod input;
mod measure;
mod page;
mod tour;
mod widgets;

use std::time::Duration;

use anyhow::{Context as _, Result};
use resident::internal::formats::sniff::{is_pattern, type_by_name};
use resident::{Budget, Bytes, Config, Frame, Http, Key, Layers, Pack, Resources, Source as _};
use resident_viewer::flight_path::FlightPath;
use resident_viewer::{Camera, Loading, Renderer, Scene};
use wasm_bindgen::prelude::*;

use self::adapter::Gpu;
use self::controls::Controls;

const USUAL_BUDGET: Bytes = Bytes::mib(64);
/// The produced map is 2 to this power a side.
const MAP_DEPTH: u32 = 18;

#[wasm_bindgen(start)]
fn start() {
    page::log_to_console();
    wasm_bindgen_futures::spawn_local(async {
        if let Err(error) = run().await {
            page::write("status", "");
            page::write("trouble", &format!("{error:#}"));
            page::note(format_args!("error: {error:#}"));
        }
    });
}

struct Viewer {
    gpu: Gpu,
    http: Http,
    resources: Resources,
    scene: Scene,
    renderer: Renderer,
}

/// The folder of a scene, and its key in that.
fn locate(address: &str) -> Result<(Http, Key)> {
    Ok(match address.find('{').filter(|_| is_pattern(address)) {
        Some(brace) => {
            let (folder, pattern) = address.split_at(address[..brace].rfind('/').map_or(0, |at| at + 1));
            (Http::of_file(&format!("{folder}tiles"))?.0, Key::new(pattern))
        }
        None => Http::of_file(address)?,
    })
}

async fn read_path(address: &str) -> Result<FlightPath> {
    let (folder, key) = Http::of_file(address)?;
    let bytes = folder.read(&key, 0..u64::MAX).await.context(key.clone())?.bytes().into();
    FlightPath::parse(bytes, |warning| tracing::warn!("{key}: {warning}")).context(key.clone())
}

async fn run() -> Result<()> {
    let seconds = page::number::<f64>("measure")?;
    let gpu = Gpu::open().await?;
    let mut config = Config::new(Budget::device(USUAL_BUDGET)).vertex_layout(resident_viewer::vertex_layout());
    if let Some(milliseconds) = page::number("allowance")? {
        config = config.work_allowance(Duration::from_millis(milliseconds));
    }

    page::write("status", "Opening the scene");
    let address = page::option("scene");
    let path = page::option("path").or(address.is_none().then(|| "tour.json".into()));
    let address = address.unwrap_or("world.pack:world.gltf".into());
    let (pack, inner) = address.split_once(".pack:").map(|(pack, key)| (format!("{pack}.pack"), key)).unzip();
    let (http, key) = locate(pack.as_ref().unwrap_or(&address))?;
    let (source, key) = match inner {
        Some(inner) => (Layers::new().with(Pack::open_from(http.clone(), key).await?), inner.into()),
        None => (Layers::new().with(http.clone()), key),
    };
    let resources = Resources::new(&gpu.device, &gpu.queue, source, config)?;
    let controls = Controls::new(&resources);
    let scene = if address == "map" {
        let map = resident_viewer::map::produced(MAP_DEPTH).settings(Loading::Streamed.image_settings());
        Scene::of_texture(resources.create("map", map))
    } else if type_by_name(key.path().as_ref()) == "texture" || is_pattern(key.path()) {
        Scene::of_image(&resources, key, Loading::Streamed)
    } else {
        Scene::of_model(&resources, key, Loading::Streamed)
    };
    let renderer = Renderer::new(&gpu.device, &gpu.queue, gpu.format);
    let mut viewer = Viewer { gpu, http, resources, scene, renderer };
    let path = match path {
        Some(address) => Some(read_path(&address).await?),
        None => None,
    };
    match seconds {
        Some(seconds) => measure::fly(&mut viewer, path, seconds).await,
        None => tour::Tour::new(viewer, controls, path).run().await,
    }
}

impl Viewer {
    /// Draws in the upper left `size` of the target.
    fn draw(
        &mut self,
        frame: &Frame,
        camera: &Camera,
        whole: [u32; 2],
        size: [u32; 2],
        over: impl FnOnce(&wgpu::TextureView),
    ) {
        let models = self.scene.models();
        self.renderer.adopt(&self.resources, frame, &models);
        self.gpu.present(whole, |target| {
            self.renderer.draw(frame, &models, camera, target, size);
            over(target);
        });
    }
}
