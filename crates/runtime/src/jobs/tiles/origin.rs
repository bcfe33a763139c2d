//! Says what a texture's texels are made from, so that the derived cache never gives it the tiles of another.

use twox_hash::XxHash3_64;

use crate::jobs::texture_data::Stored;
use crate::jobs::{File, LoadContext, TextureData};

#[cfg_attr(not(feature = "cache"), allow(dead_code, reason = "only the cache asks"))]
pub(crate) struct Origin {
    pub(super) file: File,
    /// Stands for the file's content, and so spares reading that.
    stamp: Option<String>,
    /// Tells apart what can be made of that content.
    recipe: String,
}

impl Origin {
    /// `None` if one file does not decide its texels: they are in many, or a loader's own code makes them and is not cacheable.
    pub(in crate::jobs) fn of(data: &TextureData, context: &LoadContext) -> Option<Self> {
        if data.decoder.is_some() && data.decoder_name.is_none() && data.parsed_from.is_none() {
            return None;
        }
        let (file, part) = match &data.stored {
            Stored::Memory(texels) => (context.file(), XxHash3_64::oneshot(texels).to_string()),
            Stored::File(file, levels) => (file, format!("{:?}", levels.first())),
            Stored::Chunks(..) | Stored::Nothing => (data.parsed_from.as_ref()?, String::new()),
        };
        let recipe = format!("{:?} {:?} {:?} {part}", data.decoder_name, data.info.format, data.traits);
        Some(Self { file: file.clone(), stamp: context.stamp_of(file), recipe })
    }

    #[cfg(feature = "cache")]
    pub(super) async fn name(&self, fetch: crate::jobs::Fetch<'_>) -> resident_core::error::Result<crate::jobs::Name> {
        use resident_io::pack::derived::name_of;
        let content = match &self.stamp {
            Some(stamp) => name_of(&[stamp.as_bytes()]),
            None => self.file.digest(fetch).await?,
        };
        Ok(name_of(&[&content, self.recipe.as_bytes()]))
    }
}
