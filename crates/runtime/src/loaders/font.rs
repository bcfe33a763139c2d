//! TTF, OTF and TTC.

use resident_formats::assets::Font;

use super::asset_type;

asset_type!(Font, (), Self, "font", on::FontLoader);

#[cfg(feature = "font")]
mod on {
    use resident_core::budget::Domain;
    use resident_core::error::{Error, Result};
    use resident_core::units::Bytes;
    use resident_formats::assets::{Font, FontFace};
    use resident_formats::sniff::FileType;
    use skrifa::raw::{FileRef, TableProvider as _};
    use skrifa::string::StringId;
    use skrifa::{FontRef, MetadataProvider as _};

    use crate::jobs::{LoadContext, Loader};

    pub(super) struct FontLoader;

    impl Loader for FontLoader {
        type Asset = Font;

        async fn load(&self, context: &LoadContext, (): &()) -> Result<Font> {
            crate::loaders::refuse_label(context)?;
            let head = context.head(context.file()).await?;
            match FileType::of(head.bytes()) {
                FileType::Font => context.reserve(Domain::Decoded, Bytes::new(head.file_len())).await?,
                other => return Err(other.instead_of("a TTF, OTF or TTC font")),
            }
            let data = context.read().await?;
            let file = FileRef::new(&data).map_err(damaged)?;
            context
                .limits()
                .check_count(if let FileRef::Collection(all) = &file { all.len() as usize } else { 1 }, "faces")?;
            let faces =
                file.fonts().map(|font| face(&font.map_err(damaged)?, data.len())).collect::<Result<Vec<_>>>()?;
            if faces.is_empty() {
                return Err(Error::invalid("the collection has no font"));
            }
            Ok(Font::new(data.into(), faces))
        }
    }

    fn damaged(error: skrifa::raw::ReadError) -> Error {
        Error::invalid(format!("the font is damaged or cut short: {error}"))
    }

    fn face(font: &FontRef, file_len: usize) -> Result<FontFace> {
        for table in font.table_directory().table_records() {
            let end = u64::from(table.offset()) + u64::from(table.length());
            if end > file_len as u64 {
                let cause = format!(
                    "the font is cut short: its {} table ends at byte {end}, and there are {file_len}",
                    table.tag()
                );
                return Err(Error::invalid(cause));
            }
        }
        font.head().and(font.cmap()).map_err(damaged)?;
        let text = |ids: [StringId; 2]| {
            let found = ids.into_iter().find_map(|id| font.localized_strings(id).english_or_first());
            found.map_or_else(String::new, |text| text.chars().take(256).collect())
        };
        let metrics = font.metrics(skrifa::instance::Size::unscaled(), skrifa::instance::LocationRef::default());
        let mut face = FontFace::default();
        face.family = text([StringId::TYPOGRAPHIC_FAMILY_NAME, StringId::FAMILY_NAME]);
        face.style = text([StringId::TYPOGRAPHIC_SUBFAMILY_NAME, StringId::SUBFAMILY_NAME]);
        face.glyphs = font.maxp().map_err(damaged)?.num_glyphs().into();
        face.units_per_em = metrics.units_per_em;
        face.ascent = metrics.ascent;
        face.descent = metrics.descent;
        face.line_gap = metrics.leading;
        Ok(face)
    }
}
