mod charges;
mod feedback_cost;
mod flight;
mod formats;
mod gpu_copy;
mod host_frames;
mod idle_frame;
mod measuring;
mod reserved;
mod swaps;
mod table_cost;
mod tiles;
mod uploads;
mod workload;

use std::cell::LazyCell;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum as _;
use serde::Serialize;

use self::host_frames::Case;
use self::measuring::Measurement;
use self::uploads::Figure;
use crate::adapter::Gpu;
use crate::files::Files;
use crate::{Global, Verdict, output};

/// Check the library on this machine's adapter, and measure it beside a baseline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  resident bench upload_cost")]
pub struct Args {
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
    /// Also write the figures as a Markdown table
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
enum Name {
    /// Check that no texture takes more from the allocator than it is charged, or much less
    Charges,
    /// Check what the allocator holds against the budget while levels come and go, with the advised memory hints
    Reserved,
    /// As reserved, with wgpu's default memory hints, where its slack is no fault
    ReservedDefault,
    /// Check the pixels of every format that the adapter has
    FormatPixels,
    /// Check that textures have the right pixels after each kind of swap
    SwappedPixels,
    /// Check the pixels of a produced image of 262,144 a side, in tiles
    TilePixels,
    /// Check a flight through a small demo world, with drawing
    Flight,
    /// The host's longest frame in wall time while 512 MiB load on a new device, against its quiet frames
    FrameCold,
    /// As frame_cold, for the second load
    FrameWarm,
    /// As frame_cold, while they are unloaded
    FrameUnloading,
    /// The longer of frame_cold and frame_unloading, with the allocator's blocks preallocated
    FramePreallocated,
    /// The longer of frame_cold and frame_unloading, with the advised memory hints
    FrameAdvised,
    /// The render thread's time for each MiB, at 16 MiB a frame of 4096x4096 textures, against Queue::write_texture
    UploadCost,
    /// As upload_cost, with 2048x2048 textures, which makes four times as many copies
    #[value(name = "upload_cost_2k")]
    #[serde(rename = "upload_cost_2k")]
    UploadCost2k,
    /// How fast those reach the GPU when frames are not paced
    UploadThroughput,
    /// The render thread's longest frame while they load
    WorstFrame,
    /// The time until all of them can be drawn, when they are streamed
    FirstFrame,
    /// The time from the request for one texture until a frame has it on the GPU
    RequestLatency,
    /// A frame in which nothing changes, against Device::poll
    IdleFrame,
    /// The GPU's time for each MiB that it copies to a texture, against a copy to a buffer
    GpuCopy,
    /// The render thread's time for a table of 4,096 textures with 16 swaps a frame, against a rebuild for each swap
    TableCost,
    /// As table_cost, with the swaps batched into every fourth frame
    TableCostBatched,
    /// The time of the viewer's feedback passes, against that of drawing the picture
    FeedbackGpu,
    /// The render thread's time in the library with feedback, against that with the estimate alone
    FeedbackThread,
    /// The time to draw a screen of tiles, against that of an ordinary texture
    TileShader,
    /// The render thread's time in a pan over an image of 262,144 a side, against one of 16,384
    TileFrame,
    /// The time from a jump until that image is sharp, against producing and encoding the tiles that it shows
    TileJump,
    /// The upload allowance that this adapter copies in 2 ms
    SuggestedAllowance,
    /// The staging limit that goes with it
    SuggestedBelt,
    /// As swapped_pixels, on the machine's GL adapter
    GlPixels,
    /// As tile_pixels, on the machine's GL adapter
    GlTiles,
    /// As flight, on the machine's GL adapter
    GlFlight,
}

impl Name {
    fn text(self) -> String {
        self.to_possible_value().map(|name| name.get_name().to_owned()).unwrap_or_default()
    }

    /// Whether it can find a promise broken.
    fn is_check(self) -> bool {
        use Name::*;
        matches!(
            self,
            Charges
                | Reserved
                | ReservedDefault
                | FormatPixels
                | SwappedPixels
                | TilePixels
                | Flight
                | GlPixels
                | GlTiles
                | GlFlight
        )
    }

    /// What the adapter lacks for it.
    fn obstacle(self, gpu: &Gpu) -> Option<&'static str> {
        let features = gpu.device.features();
        let flags = gpu.adapter.get_downlevel_capabilities().flags;
        let (lack, has_it) = match self {
            Self::Charges | Self::Reserved | Self::ReservedDefault => {
                ("allocator report", gpu.device.generate_allocator_report().is_some())
            }
            Self::GpuCopy => ("timestamps", features.contains(gpu_copy::TIMESTAMPS)),
            Self::TableCost | Self::TableCostBatched => {
                ("texture arrays", features.contains(wgpu::Features::TEXTURE_BINDING_ARRAY))
            }
            Self::FeedbackGpu | Self::FeedbackThread => {
                ("storage for fragment shaders", flags.contains(wgpu::DownlevelFlags::FRAGMENT_WRITABLE_STORAGE))
            }
            _ => return None,
        };
        (!has_it).then_some(lack)
    }

    /// Three are from one measurement, which `copy` keeps. A check adds a line to `faults` for each case that fails.
    fn measure(
        self,
        gpu: &Gpu,
        global: &Global,
        copy: &mut Option<Measurement>,
        faults: &mut Vec<String>,
    ) -> Result<Measurement> {
        let mut copy = || copy.map_or_else(|| gpu_copy::measure(gpu), Ok).map(|it| *copy.insert(it));
        match self {
            Self::Charges => charges::check(gpu, faults),
            Self::Reserved => reserved::check(gpu, true, faults),
            Self::ReservedDefault => reserved::check(gpu, false, faults),
            Self::FormatPixels => swaps::check_formats(gpu, faults),
            Self::SwappedPixels | Self::GlPixels => swaps::check(gpu, faults),
            Self::Flight | Self::GlFlight => flight::check(gpu, global, faults),
            Self::TilePixels | Self::GlTiles => tiles::check(gpu, faults),
            Self::TileShader => tiles::shader_cost(gpu),
            Self::TileFrame => tiles::frame_cost(gpu),
            Self::TileJump => tiles::jump(gpu),
            Self::FrameCold => host_frames::measure(gpu, Case::Cold),
            Self::FrameWarm => host_frames::measure(gpu, Case::Warm),
            Self::FrameUnloading => host_frames::measure(gpu, Case::Unloading),
            Self::FramePreallocated => host_frames::measure(gpu, Case::Preallocated),
            Self::FrameAdvised => host_frames::measure(gpu, Case::Advised),
            Self::UploadCost => uploads::measure(gpu, Figure::Cost, 4096),
            Self::UploadCost2k => uploads::measure(gpu, Figure::Cost, 2048),
            Self::UploadThroughput => uploads::measure(gpu, Figure::Throughput, 2048),
            Self::WorstFrame => uploads::measure(gpu, Figure::WorstFrame, 2048),
            Self::FirstFrame => uploads::measure(gpu, Figure::FirstFrame, 2048),
            Self::RequestLatency => uploads::measure(gpu, Figure::Latency, 1024),
            Self::IdleFrame => idle_frame::measure(gpu),
            Self::GpuCopy => copy(),
            Self::TableCost => table_cost::measure(gpu, 1),
            Self::TableCostBatched => table_cost::measure(gpu, 4),
            Self::FeedbackGpu => feedback_cost::measure(gpu, feedback_cost::Part::Gpu),
            Self::FeedbackThread => feedback_cost::measure(gpu, feedback_cost::Part::Thread),
            Self::SuggestedAllowance => Ok(gpu_copy::suggest(&copy()?)[0]),
            Self::SuggestedBelt => Ok(gpu_copy::suggest(&copy()?)[1]),
        }
    }
}

#[derive(Serialize)]
struct Row {
    name: Name,
    #[serde(flatten)]
    measurement: Measurement,
    adapter: String,
    software: bool,
}

const HEADINGS: [&str; 7] = ["Benchmark", "Unit", "Median", "Baseline", "Its median", "Ratio", "In wall time"];

impl Row {
    fn cells(&self) -> [String; 7] {
        let it = self.measurement;
        let figure = |value: f64, spread: f64| {
            let digits = if value < 10.0 { 2 } else { usize::from(value < 100.0) };
            if spread > 0.0 { format!("{value:.digits$} ±{spread:.digits$}") } else { format!("{value:.digits$}") }
        };
        let ratio = |own: f64, other: f64| {
            if 4.0 * own < other { format!("1/{:.0}", other / own) } else { format!("{:.2}", own / other) }
        };
        [
            self.name.text(),
            it.unit.into(),
            figure(it.value, it.spread),
            it.baseline.into(),
            figure(it.baseline_value, it.baseline_spread),
            ratio(it.value, it.baseline_value),
            ratio(it.wall_value, it.wall_baseline_value),
        ]
    }
}

/// A row of a Markdown table that can be read as it is.
fn aligned([name, unit, own, baseline, other, ratio, wall]: &[impl std::fmt::Display; 7]) -> String {
    format!("| {name:<19} | {unit:<8} | {own:<13} | {baseline:<22} | {other:<13} | {ratio:<6} | {wall:<12} |")
}

fn describe(gpu: &Gpu) -> String {
    let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = gpu.adapter.get_info();
    let software = if gpu.is_software() { ", a software adapter" } else { "" };
    format!("{name}{software}, on {backend:?}: {}", format!("{driver} {driver_info}").trim())
}

/// What a user can paste into a bug report. It is printed as it grows, unless the output is JSON.
struct Page {
    text: String,
    is_shown: bool,
}

impl Page {
    fn line(&mut self, line: impl std::fmt::Display) {
        self.text += &format!("{line}\n");
        if self.is_shown {
            output::result(line);
        }
    }
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        Files::default().writes("table", &self.markdown)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let gpu = Gpu::for_benchmarks(&global.without, gpu_copy::TIMESTAMPS)?;
    let mut page = Page { text: String::new(), is_shown: !global.json };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    page.line(format_args!("{}\n", describe(&gpu)));
    page.line(format_args!("resident {}, on {} with {cores} cores\n", env!("CARGO_PKG_VERSION"), std::env::consts::OS));
    page.line(aligned(&HEADINGS));
    page.line(aligned(&[""; 7]).replace(' ', "-"));
    let gl = LazyCell::new(|| Gpu::on_gl(&global.without));
    let mut copy = None;
    let mut checks = 0;
    let mut remarks = Vec::new();
    let mut faults = Vec::new();
    for &name in if args.names.is_empty() { Name::value_variants() } else { &args.names } {
        let gpu = if matches!(name, Name::GlPixels | Name::GlTiles | Name::GlFlight) { gl.as_ref() } else { Ok(&gpu) };
        let gpu = gpu.map_err(|error| format!("{error:#}")).and_then(|gpu| match name.obstacle(gpu) {
            Some(lack) => Err(format!("it needs {lack}, which {} lacks", gpu.name())),
            None => Ok(gpu),
        });
        let gpu = match gpu {
            Ok(gpu) => gpu,
            Err(cause) => {
                ensure!(args.names.is_empty(), "{}: {cause}", name.text());
                remarks.push(format!("{} is left out: {cause}", name.text()));
                continue;
            }
        };
        let errors_before = gpu.validation_errors();
        let mut found = Vec::new();
        let measured = name.measure(gpu, global, &mut copy, &mut found);
        checks += usize::from(name.is_check());
        match measured {
            _ if gpu.validation_errors() > errors_before => found.push("wgpu reported errors".into()),
            Err(error) => found.push(format!("{error:#}")),
            Ok(measurement) => {
                let row = Row { name, measurement, adapter: gpu.name(), software: gpu.is_software() };
                page.line(aligned(&row.cells()));
                if global.json {
                    output::json(&row)?;
                }
            }
        }
        faults.extend(found.into_iter().map(|fault| format!("{}: {fault}", name.text())));
    }
    remarks.extend(LazyCell::get(&gl).into_iter().flatten().map(|gl| format!("The GL adapter is {}", describe(gl))));
    remarks.extend(faults.iter().map(|fault| format!("**Failed** in {fault}")));
    if !remarks.is_empty() {
        page.line(format_args!("\n- {}", remarks.join("\n- ")));
    }
    page.line(match (faults.len(), checks) {
        (0, 0) => "\n**Verdict:** none, since no check was run.".into(),
        (0, _) => format!("\n**Verdict:** the promises hold. Checks that were run: {checks}."),
        (count, _) => format!("\n**Verdict:** a promise is broken. Faults that were found: {count}."),
    });
    for fault in &faults {
        output::note(format_args!("error: {fault}"));
    }
    if let Some(file) = &args.markdown {
        std::fs::write(file, page.text).with_context(|| format!("{} cannot be written", file.display()))?;
    }
    Ok(faults.is_empty())
}
