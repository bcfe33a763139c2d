//! Waits for a time, without a thread of its own: steps and idle workers fire them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) type Clock = Arc<dyn Fn() -> Duration + Send + Sync>;

pub(crate) struct Timers {
    clock: Clock,
    last_number: AtomicU64,
    waiting: Mutex<BTreeMap<(Duration, u64), Waker>>,
}

struct Timer<'a>(&'a Timers, (Duration, u64));

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let waker = self.0.waiting.lock().remove(&self.1);
        drop(waker);
    }
}

impl Timers {
    /// Without a clock, it is the real time.
    pub fn new(clock: Option<Clock>) -> Arc<Self> {
        let started = web_time::Instant::now();
        let clock = clock.unwrap_or_else(|| Arc::new(move || started.elapsed()));
        Arc::new(Self { clock, last_number: AtomicU64::new(0), waiting: Mutex::default() })
    }

    pub fn now(&self) -> Duration {
        (self.clock)()
    }

    pub async fn sleep(&self, time: Duration) {
        let timer = Timer(self, (self.now().saturating_add(time), self.last_number.fetch_add(1, Ordering::Relaxed)));
        poll_fn(|context| {
            // Entered first, so that a clock which moves meanwhile is not missed.
            self.waiting.lock().insert(timer.1, context.waker().clone());
            if self.now() >= timer.1.0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// How long it is until the next timer, if there is one.
    pub fn next(&self) -> Option<Duration> {
        let (due, _) = *self.waiting.lock().first_key_value()?.0;
        Some(due.saturating_sub(self.now()))
    }

    /// Wakes the jobs whose time has come.
    pub fn fire(&self) {
        while self.next() == Some(Duration::ZERO) {
            let first = self.waiting.lock().pop_first();
            if let Some((_, waker)) = first {
                waker.wake();
            }
        }
    }
}
