//! Finds the streamed assets that the host draws without having placed or demanded them, so that they get spare room.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use resident_core::Action;
use resident_core::identity::EntryId;
use slotmap::SecondaryMap;

use super::entries::Entries;
use crate::frame::{DrawnFlag, Published};
use crate::gpu::{GpuMesh, GpuTexture};

/// The most that are heard of in one frame.
const QUEUE: usize = 256;
/// One that is not looked up in so many frames, or twice as many, is no longer drawn.
const PATIENCE: u32 = 60;

pub(super) struct Drawn {
    flags: SecondaryMap<EntryId, Arc<DrawnFlag>>,
    sender: Sender<EntryId>,
    raised: Receiver<EntryId>,
    /// Those that the decisions take to be drawn.
    told: BTreeSet<EntryId>,
    frames: u32,
}

impl Drawn {
    pub fn new() -> Self {
        let (sender, raised) = crossbeam_channel::bounded(QUEUE);
        Self { flags: SecondaryMap::new(), sender, raised, told: BTreeSet::new(), frames: 0 }
    }

    /// It is not empty while a lookup has news for the next frame.
    pub fn queue(&self) -> &Sender<EntryId> {
        &self.sender
    }

    /// Gives a version the flag of its entry.
    pub fn watch(&mut self, id: EntryId, version: Published) -> Published {
        let flag = || Arc::new(DrawnFlag::new(id, self.sender.clone()));
        let drawn = self.flags.entry(id).map(|entry| entry.or_insert_with(flag).clone());
        match version {
            Published::Texture(gpu) => Published::Texture(Arc::new(GpuTexture { drawn, ..GpuTexture::clone(&gpu) })),
            Published::Mesh(gpu) => Published::Mesh(Arc::new(GpuMesh { drawn, ..GpuMesh::clone(&gpu) })),
            other => other,
        }
    }

    pub fn forget(&mut self, id: EntryId) {
        self.flags.remove(id);
        self.told.remove(&id);
    }

    /// Call for each frame.
    pub fn tell(&mut self, entries: &mut Entries) {
        for id in self.raised.try_iter().take(QUEUE) {
            if entries.inspect().follows_lookups(id) && self.told.insert(id) {
                entries.apply(Action::SetDrawn(id, true));
            }
        }
        self.frames = (self.frames + 1) % PATIENCE;
        if self.frames == 0 {
            self.told.retain(|&id| {
                let stays =
                    entries.inspect().follows_lookups(id) && self.flags.get(id).is_some_and(|flag| flag.lower());
                if !stays {
                    entries.apply(Action::SetDrawn(id, false));
                }
                stays
            });
        }
    }
}
