//! The uploads that are under way, from their command until their last bytes are submitted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resident_core::budget::Charge;
use resident_core::error::Result;
use resident_core::identity::{EntryId, Key};
use resident_core::priority::{Priority, Urgency};
use resident_core::units::{Bytes, Levels, MipLevel};
use resident_core::{Action, Contents, Event, Fact, Outcome, Progress, VersionId};
use resident_formats::vertices::index_bytes;
use tracing::Instrument as _;

use super::catalog::Record;
use super::entries::Entries;
use super::mailbox::Message;
use super::making::Prepared;
use super::pace::Pace;
use super::shared::Shared;
use super::tile_uploads::TileWork;
use crate::gpu::{BufferSlot, ChunkId, Gpu, GpuMesh, GpuTexture, Places, TextureSlot, Uploader};
use crate::jobs::{Executor, Fetch, LevelData, MeshSource, Opened, Parent, Payload, Task, TextureSource};

struct Upload {
    entry: EntryId,
    contents: Contents,
    /// `None` once it is cancelled, or if the host's thread does the work.
    job: Option<Task>,
    /// That of its entry, unless it is one of many for a tiled texture.
    urgency: Urgency,
    is_wanted: bool,
}

/// Where an upload's bytes come from, and where they go.
enum Work {
    Texture { source: Arc<TextureSource>, upload: Levels, slot: TextureSlot },
    Mesh { source: Arc<MeshSource>, places: Places },
    Level { source: Arc<MeshSource>, level: u32, slot: BufferSlot },
    Tiles { source: Arc<TextureSource>, work: TileWork },
}

/// The texture of a version that starts at `top`, with nothing in it yet.
fn create_texture(
    device: &wgpu::Device,
    key: &Key,
    source: &TextureSource,
    top: u32,
    version: VersionId,
) -> GpuTexture {
    let top = MipLevel::new(top);
    let texture = GpuTexture::new(device, key.as_str(), *source.info_from(top), top, version.number());
    GpuTexture { host: source.host.get().cloned(), info: source.info, ..texture }
}

async fn upload_mesh(source: &MeshSource, fetch: Fetch<'_>, uploader: &mut Uploader, places: Places) -> Result<()> {
    let packed = source.fetch(fetch).await?;
    let parts: [&[u8]; 2] = packed.blob.bytes.split_at(source.counts.bytes(&source.layout)[0] as usize).into();
    (fetch.report)(Progress::Uploading);
    for ((buffer, offset), bytes) in places.into_iter().zip(parts) {
        uploader.range(&buffer, offset, bytes).instrument(tracing::debug_span!("upload")).await?;
    }
    Ok(())
}

impl Work {
    fn new(gpu: &mut Gpu, record: &Record, version: VersionId, contents: &Contents) -> Self {
        match (contents, &record.opened) {
            (Contents::Levels { upload, .. }, Some(Opened::Texture(source))) => {
                Self::Texture { source: source.clone(), upload: upload.clone(), slot: gpu.texture_slot(version) }
            }
            (_, Some(Opened::Texture(source))) if let Some(work) = TileWork::new(gpu, version, contents) => {
                Self::Tiles { source: source.clone(), work }
            }
            (Contents::Mesh(spans), Some(Opened::Mesh(source))) => {
                Self::Mesh { source: source.clone(), places: gpu.places(spans) }
            }
            (Contents::Levels { upload, .. }, Some(Opened::Mesh(source))) => {
                Self::Level { source: source.clone(), level: upload.start, slot: gpu.buffer_slot(version) }
            }
            _ => unreachable!("an entry is uploaded as what it was opened as"),
        }
    }

    async fn run(self, key: &Key, version: VersionId, fetch: Fetch<'_>, uploader: &mut Uploader) -> Result<()> {
        match self {
            Self::Texture { source, upload, slot } => {
                let top = upload.start;
                let data = if upload.is_empty() { None } else { Some(source.fetch(fetch, upload).await?) };
                (fetch.report)(Progress::Uploading);
                let levels = data.iter().flat_map(LevelData::levels).collect();
                let upload =
                    uploader.texture(&slot, |device| create_texture(device, key, &source, top, version), levels);
                upload.instrument(tracing::debug_span!("upload")).await?;
                source.uploaded();
            }
            Self::Mesh { source, places } => {
                upload_mesh(&source, fetch, uploader, places).await?;
                source.uploaded();
            }
            Self::Level { source, level, slot } => {
                let level = source.level(level);
                let usages = fetch.environment.layout.usages;
                let places = uploader.buffers(&slot, level.counts.bytes(&level.layout), usages).await?;
                upload_mesh(level, fetch, uploader, places).await?;
            }
            Self::Tiles { source, work } => {
                let tiles = source.tiles.as_deref().expect("it is tiled");
                Box::pin(work.run(tiles, (key, version), fetch, uploader)).await?;
            }
        }
        Ok(())
    }
}

/// An upload that the host's thread does itself, without the engine's lock.
pub(super) struct DirectUpload {
    key: Key,
    version: VersionId,
    work: Work,
    payload: Payload,
    staging: Charge,
    uploader: Uploader,
}

impl DirectUpload {
    pub fn write(&self) -> Result<()> {
        let _span = tracing::debug_span!("upload").entered();
        match (&self.work, &self.payload) {
            (Work::Texture { source, upload, slot }, Payload::Levels(data)) => {
                let create = |device: &_| create_texture(device, &self.key, source, upload.start, self.version);
                self.uploader.write_texture(slot, create, data.levels())
            }
            (Work::Mesh { source, places }, Payload::Mesh(packed)) => {
                let vertex_bytes = source.counts.bytes(&source.layout)[0] as usize;
                self.uploader.write_mesh(places, packed.blob.bytes.split_at(vertex_bytes).into());
                Ok(())
            }
            _ => unreachable!("an entry is uploaded as what it was opened as"),
        }
    }
}

pub(super) struct Uploads {
    running: BTreeMap<VersionId, Upload>,
    /// Those whose job is over. Taking the last chunk that they may have bytes in moves them on.
    staged: Vec<(VersionId, ChunkId, Outcome)>,
    /// The entry that the host's thread is about to upload, and that upload once it has been admitted.
    expected: Option<(EntryId, Prepared)>,
    direct: Option<DirectUpload>,
    pace: Option<Pace>,
}

impl Uploads {
    pub fn new(pace: Option<Pace>) -> Self {
        Self { running: BTreeMap::new(), staged: Vec::new(), expected: None, direct: None, pace }
    }

    pub fn some_are_staged(&self) -> bool {
        !self.staged.is_empty()
    }

    pub fn start(
        &mut self,
        shared: &Shared,
        gpu: &mut Gpu,
        (entry, record): (EntryId, &Record),
        version: VersionId,
        contents: Contents,
    ) {
        let work = Work::new(gpu, record, version, &contents);
        let key = record.request.key.clone();
        let urgency = match contents {
            Contents::Tile { .. } => Urgency::new(Priority::Low),
            // Tiles that are there wait for these.
            Contents::Pool { .. } | Contents::Table { .. } => Urgency::new(Priority::Urgent),
            Contents::Levels { .. } | Contents::Mesh(_) => record.urgency.clone(),
        };
        let mut uploader = gpu.uploader(urgency.clone());
        if let Some((_, Prepared { payload, staging })) = self.expected.take_if(|(id, _)| *id == entry) {
            self.direct = Some(DirectUpload { key, version, work, payload, staging, uploader });
            self.running.insert(version, Upload { entry, contents, job: None, urgency, is_wanted: true });
            return;
        }
        let environment = shared.environment.clone();
        let own_urgency = urgency.clone();
        let opening = record.opening.clone();
        let span = tracing::debug_span!("fill", %key);
        // However the job ends, even unstarted, this tells the next step.
        let guard = shared.mailbox.post_on_drop(Message::Stopped(version, Outcome::Cancelled));
        let job = async move {
            let mailbox = guard.mailbox();
            let report = |progress| {
                mailbox.stamp(&environment.timers);
                mailbox.post(Message::Progressed(version, progress));
            };
            let parent = opening.as_deref().map(|it| it as &dyn Parent);
            let fetch = Fetch { report: &report, parent, ..Fetch::new(&environment, &own_urgency) };
            let result = Executor::guard(work.run(&key, version, fetch, &mut uploader)).await;
            guard.redeem(match result {
                Ok(()) => Message::Staged(version, uploader.last_chunk),
                Err(error) => {
                    Message::Stopped(version, Outcome::Failed(environment.reader.seen.judge_content(&key, error)))
                }
            });
        };
        let job = Some(shared.executor.spawn(urgency.clone(), job.instrument(span)));
        self.running.insert(version, Upload { entry, contents, job, urgency, is_wanted: true });
    }

    pub fn cancel(&mut self, version: VersionId) {
        if let Some(upload) = self.running.get_mut(&version) {
            upload.job = None;
            upload.is_wanted = false;
        }
    }

    pub fn cancel_all(&mut self) {
        for version in self.running.keys().copied().collect::<Vec<_>>() {
            self.cancel(version);
        }
    }

    /// Ends them all, because their device is gone.
    pub fn abandon(&mut self, entries: &mut Entries) {
        self.staged.clear();
        // Draining keeps the generations, by which late messages are told from new ones.
        for version in std::mem::take(&mut self.running).into_keys() {
            entries.handle(Event::Ended(version, Outcome::Cancelled));
        }
    }

    /// Call after a plan.
    pub fn update_priorities(&self, entries: &Entries) {
        for (&version, upload) in &self.running {
            let priority = match upload.contents {
                Contents::Tile { tile, .. } => entries.inspect().tile_priority(upload.entry, tile),
                Contents::Pool { .. } | Contents::Table { .. } => None,
                Contents::Levels { .. } | Contents::Mesh(_) => entries.inspect().upload_priority(version),
            };
            if let Some(priority) = priority {
                upload.urgency.set(priority);
            }
        }
    }

    /// Call when a job is over. It may have bytes in the belt, up to `chunk`.
    pub fn note_end(&mut self, version: VersionId, chunk: ChunkId, outcome: Outcome) {
        // The loss of the device may have ended it.
        if self.running.contains_key(&version) {
            self.staged.push((version, chunk, outcome));
        }
    }

    /// Takes the staged copies that the allowance covers, and ends the uploads which that completes. `frame_time` is that of a
    /// step which begins a frame.
    pub fn take_staged(&mut self, shared: &Shared, entries: &mut Entries, gpu: &mut Gpu, frame_time: Option<Duration>) {
        if let Some((pace, now)) = self.pace.as_mut().zip(frame_time) {
            gpu.set_allowance(pace.begin_frame(now, gpu.uploaded));
        }
        let more_will_come = shared.executor.has_workers() && self.running.len() > self.staged.len();
        let taken = gpu.take_staged(more_will_come);
        if let Some(job) = gpu.backlog_job() {
            shared.executor.run_soon(job);
        }
        for (version, _, outcome) in self.staged.extract_if(.., |(_, chunk, _)| *chunk <= taken) {
            let upload = self.running.remove(&version).expect("an upload ends once");
            upload.end(entries, gpu, version, outcome);
        }
    }

    /// Makes the next upload of an entry one for the caller, which then [takes](Self::take_direct) it.
    pub fn expect_direct(&mut self, id: EntryId, prepared: Prepared) {
        self.expected = Some((id, prepared));
    }

    /// `None` if there was no room for it.
    pub fn take_direct(&mut self) -> Option<DirectUpload> {
        self.expected = None;
        self.direct.take()
    }

    /// Returns its entry, if that still wanted it.
    pub fn end_direct(
        &mut self,
        entries: &mut Entries,
        gpu: &mut Gpu,
        direct: DirectUpload,
        written: Result<()>,
    ) -> Option<EntryId> {
        // The loss of the device may have ended it.
        let upload = self.running.remove(&direct.version)?;
        gpu.note_written(direct.payload.bytes());
        entries.apply(Action::RetireStaging(direct.staging));
        if upload.is_wanted && written.is_ok() {
            if let Some(opened) = &entries.catalog[upload.entry].opened {
                opened.uploaded();
            }
            entries.apply(Action::ShowToLiveFrames(direct.version));
        }
        upload.end(entries, gpu, direct.version, written.map_or_else(Outcome::Failed, |()| Outcome::Uploaded));
        upload.is_wanted.then_some(upload.entry)
    }
}

impl Upload {
    fn end(&self, entries: &mut Entries, gpu: &mut Gpu, version: VersionId, outcome: Outcome) {
        // Ending another may have made the decisions cancel this one, and that command is still to come.
        let is_wanted = self.is_wanted && entries.inspect().upload_priority(version).is_some();
        let outcome = if is_wanted { outcome } else { Outcome::Cancelled };
        if matches!((&outcome, &self.contents), (Outcome::Uploaded, Contents::Levels { .. } | Contents::Mesh(_))) {
            self.complete(entries, gpu, version);
        }
        entries.handle(Event::Ended(version, outcome));
    }

    /// Does what is left when all the bytes of a version are on their way.
    fn complete(&self, entries: &mut Entries, gpu: &mut Gpu, version: VersionId) {
        entries.note_host_bytes(self.entry);
        entries.note_sampling(self.entry);
        if let Contents::Levels { upload, copy_from: Some(from) } = &self.contents {
            gpu.copy_levels(*from, version, upload.end);
        }
        let facts = match &entries.catalog[self.entry].opened {
            Some(Opened::Texture(source)) => {
                [source.contrasts.get().map(|contrasts| Fact::Contrasts(contrasts[..].into())), None]
            }
            Some(Opened::Mesh(source)) => {
                let mesh = self.mesh(gpu, source, version);
                let facts = [source.contrasts(), source.level(mesh.level.get()).take_facts()];
                gpu.meshes.insert(version, Arc::new(mesh));
                facts
            }
            _ => [None, None],
        };
        for fact in facts.into_iter().flatten() {
            entries.handle(Event::Learned(self.entry, fact));
        }
    }

    fn mesh(&self, gpu: &Gpu, source: &MeshSource, version: VersionId) -> GpuMesh {
        let (places, level) = match &self.contents {
            Contents::Mesh(spans) => (gpu.places(spans), 0),
            Contents::Levels { upload, .. } => (gpu.own_places(version), upload.start),
            _ => unreachable!("a mesh has no tiles"),
        };
        let layout = &source.layout;
        let own = source.level(level);
        GpuMesh {
            places,
            streams: GpuMesh::streams(layout, own.counts),
            index_bytes: u64::from(own.counts.indices.max(1)) * index_bytes(layout),
            layout: layout.clone(),
            counts: own.counts,
            topology: source.topology,
            surface: own.surface.get().copied().unwrap_or_default(),
            level: MipLevel::new(level),
            whole_bytes: source.counts.bytes(layout).into_iter().map(Bytes::new).sum(),
            version: version.number(),
            host: source.host.get().cloned(),
            drawn: None,
        }
    }
}
