//! A plain Bevy app without a window, which flies through a glTF scene with the plugin or without.

#[path = "../bevy_mips.rs"]
mod bevy_mips;
mod compare;
mod crowd;
mod flight;
mod game;
#[path = "../mips.rs"]
mod mips;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Parser as _;
use resident::Bytes;

/// Flies through a glTF scene in a plain Bevy app without a window.
#[derive(clap::Parser, Clone)]
#[command(name = "scripts/bevy")]
struct Arguments {
    /// A .gltf or .glb file
    scene: PathBuf,
    /// The flight, as for `resident fly`. By default a ten-second orbit
    #[arg(long)]
    path: Option<PathBuf>,
    #[arg(long, default_value = "1280x720", value_parser = resolution)]
    resolution: [u32; 2],
    /// Frame n shows the path at n / fps seconds, and starts no earlier
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    fps: u32,
    /// How many frames to fly. By default the whole path
    #[arg(long)]
    frames: Option<u32>,
    /// Lets streaming catch up after the last frame
    #[arg(long)]
    settle: bool,
    /// Writes a PNG of the last frame
    #[arg(long)]
    screenshot: Option<PathBuf>,
    /// Also settles at so many points on the way, and writes screenshots with their numbers
    #[arg(long, default_value_t = 0, requires = "screenshot")]
    stops: u32,
    /// The plugin's budget for textures, such as 64MiB. By default it follows the machine
    #[arg(long)]
    budget: Option<Bytes>,
    /// Reads textures from a pack that was cooked from the scene's folder
    #[arg(long, conflicts_with = "plain")]
    pack: Option<PathBuf>,
    /// Keeps nothing on disk
    #[arg(long)]
    no_cache: bool,
    /// Leaves the plugin out
    #[arg(long)]
    plain: bool,
    /// Builds the mips of PNG and JPEG files, which Bevy does not
    #[arg(long, requires = "plain")]
    mips: bool,
    /// The most that Bevy uploads in a frame
    #[arg(long)]
    upload_cap: Option<Bytes>,
    /// Runs on a no-op device, so that a software adapter's drawing is not in the times
    #[arg(long, conflicts_with = "screenshot")]
    no_draw: bool,
    /// Times frames with the plugin and without on a no-op device, of so many cubes that have the scene's materials
    #[arg(long, conflicts_with_all = ["plain", "compare"])]
    crowd: Option<u32>,
    /// Runs the app with the plugin and without, and prints a table
    #[arg(long, conflicts_with_all = ["plain", "json"])]
    compare: bool,
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
}

fn resolution(text: &str) -> Result<[u32; 2]> {
    let (width, height) = text.split_once(['x', 'X']).context("it is written like 1280x720")?;
    let size = [width.trim().parse()?, height.trim().parse()?];
    ensure!(size.iter().all(|side| (1..=8192).contains(side)), "each side is from 1 to 8192");
    Ok(size)
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    bevy::log::tracing_subscriber::fmt().with_max_level(bevy::log::Level::WARN).with_writer(std::io::stderr).init();
    if arguments.compare {
        return compare::run(&arguments);
    }
    let figures = match arguments.crowd {
        Some(count) => crowd::run(&arguments, count)?,
        None => flight::run(&arguments)?,
    };
    if arguments.json {
        println!("{figures}");
    } else {
        for (name, figure) in figures.as_object().into_iter().flatten() {
            println!("{name}: {figure}");
        }
    }
    // Tearing a device down takes long.
    std::process::exit((figures["validation_errors"] != 0).into())
}
