//! What a frame of many entities costs the processor.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bevy::prelude::*;
use serde_json::{Value, json};

use crate::Arguments;
use crate::game::Game;

const SPACING: f32 = 3.0;
/// In units for each second.
const SPEED: f64 = 10.0;

fn aim(game: &mut Game, travelled: f64) {
    let eye = [1.5, 2.0, -travelled];
    game.aim(resident_viewer::Camera { eye: eye.into(), target: [4.0, 1.0, -travelled - 10.0].into(), fov_y: 1.0 });
}

/// The processor time so far of the library's own threads, or of Bevy's, less those that come and go for files. It is zero on other systems than Linux.
fn time_of_threads(of_library: bool) -> Duration {
    let time = |task: std::fs::DirEntry| {
        let read = |name| std::fs::read_to_string(task.path().join(name)).ok();
        read("comm").filter(|name| name.starts_with("resident") == of_library && !name.starts_with("blocking"))?;
        read("schedstat")?.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(time).sum()
}

/// The mean of a frame in milliseconds: without the plugin, with it, and on the library's threads. The two apps take turns frame by
/// frame, since a machine's speed varies by more than they differ.
fn time(games: &mut [Game; 2], arguments: &Arguments, speed: f64) -> Result<[f64; 3]> {
    let frames = arguments.frames.unwrap_or(600);
    let mut times = [Duration::ZERO; 3];
    let workers_before = time_of_threads(true);
    for frame in 0..frames {
        let due = Instant::now() + Duration::from_secs(1) / arguments.fps;
        for which in if frame % 2 == 0 { [0, 1] } else { [1, 0] } {
            let game = &mut games[which];
            if speed > 0.0 {
                aim(game, speed * f64::from(frame) / f64::from(arguments.fps));
            }
            let started = time_of_threads(false);
            game.frame()?;
            times[which] += time_of_threads(false) - started;
        }
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    times[2] = time_of_threads(true) - workers_before;
    Ok(times.map(|time| time.as_secs_f64() * 1e3 / f64::from(frames)))
}

fn crowded(arguments: &Arguments, count: u32) -> Result<Game> {
    let mut game = Game::new(arguments)?;
    let model = game.server().load::<Gltf>(game.scene_file.clone());
    game.until(|game| game.has_loaded(&model))?;
    let model = game.app.world().resource::<Assets<Gltf>>().get(&model).expect("it has loaded");
    let standard = |index| game.server().load(format!("{}#Material{index}/std", game.scene_file.display()));
    let materials: Vec<Handle<StandardMaterial>> = (0..model.materials.len()).map(standard).collect();
    ensure!(!materials.is_empty(), "the scene has no materials");

    let world = game.app.world_mut();
    let cube = world.add_asset::<Mesh>(Cuboid::from_length(2.0));
    let side = count.isqrt().max(1);
    let mut rng = fastrand::Rng::with_seed(1);
    world.spawn_batch((0..count).map(|number| {
        let [x, z] = [number % side, number / side].map(|at| (at as f32 - (side / 2) as f32) * SPACING);
        let material = materials[rng.usize(..materials.len())].clone();
        (Mesh3d(cube.clone()), MeshMaterial3d(material), Transform::from_xyz(x, 0.0, z))
    }));
    aim(&mut game, 0.0);
    game.settle()?;
    Ok(game)
}

pub fn run(arguments: &Arguments, count: u32) -> Result<Value> {
    let mut games = [crowded(&Arguments { plain: true, ..arguments.clone() }, count)?, crowded(arguments, count)?];
    let figures = |[plain, streamed, workers]: [f64; 3]| json!({"bevy_ms": plain, "with_plugin_ms": streamed, "ratio": streamed / plain, "workers_ms": workers});
    Ok(json!({
        "still": figures(time(&mut games, arguments, 0.0)?),
        "flying": figures(time(&mut games, arguments, SPEED)?),
        "validation_errors": games.iter().map(Game::errors).sum::<u32>(),
    }))
}
