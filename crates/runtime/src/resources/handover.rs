//! What the host gives with a new device.

use std::collections::HashMap;
use std::hash::Hash;

use resident_core::error::{Error, Result};

/// A device for [`Resources::set_device`](crate::Resources::set_device), and what takes the place of each object of the
/// host's that a [described bind group](crate::Resources::bind) or a [fallback](crate::Config::fallback_texture) names.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, device: &wgpu::Device, queue: &wgpu::Queue, [old, new]: [&wgpu::BindGroupLayout; 2]) {
/// resources.set_device(Handover::new(device, queue).layout(old, new)).expect("it names every layout");
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Handover {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    layouts: HashMap<wgpu::BindGroupLayout, wgpu::BindGroupLayout>,
    buffers: HashMap<wgpu::Buffer, wgpu::Buffer>,
    views: HashMap<wgpu::TextureView, wgpu::TextureView>,
    samplers: HashMap<wgpu::Sampler, wgpu::Sampler>,
}

fn find<T: Clone + Eq + Hash>(all: &HashMap<T, T>, old: &T, method: &str) -> Result<T> {
    all.get(old).cloned().ok_or_else(|| {
        let advice = format!("Give a new one to `Handover::{method}`, or drop the groups that name it");
        Error::invalid(format!("a {method} of the old device is still in use. {advice}"))
    })
}

#[allow(clippy::mutable_key_type, reason = "wgpu's objects are compared by identity")]
impl Handover {
    /// It may have other features and limits than the last, and be of another adapter.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            layouts: Default::default(),
            buffers: Default::default(),
            views: Default::default(),
            samplers: Default::default(),
        }
    }

    /// The groups that were described with `old` get `new`.
    pub fn layout(mut self, old: &wgpu::BindGroupLayout, new: &wgpu::BindGroupLayout) -> Self {
        self.layouts.insert(old.clone(), new.clone());
        self
    }

    /// Puts `new` in the place of `old` in each [`Binding::buffer`](crate::Binding::buffer).
    pub fn buffer(mut self, old: &wgpu::Buffer, new: &wgpu::Buffer) -> Self {
        self.buffers.insert(old.clone(), new.clone());
        self
    }

    /// Puts `new` in the place of `old` in each [`Binding::view`](crate::Binding::view), and as a fallback texture.
    pub fn view(mut self, old: &wgpu::TextureView, new: &wgpu::TextureView) -> Self {
        self.views.insert(old.clone(), new.clone());
        self
    }

    /// Puts `new` in the place of `old` in each [`Binding::own_sampler`](crate::Binding::own_sampler).
    pub fn sampler(mut self, old: &wgpu::Sampler, new: &wgpu::Sampler) -> Self {
        self.samplers.insert(old.clone(), new.clone());
        self
    }

    pub(super) fn new_layout(&self, old: &wgpu::BindGroupLayout) -> Result<wgpu::BindGroupLayout> {
        find(&self.layouts, old, "layout")
    }

    pub(super) fn new_buffer(&self, old: &wgpu::Buffer) -> Result<wgpu::Buffer> {
        find(&self.buffers, old, "buffer")
    }

    pub(super) fn new_view(&self, old: &wgpu::TextureView) -> Result<wgpu::TextureView> {
        find(&self.views, old, "view")
    }

    pub(super) fn new_sampler(&self, old: &wgpu::Sampler) -> Result<wgpu::Sampler> {
        find(&self.samplers, old, "sampler")
    }
}
