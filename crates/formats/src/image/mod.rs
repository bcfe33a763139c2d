//! Ordinary images, which are decoded whole, to RGBA.
//!
//! PNG and JPEG go to their decoders directly, so that the default features build without the `image` crate.

#[cfg(feature = "jpeg")]
mod jpeg;
#[cfg(feature = "_other-images")]
mod others;
#[cfg(feature = "png")]
mod png;
#[cfg(feature = "_other-images")]
mod tga;

use resident_core::error::{Error, Result};
use wgpu::TextureFormat;

use super::orientation::Orientation;
use super::sniff::feature_is_off;

/// What a decoder may take for metadata such as colour profiles, besides a few times the size of the file.
#[cfg(any(feature = "png", feature = "_other-images"))]
const METADATA_BYTES: u64 = 16 << 20;

/// Hears of what is wrong with a file whose pixels are all there.
pub type Warn<'a> = &'a dyn Fn(&str);

type Decode = fn(&Image, &[u8], TextureFormat, Warn) -> Result<Vec<u8>>;

/// Gives so many of the next rows of an image, as 8-bit RGBA.
pub type Strips<'a> = Box<dyn FnMut(u32) -> Result<Vec<u8>> + Send + 'a>;

type OpenStrips = for<'a> fn(&Image, &'a [u8]) -> Result<Strips<'a>>;

#[derive(Clone)]
pub struct Image {
    /// As it is stored.
    size: [u32; 2],
    /// From EXIF.
    pub orientation: Orientation,
    pub is_grey: bool,
    pub has_alpha: bool,
    /// The format that holds all its precision.
    pub own_format: TextureFormat,
    /// What its decoder needs besides the result.
    scratch: u64,
    decode: Decode,
    /// If it can be decoded a few rows at a time: how, and what that needs.
    strips: Option<(OpenStrips, u64)>,
}

impl Image {
    /// Reads the header, from as much of the file's start as that takes. `name` is the format's feature.
    pub fn parse(name: &str, head: &[u8]) -> Result<Self> {
        match name {
            #[cfg(feature = "png")]
            "png" => png::parse(head),
            #[cfg(feature = "jpeg")]
            "jpeg" => jpeg::parse(head),
            #[cfg(feature = "_other-images")]
            name if others::reads(name) => others::parse(name, head),
            _ => Err(feature_is_off(name)),
        }
    }

    pub fn size(&self) -> [u32; 2] {
        self.orientation.upright_size(self.size)
    }

    /// What [`decode`](Self::decode) needs for itself.
    pub fn scratch_bytes(&self, file_len: u64, format: TextureFormat) -> u64 {
        self.scratch.max(self.orientation.scratch_bytes(self.size, format)).saturating_add(2 * file_len)
    }

    /// `format` is its own, 8-bit RGBA, or half floats.
    pub fn decode(&self, file: &[u8], format: TextureFormat, warn: Warn) -> Result<Vec<u8>> {
        Ok(self.orientation.apply(self.size, (self.decode)(self, file, format, warn)?))
    }

    /// Whether [`strips`](Self::strips) gives what [`decode`](Self::decode) would.
    pub fn has_strips(&self) -> bool {
        self.strips.is_some() && self.orientation.changes_nothing()
    }

    pub fn strip_scratch_bytes(&self) -> u64 {
        self.strips.map_or(0, |(_, scratch)| scratch)
    }

    pub fn strips<'a>(&self, file: &'a [u8]) -> Result<Strips<'a>> {
        self.strips.expect("it has strips").0(self, file)
    }

    /// As it would be with only so many rows.
    #[cfg(any(feature = "png", feature = "jpeg"))]
    fn with_rows(&self, rows: u32) -> Self {
        Self { size: [self.size[0], rows], ..*self }
    }

    /// For when the file has changed between the reads of its header and of its pixels.
    fn must_equal(&self, now: &Self) -> Result<()> {
        let is_same = (self.size, self.own_format, self.scratch) == (now.size, now.own_format, now.scratch);
        if is_same { Ok(()) } else { Err(Error::invalid("the image has another size than its header had")) }
    }

    /// Has `read` fill in so many channels of a byte for each texel, and makes RGBA of them in place.
    fn rgba8(&self, channels: usize, read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Vec<u8>> {
        let mut texels = vec![0; self.bytes(4)?];
        let first = texels.len() / 4 * (4 - channels);
        read(&mut texels[first..])?;
        super::rgba8::spread(&mut texels, channels);
        Ok(texels)
    }

    fn bytes(&self, for_each_texel: usize) -> Result<usize> {
        let bytes = bytes_of(self.size, for_each_texel as u64);
        isize::try_from(bytes).map(isize::unsigned_abs).map_err(|_| Error::invalid("the image is too large"))
    }
}

fn bytes_of([width, height]: [u32; 2], for_each_texel: u64) -> u64 {
    (u64::from(width) * u64::from(height)).saturating_mul(for_each_texel)
}

fn cut_short(name: &str) -> Error {
    Error::invalid(format!("the {name} image is cut short"))
}

fn damaged(name: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::invalid(format!("the {name} image is damaged, cut short or of a rare kind: {}", cause.to_string().trim()))
}
