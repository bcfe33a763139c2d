//! What a handle of a texture says of its use, and so which fallback suits it.

use crate::identity::Handle;
use crate::wgpu_types::{TextureFormat, TextureSampleType, TextureViewDimension};

/// The asset type of textures. [`Frame::texture`](struct.Frame.html#method.texture) looks one up.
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
    #[doc(hidden)]
    pub const ALL: [Self; 9] = [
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
    #[doc(hidden)]
    pub fn dimension(self) -> TextureViewDimension {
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
pub enum Scalar {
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
pub struct Expectation {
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
    /// This handle with the fallbacks of `role`. `Handle::null().with_role(Role::Normal)` is a flat normal map.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.fallback = Expectation { role, ..Expectation::of(self) }.code();
        self
    }

    /// This handle with fallbacks of that type, for a binding that takes integers.
    #[must_use]
    pub fn with_sample_type(mut self, sample_type: TextureSampleType) -> Self {
        self.fallback = Expectation { scalar: Scalar::of(Some(sample_type)), ..Expectation::of(self) }.code();
        self
    }
}
