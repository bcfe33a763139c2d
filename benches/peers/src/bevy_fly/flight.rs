//! Loads the scene, flies the path, and measures both.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use bevy::camera::primitives::Aabb;
use bevy::prelude::*;
use bevy::world_serialization::WorldInstance;
use resident::Bounds;
use resident_viewer::flight_path::FlightPath;
use serde_json::{Value, json};

use crate::Arguments;
use crate::game::Game;

pub fn numbered(file: &Path, number: u32) -> PathBuf {
    file.with_extension(format!("{number}.png"))
}

fn bounds(world: &mut World) -> Option<Bounds> {
    let mut boxes = world.query::<(&Aabb, &GlobalTransform)>();
    let corners = boxes.iter(world).flat_map(|(aabb, transform)| {
        let center = transform.affine().transform_point3a(aabb.center);
        let half = transform.affine().matrix3.abs() * aabb.half_extents;
        [center - half, center + half].map(Into::into)
    });
    Bounds::around(corners)
}

/// `None` on other systems than Linux.
fn peak_rss_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn run(arguments: &Arguments) -> Result<Value> {
    let path =
        arguments.path.as_ref().map(|file| FlightPath::read(file, |it| eprintln!("warning: {it}"))).transpose()?;
    let mut game = Game::new(arguments)?;
    if let Some(path) = &path {
        game.aim(path.camera(0.0));
    }

    let started = Instant::now();
    let scene = game.server().load::<WorldAsset>(GltfAssetLabel::Scene(0).from_asset(game.scene_file.clone()));
    let root = game.app.world_mut().spawn(WorldAssetRoot(scene.clone())).id();
    game.until(|game| {
        let world = game.app.world();
        let has_spawned = world
            .get::<WorldInstance>(root)
            .is_some_and(|it| world.resource::<WorldInstanceSpawner>().instance_is_ready(**it));
        Ok(game.has_loaded(&scene)? && has_spawned)
    })?;
    let path = path.unwrap_or_else(|| FlightPath::orbit(bounds(game.app.world_mut())));
    game.aim(path.camera(0.0));
    game.frame()?;
    game.until(|game| Ok(game.can_draw_all() && game.streaming().is_none_or(|it| !it.has_fallbacks())))?;
    let first_frame = started.elapsed();

    let frames = arguments.frames.unwrap_or((path.seconds() * f64::from(arguments.fps)) as u32 + 1).max(1);
    let mut coverages = Vec::new();
    let mut due = Instant::now();
    let mut stops = 0;
    for frame in 0..frames {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        due = Instant::now() + Duration::from_secs(1) / arguments.fps;
        game.aim(path.camera(f64::from(frame) / f64::from(arguments.fps)));
        game.frame()?;
        coverages.extend(game.streaming().map(|it| it.coverage().ratio()));
        let is_stop = stops < arguments.stops && frame >= (2 * stops + 1) * frames / (2 * arguments.stops);
        if let Some(file) = arguments.screenshot.as_ref().filter(|_| is_stop) {
            stops += 1;
            game.settle()?;
            game.screenshot(&numbered(file, stops))?;
        }
    }
    let worst_frame = game.frame_times.iter().copied().max().unwrap_or_default();
    game.frame_times.sort();
    let median_frame = game.frame_times[game.frame_times.len() / 2];
    if arguments.settle {
        game.settle()?;
    }
    if let Some(file) = &arguments.screenshot {
        game.screenshot(file)?;
    }

    let mut figures = json!({
        "frames": frames,
        "peak_texture_bytes": game.peak_texture_bytes,
        "peak_rss_bytes": peak_rss_bytes(),
        "first_frame_ms": milliseconds(first_frame),
        "worst_frame_ms": milliseconds(worst_frame),
        "median_frame_ms": milliseconds(median_frame),
        "validation_errors": game.errors(),
    });
    if let Some(streaming) = game.streaming() {
        figures["coverage"] = json!({
            "mean": coverages.iter().sum::<f32>() / coverages.len() as f32,
            "worst": coverages.iter().copied().reduce(f32::min),
            "last": streaming.coverage().ratio(),
        });
    }
    Ok(figures)
}
