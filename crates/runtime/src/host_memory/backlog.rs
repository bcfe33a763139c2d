//! The queue for decoding and compressing streamed images. What matters most to the picture goes first.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use resident_core::priority::{PASSES, Priority, Urgency};
use resident_core::units::Bytes;
use resident_formats::slices;

#[derive(Clone, Copy)]
pub(crate) enum ImageWork {
    /// With how much the texture shows, against a base colour.
    FirstDecode(f32),
    /// For one that can be drawn already.
    Detail,
}

struct Waiter {
    number: u64,
    work: ImageWork,
    bytes: Bytes,
    urgency: Urgency,
    waker: Waker,
}

impl Waiter {
    /// Fallbacks in view come first, the largest before the others. Then comes detail, and then what no view sees.
    fn rank(&self) -> (Priority, u8, u64) {
        let (class, worth) = match (self.work, self.urgency.pixels()) {
            (ImageWork::FirstDecode(weight), 0) => (0, weight),
            (ImageWork::FirstDecode(weight), pixels) => (2, weight * weight * pixels as f32),
            (ImageWork::Detail, _) => (1, 0.0),
        };
        (self.urgency.get(), class, (worth * 1024.0) as u64)
    }
}

pub(super) struct Backlog {
    window: Bytes,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The oldest first. The caps on opens and uploads bound it.
    waiting: Vec<Waiter>,
    held: Bytes,
    last_number: u64,
    /// How often the oldest has been passed over.
    passes: u32,
}

/// A place in the queue, and then a share of the window.
pub(crate) struct Turn {
    backlog: Arc<Backlog>,
    number: u64,
    held: Bytes,
}

impl Backlog {
    pub fn new(window: Bytes) -> Self {
        Self { window, state: Mutex::default() }
    }

    /// The place of the one that is next, if the window has room for it.
    fn next(&self, state: &State) -> Option<usize> {
        let candidates = state.waiting.iter().enumerate().take(if state.passes < PASSES { usize::MAX } else { 1 });
        let (at, waiter) = candidates.rev().max_by_key(|(_, waiter)| waiter.rank())?;
        (state.held == Bytes::ZERO || state.held + waiter.bytes <= self.window).then_some(at)
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let next = self.next(&state).map(|at| state.waiting[at].waker.clone());
        drop(state);
        if let Some(waker) = next {
            waker.wake();
        }
        result
    }

    pub async fn enter(self: &Arc<Self>, work: ImageWork, bytes: Bytes, urgency: &Urgency) -> Turn {
        let number = self.change(|state| {
            state.last_number += 1;
            let number = state.last_number;
            state.waiting.push(Waiter { number, work, bytes, urgency: urgency.clone(), waker: Waker::noop().clone() });
            number
        });
        let mut turn = Turn { backlog: self.clone(), number, held: Bytes::ZERO };
        // A decode keeps its worker. So the jobs that are ready go first: the quick ones finish, and the others join this queue.
        slices::give_way().await;
        poll_fn(|context| {
            self.change(|state| {
                let at = state.waiting.iter().position(|it| it.number == number).expect("it waits until its turn");
                if self.next(state) != Some(at) {
                    state.waiting[at].waker.clone_from(context.waker());
                    return Poll::Pending;
                }
                state.passes = if at == 0 { 0 } else { state.passes + 1 };
                state.waiting.remove(at);
                state.held += bytes;
                turn.held = bytes;
                Poll::Ready(())
            })
        })
        .await;
        turn
    }
}

impl Turn {
    pub fn shrink_to(&mut self, bytes: Bytes) {
        let returned = self.held - bytes;
        self.held -= returned;
        self.backlog.change(|state| state.held -= returned);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.backlog.change(|state| {
            state.held -= self.held;
            state.waiting.retain(|waiter| waiter.number != self.number);
        });
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt as _;

    use super::*;

    #[test]
    fn large_base_colours_go_first_then_detail_and_then_what_is_not_seen() {
        let backlog = Arc::new(Backlog::new(Bytes::mib(1)));
        let jobs = [
            ("hidden", ImageWork::FirstDecode(1.0), 0),
            ("detail", ImageWork::Detail, 0),
            ("large normal map", ImageWork::FirstDecode(0.5), 9000),
            ("small colour", ImageWork::FirstDecode(1.0), 100),
            ("large colour", ImageWork::FirstDecode(1.0), 9000),
        ];
        let urgencies = jobs.map(|_| Urgency::new(Priority::Normal));
        let first = pollster::block_on(backlog.enter(ImageWork::Detail, Bytes::mib(1), &urgencies[0]));
        let mut waiting = Vec::new();
        for ((name, work, pixels), urgency) in jobs.into_iter().zip(&urgencies) {
            let mut turn = Box::pin(backlog.enter(work, Bytes::mib(1), urgency));
            assert!((&mut turn).now_or_never().is_none());
            urgency.set_pixels(pixels);
            waiting.push((name, turn));
        }
        drop(first);
        let order = std::iter::from_fn(|| {
            let at = waiting.iter_mut().position(|(_, turn)| turn.now_or_never().is_some())?;
            Some(waiting.remove(at).0)
        });
        assert_eq!(Vec::from_iter(order), ["large colour", "large normal map", "small colour", "detail", "hidden"]);
    }
}
