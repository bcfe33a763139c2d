//! Arenas that are made away from the render thread, unless somebody cannot wait.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt as _;
use resident_core::units::Bytes;
use resident_core::{ArenaId, Pool};

/// `None` if the driver lacked the memory for one of them.
type Delivery = Option<Vec<(ArenaId, wgpu::Buffer)>>;

pub(crate) struct ArenaOrder {
    device: wgpu::Device,
    arenas: [Option<(ArenaId, Bytes)>; 2],
    usages: wgpu::BufferUsages,
    is_claimed: AtomicBool,
    delivery: OnceLock<Delivery>,
}

impl ArenaOrder {
    pub(super) fn new(
        device: &wgpu::Device,
        arenas: [Option<(ArenaId, Bytes)>; 2],
        usages: wgpu::BufferUsages,
    ) -> Self {
        Self { device: device.clone(), arenas, usages, is_claimed: AtomicBool::new(false), delivery: OnceLock::new() }
    }

    /// Returns whether this is the first call.
    pub(super) fn claim(&self) -> bool {
        !self.is_claimed.swap(true, Ordering::Relaxed)
    }

    pub(super) fn is_done(&self) -> bool {
        self.delivery.get().is_some()
    }

    /// Creates them, or waits for the thread that is at it.
    pub fn carry_out(&self) -> &Delivery {
        self.delivery.get_or_init(|| {
            let wanted = Pool::BOTH.into_iter().zip(self.arenas).filter_map(|(pool, arena)| Some((pool, arena?)));
            let create = |(pool, (id, size))| (id, super::meshes::create_buffer(&self.device, pool, size, self.usages));
            let (buffers, verdict) = super::allocate(&self.device, || wanted.map(create).collect());
            (!matches!(verdict.now_or_never(), Some(Err(_)))).then_some(buffers)
        })
    }
}
