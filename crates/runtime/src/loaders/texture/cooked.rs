//! Textures that the cooker has made: picks the variant for the device and the settings.

use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use resident_formats::assets::{ColorSpace, Mips, Residence, Role, Scalar};
use resident_formats::compat::Format as _;
use resident_formats::cooked::Note;
use resident_formats::ktx2::{Arrangement, Ktx2};
use resident_formats::purpose::{Family, Purpose};

use super::TextureOpener;
use crate::jobs::TextureData;

impl TextureOpener<'_> {
    pub(super) async fn cooked(mut self, mut ktx2: Ktx2, note: Note) -> Result<TextureData> {
        let context = self.context;
        let findings = note.findings;
        let purpose = findings.reduce(Purpose::of(&self.settings, note.is_srgb));
        let wants_integers = self.settings.scalar().is_some_and(|scalar| scalar != Scalar::Float);
        let variant = note.best(purpose, if wants_integers { wgpu::Features::empty() } else { context.features() });
        if wants_integers && variant.family != Family::None {
            return Err(Error::unsupported(
                "it was compressed for its pack, so its integers are lost. In resident.toml, give it format = \"lossless\"",
            ));
        }
        if variant.bytes.start > 0 {
            self.file = self.file.part(variant.bytes.clone())?;
            self.head = context.head(&self.file).await?;
            ktx2 = Ktx2::parse(self.head.bytes(), self.head.file_len(), context.limits())?;
        }
        let not_cooked = || Error::invalid("it says that it is cooked, and is not");
        let mut unpacker =
            ktx2.header.format.ok_or_else(not_cooked).and_then(|_| ktx2.unpacker(&Arrangement::default(), false))?;
        let format = unpacker.result().filter(|_| unpacker.changes_nothing() && !ktx2.is_deflated());
        let format = format.ok_or_else(not_cooked)?;
        if !context.features().contains(variant.family.feature()) && self.settings.residence != Residence::Host {
            context.warn(format!("its pack was cooked for {}, which this device lacks", note.families()));
        }

        let is_capped = self.head.provenance().is_some_and(|it| it.is_coarse_only);
        let first = if is_capped { variant.fine_levels.min(ktx2.levels.len() as u32 - 1) } else { 0 };
        let mut levels: Vec<_> = ktx2.levels[first as usize..].iter().map(|level| vec![level.clone()]).collect();
        if variant.purpose.is_some_and(|own| self.needs_other_mips(own, purpose, format.is_compressed())) {
            levels.truncate(1);
        }
        if findings.is_linear {
            let own = if format.in_srgb() { ColorSpace::Srgb } else { ColorSpace::Linear };
            self.settings = self.settings.color_space(own);
        }
        if findings.is_deep && self.settings.narrows_to_srgb(note.is_srgb) {
            unpacker = unpacker.in_srgb(true);
        }
        let size = ktx2.level_size(first);
        let mut data = self.container(&unpacker, (ktx2.dimension, size), levels)?;
        if !unpacker.changes_nothing() {
            let scratch = Bytes::new(unpacker.scratch_bytes(size));
            data = data.decoder(scratch, move |_, size, bytes| Ok(unpacker.unpack(size, bytes.to_vec())));
        }
        data.traits.is_opaque = findings.is_opaque == Some(true);
        data.traits.is_turned = findings.is_turned;
        data.traits.follows_alpha_use = variant.purpose.is_some() && !data.traits.is_opaque;
        let mut source_size = note.source_size;
        if findings.is_turned && (size.width > size.height) != (source_size.width > source_size.height) {
            std::mem::swap(&mut source_size.width, &mut source_size.height);
        }
        Ok(data.cooked_from(source_size, note.source_levels))
    }

    /// Whether the mips that were built for `own` are left out, so that there are none or they are built for `wanted`.
    fn needs_other_mips(&self, own: Purpose, wanted: Purpose, is_compressed: bool) -> bool {
        if own.ignores_exif != wanted.ignores_exif {
            self.context.warn("it was cooked upright, and is wanted as it was stored. Cook it with its model");
        }
        let own = Purpose { ignores_exif: wanted.ignores_exif, ..own };
        if self.settings.mips == Mips::Stored || (own != wanted && !is_compressed) {
            return true;
        }
        if own != wanted && (self.settings.role != Role::Any || self.settings.wanted_color_space().is_some()) {
            let rule = wanted.rule();
            self.context
                .warn(format!("its mips were cooked for {own}, not {wanted}. In resident.toml, give it {rule}"));
        }
        false
    }
}
