use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use resident::internal::io::source::file_of;
use resident::{Bytes, Key, Manifest, ManifestBuilder};
use serde_json::json;

use crate::files::Files;
use crate::{Global, Verdict, output};

/// List a folder's assets with their ids, hashes and groups
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  resident manifest build assets --out assets.json\n  resident manifest check assets.json"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a manifest. Priorities, groups, types and keys of your own in an older one are kept
    #[command(after_help = "Example:\n  resident manifest build assets --out assets.json")]
    Build {
        dir: PathBuf,
        /// The manifest's file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Where the game will find the assets [default: the way from FILE to DIR]
        #[arg(long, value_name = "PATH|URL")]
        base: Option<String>,
    },
    /// Name each file that is missing or differs. With --root, look there and not at the manifest's base
    #[command(after_help = "Example:\n  resident manifest check assets.json")]
    Check { file: PathBuf },
}

impl Args {
    pub fn files(&self, root: Option<&Path>) -> Files<'_> {
        match &self.action {
            Action::Build { dir, out, .. } => Files::default().reads([dir, out]),
            Action::Check { file } => Files::default().reads([file]).reads(listed_files(file, root)),
        }
    }
}

fn listed_files(file: &Path, root: Option<&Path>) -> Vec<PathBuf> {
    let Ok(manifest) = Manifest::read(file) else { return Vec::new() };
    let folder = root.unwrap_or(manifest.base().as_ref());
    manifest.entries().iter().filter_map(|entry| file_of(folder, &entry.key)).collect()
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    match &args.action {
        Action::Build { dir, out, base } => build(dir, out, base.as_deref(), global),
        Action::Check { file } => check(file, global),
    }
}

/// Both are canonical. They have nothing in common on different drives.
fn way(from: &Path, to: &Path) -> String {
    let Some(common) = from.ancestors().find(|above| to.starts_with(above)) else { return to.display().to_string() };
    let [up, down] = [from, to].map(|path| path.iter().skip(common.iter().count()));
    let way: Vec<_> = up.map(|_| "..".into()).chain(down.map(|name| name.to_string_lossy())).collect();
    if way.is_empty() { ".".into() } else { way.join("/") }
}

pub fn name_unknown_keys(manifest: &Manifest, file: &Path) {
    for warning in manifest.warnings() {
        output::warning(format_args!("{}: {warning}", crate::address::shown(file)));
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    Path::new(".").join(path).canonicalize().with_context(|| path.display().to_string())
}

fn build(dir: &Path, out: &Path, base: Option<&str>, global: &Global) -> Verdict {
    let real_dir = real(dir)?;
    let folder = out.parent().unwrap_or(out);
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let real_folder = real(folder)?;
    let is_written = out.metadata().is_ok_and(|file| file.len() > 0);
    let old = is_written.then(|| Manifest::read(out)).transpose().context("the file is not overwritten")?;
    let mut builder = ManifestBuilder::new(base.map_or_else(|| way(&real_folder, &real_dir), String::from));
    builder.add_folder(dir)?;
    let itself = Key::file(&way(&real_dir, &real_folder.join(out.file_name().unwrap_or_default())));
    builder.entries_mut().retain(|entry| entry.key != itself);
    for old in old.iter() {
        builder.keep_edits(old);
    }
    for warning in builder.warnings().iter() {
        output::note(format_args!("warning: {warning}"));
    }
    let manifest = builder.finish()?;
    name_unknown_keys(&manifest, out);
    for entry in manifest.entries() {
        let unlisted = entry.dependencies.iter().filter(|&key| manifest.get(key).is_none());
        for key in unlisted {
            output::note(format_args!("warning: {}: it needs {key}, which is not in the folder", entry.key))
        }
    }
    manifest.write(out)?;
    let assets = manifest.entries().len();
    let bytes = manifest.entries().iter().filter_map(|entry| entry.size).sum::<Bytes>();
    if global.json {
        output::json(&json!({"assets": assets, "bytes": bytes}))?;
    } else {
        output::result(format_args!("{}: {assets} assets, {bytes}", out.display()));
    }
    Ok(true)
}

fn check(file: &Path, global: &Global) -> Verdict {
    let manifest = Manifest::read(file)?;
    name_unknown_keys(&manifest, file);
    let base = manifest.base();
    ensure!(
        global.root.is_some() || !base.contains("://"),
        "{}: its base is {base}. Name a copy of that with --root",
        file.display()
    );
    let errors = manifest.check(global.root.as_deref().unwrap_or(base.as_ref()));
    let assets = manifest.entries().len();
    if global.json {
        output::json(&json!({"assets": assets, "failed_assets": output::failed_assets(&errors)}))?;
    } else {
        for error in errors.iter() {
            output::result(format_args!("FAILED {error}"));
        }
        output::result(format_args!("{} of {assets} assets are as the manifest says", assets - errors.len()));
    }
    Ok(errors.is_empty())
}
