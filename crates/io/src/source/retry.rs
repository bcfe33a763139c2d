//! When a read that has failed is tried again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::time::Duration;

use resident_core::error::Fault;
use resident_core::identity::Key;

/// What happens when a read fails. By default it is tried 3 more times, after about 100, 200 and 400 ms, and each try
/// may take 30 s. The asset then fails, and comes back by itself once the source answers again.
///
/// These kinds of [`io::Error`] are permanent, and are not tried again: `NotFound`, `PermissionDenied`, `InvalidInput`,
/// `InvalidData`, `InvalidFilename`, `IsADirectory`, `NotADirectory`, `OutOfMemory` and `Unsupported`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retry {
    #[doc(hidden)]
    pub times: u32,
    #[doc(hidden)]
    pub delay: Duration,
    #[doc(hidden)]
    pub timeout: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { times: 3, delay: Duration::from_millis(100), timeout: Duration::from_secs(30) }
    }
}

impl Retry {
    /// How many tries follow the first.
    pub fn times(mut self, times: u32) -> Self {
        self.times = times;
        self
    }

    /// The wait before the first of those. It doubles each time, and varies by a quarter either way.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// How long a try may take, for each 8 MiB that is being read from the source at its start. It cannot end a read
    /// that blocks its thread.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    #[doc(hidden)]
    pub fn back_off(&self, failures: u32, key: &Key, now: Duration) -> Duration {
        jittered(self.delay.saturating_mul(2u32.saturating_pow(failures)), (key, now))
    }
}

/// Varies a time by a quarter either way.
fn jittered(time: Duration, seed: impl Hash) -> Duration {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    (time / 1000).saturating_mul(750 + (hasher.finish() % 501) as u32)
}

/// The wait before the next look at a fault that began at `since`: a third of its age, so that its end is soon noticed.
pub fn outage_back_off(fault: Fault, since: Duration, now: Duration) -> Duration {
    let longest = Duration::from_secs(if fault.is_likely_to_pass() { 15 } else { 120 });
    jittered((now.saturating_sub(since) / 3).clamp(Duration::from_millis(500), longest), now)
}

pub fn may_pass(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    let permanent = [
        NotFound,
        PermissionDenied,
        InvalidInput,
        InvalidData,
        InvalidFilename,
        IsADirectory,
        NotADirectory,
        OutOfMemory,
        Unsupported,
    ];
    !permanent.contains(&error.kind())
}
