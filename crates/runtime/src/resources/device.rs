//! Letting go of a device, and going on with another.

use std::sync::Arc;

use resident_core::Pools;
use resident_core::budget::Padding;
use resident_core::error::{Error, Result};
use resident_core::identity::Handle;
use resident_core::platform::MaybeSync;
use resident_core::units::Bytes;
use resident_formats::assets::VertexLayout;
use resident_formats::vertices::check_layout;

use super::notifier::News;
use super::{Content, Handover, Resources};
use crate::gpu::{Rules, largest_arena};
use crate::jobs::Capabilities;

/// Arenas of this size are few even in a large scene, and still small enough to be given back.
const ARENA_SIZE: Bytes = Bytes::mib(64);

/// Fails if the device cannot meet the layout.
pub(super) fn examine(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    layout: &VertexLayout,
    padding: Option<Padding>,
) -> Result<(Capabilities, Pools)> {
    let rules = Rules::of(device, padding);
    let limits = device.limits();
    check_layout(layout, &limits)?;
    let largest_arena = largest_arena(device, layout)?;
    let single = layout.single_arena.is_some();
    let units = [layout.vertex_bytes(), wgpu::COPY_BUFFER_ALIGNMENT];
    let pools = Pools {
        units,
        arena_size: if single { largest_arena } else { ARENA_SIZE.min(largest_arena) },
        rounding: rules.buffers(),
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
            engine.take_device(shared, &handover).inspect_err(|_| engine.lose_device(shared))?;
            Ok::<_, Error>(engine.recovery.recover(shared, &mut engine.entries))
        })?;
        drop(stepping);
        for (id, restore) in to_restore {
            let made = restore(self);
            self.change(|engine| {
                engine
                    .entries
                    .registry()
                    .is_reserved(id)
                    .then(|| super::opening::open_made(shared, &mut engine.entries, id, made))
            });
        }
        shared.mailbox.notifier.notify(News::Work);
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
        let id = self.entry(asset);
        let mut engine = self.shared.engine.lock();
        if engine.entries.catalog.get(id).is_some() {
            let old = engine.recovery.set_restorer(id, Arc::new(move |resources: &Self| content().open(resources)));
            drop((engine, old));
        }
    }
}
