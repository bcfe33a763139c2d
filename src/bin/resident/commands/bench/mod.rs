mod feedback_cost;
mod table_cost;
mod upload_cost;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum as _;
use serde::Serialize;

use crate::adapter::Gpu;
use crate::{Global, Verdict, output};

/// Measure the library on this machine's adapter, each time beside a baseline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  resident bench upload_cost")]
pub struct Args {
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
enum Name {
    /// The render thread's time for each MiB, at 16 MiB a frame of 4096x4096 textures, against Queue::write_texture
    UploadCost,
    /// The same with 2048x2048 textures, which makes four times as many copies
    #[value(name = "upload_cost_2k")]
    #[serde(rename = "upload_cost_2k")]
    UploadCost2k,
    /// The render thread's time for a table of 4,096 textures with 16 swaps a frame, against a rebuild for each swap
    TableCost,
    /// The same with the swaps batched into every fourth frame
    TableCostBatched,
    /// The time of the viewer's feedback passes, against that of drawing the picture
    FeedbackGpu,
    /// The render thread's time in the library with feedback, against that with the estimate alone
    FeedbackThread,
}

impl Name {
    fn text(self) -> String {
        self.to_possible_value().map(|name| name.get_name().to_owned()).unwrap_or_default()
    }
}

/// The field names are the JSON keys.
#[derive(Serialize)]
struct Measurement {
    unit: &'static str,
    value: f64,
    baseline: &'static str,
    baseline_value: f64,
    /// The values above are the thread's processor time. These also count the time that it waits, or is pushed aside
    /// by workers and by a software adapter's threads.
    wall_value: f64,
    wall_baseline_value: f64,
}

#[derive(Serialize)]
struct Row {
    name: Name,
    #[serde(flatten)]
    measurement: Measurement,
    adapter: String,
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let gpu = Gpu::for_benchmarks(&global.without)?;
    if !global.json {
        output::result(format_args!("{}{}", gpu.name(), if gpu.is_software() { ", a software adapter" } else { "" }));
    }
    let has_arrays = gpu.device.features().contains(wgpu::Features::TEXTURE_BINDING_ARRAY);
    let has_atomics =
        gpu.adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::FRAGMENT_WRITABLE_STORAGE);
    for &name in if args.names.is_empty() { Name::value_variants() } else { &args.names } {
        let measurement = match name {
            Name::UploadCost => upload_cost::measure(&gpu, 4096)?,
            Name::UploadCost2k => upload_cost::measure(&gpu, 2048)?,
            Name::TableCost | Name::TableCostBatched if args.names.is_empty() && !has_arrays => {
                output::note(format_args!("{} is left out: this adapter has no texture arrays", name.text()));
                continue;
            }
            Name::FeedbackGpu | Name::FeedbackThread if args.names.is_empty() && !has_atomics => {
                output::note(format_args!("{} is left out: this adapter cannot give feedback", name.text()));
                continue;
            }
            Name::FeedbackGpu => feedback_cost::measure(&gpu, feedback_cost::Part::Gpu)?,
            Name::FeedbackThread => feedback_cost::measure(&gpu, feedback_cost::Part::Thread)?,
            Name::TableCost => table_cost::measure(&gpu, 1)?,
            Name::TableCostBatched => table_cost::measure(&gpu, 4)?,
        };
        ensure!(gpu.validation_errors() == 0, "wgpu reported errors, so the figures would mean nothing");
        if global.json {
            output::json(&Row { name, measurement, adapter: gpu.name() })?;
        } else {
            let Measurement { unit, value, baseline, baseline_value, wall_value, wall_baseline_value } = measurement;
            output::result(name.text());
            for (clock, own, other) in [("processor", value, baseline_value), ("wall", wall_value, wall_baseline_value)]
            {
                let ratio =
                    if own < other { format!("1/{:.1} of", other / own) } else { format!("{:.1} times", own / other) };
                output::result(format_args!("  {clock:<10}{own:8.1} {unit}, {ratio} {baseline} ({other:.1})"));
            }
        }
    }
    Ok(true)
}

/// Adds up the time that the calling thread spends in some calls.
#[derive(Default)]
struct Stopwatch {
    processor: Duration,
    wall: Duration,
}

impl Stopwatch {
    fn time<R>(&mut self, call: impl FnOnce() -> R) -> R {
        let (processor, wall) = (cpu_time::ThreadTime::now(), Instant::now());
        let result = call();
        self.wall += wall.elapsed();
        // Windows counts a thread's time in steps as long as a frame.
        self.processor += if cfg!(windows) { wall.elapsed() } else { processor.elapsed() };
        result
    }

    /// Processor time and wall time, in microseconds for each of `units`.
    fn per(&self, units: f64) -> [f64; 2] {
        [self.processor, self.wall].map(|time| time.as_secs_f64() * 1e6 / units)
    }
}

/// The medians of the two sides over several rounds in which they take turns, after one round to warm up.
fn compare(
    unit: &'static str,
    mut own: impl FnMut() -> Result<[f64; 2]>,
    baseline: &'static str,
    mut other: impl FnMut() -> Result<[f64; 2]>,
) -> Result<Measurement> {
    const ROUNDS: usize = 7;
    let rounds = (0..=ROUNDS).map(|_| Ok([own()?, other()?].concat())).collect::<Result<Vec<_>>>()?;
    let median =
        |column: usize| output::percentile(&rounds[1..].iter().map(|round| round[column]).collect::<Vec<_>>(), 0.5);
    let [value, wall_value, baseline_value, wall_baseline_value] = [0, 1, 2, 3].map(median);
    Ok(Measurement { unit, value, baseline, baseline_value, wall_value, wall_baseline_value })
}
