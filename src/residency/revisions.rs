//! Gives an entry new content under the same handle.
//!
//! The new content is loaded as an entry of its own, the *successor*, which no handle names and which gets the same
//! demand. When it is as good as the old, or as good as the budget allows, the two trade places.

use super::entry::{Body, Entry, FloorState, TextureState};
use super::{Command, Residency};
use crate::error::ErrorKind;
use crate::identity::EntryId;

impl Residency {
    /// Queues a successor to be opened, in place of any that the entry has.
    pub fn revise(&mut self, id: EntryId) -> EntryId {
        self.drop_successor(id);
        let successor = self.create(self.entries[id].key.clone(), None);
        self.depend(id, successor, false);
        self.entries[id].successor = Some(successor);
        self.revised.insert(id);
        successor
    }

    /// Whether the entry has a successor that is on its way.
    pub fn is_being_revised(&self, id: EntryId) -> bool {
        self.entries.get(id).and_then(|entry| entry.successor).is_some_and(|it| self.entries[it].error.is_none())
    }

    fn drop_successor(&mut self, id: EntryId) {
        if let Some(successor) = self.entries[id].successor.take() {
            self.entries[id].dependencies.retain(|dependency| dependency.entry != successor);
            self.remove(successor);
        }
    }

    /// Whether some pinned memory is a successor's, and will soon have replaced other memory.
    pub(super) fn some_successor_overlaps(&self) -> bool {
        let successors = self.revised.iter().filter_map(|&id| self.entries.get(id)?.successor);
        successors.map(|id| &self.entries[id]).any(|entry| {
            let filling =
                entry.texture().is_some_and(|it| it.fill.is_some()) || entry.mesh().is_some_and(|it| it.fill.is_some());
            filling || (entry.error.is_none() && entry.is_published() && !entry.is_pending())
        })
    }

    /// Lets the successors that are ready take over. `solved` says that the targets are those of the present state.
    pub(super) fn succeed(&mut self, solved: bool) {
        let mut revised = std::mem::take(&mut self.revised);
        revised.retain(|&id| {
            let Some(successor) = self.entries.get(id).and_then(|entry| entry.successor) else { return false };
            let (old, new) = (&self.entries[id], &self.entries[successor]);
            match new.error.clone() {
                _ if matches!(old.body, Body::Queued | Body::Opening | Body::Assembling { .. }) => {}
                // One that was refused stays, for a larger budget.
                Some(error) if error.kind() == ErrorKind::OverBudget && !matches!(new.body, Body::Unreadable) => {}
                Some(error) => {
                    self.drop_successor(id);
                    self.entries[id].error = Some(error);
                }
                None if can_take_over(new, old, solved) => self.take_over(id, successor),
                None => {}
            }
            self.entries[id].successor.is_some()
        });
        self.revised = revised;
    }

    fn take_over(&mut self, id: EntryId, successor: EntryId) {
        self.cancel_fill(id);
        let listed = self.entries[id].texture().is_some_and(|texture| texture.listed);
        let new = std::mem::replace(&mut self.entries[successor].body, Body::Unreadable);
        self.entries[successor].body = std::mem::replace(&mut self.entries[id].body, new);
        let entry = &mut self.entries[id];
        entry.error = None;
        // These say where the entry is in a list, and the lists name the two as before.
        entry.floor_mut().into_iter().for_each(|floor| *floor = FloorState::Settled);
        entry.texture_mut().into_iter().for_each(|texture| texture.listed = listed);
        let version = entry.texture().and_then(TextureState::published).map(|chain| chain.version);
        let version = version.or(entry.mesh().and_then(|mesh| mesh.resident));
        if listed && entry.texture().is_none() {
            self.streamed.retain(|&other| other != id);
        }
        self.commands.push(Command::Supersede { entry: id, successor });
        match version {
            Some(version) => self.publish(id, version),
            None => self.commands.push(Command::Assemble(id)),
        }
        self.drop_successor(id);
        self.reconsider_floor(id);
    }
}

fn can_take_over(new: &Entry, old: &Entry, solved: bool) -> bool {
    let Some(texture) = new.texture() else { return new.is_published() };
    let Some(chain) = texture.published().filter(|_| texture.fill.is_none() && !new.is_pending()) else { return false };
    let detail = |texture: &TextureState| Some(texture.shape.side_log2 - texture.published()?.top.get() as f32);
    detail(texture) >= old.texture().and_then(detail)
        || (solved && !(texture.listed && texture.target.finer_than(chain.top)))
}
