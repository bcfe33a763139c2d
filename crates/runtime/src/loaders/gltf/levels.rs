//! Gives the meshes of a loose model levels of detail, as the cooker would, and keeps them in the derived cache.
//!
//! The result is a GLB with only the geometry, under the hash of what it was made from. A model that is streamed takes its meshes from
//! there. If it is not there yet, it is made when nothing else is loading, and only a model that cannot fit without it waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use resident_core::budget::Domain;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_formats::assets::{MeshSettings, Residence};
use resident_formats::gltf::rewrite::{self, Built, Geometry, Rewrite};
use resident_formats::gltf::{Fetched, LevelError, PrimitivePlan};
use resident_formats::{simplify, slices};
use resident_io::pack::derived::name_of;
use resident_io::pack::entry::CHUNK_BYTES;
use resident_io::pack::spool::Spool;
use resident_io::pack::{Compression, DerivedCache, PackChunk};

use super::{Buffers, Gltf};
use crate::jobs::{DerivedFile, Executor, File, Job, LoadContext, Name};

/// Less geometry than this has too little to gain.
const LEAST_BYTES: Bytes = Bytes::kib(256);
/// A model waits for its levels if its meshes would take more than this share of the budget.
const MOST_SHARE: f64 = 0.9;

fn plans(geometries: &[Geometry]) -> impl Iterator<Item = &PrimitivePlan> {
    geometries.iter().filter_map(|geometry| geometry.plan.as_ref().ok()?.as_ref())
}

/// The model's geometry with levels of detail, if that can be had now. Whatever goes wrong, the model can do without.
pub(super) async fn find<'a>(gltf: &Gltf<'a>, text: &str, settings: &MeshSettings) -> Option<Gltf<'a>> {
    let context = gltf.context;
    let environment = context.environment();
    let cache = environment.derived.0.as_ref()?;
    let job = context.job();
    let streams = job.parent.is_streamed()
        && settings.residence == Residence::Device
        && environment.layout.single_arena.is_none();
    if !streams || context.head(context.file()).await.ok()?.provenance().is_some_and(|it| it.cooked_from.is_some()) {
        return None;
    }
    let geometries = rewrite::geometries(&gltf.document);
    let layout = settings.layout.as_ref().unwrap_or(&environment.layout);
    let bytes: Bytes = plans(&geometries).flat_map(|plan| plan.stated_counts().bytes(layout)).map(Bytes::new).sum();
    let can_be_simpler = |plan: &PrimitivePlan| plan.stated_counts().indices as usize >= 3 * simplify::LEAST_TRIANGLES;
    if bytes < LEAST_BYTES || !plans(&geometries).any(can_be_simpler) {
        return None;
    }

    let model = Model { job, key: context.key().whole(), file: context.file().clone(), cache: cache.clone() };
    let shortcut = shortcut(gltf, text).await;
    context.stand_aside().await;
    let known = match shortcut {
        Some(shortcut) => cache.load(&shortcut).and_then(|name| name.try_into().ok()),
        None => Some(model.content_name(&gltf.buffers, text, &geometries).await.ok()?),
    };
    if let Some(found) = open(context, cache, known).await {
        return Some(found);
    }
    let budget = environment.memory.ledger().budget();
    let room = budget.device_limit().min(budget.limit(Domain::Geometry));
    let must_wait = context.label().is_none() && bytes.get() as f64 > MOST_SHARE * room.get() as f64;
    if !must_wait {
        model.job.parent.clone().defer(Box::pin(async move { _ = model.make_or_warn(false).await }));
        return None;
    }
    open(context, cache, model.make_or_warn(true).await).await
}

async fn open<'a>(context: &'a LoadContext, cache: &DerivedCache, name: Option<Name>) -> Option<Gltf<'a>> {
    let file = File::derived(context.key(), DerivedFile::open(cache, name?)?);
    Some(Gltf::open_file(context, &file).await.ok()?.0)
}

/// A name that takes no reading of the buffers, if their source vouches for them. The result's own name is stored under it.
async fn shortcut(gltf: &Gltf<'_>, text: &str) -> Option<Name> {
    let mut stamps = String::new();
    // Those in memory are made from the text, or from the others.
    for file in gltf.buffers.0.iter().flatten().filter(|file| file.key().is_some()) {
        gltf.context.head(file).await.ok()?;
        stamps += &gltf.context.stamp_of(file)?;
    }
    Some(name_of(&[b"stamped geometry", text.as_bytes(), stamps.as_bytes()]))
}

fn cannot_write(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Write, format!("the cache cannot be written: {error}"))
}

#[derive(Clone)]
struct Model {
    job: Job,
    key: Key,
    file: File,
    cache: DerivedCache,
}

/// A level of a mesh, whose bytes are in the spool.
type Level = (LevelError, Built, Vec<PackChunk>);

/// What the workers share.
struct Work {
    model: Model,
    buffers: Buffers,
    geometries: Vec<Geometry>,
    spool: Spool,
    next: AtomicUsize,
    /// With the number of the geometry.
    done: Mutex<Vec<(usize, Result<Vec<Level>>)>>,
}

impl Model {
    /// What is read through one stays charged to it, so each part has its own.
    fn context(&self) -> LoadContext {
        LoadContext::new(self.key.clone(), Some(self.file.clone()), self.job.clone())
    }

    /// The bytes of a plan, and the context that is charged for them and for `scratch`.
    async fn read(&self, buffers: &Buffers, plan: &PrimitivePlan, scratch: u64) -> Result<(Fetched, LoadContext)> {
        let mut context = self.context();
        loop {
            let read = async {
                context.reserve(Domain::Scratch, Bytes::new(scratch)).await?;
                buffers.fetch(&context, plan.slices().cloned().collect()).await
            };
            match read.await {
                Ok(fetched) => return Ok((fetched, context)),
                Err(error) => context.start_again(error).await?,
            }
        }
    }

    async fn content_name(&self, buffers: &Buffers, text: &str, geometries: &[Geometry]) -> Result<Name> {
        let mut name = name_of(&[b"geometry", text.as_bytes()]);
        for plan in plans(geometries) {
            for (_, bytes) in self.read(buffers, plan, 0).await?.0.0 {
                name = name_of(&[&name, &bytes]);
            }
        }
        Ok(name)
    }

    async fn make_or_warn(&self, has_helpers: bool) -> Option<Name> {
        let made = Executor::guard(self.make(has_helpers)).await;
        made.inspect_err(|error| tracing::warn!("{} gets no levels of detail: {error}", self.key)).ok()
    }

    async fn make(&self, has_helpers: bool) -> Result<Name> {
        let context = self.context();
        let (gltf, text) = Gltf::open_with_text(&context).await?;
        let shortcut = shortcut(&gltf, &text).await;
        context.stand_aside().await;
        let geometries = rewrite::geometries(&gltf.document);
        let name = self.content_name(&gltf.buffers, &text, &geometries).await?;
        if !self.cache.touch(&name) {
            let mut rewrite = Rewrite::new(&gltf.document, &text, 0)?;
            for image in 0..gltf.document.image_count() {
                rewrite.add_image(image, None);
            }
            let spool = self.cache.draft(&name).and_then(Spool::new).map_err(cannot_write)?;
            let buffers = gltf.buffers.clone();
            let work = Arc::new(Work {
                model: self.clone(),
                buffers,
                geometries,
                spool,
                next: 0.into(),
                done: Mutex::default(),
            });
            let helpers = has_helpers.then(|| self.job.parent.spawn_helpers(&|| Box::pin(work.clone().run())));
            work.clone().run().await;
            for helper in helpers.into_iter().flatten() {
                helper.await;
            }
            Arc::into_inner(work).expect("the helpers are done").store(rewrite, &name)?;
        }
        if let Some(shortcut) = shortcut {
            self.cache.store(&shortcut, &name).map_err(cannot_write)?;
        }
        Ok(name)
    }
}

impl Work {
    async fn run(self: Arc<Self>) {
        loop {
            let number = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(geometry) = self.geometries.get(number) else { return };
            let levels = Executor::guard(self.levels(geometry)).await;
            self.done.lock().push((number, levels));
            // Other jobs get their turn, and this one can be cancelled.
            slices::give_way().await;
        }
    }

    /// Finest first.
    async fn levels(&self, geometry: &Geometry) -> Result<Vec<Level>> {
        /// The simplifier takes up to so many times what building the mesh does.
        const SCRATCH: u64 = 8;
        let Some(plan) = geometry.plan.as_ref().map_err(Clone::clone)? else { return Ok(Vec::new()) };
        let (fetched, _context) =
            self.model.read(&self.buffers, plan, SCRATCH.saturating_mul(plan.scratch_bytes())).await?;
        let mut mesh = plan.build(&fetched)?;
        simplify::optimize(&mut mesh, geometry.is_blended);
        let coarser = simplify::coarser_levels(&mesh, geometry.is_blended);
        let write = |(error, mesh)| {
            let mut built = geometry.write(&mesh);
            let chunks = self.spool(&std::mem::take(&mut built.arrays.bytes))?;
            Ok((error, built, chunks))
        };
        [(LevelError::default(), mesh)].into_iter().chain(coarser).map(write).collect()
    }

    /// Their starts count from that of `bytes`.
    fn spool(&self, bytes: &[u8]) -> Result<Vec<PackChunk>> {
        let pieces: Vec<_> = bytes.chunks(CHUNK_BYTES).map(|piece| (piece, None)).collect();
        let mut chunks = self.spool.add(&pieces, Compression::None).map_err(cannot_write)?;
        for (chunk, start) in chunks.iter_mut().zip((0..).step_by(CHUNK_BYTES)) {
            chunk.start = start;
        }
        Ok(chunks)
    }

    fn store(mut self, mut rewrite: Rewrite, name: &Name) -> Result<()> {
        let mut done = std::mem::take(self.done.get_mut());
        done.sort_unstable_by_key(|&(number, _)| number);
        let mut chunks = Vec::new();
        for (geometry, (_, levels)) in self.geometries.iter().zip(done) {
            let levels = levels?;
            let len = |chunks: &[PackChunk]| chunks.last().map_or(0, PackChunk::end);
            let outlines: Vec<_> = levels.iter().map(|(error, built, chunks)| (*error, built, len(chunks))).collect();
            let starts = rewrite.add_geometry(geometry, &outlines);
            for ((.., own), start) in levels.into_iter().rev().zip(starts) {
                chunks.extend(own.into_iter().map(|chunk| chunk.moved_by(start)));
            }
        }
        let front = rewrite.finish();
        let behind = chunks.into_iter().map(|chunk| chunk.moved_by(front.len() as u64));
        let chunks = self.spool(&front)?.into_iter().chain(behind).collect();
        match self.model.cache.store_pack(name, self.spool, chunks).map_err(cannot_write)? {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Write, "they are larger than the cache")),
        }
    }
}
