mod shots;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use resident::{Bytes, EvictionPolicy, Replay, ReplayReport, Trace};

use crate::files::Files;
use crate::page::{Chronicle, Forecast, Page, Sample};
use crate::{Global, Verdict, output, values};

/// Play a recorded flight again without a GPU, under other budgets and policies
#[derive(clap::Args)]
#[command(after_help = "Examples:
  resident replay tour.trace --budget 32MiB,64MiB --policy lru,offline
  resident replay tour.trace --min-coverage 0.99
  resident replay tour.trace --budget 48MiB --report tour.html --scene city.glb")]
pub struct Args {
    /// From `fly --trace`, or from `Resources::trace`
    trace: PathBuf,
    /// GPU memory for textures and geometry [default: as recorded]
    #[arg(long, value_delimiter = ',', value_name = "SIZE,...")]
    budget: Vec<Bytes>,
    /// Any of lru, age-cost, s3-fifo, and offline, which knows the future [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    policy: Vec<EvictionPolicy>,
    /// Also find the smallest budget with this mean coverage, and exit with 1 if there is none
    #[arg(long, value_name = "X", value_parser = values::share)]
    min_coverage: Option<f64>,
    /// From asking for a level to having it [default: fitted to the recording]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    latency: Option<Duration>,
    /// What is read in a second [default: fitted likewise]
    #[arg(long, value_name = "SIZE", value_parser = values::throughput)]
    throughput: Option<Bytes>,
    /// Write a web page about the first budget and policy
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The scene that was flown, for the page's screenshots. They need an adapter
    #[arg(long, requires = "report")]
    scene: Option<PathBuf>,
    /// Charge as this kind of driver would: plain, nvidia or dx12 [default: as recorded]
    #[arg(long, value_name = "NAME")]
    padding: Option<resident::Padding>,
    #[command(flatten)]
    source: crate::scene::Options,
}

#[derive(serde::Serialize)]
struct Row {
    #[serde(flatten)]
    report: ReplayReport,
    /// The coverage for which this is the smallest budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    smallest_for: Option<f64>,
}

fn print(cells: [&dyn std::fmt::Display; 9], remark: &str) {
    let [policy, rest @ ..] = cells.map(ToString::to_string);
    output::result(format!("{policy:<9}{} {remark}", rest.map(|cell| format!("{cell:>11}")).concat()).trim_end());
}

fn show(row: Row, global: &Global) -> anyhow::Result<()> {
    if global.json {
        return output::json(&row);
    }
    let Row { report: it, smallest_for } = row;
    let budget = if it.budget == Bytes::MAX { "none".into() } else { it.budget.to_string() };
    let [textures, geometry] = [it.coverage_mean, it.geometry_coverage_mean].map(|mean| format!("{mean:.4}"));
    let remark = smallest_for
        .map(|least| format!(" the smallest for {least}"))
        .or((!it.fits).then(|| " some assets do not fit".into()));
    print(
        [
            &it.policy,
            &budget,
            &textures,
            &format!("{:.3}", it.missing_levels_mean),
            &geometry,
            &it.read_bytes,
            &it.reloads,
            &it.missed_deadlines,
            &it.unused_bytes,
        ],
        &remark.unwrap_or_default(),
    );
    Ok(())
}

fn write_page(args: &Args, global: &Global, replay: &Replay, file: &Path) -> anyhow::Result<()> {
    let budget = args.budget.first().copied().unwrap_or(replay.budget());
    let recorded = [replay.policy()];
    let policies = if args.policy.is_empty() { &recorded[..] } else { &args.policy };
    let mut chronicle = Chronicle::default();
    let mut start = None;
    let report = replay.watch(budget, policies[0], |mut frame| {
        let seconds = frame.time().saturating_sub(*start.get_or_insert(frame.time())).as_secs_f64();
        let coverage = [frame.coverage(), frame.geometry_coverage()];
        let charged = frame.usage().device().total();
        let sample = Sample {
            seconds,
            coverage,
            charged,
            geometry: frame.usage().domain(resident::Domain::Geometry).total(),
            read: frame.read_bytes(),
            update_ms: None,
        };
        chronicle.frame(sample, frame.view(), || frame.summaries());
    });
    args.scene.iter().try_for_each(|scene| shots::shoot(&mut chronicle.dips, scene, &args.source, global))?;
    let facts = vec![
        ("frames", report.frames.to_string()),
        ("source", format!("{:.0?} and {} a second", replay.latency(), replay.throughput())),
        ("policy", report.policy.to_string()),
        ("peak", report.peak_bytes.to_string()),
        ("read", format!("{}, of which {} ahead and never seen", report.read_bytes, report.unused_bytes)),
        ("levels", format!("{} read again, {} late", report.reloads, report.missed_deadlines)),
    ];
    let failures = (!report.fits)
        .then(|| "The budget cannot hold the tails and meshes of all assets.".into())
        .into_iter()
        .collect();
    let around = if report.fits { budget.min(Bytes::new(report.peak_bytes.get() / 4 * 5)) } else { budget };
    let title = format!("A replay of {}", args.trace.display());
    let forecast =
        Some(Forecast::new(replay, policies, around, &[&args.budget[..], &[budget]].concat(), args.min_coverage));
    Page { title, facts, budget, failures, chronicle, forecast, replayed: None }.write(file)
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        self.source.files().loads(&self.scene).reads([&self.trace]).writes("report", &self.report)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let mut replay = Trace::read(&args.trace)?.replay().with_context(|| args.trace.display().to_string())?;
    if let Some(padding) = args.padding {
        replay.set_padding(padding).with_context(|| args.trace.display().to_string())?;
    }
    if let Some(latency) = args.latency {
        replay.set_latency(latency);
    }
    if let Some(throughput) = args.throughput {
        replay.set_throughput(throughput);
    }
    let policies = if args.policy.is_empty() { EvictionPolicy::ALL } else { &args.policy };
    let recorded = [replay.budget()];
    if !global.json {
        output::result(format_args!("The source: {:.0?} and {} a second", replay.latency(), replay.throughput()));
        print(
            [&"policy", &"budget", &"coverage", &"missing", &"geometry", &"read", &"reloads", &"late", &"unused"],
            "",
        );
    }
    for &budget in if args.budget.is_empty() { &recorded[..] } else { &args.budget } {
        policies.iter().try_for_each(|&it| show(Row { report: replay.run(budget, it), smallest_for: None }, global))?;
    }
    let mut is_reached = true;
    for (&policy, least) in policies.iter().filter_map(|policy| Some((policy, args.min_coverage?))) {
        if let Some(report) = replay.smallest_budget(policy, least) {
            show(Row { report, smallest_for: Some(least) }, global)?;
        } else {
            let ample = replay.run(Bytes::MAX, policy);
            let best = ample.coverage_mean.min(ample.geometry_coverage_mean);
            output::note(format_args!("error: with {policy}, no budget reaches {least}: this source allows {best:.4}"));
            is_reached = false;
        }
    }
    args.report.iter().try_for_each(|file| write_page(args, global, &replay, file))?;
    Ok(is_reached)
}
