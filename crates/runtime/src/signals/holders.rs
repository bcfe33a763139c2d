use super::atomic::{AtomicUsize, Ordering};

/// A count of holders that can be used again. Who finds them gone sees what each of them did.
#[derive(Default)]
pub(crate) struct Holders(AtomicUsize);

impl Holders {
    pub fn join(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    /// Returns whether that was the last.
    pub fn leave(&self) -> bool {
        self.0.fetch_sub(1, Ordering::AcqRel) == 1
    }

    pub fn are_gone(&self) -> bool {
        self.0.load(Ordering::Acquire) == 0
    }
}
