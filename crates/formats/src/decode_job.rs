//! Decoding that cannot be cut into slices, as plain bytes, so that a copy of the program which shares no memory can do it.

use std::cell::Cell;

use resident_core::error::{Error, ErrorKind, Result};
use wgpu::TextureFormat;

/// All that it takes to decode any level of a file, besides that level.
#[derive(Clone)]
pub struct DecodeJob {
    /// `ktx2`, `basis`, or the feature of an image format.
    pub kind: String,
    pub format: TextureFormat,
    pub file_len: u64,
    pub ignores_exif: bool,
    /// Of KTX2: its start, and its three kinds of metadata.
    pub header: [Vec<u8>; 4],
}

impl DecodeJob {
    /// The level's bytes follow it.
    pub fn preamble(&self, level: u32) -> Vec<u8> {
        let line = format!("{}|{:?}|{}|{}|{level}", self.kind, self.format, self.file_len, self.ignores_exif);
        let parts = [line.as_bytes()].into_iter().chain(self.header.iter().map(Vec::as_slice));
        parts.flat_map(|part| (part.len() as u32).to_le_bytes().into_iter().chain(part.iter().copied())).collect()
    }

    /// The texels, a cause or nothing, and then one byte that says which.
    pub fn perform(message: &[u8]) -> Vec<u8> {
        let has_warning = Cell::new(false);
        let decoded = decode(message, &|_| has_warning.set(true));
        let (mut reply, verdict) =
            match decoded.unwrap_or_else(|| Err(Error::invalid("its decoder was not understood"))) {
                _ if has_warning.get() => (Vec::new(), 3),
                Ok(texels) => (texels, 0),
                Err(error) => (error.reason().into(), 1 + u8::from(error.kind() == ErrorKind::Unsupported)),
            };
        reply.reserve_exact(1);
        reply.push(verdict);
        reply
    }

    /// `None` for a file with a warning, which the caller's own decoder gives.
    pub fn outcome(mut reply: Vec<u8>) -> Option<Result<Vec<u8>>> {
        Some(match reply.pop() {
            Some(0) => Ok(reply),
            Some(1) => Err(Error::invalid(String::from_utf8_lossy(&reply))),
            Some(2) => Err(Error::unsupported(String::from_utf8_lossy(&reply))),
            Some(_) => return None,
            None => Err(Error::invalid("its decoder has crashed")),
        })
    }
}

fn decode(mut stored: &[u8], warn: &dyn Fn(&str)) -> Option<Result<Vec<u8>>> {
    let mut part = || {
        let len = u32::from_le_bytes(stored.split_off(..4)?.try_into().ok()?);
        stored.split_off(..len as usize)
    };
    let line = str::from_utf8(part()?).ok()?;
    let header = [part()?, part()?, part()?, part()?];
    let [kind, format, file_len, ignores_exif, level] = line.split('|').collect::<Vec<_>>()[..] else { return None };
    let is_named = |it: TextureFormat| format!("{it:?}") == format;
    let plain = [
        TextureFormat::Rgba8UnormSrgb,
        TextureFormat::Rgba16Unorm,
        TextureFormat::Rgba16Float,
        TextureFormat::Rgba32Float,
    ];
    let plain = plain.into_iter().find(|&it| is_named(it));
    Some(match kind {
        #[cfg(feature = "ktx2")]
        "ktx2" | "basis" => decode_ktx2(kind, (header, file_len.parse().ok()?), is_named, level.parse().ok()?, stored),
        #[cfg(feature = "tiff")]
        "tiff" => plain.map(|format| super::tiff::Tiff::parse(stored)?.decode(stored, format))?,
        #[cfg(feature = "exr")]
        "exr" => plain.map(|format| super::exr::Exr::parse(stored)?.decode(stored, format))?,
        #[cfg(feature = "_image")]
        name => plain.map(|format| {
            let mut image = super::image::Image::parse(name, stored)?;
            if ignores_exif == "true" {
                image.orientation = Default::default();
            }
            image.decode(stored, format, warn)
        })?,
        #[cfg(not(feature = "_image"))]
        _ => return None,
    })
}

/// The manager's own limits have been checked already.
#[cfg(feature = "ktx2")]
fn decode_ktx2(
    kind: &str,
    ([head, descriptor, keys_and_values, global], file_len): ([&[u8]; 4], u64),
    is_named: impl Fn(TextureFormat) -> bool,
    level: u32,
    stored: &[u8],
) -> Result<Vec<u8>> {
    let file = super::ktx2::Ktx2::parse(head, file_len, &Default::default())?;
    let arrangement = file.arrangement(descriptor, keys_and_values);
    #[cfg(feature = "basis")]
    if kind == "basis" {
        return super::basis::Basis::new(file, [descriptor.into(), global.into()], &arrangement, is_named)?
            .transcode(level, stored);
    }
    Ok(file
        .unpacker(&arrangement, is_named(TextureFormat::Rgba8UnormSrgb))?
        .unpack(file.level_size(level), file.inflate(level, stored)?))
}
