//! What opening an entry gives.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use resident_core::Shape;
use resident_core::budget::Charge;
use resident_core::error::Result;
use resident_core::identity::EntryId;
use resident_core::platform::AnyValue;
use resident_core::priority::{Priority, Urgency};
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{Residence, Sampler};

use super::{Environment, Executor, Fetch, LevelData, MeshSource, TextureSource};
use crate::host_memory::Held;

/// Its size is known, and its payload can be had, as often as it is needed.
pub(crate) enum Opened {
    Texture(Arc<TextureSource>),
    Mesh(Arc<MeshSource>),
    Value(Arc<Value>),
    /// A texture that is another entry's, which it holds.
    Alias {
        of: EntryId,
        sampler: Sampler,
    },
}

/// An asset that has no fallback.
pub(crate) struct Value {
    pub value: Box<dyn AnyValue>,
    charges: Arc<[Charge]>,
    /// No other value has it.
    pub version: u64,
    /// Of what its loader has read.
    digest: Option<u64>,
}

impl Value {
    pub fn new(value: Box<dyn AnyValue>, charges: impl Into<Arc<[Charge]>>, digest: Option<u64>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { value, charges: charges.into(), version: NEXT.fetch_add(1, Ordering::Relaxed), digest }
    }

    /// A new version of the same asset.
    pub fn with(&self, value: Box<dyn AnyValue>) -> Self {
        Self::new(value, self.charges.clone(), self.digest)
    }
}

/// What a new revision is compared with.
pub(crate) enum Print {
    Texture(Arc<TextureSource>),
    Alias(EntryId),
    Other(u64),
}

/// What an entry requires, as the GPU takes it.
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
    pub fn shape(&self, environment: &Environment) -> Option<Shape> {
        match self {
            Self::Texture(source) if source.residence != Residence::Host => Some(match &source.tiles {
                Some(tiles) => Shape::Tiled(source.shape.clone(), tiles.shape(&environment.capabilities().rules)),
                None => Shape::Chain(source.shape.clone()),
            }),
            Self::Mesh(source) if source.residence != Residence::Host => Some(source.shape(environment)),
            _ => None,
        }
    }

    /// What it keeps on the host, caches aside.
    pub fn host_bytes(&self) -> Bytes {
        match self {
            Self::Texture(source) => source.host.get().map_or(Bytes::ZERO, |host| Bytes::of(&host.blob.bytes)),
            Self::Mesh(source) => source.host.get().map_or(Bytes::ZERO, |host| host.data.host_bytes()),
            Self::Value(value) => value.charges.iter().map(Charge::bytes).sum(),
            Self::Alias { .. } => Bytes::ZERO,
        }
    }

    /// Whether it stays on the host, and [`fetch_required`](Self::fetch_required) has still to make its copy there.
    pub fn lacks_host_copy(&self) -> bool {
        match self {
            Self::Texture(source) => source.residence == Residence::Host && source.host.get().is_none(),
            Self::Mesh(source) => source.residence == Residence::Host && source.has_origin(),
            Self::Value(_) | Self::Alias { .. } => false,
        }
    }

    /// The tail of a texture, or a mesh.
    pub async fn fetch_required(&self, fetch: Fetch<'_>) -> Result<Option<Payload>> {
        let payload = match self {
            Self::Texture(source) => {
                Payload::Levels(source.fetch(fetch, source.shape.tail.get()..source.info.mips).await?)
            }
            Self::Mesh(source) => Payload::Mesh(source.fetch(fetch).await?),
            Self::Value(_) | Self::Alias { .. } => return Ok(None),
        };
        if self.shape(fetch.environment).is_none() {
            self.uploaded();
            return Ok(None);
        }
        Ok(Some(payload))
    }

    /// Fetches its required set on the calling thread, for what is not in a file.
    pub fn fetch_floor_now(&self, environment: &Environment) -> Result<Option<Payload>> {
        let urgency = Urgency::new(Priority::Urgent);
        let fetch = Fetch { at_once: true, ..Fetch::new(environment, &urgency) };
        resident_formats::slices::at_once(Executor::guard(self.fetch_required(fetch))).unwrap_or(Ok(None))
    }

    pub fn print(&self) -> Option<Print> {
        match self {
            Self::Texture(source) => Some(Print::Texture(source.clone())),
            Self::Mesh(source) => source.digest().map(Print::Other),
            Self::Value(value) => value.digest.map(Print::Other),
            Self::Alias { of, .. } => Some(Print::Alias(*of)),
        }
    }

    /// Whether the revision of that print has all that this would give. Call it before this is shared.
    pub async fn is_same_as(&mut self, old: &Print, fetch: Fetch<'_>) -> bool {
        match (self, old) {
            (Self::Texture(new), Print::Texture(old)) => match Arc::get_mut(new) {
                Some(new) => new.continues(old, fetch).await.unwrap_or(false),
                None => false,
            },
            (Self::Mesh(new), &Print::Other(old)) => new.find_digest(fetch).await == Some(old),
            (Self::Value(new), &Print::Other(old)) => new.digest == Some(old),
            (Self::Alias { of, .. }, Print::Alias(old)) => of == old,
            _ => false,
        }
    }

    /// What has still to be read for it to have `level`, if the finest that it has is `resident`.
    pub fn bytes_to_read(&self, level: MipLevel, resident: Option<MipLevel>) -> u64 {
        match self {
            _ if resident.is_some_and(|resident| !level.finer_than(resident)) => 0,
            Self::Texture(source) => {
                source.bytes_to_read(level.get()..resident.map_or(source.info.mips, MipLevel::get))
            }
            Self::Mesh(source) => source.level(level.get()).read_bytes.unwrap_or(0),
            Self::Value(_) | Self::Alias { .. } => 0,
        }
    }

    /// Whether it goes on reading its file after it is published.
    pub fn streams_from_file(&self) -> bool {
        match self {
            Self::Texture(source) => source.streams_from_file(),
            Self::Mesh(source) => !source.coarser.is_empty(),
            Self::Value(_) | Self::Alias { .. } => false,
        }
    }

    /// What a trace records of its levels.
    #[cfg(feature = "pack")]
    pub fn level_facts(&self) -> resident_core::LevelFacts {
        let under = |&padding: &resident_core::budget::Padding| {
            let rules = crate::gpu::Rules::with_padding(padding);
            match self {
                Self::Texture(source) => Some((padding, source.shape_under(&rules))),
                Self::Mesh(source) => Some((padding, source.chain(&rules)?)),
                Self::Value(_) | Self::Alias { .. } => None,
            }
        };
        let reads = match self {
            Self::Texture(source) => source.level_reads(),
            Self::Mesh(source) => source.level_reads(),
            Self::Value(_) | Self::Alias { .. } => Vec::new(),
        };
        resident_core::LevelFacts {
            reads,
            paddings: resident_core::budget::Padding::ALL.iter().filter_map(under).collect(),
        }
    }

    /// What the host has made, for another device. `None` if nothing is left to make it from.
    pub fn again(&self, environment: &Environment) -> Option<Result<Self>> {
        Some(match self {
            Self::Texture(old) => {
                TextureSource::new(environment, old.data()?, &mut drop).map(|it| Self::Texture(it.into()))
            }
            Self::Mesh(old) => old.again(environment)?.map(|it| Self::Mesh(it.into())),
            Self::Value(_) | Self::Alias { .. } => return None,
        })
    }

    /// Frees what an asset from memory was made from.
    pub fn uploaded(&self) {
        match self {
            Self::Texture(source) => source.uploaded(),
            Self::Mesh(source) => source.uploaded(),
            Self::Value(_) | Self::Alias { .. } => {}
        }
    }
}
