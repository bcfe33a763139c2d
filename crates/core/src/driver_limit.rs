//! A limit below the budget, for when the driver has less memory than that.

use std::time::Duration;

use crate::budget::Budget;
use crate::protocol::Command;
use crate::registry::Registry;
use crate::storage::Storages;
use crate::units::Bytes;

/// The limit is raised a step after this long without a failure. Each failure after a step doubles that, up to 32 times.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct DriverLimit {
    /// What the host has set.
    budget: Budget,
    limit: Option<Bytes>,
    next_step: Duration,
    was_raised: bool,
    setbacks: u32,
}

impl DriverLimit {
    pub fn new(budget: Budget) -> Self {
        Self { budget, limit: None, next_step: Duration::ZERO, was_raised: false, setbacks: 0 }
    }

    pub fn budget(&self) -> Budget {
        self.budget
    }

    pub fn get(&self) -> Option<Bytes> {
        self.limit
    }

    pub fn set_budget(&mut self, budget: Budget, registry: &mut Registry, storages: &Storages) {
        self.budget = budget;
        self.apply(registry, storages);
    }

    /// To a little less than the driver has given, and half of what it has refused.
    pub fn lower(&mut self, refused: Bytes, registry: &mut Registry, storages: &Storages) {
        let device = storages.memory.ledger.usage().device();
        self.limit = Some(Bytes::new(device.resident.get() / 8 * 7 + refused.get() / 2).min(device.limit));
        self.setbacks += u32::from(std::mem::take(&mut self.was_raised));
        self.wait(registry.now());
        self.apply(registry, storages);
    }

    /// Returns whether it was due.
    pub fn raise_if_due(&mut self, registry: &mut Registry, storages: &Storages) -> bool {
        let Some(limit) = self.limit.filter(|_| registry.now() >= self.next_step) else { return false };
        let budget = self.budget.device_limit();
        let raised = limit + Bytes::new((budget.min(Bytes::gib(4)).get() / 16).max(limit.get() / 8));
        if raised >= budget {
            self.lift(registry, storages);
        } else {
            self.limit = Some(raised);
            self.was_raised = true;
            self.wait(registry.now());
            self.apply(registry, storages);
        }
        true
    }

    pub fn lift(&mut self, registry: &mut Registry, storages: &Storages) {
        if self.limit.is_some() {
            self.limit = Some(Bytes::MAX);
            self.apply(registry, storages);
        }
        *self = Self::new(self.budget);
    }

    fn wait(&mut self, now: Duration) {
        self.next_step = now + PATIENCE * (1 << self.setbacks.min(5));
    }

    /// No limit can be lower than what cannot be evicted.
    fn apply(&mut self, registry: &mut Registry, storages: &Storages) {
        let ledger = &storages.memory.ledger;
        self.limit = self.limit.map(|limit| limit.max(storages.required_bytes().total()));
        let in_force = self.limit.unwrap_or(Bytes::MAX).min(self.budget.device_limit());
        if self.limit.is_some() && in_force != ledger.budget().device_limit() {
            registry.send(Command::Limit(in_force));
        }
        ledger.set_budget_below(self.budget.with_device(in_force), self.budget.device_limit());
        registry.announce();
    }
}
