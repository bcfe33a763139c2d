use resident_core::error::{Error, Result};
use twox_hash::XxHash3_64;
use wgpu::TextureFormat;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

use super::{Image, Orientation, Strips, Warn, bytes_of, cut_short, damaged};

const START_OF_SCAN: u8 = 0xDA;
const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
/// What the decoder gives for a pixel that the file lacks.
const FILLER: [u8; 3] = [128; 3];

pub(super) fn parse(head: &[u8]) -> Result<Image> {
    Ok(header(head)?.0)
}

fn open(bytes: &[u8], wanted: ColorSpace, is_strict: bool) -> JpegDecoder<ZCursor<&[u8]>> {
    let options = DecoderOptions::default().set_strict_mode(is_strict).jpeg_set_out_colorspace(wanted);
    JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_max_width(usize::MAX).set_max_height(usize::MAX))
}

/// With the nearest to RGBA that the decoder can make of it.
fn header(bytes: &[u8]) -> Result<(Image, ColorSpace)> {
    let mut decoder = open(bytes, ColorSpace::RGB, false);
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
    let image = Image {
        size,
        orientation: decoder.exif().map(|exif| Orientation::of_exif(exif)).unwrap_or_default(),
        is_grey: info.components < 3,
        has_alpha: stored.has_alpha(),
        own_format: TextureFormat::Rgba8UnormSrgb,
        scratch,
        decode,
        strips: Some((strips, if decoder.buffers_all_coefficients() == Some(false) { 0 } else { scratch })),
    };
    Ok((image, nearest))
}

fn decode(image: &Image, file: &[u8], _: TextureFormat, warn: Warn) -> Result<Vec<u8>> {
    let (now, nearest) = header(file)?;
    image.must_equal(&now)?;
    let decode = |file: &[u8], is_strict| {
        image.rgba8(nearest.num_components(), |into| open(file, nearest, is_strict).decode_into(into).map_err(explain))
    };
    let end = end_marker(file);
    if let Some(end) = end {
        let texels = decode(file, false)?;
        if !has_all_scans(&file[..end]) {
            warn("the JPEG image lacks its last scans, and so its finest detail");
            return Ok(texels);
        }
        if !texels[..texels.len() - 1].ends_with(&FILLER) {
            return Ok(texels);
        }
    }
    // The decoder would fill a missing part with grey and say nothing. The pixels are all there if every scan is, and if it
    // makes no difference what follows the last.
    let data = without_padding(&file[..end.unwrap_or(file.len())]);
    let followed_by = |more: &[u8], is_strict| decode(&[data, more, &END_OF_IMAGE].concat(), is_strict).ok();
    let hash = |texels: &[u8]| XxHash3_64::oneshot(texels);
    let whole = || {
        let padded = hash(&has_all_scans(data).then(|| followed_by(&[0xAA; 64], false))??);
        followed_by(&[], end.is_none()).filter(|texels| hash(texels) == padded)
    };
    let texels =
        whole().ok_or_else(|| Error::invalid(format!("the JPEG image is cut short after {} bytes", file.len())))?;
    if end.is_none() {
        warn("the JPEG image lacks its end marker, but has all its pixels");
    }
    Ok(texels)
}

fn strips<'a>(image: &Image, file: &'a [u8]) -> Result<Strips<'a>> {
    let (now, nearest) = header(file)?;
    image.must_equal(&now)?;
    let mut decoder = open(file, nearest, false);
    let pitch = now.size[0] as usize * nearest.num_components();
    Ok(Box::new(move |rows| {
        now.with_rows(rows).rgba8(nearest.num_components(), |mut rest| {
            while !rest.is_empty() {
                match decoder.scanline_output().read_scanlines(rest, pitch).map_err(explain)? {
                    ScanlineReadStatus::RowsProcessed { rows: rows @ 1.. } => rest = &mut rest[rows * pitch..],
                    _ => return Err(Error::invalid(format!("the JPEG image is cut short after {} bytes", file.len()))),
                }
            }
            Ok(())
        })
    }))
}

fn explain(error: DecodeErrors) -> Error {
    match error {
        DecodeErrors::Unsupported(_) => Error::unsupported(format!("the JPEG image is not supported: {error}")),
        DecodeErrors::IoErrors(_) | DecodeErrors::ExhaustedData => cut_short("JPEG"),
        DecodeErrors::Format(cause) => damaged("JPEG", &cause),
        DecodeErrors::FormatStatic(cause) => damaged("JPEG", &cause),
        _ => damaged("JPEG", &error),
    }
}

/// Each marker that has a segment, with all that follows the segment's length. Segments are skipped whole, since one may hold
/// a thumbnail with markers of its own.
fn segments(file: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut rest = file.get(2..).unwrap_or_default();
    std::iter::from_fn(move || {
        loop {
            match rest {
                [0xFF, marker @ (0xC0..=0xCF | 0xDA..=0xFE), high, low, content @ ..] => {
                    rest = rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default();
                    return Some((*marker, content));
                }
                [_, more @ ..] => rest = more,
                [] => return None,
            }
        }
    })
}

/// Where the first after the pixels starts. Another picture may follow it.
fn end_marker(file: &[u8]) -> Option<usize> {
    let (_, pixels) = segments(file).find(|&(marker, _)| marker == START_OF_SCAN)?;
    Some(file.len() - pixels.len() + pixels.windows(2).position(|pair| pair == END_OF_IMAGE)?)
}

/// Without half a marker at its end, or the bytes that fill a file up, which would decode to pixels.
fn without_padding(file: &[u8]) -> &[u8] {
    let run_of = |filler: u8, data: &[u8]| data.iter().rev().take_while(|&&byte| byte == filler).count();
    // One zero may belong to the last pixels.
    let data = &file[..file.len() - run_of(0, file).saturating_sub(1)];
    &data[..data.len() - run_of(0xFF, data)]
}

/// Whether a scan has begun with the last bit of each coefficient of each component.
fn has_all_scans(file: &[u8]) -> bool {
    let mut missing = [0u64; 256];
    let mut is_progressive = false;
    for (marker, content) in segments(file) {
        match (marker, content) {
            (0xC0..=0xC2, [_, _, _, _, _, count, components @ ..]) => {
                is_progressive = marker == 0xC2;
                for component in components.chunks(3).take(usize::from(*count)) {
                    missing[usize::from(component[0])] = u64::MAX;
                }
            }
            (START_OF_SCAN, [count, rest @ ..]) => {
                let Some((components, &[first, last, bits, ..])) = rest.split_at_checked(2 * usize::from(*count))
                else {
                    return false;
                };
                let finished = match bits & 15 {
                    _ if !is_progressive => u64::MAX,
                    0 => (u64::MAX << first.min(63)) & (u64::MAX >> (63 - last.min(63))),
                    _ => 0,
                };
                for component in components.chunks(2) {
                    missing[usize::from(component[0])] &= !finished;
                }
            }
            _ => {}
        }
    }
    missing == [0; 256]
}
