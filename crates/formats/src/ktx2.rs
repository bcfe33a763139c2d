//! KTX2: the header alone says where each level is, so levels are read by range.

use std::ops::Range;

use ::ktx2::{Header, KeyValueDataIterator, LevelIndex, SupercompressionScheme};
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use wgpu::{Extent3d, TextureViewDimension};

use super::unpack::{Swizzle, Unpacker};
use crate::assets::ColorSpace;

/// The most memory that a Zstandard frame may ask for as its window, unless its level is larger.
const ZSTD_WINDOW: u64 = 8 << 20;

/// Where the colour model, the transfer function and the flags are in a data format descriptor.
pub(super) const MODEL: usize = 12;
pub(super) const TRANSFER: usize = 14;
const FLAGS: usize = 15;
/// That transfer function.
pub(super) const SRGB: u8 = 2;

pub struct Ktx2 {
    pub header: Header,
    pub dimension: TextureViewDimension,
    pub size: Extent3d,
    /// Where each level is in the file.
    pub levels: Vec<Range<u64>>,
    /// The length of each, once it is inflated.
    pub lengths: Vec<u64>,
    /// Where the data format descriptor, the keys and values, and the supercompression's global data are.
    pub metadata: [Range<u64>; 3],
}

/// What the data format descriptor and the keys and values say.
#[derive(Default)]
pub struct Arrangement {
    pub is_srgb: bool,
    /// If the colours are multiplied by alpha, what as.
    pub premultiplied: Option<ColorSpace>,
    pub swizzle: Option<Swizzle>,
    pub flips: [bool; 3],
}

impl Ktx2 {
    pub fn parse(head: &[u8], file_len: u64, limits: &Limits) -> Result<Self> {
        let cut_short = || Error::invalid(format!("the file is cut short in its KTX2 header, after {file_len} bytes"));
        let header = Header::from_bytes(head.first_chunk().ok_or_else(cut_short)?)
            .map_err(|error| Error::invalid(format!("the KTX2 header is damaged: {error}")))?;
        let Header { pixel_width, pixel_height, pixel_depth, layer_count, face_count, .. } = header;
        let (dimension, size) = shape_of([pixel_width, pixel_height, pixel_depth, layer_count, face_count])?;
        limits.check_size(size)?;
        let mips = header.level_count.max(1);
        if mips > size.max_mips(dimension.compatible_texture_dimension()) {
            return Err(Error::invalid(format!(
                "a texture of {}x{} cannot have {mips} levels",
                size.width, size.height
            )));
        }
        let within = |what: &str, start: u64, len: u64| match start.saturating_add(len) {
            _ if len == 0 => Ok(0..0),
            end if end > file_len => Err(Error::invalid(format!(
                "the file is cut short: {what} ends at byte {end}, and there are {file_len}"
            ))),
            end => Ok(start..end),
        };
        let index = head[Header::LENGTH..]
            .as_chunks()
            .0
            .get(..mips as usize)
            .ok_or_else(cut_short)?
            .iter()
            .map(LevelIndex::from_bytes);
        let levels = index
            .clone()
            .enumerate()
            .map(|(level, it)| within(&format!("level {level}"), it.byte_offset, it.byte_length));
        let is_deflated = header.supercompression_scheme.is_some();
        let places = header.index;
        Ok(Self {
            header,
            dimension,
            size,
            levels: levels.collect::<Result<_>>()?,
            lengths: index.map(|it| if is_deflated { it.uncompressed_byte_length } else { it.byte_length }).collect(),
            metadata: [
                within("its format descriptor", places.dfd_byte_offset.into(), places.dfd_byte_length.into())?,
                within("its metadata", places.kvd_byte_offset.into(), places.kvd_byte_length.into())?,
                within("its global data", places.sgd_byte_offset, places.sgd_byte_length)?,
            ],
        })
    }

    pub fn level_size(&self, level: u32) -> Extent3d {
        self.size.mip_level_size(level, self.dimension.compatible_texture_dimension())
    }

    /// Whether the file must be transcoded. UASTC HDR is also ASTC, which a few devices have.
    pub fn is_basis(&self, descriptor: &[u8], features: wgpu::Features) -> bool {
        const UASTC_HDR: u8 = 167;
        self.header.format.is_none()
            || (descriptor.get(MODEL) == Some(&UASTC_HDR)
                && !features.contains(wgpu::Features::TEXTURE_COMPRESSION_ASTC_HDR))
    }

    pub fn is_deflated(&self) -> bool {
        matches!(
            self.header.supercompression_scheme,
            Some(SupercompressionScheme::Zstandard | SupercompressionScheme::ZLIB)
        )
    }

    pub fn arrangement(&self, descriptor: &[u8], keys_and_values: &[u8]) -> Arrangement {
        let is_srgb = descriptor.get(TRANSFER) == Some(&SRGB);
        let is_premultiplied = descriptor.get(FLAGS).is_some_and(|flags| flags & 1 == 1);
        let value =
            |name| KeyValueDataIterator::new(keys_and_values).find(|(key, _)| *key == name).map(|(_, value)| value);
        let swizzle = value("KTXswizzle").and_then(|value| value.first_chunk().copied());
        let orientation = value("KTXorientation").unwrap_or_default();
        // The slices of a volume are left as they are: tools disagree on which way is the usual one.
        let flips = [orientation.first() == Some(&b'l'), orientation.get(1) == Some(&b'u'), false];
        Arrangement {
            is_srgb,
            premultiplied: is_premultiplied.then_some(if is_srgb { ColorSpace::Srgb } else { ColorSpace::Linear }),
            swizzle: swizzle.filter(|it: &Swizzle| it.iter().all(|letter| b"rgba01".contains(letter))),
            flips,
        }
    }

    /// For a file with one of Vulkan's formats. `may_narrow` is for [`Unpacker::in_srgb`].
    pub fn unpacker(&self, arrangement: &Arrangement, may_narrow: bool) -> Result<Unpacker> {
        if let Some(other) = self.header.supercompression_scheme.filter(|_| !self.is_deflated()) {
            let number = other.value();
            return Err(Error::unsupported(format!(
                "KTX2's supercompression {number} is not supported for its format"
            )));
        }
        let format = self.header.format.expect("it is not Basis");
        let mut unpacker = super::vulkan::unpacker(format)
            .ok_or_else(|| Error::unsupported(format!("Vulkan's format {} is not supported", format.value())))?;
        if arrangement.is_srgb {
            unpacker = unpacker.in_srgb(may_narrow);
        }
        self.check_lengths(|size| unpacker.stored_bytes(size))?;
        unpacker.flips = arrangement.flips;
        Ok(unpacker.then(arrangement.swizzle.unwrap_or(*b"rgba")))
    }

    pub fn check_lengths(&self, bytes_of: impl Fn(Extent3d) -> u64) -> Result<()> {
        let mut lengths =
            (0..).zip(&self.lengths).map(|(level, &found)| (level, found, bytes_of(self.level_size(level))));
        match lengths.find(|(_, found, expected)| found != expected) {
            Some((level, found, expected)) => {
                Err(Error::invalid(format!("level {level} has {found} bytes, where its size needs {expected}")))
            }
            None => Ok(()),
        }
    }

    /// Undoes Zstandard or zlib, once the lengths have been checked.
    pub fn inflate(&self, level: u32, stored: &[u8]) -> Result<Vec<u8>> {
        let len = self.lengths[level as usize] as usize;
        let (name, inflated) = match self.header.supercompression_scheme {
            Some(SupercompressionScheme::Zstandard) => ("Zstandard", zstandard(stored, len)),
            Some(SupercompressionScheme::ZLIB) => (
                "zlib",
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stored, len).map_err(|error| error.to_string()),
            ),
            _ => return Ok(stored.to_vec()),
        };
        let whole = |bytes: Vec<u8>| {
            if bytes.len() == len { Ok(bytes) } else { Err(format!("it holds {} bytes of {len}", bytes.len())) }
        };
        inflated
            .and_then(whole)
            .map_err(|cause| Error::invalid(format!("the {name} data of level {level} is damaged: {cause}")))
    }
}

fn zstandard(stored: &[u8], len: usize) -> Result<Vec<u8>, String> {
    let mut decoder = ruzstd::decoding::FrameDecoder::new();
    let mut bytes = vec![0; len];
    decoder.set_max_window_size((len as u64).next_power_of_two().max(ZSTD_WINDOW));
    let written = decoder.decode_all(stored, &mut bytes).map_err(|_| "it cannot be decompressed")?;
    if decoder.get_checksum_from_data().is_some_and(|sum| Some(sum) != decoder.get_calculated_checksum()) {
        return Err("its checksum is wrong".into());
    }
    bytes.truncate(written);
    Ok(bytes)
}

/// From the fields of a header, of either version.
pub(super) fn shape_of([width, height, depth, layers, faces]: [u32; 5]) -> Result<(TextureViewDimension, Extent3d)> {
    let height = height.max(1);
    let (dimension, third) = match (depth, layers, faces) {
        (0, 0, 1) => (TextureViewDimension::D2, 1),
        (0, _, 1) => (TextureViewDimension::D2Array, layers),
        (0, 0, 6) if width == height => (TextureViewDimension::Cube, 6),
        (0, _, 6) if width == height => (TextureViewDimension::CubeArray, layers.saturating_mul(6)),
        (_, 0 | 1, 1) => (TextureViewDimension::D3, depth),
        (_, _, 1) => return Err(Error::unsupported("it is an array of 3D textures, which wgpu does not have")),
        _ => return Err(Error::invalid(format!("{faces} faces of {width}x{height}x{} make no cube", depth.max(1)))),
    };
    Ok((dimension, Extent3d { width, height, depth_or_array_layers: third }))
}
