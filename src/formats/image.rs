//! Ordinary images, which are decoded whole, to RGBA.

use std::borrow::Cow;
use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use wgpu::TextureFormat;

use super::sniff::feature_is_off;
use super::texels::{self, Codec};
use crate::error::{Error, Result};

/// What a decoder may take for metadata such as colour profiles, besides a few times the size of the file.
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

/// What is left to do for a file that the decoder takes only with another header.
enum Debt {
    None,
    Flip,
    /// What was decoded as grey and alpha is 5 bits for each colour, and one for alpha.
    Unpack,
}

fn disguise(format: ImageFormat, file: &[u8]) -> (Cow<'_, [u8]>, Debt) {
    match (format, file) {
        (ImageFormat::Tga, [_, 0, 2 | 10, rest @ ..]) if matches!(rest.get(13..15), Some([16, bits]) if bits & 15 > 0) =>
        {
            let mut file = file.to_vec();
            let has_alpha = file[17] & 15 == 1;
            (file[2], file[17]) = (file[2] + u8::from(has_alpha), file[17] & !15 | if has_alpha { 8 } else { 0 });
            (file.into(), if has_alpha { Debt::Unpack } else { Debt::None })
        }
        (ImageFormat::Hdr, _) => {
            let find = |word: &[u8]| file.windows(word.len()).position(|it| it == word).unwrap_or(0);
            let (signature, axes) = (find(b"\n"), find(b"\n\n") + 2);
            match file.get(axes..).and_then(|rest| rest.strip_prefix(b"+Y")) {
                Some(rest) => ([b"#?RADIANCE", &file[signature..axes], b"-Y", rest].concat().into(), Debt::Flip),
                None => ([b"#?RADIANCE", &file[signature..]].concat().into(), Debt::None),
            }
        }
        _ => (file.into(), Debt::None),
    }
}

fn unpack_1555(image: &DynamicImage) -> DynamicImage {
    let words = image.as_bytes().as_chunks().0.iter().copied().map(u16::from_le_bytes);
    // Many writers announce the bit of alpha, and leave it at zero.
    let is_opaque = words.clone().all(|word| word >> 15 == 0);
    let texels = words.flat_map(|word| {
        let [red, green, blue] = [10, 5, 0].map(|shift| (((word >> shift & 31) * 255 + 15) / 31) as u8);
        [red, green, blue, if is_opaque || word >> 15 == 1 { 255 } else { 0 }]
    });
    image::RgbaImage::from_vec(image.width(), image.height(), texels.collect()).expect("it has that size").into()
}

impl Image {
    /// Reads the header, from as much of the file's start as that takes. `name` is the format's feature.
    pub fn parse(name: &str, head: &[u8]) -> Result<Self> {
        let format = ImageFormat::from_extension(name)
            .filter(ImageFormat::reading_enabled)
            .ok_or_else(|| feature_is_off(name))?;
        let (head, _) = disguise(format, head);
        let decoder = decoder(format, &head, 0)?;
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
        self.pixel_bytes.saturating_mul(copies).saturating_add(2 * file_len)
    }

    /// `format` is its own, 8-bit RGBA, or half floats.
    pub fn decode(&self, file: &[u8], format: TextureFormat) -> Result<Vec<u8>> {
        if self.format == ImageFormat::Jpeg && !jpeg_is_complete(file) {
            return Err(Error::invalid(format!("the JPEG image is cut short after {} bytes", file.len())));
        }
        let (file, debt) = disguise(self.format, file);
        let decoder = decoder(self.format, &file, self.pixel_bytes.saturating_mul(3))?;
        if <[u32; 2]>::from(decoder.dimensions()) != self.size || decoder.total_bytes() != self.pixel_bytes {
            return Err(Error::invalid("the image has another size than its header had"));
        }
        if let (TextureFormat::Rgba8UnormSrgb, Debt::None, image::ColorType::Rgb8) =
            (format, &debt, decoder.color_type())
        {
            let count = usize::try_from(self.pixel_bytes / 3).map_err(|_| Error::invalid("the image is too large"))?;
            let mut texels = vec![0; 4 * count];
            decoder.read_image(&mut texels[count..]).map_err(|error| damaged(self.format, &error))?;
            super::rgba8::spread_rgb(&mut texels);
            return Ok(texels);
        }
        let mut image = DynamicImage::from_decoder(decoder).map_err(|error| damaged(self.format, &error))?;
        match debt {
            Debt::None => {}
            Debt::Flip => image.apply_orientation(image::metadata::Orientation::FlipVertical),
            Debt::Unpack => image = unpack_1555(&image),
        }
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
    limits.max_alloc = Some(for_pixels.saturating_add(METADATA_BYTES + 4 * bytes.len() as u64));
    reader.limits(limits);
    reader.into_decoder().map_err(|error| damaged(format, &error))
}

fn damaged(format: ImageFormat, error: &image::ImageError) -> Error {
    let name = format!("{format:?}").to_uppercase();
    match error {
        image::ImageError::IoError(_) => Error::invalid(format!("the {name} image is cut short")),
        image::ImageError::Unsupported(_) => Error::unsupported(format!("the {name} image is not supported: {error}")),
        _ => Error::invalid(format!(
            "the {name} image is damaged, cut short or of a rare kind: {}",
            error.to_string().trim()
        )),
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
