//! A limit below the budget, for when the driver has less memory than that.

use std::time::Duration;

use super::{Command, Residency, VersionId};
use crate::budget::Budget;
use crate::identity::EntryId;
use crate::platform::MaybeSend;
use crate::units::Bytes;

/// The limit is raised a step after this long without a failure. Each failure after a step doubles that, up to 32 times.
const PATIENCE: Duration = Duration::from_secs(5);

/// Allocates an arena of each size that is not zero, and says whether that has worked. This is the one effect that the
/// decisions wait for: meshes move into a new single arena at once, and could not move back.
pub(crate) trait ArenaGate: FnMut([Bytes; 2]) -> bool + MaybeSend {}

impl<F: FnMut([Bytes; 2]) -> bool + MaybeSend> ArenaGate for F {}

pub(super) struct Exhaustion {
    /// What the host has set.
    pub budget: Budget,
    pub cap: Option<Bytes>,
    next_step: Duration,
    was_raised: bool,
    setbacks: u32,
    /// Of arenas that the last plan could not allocate.
    failed_arenas: Option<Bytes>,
    gate: Box<dyn ArenaGate>,
}

impl Exhaustion {
    pub fn new(budget: Budget) -> Self {
        let (cap, next_step, was_raised, setbacks, failed_arenas) = Default::default();
        Self { budget, cap, next_step, was_raised, setbacks, failed_arenas, gate: Box::new(|_| true) }
    }
}

impl Residency {
    pub fn set_arena_gate(&mut self, gate: impl ArenaGate + 'static) {
        self.exhaustion.gate = Box::new(gate);
    }

    /// As the host has set it.
    pub fn budget(&self) -> Budget {
        self.exhaustion.budget
    }

    pub(super) fn allocate_arenas(&mut self, sizes: [Bytes; 2]) -> bool {
        let has_worked = self.exhaustion.failed_arenas.is_none() && (self.exhaustion.gate)(sizes);
        if !has_worked {
            self.exhaustion.failed_arenas.get_or_insert(sizes[0] + sizes[1]);
            self.changed = true;
        }
        has_worked
    }

    /// The ladder keeps what it has, and its floor or its detail is planned again under the lower limit.
    pub(super) fn ladder_ran_out(&mut self, id: EntryId, version: VersionId) {
        let ladder = self.entries[id].ladder().expect("it is a ladder");
        let top = ladder.heading_for().expect("it is being filled");
        let (bytes, shrinks) = (ladder.shape.charge(top), ladder.detail.is_some_and(|it| it.top.finer_than(top)));
        self.take_fill(id);
        self.retire(version);
        if shrinks {
            self.fall_back_to_tail(id);
        }
        self.lower_cap(bytes);
        self.versions_changed(id);
    }

    /// To a little less than the driver has given, and half of what it has refused.
    pub(super) fn lower_cap(&mut self, refused: Bytes) {
        let (device, state) = (self.ledger.usage().device(), &mut self.exhaustion);
        state.cap = Some(Bytes::new(device.resident.get() / 8 * 7 + refused.get() / 2).min(device.limit));
        state.setbacks += u32::from(std::mem::take(&mut state.was_raised));
        state.next_step = self.now + PATIENCE * (1 << state.setbacks.min(5));
        self.apply_limits();
    }

    pub(super) fn review_cap(&mut self) {
        if let Some(refused) = self.exhaustion.failed_arenas.take() {
            self.lower_cap(refused);
        }
        let state = &mut self.exhaustion;
        let Some(cap) = state.cap.filter(|_| self.now >= state.next_step) else { return };
        let budget = state.budget.device_limit();
        let raised = cap + Bytes::new((budget.min(Bytes::gib(4)).get() / 16).max(cap.get() / 8));
        (state.cap, state.was_raised) = (Some(raised), true);
        state.next_step = self.now + PATIENCE * (1 << state.setbacks.min(5));
        if raised >= budget {
            self.lift_cap()
        } else {
            self.apply_limits()
        }
        self.reconsider_refused();
    }

    pub(super) fn lift_cap(&mut self) {
        let state = &mut self.exhaustion;
        (state.failed_arenas, state.setbacks, state.was_raised) = (None, 0, false);
        if state.cap.is_some() {
            state.cap = Some(Bytes::MAX);
            self.apply_limits();
            self.exhaustion.cap = None;
        }
    }

    /// No limit can be lower than what cannot be evicted.
    pub(super) fn apply_limits(&mut self) {
        let (pinned, before) = (self.pinned().total(), self.ledger.budget().device_limit());
        let Exhaustion { budget, cap, .. } = &mut self.exhaustion;
        *cap = cap.map(|cap| cap.max(pinned));
        let limit = cap.unwrap_or(Bytes::MAX).min(budget.device_limit());
        self.ledger.set_budget(budget.with_device(limit));
        self.commands.extend((cap.is_some() && limit != before).then_some(Command::Limit(limit)));
        self.changed = true;
    }
}
