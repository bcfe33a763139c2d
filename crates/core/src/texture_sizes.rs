//! The largest size that the host allows each texture.

use crate::demand::Assets;
use crate::identity::EntryId;
use crate::inherited::Inherited;
use crate::registry::Registry;
use crate::storage::Storages;

#[derive(Default)]
pub(crate) struct TextureSizes {
    /// For the textures that have inherited none.
    general: Option<u32>,
    stated: Inherited<Option<u32>>,
    /// Every texture is to be looked at.
    is_stale: bool,
}

impl TextureSizes {
    /// Of an entry and what it holds, or else of all the others.
    pub fn set(&mut self, id: Option<EntryId>, side: Option<u32>) {
        match id {
            Some(id) => self.stated.set(id, side.map(Some)),
            None => self.is_stale |= std::mem::replace(&mut self.general, side) != side,
        }
    }

    /// Brings every storage up to date. Call it before memory is shared out.
    pub fn spread(&mut self, registry: &mut Registry, storages: &mut Storages, assets: &Assets) {
        let mut changed = self.stated.spread(registry, Option::max);
        if std::mem::take(&mut self.is_stale) {
            changed = storages.ids().collect();
        }
        for id in changed {
            self.apply(registry, storages, assets, id);
        }
    }

    /// Call when an entry has been given a storage.
    pub fn apply(&self, registry: &mut Registry, storages: &mut Storages, assets: &Assets, id: EntryId) {
        // A storage outlasts its entry until the removal has been heard.
        let Some(storage) = storages.streamed_mut(id).filter(|_| registry.contains(id)) else { return };
        let side = self.stated.get(id).or(self.general).unwrap_or(u32::MAX);
        let has_other_tiles = storage.tiles_mut().is_some_and(|tiles| tiles.set_largest_side(side));
        if storage.set_finest(storage.scale().level_within(side, assets.aspect(id))) || has_other_tiles {
            storages.interest_changed(registry, id);
            registry.touch(id);
        }
    }
}
