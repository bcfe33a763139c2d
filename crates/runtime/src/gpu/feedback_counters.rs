//! Counters that shaders add to, and the buffers that bring them back without a stall.

use futures_util::FutureExt as _;
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use wgpu::BufferUsages;

/// With this many on their way, a frame's counts are dropped.
const READBACKS: usize = 3;

pub(crate) struct FeedbackCounters {
    device: wgpu::Device,
    pub counts: wgpu::Buffer,
    free: Vec<wgpu::Buffer>,
    /// On their way.
    lent: Vec<wgpu::Buffer>,
}

impl FeedbackCounters {
    /// What one with counters of `size` takes.
    pub fn bytes(size: Bytes) -> Bytes {
        Bytes::new(size.get() * (READBACKS as u64 + 1))
    }

    pub fn layout_entry(binding: u32) -> wgpu::BindGroupLayoutEntry {
        let ty = wgpu::BufferBindingType::Storage { read_only: false };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::FRAGMENT, ty, count: None }
    }

    pub fn new(device: &wgpu::Device, size: Bytes) -> Result<Self> {
        // Only the adapter can be asked, and that is the host's.
        let layout = wgpu::BindGroupLayoutDescriptor { label: None, entries: &[Self::layout_entry(0)] };
        let (_, verdict) = super::allocate(device, || device.create_bind_group_layout(&layout));
        if device.limits().max_storage_buffers_per_shader_stage == 0 || matches!(verdict.now_or_never(), Some(Err(_))) {
            return Err(Error::unsupported("feedback needs a device whose fragment shaders can write to storage"));
        }
        let buffer = |usage| {
            let label = Some("resident feedback");
            let usage = usage | BufferUsages::COPY_DST;
            device.create_buffer(&wgpu::BufferDescriptor { label, size: size.get(), usage, mapped_at_creation: false })
        };
        let (feedback_counters, verdict) = super::allocate(device, || Self {
            device: device.clone(),
            counts: buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC),
            free: (0..READBACKS).map(|_| buffer(BufferUsages::MAP_READ)).collect(),
            lent: Vec::new(),
        });
        verdict.now_or_never().transpose().map(|_| feedback_counters)
    }

    pub fn in_flight(&self) -> usize {
        self.lent.len()
    }

    /// Clears the first `len` bytes, after copying them to a buffer if one is free. The caller has that mapped.
    pub fn resolve(&mut self, encoder: &mut wgpu::CommandEncoder, len: u64) -> Option<wgpu::Buffer> {
        let buffer = self.free.pop();
        for buffer in buffer.iter() {
            encoder.copy_buffer_to_buffer(&self.counts, 0, buffer, 0, len);
        }
        encoder.clear_buffer(&self.counts, 0, None);
        self.lent.extend(buffer.clone());
        buffer
    }

    /// Takes a buffer back. If `len` bytes of it are mapped, returns the place and the value of each counter that is not 0.
    pub fn read(&mut self, buffer: &wgpu::Buffer, len: Option<u64>) -> Option<Vec<(u32, u32)>> {
        // One that is not among them is of a device that is gone.
        self.free.push(self.lent.extract_if(.., |lent| lent == buffer).next()?);
        let len = len?;
        let _silence = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let counts = buffer.get_mapped_range(..len).ok().map(|view| {
            const RUN: usize = 32;
            let runs =
                (0..).step_by(RUN).zip(view.as_chunks::<{ 4 * RUN }>().0).filter(|(_, run)| **run != [0; 4 * RUN]);
            let counts =
                runs.flat_map(|(first, run)| (first..).zip(run.as_chunks().0.iter().copied().map(u32::from_le_bytes)));
            counts.filter(|&(_, count)| count > 0).collect()
        });
        buffer.unmap();
        counts
    }
}
