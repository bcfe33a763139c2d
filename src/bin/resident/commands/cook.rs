use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use resident::{Bytes, CookReport, Cooker, DerivedCache, Manifest, Pack, Target, Trace};
use serde_json::json;

use crate::files::Files;
use crate::{Global, Verdict, output, scene};

/// Turn a folder of assets into a pack that streams straight to the GPU
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  resident cook assets --out game.pack
  resident fly game.pack:city.glb

Rules in SOURCE_DIR/resident.toml override the choices for some files.")]
pub struct Args {
    /// The folder of the assets
    #[arg(value_name = "SOURCE_DIR")]
    source: PathBuf,
    /// The pack's file
    #[arg(long, value_name = "PACK")]
    out: PathBuf,
    /// The devices to compress textures for
    #[arg(long, default_value = "bc", value_name = "bc|astc|etc2|universal|lossless")]
    target: Target,
    /// Lay the pack out by a trace from `fly --trace`, or by a list with one key on each line
    #[arg(long, value_name = "TRACE")]
    order: Option<PathBuf>,
    /// Cook only the files of this manifest, list or trace, and what they need
    #[arg(long, value_name = "FILE")]
    only: Option<PathBuf>,
    /// Leave the full tier out, for a product with little memory
    #[arg(long)]
    coarse_only: bool,
    /// Write only what differs from this pack. Repeat it for each patch that lies on that
    #[arg(long, value_name = "OLD")]
    patch_against: Vec<PathBuf>,
    /// Write the pack even if assets are bad
    #[arg(long)]
    keep_going: bool,
    /// Stay, and cook again after each save
    #[arg(long)]
    watch: bool,
    /// Where cooked assets are kept for the next cook [default: in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The most that the cache may take afterwards
    #[arg(long, default_value = scene::CACHE_SIZE, value_name = "SIZE")]
    cache_size: Bytes,
    /// How many threads work at once [default: one for each core]
    #[arg(long, short = 'j', visible_alias = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The memory that they share
    #[arg(long, default_value = "4GiB", value_name = "SIZE")]
    memory: Bytes,
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        Files::default()
            .reads([&self.source, &self.out])
            .reads(&self.order)
            .reads(&self.only)
            .reads(&self.patch_against)
    }
}

/// A manifest is one JSON object, and a trace has one on each line.
fn with_product(cooker: Cooker, file: &Path) -> Result<Cooker> {
    // It may be a pipe, so it is read once.
    let bytes = std::fs::read(file)?;
    let start: Vec<_> = bytes.iter().copied().filter(u8::is_ascii_graphic).take(9).collect();
    let is_manifest = start.starts_with(b"{") && start != b"{\"trace\":";
    if !is_manifest {
        return Ok(cooker.only(Trace::parse(bytes)?));
    }
    let manifest = Manifest::parse(bytes)?;
    super::manifest::name_unknown_keys(&manifest, file);
    Ok(cooker.manifest(manifest))
}

fn cooker(args: &Args, root: Option<&Path>) -> Result<Cooker> {
    let cache = args
        .cache
        .clone()
        .or_else(crate::scene::usual_cache)
        .context("there is no cache folder; name one with --cache")?;
    let mut cooker =
        Cooker::new(&args.source, DerivedCache::new(cache, args.cache_size)).target(args.target).memory(args.memory);
    if let Some(root) = root {
        let real = |path: &Path| path.canonicalize().with_context(|| format!("{}: no such folder", path.display()));
        let is_inside = real(&args.source)?.starts_with(real(root)?);
        ensure!(is_inside, "{}: it is outside {}", args.source.display(), root.display());
        cooker = cooker.root(root);
    }
    cooker = args.threads.into_iter().fold(cooker, |cooker, count| cooker.threads(count.into()));
    cooker = args.order.iter().try_fold(cooker, |cooker, file| Trace::read(file).map(|trace| cooker.order(trace)))?;
    cooker = args
        .only
        .iter()
        .try_fold(cooker, |cooker, file| with_product(cooker, file).context(file.display().to_string()))?;
    for old in &args.patch_against {
        cooker = cooker.patch_against(Pack::open(old)?);
    }
    cooker = if args.coarse_only { cooker.coarse_only() } else { cooker };
    Ok(if args.keep_going { cooker.keep_going() } else { cooker })
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let bar = indicatif::ProgressBar::no_length();
    bar.set_style(indicatif::ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?);
    let shown = bar.clone();
    let cooker = cooker(args, global.root.as_deref())?.progress(move |key, done, total| {
        shown.set_message(key.to_string());
        shown.set_length(total as u64);
        shown.set_position(done as u64);
    });
    let finish = |report: Result<CookReport, resident::Error>| {
        bar.finish_and_clear();
        tell(args, global, &report?)
    };
    if !args.watch {
        return finish(cooker.cook(&args.out));
    }
    ensure!(args.source.is_dir(), "{}: there is no such folder", args.source.display());
    cooker.watch(&args.out, |report| {
        if let Some(error) = finish(report).err() {
            output::note(format_args!("error: {error:#}"));
        }
        ControlFlow::Continue(())
    })
}

fn tell(args: &Args, global: &Global, report: &CookReport) -> Verdict {
    let seconds = report.time.as_secs_f64();
    let CookReport { assets, cooked, reused, written, deleted, pack_bytes, failures, warnings, missed, .. } = report;
    for warning in warnings.iter() {
        output::note(format_args!("warning: {warning}"));
    }
    for failure in failures.iter() {
        output::note(format_args!("error: {failure}"));
    }
    if global.json {
        let reasons: serde_json::Map<_, _> =
            cooked.iter().map(|(key, why)| (key.as_str().into(), json!(why))).collect();
        output::json(&json!({
            "assets": assets, "cooked": cooked.len(), "reused": reused, "pack_bytes": pack_bytes.unwrap_or_default(),
            "seconds": seconds, "reasons": reasons, "written": written, "deleted": deleted, "missed": missed,
            "failed_assets": output::failed_assets(failures),
            "warnings": warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        }))?;
    } else {
        for (key, why) in cooked.iter() {
            output::result(format_args!("cooked {key}: {why}"));
        }
        for key in missed.iter() {
            output::result(format_args!("missed {key}: the order does not use it, so it goes last"));
        }
        let patch = if args.patch_against.is_empty() {
            String::new()
        } else {
            format!(", with {written} changed and {deleted} deleted")
        };
        let counts = format!("{assets} assets, {} cooked, {reused} reused, in {seconds:.2} s", cooked.len());
        for bytes in pack_bytes.iter() {
            output::result(format_args!("{}: {bytes}{patch}; {counts}", args.out.display()));
        }
    }
    if pack_bytes.is_none() {
        let advice = "Mend them, or give them a rule with exclude = true or format = \"copy\", or pass --keep-going";
        output::note(format_args!(
            "error: {} is not written, because of the assets above. {advice}",
            args.out.display()
        ));
    }
    Ok(failures.is_empty())
}
