//! Has wgpu run the callbacks that are due, on a device that may be lost.
//!
//! `Device::poll` panics if it is the first to find that the driver has lost the device. `Queue::submit` runs the same
//! callbacks and only tells the host's lost-device callback, but costs more.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub(crate) fn poll(device: &wgpu::Device, queue: &wgpu::Queue) {
    // The browser's back ends never fail a poll.
    if cfg!(all(panic = "abort", not(target_family = "wasm"))) {
        resident_formats::compat::submit(queue, []);
    } else if let Err(panic) = catch_unwind(AssertUnwindSafe(|| device.poll(wgpu::PollType::Poll)))
        && !is_lost(device)
    {
        // It is from one of the host's callbacks.
        resume_unwind(panic);
    }
}

/// wgpu has no such query, but a lost device makes only invalid buffers.
fn is_lost(device: &wgpu::Device) -> bool {
    let usage = wgpu::BufferUsages::MAP_WRITE;
    let descriptor = wgpu::BufferDescriptor { label: Some("resident probe"), size: 4, usage, mapped_at_creation: true };
    super::allocate(device, || device.create_buffer(&descriptor).get_mapped_range_mut(..).is_err()).0
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_device_is_lost_once_it_is_destroyed() {
        let (device, _queue) = wgpu::Device::noop(&Default::default());
        assert!(!super::is_lost(&device));
        device.destroy();
        assert!(super::is_lost(&device));
    }
}
