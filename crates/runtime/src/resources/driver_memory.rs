//! What lies between the ledger and the driver: the blocks of wgpu's allocator.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt as _;
use resident_core::budget::Domain;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::units::Bytes;

use super::Resources;
use crate::gpu::Machine;

/// Every label of the library's starts with this.
const LABEL: &str = "resident ";
/// The side of an RGBA8 texture of 1 MiB, which is a small part of any block.
const FILLER_SIDE: u32 = 512;

/// What the driver has given, beside what the ledger counts. What cannot be known is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DriverMemory {
    /// The allocator's blocks that have anything of the library's, less the host's allocations in them. It includes staging, and
    /// every manager of the device. Only Vulkan and DX12 tell, and only if wgpu keeps labels.
    pub held: Option<Bytes>,
    /// The part of that which nothing uses. [`Budget::memory_hints`](crate::Budget::memory_hints) keeps it small.
    pub slack: Option<Bytes>,
    /// The staging memory that lies in the GPU's own, which is either all of it or none.
    pub staging_on_device: Bytes,
    /// What the driver grants this process now.
    pub budget: Option<Bytes>,
    /// What the process uses of that, the host included.
    pub used: Option<Bytes>,
}

/// Keeps the allocator from giving blocks back to the driver. [`Resources::preallocate`] makes one.
#[must_use = "dropping it gives the blocks back"]
pub struct Preallocation {
    /// A tiny texture in each block.
    anchors: Vec<wgpu::Texture>,
    machine: Arc<Machine>,
    bytes: Bytes,
}

impl Preallocation {
    /// An automatic budget must not take the blocks for the host's.
    fn new(machine: Arc<Machine>, bytes: Bytes) -> Self {
        machine.preallocated.fetch_add(bytes.get(), Ordering::Relaxed);
        Self { anchors: Vec::new(), machine, bytes }
    }
}

impl Drop for Preallocation {
    fn drop(&mut self) {
        self.anchors.clear();
        self.machine.preallocated.fetch_sub(self.bytes.get(), Ordering::Relaxed);
    }
}

impl fmt::Debug for Preallocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Preallocation").field("blocks", &self.anchors.len()).finish()
    }
}

/// What the blocks with something of the library's hold for it, and their slack.
fn held_and_slack(report: &wgpu::AllocatorReport) -> Option<(Bytes, Bytes)> {
    let mut held = 0;
    let mut own = 0;
    for block in &report.blocks {
        let allocations = &report.allocations[block.allocations.clone()];
        let all: u64 = allocations.iter().map(|it| it.size).sum();
        let ours: u64 = allocations.iter().filter(|it| it.name.starts_with(LABEL)).map(|it| it.size).sum();
        if ours > 0 {
            held += block.size - (all - ours);
            own += ours;
        }
    }
    (held > 0).then(|| (Bytes::new(held), Bytes::new(held - own)))
}

fn create_square(device: &wgpu::Device, label: &str, side: u32) -> Result<wgpu::Texture> {
    let size = wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 };
    let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
    let format = wgpu::TextureFormat::Rgba8Unorm;
    let descriptor =
        resident_formats::compat::texture(Some(label), wgpu::TextureViewDimension::D2, (size, 1), format, usage);
    let (texture, verdict) = crate::gpu::allocate(device, || device.create_texture(&descriptor));
    verdict.now_or_never().transpose().map(|_| texture)
}

impl Resources {
    /// Asks the driver and wgpu's allocator. It takes time for every allocation of the device, so it is not for each frame of a game.
    pub fn driver_memory(&self) -> DriverMemory {
        let Some((device, _)) = self.device() else { return DriverMemory::default() };
        let machine = self.shared.engine.lock().auto_budget.machine.clone();
        let heap = machine.heap();
        let (held, slack) = device.generate_allocator_report().as_ref().and_then(held_and_slack).unzip();
        let (budget, used) = heap.budget_and_usage.map(|(budget, used)| (Bytes::new(budget), Bytes::new(used))).unzip();
        let staging = self.usage().domain(Domain::Staging).total();
        let staging_on_device = if heap.holds_staging { staging } else { Bytes::ZERO };
        DriverMemory { held, slack, staging_on_device, budget, used }
    }

    /// Has wgpu's allocator take blocks for `bytes` more from the driver now, and keep them. Call it at start-up, with a little more
    /// than the budget.
    ///
    /// The allocator is locked while the driver gives or takes a block, which may be for milliseconds. The library does that on its
    /// workers, but your `write_buffer` and `submit` need the same lock. With this, it does not happen while you draw.
    ///
    /// A texture that is larger than a block gets memory of its own in any case, so this suits wgpu's default memory hints. It does
    /// nothing where there are no blocks: on Metal, on GL and in the browser. It needs wgpu to keep labels.
    ///
    /// # Errors
    /// If the driver lacks the memory, or there is no device.
    pub fn preallocate(&self, bytes: Bytes) -> Result<Preallocation> {
        let (device, _) = self.device().ok_or_else(|| Error::new(ErrorKind::Gpu, "there is no device"))?;
        let machine = self.shared.engine.lock().auto_budget.machine.clone();
        if device.generate_allocator_report().is_none() {
            return Ok(Preallocation::new(machine, Bytes::ZERO));
        }
        // Some drivers never refuse.
        let memory = machine.heap();
        let most = memory.budget_and_usage.map(|(budget, _)| budget).or(memory.size).map_or(Bytes::MAX, Bytes::new);
        if bytes > most {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("{bytes} cannot be preallocated: the driver has {most}"),
            ));
        }
        let mut preallocation = Preallocation::new(machine, bytes);
        // Labels tell the candidates from those of an earlier call.
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let anchor = format!("{LABEL}anchor {} ", CALLS.fetch_add(1, Ordering::Relaxed));
        // A new allocation goes to the newest block with room, so each candidate follows its filler there.
        let mut fillers = Vec::new();
        let mut candidates = Vec::new();
        for index in 0..bytes.get().div_ceil(1 << 20) {
            fillers.push(create_square(&device, "resident filler", FILLER_SIDE)?);
            candidates.push(Some(create_square(&device, &format!("{anchor}{index}"), 1)?));
        }
        for report in device.generate_allocator_report().iter() {
            for block in &report.blocks {
                let numbered = report.allocations[block.allocations.clone()]
                    .iter()
                    .filter_map(|it| it.name.strip_prefix(&anchor)?.parse::<usize>().ok());
                preallocation.anchors.extend(numbered.min().and_then(|index| candidates.get_mut(index)?.take()));
            }
        }
        Ok(preallocation)
    }
}
