//! What can be set for a load.

use wgpu::{TextureFormat, TextureSampleType, TextureUsages};

use super::{Expectation, Role, Sampler, Scalar};

/// How the stored values of an 8-bit colour texture relate to light.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorSpace {
    /// Shaders see the values decoded from sRGB.
    Srgb,
    /// Shaders see the values as they are.
    Linear,
}

/// What to do about a file that stores no mip chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mips {
    /// Build one, unless the file is block-compressed.
    #[default]
    Auto,
    /// Build one, even if blocks must be decoded for it. Models ask for this.
    Always,
    /// Leave the texture with one level.
    Stored,
}

/// What a texture's alpha channel means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AlphaUse {
    /// In the mips that are built for a colour texture, transparent texels lend no colour to their neighbours.
    #[default]
    Opacity,
    /// It holds something else, such as smoothness. Every texel counts alike.
    Data,
    /// No shader reads it. Every texel counts alike, and a format without alpha need not read as 1 there.
    Unused,
}

/// Where a texture or mesh is kept. A copy on the host is charged to [`Domain::Decoded`](enum.Domain.html#variant.Decoded).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Residence {
    /// On the GPU.
    #[default]
    Device,
    /// On the host, for [`Frame::texels`](struct.Frame.html#method.texels) and [`Frame::mesh_data`](struct.Frame.html#method.mesh_data).
    /// It takes no GPU memory, and is drawn as the fallback for an absent asset.
    Host,
    /// On the GPU and on the host.
    Both,
}

/// How a texture is loaded. The same file with other settings is another asset. Two that differ only in their samplers,
/// or in uses of alpha that change no texel, share one texture on the GPU.
///
/// What the device or the file cannot meet makes the asset fail, with the reason.
///
/// ```
/// # mod resident { pub use {resident_formats::assets::*, wgpu}; }
/// # use resident::*;
/// // For `Resources::load_with` or `stream_with`.
/// let ground = TextureSettings::new(Role::BaseColor).sampler(Sampler::default().anisotropy(8));
/// let icon = TextureSettings::new(Role::BaseColor).premultiply_alpha().mips(Mips::Stored);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct TextureSettings {
    #[doc(hidden)]
    pub role: Role,
    color_space: Option<ColorSpace>,
    #[doc(hidden)]
    pub mips: Mips,
    /// The bits of an `f32` above 0 and at most 1.
    #[doc(hidden)]
    pub alpha_cutoff: Option<u32>,
    #[doc(hidden)]
    pub alpha: Option<AlphaUse>,
    #[doc(hidden)]
    pub ignores_exif: bool,
    #[doc(hidden)]
    pub sampler: Option<Sampler>,
    #[doc(hidden)]
    pub usages: TextureUsages,
    #[doc(hidden)]
    pub view_formats: Vec<TextureFormat>,
    #[doc(hidden)]
    pub premultiply: bool,
    #[doc(hidden)]
    pub accepted: Option<Vec<TextureFormat>>,
    #[doc(hidden)]
    pub sample_type: Option<TextureSampleType>,
    #[doc(hidden)]
    pub residence: Residence,
    /// `None` to do so while it is only streamed.
    #[doc(hidden)]
    pub compresses: Option<bool>,
    tiled_above: Option<u32>,
}

impl TextureSettings {
    /// The usual settings for `role`.
    pub fn new(role: Role) -> Self {
        Self {
            role,
            color_space: None,
            mips: Mips::default(),
            alpha_cutoff: None,
            alpha: None,
            ignores_exif: false,
            sampler: None,
            usages: TextureUsages::empty(),
            view_formats: Vec::new(),
            premultiply: false,
            accepted: None,
            sample_type: None,
            residence: Residence::default(),
            compresses: None,
            tiled_above: None,
        }
    }

    /// Overrides the colour space that the role or the file implies.
    pub fn color_space(mut self, color_space: ColorSpace) -> Self {
        self.color_space = Some(color_space);
        self
    }

    /// Sets what to do when the file has no mips.
    pub fn mips(mut self, mips: Mips) -> Self {
        self.mips = mips;
        self
    }

    /// Says that fragments with less alpha than this are discarded. Mips that are built then let the same share of
    /// filtered samples pass as level 0 does, so that foliage does not thin out. Models set this for their masked materials.
    pub fn alpha_cutoff(mut self, cutoff: f32) -> Self {
        self.alpha_cutoff = (cutoff > 0.0 && cutoff <= 1.0).then_some(cutoff.to_bits());
        self
    }

    /// Says what alpha means, where no cutoff does. By default it is opacity, or what a model's material says.
    pub fn alpha(mut self, alpha: AlphaUse) -> Self {
        self.alpha = Some(alpha);
        self
    }

    /// Leaves an image as it is stored, whatever its EXIF orientation says. Models set this.
    pub fn ignore_exif(mut self) -> Self {
        self.ignores_exif = true;
        self
    }

    /// The sampler that [`Binding::sampler_of`](struct.Binding.html#method.sampler_of) and its [`TextureInfo`](struct.TextureInfo.html) give.
    /// For a model's textures it replaces the file's.
    pub fn sampler(mut self, sampler: Sampler) -> Self {
        self.sampler = Some(sampler);
        self
    }

    /// Usages besides sampling and copying. What the host writes into a streamed texture is lost with its level.
    pub fn usages(mut self, usages: TextureUsages) -> Self {
        self.usages = usages;
        self
    }

    /// Formats that the host will make views in. One of them must be the texture's own, with or without sRGB.
    pub fn view_formats(mut self, formats: impl IntoIterator<Item = TextureFormat>) -> Self {
        self.view_formats = formats.into_iter().collect();
        self
    }

    /// Multiplies the colour that a shader reads by alpha. Compressed blocks are decoded for that, unless
    /// their file is premultiplied already.
    pub fn premultiply_alpha(mut self) -> Self {
        self.premultiply = true;
        self
    }

    /// The formats that the host's shaders take. A texture in another is converted to the first of them that it can
    /// be; nothing is compressed on the way.
    ///
    /// A shader reads the same values as it would have, less the channels that the format lacks. Where neither the
    /// role nor the settings give a colour space, 8-bit and 16-bit formats get the stored values, as integers do.
    pub fn accept(mut self, formats: impl IntoIterator<Item = TextureFormat>) -> Self {
        self.accepted = Some(formats.into_iter().collect());
        self
    }

    /// What the binding takes. The texture and its fallbacks will be of this type. By default it is that of the first
    /// accepted format, or of the data for a texture that is made, and otherwise float.
    pub fn sample_type(mut self, sample_type: TextureSampleType) -> Self {
        self.sample_type = Some(sample_type);
        self
    }

    /// Sets where it is kept. A copy on the host has every level.
    pub fn residence(mut self, residence: Residence) -> Self {
        self.residence = residence;
        self
    }

    /// Whether an image such as a PNG is block-compressed for the GPU. By default it is if it has a material's [`Role`] and is only
    /// streamed, and an asset that is loaded whole is exact.
    ///
    /// It stays exact in any case where blocks would visibly damage it, or another setting needs its texels.
    pub fn compress(mut self, compress: bool) -> Self {
        self.compresses = Some(compress);
        self
    }

    /// Says that the shaders sample it with [`resident_sample`](struct.Tiles.html). If it is over 4,096 a side, only the tiles that
    /// are seen of its fine levels are then in memory, and it is streamed even if it is loaded.
    ///
    /// It is not tiled unless it is 2D, is only on the GPU, has no other usages, and has a sampler with mips.
    pub fn tiled(self) -> Self {
        self.tiled_above(4096)
    }

    /// As [`tiled`](Self::tiled), for a texture of over `side`. None of up to 512 is tiled.
    pub fn tiled_above(mut self, side: u32) -> Self {
        self.tiled_above = Some(side.max(resident_core::tiling::BASE_SIDE));
        self
    }

    #[doc(hidden)]
    pub fn may_tile(&self) -> bool {
        self.tiled_above.is_some()
    }

    /// Whether a 2D texture of this size is tiled.
    #[doc(hidden)]
    pub fn tiles(&self, [width, height]: [u32; 2]) -> bool {
        let filters = self.scalar().is_none_or(|scalar| scalar == Scalar::Float);
        self.tiled_above.is_some_and(|side| width.max(height) > side)
            && filters
            && self.role.dimension() == wgpu::TextureViewDimension::D2
            && self.residence == Residence::Device
            && self.usages.is_empty()
            && self.sampler.is_none_or(|sampler| sampler.uses_mips())
    }

    /// A format, in the colour space that is asked for.
    #[doc(hidden)]
    pub fn in_wanted_color_space(&self, format: TextureFormat) -> TextureFormat {
        match self.wanted_color_space() {
            Some(ColorSpace::Srgb) => format.add_srgb_suffix(),
            Some(ColorSpace::Linear) => format.remove_srgb_suffix(),
            None => format,
        }
    }

    /// Whether its sampler shows each texel as a square.
    #[doc(hidden)]
    pub fn is_nearest(&self) -> bool {
        self.sampler.is_some_and(|sampler| sampler.is_nearest())
    }

    /// Whether nothing but a shader's samples depends on its format.
    #[doc(hidden)]
    pub fn allows_blocks(&self) -> bool {
        let filters = matches!(self.sample_type, None | Some(TextureSampleType::Float { .. }));
        let names_formats = self.accepted.is_some() || !self.view_formats.is_empty();
        filters && !names_formats && self.usages.is_empty() && self.residence == Residence::Device
    }

    /// The colour space that is asked for, or `None` for the file's own.
    pub fn wanted_color_space(&self) -> Option<ColorSpace> {
        self.color_space.or(match self.role {
            Role::BaseColor | Role::Emissive => Some(ColorSpace::Srgb),
            Role::Normal | Role::MetallicRoughness | Role::Occlusion => Some(ColorSpace::Linear),
            _ => None,
        })
    }

    /// Whether formats or a sample type were named. If not, a loader gives what a filtering sampler takes.
    pub fn names_formats(&self) -> bool {
        self.accepted.is_some() || self.sample_type.is_some()
    }

    #[doc(hidden)]
    pub fn alpha_use(&self) -> AlphaUse {
        self.alpha.filter(|_| self.alpha_cutoff.is_none() && !self.premultiply).unwrap_or_default()
    }

    /// Whether an image of over 8 bits is wanted in sRGB, which has only 8. `is_srgb` is what its file suggests.
    #[doc(hidden)]
    pub fn narrows_to_srgb(&self, is_srgb: bool) -> bool {
        self.wanted_color_space().map_or(is_srgb && !self.names_formats(), |it| it == ColorSpace::Srgb)
    }

    /// The type that the settings ask for, if they do.
    #[doc(hidden)]
    pub fn scalar(&self) -> Option<Scalar> {
        let listed = || Some(Scalar::of_format(*self.accepted.as_ref()?.first()?));
        self.sample_type.map(|sample_type| Scalar::of(Some(sample_type))).or_else(listed)
    }

    #[doc(hidden)]
    pub fn expectation(&self) -> Expectation {
        Expectation { role: self.role, scalar: self.scalar().unwrap_or(Scalar::Float) }
    }

    /// One form for all settings that give the same texture.
    #[doc(hidden)]
    pub fn canonical(mut self) -> Self {
        self.color_space = self.wanted_color_space();
        self.alpha = Some(self.alpha_use());
        self.sampler.get_or_insert_default();
        self.role = match self.role {
            Role::Emissive => Role::BaseColor,
            Role::Occlusion => Role::MetallicRoughness,
            role => role,
        };
        self
    }
}

impl Default for TextureSettings {
    fn default() -> Self {
        Self::new(Role::Any)
    }
}

impl From<Role> for TextureSettings {
    fn from(role: Role) -> Self {
        Self::new(role)
    }
}

impl From<Residence> for TextureSettings {
    fn from(residence: Residence) -> Self {
        Self::default().residence(residence)
    }
}

/// How a sound is loaded. There is nothing to set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AudioSettings {}

/// How a shader is loaded. There is nothing to set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ShaderSettings {}
