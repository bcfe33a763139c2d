//! The settings of a game's graphics menu.

use resident_core::Action;
use resident_core::identity::{EntryId, Handle};

use super::Resources;
use super::entries::Entries;
use crate::jobs::Opened;

impl Resources {
    /// Changes [`Config::max_texture_size`](crate::Config::max_texture_size). Larger levels are given up within a few frames, and
    /// their memory is freed. With `None` there is no limit.
    pub fn set_max_texture_size(&self, side: impl Into<Option<u32>>) {
        self.change(|engine| engine.entries.apply(Action::SetMaxTextureSize(None, side.into())));
    }

    /// Gives a texture, or those that an asset holds, a largest size of their own. It may be above the manager's, which they
    /// have again with `None`. A texture that several such assets hold gets the largest. It lasts while the asset is in memory.
    pub fn set_max_texture_size_of<T>(&self, asset: impl Into<Handle<T>>, side: impl Into<Option<u32>>) {
        let id = self.entry(asset);
        self.change(|engine| engine.entries.apply(Action::SetMaxTextureSize(Some(id), side.into())));
    }

    /// Frees the streamed detail that no view needs, which otherwise stays until its room is wanted. It goes on for a second, so
    /// call it when you raise a [mip bias](crate::View::mip_bias) to save memory.
    pub fn trim_detail(&self) {
        self.change(|engine| engine.entries.apply(Action::DropSpareDetail));
    }
}

/// Whether an entry is held whole, and has been compressed because it was not.
pub(super) fn is_wrongly_lossy(entries: &Entries, id: EntryId, opened: Option<&Opened>) -> bool {
    matches!(opened, Some(Opened::Texture(source)) if source.is_lossy_unasked)
        && entries.registry().get(id).is_some_and(|entry| entry.is_whole())
}

/// Loads such an entry again, so that what is loaded whole is exact.
pub(super) fn make_exact(entries: &mut Entries, id: EntryId) {
    if is_wrongly_lossy(entries, id, entries.catalog.get(id).and_then(|record| record.opened.as_ref())) {
        let mut roots = entries.roots_of(id);
        roots.retain(|&root| !entries.registry().is_being_revised(root));
        entries.reload_together(roots);
        entries.apply(Action::StartOpens);
    }
}
