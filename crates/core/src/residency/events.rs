//! How each event changes the state.

use std::sync::Arc;

use super::Residency;
use crate::changes::Change;
use crate::demand::{Form, MeshFacts};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::EntryId;
use crate::lifetime::VersionId;
use crate::protocol::{Command, Event, Fact, Outcome};
use crate::registry::Status;
use crate::storage::{Requirement, Storage};
use crate::units::Bytes;

impl Residency {
    pub(super) fn react_to(&mut self, event: Event) {
        match event {
            Event::Time(now) => self.registry.set_time(now),
            Event::Opened(id, result) => self.opened(id, result),
            Event::Compared(revision, comparison) => self.revisions.set_comparison(revision, comparison),
            Event::Decoding(id) => self.registry.note_decoding(id),
            Event::Learned(id, fact) => self.learn(id, fact),
            Event::Progressed(version, progress) => {
                if let Some(upload) = self.storages.memory.lifetimes.upload(version) {
                    self.storages.set_progress(&mut self.registry, upload.entry, progress);
                    self.coverage.take();
                }
            }
            Event::Ended(version, outcome) => self.ended(version, outcome),
            Event::ArenasCreated(true) => self.take_arenas(),
            Event::ArenasCreated(false) => {
                let refused = self.storages.memory.arenas.cancel_order();
                self.compaction.stop();
                self.driver_limit.lower(refused, &mut self.registry, &self.storages);
            }
            Event::Destroying(is_destroying) => {
                if self.storages.memory.lifetimes.set_destroying(is_destroying) {
                    self.registry.announce();
                }
            }
            Event::Polled(fence) => {
                if let Some(fence) = fence {
                    self.storages.memory.lifetimes.complete(fence);
                }
                self.destroy_unused(4 * self.work_per_step());
            }
            Event::FrameDropped(frame) => self.storages.memory.lifetimes.frame_dropped(frame),
            Event::Surveyed(survey) => {
                self.scene.end_survey(*survey);
                self.changes.note(Change::SurveyEnd);
            }
            Event::Counted(id, reading) => {
                self.scene.edit_feedbacks(|feedbacks| feedbacks.take_reading(id, reading));
                self.changes.note(Change::Reading(id));
            }
            Event::ReadingsInFlight(id, count) => self.scene.edit_feedbacks(|feedbacks| {
                feedbacks.set_in_flight(id, count);
                false
            }),
        }
    }

    fn opened(&mut self, id: EntryId, result: Result<Option<Box<dyn Storage>>>) {
        let Self { registry, storages, .. } = self;
        let Some(entry) = registry.get(id).filter(|entry| entry.status == Status::Opening) else { return };
        let error = match result {
            Ok(Some(storage)) => {
                storages.insert(registry, id, storage);
                return self.texture_sizes.apply(registry, storages, self.scene.assets(), id);
            }
            Ok(None) => return registry.set_status(id, Status::Assembling),
            Err(error) => error,
        };
        let revision = entry.next_revision;
        if error.kind() == ErrorKind::OutOfMemory {
            self.driver_limit.lower(Bytes::ZERO, registry, storages);
        }
        registry.drop_dependencies(id, |child| Some(child) != revision);
        if registry[id].from_file && self.parking.park(registry, storages, id, &error) {
            registry.set_status(id, Status::Parked);
        } else {
            registry.give_up(id, error);
        }
    }

    fn learn(&mut self, id: EntryId, fact: Fact) {
        match fact {
            Fact::HostBytes(bytes) => self.registry.set_host_bytes(id, bytes),
            Fact::Sampling(sampling) => {
                self.scene.set_sampling(id, sampling);
                self.changes.note(Change::Entry(id));
            }
            Fact::Parts(parts) => {
                if self.registry.get(id).is_some_and(|entry| entry.status == Status::Assembled) {
                    self.scene.set_form(id, Form::Model(parts));
                }
            }
            Fact::Mesh(facts) => self.learn_of_mesh(id, facts),
            Fact::Contrasts(contrasts) => {
                if let Some(storage) = self.storages.streamed_mut(id) {
                    storage.set_contrasts(contrasts);
                    self.changes.note(Change::Entry(id));
                }
            }
        }
    }

    /// The levels of a mesh differ a little in extent, and the first stands for all. The finest so far has the proxy: to follow the
    /// resident one could make demand, and so the levels, change for ever.
    fn learn_of_mesh(&mut self, id: EntryId, facts: Arc<MeshFacts>) {
        let triangles = |facts: &MeshFacts| facts.proxy.as_ref().map_or(0, |proxy| proxy.triangle_count());
        let facts = match self.scene.assets().mesh_facts(id) {
            None => facts,
            Some(old)
                if triangles(&facts) > triangles(old)
                    && old.pieces.iter().map(|it| it.joint).eq(facts.pieces.iter().map(|it| it.joint)) =>
            {
                Arc::new(MeshFacts { proxy: facts.proxy.clone(), ..MeshFacts::clone(old) })
            }
            Some(_) => return,
        };
        self.scene.set_form(id, Form::Mesh(facts));
    }

    fn ended(&mut self, version: VersionId, outcome: Outcome) {
        let Self { registry, storages, .. } = self;
        registry.announce();
        let Some(upload) = storages.memory.lifetimes.end_upload(version) else {
            return storages.memory.lifetimes.retire(version);
        };
        match outcome {
            Outcome::Uploaded => {
                storages.edit(registry, upload.entry, |storage, effects| storage.uploaded(version, effects));
                if let Some(since) = upload.needed_since {
                    self.scene.record_latency(registry.now() - since);
                }
            }
            Outcome::Failed(error) => self.upload_failed(upload.entry, version, error),
            Outcome::Cancelled => {
                self.upload_failed(upload.entry, version, Error::invalid("its load was stopped before it finished"));
            }
        }
        self.storages.versions_changed(&mut self.registry, upload.entry);
    }

    fn upload_failed(&mut self, id: EntryId, version: VersionId, error: Error) {
        let Self { registry, storages, .. } = self;
        let is_out_of_memory = error.kind() == ErrorKind::OutOfMemory;
        let bytes = storages.memory.lifetimes.bytes(version);
        if is_out_of_memory && storages.streamed(id).is_some() {
            // It keeps what it has, and is planned again under the lower limit. What it was shrinking from goes.
            storages.edit(registry, id, |storage, effects| storage.upload_failed(version, None, effects));
            if storages.optional_bytes(id) > bytes {
                storages.evict(registry, id);
            }
            return self.driver_limit.lower(bytes, registry, storages);
        }
        let is_parked = registry[id].is_pending() && self.parking.park(registry, storages, id, &error);
        let lasting = Some(&error).filter(|_| !is_parked);
        storages.edit(registry, id, |storage, effects| storage.upload_failed(version, lasting, effects));
        if is_out_of_memory {
            self.driver_limit.lower(Bytes::ZERO, registry, storages);
        }
        if is_parked {
            storages.queue.remove(id);
            storages.set_requirement(registry, id, Requirement::Parked);
        } else {
            registry.fail(id, error);
        }
    }

    /// Every mesh moves into a new single arena at once, since a frame binds one.
    fn take_arenas(&mut self) {
        let (movers, pools) = self.storages.memory.arenas.take_delivery();
        for version in movers {
            let arenas = &mut self.storages.memory.arenas;
            let spans = arenas.allocate_like(version, pools);
            let entry = arenas.entry(version);
            self.storages.edit_mesh(&mut self.registry, entry, |mesh, effects| mesh.move_to(spans, effects));
        }
        self.registry.announce();
    }

    pub(super) fn destroy_unused(&mut self, most: usize) {
        let Self { registry, storages, .. } = self;
        for _ in 0..most {
            let Some((version, charge)) = storages.memory.lifetimes.pop_unused() else { return };
            registry.send(Command::Destroy(version, charge));
            storages.memory.arenas.free(version, registry.commands());
            self.parking.note_destroyed(registry, storages, version);
            registry.announce();
        }
    }
}
