//! Starts the jobs that open and fill entries.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use tracing::Instrument as _;

use super::Receipt;
use super::engine::Engine;
use super::mailbox::Message;
use super::shared::Shared;
use crate::assets::TextureSettings;
use crate::budget::Domain;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::{BufferSlot, GpuTexture, Places, TextureSlot, Uploader};
use crate::identity::{EntryId, Key, Owner};
use crate::loader::{Executor, Fetch, Job, LevelData, MeshSupply, Opened, Order, Parent, Task, TextureSupply};
use crate::residency::{Contents, Event, Need, Origin, Outcome, Progress, VersionId};
use crate::source::Provenance;
use crate::units::{Bytes, Levels, MipLevel};

pub(super) struct Fill {
    pub entry: EntryId,
    pub contents: Contents,
    /// `None` once it is cancelled, or if the host's thread does the work.
    job: Option<Task>,
    is_wanted: bool,
}

impl Fill {
    pub fn new(entry: EntryId, contents: Contents, job: Option<Task>) -> Self {
        Self { entry, contents, job, is_wanted: true }
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    pub fn cancel(&mut self) {
        self.job = None;
        self.is_wanted = false;
    }
}

/// One try at opening an entry, and what that finds out.
pub(super) struct Opening {
    shared: Weak<Shared>,
    entry: EntryId,
    key: Key,
    pub file_len: AtomicU64,
    pub other_files: Mutex<Vec<Key>>,
    pub uses_device: AtomicBool,
    /// It is a successor, with the content that its entry has.
    pub is_same: AtomicBool,
    pub provenance: OnceLock<Arc<Provenance>>,
}

fn unwanted() -> Error {
    Error::new(ErrorKind::Cancelled, "it is no longer wanted")
}

impl Parent for Opening {
    fn depend(&self, order: Order, need: Need) -> Result<(Owner, EntryId)> {
        let depend = |engine: &mut Engine, shared: &Arc<Shared>| {
            engine.residency.key(self.entry)?;
            engine.execute(shared);
            engine.renew_part(&order, self.entry);
            let child = engine.request(order, Origin::Dependency(self.entry));
            let added = engine.residency.depend(self.entry, child, need);
            Some(added.map(|()| (shared.owner, child)).map_err(|path| {
                let keys: Vec<_> =
                    [self.entry].into_iter().chain(path).map(|id| engine.catalog[id].order.key.as_str()).collect();
                Error::new(ErrorKind::Cycle, format!("its dependencies form a cycle: {}", keys.join(" -> ")))
            }))
        };
        Shared::reach(&self.shared, depend).flatten().unwrap_or_else(|| Err(unwanted()))
    }

    fn older_textures(&self) -> Vec<(EntryId, TextureSettings)> {
        Shared::reach(&self.shared, |engine, _| engine.older_textures(self.entry)).unwrap_or_default()
    }

    fn hold(&self, texture: EntryId) -> bool {
        let hold = |engine: &mut Engine, _: &Arc<Shared>| {
            [self.entry, texture].iter().all(|&id| engine.residency.key(id).is_some())
                && engine.residency.depend(self.entry, texture, Need::Required).is_ok()
        };
        Shared::reach(&self.shared, hold).unwrap_or(false)
    }

    fn reading(&self, file: &Key) {
        if file.path() != self.key.path() {
            let mut files = self.other_files.lock();
            if !files.contains(file) {
                files.push(file.clone());
            }
        }
    }

    fn uses_device(&self) {
        self.uses_device.store(true, Ordering::Relaxed);
    }

    fn measured(&self, file_len: u64) {
        self.file_len.store(file_len, Ordering::Relaxed);
    }

    fn served(&self, provenance: &Arc<Provenance>) {
        self.provenance.get_or_init(|| provenance.clone());
    }

    fn ask_for_room(&self, domain: Domain, bytes: Bytes) -> Result<EntryId> {
        let ask = |engine: &mut Engine, shared: &Arc<Shared>| {
            engine.catalog.get(self.entry)?.opening.as_deref().filter(|&present| std::ptr::eq(present, self))?;
            self.uses_device();
            let key = self.key.clone();
            let room = engine.open_room(key, domain, bytes, Ok(None));
            engine.residency.depend(self.entry, room, Need::Awaited).expect("a new entry holds nothing");
            shared.mailbox.bell.ring(super::bell::News::Work);
            Some(room)
        };
        Shared::reach(&self.shared, ask).flatten().ok_or_else(unwanted)
    }

    fn poll_room(&self, room: EntryId, waker: &Waker) -> Poll<Result<()>> {
        Shared::reach(&self.shared, |engine, _| engine.poll_entry(room, waker)).unwrap_or(Poll::Ready(Err(unwanted())))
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
    Level { supply: Arc<MeshSupply>, level: u32, slot: BufferSlot },
}

/// The texture of a version that starts at `top`, with nothing in it yet.
pub(super) fn create_texture(
    device: &wgpu::Device,
    key: &Key,
    supply: &TextureSupply,
    top: u32,
    version: VersionId,
) -> GpuTexture {
    let top = MipLevel::new(top);
    let texture = GpuTexture::new(device, key.as_str(), *supply.info_from(top), top, version.number());
    GpuTexture { host: supply.host.get().cloned(), info: supply.info, ..texture }
}

async fn upload_mesh(supply: &MeshSupply, fetch: Fetch<'_>, uploader: &mut Uploader, places: Places) -> Result<()> {
    let packed = supply.fetch(fetch).await?;
    let parts: [&[u8]; 2] =
        packed.blob.bytes.split_at(supply.counts.bytes(&fetch.environment.layout)[0] as usize).into();
    (fetch.report)(Progress::Uploading);
    for ((buffer, offset), bytes) in places.into_iter().zip(parts) {
        uploader.range(&buffer, offset, bytes).instrument(tracing::debug_span!("upload")).await?;
    }
    Ok(())
}

impl Work {
    async fn run(self, key: &Key, version: VersionId, fetch: Fetch<'_>, uploader: &mut Uploader) -> Result<()> {
        match self {
            Self::Texture { supply, upload, slot } => {
                let top = upload.start;
                let data = if upload.is_empty() { None } else { Some(supply.fetch(fetch, upload).await?) };
                (fetch.report)(Progress::Uploading);
                let levels = data.iter().flat_map(LevelData::levels).collect();
                let upload =
                    uploader.texture(&slot, |device| create_texture(device, key, &supply, top, version), levels);
                upload.instrument(tracing::debug_span!("upload")).await?;
                supply.uploaded();
            }
            Self::Mesh { supply, places } => {
                upload_mesh(&supply, fetch, uploader, places).await?;
                supply.uploaded();
            }
            Self::Level { supply, level, slot } => {
                let (level, layout) = (supply.level(level), &fetch.environment.layout);
                let places = uploader.buffers(&slot, level.counts.bytes(layout), layout.usages).await?;
                upload_mesh(level, fetch, uploader, places).await?;
            }
        }
        Ok(())
    }
}

impl Engine {
    pub(super) fn start_open(&mut self, shared: &Arc<Shared>, entry: EntryId) {
        let old = self.residency.predecessor(entry);
        let shown = old.filter(|&old| self.publisher.contents.entry(old).is_ok());
        let print = shown.and_then(|old| self.catalog[old].opened.as_ref()?.print());
        let record = &mut self.catalog[entry];
        let probe = (old.is_some() && record.order.stands_alone()).then(|| record.order.key.whole());
        let opener = record.order.opener.take().expect("what the host makes is opened at once");
        (record.order.opener, record.opened) = (Some(opener.again()), None);
        let (mailbox, timers) = (shared.mailbox.clone(), shared.environment.timers.clone());
        let span = tracing::debug_span!("open", key = %record.order.key);
        let (file_len, other_files, uses_device, is_same, provenance) = Default::default();
        let (key, manager) = (record.order.key.clone(), Arc::downgrade(shared));
        let parent =
            Arc::new(Opening { shared: manager, entry, key, file_len, other_files, uses_device, is_same, provenance });
        record.opening = Some(parent.clone());
        let context =
            Job { environment: shared.environment.clone(), parent: parent.clone(), urgency: record.urgency.clone() };
        let job = async move {
            let open = async {
                // A pack looks whether it has been cooked again when it is asked for a revision.
                if let Some(file) = &probe {
                    context.fetch().reads().refresh(file).await?;
                }
                let mut opened = opener.open(context.clone()).await?;
                if let Some(print) = &print {
                    parent.is_same.store(opened.is_same_as(print, context.fetch()).await, Ordering::Relaxed);
                }
                Ok(opened)
            };
            let result = Executor::guard(open).await;
            let result = result.map_err(|error| context.environment.reader.seen.judge_content(&parent.key, error));
            mailbox.stamp(&timers);
            mailbox.post(Message::Opened(entry, result, Some(parent)));
        };
        record.job = Some(shared.executor.spawn(record.urgency.clone(), job.instrument(span)));
    }

    /// Makes the copy of something that stays on the host, and then opens it again.
    pub(super) fn start_host_copy(&mut self, shared: &Shared, entry: EntryId, opened: Opened) {
        let (record, environment, mailbox) =
            (&mut self.catalog[entry], shared.environment.clone(), shared.mailbox.clone());
        let (urgency, opening) = (record.urgency.clone(), record.opening.clone());
        let key = record.order.key.clone();
        let job = async move {
            let result = Executor::guard(opened.fetch_floor(Fetch::new(&environment, &urgency))).await.map(drop);
            let result = result.map_err(|error| environment.reader.seen.judge_content(&key, error));
            mailbox.post(Message::Opened(entry, result.map(|()| opened), opening));
        };
        record.job = Some(shared.executor.spawn(record.urgency.clone(), job));
    }

    pub(super) fn start_fill(&mut self, shared: &Shared, entry: EntryId, version: VersionId, contents: Contents) {
        let record = &self.catalog[entry];
        let work = match (&contents, &record.opened) {
            (Contents::Levels { upload, .. }, Some(Opened::Texture(supply))) => {
                Work::Texture { supply: supply.clone(), upload: upload.clone(), slot: self.gpu.texture_slot(version) }
            }
            (Contents::Mesh(spans), Some(Opened::Mesh(supply))) => {
                Work::Mesh { supply: supply.clone(), places: self.gpu.places(spans) }
            }
            (Contents::Levels { upload, .. }, Some(Opened::Mesh(supply))) => {
                Work::Level { supply: supply.clone(), level: upload.start, slot: self.gpu.buffer_slot(version) }
            }
            _ => unreachable!("an entry is filled with what it was opened as"),
        };
        let (key, environment, urgency) =
            (record.order.key.clone(), shared.environment.clone(), record.urgency.clone());
        let mut uploader = self.gpu.uploader(urgency.clone());
        let span = tracing::debug_span!("fill", %key);
        let ended = move |outcome| Message::Stopped(version, outcome);
        // However the job ends, even unstarted, this tells the next step.
        let receipt: Receipt = shared.mailbox.receipt(ended(Outcome::Cancelled));
        let job = async move {
            let mailbox = receipt.mailbox();
            let report = |progress| {
                mailbox.stamp(&environment.timers);
                mailbox.post(Message::Event(Event::Progressed(version, progress)));
            };
            let fetch = Fetch { report: &report, ..Fetch::new(&environment, &urgency) };
            let result = Executor::guard(work.run(&key, version, fetch, &mut uploader)).await;
            receipt.redeem(match result {
                Ok(()) => Message::Staged(version, uploader.last_chunk),
                Err(error) => ended(Outcome::Failed(environment.reader.seen.judge_content(&key, error))),
            });
        };
        let job = Some(shared.executor.spawn(record.urgency.clone(), job.instrument(span)));
        self.fills.insert(version, Fill::new(entry, contents, job));
    }
}
