use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use resident::{Asset, Budget, Bytes, Config, Frame, Handover, Model, Resources, State, View};

use crate::adapter::{Compression, Gpu};
use crate::flight::{FlightPath, PathClock, Recorder, Report, SlowStorage};
use crate::render::{self, Camera, Renderer};
use crate::{Global, Verdict, output};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
/// Between frames that are not paced, the workers get the processor for this long, or until they have something.
const BREATH: Duration = Duration::from_millis(1);

/// Fly through a scene without a window, and report on the streaming
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  resident fly city.glb --budget 64MiB --latency 20ms --screenshot last.png")]
pub struct Args {
    /// A glTF or GLB file, or one in a pack: game.pack:city.glb
    pub scene: PathBuf,
    /// GPU memory for textures and geometry
    #[arg(long, default_value = "512MiB", value_name = "SIZE")]
    pub budget: Bytes,
    /// The flight, as JSON [default: an orbit that closes in on the scene]
    #[arg(long, value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Frame n shows the path at n / fps seconds, and starts no earlier
    #[arg(long, default_value = "60", value_parser = frame_rate)]
    fps: f64,
    /// How many frames to fly [default: the whole path]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// Let streaming catch up before frame 0
    #[arg(long)]
    warm: bool,
    /// The viewport
    #[arg(long, default_value = "1280x720", value_name = "WxH", value_parser = resolution)]
    resolution: [u32; 2],
    /// Stream only, and draw just the screenshot
    #[arg(long)]
    pub no_draw: bool,
    /// Make each read take this long, on the path's time
    #[arg(long, value_name = "TIME", value_parser = time)]
    latency: Option<Duration>,
    /// Make the source take this long to seek, for each read that does not follow the last
    #[arg(long, value_name = "TIME", value_parser = time)]
    seek: Option<Duration>,
    /// Read no more than this in each second of the path's time
    #[arg(long, value_name = "SIZE", value_parser = throughput)]
    throughput: Option<Bytes>,
    /// Fetch nothing ahead of the camera, for comparison
    #[arg(long)]
    no_lead: bool,
    /// No streaming and no budget: every level is resident before the first frame
    #[arg(long)]
    reference: bool,
    /// Write the last frame as a PNG
    #[arg(long, value_name = "FILE")]
    pub screenshot: Option<PathBuf>,
    /// Let streaming catch up before the screenshot
    #[arg(long)]
    settle: bool,
    /// Exit with 1 if mean coverage is lower
    #[arg(long, value_name = "X", value_parser = share)]
    min_coverage: Option<f64>,
    /// Record the order of first use, for `cook --order`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Reload the files that change during the flight
    #[arg(long)]
    watch: bool,
    /// Destroy the device at this frame, and go on with a new one
    #[arg(long, value_name = "N")]
    lose_device_at: Option<u32>,
    /// Open that new device without these formats
    #[arg(long, value_name = "FORMATS", value_delimiter = ',', requires = "lose_device_at")]
    then_without: Vec<Compression>,
    #[command(flatten)]
    source: crate::scene::Options,
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|fps| (0.01..=1e6).contains(fps)).ok_or("write a number of frames a second, like 60")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("write a number from 0 to 1, like 0.99")
}

fn resolution(text: &str) -> Result<[u32; 2], &'static str> {
    let side = |text: &str| text.trim().parse().ok().filter(|&side| side > 0);
    text.split_once(['x', 'X', '×'])
        .and_then(|(width, height)| Some([side(width)?, side(height)?]))
        .ok_or("write it like 1280x720")
}

fn time(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| "write it with a unit, like 50ms or 2s")
}

fn throughput(text: &str) -> Result<Bytes> {
    let rate: Bytes = text.trim().trim_end_matches("/s").parse()?;
    ensure!(rate > Bytes::ZERO, "nothing would ever be read");
    Ok(rate)
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    fly(args, global, &Gpu::headless(&global.without)?)
}

pub fn fly(args: &Args, global: &Global, gpu: &Gpu) -> Verdict {
    let longest = gpu.device.limits().max_texture_dimension_2d;
    ensure!(args.resolution.iter().all(|&side| side <= longest), "this device draws at most {longest} pixels a side");
    for (file, what) in [(&args.screenshot, "screenshot"), (&args.trace, "trace")] {
        if let Some(folder) = file.as_deref().and_then(|file| file.parent()).filter(|it| !it.as_os_str().is_empty()) {
            ensure!(folder.is_dir(), "{}: there is no such folder for the {what}", folder.display());
        }
    }
    let path = args.path.as_deref().map(FlightPath::read).transpose()?;
    let (clock, opening) = (PathClock::default(), Instant::now());
    let storage =
        SlowStorage::new(clock.clone(), [args.latency, args.seek].map(Option::unwrap_or_default), args.throughput);
    let scene = args.source.open(&args.scene, global.root.as_deref(), &storage)?;
    let (key, opening) = (scene.model(&storage)?, opening.elapsed());
    let (budget, time) = (if args.reference { Bytes::MAX } else { args.budget }, clock.clone());
    let config = Config::new(Budget::device(budget)).vertex_layout(render::vertex_layout()).lead(!args.no_lead);
    // The source may be as slow as the flags say.
    let config = args.source.configure(config.retry(resident::Retry::default().timeout(Duration::MAX)));
    let flyer = std::thread::current();
    let config = config.wake(move || flyer.unpark()).watch(args.watch);
    let config = if args.trace.is_some() { config.record_trace() } else { config };
    let resources = Resources::new(&gpu.device, &gpu.queue, scene.source, config.clock(move || time.now()))?;

    let mut report = Report {
        adapter: gpu.name(),
        budget_bytes: if args.reference { 0 } else { budget.get() },
        ..Report::default()
    };
    let (renderer, target) = (Renderer::new(gpu, FORMAT), render::target(&gpu.device, FORMAT, args.resolution));
    let settings = render::model_settings();
    let asked = Instant::now() - opening;
    let model = if args.reference { resources.load_with(key, settings) } else { resources.stream_with(key, settings) };
    let mut flight = Flight { args, global, gpu: gpu.clone(), resources: &resources, clock, model, renderer, target };
    flight.fly(path, asked, &mut report)?;
    args.trace.iter().try_for_each(|file| resources.trace().write(file))?;

    let (failures, counters) = (resources.failures(), resources.counters());
    resources.warnings(&flight.model).iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    output::summarise(&failures).iter().for_each(|failure| output::note(format_args!("error: {failure}")));
    let last_gpu = flight.gpu.clone();
    drop(flight);
    report.failed_assets = failures.iter().map(Into::into).collect();
    report.peak_device_bytes = resources.usage().device().peak.get();
    (report.uploaded_bytes, report.reloads) = (counters.uploaded.get(), counters.reloads);
    storage.summarise(&mut report);
    for counters in scene.packs.iter().map(|pack| pack.counters()) {
        report.backward_reads += counters.backward_reads;
        report.repeated_reads += counters.repeated_reads;
    }
    report.leaked_bytes = resources.shutdown(super::SHUTDOWN_PATIENCE).usage.total().get();
    report.validation_errors =
        gpu.validation_errors() + if last_gpu.device == gpu.device { 0 } else { last_gpu.validation_errors() };

    if global.json {
        output::json(&report)?;
    } else if report.frames > 0 {
        output::result(&report);
    }
    let too_low = args.min_coverage.filter(|&least| report.coverage.mean < least);
    if let Some(least) = too_low {
        output::note(format_args!("error: mean coverage is {:.4}, below {least}", report.coverage.mean));
    }
    Ok(failures.is_empty() && too_low.is_none() && report.validation_errors == 0 && report.leaked_bytes == 0)
}

struct Flight<'a> {
    args: &'a Args,
    global: &'a Global,
    gpu: Gpu,
    resources: &'a Resources,
    clock: PathClock,
    model: Asset<Model>,
    renderer: Renderer,
    target: wgpu::TextureView,
}

impl Flight<'_> {
    /// Leaves the report without frames if the scene fails or is refused.
    fn fly(&mut self, path: Option<FlightPath>, asked: Instant, report: &mut Report) -> Result<()> {
        let args = self.args;
        let _placed = self.resources.place(&self.model, resident::IDENTITY);
        let state = |flight: &Self| flight.resources.state(&flight.model);
        let failed = |flight: &Self| matches!(state(flight), State::Failed(_));

        let first_view: Vec<_> = path.iter().map(|path| path.camera(0.0).view(args.resolution)).collect();
        let frame = self.run_until(&first_view, |frame| frame.get(&self.model).is_some() || failed(self));
        let Some(model) = frame.get(&self.model) else { return Ok(()) };
        let path = path.unwrap_or_else(|| FlightPath::orbit(model.bounds()));
        self.renderer.adopt(self.resources, &frame, &self.model);
        drop(frame);

        let first_view = [path.camera(0.0).view(args.resolution)];
        drop(self.run_until(&first_view, |frame| !frame.coverage().is_loading()));
        report.first_frame_ms = asked.elapsed().as_secs_f64() * 1e3;
        if args.warm || args.reference {
            drop(self.run_until(&first_view, Frame::is_settled));
        }
        if !failed(self) {
            self.fly_path(&path, report)?;
        }
        // Only the textures that have loaded know their size.
        let frame = self.run_until(&[], |_| state(self) != State::Loading);
        frame.get(&self.model).into_iter().for_each(|model| report.weigh(model, &frame));
        Ok(())
    }

    fn fly_path(&mut self, path: &FlightPath, report: &mut Report) -> Result<()> {
        let args = self.args;
        let frames = args.frames.unwrap_or(((path.seconds() * args.fps + 1e-6) as u32).saturating_add(1));
        let seconds = |index: u32| f64::from(index) / args.fps;
        let (started, clock_start) = (Instant::now(), self.clock.now());
        let (mut recorder, mut last, mut drawing) = (Recorder::default(), None, None);
        if let Some(frame) = args.lose_device_at {
            ensure!(frame < frames, "the device cannot be lost at frame {frame}: the flight has {frames}, from 0");
        }
        let progress = indicatif::ProgressBar::new(frames.into());
        for index in progress.wrap_iter(0..frames) {
            let due = Duration::from_secs_f64(seconds(index));
            std::thread::sleep(due.saturating_sub(started.elapsed()));
            self.clock.advance_to(clock_start + due);
            let views = path.views(seconds(index.saturating_sub(1)), seconds(index), args.resolution);

            if args.lose_device_at == Some(index) {
                (last, drawing) = (None, None);
                self.change_device()?;
            }
            if args.watch {
                progress.suspend(|| output::events(self.resources));
            }

            let update = Instant::now();
            drop(last.take());
            let frame = self.resources.begin_frame(&views);
            recorder.frame(frame.coverage(), update.elapsed());

            if !args.no_draw {
                // As with a swap chain, a GPU may be one frame behind. lavapipe may not: it would make the next
                // submission, which is the library's, wait for the drawing.
                let drawn = self.draw(&frame, &path.camera(seconds(index)));
                let awaited = if self.gpu.is_software() { Some(drawn) } else { drawing.replace(drawn) };
                if awaited.is_some() {
                    self.gpu.device.poll(wgpu::PollType::Wait { submission_index: awaited, timeout: None })?;
                }
            }
            last = Some(frame);
        }
        progress.finish_and_clear();
        recorder.summarise(report);

        let camera = path.camera(seconds(frames - 1));
        let frame = last
            .filter(|_| !args.settle)
            .unwrap_or_else(|| self.run_until(&[camera.view(args.resolution)], Frame::is_settled));
        report.coverage.last = frame.coverage().ratio().into();
        if let Some(file) = &args.screenshot {
            self.draw(&frame, &camera);
            render::readback::save_png(&self.gpu, &self.target, file)?;
        }
        Ok(())
    }

    fn change_device(&mut self) -> Result<()> {
        self.resources.release_device();
        self.gpu.device.destroy();
        self.gpu = self.gpu.another(&[&self.global.without[..], &self.args.then_without].concat())?;
        self.renderer = Renderer::new(&self.gpu, FORMAT);
        self.target = render::target(&self.gpu.device, FORMAT, self.args.resolution);
        Ok(self.resources.set_device(Handover::new(&self.gpu.device, &self.gpu.queue))?)
    }

    fn draw(&mut self, frame: &Frame, camera: &Camera) -> wgpu::SubmissionIndex {
        self.renderer.adopt(self.resources, frame, &self.model);
        self.renderer.draw(frame, frame.get(&self.model), camera, &self.target)
    }

    /// Runs frames that are neither paced nor drawn, in real time.
    fn run_until(&self, views: &[View], done: impl Fn(&Frame) -> bool) -> Frame {
        let (started, clock_start) = (Instant::now(), self.clock.now());
        loop {
            self.clock.advance_to(clock_start + started.elapsed());
            if let Some(frame) = Some(self.resources.begin_frame(views)).filter(&done) {
                return frame;
            }
            std::thread::park_timeout(BREATH);
        }
    }
}
