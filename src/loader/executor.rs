use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_task::Runnable;
use futures_util::FutureExt as _;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::{Error, ErrorKind, Result};
use crate::platform::MaybeSend;

/// Waking a thread costs the render thread more than the rest of a step does. So while there has been work lately,
/// one idle worker looks for more by itself, this often and this many times, and nobody has to be woken.
const NAP: Duration = Duration::from_micros(500);
const NAPS: u32 = 100;

/// Dropping it cancels the job, whose future is then dropped on the executor.
pub(crate) type Task = async_task::Task<()>;

/// Runs jobs on worker threads, or without any, when it is asked to.
pub(crate) struct Executor(Arc<Pool>);

struct Pool {
    workers: usize,
    state: Mutex<State>,
    more_work: Condvar,
    all_stopped: Condvar,
    /// Called when a job is ready and there are no workers.
    nudge: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    /// It needs no cap of its own: it holds each job at most once, and the planner caps those.
    ready: VecDeque<Runnable>,
    someone_naps: bool,
    stopping: bool,
    stopped: usize,
}

impl Pool {
    fn schedule(&self, job: Runnable) {
        let mut state = self.state.lock();
        state.ready.push_back(job);
        let must_wake = !state.someone_naps;
        drop(state);
        if self.workers == 0 {
            (self.nudge)();
        } else if must_wake {
            self.more_work.notify_one();
        }
    }

    fn work(&self) {
        let mut state = self.state.lock();
        let mut naps_left = 0;
        loop {
            if let Some(job) = state.ready.pop_front() {
                let more = !state.ready.is_empty();
                MutexGuard::unlocked(&mut state, || {
                    if more {
                        self.more_work.notify_one();
                    }
                    job.run()
                });
                naps_left = NAPS;
            } else if state.stopping {
                break;
            } else if naps_left > 0 && !state.someone_naps {
                naps_left -= 1;
                state.someone_naps = true;
                self.more_work.wait_for(&mut state, NAP);
                state.someone_naps = false;
            } else {
                self.more_work.wait(&mut state);
            }
        }
        state.stopped += 1;
        self.all_stopped.notify_all();
    }
}

impl Executor {
    pub fn new(workers: usize, nudge: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let (state, more_work, all_stopped) = Default::default();
        let executor = Self(Arc::new(Pool { workers, state, more_work, all_stopped, nudge: Box::new(nudge) }));
        for index in 0..workers {
            let pool = executor.0.clone();
            if let Err(error) = std::thread::Builder::new().name(format!("resident-{index}")).spawn(move || pool.work())
            {
                executor.stop(Duration::ZERO);
                return Err(Error::unsupported(format!("a worker thread could not be started: {error}")));
            }
        }
        Ok(executor)
    }

    pub fn spawn(&self, job: impl Future<Output = ()> + MaybeSend + 'static) -> Task {
        // A job that is woken after the pool has gone is dropped.
        let pool = Arc::downgrade(&self.0);
        let schedule = move |job| pool.upgrade().map_or((), |pool| pool.schedule(job));
        #[cfg(not(target_family = "wasm"))]
        let (runnable, task) = async_task::spawn(job, schedule);
        #[cfg(target_family = "wasm")]
        let (runnable, task) = async_task::spawn_local(job, schedule);
        runnable.schedule();
        task
    }

    /// Where there are no workers, runs the jobs that are ready, but not those that become so meanwhile.
    pub fn run_without_workers(&self) {
        if self.0.workers == 0 {
            let ready = std::mem::take(&mut self.0.state.lock().ready);
            for job in ready {
                job.run();
            }
        }
    }

    /// Lets the workers finish what is queued, and waits a while for that: one may be stuck in a read.
    pub fn stop(&self, patience: Duration) {
        self.run_without_workers();
        let mut state = self.0.state.lock();
        state.stopping = true;
        self.0.more_work.notify_all();
        if self.0.workers > 0 {
            self.0.all_stopped.wait_while_for(&mut state, |state| state.stopped < self.0.workers, patience);
        }
    }

    /// Turns a panic in `job`, which runs decoders on untrusted bytes, into the failure of that job.
    pub async fn guard<T>(job: impl Future<Output = Result<T>>) -> Result<T> {
        AssertUnwindSafe(job).catch_unwind().await.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Error::new(ErrorKind::Invalid, format!("its loader panicked: {}", message.unwrap_or("no message"))))
        })
    }
}
