//! Moves each streamed texture towards its target.

use super::Residency;
use super::admission::Claims;
use super::entry::{Entry, TextureState};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::{Bytes, MipLevel};

fn elastic(entry: &Entry) -> Option<&TextureState> {
    entry.texture().filter(|texture| texture.is_elastic(entry.is_whole()))
}

impl Residency {
    pub(super) fn list_streamed(&mut self, id: EntryId) {
        if let Some(texture) = self.entries[id].texture_mut()
            && !std::mem::replace(&mut texture.listed, true)
        {
            self.streamed.push(id);
        }
    }

    fn elastic_textures(&self) -> impl Iterator<Item = &TextureState> {
        self.streamed.iter().filter_map(|&id| elastic(self.entries.get(id)?))
    }

    /// Levels that are in demand: those that the budget allows, the worthiest first, and then the finest of each texture.
    pub fn wanted_levels(&self) -> impl Iterator<Item = (EntryId, MipLevel)> {
        let finest = |id| self.entries.get(id)?.texture()?.want.finest();
        let steps = self.solver.steps.iter().map(|step| (step.entry, step.to));
        let steps = steps.filter(move |&(id, level)| finest(id).is_some_and(|finest| !level.finer_than(finest)));
        steps.chain(self.streamed.iter().filter_map(move |&id| Some((id, finest(id)?))))
    }

    /// What could be freed by falling back to every tail.
    pub(super) fn elastic_bytes(&self) -> Bytes {
        let bytes = |texture: &TextureState| {
            let chains = texture.detail.into_iter().chain(texture.fill.map(|fill| fill.chain));
            chains.map(|chain| texture.shape.charge(chain.top)).sum::<Bytes>()
        };
        self.elastic_textures().map(bytes).sum()
    }

    /// Returns whether every texture is at its target, or on its way there.
    pub(super) fn stream(&mut self, claims: Claims) -> bool {
        self.streamed.retain(|&id| {
            let Some(entry) = self.entries.get_mut(id) else { return false };
            let whole = entry.is_whole();
            let texture = entry.texture_mut().expect("only textures are streamed");
            let movable = texture.fill.is_some() || (texture.detail.is_some() && texture.is_elastic(whole));
            texture.listed = movable || texture.want.finest().is_some();
            texture.behind_since.take_if(|_| !texture.listed);
            texture.listed
        });
        self.solve(claims.floors.room(Domain::Textures, &self.ledger.budget()) - self.policy.headroom);
        // What evicted meshes give back is not known until they are gone.
        let left_out = self.solver.left_out;
        if left_out > Bytes::ZERO && self.arenas.leaving.is_empty() && self.evict_from_device(left_out) {
            self.changed = true;
            return false;
        }
        let all_trimmed = self.trim();
        self.grow(all_trimmed && !claims.waiting) && all_trimmed
    }

    /// Gives up what is beyond each target. Returns whether all of that is under way.
    fn trim(&mut self) -> bool {
        let cut = std::mem::take(&mut self.survey.cut);
        let mut stuck: Option<(Bytes, EntryId)> = None;
        for index in 0..self.streamed.len() {
            let id = self.streamed[index];
            let Some(texture) = elastic(&self.entries[id]) else { continue };
            let (target, resident) = (texture.target, texture.published().expect("it has a tail").top);
            let unwanted = cut && texture.want.finest().is_none_or(|level| !level.finer_than(resident));
            let growing = texture.fill.map(|fill| fill.chain.top).filter(|top| top.finer_than(resident));
            let (bytes, busy) = (texture.detail_charge(target), texture.fill.is_some() && growing.is_none());
            if growing.is_some_and(|top| top.finer_than(target) || unwanted) {
                self.cancel_fill(id);
                self.versions_changed(id);
            }
            if !resident.finer_than(target) {
                continue;
            }
            if bytes == Bytes::ZERO {
                self.fall_back_to_tail(id);
            } else if busy {
                continue;
            } else if self.fills_in_flight < self.policy.max_fills
                && let Some(charge) = self.ledger.reserve_to_shrink(Domain::Textures, bytes)
            {
                self.fill_texture(id, target, charge, None);
            } else {
                stuck = Some(stuck.map_or((bytes, id), |other| other.min((bytes, id))));
            }
        }
        let room_is_coming = self.fills_in_flight > 0 || self.ledger.usage().device().retiring > Bytes::ZERO;
        if let Some((_, cheapest)) = stuck.filter(|_| !room_is_coming) {
            self.fall_back_to_tail(cheapest);
        }
        stuck.is_none()
    }

    /// Needs neither I/O nor memory.
    pub(super) fn fall_back_to_tail(&mut self, id: EntryId) {
        self.cancel_fill(id);
        let texture = self.entries[id].texture_mut().expect("only textures are streamed");
        if let Some(tail) = texture.tail
            && let Some(detail) = texture.detail.take()
        {
            self.publish(id, tail.version);
            self.retire(detail.version);
        }
        self.versions_changed(id);
    }

    /// Starts the missing detail, the worthiest first, if `allowed`. Returns whether that was all.
    fn grow(&mut self, mut allowed: bool) -> bool {
        let on_its_way =
            |texture: &TextureState| Some(texture.shape.charge(texture.fill.filter(|f| f.asked.is_some())?.chain.top));
        let mut in_flight: Bytes = self.elastic_textures().filter_map(on_its_way).sum();
        for &id in &self.streamed {
            let texture = self.entries[id].texture_mut().expect("only textures are streamed");
            let behind =
                texture.tail.is_some() && texture.heading_for().is_some_and(|top| texture.target.finer_than(top));
            texture.behind_since = texture.behind_since.or(Some(self.now)).filter(|_| behind);
        }
        for index in 0..self.solver.steps.len() {
            let step = self.solver.steps[index];
            let texture = self.entries[step.entry].texture().expect("only textures are streamed");
            let lacks_step = texture.published().is_some_and(|chain| step.to.finer_than(chain.top));
            if !lacks_step || texture.fill.is_some() || step.to.finer_than(texture.finest_sound) {
                continue;
            }
            let (target, asked) = (texture.target, texture.behind_since);
            let bytes = texture.shape.charge(target);
            allowed &= self.fills_in_flight < self.policy.max_fills && in_flight < self.policy.detail_window;
            // Lesser steps wait as well, or they would take the room that this one is waiting for.
            let reserve = || self.ledger.reserve_leaving(Domain::Textures, bytes, self.policy.headroom);
            let Some(charge) = allowed.then(reserve).flatten() else { return false };
            in_flight += bytes;
            self.fill_texture(step.entry, target, charge, asked);
        }
        true
    }
}
