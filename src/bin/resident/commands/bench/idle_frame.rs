//! A frame in which nothing changes, with 1,000 textures loaded.

use std::time::Duration;

use anyhow::Result;
use resident::{Asset, Texture, View};

use super::measuring::{Measurement, Stopwatch, compare};
use super::workload::Workload;
use crate::adapter::Gpu;

const FRAMES: u32 = 10_000;

fn round<R>(frame: impl Fn() -> R) -> Result<[f64; 2]> {
    let mut watch = Stopwatch::default();
    watch.time(|| (0..FRAMES).for_each(|_| drop(frame())));
    Ok(watch.per(FRAMES.into()))
}

pub(super) fn measure(gpu: &Gpu) -> Result<Measurement> {
    let workload = Workload::new(gpu, 16);
    let resources = workload.resources(gpu)?;
    let textures: Vec<Asset<Texture>> =
        workload.keys(1000 * workload.bytes()).iter().map(|key| resources.load(key)).collect();
    textures.iter().try_for_each(|texture| resources.wait(texture, Duration::MAX))?;
    gpu.wait()?;
    let views = [View::perspective([0.0, 0.0, 1.0], [0.0; 3], [0.0, 1.0, 0.0], 1.0, [1920, 1080])];
    let own = || round(|| resources.begin_frame(&views));
    compare("us/frame", own, "device_poll", || round(|| gpu.device.poll(wgpu::PollType::Poll)))
}
