//! Opens a texture file, and fetches any run of its levels.

use std::ops::Range;

use wgpu::{TextureDimension, TextureFormat, TextureViewDimension};

use super::region::{Head, Region};
use super::{Capabilities, Context, Environment, Reporter};
use crate::assets::{ColorSpace, Mips, Role, TextureInfo, TextureSettings};
use crate::budget::{Cached, Held, Needs};
use crate::error::{Error, Result};
use crate::formats;
use crate::formats::mips::Filter;
use crate::formats::sniff::FileType;
use crate::residency::{Progress, TextureShape};
use crate::units::{Bytes, Levels, MipLevel};

/// A texture whose header has been read.
pub(crate) struct TextureSupply {
    /// As the GPU gets it.
    pub info: TextureInfo,
    pub shape: TextureShape,
    region: Region,
    len: u64,
    container: Container,
    /// As the container decodes it, from its level 0, and with any chain that is built.
    decoded: TextureInfo,
    /// The finest levels that are left out, being over the device's limit.
    skipped: u32,
    /// For a file without a chain.
    builder: Option<Filter>,
    /// The start of the file, until the first fetch.
    head: Cached,
    built: Cached,
}

enum Container {
    #[cfg(feature = "ktx2")]
    Ktx2(formats::ktx2::Ktx2),
    #[cfg(any(feature = "png", feature = "jpeg"))]
    Image(formats::image::Image),
}

/// Some levels of a texture, without padding.
pub(crate) struct LevelData {
    held: Held,
    ranges: Vec<Range<usize>>,
}

impl LevelData {
    /// Finest first.
    pub fn levels(&self) -> impl Iterator<Item = &[u8]> {
        self.ranges.iter().map(|range| &self.held.blob.bytes[range.clone()])
    }
}

impl Container {
    fn parse(head: &Head) -> Result<Self> {
        match FileType::of(head.bytes()) {
            #[cfg(feature = "ktx2")]
            FileType::Ktx2 => formats::ktx2::Ktx2::parse(head.bytes(), head.len).map(Self::Ktx2),
            #[cfg(feature = "png")]
            FileType::Png => formats::image::Image::parse(FileType::Png, head.bytes(), head.len).map(Self::Image),
            #[cfg(feature = "jpeg")]
            FileType::Jpeg => formats::image::Image::parse(FileType::Jpeg, head.bytes(), head.len).map(Self::Image),
            #[allow(unreachable_patterns, reason = "reached where a feature is off")]
            off @ (FileType::Ktx2 | FileType::Png | FileType::Jpeg) => {
                Err(formats::sniff::feature_is_off(&format!("{off:?}").to_lowercase()))
            }
            other => Err(other.instead_of("a KTX2, PNG or JPEG texture")),
        }
    }

    fn info(&self) -> TextureInfo {
        match *self {
            #[cfg(feature = "ktx2")]
            Self::Ktx2(ref file) => file.info,
            #[cfg(any(feature = "png", feature = "jpeg"))]
            Self::Image(ref image) => image.info,
        }
    }
}

impl TextureSupply {
    pub(super) async fn open(context: &Context, region: Region, settings: &TextureSettings) -> Result<Self> {
        let environment = &*context.environment;
        let mut head = region.head(environment).await?;
        let mut container = Container::parse(&head);
        let is_image = matches!(FileType::of(head.bytes()), FileType::Png | FileType::Jpeg);
        if container.is_err() && is_image && (head.bytes().len() as u64) < head.len {
            // Metadata of any length may come before an image's size.
            let len = head.len;
            drop(head);
            head = region.first(environment, len).await?;
            container = Container::parse(&head);
        }
        let container = container?;

        let mut warn = |message| context.parent.warn(message);
        let (decoded, builder) = adapt(container.info(), settings, &environment.capabilities, &mut warn)?;
        let (mut info, skipped) = within_limits(decoded, &environment.capabilities.limits, &mut warn)?;
        let shape = environment.capabilities.rules.shape(&info);
        info.device_bytes = shape.charge(MipLevel::FINEST);
        let [cached_head, built] = [(); 2].map(|()| environment.memory.cached());
        if !is_image || head.bytes().len() as u64 == head.len {
            cached_head.put(&head.held);
        }
        Ok(Self { info, shape, region, len: head.len, container, decoded, skipped, builder, head: cached_head, built })
    }

    pub async fn fetch(&self, environment: &Environment, levels: Levels, report: Reporter<'_>) -> Result<LevelData> {
        let wanted = levels.start + self.skipped..levels.end + self.skipped;
        let Some(builder) = self.builder else { return self.stored(environment, wanted, report).await };
        let held = match self.built.get() {
            Some(held) => held,
            None => {
                let finish = |chain: &mut Vec<u8>| builder.extend(&self.decoded, chain);
                self.decode(environment, 0..1, self.decoded.packed_bytes(0..self.decoded.mips), finish, report).await?
            }
        };
        // A texture that is uploaded all at once does not stream, and will not ask again.
        if levels != (0..self.info.mips) {
            self.built.put(&held);
        }
        Ok(LevelData { held, ranges: self.packed_ranges(0, wanted) })
    }

    /// Where `levels` are in a buffer that starts with level `first`.
    fn packed_ranges(&self, first: u32, levels: Levels) -> Vec<Range<usize>> {
        let offset = |level| self.decoded.packed_bytes(first..level) as usize;
        levels.map(|level| offset(level)..offset(level + 1)).collect()
    }

    async fn stored(&self, environment: &Environment, levels: Levels, report: Reporter<'_>) -> Result<LevelData> {
        #[cfg(feature = "ktx2")]
        #[allow(irrefutable_let_patterns, reason = "it is the only container where the other features are off")]
        if let Container::Ktx2(file) = &self.container
            && file.is_raw()
            && !self.decodes_blocks()
        {
            let mut span = self.span(levels.clone());
            let head = self.head.get().filter(|head| head.blob.bytes.len() as u64 >= span.end);
            self.head.clear();
            let held = if let Some(head) = head {
                span.start = 0;
                head
            } else {
                let grant = environment.memory.admit(Needs::encoded(Bytes::new(span.end - span.start))).await?;
                grant.keep_encoded(self.region.read(environment, span.clone()).await?)
            };
            let within = |range: &Range<u64>| (range.start - span.start) as usize..(range.end - span.start) as usize;
            let ranges = file.levels[levels.start as usize..levels.end as usize].iter().map(within).collect();
            return Ok(LevelData { held, ranges });
        }
        let held =
            self.decode(environment, levels.clone(), self.decoded.packed_bytes(levels.clone()), |_| {}, report).await?;
        Ok(LevelData { held, ranges: self.packed_ranges(levels.start, levels) })
    }

    fn decodes_blocks(&self) -> bool {
        self.container.info().format.is_compressed() && !self.decoded.format.is_compressed()
    }

    /// The bytes of the file that hold `levels`.
    #[allow(unused_variables, reason = "only some containers store levels")]
    fn span(&self, levels: Levels) -> Range<u64> {
        match self.container {
            #[cfg(feature = "ktx2")]
            Container::Ktx2(ref file) => {
                let ranges = file.levels[levels.start as usize..levels.end as usize].iter().cloned();
                ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
            }
            #[cfg(any(feature = "png", feature = "jpeg"))]
            Container::Image(_) => 0..self.len,
        }
    }

    /// Reads and decodes stored `levels`, and lets `finish` grow them to `final_len` bytes.
    async fn decode(
        &self,
        environment: &Environment,
        levels: Levels,
        final_len: u64,
        finish: impl FnOnce(&mut Vec<u8>),
        report: Reporter<'_>,
    ) -> Result<Held> {
        let span = self.span(levels.clone());
        let scratch = match self.container {
            #[cfg(feature = "ktx2")]
            Container::Ktx2(ref file) => {
                file.scratch_bytes(levels.start)
                    + u64::from(self.decodes_blocks()) * file.info.geometry(levels.start).bytes()
            }
            #[cfg(any(feature = "png", feature = "jpeg"))]
            Container::Image(ref image) => image.scratch_bytes,
        };
        let [encoded, decoded, scratch] = [span.end - span.start, final_len, scratch].map(Bytes::new);
        let grant = environment.memory.admit(Needs { encoded, decoded, scratch }).await?;
        let head = self
            .head
            .get()
            .and_then(|head| Some(head.blob.bytes.get(span.start as usize..span.end as usize)?.to_vec()));
        self.head.clear();
        let bytes = match head {
            Some(bytes) => bytes,
            None => self.region.read(environment, span.clone()).await?,
        };
        report(Progress::Decoding);
        let mut texels = match self.container {
            #[cfg(feature = "ktx2")]
            Container::Ktx2(ref file) => self.decode_ktx2(file, levels, span.start, &bytes)?,
            #[cfg(any(feature = "png", feature = "jpeg"))]
            Container::Image(ref image) => image.decode(&bytes)?,
        };
        drop(bytes);
        finish(&mut texels);
        Ok(grant.keep_decoded(texels))
    }

    #[cfg(feature = "ktx2")]
    fn decode_ktx2(&self, file: &formats::ktx2::Ktx2, levels: Levels, offset: u64, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut texels = vec![0; self.decoded.packed_bytes(levels.clone()) as usize];
        for (level, place) in levels.clone().zip(self.packed_ranges(levels.start, levels)) {
            let stored = &file.levels[level as usize];
            let stored = &bytes[(stored.start - offset) as usize..(stored.end - offset) as usize];
            if self.decodes_blocks() {
                let mut blocks = vec![0; file.info.geometry(level).bytes() as usize];
                file.unpack(level, stored, &mut blocks)?;
                formats::blocks::decode(file.info.format, file.info.level_size(level), &blocks, &mut texels[place]);
            } else {
                file.unpack(level, stored, &mut texels[place])?;
            }
        }
        Ok(texels)
    }
}

/// Decides the format, shape and chain that the file's texture gets on this device with these settings.
fn adapt(
    mut info: TextureInfo,
    settings: &TextureSettings,
    capabilities: &Capabilities,
    warn: &mut dyn FnMut(String),
) -> Result<(TextureInfo, Option<Filter>)> {
    use TextureViewDimension::{D2, D2Array};
    info.dimension = match (info.dimension, settings.role.dimension()) {
        (found, wanted) if found == wanted || settings.role == Role::Any => found,
        (D2, D2Array) => D2Array,
        (D2Array, D2) if info.size.depth_or_array_layers == 1 => D2,
        (found, wanted) => {
            return Err(Error::invalid(format!("it is a {found:?} texture, and a {wanted:?} one is needed here")));
        }
    };
    info.format = match settings.wanted_color_space() {
        Some(ColorSpace::Srgb) => info.format.add_srgb_suffix(),
        Some(ColorSpace::Linear) => info.format.remove_srgb_suffix(),
        None => info.format,
    };

    let full_chain = info.size.max_mips(info.texture_dimension());
    let is_volume = info.texture_dimension() == TextureDimension::D3;
    let lacks_chain = info.mips == 1 && full_chain > 1 && settings.mips != Mips::Stored;
    if info.format.is_compressed() {
        let (format, plain) = (info.format, plain_format(info.format));
        let needs = format.required_features()
            | if is_volume { wgpu::Features::TEXTURE_COMPRESSION_BC_SLICED_3D } else { wgpu::Features::empty() };
        let reason = if !capabilities.features.contains(needs) {
            Some("the device lacks that format")
        } else if !info.can_start_at(MipLevel::FINEST) {
            Some("its size is no whole number of blocks")
        } else if lacks_chain && settings.mips == Mips::Always && Filter::new(plain, settings.role).is_some() {
            Some("it has no mips, and they are built from the decoded texels")
        } else {
            None
        };
        if let Some(reason) = reason {
            warn(format!("{format:?} is decoded to {plain:?}, which takes more memory: {reason}"));
            info.format = plain;
        }
    }
    let builder = Filter::new(info.format, settings.role).filter(|_| lacks_chain && !is_volume);
    if builder.is_some() {
        info.mips = full_chain;
    } else if lacks_chain {
        warn(format!("it has no mips, and none are built for this {:?} texture, so it cannot stream", info.format));
    }
    Ok((info, builder))
}

fn plain_format(format: TextureFormat) -> TextureFormat {
    #[cfg(feature = "ktx2")]
    return formats::blocks::decoded_format(format);
    #[cfg(not(feature = "ktx2"))]
    return format;
}

/// Leaves out the levels that are too large for the device, and says how many those are.
fn within_limits(
    whole: TextureInfo,
    limits: &wgpu::Limits,
    warn: &mut dyn FnMut(String),
) -> Result<(TextureInfo, u32)> {
    let is_volume = whole.texture_dimension() == TextureDimension::D3;
    let longest = if is_volume { limits.max_texture_dimension_3d } else { limits.max_texture_dimension_2d };
    let (width, height, third) = (whole.size.width, whole.size.height, whole.size.depth_or_array_layers);
    if !is_volume && third > limits.max_texture_array_layers {
        let limit = limits.max_texture_array_layers;
        return Err(Error::unsupported(format!("it has {third} layers, and the device allows {limit}")));
    }
    let fits = |&level: &u32| {
        let size = whole.level_size(level);
        let side = size.width.max(size.height).max(if is_volume { size.depth_or_array_layers } else { 1 });
        side <= longest && whole.can_start_at(MipLevel::new(level))
    };
    let too_large = format!("it is {width}x{height}, and the device allows {longest} a side");
    let skipped = (0..whole.mips).find(fits).ok_or_else(|| Error::unsupported(too_large.clone()))?;
    if skipped > 0 {
        warn(format!("{too_large}, so it starts at level {skipped}"));
    }
    Ok((TextureInfo { size: whole.level_size(skipped), mips: whole.mips - skipped, ..whole }, skipped))
}
