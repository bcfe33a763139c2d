//! A texture's levels in memory, and the format that they are given.

use glam::Vec4;
use resident_core::error::Result;
use resident_core::units::MipLevel;
use resident_formats::assets::{TextureInfo, TextureSettings};
use resident_formats::compat::Format as _;
use resident_formats::cooked::{Content, Family, Purpose};
use resident_formats::mips::Filter;
use resident_formats::names::format_name;
use resident_formats::texels::{self, Codec};
use resident_runtime::internal::TAIL_SIDE;
use resident_runtime::wgpu;
use resident_runtime::wgpu::{AstcBlock, AstcChannel, TextureFormat as T, TextureViewDimension};

use super::damage::{Alpha, Damage, MEASURED_MIPS, has_few_colors};
use super::encode::{Encoder, input_of};
use crate::pool::WorkerPool;
use crate::rules::Format;

/// A texture up to this side may be a palette, and compressing it would save next to nothing.
const SMALLEST_SIDE: u32 = 16;
/// BC1 takes half the memory of BC7, and is chosen where it is this close to the source, in decibels.
const BC1_PSNR: f32 = 44.0;

pub(super) struct Chain {
    pub info: TextureInfo,
    /// Finest first.
    pub levels: Vec<Vec<u8>>,
}

/// What is known of a texture when its format is chosen.
#[derive(Clone, Copy)]
pub(super) struct Wish {
    pub format: Format,
    pub family: Family,
    /// If a model, a step or a rule has said.
    pub purpose: Option<Purpose>,
    /// Its file has no sRGB form, so as colour its values are encoded.
    pub is_linear: bool,
    /// Why it may be pixel art, a palette or a map of keys.
    pub why_exact: Option<&'static str>,
    /// Its file is compressed, for another family.
    pub was_compressed: bool,
}

impl Wish {
    fn content(&self) -> Option<Content> {
        self.purpose.map(|it| it.content)
    }
}

fn is_deep_grey(codec: Codec, level: &[u8]) -> bool {
    codec.is_unorm() && codec.texel_bytes() > codec.channels && !codec.any(level, |it| it.x != it.y || it.x != it.z)
}

impl Chain {
    pub fn is_opaque(&self) -> bool {
        Codec::of(self.info.format).is_some_and(|codec| self.levels.iter().all(|level| codec.is_opaque(level)))
    }

    fn with_format(&self, format: T, levels: Vec<Vec<u8>>) -> Self {
        Self { info: self.info.with_format(format), levels }
    }

    /// The kind of blocks that keeps what a shader sees, if there is one.
    fn usual_format(&self, codec: Codec, wish: Wish, is_opaque: bool) -> Format {
        let size = self.info.size;
        let is_bytes = codec.texel_bytes() == codec.channels;
        let is_negative = || self.levels.iter().any(|level| codec.any(level, |it| !it.cmpge(Vec4::ZERO).all()));
        match codec.channels {
            _ if size.width.max(size.height) <= SMALLEST_SIDE => Format::Lossless,
            3.. if codec.is_float() && is_opaque && !is_negative() => Format::Bc6h,
            _ if !codec.is_unorm() => Format::Lossless,
            4 if is_bytes || wish.purpose.is_some() => Format::Bc7,
            2 if wish.was_compressed => Format::Bc5,
            1 if wish.was_compressed => Format::Bc4,
            _ => Format::Lossless,
        }
    }

    /// `None` if it stays as it is.
    pub fn compressed(&self, wish: Wish, pool: &WorkerPool, warnings: &mut Vec<String>) -> Result<Option<Self>> {
        let is_flat = self.info.dimension != TextureViewDimension::D3;
        let Some(codec) = Codec::of(self.info.format).filter(|codec| is_flat && !codec.is_integer()) else {
            return Ok(None);
        };
        let is_opaque = self.is_opaque();
        let kind = match wish.format {
            Format::Auto => self.usual_format(codec, wish, is_opaque),
            Format::Bc1 if !is_opaque => {
                warnings.push("it has alpha, so it gets bc7 in place of bc1".into());
                Format::Bc7
            }
            named => named,
        };
        let fits = |format| self.info.with_format(format).can_start_at(MipLevel::FINEST);
        let astc = |block| T::Astc { block, channel: AstcChannel::Unorm };
        let format = match (kind, wish.family) {
            (Format::Auto | Format::Lossless | Format::Copy, _) | (_, Family::None) => return Ok(None),
            (Format::Bc1, Family::Bc) => T::Bc1RgbaUnorm,
            (Format::Bc4, Family::Bc) => T::Bc4RUnorm,
            (Format::Bc5, Family::Bc) => T::Bc5RgUnorm,
            (Format::Bc6h, Family::Bc) => T::Bc6hRgbUfloat,
            (Format::Bc7, Family::Bc) => T::Bc7RgbaUnorm,
            (Format::Bc4, _) => T::EacR11Unorm,
            (Format::Bc5, _) => T::EacRg11Unorm,
            (Format::Bc6h, _) => T::Rgb9e5Ufloat,
            (Format::Bc1, Family::Astc) if fits(astc(AstcBlock::B8x8)) => astc(AstcBlock::B8x8),
            (_, Family::Astc) => astc(AstcBlock::B4x4),
            (_, Family::Etc2) if is_opaque => T::Etc2Rgb8Unorm,
            (_, Family::Etc2) => T::Etc2Rgba8Unorm,
        };
        let is_auto = wish.format == Format::Auto;
        let wgpu::Extent3d { width, height, .. } = self.info.size;
        let is_large = width.min(height) > TAIL_SIDE;
        let may_stay = is_auto && !wish.was_compressed;
        if let Some(why) = wish.why_exact.filter(|_| may_stay && has_few_colors(codec, &self.levels[0])) {
            warnings.extend(
                (fits(format) || is_large).then(|| format!("it stays lossless: it has few colours, and {why}")),
            );
            return Ok(None);
        }
        if may_stay && wish.content() == Some(Content::Data) && is_deep_grey(codec, &self.levels[0]) {
            warnings.push("it stays lossless: it is grey with 16 bits, as a height map is".into());
            return Ok(None);
        }
        if !fits(format) {
            warnings.extend(is_large.then(|| {
                format!("it stays uncompressed: {width}x{height} is no whole number of blocks. Give it resize = true")
            }));
            return Ok(None);
        }
        let is_srgb = self.info.format.in_srgb() || (wish.is_linear && wish.content() == Some(Content::Color));
        let encoder = |format: T| Encoder::new(if is_srgb { format.add_srgb_suffix() } else { format }, pool);
        if !is_auto {
            return self.encoded(&encoder(format), codec).map(Some);
        }
        let alpha = Alpha {
            is_opacity: is_srgb && wish.purpose.is_none_or(|it| !it.alpha_is_data),
            cutoff: wish.purpose.and_then(|it| it.settings().alpha_cutoff).map(f32::from_bits),
        };
        // The chain, or the first damage that shows. Level 0 must also keep `least_psnr`.
        let trial = |format, least_psnr| -> Result<_> {
            let encoder = encoder(format);
            let mut levels = Vec::new();
            for level in 0..self.levels.len() {
                let encoded = self.encode_level(&encoder, codec, level)?;
                if level <= MEASURED_MIPS {
                    let damage = Damage::of(self, level, (encoder.format, &encoded), alpha, pool);
                    if damage.is_visible() || (level == 0 && damage.psnr < least_psnr) {
                        return Ok(Err(damage));
                    }
                }
                levels.push(encoded);
            }
            Ok(Ok(self.with_format(encoder.format, levels)))
        };
        let may_be_bc1 = format == T::Bc7RgbaUnorm && is_opaque && wish.content() != Some(Content::Normal);
        if may_be_bc1 && let Ok(small) = trial(T::Bc1RgbaUnorm, BC1_PSNR)? {
            return Ok(Some(small));
        }
        let warn =
            |damage: &Damage| warnings.push(format!("it stays lossless: {} would keep {damage}", format_name(format)));
        Ok(trial(format, 0.0)?.inspect_err(warn).ok())
    }

    fn level_in(&self, level: usize, codec: Codec, format: T) -> std::borrow::Cow<'_, [u8]> {
        let codecs = Codec::of(format).filter(|&to| to != codec).map(|to| [codec, to]);
        codecs
            .map_or((&self.levels[level]).into(), |codecs| texels::convert(codecs, &self.levels[level], |it| it).into())
    }

    fn encode_level(&self, encoder: &Encoder, codec: Codec, level: usize) -> Result<Vec<u8>> {
        if !encoder.format.is_compressed() {
            return Ok(self.level_in(level, codec, encoder.format).into_owned());
        }
        encoder.encode(self.info.level_size(level as u32), &self.level_in(level, codec, input_of(encoder.format)))
    }

    fn encoded(&self, encoder: &Encoder, codec: Codec) -> Result<Self> {
        let encode = |level| self.encode_level(encoder, codec, level);
        Ok(self.with_format(encoder.format, (0..self.levels.len()).map(encode).collect::<Result<_>>()?))
    }

    /// Stretched a little, so that every level down to the tail is whole blocks. `None` if it is that, or cannot be.
    pub fn resized(&self, settings: &TextureSettings) -> Option<Self> {
        let wgpu::Extent3d { width, height, depth_or_array_layers: 1 } = self.info.size else { return None };
        let codec = Codec::of(self.info.format).filter(|it| it.is_unorm())?;
        let filter = Filter::new(self.info.format, settings)?;
        let halvings = width.max(height).div_ceil(TAIL_SIDE).next_power_of_two();
        let unit = (4 * halvings).min(1 << (width.min(height) / 4).max(4).ilog2());
        let [to_width, to_height] = [width, height].map(|side| ((side + unit / 2) / unit).max(1) * unit);
        ([to_width, to_height] != [width, height]).then_some(())?;

        let mut values = vec![Vec4::ZERO; width as usize * height as usize];
        codec.read(&self.levels[0], &mut values);
        let image =
            image::Rgba32FImage::from_vec(width, height, values.into_iter().flat_map(<[f32; 4]>::from).collect())?;
        let image = image::imageops::resize(&image, to_width, to_height, image::imageops::FilterType::CatmullRom);
        let values: Vec<_> = image.pixels().map(|pixel| Vec4::from(pixel.0).saturate()).collect();
        let size = wgpu::Extent3d { width: to_width, height: to_height, depth_or_array_layers: 1 };
        let mut info = self.info;
        info.size = size;
        info.mips = size.max_mips(wgpu::TextureDimension::D2);
        let mut chain = vec![0; values.len() * codec.texel_bytes()];
        codec.write(&values, &mut chain);
        resident_formats::slices::at_once(filter.extend(&info, &mut chain))?;
        Some(Self {
            info,
            levels: info.packed_ranges(0, 0..info.mips).into_iter().map(|it| chain[it].to_vec()).collect(),
        })
    }
}
