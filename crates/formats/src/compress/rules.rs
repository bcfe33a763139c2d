//! Which formats a texture may be compressed to, and what must stay exact.

use std::collections::HashSet;

use glam::Vec4;
use resident_core::units::MipLevel;
use wgpu::{AstcBlock, AstcChannel, TextureFormat as T, TextureViewDimension};

use super::{Alpha, Damage};
use crate::assets::TextureInfo;
use crate::compat::Format as _;
use crate::purpose::{Content, Family, Purpose};
use crate::texels::Codec;

/// A texture up to this side may be a palette, and compressing it would save next to nothing.
const SMALLEST_SIDE: u32 = 16;
/// One up to this side is not worth a word when it stays as it is.
const SMALL_SIDE: u32 = 64;
/// A palette has no more, even with a few shades of each colour.
const FEW_COLORS: usize = 1024;
/// BC1 takes half the memory of BC7, and is chosen where it is this close to the source, in decibels.
const BC1_PSNR: f32 = 44.0;

/// Formats are named as on a desktop, and stand for their nearest in the other families.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bc1,
    Bc4,
    Bc5,
    Bc6h,
    Bc7,
    Lossless,
}

/// What is known of a texture when its format is chosen.
#[derive(Clone, Copy, Debug)]
pub struct Wish {
    /// If a rule has named one.
    pub kind: Option<Kind>,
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

/// A texture that is not compressed.
pub struct Picture<'a> {
    pub info: TextureInfo,
    /// Finest first.
    pub levels: Vec<&'a [u8]>,
    pub is_opaque: bool,
}

/// A format to try.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub format: T,
    pub alpha: Alpha,
    /// What level 0 must keep, besides showing no damage. `None` if a rule has named the format, which is then not measured.
    pub least_psnr: Option<f32>,
}

impl Candidate {
    pub fn bears(&self, damage: Damage) -> bool {
        self.least_psnr.is_none_or(|least| !damage.is_visible() && (damage.level > 0 || damage.psnr >= least))
    }
}

fn is_deep_grey(codec: Codec, level: &[u8]) -> bool {
    codec.is_unorm() && codec.texel_bytes() > codec.channels && !codec.any(level, |it| it.x != it.y || it.x != it.z)
}

/// Fully transparent texels do not count.
fn has_few_colors(codec: Codec, level: &[u8]) -> bool {
    let mut colors = HashSet::new();
    let mut last: &[u8] = &[];
    level.chunks_exact(codec.texel_bytes()).all(|texel| {
        if std::mem::replace(&mut last, texel) != texel && codec.texel(texel).w > 0.0 {
            colors.insert(texel);
        }
        colors.len() <= FEW_COLORS
    })
}

impl Picture<'_> {
    /// The kind of blocks that keeps what a shader sees, if there is one.
    fn usual_kind(&self, codec: Codec, wish: Wish) -> Kind {
        let size = self.info.size;
        let is_bytes = codec.texel_bytes() == codec.channels;
        let is_negative = || self.levels.iter().any(|level| codec.any(level, |it| !it.cmpge(Vec4::ZERO).all()));
        match codec.channels {
            _ if size.width.max(size.height) <= SMALLEST_SIDE => Kind::Lossless,
            3.. if codec.is_float() && self.is_opaque && !is_negative() => Kind::Bc6h,
            _ if !codec.is_unorm() => Kind::Lossless,
            4 if is_bytes || wish.purpose.is_some() => Kind::Bc7,
            2 if wish.was_compressed => Kind::Bc5,
            1 if wish.was_compressed => Kind::Bc4,
            _ => Kind::Lossless,
        }
    }

    fn fits(&self, format: T) -> bool {
        self.info.with_format(format).can_start_at(MipLevel::FINEST)
    }

    fn format_of(&self, kind: Kind, family: Family) -> Option<T> {
        let astc = |block| T::Astc { block, channel: AstcChannel::Unorm };
        Some(match (kind, family) {
            (Kind::Lossless, _) | (_, Family::None) => return None,
            (Kind::Bc1, Family::Bc) => T::Bc1RgbaUnorm,
            (Kind::Bc4, Family::Bc) => T::Bc4RUnorm,
            (Kind::Bc5, Family::Bc) => T::Bc5RgUnorm,
            (Kind::Bc6h, Family::Bc) => T::Bc6hRgbUfloat,
            (Kind::Bc7, Family::Bc) => T::Bc7RgbaUnorm,
            (Kind::Bc4, _) => T::EacR11Unorm,
            (Kind::Bc5, _) => T::EacRg11Unorm,
            (Kind::Bc6h, _) => T::Rgb9e5Ufloat,
            (Kind::Bc1, Family::Astc) if self.fits(astc(AstcBlock::B8x8)) => astc(AstcBlock::B8x8),
            (_, Family::Astc) => astc(AstcBlock::B4x4),
            (_, Family::Etc2) if self.is_opaque => T::Etc2Rgb8Unorm,
            (_, Family::Etc2) => T::Etc2Rgba8Unorm,
        })
    }
}

/// The formats to try, the smallest first. There are none for what stays as it is.
pub fn candidates(picture: &Picture<'_>, wish: Wish, warnings: &mut Vec<String>) -> Vec<Candidate> {
    let info = &picture.info;
    let is_flat = info.dimension != TextureViewDimension::D3;
    let Some(codec) = Codec::of(info.format).filter(|codec| is_flat && !codec.is_integer()) else { return Vec::new() };
    let kind = match wish.kind {
        None => picture.usual_kind(codec, wish),
        Some(Kind::Bc1) if !picture.is_opaque => {
            warnings.push("it has alpha, so it gets bc7 in place of bc1".into());
            Kind::Bc7
        }
        Some(named) => named,
    };
    let Some(format) = picture.format_of(kind, wish.family) else { return Vec::new() };
    let wgpu::Extent3d { width, height, .. } = info.size;
    let is_large = width.min(height) > SMALL_SIDE;
    let may_stay = wish.kind.is_none() && !wish.was_compressed;
    if let Some(why) = wish.why_exact.filter(|_| may_stay && has_few_colors(codec, picture.levels[0])) {
        if picture.fits(format) || is_large {
            warnings.push(format!("it stays lossless: it has few colours, and {why}"));
        }
        return Vec::new();
    }
    if may_stay && wish.content() == Some(Content::Data) && is_deep_grey(codec, picture.levels[0]) {
        warnings.push("it stays lossless: it is grey with 16 bits, as a height map is".into());
        return Vec::new();
    }
    if !picture.fits(format) {
        if is_large {
            warnings.push(format!(
                "it stays uncompressed: {width}x{height} is no whole number of blocks. Give it resize = true"
            ));
        }
        return Vec::new();
    }

    let is_srgb = info.format.in_srgb() || (wish.is_linear && wish.content() == Some(Content::Color));
    let alpha = Alpha {
        is_opacity: is_srgb && wish.purpose.is_none_or(|it| !it.alpha_is_data),
        cutoff: wish.purpose.and_then(|it| it.alpha_cutoff).map(f32::from_bits),
    };
    let candidate = |format: T, least_psnr| Candidate {
        format: if is_srgb { format.add_srgb_suffix() } else { format },
        alpha,
        least_psnr,
    };
    if wish.kind.is_some() {
        return vec![candidate(format, None)];
    }
    let may_be_bc1 = format == T::Bc7RgbaUnorm && picture.is_opaque && wish.content() != Some(Content::Normal);
    let small = may_be_bc1.then(|| candidate(T::Bc1RgbaUnorm, Some(BC1_PSNR)));
    small.into_iter().chain([candidate(format, Some(0.0))]).collect()
}
