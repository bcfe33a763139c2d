//! Asking for assets.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use resident_core::error::Error;
use resident_core::identity::{EntryId, Handle, Key};
use resident_core::priority::Priority;
use resident_core::{Action, Interest};

use super::engine::Engine;
use super::shared::Shared;
use super::{Asset, Resources};
use crate::jobs::{AssetType, Dependency, LoadRequest};
use crate::resources::mailbox::Release;

/// A key with options, such as settings, a priority, or streaming. A function that takes a request also takes a plain key.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::{Asset, Priority, Request, Resources, Texture};
/// # fn run(resources: &Resources) {
/// let portrait: Asset<Texture> = resources.request(Request::new("portrait.png").priority(Priority::High));
/// # }
/// ```
#[must_use]
pub struct Request<T: AssetType> {
    dependency: Dependency<T>,
    terms: Terms,
}

impl<T: AssetType> Clone for Request<T> {
    fn clone(&self) -> Self {
        Self { dependency: self.dependency.duplicate(), terms: self.terms }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub interest: Interest,
    pub priority: Option<Priority>,
    pub deadline: Option<Duration>,
}

impl Terms {
    pub fn new(interest: Interest) -> Self {
        Self { interest, priority: None, deadline: None }
    }
}

impl<T: AssetType> Request<T> {
    /// For every level, with the default settings.
    pub fn new(key: impl Into<Key>) -> Self {
        Self { dependency: Dependency::new(key), terms: Terms::new(Interest::Whole) }
    }

    /// Sets the settings. The same file with others is another asset.
    pub fn settings(self, settings: impl Into<T::Settings>) -> Self {
        Self { dependency: self.dependency.settings(settings), ..self }
    }

    /// Asks only for the levels that are in demand, as [`Resources::stream`] does.
    pub fn streamed(mut self) -> Self {
        self.terms.interest = Interest::Streamed;
        self
    }

    /// By default it is the manifest's, or else [`Priority::Normal`].
    pub fn priority(mut self, priority: Priority) -> Self {
        self.terms.priority = Some(priority);
        self
    }

    /// It should be ready within this time. After half of it, it becomes urgent. After all of it, it is counted and
    /// [reported](crate::Event::Late), and goes on loading.
    pub fn deadline(mut self, time: Duration) -> Self {
        self.terms.deadline = Some(time);
        self
    }

    pub(super) fn to_parts(&self) -> (LoadRequest, Terms) {
        (LoadRequest::new(self.dependency.duplicate()), self.terms)
    }

    pub(super) fn into_parts(self) -> (LoadRequest, Terms) {
        (LoadRequest::new(self.dependency), self.terms)
    }
}

impl<T: AssetType, K: Into<Key>> From<K> for Request<T> {
    fn from(key: K) -> Self {
        Self::new(key)
    }
}

impl<T: AssetType> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.dependency).field(&self.terms).finish()
    }
}

/// Tries again what has failed of these entries and of their dependencies, be it a load or a reload.
pub(super) fn retry(shared: &Shared, engine: &mut Engine, ids: &[EntryId], accepts: impl Fn(&Error) -> bool) {
    let Engine { entries, reloads, .. } = engine;
    let family: Vec<_> = ids.iter().flat_map(|&id| entries.registry().family(id)).collect();
    let keys: HashSet<_> = family.iter().map(|&id| entries.registry()[id].key.clone()).collect();
    reloads.retry(shared, entries, |error| accepts(error) && error.key().is_some_and(|key| keys.contains(key)));
    for member in family {
        if entries.registry().error(member).is_some_and(&accepts) {
            entries.retry(member);
        }
    }
}

impl Resources {
    /// Asks for an asset with every level, and returns at once. Requests for the same asset share one load.
    pub fn load<T: AssetType>(&self, key: impl Into<Key>) -> Asset<T> {
        self.request(Request::new(key))
    }

    /// Asks for an asset with the levels that are in demand, and returns at once.
    ///
    /// Demand comes from [`place`](Self::place) and the views, or from [`demand`](Self::demand). Without any, a
    /// texture has only its tail: the levels from 64x64 down.
    pub fn stream<T: AssetType>(&self, key: impl Into<Key>) -> Asset<T> {
        self.request(Request::new(key).streamed())
    }

    /// As [`load`](Self::load), with settings such as a texture's [`Role`](crate::Role).
    pub fn load_with<T: AssetType>(&self, key: impl Into<Key>, settings: impl Into<T::Settings>) -> Asset<T> {
        self.request(Request::new(key).settings(settings))
    }

    /// As [`stream`](Self::stream), with settings.
    pub fn stream_with<T: AssetType>(&self, key: impl Into<Key>, settings: impl Into<T::Settings>) -> Asset<T> {
        self.request(Request::new(key).settings(settings).streamed())
    }

    /// Loads or streams an asset, with a priority or a deadline.
    pub fn request<T: AssetType>(&self, request: impl Into<Request<T>>) -> Asset<T> {
        let shared = &self.shared;
        let (request, terms) = request.into().into_parts();
        let key = request.key.clone();
        let fallback = request.fallback;
        let id = shared.edit(|engine| engine.entries.hold(shared, request, terms));
        let guard = Arc::new(shared.mailbox.release_on_drop(Release::Asset(id, terms.interest)));
        Asset { handle: Handle::new(shared.owner, id, fallback), key, guard }
    }

    /// Loads an asset into the cache, behind all other work and only into room that nothing else needs. Until it is asked
    /// for, it is the first to be evicted. The request's priority and deadline do not count.
    pub fn prefetch<T: AssetType>(&self, request: impl Into<Request<T>>) -> Handle<T> {
        let shared = &self.shared;
        let (request, terms) = request.into().into_parts();
        let fallback = request.fallback;
        Handle::new(
            shared.owner,
            shared.edit(|engine| engine.entries.prefetch(shared, request, terms.interest)),
            fallback,
        )
    }

    /// The asset, if it is held, cached or on its way. This loads nothing, and does not count as a use.
    pub fn find<T: AssetType>(&self, request: impl Into<Request<T>>) -> Option<Handle<T>> {
        let (request, _) = request.into().into_parts();
        let id = self.change(|engine| engine.entries.find(&request))?;
        Some(Handle::new(self.shared.owner, id, request.fallback))
    }

    /// Raises the priority of an asset that is on its way, and of all that it depends on.
    pub fn raise<T>(&self, asset: impl Into<Handle<T>>, priority: Priority) {
        let id = self.entry(asset);
        self.change(|engine| engine.entries.apply(Action::Raise(id, priority)));
    }

    /// Tries again what has failed of an asset and of its dependencies, under the same handles.
    pub fn retry<T>(&self, asset: impl Into<Handle<T>>) {
        let id = self.entry(asset);
        self.change(|engine| retry(&self.shared, engine, &[id], |_| true));
    }

    /// Tries again what has failed, of every asset that is in use.
    pub fn retry_all(&self) {
        self.change(|engine| {
            engine.reloads.retry(&self.shared, &mut engine.entries, |_| true);
            for id in engine.entries.registry().errors().map(|(id, _)| id).collect::<Vec<_>>() {
                engine.entries.retry(id);
            }
        });
    }
}
