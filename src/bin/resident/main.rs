//! The `resident` command. It uses only the library's public API.

#[cfg(not(feature = "wgpu-30"))]
extern crate wgpu_31 as wgpu;

mod adapter;
mod address;
mod commands;
mod files;
mod flight;
mod home;
mod kind;
mod logging;
mod output;
mod page;
mod readback;
mod scene;
mod stage;
mod values;
mod world;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::files::Files;

/// Streams textures and meshes into wgpu under a hard GPU memory budget.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Example:
  resident demo

WGPU_BACKEND and WGPU_ADAPTER_NAME choose the adapter, and RUST_LOG what is logged.
Exit status: 0 done, 1 an asset or a check failed, 2 wrong usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// The options of every command.
#[derive(clap::Args)]
#[command(next_help_heading = "General options")]
struct Global {
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Open the device without these texture compression features
    #[arg(long, global = true, value_delimiter = ',', ignore_case = true, value_name = "FEATURES")]
    without: Vec<adapter::Compression>,
    /// Let assets name any file under this folder or URL, and none outside it
    #[arg(long, global = true, value_name = "DIR|URL")]
    root: Option<PathBuf>,
    /// Write the time of each read, decode, upload and frame to a file that Perfetto opens
    #[arg(long, global = true, value_name = "FILE")]
    perfetto: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Demo(commands::demo::Args),
    #[cfg(feature = "cli")]
    View(commands::view::Args),
    Fly(commands::fly::Args),
    Replay(commands::replay::Args),
    Occupancy(commands::occupancy::Args),
    Check(commands::check::Args),
    Id(commands::id::Args),
    Manifest(commands::manifest::Args),
    Cook(commands::cook::Args),
    Inspect(commands::inspect::Args),
    Verify(commands::verify::Args),
    Bench(commands::bench::Args),
    Completions(commands::completions::Args),
}

/// Whether every asset and check was good. What was not has been reported.
type Verdict = anyhow::Result<bool>;

impl Command {
    fn files(&self, root: Option<&Path>) -> Files<'_> {
        match self {
            #[cfg(feature = "cli")]
            Self::View(args) => args.files(),
            Self::Fly(args) => args.files(),
            Self::Replay(args) => args.files(),
            Self::Occupancy(args) => args.files(),
            Self::Check(args) => args.files(),
            Self::Id(args) => args.files(),
            Self::Manifest(args) => args.files(root),
            Self::Cook(args) => args.files(),
            Self::Inspect(args) => args.files(),
            Self::Verify(args) => args.files(),
            Self::Bench(args) => args.files(),
            Self::Demo(args) => args.files(),
            Self::Completions(_) => Files::default(),
        }
    }
}

fn run(Cli { command, global }: Cli) -> Verdict {
    let root = global.root.as_deref();
    command.files(root).writes("timeline", &global.perfetto).check(root)?;
    let _timeline = logging::start(global.perfetto.as_deref())?;
    match command {
        Command::Demo(args) => commands::demo::run(&args, &global),
        #[cfg(feature = "cli")]
        Command::View(args) => commands::view::run(&args, &global),
        Command::Fly(args) => commands::fly::run(&args, &global),
        Command::Replay(args) => commands::replay::run(&args, &global),
        Command::Occupancy(args) => commands::occupancy::run(&args, &global),
        Command::Check(args) => commands::check::run(&args, &global),
        Command::Id(args) => commands::id::run(&args, &global),
        Command::Manifest(args) => commands::manifest::run(&args, &global),
        Command::Cook(args) => commands::cook::run(&args, &global),
        Command::Inspect(args) => commands::inspect::run(&args, &global),
        Command::Verify(args) => commands::verify::run(&args, &global),
        Command::Bench(args) => commands::bench::run(&args, &global),
        Command::Completions(args) => commands::completions::run(&args),
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            output::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
