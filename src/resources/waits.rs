//! The calls that block. The browser has none.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Resources;
use super::engine::Engine;
use crate::budget::Usage;
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Handle;
use crate::residency::{Interest, State};

/// wgpu tells of finished work only when it is polled, so a wait on the GPU polls this often.
const GPU_POLL: Duration = Duration::from_micros(250);
/// Another thread's step may take the news that a wait is listening for, so it also looks by itself this often.
const RECHECK: Duration = Duration::from_millis(10);

impl Resources {
    /// Runs steps, as `begin_frame` does, until the asset is [`Ready`](State::Ready) or has failed. The next frame
    /// sees it. It needs no frame loop, and may be called while one runs on another thread.
    ///
    /// # Errors
    /// The asset's own error, or [`ErrorKind::TimedOut`].
    pub fn wait<T>(&self, asset: impl Into<Handle<T>>, timeout: Duration) -> Result<()> {
        let asset = asset.into();
        let settled = |engine: &mut Engine| match self.state_in(engine, asset) {
            State::Loading => None,
            State::Ready => Some(Ok(())),
            State::Failed(error) => Some(Err(error)),
        };
        self.step_until(timeout, settled).unwrap_or_else(|| {
            let error = Error::new(ErrorKind::TimedOut, format!("still loading after {timeout:?}"));
            Err(match self.shared.engine.lock().residency.key(asset.entry) {
                Some(key) => error.of(key),
                None => error,
            })
        })
    }

    /// Waits until all that was given up has been destroyed, and ends the manager.
    ///
    /// Returns what is still charged. That is nothing, unless an asset or a frame is still held, or the GPU did not
    /// finish in time.
    pub fn shutdown(self, timeout: Duration) -> Usage {
        let started = Instant::now();
        let idle = |engine: &mut Engine| (engine.residency.is_idle() && !engine.needs_step()).then_some(());
        // A model that is still loading may need the fallback meshes, so they go last.
        if self.step_until(timeout, idle).is_some() {
            let mut engine = self.shared.engine.lock();
            for id in engine.publisher.contents.fallback_meshes {
                engine.residency.release(id, Interest::Streamed);
            }
            drop(engine);
            self.step_until(timeout.saturating_sub(started.elapsed()), idle);
        }
        let (ledger, shared) = (self.shared.ledger.clone(), self.shared.clone());
        drop(self);
        // The belt and the fallback textures go with the engine. The books of what is still held outlast it, and so show.
        let _books = Arc::into_inner(shared).map(|shared| shared.engine.into_inner().into_residency());
        ledger.usage()
    }

    fn step_until<R>(&self, timeout: Duration, mut done: impl FnMut(&mut Engine) -> Option<R>) -> Option<R> {
        let started = Instant::now();
        loop {
            self.shared.engine.lock().publisher.end_interval();
            let (result, busy) = self.shared.step(None, |engine| (done(engine), engine.needs_step()));
            let left = timeout.saturating_sub(started.elapsed());
            if result.is_some() || left.is_zero() {
                return result;
            }
            self.shared.mailbox.bell.wait(left.min(if busy { GPU_POLL } else { RECHECK }));
        }
    }
}
