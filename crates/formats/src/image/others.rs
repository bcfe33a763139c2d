//! The formats that the `image` crate decodes.

use std::borrow::Cow;
use std::io::Cursor;

use image::error::UnsupportedErrorKind;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use resident_core::error::{Error, Result};
use wgpu::TextureFormat;

use super::{Image, METADATA_BYTES, Orientation, Warn, bytes_of, cut_short, damaged, tga};
use crate::sniff::FileType;
use crate::texels::{self, Codec};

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
            let signature = find(b"\n");
            let axes = find(b"\n\n") + 2;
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
    let texels = words.flat_map(|word| {
        let [red, green, blue] = [10, 5, 0].map(|shift| (((word >> shift & 31) * 255 + 15) / 31) as u8);
        [red, green, blue, if word >> 15 == 1 { 255 } else { 0 }]
    });
    image::RgbaImage::from_vec(image.width(), image.height(), texels.collect()).expect("it has that size").into()
}

pub(super) fn reads(name: &str) -> bool {
    ImageFormat::from_extension(name).is_some_and(|format| format.reading_enabled())
}

pub(super) fn parse(name: &str, head: &[u8]) -> Result<Image> {
    let format = ImageFormat::from_extension(name).expect("it reads that");
    Ok(describe(format, &mut decoder(format, &disguise(format, head).0, 0)?))
}

fn describe(format: ImageFormat, decoder: &mut dyn ImageDecoder) -> Image {
    let color = decoder.color_type();
    let own_format = match color.bytes_per_pixel() / color.channel_count() {
        1 => TextureFormat::Rgba8UnormSrgb,
        2 => TextureFormat::Rgba16Unorm,
        _ => TextureFormat::Rgba32Float,
    };
    let copies = if format == ImageFormat::Bmp { u64::from(color != image::ColorType::Rgba8) } else { 3 };
    let scratch = decoder.total_bytes().saturating_mul(copies);
    let exif = decoder.exif_metadata().ok().flatten();
    Image {
        size: decoder.dimensions().into(),
        orientation: exif.as_deref().map(Orientation::of_exif).unwrap_or_default(),
        is_grey: !color.has_color(),
        has_alpha: color.has_alpha(),
        own_format,
        scratch,
        decode,
        strips: None,
    }
}

fn decode(image: &Image, file: &[u8], format: TextureFormat, _: Warn) -> Result<Vec<u8>> {
    let stored = match FileType::of(file) {
        FileType::Image(name) => ImageFormat::from_extension(name),
        _ => None,
    };
    let stored = stored.ok_or_else(|| Error::invalid("the file is no image any more"))?;
    let tga_alpha = (stored == ImageFormat::Tga).then(|| tga::Alpha::of(file));
    let (file, debt) = disguise(stored, file);
    let mut decoder = decoder(stored, &file, image.scratch.max(bytes_of(image.size, 12)))?;
    image.must_equal(&describe(stored, &mut decoder))?;
    if let (TextureFormat::Rgba8UnormSrgb, Debt::None, image::ColorType::Rgb8) = (format, &debt, decoder.color_type()) {
        return image.rgba8(3, |pixels| decoder.read_image(pixels).map_err(|error| explain(stored, &error)));
    }
    let mut pixels = DynamicImage::from_decoder(decoder).map_err(|error| explain(stored, &error))?;
    match debt {
        Debt::None => {}
        Debt::Flip => pixels.apply_orientation(image::metadata::Orientation::FlipVertical),
        Debt::Unpack => pixels = unpack_1555(&pixels),
    }
    if let Some(alpha) = tga_alpha {
        pixels = alpha.apply(pixels);
    }
    Ok(match format {
        TextureFormat::Rgba8UnormSrgb => pixels.into_rgba8().into_raw(),
        TextureFormat::Rgba16Unorm => bytemuck::cast_slice(&pixels.into_rgba16()).to_vec(),
        _ => {
            let codecs = Codec::pair(TextureFormat::Rgba32Float, format).expect("both are floats");
            texels::convert(codecs, bytemuck::cast_slice(&pixels.into_rgba32f()), |texel| texel)
        }
    })
}

fn decoder(format: ImageFormat, bytes: &[u8], for_pixels: u64) -> Result<impl ImageDecoder> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = image::Limits::no_limits();
    limits.max_alloc = Some(for_pixels.saturating_add(METADATA_BYTES + 4 * bytes.len() as u64));
    reader.limits(limits);
    reader.into_decoder().map_err(|error| explain(format, &error))
}

fn explain(format: ImageFormat, error: &image::ImageError) -> Error {
    let name = format!("{format:?}").to_uppercase();
    match error {
        image::ImageError::IoError(_) => cut_short(&name),
        // The decoder prints such a type as a Rust enum.
        image::ImageError::Unsupported(cause) if matches!(cause.kind(), UnsupportedErrorKind::Color(_)) => {
            Error::unsupported(format!("the {name} image is not supported: its pixels are of an unusual type"))
        }
        image::ImageError::Unsupported(_) => Error::unsupported(format!("the {name} image is not supported: {error}")),
        _ => damaged(&name, error),
    }
}
