//! Hearing of files that change.

#[cfg(feature = "watch")]
mod folder;

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "watch")]
pub(crate) use folder::FolderWatch;

use crate::identity::Key;
use crate::platform::MaybeSync;

pub(crate) enum Notice {
    Changed(Key),
    MayHaveChanged(Key),
    Warning(String),
}

pub(crate) trait Listener: Fn(Notice) + MaybeSync {}

impl<F: Fn(Notice) + MaybeSync> Listener for F {}

/// How a [`Source`](crate::Source) tells of changes to the files that it [watches](crate::Source::watch). It may be cloned,
/// kept, and used on any thread.
#[derive(Clone)]
pub struct Changes(Arc<dyn Listener>);

impl Changes {
    pub(crate) fn new(listener: impl Listener + 'static) -> Self {
        Self(Arc::new(listener))
    }

    /// The file was written, made or deleted. Telling of it too often costs only reads.
    pub fn changed(&self, key: &Key) {
        (self.0)(Notice::Changed(key.whole()));
    }

    /// It may have been: its revision is asked for, with a read of no bytes.
    pub fn may_have_changed(&self, key: &Key) {
        (self.0)(Notice::MayHaveChanged(key.whole()));
    }

    /// Watching does not work as it should. The host gets an [`Event::Warning`](crate::Event::Warning).
    pub fn warn(&self, message: impl Into<String>) {
        (self.0)(Notice::Warning(message.into()));
    }

    /// Adds it to those that hear of a file, unless it is among them.
    pub(crate) fn join(&self, listeners: &mut Vec<Self>) {
        if !listeners.iter().any(|known| Arc::ptr_eq(&known.0, &self.0)) {
            listeners.push(self.clone());
        }
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}
