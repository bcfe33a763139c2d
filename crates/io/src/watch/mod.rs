//! Hearing of files that change.

#[cfg(feature = "watch")]
mod folder;

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "watch")]
pub use folder::FolderWatch;
use resident_core::identity::Key;
use resident_core::platform::MaybeSync;

pub enum Notice {
    Changed(Key),
    MayHaveChanged(Key),
    Warning(String),
}

pub trait Listener: Fn(Notice) + MaybeSync {}

impl<F: Fn(Notice) + MaybeSync> Listener for F {}

/// How a [`Source`](trait.Source.html) tells of changes to the files that it [watches](trait.Source.html#method.watch). It may be cloned,
/// kept, and used on any thread.
#[derive(Clone)]
pub struct Changes(Arc<dyn Listener>);

impl Changes {
    #[doc(hidden)]
    pub fn new(listener: impl Listener + 'static) -> Self {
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

    /// Watching does not work as it should. The host gets an [`Event::Warning`](enum.Event.html#variant.Warning).
    pub fn warn(&self, message: impl Into<String>) {
        (self.0)(Notice::Warning(message.into()));
    }

    /// Adds it to those that hear of a file, unless it is among them.
    #[doc(hidden)]
    pub fn join(&self, listeners: &mut Vec<Self>) {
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
