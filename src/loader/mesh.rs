//! Builds a mesh in the host's layout, as often as it is needed.

use std::sync::OnceLock;

use wgpu::PrimitiveTopology;

use super::{Environment, Reporter};
use crate::assets::Surface;
use crate::budget::{Cached, Held};
use crate::error::{Error, Result};
use crate::formats::vertices::Counts;
use crate::platform::{BoxFuture, MaybeSync};

/// Vertices and indices in the host's layout.
pub(super) struct Built {
    pub packed: Held,
    pub counts: Counts,
    pub surface: Surface,
}

pub(super) trait Build: MaybeSync {
    fn build<'a>(&'a self, environment: &'a Environment, report: Reporter<'a>) -> BoxFuture<'a, Result<Built>>;
}

/// A mesh whose size is known.
pub(crate) struct MeshSupply {
    pub counts: Counts,
    pub topology: PrimitiveTopology,
    /// Known once it has been built.
    pub surface: OnceLock<Surface>,
    builder: Box<dyn Build>,
    /// What was built only to learn the size, until the first fetch.
    built: Cached,
}

impl MeshSupply {
    pub(super) async fn open(
        environment: &Environment,
        builder: Box<dyn Build>,
        topology: PrimitiveTopology,
        known_counts: Option<Counts>,
    ) -> Result<Self> {
        let (built, surface) = (environment.memory.cached(), OnceLock::new());
        let counts = match known_counts {
            Some(counts) => counts,
            None => {
                let mesh = builder.build(environment, &|_| {}).await?;
                built.put(&mesh.packed);
                surface.get_or_init(|| mesh.surface);
                mesh.counts
            }
        };
        let (largest, limit) =
            (counts.bytes(&environment.layout).into_iter().max(), environment.capabilities.limits.max_buffer_size);
        if let Some(bytes) = largest.filter(|&bytes| bytes > limit) {
            return Err(Error::unsupported(format!(
                "it needs a buffer of {bytes} bytes, and the device allows {limit}"
            )));
        }
        Ok(Self { counts, topology, surface, builder, built })
    }

    pub async fn fetch(&self, environment: &Environment, report: Reporter<'_>) -> Result<Held> {
        if let Some(packed) = self.built.get() {
            self.built.clear();
            return Ok(packed);
        }
        let mesh = self.builder.build(environment, report).await?;
        if mesh.counts != self.counts {
            return Err(Error::invalid("it has another size than when it was opened"));
        }
        self.surface.get_or_init(|| mesh.surface);
        Ok(mesh.packed)
    }
}
