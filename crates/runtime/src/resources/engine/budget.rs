//! Changes the limits, for the host or after the machine.

use std::sync::Arc;

use resident_core::budget::Budget;
use resident_core::error::{ErrorKind, Result};
use resident_core::units::Bytes;

use super::Engine;
use crate::resources::Event;
use crate::resources::auto_budget::is_worth_a_change;
use crate::resources::shared::Shared;

impl Engine {
    /// An automatic budget has its figure already. That is raised to what cannot be evicted, where a fixed one is refused.
    pub fn set_budget(&mut self, shared: &Arc<Shared>, budget: Budget) -> Result<()> {
        let residency = &mut self.entries.residency;
        residency.set_budget(budget).or_else(|error| match error.sufficient_limit() {
            Some(least) if budget.is_auto() => residency.set_budget(budget.resolve(|| least)),
            _ => Err(error),
        })?;
        self.journal.budget_is_new = true;
        self.reloads.retry(shared, &mut self.entries, |error| error.kind() == ErrorKind::OverBudget);
        Ok(())
    }

    pub(super) fn follow_machine(&mut self, shared: &Arc<Shared>, available: Bytes) {
        let inspect = self.entries.inspect();
        let old = inspect.budget();
        let available = available.max(inspect.bytes_in_use());
        if old.is_auto()
            && is_worth_a_change(old.device_limit(), available)
            && self.set_budget(shared, old.resolve(|| available)).is_ok()
        {
            self.journal.events.push(Event::DeviceLimit(shared.ledger.budget().device_limit()));
        }
    }
}
