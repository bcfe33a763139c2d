//! Bind groups that are described once, and built again whenever one of their textures is replaced.

use super::Gpu;
use crate::assets::{Sampler, Texture};
use crate::identity::Handle;

/// One entry of a described bind group. See [`Resources::bind`](crate::Resources::bind).
#[derive(Clone, Debug)]
pub struct Binding(Wish);

#[derive(Clone, Debug)]
enum Wish {
    Sampler(Sampler),
    Ready(Resource),
}

#[derive(Clone, Debug)]
enum Resource {
    Texture(Handle<Texture>),
    View(wgpu::TextureView),
    Sampler(wgpu::Sampler),
    Buffer { buffer: wgpu::Buffer, offset: u64, size: Option<wgpu::BufferSize> },
}

impl Binding {
    /// Whatever each frame has for this texture. The group does not keep the texture loaded.
    pub fn texture(texture: impl Into<Handle<Texture>>) -> Self {
        Self(Wish::Ready(Resource::Texture(texture.into())))
    }

    /// A sampler, shared with all groups that describe the same one.
    pub fn sampler(sampler: Sampler) -> Self {
        Self(Wish::Sampler(sampler))
    }

    /// A sampler of the host's.
    pub fn own_sampler(sampler: &wgpu::Sampler) -> Self {
        Self(Wish::Ready(Resource::Sampler(sampler.clone())))
    }

    /// A texture view of the host's.
    pub fn view(view: &wgpu::TextureView) -> Self {
        Self(Wish::Ready(Resource::View(view.clone())))
    }

    /// A buffer of the host's, or a part of one.
    pub fn buffer(binding: wgpu::BufferBinding<'_>) -> Self {
        let wgpu::BufferBinding { buffer, offset, size } = binding;
        Self(Wish::Ready(Resource::Buffer { buffer: buffer.clone(), offset, size }))
    }
}

pub(crate) struct GroupDescription {
    layout: wgpu::BindGroupLayout,
    entries: Vec<(u32, Resource)>,
}

impl GroupDescription {
    pub fn new(gpu: &mut Gpu, layout: &wgpu::BindGroupLayout, entries: Vec<(u32, Binding)>) -> Self {
        let resolve = |(binding, Binding(wish))| match wish {
            Wish::Sampler(sampler) => (binding, Resource::Sampler(gpu.sampler(sampler))),
            Wish::Ready(resource) => (binding, resource),
        };
        Self { layout: layout.clone(), entries: entries.into_iter().map(resolve).collect() }
    }

    pub fn textures(&self) -> impl Iterator<Item = Handle<Texture>> + '_ {
        self.entries.iter().filter_map(|(_, resource)| match resource {
            Resource::Texture(handle) => Some(*handle),
            _ => None,
        })
    }

    pub fn build<'a>(
        &'a self,
        device: &wgpu::Device,
        view_of: impl Fn(Handle<Texture>) -> &'a wgpu::TextureView,
    ) -> wgpu::BindGroup {
        let entry = |(binding, resource): &'a (u32, Resource)| wgpu::BindGroupEntry {
            binding: *binding,
            resource: match *resource {
                Resource::Texture(handle) => wgpu::BindingResource::TextureView(view_of(handle)),
                Resource::View(ref view) => wgpu::BindingResource::TextureView(view),
                Resource::Sampler(ref sampler) => wgpu::BindingResource::Sampler(sampler),
                Resource::Buffer { ref buffer, offset, size } => {
                    wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size })
                }
            },
        };
        let entries: Vec<_> = self.entries.iter().map(entry).collect();
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("resident group"),
            layout: &self.layout,
            entries: &entries,
        })
    }
}
