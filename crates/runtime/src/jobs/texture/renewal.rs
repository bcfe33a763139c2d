//! Carries a texture over to a new revision of its file, or to a new device.

use std::sync::atomic::Ordering;

use resident_core::error::Result;
use resident_core::units::Bytes;
use resident_formats::assets::{Mips, Residence, TextureInfo, TextureSettings};

use super::{TextureInput, TextureSource, total};
use crate::host_memory::Needs;
use crate::jobs::texture_data::{Decode, Stored};
use crate::jobs::{Fetch, TextureData};

#[doc(hidden)]
impl TextureSource {
    pub fn streams_from_file(&self) -> bool {
        self.residence == Residence::Device && matches!(self.origin, TextureInput::File(..))
    }

    /// Whether it has the same header as `old`, and the same bytes in each level that `old` has read.
    pub(crate) async fn continues(&mut self, old: &Self, fetch: Fetch<'_>) -> Result<bool> {
        if self.digest.is_none()
            || matches!(self.origin, TextureInput::Pyramid(..))
            || (self.digest, self.info, self.recipe.stored) != (old.digest, old.info, old.recipe.stored)
        {
            return Ok(false);
        }
        for level in (0..self.recipe.stored.mips).rev() {
            let digest = |source: &Self| source.level_digests[level as usize].load(Ordering::Relaxed);
            if digest(old) == 0 {
                continue;
            }
            if digest(self) == 0 {
                let _grant = fetch.admit(Needs::encoded(total(&self.locate(level..level + 1).1))).await?;
                self.read(fetch, level..level + 1).await?;
            }
            if digest(self) != digest(old) {
                return Ok(false);
            }
        }
        // An upload of the old one may still add to them.
        self.level_digests = old.level_digests.clone();
        Ok(true)
    }

    /// What the host has made it from: its producer, texels that have not been uploaded yet, or else the host's copy.
    pub fn data(&self) -> Option<TextureData> {
        let settings = *self.settings.clone()?;
        let data = |info, stored, settings, decoder| TextureData {
            #[cfg(target_family = "wasm")]
            decode_job: None,
            info,
            stored,
            decoder,
            scratch: self.scratch,
            settings: Some(settings),
            original: None,
            decoder_name: None,
            traits: self.traits,
            strips: None,
            parsed_from: None,
        };
        if let TextureInput::Pyramid(pyramid, _) = &self.origin {
            return Some(TextureData::in_chunks(pyramid.layout.clone(), pyramid.chunks.clone()).settings(settings));
        }
        let decoder = self.decoder.clone().map(|own| {
            Box::new(move |info: &TextureInfo, level: u32, stored: &[u8]| own.decode(info, level, stored))
                as Box<dyn Decode>
        });
        if let Ok(texels) = self.texels() {
            let stored = texels.map_or(Stored::Nothing, |texels| Stored::Memory(texels.bytes.clone()));
            return Some(data(self.recipe.stored, stored, settings, decoder));
        }
        let host = self.host.get()?;
        let levels: Vec<_> = host.levels.iter().map(|level| &host.blob.bytes[level.clone()]).collect();
        let mut settings: TextureSettings = settings;
        settings.mips = Mips::Stored;
        settings.premultiply = false;
        let mut info = host.info;
        info.device_bytes = Bytes::ZERO;
        Some(data(info, Stored::Memory(levels.concat()), settings, None))
    }
}
