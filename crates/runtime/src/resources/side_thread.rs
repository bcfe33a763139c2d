//! A thread for one kind of job, which would be held up by the workers' jobs, or hold those up.

use std::sync::OnceLock;
use std::time::Duration;

use resident_core::platform::MaybeSend;
use resident_core::priority::{Priority, Urgency};

use crate::jobs::{Executor, Task, Threading, Timers};

/// It starts with its first job. Where the workers are not the library's own there is none, and they take the jobs.
#[derive(Default)]
pub(super) struct SideThread(OnceLock<Option<Executor>>);

impl SideThread {
    pub fn spawn(&self, workers: &Executor, job: impl Future<Output = ()> + MaybeSend + 'static) {
        self.start(workers, Priority::Urgent, job).detach();
    }

    /// `priority` counts where the workers take the job.
    pub fn start(
        &self,
        workers: &Executor,
        priority: Priority,
        job: impl Future<Output = ()> + MaybeSend + 'static,
    ) -> Task {
        let start = || Executor::new(Threading::of(1), Timers::new(None), || {}).ok();
        let own = self.0.get_or_init(|| workers.has_own_threads().then(start).flatten());
        own.as_ref().unwrap_or(workers).spawn(Urgency::new(priority), job)
    }

    pub fn stop(&self, patience: Duration) {
        if let Some(Some(executor)) = self.0.get() {
            executor.stop(patience);
        }
    }
}
