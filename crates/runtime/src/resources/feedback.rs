//! Demand that the host's shaders count.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use resident_core::budget::{Charge, Domain, Stage};
use resident_core::error::{Error, Result};
use resident_core::identity::{Handle, Owner};
use resident_core::units::Bytes;
use resident_core::{Action, BINS, CountsInto, Event, FeedbackId, Ranges, Reading, TILE_ROWS};
use resident_formats::assets::Texture;

use super::bindings::Groups;
use super::engine::Engine;
use super::entries::Entries;
use super::mailbox::Message;
use super::shared::Shared;
use super::{DropGuard, Resources};
use crate::frame::Frame;
use crate::gpu::FeedbackCounters;

const ROW_BYTES: u64 = 4 * BINS as u64;

/// Counters in which fragment shaders say what is really visible. `docs/feedback.md` has a whole pass. Clones share the counters.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, color: &Asset<Texture>, camera: View, encoder: &mut wgpu::CommandEncoder) {
/// let feedback = resources.feedback(4096).expect("fragment shaders can write to storage");
/// let slot = feedback.insert([color]).expect("it has room");
/// let frame = resources.begin_frame(&[camera.feedback(&feedback)]);
/// // Draw with a shader that calls `resident_count` with `slot.index()`, and then:
/// feedback.resolve(&frame, encoder);
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Feedback {
    pub(super) owner: Owner,
    pub(super) id: FeedbackId,
    shared: Weak<Shared>,
    _guard: Arc<DropGuard>,
}

/// The place of a material's textures in a [`Feedback`], which they have until this is dropped. It keeps none of them loaded.
#[derive(Clone)]
#[must_use = "dropping a slot gives its indices up"]
pub struct FeedbackSlot {
    index: u32,
    _guard: Arc<(DropGuard, Feedback)>,
}

pub(super) enum FeedbackNews {
    /// Of a frame, with the bytes that are mapped, unless the work was never submitted.
    Counted(FeedbackId, u64, wgpu::Buffer, Option<u64>),
    Vacated(FeedbackId, Range<u64>),
    Dropped(FeedbackId),
}

struct Buffer {
    rows: Ranges,
    /// No row from this one on has been given out.
    end: u64,
    charge: Charge,
}

impl Buffer {
    fn size(&self) -> Bytes {
        Bytes::new(self.rows.size() * ROW_BYTES)
    }
}

#[derive(Default)]
pub(super) struct FeedbackBuffers(BTreeMap<FeedbackId, Buffer>);

impl Resources {
    /// Counters for `capacity` textures, which take 512 bytes each in the readback domain. A texture needs one for each
    /// slot that it is in.
    ///
    /// # Errors
    /// If the device's fragment shaders cannot write to storage, as with WebGL2. Go on without it then. Or if the readback
    /// limit has no room.
    pub fn feedback(&self, capacity: u32) -> Result<Feedback> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let shared = &self.shared;
        let capacity = capacity.max(1);
        let size = Bytes::new(u64::from(capacity) * ROW_BYTES);
        self.change(|engine| {
            let mut charge = shared.ledger.reserve(Domain::Readback, FeedbackCounters::bytes(size)).ok_or_else(|| {
                let account = shared.ledger.usage().domain(Domain::Readback);
                let free = account.limit - account.total();
                let sufficient = (account.total() + FeedbackCounters::bytes(size)).printable_ceiling();
                let cause = format!(
                    "feedback for {capacity} textures needs {} of readback memory, and {free} is free. Raise that limit to {sufficient}",
                    FeedbackCounters::bytes(size)
                );
                Error::over_budget(cause, sufficient)
            })?;
            let id = FeedbackId(NEXT.fetch_add(1, Ordering::Relaxed));
            let feedback_counters = FeedbackCounters::new(&engine.gpu.device, size)?;
            charge.advance(Stage::Resident);
            engine.feedbacks.0.insert(id, Buffer { rows: Ranges::new(capacity.into()), end: 0, charge });
            engine.publisher.groups.feedback_counters.insert(id, feedback_counters);
            engine.entries.handle(Event::ReadingsInFlight(id, 0));
            let _guard = Arc::new(shared.mailbox.post_on_drop(Message::Feedback(FeedbackNews::Dropped(id))));
            Ok(Feedback { owner: shared.owner, id, shared: Arc::downgrade(shared), _guard })
        })
    }
}

impl Feedback {
    /// The functions that a shader counts with. Put this before its source.
    pub const WGSL: &str = include_str!("feedback.wgsl");

    /// The entry of the counters in a bind group layout.
    pub fn layout_entry(binding: u32) -> wgpu::BindGroupLayoutEntry {
        FeedbackCounters::layout_entry(binding)
    }

    fn reach<R>(&self, call: impl FnOnce(&mut Engine, &Arc<Shared>) -> R) -> Option<R> {
        Shared::reach(&self.shared, call)
    }

    /// The counters, for a bind group of the host's own. A new device has others. `None` once the manager is gone.
    pub fn buffer(&self) -> Option<wgpu::Buffer> {
        self.reach(|engine, _| engine.publisher.groups.feedback_counters[&self.id].counts.clone())
    }

    /// Gives indices in a row to the textures that are drawn together, such as a material's. From the next frame on, the
    /// views with this feedback see them only where a shader counts them.
    ///
    /// # Errors
    /// If there are not so many free.
    pub fn insert(&self, textures: impl IntoIterator<Item = impl Into<Handle<Texture>>>) -> Result<FeedbackSlot> {
        let textures: Vec<_> =
            textures.into_iter().map(|it| it.into().entry_of(self.owner).unwrap_or_default()).collect();
        self.take_rows(textures.len() as u64, |first| Action::SetFeedbackRows(self.id, first, textures))
    }

    /// Gives an index to a [tiled](crate::TextureSettings::tiled) texture, for `resident_count_tiles`. It takes the room of 128
    /// others. From the next frame on, the views with this feedback see only the tiles that a shader counts.
    ///
    /// # Errors
    /// If there are not so many free.
    pub fn insert_tiled(&self, texture: impl Into<Handle<Texture>>) -> Result<FeedbackSlot> {
        let texture = texture.into().entry_of(self.owner).unwrap_or_default();
        self.take_rows(TILE_ROWS.into(), |first| Action::SetFeedbackTiles(self.id, first, texture))
    }

    /// `assign` says what they count, given the first.
    fn take_rows(&self, count: u64, assign: impl FnOnce(u32) -> Action) -> Result<FeedbackSlot> {
        let insert = |engine: &mut Engine, shared: &Arc<Shared>| {
            engine.catch_up(shared);
            let buffer = engine.feedbacks.0.get_mut(&self.id).expect("it is held");
            let capacity = buffer.rows.size();
            let full = || Error::invalid(format!("the feedback is full: it is for {capacity} textures"));
            let rows = if count == 0 { 0..0 } else { buffer.rows.take(count).ok_or_else(full)? };
            let index = if rows.is_empty() { u32::MAX } else { rows.start as u32 };
            if !rows.is_empty() {
                buffer.end = buffer.end.max(rows.end);
                engine.entries.apply(assign(index));
            }
            let guard = shared.mailbox.post_on_drop(Message::Feedback(FeedbackNews::Vacated(self.id, rows)));
            Ok(FeedbackSlot { index, _guard: Arc::new((guard, self.clone())) })
        };
        self.reach(insert).unwrap_or_else(|| Err(super::waiters::manager_is_gone()))
    }

    /// Sends what has been counted for `frame` on its way back, and clears the counters. Call it once for each frame, after
    /// the last pass that counts. A later frame takes the result, and nothing waits for it.
    pub fn resolve(&self, frame: &Frame, encoder: &mut wgpu::CommandEncoder) {
        let id = self.id;
        let number = frame.number;
        self.reach(|engine, shared| {
            if frame.snapshot.contents.owner != self.owner || !engine.entries.inspect().has_device() {
                return;
            }
            let len = engine.feedbacks.0[&id].end.max(1) * ROW_BYTES;
            let feedback_counters = &mut engine.publisher.groups.feedback_counters;
            let feedback_counters = feedback_counters.get_mut(&id).expect("it is held");
            let Some(buffer) = feedback_counters.resolve(encoder, len) else { return };
            engine.entries.handle(Event::ReadingsInFlight(id, feedback_counters.in_flight()));
            let news = {
                let buffer = buffer.clone();
                move |len| Message::Feedback(FeedbackNews::Counted(id, number, buffer.clone(), len))
            };
            let guard = shared.mailbox.post_on_drop(news(None));
            encoder.map_buffer_on_submit(&buffer, wgpu::MapMode::Read, ..len, move |it| {
                guard.redeem(news(it.ok().map(|()| len)))
            });
        });
    }
}

impl FeedbackSlot {
    /// What shaders count the first of its textures under. The others follow in order.
    pub fn index(&self) -> u32 {
        self.index
    }
}

impl CountsInto for Feedback {
    fn id(&self) -> FeedbackId {
        self.id
    }
}

impl FeedbackBuffers {
    pub fn hear(&mut self, entries: &mut Entries, groups: &mut Groups, news: FeedbackNews) {
        match news {
            FeedbackNews::Counted(id, frame, buffer, len) => {
                let Some(feedback_counters) = groups.feedback_counters.get_mut(&id) else { return };
                let counts = feedback_counters.read(&buffer, len);
                entries.handle(Event::ReadingsInFlight(id, feedback_counters.in_flight()));
                if let Some(counts) = counts {
                    entries.handle(Event::Counted(id, Reading { frame, counts }));
                }
            }
            FeedbackNews::Vacated(id, rows) => {
                if let Some(buffer) = self.0.get_mut(&id).filter(|_| !rows.is_empty()) {
                    entries.apply(Action::SetFeedbackRows(id, rows.start as u32, Vec::new()));
                    buffer.rows.free(rows);
                }
            }
            FeedbackNews::Dropped(id) => {
                groups.feedback_counters.remove(&id);
                entries.apply(Action::RemoveFeedback(id));
                entries.residency.retire_foreign(self.0.remove(&id).map(|buffer| buffer.charge));
            }
        }
    }

    /// The counters of each, for a new device.
    pub fn create_on(&self, device: &wgpu::Device) -> Result<BTreeMap<FeedbackId, FeedbackCounters>> {
        self.0.iter().map(|(&id, buffer)| Ok((id, FeedbackCounters::new(device, buffer.size())?))).collect()
    }
}

impl fmt::Debug for Feedback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Feedback").field(&self.id.0).finish()
    }
}

impl fmt::Debug for FeedbackSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FeedbackSlot").field(&self.index).finish()
    }
}
