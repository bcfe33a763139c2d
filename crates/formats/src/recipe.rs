//! Decides what a texture becomes on a device, with the host's settings, and turns its levels into that.
//!
//! The steps are: decode blocks, build a chain, premultiply and convert. Most textures need none.

use std::borrow::Cow;

use resident_core::error::{Error, Result};
use resident_core::units::{Levels, MipLevel};
use wgpu::{Features, TextureDimension, TextureFormat, TextureSampleType, TextureViewDimension};

use super::blocks;
use super::mips::Filter;
use super::names::{format_name, usage_names};
use super::texels::{self, Codec};
use crate::assets::{Mips, Role, Scalar, TextureInfo, TextureSettings};
use crate::bands;
use crate::compat::Format as _;

pub struct Recipe {
    /// As the GPU gets it.
    pub info: TextureInfo,
    /// The finest stored levels that are left out, being over the device's limit.
    pub skipped: u32,
    /// As it comes.
    pub stored: TextureInfo,
    /// With its blocks decoded and its chain built, where those steps are taken.
    plain: TextureInfo,
    /// After every step, and with the skipped levels.
    pub whole: TextureInfo,
    builder: Option<Filter>,
    conversion: Option<[Codec; 2]>,
    premultiply: bool,
}

/// What is known while the format is chosen.
struct Choice<'a> {
    stored: TextureInfo,
    settings: &'a TextureSettings,
    features: Features,
    limits: &'a wgpu::Limits,
}

impl Recipe {
    pub fn new(
        mut stored: TextureInfo,
        settings: &TextureSettings,
        (features, limits): (Features, &wgpu::Limits),
        warn: &mut dyn FnMut(String),
    ) -> Result<Self> {
        stored.dimension = dimension_for(&stored, settings.role)?;
        stored.format = settings.in_wanted_color_space(stored.format);
        let choice = Choice { stored, settings, features, limits };
        let (from, format) = choice.choose(warn)?;

        let is_integer = Scalar::of_format(format) != Scalar::Float;
        let lacks_chain = choice.lacks_chain() && !is_integer;
        let builder = Filter::new(from, settings).filter(|_| lacks_chain);
        if lacks_chain && builder.is_none() {
            let name = format_name(format);
            warn(format!("it has no mips, and none are built for this {name} texture, so it cannot stream"));
        }
        let mips = if builder.is_some() { stored.size.max_mips(stored.texture_dimension()) } else { stored.mips };
        let plain = TextureInfo { format: from, mips, ..stored };
        let view_format = settings.view_formats.iter().copied().find(|&view| view != format && are_twins(view, format));
        let whole = TextureInfo {
            format,
            usages: stored.usages | settings.usages,
            view_format,
            sampler: settings.sampler.unwrap_or_default(),
            ..plain
        };
        let premultiply = choice.premultiplies(from);
        let conversion = Codec::pair(from, format).filter(|_| from != format || premultiply);
        let (info, skipped) = within_limits(whole, limits, warn)?;
        Ok(Self { info, skipped, stored, plain, whole, builder, conversion, premultiply })
    }

    /// One for the same levels with their blocks decoded, if the settings allow that.
    pub fn decoded(&self, settings: &TextureSettings, (features, limits): (Features, &wgpu::Limits)) -> Option<Self> {
        let features = features - self.info.format.required_features();
        let other = Self::new(self.stored, settings, (features, limits), &mut drop).ok()?;
        ((other.info.size, other.info.mips) == (self.info.size, self.info.mips)).then_some(other)
    }

    /// Whether it would build the same mips with `settings`.
    pub fn filters_alike(&self, settings: &TextureSettings) -> bool {
        self.builder.is_none() || self.builder == Filter::new(self.plain.format, settings)
    }

    fn decodes_blocks(&self) -> bool {
        self.stored.format.is_compressed() && !self.plain.format.is_compressed()
    }

    /// Whether every level is made from level 0.
    pub fn builds_chain(&self) -> bool {
        self.builder.is_some()
    }

    /// Whether the GPU gets the levels as they come.
    pub fn changes_nothing(&self) -> bool {
        !self.decodes_blocks() && !self.builds_chain() && self.conversion.is_none()
    }

    /// The levels that [`make`](Self::make) gives for the stored `levels`.
    pub fn made_from(&self, levels: Levels) -> Levels {
        if self.builds_chain() { 0..self.whole.mips } else { levels }
    }

    /// What [`make`](Self::make) needs besides its result.
    pub fn scratch_bytes(&self, levels: Levels) -> u64 {
        let blocks = if self.decodes_blocks() { self.stored.geometry(levels.start).bytes() } else { 0 };
        let made = self.made_from(levels);
        let next = if made.len() > 1 { self.plain.geometry(made.start + 1).bytes() } else { 0 };
        let unconverted = self.conversion.map_or(0, |_| self.plain.packed_bytes(made.clone()));
        let made_in_bands = [
            if self.decodes_blocks() { self.plain.geometry(made.start).bytes() } else { 0 },
            if self.builds_chain() { next } else { 0 },
            self.conversion.map_or(0, |_| self.whole.packed_bytes(made)),
        ];
        let for_filter = self.builder.as_ref().map_or(0, Filter::scratch_bytes);
        blocks + next + unconverted + made_in_bands.map(bands::scratch_bytes).into_iter().fold(for_filter, u64::max)
    }

    /// Takes each of `levels` from `stored`, and returns what is made from them, packed.
    pub async fn make<'a, F: Future<Output = Result<Cow<'a, [u8]>>>>(
        &self,
        levels: Levels,
        stored: impl Fn(u32) -> F,
    ) -> Result<Vec<u8>> {
        let total = self.plain.packed_bytes(self.made_from(levels.clone())) as usize;
        let mut chain = Vec::new();
        for level in levels {
            let mut bytes = stored(level).await?;
            let found = bytes.len() as u64;
            let expected = self.stored.geometry(level).bytes();
            if found != expected {
                return Err(Error::invalid(format!(
                    "level {level} has {found} bytes, where its size needs {expected}"
                )));
            }
            if self.decodes_blocks() {
                let size = self.stored.level_size(level);
                bytes = blocks::decode_in_bands(self.stored.format, size, bytes.into_owned()).await.into();
            }
            if chain.is_empty() {
                chain = bytes.into_owned();
                chain.reserve_exact(total - chain.len());
            } else {
                chain.extend_from_slice(&bytes);
            }
        }
        if let Some(builder) = self.builder {
            builder.extend(&self.plain, &mut chain).await;
        }
        Ok(match self.conversion {
            Some(codecs) => texels::convert_in_bands(codecs, chain, self.premultiply).await,
            None => chain,
        })
    }
}

/// All that [`make`](Recipe::make) depends on.
impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { stored, whole, builder, conversion, premultiply, .. } = self;
        write!(
            f,
            "{:?}",
            (stored.format, stored.dimension, stored.size, whole.format, builder, conversion, premultiply)
        )
    }
}

impl TextureSettings {
    /// Whether a texture like this would reach a device with `features` in its own format. A loader that can give
    /// several formats chooses with this.
    pub fn keeps(
        &self,
        format: TextureFormat,
        size: wgpu::Extent3d,
        dimension: TextureViewDimension,
        levels: u32,
        features: Features,
    ) -> bool {
        let recipe = Recipe::new(
            TextureInfo::new(format, dimension, size, levels),
            self,
            (features, &wgpu::Limits::unlimited()),
            &mut drop,
        );
        recipe.is_ok_and(|recipe| are_twins(recipe.info.format, format))
    }
}

fn are_twins(a: TextureFormat, b: TextureFormat) -> bool {
    a.remove_srgb_suffix() == b.remove_srgb_suffix()
}

fn dimension_for(stored: &TextureInfo, role: Role) -> Result<TextureViewDimension> {
    use TextureViewDimension::{D2, D2Array};
    match (stored.dimension, role.dimension()) {
        (found, wanted) if found == wanted || role == Role::Any => Ok(found),
        (D2, D2Array) => Ok(D2Array),
        (D2Array, D2) if stored.size.depth_or_array_layers == 1 => Ok(D2),
        (found, wanted) => {
            Err(Error::invalid(format!("it is a {found:?} texture, and a {wanted:?} one is needed here")))
        }
    }
}

impl Choice<'_> {
    fn is_volume(&self) -> bool {
        self.stored.texture_dimension() == TextureDimension::D3
    }

    fn lacks_chain(&self) -> bool {
        let could_have_one = self.stored.size.max_mips(self.stored.texture_dimension()) > 1;
        self.stored.mips == 1 && could_have_one && self.settings.mips != Mips::Stored
    }

    /// BC1's transparent texels are black already.
    fn premultiplies(&self, format: TextureFormat) -> bool {
        self.settings.premultiply
            && format.components() == 4
            && !are_twins(self.stored.format, TextureFormat::Bc1RgbaUnorm)
    }

    /// The format that the texels are taken in, and the one that the GPU gets.
    fn choose(&self, warn: &mut dyn FnMut(String)) -> Result<(TextureFormat, TextureFormat)> {
        let own = self.stored.format;
        let plain = blocks::decoded_format(own).unwrap_or(own);
        let keeps_values = self.settings.wanted_color_space().is_none();
        let as_stored = |format: TextureFormat| if keeps_values { format.remove_srgb_suffix() } else { format };
        let mut candidates = match &self.settings.accepted {
            Some(accepted) => {
                let nearest =
                    [own, as_stored(own), plain, as_stored(plain)].into_iter().filter(|it| accepted.contains(it));
                nearest.chain(accepted.iter().copied()).collect()
            }
            None => [own, plain].into_iter().chain(self.for_sample_type(plain)).collect::<Vec<_>>(),
        };
        candidates.dedup();
        let mut objections = Vec::new();
        let own_name = format_name(own);
        for format in candidates {
            let from = match Codec::of(format) {
                _ if format == own || format == as_stored(own) => format,
                Some(codec) if !codec.is_float() && !format.in_srgb() => as_stored(plain),
                _ => plain,
            };
            let Some(objection) = self.objection(from, format) else {
                let name = format_name(format);
                let is_less_exact = self.settings.accepted.is_none()
                    && Scalar::of_format(format) == Scalar::Float
                    && format.block_copy_size(None) <= own.block_copy_size(None);
                if own.is_compressed() && !format.is_compressed() {
                    let reason = objections.first().map_or("the settings do not accept it", String::as_str);
                    warn(format!("{own_name} is decoded to {name}, which takes more memory: {reason}"));
                } else if let Some(reason) = objections.first().filter(|_| is_less_exact) {
                    warn(format!("{own_name} becomes {name}, which is less exact: {reason}"));
                }
                return Ok((from, format));
            };
            if !objections.contains(&objection) {
                objections.push(objection);
            }
        }
        let reasons =
            if objections.is_empty() { "the list of accepted formats is empty".into() } else { objections.join("; ") };
        Err(Error::unsupported(format!("it is {own_name}, and no format suits the settings and the device: {reasons}")))
    }

    /// The format with the channels of `plain` that the device has, of the sample type which the settings ask for.
    fn for_sample_type(&self, plain: TextureFormat) -> Option<TextureFormat> {
        use TextureFormat as T;
        let codec = Codec::of(plain)?;
        let halves = [T::R16Float, T::Rg16Float, T::Rgba16Float];
        let formats = match self.settings.sample_type {
            Some(TextureSampleType::Uint) if codec.texel_bytes() == codec.channels => {
                [T::R8Uint, T::Rg8Uint, T::Rgba8Uint]
            }
            Some(TextureSampleType::Uint) => [T::R16Uint, T::Rg16Uint, T::Rgba16Uint],
            Some(TextureSampleType::Float { filterable: true }) if codec.is_float() => halves,
            _ if self.features.contains(plain.required_features()) => return None,
            // These hold every 16-bit value, and halves do not.
            _ if self.features.contains(Features::FLOAT32_FILTERABLE) => [T::R32Float, T::Rg32Float, T::Rgba32Float],
            _ => halves,
        };
        Some(formats[codec.channels / 2])
    }

    /// Why texels in `from` cannot go to the GPU as `format`, if they cannot.
    fn objection(&self, from: TextureFormat, format: TextureFormat) -> Option<String> {
        let Self { stored, settings, features, limits } = *self;
        let name = format_name(format);
        let sliced = match () {
            () if !self.is_volume() || !format.is_compressed() => Features::empty(),
            () if format.is_bcn() => Features::TEXTURE_COMPRESSION_BC_SLICED_3D,
            () if format.is_astc() => Features::TEXTURE_COMPRESSION_ASTC_SLICED_3D,
            () => return Some(format!("{name} cannot be 3D")),
        };
        let sample_type = format.sample_type(None, Some(features));
        let type_suits = match (settings.sample_type, sample_type) {
            (Some(TextureSampleType::Float { filterable: false }), Some(TextureSampleType::Float { .. })) => true,
            (Some(wanted), found) => found == Some(wanted),
            (None, found) => settings.scalar().is_none_or(|scalar| scalar == Scalar::of(found)),
        };
        // With this feature the adapter may allow more than every device must, and only wgpu can tell.
        let lacking_usages = match features.contains(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES) {
            true if !format.is_compressed() => wgpu::TextureUsages::empty(),
            _ => settings.usages - format.guaranteed_format_features(features).allowed_usages,
        };
        let views = &settings.view_formats;
        let can_build = blocks::decoded_format(format).is_some();
        let skipped = |format| Some(within_limits(TextureInfo { format, ..stored }, limits, &mut drop).ok()?.1);
        Some(match () {
            () if from != format && Codec::pair(from, format).is_none() => {
                format!("it cannot be converted to {name}")
            }
            () if !features.contains(format.required_features() | sliced) => format!("the device lacks {name}"),
            () if !type_suits
                && sample_type == Some(TextureSampleType::Float { filterable: false })
                && settings.scalar() == Some(Scalar::Float) =>
            {
                format!("the device cannot filter {name}")
            }
            () if !type_suits => format!("{name} is not of the sample type that is asked for"),
            () if !lacking_usages.is_empty() => format!("{name} does not allow {}", usage_names(lacking_usages)),
            () if !views.is_empty() && !views.iter().any(|&view| are_twins(view, format)) => {
                let views: Vec<_> = views.iter().copied().map(format_name).collect();
                format!("{name} cannot be viewed as {}", views.join(" or "))
            }
            () if self.premultiplies(from) && Codec::pair(from, format).is_none_or(|[_, to]| to.is_integer()) => {
                format!("{name} cannot be premultiplied")
            }
            () if !(TextureInfo { format, ..stored }).can_start_at(MipLevel::FINEST) => {
                "its size is no whole number of blocks".into()
            }
            () if can_build && skipped(format).is_none_or(|it| Some(it) > skipped(TextureFormat::Rgba8Unorm)) => {
                "the finest level that is small enough for the device is no whole number of blocks".into()
            }
            () if can_build && self.lacks_chain() && settings.mips == Mips::Always => {
                "it has no mips, and they are built from the decoded texels".into()
            }
            () => return None,
        })
    }
}

/// Leaves out the levels that are too large for the device, and says how many those are.
fn within_limits(
    whole: TextureInfo,
    limits: &wgpu::Limits,
    warn: &mut dyn FnMut(String),
) -> Result<(TextureInfo, u32)> {
    let is_volume = whole.texture_dimension() == TextureDimension::D3;
    let longest = if is_volume { limits.max_texture_dimension_3d } else { limits.max_texture_dimension_2d };
    let width = whole.size.width;
    let height = whole.size.height;
    let third = whole.size.depth_or_array_layers;
    if !is_volume && third > limits.max_texture_array_layers {
        let limit = limits.max_texture_array_layers;
        return Err(Error::unsupported(format!("it has {third} layers, and the device allows {limit}")));
    }
    let fits = |&level: &u32| {
        let size = whole.level_size(level);
        let side = size.width.max(size.height).max(if is_volume { size.depth_or_array_layers } else { 1 });
        side <= longest && whole.can_start_at(MipLevel::new(level))
    };
    let too_large = format!("it is {width}x{height}, and the device allows {longest} a side");
    let skipped = (0..whole.mips).find(fits).ok_or_else(|| Error::unsupported(too_large.clone()))?;
    if skipped > 0 {
        warn(format!("{too_large}, so it starts at level {skipped}"));
    }
    Ok((whole.from_level(skipped), skipped))
}
