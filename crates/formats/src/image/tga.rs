//! What a TGA file says of its alpha, which the decoder does not heed.

use image::DynamicImage;

use crate::texels::{self, Codec};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alpha {
    None,
    Straight,
    Premultiplied,
    /// It may be meant or be padding, which is all zeros.
    Unclear,
}

impl Alpha {
    /// For a whole file.
    pub fn of(file: &[u8]) -> Self {
        const FOOTER: &[u8] = b"TRUEVISION-XFILE.\0";
        const ATTRIBUTES_TYPE: usize = 494;
        let stated = || {
            let &[a, b, c, d, ..] = file.strip_suffix(FOOTER)?.last_chunk::<8>()?;
            let extension = Some(u32::from_le_bytes([a, b, c, d]) as usize).filter(|&offset| offset > 0)?;
            file.get(extension..)?.get(ATTRIBUTES_TYPE)
        };
        let has_palette = matches!(file.get(2), Some(1 | 9));
        match (stated(), file.get(17).map(|descriptor| descriptor & 15)) {
            (Some(0..=2), _) => Self::None,
            (Some(3), _) => Self::Straight,
            (Some(4), _) => Self::Premultiplied,
            // The bits are those of a pixel, and writers differ on whether a palette's count.
            (_, Some(0)) if has_palette => Self::Unclear,
            (_, Some(0)) => Self::None,
            (_, Some(1)) => Self::Unclear,
            _ => Self::Straight,
        }
    }

    pub fn apply(self, image: DynamicImage) -> DynamicImage {
        let mut image = image.into_rgba8();
        if self == Self::Premultiplied {
            let codec = Codec::of(wgpu::TextureFormat::Rgba8Unorm).expect("it is plain");
            texels::change(codec, &mut image, texels::unmultiplied);
        } else if self == Self::None || (self == Self::Unclear && image.pixels().all(|pixel| pixel[3] == 0)) {
            for pixel in image.pixels_mut() {
                pixel[3] = u8::MAX;
            }
        }
        image.into()
    }
}
