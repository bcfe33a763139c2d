//! Textures that the cooker has made: picks the variant for the device and the settings.

use super::Opening;
use crate::assets::{Mips, Residence, Role};
use crate::error::{Error, Result};
use crate::formats::cooked::{Note, Purpose};
use crate::formats::ktx2::Ktx2;
use crate::loader::TextureData;

impl Opening<'_> {
    pub(super) async fn cooked(mut self, mut ktx2: Ktx2, note: Note) -> Result<TextureData> {
        let (context, settings) = (self.context, self.settings);
        let purpose = Purpose::of(settings, note.is_srgb);
        let variant = note.best(purpose, context.features());
        if variant.bytes.start > 0 {
            self.file = self.file.part(variant.bytes.clone())?;
            self.head = context.head(&self.file).await?;
            ktx2 = Ktx2::parse(self.head.bytes(), self.head.file_len(), context.limits())?;
        }
        let unpacker = ktx2.header.format.map(|_| ktx2.unpacker(&ktx2.arrangement(&[]))).transpose()?;
        let format = unpacker.filter(|it| it.changes_nothing() && !ktx2.is_deflated()).and_then(|it| it.result());
        let format = format.ok_or_else(|| Error::invalid("it says that it is cooked, and is not"))?;
        if !context.features().contains(variant.family.feature()) && settings.residence != Residence::Host {
            context.warn(format!("its pack was cooked for {}, which this device lacks", note.families()));
        }

        let is_capped = self.head.provenance().is_some_and(|it| it.is_coarse_only);
        let first = if is_capped { variant.fine_levels.min(ktx2.levels.len() as u32 - 1) } else { 0 };
        let mut levels: Vec<_> = ktx2.levels[first as usize..].iter().map(|level| vec![level.clone()]).collect();
        match variant.purpose {
            Some(_) if settings.mips == Mips::Stored => levels.truncate(1),
            // The chain is then built again, for this purpose.
            Some(own) if own != purpose && !format.is_compressed() => levels.truncate(1),
            Some(own) if own != purpose && (settings.role != Role::Any || settings.wanted_color_space().is_some()) => {
                let rule = purpose.rule();
                context
                    .warn(format!("its mips were cooked for {own}, not {purpose}. In resident.toml, give it {rule}"));
            }
            _ => {}
        }
        let size = ktx2.level_size(first);
        let data =
            self.data(format, [size.width, size.height], levels).layers(ktx2.dimension, size.depth_or_array_layers);
        Ok(data.cooked_from(note.source_size, note.source_levels))
    }
}
