//! The staging belt: a capped set of mapped chunks that workers fill and the render thread only hands over.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard, RwLock};
use resident_core::budget::{Charge, Domain, Ledger, Stage};
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::priority::{Turnstile, Urgency};
use resident_core::units::Bytes;
use resident_formats::slices;

use super::Disposal;
use super::upload::StagedCopy;

/// The usual size. A larger level gets a larger chunk if it can: wgpu zeroes a level that is first written in part.
const CHUNK_SIZE: Bytes = Bytes::mib(4);
/// An empty belt grows in multiples of this, by half each time. A new chunk is zeroed, which for a whole one takes milliseconds.
const FIRST_CHUNK_SIZE: u64 = 256 << 10;
/// The strictest alignment that a back end wants for the source of a texture copy.
pub(super) const ALIGNMENT: u64 = 512;
/// A chunk that has not been needed for this long is freed.
const IDLE_TIME: Duration = Duration::from_secs(2);

pub(crate) type Nudge = Box<dyn Fn() + Send + Sync>;

/// Chunks are recorded in the order of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChunkId(u64);

struct Chunk {
    buffer: wgpu::Buffer,
    copies: Vec<StagedCopy>,
    charge: Charge,
    /// The belt's, which counts this chunk.
    own_bytes: Arc<AtomicU64>,
}

impl Chunk {
    /// For an idle one, of which nothing else has the buffer.
    fn free(self) {
        // A browser frees what is only dropped at its next garbage collection. Elsewhere this would only take wgpu's lock for writing.
        if cfg!(target_family = "wasm") {
            self.buffer.destroy();
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.own_bytes.fetch_sub(self.buffer.size(), Ordering::Relaxed);
    }
}

struct Filling {
    id: ChunkId,
    chunk: Chunk,
    used: u64,
    writers: usize,
    /// It takes no more, so that its writers will finish.
    sealed: bool,
}

/// Unmapped chunks, and the commands that copy out of them.
pub(super) struct Load {
    pub commands: wgpu::CommandBuffer,
    pub chunks: Vec<wgpu::Buffer>,
    pub payload: Bytes,
    last: ChunkId,
}

#[derive(Default)]
enum Next {
    #[default]
    Unrecorded,
    Recording,
    Recorded(Load),
}

#[derive(Default)]
struct State {
    /// Mapped and empty, with the time since when. A claim moves one on.
    idle: Vec<(Chunk, Duration)>,
    /// Mapped, and being written or waiting to be recorded, which moves them on in order.
    filling: VecDeque<Filling>,
    /// What the next step will submit, if a worker has recorded it ahead.
    next: Next,
    /// Recorded. Their mapping, after the GPU is done, moves them back to `idle`.
    away: Vec<Chunk>,
    /// How many jobs are freeing chunks.
    trimming: usize,
    is_closed: bool,
    last_opened: ChunkId,
    last_taken: ChunkId,
    /// The job at the turnstile.
    waiting: Option<Waker>,
}

impl State {
    fn is_busy(&self) -> bool {
        !self.filling.is_empty() || !self.away.is_empty() || matches!(self.next, Next::Recording) || self.trimming > 0
    }
}

fn wake_waiting(mut state: MutexGuard<'_, State>) {
    let waiting = state.waiting.take();
    drop(state);
    if let Some(waker) = waiting {
        waker.wake();
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Cancelled, "its device is gone")
}

pub(super) struct Belt {
    device: wgpu::Device,
    ledger: Ledger,
    disposal: Arc<Disposal>,
    allowance: AtomicU64,
    /// The size of all chunks.
    own_bytes: Arc<AtomicU64>,
    /// Called when a job can get no further without a step.
    wake_host: Nudge,
    /// Jobs queue here for each band, so that a large level and a small one take turns.
    turnstile: Turnstile,
    state: Mutex<State>,
    /// Read for as long as mapped memory is touched, and never while `state` is waited for.
    is_open: RwLock<bool>,
}

/// Room in a chunk. The chunk is not unmapped while this lives, so it must be held only for the copy.
pub(super) struct Claim<'a> {
    belt: &'a Belt,
    pub chunk: ChunkId,
    buffer: wgpu::Buffer,
    pub offset: u64,
    pub rows: u32,
    len: u64,
}

impl Belt {
    pub fn new(
        device: wgpu::Device,
        ledger: Ledger,
        disposal: Arc<Disposal>,
        allowance: Bytes,
        wake_host: Nudge,
    ) -> Self {
        Self {
            device,
            ledger,
            disposal,
            allowance: allowance.get().into(),
            own_bytes: Arc::default(),
            wake_host,
            turnstile: Default::default(),
            state: Default::default(),
            is_open: RwLock::new(true),
        }
    }

    fn allowance(&self) -> u64 {
        self.allowance.load(Ordering::Relaxed)
    }

    pub fn set_allowance(&self, bytes: Bytes) {
        self.allowance.store(bytes.get(), Ordering::Relaxed);
    }

    fn while_open<R>(&self, touch: impl FnOnce() -> R) -> Result<R> {
        let is_open = self.is_open.read();
        is_open.then(touch).ok_or_else(closed)
    }

    /// For a long call that reads under wgpu's lock.
    fn in_turn<R>(&self, call: impl FnOnce() -> R) -> Result<R> {
        let _turn = self.disposal.turn();
        self.while_open(call)
    }

    /// Waits for the copies that are under way, and frees every chunk. No memory is mapped afterwards.
    pub fn close(&self) {
        *self.is_open.write() = false;
        let old = std::mem::replace(&mut *self.state.lock(), State { is_closed: true, ..State::default() });
        if let Some(waker) = old.waiting {
            waker.wake();
        }
    }

    /// The staging limit, less what the host has charged there.
    fn room(&self) -> Bytes {
        let account = self.ledger.usage().domain(Domain::Staging);
        account.limit - (account.total() - Bytes::new(self.own_bytes.load(Ordering::Relaxed)))
    }

    /// At least two chunks fit in the limit, so that one can be filled while the GPU reads another.
    fn chunk_size(&self, wanted: u64) -> u64 {
        let most = self.allowance().min(self.room().get() / 2);
        let small = wanted.max(self.own_bytes.load(Ordering::Relaxed) / 2).next_multiple_of(FIRST_CHUNK_SIZE);
        let size = match wanted {
            _ if small < CHUNK_SIZE.get() => small,
            _ if wanted <= most => wanted.next_power_of_two().max(CHUNK_SIZE.get()),
            _ => CHUNK_SIZE.get(),
        };
        // A browser takes a millisecond to make a buffer of that size.
        let size = size.min(most).min(if slices::are_cut() { 1 << 20 } else { u64::MAX });
        size - size % ALIGNMENT
    }

    /// Whether this much may be claimed as one row.
    pub fn takes_at_once(&self, len: u64) -> bool {
        len <= self.chunk_size(len)
    }

    /// Waits for room for `rows` of `pitch` bytes, or for as many of them as a chunk holds.
    pub async fn claim(&self, pitch: u64, rows: u32, urgency: &Urgency) -> Result<Claim<'_>> {
        slices::pause().await;
        let rows = if slices::are_cut() { rows.min((2 * slices::PIECE as u64).div_ceil(pitch) as u32) } else { rows };
        let whole = pitch * u64::from(rows);
        if self.turnstile.is_free()
            && self.takes_at_once(whole)
            && let Some(claim) = self.claim_in(&mut self.state.lock(), rows, whole)
        {
            return Ok(claim);
        }
        let _turn = self.turnstile.enter(urgency).await;
        loop {
            let charge = poll_fn(|context| {
                // The limit may have fallen during the wait.
                let size = self.chunk_size(whole).max(pitch.next_multiple_of(ALIGNMENT));
                let rows = u64::from(rows).min(size / pitch) as u32;
                let len = pitch * u64::from(rows);
                let mut state = self.state.lock();
                if state.is_closed {
                    return Poll::Ready(Err(closed()));
                }
                if let Some(claim) = self.claim_in(&mut state, rows, len) {
                    return Poll::Ready(Ok(Err(claim)));
                }
                // The idle chunks are too small, and make way if they must.
                let reserve = || self.ledger.reserve(Domain::Staging, Bytes::new(size));
                let mut charge = reserve();
                while charge.is_none()
                    && let Some((chunk, _)) = state.idle.pop()
                {
                    MutexGuard::unlocked(&mut state, || chunk.free());
                    charge = reserve();
                }
                if let Some(charge) = charge {
                    return Poll::Ready(Ok(Ok((charge, size, rows, len))));
                }
                if !state.is_busy() {
                    let size = Bytes::new(size);
                    let room = self.room();
                    let cause = format!("one row of it needs {size} of staging memory, and there is {room}");
                    return Poll::Ready(Err(Error::over_budget(cause, size)));
                }
                state.waiting = Some(context.waker().clone());
                self.record_ahead(&mut state);
                drop(state);
                (self.wake_host)();
                Poll::Pending
            });
            let (mut charge, size, rows, len) = match charge.await? {
                Ok(granted) => granted,
                Err(claim) => return Ok(claim),
            };
            let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
            let descriptor =
                wgpu::BufferDescriptor { label: Some("resident staging"), size, usage, mapped_at_creation: true };
            let (buffer, verdict) =
                self.in_turn(|| super::allocate(&self.device, || self.device.create_buffer(&descriptor)))?;
            verdict.await?;
            charge.advance(Stage::Resident);
            let mut state = self.state.lock();
            if state.is_closed {
                return Err(closed());
            }
            self.own_bytes.fetch_add(size, Ordering::Relaxed);
            state.idle.push((
                Chunk { buffer, copies: Vec::new(), charge, own_bytes: self.own_bytes.clone() },
                Duration::ZERO,
            ));
            if let Some(claim) = self.claim_in(&mut state, rows, len) {
                return Ok(claim);
            }
        }
    }

    fn claim_in(&self, state: &mut State, rows: u32, len: u64) -> Option<Claim<'_>> {
        let has_room = |it: &Filling| !it.sealed && it.used + len <= it.chunk.buffer.size().min(self.allowance());
        let at = state.filling.iter().position(has_room).or_else(|| {
            let sizes = state.idle.iter().map(|(chunk, _)| chunk.buffer.size()).enumerate().rev();
            let (chunk, _) = state.idle.remove(sizes.filter(|&(_, size)| size >= len).min_by_key(|&(_, size)| size)?.0);
            state.last_opened.0 += 1;
            state.filling.push_back(Filling { id: state.last_opened, chunk, used: 0, writers: 0, sealed: false });
            Some(state.filling.len() - 1)
        })?;
        let filling = &mut state.filling[at];
        let offset = filling.used;
        filling.used = (offset + len).next_multiple_of(ALIGNMENT);
        filling.writers += 1;
        Some(Claim { belt: self, chunk: filling.id, buffer: filling.chunk.buffer.clone(), offset, rows, len })
    }

    /// Records the oldest chunks, with the lock released: as many as the allowance covers, and always one, unless it
    /// is still being written.
    fn record_next(&self, state: &mut MutexGuard<'_, State>) {
        if !matches!(state.next, Next::Unrecorded) {
            return;
        }
        let mut chunks = Vec::new();
        let mut taken = 0;
        let mut last = state.last_taken;
        while let Some(oldest) = state.filling.front_mut().filter(|f| taken == 0 || taken + f.used <= self.allowance())
        {
            oldest.sealed = true;
            if oldest.writers > 0 {
                break;
            }
            let Filling { id, chunk, used, .. } = state.filling.pop_front().expect("there is an oldest");
            chunks.push(chunk);
            taken += used;
            last = id;
        }
        if chunks.is_empty() {
            return;
        }
        state.next = Next::Recording;
        let record = || {
            let mut encoder =
                self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("resident uploads") });
            StagedCopy::prepare(chunks.iter().flat_map(|chunk| &chunk.copies), &mut encoder);
            let mut payload = Bytes::ZERO;
            // Only a lost device fails that, and the host hears of the loss by other means.
            drop(super::allocate(&self.device, || chunks.iter().for_each(|chunk| chunk.buffer.unmap())));
            for chunk in &mut chunks {
                chunk.charge.advance(Stage::Retiring);
                for copy in chunk.copies.drain(..) {
                    copy.record(&chunk.buffer, &mut encoder);
                    payload += copy.payload;
                }
            }
            Load {
                commands: encoder.finish(),
                chunks: chunks.iter().map(|it| it.buffer.clone()).collect(),
                payload,
                last,
            }
        };
        if let Ok(load) = MutexGuard::unlocked(state, || self.in_turn(record))
            && !state.is_closed
        {
            state.away.append(&mut chunks);
            state.next = Next::Recorded(load);
        }
    }

    /// Whether the next load can grow no more: a whole allowance is staged, or the belt is full.
    fn can_record_ahead(&self, state: &State) -> bool {
        let staged: u64 = state.filling.iter().map(|filling| filling.used).sum();
        let finished = state.filling.iter().take_while(|filling| filling.writers == 0);
        let finished: u64 = finished.map(|filling| filling.used).sum();
        finished >= self.allowance() || (state.waiting.is_some() && finished == staged && staged > 0)
    }

    /// Spares the render thread the recording, where that delays nothing.
    fn record_ahead(&self, state: &mut MutexGuard<'_, State>) {
        if self.can_record_ahead(state) {
            self.record_next(state);
        }
    }

    /// A job for a worker, if there is a backlog.
    pub fn backlog_job(self: &Arc<Self>) -> Option<impl FnOnce() + use<>> {
        let belt = Some(self.clone()).filter(|_| self.can_record_ahead(&self.state.lock()))?;
        Some(move || belt.record_ahead(&mut belt.state.lock()))
    }

    /// This step's copies, and the last chunk that has been taken so far. If it `can_wait`, it takes only a full load.
    pub fn take(&self, can_wait: bool) -> (Option<Load>, ChunkId) {
        let mut state = self.state.lock();
        if !can_wait || state.waiting.is_some() {
            self.record_next(&mut state);
        }
        match std::mem::take(&mut state.next) {
            Next::Recorded(load) => {
                state.last_taken = load.last;
                (Some(load), state.last_taken)
            }
            not_ready => {
                state.next = not_ready;
                (None, state.last_taken)
            }
        }
    }

    /// Nothing that has been staged so far is in a later chunk than this.
    pub fn newest(&self) -> ChunkId {
        self.state.lock().last_opened
    }

    pub fn give_back(&self, buffer: wgpu::Buffer, is_mapped: bool, now: Duration) {
        let mut state = self.state.lock();
        let at = state.away.iter().position(|chunk| chunk.buffer == buffer);
        // Whoever frees the chunk must have the last of its buffer.
        drop(buffer);
        if let Some(mut chunk) = at.map(|at| state.away.remove(at)).filter(|_| is_mapped) {
            chunk.charge.advance(Stage::Resident);
            state.idle.push((chunk, now));
        }
        wake_waiting(state);
    }

    /// A job that frees the idle chunks which have long been so, or are above a lowered limit.
    pub fn trim_job(self: &Arc<Self>, now: Duration) -> Option<impl FnOnce() + use<>> {
        let mut state = self.state.lock();
        if state.idle.is_empty() {
            return None;
        }
        let account = self.ledger.usage().domain(Domain::Staging);
        let mut excess = if state.trimming == 0 { account.total() - account.limit } else { Bytes::ZERO };
        let is_spare = |(chunk, since): &mut (Chunk, Duration)| {
            let is_spare = now.saturating_sub(*since) >= IDLE_TIME || excess > Bytes::ZERO;
            excess -= if is_spare { chunk.charge.bytes() } else { Bytes::ZERO };
            is_spare
        };
        let spare: Vec<_> = state.idle.extract_if(.., is_spare).collect();
        if spare.is_empty() {
            return None;
        }
        state.trimming += 1;
        let belt = self.clone();
        Some(move || {
            for (chunk, _) in spare {
                chunk.free();
            }
            let mut state = belt.state.lock();
            // Closing has reset the count.
            state.trimming = state.trimming.saturating_sub(1);
            wake_waiting(state);
        })
    }

    pub fn has_chunks_away(&self) -> bool {
        !self.state.lock().away.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.state.lock().waiting.is_some()
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn is_busy(&self) -> bool {
        self.state.lock().is_busy()
    }
}

impl Claim<'_> {
    /// Writes the room, which cannot be read, and queues `copies` out of it.
    pub fn write(
        self,
        copies: impl IntoIterator<Item = StagedCopy>,
        write: impl FnOnce(&mut wgpu::BufferViewMut),
    ) -> Result<ChunkId> {
        let view = || self.buffer.get_mapped_range_mut(self.offset..self.offset + self.len);
        let written = self.belt.while_open(|| view().map(|mut view| write(&mut view)))?;
        written.map_err(|error| Error::new(ErrorKind::Gpu, format!("staging failed: {error}")))?;
        self.with_filling(|filling| filling.chunk.copies.extend(copies));
        let belt = self.belt;
        let chunk = self.chunk;
        drop(self);
        belt.record_ahead(&mut belt.state.lock());
        Ok(chunk)
    }

    fn with_filling(&self, change: impl FnOnce(&mut Filling)) {
        // A chunk waits for its writers, unless the belt is closed.
        if let Some(filling) = self.belt.state.lock().filling.iter_mut().find(|filling| filling.id == self.chunk) {
            change(filling);
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.with_filling(|filling| filling.writers -= 1);
    }
}
