//! Builds a mesh in the host's layout, as often as it is needed.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wgpu::PrimitiveTopology;

use super::{Environment, Fetch};
use crate::assets::{HostMesh, MeshData, Residence, Surface};
use crate::budget::{Cached, Domain, Grant, Held, Needs};
use crate::error::{Error, Result};
use crate::formats::vertices::{self, Counts};
use crate::platform::{BoxFuture, MaybeSync};
use crate::residency::Progress;
use crate::units::Bytes;

pub(super) trait Build: MaybeSync {
    /// A valid mesh with what the layout needs. The grant has decoded memory for packing it, and if `kept`, for itself.
    fn build<'a>(&'a self, fetch: Fetch<'a>, kept: bool) -> BoxFuture<'a, Result<(MeshData, Grant)>>;
}

enum Origin {
    File(Box<dyn Build>),
    /// Until it has been uploaded.
    Memory(Mutex<Option<Arc<HostMesh>>>),
}

/// A mesh whose size is known.
pub(crate) struct MeshSupply {
    pub counts: Counts,
    pub topology: PrimitiveTopology,
    pub residence: Residence,
    /// Known once it has been built.
    pub surface: OnceLock<Surface>,
    /// Made by the first build, if the residence asks for it.
    pub host: OnceLock<Arc<HostMesh>>,
    origin: Origin,
    /// What was built only to learn the size, until the first fetch.
    built: Cached,
}

impl MeshSupply {
    fn of(
        environment: &Environment,
        origin: Origin,
        counts: Counts,
        topology: PrimitiveTopology,
        residence: Residence,
    ) -> Self {
        let (surface, host) = Default::default();
        Self { counts, topology, residence, surface, host, origin, built: environment.memory.cached() }
    }

    /// If `counts` are not exact, the mesh is built to learn them.
    pub(super) async fn open(
        environment: &Environment,
        builder: Box<dyn Build>,
        topology: PrimitiveTopology,
        (counts, exact): (Counts, bool),
        residence: Residence,
    ) -> Result<Self> {
        let mut supply = Self::of(environment, Origin::File(builder), counts, topology, residence);
        if !exact {
            let (packed, counts) = supply.build(Fetch::new(environment)).await?;
            supply.built.put(&packed);
            supply.counts = counts;
        }
        supply.checked(environment)
    }

    pub fn new(environment: &Environment, data: MeshData) -> Result<Self> {
        let (counts, topology) = (Counts::completed(&data, &environment.layout), data.topology);
        let (residence, _charge) =
            (data.settings.residence, environment.memory.charge(Domain::Decoded, data.host_bytes())?);
        let origin = Origin::Memory(Mutex::new(Some(Arc::new(HostMesh { data, _charge }))));
        Self::of(environment, origin, counts, topology, residence).checked(environment)
    }

    fn checked(self, environment: &Environment) -> Result<Self> {
        let [vertices, indices] = self.counts.bytes(&environment.layout);
        let (bytes, limit) = (Bytes::new(vertices.max(indices)), environment.capabilities.largest_arena);
        if bytes > limit && self.residence != Residence::Host {
            return Err(Error::unsupported(format!("it needs a buffer of {bytes}, and the device allows {limit}")));
        }
        Ok(self)
    }

    /// The vertices and then the indices. There are none for a mesh that stays on the host.
    pub async fn fetch(&self, fetch: Fetch<'_>) -> Result<Held> {
        if let Some(packed) = self.built.get() {
            self.built.clear();
            return Ok(packed);
        }
        match self.build(fetch).await? {
            (packed, counts) if counts == self.counts || self.residence == Residence::Host => Ok(packed),
            _ => Err(Error::invalid("it has another size than when it was opened")),
        }
    }

    /// Frees the data that the mesh was made from.
    pub fn uploaded(&self) {
        if let Origin::Memory(mesh) = &self.origin {
            mesh.lock().take();
        }
    }

    async fn build(&self, fetch: Fetch<'_>) -> Result<(Held, Counts)> {
        let (layout, kept) = (&fetch.environment.layout, self.residence != Residence::Device);
        let pack = |mesh: &MeshData| {
            self.surface.get_or_init(|| mesh.surface());
            let packed = if self.residence == Residence::Host { Vec::new() } else { vertices::pack(mesh, layout)? };
            Ok::<_, Error>((packed, Counts::of(mesh)))
        };
        let (grant, (packed, counts)) = match &self.origin {
            Origin::File(builder) => {
                let (data, mut grant) = builder.build(fetch, kept).await?;
                let packed = pack(&data)?;
                if kept {
                    self.host
                        .get_or_init(|| Arc::new(HostMesh { _charge: grant.take_decoded(data.host_bytes()), data }));
                }
                (grant, packed)
            }
            Origin::Memory(given) => {
                let given =
                    given.lock().clone().ok_or_else(|| Error::invalid("its data was freed when it was uploaded"))?;
                let mut mesh = Cow::Borrowed(&given.data);
                let flattens = self.residence != Residence::Host && vertices::lacks_normals(&mesh, layout);
                let corners = mesh.indices.len() as u64;
                let flat = mesh.host_bytes() + Bytes::new(corners * 16 * (mesh.attributes.len() as u64 + 2));
                let decoded = self.counts.bytes(layout).into_iter().map(Bytes::new).sum();
                let scratch = if flattens { flat } else { Bytes::new(corners * 2) };
                let grant = fetch.admit(Needs { decoded, scratch, ..Needs::default() }).await?;
                (fetch.report)(Progress::Decoding);
                mesh.validate()?;
                if flattens {
                    vertices::complete_normals(mesh.to_mut(), layout);
                }
                let packed = pack(&mesh)?;
                if kept {
                    self.host.get_or_init(|| given.clone());
                }
                (grant, packed)
            }
        };
        Ok((grant.keep_decoded(packed), counts))
    }
}
