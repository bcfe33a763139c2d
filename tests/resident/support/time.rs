//! Virtual time, and a source that takes some.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use resident::{Chunk, Config, Key, Source};

use super::Files;

#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<(Duration, Vec<Waker>)>>);

impl Clock {
    /// Without workers, so that nothing happens between steps.
    pub fn drive(&self, config: Config) -> Config {
        let clock = self.clone();
        config.workers(0).clock(move || clock.now())
    }

    pub fn now(&self) -> Duration {
        self.0.lock().0
    }

    pub fn advance(&self, millis: u64) {
        self.0.lock().0 += Duration::from_millis(millis);
        let wakers = std::mem::take(&mut self.0.lock().1);
        for waker in wakers {
            waker.wake();
        }
    }

    pub async fn until(&self, time: Duration) {
        std::future::poll_fn(|context| {
            let (now, wakers) = &mut *self.0.lock();
            if *now >= time {
                return Poll::Ready(());
            }
            wakers.push(context.waker().clone());
            Poll::Pending
        })
        .await;
    }
}

/// Serves its reads strictly in turn.
#[derive(Clone)]
pub struct SlowDisk {
    files: Files,
    clock: Clock,
    bytes_per_second: f64,
    busy_until: Arc<Mutex<Duration>>,
}

impl SlowDisk {
    const LATENCY: Duration = Duration::from_millis(10);

    pub fn new(files: &Files, clock: &Clock, bytes_per_second: f64) -> Self {
        Self { files: files.clone(), clock: clock.clone(), bytes_per_second, busy_until: Arc::default() }
    }
}

impl Source for SlowDisk {
    async fn read(&self, key: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        let chunk = self.files.read(key, range).await?;
        let done = {
            let mut busy_until = self.busy_until.lock();
            *busy_until = self.clock.now().max(*busy_until)
                + Duration::from_secs_f64(chunk.bytes().len() as f64 / self.bytes_per_second);
            *busy_until
        };
        self.clock.until(done + Self::LATENCY).await;
        Ok(chunk)
    }
}
