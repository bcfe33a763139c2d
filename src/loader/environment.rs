//! What all jobs share.

use std::sync::atomic::AtomicU64;

use super::Loaders;
use crate::assets::VertexLayout;
use crate::budget::{Grant, HostMemory, Limits, Needs};
use crate::error::Result;
use crate::platform::MaybeSync;
use crate::residency::Progress;
use crate::source::AnySource;
use crate::units::Bytes;

/// What the device can take.
#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    pub features: wgpu::Features,
    pub limits: wgpu::Limits,
    pub rules: crate::gpu::Rules,
    /// The largest buffer that can have the usages of the vertex layout.
    pub largest_arena: Bytes,
}

pub(crate) struct Environment {
    pub source: Box<dyn AnySource>,
    pub memory: HostMemory,
    pub capabilities: Capabilities,
    pub layout: VertexLayout,
    pub limits: Limits,
    pub loaders: Loaders,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub read_bytes: AtomicU64,
}

pub(crate) trait Report: Fn(Progress) + MaybeSync {}

impl<F: Fn(Progress) + MaybeSync> Report for F {}

/// The circumstances in which a payload is fetched.
#[derive(Clone, Copy)]
pub(crate) struct Fetch<'a> {
    pub environment: &'a Environment,
    /// Tells how far it has come.
    pub report: &'a dyn Report,
    /// It does not wait for memory, so a payload that is not in a file is there at the first poll.
    pub urgent: bool,
}

impl<'a> Fetch<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, report: &|_| {}, urgent: false }
    }

    pub(super) async fn admit(self, needs: Needs) -> Result<Grant> {
        self.environment.limits.check_bytes(needs.decoded.max(needs.scratch))?;
        let memory = &self.environment.memory;
        if self.urgent { memory.admit_now(needs) } else { memory.admit(needs).await }
    }
}
