//! Opens the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result, anyhow};
use resident::{Budget, Config};
use wgpu::{Features, MemoryHints};

use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Compression {
    Bc,
    Etc2,
    Astc,
}

const COMPRESSIONS: [Compression; 3] = [Compression::Bc, Compression::Etc2, Compression::Astc];

impl Compression {
    fn features(self) -> Features {
        match self {
            Self::Bc => Features::TEXTURE_COMPRESSION_BC | Features::TEXTURE_COMPRESSION_BC_SLICED_3D,
            Self::Etc2 => Features::TEXTURE_COMPRESSION_ETC2,
            Self::Astc => Features::TEXTURE_COMPRESSION_ASTC | Features::TEXTURE_COMPRESSION_ASTC_SLICED_3D,
        }
    }
}

#[derive(Clone)]
pub struct Gpu {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    memory_hints: MemoryHints,
    errors: Arc<AtomicU64>,
}

impl Gpu {
    pub fn headless(without: &[Compression], budget: Budget) -> Result<Self> {
        Self::new(&headless_instance(None), None, without, budget)
    }

    /// One that takes every format, and keeps nothing.
    pub fn none() -> Result<Self> {
        Self::none_without(&[])
    }

    pub fn none_without(without: &[Compression]) -> Result<Self> {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.backends = wgpu::Backends::NOOP;
        descriptor.backend_options.noop.enable = true;
        let adapter = pollster::block_on(wgpu::Instance::new(descriptor).request_adapter(&Default::default()))?;
        Self::open(adapter, without, (MemoryHints::MemoryUsage, Features::empty()))
    }

    pub fn is_none(&self) -> bool {
        self.adapter.get_info().backend == wgpu::Backend::Noop
    }

    /// With an allocator that hosts commonly have, since what a baseline costs depends on it.
    pub fn for_benchmarks(without: &[Compression], wanted: Features) -> Result<Self> {
        Self::open(choose(&headless_instance(None), None)?, without, (MemoryHints::MemoryUsage, wanted))
    }

    /// With the allocator that suits the budget.
    pub fn new(
        instance: &wgpu::Instance,
        surface: Option<&wgpu::Surface>,
        without: &[Compression],
        budget: Budget,
    ) -> Result<Self> {
        Self::open(choose(instance, surface)?, without, (budget.memory_hints(), Features::empty()))
    }

    /// The machine's GL adapter, whatever the environment says.
    pub fn on_gl(without: &[Compression]) -> Result<Self> {
        let adapter =
            pollster::block_on(headless_instance(Some(wgpu::Backends::GL)).request_adapter(&Default::default()));
        Self::open(adapter.context("there is no GL adapter")?, without, Default::default())
    }

    /// Another device of the same adapter.
    pub fn another(&self, without: &[Compression]) -> Result<Self> {
        Self::open(self.adapter.clone(), without, (self.memory_hints.clone(), Features::empty()))
    }

    /// Another device like this one, but for its allocator. Its errors count as this one's.
    pub fn with_hints(&self, memory_hints: MemoryHints) -> Result<Self> {
        let without: Vec<_> =
            COMPRESSIONS.into_iter().filter(|it| !self.device.features().intersects(it.features())).collect();
        let gpu = Self::open(self.adapter.clone(), &without, (memory_hints, Features::empty()))?;
        count_errors(&gpu.device, &self.errors);
        Ok(Self { errors: self.errors.clone(), ..gpu })
    }

    fn open(
        adapter: wgpu::Adapter,
        without: &[Compression],
        (memory_hints, more): (MemoryHints, Features),
    ) -> Result<Self> {
        let mut descriptor = Config::new(Budget::auto()).device_descriptor(&adapter);
        descriptor.required_features |= adapter.features() & (Features::TEXTURE_BINDING_ARRAY | more);
        for kind in without {
            descriptor.required_features.remove(kind.features());
        }
        descriptor.memory_hints = memory_hints.clone();
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .with_context(|| format!("the device of {} could not be opened", adapter.get_info().name))?;
        let errors = Arc::new(AtomicU64::new(0));
        count_errors(&device, &errors);
        Ok(Self { adapter, device, queue, memory_hints, errors })
    }

    pub fn name(&self) -> String {
        self.adapter.get_info().name
    }

    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    pub fn validation_errors(&self) -> u64 {
        self.errors.load(Ordering::Relaxed)
    }

    pub fn wait(&self) -> Result<()> {
        self.wait_for(None)
    }

    /// `None` stands for the last submission.
    pub fn wait_for(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        // On GL, wgpu ends any wait after two seconds, and a software adapter may draw for longer.
        const TRIES: usize = 60;
        let wait = || self.device.poll(wgpu::PollType::Wait { submission_index: submission.clone(), timeout: None });
        let outcome = std::iter::repeat_with(wait).take(TRIES).find(|it| !matches!(it, Err(wgpu::PollError::Timeout)));
        outcome.unwrap_or(Err(wgpu::PollError::Timeout)).context("the GPU did not finish")?;
        Ok(())
    }
}

fn count_errors(device: &wgpu::Device, count: &Arc<AtomicU64>) {
    let count = count.clone();
    device.on_uncaptured_error(Arc::new(move |error| {
        if count.fetch_add(1, Ordering::Relaxed) < 5 {
            output::note(format_args!("wgpu error: {error}"));
        }
    }));
}

fn headless_instance(backends: Option<wgpu::Backends>) -> wgpu::Instance {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    descriptor.backends = backends.unwrap_or(descriptor.backends);
    // Nothing here draws indirectly, and a driver that cannot compile wgpu's shaders for that gives no device: "Parent device is lost".
    descriptor.flags.remove(wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL);
    wgpu::Instance::new(descriptor)
}

/// wgpu's own helper for `WGPU_ADAPTER_NAME` panics where no adapter has the name.
fn choose(instance: &wgpu::Instance, surface: Option<&wgpu::Surface>) -> Result<wgpu::Adapter> {
    let Some(wanted) = std::env::var("WGPU_ADAPTER_NAME").ok().filter(|name| !name.is_empty()) else {
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance),
            compatible_surface: surface,
            ..Default::default()
        };
        return pollster::block_on(instance.request_adapter(&options))
            .context("there is no graphics adapter; on Debian, mesa-vulkan-drivers has a software one");
    };
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    adapters.retain(|adapter| surface.is_none_or(|surface| adapter.is_surface_supported(surface)));
    let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
    let at = names.iter().position(|name| name.to_lowercase().contains(&wanted.to_lowercase()));
    at.map(|at| adapters.swap_remove(at))
        .ok_or_else(|| anyhow!("no adapter is called `{wanted}`; there are: {}", names.join(", ")))
}
