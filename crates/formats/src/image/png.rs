use std::io::Cursor;

use png::{BitDepth, DecodeOptions, Decoder, DecodingError, Limits, Reader, Transformations};
use resident_core::error::{Error, Result};
use wgpu::TextureFormat;

use super::{Image, METADATA_BYTES, Orientation, Strips, Warn, bytes_of, cut_short, damaged};

/// Which checksums must be right.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Checked {
    Both,
    /// Zlib's.
    Pixels,
    /// The CRCs.
    Chunks,
}

pub(super) fn parse(head: &[u8]) -> Result<Image> {
    Ok(describe(&open(head, 0, Checked::Pixels)?))
}

fn open(bytes: &[u8], for_pixels: u64, checked: Checked) -> Result<Reader<Cursor<&[u8]>>> {
    let mut options = DecodeOptions::default();
    options.set_ignore_crc(checked == Checked::Pixels);
    options.set_ignore_adler32(checked == Checked::Chunks);
    // Or a colour key with a wrong checksum would be lost without a word.
    options.set_skip_ancillary_crc_failures(false);
    options.set_ignore_text_chunk(true);
    options.set_ignore_iccp_chunk(true);
    let mut decoder = Decoder::new_with_options(Cursor::new(bytes), options);
    let most = for_pixels.saturating_add(METADATA_BYTES + 4 * bytes.len() as u64);
    decoder.set_limits(Limits { bytes: most.try_into().unwrap_or(usize::MAX) });
    // From palettes, colour keys and fewer than 8 bits.
    decoder.set_transformations(Transformations::EXPAND);
    decoder.read_info().map_err(explain)
}

fn describe(reader: &Reader<Cursor<&[u8]>>) -> Image {
    let size = reader.info().size().into();
    let (color, depth) = reader.output_color_type();
    let (own_format, scratch) = match depth {
        BitDepth::Sixteen => (TextureFormat::Rgba16Unorm, bytes_of(size, 2 * color.samples() as u64)),
        _ => (TextureFormat::Rgba8UnormSrgb, 0),
    };
    Image {
        size,
        orientation: reader.info().exif_metadata.as_deref().map(Orientation::of_exif).unwrap_or_default(),
        is_grey: color.samples() < 3,
        has_alpha: color.samples().is_multiple_of(2),
        own_format,
        scratch,
        decode,
        strips: (depth != BitDepth::Sixteen && !reader.info().interlaced).then_some((strips, METADATA_BYTES)),
    }
}

/// Damaged pixels fail both checksums. Where one holds, it is the other that a tool has written wrongly.
fn decode(image: &Image, file: &[u8], format: TextureFormat, warn: Warn) -> Result<Vec<u8>> {
    const END: &[u8] = b"\0\0\0\0IEND\xAE\x42\x60\x82";
    let decode = |file: &[u8], checked| decode_checked(image, file, format, checked);
    decode(file, Checked::Both).or_else(|error| {
        if let Ok(texels) = decode(&[file, END].concat(), Checked::Both) {
            warn("the PNG image lacks its end chunk, but has all its pixels");
            return Ok(texels);
        }
        let texels = decode(file, Checked::Pixels).or_else(|_| decode(file, Checked::Chunks)).map_err(|_| error)?;
        warn("the PNG image has a wrong checksum, so it may be damaged");
        Ok(texels)
    })
}

fn decode_checked(image: &Image, file: &[u8], format: TextureFormat, checked: Checked) -> Result<Vec<u8>> {
    let mut reader = open(file, bytes_of(image.size, 8), checked)?;
    image.must_equal(&describe(&reader))?;
    let channels = reader.output_color_type().0.samples();
    let mut read = |pixels: &mut [u8]| reader.next_frame(pixels).map(drop).map_err(explain);
    if image.own_format != TextureFormat::Rgba16Unorm {
        return image.rgba8(channels, read);
    }
    let mut stored = vec![0; image.bytes(2 * channels)?];
    read(&mut stored)?;
    let values = stored.as_chunks().0;
    if format != TextureFormat::Rgba16Unorm {
        return image.rgba8(channels, |bytes| {
            let narrow = |value| ((u32::from(u16::from_be_bytes(value)) + 128) / 257) as u8;
            for (byte, &value) in bytes.iter_mut().zip(values) {
                *byte = narrow(value);
            }
            Ok(())
        });
    }
    let mut texels = Vec::with_capacity(image.bytes(8)?);
    for pixel in values.chunks_exact(channels) {
        let alpha = if channels.is_multiple_of(2) { pixel[channels - 1] } else { [255; 2] };
        let [red, green, blue] = if channels < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] };
        texels.extend_from_slice([red, green, blue, alpha].map(|[high, low]| [low, high]).as_flattened());
    }
    Ok(texels)
}

fn strips<'a>(image: &Image, file: &'a [u8]) -> Result<Strips<'a>> {
    let mut reader = open(file, bytes_of(image.with_rows(4).size, 8), Checked::Pixels)?;
    let now = describe(&reader);
    image.must_equal(&now)?;
    let channels = reader.output_color_type().0.samples();
    Ok(Box::new(move |rows| {
        now.with_rows(rows).rgba8(channels, |pixels| {
            for row in pixels.chunks_mut(now.size[0] as usize * channels) {
                reader.read_row(row).map_err(explain)?.ok_or_else(|| cut_short("PNG"))?;
            }
            Ok(())
        })
    }))
}

fn explain(error: DecodingError) -> Error {
    match error {
        DecodingError::IoError(_) => cut_short("PNG"),
        _ => damaged("PNG", &in_words(&error.to_string())),
    }
}

/// The decoder prints a chunk's type as a Rust struct, and a fault of the compression as an enum.
fn in_words(message: &str) -> String {
    if message.starts_with("Corrupt deflate stream") {
        return "its compressed pixels are corrupt".into();
    }
    let chunk = || {
        let (before, rest) = message.split_once("ChunkType { type: ")?;
        Some([before, rest.split_once(',')?.0, rest.split_once(" }")?.1].concat())
    };
    chunk().unwrap_or_else(|| message.into())
}
