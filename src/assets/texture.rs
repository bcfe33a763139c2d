use std::ops::Range;

use wgpu::{Extent3d, TextureDimension, TextureFormat, TextureSampleType, TextureUsages, TextureViewDimension};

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

/// The type of the values that a shader reads from a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Float,
    Uint,
    Sint,
}

impl Scalar {
    pub const ALL: [Self; 3] = [Self::Float, Self::Uint, Self::Sint];

    pub fn of(sample_type: Option<TextureSampleType>) -> Self {
        match sample_type {
            Some(TextureSampleType::Uint) => Self::Uint,
            Some(TextureSampleType::Sint) => Self::Sint,
            _ => Self::Float,
        }
    }

    pub fn of_format(format: TextureFormat) -> Self {
        Self::of(format.sample_type(None, None))
    }
}

/// What a use of a texture expects of it, and so which fallbacks suit that use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Expectation {
    pub role: Role,
    pub scalar: Scalar,
}

impl Expectation {
    /// In the order of their codes.
    pub fn all() -> impl Iterator<Item = Self> {
        Scalar::ALL.into_iter().flat_map(|scalar| Role::ALL.map(|role| Self { role, scalar }))
    }

    /// As a handle carries it.
    pub fn code(self) -> u8 {
        self.scalar as u8 * Role::ALL.len() as u8 + self.role as u8
    }

    pub fn of(handle: Handle<Texture>) -> Self {
        let code = usize::from(handle.fallback);
        Self { role: Role::ALL[code % Role::ALL.len()], scalar: Scalar::ALL[code / Role::ALL.len()] }
    }
}

impl Handle<Texture> {
    /// The same handle with the fallbacks of `role`. `Handle::null().with_role(Role::Normal)` is a flat normal map.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.fallback = Expectation { role, ..Expectation::of(self) }.code();
        self
    }

    /// The same handle with fallbacks of this type, for a binding that takes integers.
    #[must_use]
    pub fn with_sample_type(mut self, sample_type: TextureSampleType) -> Self {
        self.fallback = Expectation { scalar: Scalar::of(Some(sample_type)), ..Expectation::of(self) }.code();
        self
    }
}

/// A texture with every level, however many of them are resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureInfo {
    /// The format on the GPU. Blocks are decoded while the finest resident level is no whole number of them.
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
    /// Sampling, copying both ways, and what its settings add.
    pub usages: TextureUsages,
    /// The other format that the host may make views in, if its settings asked for one.
    pub view_format: Option<TextureFormat>,
    /// The one in its settings.
    pub sampler: super::Sampler,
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
        let usages = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
        let (stored_size, stored_mips, device_bytes) = (size, mips, Bytes::ZERO);
        Self {
            format,
            dimension,
            size,
            mips,
            stored_size,
            stored_mips,
            device_bytes,
            usages,
            view_format: None,
            sampler: Default::default(),
        }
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

    /// Where each of `levels` is in a packed chain that starts with level `first`.
    pub(crate) fn packed_ranges(&self, first: u32, levels: Levels) -> Vec<Range<usize>> {
        let offset = |level| self.packed_bytes(first..level) as usize;
        levels.map(|level| offset(level)..offset(level + 1)).collect()
    }

    /// Its format as messages spell it, such as `Bc7RgbaUnorm` or `Astc6x6UnormSrgb`.
    pub fn format_name(&self) -> String {
        crate::formats::names::format_name(self.format)
    }

    /// The format of a GPU texture whose first level is `top`.
    pub(crate) fn format_from(&self, top: MipLevel, decoded: Option<TextureFormat>) -> TextureFormat {
        decoded.filter(|_| !self.can_start_at(top)).unwrap_or(self.format)
    }

    /// Whether a GPU texture can have `level` as its first, which must be a whole number of blocks.
    pub(crate) fn can_start_at(&self, level: MipLevel) -> bool {
        let size = self.level_size(level.get());
        size == size.physical_size(self.format)
    }
}
