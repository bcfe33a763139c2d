//! Switches with which the simulator's tests break a promise on purpose, to show that it would be noticed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Promise {
    HardBudget,
    NoEarlyFree,
    NoStaleHandle,
    LastGoodVersion,
}

#[cfg(not(test))]
pub(crate) const fn broken(_: Promise) -> bool {
    false
}

#[cfg(test)]
thread_local! {
    pub(crate) static BROKEN: std::cell::Cell<Option<Promise>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
pub(crate) fn broken(promise: Promise) -> bool {
    BROKEN.get() == Some(promise)
}
