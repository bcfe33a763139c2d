//! What the manager and a source deep inside its source know of a read. It is set while that read is polled, so it passes through
//! every source that wraps another, even one that implements only `Source::read`.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use resident_core::priority::{Priority, Urgency};

thread_local! {
    static CURRENT: RefCell<Option<Arc<ReadContext>>> = const { RefCell::new(None) };
    static IS_VERIFIED: Cell<bool> = const { Cell::new(false) };
}

/// How a source that takes charge of a read should treat it.
#[derive(Clone)]
pub struct ReadOptions {
    pub urgency: Urgency,
    /// It only asks whether an outage is over. The manager paces those, so it is sent at once, and only once.
    pub is_probe: bool,
    /// The caller checks the bytes against hashes of its own, so they need no revision that can be trusted.
    pub is_verified: bool,
}

/// Sets [`ReadOptions::is_verified`] for a read.
pub fn verified_by_caller<F: Future + Unpin>(mut read: F) -> impl Future<Output = F::Output> {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_VERIFIED.set(self.0);
        }
    }
    poll_fn(move |context| {
        let _restore = Restore(IS_VERIFIED.replace(true));
        std::pin::Pin::new(&mut read).poll(context)
    })
}

pub struct ReadContext {
    urgency: Urgency,
    is_probe: bool,
    is_taken: AtomicBool,
}

struct Restore(Option<Arc<ReadContext>>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

impl ReadContext {
    pub fn new(urgency: Urgency) -> Arc<Self> {
        Arc::new(Self { urgency, is_probe: false, is_taken: false.into() })
    }

    pub fn probe() -> Arc<Self> {
        Arc::new(Self { urgency: Urgency::new(Priority::Normal), is_probe: true, is_taken: false.into() })
    }

    pub fn scope<F: Future + Unpin>(self: &Arc<Self>, mut read: F) -> impl Future<Output = F::Output> + Unpin {
        poll_fn(move |context| {
            let _restore = Restore(CURRENT.replace(Some(self.clone())));
            std::pin::Pin::new(&mut read).poll(context)
        })
    }

    /// Of the read that is being polled.
    pub fn priority() -> Priority {
        CURRENT.with_borrow(|context| context.as_ref().map_or(Priority::Normal, |it| it.urgency.get()))
    }

    /// For a source that times its reads and tries them again by itself.
    pub fn take_charge() -> ReadOptions {
        let read_context =
            CURRENT.with_borrow(Clone::clone).unwrap_or_else(|| Self::new(Urgency::new(Priority::Normal)));
        read_context.is_taken.store(true, Ordering::Relaxed);
        ReadOptions {
            urgency: read_context.urgency.clone(),
            is_probe: read_context.is_probe,
            is_verified: IS_VERIFIED.get(),
        }
    }

    pub fn is_taken(&self) -> bool {
        self.is_taken.load(Ordering::Relaxed)
    }
}
