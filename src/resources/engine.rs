//! One step: tells the decisions what has happened, and carries out what they decide.

use std::any::TypeId;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::Receiver;
use slotmap::SecondaryMap;

use super::catalog::Catalog;
use super::groups::Groups;
use super::jobs::Fill;
use super::mailbox::Message;
use super::shared::Shared;
use crate::assets::{Mesh, Texture};
use crate::error::Result;
use crate::frame::{self, Frame, Late, Published, Snapshot};
use crate::gpu::{Batch, ChunkId, Gpu, GpuMesh, GroupDescription};
use crate::identity::{EntryId, Handle};
use crate::loader::{Opened, Request};
use crate::residency::{Command, Contents, Event, MeshShape, Outcome, Residency, Shape, VersionId, View};
use crate::units::Bytes;

pub(super) struct Engine {
    pub residency: Residency,
    pub catalog: Catalog,
    pub gpu: Gpu,
    inbox: Receiver<Message>,
    pub fills: SecondaryMap<VersionId, Fill>,
    /// Fills whose job is over. Taking the last chunk that they may have bytes in moves them on.
    staged: Vec<(VersionId, ChunkId, Outcome)>,
    /// Filled, and about to be published.
    meshes: SecondaryMap<VersionId, Arc<GpuMesh>>,
    /// What the next frame will see.
    contents: frame::Contents,
    groups: Groups,
    replaced_textures: Vec<Handle<Texture>>,
    replaced_meshes: Vec<Handle<Mesh>>,
    frames: Vec<Weak<Snapshot>>,
    commands: Vec<Command>,
}

impl Engine {
    pub fn new(residency: Residency, gpu: Gpu, contents: frame::Contents, inbox: Receiver<Message>) -> Self {
        Self {
            residency,
            catalog: Catalog::default(),
            gpu,
            inbox,
            fills: SecondaryMap::new(),
            staged: Vec::new(),
            meshes: SecondaryMap::new(),
            contents,
            groups: Groups::new(),
            replaced_textures: Vec::new(),
            replaced_meshes: Vec::new(),
            frames: Vec::new(),
            commands: Vec::new(),
        }
    }

    /// The entry for a request, which the caller must hold at once.
    pub fn request(&mut self, request: Request, parent: Option<EntryId>) -> EntryId {
        self.catalog.find_or_insert(request, |key| self.residency.create(key, parent))
    }

    /// `views` are those of a new frame; without them, the last ones stand.
    pub fn step(&mut self, shared: &Arc<Shared>, now: Duration, views: Option<&[View]>) -> Option<Batch> {
        self.residency.set_time(now);
        if let Some(submission) = self.gpu.collect(now) {
            self.residency.handle(Event::Completed(submission));
        }
        for _ in 0..self.inbox.len() {
            if let Ok(message) = self.inbox.try_recv() {
                self.receive(shared, message);
            }
        }
        self.execute(shared);
        self.take_uploads(shared);
        self.residency.assemble();
        self.execute(shared);
        if let Some(views) = views {
            self.residency.look(views);
        }
        self.residency.plan();
        self.execute(shared);
        self.gpu.batch(self.residency.take_fence())
    }

    /// Whether another step would get further without hearing from a worker.
    pub fn needs_step(&self) -> bool {
        self.residency.needs_step() || self.gpu.is_busy()
    }

    fn receive(&mut self, shared: &Shared, message: Message) {
        match message {
            Message::Opened(id, result) => self.opened(shared, id, result),
            Message::Staged(version, chunk) => self.staged.push((version, chunk, Outcome::Filled)),
            Message::Stopped(version, outcome) => self.staged.push((version, self.gpu.newest_chunk(), outcome)),
            Message::Event(event) => self.residency.handle(event),
            Message::Released(id, interest) => self.residency.release(id, interest),
            Message::Unplaced(id) => self.residency.remove_placement(id),
            Message::Unbound(id) => self.groups.remove(id),
        }
    }

    fn opened(&mut self, shared: &Shared, id: EntryId, result: Result<Opened>) {
        let Some(record) = self.catalog.get_mut(id) else { return };
        record.job = None;
        let shape = result.map(|opened| match record.opened.insert(opened) {
            Opened::Texture(supply) => Shape::Texture(supply.shape.clone()),
            Opened::Mesh(supply) => {
                Shape::Mesh(MeshShape(supply.counts.bytes(&shared.environment.layout).map(Bytes::new)))
            }
            Opened::Model(_) => Shape::Plain,
        });
        self.residency.handle(Event::Opened(id, shape));
    }

    fn take_uploads(&mut self, shared: &Shared) {
        let taken = self.gpu.take_staged();
        if let Some(record) = self.gpu.backlog_job() {
            shared.executor.spawn(async move { record() }).detach();
        }
        let mut staged = std::mem::take(&mut self.staged);
        for (version, _, outcome) in staged.extract_if(.., |(_, chunk, _)| *chunk <= taken) {
            let fill = self.fills.remove(version).expect("a fill ends once");
            let outcome = if fill.is_wanted() { outcome } else { Outcome::Cancelled };
            if matches!(outcome, Outcome::Filled) {
                self.complete(shared, version, &fill);
            }
            self.residency.handle(Event::Ended(version, outcome));
        }
        self.staged = staged;
    }

    fn complete(&mut self, shared: &Shared, version: VersionId, fill: &Fill) {
        match (&fill.contents, &self.catalog[fill.entry].opened) {
            (Contents::Texture { upload, copy_from: Some(from) }, _) => {
                self.gpu.copy_levels(*from, version, upload.end)
            }
            (Contents::Mesh(spans), Some(Opened::Mesh(supply))) => {
                let places = spans.each_ref().map(|span| (self.gpu.arena(span.arena).clone(), span.bytes.start));
                let surface = supply.surface.get().copied().unwrap_or_default();
                let mesh = GpuMesh::new(places, &shared.environment.layout, supply.counts, supply.topology, surface);
                self.meshes.insert(version, Arc::new(mesh));
            }
            _ => {}
        }
    }

    pub fn execute(&mut self, shared: &Arc<Shared>) {
        let mut commands = std::mem::take(&mut self.commands);
        self.residency.take_commands(&mut commands);
        let mut removed = Vec::new();
        for command in commands.drain(..) {
            match command {
                Command::Open(id) => self.start_open(shared, id),
                Command::Fill(id, version, contents) => self.start_fill(shared, id, version, contents),
                Command::Cancel(version) => self.fills.get_mut(version).into_iter().for_each(Fill::cancel),
                Command::Publish(id, version) => {
                    let mesh = self.meshes.remove(version).map(Published::Mesh);
                    self.publish(
                        id,
                        Some(mesh.unwrap_or_else(|| Published::Texture(self.gpu.texture(version).clone()))),
                    );
                }
                Command::Assemble(id) => self.assemble(id),
                Command::Substitute { entry, failed } => {
                    self.publish(entry, Some(if failed { Published::Failed } else { Published::Loading }));
                }
                Command::Remove(id) => {
                    self.publish(id, None);
                    let mut record = self.catalog.remove(id);
                    record.job = None;
                    removed.push(record);
                }
                Command::Destroy(version, charge) => {
                    self.gpu.destroy(version);
                    drop(charge);
                }
                Command::CreateArena(arena, pool, size) => self.gpu.create_arena(arena, pool, size),
                Command::DestroyArena(arena, charge) => {
                    self.gpu.destroy_arena(arena);
                    drop(charge);
                }
            }
        }
        self.commands = commands;
        if !removed.is_empty() {
            // They may own large caches, and freeing those is no work for the render thread.
            shared.executor.spawn(async move { drop(removed) }).detach();
        }
    }

    fn assemble(&mut self, id: EntryId) {
        if let Some(Opened::Model(mut model)) = self.catalog[id].opened.take() {
            self.residency.set_parts(id, super::assembly::assemble(&mut model, &self.contents));
            self.publish(id, Some(Published::Value(Arc::new(model))));
        }
    }

    fn publish(&mut self, id: EntryId, value: Option<Published>) {
        self.contents.entries.set(id, value);
        let Request { asset_type, fallback, .. } = self.catalog[id].request;
        if asset_type == TypeId::of::<Texture>() {
            note_replaced(&mut self.replaced_textures, Handle::new(self.contents.owner, id, fallback));
        } else if asset_type == TypeId::of::<Mesh>() {
            note_replaced(&mut self.replaced_meshes, Handle::new(self.contents.owner, id, fallback));
        }
    }

    /// Describes a group, and builds it for the frames that have begun already.
    pub fn bind(&mut self, description: GroupDescription) -> EntryId {
        let id = self.groups.add(description);
        for frame in self.frames.iter().filter_map(Weak::upgrade) {
            frame.late_groups.insert(id, self.groups.build(id, &self.gpu.device, &frame.contents));
        }
        id
    }

    pub fn begin_frame(&mut self, shared: &Shared) -> Frame {
        let replaced_textures = each_once(std::mem::take(&mut self.replaced_textures));
        self.groups.update(&self.gpu.device, &self.contents, &replaced_textures);
        let frame = Arc::new(Snapshot {
            contents: self.contents.clone(),
            groups: self.groups.built.clone(),
            late_groups: Late::default(),
            replaced_textures,
            replaced_meshes: each_once(std::mem::take(&mut self.replaced_meshes)),
            coverage: self.residency.coverage(),
            settled: self.residency.is_settled(),
            _receipt: shared.mailbox.receipt(Message::Event(Event::FrameDropped(self.residency.begin_frame()))),
        });
        self.frames.retain(|frame| frame.strong_count() > 0);
        self.frames.push(Arc::downgrade(&frame));
        Frame(frame)
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn into_residency(self) -> Residency {
        self.residency
    }

    /// Cancels every job.
    pub fn abandon_jobs(&mut self) {
        self.fills.values_mut().for_each(Fill::cancel);
        self.catalog = Catalog::default();
    }
}

/// A program that only ever waits begins no frame, so the list is kept from growing with repeats.
fn note_replaced<T>(list: &mut Vec<Handle<T>>, handle: Handle<T>) {
    if list.len() == list.capacity() && list.len() > 1024 {
        *list = each_once(std::mem::take(list));
        list.reserve(list.len());
    }
    list.push(handle);
}

fn each_once<T>(mut handles: Vec<Handle<T>>) -> Vec<Handle<T>> {
    handles.sort_unstable();
    handles.dedup();
    handles
}
