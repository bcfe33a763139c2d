//! One step: tells the decisions what has happened, and carries out what they decide.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam_channel::Receiver;
use slotmap::SecondaryMap;

use super::bell::Wishes;
use super::catalog::{Catalog, Record};
use super::device::Recovery;
use super::feedback::Meters;
use super::jobs::Fill;
use super::journal::Journal;
use super::leases::Leases;
use super::mailbox::Message;
use super::making::Made;
use super::outages::Outages;
use super::pace::Pace;
use super::publisher::Publisher;
use super::regions::Worlds;
use super::reloading::Reloads;
use super::scopes::Scopes;
use super::shared::Shared;
use super::waiters::Waiters;
use crate::assets::{Mesh, Model};
use crate::error::{ErrorKind, Result};
use crate::formats::vertices::index_bytes;
use crate::frame::Published;
use crate::gpu::{Batch, ChunkId, Gpu, GpuMesh};
use crate::identity::EntryId;
use crate::loader::{Opened, Order};
use crate::residency::{Command, Contents, Event, Likeness, Origin, Outcome, Residency, Shape, VersionId, View};
use crate::units::{Bytes, MipLevel};

pub(super) struct Engine {
    pub residency: Residency,
    pub catalog: Catalog,
    pub gpu: Gpu,
    pub publisher: Publisher,
    inbox: Receiver<Message>,
    pub fills: SecondaryMap<VersionId, Fill>,
    /// Fills whose job is over. Taking the last chunk that they may have bytes in moves them on.
    pub staged: Vec<(VersionId, ChunkId, Outcome)>,
    /// The newest content for entries whose last update is still on its way. The end of that moves it on.
    pub updates: BTreeMap<EntryId, Made>,
    pub reloads: Reloads,
    pub outages: Outages,
    pub recovery: Recovery,
    pub pace: Option<Pace>,
    pub waiters: Waiters,
    pub scopes: Scopes,
    pub worlds: Worlds,
    pub meters: Meters,
    pub leases: Leases,
    pub journal: Journal,
    #[cfg(feature = "pack")]
    pub recorder: Option<super::recorder::Recorder>,
    /// The manager has been dropped. What outlives it must not use the engine.
    pub ended: bool,
    commands: Vec<Command>,
}

impl Engine {
    pub fn new(
        residency: Residency,
        gpu: Gpu,
        publisher: Publisher,
        inbox: Receiver<Message>,
        reloads: Reloads,
        recovery: Recovery,
    ) -> Self {
        let (catalog, fills, staged, updates, waiters, scopes, leases, journal, commands) = Default::default();
        let (worlds, meters) = Default::default();
        Self {
            residency,
            catalog,
            gpu,
            publisher,
            inbox,
            fills,
            staged,
            updates,
            reloads,
            outages: Outages::default(),
            recovery,
            pace: None,
            waiters,
            scopes,
            worlds,
            meters,
            leases,
            journal,
            #[cfg(feature = "pack")]
            recorder: None,
            ended: false,
            commands,
        }
    }

    /// The entry for an order, which the caller must hold at once.
    pub fn request(&mut self, order: Order, origin: Origin) -> EntryId {
        let known = self.catalog.find(&order);
        *(if known.is_some() { &mut self.journal.hits } else { &mut self.journal.misses }) += 1;
        if let Some(id) = known {
            // A part that is asked for by its own key may outlive its file's other assets.
            let record = &mut self.catalog[id];
            if order.stands_alone() && !record.order.stands_alone() && !record.is_made() {
                record.order.opener = order.opener;
            }
            return id;
        }
        let id = self.create(&order, origin);
        self.catalog.insert(id, order);
        self.catalog[id].urgency.set(self.residency.priority(id));
        id
    }

    /// A new entry. The caller gives it its record.
    pub fn create(&mut self, order: &Order, origin: Origin) -> EntryId {
        self.residency.create(order.key.clone(), self.catalog.kind_of(order), origin)
    }

    /// Hears from the workers, and of all that has been dropped.
    pub fn hear(&mut self, shared: &Arc<Shared>) {
        self.publisher.tickets.dropped().for_each(|frame| self.residency.handle(Event::FrameDropped(frame)));
        for _ in 0..self.inbox.len() {
            if let Ok(message) = self.inbox.try_recv() {
                self.receive(shared, message);
            }
        }
        self.end_leases(shared);
    }

    /// `views` are those of a new frame; without them, the last ones stand.
    pub fn step(&mut self, shared: &Arc<Shared>, now: Duration, views: Option<&[View]>) -> Option<Batch> {
        if let Some(submission) = self.gpu.collect(now) {
            self.residency.handle(Event::Completed(submission));
        }
        self.hear(shared);
        self.residency.set_time(now);
        self.execute(shared);
        self.review_changes(shared, now);
        self.review_losses();
        if let Some(pace) = self.pace.as_mut().filter(|_| views.is_some()) {
            self.gpu.set_allowance(pace.begin_frame(now, self.gpu.uploaded));
        }
        self.take_uploads(shared);
        self.residency.assemble();
        self.start_updates(shared);
        // A file that an upload has found changed is loading again before anybody sees the failure.
        self.review_changes(shared, now);
        if let Some(views) = views {
            self.residency.look(views);
        }
        self.lead_regions(shared, now);
        let has_news = self.residency.has_news();
        tracing::trace_span!("plan").in_scope(|| self.residency.plan());
        for fill in self.fills.values().take_while(|_| has_news).filter(|fill| fill.is_wanted()) {
            if let Some(record) = self.catalog.get(fill.entry).filter(|_| self.residency.key(fill.entry).is_some()) {
                record.urgency.set(self.residency.fill_priority(fill.entry));
            }
        }
        #[cfg(feature = "pack")]
        self.record_step(now, views.is_some());
        self.start_updates(shared);
        self.finish_scopes();
        self.execute(shared);
        self.journal.watch_budget(&shared.ledger);
        if !self.residency.has_device() {
            self.residency.forget_device();
            self.execute(shared);
            return None;
        }
        self.gpu.batch(self.residency.take_fence())
    }

    /// Whether another step would get further without hearing from a worker.
    pub fn needs_step(&self) -> bool {
        self.residency.needs_step() || self.gpu.is_busy() || self.reloads.has_news
    }

    pub fn wishes(&self) -> Wishes {
        let frame_end = self.residency.waits_for_a_frame();
        let uploads_wait = !self.staged.is_empty() || self.gpu.is_full();
        let swap_waits = self.publisher.has_changes() || (frame_end && self.publisher.is_between_swaps());
        Wishes {
            frame: self.residency.can_improve() || self.reloads.has_news || uploads_wait || swap_waits,
            room: self.residency.is_short_of_room(),
            frame_end,
        }
    }

    fn receive(&mut self, shared: &Arc<Shared>, message: Message) {
        let groups = &mut self.publisher.groups;
        match message {
            Message::Time(time) => self.residency.set_time(time),
            Message::Opened(id, result, opening) => {
                let address = |opening: &Option<_>| opening.as_ref().map(Arc::as_ptr);
                // Another is from a try for a device that is gone.
                if self.catalog.get(id).is_some_and(|it| address(&it.opening) == address(&opening)) {
                    self.opened(shared, id, result);
                }
            }
            Message::Notice(notice, time) => self.hear_notice(shared, notice, time),
            Message::Reload(file) => self.reloads.at_once(file),
            Message::OutageOver(cause) => self.end_outage(shared, cause),
            // The loss of the device has ended it.
            Message::Staged(version, _) | Message::Stopped(version, _) if !self.fills.contains_key(version) => {}
            Message::Unreserved(id) => self.roll_back(id),
            Message::ScopeDropped(id) => self.end_scope(id),
            Message::Staged(version, chunk) => self.staged.push((version, chunk, Outcome::Filled)),
            Message::Stopped(version, outcome) => self.staged.push((version, self.gpu.newest_chunk(), outcome)),
            Message::Event(event) => self.residency.handle(event),
            Message::Released(id, interest) => self.residency.release(id, interest),
            Message::Unplaced(id) => self.residency.remove_placement(id),
            Message::Unbound(id) => groups.remove(id),
            Message::Vacated(table, index) => groups.vacate(table, index, self.residency.frames().0),
            Message::TableDropped(id) => groups.remove_table(id),
            Message::Feedback(news) => self.hear_of_feedback(news),
            Message::WorldDropped(id) => self.end_world(id),
            Message::ViewDropped(id) => self.residency.forget_view(id),
        }
    }

    pub fn opened(&mut self, shared: &Shared, id: EntryId, result: Result<Opened>) {
        // An earlier message may have ended the entry. Its record stays until the commands are carried out.
        let Some(record) = self.catalog.get_mut(id).filter(|_| self.residency.key(id).is_some()) else { return };
        record.job = None;
        match result {
            Ok(opened) if record.opening.as_ref().is_some_and(|it| it.is_same.load(Ordering::Relaxed)) => {
                let is_told = matches!(opened, Opened::Value(_)) && !record.order.stands_alone();
                record.order.opener.take_if(|opener| !opener.stands_alone());
                record.opened = Some(opened);
                self.residency.set_likeness(id, if is_told { Likeness::SameIfParentIs } else { Likeness::Same });
                self.note_host_bytes(id);
                self.residency.handle(Event::Opened(id, Ok(Shape::Plain)));
            }
            Ok(opened) if opened.lacks_host_copy() => self.start_host_copy(shared, id, opened),
            result => {
                record.order.opener.take_if(|opener| result.is_ok() && !opener.stands_alone());
                let shape = result.map(|opened| record.opened.insert(opened).shape(&shared.environment));
                self.note_host_bytes(id);
                self.note_sampling(id);
                self.residency.handle(Event::Opened(id, shape));
            }
        }
    }

    fn note_host_bytes(&mut self, id: EntryId) {
        self.residency.set_host_bytes(id, self.catalog[id].opened.as_ref().map(Opened::host_bytes).unwrap_or_default());
    }

    fn take_uploads(&mut self, shared: &Shared) {
        let more_will_come = shared.executor.has_workers() && self.fills.len() > self.staged.len();
        let taken = self.gpu.take_staged(more_will_come);
        if let Some(record) = self.gpu.backlog_job() {
            shared.executor.run_soon(record);
        }
        let mut staged = std::mem::take(&mut self.staged);
        for (version, _, outcome) in staged.extract_if(.., |(_, chunk, _)| *chunk <= taken) {
            let fill = self.fills.remove(version).expect("a fill ends once");
            let outcome = if fill.is_wanted() { outcome } else { Outcome::Cancelled };
            if matches!(outcome, Outcome::Filled) {
                self.complete(shared, fill.entry, version, &fill.contents);
            }
            self.residency.handle(Event::Ended(version, outcome));
        }
        self.staged = staged;
    }

    /// Does what is left when all the bytes of a version are on their way.
    pub fn complete(&mut self, shared: &Shared, id: EntryId, version: VersionId, contents: &Contents) {
        self.note_host_bytes(id);
        if let Some(Opened::Texture(supply)) = &self.catalog[id].opened {
            supply.contrasts.get().into_iter().for_each(|contrasts| self.residency.set_contrasts(id, contrasts));
        }
        match (contents, &self.catalog[id].opened) {
            (Contents::Levels { upload, copy_from: Some(from) }, _) => self.gpu.copy_levels(*from, version, upload.end),
            (_, Some(Opened::Mesh(supply))) => {
                let (places, level) = match contents {
                    Contents::Mesh(spans) => (self.gpu.places(spans), 0),
                    Contents::Levels { upload, .. } => (self.gpu.own_places(version), upload.start),
                };
                let (layout, own) = (&shared.environment.layout, supply.level(level));
                let (surface, host) = (own.surface.get().copied().unwrap_or_default(), supply.host.get().cloned());
                let mesh = GpuMesh {
                    places,
                    streams: GpuMesh::streams(layout, own.counts),
                    index_bytes: u64::from(own.counts.indices.max(1)) * index_bytes(layout),
                    index_format: layout.index_format,
                    counts: own.counts,
                    topology: supply.topology,
                    surface,
                    level: MipLevel::new(level),
                    whole_bytes: supply.counts.bytes(layout).into_iter().map(Bytes::new).sum(),
                    version: version.number(),
                    host,
                };
                self.gpu.meshes.insert(version, Arc::new(mesh));
                self.residency.set_surface(id, surface);
            }
            _ => {}
        }
    }

    pub fn execute(&mut self, shared: &Arc<Shared>) {
        let mut commands = std::mem::take(&mut self.commands);
        self.residency.refresh();
        self.residency.take_commands(&mut commands);
        let (mut removed, mut meshes_moved) = (Vec::new(), false);
        for command in commands.drain(..) {
            #[cfg(feature = "pack")]
            self.record_command(shared, &command);
            match command {
                Command::Open(id) => self.start_open(shared, id),
                Command::Fill(id, version, contents) => self.start_fill(shared, id, version, contents),
                Command::Cancel(version) => self.fills.get_mut(version).into_iter().for_each(Fill::cancel),
                Command::Move { from, to, spans } => {
                    self.gpu.move_mesh(from, to, &spans);
                    meshes_moved = true;
                }
                Command::Grant(id, version) => tracing::debug!(key = %self.catalog[id].order.key, ?version, "granted"),
                Command::Supersede { entry, successor, leased } => {
                    self.catalog.trade([entry, successor]);
                    self.note_sampling(entry);
                    self.note_sampling(successor);
                    if !self.catalog[entry].is_made() {
                        self.journal.events.push(super::Event::Reloaded(self.catalog[entry].order.key.clone()));
                    }
                    if leased {
                        self.move_leases(entry, successor);
                    }
                }
                Command::Adopt { entry, successor } => self.catalog.adopt([entry, successor]),
                Command::Abandon { entries, tried } => self.hold_back(&entries, &tried),
                Command::Limit(limit) => {
                    self.journal.events.push(super::Event::DeviceLimit(limit));
                    self.release_held_back(|error| error.kind() == ErrorKind::OverBudget);
                }
                Command::Prioritise(id, priority) => self.catalog[id].urgency.set(priority),
                Command::Changed(id) => {
                    self.waiters.note_change(id);
                    self.scopes.note_change(id);
                    self.assemble_again(id);
                }
                Command::Heal(id) => self.start_healing(shared, id),
                // The file is read again.
                Command::Report(error) if error.kind() == ErrorKind::Changed => {}
                Command::Report(error) => self.journal.events.push(super::Event::Failed(error)),
                Command::Late(id) => self.journal.note_late(&self.catalog[id].order.key),
                Command::Publish(id, version) => {
                    let mesh = self.gpu.meshes.get(version).cloned().map(Published::Mesh);
                    self.publish(
                        id,
                        Some(mesh.unwrap_or_else(|| Published::Texture(self.gpu.texture(version).clone()))),
                    );
                }
                Command::Assemble(id) => self.assemble(id),
                // Frames keep those of the old device until there is a new one.
                Command::Withdraw(entry) | Command::Substitute { entry, .. }
                    if self.publisher.contents.fallback_meshes.contains(&entry) => {}
                Command::Withdraw(entry) => self.publish(entry, Some(Published::Loading)),
                Command::Substitute { entry, failed } => {
                    self.publish(entry, Some(if failed { Published::Failed } else { Published::Loading }));
                }
                Command::Remove(id, reason) => {
                    self.publish(id, None);
                    self.waiters.note_change(id);
                    self.outages.forget(id);
                    let mut record = self.catalog.remove(id);
                    if !record.is_successor {
                        self.journal.note_departure(id, &record.order.key, self.catalog.kind_of(&record.order), reason);
                    }
                    record.job = None;
                    removed.push((record, self.updates.remove(&id), self.recovery.restorers.remove(&id)));
                }
                Command::Destroy(version, charge) => {
                    self.gpu.destroy(version);
                    drop(charge);
                }
                Command::CreateArena(arena, pool, size) => {
                    self.gpu.create_arena(arena, pool, size, shared.environment.layout.usages);
                }
                Command::DestroyArena(arena, charge) => {
                    self.gpu.destroy_arena(arena);
                    drop(charge);
                }
            }
        }
        self.commands = commands;
        if meshes_moved && self.publisher.contents.single_arena {
            self.note_move();
        }
        if !removed.is_empty() {
            shared.free_later(removed);
        }
    }

    /// The fallbacks have moved too, so every mesh looks up differently, loaded or not.
    fn note_move(&mut self) {
        self.publisher.note_arenas_moved();
        for (id, record) in self.catalog.iter().filter(|(_, it)| it.order.asset_type == TypeId::of::<Mesh>()) {
            if !record.is_successor && !self.publisher.contents.fallback_meshes.contains(&id) {
                self.publisher.note_replaced(id, &record.order);
            }
        }
    }

    fn assemble(&mut self, id: EntryId) {
        // A model's bounds are those of its meshes at the time when it takes over.
        let Record { opened, is_successor: false, .. } = &mut self.catalog[id] else { return };
        let value = match opened {
            Some(Opened::Texture(supply)) => supply.host.get().cloned().map(Published::HostTexture),
            Some(Opened::Mesh(supply)) => {
                let host = supply.host.get().cloned().zip(supply.surface.get().copied());
                host.map(|host| Published::HostMesh(Arc::new(host)))
            }
            Some(Opened::Value(held)) => {
                if let Some(model) = Arc::get_mut(held).and_then(|it| (&mut *it.value as &mut dyn Any).downcast_mut()) {
                    let parts =
                        super::assembly::assemble(model, &self.publisher.contents, |it| self.residency.has_levels(it));
                    self.residency.set_parts(id, parts);
                }
                Some(Published::Value(held.clone()))
            }
            Some(Opened::Alias { .. }) => self.as_alias(id),
            None => None,
        };
        self.publish(id, value);
    }

    /// For a model that was assembled with stand-ins, and has more of its own parts now.
    fn assemble_again(&mut self, id: EntryId) {
        let Some(Record { opened: Some(Opened::Value(held)), .. }) = self.catalog.get_mut(id) else { return };
        let Some(model) = (&*held.value as &dyn Any).downcast_ref::<Model>() else { return };
        if model.stand_ins > 0 && super::assembly::stand_ins(model, &self.publisher.contents) < model.stand_ins {
            *held = Arc::new(held.with(Box::new(model.clone())));
            self.assemble(id);
        }
    }

    fn publish(&mut self, id: EntryId, value: Option<Published>) {
        let record = &self.catalog[id];
        if !record.is_successor {
            self.publisher.publish(id, &record.order, value);
            for alias in self.aliases_of(id) {
                self.publish(alias, self.as_alias(alias));
            }
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn into_residency(self) -> Residency {
        self.residency
    }

    /// Cancels every job, and ends every wait.
    pub fn end(&mut self) {
        self.fills.values_mut().for_each(Fill::cancel);
        (self.catalog, self.ended) = (Catalog::default(), true);
        self.reloads.alarm = None;
        self.outages = Outages::default();
        self.publisher.forget_frames();
        self.waiters.note_end();
    }
}
