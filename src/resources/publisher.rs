//! Collects what is published, and makes frames of it.

use std::any::TypeId;
use std::sync::{Arc, Weak};

use super::bindings::Groups;
use super::mailbox::Mailbox;
use super::tickets::{Ticket, Tickets};
use crate::assets::{Mesh, Texture};
use crate::frame::{Contents, Frame, Late, Published, Snapshot};
use crate::identity::{EntryId, Handle};
use crate::loader::Order;
use crate::residency::{Pool, Residency};

pub(super) struct Publisher {
    /// What the next swap will show.
    pub contents: Contents,
    pub groups: Groups,
    changes: Changes,
    frames: Vec<Weak<Snapshot>>,
    /// That of the last frame, if nothing was replaced in it. Frames share it until something changes.
    quiet: Option<Arc<Snapshot>>,
    pub tickets: Tickets,
    swap_interval: u32,
    frames_since_swap: u32,
    /// What frames see until the next swap is due. To the decisions, all of those frames are one.
    shown: Option<(Contents, Ticket)>,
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
        let (changes, frames, quiet, tickets, shown) = Default::default();
        Self {
            contents,
            groups,
            changes,
            frames,
            quiet,
            tickets,
            swap_interval,
            frames_since_swap: swap_interval,
            shown,
        }
    }

    /// `None` says that the entry is gone.
    pub fn publish(&mut self, id: EntryId, order: &Order, value: Option<Published>) {
        self.quiet = None;
        self.contents.entries.set(id, value);
        if !self.contents.fallback_meshes.contains(&id) {
            self.note_replaced(id, order);
        }
    }

    pub fn note_replaced(&mut self, id: EntryId, order: &Order) {
        self.changes.any = true;
        if order.asset_type == TypeId::of::<Texture>() {
            push_replaced(&mut self.changes.textures, Handle::new(self.contents.owner, id, order.fallback));
        } else if order.asset_type == TypeId::of::<Mesh>() {
            push_replaced(&mut self.changes.meshes, Handle::new(self.contents.owner, id, order.fallback));
        }
    }

    pub fn note_arenas_moved(&mut self) {
        (self.changes.any, self.changes.arenas_moved) = (true, true);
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
            frame.contents.entry(id).into_iter().for_each(|value| frame.contents.late.insert(alias, value.clone()));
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
        (self.frames, self.quiet, self.shown, self.changes.any) = (Vec::new(), None, None, true);
    }

    /// Makes the next frame a swap.
    pub fn end_interval(&mut self) {
        (self.quiet, self.shown) = (None, None);
    }

    pub fn begin_frame(&mut self, residency: &mut Residency, mailbox: &Mailbox) -> Frame {
        let has_changes = self.has_changes();
        let held_back = self.shown.take().filter(|_| has_changes);
        let settled = held_back.is_none() && residency.is_settled();
        let (coverage, changes, (contents, ticket)) = match held_back {
            Some(shown) => (residency.coverage_as_shown(|id| shown.0.finest_level(id)), Changes::default(), shown),
            None => {
                let mut changes = std::mem::take(&mut self.changes);
                each_once(&mut changes.textures);
                each_once(&mut changes.meshes);
                if has_changes {
                    self.groups.invalidate(&changes.textures, changes.arenas_moved);
                    self.frames_since_swap = 0;
                }
                let ticket = self.tickets.issue(residency.begin_frame(), &mailbox.bell);
                (residency.coverage(), changes, (self.contents.snapshot(), ticket))
            }
        };
        self.frames_since_swap = self.frames_since_swap.saturating_add(1);
        self.shown = (self.frames_since_swap < self.swap_interval).then(|| (contents.snapshot(), ticket.clone()));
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
        Frame { snapshot, coverage, number: residency.frame_number(), settled, _ticket: ticket }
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
