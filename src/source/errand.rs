//! What the manager and a source deep inside its source know of a read. It is set while that read is polled, so it passes through
//! every source that wraps another.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::priority::{Priority, Urgency};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Errand>>> = const { RefCell::new(None) };
}

pub(crate) struct Errand {
    urgency: Urgency,
    is_taken: AtomicBool,
}

struct Restore(Option<Arc<Errand>>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

impl Errand {
    pub fn new(urgency: Urgency) -> Arc<Self> {
        Arc::new(Self { urgency, is_taken: false.into() })
    }

    pub fn attend<F: Future + Unpin>(self: &Arc<Self>, mut read: F) -> impl Future<Output = F::Output> + Unpin {
        poll_fn(move |context| {
            let _restore = Restore(CURRENT.replace(Some(self.clone())));
            std::pin::Pin::new(&mut read).poll(context)
        })
    }

    /// For a source that times its reads and tries them again by itself. Returns how urgent this one is.
    pub fn take_charge() -> Urgency {
        CURRENT.with_borrow(|errand| {
            errand.iter().for_each(|errand| errand.is_taken.store(true, Ordering::Relaxed));
            errand.as_ref().map_or_else(|| Urgency::new(Priority::Normal), |errand| errand.urgency.clone())
        })
    }

    pub fn is_taken(&self) -> bool {
        self.is_taken.load(Ordering::Relaxed)
    }
}
