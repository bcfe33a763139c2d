use std::io::Cursor;

use png::{BitDepth, Decoder, DecodingError, Limits, Reader, Transformations};
use wgpu::TextureFormat;

use super::{Image, METADATA_BYTES, bytes_of, cut_short, damaged};
use crate::error::{Error, Result};

pub(super) fn parse(head: &[u8]) -> Result<Image> {
    Ok(describe(&open(head, 0)?))
}

fn open(bytes: &[u8], for_pixels: u64) -> Result<Reader<Cursor<&[u8]>>> {
    let most = for_pixels.saturating_add(METADATA_BYTES + 4 * bytes.len() as u64);
    let mut decoder =
        Decoder::new_with_limits(Cursor::new(bytes), Limits { bytes: most.try_into().unwrap_or(usize::MAX) });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    // From palettes, colour keys and fewer than 8 bits.
    decoder.set_transformations(Transformations::EXPAND);
    decoder.read_info().map_err(explain)
}

fn describe(reader: &Reader<Cursor<&[u8]>>) -> Image {
    let size = reader.info().size().into();
    let (own_format, scratch) = match reader.output_color_type() {
        (color, BitDepth::Sixteen) => (TextureFormat::Rgba16Unorm, bytes_of(size, 2 * color.samples() as u64)),
        _ => (TextureFormat::Rgba8UnormSrgb, 0),
    };
    Image { size, own_format, scratch, decode }
}

fn decode(image: &Image, file: &[u8], format: TextureFormat) -> Result<Vec<u8>> {
    let mut reader = open(file, bytes_of(image.size, 8))?;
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
            bytes.iter_mut().zip(values).for_each(|(byte, &value)| *byte = narrow(value));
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

fn explain(error: DecodingError) -> Error {
    match error {
        DecodingError::IoError(_) => cut_short("PNG"),
        _ => damaged("PNG", &error),
    }
}
