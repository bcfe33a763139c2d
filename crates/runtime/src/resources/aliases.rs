//! Textures that show another entry's, because their settings have turned out to give the same.
//!
//! An alias holds that entry, passes its demand on to it, and is published whenever that is.

use std::sync::Arc;

use resident_core::identity::EntryId;
use resident_formats::assets::TextureSettings;

use super::catalog::{Catalog, Record};
use super::entries::Entries;
use super::updates::Updates;
use crate::frame::{Contents, Published};
use crate::gpu::{Fallback, GpuTexture};
use crate::jobs::Opened;

/// Those that `id` may become an alias of, oldest first.
pub(super) fn older_textures(entries: &Entries, updates: &Updates, id: EntryId) -> Vec<(EntryId, TextureSettings)> {
    let registry = entries.registry();
    let id = entries.inspect().reloaded_entry(id).unwrap_or(id);
    let Some(own) = entries.catalog.get(id) else { return Vec::new() };
    // A part that one of its holders has not asked for may be from another revision of their file.
    let is_current = |other| {
        own.request.stands_alone() || registry.dependants(id).all(|holder| registry.need(holder, other).is_some())
    };
    let candidate = |&other: &EntryId| {
        let record = &entries.catalog[other];
        let is_sound = registry.get(other).is_some_and(|entry| entry.error.is_none());
        let is_updated = record.is_made() || updates.is_waiting(other) || entries.inspect().is_being_updated(other);
        let suits = record.request.asset_type == own.request.asset_type && !is_updated;
        let settings = record.request.settings::<TextureSettings>();
        Some((other, settings.filter(|_| suits && is_sound && is_current(other))?.clone()))
    };
    entries
        .catalog
        .entries_of(&own.request.key)
        .iter()
        .take_while(|&&other| other != id)
        .filter_map(candidate)
        .collect()
}

/// What must be loaded again for the aliases of `id` to get a texture of their own.
pub(super) fn roots_of_aliases(entries: &Entries, id: EntryId) -> Vec<EntryId> {
    let registry = entries.registry();
    let aliases = registry.dependants(id).filter(|&other| registry[other].key == registry[id].key);
    let roots = aliases.flat_map(|alias| entries.roots_of(alias));
    roots.filter(|&root| root != id && registry.error(root).is_none()).collect()
}

/// What frames see of an entry, if it is an alias.
pub(super) fn as_alias(record: &Record, contents: &Contents) -> Option<Published> {
    let Some(Opened::Alias { of, sampler }) = record.opened else { return None };
    Some(match contents.entry(of) {
        Ok(Published::Texture(gpu)) => {
            let mut info = gpu.info;
            info.sampler = sampler;
            Published::Texture(Arc::new(GpuTexture { info, ..GpuTexture::clone(gpu) }))
        }
        Ok(other) => other.clone(),
        Err(Fallback::Loading) => Published::Loading,
        Err(_) => Published::Failed,
    })
}

/// Those that show `id`.
pub(super) fn aliases_of(catalog: &Catalog, id: EntryId) -> impl Iterator<Item = EntryId> {
    let is_alias = move |other: &EntryId| matches!(catalog[*other].opened, Some(Opened::Alias { of, .. }) if of == id);
    catalog.entries_of(&catalog[id].request.key).iter().copied().filter(is_alias)
}
