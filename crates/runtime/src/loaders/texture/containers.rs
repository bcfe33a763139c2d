//! KTX, DDS and Basis Universal, whose levels are read by range.

use std::ops::Range;

use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use resident_formats as formats;
use resident_formats::assets::{AlphaUse, ColorSpace};
use resident_formats::compat::Format as _;
use resident_formats::names::format_name;
use resident_formats::unpack::Unpacker;
use resident_formats::{self, blocks};
use wgpu::{Extent3d, TextureFormat, TextureViewDimension};

use super::TextureOpener;
use crate::jobs::TextureData;

/// The pieces of each level.
type Levels = Vec<Vec<Range<u64>>>;

#[cfg(feature = "ktx2")]
fn whole_levels(levels: &[Range<u64>]) -> Levels {
    levels.iter().map(|level| vec![level.clone()]).collect()
}

impl TextureOpener<'_> {
    /// Leaves alpha straight, unless the settings ask for just what a file that is `premultiplied` has.
    fn heed_premultiplied(&mut self, unpacker: &mut Unpacker, premultiplied: Option<ColorSpace>) {
        // BC1's alpha is 0 or 1, so it is the same either way.
        let has_alpha =
            |it: &TextureFormat| it.components() == 4 && it.remove_srgb_suffix() != TextureFormat::Bc1RgbaUnorm;
        let Some(format) = unpacker.result().filter(has_alpha) else { return };
        let own_space = if format.in_srgb() { ColorSpace::Srgb } else { ColorSpace::Linear };
        let has_twin = format.add_srgb_suffix() != format.remove_srgb_suffix();
        let sampled_in = self.settings.wanted_color_space().filter(|_| has_twin).unwrap_or(own_space);
        if self.settings.premultiply && premultiplied == Some(sampled_in) {
            self.settings.premultiply = false;
            self.settings.alpha = Some(AlphaUse::Data);
        } else {
            unpacker.unmultiplies = premultiplied;
        }
    }

    /// Has BC1 without alpha decoded if a shader would find transparent texels in it, which only all of it can tell.
    async fn keep_opaque(
        &self,
        unpacker: &mut Unpacker,
        levels: &Levels,
        inflate: impl Fn(u32, Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<()> {
        if !unpacker.is_opaque_bc1 || self.settings.alpha_use() == AlphaUse::Unused {
            return Ok(());
        }
        for (level, pieces) in levels.iter().enumerate().rev() {
            for piece in pieces {
                let stored = self.context.read_range(&self.file, piece.clone()).await?;
                if blocks::bc1_uses_black(&inflate(level as u32, stored)?) {
                    *unpacker = unpacker.made_opaque();
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub(super) fn container(
        &self,
        unpacker: &Unpacker,
        (dimension, size): (TextureViewDimension, Extent3d),
        levels: Levels,
    ) -> Result<TextureData> {
        let format = unpacker.result().ok_or_else(|| Error::unsupported("its format cannot be swizzled or flipped"))?;
        if unpacker.decodes_blocks() {
            let reason = match unpacker {
                Unpacker { unmultiplies: Some(_), .. } => "it is premultiplied, and the settings do not ask for that",
                Unpacker { is_opaque_bc1: true, flips: [false, false, false], .. } => {
                    "wgpu has no BC1 with opaque black"
                }
                _ => "it is stored swizzled or flipped",
            };
            self.context.warn(format!("it is decoded to {}, which takes more memory: {reason}", format_name(format)));
        }
        let mut data =
            self.data(format, [size.width, size.height], levels).layers(dimension, size.depth_or_array_layers);
        data.traits.is_premultiplied = unpacker.unmultiplies.is_some();
        // Blocks that have been looked through and kept are the same for every use.
        let is_unread = self.settings.alpha_use() == AlphaUse::Unused;
        data.traits.follows_alpha_use = unpacker.is_opaque_bc1 && (is_unread || unpacker.decodes_blocks());
        Ok(data)
    }

    #[cfg(feature = "dds")]
    pub(super) async fn dds(mut self) -> Result<TextureData> {
        let mut dds = formats::dds::Dds::parse(self.head.bytes(), self.head.file_len(), self.context.limits())?;
        if dds.alpha_is_data {
            self.settings.alpha = Some(AlphaUse::Data);
        }
        self.heed_premultiplied(&mut dds.unpacker, dds.premultiplied);
        self.keep_opaque(&mut dds.unpacker, &dds.levels, |_, stored| Ok(stored)).await?;
        let data = self.container(&dds.unpacker, (dds.dimension, dds.size), dds.levels.clone())?;
        let scratch = Bytes::new(dds.unpacker.scratch_bytes(dds.size));
        Ok(if dds.is_raw() { data } else { data.decoder(scratch, move |_, size, bytes| dds.decode(size, bytes)) })
    }

    #[cfg(feature = "ktx2")]
    pub(super) async fn ktx1(self) -> Result<TextureData> {
        let mut ktx = formats::ktx1::Ktx1::parse(self.head.bytes(), self.head.file_len(), self.context.limits())?;
        ktx.orient(&self.context.read_range(&self.file, ktx.keys_and_values.clone()).await?);
        let levels = whole_levels(&ktx.levels);
        self.keep_opaque(&mut ktx.unpacker, &levels, |_, stored| Ok(stored)).await?;
        let data = self.container(&ktx.unpacker, (ktx.dimension, ktx.size), levels)?;
        let scratch = Bytes::new(
            ktx.unpacker.scratch_bytes(ktx.size)
                + 16 * u64::from(ktx.size.height) * u64::from(ktx.size.depth_or_array_layers),
        );
        Ok(if ktx.is_raw() { data } else { data.decoder(scratch, move |_, size, bytes| Ok(ktx.decode(size, bytes))) })
    }

    #[cfg(feature = "ktx2")]
    pub(super) async fn ktx2(mut self) -> Result<TextureData> {
        let ktx2 = formats::ktx2::Ktx2::parse(self.head.bytes(), self.head.file_len(), self.context.limits())?;
        let metadata = self.context.read_ranges(&self.file, &ktx2.metadata).await?;
        #[cfg(feature = "pack")]
        if let Some(note) = formats::cooked::Note::find(&metadata[1])? {
            return self.cooked(ktx2, note).await;
        }
        let levels = whole_levels(&ktx2.levels);
        if ktx2.is_basis(&metadata[0], self.context.features()) {
            #[cfg(not(feature = "basis"))]
            return Err(formats::sniff::feature_is_off("basis"));
            #[cfg(feature = "basis")]
            return self.basis(ktx2, &metadata, levels).await;
        }
        let arrangement = ktx2.arrangement(&metadata[0], &metadata[1]);
        let mut unpacker = ktx2.unpacker(&arrangement, self.settings.narrows_to_srgb(true))?;
        self.heed_premultiplied(&mut unpacker, arrangement.premultiplied);
        if unpacker.is_opaque_bc1 {
            self.context.reserve(resident_core::budget::Domain::Scratch, Bytes::new(2 * ktx2.lengths[0])).await?;
        }
        self.keep_opaque(&mut unpacker, &levels, |level, stored| ktx2.inflate(level, &stored)).await?;
        let data = self.container(&unpacker, (ktx2.dimension, ktx2.size), levels)?;
        if unpacker.changes_nothing() && !ktx2.is_deflated() {
            return Ok(data);
        }
        let scratch = Bytes::new(2 * unpacker.scratch_bytes(ktx2.size));
        // A worker knows only what the header says.
        let is_usual = unpacker.unmultiplies.is_none() && !data.traits.follows_alpha_use;
        let data = data
            .decoder(scratch, move |level, size, bytes| Ok(unpacker.unpack(size, ktx2.inflate(level.get(), bytes)?)));
        Ok(self.offload(data, "ktx2", unpacker.result().filter(|_| is_usual), &metadata))
    }

    #[cfg(feature = "basis")]
    pub(super) async fn basis_file(mut self) -> Result<TextureData> {
        let file = formats::basis::file::BasisFile::parse(self.head.bytes(), self.head.file_len())?;
        let metadata = self.context.read_ranges(&self.file, &file.metadata()?).await?;
        self.context
            .reserve(
                resident_core::budget::Domain::Scratch,
                metadata.iter().map(|it| Bytes::new(4 * it.len() as u64)).sum(),
            )
            .await?;
        let described = file.as_ktx2(&metadata, self.context.limits())?;
        let ktx2 = formats::ktx2::Ktx2::parse(&described.head, self.head.file_len(), self.context.limits())?;
        self.head.bytes = described.head;
        self.basis(ktx2, &described.metadata, described.levels).await
    }

    #[cfg(feature = "basis")]
    async fn basis(mut self, ktx2: formats::ktx2::Ktx2, metadata: &[Vec<u8>], levels: Levels) -> Result<TextureData> {
        let [descriptor, keys_and_values, global] = metadata else { unreachable!("it has three kinds") };
        self.context.reserve(resident_core::budget::Domain::Decoded, Bytes::new(global.len() as u64)).await?;
        let arrangement = ktx2.arrangement(descriptor, keys_and_values);
        let shape = (ktx2.dimension, ktx2.size);
        let mut texels = Unpacker::new(TextureFormat::Rgba8Unorm);
        if arrangement.is_srgb {
            texels = texels.in_srgb(false);
        }
        self.heed_premultiplied(&mut texels, arrangement.premultiplied);
        let keeps = |format| {
            texels.unmultiplies.is_none()
                && self.settings.keeps(format, shape.1, shape.0, levels.len() as u32, self.context.features())
        };
        let mut basis = formats::basis::Basis::new(ktx2, [descriptor.clone(), global.clone()], &arrangement, keeps)?;
        basis.unpacker.unmultiplies = texels.unmultiplies;
        let mut data = self.container(&basis.unpacker, shape, levels)?;
        data.traits.lacks_feature =
            formats::purpose::Family::best_of(self.context.features()) == formats::purpose::Family::None;
        let scratch = Bytes::new(basis.scratch_bytes());
        let format = basis.unpacker.result().filter(|_| texels.unmultiplies.is_none());
        let data = data.decoder(scratch, move |level, _, bytes| basis.transcode(level.get(), bytes));
        Ok(self.offload(data, "basis", format, metadata))
    }
}
