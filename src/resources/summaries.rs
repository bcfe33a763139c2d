//! What a tool needs to list every asset in each frame.

use super::Resources;
use crate::identity::Handle;
use crate::residency::AssetSummary;

impl Resources {
    /// Every asset that is there, parts included, in no order.
    pub fn assets(&self) -> Vec<Handle<()>> {
        self.change(|engine| engine.listed().map(|id| Handle::new(self.shared.owner, id, 0)).collect())
    }

    /// Of those assets that are still there, in their order. Take a long list in parts, over several frames.
    pub fn summaries<T>(&self, assets: &[Handle<T>]) -> Vec<AssetSummary> {
        let owner = self.shared.owner;
        self.change(|engine| {
            let summary = |id| {
                let (summary, kind) = (engine.residency.asset_summary(id)?, engine.residency.kind(id));
                let is_texture = engine.catalog.is_kind::<crate::assets::Texture>(kind);
                let texture = is_texture.then(|| Handle::new(owner, id, engine.catalog[id].order.fallback));
                let (handle, asset_type) = (Handle::new(owner, id, 0), engine.catalog.kind_name(kind).into());
                Some(AssetSummary { handle, texture, asset_type, ..summary })
            };
            assets.iter().filter_map(|asset| asset.entry_of(owner)).filter_map(summary).collect()
        })
    }
}
