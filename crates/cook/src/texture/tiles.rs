//! Cooks a large image into a tile file, a row of chunks at a time.

use pollster::block_on;
use resident_core::error::Result;
use resident_formats::compress::{encode, quick_format};
use resident_formats::names::format_name;
use resident_formats::purpose::{Family, Purpose};
use resident_formats::pyramid::Raster;
use resident_formats::pyramid::tile_file::{Cutter, TileFile};
use resident_io::pack::PackChunk;
use resident_runtime::internal::Detached;
use resident_runtime::wgpu::Features;

use super::Location;
use crate::artifact::{Cooked, Notes};
use crate::pool::Need;
use crate::rules::Rule;
use crate::state::Job;

/// No device takes a larger one whole.
const LARGEST_WHOLE: u32 = 16384;

/// `None` for a texture that is cooked by levels. With `Family::None` its chunks are exact.
pub(super) fn cook(
    job: &Job,
    (inputs, key, file): Location,
    rule: &Rule,
    (purpose, family): (Option<Purpose>, Family),
) -> Result<Option<Cooked>> {
    let side = match rule.has_tiles {
        Some(false) => return Ok(None),
        Some(true) => 0,
        None => LARGEST_WHOLE,
    };
    let settings = super::settings_for(purpose).tiled_above(side);
    let loader = Detached::new(inputs.clone(), key, file.cloned(), Features::all());
    if block_on(loader.size_if_tiled(&settings)).is_none() {
        return Ok(None);
    }
    let Some(rows) = block_on(loader.rows(&settings))? else { return Ok(None) };
    let _room = job.state.pool.reserve(Need::Part, Cutter::scratch_bytes(rows.format, rows.size));
    let blocks = quick_format(family, rows.format, rows.is_opaque);
    let tiles = TileFile::new(blocks.unwrap_or(rows.format), rows.size, rows.is_opaque);
    let mut chunks = job.add(&tiles.header(), &PackChunk::default())?;
    let add = |all: Vec<(u32, Raster)>| {
        let compressed =
            job.state.pool.map(&all, |(_, it)| blocks.map(|to| encode(&it.rect.info(it.format), &it.bytes, to)));
        for ((level, chunk), compressed) in all.iter().zip(&compressed) {
            let first = PackChunk::starting_at(tiles.range_of(*level, chunk.rect).start);
            chunks.extend(job.add(compressed.as_ref().unwrap_or(&chunk.bytes), &first)?);
        }
        Ok(())
    };
    block_on(loader.cut(&rows, add))?;
    chunks.sort_unstable_by_key(|chunk| chunk.start);
    let [width, height] = rows.size;
    let summary = format!("{} {width}x{height} in tiles", format_name(tiles.layout.format.remove_srgb_suffix()));
    Ok(Some(Cooked { chunks, notes: Notes { summary, warnings: loader.warnings(), ..Notes::default() } }))
}

/// Whether a file is named as a part of an XYZ or Deep Zoom pyramid, which is read as it is.
pub(super) fn is_of_a_pyramid(path: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let (stem, extension) = path.rsplit_once('.').unwrap_or((path, ""));
    match stem.rsplit('/').collect::<Vec<_>>()[..] {
        _ if extension.eq_ignore_ascii_case("dzi") => true,
        [place, level, folder, ..] if folder.ends_with("_files") => is_number(level) && place.split('_').all(is_number),
        [y, x, zoom, ..] => [y, x, zoom].into_iter().all(is_number),
        _ => false,
    }
}
