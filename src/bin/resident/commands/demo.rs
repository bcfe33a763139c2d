use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Parser as _;
use resident::Bytes;

use super::fly;
use crate::adapter::Gpu;
use crate::files::Files;
use crate::{Global, Verdict, output, world};

/// Generate the demo world and fly through it, in a window if there is a display
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  resident demo\n  resident demo --size 128MiB --write world/")]
pub struct Args {
    /// What the world would take on the GPU if all of it were resident
    #[arg(long, default_value = "512MiB", value_parser = world_size)]
    size: Bytes,
    /// GPU memory for textures and geometry, or auto for what this machine has room for
    #[arg(long, default_value = "64MiB", value_name = "SIZE", value_parser = crate::values::budget)]
    budget: resident::Budget,
    /// Only write the world: DIR/world.gltf, its textures, and its flights DIR/tour.json and DIR/indoors.json
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        Files::default().reads(&self.write)
    }
}

fn world_size(text: &str) -> Result<Bytes> {
    let size = text.parse()?;
    ensure!((Bytes::mib(1)..=Bytes::gib(64)).contains(&size), "the world can be from 1MiB to 64GiB");
    Ok(size)
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    if let Some(folder) = &args.write {
        world::check_folder(folder, args.size)?;
        world::write(folder, args.size)?;
        let scene = folder.join(world::SCENE);
        let tour = folder.join(world::TOUR);
        if global.json {
            output::json(&serde_json::json!({"scene": scene, "tour": tour}))?;
        } else {
            let size = args.budget.device_limit().to_string();
            output::result(format_args!(
                "Wrote the world. To fly it:\n  resident fly {} --path {} --budget {}",
                scene.display(),
                tour.display(),
                if args.budget.is_auto() { "auto".into() } else { size.replace(".0 ", "").replace(' ', "") }
            ));
        }
        return Ok(true);
    }

    let folder = kept_world(args.size)?;
    let scene = folder.join(world::SCENE);
    let path = Some(folder.join(world::TOUR));
    #[cfg(feature = "cli")]
    if let Ok(event_loop) = winit::event_loop::EventLoop::new() {
        let mut window = super::view::Args::parse_from([Path::new("view"), &scene]);
        window.budget = args.budget;
        window.path = path;
        return super::view::show(&window, global, event_loop);
    }
    let gpu = Gpu::headless(&global.without, args.budget)?;
    let screenshot = folder.join("screenshot.png");
    output::note("There is no display, so the tour is flown without a window, in real time.");
    let mut flight = fly::Args::parse_from([Path::new("fly"), &scene]);
    flight.budget = args.budget;
    flight.path = path;
    flight.screenshot = Some(screenshot.clone());
    flight.no_draw = gpu.is_software();
    let verdict = fly::fly(&flight, global, &gpu)?;
    if verdict {
        output::note(format_args!("The last frame is in {}", screenshot.display()));
    }
    Ok(verdict)
}

/// The folder of the world in the user's cache, generated if it is not all there.
fn kept_world(size: Bytes) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no cache folder to keep the world in; use --write DIR")?;
    let folder = cache.join("resident").join(format!("demo-{}-{}", world::VERSION, size.get()));
    if !world::is_complete(&folder, size) {
        output::note(format_args!("Generating the {size} demo world, which is kept in {}", folder.display()));
        world::write(&folder, size)?;
    }
    Ok(folder)
}
