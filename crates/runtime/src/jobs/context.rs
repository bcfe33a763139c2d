//! What a loader is given.

use std::fmt;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use resident_core::Need;
use resident_core::budget::{Blob, Charge, Domain, Limits};
use resident_core::error::{Error, Result};
use resident_core::identity::{EntryId, Handle, Key, Owner};
#[cfg(feature = "cache")]
use resident_core::platform::BoxFuture;
use resident_core::platform::MaybeSync;
use resident_core::priority::Urgency;
use resident_core::units::Bytes;
use resident_formats::assets::{TextureSettings, VertexLayout};
use resident_formats::text;
use resident_io::source::{Chunk, Provenance};
use twox_hash::XxHash3_64;

use super::reservation::MemoryReservation;
use super::{AssetType, Dependency, Environment, Fetch, File, LoadRequest, file};
use crate::host_memory::Grant;

/// The first read of a file. It holds most headers, and in KTX2, where small levels come first, the tail as well.
pub const HEAD_BYTES: u64 = 32 << 10;

/// The manager, as the job that loads an entry sees it.
pub(crate) trait Parent: MaybeSync {
    /// Makes the entry hold another. Fails if the entry is gone, or would come to hold itself.
    fn depend(&self, request: LoadRequest, need: Need) -> Result<(Owner, EntryId)>;
    /// The textures of the entry's key that were asked for before it and have the file's present content, oldest first.
    fn older_textures(&self) -> Vec<(EntryId, TextureSettings)>;
    /// Makes the entry require one of those, if it is still there.
    fn hold(&self, texture: EntryId) -> bool;
    /// Says that the entry is made from this file, if that can be read.
    fn reading(&self, file: &Key);
    /// Says that the entry holds objects of the device.
    fn uses_device(&self);
    /// Says how long the entry's own file is.
    fn measured(&self, file_len: u64);
    /// Counts bytes that have come from the source.
    fn has_read(&self, bytes: u64);
    /// Says that the entry is a streamed image, which has only to be decoded.
    fn decodes(&self);
    /// Whether no holder needed every level when the load began.
    fn is_streamed(&self) -> bool;
    /// Runs a job beside the entry's own on each of the other workers, until the tasks are dropped.
    #[cfg(feature = "cache")]
    fn spawn_helpers(&self, job: &dyn Fn() -> BoxFuture<'static, ()>) -> Vec<super::Task>;
    /// Runs a job when nothing else is loading. It outlives the entry.
    #[cfg(feature = "cache")]
    fn defer(&self, job: BoxFuture<'static, ()>);
    /// Says where a file that the entry is made from came from. The first counts.
    fn served(&self, provenance: &Arc<Provenance>);
    /// Makes the entry hold GPU memory.
    fn ask_for_room(&self, domain: Domain, bytes: Bytes) -> Result<EntryId>;
    fn poll_room(&self, room: EntryId, waker: &Waker) -> Poll<Result<()>>;
    fn warn(&self, message: String);
}

#[derive(Clone)]
pub(crate) struct Job {
    pub environment: Arc<Environment>,
    pub parent: Arc<dyn Parent>,
    pub urgency: Urgency,
}

impl Job {
    pub fn fetch(&self) -> Fetch<'_> {
        Fetch { parent: Some(&*self.parent), ..Fetch::new(&self.environment, &self.urgency) }
    }
}

/// A [`Loader`](crate::Loader)'s way to its file, to memory, to other assets and to the device.
pub struct LoadContext {
    key: Key,
    file: File,
    /// The file is already the part that the key's label names.
    is_located: bool,
    job: Job,
    /// Of a mesh that has its own.
    pub(super) layout: Option<Arc<VertexLayout>>,
    reservation: async_lock::Mutex<MemoryReservation>,
    /// The last one that was read, and its chunk without the bytes.
    head: Mutex<Option<(File, Arc<Blob>, Chunk)>>,
    /// Of all that has been read, in whatever order.
    digest: AtomicU64,
    /// Why a required dependency could not be asked for. It fails the load.
    pub(super) cycle: OnceLock<Error>,
}

impl LoadContext {
    pub(crate) fn new(key: Key, file: Option<File>, job: Job) -> Self {
        let is_located = file.is_some();
        let file = file.unwrap_or_else(|| File::new(&key));
        Self {
            key,
            file,
            is_located,
            job,
            layout: None,
            reservation: Default::default(),
            head: Default::default(),
            digest: Default::default(),
            cycle: Default::default(),
        }
    }

    /// The asset's key. [`Key::sibling`] gives those of the files that it names.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The asset's file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The part of that file which is asked for, unless it is the whole.
    pub fn label(&self) -> Option<&str> {
        self.key.label().filter(|_| !self.is_located)
    }

    /// The first 32 KiB of a file, and its length.
    ///
    /// # Errors
    /// Here and in the other reads: if the file cannot be read, is too short, or has changed since its first read.
    pub async fn head(&self, file: &File) -> Result<Chunk> {
        if let Some((_, blob, chunk)) = self.head.lock().as_ref().filter(|(known, ..)| known.is_same(file)) {
            self.digest(chunk.file_len, &blob.bytes);
            return Ok(Chunk { bytes: blob.bytes.clone(), ..chunk.clone() });
        }
        self.note_file(file);
        let memory = &self.environment().memory;
        let bytes = Bytes::new(HEAD_BYTES);
        let is_first = self.reservation.lock().await.is_empty();
        let charge = if is_first {
            memory.admit_small(bytes, &self.job.urgency).await?
        } else {
            memory.charge(Domain::Encoded, bytes)?
        };
        let mut chunk = self.heed(file.first(self.job.fetch().reads(), HEAD_BYTES).await?);
        if file.is_same(&self.file) {
            self.job.parent.measured(chunk.file_len);
        }
        let bytes = std::mem::take(&mut chunk.bytes);
        self.digest(chunk.file_len, &bytes);
        *self.head.lock() = Some((file.clone(), Blob::new(bytes.clone(), charge), chunk.clone()));
        Ok(Chunk { bytes, ..chunk })
    }

    /// The whole of the asset's file. Like all that is read, it is charged until the load ends.
    pub async fn read(&self) -> Result<Vec<u8>> {
        self.read_range(&self.file, 0..self.head(&self.file).await?.file_len).await
    }

    /// The whole file as text: UTF-8, or UTF-16 with a byte-order mark.
    pub async fn read_text(&self) -> Result<String> {
        let bytes = self.read().await?;
        self.reserve(Domain::Scratch, Bytes::new(text::scratch_bytes(&bytes))).await?;
        text::decode(bytes)
    }

    /// Some bytes of any file.
    pub async fn read_range(&self, file: &File, range: Range<u64>) -> Result<Vec<u8>> {
        self.reserve(Domain::Encoded, Bytes::new(range.end.saturating_sub(range.start))).await?;
        let known = self
            .head_of(file)
            .and_then(|head| Some(head.bytes.get(range.start as usize..usize::try_from(range.end).ok()?)?.to_vec()));
        self.note_file(file);
        let bytes = match known {
            Some(bytes) => bytes,
            None => self.heed(file.read(self.job.fetch().reads(), range.clone()).await?).bytes,
        };
        self.digest(range.start, &bytes);
        Ok(bytes)
    }

    /// Several ranges at once, with one read for those that are close together.
    pub async fn read_ranges(&self, file: &File, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
        let reads = file::merged(ranges.iter().map(|range| range.start.min(range.end)..range.end));
        let bytes =
            try_join_all(reads.iter().map(|range| self.read_range(file, range.clone())).collect::<Vec<_>>()).await?;
        self.reserve(Domain::Encoded, ranges.iter().map(|it| Bytes::new(it.end.saturating_sub(it.start))).sum())
            .await?;
        let places = ranges.iter().map(|range| file::find(&reads, &(range.start.min(range.end)..range.end)));
        Ok(places.map(|(read, range)| bytes[read][range].to_vec()).collect())
    }

    pub(super) fn note_file(&self, file: &File) {
        if let Some(key) = file.key() {
            self.job.parent.reading(key);
        }
    }

    fn digest(&self, place: u64, bytes: &[u8]) {
        self.digest.fetch_add(XxHash3_64::oneshot_with_seed(place, bytes), Ordering::Relaxed);
    }

    /// Two loads that have read the same bytes have the same.
    pub(super) fn digest_so_far(&self) -> u64 {
        self.digest.load(Ordering::Relaxed)
    }

    fn heed(&self, mut chunk: Chunk) -> Chunk {
        let notice = chunk.notice.take().filter(|it| self.job.environment.reader.notices.lock().insert(it.clone()));
        for warning in chunk.warning.take().into_iter().chain(notice) {
            self.warn(warning);
        }
        for provenance in chunk.provenance.iter() {
            self.job.parent.served(provenance);
        }
        chunk
    }

    /// Declares memory before it is taken.
    ///
    /// `Scratch` and `Encoded` memory is charged until the load ends, and any other for as long as the asset lives. For
    /// `Textures` and `Geometry`, streamed detail gives way first.
    ///
    /// # Errors
    /// If it cannot fit. Return that error: if other loads were in the way, this one is started again after them.
    pub async fn reserve(&self, domain: Domain, bytes: Bytes) -> Result<()> {
        if !domain.on_device() {
            return self.reservation.lock().await.reserve(self.job.fetch(), domain, bytes).await;
        }
        self.stand_aside().await;
        let room = self.job.parent.ask_for_room(domain, bytes)?;
        poll_fn(|context| self.job.parent.poll_room(room, context.waker())).await
    }

    /// Call before waiting for other jobs, which must then not wait for this one's memory.
    pub(crate) async fn stand_aside(&self) {
        self.reservation.lock().await.stand_aside();
    }

    /// Makes a file of bytes that were decoded here, for dependencies to read. They are charged while it lives.
    ///
    /// # Errors
    /// If they do not fit in [`Domain::Decoded`].
    pub fn file_in_memory(&self, bytes: Vec<u8>) -> Result<File> {
        let charge = self.environment().memory.charge(Domain::Decoded, Bytes::of(&bytes))?;
        Ok(File::memory(Blob::new(bytes, charge)))
    }

    /// Asks for an asset that this one holds, whole or streamed as this one is, and with its priority.
    ///
    /// Assets cannot hold each other. The handle that would close a cycle is null, and the path of the cycle is a
    /// warning, or for a required dependency this asset's error.
    pub fn depend<A: AssetType>(&self, dependency: impl Into<Dependency<A>>) -> Handle<A> {
        let dependency = dependency.into();
        let need = dependency.need;
        let request = LoadRequest::new(dependency);
        let fallback = request.fallback;
        match self.job.parent.depend(request, need) {
            Ok((owner, id)) => return Handle::new(owner, id, fallback),
            Err(error) if need == Need::Required => drop(self.cycle.set(error)),
            Err(error) => self.warn(format!("a handle is null: {error}")),
        }
        Handle::null()
    }

    /// Creates GPU objects. What wgpu objects to becomes the error, and never reaches the host's handler. The asset
    /// is loaded again for a new device.
    pub async fn create<T>(&self, create: impl FnOnce(&wgpu::Device, &wgpu::Queue) -> T) -> Result<T> {
        self.job.parent.uses_device();
        let gpu = self.environment().capabilities().gpu.clone();
        let (device, queue) = &gpu.ok_or_else(|| Error::unsupported("there is no device"))?;
        let (created, verdict) = crate::gpu::allocate(device, || create(device, queue));
        verdict.await.map(|()| created)
    }

    /// Adds to the asset's [warnings](crate::Resources::warnings).
    pub fn warn(&self, message: impl Into<String>) {
        self.job.parent.warn(message.into());
    }

    /// For a decoder, which runs after its loader has ended.
    #[cfg(feature = "_image")]
    pub(crate) fn warner(&self) -> impl Fn(&str) + MaybeSync + use<> {
        let parent = self.job.parent.clone();
        move |message| parent.warn(message.into())
    }

    /// What the device was opened with.
    pub fn features(&self) -> wgpu::Features {
        self.environment().capabilities().features
    }

    /// What a file may ask for.
    pub fn limits(&self) -> &Limits {
        &self.environment().limits
    }

    /// The layout that the mesh is converted to, or for another asset the manager's.
    pub fn vertex_layout(&self) -> &VertexLayout {
        self.layout.as_ref().unwrap_or(&self.environment().layout)
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.job.environment
    }

    pub(crate) fn job(&self) -> Job {
        self.job.clone()
    }

    pub(super) fn head_of(&self, file: &File) -> Option<Arc<Blob>> {
        self.head.lock().as_ref().filter(|(known, ..)| known.is_same(file)).map(|(_, blob, _)| blob.clone())
    }

    /// Stands for the content of a file whose head has just been read, in later runs too, if its source can vouch for that.
    pub(crate) fn stamp_of(&self, file: &File) -> Option<String> {
        let head = self.head.lock();
        let (_, blob, chunk) = head.as_ref().filter(|(known, ..)| known.is_same(file))?;
        let layer = chunk.provenance().map(|it| &it.layer);
        Some(format!("{layer:?} {file:?} {} {} {}", chunk.file_len, chunk.stamp?, XxHash3_64::oneshot(&blob.bytes)))
    }

    /// Fails with `error`, unless that came of a lack of memory which waiting may end.
    pub(crate) async fn start_again(&mut self, error: Error) -> Result<()> {
        *self.digest.get_mut() = 0;
        self.reservation.get_mut().start_again(self.job.fetch(), error).await
    }

    /// The charges that stay with the asset.
    pub(super) fn kept(&self) -> Vec<Charge> {
        self.reservation.try_lock().map(|mut reservation| reservation.kept()).unwrap_or_default()
    }

    pub(super) fn take_grant(&mut self) -> Option<Grant> {
        self.reservation.get_mut().take_grant()
    }
}

impl fmt::Debug for LoadContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoadContext").field(&self.key).finish()
    }
}
