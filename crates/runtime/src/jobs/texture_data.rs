//! A texture before it is adapted to a device: its shape, and where its levels come from.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use resident_core::platform::{BoxFuture, MaybeSync};
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{Expectation, Role, Scalar, TextureInfo, TextureSettings};
use resident_formats::names::format_name;
use resident_formats::pyramid::tile_file::TileFile;
use resident_formats::pyramid::{Layout, Rect};
use wgpu::{Extent3d, TextureFormat, TextureViewDimension};

use super::tiles::{Chunks, Ranges, Strips};
use super::{Fetch, File};

/// Turns the stored bytes of a level into its texels.
pub(super) trait Decode: MaybeSync {
    fn decode(&self, info: &TextureInfo, level: u32, stored: &[u8]) -> Result<Vec<u8>>;
}

impl<F: Fn(&TextureInfo, u32, &[u8]) -> Result<Vec<u8>> + MaybeSync> Decode for F {
    fn decode(&self, info: &TextureInfo, level: u32, stored: &[u8]) -> Result<Vec<u8>> {
        self(info, level, stored)
    }
}

pub(super) enum Stored {
    /// Whole levels, finest first.
    Memory(Vec<u8>),
    /// The pieces of each level.
    File(File, Vec<Vec<Range<u64>>>),
    /// An image of any size, of which only some levels may fit on the GPU.
    Chunks(Layout, Arc<dyn Chunks>),
    /// The decoder needs none.
    Nothing,
}

/// What a loader knows of the settings that matter for its file.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Traits {
    /// The file has no alpha.
    pub is_opaque: bool,
    /// What the loader gives depends on the use of alpha.
    pub follows_alpha_use: bool,
    /// The file has an EXIF orientation that changes it.
    pub is_turned: bool,
    /// The loader gives plain texels, since the device has no compressed format.
    pub lacks_feature: bool,
    /// The file's colours are multiplied by alpha, and the loader undoes that.
    #[cfg_attr(not(feature = "cook"), allow(dead_code, reason = "only the cooker asks"))]
    pub is_premultiplied: bool,
}

/// A texture that the host makes for [`Resources::create`](crate::Resources::create), or that a loader has found.
///
/// A level is the rows of each layer in turn, without padding. If something here makes no sense, the asset fails with
/// the reason.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::{TextureData, wgpu::TextureFormat};
/// let red = TextureData::new(TextureFormat::Rgba8UnormSrgb, [2, 2], [255, 0, 0, 255].repeat(4));
/// let grey = TextureData::produced(TextureFormat::R8Unorm, [8192, 8192], |_level, size| {
///     Ok(vec![128; (size.width * size.height) as usize])
/// });
/// ```
#[must_use]
pub struct TextureData {
    /// It has no `mips` where they follow from the rest.
    pub(super) info: TextureInfo,
    pub(super) stored: Stored,
    pub(super) decoder: Option<Box<dyn Decode>>,
    /// What the decoder needs for itself, for level 0.
    pub(super) scratch: Bytes,
    /// A loader may leave them to the request.
    pub(super) settings: Option<TextureSettings>,
    /// The size and the levels of the file that it was cooked from.
    pub(super) original: Option<(Extent3d, u32)>,
    /// Stands for the decoder in the derived cache.
    pub(super) decoder_name: Option<&'static str>,
    pub(crate) traits: Traits,
    /// Gives what the decoder does, a few rows at a time.
    pub(crate) strips: Option<Strips>,
    /// The file from which a built-in loader has all of it.
    pub(crate) parsed_from: Option<File>,
    /// Does what the decoder does.
    #[cfg(target_family = "wasm")]
    pub(crate) decode_job: Option<resident_formats::decode_job::DecodeJob>,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Chunks that the host makes.
struct Produced<F>(F);

impl<F: Fn(u32, [u32; 2], [u32; 2]) -> Result<Option<Vec<u8>>, Failure> + MaybeSync> Chunks for Produced<F> {
    fn read<'a>(
        &'a self,
        _: Fetch<'a>,
        level: u32,
        (_, rect): ([u32; 2], Rect),
    ) -> BoxFuture<'a, Result<Option<Vec<u8>>>> {
        let failed = |error| Error::invalid(format!("its producer failed: {error}"));
        Box::pin(async move { self.0(level, rect.origin, rect.size).map_err(failed) })
    }
}

impl TextureData {
    fn flat(format: TextureFormat, [width, height]: [u32; 2], stored: Stored) -> Self {
        let size = Extent3d { width, height, depth_or_array_layers: 1 };
        let info = TextureInfo::new(format, TextureViewDimension::D2, size, 0);
        Self {
            info,
            stored,
            decoder: None,
            scratch: Bytes::ZERO,
            settings: None,
            original: None,
            decoder_name: None,
            traits: Traits::default(),
            strips: None,
            parsed_from: None,
            #[cfg(target_family = "wasm")]
            decode_job: None,
        }
    }

    /// A texture from memory, which is resident whole. `texels` is level 0, or several levels, finest first. They are
    /// freed once they are on the GPU.
    pub fn new(format: TextureFormat, size: [u32; 2], texels: impl Into<Vec<u8>>) -> Self {
        Self::flat(format, size, Stored::Memory(texels.into()))
    }

    /// A texture that streams like a file. `produce` is called on a worker, with a level and its size, each time that
    /// the level is needed. An error or a panic in it fails the asset.
    pub fn produced(
        format: TextureFormat,
        size: [u32; 2],
        produce: impl Fn(MipLevel, Extent3d) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>>
        + MaybeSync
        + 'static,
    ) -> Self {
        Self::flat(format, size, Stored::Nothing).decoder(Bytes::ZERO, move |level, size, _| {
            produce(level, size)
                .map_err(|error| Error::invalid(format!("its producer failed at level {level}: {error}")))
        })
    }

    /// An image of any size that is made piece by piece, for a [tiled](TextureSettings::tiled) texture.
    ///
    /// `produce` is called on a worker with a level, and the origin and the size of a rectangle in that, of up to 256 a side. Each
    /// level is half the size of the one before, rounded down. With `None` the coarser level shows there. An error or a panic fails
    /// the tiles of that rectangle, and the others go on.
    ///
    /// ```
    /// # mod resident { pub use resident_runtime::*; }
    /// # use resident::{Role, TextureData, TextureSettings, wgpu::TextureFormat};
    /// let plain = TextureData::produced_in_tiles(TextureFormat::Rgba8UnormSrgb, [1 << 20; 2], |_level, _origin, [width, height]| {
    ///     Ok(Some([90, 140, 60, 255].repeat((width * height) as usize)))
    /// });
    /// let plain = plain.settings(TextureSettings::new(Role::BaseColor).tiled());
    /// ```
    pub fn produced_in_tiles(
        format: TextureFormat,
        size: [u32; 2],
        produce: impl Fn(u32, [u32; 2], [u32; 2]) -> Result<Option<Vec<u8>>, Box<dyn std::error::Error + Send + Sync>>
        + MaybeSync
        + 'static,
    ) -> Self {
        Self::flat(format, size, Stored::Chunks(Layout::whole_chain(format, size, false), Arc::new(Produced(produce))))
    }

    pub(crate) fn in_chunks(layout: Layout, chunks: Arc<dyn Chunks>) -> Self {
        let traits = Traits { is_opaque: layout.is_opaque, ..Traits::default() };
        Self { traits, ..Self::flat(layout.format, layout.size(), Stored::Chunks(layout, chunks)) }
    }

    pub(crate) fn of_tile_file(file: File, tiles: TileFile) -> Self {
        Self::in_chunks(tiles.layout.clone(), Arc::new(Ranges(file, move |level, rect| tiles.range_of(level, rect))))
    }

    /// Whether its settings ask for tiles.
    pub(super) fn is_to_be_tiled(&self) -> bool {
        let is_flat = self.info.dimension == TextureViewDimension::D2 && self.info.size.depth_or_array_layers == 1;
        is_flat && self.settings.as_ref().is_some_and(|it| it.tiles([self.info.size.width, self.info.size.height]))
    }

    /// A texture that streams from a file. For each level, finest first, `levels` has the ranges that make it up.
    pub fn in_file(format: TextureFormat, size: [u32; 2], file: File, levels: Vec<Vec<Range<u64>>>) -> Self {
        Self::flat(format, size, Stored::File(file, levels))
    }

    /// Turns the bytes of a level in the file into its texels, on a worker. `scratch` is what `decode` takes besides
    /// its result, for level 0.
    pub fn decoder(
        self,
        scratch: Bytes,
        decode: impl Fn(MipLevel, Extent3d, &[u8]) -> Result<Vec<u8>> + MaybeSync + 'static,
    ) -> Self {
        let decode =
            move |info: &TextureInfo, level, bytes: &[u8]| decode(MipLevel::new(level), info.level_size(level), bytes);
        Self {
            decoder: Some(Box::new(decode)),
            scratch,
            #[cfg(target_family = "wasm")]
            decode_job: None,
            ..self
        }
    }

    /// Treats it as an image: the derived cache keeps the chain that is built from what its decoder makes, and it may be
    /// [compressed](TextureSettings::compress). What the decoder makes must depend only on the level's bytes, the format and the size. `name` stands for the decoder and its version.
    pub fn cacheable(mut self, name: &'static str) -> Self {
        self.decoder_name = Some(name);
        self
    }

    /// For a cooked texture: what [`TextureInfo`] says of its file.
    pub fn cooked_from(mut self, size: Extent3d, levels: u32) -> Self {
        self.original = Some((size, levels));
        self
    }

    /// Makes it an array, a cube or a volume, of `count` layers, faces or slices.
    pub fn layers(mut self, dimension: TextureViewDimension, count: u32) -> Self {
        self.info.dimension = dimension;
        self.info.size.depth_or_array_layers = count;
        self.info.stored_size = self.info.size;
        self
    }

    /// Sets how many levels a producer has; by default, all down to one texel. From only one, the others are built.
    pub fn levels(mut self, count: u32) -> Self {
        self.info.mips = count.max(1);
        self
    }

    /// Sets its role, its usages and the rest, as for a file.
    pub fn settings(mut self, settings: impl Into<TextureSettings>) -> Self {
        self.settings = Some(settings.into());
        self
    }

    pub(super) fn file(&self) -> Option<&File> {
        if let Stored::File(file, _) = &self.stored { Some(file) } else { None }
    }

    pub(crate) fn expectation(&self) -> Expectation {
        let settings = self.settings.clone().unwrap_or_default();
        use TextureViewDimension::{Cube, D2Array, D3};
        let shaped = [Role::Cube, Role::Array, Role::Volume].into_iter().zip([Cube, D2Array, D3]);
        let shaped = shaped.filter(|&(_, it)| it == self.info.dimension && settings.role == Role::Any);
        Expectation {
            role: shaped.map(|(role, _)| role).next().unwrap_or(settings.role),
            scalar: settings.scalar().unwrap_or(Scalar::of_format(self.info.format)),
        }
    }

    /// The shape with its number of levels, if it is one that a texture can have.
    pub(super) fn checked_info(&self, limits: &Limits) -> Result<TextureInfo> {
        use TextureViewDimension as D;
        let mut info = self.info;
        let format = info.format;
        let Extent3d { width, height, depth_or_array_layers: third } = info.size;
        let name = format_name(format);
        if !format.has_color_aspect() || format.block_copy_size(None).is_none() {
            return Err(Error::unsupported(format!("{name} is no colour format")));
        }
        limits.check_size(info.size)?;
        let is_possible = match info.dimension {
            D::D1 => false,
            D::D2 => third == 1,
            D::Cube => third == 6 && width == height,
            D::CubeArray => third % 6 == 0 && width == height,
            D::D2Array | D::D3 => true,
        };
        if !is_possible {
            return Err(Error::invalid(format!("{width}x{height}x{third} cannot be a {:?} texture", info.dimension)));
        }
        let most = info.size.max_mips(info.texture_dimension());
        if let Stored::Memory(texels) = &self.stored {
            let len = texels.len() as u64;
            let first = info.packed_bytes(0..1);
            let whole_levels = (1..=most).find(|&mips| info.packed_bytes(0..mips) == len);
            info.mips = whole_levels.ok_or_else(|| {
                Error::invalid(format!(
                    "{len} bytes are not whole levels of {width}x{height} {name}: the first takes {first}"
                ))
            })?;
        }
        if let Stored::File(_, levels) = &self.stored {
            if levels.is_empty() || levels.iter().flatten().any(|range| range.start > range.end) {
                return Err(Error::invalid("it has no levels, or one that ends before it starts"));
            }
            info.mips = u32::try_from(levels.len()).unwrap_or(u32::MAX);
        }
        if info.mips > most {
            return Err(Error::invalid(format!("a texture of {width}x{height} cannot have {} levels", info.mips)));
        }
        if info.mips == 0 {
            info.mips = most;
        }
        info.stored_mips = info.mips;
        Ok(info)
    }
}

impl fmt::Debug for TextureData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextureData")
            .field("format", &self.info.format)
            .field("size", &self.info.size)
            .finish_non_exhaustive()
    }
}
