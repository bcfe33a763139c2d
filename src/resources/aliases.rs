//! Textures that show another entry's, because their settings have turned out to give the same.
//!
//! An alias holds that entry, passes its demand on to it, and is published whenever that is.

use std::sync::Arc;

use super::engine::Engine;
use crate::assets::{TextureInfo, TextureSettings};
use crate::frame::Published;
use crate::gpu::GpuTexture;
use crate::identity::EntryId;
use crate::loader::Opened;
use crate::residency::Sampling;

impl Engine {
    /// Those that `id` may become an alias of, oldest first.
    pub(super) fn older_textures(&self, id: EntryId) -> Vec<(EntryId, TextureSettings)> {
        let id = self.residency.predecessor(id).unwrap_or(id);
        let Some(own) = self.catalog.get(id) else { return Vec::new() };
        // A part that one of its holders has not asked for may be from another revision of their file.
        let is_current = |other| {
            own.order.stands_alone() || self.residency.dependants(id).all(|holder| self.residency.holds(holder, other))
        };
        let candidate = |&other: &EntryId| {
            let record = &self.catalog[other];
            let is_sound = self.residency.key(other).is_some() && self.residency.error(other).is_none();
            let is_updated =
                record.is_made() || self.updates.contains_key(&other) || self.residency.is_being_updated(other);
            let suits = record.order.asset_type == own.order.asset_type && !is_updated;
            let settings = record.order.settings::<TextureSettings>();
            Some((other, settings.filter(|_| suits && is_sound && is_current(other))?.clone()))
        };
        self.catalog.entries_of(&own.order.key).iter().take_while(|&&other| other != id).filter_map(candidate).collect()
    }

    /// Before `id` is updated, its aliases are loaded again to get a texture of their own. Returns whether that is under way.
    pub(super) fn detach_aliases(&mut self, id: EntryId) -> bool {
        let Some(key) = self.residency.key(id) else { return false };
        let aliases = self.residency.dependants(id).filter(|&other| self.residency.key(other) == Some(key));
        let mut roots: Vec<_> = aliases.flat_map(|alias| self.roots_of(alias)).collect();
        roots.retain(|&root| root != id && self.residency.error(root).is_none());
        if roots.iter().any(|&root| !self.residency.is_being_revised(root)) {
            self.reload_together(roots.iter().copied());
        }
        roots.iter().any(|&root| self.residency.is_being_revised(root))
    }

    /// Tells the decisions how an entry is sampled, as it has been opened.
    pub(super) fn note_sampling(&mut self, id: EntryId) {
        let (alias_of, uses_mips) = match &self.catalog[id].opened {
            Some(Opened::Alias { of, sampler }) => (Some(*of), sampler.uses_mips()),
            Some(Opened::Texture(supply)) => (None, supply.info.sampler.uses_mips()),
            _ => return,
        };
        self.residency.set_sampling(id, Sampling { alias_of, only_level_0: !uses_mips });
    }

    /// What frames see of `id`, if it is an alias.
    pub(super) fn as_alias(&self, id: EntryId) -> Option<Published> {
        let Some(Opened::Alias { of, sampler }) = self.catalog[id].opened else { return None };
        Some(match self.publisher.contents.entry(of) {
            Ok(Published::Texture(gpu)) => {
                let info = TextureInfo { sampler, ..gpu.info };
                Published::Texture(Arc::new(GpuTexture { info, ..GpuTexture::clone(gpu) }))
            }
            Ok(other) => other.clone(),
            Err(crate::gpu::Fallback::Loading) => Published::Loading,
            Err(_) => Published::Failed,
        })
    }

    /// Those that show `id`.
    pub(super) fn aliases_of(&self, id: EntryId) -> Vec<EntryId> {
        let is_alias =
            |other: &EntryId| matches!(self.catalog[*other].opened, Some(Opened::Alias { of, .. }) if of == id);
        self.catalog.entries_of(&self.catalog[id].order.key).iter().copied().filter(is_alias).collect()
    }
}
