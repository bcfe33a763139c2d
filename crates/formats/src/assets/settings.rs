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

/// How a mesh is loaded. It converts from a [`Residence`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MeshSettings {
    #[doc(hidden)]
    pub residence: Residence,
    #[doc(hidden)]
    pub keeps_only_proxy: bool,
}

impl MeshSettings {
    /// For geometry that the host keeps in its own buffers. Nothing goes to the GPU, and only what demand needs stays on the host: about
    /// 13 bytes for each triangle. It can be placed as any mesh can.
    pub fn only_proxy() -> Self {
        Self { residence: Residence::Host, keeps_only_proxy: true }
    }

    /// Where it is kept.
    pub fn wanted_residence(&self) -> Residence {
        self.residence
    }
}

impl From<Residence> for MeshSettings {
    fn from(residence: Residence) -> Self {
        Self { residence, keeps_only_proxy: false }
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

/// How a model's parts are loaded. Two loads of a model share the parts for which their settings agree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct ModelSettings {
    meshes: MeshSettings,
    /// Newest first.
    textures: Vec<TextureSettings>,
    /// `None` for all.
    roles: Option<Vec<Role>>,
    without_extension_textures: bool,
    #[doc(hidden)]
    pub always_uses_mips: bool,
    #[doc(hidden)]
    pub keeps_deformed_meshes: bool,
    variant: Option<String>,
}

impl ModelSettings {
    /// The settings of its meshes.
    pub fn meshes(mut self, settings: impl Into<MeshSettings>) -> Self {
        self.meshes = settings.into();
        self
    }

    /// The settings of its textures that have the role in `settings`; with [`Role::Any`], of all the others.
    pub fn textures(mut self, settings: impl Into<TextureSettings>) -> Self {
        self.textures.insert(0, settings.into());
        self
    }

    /// Loads no textures: the handles in its materials are null.
    pub fn without_textures(self) -> Self {
        self.only_roles([])
    }

    /// Loads only the textures with these roles, and leaves the other handles null. Name those that your shaders sample:
    /// any other would take its share of the budget, and count in the coverage.
    pub fn only_roles(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.roles = Some(roles.into_iter().collect());
        self
    }

    /// Loads only the five textures of a [`Material`](struct.Material.html) itself, for a renderer that shades with no others.
    pub fn without_extension_textures(mut self) -> Self {
        self.without_extension_textures = true;
        self
    }

    /// Keeps a copy on the host of each mesh that a skin or an animation deforms, for a renderer that poses those itself.
    pub fn keep_deformed_meshes(mut self) -> Self {
        self.keeps_deformed_meshes = true;
        self
    }

    /// Gives mips to the samplers that ask for none, and leaves the rest of them as the file has it. Far surfaces then take
    /// less memory and do not shimmer, but atlases and palettes bleed.
    pub fn always_use_mips(mut self) -> Self {
        self.always_uses_mips = true;
        self
    }

    /// Draws the model with the materials of one of its [variants](struct.Model.html#method.variants). The same file with several
    /// variants shares its meshes and textures.
    pub fn variant(mut self, name: impl Into<String>) -> Self {
        self.variant = Some(name.into());
        self
    }

    /// For loaders: the variant that is asked for.
    pub fn wanted_variant(&self) -> Option<&str> {
        self.variant.as_deref()
    }

    /// For loaders: the settings of its meshes.
    pub fn for_meshes(&self) -> &MeshSettings {
        &self.meshes
    }

    /// For loaders: the settings of a texture, unless it is not to be loaded.
    pub fn for_texture(&self, role: Role, of_extension: bool) -> Option<TextureSettings> {
        let given = [role, Role::Any].into_iter().find_map(|role| self.textures.iter().find(|it| it.role == role));
        let settings = TextureSettings { role, ..given.cloned().unwrap_or_default() };
        let mips = if settings.mips == Mips::Auto { Mips::Always } else { settings.mips };
        let has_role = self.roles.as_ref().is_none_or(|roles| roles.contains(&role));
        (has_role && !(of_extension && self.without_extension_textures)).then(|| settings.mips(mips).ignore_exif())
    }
}
