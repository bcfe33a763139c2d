//! Meshes on the GPU.

use std::ops::Range;

use wgpu::BufferUsages;

use crate::assets::{Surface, VertexLayout};
use crate::formats::vertices::Counts;
use crate::residency::Pool;
use crate::units::Bytes;

pub(super) fn create_buffer(device: &wgpu::Device, pool: Pool, size: Bytes) -> wgpu::Buffer {
    let (label, usage) = match pool {
        Pool::Vertices => ("resident vertices", BufferUsages::VERTEX),
        Pool::Indices => ("resident indices", BufferUsages::INDEX),
    };
    let usage = usage | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some(label),
        size: size.get(),
        usage,
        mapped_at_creation: false,
    })
}

/// A mesh in a vertex arena and an index arena.
#[derive(Debug)]
pub(crate) struct GpuMesh {
    pub vertex_buffer: wgpu::Buffer,
    /// The bytes of each stream.
    pub streams: Vec<Range<u64>>,
    pub index_buffer: wgpu::Buffer,
    pub indices: Range<u64>,
    pub counts: Counts,
    pub topology: wgpu::PrimitiveTopology,
    pub surface: Surface,
}

impl GpuMesh {
    /// `places` are the buffer and offset in each pool.
    pub fn new(
        places: [(wgpu::Buffer, u64); 2],
        layout: &VertexLayout,
        counts: Counts,
        topology: wgpu::PrimitiveTopology,
        surface: Surface,
    ) -> Self {
        let [(vertex_buffer, mut end), (index_buffer, first_index)] = places;
        let streams = layout.streams.iter().map(|stream| {
            let start = end;
            end += stream.stride * u64::from(counts.vertices);
            start..end
        });
        let indices = first_index..first_index + counts.bytes(layout)[Pool::Indices as usize];
        Self { vertex_buffer, streams: streams.collect(), index_buffer, indices, counts, topology, surface }
    }
}
