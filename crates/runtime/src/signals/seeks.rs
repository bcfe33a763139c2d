use super::atomic::{AtomicU64, Ordering};

/// A seek has its number in the high bits, and its frame in these.
const FRAME_BITS: u32 = 48;

/// The reader of a ring asks for seeks, and its feed follows them. The reader then drops what the feed wrote before.
#[derive(Default)]
pub(crate) struct Seeks {
    asked: AtomicU64,
    followed: AtomicU64,
    stale_samples: AtomicU64,
}

impl Seeks {
    pub const LAST_FRAME: u64 = (1 << FRAME_BITS) - 1;

    /// For the reader.
    pub fn ask(&self, frame: u64) {
        let number = (self.asked.load(Ordering::Relaxed) >> FRAME_BITS) + 1;
        self.asked.store(number << FRAME_BITS | frame, Ordering::Release);
    }

    /// For the feed, with the number of samples that it has written. Returns the frame to go on from, if there is a new one.
    pub fn follow(&self, written: u64) -> Option<u64> {
        let asked = self.asked.load(Ordering::Acquire);
        (asked != self.followed.load(Ordering::Relaxed)).then(|| {
            self.stale_samples.store(written, Ordering::Release);
            self.followed.store(asked, Ordering::Release);
            asked & Self::LAST_FRAME
        })
    }

    /// For the reader: the number of samples from before its latest seek, once the feed has followed that.
    pub fn stale_samples(&self) -> Option<u64> {
        let is_followed = self.followed.load(Ordering::Acquire) == self.asked.load(Ordering::Relaxed);
        is_followed.then(|| self.stale_samples.load(Ordering::Acquire))
    }
}
