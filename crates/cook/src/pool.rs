//! Shares the cores and the memory among the assets, and among the parts of one.
//!
//! A thread works on its own list, and starts helpers for it while cores are idle. No thread takes work from another
//! list, so one that holds memory never comes to wait for more.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};

pub(super) struct WorkerPool {
    threads: usize,
    memory: u64,
    state: Mutex<State>,
    freed: Condvar,
}

struct State {
    /// Below zero for a while after a thread has stopped waiting.
    idle: isize,
    /// By [`Need`].
    held: [u64; 2],
}

/// What memory is for.
#[derive(Clone, Copy)]
pub(super) enum Need {
    /// For a file that stays open while its parts ask for their own.
    Container,
    /// For work that asks for nothing more.
    Part,
}

/// Undoes something when it is dropped, also by a panic.
pub(super) struct Guard<'a>(&'a WorkerPool, isize, [u64; 2]);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let Self(pool, idle, [containers, parts]) = *self;
        let state = &mut *pool.state.lock();
        state.idle += idle;
        state.held = [state.held[0] - containers, state.held[1] - parts];
        pool.freed.notify_all();
    }
}

impl WorkerPool {
    /// The caller is one of the `threads`.
    pub fn new(threads: usize, memory: u64) -> Self {
        Self {
            threads,
            memory,
            state: Mutex::new(State { idle: threads as isize - 1, held: [0; 2] }),
            freed: Condvar::new(),
        }
    }

    fn take_core(&self) -> Option<Guard<'_>> {
        let mut state = self.state.lock();
        (state.idle > 0).then(|| state.idle -= 1).map(|()| Guard(self, 1, [0; 2]))
    }

    fn lend_core(&self) -> Guard<'_> {
        self.state.lock().idle += 1;
        Guard(self, -1, [0; 2])
    }

    /// The results are in the order of the items.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let results = Mutex::new(Vec::new());
        let work_on_next = || {
            let at = next.fetch_add(1, Ordering::Relaxed);
            items.get(at).map(&work).map(|result| results.lock().push((at, result))).is_some()
        };
        let _lent = std::thread::scope(|scope| {
            let mut helpers = 0;
            loop {
                while helpers + 1 < self.threads.min(items.len().saturating_sub(next.load(Ordering::Relaxed)))
                    && let Some(core) = self.take_core()
                {
                    helpers += 1;
                    // If there is no thread to be had, the others do its share.
                    _ = std::thread::Builder::new().spawn_scoped(scope, || {
                        let _core = core;
                        while work_on_next() {}
                    });
                }
                if !work_on_next() {
                    return self.lend_core();
                }
            }
        });
        let mut results = results.into_inner();
        results.sort_unstable_by_key(|&(at, _)| at);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Waits until `bytes` fit. What is over the limit by itself waits until it is alone.
    pub fn reserve(&self, need: Need, bytes: u64) -> Guard<'_> {
        let bytes = bytes.min(self.memory);
        let mut share = [0; 2];
        let _lent = self.lend_core();
        let mut state = self.state.lock();
        self.freed.wait_while(&mut state, |State { held, .. }| {
            held[need as usize..].iter().sum::<u64>() > 0 && held[0] + held[1] + bytes > self.memory
        });
        state.held[need as usize] += bytes;
        share[need as usize] = bytes;
        drop(state);
        Guard(self, 0, share)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use super::*;

    #[test]
    fn nested_work_ends_in_order_and_within_the_memory() {
        let pool = WorkerPool::new(8, 100);
        let held = AtomicU64::new(0);
        let peak = AtomicU64::new(0);
        let hold = |need, bytes: u64, then: &dyn Fn() -> Vec<u64>| {
            let _room = pool.reserve(need, bytes);
            peak.fetch_max(held.fetch_add(bytes, Ordering::SeqCst) + bytes, Ordering::SeqCst);
            std::thread::yield_now();
            let result = then();
            held.fetch_sub(bytes, Ordering::SeqCst);
            result
        };
        let numbers: Vec<u64> = (0..60).collect();
        let part = |&number: &u64| hold(Need::Part, number, &|| pool.map(&numbers[..3], |it| it + number))[2];
        let all = pool.map(&numbers, |_| hold(Need::Container, 5, &|| pool.map(&numbers, part)));
        assert!(all.iter().all(|parts| parts.iter().copied().eq(2..62)));
        assert!((64..=100).contains(&peak.into_inner()));
        assert_eq!(hold_too_much(&pool), [1, 2]);
        assert_eq!(pool.state.lock().idle, 7);
    }

    fn hold_too_much(pool: &WorkerPool) -> Vec<u64> {
        let _open = pool.reserve(Need::Container, 1000);
        pool.map(&[1, 2], |&it| (pool.reserve(Need::Part, 1000), it).1)
    }
}
