//! Runs surveys. They have a thread to themselves, since behind a large image's decoding one would come too late.

use std::sync::OnceLock;
use std::time::Duration;

use resident_core::Survey;
use resident_core::priority::{Priority, Urgency};
use resident_formats::slices;
use tracing::Instrument as _;

use super::mailbox::Message;
use super::shared::Shared;
use crate::jobs::{Executor, Threading, Timers};

/// It has no thread until the first survey, and none where the workers are not the library's own.
#[derive(Default)]
pub(super) struct Surveyor(OnceLock<Option<Executor>>);

impl Surveyor {
    pub fn start(&self, shared: &Shared, mut survey: Box<Survey>) {
        let start = || Executor::new(Threading::of(1), Timers::new(None), || {}).ok();
        let own = self.0.get_or_init(|| shared.executor.has_own_threads().then(start).flatten());
        let mailbox = shared.mailbox.clone();
        let job = async move {
            while survey.advance() {
                slices::pause().await;
            }
            mailbox.post(Message::Surveyed(survey));
        };
        let executor = own.as_ref().unwrap_or(&shared.executor);
        executor.spawn(Urgency::new(Priority::Urgent), job.instrument(tracing::debug_span!("survey"))).detach();
    }

    pub fn stop(&self, patience: Duration) {
        if let Some(Some(executor)) = self.0.get() {
            executor.stop(patience);
        }
    }
}
