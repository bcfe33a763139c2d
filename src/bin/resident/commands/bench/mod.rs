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
    /// The render thread's time for each MiB, at 16 MiB a frame, against Queue::write_texture
    UploadCost,
}

/// The field names are the JSON keys.
#[derive(Serialize)]
struct Measurement {
    unit: &'static str,
    value: f64,
    baseline: &'static str,
    baseline_value: f64,
}

#[derive(Serialize)]
struct Row {
    name: Name,
    #[serde(flatten)]
    measurement: Measurement,
    adapter: String,
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let gpu = Gpu::headless(&global.without)?;
    if !global.json {
        output::result(format_args!("{}{}", gpu.name(), if gpu.is_software() { ", a software adapter" } else { "" }));
    }
    for &name in if args.names.is_empty() { Name::value_variants() } else { &args.names } {
        let measurement = match name {
            Name::UploadCost => upload_cost::measure(&gpu)?,
        };
        ensure!(gpu.validation_errors() == 0, "wgpu reported errors, so the figures would mean nothing");
        if global.json {
            output::json(&Row { name, measurement, adapter: gpu.name() })?;
        } else {
            let Measurement { unit, value, baseline, baseline_value } = measurement;
            let name = name.to_possible_value().map(|name| name.get_name().to_owned()).unwrap_or_default();
            let ratio = baseline_value / value;
            output::result(format_args!(
                "{name:<14}{value:.1} {unit}, against {baseline_value:.1} for {baseline}: 1/{ratio:.1}"
            ));
        }
    }
    Ok(true)
}

/// Adds up the time that the calling thread spends in some calls.
#[derive(Default)]
struct Stopwatch(Duration);

impl Stopwatch {
    fn time<R>(&mut self, call: impl FnOnce() -> R) -> R {
        let started = Instant::now();
        let result = call();
        self.0 += started.elapsed();
        result
    }

    fn microseconds(&self) -> f64 {
        self.0.as_secs_f64() * 1e6
    }
}

/// The medians of the two sides over several rounds in which they take turns, after one round to warm up.
fn compare(mut own: impl FnMut() -> Result<f64>, mut baseline: impl FnMut() -> Result<f64>) -> Result<[f64; 2]> {
    const ROUNDS: usize = 7;
    let rounds = (0..=ROUNDS).map(|_| Ok([own()?, baseline()?])).collect::<Result<Vec<_>>>()?;
    Ok([0, 1].map(|side| output::percentile(&rounds[1..].iter().map(|round| round[side]).collect::<Vec<_>>(), 0.5)))
}
