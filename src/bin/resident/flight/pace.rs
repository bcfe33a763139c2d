//! The path's clock, and a source that is slow by it. The clock stands still within a frame, so slow drawing gives
//! streaming no extra time.

use std::collections::HashMap;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use resident::{Bytes, Chunk, Key, Source};

use super::Report;
use crate::home::Home;
use crate::scene::Storage;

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
        for (_, sleeper) in due {
            sleeper.wake();
        }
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

/// Each read takes the latency, and then its turn on one line of limited throughput, which may have to seek first.
#[derive(Clone)]
pub struct SlowStorage {
    pub clock: PathClock,
    log: Arc<Mutex<Log>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Speed {
    pub latency: Duration,
    pub seek: Duration,
    pub throughput: Option<Bytes>,
}

#[derive(Default)]
struct Log {
    speed: Speed,
    line_free_at: Duration,
    /// Where the last read ended.
    head: Option<(Key, u64)>,
    busy: Duration,
    reads: u64,
    bytes: u64,
    /// Where the last read of each loose file began.
    positions: HashMap<Key, u64>,
    /// The reads that began before that. A pack counts its own, for each of its streams.
    backward_reads: u64,
}

impl SlowStorage {
    pub fn new(clock: PathClock, speed: Speed) -> Self {
        Self { clock, log: Arc::new(Mutex::new(Log { speed, ..Log::default() })) }
    }

    /// The reads that come from now on do not wait for those that were slowed before.
    #[cfg(feature = "cli")]
    pub fn set_speed(&self, speed: Speed) {
        let log = &mut *self.log.lock();
        if std::mem::replace(&mut log.speed, speed) != speed {
            log.line_free_at = Duration::ZERO;
        }
    }

    pub fn read_bytes(&self) -> u64 {
        self.log.lock().bytes
    }

    pub fn summarise(&self, report: &mut Report) {
        let log = self.log.lock();
        report.source_busy_ms = log.busy.as_secs_f64() * 1e3;
        report.reads = log.reads;
        report.read_bytes = log.bytes;
        report.backward_reads = log.backward_reads;
    }

    fn arrival(&self, asked: Duration, key: &Key, start: u64, len: u64) -> Duration {
        let log = &mut *self.log.lock();
        log.reads += 1;
        log.bytes += len;
        let follows = log.head.replace((key.clone(), start + len)) == Some((key.clone(), start));
        let transfer = Duration::from_secs_f64(log.speed.throughput.map_or(0.0, |rate| len as f64 / rate.get() as f64));
        let busy = transfer.saturating_add(if follows { Duration::ZERO } else { log.speed.seek });
        log.busy = log.busy.saturating_add(busy);
        log.line_free_at = log.line_free_at.max(asked.saturating_add(log.speed.latency)).saturating_add(busy);
        log.line_free_at
    }
}

impl Storage for SlowStorage {
    fn folder(&self, home: Home) -> impl Source {
        SlowSource { home, storage: self.clone(), is_pack: false }
    }

    fn pack(&self, home: Home) -> impl Source {
        SlowSource { home, storage: self.clone(), is_pack: true }
    }

    /// No frame moves the clock yet.
    fn wait<T>(&self, reading: impl Future<Output = T>) -> T {
        let mut reading = std::pin::pin!(reading);
        let started = Instant::now();
        let clock_start = self.clock.now();
        loop {
            if let Poll::Ready(result) = reading.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return result;
            }
            std::thread::sleep(Duration::from_micros(200));
            self.clock.advance_to(clock_start + started.elapsed());
        }
    }
}

struct SlowSource {
    home: Home,
    storage: SlowStorage,
    is_pack: bool,
}

impl Source for SlowSource {
    fn watch(&self, key: &Key, changes: &resident::Changes) {
        self.home.watch(key, changes);
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        let storage = &self.storage;
        let asked = self.storage.clock.now();
        let chunk = self.home.read(key, range.clone()).await;
        if !self.is_pack {
            let log = &mut *storage.log.lock();
            log.backward_reads += u64::from(log.positions.insert(key.clone(), range.start) > Some(range.start));
        }
        let len = chunk.as_ref().map_or(0, |chunk| chunk.bytes().len() as u64);
        storage.clock.sleep_until(storage.arrival(asked, key, range.start, len)).await;
        chunk
    }
}
