use super::atomic::{AtomicBool, Ordering};

/// Raised by any number of threads. Who takes it sees what each of them did before.
#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        // A plain store would pass on only what the last of them did.
        self.0.swap(true, Ordering::Release);
    }

    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Acquire)
    }
}
