//! What a texture is for, and which devices. Its mips and its format follow from that.

use std::fmt;

use wgpu::Features;

use crate::assets::{AlphaUse, ColorSpace, Mips, Role, TextureSettings};

/// What a texture's values are, which decides how its mips are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "lowercase"))]
pub enum Content {
    #[cfg_attr(feature = "json", serde(alias = "colour"))]
    Color,
    Data,
    Normal,
}

#[cfg(feature = "pack")]
pub(crate) const CONTENTS: [Content; 3] = [Content::Color, Content::Data, Content::Normal];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Purpose {
    pub content: Content,
    /// As in the settings.
    pub alpha_cutoff: Option<u32>,
    /// It is colour whose alpha is not opacity.
    pub alpha_is_data: bool,
    pub ignores_exif: bool,
}

impl Purpose {
    pub fn new(content: Content, alpha_cutoff: Option<u32>) -> Self {
        Self { content, alpha_cutoff, alpha_is_data: false, ignores_exif: false }
    }

    /// `is_srgb` is what the file itself says.
    pub fn of(settings: &TextureSettings, is_srgb: bool) -> Self {
        let content = match settings.wanted_color_space().map_or(is_srgb, |it| it == ColorSpace::Srgb) {
            _ if settings.role == Role::Normal => Content::Normal,
            true => Content::Color,
            false => Content::Data,
        };
        let alpha_is_data = content == Content::Color && settings.alpha_use() != AlphaUse::Opacity;
        Self { content, alpha_cutoff: settings.alpha_cutoff, alpha_is_data, ignores_exif: settings.ignores_exif }
    }

    /// Those of a model, for a texture of any shape.
    pub fn settings(self) -> TextureSettings {
        let mut settings = match self.content {
            Content::Color => TextureSettings::default().color_space(ColorSpace::Srgb),
            Content::Data => TextureSettings::default().color_space(ColorSpace::Linear),
            Content::Normal => Role::Normal.into(),
        };
        settings.alpha_cutoff = self.alpha_cutoff;
        settings.alpha = self.alpha_is_data.then_some(AlphaUse::Data);
        settings.ignores_exif = self.ignores_exif;
        settings.mips(Mips::Always)
    }

    fn role(self) -> &'static str {
        ["color", "data", "normal"][self.content as usize]
    }

    /// As `resident.toml` has it.
    pub fn rule(self) -> String {
        let cutoff = self.alpha_cutoff.map(|bits| format!(" and alpha_cutoff = {:?}", f32::from_bits(bits)));
        let alpha = if self.alpha_is_data { " and alpha = \"data\"" } else { "" };
        format!("role = \"{}\"{}{alpha}", self.role(), cutoff.unwrap_or_default())
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.role())?;
        f.write_str(if self.alpha_is_data { " with data in alpha" } else { "" })?;
        self.alpha_cutoff.map_or(Ok(()), |bits| write!(f, " cut at {}", f32::from_bits(bits)))
    }
}

/// The compression that a device must have to take a variant as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    None,
    Bc,
    Astc,
    Etc2,
}

pub(crate) const FAMILIES: [Family; 4] = [Family::None, Family::Bc, Family::Astc, Family::Etc2];

impl Family {
    pub fn of(format: wgpu::TextureFormat) -> Self {
        FAMILIES.into_iter().rfind(|it| format.required_features().contains(it.feature())).unwrap_or(Self::None)
    }

    /// The best one that a device has.
    pub fn best_of(features: Features) -> Self {
        FAMILIES[1..].iter().copied().find(|it| features.contains(it.feature())).unwrap_or(Self::None)
    }

    pub fn feature(self) -> Features {
        match self {
            Self::None => Features::empty(),
            Self::Bc => Features::TEXTURE_COMPRESSION_BC,
            Self::Astc => Features::TEXTURE_COMPRESSION_ASTC,
            Self::Etc2 => Features::TEXTURE_COMPRESSION_ETC2,
        }
    }
}
