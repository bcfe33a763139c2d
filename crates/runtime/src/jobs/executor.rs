use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_task::Runnable;
use futures_util::FutureExt as _;
#[cfg(not(target_family = "wasm"))]
use parking_lot::MutexGuard;
use parking_lot::{Condvar, Mutex};
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::platform::MaybeSend;
use resident_core::priority::{Priority, Queue, Urgency};
#[cfg(not(target_family = "wasm"))]
use resident_formats::bands;
use resident_formats::slices;
use web_time::Instant;

use super::Timers;

/// Waking a thread costs the render thread more than the rest of a step does. So while there has been work lately,
/// one idle worker looks for more by itself, this often and this many times, and nobody has to be woken.
#[cfg(not(target_family = "wasm"))]
const NAP: Duration = Duration::from_micros(500);
#[cfg(not(target_family = "wasm"))]
const NAPS: u32 = 100;
/// The host's clock may run faster than the real one, so a worker that waits for a timer looks at least this often.
const TIMER_POLL: Duration = Duration::from_millis(50);

/// Without workers of its own to wait for timers, frames are asked for while one is due within this. An alarm waits for the others.
const SOON: Duration = Duration::from_secs(1);

/// Dropping it cancels the job, whose future is then dropped on the executor.
pub(crate) type Task = async_task::Task<()>;

/// The host's own threads, for [`Config::thread_pool`](crate::Config::thread_pool). A closure that takes a job is one.
#[cfg(not(target_family = "wasm"))]
pub trait ThreadPool: Send + Sync + 'static {
    /// Runs `job` soon, on one of its threads. It is called with locks held, so it must neither run the job itself nor use
    /// the library. A job ends after one decode or a millisecond of smaller work, and blocks only while a local file is read, or
    /// GPU memory is allocated or freed. Freeing takes one thread at most.
    fn spawn(&self, job: Box<dyn FnOnce() + Send>);
}

#[cfg(not(target_family = "wasm"))]
impl<F: Fn(Box<dyn FnOnce() + Send>) + Send + Sync + 'static> ThreadPool for F {
    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        self(job);
    }
}

/// Who runs the jobs.
#[derive(Clone)]
pub(crate) struct Threading {
    pub workers: usize,
    /// Lends the threads for those.
    #[cfg(not(target_family = "wasm"))]
    pub host: Option<Arc<dyn ThreadPool>>,
    /// What a step may spend on jobs when there are none.
    pub allowance: Option<Duration>,
    /// The host may run no step until it is woken.
    pub host_sleeps: bool,
}

impl Threading {
    pub fn of(workers: usize) -> Self {
        Self {
            workers: if cfg!(target_family = "wasm") { 0 } else { workers },
            #[cfg(not(target_family = "wasm"))]
            host: None,
            allowance: cfg!(target_family = "wasm").then_some(Duration::from_millis(2)),
            host_sleeps: false,
        }
    }

    fn own_threads(&self) -> usize {
        #[cfg(not(target_family = "wasm"))]
        if self.host.is_some() {
            return 0;
        }
        self.workers
    }
}

/// Runs jobs on threads of its own, on the host's, or without any, when it is asked to.
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct Executor(Arc<Pool>);

struct Pool {
    threading: Threading,
    timers: Arc<Timers>,
    state: Mutex<State>,
    more_work: Condvar,
    all_stopped: Condvar,
    /// Called when only a step can bring a job on.
    wake_host: Box<dyn Fn() + Send + Sync>,
}

/// One turn on a thread of the host's. However it ends, even unstarted, it makes way for another.
#[cfg(not(target_family = "wasm"))]
struct Shift(Arc<Pool>);

#[cfg(not(target_family = "wasm"))]
impl Shift {
    const LENGTH: Duration = Duration::from_millis(1);

    fn work(self) {
        let pool = self.0.clone();
        let started = Instant::now();
        let next = || pool.state.lock().ready.pop();
        bands::among(Executor(pool.clone()), || {
            while let Some(job) = next() {
                job.run();
                if started.elapsed() >= Self::LENGTH {
                    break;
                }
            }
        });
        drop(self);
        pool.start_shifts();
        if pool.has_timer_for_a_step() {
            (pool.wake_host)();
        }
    }
}

#[cfg(not(target_family = "wasm"))]
impl Drop for Shift {
    fn drop(&mut self) {
        self.0.state.lock().shifts -= 1;
        self.0.all_stopped.notify_all();
    }
}

#[derive(Default)]
struct State {
    /// It needs no cap of its own: it holds each job at most once, and the planner caps those.
    ready: Queue<Runnable>,
    someone_naps: bool,
    has_alarm: bool,
    stopping: bool,
    stopped: usize,
    /// Of its own threads.
    #[cfg(not(target_family = "wasm"))]
    busy: usize,
    shifts: usize,
}

impl Pool {
    /// Whether a timer is due soon. For a later one, an alarm is set.
    fn has_timer_for_a_step(self: &Arc<Self>) -> bool {
        let Some(time) = self.timers.next() else { return false };
        if time >= SOON && self.threading.host_sleeps && !std::mem::replace(&mut self.state.lock().has_alarm, true) {
            let pool = Arc::downgrade(self);
            let tick = move || pool.upgrade().is_some_and(|pool| pool.tick());
            if !super::alarm::repeat(TIMER_POLL, tick) {
                self.state.lock().has_alarm = false;
                return true;
            }
        }
        time < SOON
    }

    /// Fires the timers, whose jobs then ask for a step or a thread. Returns whether the alarm is still needed.
    fn tick(&self) -> bool {
        self.timers.fire();
        let mut state = self.state.lock();
        state.has_alarm = !state.stopping && self.timers.next().is_some();
        state.has_alarm
    }

    fn start_shifts(self: &Arc<Self>) {
        #[cfg(not(target_family = "wasm"))]
        if let Some(host) = &self.threading.host {
            let mut state = self.state.lock();
            if state.shifts < self.threading.workers && !state.ready.is_empty() && !state.stopping {
                state.shifts += 1;
                drop(state);
                let shift = Shift(self.clone());
                host.spawn(Box::new(|| shift.work()));
            }
        }
    }

    fn schedule(self: &Arc<Self>, urgency: Urgency, job: Runnable) {
        let mut state = self.state.lock();
        state.ready.push(urgency, job);
        let must_wake = !state.someone_naps;
        drop(state);
        if self.threading.workers == 0 {
            (self.wake_host)();
        } else if self.threading.own_threads() == 0 {
            self.start_shifts();
        } else if must_wake {
            self.more_work.notify_one();
        }
    }

    #[cfg(not(target_family = "wasm"))]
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
                state.busy += 1;
                MutexGuard::unlocked(&mut state, || {
                    if more {
                        self.more_work.notify_one();
                    }
                    job.run()
                });
                state.busy -= 1;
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

#[cfg(not(target_family = "wasm"))]
impl bands::Colleagues for Executor {
    fn one_is_idle(&self) -> bool {
        let state = self.0.state.lock();
        state.ready.is_empty() && state.busy + state.shifts < self.0.threading.workers
    }

    fn give(&self, job: Box<dyn FnOnce() + Send>) {
        self.run_soon(job);
    }
}

#[doc(hidden)]
impl Executor {
    pub(crate) fn new(
        threading: Threading,
        timers: Arc<Timers>,
        wake_host: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self> {
        let executor = Self(Arc::new(Pool {
            threading,
            timers,
            state: Default::default(),
            more_work: Default::default(),
            all_stopped: Default::default(),
            wake_host: Box::new(wake_host),
        }));
        #[cfg(not(target_family = "wasm"))]
        for index in 0..executor.0.threading.own_threads() {
            let pool = executor.0.clone();
            let work = move || bands::among(Executor(pool.clone()), || pool.work());
            if let Err(error) = std::thread::Builder::new().name(format!("resident-{index}")).spawn(work) {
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

    pub(crate) fn workers(&self) -> usize {
        self.0.threading.workers
    }

    pub fn has_workers(&self) -> bool {
        self.workers() > 0
    }

    pub(crate) fn has_own_threads(&self) -> bool {
        self.0.threading.own_threads() > 0
    }

    /// Whether a job is ready or soon will be, and only a step can see to that.
    pub fn waits_for_a_step(&self) -> bool {
        let is_ready = || !self.has_workers() && !self.0.state.lock().ready.is_empty();
        self.0.threading.own_threads() == 0 && (is_ready() || self.0.has_timer_for_a_step())
    }

    /// Fires the timers. Where there are no workers, it runs jobs for the allowance, and always one.
    pub fn run_without_workers(&self) {
        self.0.timers.fire();
        self.0.start_shifts();
        match self.0.threading.allowance.and_then(|time| Instant::now().checked_add(time)) {
            _ if self.has_workers() => {}
            None => self.run_ready(),
            end => slices::until(end, || {
                let next = || self.0.state.lock().ready.pop();
                while let Some(job) = next() {
                    job.run();
                    if slices::is_over() {
                        break;
                    }
                }
            }),
        }
    }

    /// But not those that become ready meanwhile.
    fn run_ready(&self) {
        let mut ready = std::mem::take(&mut self.0.state.lock().ready);
        while let Some(job) = ready.pop() {
            job.run();
        }
    }

    /// Lets the workers finish what is queued, and waits a while for that: one may be stuck in a read.
    pub fn stop(&self, patience: Duration) {
        self.0.timers.fire();
        let threads = self.0.threading.own_threads();
        if threads == 0 {
            self.run_ready();
        }
        let mut state = self.0.state.lock();
        state.stopping = true;
        self.0.more_work.notify_all();
        if self.has_workers() {
            self.0.all_stopped.wait_while_for(
                &mut state,
                |state| state.stopped < threads || state.shifts > 0,
                patience,
            );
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

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn idle_workers_take_bands_of_a_large_picture() {
        let host: Arc<dyn ThreadPool> = Arc::new(|job| drop(std::thread::spawn(job)));
        for host in [None, Some(host)] {
            let executor = Executor::new(Threading { host, ..Threading::of(2) }, Timers::new(None), || {}).unwrap();
            let painters = Arc::new((Mutex::new(HashSet::new()), Condvar::new()));
            let paint = move |_: &[u8], _, target: &mut [u8]| {
                let mut seen = painters.0.lock();
                seen.insert(std::thread::current().id());
                painters.1.notify_all();
                painters.1.wait_while_for(&mut seen, |seen| seen.len() < 2, Duration::from_secs(2));
                target.fill(seen.len().min(2) as u8);
            };
            let sheet = bands::Sheet { row_bytes: 4096, rows: 512, layers: 1, rows_together: 1 };
            let (sender, made) = crossbeam_channel::bounded(1);
            let job = async move { sender.send(bands::make(sheet, &mut Vec::new(), paint).await).unwrap() };
            let _task = executor.spawn(Urgency::new(Priority::Urgent), job);
            assert_eq!(made.recv().unwrap().last(), Some(&2));
            executor.stop(Duration::from_secs(10));
        }
    }
}
