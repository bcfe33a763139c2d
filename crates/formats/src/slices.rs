//! Cuts long work short where jobs run on the render thread. On a worker nothing here has an effect.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;

use futures_util::FutureExt as _;
use web_time::Instant;

/// So many bytes take well under a millisecond to copy, hash or convert.
pub const PIECE: usize = 128 << 10;

thread_local! {
    static END: Cell<Option<Instant>> = const { Cell::new(None) };
}

struct Restore(Option<Instant>);

impl Drop for Restore {
    fn drop(&mut self) {
        END.set(self.0);
    }
}

/// The jobs that `run` polls pause from `end` on.
pub fn until<R>(end: Option<Instant>, run: impl FnOnce() -> R) -> R {
    let _restore = Restore(END.replace(end));
    run()
}

pub fn are_cut() -> bool {
    END.get().is_some()
}

pub fn is_over() -> bool {
    END.get().is_some_and(|end| Instant::now() >= end)
}

/// Goes on in the next slice, if this one is over.
pub async fn pause() {
    if is_over() {
        give_way().await;
    }
}

/// Lets the other jobs that are ready run first.
pub async fn give_way() {
    let mut must_wait = true;
    poll_fn(|context| {
        if !std::mem::take(&mut must_wait) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Without a pause. `None` if it waits for something else.
pub fn at_once<F: Future>(work: F) -> Option<F::Output> {
    until(None, || work.now_or_never())
}
