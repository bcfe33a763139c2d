mod pilot;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::ensure;
use resident::{Budget, Bytes, Config, EvictionPolicy, Resources, Trace};

use resident_viewer::Loading;

use self::pilot::Flight;
use crate::adapter::{Compression, Gpu};
use crate::address::{self, Address};
use crate::files::Files;
use crate::flight::{FlightPath, PathClock, Report, SlowStorage, Speed};
use crate::page::{Chronicle, Forecast, Page};
use crate::stage::{Script, Stage};
use crate::{Global, Verdict, output, values};

/// Fly through a scene without a window, and report on the streaming
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  resident fly city.glb --budget 64MiB --latency 20ms --screenshot last.png")]
pub struct Args {
    /// A glTF or GLB file, an image, a set of tiles such as 'map/{z}/{x}/{y}.png', a list of regions as JSON, or one in a pack: game.pack:city.glb. It may be a URL
    pub scene: PathBuf,
    /// GPU memory for textures and geometry, or auto for what this machine has room for
    #[arg(long, default_value = "512MiB", value_name = "SIZE", value_parser = crate::values::budget)]
    pub budget: Budget,
    /// The flight, as JSON [default: an orbit that closes in on the scene, or a dive to an image's texels]
    #[arg(long, value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Frame n shows the path at n / fps seconds, and starts no earlier
    #[arg(long, default_value = "60", value_parser = values::frame_rate)]
    fps: f64,
    /// How many frames to fly [default: the whole path]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// Let streaming catch up before frame 0
    #[arg(long)]
    warm: bool,
    /// The viewport
    #[arg(long, default_value = "1280x720", value_name = "WxH", value_parser = values::resolution)]
    resolution: [u32; 2],
    /// Stream only, and draw just the screenshot
    #[arg(long)]
    pub no_draw: bool,
    /// Make each read take this long, on the path's time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    latency: Option<Duration>,
    /// Make the source take this long to seek, for each read that does not follow the last
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    seek: Option<Duration>,
    /// Read no more than this in each second of the path's time
    #[arg(long, value_name = "SIZE", value_parser = values::throughput)]
    throughput: Option<Bytes>,
    /// Fetch nothing ahead of the camera, for comparison
    #[arg(long)]
    no_lead: bool,
    /// Take demand from the GPU's feedback as well
    #[arg(long)]
    feedback: bool,
    /// Which levels go first: lru, age-cost or s3-fifo
    #[arg(long, default_value_t, value_name = "NAME")]
    policy: EvictionPolicy,
    /// Demand this many levels fewer of every texture, for comparison
    #[arg(long, default_value = "0", value_name = "LEVELS", value_parser = values::levels, allow_negative_numbers = true)]
    #[arg(conflicts_with = "feedback")]
    mip_bias: f32,
    /// No streaming and no budget: every level is resident before the first frame
    #[arg(long)]
    reference: bool,
    /// Write the last frame as a PNG
    #[arg(long, value_name = "FILE")]
    pub screenshot: Option<PathBuf>,
    /// Let streaming catch up before the screenshot
    #[arg(long)]
    settle: bool,
    /// What is drawn, and so what the screenshot shows
    #[arg(long, default_value = "shaded")]
    mode: resident_viewer::Mode,
    /// Write a web page about the flight: its timeline, its worst frames, and the assets at fault
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Exit with 1 if mean coverage is lower
    #[arg(long, value_name = "X", value_parser = values::share)]
    min_coverage: Option<f64>,
    /// Record the flight, for `replay` and `cook --order`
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
    quality: crate::scene::Quality,
    #[command(flatten)]
    source: crate::scene::Options,
}

impl Args {
    /// How it is flown, for a report.
    fn conditions(&self) -> [(&'static str, String); 3] {
        let list = |parts: &[Option<String>]| parts.iter().flatten().cloned().collect::<Vec<_>>().join(", ");
        let [width, height] = self.resolution;
        let flight = [
            Some(format!("{width}x{height} at {} frames a second", self.fps)),
            Some(self.path.as_ref().map_or("on the default path".into(), |path| format!("along {}", path.display()))),
            Some(if self.warm { "after the first view had loaded" } else { "from a cold start" }.into()),
            self.no_draw.then(|| "without drawing".into()),
        ];
        let demand = [
            Some(if self.feedback { "by rays and the GPU's feedback" } else { "by rays, without feedback" }.into()),
            Some(if self.no_lead { "with nothing fetched ahead" } else { "fetching ahead" }.into()),
            (self.mip_bias != 0.0).then(|| format!("with a mip bias of {}", self.mip_bias)),
        ];
        let is_pack = matches!(Address::of(&self.scene), Address::Pack(..));
        let place = if address::url(&self.scene).is_some() { "over HTTP" } else { "on disk" };
        let source = [
            Some(format!("{} {place}", if is_pack { "a pack" } else { "loose files" })),
            self.latency.map(|time| format!("with {} ms added to each read", time.as_millis())),
            self.seek.map(|time| format!("with {} ms for each seek", time.as_millis())),
            self.throughput.map(|rate| format!("at up to {rate} a second")),
        ];
        [("flown at", list(&flight)), ("visibility", list(&demand)), ("source", list(&source))]
    }

    pub fn files(&self) -> Files<'_> {
        let inputs = self.source.files().loads([&self.scene]).reads(&self.path);
        inputs.writes("screenshot", &self.screenshot).writes("trace", &self.trace).writes("report", &self.report)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    fly(args, global, &Gpu::headless(&global.without, args.budget)?)
}

/// What a flight has found.
pub struct Flown {
    pub report: Report,
    pub failures: Vec<resident::Error>,
    chronicle: Chronicle,
    trace: Trace,
}

/// Flies, and prints only the warnings.
pub fn measure(args: &Args, global: &Global, gpu: &Gpu) -> anyhow::Result<Flown> {
    let longest = gpu.device.limits().max_texture_dimension_2d;
    ensure!(args.resolution.iter().all(|&side| side <= longest), "this device draws at most {longest} pixels a side");
    let path = args.path.as_deref().map(|file| FlightPath::read(file, output::warning)).transpose()?;
    let clock = PathClock::default();
    let opening = Instant::now();
    let [latency, seek] = [args.latency, args.seek].map(Option::unwrap_or_default);
    let storage = SlowStorage::new(clock.clone(), Speed { latency, seek, throughput: args.throughput });
    let scene = args.source.open(&args.scene, global.root.as_deref(), &storage)?;
    let script = Script::read(&scene, &storage)?;
    let opening = opening.elapsed();
    let budget = if args.reference { Budget::device(Bytes::MAX) } else { args.budget };
    let time = clock.clone();
    let config = Config::new(budget).vertex_layout(resident_viewer::vertex_layout()).lead(!args.no_lead);
    // The source may be as slow as the flags say.
    let config = args.quality.configure(config.retry(resident::Retry::default().timeout(Duration::MAX)));
    let config = if args.reference { args.source.configure(config) } else { args.source.configure_cached(config) };
    let flyer = std::thread::current();
    let config = config.wake(move || flyer.unpark()).watch(args.watch).eviction_policy(args.policy);
    let config = config.record_trace(args.trace.is_some() || args.report.is_some());
    let resources = Resources::new(&gpu.device, &gpu.queue, scene.source, config.clock(move || time.now()))?;

    let mut report = Report {
        adapter: gpu.name(),
        budget_bytes: if args.reference { 0 } else { resources.budget().device_limit().get() },
        ..Report::default()
    };
    let mut flight = Flight::new(args, global, gpu, &resources, storage.clone());
    let asked = Instant::now() - opening;
    let loading = if args.reference { Loading::Whole(longest) } else { Loading::Streamed };
    let mut stage = Stage::new(&resources, script, loading)?;
    flight.fly(&mut stage, path, asked, &mut report)?;
    let trace = resources.trace();
    args.trace.iter().try_for_each(|file| trace.write(file))?;

    let failures = resources.failures();
    let counters = resources.counters();
    for line in stage.warnings(&resources) {
        output::note(line);
    }
    let last_gpu = flight.gpu.clone();
    report.peak_driver_bytes = flight.peak_driver_bytes.map(Bytes::get);
    let chronicle = std::mem::take(&mut flight.chronicle);
    storage.summarise(&mut report);
    flight.finish_caching(&mut stage)?;
    drop((flight, stage));
    report.arena_bytes = counters.arena_bytes.get();
    report.arena_slack_bytes = counters.arena_slack.get();
    report.failed_assets = output::failed_assets(&failures);
    report.peak_device_bytes = resources.usage().device().peak.get();
    report.uploaded_bytes = counters.uploaded_bytes.get();
    report.reloads = counters.reloads;
    report.rays = counters.rays;
    report.proxy_bytes = resources.usage().domain(resident::Domain::Proxies).peak.get();
    for counters in scene.packs.iter().map(|pack| pack.counters()) {
        report.backward_reads += counters.backward_reads;
        report.repeated_reads += counters.repeated_reads;
    }
    report.leaked_bytes = resources.shutdown(super::SHUTDOWN_PATIENCE).usage.total().get();
    report.validation_errors =
        gpu.validation_errors() + if last_gpu.device == gpu.device { 0 } else { last_gpu.validation_errors() };
    Ok(Flown { report, failures, chronicle, trace })
}

pub fn fly(args: &Args, global: &Global, gpu: &Gpu) -> Verdict {
    let Flown { report, failures, chronicle, trace } = measure(args, global, gpu)?;
    for failure in output::summarise(&failures).iter() {
        output::note(format_args!("error: {failure}"));
    }
    if global.json {
        output::json(&report)?;
    } else if report.frames > 0 {
        output::result(&report);
    }
    if let Some(file) = &args.report {
        let budget = if args.reference { Bytes::MAX } else { Bytes::new(report.budget_bytes) };
        let around = budget.min(Bytes::new(report.peak_device_bytes / 4 * 5));
        let has_flown = report.frames > 0;
        let replay = has_flown.then(|| trace.replay()).transpose()?;
        let mut forecast = replay.map(|it| Forecast::new(&it, &[args.policy], around, &[budget], args.min_coverage));
        let replayed = forecast.as_mut().and_then(|it| it.anchor(budget, &chronicle.samples));
        let title = format!("A flight through {}", address::shown(&args.scene));
        let facts = args.conditions().into_iter().chain(report.rows()).filter(|_| has_flown).collect();
        let failures = output::summarise(&failures);
        Page { title, facts, budget, failures, chronicle, forecast, replayed }.write(file)?;
    }
    let too_low = args.min_coverage.filter(|&least| report.coverage.mean < least);
    if let Some(least) = too_low {
        output::note(format_args!("error: mean coverage is {:.4}, below {least}", report.coverage.mean));
    }
    Ok(failures.is_empty() && too_low.is_none() && report.validation_errors == 0 && report.leaked_bytes == 0)
}
