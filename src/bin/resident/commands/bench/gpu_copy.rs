//! What the GPU takes to copy out of a buffer like the belt's, and the settings that follow from it.

use std::time::Instant;

use anyhow::Result;
use resident::{Budget, Bytes, Domain};
use wgpu::BufferUsages as Usage;

use super::measuring::{Measurement, compare};
use super::workload::Workload;
use crate::adapter::Gpu;

pub const TIMESTAMPS: wgpu::Features =
    wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
/// The GPU time of a frame that uploads may take, in microseconds: an eighth, at 60 frames a second.
const SHARE: f64 = 2000.0;

/// Microseconds on the GPU where it has timestamps, and microseconds until it is done.
fn time(gpu: &Gpu, copy: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<[f64; 2]> {
    let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
    let queries = gpu.device.features().contains(TIMESTAMPS).then(|| gpu.device.create_query_set(&descriptor));
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    for queries in queries.iter() {
        encoder.write_timestamp(queries, 0);
    }
    copy(&mut encoder);
    for queries in queries.iter() {
        encoder.write_timestamp(queries, 1);
    }
    let commands = encoder.finish();
    let started = Instant::now();
    gpu.queue.submit([commands]);
    gpu.wait()?;
    let wall = started.elapsed().as_secs_f64() * 1e6;
    let Some(queries) = queries else { return Ok([wall; 2]) };

    let [resolved, read] =
        [Usage::QUERY_RESOLVE | Usage::COPY_SRC, Usage::MAP_READ | Usage::COPY_DST].map(|usage| buffer(gpu, 16, usage));
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    encoder.resolve_query_set(&queries, 0..2, &resolved, 0);
    encoder.copy_buffer_to_buffer(&resolved, 0, &read, 0, 16);
    gpu.queue.submit([encoder.finish()]);
    read.map_async(wgpu::MapMode::Read, .., drop);
    gpu.wait()?;
    let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(&read.get_mapped_range(..)?);
    Ok([end.saturating_sub(start) as f64 * f64::from(gpu.queue.get_timestamp_period()) / 1e3, wall])
}

fn buffer(gpu: &Gpu, size: u64, usage: Usage) -> wgpu::Buffer {
    let mapped_at_creation = usage.contains(Usage::MAP_WRITE);
    gpu.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation })
}

pub(super) fn measure(gpu: &Gpu) -> Result<Measurement> {
    let workload = Workload::new(gpu, 4096);
    let texture = workload.create(gpu);
    let size = workload.levels[0].len() as u64;
    let [staging, other] = [Usage::MAP_WRITE | Usage::COPY_SRC, Usage::COPY_DST].map(|usage| buffer(gpu, size, usage));
    staging.get_mapped_range_mut(..)?.copy_from_slice(&workload.levels[0]);
    staging.unmap();
    let source = wgpu::TexelCopyBufferInfo { buffer: &staging, layout: workload.layout(0) };
    let each_mib = |times: [f64; 2]| times.map(|time| time / (size >> 20) as f64);
    compare(
        "us/MiB",
        || time(gpu, |it| it.copy_buffer_to_texture(source, texture.as_image_copy(), workload.size(0))).map(each_mib),
        "buffer_copy",
        || time(gpu, |it| it.copy_buffer_to_buffer(&staging, 0, &other, 0, size)).map(each_mib),
    )
}

/// The upload allowance, and the staging limit: one frame's worth is filled while the GPU has two.
pub(super) fn suggest(copy: &Measurement) -> [Measurement; 2] {
    let time = if copy.value > 0.0 { copy.value } else { copy.wall_value };
    let allowance = (SHARE / time).log2().floor().exp2().clamp(1.0, 64.0);
    let staging = Budget::device(Bytes::ZERO).limit(Domain::Staging).get() >> 20;
    [Measurement::setting(allowance, 16.0), Measurement::setting((3.0 * allowance).max(8.0), staging as f64)]
}
