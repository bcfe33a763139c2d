//! Demand that the host's shaders count.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use range_alloc::RangeAllocator;

use super::engine::Engine;
use super::mailbox::Message;
use super::shared::Shared;
use super::{Receipt, Resources};
use crate::assets::Texture;
use crate::budget::{Charge, Domain, Stage};
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::gpu::Tally;
use crate::identity::{Handle, Owner};
use crate::residency::{BINS, MeterId, Reading, View};
use crate::units::Bytes;

const ROW_BYTES: u64 = 4 * BINS as u64;

/// Counters in which fragment shaders say what is really visible. `docs/feedback.md` has a whole pass. Clones are the same.
#[derive(Clone)]
#[must_use]
pub struct Feedback {
    pub(super) owner: Owner,
    pub(super) id: MeterId,
    shared: Weak<Shared>,
    _receipt: Arc<Receipt>,
}

/// The place of a material's textures in a [`Feedback`], which they have until this is dropped. It keeps none of them loaded.
#[derive(Clone)]
#[must_use = "dropping a slot gives its indices up"]
pub struct FeedbackSlot {
    index: u32,
    _receipt: Arc<(Receipt, Feedback)>,
}

pub(super) enum MeterNews {
    /// Of a frame, with the bytes that are mapped, unless the work was never submitted.
    Counted(MeterId, u64, wgpu::Buffer, Option<u64>),
    Vacated(MeterId, Range<u32>),
    Dropped(MeterId),
}

struct Meter {
    rows: RangeAllocator<u32>,
    /// No row from this one on has been given out.
    end: u32,
    charge: Charge,
}

impl Meter {
    fn size(&self) -> Bytes {
        Bytes::new(u64::from(self.rows.initial_range().end) * ROW_BYTES)
    }
}

#[derive(Default)]
pub(super) struct Meters(BTreeMap<MeterId, Meter>);

impl Resources {
    /// Counters for `capacity` textures, which take 512 bytes each in the readback domain. A texture needs one for each
    /// slot that it is in.
    ///
    /// # Errors
    /// If the device's fragment shaders cannot write to storage, as with WebGL2. Go on without it then. Or if the readback
    /// limit has no room.
    pub fn feedback(&self, capacity: u32) -> Result<Feedback> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (shared, capacity) = (&self.shared, capacity.max(1));
        let size = Bytes::new(u64::from(capacity) * ROW_BYTES);
        self.change(|engine| {
            let mut charge = shared.ledger.reserve(Domain::Readback, Tally::bytes(size)).ok_or_else(|| {
                let account = shared.ledger.usage().domain(Domain::Readback);
                let (free, sufficient) = (account.limit - account.total(), (account.total() + Tally::bytes(size)).printable_ceiling());
                let cause = format!(
                    "feedback for {capacity} textures needs {} of readback memory, and {free} is free. Raise that limit to {sufficient}",
                    Tally::bytes(size)
                );
                Error::over_budget(cause, sufficient)
            })?;
            let (id, tally) = (MeterId(NEXT.fetch_add(1, Ordering::Relaxed)), Tally::new(&engine.gpu.device, size)?);
            charge.advance(Stage::Resident);
            engine.meters.0.insert(id, Meter { rows: RangeAllocator::new(0..capacity), end: 0, charge });
            engine.publisher.groups.tallies.insert(id, tally);
            engine.residency.set_readings_in_flight(id, 0);
            let _receipt = Arc::new(shared.mailbox.receipt(Message::Feedback(MeterNews::Dropped(id))));
            Ok(Feedback { owner: shared.owner, id, shared: Arc::downgrade(shared), _receipt })
        })
    }
}

impl Feedback {
    /// The functions that a shader counts with. Put this before its source.
    pub const WGSL: &str = include_str!("../../shaders/feedback.wgsl");

    /// The entry of the counters in a bind group layout.
    pub fn layout_entry(binding: u32) -> wgpu::BindGroupLayoutEntry {
        Tally::layout_entry(binding)
    }

    fn reach<R>(&self, call: impl FnOnce(&mut Engine, &Arc<Shared>) -> R) -> Option<R> {
        Shared::reach(&self.shared, call)
    }

    /// The counters, for a bind group of the host's own. A new device has others. `None` once the manager is gone.
    pub fn buffer(&self) -> Option<wgpu::Buffer> {
        self.reach(|engine, _| engine.publisher.groups.tallies[&self.id].counts.clone())
    }

    /// Gives indices in a row to the textures that are drawn together, such as a material's. From the next frame on, the
    /// views with this feedback see them only where a shader counts them.
    ///
    /// # Errors
    /// If there are not so many free.
    pub fn insert(&self, textures: impl IntoIterator<Item = impl Into<Handle<Texture>>>) -> Result<FeedbackSlot> {
        let textures: Vec<_> =
            textures.into_iter().map(|it| it.into().entry_of(self.owner).unwrap_or_default()).collect();
        let insert = |engine: &mut Engine, shared: &Arc<Shared>| {
            engine.hear(shared);
            let meter = engine.meters.0.get_mut(&self.id).expect("it is held");
            let rows = match u32::try_from(textures.len()).unwrap_or(u32::MAX) {
                0 => u32::MAX..u32::MAX,
                count => meter.rows.allocate_range(count).map_err(|_| {
                    Error::invalid(format!(
                        "the feedback is full: it is for {} textures",
                        meter.rows.initial_range().end
                    ))
                })?,
            };
            if !rows.is_empty() {
                meter.end = meter.end.max(rows.end);
                engine.residency.watch_surface(self.id, rows.start, textures);
            }
            let (index, receipt) =
                (rows.start, shared.mailbox.receipt(Message::Feedback(MeterNews::Vacated(self.id, rows))));
            Ok(FeedbackSlot { index, _receipt: Arc::new((receipt, self.clone())) })
        };
        self.reach(insert).unwrap_or_else(|| Err(super::waiters::manager_is_gone()))
    }

    /// Sends what has been counted for `frame` on its way back, and clears the counters. Call it once for each frame, after
    /// the last pass that counts. A later frame takes the result, and nothing waits for it.
    pub fn resolve(&self, frame: &Frame, encoder: &mut wgpu::CommandEncoder) {
        let (id, number) = (self.id, frame.number);
        self.reach(|engine, shared| {
            if frame.snapshot.contents.owner != self.owner || !engine.residency.has_device() {
                return;
            }
            let (len, tallies) =
                (u64::from(engine.meters.0[&id].end.max(1)) * ROW_BYTES, &mut engine.publisher.groups.tallies);
            let tally = tallies.get_mut(&id).expect("it is held");
            let Some(buffer) = tally.resolve(encoder, len) else { return };
            engine.residency.set_readings_in_flight(id, tally.in_flight());
            let news = {
                let buffer = buffer.clone();
                move |len| Message::Feedback(MeterNews::Counted(id, number, buffer.clone(), len))
            };
            let receipt = shared.mailbox.receipt(news(None));
            encoder.map_buffer_on_submit(&buffer, wgpu::MapMode::Read, ..len, move |it| {
                receipt.redeem(news(it.ok().map(|()| len)))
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

impl View {
    /// Says that this view's passes count in `feedback`. While the counts are recent, they replace the estimate of what is
    /// visible of the textures that have a slot. Several views can share one.
    #[must_use]
    pub fn feedback(mut self, feedback: &Feedback) -> Self {
        self.meter = Some(feedback.id);
        self
    }
}

impl Engine {
    pub(super) fn hear_of_feedback(&mut self, news: MeterNews) {
        match news {
            MeterNews::Counted(id, frame, buffer, len) => {
                let Some(tally) = self.publisher.groups.tallies.get_mut(&id) else { return };
                let counts = tally.read(&buffer, len);
                self.residency.set_readings_in_flight(id, tally.in_flight());
                counts.into_iter().for_each(|counts| self.residency.take_reading(id, Reading { frame, counts }));
            }
            MeterNews::Vacated(id, rows) => {
                if let Some(meter) = self.meters.0.get_mut(&id).filter(|_| !rows.is_empty()) {
                    self.residency.unwatch_surface(id, rows.start);
                    meter.rows.free_range(rows);
                }
            }
            MeterNews::Dropped(id) => {
                self.publisher.groups.tallies.remove(&id);
                self.residency.remove_meter(id);
                self.residency.retire_foreign(self.meters.0.remove(&id).map(|meter| meter.charge));
            }
        }
    }

    pub(super) fn tallies_for(&self, device: &wgpu::Device) -> Result<BTreeMap<MeterId, Tally>> {
        self.meters.0.iter().map(|(&id, meter)| Ok((id, Tally::new(device, meter.size())?))).collect()
    }

    pub(super) fn adopt_tallies(&mut self, tallies: BTreeMap<MeterId, Tally>) {
        tallies.keys().for_each(|&id| self.residency.set_readings_in_flight(id, 0));
        self.publisher.groups.tallies = tallies;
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
