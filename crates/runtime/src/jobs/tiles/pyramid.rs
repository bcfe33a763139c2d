//! Reads any rectangle of any level of an image that is stored in chunks.

use std::ops::Range;
use std::sync::Arc;

use futures_util::{FutureExt as _, StreamExt as _, TryStreamExt as _, stream};
use resident_core::budget::Blob;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::platform::{BoxFuture, MaybeSync};
use resident_core::tiling::{BASE_SIDE, Fit};
use resident_core::units::Bytes;
use resident_formats::assets::TextureSettings;
use resident_formats::mips::Filter;
use resident_formats::names::format_name;
use resident_formats::pyramid::{self, Layout, Raster, Rect};
use resident_formats::{blocks, slices};
use wgpu::TextureFormat;

use super::{Pieces, charged};
use crate::jobs::{Fetch, File};

/// So many bytes of chunks are kept decoded. Each is a part of up to four tiles, which are not made at the same time.
const KEPT_BYTES: u64 = 64 << 20;
const CHUNKS_AT_ONCE: usize = 32;

/// Where a pyramid's chunks come from.
pub(crate) trait Chunks: MaybeSync {
    /// The chunk with this place and rectangle, in the layout's format. `None` for one that the image lacks.
    fn read<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        chunk: ([u32; 2], Rect),
    ) -> BoxFuture<'a, Result<Option<Vec<u8>>>>;
}

/// Chunks that a file has as they are, with the function that says where.
pub(crate) struct Ranges<F>(pub File, pub F);

impl<F: Fn(u32, Rect) -> Range<u64> + MaybeSync> Chunks for Ranges<F> {
    fn read<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        (_, rect): ([u32; 2], Rect),
    ) -> BoxFuture<'a, Result<Option<Vec<u8>>>> {
        Box::pin(async move { self.0.fetch(fetch, self.1(level, rect)).await.map(Some) })
    }
}

pub(crate) struct Pyramid {
    /// Its format is in the colour space that the settings ask for.
    pub layout: Layout,
    pub chunks: Arc<dyn Chunks>,
    pub filter: Filter,
    kept: Pieces<(u32, [u32; 2])>,
}

impl Pyramid {
    pub fn new(mut layout: Layout, chunks: Arc<dyn Chunks>, settings: &TextureSettings) -> Result<Self> {
        layout.format = settings.in_wanted_color_space(layout.format);
        let filter = Filter::new(blocks::decoded_format(layout.format).unwrap_or(layout.format), settings);
        let filter =
            filter.ok_or_else(|| Error::unsupported(format!("{} cannot be in tiles", format_name(layout.format))))?;
        Ok(Self { layout, chunks, filter, kept: Pieces::new(KEPT_BYTES) })
    }

    pub fn texel_format(&self) -> TextureFormat {
        blocks::decoded_format(self.layout.format).unwrap_or(self.layout.format)
    }

    /// A level at the size that a mip chain has it, as texels or in the layout's format.
    pub async fn whole_level(&self, fetch: Fetch<'_>, level: u32, format: TextureFormat) -> Result<Vec<u8>> {
        let Layout { fit, .. } = self.layout;
        let own = Rect::of_size(self.layout.level(level).size);
        if format.is_compressed() {
            return Ok(self.stored(fetch, level, own, own).await?.bytes);
        }
        let texels = self.mended(fetch, level, own).await?;
        let size = pyramid::level_size(self.layout.size(), level, Fit::Down);
        let scale = fit.extent(self.layout.size(), level) / Fit::Down.extent(self.layout.size(), level);
        Ok(if size == own.size && scale == glam::DVec2::ONE {
            texels
        } else {
            texels.resampled(Rect::of_size(size), scale)
        }
        .bytes)
    }

    /// A rectangle as texels. Only a chunk that has some of `essential` fails it by being damaged.
    pub async fn texels(&self, fetch: Fetch<'_>, level: u32, rect: Rect, essential: Rect) -> Result<Raster> {
        let stored = self.stored(fetch, level, rect.in_blocks_of(self.format_of(level)), essential).await?;
        Ok(stored.into_texels().into_part(rect))
    }

    fn format_of(&self, level: u32) -> TextureFormat {
        if self.layout.stored(level).is_some() { self.layout.format } else { self.texel_format() }
    }

    /// A rectangle in the format of its level's chunks.
    pub fn stored<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        rect: Rect,
        essential: Rect,
    ) -> BoxFuture<'a, Result<Raster>> {
        Box::pin(async move {
            let grid = self.layout.level(level);
            let format = self.format_of(level);
            let chunk = |place| {
                let own = grid.chunk_rect(place);
                let chunk = self.chunk(fetch, level, place, own.intersection(essential).is_some());
                chunk.map(move |blob| Ok::<_, Error>((own, blob?)))
            };
            let within = rect.intersection(Rect::of_size(grid.size));
            let chunks: Vec<_> = within.into_iter().flat_map(|it| grid.chunks_under(it)).map(chunk).collect();
            let mut chunks = stream::iter(chunks).buffer_unordered(CHUNKS_AT_ONCE);
            let mut raster = None;
            while let Some((own, blob)) = chunks.try_next().await? {
                let chunk = Raster { rect: own, format, bytes: &blob.bytes };
                raster.get_or_insert_with(|| Raster::blank(rect, format)).copy_from(&chunk);
            }
            Ok(raster.unwrap_or_else(|| Raster::blank(rect, format)))
        })
    }

    fn chunk<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        place: [u32; 2],
        is_essential: bool,
    ) -> BoxFuture<'a, Result<Arc<Blob>>> {
        Box::pin(async move {
            let rect = self.layout.level(level).chunk_rect(place);
            let make = async { charged(fetch, self.make_chunk(fetch, level, place, rect).await?) };
            match self.kept.get(&fetch.environment.memory, (level, place), make).await {
                // Its own tiles report that.
                Err(error) if !is_essential && error.kind() == ErrorKind::Invalid => {
                    charged(fetch, self.stand_in(fetch, level, rect).await?)
                }
                result => result,
            }
        })
    }

    async fn make_chunk(&self, fetch: Fetch<'_>, level: u32, place: [u32; 2], rect: Rect) -> Result<Vec<u8>> {
        if self.layout.stored(level).is_none() {
            return Ok(self.halved(fetch, level, rect).await?.bytes);
        }
        let expected = rect.bytes(self.layout.format);
        fetch.environment.limits.check_bytes(Bytes::new(expected))?;
        let [x, y] = rect.origin;
        let named = |error: Error| error.at(format_args!("the tile at {x}, {y} of level {level}"));
        match self.chunks.read(fetch, level, (place, rect)).await.map_err(named)? {
            Some(bytes) if bytes.len() as u64 == expected => Ok(bytes),
            Some(bytes) => {
                Err(named(Error::invalid(format!("it has {} bytes, where its size needs {expected}", bytes.len()))))
            }
            None => self.stand_in(fetch, level, rect).await,
        }
    }

    /// A rectangle as texels. If a coarse level is damaged it is made anew, since one chunk would else take the whole image with it.
    fn mended<'a>(&'a self, fetch: Fetch<'a>, level: u32, rect: Rect) -> BoxFuture<'a, Result<Raster>> {
        let is_coarse = level > 0 && self.layout.level(level).size.iter().all(|&side| side <= 2 * BASE_SIDE);
        Box::pin(async move {
            match self.texels(fetch, level, rect, rect).await {
                Err(error) if is_coarse && error.kind() == ErrorKind::Invalid => {
                    tracing::warn!("{error}. That level is made from the next finer one");
                    self.halved(fetch, level, rect).await.or(Err(error))
                }
                texels => texels,
            }
        })
    }

    /// A rectangle as it is made from the next finer level.
    async fn halved(&self, fetch: Fetch<'_>, level: u32, rect: Rect) -> Result<Raster> {
        let finer = self.layout.level(level - 1).size;
        let source = rect.before_halving(finer);
        let source = self.mended(fetch, level - 1, source).await?;
        slices::pause().await;
        Ok(source.halved(rect, finer, self.layout.fit, &self.filter))
    }

    /// What the next stored level shows in a chunk's place. Where there is none it is transparent, or black.
    async fn stand_in(&self, fetch: Fetch<'_>, level: u32, rect: Rect) -> Result<Vec<u8>> {
        let mut coarser = level + 1..self.layout.levels.len() as u32;
        let coarser =
            coarser.find(|&it| self.layout.stored(it).is_some()).filter(|_| !self.layout.format.is_compressed());
        let Some(coarser) = coarser else { return Ok(Raster::blank(rect, self.format_of(level)).bytes) };
        let extent = |level| self.layout.fit.extent(self.layout.size(), level);
        let scale = extent(coarser) / extent(level);
        let source = rect.before_resampling(scale, self.layout.level(coarser).size);
        let source = self.texels(fetch, coarser, source, Rect::of_size([0; 2])).await?;
        slices::pause().await;
        Ok(source.resampled(rect, scale).bytes)
    }
}
