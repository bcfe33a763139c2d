//! TIFF, BigTIFF and cloud-optimised GeoTIFF, by tile or by strip.

use std::ops::Range;
use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};
use resident_core::budget::Domain;
use resident_core::error::{Error, Result};
use resident_core::platform::BoxFuture;
use resident_core::units::Bytes;
use resident_formats::pyramid::tiff::{Directory, List, TiffPyramid};
use resident_formats::pyramid::{Layout, Level, Raster, Rect};
use resident_formats::tiff::Tiff;
use wgpu::TextureFormat;

use super::wants_chunks;
use crate::jobs::{Chunks, Fetch, File, Pieces, TextureData, charged, decode_chunk};
use crate::loaders::texture::TextureOpener;

/// A directory's short values mostly follow it, so this much is read at once.
const READ_AHEAD: u64 = 4 << 10;
/// The places of chunks are read in pages of so many, as they are needed.
const PAGE: u64 = 1024;
const KEPT_PAGE_BYTES: u64 = 4 << 20;
/// A longer file whose directory is damaged is not read whole to see what the decoder makes of it.
const LONGEST_FOR_A_SECOND_TRY: u64 = 16 << 20;

struct Image {
    directory: Directory,
    level: Level,
    /// Of offsets, and of lengths.
    lists: [List; 2],
}

struct TiffChunks {
    file: File,
    file_len: u64,
    format: TextureFormat,
    images: Vec<Option<Image>>,
    /// By where they start.
    pages: Pieces<[u64; 2]>,
}

impl TiffChunks {
    async fn item(&self, fetch: Fetch<'_>, list: &List, at: u64) -> Result<u64> {
        let first = at - at % PAGE;
        let range = list.range_of(first..first + PAGE);
        let read = async { charged(fetch, self.file.fetch(fetch, range.clone()).await?) };
        let page = self.pages.get(&fetch.environment.memory, [range.start, range.end], read).await?;
        Ok(list.item(&page.bytes, at - first))
    }

    /// It is empty where a sparse file has no chunk.
    async fn plane(&self, fetch: Fetch<'_>, [offsets, lengths]: &[List; 2], at: u64, longest: u64) -> Result<Vec<u8>> {
        let (start, len) = try_join(self.item(fetch, offsets, at), self.item(fetch, lengths, at)).await?;
        match start.saturating_add(len) {
            _ if len == 0 => Ok(Vec::new()),
            end if end > self.file_len => {
                Err(Error::invalid(format!("it ends at byte {end}, and the file has {}", self.file_len)))
            }
            _ if len > longest => Err(Error::invalid(format!("it is said to take {len} bytes"))),
            end => self.file.fetch(fetch, start..end).await,
        }
    }

    async fn decode(
        &self,
        fetch: Fetch<'_>,
        directory: &Directory,
        size: [u32; 2],
        planes: Vec<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let format = self.format;
        #[cfg(feature = "jpeg")]
        if let Some(file) = directory.as_jpeg(&planes)
            && let Ok(image) = resident_formats::image::Image::parse("jpeg", &file)
            && (image.size(), image.own_format) == (size, format)
        {
            return decode_chunk(fetch, ("jpeg", format), &file, || image.decode(&file, format, &|_| {})).await;
        }
        let file = directory.wrap(size, &planes);
        let image = Tiff::parse(&file)?;
        let _scratch = fetch
            .environment
            .memory
            .charge(Domain::Scratch, Bytes::new(image.scratch_bytes(file.len() as u64, format)))?;
        decode_chunk(fetch, ("tiff", format), &file, || image.decode(&file, format)).await
    }
}

impl Chunks for TiffChunks {
    fn read<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        (place, rect): ([u32; 2], Rect),
    ) -> BoxFuture<'a, Result<Option<Vec<u8>>>> {
        Box::pin(async move {
            let Image { directory, level, lists } = self.images[level as usize].as_ref().expect("it is stored");
            let stored = Rect { origin: rect.origin, size: directory.stored_size(level, place) };
            let bytes = Bytes::new(stored.bytes(self.format));
            fetch.environment.limits.check_bytes(bytes)?;
            let [columns, rows] = level.grid().map(u64::from);
            let number = |plane: u64| (plane * rows + u64::from(place[1])) * columns + u64::from(place[0]);
            // It may have many more samples than are shown.
            let longest = bytes.get().saturating_mul(32).saturating_add(1 << 20);
            let planes = (0..directory.planes()).map(|plane| self.plane(fetch, lists, number(plane), longest));
            let planes = try_join_all(planes.collect::<Vec<_>>()).await?;
            if planes.iter().any(Vec::is_empty) {
                return Ok(None);
            }
            let _scratch = fetch.environment.memory.charge(Domain::Scratch, bytes)?;
            let bytes = self.decode(fetch, directory, stored.size, planes).await?;
            Ok(Some(Raster { rect: stored, format: self.format, bytes }.into_part(rect).bytes))
        })
    }
}

async fn directories(opener: &TextureOpener<'_>) -> Result<Option<TiffPyramid>> {
    let job = opener.context.job();
    let file_len = opener.head.file_len();
    let last = parking_lot::Mutex::new((0, opener.head.bytes().to_vec()));
    let job = &job;
    let last = &last;
    let read = |range: Range<u64>| async move {
        if range.end > file_len {
            let cause = format!(
                "the TIFF image is damaged or cut short: a directory reaches byte {}, of {file_len}",
                range.end
            );
            return Err(Error::invalid(cause));
        }
        let within = |(start, bytes): &(u64, Vec<u8>)| {
            let place = usize::try_from(range.start.checked_sub(*start)?).ok()?;
            Some(bytes.get(place..)?.get(..(range.end - range.start) as usize)?.to_vec())
        };
        if let Some(bytes) = within(&last.lock()) {
            return Ok(bytes);
        }
        let end = range.end.max(range.start + READ_AHEAD).min(file_len);
        let read = (range.start, opener.file.fetch(job.fetch(), range.start..end).await?);
        let bytes = within(&read).expect("it has been read");
        *last.lock() = read;
        Ok(bytes)
    };
    match TiffPyramid::read(opener.head.bytes(), |size| wants_chunks(&opener.settings, size), read).await {
        Err(error) if error.transient().is_none() && file_len <= LONGEST_FOR_A_SECOND_TRY => Ok(None),
        result => result,
    }
}

/// `None` for a file that is decoded whole.
pub(in crate::loaders::texture) async fn open(opener: &TextureOpener<'_>) -> Result<Option<TextureData>> {
    let Some(TiffPyramid { levels, fit, warning }) = directories(opener).await? else { return Ok(None) };
    let (first, full) = levels[0].as_ref().expect("the first is stored");
    let size = full.size;
    opener.context.limits().check_tiled_size(size)?;
    let meaning = first.describe()?;
    let format = opener.image_format(meaning.own_format, meaning.is_grey());
    let file_len = opener.head.file_len();
    let mut warnings = Vec::from_iter(warning);
    let mut images = Vec::new();
    for stored in levels {
        let image = stored.map(|(directory, level)| Ok(Image { lists: directory.lists(file_len)?, directory, level }));
        images.push(match image.transpose() {
            Err(error) if !images.is_empty() => {
                warnings.push(error);
                None
            }
            image => image?,
        });
    }
    let levels = images.iter().map(|image| image.as_ref().map(|it| it.level)).collect();
    let layout = Layout { format, fit, levels, is_opaque: !meaning.has_alpha() };
    let has_levels = layout.levels.iter().flatten().count() > 1 && layout.is_quick_to_read();
    if !has_levels && !opener.settings.tiles(size) {
        return Ok(None);
    }
    for warning in warnings {
        opener.context.warn(format!("some of its coarser levels are left out: {}", warning.reason()));
    }
    let chunks =
        TiffChunks { file: opener.file.clone(), file_len, format, images, pages: Pieces::new(KEPT_PAGE_BYTES) };
    Ok(Some(opener.with_settings(TextureData::in_chunks(layout, Arc::new(chunks)), format)))
}
