//! Starts the jobs that open and fill entries.

use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};

use tracing::Instrument as _;

use super::Receipt;
use super::engine::Engine;
use super::mailbox::Message;
use super::shared::Shared;
use crate::budget::Domain;
use crate::error::{Error, Result};
use crate::gpu::{GpuTexture, Places, TextureSlot, Uploader};
use crate::identity::{EntryId, Key, Owner};
use crate::loader::{Executor, Fetch, Job, LevelData, MeshSupply, Opened, Parent, Request, Task, TextureSupply};
use crate::residency::{Contents, Event, Outcome, Progress, State, VersionId};
use crate::units::{Bytes, Levels, MipLevel};

pub(super) struct Fill {
    pub entry: EntryId,
    pub contents: Contents,
    /// `None` once it is cancelled.
    job: Option<Task>,
}

impl Fill {
    pub fn is_wanted(&self) -> bool {
        self.job.is_some()
    }

    pub fn cancel(&mut self) {
        self.job = None;
    }
}

struct Opening {
    shared: Weak<Shared>,
    entry: EntryId,
}

impl Parent for Opening {
    fn depend(&self, request: Request, required: bool) -> Option<(Owner, EntryId)> {
        let shared = self.shared.upgrade()?;
        let mut engine = shared.engine.lock();
        engine.catalog.get_mut(self.entry)?;
        let child = engine.request(request, Some(self.entry));
        if engine.residency.family(child).contains(&self.entry) {
            let message =
                format!("it and {} would hold each other, so it gets a null handle", engine.catalog[child].request.key);
            engine.catalog[self.entry].warn(&message);
            return None;
        }
        engine.residency.depend(self.entry, child, required);
        Some((shared.owner, child))
    }

    fn ask_for_room(&self, domain: Domain, bytes: Bytes) -> Option<EntryId> {
        let shared = self.shared.upgrade()?;
        let mut engine = shared.engine.lock();
        let key = engine.catalog.get_mut(self.entry)?.request.key.clone();
        let room = engine.open_room(key, domain, bytes, Ok(None));
        engine.residency.depend(self.entry, room, true);
        drop(engine);
        shared.mailbox.bell.ring(super::bell::News::Work);
        Some(room)
    }

    fn poll_room(&self, room: EntryId, waker: &Waker) -> Poll<Result<()>> {
        let gone = || Poll::Ready(Err(Error::invalid("it is no longer wanted")));
        let Some(shared) = self.shared.upgrade() else { return gone() };
        let mut engine = shared.engine.lock();
        match engine.residency.state(room) {
            Some(State::Ready) => Poll::Ready(Ok(())),
            Some(State::Failed(error)) => Poll::Ready(Err(error)),
            Some(State::Loading) => {
                engine.room_waiters.insert(room, waker.clone());
                Poll::Pending
            }
            None => gone(),
        }
    }

    fn warn(&self, message: String) {
        let Some(shared) = self.shared.upgrade() else { return };
        if let Some(record) = shared.engine.lock().catalog.get_mut(self.entry) {
            record.warn(&message);
        }
    }
}

/// What a fill's job works on.
enum Work {
    Texture { supply: Arc<TextureSupply>, upload: Levels, slot: TextureSlot },
    Mesh { supply: Arc<MeshSupply>, places: Places },
}

/// The texture of a version that starts at `top`, with nothing in it yet.
pub(super) fn create_texture(
    device: &wgpu::Device,
    key: &Key,
    supply: &TextureSupply,
    top: u32,
    version: VersionId,
) -> GpuTexture {
    let texture = GpuTexture::new(device, key.as_str(), supply.info, MipLevel::new(top), version.number());
    GpuTexture { host: supply.host.get().cloned(), ..texture }
}

impl Work {
    async fn run(self, key: &Key, version: VersionId, fetch: Fetch<'_>, uploader: &mut Uploader) -> Result<()> {
        match self {
            Self::Texture { supply, upload, slot } => {
                let top = upload.start;
                let data = if upload.is_empty() { None } else { Some(supply.fetch(fetch, upload).await?) };
                (fetch.report)(Progress::Uploading);
                let levels = data.iter().flat_map(LevelData::levels).collect();
                uploader.texture(&slot, |device| create_texture(device, key, &supply, top, version), levels).await?;
                supply.uploaded();
            }
            Self::Mesh { supply, places: [vertices, indices] } => {
                let packed = supply.fetch(fetch).await?;
                let bytes = packed.blob.bytes.split_at(supply.counts.bytes(&fetch.environment.layout)[0] as usize);
                uploader.range(&vertices.0, vertices.1, bytes.0).await?;
                uploader.range(&indices.0, indices.1, bytes.1).await?;
                supply.uploaded();
            }
        }
        Ok(())
    }
}

impl Engine {
    pub(super) fn start_open(&mut self, shared: &Arc<Shared>, entry: EntryId) {
        let record = &mut self.catalog[entry];
        let opener = record.request.opener.take().expect("what the host makes is opened at once");
        let (key, mailbox) = (record.request.key.clone(), shared.mailbox.clone());
        let span = tracing::debug_span!("open", %key);
        let parent = Arc::new(Opening { shared: Arc::downgrade(shared), entry });
        let context = Job { environment: shared.environment.clone(), parent };
        let job = async move { mailbox.post(Message::Opened(entry, Executor::guard(opener.open(context)).await)) };
        record.job = Some(shared.executor.spawn(job.instrument(span)));
    }

    /// Makes the copy of something that stays on the host, and then opens it again.
    pub(super) fn start_host_copy(&mut self, shared: &Shared, entry: EntryId, opened: Opened) {
        let (environment, mailbox) = (shared.environment.clone(), shared.mailbox.clone());
        let job = async move {
            let result = Executor::guard(opened.fetch_floor(Fetch::new(&environment))).await.map(drop);
            mailbox.post(Message::Opened(entry, result.map(|()| opened)));
        };
        self.catalog[entry].job = Some(shared.executor.spawn(job));
    }

    pub(super) fn start_fill(&mut self, shared: &Shared, entry: EntryId, version: VersionId, contents: Contents) {
        let record = &self.catalog[entry];
        let work = match (&contents, &record.opened) {
            (Contents::Texture { upload, .. }, Some(Opened::Texture(supply))) => {
                Work::Texture { supply: supply.clone(), upload: upload.clone(), slot: self.gpu.texture_slot(version) }
            }
            (Contents::Mesh(spans), Some(Opened::Mesh(supply))) => {
                Work::Mesh { supply: supply.clone(), places: self.gpu.places(spans) }
            }
            _ => unreachable!("an entry is filled with what it was opened as"),
        };
        let (key, environment, mut uploader) =
            (record.request.key.clone(), shared.environment.clone(), self.gpu.uploader());
        let span = tracing::debug_span!("fill", %key);
        let ended = move |outcome| Message::Stopped(version, outcome);
        // However the job ends, even unstarted, this tells the next step.
        let receipt: Receipt = shared.mailbox.receipt(ended(Outcome::Cancelled));
        let job = async move {
            let mailbox = receipt.mailbox();
            let report = |progress| mailbox.post(Message::Event(Event::Progressed(version, progress)));
            let fetch = Fetch { report: &report, ..Fetch::new(&environment) };
            let result = Executor::guard(work.run(&key, version, fetch, &mut uploader)).await;
            receipt.redeem(match result {
                Ok(()) => Message::Staged(version, uploader.last_chunk),
                Err(error) => ended(Outcome::Failed(error)),
            });
        };
        self.fills.insert(version, Fill { entry, contents, job: Some(shared.executor.spawn(job.instrument(span))) });
    }
}
