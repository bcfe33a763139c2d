//! A frame of a replay, for whoever watches it.

use std::fmt;
use std::time::Duration;

use crate::budget::Usage;
use crate::units::Bytes;
use crate::{AssetSummary, Coverage, Residency, View};

/// One frame of [`Replay::watch`](super::Replay::watch).
pub struct ReplayFrame<'a> {
    pub(super) residency: &'a Residency,
    pub(super) coverage: [Coverage; 2],
    pub(super) read: Bytes,
}

impl ReplayFrame<'_> {
    /// By the recording's clock.
    pub fn time(&self) -> Duration {
        self.residency.registry.now()
    }

    /// The first of its views.
    pub fn view(&self) -> Option<View> {
        self.residency.scene.cameras().views().next().copied()
    }

    /// Of textures.
    pub fn coverage(&self) -> Coverage {
        self.coverage[0]
    }

    /// Of levels of detail.
    pub fn geometry_coverage(&self) -> Coverage {
        self.coverage[1]
    }

    /// The ledger. Only textures and geometry are charged in a replay.
    pub fn usage(&self) -> Usage {
        self.residency.storages.memory.ledger.usage()
    }

    /// What has been asked of the source for levels so far.
    pub fn read_bytes(&self) -> Bytes {
        self.read
    }

    /// Of the textures and meshes. It costs a little for each.
    pub fn summaries(&mut self) -> Vec<AssetSummary> {
        let all = self.residency.registry.iter().filter_map(|(id, _)| self.residency.inspect().summary(id));
        all.filter(|summary| !summary.asset_type.is_empty()).collect()
    }
}

impl fmt::Debug for ReplayFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayFrame").field("time", &self.time()).finish_non_exhaustive()
    }
}
