//! Sets of assets that are taken and released together.

mod progress;
mod state;

use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::Poll;

pub use progress::Progress;
use resident_core::error::{Error, Result};
use resident_core::identity::{EntryId, Handle, Owner};
use resident_core::platform::MaybeSend;
use resident_core::priority::Priority;
use resident_core::{Action, Importance, View};
pub(super) use state::{ScopeId, Scopes};

use super::engine::Engine;
use super::notifier::News;
use super::requests::Terms;
use super::shared::Shared;
use super::waiters::{Subject, manager_is_gone};
use super::{DropGuard, Event, Request, Resources};
use crate::jobs::{AssetType, LoadRequest};
use crate::resources::mailbox::Release;

/// A set of assets that is held as one, such as a level. Dropping it releases them, and cancels those that nobody else
/// wants. Once the manager is gone it is empty.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources) {
/// let level = resources.scope("harbour");
/// let ships = level.add::<Model>(Request::new("ships.glb").streamed());
/// level.add::<Texture>("sky.ktx2");
/// // In each frame of the loading screen:
/// println!("{:.0}%", 100.0 * level.progress().by_count());
/// # }
/// ```
#[must_use = "dropping a scope cancels its loads"]
pub struct Scope {
    id: ScopeId,
    shared: Weak<Shared>,
    _guard: DropGuard,
}

impl Resources {
    /// An empty scope. `name` is for errors and explanations.
    pub fn scope(&self, name: impl Into<String>) -> Scope {
        let id = self.shared.engine.lock().scopes.open(name.into());
        Scope {
            id,
            shared: Arc::downgrade(&self.shared),
            _guard: self.shared.mailbox.release_on_drop(Release::Scope(id)),
        }
    }
}

impl Scope {
    fn change<R>(&self, change: impl FnOnce(&mut Engine) -> R) -> Option<R> {
        Shared::reach(&self.shared, |engine, shared| shared.change(engine, change))
    }

    /// Asks for an asset, and holds it from now on. The handle is good for as long as the scope lives.
    pub fn add<T: AssetType>(&self, request: impl Into<Request<T>>) -> Handle<T> {
        let (request, terms) = request.into().into_parts();
        let fallback = request.fallback;
        self.add_order(request, terms).map(|(owner, id)| Handle::new(owner, id, fallback)).unwrap_or_default()
    }

    pub(super) fn add_order(&self, request: LoadRequest, terms: Terms) -> Option<(Owner, EntryId)> {
        Shared::reach(&self.shared, |engine, shared| {
            let id = engine.scopes.add(shared, &mut engine.entries, self.id, request, terms);
            // If it is there already, only a step tells of it.
            shared.mailbox.notifier.notify(News::Work);
            (shared.owner, id)
        })
    }

    /// Makes the scope wait for the levels that a camera will need too, so that [`Event::Finished`] means that it can be shown.
    ///
    /// [Place](Resources::place) the scope's models right after adding them. The view need not be given to `begin_frame` meanwhile.
    /// Where the budget is short, it is ready with what that allows.
    pub fn include_view(&self, view: View) {
        Shared::reach(&self.shared, |engine, shared| {
            let id = engine.entries.residency.prefetch_view(view);
            engine.scopes.include_view(self.id, (id, shared.mailbox.release_on_drop(Release::View(id))));
            shared.mailbox.notifier.notify(News::Work);
        });
    }

    /// [`Resources::set_max_texture_size_of`] each of its assets, and those that are added later. When the scope ends, they have
    /// that of another scope which holds them, or the manager's.
    pub fn set_max_texture_size(&self, side: impl Into<Option<u32>>) {
        self.change(|engine| engine.scopes.set_max_texture_size(&mut engine.entries, self.id, side.into()));
    }

    /// As of the last frame. It costs a little for each asset, so ask once a frame.
    pub fn progress(&self) -> Progress {
        self.change(|engine| engine.scopes.progress(&engine.entries, self.id)).unwrap_or_default()
    }

    /// What has happened since the last call, oldest first. `Finished` comes whenever a frame finds nothing left loading.
    pub fn take_events(&self) -> Vec<Event> {
        self.change(|engine| engine.scopes.take_events(self.id)).unwrap_or_default()
    }

    /// The error of each asset that has failed, in the order in which they were added.
    pub fn failures(&self) -> Vec<Error> {
        self.change(|engine| engine.scopes.failures(&engine.entries, self.id)).unwrap_or_default()
    }

    /// [`Resources::retry`] for each of its assets.
    pub fn retry(&self) {
        self.retry_if(|_| true);
    }

    fn retry_if(&self, accepts: fn(&Error) -> bool) {
        Shared::reach(&self.shared, |engine, shared| {
            shared.change(engine, |engine| {
                super::requests::retry(shared, engine, &engine.scopes.members(self.id), accepts)
            });
        });
    }

    /// [`Resources::raise`] for each of its assets.
    pub fn raise(&self, priority: Priority) {
        self.change(|engine| {
            for id in engine.scopes.members(self.id) {
                engine.entries.apply(Action::Raise(id, priority));
            }
        });
    }

    /// [`Resources::set_importance`] for each of its assets, and for those that are added later. When the scope ends, they
    /// have that of another scope which holds them, or none.
    pub fn set_importance(&self, importance: impl Into<Option<Importance>>) {
        self.change(|engine| engine.scopes.set_importance(&mut engine.entries, self.id, importance.into()));
    }

    /// Keeps `outgoing` until every asset of this scope is ready, and then releases it. Call it when all have been added.
    /// What the two share is neither released nor read again. The rest goes to the [cache](crate::Cache).
    ///
    /// If some asset fails or does not fit, `outgoing` stays: call [`release_outgoing`](Self::release_outgoing) to go on
    /// without it, or [`cancel`](Self::cancel) to have it back.
    pub fn replace(&self, outgoing: Scope) {
        if Weak::ptr_eq(&self.shared, &outgoing.shared) {
            self.change(|engine| engine.scopes.set_outgoing(self.id, Some(outgoing)));
            self.shared.upgrade().inspect(|shared| shared.mailbox.notifier.notify(News::Work));
        }
    }

    /// Unloads the scope that this one replaces now, except for what the two share, and tries again what did not fit.
    pub fn release_outgoing(&self) {
        self.change(|engine| engine.scopes.release_outgoing(&mut engine.entries, self.id));
        self.retry_if(Error::is_for_lack_of_memory);
    }

    /// Drops it, and gives back the scope that it was still to replace.
    pub fn cancel(self) -> Option<Scope> {
        self.change(|engine| engine.scopes.set_outgoing(self.id, None)).flatten()
    }

    /// Resolves when each asset is ready or has failed, with the first failure. Like [`Resources::loaded`], it needs
    /// frames or a blocking wait to go on meanwhile.
    pub fn loaded(&self) -> impl Future<Output = Result<()>> + MaybeSend + '_ {
        poll_fn(|context| {
            let poll = |engine: &mut Engine| {
                let outcome = engine.scopes.outcome(&mut engine.entries, self.id);
                if outcome.is_none() {
                    engine.waiters.add(Subject::Scope(self.id), context.waker());
                }
                outcome.map_or(Poll::Pending, Poll::Ready)
            };
            self.change(poll).unwrap_or(Poll::Ready(Err(manager_is_gone())))
        })
    }

    /// Blocks until then, as [`Resources::wait`] does.
    ///
    /// # Errors
    /// The first failure, or that it does not fit beside the scope that it replaces, or
    /// [`TimedOut`](crate::ErrorKind::TimedOut).
    #[cfg(not(target_family = "wasm"))]
    pub fn wait(&self, timeout: std::time::Duration) -> Result<()> {
        let shared = self.shared.upgrade().ok_or_else(manager_is_gone)?;
        let outcome = shared.step_until(timeout, |engine| engine.scopes.outcome(&mut engine.entries, self.id));
        outcome.unwrap_or_else(|| Err(shared.wait_ended(format!("at {}", self.progress()), timeout)))
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(&self.id).finish()
    }
}
