use std::path::PathBuf;

use anyhow::ensure;
use pollster::block_on;
use resident::Trace;
use serde_json::json;

use crate::files::Files;
use crate::{Global, Verdict, output};

/// Check every offset and hash of a pack, and its order
#[derive(clap::Args)]
#[command(after_help = "Example:\n  resident verify game.pack --order level1.trace")]
pub struct Args {
    /// A file or a URL
    pack: PathBuf,
    /// Also fail where this trace or list would read backwards
    #[arg(long, value_name = "TRACE")]
    order: Option<PathBuf>,
    #[command(flatten)]
    source: crate::scene::Options,
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        Files::default().reads([&self.pack]).reads(&self.order)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    ensure!(!args.source.has_layers(), "--layer does not apply: verify each pack by itself");
    let pack = args.source.pack(&args.pack, global.root.as_deref())?;
    let trace = args.order.as_ref().map(Trace::read).transpose()?;
    let mut failures = block_on(pack.verify());
    let rehearsal = trace.filter(|_| failures.is_empty()).map(|trace| block_on(pack.rehearse(&trace))).transpose()?;
    if let Some(rehearsal) = &rehearsal {
        ensure!(rehearsal.reads > 0, "{}: the order names none of its assets", crate::address::shown(&args.pack));
        let unknown = rehearsal.unknown.iter().filter(|_| pack.info().patches.is_none());
        for key in unknown {
            output::note(format_args!("warning: {key}: the order names it, and the pack lacks it"));
        }
        failures.extend(rehearsal.backward.iter().cloned());
    }
    let assets = pack.info().assets;
    let size = pack.info().size;
    if global.json {
        output::json(&json!({
            "ok": failures.is_empty(), "assets": assets, "pack_bytes": size, "failed_assets": output::failed_assets(&failures),
            "backward_reads": rehearsal.as_ref().map(|it| it.backward.len()),
        }))?;
    } else if failures.is_empty() {
        let order = if rehearsal.is_some() { ", and in order" } else { "" };
        output::result(format_args!(
            "{}: {assets} assets and {size} are sound{order}",
            crate::address::shown(&args.pack)
        ));
    }
    for failure in failures.iter() {
        output::note(format_args!("error: {failure}"));
    }
    Ok(failures.is_empty())
}
