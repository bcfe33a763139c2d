use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;
use resident::{Bytes, EvictionPolicy, ReplayReport, Trace};

use crate::{Global, Verdict, output, values};

/// Play a recorded flight again without a GPU, under other budgets and policies
#[derive(clap::Args)]
#[command(after_help = "Examples:
  resident replay tour.trace --budget 32MiB,64MiB --policy lru,offline
  resident replay tour.trace --min-coverage 0.99")]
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
}

#[derive(serde::Serialize)]
struct Row {
    #[serde(flatten)]
    report: ReplayReport,
    /// The coverage for which this is the smallest budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    smallest_for: Option<f64>,
}

fn print(cells: [&dyn std::fmt::Display; 8], remark: &str) {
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

pub fn run(args: &Args, global: &Global) -> Verdict {
    let mut replay = Trace::read(&args.trace)?.replay().with_context(|| args.trace.display().to_string())?;
    args.latency.into_iter().for_each(|latency| replay.set_latency(latency));
    args.throughput.into_iter().for_each(|throughput| replay.set_throughput(throughput));
    let policies = if args.policy.is_empty() { EvictionPolicy::ALL } else { &args.policy };
    let recorded = [replay.budget()];
    if !global.json {
        output::result(format_args!("The source: {:.0?} and {} a second", replay.latency(), replay.throughput()));
        print([&"policy", &"budget", &"coverage", &"geometry", &"read", &"reloads", &"late", &"unused"], "");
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
    Ok(is_reached)
}
