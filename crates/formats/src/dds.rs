//! DDS, legacy and DX10. It stores each layer with all its levels, so a level of an array is several ranges.

use std::ops::Range;

use dds::header::{AlphaMode, Dx9PixelFormat, Header, ParseOptions, PixelFormatFlags};
use dds::{Channels, ColorFormat, DataLayout, DataRegion as _, Format, Precision, TextureArrayKind};
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use wgpu::{AstcBlock, AstcChannel, Extent3d, TextureFormat, TextureViewDimension};

use super::unpack::Unpacker;
use crate::assets::ColorSpace;

pub struct Dds {
    pub dimension: TextureViewDimension,
    pub size: Extent3d,
    /// The pieces of each level.
    pub levels: Vec<Vec<Range<u64>>>,
    foreign: Option<Foreign>,
    pub unpacker: Unpacker,
    /// If the colours are multiplied by alpha, what as.
    pub premultiplied: Option<ColorSpace>,
    /// The file says that alpha is not opacity.
    pub alpha_is_data: bool,
}

/// A format that wgpu lacks, which is decoded first.
#[derive(Clone, Copy)]
enum Foreign {
    Named(Format),
    /// Texels of so many bytes, with the bits of red, green, blue and alpha.
    Masked(usize, [u32; 4]),
}

/// For the masks that have no name. Writers of grey images give masks that their texels do not have.
fn masked(header: &Header) -> Option<Foreign> {
    let Dx9PixelFormat::Mask(format) = &header.dx9()?.pixel_format else { return None };
    let bits = u32::from(format.rgb_bit_count);
    let within = |mask: u32| Some(mask).filter(|&mask| mask > 0 && u64::from(mask) >> bits == 0);
    let has_alpha = format.flags.contains(PixelFormatFlags::ALPHAPIXELS);
    let masks = if format.flags.contains(PixelFormatFlags::LUMINANCE) {
        let grey = within(format.r_bit_mask).unwrap_or(0xFF);
        let alpha = within(format.a_bit_mask).or(within(0xFF00));
        [grey, grey, grey, alpha.filter(|_| has_alpha).unwrap_or(0)]
    } else if format.flags.contains(PixelFormatFlags::RGB) {
        [format.r_bit_mask, format.g_bit_mask, format.b_bit_mask, if has_alpha { format.a_bit_mask } else { 0 }]
    } else {
        return None;
    };
    Some(Foreign::Masked(bits as usize / 8, masks))
}

fn unmask(texel: &[u8], masks: [u32; 4]) -> [u8; 4] {
    let word = texel.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    std::array::from_fn(|channel| match masks[channel] {
        0 => [0, 0, 0, 255][channel],
        mask => ((u64::from(word & mask) * 255 + u64::from(mask) / 2) / u64::from(mask)) as u8,
    })
}

impl Dds {
    pub fn parse(head: &[u8], file_len: u64, limits: &Limits) -> Result<Self> {
        const DX10_DIMENSION: usize = 132;
        let mut head = head[..head.len().min(148)].to_vec();
        // Some writers leave it out for a 2D texture.
        if head.get(84..88) == Some(b"DX10") && head.get(DX10_DIMENSION) == Some(&0) {
            head[DX10_DIMENSION] = 3;
        }
        let head_len = head.len();
        let mut head = &head[..];
        let header =
            Header::read(&mut head, &ParseOptions::new_permissive(Some(file_len))).map_err(|error| match error {
                dds::HeaderError::Io(_) => {
                    Error::invalid(format!("the file is cut short in its DDS header, after {file_len} bytes"))
                }
                error => Error::invalid(format!("the DDS header is damaged: {error}")),
            })?;
        let (foreign, mut unpacker) = format_of(&header)?;
        let alpha = header.alpha_mode();
        let is_bc1 = unpacker.result().is_some_and(|it| it.remove_srgb_suffix() == TextureFormat::Bc1RgbaUnorm);
        unpacker.is_opaque_bc1 = is_bc1 && alpha == AlphaMode::Opaque;
        let has_plain_alpha = unpacker.result().is_some_and(|it| !it.is_compressed() && it.components() == 4);
        if has_plain_alpha && alpha == AlphaMode::Opaque {
            unpacker = unpacker.made_opaque();
        }
        let space = if header.is_srgb() { ColorSpace::Srgb } else { ColorSpace::Linear };
        let premultiplied = (alpha == AlphaMode::Premultiplied).then_some(space);
        let layout = DataLayout::from_header(&header)
            .map_err(|error| Error::invalid(format!("the DDS header is damaged: {error}")))?;
        let (dimension, third) = match layout {
            DataLayout::Texture(_) => (TextureViewDimension::D2, 1),
            DataLayout::Volume(volume) => (TextureViewDimension::D3, volume.main().depth()),
            DataLayout::TextureArray(array) => match (array.kind(), u32::try_from(array.len()).unwrap_or(u32::MAX)) {
                (TextureArrayKind::CubeMaps, 6) => (TextureViewDimension::Cube, 6),
                (TextureArrayKind::CubeMaps, faces) => (TextureViewDimension::CubeArray, faces),
                (_, layers) => (TextureViewDimension::D2Array, layers),
            },
        };
        let size = Extent3d { width: header.width(), height: header.height(), depth_or_array_layers: third };
        limits.check_size(size)?;
        let start = (head_len - head.len()) as u64;
        if start.saturating_add(layout.data_len()) > file_len {
            let needed = start.saturating_add(layout.data_len());
            return Err(Error::invalid(format!(
                "the file is cut short: it has {file_len} bytes, and {needed} are needed"
            )));
        }

        let range = |offset: u64, len: u64| start + offset..start + offset + len;
        let surface =
            |texture: dds::Texture, level| texture.get(level).map(|it| range(it.data_offset(), it.data_len()));
        let pieces = |level| match layout {
            DataLayout::Texture(texture) => Some(vec![surface(texture, level)?]),
            DataLayout::Volume(volume) => {
                Some(vec![volume.get(level).map(|it| range(it.data_offset(), it.data_len()))?])
            }
            DataLayout::TextureArray(array) => array.iter().map(|texture| surface(texture, level)).collect(),
        };
        let levels = (0..size.max_mips(dimension.compatible_texture_dimension()) as u8).map_while(pieces).collect();
        Ok(Self {
            dimension,
            size,
            levels,
            foreign,
            unpacker,
            premultiplied,
            alpha_is_data: alpha == AlphaMode::Custom,
        })
    }

    /// Whether the bytes in the file are those of the texture already.
    pub fn is_raw(&self) -> bool {
        self.foreign.is_none() && self.unpacker.changes_nothing()
    }

    pub fn decode(&self, size: Extent3d, mut stored: &[u8]) -> Result<Vec<u8>> {
        let format = match self.foreign {
            None => return Ok(self.unpacker.unpack(size, stored.to_vec())),
            Some(Foreign::Masked(len, masks)) => {
                return Ok(stored.chunks(len).flat_map(|it| unmask(it, masks)).collect());
            }
            Some(Foreign::Named(format)) => format,
        };
        let mut texels = vec![0; self.unpacker.stored_bytes(size) as usize];
        let layer = texels.len() / size.depth_or_array_layers as usize;
        let color = ColorFormat::new(Channels::Rgba, format.precision());
        for layer in texels.chunks_mut(layer) {
            let image = dds::ImageViewMut::new(layer, dds::Size::new(size.width, size.height), color)
                .expect("it has that size");
            dds::decode(&mut stored, image, format, &Default::default())
                .map_err(|error| Error::invalid(format!("the DDS data is damaged: {error}")))?;
        }
        Ok(self.unpacker.unpack(size, texels))
    }
}

fn format_of(header: &Header) -> Result<(Option<Foreign>, Unpacker)> {
    use TextureFormat as T;
    if let Some(format) = header.dx10().and_then(|header| integer_format(header.dxgi_format.into())) {
        return Ok((None, Unpacker::new(format)));
    }
    let format = match (Format::from_header(header), masked(header)) {
        (Ok(format), _) => format,
        (_, Some(masked)) => return Ok((Some(masked), Unpacker::new(T::Rgba8UnormSrgb))),
        (Err(dds::FormatError::UnsupportedFourCC(code)), _) => {
            let name = code.0.to_le_bytes().escape_ascii().to_string();
            return Err(Error::unsupported(format!("the DDS format `{name}` is not supported")));
        }
        (Err(dds::FormatError::UnsupportedDxgiFormat(format)), _) => {
            return Err(Error::unsupported(format!("DXGI's format {} is not supported", u32::from(format))));
        }
        (Err(_), _) => return Err(Error::unsupported("its DDS pixel format is not supported")),
    };
    let (foreign, gpu) = match (gpu_format(format), format.precision()) {
        (Some(gpu), _) => (None, gpu),
        (None, Precision::U8) => (Some(Foreign::Named(format)), T::Rgba8Unorm),
        (None, Precision::U16) => (Some(Foreign::Named(format)), T::Rgba16Unorm),
        (None, Precision::F32) => (Some(Foreign::Named(format)), T::Rgba32Float),
    };
    // A legacy header does not say what colours mean, and they are taken for sRGB as other images are.
    let Some(legacy) = header.dx9() else {
        return Ok((foreign, Unpacker::new(if header.is_srgb() { gpu.add_srgb_suffix() } else { gpu })));
    };
    let is_grey =
        matches!(&legacy.pixel_format, Dx9PixelFormat::Mask(mask) if mask.flags.contains(PixelFormatFlags::LUMINANCE));
    let unpacker = match gpu {
        T::R8Unorm if is_grey => Unpacker::partial(T::Rgba8UnormSrgb, 1).then(*b"rrr1"),
        T::Rg8Unorm if is_grey => Unpacker::partial(T::Rgba8UnormSrgb, 2).then(*b"rrrg"),
        T::R16Unorm if is_grey => Unpacker::new(gpu).then(*b"rrr1"),
        _ => Unpacker::new(gpu.add_srgb_suffix()),
    };
    Ok((foreign, unpacker))
}

/// By DXGI's number.
fn integer_format(number: u32) -> Option<TextureFormat> {
    use TextureFormat as T;
    #[rustfmt::skip]
    let formats = [
        (3, T::Rgba32Uint), (4, T::Rgba32Sint), (12, T::Rgba16Uint), (14, T::Rgba16Sint), (17, T::Rg32Uint), (18, T::Rg32Sint),
        (25, T::Rgb10a2Uint), (30, T::Rgba8Uint), (32, T::Rgba8Sint), (36, T::Rg16Uint), (38, T::Rg16Sint), (42, T::R32Uint),
        (43, T::R32Sint), (50, T::Rg8Uint), (52, T::Rg8Sint), (57, T::R16Uint), (59, T::R16Sint), (62, T::R8Uint), (64, T::R8Sint),
    ];
    formats.into_iter().find(|&(known, _)| known == number).map(|(_, format)| format)
}

fn gpu_format(format: Format) -> Option<TextureFormat> {
    use AstcBlock as B;
    use Format as F;
    use TextureFormat as T;
    #[rustfmt::skip]
    let astc = [
        (F::ASTC_4X4_UNORM, B::B4x4), (F::ASTC_5X4_UNORM, B::B5x4), (F::ASTC_5X5_UNORM, B::B5x5), (F::ASTC_6X5_UNORM, B::B6x5),
        (F::ASTC_6X6_UNORM, B::B6x6), (F::ASTC_8X5_UNORM, B::B8x5), (F::ASTC_8X6_UNORM, B::B8x6), (F::ASTC_8X8_UNORM, B::B8x8),
        (F::ASTC_10X5_UNORM, B::B10x5), (F::ASTC_10X6_UNORM, B::B10x6), (F::ASTC_10X8_UNORM, B::B10x8),
        (F::ASTC_10X10_UNORM, B::B10x10), (F::ASTC_12X10_UNORM, B::B12x10), (F::ASTC_12X12_UNORM, B::B12x12),
    ];
    Some(match format {
        F::R8_UNORM => T::R8Unorm,
        F::R8_SNORM => T::R8Snorm,
        F::R8G8_UNORM => T::Rg8Unorm,
        F::R8G8_SNORM => T::Rg8Snorm,
        F::R8G8B8A8_UNORM => T::Rgba8Unorm,
        F::R8G8B8A8_SNORM => T::Rgba8Snorm,
        F::B8G8R8A8_UNORM => T::Bgra8Unorm,
        F::R16_UNORM => T::R16Unorm,
        F::R16_SNORM => T::R16Snorm,
        F::R16G16_UNORM => T::Rg16Unorm,
        F::R16G16_SNORM => T::Rg16Snorm,
        F::R16G16B16A16_UNORM => T::Rgba16Unorm,
        F::R16G16B16A16_SNORM => T::Rgba16Snorm,
        F::R10G10B10A2_UNORM => T::Rgb10a2Unorm,
        F::R11G11B10_FLOAT => T::Rg11b10Ufloat,
        F::R9G9B9E5_SHAREDEXP => T::Rgb9e5Ufloat,
        F::R16_FLOAT => T::R16Float,
        F::R16G16_FLOAT => T::Rg16Float,
        F::R16G16B16A16_FLOAT => T::Rgba16Float,
        F::R32_FLOAT => T::R32Float,
        F::R32G32_FLOAT => T::Rg32Float,
        F::R32G32B32A32_FLOAT => T::Rgba32Float,
        F::BC1_UNORM => T::Bc1RgbaUnorm,
        F::BC2_UNORM | F::BC2_UNORM_PREMULTIPLIED_ALPHA => T::Bc2RgbaUnorm,
        F::BC3_UNORM | F::BC3_UNORM_PREMULTIPLIED_ALPHA => T::Bc3RgbaUnorm,
        F::BC4_UNORM => T::Bc4RUnorm,
        F::BC4_SNORM => T::Bc4RSnorm,
        F::BC5_UNORM => T::Bc5RgUnorm,
        F::BC5_SNORM => T::Bc5RgSnorm,
        F::BC6H_UF16 => T::Bc6hRgbUfloat,
        F::BC6H_SF16 => T::Bc6hRgbFloat,
        F::BC7_UNORM => T::Bc7RgbaUnorm,
        _ => T::Astc { block: astc.into_iter().find(|&(known, _)| known == format)?.1, channel: AstcChannel::Unorm },
    })
}
