//! The futures that wait for an entry or a scope.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{EntryId, Handle};
use resident_core::platform::MaybeSend;

use super::Resources;
use super::entries::Entries;
use super::scopes::ScopeId;
use super::shared::Shared;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Entry(EntryId),
    Scope(ScopeId),
}

#[derive(Default)]
pub(super) struct Waiters {
    /// A change of the subject moves them on.
    waiting: HashMap<Subject, Vec<Waker>>,
    /// The end of a step wakes them.
    due: Vec<Waker>,
}

impl Waiters {
    pub fn add(&mut self, subject: Subject, waker: &Waker) {
        let wakers = self.waiting.entry(subject).or_default();
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    }

    pub fn poll_entry(&mut self, entries: &Entries, id: EntryId, waker: &Waker) -> Poll<Result<()>> {
        let outcome = entries.outcome(id);
        if outcome.is_none() {
            self.add(Subject::Entry(id), waker);
        }
        outcome.map_or(Poll::Pending, Poll::Ready)
    }

    pub fn note_scopes(&mut self, scopes: Vec<ScopeId>) {
        for scope in scopes {
            self.note(Subject::Scope(scope));
        }
    }

    fn note(&mut self, subject: Subject) {
        self.due.extend(self.waiting.remove(&subject).into_iter().flatten());
    }

    pub fn note_change(&mut self, id: EntryId) {
        self.note(Subject::Entry(id));
    }

    pub fn note_end(&mut self) {
        self.due.extend(self.waiting.drain().flat_map(|(_, wakers)| wakers));
    }

    pub fn have_news(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn take_due(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.due)
    }
}

pub(super) fn no_such_handle() -> Error {
    Error::invalid("the handle is null, stale, or from another `Resources`")
}

pub(super) fn manager_is_gone() -> Error {
    Error::new(ErrorKind::Cancelled, "the manager is gone")
}

impl Resources {
    /// Resolves when the asset is [`Ready`](crate::State::Ready) or has failed, on any executor. It does no work itself: something
    /// else must call `begin_frame` or a blocking wait. It does not hold the asset.
    pub fn loaded<T>(&self, asset: impl Into<Handle<T>>) -> impl Future<Output = Result<()>> + MaybeSend + 'static {
        let shared = Arc::downgrade(&self.shared);
        let id = self.entry(asset);
        poll_fn(move |context| {
            Shared::reach(&shared, |engine, _| engine.waiters.poll_entry(&engine.entries, id, context.waker()))
                .unwrap_or(Poll::Ready(Err(manager_is_gone())))
        })
    }
}
