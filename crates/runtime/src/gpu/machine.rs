//! Works out the limit of an automatic budget: what the machine has room for.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use resident_core::budget::{Account, Domain, Usage};
use resident_core::units::Bytes;
use resident_driver::{Driver, Heap};
use wgpu::DeviceType;

/// Of the driver's budget. The rest is for the allocator's slack, and for what comes between two readings.
fn usable(budget: u64) -> u64 {
    budget / 5 * 4
}

/// The most of the driver's budget that is taken for the library's slack.
fn most_slack(budget: u64) -> u64 {
    budget / 8
}

/// On a machine that is full, there is room for the fallbacks and a little more all the same.
const LEAST: Bytes = Bytes::mib(16);

/// Where the driver tells no budget.
fn guess(device_type: DeviceType, heap: &Heap) -> Bytes {
    match (device_type, heap.size) {
        (DeviceType::DiscreteGpu, Some(size)) => Bytes::new(size / 2),
        (DeviceType::DiscreteGpu, None) => Bytes::gib(1),
        // It shares the memory with everything else.
        (_, Some(size)) => Bytes::new(size / 4).min(Bytes::gib(1)),
        (DeviceType::IntegratedGpu, None) => Bytes::mib(512),
        _ => Bytes::mib(256),
    }
}

/// Tells the library's part of the process's usage from the host's.
///
/// The allocator keeps the blocks of much that the library has freed. To take those for the host's would lower the limit after each
/// eviction, without end. So the library's part falls only as far as the usage does, up to a bound: the host may have
/// filled those blocks.
#[derive(Default)]
struct Split {
    own: u64,
    usage: u64,
}

impl Split {
    /// Returns the host's part.
    fn update(&mut self, usage: u64, allocated: u64, most_slack: u64) -> u64 {
        let returned = self.usage.saturating_sub(usage);
        self.own = self.own.saturating_sub(returned).clamp(allocated, allocated + most_slack).min(usage);
        self.usage = usage;
        usage - self.own
    }
}

pub(crate) struct Machine {
    driver: Option<Driver>,
    device_type: DeviceType,
    split: Mutex<Split>,
    /// Blocks that are the library's, though the ledger does not have them.
    pub preallocated: AtomicU64,
}

impl Machine {
    pub fn of(device: &wgpu::Device) -> Self {
        Self {
            driver: Driver::of(device),
            device_type: device.adapter_info().device_type,
            split: Mutex::default(),
            preallocated: AtomicU64::new(0),
        }
    }

    /// It may take a system call.
    pub fn heap(&self) -> Heap {
        self.driver.as_ref().map(Driver::heap).unwrap_or_default()
    }

    /// What textures and geometry may take now. It may take a system call.
    pub fn available(&self, ledger: &Usage) -> Bytes {
        let heap = self.heap();
        let Some((budget, usage)) = heap.budget_and_usage else { return guess(self.device_type, &heap) };
        let staging = if heap.holds_staging { ledger.domain(Domain::Staging) } else { Account::default() };
        let allocated = [ledger.device(), staging].into_iter().map(|it| it.resident + it.retiring).sum::<Bytes>();
        let allocated = allocated.get().max(self.preallocated.load(Ordering::Relaxed));
        let hosts = self.split.lock().update(usage, allocated, most_slack(budget));
        let room = Bytes::new(usable(budget).saturating_sub(hosts));
        (room - staging.limit.min(Bytes::new(room.get() / 2))).max(LEAST)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_that_the_allocator_keeps_are_not_taken_for_the_hosts() {
        let mut split = super::Split::default();
        // The host has 100. The library loads 400, frees 200 of which the driver gets 50 back, and then the host takes 30 more.
        let readings = [(100, 0), (500, 400), (500, 200), (450, 200), (480, 200)];
        assert_eq!(readings.map(|(usage, allocated)| split.update(usage, allocated, 200)), [100, 100, 100, 100, 130]);
    }

    #[test]
    fn a_host_that_fills_those_blocks_is_noticed() {
        let mut split = super::Split::default();
        assert_eq!([(1000, 1000), (1000, 200)].map(|(usage, allocated)| split.update(usage, allocated, 150)), [0, 650]);
    }
}
