mod charges;
mod feedback_cost;
mod gpu_copy;
mod idle_frame;
mod measuring;
mod swaps;
mod table_cost;
mod uploads;
mod workload;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum as _;
use serde::Serialize;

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
    /// Check that no texture takes more from the allocator than it is charged
    Charges,
    /// Check that textures have the right pixels after each kind of swap
    SwappedPixels,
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
    /// The upload allowance that this adapter copies in 2 ms
    SuggestedAllowance,
    /// The staging limit that goes with it
    SuggestedBelt,
}

impl Name {
    fn text(self) -> String {
        self.to_possible_value().map(|name| name.get_name().to_owned()).unwrap_or_default()
    }

    /// What the adapter lacks for it.
    fn obstacle(self, gpu: &Gpu) -> Option<&'static str> {
        let features = gpu.device.features();
        let flags = gpu.adapter.get_downlevel_capabilities().flags;
        let (lack, has_it) = match self {
            Self::Charges => ("allocator report", gpu.device.generate_allocator_report().is_some()),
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
    fn measure(self, gpu: &Gpu, copy: &mut Option<Measurement>, faults: &mut Vec<String>) -> Result<Measurement> {
        let mut copy = || copy.map_or_else(|| gpu_copy::measure(gpu), Ok).map(|it| *copy.insert(it));
        match self {
            Self::Charges => charges::check(gpu, faults),
            Self::SwappedPixels => swaps::check(gpu, faults),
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

fn aligned([name, unit, own, baseline, other, ratio, wall]: &[impl std::fmt::Display; 7]) -> String {
    format!("{name:<21}{unit:<10}{own:<15}{baseline:<24}{other:<15}{ratio:<7}{wall}")
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        Files::default().writes("table", &self.markdown)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let gpu = Gpu::for_benchmarks(&global.without, gpu_copy::TIMESTAMPS)?;
    let title = format!("{}{}", gpu.name(), if gpu.is_software() { ", a software adapter" } else { "" });
    if !global.json {
        output::result(format_args!("{title}\n\n{}", aligned(&HEADINGS)));
    }
    let mut markdown = format!("{title}\n\n| {} |\n{}|\n", HEADINGS.join(" | "), "|---".repeat(HEADINGS.len()));
    let mut copy = None;
    let mut faults = Vec::new();
    for &name in if args.names.is_empty() { Name::value_variants() } else { &args.names } {
        if let Some(lack) = name.obstacle(&gpu) {
            ensure!(args.names.is_empty(), "{} needs {lack}, which {} lacks", name.text(), gpu.name());
            output::note(format_args!("{} is left out: this adapter has no {lack}", name.text()));
            continue;
        }
        let measurement = name.measure(&gpu, &mut copy, &mut faults)?;
        ensure!(gpu.validation_errors() == 0, "wgpu reported errors, so the figures would mean nothing");
        let row = Row { name, measurement, adapter: gpu.name(), software: gpu.is_software() };
        markdown += &format!("| {} |\n", row.cells().join(" | "));
        if global.json { output::json(&row)? } else { output::result(aligned(&row.cells())) }
    }
    for fault in &faults {
        output::note(format_args!("error: {fault}"));
        markdown += &format!("\n- **Failed:** {fault}");
    }
    if let Some(file) = &args.markdown {
        std::fs::write(file, markdown).with_context(|| format!("{} cannot be written", file.display()))?;
    }
    Ok(faults.is_empty())
}
