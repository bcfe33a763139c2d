use wgpu::{Extent3d, TextureDimension, TextureFormat, TextureViewDimension};

use crate::identity::Handle;
use crate::units::{Bytes, Levels, MipLevel};

/// The asset type of textures. [`Frame::texture`](crate::Frame::texture) looks one up.
#[derive(Debug)]
pub enum Texture {}

/// What a texture is used for. That decides its colour space, how its mips are built, and its fallback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Whatever the file holds: sRGB unless it says otherwise, in any shape. The fallback is that of `BaseColor`.
    #[default]
    Any,
    /// sRGB colour with alpha, in 2D.
    BaseColor,
    /// Linear tangent-space normals, in 2D.
    Normal,
    /// Linear data, in 2D.
    MetallicRoughness,
    /// Linear data, in 2D.
    Occlusion,
    /// sRGB colour, in 2D.
    Emissive,
    /// A cube map.
    Cube,
    /// An array of 2D layers. A plain image is an array of one.
    Array,
    /// A 3D texture.
    Volume,
}

impl Role {
    pub(crate) const ALL: [Self; 9] = [
        Self::Any,
        Self::BaseColor,
        Self::Normal,
        Self::MetallicRoughness,
        Self::Occlusion,
        Self::Emissive,
        Self::Cube,
        Self::Array,
        Self::Volume,
    ];

    /// The shape of the role's fallback, and of its textures unless it is `Any`.
    pub(crate) fn dimension(self) -> TextureViewDimension {
        match self {
            Self::Cube => TextureViewDimension::Cube,
            Self::Array => TextureViewDimension::D2Array,
            Self::Volume => TextureViewDimension::D3,
            _ => TextureViewDimension::D2,
        }
    }
}

impl Handle<Texture> {
    /// The same handle with the fallbacks of `role`. `Handle::null().with_role(Role::Normal)` is a flat normal map.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.fallback = role as u8;
        self
    }
}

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

/// How a texture is loaded. The same file with settings that give other texels is another asset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TextureSettings {
    pub(crate) role: Role,
    color_space: Option<ColorSpace>,
    pub(crate) mips: Mips,
}

impl TextureSettings {
    /// The usual settings for `role`.
    pub fn new(role: Role) -> Self {
        Self { role, ..Self::default() }
    }

    /// Overrides the colour space that the role or the file implies.
    #[must_use]
    pub fn color_space(mut self, color_space: ColorSpace) -> Self {
        self.color_space = Some(color_space);
        self
    }

    /// Sets what to do when the file has no mips.
    #[must_use]
    pub fn mips(mut self, mips: Mips) -> Self {
        self.mips = mips;
        self
    }

    /// The colour space that is asked for, or `None` for the file's own.
    pub(crate) fn wanted_color_space(&self) -> Option<ColorSpace> {
        self.color_space.or(match self.role {
            Role::BaseColor | Role::Emissive => Some(ColorSpace::Srgb),
            Role::Normal | Role::MetallicRoughness | Role::Occlusion => Some(ColorSpace::Linear),
            _ => None,
        })
    }

    /// The same for all settings that give the same texels.
    pub(crate) fn canonical(mut self) -> Self {
        self.color_space = self.wanted_color_space();
        self.role = match self.role {
            Role::Emissive => Role::BaseColor,
            Role::Occlusion => Role::MetallicRoughness,
            role => role,
        };
        self
    }
}

impl From<Role> for TextureSettings {
    fn from(role: Role) -> Self {
        Self::new(role)
    }
}

/// A texture with every level, however many of them are resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureInfo {
    /// The format on the GPU.
    pub format: TextureFormat,
    /// The dimension of its view.
    pub dimension: TextureViewDimension,
    /// The size of level 0. Each face of a cube counts as a layer.
    pub size: Extent3d,
    /// The number of levels on the GPU.
    pub mips: u32,
    /// The size of the finest level in the file, which may be above the device's limit.
    pub stored_size: Extent3d,
    /// The number of levels in the file.
    pub stored_mips: u32,
    /// What it is charged with every level resident.
    pub device_bytes: Bytes,
}

/// How one level lies in memory, without padding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    /// In texels, rounded up to whole blocks.
    pub size: Extent3d,
    pub row_bytes: u32,
    /// Rows of blocks in each layer.
    pub rows: u32,
}

impl Geometry {
    pub fn bytes(&self) -> u64 {
        u64::from(self.row_bytes) * u64::from(self.rows) * u64::from(self.size.depth_or_array_layers)
    }
}

impl TextureInfo {
    pub(crate) fn new(format: TextureFormat, dimension: TextureViewDimension, size: Extent3d, mips: u32) -> Self {
        Self { format, dimension, size, mips, stored_size: size, stored_mips: mips, device_bytes: Bytes::ZERO }
    }

    pub(crate) fn texture_dimension(&self) -> TextureDimension {
        self.dimension.compatible_texture_dimension()
    }

    pub(crate) fn level_size(&self, level: u32) -> Extent3d {
        self.size.mip_level_size(level, self.texture_dimension())
    }

    pub(crate) fn geometry(&self, level: u32) -> Geometry {
        let size = self.level_size(level).physical_size(self.format);
        let (block_width, block_height) = self.format.block_dimensions();
        let block_bytes = self.format.block_copy_size(None).unwrap_or(0);
        Geometry { size, row_bytes: size.width / block_width * block_bytes, rows: size.height / block_height }
    }

    /// The bytes of `levels`, packed without padding.
    pub(crate) fn packed_bytes(&self, levels: Levels) -> u64 {
        levels.map(|level| self.geometry(level).bytes()).sum()
    }

    /// Whether a GPU texture can have `level` as its first, which must be a whole number of blocks.
    pub(crate) fn can_start_at(&self, level: MipLevel) -> bool {
        let size = self.level_size(level.get());
        size == size.physical_size(self.format)
    }
}
