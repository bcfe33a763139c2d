//! Letting go of a device, and going on with another.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::bell::News;
use super::engine::Engine;
use super::making::Made;
use super::shared::Shared;
use super::{Content, Handover, Resources, fallbacks};
use crate::assets::VertexLayout;
use crate::budget::Charge;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::vertices::check_layout;
use crate::gpu::{FallbackOverrides, Fallbacks, Gpu, Rules, largest_arena};
use crate::identity::{EntryId, Handle};
use crate::loader::{Capabilities, Opened};
use crate::platform::MaybeSync;
use crate::residency::{Event, Outcome, Pools, Shape};
use crate::units::Bytes;

/// Arenas of this size are few even in a large scene, and still small enough to be given back.
const ARENA_SIZE: Bytes = Bytes::mib(64);

pub(super) trait Restorer: Fn(&Resources) -> Made + MaybeSync {}

impl<F: Fn(&Resources) -> Made + MaybeSync> Restorer for F {}

pub(super) struct Recovery {
    overrides: FallbackOverrides,
    /// For the fallback textures.
    charge: Option<Charge>,
    /// What those and the fallback meshes take.
    pub fallback_bytes: Bytes,
    upload_allowance: Bytes,
    pub restorers: HashMap<EntryId, Arc<dyn Restorer>>,
    /// They wait for a device.
    lost: BTreeSet<EntryId>,
    /// Lost parts, until the loader of what they belong to asks for them.
    pub orphans: BTreeSet<EntryId>,
}

impl Recovery {
    pub fn new(overrides: FallbackOverrides, charge: Charge, fallback_bytes: Bytes, upload_allowance: Bytes) -> Self {
        let (restorers, lost, orphans) = Default::default();
        Self { overrides, charge: Some(charge), fallback_bytes, upload_allowance, restorers, lost, orphans }
    }
}

/// Fails if the device cannot meet the layout.
pub(super) fn examine(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    layout: &VertexLayout,
) -> Result<(Capabilities, Pools)> {
    let (rules, limits) = (Rules::of(device), device.limits());
    check_layout(layout, &limits)?;
    let (largest_arena, single) = (largest_arena(device, layout)?, layout.single_arena.is_some());
    let units = [layout.vertex_bytes(), wgpu::COPY_BUFFER_ALIGNMENT];
    let pools = Pools {
        units,
        arena_size: if single { largest_arena } else { ARENA_SIZE.min(largest_arena) },
        granule: rules.granule(0),
        single,
        least: [0, 1].map(|at| Bytes::new(layout.single_arena.map_or(0, |it| it[at].get() / units[at] * units[at]))),
    };
    let gpu = Some((device.clone(), queue.clone()));
    Ok((Capabilities { features: device.features(), limits, rules, largest_arena, gpu }, pools))
}

impl Resources {
    /// The device and the queue that it works with, unless it has [let go](Self::release_device) of them.
    pub fn device(&self) -> Option<(wgpu::Device, wgpu::Queue)> {
        self.shared.environment.capabilities().gpu.clone()
    }

    /// Lets go of the device, which may have been lost already. Once this returns, none of the library's memory is mapped,
    /// so the device can be destroyed. It waits only for copies that workers are in the middle of.
    ///
    /// Until [`set_device`](Self::set_device), nothing loads, and frames have the old device's fallbacks. Do not call either
    /// from wgpu's callbacks, which may run inside a frame's submission.
    pub fn release_device(&self) {
        let _stepping = self.shared.stepping.lock();
        self.change(|engine| engine.lose_device(&self.shared));
    }

    /// Goes on with another device, and releases the last if that has not been done. Handles, assets, scopes, placements,
    /// charges, regions, tables, feedback and described bind groups stay valid. The next frame has the fallbacks. Then come the meshes and the
    /// tails that were in view, the other tails, and detail.
    ///
    /// # Errors
    /// If the device cannot meet the vertex layout, a table or a feedback, the budget cannot hold its fallbacks, or the handover lacks an
    /// object that is in use. The manager is then without a device, and can be given one again.
    pub fn set_device(&self, handover: Handover) -> Result<()> {
        let shared = &self.shared;
        let stepping = shared.stepping.lock();
        let to_restore = self.change(|engine| {
            engine.lose_device(shared);
            self.take_device(engine, &handover).inspect_err(|_| engine.lose_device(shared))?;
            Ok::<_, Error>(engine.recover(shared))
        })?;
        drop(stepping);
        for (id, restore) in to_restore {
            let made = restore(self);
            self.change(|engine| engine.residency.is_reserved(id).then(|| engine.open_made(shared, id, made)));
        }
        shared.mailbox.bell.ring(News::Work);
        Ok(())
    }

    /// Says how to make an asset again for a new device. `content` is called inside [`set_device`](Self::set_device).
    ///
    /// Without it, a texture or mesh from memory comes back only if it is [produced](crate::TextureData::produced) or has a
    /// [copy on the host](crate::Residence::Both), and otherwise fails. For an asset from a file it does nothing.
    pub fn restore_with<C: Content>(
        &self,
        asset: impl Into<Handle<C::Asset>>,
        content: impl Fn() -> C + MaybeSync + 'static,
    ) {
        let (id, mut engine) = (self.entry(asset), self.shared.engine.lock());
        if engine.catalog.get(id).is_some() {
            let old = engine.recovery.restorers.insert(id, Arc::new(move |resources: &Self| content().open(resources)));
            drop((engine, old));
        }
    }

    fn take_device(&self, engine: &mut Engine, handover: &Handover) -> Result<()> {
        let (shared, Handover { device, queue, .. }) = (&self.shared, handover);
        let layout = &shared.environment.layout;
        let (capabilities, pools) = examine(device, queue, layout)?;
        let translation = engine.publisher.groups.translate(handover, &capabilities)?;
        let tallies = engine.tallies_for(device)?;
        let mut overrides = engine.recovery.overrides.clone();
        overrides.textures.iter_mut().try_for_each(|(.., view)| handover.new_view(view).map(|new| *view = new))?;
        engine.residency.take_device(pools);
        let (charge, plan) = fallbacks::reserve(&shared.ledger, layout, &overrides, capabilities.rules, pools)?;

        *shared.environment.capabilities.write() = Arc::new(capabilities);
        let (uploaded, nudge) = (engine.gpu.uploaded, Box::new(shared.mailbox.bell.nudge()));
        engine.gpu = Gpu::new(device, queue, &shared.ledger, engine.recovery.upload_allowance, nudge);
        engine.gpu.uploaded = uploaded;
        engine.residency.set_arena_gate(engine.gpu.arena_gate(layout.usages));
        engine.publisher.forget_frames();
        engine.adopt_tallies(tallies);
        engine.publisher.contents.fallbacks = Arc::new(Fallbacks::new(device, queue, &overrides));
        engine.publisher.groups.move_to(&mut engine.gpu, translation);
        (engine.recovery.overrides, engine.recovery.charge) = (overrides, Some(charge));
        self.make_fallback_meshes(engine, plan)
    }
}

impl Engine {
    fn lose_device(&mut self, shared: &Arc<Shared>) {
        let capabilities = Capabilities { gpu: None, ..(*shared.environment.capabilities()).clone() };
        *shared.environment.capabilities.write() = Arc::new(capabilities);
        self.gpu.abandon();
        (self.recovery.charge, self.publisher.groups.device_is_released) = (None, true);
        self.publisher.end_interval();

        // What a loader makes depends on the device's features, so those that are at work start again.
        let (mut values, mut at_work) = (Vec::new(), Vec::new());
        for (id, record) in self.catalog.iter() {
            let is_at_work = record.job.is_some() && record.opening.is_some();
            let uses_device = record.opening.as_ref().map_or_else(
                || self.recovery.restorers.contains_key(&id) && matches!(record.opened, Some(Opened::Value(_))),
                |opening| opening.uses_device.load(Ordering::Relaxed),
            );
            values.extend((is_at_work || uses_device).then_some(id));
            at_work.extend(is_at_work.then_some(id));
        }
        let loss = self.residency.lose_device(&values);
        for id in at_work {
            (self.catalog[id].job, self.catalog[id].opening) = (None, None);
            self.residency.reopen(id);
        }
        loss.interrupted.into_iter().for_each(|id| self.reloads.at_once(self.catalog[id].order.key.whole()));
        self.recovery.lost.extend(loss.entries.into_iter().chain(std::mem::take(&mut self.recovery.orphans)));
        self.staged.clear();
        // Draining keeps the generations, by which late messages are told from new ones.
        for (version, _) in self.fills.drain() {
            self.residency.handle(Event::Ended(version, Outcome::Cancelled));
        }
        self.residency.forget_device();
        self.execute(shared);
    }

    /// Starts on what was lost. Returns the assets that the host has to make.
    fn recover(&mut self, shared: &Arc<Shared>) -> Vec<(EntryId, Arc<dyn Restorer>)> {
        let (mut lost, mut to_restore, mut roots) =
            (std::mem::take(&mut self.recovery.lost), Vec::new(), BTreeSet::new());
        lost.retain(|&id| self.residency.is_reserved(id));
        for &id in &lost {
            let record = &self.catalog[id];
            if record.is_successor && self.residency.dependants(id).next().is_none() {
                // An old revision, of which a lease sees only what is on the host.
                self.residency.start_open(id);
                self.residency.handle(Event::Opened(id, Ok(Shape::Plain)));
            } else if record.is_root() {
                self.residency.reopen(id);
            } else if !record.is_made() {
                roots.extend(self.roots_of(id).into_iter().filter(|root| !lost.contains(root)));
                self.recovery.orphans.insert(id);
            } else if let Some(restorer) = self.recovery.restorers.get(&id) {
                to_restore.push((id, restorer.clone()));
            } else if let Some(opened) = record.opened.as_ref().and_then(|old| old.again(&shared.environment)) {
                self.open_made(shared, id, Made::of(opened));
            } else {
                let advice = "Give it `Residence::Both`, or a callback with `restore_with`";
                self.residency
                    .give_up(id, Error::new(ErrorKind::Gpu, format!("it was lost with the device. {advice}")));
            }
        }
        roots.into_iter().for_each(|root| self.reload_together([root]));
        let may_pass =
            |error: &Error| matches!(error.kind(), ErrorKind::Gpu | ErrorKind::OutOfMemory | ErrorKind::Unsupported);
        let failed = self.residency.errors().filter(|&(id, error)| may_pass(error) && !self.catalog[id].is_made());
        for id in failed.map(|(id, _)| id).collect::<Vec<_>>() {
            self.retry_entry(id);
        }
        to_restore
    }

    /// Fails the lost parts that no loader can ask for any more.
    pub(super) fn review_losses(&mut self) {
        if !self.recovery.orphans.is_empty() && !self.residency.is_opening() {
            for id in std::mem::take(&mut self.recovery.orphans) {
                let cause = "it was lost with the device, and its file no longer gives it";
                self.residency.give_up(id, Error::new(ErrorKind::Gpu, cause));
            }
        }
    }
}
