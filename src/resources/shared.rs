//! What the manager shares with its jobs, and the order in which its locks are taken.

use std::sync::Arc;

use parking_lot::Mutex;

use super::config::{Clock, Config};
use super::engine::Engine;
use super::mailbox::Mailbox;
use crate::budget::{HostMemory, Ledger};
use crate::error::{Error, Result};
use crate::formats::vertices::check_layout;
use crate::frame::{Contents, Table};
use crate::gpu::{Fallbacks, Gpu, Rules};
use crate::identity::Owner;
use crate::loader::{Capabilities, Environment, Executor};
use crate::residency::{Policy, Pools, Residency, View};
use crate::source::AnySource;
use crate::units::Bytes;

/// Arenas of this size are few even in a large scene, and still small enough to be given back.
const ARENA_SIZE: Bytes = Bytes::mib(64);

pub(super) struct Shared {
    pub owner: Owner,
    pub ledger: Ledger,
    pub mailbox: Mailbox,
    pub executor: Executor,
    pub environment: Arc<Environment>,
    pub engine: Mutex<Engine>,
    /// Held from before `engine` until a step's work is submitted, so that no frame can overtake its uploads.
    stepping: Mutex<()>,
    device: wgpu::Device,
    clock: Clock,
}

impl Shared {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, source: Box<dyn AnySource>, config: Config) -> Result<Self> {
        let owner = Owner::unique().ok_or_else(|| Error::unsupported("this process has made 2^32 managers"))?;
        let capabilities =
            Capabilities { features: device.features(), limits: device.limits(), rules: Rules::of(device) };
        check_layout(&config.layout, &capabilities.limits)?;

        let ledger = Ledger::new(config.budget);
        let fallbacks = Fallbacks::new(device, queue, &ledger, &config.layout, &config.fallbacks)?;
        let gpu = Gpu::new(device, queue, &ledger, config.upload_allowance);
        let pools = Pools {
            units: [config.layout.vertex_bytes(), wgpu::COPY_BUFFER_ALIGNMENT],
            arena_size: ARENA_SIZE.min(Bytes::new(capabilities.limits.max_buffer_size)),
            granule: gpu.rules.granule(0),
        };
        let residency = Residency::new(ledger.clone(), Policy { lead: config.lead, ..Policy::new(pools) });
        let contents = Contents { owner, entries: Table::default(), fallbacks: Arc::new(fallbacks) };

        let (mailbox, inbox) = Mailbox::new();
        let bell = mailbox.bell.clone();
        let memory = HostMemory::new(ledger.clone(), config.workers, config.decoded_cache);
        let started = web_time::Instant::now();
        Ok(Self {
            owner,
            ledger,
            mailbox,
            executor: Executor::new(config.workers, move || bell.ring())?,
            environment: Arc::new(Environment {
                source,
                memory,
                capabilities,
                layout: config.layout,
                read_bytes: 0.into(),
            }),
            engine: Mutex::new(Engine::new(residency, gpu, contents, inbox)),
            stepping: Mutex::new(()),
            device: device.clone(),
            clock: config.clock.unwrap_or_else(|| Arc::new(move || started.elapsed())),
        })
    }

    /// Runs one step, and `then` before anything else can change the engine.
    ///
    /// wgpu calls the host's callbacks inside `poll` and `submit`, and those may ask for loads, so the engine is not
    /// locked for either.
    pub fn step<R>(self: &Arc<Self>, views: Option<&[View]>, then: impl FnOnce(&mut Engine) -> R) -> R {
        self.executor.run_without_workers();
        // This fails only for a lost device, which the host hears of through its own callback.
        let _ = self.device.poll(wgpu::PollType::Poll);
        let now = (self.clock)();
        let _stepping = self.stepping.lock();
        let mut engine = self.engine.lock();
        let batch = engine.step(self, now, views);
        let result = then(&mut engine);
        drop(engine);
        if let Some(batch) = batch {
            batch.submit();
        }
        result
    }
}
