//! A mesh without levels of detail: one span in a vertex arena, and one in an index arena.

use super::{Effects, MeshShape, Span, Storage};
use crate::budget::{Charge, Domain};
use crate::error::Error;
use crate::lifetime::VersionId;
use crate::protocol::{Command, Contents};
use crate::units::Bytes;

pub(crate) struct MeshStorage {
    shape: MeshShape,
    resident: Option<VersionId>,
    upload: Option<VersionId>,
    has_failed: bool,
}

impl MeshStorage {
    pub fn new(shape: MeshShape) -> Self {
        Self { shape, resident: None, upload: None, has_failed: false }
    }

    pub fn shape(&self) -> MeshShape {
        self.shape
    }

    /// For one that no arena can hold.
    pub fn give_up(&mut self) {
        self.has_failed = true;
    }

    pub fn upload_to(&mut self, spans: [Span; 2], effects: &mut Effects<'_>) {
        let version = effects.upload(None, Contents::Mesh(spans.clone()), None);
        effects.memory.arenas.add_mesh(version, effects.entry, spans);
        self.upload = Some(version);
    }

    /// Replaces the resident version by a copy at the `new` spans. Where there is none, it keeps the one that it has.
    pub fn move_to(&mut self, new: [Option<Span>; 2], effects: &mut Effects<'_>) {
        let from = self.resident.expect("it is resident");
        let to = effects.memory.lifetimes.add(None);
        if new.contains(&None) {
            effects.memory.lifetimes.inherit_frames(to, from);
        }
        let spans = effects.memory.arenas.move_mesh(from, to, new);
        effects.commands.push(Command::Move { from, to, spans });
        effects.publish(to);
        effects.retire(from);
        self.resident = Some(to);
    }
}

impl Storage for MeshStorage {
    fn domain(&self) -> Domain {
        Domain::Geometry
    }

    fn resident_bytes(&self) -> Bytes {
        self.resident.map_or(Bytes::ZERO, |_| self.shape.bytes())
    }

    fn is_published(&self) -> bool {
        self.resident.is_some()
    }

    fn is_uploading(&self) -> bool {
        self.upload.is_some()
    }

    fn sizes(&self, _: bool) -> [Bytes; 2] {
        [self.shape.bytes(); 2]
    }

    fn missing(&self, _: bool) -> Option<Bytes> {
        (self.resident.is_none() && !self.has_failed).then(|| self.shape.bytes())
    }

    fn start_missing(&mut self, _: bool, _: Charge, _: &mut Effects<'_>) {
        unreachable!("its arenas are charged, and it is given spans");
    }

    fn uploaded(&mut self, version: VersionId, effects: &mut Effects<'_>) {
        self.resident = self.upload.take();
        effects.memory.arenas.settle(version);
        effects.publish(version);
    }

    fn upload_failed(&mut self, version: VersionId, error: Option<&Error>, effects: &mut Effects<'_>) {
        self.upload = None;
        self.has_failed = error.is_some();
        effects.memory.arenas.leave(version);
        effects.retire(version);
    }

    fn retry(&mut self) {
        self.has_failed = false;
    }

    fn cancel_uploads(&mut self, effects: &mut Effects<'_>) {
        if let Some(version) = self.upload.take() {
            effects.memory.arenas.leave(version);
            effects.cancel(version);
        }
    }

    fn republish(&self, effects: &mut Effects<'_>) {
        if let Some(version) = self.resident {
            effects.memory.arenas.set_entry(version, effects.entry);
            effects.publish(version);
        }
    }

    fn retire(&mut self, effects: &mut Effects<'_>) {
        if let Some(version) = self.resident.take() {
            effects.memory.arenas.leave(version);
            effects.retire(version);
        }
    }
}
