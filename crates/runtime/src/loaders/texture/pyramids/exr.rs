//! OpenEXR, by tile.

use std::sync::Arc;

use resident_core::budget::Domain;
use resident_core::error::{Error, Result};
use resident_core::platform::BoxFuture;
use resident_core::units::Bytes;
use resident_formats::pyramid::Rect;
use resident_formats::pyramid::exr::TiledExr;
use wgpu::TextureFormat;

use super::wants_chunks;
use crate::jobs::{Chunks, Fetch, File, TextureData};
use crate::loaders::texture::TextureOpener;

struct ExrChunks {
    file: File,
    file_len: u64,
    image: TiledExr,
    /// In the order of the tiles, and in that of the file. A tile ends where the next begins.
    offsets: Vec<u64>,
    sorted: Vec<u64>,
}

impl Chunks for ExrChunks {
    fn read<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        (place, rect): ([u32; 2], Rect),
    ) -> BoxFuture<'a, Result<Option<Vec<u8>>>> {
        Box::pin(async move {
            let start = usize::try_from(self.image.number_of(level, place)).ok().and_then(|at| self.offsets.get(at));
            // A file that is still being written has none for the rest.
            let Some(&start) = start.filter(|&&start| start > 0) else { return Ok(None) };
            if start >= self.file_len {
                return Err(Error::invalid(format!("it starts at byte {start}, and the file has {}", self.file_len)));
            }
            let longest = self.image.longest_tile();
            let next = self.sorted.get(self.sorted.partition_point(|&other| other <= start));
            let end = next.map_or(self.file_len, |&next| next.min(self.file_len)).min(start.saturating_add(longest));
            let scratch = Bytes::new(longest.saturating_mul(4).saturating_add(rect.bytes(TextureFormat::Rgba32Float)));
            fetch.environment.limits.check_bytes(scratch)?;
            let stored = self.file.fetch(fetch, start..end).await?;
            let _scratch = fetch.environment.memory.charge(Domain::Scratch, scratch)?;
            self.image.decode(rect, &stored).map(Some)
        })
    }
}

/// `None` for a file that is decoded whole.
pub(in crate::loaders::texture) async fn open(opener: &TextureOpener<'_>) -> Result<Option<TextureData>> {
    let format = opener.image_format(TextureFormat::Rgba32Float, false);
    let is_wanted = |it: &TiledExr| {
        let size = it.layout.size();
        wants_chunks(&opener.settings, size) && (it.layout.levels.len() > 1 || opener.settings.tiles(size))
    };
    let Some(image) = TiledExr::parse(opener.head.bytes(), format).filter(is_wanted) else { return Ok(None) };
    opener.context.limits().check_tiled_size(image.layout.size())?;
    let file_len = opener.head.file_len();
    if image.offsets.end > file_len {
        return Err(Error::invalid(format!("the EXR image is cut short in its list of tiles, after {file_len} bytes")));
    }
    let bytes = opener.context.read_range(&opener.file, image.offsets.clone()).await?;
    opener.context.reserve(Domain::Decoded, Bytes::new(2 * bytes.len() as u64)).await?;
    let offsets: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let mut sorted = offsets.clone();
    sorted.sort_unstable();
    let layout = image.layout.clone();
    let chunks = ExrChunks { file: opener.file.clone(), file_len, image, offsets, sorted };
    Ok(Some(opener.with_settings(TextureData::in_chunks(layout, Arc::new(chunks)), format)))
}
