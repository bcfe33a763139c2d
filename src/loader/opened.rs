//! What opening an entry gives.

use std::sync::Arc;

use futures_util::FutureExt as _;

use super::{Environment, Executor, Fetch, LevelData, MeshSupply, TextureSupply};
use crate::assets::{Residence, VertexLayout};
use crate::budget::{Charge, Held};
use crate::error::Result;
use crate::platform::AnyValue;
use crate::priority::{Priority, Urgency};
use crate::residency::{MeshShape, Shape};
use crate::units::Bytes;

/// Its size is known, and its payload can be had, as often as it is needed.
pub(crate) enum Opened {
    Texture(Arc<TextureSupply>),
    Mesh(Arc<MeshSupply>),
    Value(Arc<Value>),
}

/// An asset that has no fallback.
pub(crate) struct Value {
    pub value: Box<dyn AnyValue>,
    pub charges: Vec<Charge>,
}

/// The floor of an entry, as the GPU takes it.
pub(crate) enum Payload {
    Levels(LevelData),
    Mesh(Held),
}

impl Payload {
    pub fn bytes(&self) -> Bytes {
        match self {
            Self::Levels(data) => data.levels().map(Bytes::of).sum(),
            Self::Mesh(packed) => Bytes::of(&packed.blob.bytes),
        }
    }
}

impl Opened {
    pub fn shape(&self, layout: &VertexLayout) -> Shape {
        match self {
            Self::Texture(supply) if supply.residence != Residence::Host => Shape::Texture(supply.shape.clone()),
            Self::Mesh(supply) if supply.residence != Residence::Host => {
                Shape::Mesh(MeshShape(supply.counts.bytes(layout).map(Bytes::new)))
            }
            _ => Shape::Plain,
        }
    }

    /// What it keeps on the host, caches aside.
    pub fn host_bytes(&self) -> Bytes {
        match self {
            Self::Texture(supply) => supply.host.get().map_or(Bytes::ZERO, |host| Bytes::of(&host.blob.bytes)),
            Self::Mesh(supply) => supply.host.get().map_or(Bytes::ZERO, |host| host.data.host_bytes()),
            Self::Value(value) => value.charges.iter().map(Charge::bytes).sum(),
        }
    }

    /// Whether it stays on the host, and [`fetch_floor`](Self::fetch_floor) has still to make its copy there.
    pub fn lacks_host_copy(&self) -> bool {
        match self {
            Self::Texture(supply) => supply.residence == Residence::Host && supply.host.get().is_none(),
            Self::Mesh(supply) => supply.residence == Residence::Host && supply.has_origin(),
            Self::Value(_) => false,
        }
    }

    /// The tail of a texture, or a mesh.
    pub async fn fetch_floor(&self, fetch: Fetch<'_>) -> Result<Option<Payload>> {
        let payload = match self {
            Self::Texture(supply) => {
                Payload::Levels(supply.fetch(fetch, supply.shape.tail.get()..supply.info.mips).await?)
            }
            Self::Mesh(supply) => Payload::Mesh(supply.fetch(fetch).await?),
            Self::Value(_) => return Ok(None),
        };
        if matches!(self.shape(&fetch.environment.layout), Shape::Plain) {
            self.uploaded();
            return Ok(None);
        }
        Ok(Some(payload))
    }

    /// The same on the calling thread, for what is not in a file.
    pub fn fetch_floor_now(&self, environment: &Environment) -> Result<Option<Payload>> {
        let urgency = Urgency::new(Priority::Urgent);
        let fetch = Fetch { at_once: true, ..Fetch::new(environment, &urgency) };
        Executor::guard(self.fetch_floor(fetch)).now_or_never().unwrap_or(Ok(None))
    }

    /// Frees what an asset from memory was made from.
    pub fn uploaded(&self) {
        match self {
            Self::Texture(supply) => supply.uploaded(),
            Self::Mesh(supply) => supply.uploaded(),
            Self::Value(_) => {}
        }
    }
}
