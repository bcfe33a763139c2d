//! Both sides bring the same textures from memory to the GPU, 16 MiB in each frame. All that the render thread does
//! for it is timed, from the first request to the last submission.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use resident::{Asset, Presence, Request, Texture};

use super::measuring::{Measurement, Stopwatch, compare};
use super::workload::Workload;
use crate::adapter::Gpu;

const TOTAL: usize = 256 << 20;
const A_FRAME: usize = 16 << 20;
const FRAME_TIME: Duration = Duration::from_millis(16);

#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    Cost,
    WorstFrame,
    Throughput,
    /// Until none is a fallback.
    FirstFrame,
    /// Of one texture alone.
    Latency,
}

struct Burst<'a> {
    gpu: &'a Gpu,
    figure: Figure,
    started: Instant,
    thread: Stopwatch,
    last_frame: Option<wgpu::SubmissionIndex>,
}

impl<'a> Burst<'a> {
    fn new(gpu: &'a Gpu, figure: Figure) -> Self {
        Self { gpu, figure, started: Instant::now(), thread: Stopwatch::default(), last_frame: None }
    }

    /// The rest of a frame, in which the workers and the GPU get on. Neither side is charged for the host's submission.
    fn rest(&mut self) -> Result<()> {
        self.thread.lap();
        #[allow(clippy::useless_conversion, reason = "it is an `Option` only in wgpu 31")]
        let before = std::mem::replace(&mut self.last_frame, self.gpu.queue.submit([]).into());
        if matches!(self.figure, Figure::Cost | Figure::WorstFrame) {
            std::thread::sleep(FRAME_TIME);
        } else if before.is_some() {
            self.gpu.wait_for(before)?;
            std::thread::yield_now();
        }
        Ok(())
    }

    fn end(mut self, bytes: usize) -> Result<[f64; 2]> {
        self.rest()?;
        self.gpu.wait()?;
        let seconds = self.started.elapsed().as_secs_f64();
        let mib = bytes as f64 / f64::from(1 << 20);
        Ok(match self.figure {
            Figure::Cost => self.thread.per(mib),
            Figure::WorstFrame => self.thread.worst_lap(),
            Figure::Throughput => [mib / seconds; 2],
            Figure::FirstFrame | Figure::Latency => [seconds * 1e3; 2],
        })
    }
}

fn with_resident(gpu: &Gpu, workload: &Arc<Workload>, figure: Figure, total: usize) -> Result<[f64; 2]> {
    let resources = workload.resources(gpu)?;
    let keys = workload.keys(total);
    let streams = figure == Figure::FirstFrame;
    drop(resources.begin_frame(&[]));
    gpu.wait()?;
    let mut burst = Burst::new(gpu, figure);
    let ask = |key| resources.request(if streams { Request::new(key).streamed() } else { Request::new(key) });
    let textures: Vec<Asset<Texture>> = burst.thread.time(|| keys.iter().map(ask).collect());
    loop {
        let frame = burst.thread.time(|| resources.begin_frame(&[]));
        let will_do = |presence: Presence| presence == Presence::Whole || (streams && !presence.is_fallback());
        let is_done = textures.iter().all(|texture| will_do(frame.texture(texture).presence()));
        burst.thread.time(|| drop(frame));
        if is_done {
            return burst.end(keys.len() * workload.bytes());
        }
        if let Some(failure) = resources.failures().pop() {
            bail!(failure);
        }
        burst.rest()?;
    }
}

fn with_write_texture(gpu: &Gpu, workload: &Workload, figure: Figure, total: usize) -> Result<[f64; 2]> {
    let mut burst = Burst::new(gpu, figure);
    let mut textures = Vec::new();
    let mut written = 0;
    while written < total {
        let texture = burst.thread.time(|| workload.create(gpu));
        for (level, bytes) in (0..).zip(&workload.levels) {
            burst.thread.time(|| workload.write(gpu, &texture, level));
            written += bytes.len();
            if written % A_FRAME < bytes.len() {
                burst.rest()?;
            }
        }
        textures.push(texture);
    }
    burst.end(written)
}

pub(super) fn measure(gpu: &Gpu, figure: Figure, side: u32) -> Result<Measurement> {
    let workload = Workload::new(gpu, side);
    let total = if figure == Figure::Latency { 1 } else { TOTAL };
    let unit = match figure {
        Figure::Cost => "us/MiB",
        Figure::WorstFrame => "us",
        Figure::Throughput => "MiB/s",
        Figure::FirstFrame | Figure::Latency => "ms",
    };
    let own = || with_resident(gpu, &workload, figure, total);
    compare(unit, own, "write_texture", || with_write_texture(gpu, &workload, figure, total))
}
