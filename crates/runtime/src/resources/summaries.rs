//! What a tool needs to list every asset in each frame.

use resident_core::AssetSummary;
use resident_core::identity::Handle;

use super::Resources;

impl Resources {
    /// Every asset that is there, parts included, in no order.
    pub fn assets(&self) -> Vec<Handle<()>> {
        self.change(|engine| {
            super::diagnostics::listed(engine).map(|id| Handle::new(self.shared.owner, id, 0)).collect()
        })
    }

    /// Of those assets that are still there, in their order. Take a long list in parts, over several frames.
    pub fn summaries<T>(&self, assets: &[Handle<T>]) -> Vec<AssetSummary> {
        let owner = self.shared.owner;
        self.change(|engine| {
            let summary = |id| {
                let mut summary = engine.entries.inspect().summary(id)?;
                let kind = engine.entries.registry()[id].kind;
                let is_texture = engine.entries.catalog.is_kind::<resident_formats::assets::Texture>(kind);
                summary.texture =
                    is_texture.then(|| Handle::new(owner, id, engine.entries.catalog[id].request.fallback));
                summary.handle = Handle::new(owner, id, 0);
                summary.asset_type = engine.entries.catalog.kind_name(kind).into();
                Some(summary)
            };
            assets.iter().filter_map(|asset| asset.entry_of(owner)).filter_map(summary).collect()
        })
    }
}
