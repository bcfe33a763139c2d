//! Collects what is published, and makes frames of it.

use std::any::{Any, TypeId};
use std::sync::{Arc, Weak};

use resident_core::identity::{EntryId, Handle};
use resident_core::units::FrameId;
use resident_core::{Event, Fact, Pool, Residency};
use resident_formats::assets::{Mesh, Model, Texture};

use super::bindings::Groups;
use super::catalog::{Catalog, Record};
use super::drawn::Drawn;
use super::entries::Entries;
use super::frame_guards::{FrameGuard, FrameGuards};
use super::mailbox::Mailbox;
use super::{aliases, assembly};
use crate::frame::{Contents, Frame, Late, Published, Snapshot};
use crate::jobs::{LoadRequest, Opened};

pub(super) struct Publisher {
    /// What the next swap will show.
    pub contents: Contents,
    pub groups: Groups,
    pub drawn: Drawn,
    changes: Changes,
    frames: Vec<Weak<Snapshot>>,
    /// That of the last frame, if nothing was replaced in it. Frames share it until something changes.
    quiet: Option<Arc<Snapshot>>,
    frame_guards: FrameGuards,
    swap_interval: u32,
    frames_since_swap: u32,
    /// What frames see until the next swap is due. To the decisions, all of those frames are one.
    shown: Option<(Contents, FrameGuard)>,
}

/// Since the last swap.
#[derive(Default)]
struct Changes {
    any: bool,
    arenas_moved: bool,
    textures: Vec<Handle<Texture>>,
    meshes: Vec<Handle<Mesh>>,
}

impl Publisher {
    pub fn new(contents: Contents, groups: Groups, swap_interval: u32) -> Self {
        Self {
            contents,
            groups,
            drawn: Drawn::new(),
            changes: Default::default(),
            frames: Default::default(),
            quiet: Default::default(),
            frame_guards: Default::default(),
            swap_interval,
            frames_since_swap: swap_interval,
            shown: Default::default(),
        }
    }

    /// `None` says that the entry is gone. Frames see nothing of a pending revision.
    pub fn publish(&mut self, catalog: &Catalog, id: EntryId, value: Option<Published>) {
        if catalog[id].is_revision {
            return;
        }
        self.quiet = None;
        self.contents.entries.set(id, value);
        if !self.contents.fallback_meshes.contains(&id) {
            self.note_replaced(id, &catalog[id].request);
        }
        for alias in aliases::aliases_of(catalog, id) {
            self.publish(catalog, alias, aliases::as_alias(&catalog[alias], &self.contents));
        }
    }

    /// Frames keep the fallback meshes of the old device until there is a new one.
    pub fn substitute(&mut self, catalog: &Catalog, id: EntryId, fallback: Published) {
        if !self.contents.fallback_meshes.contains(&id) {
            self.publish(catalog, id, Some(fallback));
        }
    }

    /// Publishes an entry that has no GPU memory of its own.
    pub fn assemble(&mut self, entries: &mut Entries, id: EntryId) {
        let Entries { residency, catalog, .. } = entries;
        // A model's bounds are those of its meshes at the time when it takes over.
        let record @ Record { is_revision: false, .. } = &mut catalog[id] else { return };
        let value = match &mut record.opened {
            Some(Opened::Texture(source)) => source.host.get().cloned().map(Published::HostTexture),
            Some(Opened::Mesh(source)) => {
                if let Some(facts) = source.take_facts() {
                    residency.handle(Event::Learned(id, facts));
                }
                let host = source.host.get().cloned().zip(source.surface.get().copied());
                host.map(|host| Published::HostMesh(Arc::new(host)))
            }
            Some(Opened::Value(held)) => {
                if let Some(model) = Arc::get_mut(held).and_then(|it| (&mut *it.value as &mut dyn Any).downcast_mut()) {
                    let parts = assembly::assemble(model, &self.contents, residency.inspect());
                    residency.handle(Event::Learned(id, Fact::Parts(parts)));
                }
                Some(Published::Value(held.clone()))
            }
            Some(Opened::Alias { .. }) => aliases::as_alias(record, &self.contents),
            None => None,
        };
        self.publish(catalog, id, value);
    }

    /// For a model that was assembled with stand-ins, and has more of its own parts now.
    pub fn assemble_again(&mut self, entries: &mut Entries, id: EntryId) {
        let Some(Record { opened: Some(Opened::Value(held)), .. }) = entries.catalog.get_mut(id) else { return };
        let Some(model) = (&*held.value as &dyn Any).downcast_ref::<Model>() else { return };
        if model.stand_ins > 0 && assembly::stand_ins(model, &self.contents) < model.stand_ins {
            *held = Arc::new(held.with(Box::new(model.clone())));
            self.assemble(entries, id);
        }
    }

    /// Each is given once.
    pub fn dropped_frames(&mut self) -> impl Iterator<Item = FrameId> {
        self.frame_guards.dropped()
    }

    fn note_replaced(&mut self, id: EntryId, request: &LoadRequest) {
        self.changes.any = true;
        if request.asset_type == TypeId::of::<Texture>() {
            push_replaced(&mut self.changes.textures, Handle::new(self.contents.owner, id, request.fallback));
        } else if request.asset_type == TypeId::of::<Mesh>() {
            push_replaced(&mut self.changes.meshes, Handle::new(self.contents.owner, id, request.fallback));
        }
    }

    /// For a single arena. The fallbacks have moved too, so every mesh looks up differently, loaded or not.
    pub fn note_arenas_moved(&mut self, catalog: &Catalog) {
        self.changes.any = true;
        self.changes.arenas_moved = true;
        for (id, record) in catalog.iter().filter(|(_, it)| it.request.asset_type == TypeId::of::<Mesh>()) {
            if !record.is_revision && !self.contents.fallback_meshes.contains(&id) {
                self.note_replaced(id, &record.request);
            }
        }
    }

    /// Lets the frames that have begun see an entry which is newer than they are.
    pub fn show_to_live_frames(&mut self, id: EntryId) {
        let Ok(value) = self.contents.entry(id) else { return };
        // A frame from before the single arena moved has bound the old one.
        let suits = |other: &Contents| {
            !matches!(value, Published::Mesh(_))
                || Pool::BOTH.iter().all(|&it| other.arena(it) == self.contents.arena(it))
        };
        for frame in self.frames.iter().filter_map(Weak::upgrade).filter(|frame| suits(&frame.contents)) {
            frame.contents.late.insert(id, value.clone());
        }
        if let Some((shown, _)) = self.shown.as_mut().filter(|(shown, _)| suits(shown)) {
            shown.entries.set(id, Some(value.clone()));
        }
    }

    /// Lets the frames that have begun find under `alias` what they see of `id`.
    pub fn alias_in_live_frames(&mut self, id: EntryId, alias: EntryId) {
        for frame in self.frames.iter().filter_map(Weak::upgrade) {
            if let Ok(value) = frame.contents.entry(id) {
                frame.contents.late.insert(alias, value.clone());
            }
        }
        if let Some((shown, _)) = &mut self.shown
            && let Ok(value) = shown.entry(id).cloned()
        {
            shown.entries.set(alias, Some(value));
        }
    }

    pub fn build_for_live_frames(&mut self, group: EntryId) {
        self.quiet = None;
        for frame in self.frames.iter().filter_map(Weak::upgrade) {
            frame.late_groups.insert(group, self.groups.build(group, &frame.contents));
        }
    }

    /// Whether a swap would show something new.
    pub fn has_changes(&self) -> bool {
        self.changes.any || self.groups.some_table_has_changed()
    }

    /// Whether old versions are kept for the frames before the next swap.
    pub fn is_between_swaps(&self) -> bool {
        self.shown.is_some()
    }

    /// The frames that live on get nothing of a new device.
    pub fn forget_frames(&mut self) {
        self.frames = Vec::new();
        self.quiet = None;
        self.shown = None;
        self.changes.any = true;
    }

    /// Makes the next frame a swap.
    pub fn end_interval(&mut self) {
        self.quiet = None;
        self.shown = None;
    }

    pub fn begin_frame(&mut self, residency: &mut Residency, mailbox: &Mailbox) -> Frame {
        let has_changes = self.has_changes();
        let held_back = self.shown.take().filter(|_| has_changes);
        let settled = held_back.is_none() && residency.inspect().is_settled();
        let (coverage, changes, (contents, frame_guard)) = match held_back {
            Some(shown) => {
                (residency.inspect().coverage_as_shown(|id| shown.0.finest_level(id)), Changes::default(), shown)
            }
            None => {
                let mut changes = std::mem::take(&mut self.changes);
                each_once(&mut changes.textures);
                each_once(&mut changes.meshes);
                if has_changes {
                    self.groups.invalidate(&changes.textures, changes.arenas_moved);
                    self.frames_since_swap = 0;
                }
                let frame_guard =
                    self.frame_guards.issue(residency.begin_frame(), &mailbox.notifier, self.drawn.queue());
                (residency.inspect().coverage(), changes, (self.contents.snapshot(), frame_guard))
            }
        };
        self.frames_since_swap = self.frames_since_swap.saturating_add(1);
        self.shown = (self.frames_since_swap < self.swap_interval).then(|| (contents.snapshot(), frame_guard.clone()));
        self.groups.update(&contents);
        let is_quiet = changes.textures.is_empty() && changes.meshes.is_empty();
        let is_same = |old: &Arc<Snapshot>| {
            is_quiet && old.contents.entries.is_same(&contents.entries) && old.groups.is_same(&self.groups.built)
        };
        let snapshot = self.quiet.take().filter(is_same).unwrap_or_else(|| {
            let snapshot = Arc::new(Snapshot {
                contents,
                groups: self.groups.built.clone(),
                late_groups: Late::default(),
                replaced_textures: changes.textures,
                replaced_meshes: changes.meshes,
            });
            self.frames.retain(|frame| frame.strong_count() > 0);
            self.frames.push(Arc::downgrade(&snapshot));
            snapshot
        });
        self.quiet = is_quiet.then(|| snapshot.clone());
        Frame { snapshot, coverage, number: residency.inspect().frame_number(), settled, _frame_guard: frame_guard }
    }
}

/// A program that only ever waits begins no frame, so the list is kept from growing with repeats.
fn push_replaced<T>(list: &mut Vec<Handle<T>>, handle: Handle<T>) {
    if list.len() == list.capacity() && list.len() > 1024 {
        each_once(list);
        list.reserve(list.len());
    }
    list.push(handle);
}

fn each_once<T>(handles: &mut Vec<Handle<T>>) {
    handles.sort_unstable();
    handles.dedup();
}
