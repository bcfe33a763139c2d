//! Keeps an automatic budget at what the machine has room for.

use std::sync::Arc;
use std::time::Duration;

use resident_core::priority::{Priority, Urgency};
use resident_core::units::Bytes;

use super::mailbox::Message;
use super::notifier::News;
use super::shared::Shared;
use crate::gpu::Machine;
use crate::jobs::Task;

/// Between two readings.
const INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct AutoBudget {
    pub machine: Arc<Machine>,
    next_reading: Duration,
    /// Wakes a host that draws on demand, when there is more room.
    watch: Option<Task>,
}

impl AutoBudget {
    pub fn new(machine: Machine) -> Self {
        Self { machine: Arc::new(machine), next_reading: Duration::ZERO, watch: None }
    }

    /// Says whether more room would bring the picture on. Only the library's own threads can wait for that without frames.
    pub fn watch_for_room(&mut self, shared: &Shared, is_wanted: bool) {
        if !is_wanted || !shared.executor.has_own_threads() {
            self.watch = None;
            return;
        }
        self.watch.get_or_insert_with(|| {
            let machine = self.machine.clone();
            let ledger = shared.ledger.clone();
            let mailbox = shared.mailbox.clone();
            let timers = shared.environment.timers.clone();
            shared.executor.spawn(Urgency::new(Priority::Low), async move {
                loop {
                    timers.sleep(4 * INTERVAL).await;
                    let limit = ledger.budget().device_limit();
                    let available = machine.available(&ledger.usage());
                    if available > limit && is_worth_a_change(limit, available) {
                        mailbox.post(Message::Available(available));
                        mailbox.notifier.notify(News::Release);
                    }
                }
            })
        });
    }

    pub fn stop(&mut self) {
        self.watch = None;
    }

    /// Has the driver asked if that is due. A later step gets the answer.
    pub fn read_if_due(&mut self, shared: &Shared, now: Duration) {
        if now < self.next_reading {
            return;
        }
        self.next_reading = now + INTERVAL;
        let machine = self.machine.clone();
        let ledger = shared.ledger.clone();
        let mailbox = shared.mailbox.clone();
        shared.call_driver(move || mailbox.post(Message::Available(machine.available(&ledger.usage()))));
    }
}

/// The driver's figures are never still, and each change of the limit is a new plan.
pub(super) fn is_worth_a_change(from: Bytes, to: Bytes) -> bool {
    from.get().abs_diff(to.get()) > from.get() / 32
}
