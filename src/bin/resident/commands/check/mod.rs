mod facts;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use clap::CommandFactory as _;
use resident::{Asset, AssetType, Budget, Bytes, Config, Dir, Frame, Key, Layers, Manifest, Resources};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::adapter::Gpu;
use crate::files::Files;
use crate::kind::{Kind, Specimen};
use crate::scene::{Disk, Options, Scene};
use crate::{Global, Verdict, output};

/// Load files whole, through to the GPU, and say what they hold
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  resident check assets/\n  resident check rock.ktx2 --png level2.png --level 2")]
pub struct Args {
    /// Files or URLs, assets in packs (game.pack:rock.png), or folders and packs to check every asset in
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
    #[command(flatten)]
    source: Options,
}

#[derive(Serialize)]
pub struct Finding {
    path: String,
    pub ok: bool,
    kind: Kind,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    facts: Map<String, Value>,
    #[serde(skip)]
    summary: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, text) = self.error.as_ref().map_or(("ok", &self.summary), |error| ("FAILED", error));
        write!(f, "{verdict:<7}{}  {text}", self.path)
    }
}

/// What it is called in the output, and where it is, unless there was an error in finding it.
type Subject = (String, Result<(Arc<Layers>, Key, Kind)>);

impl Args {
    pub fn files(&self) -> Files<'_> {
        self.source.files().loads(&self.paths).writes("PNG", &self.png)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let subjects: Vec<_> = args.paths.iter().flat_map(|path| subjects(path, &args.source, global)).collect();
    let is_texture = |(.., kind): &(Arc<Layers>, Key, Kind)| *kind == Kind::Texture;
    if args.png.is_some()
        && (subjects.len() != 1 || args.paths[0].is_dir() || !subjects[0].1.as_ref().map_or(true, is_texture))
    {
        crate::Cli::command().error(clap::error::ErrorKind::ArgumentConflict, "--png takes exactly one texture").exit();
    }
    let gpu = Gpu::headless(&global.without, Budget::device(args.budget))?;
    let mut all_ok = true;
    for subject in subjects {
        let finding = finding(subject, args, &gpu);
        all_ok &= finding.ok;
        if global.json {
            output::json(&finding)?;
        } else {
            output::result(&finding);
            for warning in finding.warnings.iter() {
                output::note(format_args!("warning: {warning}"));
            }
        }
    }
    Ok(all_ok)
}

/// For one file.
pub fn without_a_gpu(path: &Path, source: &Options, global: &Global) -> Result<Finding> {
    let args = Args { paths: Vec::new(), png: None, level: None, budget: Bytes::MAX, source: source.clone() };
    Ok(finding(subjects_in(path, &args.source, global).remove(0), &args, &Gpu::none()?))
}

pub fn is_asset(path: &Path) -> bool {
    let folder = Dir::new(path.parent().unwrap_or(path)).unconfined();
    Kind::is_asset(&Specimen(&folder, &Key::file(&path.file_name().unwrap_or_default().to_string_lossy())))
}

fn finding((path, place): Subject, args: &Args, gpu: &Gpu) -> Finding {
    let kind = place.as_ref().map_or_else(|_| Kind::guess(&Key::file(&path)), |(.., kind)| *kind);
    let mut finding = Finding {
        path,
        ok: true,
        kind,
        warnings: Default::default(),
        error: None,
        facts: Default::default(),
        summary: Default::default(),
    };
    if let Err(error) = place.and_then(|(source, key, _)| examine(source, key, args, gpu, &mut finding)) {
        finding.ok = false;
        finding.error = Some(format!("{error:#}"));
    }
    finding
}

/// The file itself, or the assets in a pack.
fn subjects_in(path: &Path, options: &Options, global: &Global) -> Vec<Subject> {
    let name = crate::address::shown(path);
    let list = |Scene { source, key, packs, .. }| {
        let place = |key: &Key| {
            let kind = match Kind::of(&Specimen(&source, key)) {
                // The load would go through all the tries again.
                Err(error) if crate::address::url(path).is_some() => return Err(error.into()),
                kind => kind.unwrap_or_else(|_| Kind::guess(key)),
            };
            Ok((Arc::clone(&source), key.clone(), kind))
        };
        if let Some(key) = key {
            return Ok(vec![(name.clone(), place(&key))]);
        }
        let manifest =
            packs.iter().try_fold(Manifest::default(), |below, it| pollster::block_on(it.manifest_over(&below)))?;
        let keys = manifest.entries().iter().map(|entry| &entry.key).filter(|key| key.label().is_none());
        let assets = keys.filter(|key| Kind::is_asset(&Specimen(&source, key)));
        Ok(assets.map(|key| (format!("{name}:{key}"), place(key))).collect())
    };
    options
        .open(path, global.root.as_deref(), &Disk)
        .and_then(list)
        .unwrap_or_else(|error| vec![(name.clone(), Err(error))])
}

/// What a path stands for: one file, or the assets under a folder.
fn subjects(path: &Path, options: &Options, global: &Global) -> Vec<Subject> {
    let found = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
        Ok(entry) if !entry.file_type().is_dir() && is_asset(entry.path()) => {
            subjects_in(entry.path(), options, global)
        }
        Err(error) if error.loop_ancestor().is_none() => {
            vec![(error.path().unwrap_or(path).display().to_string(), Err(error.into()))]
        }
        _ => Vec::new(),
    };
    let walk =
        || walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().flat_map(found).collect();
    let subjects = if path.is_dir() { walk() } else { subjects_in(path, options, global) };
    if subjects.is_empty() {
        output::note(format_args!("warning: {} holds no assets", path.display()));
    }
    subjects
}

fn examine(source: Arc<Layers>, key: Key, args: &Args, gpu: &Gpu, finding: &mut Finding) -> Result<()> {
    let config = Config::new(Budget::device(args.budget)).vertex_layout(resident_viewer::vertex_layout());
    let resources = Resources::new(&gpu.device, &gpu.queue, source, args.source.configure(config))?;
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

fn describe<T: AssetType<Loaded = T>>(
    resources: &Resources,
    key: Key,
    finding: &mut Finding,
    facts: impl FnOnce(&T, &Frame) -> Result<facts::Facts>,
) -> Result<facts::Facts> {
    let (asset, frame) = load::<T>(resources, key, finding)?;
    facts(frame.get(&asset).context("it did not appear")?, &frame)
}
