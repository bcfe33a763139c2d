//! What demand knows of each entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use slotmap::SecondaryMap;

use super::survey::Known;
use super::{LevelScale, MeshFacts, Part};
use crate::identity::EntryId;
use crate::tiling::Tiling;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// The older entry that has its texture.
    pub alias_of: Option<EntryId>,
    /// Its sampler uses no mips, so any pixel needs level 0.
    pub only_level_0: bool,
    /// Its width over its height.
    pub aspect: f32,
    /// The mean of its alpha.
    pub opacity: f32,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { alias_of: None, only_level_0: false, aspect: 1.0, opacity: 1.0 }
    }
}

/// What the registry and the storage say of an entry.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Description {
    /// Of one that is streamed.
    pub scale: Option<LevelScale>,
    /// Of a texture that has tiles beyond that scale.
    pub tiling: Option<Tiling>,
    /// It has GPU memory and no levels, and has not failed: it can lack nothing.
    pub is_fixed: bool,
    /// Its loader has succeeded, and what that made has not been lost.
    pub is_open: bool,
    pub is_published: bool,
    /// It gets the same demand.
    pub next_revision: Option<EntryId>,
    /// For one that is being reloaded: the footprint of the detail that it has, and that it should come back with.
    pub reloads_to: Option<f32>,
}

/// What an entry shows where it is placed.
#[derive(Clone, Default)]
pub(crate) enum Form {
    #[default]
    Nothing,
    Model(Arc<[Part]>),
    Mesh(Arc<MeshFacts>),
}

impl Form {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nothing, Self::Nothing) => true,
            (Self::Model(a), Self::Model(b)) => Arc::ptr_eq(a, b),
            // A finer level's proxy takes over under the same parts.
            (Self::Mesh(a), Self::Mesh(b)) => {
                Arc::ptr_eq(&a.morphs, &b.morphs)
                    && Arc::ptr_eq(&a.pieces, &b.pieces)
                    && a.proxy.is_some() == b.proxy.is_some()
            }
            _ => false,
        }
    }
}

#[derive(Default)]
pub(super) struct Asset {
    pub description: Description,
    pub sampling: Sampling,
    form: Form,
    /// A frame has begun since it was published.
    is_shown: bool,
    /// It has been placed or demanded at some time.
    is_claimed: bool,
}

#[derive(Default)]
pub(crate) struct Assets {
    all: SecondaryMap<EntryId, Asset>,
    /// Published since the last swap.
    arrivals: Vec<EntryId>,
    /// For each entry that has a [`Description::reloads_to`], its revision and that footprint.
    reloads: BTreeMap<EntryId, (EntryId, f32)>,
}

impl Assets {
    pub(super) fn get(&self, id: EntryId) -> Option<&Asset> {
        self.all.get(id)
    }

    pub(super) fn contains(&self, id: EntryId) -> bool {
        self.all.contains_key(id)
    }

    pub(super) fn form(&self, id: EntryId) -> &Form {
        self.get(id).map_or(&Form::Nothing, |asset| &asset.form)
    }

    /// Whether it is there, and no frame has shown it yet.
    pub(super) fn is_unshown(&self, id: EntryId) -> bool {
        self.get(id).is_some_and(|asset| !asset.is_shown)
    }

    /// Whether it has levels, may turn out to, or has failed.
    pub(super) fn may_fall_short(&self, id: EntryId) -> bool {
        self.get(id).is_some_and(|asset| !asset.description.is_fixed)
    }

    /// Of the entry that has the levels which `id` shows.
    pub(super) fn scale(&self, id: EntryId) -> Option<&LevelScale> {
        self.get(self.shown_by(id))?.description.scale.as_ref()
    }

    pub(super) fn tiling(&self, id: EntryId) -> Option<&Tiling> {
        self.get(id)?.description.tiling.as_ref()
    }

    pub(super) fn reloads(&self) -> impl Iterator<Item = (EntryId, f32)> {
        self.reloads.values().copied()
    }

    /// A texture's width over its height.
    pub fn aspect(&self, id: EntryId) -> f32 {
        self.get(id).map_or(1.0, |asset| asset.sampling.aspect)
    }

    pub fn alias_of(&self, id: EntryId) -> Option<EntryId> {
        self.get(id)?.sampling.alias_of
    }

    /// The entry that has the levels which `id` shows: itself, unless it is an alias.
    pub fn shown_by(&self, mut id: EntryId) -> EntryId {
        while let Some(other) = self.alias_of(id) {
            id = other;
        }
        id
    }

    /// From which footprint on an entry needs nothing that it may lack. That is never while it is a fallback.
    pub(super) fn tail_footprint(&self, id: EntryId) -> f32 {
        let Some(shown) = self.get(self.shown_by(id)).filter(|it| !it.description.is_fixed) else {
            return f32::NEG_INFINITY;
        };
        let only_level_0 = self.get(id).is_some_and(|it| it.sampling.only_level_0) || shown.sampling.only_level_0;
        let scale = shown.description.scale.as_ref().filter(|_| shown.is_shown && !only_level_0);
        scale.map_or(f32::INFINITY, |scale| scale.footprint_of(scale.tail))
    }

    /// Returns whether that is news.
    pub(super) fn describe(&mut self, id: EntryId, description: Option<Description>) -> bool {
        let Some(description) = description else {
            self.reloads.remove(&id);
            return self.all.remove(id).is_some();
        };
        let asset = self.all.entry(id).expect("it is not stale").or_default();
        if asset.description == description {
            return false;
        }
        if description.is_published && !asset.description.is_published {
            self.arrivals.push(id);
        }
        asset.is_shown &= description.is_published;
        if !description.is_open {
            asset.form = Form::Nothing;
        }
        match description.next_revision.zip(description.reloads_to) {
            Some(reload) => self.reloads.insert(id, reload),
            None => self.reloads.remove(&id),
        };
        asset.description = description;
        true
    }

    /// Returns whether that is news.
    pub(super) fn set_sampling(&mut self, id: EntryId, sampling: Sampling) -> bool {
        if let Some(other) = sampling.alias_of.filter(|_| self.is_claimed(id)) {
            self.claim(other);
        }
        self.all.get_mut(id).is_some_and(|asset| std::mem::replace(&mut asset.sampling, sampling) != sampling)
    }

    /// Returns whether the entry is there.
    pub(super) fn set_form(&mut self, id: EntryId, form: Form) -> bool {
        self.all.get_mut(id).map(|asset| asset.form = form).is_some()
    }

    pub fn mesh_facts(&self, id: EntryId) -> Option<&Arc<MeshFacts>> {
        if let Form::Mesh(facts) = self.form(id) { Some(facts) } else { None }
    }

    pub(super) fn known(&self, id: EntryId) -> Option<Known> {
        let asset = self.get(id)?;
        let has_no_levels = asset.description.scale.is_none() && !matches!(asset.form, Form::Nothing);
        Some(Known {
            sampling: asset.sampling,
            scale: asset.description.scale.clone(),
            tiling: asset.description.tiling,
            tail_footprint: if has_no_levels { f32::NEG_INFINITY } else { self.tail_footprint(id) },
            proxy: self.mesh_facts(id).and_then(|facts| facts.proxy.clone()),
        })
    }

    /// Notes that the host has a say in an entry's demand, and so in that of what it shows.
    pub(super) fn claim(&mut self, id: EntryId) {
        if let Some(asset) = self.all.get_mut(id).filter(|asset| !asset.is_claimed) {
            asset.is_claimed = true;
            if let Some(other) = asset.sampling.alias_of {
                self.claim(other);
            }
        }
    }

    pub fn is_claimed(&self, id: EntryId) -> bool {
        self.get(id).is_some_and(|asset| asset.is_claimed)
    }

    /// Counts what has been published as shown, and returns it.
    pub(super) fn take_arrivals(&mut self) -> Vec<EntryId> {
        for &id in &self.arrivals {
            if let Some(asset) = self.all.get_mut(id) {
                asset.is_shown = asset.description.is_published;
            }
        }
        std::mem::take(&mut self.arrivals)
    }
}
