//! Keeps a slow source's queue short while audio is streamed from it.
//!
//! A source cannot be told to put one read before those that it has. So meanwhile the others go in pieces, through a
//! window that shrinks when they take longer than the quickest did, and none starts while audio is being read.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use resident_core::priority::{Turnstile, Urgency};

/// What the others may add to the time of an audio read.
const TOLERATED_DELAY: Duration = Duration::from_millis(100);
const SMALLEST_WINDOW: u64 = 64 << 10;
const LARGEST_PIECE: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Throttle {
    turnstile: Turnstile,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    streams: usize,
    audio_reads: usize,
    /// Of the others.
    in_flight: u64,
    window: u64,
    quickest: Duration,
    /// The job at the turnstile.
    waiting: Option<Waker>,
}

/// A read that is under way.
pub(super) struct Pass<'a> {
    throttle: &'a Throttle,
    /// `None` for audio.
    len: Option<u64>,
    /// With its own bytes, at its start.
    pub in_flight: u64,
}

/// An audio stream that is open.
#[cfg(feature = "audio")]
pub(crate) struct Lane<'a>(&'a Throttle);

impl Throttle {
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        let waiting = state.waiting.take();
        drop(state);
        if let Some(waker) = waiting {
            waker.wake();
        }
    }

    #[cfg(feature = "audio")]
    pub fn open_lane(&self) -> Lane<'_> {
        self.change(|state| {
            if state.streams == 0 {
                state.window = SMALLEST_WINDOW;
                state.quickest = Duration::MAX;
            }
            state.streams += 1;
        });
        Lane(self)
    }

    /// The longest read that the others may start, if there is a limit.
    pub(super) fn piece_len(&self) -> Option<u64> {
        let state = self.state.lock();
        (state.streams > 0).then(|| (state.window / 2).clamp(SMALLEST_WINDOW, LARGEST_PIECE))
    }

    /// `urgency` is `None` for audio.
    pub(super) async fn admit(&self, len: u64, urgency: Option<&Urgency>) -> Pass<'_> {
        let Some(urgency) = urgency else {
            let mut state = self.state.lock();
            state.audio_reads += 1;
            return Pass { throttle: self, len: None, in_flight: state.in_flight.saturating_add(len) };
        };
        // A header may name any length.
        let len = len.min(u32::MAX.into());
        let is_shared = self.state.lock().streams > 0;
        let _turn = if is_shared { Some(self.turnstile.enter(urgency).await) } else { None };
        poll_fn(|context| {
            let mut state = self.state.lock();
            let has_room = state.in_flight == 0 || state.in_flight + len <= state.window;
            if is_shared && state.streams > 0 && (state.audio_reads > 0 || !has_room) {
                state.waiting = Some(context.waker().clone());
                return Poll::Pending;
            }
            state.in_flight += len;
            Poll::Ready(Pass { throttle: self, len: Some(len), in_flight: state.in_flight })
        })
        .await
    }
}

impl Pass<'_> {
    pub fn took(&self, time: Duration) {
        let (Some(len), mut state) = (self.len, self.throttle.state.lock()) else { return };
        state.quickest = state.quickest.min(time);
        if time - state.quickest > TOLERATED_DELAY {
            state.window = state.window.saturating_sub(len / 2).max(SMALLEST_WINDOW);
        } else if 2 * self.in_flight >= state.window {
            state.window = state.window.saturating_add(len / 2);
        }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.throttle.change(|state| match self.len {
            Some(len) => state.in_flight -= len,
            None => state.audio_reads -= 1,
        });
    }
}

#[cfg(feature = "audio")]
impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.streams -= 1);
    }
}
