//! Carries out what the decisions have decided. This is the one place that takes their commands.

use std::sync::Arc;

use resident_core::error::ErrorKind;
use resident_core::identity::EntryId;
use resident_core::{Command, Event, Eviction, Survey};
use resident_formats::slices;
use tracing::Instrument as _;

use super::Engine;
use crate::frame::Published;
use crate::resources::mailbox::Message;
use crate::resources::notifier::News;
use crate::resources::shared::Shared;
use crate::resources::{Event as HostEvent, opening, quality};

fn start_survey(shared: &Shared, mut survey: Box<Survey>) {
    let mailbox = shared.mailbox.clone();
    let job = async move {
        while survey.advance() {
            slices::pause().await;
        }
        mailbox.post(Message::Surveyed(survey));
    };
    shared.survey_thread.spawn(&shared.executor, job.instrument(tracing::debug_span!("survey")));
}

impl Engine {
    pub(super) fn carry_out_commands(&mut self, shared: &Arc<Shared>) {
        let mut commands = std::mem::take(&mut self.commands);
        let mut removed = Vec::new();
        let mut meshes_have_moved = false;
        let mut has_garbage = false;
        self.entries.residency.take_commands(&mut commands);
        while !commands.is_empty() {
            for command in commands.drain(..) {
                #[cfg(feature = "pack")]
                if let Some(recorder) = &mut self.recorder {
                    recorder.note_command(&self.entries, shared.environment.timers.now(), &command);
                }
                meshes_have_moved |= matches!(command, Command::Move { .. });
                match command {
                    Command::Remove(id, reason) => removed.push(self.remove(id, reason)),
                    Command::Destroy(version, charge) => {
                        has_garbage |= shared.disposal.add((self.gpu.remove(version), charge));
                    }
                    Command::DestroyArena(arena, charge) => {
                        has_garbage |= shared.disposal.add(([self.gpu.remove_arena(arena), None], Some(charge)));
                    }
                    command => self.carry_out(shared, command),
                }
            }
            self.entries.residency.take_commands(&mut commands);
            while commands.is_empty()
                && let Some(id) = self.may_be_lossy.pop()
            {
                quality::make_exact(&mut self.entries, id);
                self.entries.residency.take_commands(&mut commands);
            }
        }
        self.commands = commands;
        self.waiters.note_scopes(self.scopes.take_finished());
        if meshes_have_moved && self.publisher.contents.single_arena {
            self.publisher.note_arenas_moved(&self.entries.catalog);
        }
        if !removed.is_empty() {
            shared.free_later(removed);
        }
        if has_garbage {
            self.dispose(shared);
        }
    }

    fn dispose(&mut self, shared: &Shared) {
        if !shared.executor.has_workers() {
            return shared.disposal.finish();
        }
        self.entries.handle(Event::Destroying(true));
        if shared.disposal.start() {
            let disposal = shared.disposal.clone();
            let notifier = shared.mailbox.notifier.clone();
            shared.call_driver(move || disposal.run(|| notifier.notify(News::Release)));
        }
    }

    fn carry_out(&mut self, shared: &Arc<Shared>, command: Command) {
        let Self { entries, gpu, publisher, journal, .. } = self;
        match command {
            Command::Open(id) => opening::start(shared, entries, &publisher.contents, id),
            Command::Upload(id, version, contents) => {
                self.uploads.start(shared, gpu, (id, &entries.catalog[id]), version, contents)
            }
            Command::Survey(survey) => start_survey(shared, survey),
            Command::Cancel(version) => self.uploads.cancel(version),
            Command::Move { from, to, spans } => gpu.move_mesh(from, to, &spans),
            Command::Grant(id, version) => tracing::debug!(key = %entries.catalog[id].request.key, ?version, "granted"),
            Command::Supersede { entry, revision, leased } => {
                entries.catalog.trade([entry, revision]);
                entries.note_sampling(entry);
                entries.note_sampling(revision);
                if !entries.catalog[entry].is_made() {
                    journal.events.push(HostEvent::Reloaded(entries.catalog[entry].request.key.clone()));
                }
                if leased {
                    entries.catalog[revision].is_revision = false;
                    publisher.alias_in_live_frames(entry, revision);
                    self.leases.follow(entry, revision);
                }
                self.may_be_lossy.push(entry);
            }
            Command::Adopt { entry, revision } => {
                entries.catalog.adopt([entry, revision]);
                self.may_be_lossy.push(entry);
            }
            Command::HeldWhole(id) => self.may_be_lossy.push(id),
            Command::Abandon { entries: failed, tried } => self.reloads.hold_back(entries, failed, &tried),
            Command::Limit(limit) => {
                journal.events.push(HostEvent::DeviceLimit(limit));
                self.reloads.release_failed(entries, |error| error.kind() == ErrorKind::OverBudget);
            }
            Command::Prioritise(id, priority) => entries.catalog[id].urgency.set(priority),
            Command::Changed(id) => {
                self.waiters.note_change(id);
                self.scopes.note_change(id);
                publisher.assemble_again(entries, id);
            }
            Command::Heal(id) => self.outages.start_healing(shared, entries, &mut self.reloads, id),
            // The file is read again.
            Command::Report(error) if error.kind() == ErrorKind::Changed => {}
            Command::Report(error) => journal.events.push(HostEvent::Failed(error)),
            Command::Late(id) => journal.note_late(&entries.catalog[id].request.key),
            Command::Publish(id, version) => {
                let mesh = gpu.meshes.get(version).cloned().map(Published::Mesh);
                let mut value = mesh.unwrap_or_else(|| {
                    let base = gpu.texture(version);
                    let table = entries.inspect().tile_table(id).map(|table| gpu.texture(table));
                    Published::Texture(table.map_or_else(|| base.clone(), |table| Arc::new(base.with_tiles_of(table))))
                });
                if entries.inspect().follows_lookups(id) {
                    value = publisher.drawn.watch(id, value);
                }
                publisher.publish(&entries.catalog, id, Some(value));
            }
            Command::Assemble(id) => publisher.assemble(entries, id),
            Command::Withdraw(id) => {
                self.recovery.note_lost(id);
                publisher.substitute(&entries.catalog, id, Published::Loading);
            }
            Command::Substitute { entry, failed } => {
                publisher.substitute(
                    &entries.catalog,
                    entry,
                    if failed { Published::Failed } else { Published::Loading },
                );
            }
            Command::CreateArenas(arenas) => gpu.order_arenas(arenas, shared.environment.layout.usages),
            Command::Remove(..) | Command::Destroy(..) | Command::DestroyArena(..) => {
                unreachable!("the caller gathers what those free")
            }
        }
    }

    /// Returns what is no work for the render thread to free.
    fn remove(&mut self, id: EntryId, reason: Eviction) -> impl Sized + use<> {
        let catalog = &mut self.entries.catalog;
        self.publisher.publish(catalog, id, None);
        self.waiters.note_change(id);
        self.outages.forget(id);
        self.publisher.drawn.forget(id);
        let record = catalog.remove(id);
        if !record.is_revision {
            self.journal.note_departure(id, &record.request.key, catalog.kind_of(&record.request), reason);
        }
        (record, self.updates.take(id), self.recovery.take_restorer(id))
    }
}
