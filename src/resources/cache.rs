//! The host's say in what stays in memory.

use std::fmt;

use super::Resources;
use crate::budget::{Budget, Ledger};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Handle;
use crate::units::Bytes;

/// Tells when the limits that [`Resources::set_budget`] has set are met. [`Event::BudgetHolds`](crate::Event) does too.
#[derive(Clone)]
pub struct BudgetChange(Ledger);

impl BudgetChange {
    /// Whether all that is charged is within the limits. From then on it stays so.
    pub fn holds(&self) -> bool {
        self.0.usage().is_within_limits()
    }
}

impl fmt::Debug for BudgetChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BudgetChange").field("holds", &self.holds()).finish()
    }
}

impl Resources {
    /// Keeps an asset as it is held now, until it is unpinned. No policy, trim or unload takes it.
    pub fn pin<T>(&self, asset: impl Into<Handle<T>>) {
        let id = self.entry(asset);
        self.change(|engine| engine.residency.pin(id));
    }

    /// Undoes any number of [`pin`](Self::pin)s.
    pub fn unpin<T>(&self, asset: impl Into<Handle<T>>) {
        let id = self.entry(asset);
        self.change(|engine| engine.residency.unpin(id));
    }

    /// Takes an asset out of the cache. Returns whether it is gone; if not, [`explain`](Self::explain) says who keeps it.
    pub fn unload<T>(&self, asset: impl Into<Handle<T>>) -> bool {
        let id = self.entry(asset);
        self.change(|engine| engine.residency.unload(id))
    }

    /// Gives up the levels of a streamed texture or mesh down to its tail, and returns whether it had any. Those that are in
    /// demand come back.
    pub fn evict_detail<T>(&self, asset: impl Into<Handle<T>>) -> bool {
        let id = self.entry(asset);
        self.change(|engine| engine.residency.evict_detail(id))
    }

    /// Empties the cache, and cancels every prefetch.
    pub fn unload_all(&self) {
        self.change(|engine| engine.residency.trim_idle(None));
    }

    /// Evicts idle assets until they take no more than `size` on the GPU and the host together: first those that were
    /// only prefetched, then those that were used least recently.
    pub fn trim(&self, size: Bytes) {
        self.change(|engine| engine.residency.trim_idle(Some(size)));
    }

    /// The limits that were last set. After the driver has run out of memory, [`usage`](Self::usage) has a lower one.
    pub fn budget(&self) -> Budget {
        self.shared.engine.lock().residency.budget()
    }

    /// Changes the limits. A lowered one refuses growth at once, and is reached within a few frames by giving up idle
    /// assets and detail. Assets that were refused for lack of GPU memory are tried again.
    ///
    /// # Errors
    /// If what cannot be evicted does not fit on the GPU. The limits then stay as they were.
    pub fn set_budget(&self, budget: Budget) -> Result<BudgetChange> {
        self.change(|engine| {
            engine.residency.set_budget(budget)?;
            engine.journal.budget_is_new = true;
            engine.retry_reloads(&self.shared, |error| error.kind() == ErrorKind::OverBudget);
            Ok::<_, Error>(())
        })?;
        self.shared.environment.memory.limits_changed();
        Ok(BudgetChange(self.shared.ledger.clone()))
    }
}
