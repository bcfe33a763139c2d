//! Lets a lookup say that it is for drawing, without a lock or an allocation.

use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Sender;
use resident_core::identity::EntryId;

#[derive(Debug)]
pub(crate) struct DrawnFlag {
    entry: EntryId,
    is_raised: AtomicBool,
    /// Hears of each flag that goes up. While it is full, the flag stays down for the next lookup.
    queue: Sender<EntryId>,
}

impl DrawnFlag {
    pub fn new(entry: EntryId, queue: Sender<EntryId>) -> Self {
        Self { entry, is_raised: AtomicBool::new(false), queue }
    }

    #[inline]
    pub fn raise(&self) {
        if !self.is_raised.load(Ordering::Relaxed) {
            self.is_raised.store(self.queue.try_send(self.entry).is_ok(), Ordering::Relaxed);
        }
    }

    /// Returns whether it was up.
    pub fn lower(&self) -> bool {
        self.is_raised.swap(false, Ordering::Relaxed)
    }
}
