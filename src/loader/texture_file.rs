//! Opens a texture file. Only its header is read here.

use super::region::{Head, Region};
use super::texture_data::Stored;
use super::{Context, TextureData, TextureSupply};
use crate::assets::TextureSettings;
use crate::error::Result;
use crate::formats;
use crate::formats::sniff::FileType;
use crate::units::Bytes;

pub(super) async fn open(context: &Context, region: Region, settings: TextureSettings) -> Result<TextureSupply> {
    let environment = &*context.environment;
    let mut head = region.head(environment).await?;
    let mut data = parse(&head, &region);
    let is_image = matches!(FileType::of(head.bytes()), FileType::Png | FileType::Jpeg);
    if data.is_err() && is_image && (head.bytes().len() as u64) < head.len {
        // Metadata of any length may come before an image's size.
        let len = head.len;
        drop(head);
        head = region.first(environment, len).await?;
        data = parse(&head, &region);
    }
    let supply =
        TextureSupply::new(environment, data?.settings(settings), &mut |message| context.parent.warn(message))?;
    if !is_image || head.bytes().len() as u64 == head.len {
        supply.head.put(&head.held);
    }
    Ok(supply)
}

fn parse(head: &Head, region: &Region) -> Result<TextureData> {
    match FileType::of(head.bytes()) {
        #[cfg(feature = "ktx2")]
        FileType::Ktx2 => {
            let file = formats::ktx2::Ktx2::parse(head.bytes(), head.len)?;
            let data = TextureData::of(file.info, Stored::File(region.clone(), file.levels.clone()));
            let scratch = Bytes::new(file.scratch_bytes());
            Ok(if file.is_raw() {
                data
            } else {
                data.decoder(scratch, move |_, level, bytes| file.unpack(level, bytes))
            })
        }
        #[cfg(any(feature = "png", feature = "jpeg"))]
        kind if (kind == FileType::Png && cfg!(feature = "png"))
            || (kind == FileType::Jpeg && cfg!(feature = "jpeg")) =>
        {
            let image = formats::image::Image::parse(kind, head.bytes(), head.len)?;
            let data =
                TextureData::of(image.info, Stored::File(region.clone(), std::iter::once(0..head.len).collect()));
            Ok(data.decoder(Bytes::new(image.scratch_bytes), move |_, _, bytes| image.decode(bytes)))
        }
        #[allow(unreachable_patterns, reason = "reached where a feature is off")]
        off @ (FileType::Ktx2 | FileType::Png | FileType::Jpeg) => {
            Err(formats::sniff::feature_is_off(&format!("{off:?}").to_lowercase()))
        }
        other => Err(other.instead_of("a KTX2, PNG or JPEG texture")),
    }
}
