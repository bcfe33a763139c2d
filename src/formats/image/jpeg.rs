use wgpu::TextureFormat;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Image, bytes_of, cut_short, damaged};
use crate::error::{Error, Result};

pub(super) fn parse(head: &[u8]) -> Result<Image> {
    Ok(header(head)?.0)
}

fn open(bytes: &[u8], wanted: ColorSpace) -> JpegDecoder<ZCursor<&[u8]>> {
    let options = DecoderOptions::default().set_strict_mode(false).jpeg_set_out_colorspace(wanted);
    JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_max_width(usize::MAX).set_max_height(usize::MAX))
}

/// With the nearest to RGBA that the decoder can make of it.
fn header(bytes: &[u8]) -> Result<(Image, ColorSpace)> {
    let mut decoder = open(bytes, ColorSpace::RGB);
    decoder.decode_headers().map_err(explain)?;
    let (info, stored) = decoder.info().zip(decoder.input_colorspace()).ok_or_else(|| cut_short("JPEG"))?;
    let nearest = match stored {
        ColorSpace::YCbCr if info.components == 3 => ColorSpace::RGBA,
        ColorSpace::RGBA | ColorSpace::Luma | ColorSpace::LumaA => stored,
        _ => ColorSpace::RGB,
    };
    let size = [info.width, info.height].map(u32::from);
    // It keeps two bytes for each coefficient of an image with several scans, and some rows besides.
    let scratch = bytes_of(size, 3 * u64::from(info.components));
    Ok((Image { size, own_format: TextureFormat::Rgba8UnormSrgb, scratch, decode }, nearest))
}

fn decode(image: &Image, file: &[u8], _: TextureFormat) -> Result<Vec<u8>> {
    if !is_complete(file) {
        return Err(Error::invalid(format!("the JPEG image is cut short after {} bytes", file.len())));
    }
    let (now, nearest) = header(file)?;
    image.must_equal(&now)?;
    image.rgba8(nearest.num_components(), |pixels| open(file, nearest).decode_into(pixels).map_err(explain))
}

fn explain(error: DecodeErrors) -> Error {
    match error {
        DecodeErrors::Unsupported(_) => Error::unsupported(format!("the JPEG image is not supported: {error}")),
        _ => damaged("JPEG", &error),
    }
}

/// Whether an end marker follows the first scan. The decoder would fill a missing part with grey and say nothing.
fn is_complete(file: &[u8]) -> bool {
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
