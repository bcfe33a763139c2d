//! Takes every part from one device to the next.

use std::sync::Arc;

use resident_core::Action;
use resident_core::error::Result;

use super::Engine;
use crate::gpu::{Fallbacks, Gpu, Machine};
use crate::jobs::Capabilities;
use crate::resources::auto_budget::AutoBudget;
use crate::resources::shared::Shared;
use crate::resources::{Handover, device, fallbacks};

impl Engine {
    pub fn lose_device(&mut self, shared: &Arc<Shared>) {
        let capabilities = Capabilities { gpu: None, ..(*shared.environment.capabilities()).clone() };
        *shared.environment.capabilities.write() = Arc::new(capabilities);
        self.gpu.abandon();
        shared.disposal.finish();
        self.recovery.setup.charge = None;
        self.publisher.groups.device_is_released = true;
        self.publisher.end_interval();
        for id in self.entries.inspect().reloading() {
            self.reloads.at_once(self.entries.catalog[id].request.key.whole());
        }
        self.change(shared, |this| {
            this.recovery.lose_entries(&mut this.entries);
            this.uploads.abandon(&mut this.entries);
            this.entries.apply(Action::ForgetDevice);
        });
    }

    /// After a failure, the caller loses the device again.
    pub fn take_device(&mut self, shared: &Arc<Shared>, handover: &Handover) -> Result<()> {
        let Handover { device, queue, .. } = handover;
        let layout = &shared.environment.layout;
        let (capabilities, pools) = device::examine(device, queue, layout, self.recovery.setup.padding)?;
        let translation = self.publisher.groups.translate(handover, &capabilities)?;
        let buffers = self.feedbacks.create_on(device)?;
        let mut overrides = self.recovery.setup.overrides.clone();
        for (.., view) in &mut overrides.textures {
            *view = handover.new_view(view)?;
        }
        self.entries.apply(Action::TakeDevice(pools));
        let (charge, plan) = fallbacks::reserve(&shared.ledger, layout, &overrides, &capabilities.rules, pools)?;
        let rules = capabilities.rules.clone();

        *shared.environment.capabilities.write() = Arc::new(capabilities);
        let uploaded = self.gpu.uploaded;
        let wake_host = Box::new(shared.mailbox.notifier.wake_host());
        self.gpu = Gpu::new(
            (device, queue),
            rules,
            &shared.ledger,
            &shared.disposal,
            self.recovery.setup.upload_allowance,
            wake_host,
        );
        self.gpu.uploaded = uploaded;
        self.auto_budget = AutoBudget::new(Machine::of(device));
        self.publisher.forget_frames();
        for &id in buffers.keys() {
            self.entries.handle(resident_core::Event::ReadingsInFlight(id, 0));
        }
        self.publisher.groups.feedback_counters = buffers;
        self.publisher.contents.fallbacks = Arc::new(Fallbacks::new(device, queue, &overrides));
        self.publisher.groups.move_to(&mut self.gpu, translation);
        self.recovery.setup.overrides = overrides;
        self.recovery.setup.charge = Some(charge);
        self.make_fallback_meshes(shared, plan)
    }
}
