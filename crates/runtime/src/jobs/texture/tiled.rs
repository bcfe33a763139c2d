//! Makes a texture of the levels of a pyramid that fit on the GPU, and tiles of the finer ones if those are asked for.

use std::sync::Arc;

use resident_core::error::Result;
use resident_core::tiling::{self, BASE_SIDE, Fit};
use resident_core::units::MipLevel;
use resident_formats::assets::TextureSettings;
use resident_formats::compress::Wish;
use resident_formats::pyramid::{self, Rect};

use super::first_use;
use crate::jobs::texture_data::Stored;
use crate::jobs::tiles::{Pyramid, TileSource};
use crate::jobs::{Environment, TextureData};

/// Takes the chunks out of a texture that has any, and leaves it with the shape of the levels that are whole on the GPU.
pub(super) fn take_pyramid(environment: &Environment, data: &mut TextureData) -> Result<Option<(Arc<Pyramid>, u32)>> {
    let Stored::Chunks(layout, chunks) = &data.stored else { return Ok(None) };
    let size = [data.info.size.width, data.info.size.height];
    environment.limits.check_tiled_size(size)?;
    let settings = data.settings.clone().unwrap_or_default();
    let pyramid = Pyramid::new(layout.clone(), chunks.clone(), &settings)?;
    let limits = [environment.capabilities().limits.max_texture_dimension_2d, environment.limits.texture_side];
    let longest = limits.into_iter().fold(1 << MipLevel::COARSEST.get(), u32::min).max(1);
    let is_tiled = data.is_to_be_tiled();
    let first = tiling::level_within(size, if is_tiled { BASE_SIDE } else { longest });
    let count = pyramid::level_count(size);
    let has_every_level = layout.fit == Fit::Down && (first..count).all(|level| layout.stored(level).is_some());
    let format = if has_every_level && !is_tiled { pyramid.layout.format } else { pyramid.texel_format() };
    data.original = Some((data.info.size, layout.levels.iter().flatten().count() as u32));
    data.info = Rect::of_size(pyramid::level_size(size, first, Fit::Down)).info(format);
    data.info.mips = count - first;
    data.info.tile_format = is_tiled.then_some(format);
    data.stored = Stored::Nothing;
    Ok(Some((Arc::new(pyramid), first)))
}

/// The tiles of a pyramid, and how they are to be compressed if they are.
pub(super) fn tiles_of(
    environment: &Environment,
    pyramid: Arc<Pyramid>,
    settings: &TextureSettings,
) -> Result<(TileSource, Option<Wish>)> {
    let mut tiles = TileSource::new(environment, pyramid, settings)?;
    let settings = if tiles.has_blocks() { &settings.clone().compress(true) } else { settings };
    // Its blocks have its colours as they are.
    let is_plain = !(tiles.has_blocks() && settings.premultiply);
    let wish = first_use::wish_for(settings, environment, true, tiles.format).filter(|_| is_plain);
    if let Some(wish) = wish {
        tiles.compress(wish, environment.capabilities().features);
    }
    Ok((tiles, wish))
}
