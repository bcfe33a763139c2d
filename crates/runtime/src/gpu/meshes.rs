//! Meshes on the GPU.

use std::ops::Range;
use std::sync::Arc;

use futures_util::FutureExt as _;
use resident_core::Pool;
use resident_core::error::{Error, Result};
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{HostMesh, Surface, VertexLayout};
use resident_formats::vertices::Counts;
use wgpu::BufferUsages;

/// A buffer and an offset in each [`Pool`].
pub(crate) type Places = [(wgpu::Buffer, u64); 2];

pub(super) fn create_buffer(device: &wgpu::Device, pool: Pool, size: Bytes, extra: BufferUsages) -> wgpu::Buffer {
    let (label, usage) = match pool {
        Pool::Vertices => ("resident vertices", BufferUsages::VERTEX),
        Pool::Indices => ("resident indices", BufferUsages::INDEX),
    };
    let usage = usage | extra | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some(label),
        size: size.get(),
        usage,
        mapped_at_creation: false,
    })
}

/// The largest arena that the device allows with the layout's usages, if it allows those.
pub(crate) fn largest_arena(device: &wgpu::Device, layout: &VertexLayout) -> Result<Bytes> {
    let usages = layout.usages;
    let limits = device.limits();
    let names = usages.iter_names().map(|(name, _)| name).collect::<Vec<_>>().join(" and ");
    let refuse = |cause: &str| Err(Error::unsupported(format!("the vertex layout asks for {names}, {cause}")));
    if usages.intersects(BufferUsages::MAP_READ | BufferUsages::MAP_WRITE) {
        return refuse("and arenas cannot be mapped");
    }
    let is_storage = usages.contains(BufferUsages::STORAGE);
    if is_storage && limits.max_storage_buffers_per_shader_stage == 0 {
        return refuse("and the device has no storage buffers");
    }
    if !usages.is_empty() {
        let (_, verdict) =
            super::allocate(device, || Pool::BOTH.map(|it| create_buffer(device, it, Bytes::new(4), usages)));
        if let Some(Err(error)) = verdict.now_or_never() {
            return refuse(&format!("and {error}"));
        }
    }
    let bindable = if is_storage { limits.max_storage_buffer_binding_size } else { u64::MAX };
    let largest = Bytes::new(limits.max_buffer_size.min(bindable));
    match layout.single_arena.into_iter().flatten().find(|&size| size > largest) {
        Some(size) => Err(Error::unsupported(format!(
            "the vertex layout asks for an arena of {size}, and the device allows {largest}"
        ))),
        None => Ok(largest),
    }
}

/// A mesh in a vertex arena and an index arena, or one level of detail in buffers of its own.
#[derive(Clone, Debug)]
pub(crate) struct GpuMesh {
    pub places: Places,
    /// The bytes of each stream, and of the indices, from their place on.
    pub streams: Vec<Range<u64>>,
    pub index_bytes: u64,
    pub layout: Arc<VertexLayout>,
    pub counts: Counts,
    pub topology: wgpu::PrimitiveTopology,
    pub surface: Surface,
    pub level: MipLevel,
    /// Of its finest level.
    pub whole_bytes: Bytes,
    pub version: u64,
    pub host: Option<Arc<HostMesh>>,
    /// For an entry whose detail is left to lookups.
    pub drawn: Option<Arc<crate::frame::DrawnFlag>>,
}

impl GpuMesh {
    pub fn streams(layout: &VertexLayout, counts: Counts) -> Vec<Range<u64>> {
        let mut end = 0;
        let streams = layout.streams.iter().map(|stream| {
            let start = end;
            end += stream.stride * u64::from(counts.vertices.max(1));
            start..end
        });
        streams.collect()
    }

    pub fn slice(&self, pool: Pool, bytes: Range<u64>) -> wgpu::BufferSlice<'_> {
        let (buffer, offset) = &self.places[pool as usize];
        buffer.slice(offset + bytes.start..offset + bytes.end)
    }
}
