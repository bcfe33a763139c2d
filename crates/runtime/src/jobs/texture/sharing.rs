//! Finds an older asset of the same file whose texture would be the same, so that the GPU has it once.

use resident_core::identity::EntryId;
use resident_formats::assets::{Residence, TextureSettings};
use resident_formats::compress::Wish;
use resident_formats::texels::Codec;

use super::TextureSource;
use crate::jobs::Job;

#[doc(hidden)]
impl TextureSource {
    /// The oldest such entry, which the job's entry then holds. `own` are the settings that this was opened with.
    pub(in crate::jobs) async fn share(&self, own: &TextureSettings, wish: Option<Wish>, job: &Job) -> Option<EntryId> {
        // The host may write to one with other usages.
        // The borders of tiles follow the sampler.
        if own.residence != Residence::Device || !own.usages.is_empty() || self.tiles.is_some() {
            return None;
        }
        for (id, other) in job.parent.older_textures() {
            // One that is filtered may have been compressed, though it is pixel art.
            let is_too_rough = own.is_nearest() && !other.is_nearest() && wish.is_some();
            if !is_too_rough && self.is_same_with(own, &other, job).await && job.parent.hold(id) {
                return Some(id);
            }
        }
        None
    }

    async fn is_same_with(&self, own: &TextureSettings, other: &TextureSettings, job: &Job) -> bool {
        // The other may be tiled although this is not, because of its sampler.
        if other.tiles([self.info.stored_size.width, self.info.stored_size.height]) {
            return false;
        }
        let mut rest = other.clone();
        rest.sampler = own.sampler;
        if !self.traits.is_turned {
            rest.ignores_exif = own.ignores_exif;
        }
        if rest == *own {
            return true;
        }
        rest.alpha = own.alpha;
        rest.alpha_cutoff = own.alpha_cutoff;
        rest == *own
            && !self.traits.follows_alpha_use
            && (self.traits.is_opaque || self.recipe.filters_alike(other) || self.is_opaque(job).await)
    }

    /// Many tools write an alpha channel whether or not there is anything in it.
    async fn is_opaque(&self, job: &Job) -> bool {
        let Some(codec) = Codec::of(self.info.format).filter(|codec| codec.channels == 4) else { return false };
        self.fetch(job.fetch(), 0..1).await.is_ok_and(|data| data.levels().all(|level| codec.is_opaque(level)))
    }
}
