mod facts;
mod kind;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::CommandFactory as _;
use resident::{Asset, AssetType, Budget, Bytes, Config, Frame, Key, Resources};
use serde::Serialize;
use serde_json::{Map, Value};

use self::kind::Kind;
use crate::adapter::Gpu;
use crate::render;
use crate::{Global, Verdict, output};

/// Load files whole, through to the GPU, and say what they hold
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  resident check assets/\n  resident check rock.ktx2 --png level2.png --level 2")]
pub struct Args {
    /// Files, or folders to check every asset under
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read one texture back from the GPU, and write it as a PNG
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// The level to read back [default: 0]
    #[arg(long, value_name = "N", requires = "png")]
    level: Option<u32>,
    /// GPU memory for one file
    #[arg(long, default_value = "8GiB", value_name = "SIZE")]
    budget: Bytes,
}

#[derive(Serialize)]
struct Finding {
    path: String,
    ok: bool,
    kind: Kind,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    facts: Map<String, Value>,
    #[serde(skip)]
    summary: String,
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    if args.png.is_some()
        && (args.paths.len() > 1 || args.paths[0].is_dir() || Kind::of(&args.paths[0]) != Kind::Texture)
    {
        crate::Cli::command().error(clap::error::ErrorKind::ArgumentConflict, "--png takes exactly one texture").exit();
    }
    let gpu = Gpu::headless(&global.without)?;
    let mut all_ok = true;
    for (path, listed) in args.paths.iter().flat_map(|path| files_of(path)) {
        let (facts, summary, warnings) = Default::default();
        let mut finding = Finding {
            path: path.display().to_string(),
            ok: true,
            kind: Kind::of(&path),
            warnings,
            error: None,
            facts,
            summary,
        };
        if let Err(error) = listed.and_then(|()| examine(&path, args, global, &gpu, &mut finding)) {
            (finding.ok, finding.error, all_ok) = (false, Some(format!("{error:#}")), false);
        }
        if global.json {
            output::json(&finding)?;
        } else {
            let (verdict, text) = finding.error.as_ref().map_or(("ok", &finding.summary), |error| ("FAILED", error));
            output::result(format_args!("{verdict:<7}{}  {text}", finding.path));
            finding.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        }
    }
    Ok(all_ok)
}

/// The file itself, or the assets under a folder, each with any error in finding it.
fn files_of(path: &Path) -> Vec<(PathBuf, Result<()>)> {
    if !path.is_dir() {
        return vec![(path.to_owned(), Ok(()))];
    }
    let listed =
        walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_map(
            |entry| match entry {
                Ok(entry) => {
                    (!entry.file_type().is_dir() && Kind::is_asset(entry.path())).then(|| (entry.into_path(), Ok(())))
                }
                Err(error) if error.loop_ancestor().is_some() => None,
                Err(error) => Some((error.path().unwrap_or(path).to_owned(), Err(error.into()))),
            },
        );
    let listed: Vec<_> = listed.collect();
    if listed.is_empty() {
        output::note(format_args!("warning: {} holds no assets", path.display()));
    }
    listed
}

fn examine(path: &Path, args: &Args, global: &Global, gpu: &Gpu, finding: &mut Finding) -> Result<()> {
    let (dir, key) = crate::scene::locate(path, global.root.as_deref())?;
    let config = Config::new(Budget::device(args.budget)).vertex_layout(render::vertex_layout());
    let resources = Resources::new(&gpu.device, &gpu.queue, dir, config)?;
    let errors_before = gpu.validation_errors();
    (finding.summary, finding.facts) = match finding.kind {
        Kind::Texture => {
            let (asset, frame) = load(&resources, key, finding)?;
            facts::texture(&frame.texture(&asset), args, gpu)?
        }
        Kind::Model => describe(&resources, key, finding, |model, frame| facts::model(model, frame, gpu))?,
        Kind::Audio => describe(&resources, key, finding, |clip, _| Ok(facts::audio(clip)))?,
        Kind::Font => describe(&resources, key, finding, |font, _| Ok(facts::font(font)))?,
        Kind::Atlas => describe(&resources, key, finding, |atlas, _| Ok(facts::atlas(atlas)))?,
        Kind::Shader => describe(&resources, key, finding, |shader, _| Ok(facts::shader(shader)))?,
    };
    gpu.wait()?;
    let failures = output::summarise(&resources.failures());
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    ensure!(gpu.validation_errors() == errors_before, "wgpu reported an error while it was loaded");
    Ok(())
}

fn load<T: AssetType>(resources: &Resources, key: Key, finding: &mut Finding) -> Result<(Asset<T>, Frame)> {
    let asset = resources.load::<T>(key);
    let loaded = resources.wait(&asset, super::FOREVER);
    finding.warnings = resources.warnings(&asset);
    loaded?;
    Ok((asset, resources.begin_frame(&[])))
}

fn describe<T: AssetType>(
    resources: &Resources,
    key: Key,
    finding: &mut Finding,
    facts: impl FnOnce(&T, &Frame) -> Result<facts::Facts>,
) -> Result<facts::Facts> {
    let (asset, frame) = load::<T>(resources, key, finding)?;
    facts(frame.get(&asset).context("it did not appear")?, &frame)
}
