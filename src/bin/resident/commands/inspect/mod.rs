mod pack;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use pollster::block_on;
use resident::{Bytes, Manifest, Trace};
use serde_json::Value;

use super::check;
use crate::address::{Address, shown, url};
use crate::files::Files;
use crate::scene::Options;
use crate::{Global, Verdict, output};

/// Dump a pack, a manifest or an asset, without a GPU
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  resident inspect game.pack --order level1.trace --patch-against old.pack
  resident inspect game.pack:textures/rock.png")]
pub struct Args {
    /// A file or a URL, or an asset in a pack: game.pack:rock.png
    path: PathBuf,
    /// Also say what this trace or list would read of the pack, and not use
    #[arg(long, visible_alias = "trace", value_name = "TRACE")]
    order: Option<PathBuf>,
    /// Also say what a patch from this older pack would hold
    #[arg(long, visible_alias = "against", value_name = "OLD")]
    patch_against: Option<PathBuf>,
    #[command(flatten)]
    source: Options,
}

/// For people, and as JSON.
type Dump = (Vec<String>, Value);

impl Args {
    pub fn files(&self) -> Files<'_> {
        self.source.files().loads([&self.path]).reads(&self.order).reads(&self.patch_against)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let address = Address::of(&args.path);
    let root = global.root.as_deref();
    let is_whole_pack = matches!(address, Address::Pack(_, None));
    ensure!(
        is_whole_pack || (args.order.is_none() && args.patch_against.is_none()),
        "those options are for a whole pack"
    );
    let ((lines, json), is_ok) = match &address {
        Address::Pack(path, None) => {
            let trace = args.order.as_ref().map(Trace::read);
            let old = args.patch_against.as_ref().map(|it| args.source.pack(it, root));
            (pack::whole(&args.source.pack(path, root)?, trace.transpose()?.as_ref(), old.transpose()?.as_ref())?, true)
        }
        Address::Pack(path, Some(key)) => {
            let pack = args.source.pack(path, root)?;
            let entry =
                block_on(pack.entry(key))?.with_context(|| format!("{key}: no such file in {}", shown(path)))?;
            let is_loadable = !["bytes", "text", ""].contains(&entry.asset_type.as_str());
            let (mut lines, mut json) = pack::entry(entry);
            let (facts, is_ok) = is_loadable.then(|| asset(args, global)).transpose()?.unzip();
            if let Some((text, facts)) = facts {
                json["facts"] = (lines.splice(1..1, text), facts).1;
            }
            ((lines, json), is_ok.unwrap_or(true))
        }
        Address::File(path)
            if path.extension().is_some_and(|it| it == "json") && url(path).is_none() && !check::is_asset(path) =>
        {
            (manifest(path, &args.source, root)?, true)
        }
        Address::File(path) => {
            manifest(path, &args.source, root).map(|dump| (dump, true)).or_else(|_| asset(args, global))?
        }
    };
    if global.json {
        output::json(&json)?;
    } else {
        for line in &lines {
            output::result(line);
        }
    }
    Ok(is_ok)
}

fn asset(args: &Args, global: &Global) -> Result<(Dump, bool)> {
    let finding = check::without_a_gpu(&args.path, &args.source, global)?;
    for warning in finding.warnings.iter() {
        output::note(format_args!("warning: {warning}"));
    }
    Ok(((vec![finding.to_string()], serde_json::to_value(&finding)?), finding.ok))
}

fn manifest(path: &Path, options: &Options, root: Option<&Path>) -> Result<Dump> {
    const LONGEST: u64 = 1 << 30;
    ensure!(
        path.metadata().map_or(true, |it| it.is_file() && it.len() < LONGEST),
        "{}: it is no manifest",
        shown(path)
    );
    let manifest = if let Some(url) = url(path) {
        ensure!(url.split('?').next().is_some_and(|it| it.ends_with(".json")), "it is no manifest");
        let (home, key) = options.locate(path, root)?;
        block_on(Manifest::read_from(&home, key))?
    } else {
        options.locate(path, root)?;
        Manifest::read(path)?
    };
    super::manifest::name_unknown_keys(&manifest, path);
    let bytes: Bytes = manifest.entries().iter().filter_map(|entry| entry.size).sum();
    let mut lines =
        vec![format!("{}: {} assets, {bytes}, in {}", shown(path), manifest.entries().len(), manifest.base())];
    lines.extend(manifest.entries().iter().map(|entry| {
        let [size, id] =
            [entry.size.map(|it| it.to_string()), entry.id.map(|it| it.to_string())].map(Option::unwrap_or_default);
        format!("{:<17}{size:>10}  {id:<36}  {}", entry.asset_type, entry.key)
    }));
    Ok((lines, serde_json::from_str(&manifest.to_json())?))
}
