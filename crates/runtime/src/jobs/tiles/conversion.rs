//! Gives a texture that is to be tiled a pyramid from which any tile is quick to read.
//!
//! A file that has no such thing is decoded once into a tile file: in the derived cache if there is one, and otherwise on the host.

use std::ops::Range;
use std::sync::Arc;

use resident_core::budget::{Blob, Domain};
use resident_core::error::{Error, Result};
use resident_core::tiling::Fit;
use resident_core::units::Bytes;
use resident_formats::assets::{Mips, Residence, TextureSettings};
use resident_formats::mips::Filter;
use resident_formats::pyramid::tile_file::{Cutter, TileFile};
use resident_formats::pyramid::{self, CHUNK_SIDE, Layout, Level, Raster, Rect};
use resident_formats::slices;
use wgpu::TextureFormat;

use super::{Origin, Pyramid, Ranges};
use crate::host_memory::Needs;
use crate::jobs::texture_data::Stored;
use crate::jobs::{Fetch, File, Job, TextureData, TextureSource};

/// A container's levels are read in bands of about so many rows.
const BAND_ROWS: u32 = 64;
/// A picture is decoded in strips of so many rows, and other jobs have their turn after each.
const STRIP_ROWS: u32 = 32;

/// An image that can be decoded a few rows at a time.
#[cfg(feature = "_image")]
pub(crate) type Strips = resident_formats::image::Image;
#[cfg(not(feature = "_image"))]
pub(crate) type Strips = std::convert::Infallible;

enum Input {
    Pyramid(Pyramid),
    #[cfg(feature = "_image")]
    Strips(Strips, File, Range<u64>),
    Whole(Box<TextureSource>),
}

/// The finest level of a texture, from top to bottom.
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct Rows {
    input: Input,
    pub format: TextureFormat,
    pub size: [u32; 2],
    pub is_opaque: bool,
    filter: Filter,
}

#[doc(hidden)]
impl Rows {
    /// Gives the texture back if no tile file can hold it.
    pub(in crate::jobs) fn new(mut data: TextureData, job: &Job) -> Result<Result<Self, Box<TextureData>>> {
        let settings = data.settings.clone().unwrap_or_default();
        let size = [data.info.size.width, data.info.size.height];
        let format = settings.in_wanted_color_space(data.info.format);
        let format = resident_formats::blocks::decoded_format(format).unwrap_or(format);
        let Some(filter) = Filter::new(format, &settings).filter(|_| TileFile::can_hold(format)) else {
            return Ok(Err(Box::new(data)));
        };
        job.environment.limits.check_tiled_size(size)?;
        let is_opaque = data.traits.is_opaque;
        let input = match (&data.stored, data.strips.take()) {
            (Stored::Chunks(layout, chunks), _) => {
                Input::Pyramid(Pyramid::new(layout.clone(), chunks.clone(), &settings)?)
            }
            #[cfg(feature = "_image")]
            (Stored::File(file, levels), Some(image)) => Input::Strips(image, file.clone(), levels[0][0].clone()),
            _ => {
                // On the host it is not held to what the device can take.
                let exact = TextureSettings::default().mips(Mips::Stored).residence(Residence::Host);
                Input::Whole(Box::new(TextureSource::new(&job.environment, data.settings(exact), &mut drop)?))
            }
        };
        Ok(Ok(Self { input, format, size, is_opaque, filter }))
    }

    /// Gives `take` each chunk of each level as soon as it is complete.
    pub(in crate::jobs) async fn cut(
        &self,
        fetch: Fetch<'_>,
        mut take: impl FnMut(Vec<(u32, Raster)>) -> Result<()>,
    ) -> Result<()> {
        let mut cutter = Cutter::new(self.format, self.size, self.filter);
        let scratch = Bytes::new(Cutter::scratch_bytes(self.format, self.size));
        let [width, height] = self.size;
        let strips = |rows: u32| {
            (0..height).step_by(rows as usize).map(move |y| Rect::between([0, y], [width, height.min(y + rows)]))
        };
        match &self.input {
            Input::Pyramid(pyramid) => {
                let _grant = fetch.admit(Needs { scratch, ..Needs::default() }).await?;
                for strip in strips(CHUNK_SIDE) {
                    take(cutter.add(&pyramid.texels(fetch, 0, strip, strip).await?.bytes))?;
                    slices::give_way().await;
                }
            }
            #[cfg(feature = "_image")]
            Input::Strips(image, file, range) => {
                let scratch = scratch + Bytes::new(image.strip_scratch_bytes());
                let _grant =
                    fetch.admit(Needs { scratch, ..Needs::encoded(Bytes::new(range.end - range.start)) }).await?;
                let file = file.read(fetch.reads(), range.clone()).await?.bytes;
                let mut read = image.strips(&file)?;
                for strip in strips(STRIP_ROWS) {
                    take(cutter.add(&read(strip.size[1])?))?;
                    slices::give_way().await;
                }
            }
            Input::Whole(source) => {
                let data = source.fetch(fetch, 0..1).await?;
                let _scratch = fetch.environment.memory.charge(Domain::Scratch, scratch)?;
                let format = source.info.format;
                let whole =
                    Raster { rect: Rect::of_size(self.size), format, bytes: data.levels().next().unwrap_or_default() };
                for strip in strips(STRIP_ROWS.next_multiple_of(format.block_dimensions().1)) {
                    take(cutter.add(&whole.part(strip).into_texels().bytes))?;
                    slices::give_way().await;
                }
            }
        }
        Ok(())
    }

    fn tile_file(&self) -> TileFile {
        TileFile::new(self.format, self.size, self.is_opaque)
    }

    async fn store_on_host(&self, fetch: Fetch<'_>) -> Result<File> {
        let file = self.tile_file();
        let advised = |error: Error| error.with_advice("With a derived cache, its tiles go to the disk");
        fetch.environment.limits.check_bytes(Bytes::new(file.len)).map_err(advised)?;
        let charge = fetch.environment.memory.charge(Domain::Decoded, Bytes::new(file.len)).map_err(advised)?;
        let mut bytes = Vec::new();
        let keep = |chunks: Vec<(u32, Raster)>| {
            for (level, chunk) in chunks {
                // Only a file that has begun well is worth so much memory.
                if bytes.is_empty() {
                    bytes = vec![0; file.len as usize];
                }
                bytes[file.range_of(level, chunk.rect).start as usize..][..chunk.bytes.len()]
                    .copy_from_slice(&chunk.bytes);
            }
            Ok(())
        };
        self.cut(fetch, keep).await?;
        Ok(File::memory(Blob::new(bytes, charge)))
    }

    /// `None` if there is no cache, or that cannot take it.
    #[cfg(feature = "cache")]
    async fn store_in_cache(&self, fetch: Fetch<'_>, origin: &Origin) -> Result<Option<File>> {
        use resident_core::error::ErrorKind;
        use resident_io::pack::derived::name_of;
        use resident_io::pack::spool::Spool;
        use resident_io::pack::{Compression, PackChunk};

        use crate::jobs::DerivedFile;
        let tiles = self.tile_file();
        let cache = fetch.environment.derived.0.as_ref().filter(|cache| cache.can_hold(tiles.len));
        let Some((cache, key)) = cache.zip(origin.file.key()) else { return Ok(None) };
        let content = origin.name(fetch).await?;
        let name = name_of(&[b"tiles", &content, &tiles.header(), format!("{:?}", self.filter).as_bytes()]);
        let open = || Some(File::derived(key, DerivedFile::open(cache, name)?));
        let store = async {
            let cannot_write = |error| {
                Error::new(ErrorKind::Write, format!("{} cannot be written: {error}", cache.folder().display()))
            };
            let spool = cache.draft(&name).and_then(Spool::new).map_err(cannot_write)?;
            let mut chunks = Vec::new();
            let mut add = |start: u64, bytes: &[u8]| {
                let added = spool.add(&[(bytes, None)], Compression::None).map_err(cannot_write)?;
                chunks.extend(added.into_iter().map(|chunk| chunk.moved_by(start)));
                Ok::<_, Error>(())
            };
            add(0, &tiles.header())?;
            let add_all = |all: Vec<(u32, Raster)>| {
                all.iter().try_for_each(|(level, it)| add(tiles.range_of(*level, it.rect).start, &it.bytes))
            };
            self.cut(fetch, add_all).await?;
            chunks.sort_unstable_by_key(|chunk: &PackChunk| chunk.start);
            cache.store_pack(&name, spool, chunks).map_err(cannot_write)
        };
        if let Some(file) = open() {
            return Ok(Some(file));
        }
        match store.await {
            Err(error) if error.kind() == ErrorKind::Write => tracing::warn!("{error}"),
            result => _ = result?,
        }
        Ok(open())
    }

    #[cfg(not(feature = "cache"))]
    async fn store_in_cache(&self, _: Fetch<'_>, _: &Origin) -> Result<Option<File>> {
        Ok(None)
    }
}

/// The levels of a container that stores them as the GPU takes them, in bands. `None` for any other texture.
fn in_bands(data: &TextureData) -> Option<(Layout, File, Vec<u64>)> {
    let (Stored::File(file, levels), None) = (&data.stored, &data.decoder) else { return None };
    let format = data.info.format;
    let size = [data.info.size.width, data.info.size.height];
    let rows = BAND_ROWS.next_multiple_of(format.block_dimensions().1);
    let level = |(number, pieces): (u32, &Vec<Range<u64>>)| {
        let size = pyramid::level_size(size, number, Fit::Down);
        let [only] = &pieces[..] else { return None };
        let is_whole = only.end.checked_sub(only.start) == Some(Rect::of_size(size).bytes(format));
        is_whole.then_some((Some(Level { size, chunk: [size[0], rows] }), only.start))
    };
    let (levels, starts): (Vec<_>, _) =
        (0..pyramid::level_count(size)).zip(levels).map(level).collect::<Option<_>>()?;
    let layout = Layout { format, fit: Fit::Down, levels, is_opaque: data.traits.is_opaque };
    (!layout.levels.is_empty()).then(|| (layout, file.clone(), starts))
}

/// Leaves a texture as it is if it cannot be tiled. Without an `origin`, its tiles are not cached.
pub(crate) async fn to_pyramid(mut data: TextureData, job: &Job, origin: Option<Origin>) -> Result<TextureData> {
    if let Some((layout, file, starts)) = in_bands(&data) {
        let format = layout.format;
        let range_of = move |level: u32, band: Rect| {
            let start = starts[level as usize] + Rect::of_size([band.size[0], band.origin[1]]).bytes(format);
            start..start + band.bytes(format)
        };
        data.stored = Stored::Chunks(layout, Arc::new(Ranges(file, range_of)));
    }
    if matches!(&data.stored, Stored::Chunks(layout, _) if layout.is_quick_to_read()) {
        return Ok(data);
    }
    let settings = data.settings.clone().unwrap_or_default();
    let rows = match Rows::new(data, job)? {
        Ok(rows) => rows,
        Err(data) => return Ok(*data),
    };
    job.parent.decodes();
    let cached = match &origin {
        Some(origin) => rows.store_in_cache(job.fetch(), origin).await?,
        None => None,
    };
    let file = match cached {
        Some(file) => file,
        None => rows.store_on_host(job.fetch()).await?,
    };
    Ok(TextureData::of_tile_file(file, rows.tile_file()).settings(settings))
}
