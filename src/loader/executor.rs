use std::panic::AssertUnwindSafe;
use std::time::Duration;

use async_task::Runnable;
use crossbeam_channel::{Receiver, Sender};
use futures_util::FutureExt as _;

use crate::error::{Error, ErrorKind, Result};
use crate::platform::MaybeSend;

/// Dropping it cancels the job, whose future is then dropped on the executor.
pub(crate) type Task = async_task::Task<()>;

/// Runs jobs on worker threads, or without any, when it is asked to.
///
/// Its queue needs no cap of its own: it holds each job at most once, and the planner caps those.
pub(crate) struct Executor {
    /// `None` tells one worker to stop.
    queue: Sender<Option<Runnable>>,
    ready: Receiver<Option<Runnable>>,
    workers: usize,
    /// Disconnects when every worker has stopped.
    stopped: Receiver<()>,
    /// Called when a job is ready and there is no worker to take it.
    nudge: std::sync::Arc<dyn Fn() + Send + Sync>,
}

impl Executor {
    pub fn new(workers: usize, nudge: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let (queue, ready) = crossbeam_channel::unbounded::<Option<Runnable>>();
        let (running, stopped) = crossbeam_channel::bounded(0);
        let executor = Self { queue, ready, workers, stopped, nudge: std::sync::Arc::new(nudge) };
        for index in 0..workers {
            let (ready, running) = (executor.ready.clone(), running.clone());
            let work = move || {
                while let Ok(Some(job)) = ready.recv() {
                    job.run();
                }
                drop::<Sender<()>>(running);
            };
            std::thread::Builder::new()
                .name(format!("resident-{index}"))
                .spawn(work)
                .map_err(|error| Error::unsupported(format!("a worker thread could not be started: {error}")))?;
        }
        Ok(executor)
    }

    pub fn spawn(&self, job: impl Future<Output = ()> + MaybeSend + 'static) -> Task {
        let (queue, nudge) = (self.queue.clone(), (self.workers == 0).then(|| self.nudge.clone()));
        let schedule = move |job| {
            drop(queue.send(Some(job)));
            nudge.iter().for_each(|nudge| nudge());
        };
        #[cfg(not(target_family = "wasm"))]
        let (runnable, task) = async_task::spawn(job, schedule);
        #[cfg(target_family = "wasm")]
        let (runnable, task) = async_task::spawn_local(job, schedule);
        runnable.schedule();
        task
    }

    /// Where there are no workers, runs the jobs that are ready, but not those that become so meanwhile.
    pub fn run_without_workers(&self) {
        if self.workers == 0 {
            for job in self.ready.try_iter().take(self.ready.len()).flatten() {
                job.run();
            }
        }
    }

    /// Lets the workers finish what is queued, and waits a while for that: one may be stuck in a read.
    pub fn stop(&self, patience: Duration) {
        self.run_without_workers();
        if self.workers > 0 {
            (0..self.workers).for_each(|_| drop(self.queue.send(None)));
            let _ = self.stopped.recv_timeout(patience);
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
