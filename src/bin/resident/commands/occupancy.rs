use std::path::PathBuf;

use anyhow::bail;
use resident::{Budget, Bytes, Config, Occupant, Resources};
use serde_json::json;

use crate::adapter::Gpu;
use crate::files::Files;
use crate::scene::Disk;
use crate::stage::Script;
use crate::{Global, Verdict, output, values};

/// The most lines of each list in the table. JSON has all.
const LINES: usize = 20;

/// Say what each region of a world needs, and where the budget cannot hold
#[derive(clap::Args)]
#[command(after_help = "Example:\n  resident occupancy regions.json --budget 64MiB")]
pub struct Args {
    /// A list of regions as JSON, or one in a pack: game.pack:regions.json
    regions: PathBuf,
    /// GPU memory for textures and geometry
    #[arg(long, default_value = "512MiB", value_name = "SIZE")]
    budget: Bytes,
    /// How far ahead regions are loaded: the top speed times the time that one takes
    #[arg(long, default_value = "0", value_name = "DISTANCE", value_parser = values::distance)]
    lead: f32,
    /// Charge as this kind of driver would: plain, nvidia or dx12 [default: plain]
    #[arg(long, value_name = "NAME")]
    padding: Option<resident::Padding>,
    #[command(flatten)]
    source: crate::scene::Options,
}

fn list(title: &str, occupants: &[Occupant]) {
    let mut fullest: Vec<_> = occupants.iter().collect();
    fullest.sort_by_key(|it| std::cmp::Reverse(it.device_bytes));
    output::result(format_args!("\n{title}"));
    for it in fullest.iter().take(LINES) {
        let sizes =
            [it.device_bytes, it.whole_bytes, it.host_bytes].map(|size| format!("{:>11}", size.to_string())).concat();
        let place = it.position.map(|[x, y, z]| format!(" at {x:.1}, {y:.1}, {z:.1}")).unwrap_or_default();
        let names = if it.regions.len() > 4 { format!("{} regions", it.regions.len()) } else { it.regions.join(", ") };
        output::result(format!("{sizes}  {names}{place}").trim_end());
    }
    match fullest.len() {
        0 => output::result("  none"),
        count if count > LINES => output::result(format_args!("  and {} smaller ones", count - LINES)),
        _ => {}
    }
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        self.source.files().loads([&self.regions])
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let scene = args.source.open(&args.regions, global.root.as_deref(), &Disk)?;
    let Script::Regions(regions) = Script::read(&scene, &Disk)? else {
        bail!("{}: a list of regions is needed here, whose name ends in .json", crate::address::shown(&args.regions));
    };
    let gpu = Gpu::none_without(&global.without)?;
    let config = Config::new(Budget::device(args.budget)).vertex_layout(resident_viewer::vertex_layout());
    let config = args.padding.into_iter().fold(config, Config::padding);
    let resources = Resources::new(&gpu.device, &gpu.queue, scene.source, args.source.configure(config))?;
    let report = resources.occupancy(&regions, args.lead, super::FOREVER)?;
    if global.json {
        output::json(&json!({
            "budget_bytes": args.budget, "global": report.global, "regions": report.regions, "crossings": report.crossings,
            "fullest": report.fullest, "over_budget": report.over_budget, "failed_assets": output::failed_assets(&report.failures),
        }))?;
    } else {
        output::result(format_args!("{:>11}{:>11}{:>11}", "least", "all levels", "host"));
        list("Global, with the fallbacks", std::slice::from_ref(&report.global));
        list("Regions", &report.regions);
        list("Crossings", &report.crossings);
        list("The fullest place, with what is global", std::slice::from_ref(&report.fullest));
        list(&format!("Places that {} cannot hold", args.budget), &report.over_budget);
    }
    for failure in output::summarise(&report.failures).iter() {
        output::note(format_args!("error: {failure}"));
    }
    Ok(report.failures.is_empty() && report.over_budget.is_empty())
}
