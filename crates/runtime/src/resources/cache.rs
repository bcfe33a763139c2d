//! The host's say in what stays in memory.

use std::fmt;

use resident_core::Action;
use resident_core::budget::{Budget, Ledger};
use resident_core::error::Result;
use resident_core::identity::Handle;
use resident_core::units::Bytes;

use super::Resources;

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
        self.change(|engine| engine.entries.apply(Action::Pin(id)));
    }

    /// Undoes any number of [`pin`](Self::pin)s.
    pub fn unpin<T>(&self, asset: impl Into<Handle<T>>) {
        let id = self.entry(asset);
        self.change(|engine| engine.entries.apply(Action::Unpin(id)));
    }

    /// Takes an asset out of the cache. Returns whether it is gone; if not, [`explain`](Self::explain) says who keeps it.
    pub fn unload<T>(&self, asset: impl Into<Handle<T>>) -> bool {
        let id = self.entry(asset);
        self.change_after_releases(|engine| {
            engine.entries.apply(Action::Unload(id));
            !engine.entries.registry().contains(id)
        })
    }

    /// Gives up the levels of a streamed texture or mesh down to its tail, and returns whether it had any. Those that are in
    /// demand come back.
    pub fn evict_detail<T>(&self, asset: impl Into<Handle<T>>) -> bool {
        let id = self.entry(asset);
        self.change(|engine| {
            let has_detail = engine.entries.inspect().has_detail(id);
            if has_detail {
                engine.entries.apply(Action::EvictDetail(id));
            }
            has_detail
        })
    }

    /// Empties the cache, and cancels every prefetch.
    pub fn unload_all(&self) {
        self.change_after_releases(|engine| engine.entries.apply(Action::Trim(None)));
    }

    /// Evicts idle assets until they take no more than `size` on the GPU and the host together: first those that were
    /// only prefetched, then those that were used least recently.
    pub fn trim(&self, size: Bytes) {
        self.change_after_releases(|engine| engine.entries.apply(Action::Trim(Some(size))));
    }

    /// The limits that were last set, with the present figure of an automatic one. After the driver has run out of memory, [`usage`](Self::usage) has a lower one.
    pub fn budget(&self) -> Budget {
        self.shared.engine.lock().entries.inspect().budget()
    }

    /// Changes the limits. A lowered one refuses growth at once, and is reached within a few frames by giving up idle
    /// assets and detail. Assets that were refused for lack of GPU memory are tried again.
    ///
    /// # Errors
    /// If what cannot be evicted does not fit on the GPU. The limits then stay as they were.
    pub fn set_budget(&self, budget: Budget) -> Result<BudgetChange> {
        let machine = self.shared.engine.lock().auto_budget.machine.clone();
        let budget = budget.resolve(|| machine.available(&self.usage()));
        self.change_after_releases(|engine| engine.set_budget(&self.shared, budget))?;
        self.shared.environment.memory.limits_changed();
        Ok(BudgetChange(self.shared.ledger.clone()))
    }
}
