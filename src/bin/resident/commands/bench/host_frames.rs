//! A host's longest frame in wall time while 512 MiB come and go, against its longest while nothing does.
//!
//! The frame is `begin_frame`, one `write_buffer` and one `submit`, 240 times a second. So it counts every wait for a lock of wgpu's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use resident::{Asset, Budget, Bytes, Cache, Config, Resources, Texture};

use super::measuring::{Measurement, compare};
use super::workload::Workload;
use crate::adapter::Gpu;

const TOTAL: usize = 512 << 20;
const BUDGET: Bytes = Bytes::mib(560);
const FRAME_TIME: Duration = Duration::from_micros(1_000_000 / 240);
const QUIET_FRAMES: usize = 120;
const PATIENCE: Duration = Duration::from_secs(60);

/// Each has wgpu's default memory hints, but for the last.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    /// The first load on a new device.
    Cold,
    /// The second.
    Warm,
    Unloading,
    /// Loading and unloading, on a new device, after `Resources::preallocate`.
    Preallocated,
    /// Loading and unloading, on a new device with `Budget::memory_hints`.
    Advised,
}

struct Host {
    gpu: Gpu,
    resources: Resources,
    uniforms: wgpu::Buffer,
}

impl Host {
    fn new(gpu: &Gpu, workload: &Arc<Workload>, case: Case) -> Result<Self> {
        let budget = Budget::device(BUDGET);
        let gpu = gpu.with_hints(if case == Case::Advised { budget.memory_hints() } else { Default::default() })?;
        let resources =
            Resources::new(&gpu.device, &gpu.queue, workload.clone(), Config::new(budget).cache(Cache::Off))?;
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let uniforms = gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 256,
            usage,
            mapped_at_creation: false,
        });
        let host = Self { gpu, resources, uniforms };
        host.quiet(10)?;
        Ok(host)
    }

    /// lavapipe makes a submission wait until it has carried out the last, as no GPU does. So that time is left out.
    fn wait_if_software(&self) -> Result<()> {
        if self.gpu.is_software() { self.gpu.wait() } else { Ok(()) }
    }

    /// Runs frames until one is `done`, and returns the milliseconds of the longest.
    fn longest_until(&self, mut done: impl FnMut(&resident::Frame) -> bool) -> Result<f64> {
        let first = Instant::now();
        let mut longest = Duration::ZERO;
        loop {
            let started = Instant::now();
            let frame = self.resources.begin_frame(&[]);
            let in_the_library = started.elapsed();
            self.wait_if_software()?;
            let resumed = Instant::now();
            self.gpu.queue.write_buffer(&self.uniforms, 0, &[0; 256]);
            self.gpu.queue.submit([]);
            longest = longest.max(in_the_library + resumed.elapsed());
            if done(&frame) {
                return Ok(longest.as_secs_f64() * 1e3);
            }
            drop(frame);
            ensure!(first.elapsed() < PATIENCE, "it has not ended in {PATIENCE:?}");
            self.wait_if_software()?;
            std::thread::sleep(FRAME_TIME.saturating_sub(started.elapsed()));
        }
    }

    fn quiet(&self, frames: usize) -> Result<f64> {
        let mut left = 0..frames;
        self.longest_until(|_| left.next().is_none())
    }

    /// The longest frame while they load, and that while they are unloaded.
    fn load_and_unload(&self, workload: &Workload) -> Result<[f64; 2]> {
        let empty = self.resources.usage().device().total();
        let textures: Vec<Asset<Texture>> = workload.keys(TOTAL).iter().map(|key| self.resources.load(key)).collect();
        let loading = self.longest_until(resident::Frame::is_settled)?;
        if let Some(failure) = self.resources.failures().pop() {
            bail!(failure);
        }
        drop(textures);
        Ok([loading, self.longest_until(|_| self.resources.usage().device().total() <= empty)?])
    }
}

pub(super) fn measure(gpu: &Gpu, case: Case) -> Result<Measurement> {
    let workload = Workload::new(gpu, 2048);
    let busy = || {
        let host = Host::new(gpu, &workload, case)?;
        let _blocks = (case == Case::Preallocated).then(|| host.resources.preallocate(BUDGET)).transpose()?;
        let [loading, unloading] = host.load_and_unload(&workload)?;
        Ok([match case {
            Case::Cold => loading,
            Case::Warm => host.load_and_unload(&workload)?[0],
            Case::Unloading => unloading,
            Case::Preallocated | Case::Advised => loading.max(unloading),
        }; 2])
    };
    let idle = Host::new(gpu, &workload, case)?;
    compare("ms", busy, "quiet_frames", || Ok([idle.quiet(QUIET_FRAMES)?; 2]))
}
