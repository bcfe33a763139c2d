//! The path's clock, and a source that is slow by it. The clock stands still within a frame, so slow drawing gives
//! streaming no extra time.

use std::collections::HashMap;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use resident::{Bytes, Chunk, Dir, Key, Source};

#[derive(Clone, Default)]
pub struct PathClock(Arc<Mutex<Time>>);

#[derive(Default)]
struct Time {
    now: Duration,
    sleepers: Vec<(Duration, Waker)>,
}

impl PathClock {
    pub fn now(&self) -> Duration {
        self.0.lock().now
    }

    pub fn advance_to(&self, now: Duration) {
        let mut time = self.0.lock();
        time.now = time.now.max(now);
        let due: Vec<_> = time.sleepers.extract_if(.., |(until, _)| *until <= now).collect();
        drop(time);
        due.into_iter().for_each(|(_, sleeper)| sleeper.wake());
    }

    async fn sleep_until(&self, until: Duration) {
        poll_fn(|context| {
            let mut time = self.0.lock();
            if time.now >= until {
                return Poll::Ready(());
            }
            time.sleepers.push((until, context.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}

/// Each read takes the latency, and then its turn on one line of limited throughput.
pub struct SlowSource {
    dir: Dir,
    clock: PathClock,
    latency: Duration,
    throughput: Option<Bytes>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    line_free_at: Duration,
    /// Where the last read of each file began.
    positions: HashMap<Key, u64>,
    backward_reads: u64,
}

impl SlowSource {
    pub fn new(dir: Dir, clock: PathClock, latency: Duration, throughput: Option<Bytes>) -> Self {
        Self { dir, clock, latency, throughput, log: Mutex::default() }
    }

    /// The reads that began earlier in their file than the one before.
    pub fn backward_reads(&self) -> u64 {
        self.log.lock().backward_reads
    }

    fn arrival(&self, asked: Duration, key: &Key, start: u64, len: usize) -> Duration {
        let mut log = self.log.lock();
        let before = log.positions.insert(key.clone(), start);
        log.backward_reads += u64::from(before.is_some_and(|before| start < before));
        let transfer = self.throughput.map_or(0.0, |rate| len as f64 / rate.get() as f64);
        log.line_free_at =
            log.line_free_at.max(asked.saturating_add(self.latency)).saturating_add(Duration::from_secs_f64(transfer));
        log.line_free_at
    }
}

impl Source for SlowSource {
    async fn read(&self, key: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        let asked = self.clock.now();
        let chunk = self.dir.read(key, range.clone()).await;
        let len = chunk.as_ref().map_or(0, |chunk| chunk.bytes().len());
        self.clock.sleep_until(self.arrival(asked, key, range.start, len)).await;
        chunk
    }
}
