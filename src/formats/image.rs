//! Ordinary images, which are decoded whole, to RGBA.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use wgpu::TextureFormat;

use super::sniff::feature_is_off;
use super::texels::{self, Codec};
use crate::error::{Error, Result};

/// What a decoder may take for metadata such as colour profiles.
const METADATA_BYTES: u64 = 16 << 20;

pub(crate) struct Image {
    pub size: [u32; 2],
    /// The format that holds all its precision.
    pub own_format: TextureFormat,
    /// As the decoder gives it.
    pixel_bytes: u64,
    is_rgba8: bool,
    format: ImageFormat,
}

impl Image {
    /// Reads the header, from as much of the file's start as that takes. `name` is the format's feature.
    pub fn parse(name: &str, head: &[u8]) -> Result<Self> {
        let format = ImageFormat::from_extension(name)
            .filter(ImageFormat::reading_enabled)
            .ok_or_else(|| feature_is_off(name))?;
        let decoder = decoder(format, head, 0)?;
        let color = decoder.color_type();
        let own_format = match color.bytes_per_pixel() / color.channel_count() {
            1 => TextureFormat::Rgba8UnormSrgb,
            2 => TextureFormat::Rgba16Unorm,
            _ => TextureFormat::Rgba32Float,
        };
        let is_rgba8 = color == image::ColorType::Rgba8;
        Ok(Self { size: decoder.dimensions().into(), own_format, pixel_bytes: decoder.total_bytes(), is_rgba8, format })
    }

    /// What [`decode`](Self::decode) needs for itself.
    pub fn scratch_bytes(&self, file_len: u64) -> u64 {
        let copies = match self.format {
            ImageFormat::Png | ImageFormat::Bmp => u64::from(!self.is_rgba8),
            // A JPEG decoder copies the file, and keeps two bytes for each coefficient of a progressive one.
            _ => 3,
        };
        self.pixel_bytes.saturating_mul(copies).saturating_add(file_len)
    }

    /// `format` is its own, 8-bit RGBA, or half floats.
    pub fn decode(&self, file: &[u8], format: TextureFormat) -> Result<Vec<u8>> {
        if self.format == ImageFormat::Jpeg && !jpeg_is_complete(file) {
            return Err(Error::invalid(format!("the JPEG image is cut short after {} bytes", file.len())));
        }
        let decoder = decoder(self.format, file, self.pixel_bytes.saturating_mul(3))?;
        if <[u32; 2]>::from(decoder.dimensions()) != self.size || decoder.total_bytes() != self.pixel_bytes {
            return Err(Error::invalid("the image has another size than its header had"));
        }
        let image = DynamicImage::from_decoder(decoder).map_err(|error| damaged(self.format, &error))?;
        Ok(match format {
            TextureFormat::Rgba8UnormSrgb => image.into_rgba8().into_raw(),
            TextureFormat::Rgba16Unorm => bytemuck::cast_slice(&image.into_rgba16()).to_vec(),
            _ => {
                let codecs = Codec::pair(TextureFormat::Rgba32Float, format).expect("both are floats");
                texels::convert(codecs, bytemuck::cast_slice(&image.into_rgba32f()), |texel| texel)
            }
        })
    }
}

fn decoder(format: ImageFormat, bytes: &[u8], for_pixels: u64) -> Result<impl ImageDecoder> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = image::Limits::no_limits();
    limits.max_alloc = Some(for_pixels.saturating_add(METADATA_BYTES + bytes.len() as u64));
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
