//! Work for the derived cache that no asset waits for. It is done one job at a time, when nothing else is loading.

use std::collections::VecDeque;

use resident_core::Inspect;
use resident_core::platform::BoxFuture;
use resident_core::priority::Priority;

use super::notifier::News;
use super::shared::Shared;
use crate::jobs::Task;

/// More are dropped. They come again with the next load of their assets.
const MOST_WAITING: usize = 1024;

#[derive(Default)]
pub(super) struct Chores {
    waiting: VecDeque<BoxFuture<'static, ()>>,
    running: Option<Task>,
}

impl Chores {
    /// Without workers it would hold frames up, and is dropped.
    #[cfg_attr(not(feature = "cache"), expect(dead_code, reason = "only levels of detail are made so"))]
    pub fn add(&mut self, shared: &Shared, job: BoxFuture<'static, ()>) {
        if shared.executor.has_workers() && self.waiting.len() < MOST_WAITING {
            self.waiting.push_back(job);
        }
    }

    pub fn len(&self) -> usize {
        self.waiting.len() + usize::from(self.running.as_ref().is_some_and(|task| !task.is_finished()))
    }

    /// Call in each step.
    pub fn start_if_quiet(&mut self, shared: &Shared, inspect: Inspect<'_>) {
        self.running.take_if(|task| task.is_finished());
        if self.running.is_none()
            && let Some(job) = self.waiting.pop_front_if(|_| !inspect.is_opening() && inspect.depths().uploading == 0)
        {
            let notifier = shared.mailbox.notifier.clone();
            let job = async move {
                job.await;
                notifier.notify(News::Work);
            };
            self.running = Some(shared.chore_thread.start(&shared.executor, Priority::Prefetch, job));
        }
    }
}
