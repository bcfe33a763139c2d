//! Pyramids with an image file for each chunk: XYZ, as web maps have it, and Deep Zoom.

use std::sync::Arc;

use futures_util::future::try_join_all;
use resident_core::budget::Domain;
use resident_core::error::{Error, ErrorKind, Fault, Result};
use resident_core::identity::Key;
use resident_core::platform::{BoxFuture, MaybeSync};
use resident_core::tiling::Fit;
use resident_core::units::Bytes;
use resident_formats::image::Image;
use resident_formats::pyramid::{Layout, Level, Raster, Rect};
use resident_formats::sniff::FileType;
use resident_formats::texels::{self, Codec};
use wgpu::TextureFormat;

use crate::jobs::{Chunks, Fetch, File, LoadContext, TextureData, decode_chunk};

const FORMAT: TextureFormat = TextureFormat::Rgba8UnormSrgb;
/// The coarsest tile is looked for down to this zoom.
const DEEPEST_START: u32 = 3;

/// `None` if the source has no such file, and never had.
fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error)
            if error.kind() == ErrorKind::NotFound && error.transient().is_none_or(|it| it.fault == Fault::Refused) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// With the name of its format.
fn parse(bytes: &[u8]) -> Result<(Image, &'static str)> {
    match FileType::of(bytes) {
        FileType::Image(name) => {
            let mut image = Image::parse(name, bytes)?;
            image.orientation = Default::default();
            Ok((image, name))
        }
        other => Err(other.instead_of("a PNG, JPEG or WebP tile")),
    }
}

/// With the function that gives a chunk's file, and where the image in that starts.
struct Files<F>(F);

impl<F: Fn(u32, [u32; 2], Rect) -> (Key, [u32; 2]) + MaybeSync> Chunks for Files<F> {
    fn read<'a>(
        &'a self,
        fetch: Fetch<'a>,
        level: u32,
        (place, rect): ([u32; 2], Rect),
    ) -> BoxFuture<'a, Result<Option<Vec<u8>>>> {
        Box::pin(async move {
            let (key, origin) = self.0(level, place, rect);
            // No format takes more than this for a texel, with room for overlap and metadata.
            let longest = 4 * rect.bytes(FORMAT) + (1 << 20);
            let Some(bytes) = unless_missing(File::new(&key).fetch_whole(fetch, longest).await)? else {
                return Ok(None);
            };
            let decode = async {
                let (image, name) = parse(&bytes)?;
                let own = Rect { origin, size: image.size() };
                if own.size.iter().zip(rect.size).any(|(&own, wanted)| own > 4 * wanted.max(1024)) {
                    return Err(Error::invalid(format!(
                        "it is {}x{}, which is far larger than the others",
                        own.size[0], own.size[1]
                    )));
                }
                let format = if image.own_format == TextureFormat::Rgba32Float { image.own_format } else { FORMAT };
                let scratch = image.scratch_bytes(bytes.len() as u64, format) + own.bytes(format);
                let _scratch = fetch.environment.memory.charge(Domain::Scratch, Bytes::new(scratch))?;
                let mut texels =
                    decode_chunk(fetch, (name, format), &bytes, || image.decode(&bytes, format, &|_| {})).await?;
                if let Some(codecs) = Codec::pair(format, FORMAT).filter(|_| format != FORMAT) {
                    texels = texels::convert(codecs, &texels, |it| it);
                }
                // Some tools cut the last tiles short.
                Ok(Raster { rect: own, format: FORMAT, bytes: texels }.into_part(rect).bytes)
            };
            decode.await.map(Some).map_err(|error| error.of(&key))
        })
    }
}

fn is_jpeg(path: &str) -> bool {
    [".jpg", ".jpeg"].iter().any(|end| path.to_ascii_lowercase().ends_with(end))
}

#[cfg(feature = "dzi")]
pub(in crate::loaders) async fn deep_zoom(context: &LoadContext) -> Result<TextureData> {
    let image = resident_formats::pyramid::deep_zoom::DeepZoom::parse(&context.read_text().await?)?;
    context.limits().check_tiled_size(image.size)?;
    let own = context.key().whole();
    let name = own.path().split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let folder = format!("{}_files", name.rsplit_once('.').map_or(name, |(stem, _)| stem));
    let mut levels = image.levels();
    // Those below the first that is one tile are quicker made than read.
    levels.truncate(1 + levels.iter().flatten().take_while(|level| level.grid() != [1; 2]).count());
    let is_opaque = is_jpeg(&image.path_of(0, [0; 2]));
    let locate = move |level, place, rect| {
        (own.sibling(&format!("{folder}/{}", image.path_of(level, place))), image.origin_of(rect))
    };
    // The coarsest level stands in for whatever is missing, so it must be there.
    let probe = async |count: usize| {
        let (key, _) = locate(count as u32 - 1, [0; 2], Rect::of_size([0; 2]));
        File::new(&key).probe(context.job().fetch()).await
    };
    if levels.len() > 1 && unless_missing(probe(levels.len()).await)?.is_none() {
        levels.pop();
    }
    probe(levels.len()).await?;
    Ok(TextureData::in_chunks(Layout { format: FORMAT, fit: Fit::Exact, levels, is_opaque }, Arc::new(Files(locate))))
}

/// Such as `tiles/{z}/{x}/{y}.png`.
#[derive(Clone)]
struct Pattern(String);

impl Pattern {
    fn key(&self, zoom: u32, [x, y]: [u32; 2]) -> Key {
        let fields = [("{z}", zoom), ("{x}", x), ("{y}", y), ("{-y}", (1 << zoom) - 1 - y)];
        Key::file(&fields.iter().fold(self.0.clone(), |path, (name, value)| path.replace(name, &value.to_string())))
    }

    /// Some of these places that have a tile, if any has. Most sets have the first.
    async fn present(&self, fetch: Fetch<'_>, zoom: u32, places: &[[u32; 2]]) -> Result<Vec<[u32; 2]>> {
        let probe = |&place: &[u32; 2]| async move {
            let found = unless_missing(File::new(&self.key(zoom, place)).probe(fetch).await)?;
            Ok::<_, Error>(found.map(|()| place))
        };
        match probe(&places[0]).await? {
            Some(first) => Ok(vec![first]),
            None => Ok(try_join_all(places[1..].iter().map(probe).collect::<Vec<_>>())
                .await?
                .into_iter()
                .flatten()
                .collect()),
        }
    }

    /// The coarsest zoom, and some of its tiles.
    async fn find_start(&self, fetch: Fetch<'_>) -> Result<(u32, Vec<[u32; 2]>)> {
        for zoom in 0..=DEEPEST_START {
            let places: Vec<_> =
                Level { size: [1 << zoom; 2], chunk: [1; 2] }.chunks_under(Rect::of_size([1 << zoom; 2])).collect();
            let present = self.present(fetch, zoom, &places).await?;
            if !present.is_empty() {
                return Ok((zoom, present));
            }
        }
        let cause = format!("there is no {}, and no other tile down to zoom {DEEPEST_START}", self.key(0, [0; 2]));
        Err(Error::new(ErrorKind::NotFound, cause))
    }

    /// Follows some tiles down for as long as they have children, and no further than `deepest`.
    async fn find_end(
        &self,
        fetch: Fetch<'_>,
        (mut zoom, mut places): (u32, Vec<[u32; 2]>),
        deepest: u32,
    ) -> Result<u32> {
        while zoom < deepest {
            let children = |&[x, y]: &[u32; 2]| [0, 1, 2, 3].map(|at| [2 * x + at % 2, 2 * y + at / 2]);
            places =
                self.present(fetch, zoom + 1, &places.iter().take(4).flat_map(children).collect::<Vec<_>>()).await?;
            if places.is_empty() {
                break;
            }
            zoom += 1;
        }
        Ok(zoom)
    }
}

/// A label such as `#zoom/18` names the finest zoom.
pub(in crate::loaders) async fn xyz(context: &LoadContext) -> Result<TextureData> {
    let named = context.label().map(|label| label.strip_prefix("zoom/").and_then(|zoom| zoom.parse::<u32>().ok()));
    let named = named
        .map(|zoom| zoom.ok_or_else(|| Error::invalid("a set of tiles has only labels like #zoom/18")))
        .transpose()?;
    let pattern = Pattern(context.key().path().into());
    let job = context.job();
    let (coarsest, places) = pattern.find_start(job.fetch()).await?;
    let first = pattern.key(coarsest, places[0]);
    let bytes = File::new(&first).fetch_whole(job.fetch(), 64 << 20).await?;
    let size = parse(&bytes).map_err(|error| error.of(&first))?.0.size();
    // Tiles are square, and only a last one is cut.
    let side = size[0].max(size[1]).max(1);
    let deepest = (context.limits().longest_tiled_side() / side).max(1).ilog2();
    let finest = match named {
        Some(zoom) => zoom.max(coarsest),
        None => pattern.find_end(job.fetch(), (coarsest, places), deepest).await?,
    };
    let side_at = |zoom: u32| u32::try_from(u64::from(side) << zoom.min(32)).unwrap_or(u32::MAX);
    context.limits().check_tiled_size([side_at(finest); 2])?;
    let levels = (coarsest..=finest).rev().map(|zoom| Some(Level { size: [side_at(zoom); 2], chunk: [side; 2] }));
    let layout = Layout { format: FORMAT, fit: Fit::Exact, levels: levels.collect(), is_opaque: is_jpeg(&pattern.0) };
    let locate = move |level: u32, place, rect: Rect| (pattern.key(finest - level, place), rect.origin);
    Ok(TextureData::in_chunks(layout, Arc::new(Files(locate))))
}
