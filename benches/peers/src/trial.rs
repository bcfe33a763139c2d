//! One load by one program, in a process of its own. Every program is driven and timed by this same loop.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use cpu_time::ThreadTime;
use serde::{Deserialize, Serialize};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Contender {
    Resident,
    /// Streamed, with every level in demand.
    Streamed,
    Cooked,
    Bevy,
    /// With 16 MiB of uploads in a frame.
    BevyCapped,
    AssetsManager,
    PlainLoop,
    Floor,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub contender: Contender,
    pub folder: PathBuf,
    /// The textures or models, one on each line.
    pub list: PathBuf,
    /// For reading and decoding.
    pub threads: usize,
}

impl Job {
    pub fn files(&self) -> Result<Vec<String>> {
        Ok(std::fs::read_to_string(&self.list)?.lines().map(String::from).collect())
    }
}

/// Times are in milliseconds, and sizes in MiB. The cost of a frame is its processor time above that of an empty one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Wall time from the first request until nothing is a fallback, and until the GPU has every byte.
    pub drawable: f64,
    pub whole: f64,
    /// The processor time of making all requests, which is before the first frame.
    pub asking: f64,
    pub worst_frame: f64,
    pub worst_unloading_frame: f64,
    /// The textures on the GPU, without padding.
    pub textures: f64,
    /// Peak RSS, less that of the idle process, and on a software adapter less the textures.
    pub overhead: f64,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    Loading,
    #[allow(dead_code, reason = "Bevy does not stream")]
    Drawable,
    Whole,
}

pub trait Program {
    fn ask(&mut self, files: &[String]) -> Result<()>;
    /// Ends with a submission, and waits for that of the frame before, as a swap chain would.
    fn frame(&mut self) -> Result<()>;
    fn reach(&mut self) -> Result<Reach>;
    fn wait_for_gpu(&mut self) -> Result<()>;
    fn texture_bytes(&mut self) -> u64;
    fn unload(&mut self);
}

/// A field of `/proc/self/status`, in MiB. It is NaN on other systems.
pub fn memory(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).map_or(f64::NAN, |kib: f64| kib / 1024.0)
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn cost(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = ThreadTime::now();
    work().map(|()| milliseconds(started.elapsed()))
}

/// `idle` is the RSS with a device and nothing else.
pub fn run(job: &Job, program: &mut dyn Program, idle: f64, is_software: bool) -> Result<()> {
    let files = job.files()?;
    let mut empty = (0..200).map(|_| cost(|| program.frame())).collect::<Result<Vec<_>>>()?;
    empty.sort_by(f64::total_cmp);
    let empty = empty[empty.len() / 2];
    let started = Instant::now();
    let mut outcome = Outcome { asking: cost(|| program.ask(&files))?, ..Outcome::default() };
    let mut reach = Reach::Loading;
    while reach < Reach::Whole {
        ensure!(started.elapsed() < PATIENCE, "it has not loaded in {PATIENCE:?}");
        let frame = cost(|| program.frame())? - empty;
        outcome.worst_frame = outcome.worst_frame.max(frame);
        let before = std::mem::replace(&mut reach, program.reach()?);
        if reach > before {
            program.wait_for_gpu()?;
            outcome.whole = milliseconds(started.elapsed());
            outcome.drawable = if before == Reach::Loading { outcome.whole } else { outcome.drawable };
        }
        std::thread::yield_now();
    }
    outcome.textures = program.texture_bytes() as f64 / f64::from(1 << 20);
    outcome.overhead = memory("VmHWM:") - idle - if is_software { outcome.textures } else { 0.0 };

    let mut unloading = cost(|| {
        program.unload();
        program.frame()
    })?;
    for _ in 0..20 {
        std::thread::sleep(Duration::from_millis(2));
        unloading = unloading.max(cost(|| program.frame())?);
    }
    outcome.worst_unloading_frame = unloading - empty;
    println!("{}", serde_json::to_string(&outcome).context("a figure is no number")?);
    // Tearing a device down takes long, and is not measured.
    std::process::exit(0)
}
