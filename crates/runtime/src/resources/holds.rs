//! A caller's hold on an asset.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use resident_core::identity::{Handle, Key};

use super::DropGuard;

/// Keeps an asset loaded, as an `Arc` keeps its value. [`Resources::load`](crate::Resources::load) and
/// [`stream`](crate::Resources::stream) return one.
///
/// Dropping the last clone cancels this caller's interest, and nobody else's. An asset that nobody holds goes to the
/// [cache](crate::Cache).
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources) {
/// let logo: Asset<Texture> = resources.load("logo.png");
/// let handle = logo.handle(); // it can be copied, and is good while `logo` lives
/// let is_there = resources.state(&logo) == State::Ready;
/// drop(logo); // now it may be unloaded
/// # }
/// ```
#[must_use = "dropping an asset cancels its load"]
pub struct Asset<T> {
    pub(super) handle: Handle<T>,
    pub(super) key: Key,
    pub(super) guard: Arc<DropGuard>,
}

impl<T> Asset<T> {
    /// Its name in lookups, which keeps nothing alive.
    pub fn handle(&self) -> Handle<T> {
        self.handle
    }

    /// Where it is found.
    pub fn key(&self) -> &Key {
        &self.key
    }
}

impl<T> Clone for Asset<T> {
    fn clone(&self) -> Self {
        Self { handle: self.handle, key: self.key.clone(), guard: self.guard.clone() }
    }
}

/// Two are equal if they hold the same asset, whoever has asked for it.
impl<T> PartialEq for Asset<T> {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl<T> Eq for Asset<T> {}

impl<T> Hash for Asset<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.handle.hash(state);
    }
}

impl<T> From<&Asset<T>> for Handle<T> {
    fn from(asset: &Asset<T>) -> Self {
        asset.handle
    }
}

impl<T> fmt::Debug for Asset<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Asset").field(&self.key).field(&self.handle).finish()
    }
}
