//! The demo in a browser: it streams a scene over HTTP, and flies a path through it. docs/web.md has its options.

#![cfg(target_family = "wasm")]

mod adapter;
mod page;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context as _, Result};
use resident::{Asset, Budget, Bytes, Config, Frame, Http, Model, Pack, Resources, Source as _, State};
use resident_viewer::flight_path::FlightPath;
use resident_viewer::{Camera, Mode, Renderer};
use wasm_bindgen::prelude::*;

use self::adapter::Gpu;
use self::page::option;

/// Of a measured flight.
const SIZE: [u32; 2] = [640, 360];

#[wasm_bindgen(start)]
fn start() {
    page::log_to_console();
    wasm_bindgen_futures::spawn_local(async {
        if let Err(error) = run().await {
            page::set("status", "textContent", format!("{error:#}"));
            page::note(format_args!("error: {error:#}"));
        }
    });
}

struct Viewer {
    gpu: Gpu,
    http: Http,
    resources: Resources,
    model: Asset<Model>,
    renderer: Renderer,
    /// What each `begin_frame` has taken, while a flight is measured.
    slices: Option<Vec<f64>>,
}

async fn run() -> Result<()> {
    let canvas = page::element("picture").unchecked_into();
    let seconds = option::<f64>("measure")?;
    let backends = if option::<String>("backend")?.as_deref() == Some("webgl") {
        wgpu::Backends::GL
    } else {
        wgpu::Backends::all()
    };
    let gpu = Gpu::open(canvas, backends).await?;
    let budget = option("budget")?.unwrap_or(Bytes::mib(64));
    let config = Config::new(Budget::device(budget)).vertex_layout(resident_viewer::vertex_layout());
    let config =
        option("allowance")?.into_iter().fold(config, |it, millis| it.work_allowance(Duration::from_millis(millis)));
    page::set("budget", "value", budget);

    let scene = option::<String>("scene")?;
    let tour = option::<String>("path")?.or(scene.is_none().then(|| "tour.json".into()));
    let scene = scene.unwrap_or("world.pack:world.gltf".into());
    let (pack, inner) = scene.split_once(".pack:").map(|(pack, key)| (format!("{pack}.pack"), key)).unzip();
    let (http, key) = Http::of_file(pack.as_ref().unwrap_or(&scene))?;
    let (resources, key) = match inner {
        Some(inner) => {
            (Resources::new(&gpu.device, &gpu.queue, Pack::open_from(http.clone(), key).await?, config)?, inner.into())
        }
        None => (Resources::new(&gpu.device, &gpu.queue, http.clone(), config)?, key),
    };
    let model = resources.stream_with(key, resident_viewer::model_settings());
    let _placed = resources.place(&model, resident::IDENTITY);
    let renderer = Renderer::new(&gpu.device, &gpu.queue, gpu.format);
    let mut viewer = Viewer { gpu, http, resources, model, renderer, slices: seconds.map(|_| Vec::new()) };
    let path = match tour.as_deref().map(Http::of_file).transpose()? {
        Some((folder, key)) => {
            let bytes = folder.read(&key, 0..u64::MAX).await?.bytes().into();
            FlightPath::parse(bytes, |warning| tracing::warn!("{key}: {warning}")).context(key.clone())?
        }
        None => loop {
            if let Some(bounds) = viewer.frame(&[]).await?.get(&viewer.model).map(Model::bounds) {
                break FlightPath::orbit(bounds);
            }
        },
    };
    match seconds {
        Some(seconds) => viewer.measure(&path, seconds).await,
        None => viewer.tour(&path).await,
    }
}

impl Viewer {
    async fn frame(&mut self, views: &[resident::View]) -> Result<Frame> {
        page::next_frame().await;
        let started = page::milliseconds();
        let frame = self.resources.begin_frame(views);
        for slices in self.slices.iter_mut() {
            slices.push(page::milliseconds() - started);
        }
        let usage = self.resources.usage();
        let received = self.http.counters().received_bytes;
        page::set("status", "textContent", format!("{}; {usage}; {received} received", frame.coverage()));
        if let State::Failed(error) = self.resources.state(&self.model) { Err(error.into()) } else { Ok(frame) }
    }

    fn draw(&mut self, frame: &Frame, camera: &Camera, size: [u32; 2]) {
        let models = [(self.model.handle(), glam::DMat4::IDENTITY)];
        self.renderer.adopt(&self.resources, frame, &models);
        self.gpu.present(size, |target| _ = self.renderer.draw(frame, &models, camera, target, size));
    }

    fn follow_controls(&mut self) {
        let text = |id| page::get(id, "value").as_string().unwrap_or_default();
        let mode = text("mode").parse().ok().and_then(|at: usize| Mode::ALL.get(at).copied()).unwrap_or_default();
        if std::mem::replace(&mut self.renderer.mode, mode) != mode {
            let swatch = |(name, [red, green, blue]): &(&str, [u8; 3])| {
                format!("<b style='color:rgb({red} {green} {blue})'>■</b> {name} ")
            };
            page::set("legend", "innerHTML", mode.legend().iter().map(swatch).collect::<String>());
        }
        // One that is half typed or too small leaves the budget as it is.
        let budget = self.resources.budget();
        if let Some(bytes) = text("budget").parse().ok().filter(|&bytes| bytes != budget.device_limit()) {
            _ = self.resources.set_budget(budget.with_device(bytes));
        }
    }

    async fn tour(&mut self, path: &FlightPath) -> Result<()> {
        let mut time = 0.0;
        let mut last = page::milliseconds();
        let is_idle = Arc::new(AtomicBool::new(true));
        loop {
            self.follow_controls();
            let passed = (page::milliseconds() - last) / 1e3;
            last += passed * 1e3;
            let step = if page::get("pause", "checked").is_truthy() { 0.0 } else { passed.min(0.25) };
            let before = time;
            time = if time > path.seconds() { 0.0 } else { time + step };
            let size =
                page::size("picture").map(|side| side.clamp(1, self.gpu.device.limits().max_texture_dimension_2d));
            let frame = self.frame(&path.views(time.min(before), time, size)).await?;
            // A browser does not wait for a slow GPU, and uploads would queue behind ever more pictures.
            if is_idle.swap(false, Ordering::Relaxed) {
                self.draw(&frame, &path.camera(time), size);
                let is_idle = is_idle.clone();
                self.gpu.queue.on_submitted_work_done(move || is_idle.store(true, Ordering::Relaxed));
            }
        }
    }

    /// As `resident fly --no-draw --settle` does. It logs one line of JSON, with the last picture.
    async fn measure(&mut self, path: &FlightPath, seconds: f64) -> Result<()> {
        while self.frame(&path.views(0.0, 0.0, SIZE)).await?.coverage().is_loading() {}
        let first_frame_bytes = self.http.counters().received_bytes;
        let started = page::milliseconds();
        let mut ratios = Vec::new();
        let mut time = 0.0;
        while time < seconds {
            let before = std::mem::replace(&mut time, seconds.min((page::milliseconds() - started) / 1e3));
            ratios.push(self.frame(&path.views(before, time, SIZE)).await?.coverage().ratio());
        }
        let frame = loop {
            if let Some(frame) = Some(self.frame(&[path.camera(seconds).view(SIZE)]).await?).filter(Frame::is_settled) {
                break frame;
            }
        };
        self.draw(&frame, &path.camera(seconds), SIZE);
        let mut slices = self.slices.take().unwrap_or_default();
        slices.sort_by(f64::total_cmp);
        let [p50, p99, max] = [50, 99, 100].map(|share| slices[(slices.len() - 1) * share / 100]);
        let report = serde_json::json!({
            "backend": self.gpu.backend.to_str(),
            "frames": slices.len(),
            "slice_ms": {"p50": p50, "p99": p99, "max": max},
            "coverage": {"mean": ratios.iter().sum::<f32>() / ratios.len() as f32, "last": frame.coverage().ratio()},
            "peak_device_bytes": self.resources.usage().device().peak.get(),
            "first_frame_bytes": first_frame_bytes.get(),
            "received_bytes": self.http.counters().received_bytes.get(),
            "failed_assets": self.resources.failures().len(),
            "picture": page::element("picture").unchecked_into::<web_sys::HtmlCanvasElement>().to_data_url().ok(),
        });
        web_sys::console::log_1(&format!("report {report}").into());
        Ok(())
    }
}
