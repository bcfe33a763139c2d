//! Builds a mesh in the host's layout, as often as it is needed.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use resident_core::budget::{Domain, Stage};
use resident_core::error::{Error, Result};
use resident_core::proxy::{Proxy, Triangles};
use resident_core::units::{Bytes, MipLevel};
use resident_core::{ChainShape, Fact, MeshFacts, MeshShape, Metric, Progress, Shape};
use resident_formats::assets::{Attribute, HostMesh, Mesh, MeshData, MeshSettings, Residence, Surface, VertexLayout};
use resident_formats::mesh_facts;
use resident_formats::vertices::{self, Counts};
use twox_hash::XxHash3_64;
use wgpu::PrimitiveTopology;

use super::{Dependency, Environment, Fetch, Job, LoadContext};
use crate::gpu::Rules;
use crate::host_memory::{Cached, Held, Needs};

/// How much a missing level of detail shows, against a missing level of a colour texture.
const WEIGHT: f32 = 2.0;
/// A surface that has changed all over looks as wrong as a texture with this contrast that lacks a level.
const CONTRAST_OF_CHANGE: f32 = 0.7;

#[derive(Clone)]
enum MeshInput {
    Loader(Arc<Dependency<Mesh>>, Job),
    Memory(Arc<HostMesh>),
}

/// A mesh whose size is known.
pub(crate) struct MeshSource {
    pub counts: Counts,
    pub topology: PrimitiveTopology,
    pub residence: Residence,
    pub layout: Arc<VertexLayout>,
    keeps_only_proxy: bool,
    has_tiles: bool,
    /// Known once it has been built.
    pub surface: OnceLock<Surface>,
    /// From the first build, until the decisions have been told.
    facts: Mutex<Option<MeshFacts>>,
    /// Made by the first build, if the residence asks for it.
    pub host: OnceLock<Arc<HostMesh>>,
    /// Of what was built from a file.
    digest: OnceLock<u64>,
    /// Until it has been uploaded.
    origin: Mutex<Option<MeshInput>>,
    /// What was built only to learn the size, until the first fetch.
    built: Cached,
    /// Its levels of detail after this one, each with the footprint of its error.
    pub coarser: Vec<(f32, Arc<MeshSource>)>,
    /// What its loader reads, if that is known.
    pub read_bytes: Option<u64>,
    /// The share of the surface that looks different than in the level before.
    changed: Option<f32>,
}

impl MeshSource {
    fn of(
        environment: &Environment,
        origin: MeshInput,
        counts: Counts,
        topology: PrimitiveTopology,
        settings: &MeshSettings,
    ) -> Self {
        Self {
            counts,
            topology,
            residence: settings.residence,
            layout: settings.layout.clone().unwrap_or_else(|| environment.layout.clone()),
            keeps_only_proxy: settings.keeps_only_proxy,
            has_tiles: settings.has_tiles == Some(true),
            facts: Mutex::default(),
            surface: Default::default(),
            host: Default::default(),
            digest: Default::default(),
            origin: Mutex::new(Some(origin)),
            built: environment.memory.cached(),
            coarser: Vec::new(),
            read_bytes: None,
            changed: None,
        }
    }

    /// Unless its size was stated, the mesh is built to learn that.
    pub(super) async fn open(request: Dependency<Mesh>, job: Job) -> Result<Self> {
        let environment = &*job.environment;
        let size = request.mesh_size;
        let residence = request.settings.residence;
        let (counts, topology) = size.unwrap_or_default();
        let request = Arc::new(request);
        let layout = request.settings.layout.clone().unwrap_or_else(|| environment.layout.clone());
        vertices::check_layout(&layout, &environment.capabilities().limits)?;
        let of = |request: &Arc<Dependency<Mesh>>, counts| Self {
            layout: layout.clone(),
            read_bytes: request.read_bytes,
            changed: request.changed,
            ..Self::of(
                environment,
                MeshInput::Loader(request.clone(), job.clone()),
                counts,
                topology,
                &request.settings,
            )
        };
        let mut source = of(&request, counts);
        if size.is_some() && residence == Residence::Device && environment.layout.single_arena.is_none() {
            let mut footprint = f32::MIN;
            let mut finer = counts;
            for (error, level) in request.coarser.iter().take(MipLevel::COUNT - 1) {
                let is_smaller = |&(it, _): &(Counts, _)| it.vertices <= finer.vertices && it.indices < finer.indices;
                let Some((counts, _)) = level.mesh_size.filter(|_| *error >= 0.0).filter(is_smaller) else { break };
                footprint = footprint.max(error.log2()).min(f32::MAX);
                finer = counts;
                source.coarser.push((footprint, Arc::new(of(level, counts))));
            }
        }
        if size.is_none() {
            let built = source.build(job.fetch()).await?;
            source.built.put(&built.packed.blob);
            source.counts = built.counts;
            source.topology = built.topology;
        }
        source.checked(environment)
    }

    pub fn new(environment: &Environment, data: MeshData) -> Result<Self> {
        let layout = data.settings.layout.as_ref().unwrap_or(&environment.layout);
        vertices::check_layout(layout, &environment.capabilities().limits)?;
        let counts = Counts::completed(&data, layout);
        let topology = data.topology;
        let settings = data.settings.clone();
        let _charge = environment.memory.charge(Domain::Decoded, data.host_bytes())?;
        let origin = MeshInput::Memory(Arc::new(HostMesh { data, _charge }));
        Self::of(environment, origin, counts, topology, &settings).checked(environment)
    }

    fn checked(self, environment: &Environment) -> Result<Self> {
        let [vertices, indices] = self.counts.bytes(&self.layout);
        let bytes = Bytes::new(vertices.max(indices));
        let limit = environment.capabilities().largest_arena;
        if bytes > limit && self.residence != Residence::Host {
            return Err(Error::unsupported(format!("it needs a buffer of {bytes}, and the device allows {limit}")));
        }
        Ok(self)
    }

    /// Itself, and then the coarser ones.
    pub fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.coarser.iter().map(|(_, level)| &**level))
    }

    pub fn level(&self, level: u32) -> &Self {
        self.levels().nth(level as usize).expect("only a level that it has is filled")
    }

    pub fn shape(&self, environment: &Environment) -> Shape {
        let [vertices, indices] = self.counts.bytes(&self.layout);
        // In an arena, each mesh starts at a whole vertex of the manager's layout.
        let vertices = vertices.next_multiple_of(environment.layout.vertex_bytes());
        let in_arenas = || Shape::Mesh(MeshShape([vertices, indices].map(Bytes::new)));
        self.chain(&environment.capabilities().rules).map_or_else(in_arenas, Shape::Chain)
    }

    /// `None` unless it has levels of detail.
    pub fn chain(&self, rules: &Rules) -> Option<ChainShape> {
        if self.coarser.is_empty() {
            return None;
        }
        let rounding = rules.buffers();
        let charge = |level: &Self| {
            Some(level.counts.bytes(&self.layout).into_iter().map(|size| Bytes::new(rounding.charge(size))).sum())
        };
        let mut shape = ChainShape {
            metric: Metric::Errors(self.coarser.iter().map(|&(footprint, _)| footprint).collect()),
            charges: self.levels().map(charge).collect(),
            tail: MipLevel::new(self.coarser.len() as u32),
            copies: false,
            weight: WEIGHT,
        };
        shape.fill_tail();
        Some(shape)
    }

    /// What is read for each level, as far as that is known.
    #[cfg(feature = "pack")]
    pub fn level_reads(&self) -> Vec<u64> {
        self.levels().map(|level| level.read_bytes.unwrap_or_default()).collect()
    }

    /// The vertices and then the indices. There are none for a mesh that stays on the host.
    pub async fn fetch(&self, fetch: Fetch<'_>) -> Result<Held> {
        if let Some(packed) = self.built.get() {
            self.built.clear();
            return Ok(packed);
        }
        let built = self.build(fetch).await?;
        if (built.counts, built.topology) != (self.counts, self.topology) && self.residence != Residence::Host {
            return Err(Error::invalid("it has another size than when it was opened"));
        }
        Ok(built.packed)
    }

    /// A copy on the host has more than is packed, and so have levels of detail. Those have none.
    pub fn digest(&self) -> Option<u64> {
        self.digest.get().copied().filter(|_| self.residence == Residence::Device && self.coarser.is_empty())
    }

    /// Builds it for that, and keeps the result for the first fetch.
    pub async fn find_digest(&self, fetch: Fetch<'_>) -> Option<u64> {
        if self.digest.get().is_none() && self.coarser.is_empty() {
            self.built.put(&self.fetch(fetch).await.ok()?.blob);
        }
        self.digest()
    }

    /// From the host's copy, or from data that has not been uploaded yet.
    pub fn again(&self, environment: &Environment) -> Option<Result<Self>> {
        let origin = self.host.get().cloned().map(MeshInput::Memory).or_else(|| self.origin.lock().clone())?;
        let again = Self::of(environment, origin, self.counts, self.topology, &self.residence.into());
        Some(Self { layout: self.layout.clone(), has_tiles: self.has_tiles, ..again }.checked(environment))
    }

    pub fn has_origin(&self) -> bool {
        self.origin.lock().is_some()
    }

    /// Frees what the mesh was made from, unless it streams.
    pub fn uploaded(&self) {
        let origin = self.origin.lock().take_if(|_| self.coarser.is_empty());
        drop(origin);
        self.built.clear();
    }

    async fn build(&self, fetch: Fetch<'_>) -> Result<Built> {
        let origin = self.origin.lock().clone();
        let layout = &self.layout;
        let kept = self.residence != Residence::Device;
        let (grant, (packed, counts, topology)) = match origin {
            Some(MeshInput::Loader(request, job)) => {
                let mut context = request.context(job);
                context.layout = Some(layout.clone());
                let mut data = loop {
                    match self.load(&request, &context).await {
                        Ok(data) => break data,
                        Err(error) => context.start_again(error).await?,
                    }
                };
                let mut grant = context.take_grant().expect("its memory was reserved");
                let packed = match data.packed.take() {
                    Some(([vertices, indices], bytes)) => {
                        self.measure(&data, fetch.environment);
                        (bytes, Counts { vertices, indices }, data.topology)
                    }
                    None => self.pack(&data, fetch.environment)?,
                };
                if self.keeps_only_proxy {
                    data = MeshData::new([], []);
                }
                if kept {
                    self.host
                        .get_or_init(|| Arc::new(HostMesh { _charge: grant.take_decoded(data.host_bytes()), data }));
                }
                let kind = u64::from(packed.1.vertices) << 8 | packed.2 as u64;
                self.digest.get_or_init(|| XxHash3_64::oneshot_with_seed(kind, &packed.0));
                (grant, packed)
            }
            Some(MeshInput::Memory(given)) => {
                let grant = fetch.admit(self.needs(&given.data, layout)).await?;
                (fetch.report)(Progress::Decoding);
                let packed = self.pack(&given.data, fetch.environment)?;
                if self.keeps_only_proxy {
                    let _charge = fetch.environment.memory.charge(Domain::Decoded, Bytes::ZERO)?;
                    self.host.get_or_init(|| Arc::new(HostMesh { data: MeshData::new([], []), _charge }));
                } else if kept {
                    self.host.get_or_init(|| given.clone());
                }
                (grant, packed)
            }
            None => return Err(Error::invalid("its data was freed when it was uploaded")),
        };
        Ok(Built { packed: grant.keep_decoded(packed), counts, topology })
    }

    /// Runs the loader, and reserves what the rest takes.
    async fn load(&self, request: &Dependency<Mesh>, context: &LoadContext) -> Result<MeshData> {
        let data = request.load(context).await?;
        let needs = self.needs(&data, context.vertex_layout());
        let copy = if self.residence == Residence::Device { Bytes::ZERO } else { data.host_bytes() };
        context.reserve(Domain::Decoded, needs.decoded + copy).await?;
        context.reserve(Domain::Scratch, needs.scratch).await?;
        Ok(data)
    }

    fn flattens(&self, mesh: &MeshData, layout: &VertexLayout) -> bool {
        self.residence != Residence::Host && vertices::lacks_normals(mesh, layout)
    }

    fn needs(&self, mesh: &MeshData, layout: &VertexLayout) -> Needs {
        let corners = mesh.indices.len() as u64;
        let flat = mesh.host_bytes() + Bytes::new(corners * 16 * (2 * mesh.attributes.len() as u64 + 1));
        let decoded = Counts::completed(mesh, layout).bytes(layout).into_iter().map(Bytes::new).sum();
        let scratch = if self.flattens(mesh, layout) { flat } else { Bytes::new(corners * 2) };
        let scratch = scratch + Bytes::new(Triangles::scratch_bytes(corners / 3));
        Needs { decoded, scratch, ..Needs::default() }
    }

    /// Works out what demand needs to know, the first time that it is built.
    fn measure(&self, mesh: &MeshData, environment: &Environment) {
        self.surface.get_or_init(|| {
            let _span = tracing::debug_span!("proxy").entered();
            let is_named = |target| self.layout.attributes().any(|it| it == Attribute::MorphPosition(target));
            let charged = |proxy: Proxy| {
                let charge = environment.memory.ledger().reserve(Domain::Proxies, proxy.bytes());
                charge.map(|mut charge| {
                    charge.advance(Stage::Resident);
                    proxy.with_charge(charge)
                })
            };
            let is_wanted = environment.memory.ledger().budget().limit(Domain::Proxies) > Bytes::ZERO;
            let is_applied = |target| self.residence != Residence::Device || is_named(target);
            let facts = mesh_facts::of(mesh, is_applied, self.has_tiles, is_wanted.then_some(charged));
            self.facts.lock().insert(facts).surface
        });
    }

    /// How much it shows that each level is missing, if the cooker has measured that.
    pub fn contrasts(&self) -> Option<Fact> {
        let contrast = |(_, level): &(f32, Arc<Self>)| Some(level.changed? * CONTRAST_OF_CHANGE);
        self.coarser.iter().map(contrast).collect::<Option<Box<_>>>().filter(|all| !all.is_empty()).map(Fact::Contrasts)
    }

    /// They are given once.
    pub fn take_facts(&self) -> Option<Fact> {
        self.facts.lock().take().map(|facts| Fact::Mesh(Arc::new(facts)))
    }

    fn pack(&self, mesh: &MeshData, environment: &Environment) -> Result<(Vec<u8>, Counts, PrimitiveTopology)> {
        let layout = &self.layout;
        let _span = tracing::debug_span!("pack").entered();
        let mut mesh = Cow::Borrowed(mesh);
        mesh.validate()?;
        if self.flattens(&mesh, layout) {
            vertices::flatten(mesh.to_mut());
        }
        self.measure(&mesh, environment);
        let packed = if self.residence == Residence::Host { Vec::new() } else { vertices::pack(&mesh, layout)? };
        Ok((packed, Counts::of(&mesh), mesh.topology))
    }
}

struct Built {
    packed: Held,
    counts: Counts,
    topology: PrimitiveTopology,
}
