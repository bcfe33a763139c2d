//! Runs this program with the plugin and without, each time in a fresh process, and prints Markdown.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use crate::Arguments;
use crate::flight::numbered;

const STOPS: u32 = 5;
const ROUNDS: usize = 3;

/// With this run's own arguments, and `more`.
fn run_again(more: &[&str], caches: &Path) -> Result<Value> {
    let own = std::env::args_os().skip(1).filter(|argument| argument != "--compare");
    let mut command = Command::new(std::env::current_exe()?);
    let output =
        command.args(own).arg("--json").args(more).env("XDG_CACHE_HOME", caches).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the run with {more:?} has failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn median(runs: &[Value], key: &str) -> f64 {
    let mut figures: Vec<_> = runs.iter().filter_map(|run| run[key].as_f64()).collect();
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The variants take turns. Each round starts with an empty cache.
fn print_table(variants: &[(&str, &[&str])], rows: &[(&str, f64)]) -> Result<()> {
    let mut runs = vec![Vec::new(); variants.len()];
    for _ in 0..ROUNDS {
        let caches = tempfile::tempdir()?;
        for ((_, more), runs) in variants.iter().zip(&mut runs) {
            runs.push(run_again(more, caches.path())?);
        }
    }
    let names: Vec<_> = variants.iter().map(|(name, _)| *name).collect();
    println!("| | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()));
    for &(key, unit) in rows {
        let cells: Vec<_> = runs.iter().map(|runs| format!("{:.2}", median(runs, key) / unit)).collect();
        println!("| {} | {} |", key.replace("bytes", "mib"), cells.join(" | "));
    }
    Ok(())
}

fn psnr(a: &Path, b: &Path) -> Result<f64> {
    let [a, b] = [image::open(a)?.into_rgb8(), image::open(b)?.into_rgb8()];
    let error: f64 = a.iter().zip(b.iter()).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2)).sum();
    Ok(10.0 * (255.0 * 255.0 * a.len() as f64 / error).log10())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let variants: [(_, &[_]); 4] = [
        ("Bevy", &["--plain"]),
        ("Bevy, 16 MiB a frame", &["--plain", "--upload-cap", "16MiB"]),
        ("Plugin, first run", &[]),
        ("Plugin, later", &[]),
    ];
    let mib = f64::from(1 << 20);
    let rows = [
        ("peak_texture_bytes", mib),
        ("peak_rss_bytes", mib),
        ("first_frame_ms", 1.0),
        ("worst_frame_ms", 1.0),
        ("median_frame_ms", 1.0),
    ];
    print_table(&variants, &rows)?;
    if arguments.no_draw {
        return Ok(());
    }

    let folder = tempfile::tempdir()?;
    let [reference, streamed] = ["reference.png", "streamed.png"].map(|name| folder.path().join(name));
    for (file, more) in [(&reference, &["--plain", "--mips"][..]), (&streamed, &[])] {
        let stops = ["--stops", &STOPS.to_string(), "--screenshot", file.to_str().context("a path is not UTF-8")?];
        run_again(&[&stops, more].concat(), folder.path())?;
    }
    print!("\nSettled pictures against Bevy's with every mip, in dB:");
    for stop in 1..=STOPS {
        print!(" {:.1}", psnr(&numbered(&reference, stop), &numbered(&streamed, stop))?);
    }
    println!();
    Ok(())
}
