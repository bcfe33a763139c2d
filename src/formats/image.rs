//! Ordinary images, which are decoded whole, to 8-bit RGBA.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use wgpu::{Extent3d, TextureFormat, TextureViewDimension};

use super::sniff::FileType;
use crate::assets::TextureInfo;
use crate::error::{Error, Result};
use crate::units::MipLevel;

/// What a decoder may take for metadata such as colour profiles.
const METADATA_BYTES: u64 = 16 << 20;

pub(crate) struct Image {
    pub info: TextureInfo,
    /// What [`decode`](Self::decode) needs for itself.
    pub scratch_bytes: u64,
    format: ImageFormat,
}

impl Image {
    /// Reads the header, from as much of the file's start as that takes.
    pub fn parse(file_type: FileType, head: &[u8], file_len: u64) -> Result<Self> {
        let format = if file_type == FileType::Png { ImageFormat::Png } else { ImageFormat::Jpeg };
        let decoder = decoder(format, head)?;
        let (width, height) = decoder.dimensions();
        let longest = 1 << MipLevel::COARSEST.get();
        if width.max(height) > longest || width.min(height) == 0 {
            return Err(Error::unsupported(format!("it is {width}x{height}, and each side must be 1 to {longest}")));
        }
        let size = Extent3d { width, height, depth_or_array_layers: 1 };
        // A JPEG decoder copies the file, and keeps two bytes for each coefficient of a progressive one.
        let working = if format == ImageFormat::Jpeg { file_len + 2 * decoder.total_bytes() } else { 1 << 20 };
        let info = TextureInfo::new(TextureFormat::Rgba8UnormSrgb, TextureViewDimension::D2, size, 1);
        let conversion = if decoder.color_type() == image::ColorType::Rgba8 { 0 } else { decoder.total_bytes() };
        Ok(Self { info, scratch_bytes: working + conversion, format })
    }

    pub fn decode(&self, file: &[u8]) -> Result<Vec<u8>> {
        if self.format == ImageFormat::Jpeg && !jpeg_is_complete(file) {
            return Err(Error::invalid(format!("the JPEG image is cut short after {} bytes", file.len())));
        }
        let decoder = decoder(self.format, file)?;
        if decoder.dimensions() != (self.info.size.width, self.info.size.height) {
            return Err(Error::invalid("the image has another size than its header had"));
        }
        let image = DynamicImage::from_decoder(decoder).map_err(|error| damaged(self.format, &error))?;
        Ok(image.into_rgba8().into_raw())
    }
}

fn decoder(format: ImageFormat, bytes: &[u8]) -> Result<impl ImageDecoder> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = image::Limits::no_limits();
    // The pixels themselves are not counted here: they are admitted against the budget.
    limits.max_alloc = Some(METADATA_BYTES + bytes.len() as u64);
    reader.limits(limits);
    reader.into_decoder().map_err(|error| damaged(format, &error))
}

fn damaged(format: ImageFormat, error: &image::ImageError) -> Error {
    let name = format!("{format:?}").to_uppercase();
    match error {
        image::ImageError::IoError(_) => Error::invalid(format!("the {name} image is cut short")),
        image::ImageError::Unsupported(_) => Error::unsupported(format!("the {name} image is not supported: {error}")),
        _ => Error::invalid(format!("the {name} image is damaged or cut short: {}", error.to_string().trim())),
    }
}

/// Whether an end marker follows the first scan. The decoder would fill a missing part with grey and say nothing.
fn jpeg_is_complete(file: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    const END_OF_IMAGE: u8 = 0xD9;
    let mut rest = file.get(2..).unwrap_or_default();
    loop {
        rest = match rest {
            [0xFF, START_OF_SCAN, scan @ ..] => return scan.windows(2).rev().any(|pair| pair == [0xFF, END_OF_IMAGE]),
            // Segments are skipped whole, since one may hold a thumbnail with markers of its own.
            [0xFF, 0xC0..=0xFE, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, more @ ..] => more,
            [] => return false,
        };
    }
}
