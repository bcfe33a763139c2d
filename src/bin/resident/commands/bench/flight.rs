//! Flies through a small demo world, and draws every frame.

use std::path::Path;

use anyhow::Result;
use clap::Parser as _;

use super::measuring::Measurement;
use crate::adapter::Gpu;
use crate::commands::fly;
use crate::{Global, world};

/// After it has settled, in a budget that holds what it needs.
const LEAST_COVERAGE: f64 = 0.99;
/// A picture with fewer has lost its textures.
const LEAST_COLOURS: usize = 1000;

/// Its mean coverage.
pub(super) fn check(gpu: &Gpu, global: &Global, faults: &mut Vec<String>) -> Result<Measurement> {
    let folder = tempfile::tempdir()?;
    world::write(folder.path(), resident::Bytes::mib(24))?;
    let [scene, tour, picture] = [world::SCENE, world::TOUR, "last.png"].map(|name| folder.path().join(name));
    let flags =
        "--budget 20MiB --resolution 480x270 --fps 30 --frames 120 --settle --screenshot".split(' ').map(Path::new);
    let args = [Path::new("fly"), &scene, Path::new("--path"), &tour].into_iter().chain(flags).chain([&*picture]);
    let fly::Flown { report, failures, .. } = fly::measure(&fly::Args::parse_from(args), global, gpu)?;
    faults.extend(failures.iter().map(|failure| format!("in the flight, {failure}")));
    if failures.is_empty() {
        let colours: std::collections::HashSet<_> = image::open(&picture)?.into_rgb8().pixels().copied().collect();
        let broken = [
            (report.peak_device_bytes > report.budget_bytes, "passed its budget"),
            (report.leaked_bytes > 0, "leaked memory"),
            (report.coverage.last < LEAST_COVERAGE, "did not settle on the whole picture"),
            (colours.len() < LEAST_COLOURS, "ended on a picture without textures"),
        ];
        faults.extend(
            broken.into_iter().filter(|&(is_broken, _)| is_broken).map(|(_, what)| format!("the flight {what}")),
        );
    }
    Ok(Measurement::exact("coverage", report.coverage.mean, "whole", 1.0))
}
