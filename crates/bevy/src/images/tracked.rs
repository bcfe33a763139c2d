//! One image, and who has it on the GPU: Bevy or the library.

use std::sync::Arc;

use bevy::asset::RenderAssetUsages;
use bevy::image::{ImageFilterMode, ImageSamplerDescriptor};
use bevy::prelude::*;
use bevy::render::render_resource::{TextureDimension, TextureFormat, TextureUsages};
use bevy::tasks::Task;
use resident::{AlphaUse, ColorSpace, Role, Texture, TextureSettings};

use super::holders::Holders;
use super::stubs::Stub;
use crate::files::ImageFile;
use crate::slots::Purpose;

/// Up to this size, all of a texture would be resident anyway.
const LARGEST_UNSTREAMED: u32 = 64;

pub(crate) fn is_worth_streaming(size: UVec2) -> bool {
    size.max_element() > LARGEST_UNSTREAMED
}

/// Whether it is what Bevy's loader makes of a plain 2D file by default, so that reading that again gives the same picture.
pub(super) fn is_plain(image: &Image) -> bool {
    let descriptor = &image.texture_descriptor;
    let usages = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST | TextureUsages::COPY_SRC;
    is_worth_streaming(image.size())
        && (descriptor.format.remove_srgb_suffix() == TextureFormat::Rgba8Unorm || descriptor.format.is_compressed())
        && descriptor.dimension == TextureDimension::D2
        && descriptor.size.depth_or_array_layers == 1
        && usages.contains(descriptor.usage)
        && descriptor.view_formats.is_empty()
        && image.texture_view_descriptor.is_none()
}

/// What must be the same for a texture to serve on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kind {
    role: Role,
    is_srgb: bool,
    is_exact: bool,
}

impl Kind {
    pub fn of(image: &Image, sampler: &ImageSamplerDescriptor, purpose: Purpose) -> Self {
        let is_srgb = image.texture_descriptor.format.is_srgb();
        let (role, is_known) = match (purpose, is_srgb) {
            (Purpose::Emissive, true) => (Role::Emissive, true),
            (_, true) => (Role::BaseColor, true),
            (Purpose::Normal, false) => (Role::Normal, true),
            (purpose, false) => (Role::MetallicRoughness, purpose == Purpose::Surface),
        };
        Self { role, is_srgb, is_exact: !is_known || sampler.mag_filter == ImageFilterMode::Nearest }
    }

    /// The use of alpha is that of the first request. A material that fades in and out would otherwise load its texture each time.
    pub fn settings(self, purpose: Purpose) -> TextureSettings {
        let color_space = if self.is_srgb { ColorSpace::Srgb } else { ColorSpace::Linear };
        let settings = TextureSettings::new(self.role).color_space(color_space).ignore_exif();
        let settings = if self.is_exact { settings.compress(false) } else { settings };
        match purpose {
            Purpose::BaseColor(AlphaMode::Mask(cutoff)) => settings.alpha_cutoff(cutoff),
            Purpose::BaseColor(AlphaMode::Blend | AlphaMode::AlphaToCoverage) => settings,
            Purpose::BaseColor(_) | Purpose::Other => settings.alpha(AlphaUse::Data),
            _ => settings,
        }
    }
}

pub(super) struct Stream {
    pub asset: resident::Asset<Texture>,
    pub kind: Kind,
    pub sampler: ImageSamplerDescriptor,
    /// Materials are prepared with it. Until then they have Bevy's texture.
    pub is_shown: bool,
    /// Not even its coarsest mips are there.
    pub is_loading: bool,
}

/// Bevy's own texture for an image.
#[derive(Default)]
pub(super) enum Whole {
    /// Bevy uploads it, as it would without the plugin.
    #[default]
    Uploaded,
    Withheld,
    /// It is wanted again, but the image has no data.
    Reading(Task<Result<Image, String>>),
    Unreadable,
}

#[derive(Default)]
pub(super) struct Tracked {
    pub holders: Holders,
    pub stub: Option<Stub>,
    /// Where its texels can be read, once that has been needed.
    pub file: Option<Arc<ImageFile>>,
    pub stream: Option<Stream>,
    pub whole: Whole,
    /// For how many frames on end something else has held it.
    pub frames_held: u8,
    /// The library cannot load it, and Bevy could.
    pub has_failed: bool,
    /// Nothing is to be done for it until it or its holders change.
    pub is_steady: bool,
}

impl Tracked {
    pub fn usage(&self, image: &Image) -> RenderAssetUsages {
        self.stub.as_ref().map_or(image.asset_usage, |stub| stub.usage)
    }

    pub fn is_shown(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.is_shown)
    }
}
