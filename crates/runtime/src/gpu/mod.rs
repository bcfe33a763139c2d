//! Textures, buffers, uploads and fences.

mod arena_order;
mod belt;
mod disposal;
mod fallback_meshes;
mod fallbacks;
mod feedback_counters;
mod machine;
mod meshes;
mod padding;
mod polling;
mod rules;
mod textures;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub(crate) use belt::{ChunkId, Nudge};
use crossbeam_channel::{Receiver, Sender};
pub(crate) use disposal::{Disposal, Object};
pub(crate) use fallback_meshes::fallback_mesh;
pub use fallbacks::Fallback;
pub(crate) use fallbacks::{FallbackOverrides, Fallbacks};
pub(crate) use feedback_counters::FeedbackCounters;
pub(crate) use machine::Machine;
pub(crate) use meshes::{GpuMesh, Places, largest_arena};
pub(crate) use polling::poll;
use resident_core::budget::Ledger;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::platform::BoxFuture;
use resident_core::priority::Urgency;
use resident_core::units::{Bytes, Submission};
use resident_core::{ArenaId, Span, VersionId};
use resident_formats::assets::Sampler;
pub use rules::Rules;
pub use rules::TAIL_SIDE;
use slotmap::SecondaryMap;
pub(crate) use textures::GpuTexture;
pub(crate) use upload::Uploader;
use web_time::Instant;

use self::arena_order::ArenaOrder;
use self::belt::{Belt, Load};

/// What wgpu spends on a submission grows with the number of textures that the device has. So steps that follow each other
/// sooner than this, as in a blocking wait, gather their copies.
const UPLOAD_INTERVAL: Duration = Duration::from_millis(3);

/// Where a worker leaves the texture that it made for a version.
pub(crate) type TextureSlot = Arc<OnceLock<Arc<GpuTexture>>>;

/// Where a worker leaves the buffers that it made for a mesh's level of detail.
pub(crate) type BufferSlot = Arc<OnceLock<Places>>;

type Channel<T> = (Sender<T>, Receiver<T>);

/// What wgpu's callbacks enqueue. The callback for a fence must be `Send` even in the browser, where a buffer is not.
#[derive(Clone)]
struct Completions {
    fences: Channel<Submission>,
    /// Each with whether it is mapped again.
    chunks: Channel<(wgpu::Buffer, bool)>,
}

impl Completions {
    fn new() -> Self {
        Self { fences: crossbeam_channel::unbounded(), chunks: crossbeam_channel::unbounded() }
    }
}

/// All GPU objects. Completions arrive on a channel of its own, so those of one device cannot reach another's `Gpu`.
pub(crate) struct Gpu {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    rules: Rules,
    belt: Arc<Belt>,
    textures: SecondaryMap<VersionId, TextureSlot>,
    pub meshes: SecondaryMap<VersionId, Arc<GpuMesh>>,
    buffers: SecondaryMap<VersionId, BufferSlot>,
    /// What the host has handed over to be destroyed.
    pub foreign: SecondaryMap<VersionId, Object>,
    arenas: SecondaryMap<ArenaId, wgpu::Buffer>,
    arena_order: Option<Arc<ArenaOrder>>,
    samplers: HashMap<Sampler, wgpu::Sampler>,
    /// This step's copies out of the belt, and then those between textures.
    staged: Option<Load>,
    encoder: Option<wgpu::CommandEncoder>,
    completions: Completions,
    /// The last fence that has been set, until it completes.
    awaited_fence: Option<Submission>,
    pub uploaded: Bytes,
    last_upload: Option<Instant>,
}

impl Gpu {
    pub fn new(
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        rules: Rules,
        ledger: &Ledger,
        disposal: &Arc<Disposal>,
        allowance: Bytes,
        wake_host: Nudge,
    ) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            rules,
            belt: Arc::new(Belt::new(device.clone(), ledger.clone(), disposal.clone(), allowance, wake_host)),
            textures: SecondaryMap::new(),
            meshes: SecondaryMap::new(),
            buffers: SecondaryMap::new(),
            foreign: SecondaryMap::new(),
            arenas: SecondaryMap::new(),
            arena_order: None,
            awaited_fence: None,
            samplers: HashMap::new(),
            encoder: None,
            staged: None,
            completions: Completions::new(),
            uploaded: Bytes::ZERO,
            last_upload: None,
        }
    }

    /// Takes back the chunks that the GPU is done with, and returns the latest fence that has completed since.
    pub fn collect(&mut self, now: Duration) -> Option<Submission> {
        for (chunk, is_mapped) in self.completions.chunks.1.try_iter() {
            self.belt.give_back(chunk, is_mapped, now);
        }
        let fence = self.completions.fences.1.try_iter().max();
        self.awaited_fence.take_if(|awaited| Some(*awaited) <= fence);
        fence
    }

    /// Whether one of wgpu's callbacks is still to come.
    pub fn awaits_a_callback(&self) -> bool {
        self.awaited_fence.is_some() || self.belt.has_chunks_away()
    }

    /// A job that frees the staging memory which is not needed any more, if there is any.
    pub fn trim_job(&self, now: Duration) -> Option<impl FnOnce() + use<>> {
        self.belt.trim_job(now)
    }

    /// Adds to this step the staged copies that the allowance covers. Returns the last chunk that any step has taken.
    pub fn take_staged(&mut self, more_will_come: bool) -> ChunkId {
        let can_wait = more_will_come && self.last_upload.is_some_and(|time| time.elapsed() < UPLOAD_INTERVAL);
        let (load, last) = self.belt.take(can_wait);
        self.last_upload = load.as_ref().map(|_| Instant::now()).or(self.last_upload);
        self.uploaded += load.as_ref().map_or(Bytes::ZERO, |load| load.payload);
        self.staged = load;
        last
    }

    pub fn set_allowance(&self, bytes: Bytes) {
        self.belt.set_allowance(bytes);
    }

    /// A job that records the next step's copies, if they are all staged already.
    pub fn backlog_job(&self) -> Option<impl FnOnce() + use<>> {
        self.belt.backlog_job()
    }

    /// Nothing that has been staged so far is in a later chunk than this.
    pub fn newest_chunk(&self) -> ChunkId {
        self.belt.newest()
    }

    fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        let descriptor = wgpu::CommandEncoderDescriptor { label: Some("resident copies") };
        self.encoder.get_or_insert_with(|| self.device.create_command_encoder(&descriptor))
    }

    /// What a worker needs to fill a version.
    pub fn uploader(&self, urgency: Urgency) -> Uploader {
        Uploader::new(self.belt.clone(), self.device.clone(), self.queue.clone(), self.rules.clone(), urgency)
    }

    pub fn texture_slot(&mut self, version: VersionId) -> TextureSlot {
        let slot = TextureSlot::default();
        self.textures.insert(version, slot.clone());
        slot
    }

    pub fn buffer_slot(&mut self, version: VersionId) -> BufferSlot {
        let slot = BufferSlot::default();
        self.buffers.insert(version, slot.clone());
        slot
    }

    /// The buffers of a level of detail that has been filled.
    pub fn own_places(&self, version: VersionId) -> Places {
        self.buffers[version].get().expect("a filled version has its buffers").clone()
    }

    /// The texture of a version that has been filled.
    pub fn texture(&self, version: VersionId) -> &Arc<GpuTexture> {
        self.textures[version].get().expect("a filled version has its texture")
    }

    /// Copies the levels from `first` on, which both versions have.
    pub fn copy_levels(&mut self, from: VersionId, to: VersionId, first: u32) {
        let from = self.texture(from).clone();
        let to = self.texture(to).clone();
        to.copy_from(&from, first, self.encoder());
    }

    /// Counts bytes that were written through the queue.
    pub fn note_written(&mut self, bytes: Bytes) {
        self.uploaded += bytes;
        // The next step must submit, or its fence would not be behind these writes.
        self.encoder();
    }

    /// Copies a mesh to the spans of a new version.
    pub fn move_mesh(&mut self, from: VersionId, to: VersionId, spans: &[Span; 2]) {
        let old = self.meshes[from].clone();
        let new = GpuMesh { places: self.places(spans), version: to.number(), ..(*old).clone() };
        for ((from, to), span) in old.places.iter().zip(&new.places).zip(spans).filter(|((from, to), _)| from != to) {
            self.encoder().copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, span.size());
        }
        self.meshes.insert(to, Arc::new(new));
    }

    /// Forgets a version, and returns what there is to destroy of it.
    pub fn remove(&mut self, version: VersionId) -> [Option<Object>; 2] {
        self.meshes.remove(version);
        if let Some(texture) = self.textures.remove(version).as_deref().and_then(OnceLock::get) {
            return [Some(Object::View(texture.view.clone())), None];
        }
        match self.buffers.remove(version).as_deref().and_then(OnceLock::get) {
            Some(places) => places.each_ref().map(|(buffer, _)| Some(Object::Buffer(buffer.clone()))),
            None => [self.foreign.remove(version), None],
        }
    }

    /// They are made by [a job](Self::arena_job), or when they are [taken](Self::take_arenas) at once.
    pub fn order_arenas(&mut self, arenas: [Option<(ArenaId, Bytes)>; 2], usages: wgpu::BufferUsages) {
        self.arena_order = Some(Arc::new(ArenaOrder::new(&self.device, arenas, usages)));
    }

    /// A job that makes the arenas which have been ordered, unless one has been given out.
    pub fn arena_job(&self) -> Option<impl FnOnce() + use<>> {
        let order = self.arena_order.clone().filter(|order| order.claim())?;
        Some(move || _ = order.carry_out())
    }

    pub fn has_new_arenas(&self) -> bool {
        self.arena_order.as_ref().is_some_and(|order| order.is_done())
    }

    /// Ends the order if it is done, or in any case if it is wanted `at_once`. Returns whether the driver had the memory.
    pub fn take_arenas(&mut self, at_once: bool) -> Option<bool> {
        let order = self.arena_order.take_if(|order| at_once || order.is_done())?;
        let delivery = order.carry_out();
        self.arenas.extend(delivery.iter().flatten().cloned());
        Some(delivery.is_some())
    }

    pub fn places(&self, spans: &[Span; 2]) -> Places {
        spans.each_ref().map(|span| (self.arenas[span.arena].clone(), span.bytes.start))
    }

    pub fn remove_arena(&mut self, arena: ArenaId) -> Option<Object> {
        self.arenas.remove(arena).map(Object::Buffer)
    }

    pub fn sampler(&mut self, sampler: Sampler) -> wgpu::Sampler {
        self.samplers.entry(sampler).or_insert_with(|| self.device.create_sampler(&sampler.descriptor())).clone()
    }

    /// Ends every mapped view, and drops all that it has. Nothing is destroyed, so frames that live on stay whole.
    pub fn abandon(&mut self) {
        self.belt.close();
        (self.textures, self.meshes, self.buffers, self.foreign, self.arenas, self.staged, self.encoder) =
            Default::default();
        self.arena_order = None;
        self.awaited_fence = None;
        self.completions = Completions::new();
    }

    /// Whether staged bytes wait for another step, or chunks for the GPU.
    #[cfg(not(target_family = "wasm"))]
    pub fn is_busy(&self) -> bool {
        self.belt.is_busy()
    }

    /// Whether a job waits for room in the belt.
    pub fn is_full(&self) -> bool {
        self.belt.is_full()
    }

    /// Ends the step.
    pub fn batch(&mut self, fence: Option<Submission>) -> Option<Batch> {
        self.awaited_fence = fence.or(self.awaited_fence);
        (self.encoder.is_some() || self.staged.is_some() || fence.is_some()).then(|| Batch {
            device: self.device.clone(),
            queue: self.queue.clone(),
            encoder: self.encoder.take(),
            staged: self.staged.take(),
            fence,
            completions: self.completions.clone(),
        })
    }
}

/// The work of one step.
#[must_use]
pub(crate) struct Batch {
    device: wgpu::Device,
    queue: wgpu::Queue,
    encoder: Option<wgpu::CommandEncoder>,
    staged: Option<Load>,
    fence: Option<Submission>,
    completions: Completions,
}

impl Batch {
    /// wgpu runs the host's callbacks in here, so the caller must hold no lock that those could need.
    pub fn submit(self) {
        let (uploads, chunks) = self.staged.map(|load| (load.commands, load.chunks)).unzip();
        if uploads.is_some() || self.encoder.is_some() {
            resident_formats::compat::submit(
                &self.queue,
                uploads.into_iter().chain(self.encoder.map(wgpu::CommandEncoder::finish)),
            );
        }
        for chunk in chunks.into_iter().flatten() {
            let buffer = chunk.clone();
            let completions = self.completions.chunks.0.clone();
            // It fails on a device that is lost, which the callback hears of, and the host need not.
            let _silence = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
            // Mapping waits for the submission that reads the buffer, so it is the chunk's fence.
            buffer.map_async(wgpu::MapMode::Write, .., move |mapped| {
                drop(completions.send((chunk, mapped.is_ok())));
            });
        }
        if let Some(fence) = self.fence {
            let fences = self.completions.fences.0;
            self.queue.on_submitted_work_done(move || _ = fences.send(fence));
        }
    }
}

/// Runs `create`, and turns the driver's refusal into an error that the host's handler never sees.
pub(crate) fn allocate<T>(device: &wgpu::Device, create: impl FnOnce() -> T) -> (T, BoxFuture<'static, Result<()>>) {
    // Scopes belong to a thread, so both are popped before anything is awaited.
    let [memory, validation] =
        [wgpu::ErrorFilter::OutOfMemory, wgpu::ErrorFilter::Validation].map(|filter| device.push_error_scope(filter));
    let created = create();
    let validation = validation.pop();
    let memory = memory.pop();
    let verdict = async move {
        let Some(error) = memory.await.or(validation.await) else { return Ok(()) };
        let words = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        Err(match error {
            wgpu::Error::OutOfMemory { .. } => Error::new(ErrorKind::OutOfMemory, "the driver has run out of memory"),
            _ => Error::new(ErrorKind::Gpu, format!("wgpu refused it: {words}")),
        })
    };
    (created, Box::pin(verdict))
}
