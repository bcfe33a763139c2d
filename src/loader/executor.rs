use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_task::Runnable;
use futures_util::FutureExt as _;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Timers;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::MaybeSend;
use crate::priority::{Priority, Queue, Urgency};

/// Waking a thread costs the render thread more than the rest of a step does. So while there has been work lately,
/// one idle worker looks for more by itself, this often and this many times, and nobody has to be woken.
const NAP: Duration = Duration::from_micros(500);
const NAPS: u32 = 100;
/// The host's clock may run faster than the real one, so a worker that waits for a timer looks at least this often.
const TIMER_POLL: Duration = Duration::from_millis(50);

/// Dropping it cancels the job, whose future is then dropped on the executor.
pub(crate) type Task = async_task::Task<()>;

/// Runs jobs on worker threads, or without any, when it is asked to.
pub(crate) struct Executor(Arc<Pool>);

struct Pool {
    workers: usize,
    timers: Arc<Timers>,
    state: Mutex<State>,
    more_work: Condvar,
    all_stopped: Condvar,
    /// Called when a job is ready and there are no workers.
    nudge: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    /// It needs no cap of its own: it holds each job at most once, and the planner caps those.
    ready: Queue<Runnable>,
    someone_naps: bool,
    stopping: bool,
    stopped: usize,
}

impl Pool {
    fn schedule(&self, urgency: Urgency, job: Runnable) {
        let mut state = self.state.lock();
        state.ready.push(urgency, job);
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
            let timer = MutexGuard::unlocked(&mut state, || {
                self.timers.fire();
                self.timers.next()
            });
            if let Some(job) = state.ready.pop() {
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
            } else if let Some(timer) = timer {
                self.more_work.wait_for(&mut state, timer.clamp(NAP, TIMER_POLL));
            } else {
                self.more_work.wait(&mut state);
            }
        }
        state.stopped += 1;
        self.all_stopped.notify_all();
    }
}

impl Executor {
    pub fn new(workers: usize, timers: Arc<Timers>, nudge: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let (state, more_work, all_stopped) = Default::default();
        let executor = Self(Arc::new(Pool { workers, timers, state, more_work, all_stopped, nudge: Box::new(nudge) }));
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

    /// For a short job that frees memory or unblocks others.
    pub fn run_soon(&self, job: impl FnOnce() + MaybeSend + 'static) {
        self.spawn(Urgency::new(Priority::Urgent), async move { job() }).detach();
    }

    pub fn spawn(&self, urgency: Urgency, job: impl Future<Output = ()> + MaybeSend + 'static) -> Task {
        // A job that is woken after the pool has gone is dropped.
        let pool = Arc::downgrade(&self.0);
        let schedule = move |job| pool.upgrade().map_or((), |pool| pool.schedule(urgency.clone(), job));
        #[cfg(not(target_family = "wasm"))]
        let (runnable, task) = async_task::spawn(job, schedule);
        #[cfg(target_family = "wasm")]
        let (runnable, task) = async_task::spawn_local(job, schedule);
        runnable.schedule();
        task
    }

    pub fn has_workers(&self) -> bool {
        self.0.workers > 0
    }

    /// Whether a job will soon be ready, and only a step can see to that.
    pub fn waits_for_a_step(&self) -> bool {
        const SOON: Duration = Duration::from_secs(5);
        !self.has_workers() && self.0.timers.next().is_some_and(|time| time < SOON)
    }

    /// Fires the timers. Where there are no workers, runs the jobs that are ready, but not those that become so meanwhile.
    pub fn run_without_workers(&self) {
        self.0.timers.fire();
        if self.0.workers == 0 {
            let mut ready = std::mem::take(&mut self.0.state.lock().ready);
            while let Some(job) = ready.pop() {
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
