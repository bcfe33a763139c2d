//! What all jobs share.

use std::sync::Arc;

use parking_lot::RwLock;
use resident_core::Progress;
use resident_core::budget::Limits;
use resident_core::error::Result;
use resident_core::platform::MaybeSync;
use resident_core::priority::Urgency;
use resident_core::units::Bytes;
use resident_formats::assets::VertexLayout;

use super::{Loaders, Parent, Reader, Reads, Timers};
use crate::host_memory::{Grant, HostMemory, ImageWork, Needs, Turn};

/// What the device can take.
#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    pub features: wgpu::Features,
    pub limits: wgpu::Limits,
    pub rules: crate::gpu::Rules,
    /// The largest buffer that can have the usages of the vertex layout.
    pub largest_arena: Bytes,
    /// The cooker has none, and nor has a manager that has released its device.
    pub gpu: Option<(wgpu::Device, wgpu::Queue)>,
}

pub(crate) struct Environment {
    pub reader: Reader,
    pub timers: Arc<Timers>,
    pub memory: HostMemory,
    pub capabilities: RwLock<Arc<Capabilities>>,
    pub layout: Arc<VertexLayout>,
    pub limits: Limits,
    pub loaders: Loaders,
    pub derived: super::Derived,
    /// Whether streamed images are compressed where their settings do not say.
    pub compresses: bool,
    #[cfg(target_family = "wasm")]
    pub web_worker: super::web_worker::WebWorker,
}

impl Environment {
    pub fn capabilities(&self) -> Arc<Capabilities> {
        self.capabilities.read().clone()
    }
}

pub(crate) trait Report: Fn(Progress) + MaybeSync {}

impl<F: Fn(Progress) + MaybeSync> Report for F {}

/// The circumstances in which a payload is fetched.
#[derive(Clone, Copy)]
pub(crate) struct Fetch<'a> {
    pub environment: &'a Environment,
    pub urgency: &'a Urgency,
    /// Hears of what is read.
    pub parent: Option<&'a dyn Parent>,
    /// Tells how far it has come.
    pub report: &'a dyn Report,
    /// It does not wait for memory, so a payload that is not in a file is there at the first poll.
    pub at_once: bool,
}

impl<'a> Fetch<'a> {
    pub fn new(environment: &'a Environment, urgency: &'a Urgency) -> Self {
        Self { environment, urgency, parent: None, report: &|_| {}, at_once: false }
    }

    pub fn reads(self) -> Reads<'a> {
        Reads {
            reader: &self.environment.reader,
            timers: &self.environment.timers,
            urgency: Some(self.urgency),
            parent: self.parent,
        }
    }

    pub(super) async fn admit(self, needs: Needs) -> Result<Grant> {
        self.environment.limits.check_bytes(needs.decoded.max(needs.scratch))?;
        let memory = &self.environment.memory;
        if self.at_once { memory.admit_now(needs) } else { memory.admit(needs, self.urgency).await }
    }

    /// `bytes` is what the work will really take of its `needs`. Unless that is little, it waits for a turn.
    pub(super) async fn admit_image(
        self,
        work: ImageWork,
        needs: Needs,
        bytes: Bytes,
    ) -> Result<(Grant, Option<Turn>)> {
        const LITTLE: Bytes = Bytes::kib(512);
        if self.at_once || bytes <= LITTLE {
            return Ok((self.admit(needs).await?, None));
        }
        self.environment.limits.check_bytes(needs.decoded.max(needs.scratch))?;
        let (grant, turn) = self.environment.memory.admit_image(work, (needs, bytes), self.urgency).await?;
        Ok((grant, Some(turn)))
    }
}
