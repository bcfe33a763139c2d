//! KTX2: the header alone says where each level is, so levels are read by range.

use std::ops::Range;

use ::ktx2::{Format, Header, LevelIndex, SupercompressionScheme};
use wgpu::{Extent3d, TextureFormat, TextureViewDimension};

use crate::assets::TextureInfo;
use crate::error::{Error, Result};
use crate::units::MipLevel;

/// The most memory that a Zstandard frame may ask for as its window, unless its level is larger.
const ZSTD_WINDOW: u64 = 8 << 20;

pub(crate) struct Ktx2 {
    /// The texture as it is after [`unpack`](Self::unpack).
    pub info: TextureInfo,
    /// Where each level is in the file.
    pub levels: Vec<Range<u64>>,
    zstd: bool,
    /// The file has three bytes a texel, which no GPU format has.
    lacks_alpha: bool,
}

impl Ktx2 {
    pub fn parse(head: &[u8], file_len: u64) -> Result<Self> {
        let cut_short = || Error::invalid(format!("the file is cut short in its KTX2 header, after {file_len} bytes"));
        let header = Header::from_bytes(head.first_chunk().ok_or_else(cut_short)?)
            .map_err(|error| Error::invalid(format!("the KTX2 header is damaged: {error}")))?;
        let (format, lacks_alpha) = format_of(header.format)?;
        let zstd = match header.supercompression_scheme {
            None => false,
            Some(SupercompressionScheme::Zstandard) => true,
            Some(other) => return Err(Error::unsupported(format!("KTX2 supercompression {other:?} is not supported"))),
        };
        let (dimension, size) = shape_of(&header)?;
        let info = TextureInfo::new(format, dimension, size, header.level_count.max(1));
        if info.mips > size.max_mips(info.texture_dimension()) {
            let (width, height) = (size.width, size.height);
            return Err(Error::invalid(format!("a texture of {width}x{height} cannot have {} levels", info.mips)));
        }

        let mut file = Self { info, levels: Vec::new(), zstd, lacks_alpha };
        let index = head[Header::LENGTH..].as_chunks().0.get(..info.mips as usize).ok_or_else(cut_short)?;
        for (level, entry) in (0..).zip(index.iter().map(LevelIndex::from_bytes)) {
            let end = entry.byte_offset.saturating_add(entry.byte_length);
            if end > file_len {
                let cause =
                    format!("the file is cut short: level {level} ends at byte {end}, and there are {file_len}");
                return Err(Error::invalid(cause));
            }
            let (found, expected) =
                (if zstd { entry.uncompressed_byte_length } else { entry.byte_length }, file.stored_bytes(level));
            if found != expected {
                return Err(Error::invalid(format!(
                    "level {level} has {found} bytes, where its size needs {expected}"
                )));
            }
            file.levels.push(entry.byte_offset..end);
        }
        Ok(file)
    }

    fn stored_bytes(&self, level: u32) -> u64 {
        let bytes = self.info.geometry(level).bytes();
        if self.lacks_alpha { bytes / 4 * 3 } else { bytes }
    }

    /// Whether the bytes in the file are already those of [`info`](Self::info).
    pub fn is_raw(&self) -> bool {
        !self.zstd && !self.lacks_alpha
    }

    /// What [`unpack`](Self::unpack) needs for itself, for level 0.
    pub fn scratch_bytes(&self) -> u64 {
        if self.zstd { 2 * self.stored_bytes(0) } else { 0 }
    }

    /// Turns a level's bytes in the file into its texels.
    pub fn unpack(&self, level: u32, stored: &[u8]) -> Result<Vec<u8>> {
        let mut texels = vec![0; self.info.geometry(level).bytes() as usize];
        let len = self.stored_bytes(level) as usize;
        if self.zstd {
            let damaged =
                |cause: String| Error::invalid(format!("the Zstandard data of level {level} is damaged: {cause}"));
            let mut decoder = ruzstd::decoding::FrameDecoder::new();
            decoder.set_max_window_size((len as u64).next_power_of_two().max(ZSTD_WINDOW));
            let written = decoder.decode_all(stored, &mut texels[..len]).map_err(|error| damaged(error.to_string()))?;
            if written != len {
                return Err(damaged(format!("it holds {written} bytes of {len}")));
            }
            if decoder.get_checksum_from_data().is_some_and(|sum| Some(sum) != decoder.get_calculated_checksum()) {
                return Err(damaged("its checksum is wrong".into()));
            }
        } else {
            texels[..len].copy_from_slice(stored);
        }
        if self.lacks_alpha {
            for texel in (0..len / 3).rev() {
                texels.copy_within(texel * 3..texel * 3 + 3, texel * 4);
                texels[texel * 4 + 3] = u8::MAX;
            }
        }
        Ok(texels)
    }
}

fn shape_of(header: &Header) -> Result<(TextureViewDimension, Extent3d)> {
    let (width, height, depth) = (header.pixel_width, header.pixel_height.max(1), header.pixel_depth);
    let (layers, faces) = (header.layer_count, header.face_count);
    let longest = 1 << MipLevel::COARSEST.get();
    if [width, height, depth, layers].iter().any(|&side| side > longest) {
        let cause = format!("it is {width}x{height}x{}, and no side may be over {longest}", depth.max(layers).max(1));
        return Err(Error::unsupported(cause));
    }
    let (dimension, third) = match (depth, layers, faces) {
        (0, 0, 1) => (TextureViewDimension::D2, 1),
        (0, _, 1) => (TextureViewDimension::D2Array, layers),
        (0, 0, 6) if width == height => (TextureViewDimension::Cube, 6),
        (0, _, 6) if width == height => (TextureViewDimension::CubeArray, layers * 6),
        (_, 0, 1) => (TextureViewDimension::D3, depth),
        (_, _, 1) => return Err(Error::unsupported("it is an array of 3D textures, which wgpu does not have")),
        _ => return Err(Error::invalid(format!("{faces} faces of {width}x{height}x{} make no cube", depth.max(1)))),
    };
    Ok((dimension, Extent3d { width, height, depth_or_array_layers: third }))
}

/// The GPU format, and whether the file lacks its alpha.
fn format_of(format: Option<Format>) -> Result<(TextureFormat, bool)> {
    use TextureFormat as T;
    let format = format.ok_or_else(|| Error::unsupported("Basis Universal textures are not supported"))?;
    let gpu = match format {
        Format::R8_UNORM => T::R8Unorm,
        Format::R8G8_UNORM => T::Rg8Unorm,
        Format::R8G8B8A8_UNORM | Format::R8G8B8_UNORM => T::Rgba8Unorm,
        Format::R8G8B8A8_SRGB | Format::R8G8B8_SRGB => T::Rgba8UnormSrgb,
        Format::B8G8R8A8_UNORM => T::Bgra8Unorm,
        Format::B8G8R8A8_SRGB => T::Bgra8UnormSrgb,
        Format::R16_SFLOAT => T::R16Float,
        Format::R16G16_SFLOAT => T::Rg16Float,
        Format::R16G16B16A16_SFLOAT => T::Rgba16Float,
        Format::BC1_RGB_UNORM_BLOCK | Format::BC1_RGBA_UNORM_BLOCK => T::Bc1RgbaUnorm,
        Format::BC1_RGB_SRGB_BLOCK | Format::BC1_RGBA_SRGB_BLOCK => T::Bc1RgbaUnormSrgb,
        Format::BC2_UNORM_BLOCK => T::Bc2RgbaUnorm,
        Format::BC2_SRGB_BLOCK => T::Bc2RgbaUnormSrgb,
        Format::BC3_UNORM_BLOCK => T::Bc3RgbaUnorm,
        Format::BC3_SRGB_BLOCK => T::Bc3RgbaUnormSrgb,
        Format::BC4_UNORM_BLOCK => T::Bc4RUnorm,
        Format::BC4_SNORM_BLOCK => T::Bc4RSnorm,
        Format::BC5_UNORM_BLOCK => T::Bc5RgUnorm,
        Format::BC5_SNORM_BLOCK => T::Bc5RgSnorm,
        Format::BC6H_UFLOAT_BLOCK => T::Bc6hRgbUfloat,
        Format::BC6H_SFLOAT_BLOCK => T::Bc6hRgbFloat,
        Format::BC7_UNORM_BLOCK => T::Bc7RgbaUnorm,
        Format::BC7_SRGB_BLOCK => T::Bc7RgbaUnormSrgb,
        other => return Err(Error::unsupported(format!("the KTX2 format {other:?} is not supported"))),
    };
    Ok((gpu, matches!(format, Format::R8G8B8_UNORM | Format::R8G8B8_SRGB)))
}
