//! The calls that block. The browser has none.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use resident_core::budget::Usage;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Handle;
use resident_core::{Action, Interest};

use super::engine::Engine;
use super::shared::Shared;
use super::{Explanation, Keeper, Resources};

/// wgpu tells of finished work only when it is polled, so a wait on the GPU polls this often.
const GPU_POLL: Duration = Duration::from_micros(250);
/// Another thread's step may take the news that a wait is listening for, so it also looks by itself this often.
const RECHECK: Duration = Duration::from_millis(10);

/// What [`Resources::shutdown`] could not free.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Leftovers {
    /// The assets that a caller, a scope or a lease still held, in the order of their keys.
    pub held: Vec<Explanation>,
    /// What is still charged. That is nothing, unless an asset, a frame or an audio stream is still held, or the GPU or
    /// a worker did not finish in time.
    pub usage: Usage,
}

impl Display for Leftovers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is still charged, and {} assets are held", self.usage.total(), self.held.len())?;
        self.held.iter().try_for_each(|asset| write!(f, "\n  {asset}"))
    }
}

impl Shared {
    /// `None` if the time is up, or the manager is gone.
    pub(super) fn step_until<R>(
        self: &Arc<Self>,
        timeout: Duration,
        mut done: impl FnMut(&mut Engine) -> Option<R>,
    ) -> Option<R> {
        let started = Instant::now();
        loop {
            self.engine.lock().publisher.end_interval();
            let (result, has_news, busy) =
                self.step(None, |engine| (done(engine), engine.entries.inspect().has_news(), engine.needs_step()))?;
            let left = timeout.saturating_sub(started.elapsed());
            if result.is_some() || left.is_zero() {
                return result;
            }
            if !has_news {
                self.mailbox.notifier.wait(left.min(if busy { GPU_POLL } else { RECHECK }));
            }
        }
    }

    pub(super) fn wait_ended(&self, standing: impl Display, timeout: Duration) -> Error {
        if self.engine.lock().has_ended {
            return super::waiters::manager_is_gone();
        }
        let cause = if self.engine.lock().entries.inspect().has_device() { "" } else { ": there is no device" };
        Error::new(ErrorKind::TimedOut, format!("still {standing} after {timeout:?}{cause}"))
    }
}

impl Resources {
    /// Keeps loading going, as `begin_frame` does, until the asset is [`Ready`](crate::State::Ready) or has failed. The next frame
    /// sees it. It needs no frame loop, and may be called while one runs on another thread.
    ///
    /// # Errors
    /// The asset's own error, or [`ErrorKind::TimedOut`].
    pub fn wait<T>(&self, asset: impl Into<Handle<T>>, timeout: Duration) -> Result<()> {
        let id = self.entry(asset);
        self.shared.step_until(timeout, |engine| engine.entries.outcome(id)).unwrap_or_else(|| {
            let error = self.shared.wait_ended("loading", timeout);
            Err(self
                .shared
                .engine
                .lock()
                .entries
                .registry()
                .get(id)
                .into_iter()
                .fold(error, |error, entry| error.of(&entry.key)))
        })
    }

    /// Keeps loading going until `done` says so, which may use the manager. Returns `false` if the time was up first.
    pub fn wait_until(&self, timeout: Duration, mut done: impl FnMut() -> bool) -> bool {
        let started = Instant::now();
        loop {
            let left = timeout.saturating_sub(started.elapsed());
            self.shared.step_until(Duration::ZERO, |_| Some(()));
            match done() {
                false if !left.is_zero() => self.shared.mailbox.notifier.wait(left.min(4 * GPU_POLL)),
                is_done => return is_done,
            }
        }
    }

    /// Cancels all work, empties the cache, waits up to `timeout` for the GPU and the workers, and ends the manager.
    ///
    /// What outlives it stays safe: handles look up as fallbacks, and leases and frames keep what they have.
    pub fn shutdown(self, timeout: Duration) -> Leftovers {
        let started = Instant::now();
        let shared = self.shared.clone();
        let left = || timeout.saturating_sub(started.elapsed());
        let held = self.change_after_releases(|engine| {
            let mut held = super::diagnostics::explain_all(engine);
            let is_users =
                |keeper: &Keeper| matches!(keeper, Keeper::Callers(_) | Keeper::Scope(_) | Keeper::Leases(_));
            held.retain(|asset| asset.keepers.iter().any(is_users));
            engine.entries.catalog.cancel_jobs();
            engine.updates = Default::default();
            engine.chores = Default::default();
            engine.entries.apply(Action::Close);
            held
        });
        let idle = |engine: &mut Engine| (engine.entries.inspect().is_idle() && !engine.needs_step()).then_some(());
        if shared.step_until(left(), idle).is_some() {
            shared.edit(|engine| {
                for id in engine.publisher.contents.fallback_meshes {
                    engine.entries.apply(Action::Release(id, Interest::Streamed));
                }
            });
            shared.step_until(left(), idle);
        }
        self.end(left());
        drop(self);
        let ledger = shared.ledger.clone();
        // The belt and the fallback textures go with the engine. The charges of what is still held outlast it, and so show.
        let _charges = Arc::into_inner(shared).map(|shared| shared.engine.into_inner().entries.residency);
        Leftovers { held, usage: ledger.usage() }
    }
}
