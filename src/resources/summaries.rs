//! What a tool needs to list every asset in each frame, and to draw where the lead is.

use super::Resources;
use crate::identity::Handle;
use crate::residency::{AssetSummary, View};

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
                let texture = engine.catalog.is_kind::<crate::assets::Texture>(kind).then(|| Handle::new(owner, id, 0));
                let (handle, asset_type) = (Handle::new(owner, id, 0), engine.catalog.kind_name(kind).into());
                Some(AssetSummary { handle, texture, asset_type, ..summary })
            };
            assets.iter().filter_map(|asset| asset.entry_of(owner)).filter_map(summary).collect()
        })
    }

    /// Where the latest views are expected to be, for which levels are fetched ahead. A still camera has none.
    pub fn lead_views(&self) -> Vec<View> {
        self.shared.engine.lock().residency.lead_views()
    }

    /// Turns [lead](super::Config::lead) on or off.
    pub fn set_lead(&self, lead: bool) {
        self.change(|engine| engine.residency.set_lead(lead));
    }

    /// The device and the queue that it works with, unless it has [let go](Self::release_device) of them.
    pub fn device(&self) -> Option<(wgpu::Device, wgpu::Queue)> {
        self.shared.environment.capabilities().gpu.clone()
    }
}
