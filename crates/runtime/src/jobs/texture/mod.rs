//! Fetches any run of a texture's levels, as often as it is needed.

mod built;
mod first_use;
mod kept;
mod renewal;
mod sharing;
mod tiled;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use resident_core::budget::{Blob, Charge, Domain};
use resident_core::error::{Error, Result};
use resident_core::units::{Bytes, Levels, MipLevel};
use resident_core::{ChainShape, Progress};
use resident_formats::assets::{Residence, Role, Texels, TextureInfo, TextureSettings};
use resident_formats::purpose::Family;
use resident_formats::recipe::Recipe;
use resident_formats::{contrast, slices};
use tracing::Instrument as _;
use twox_hash::XxHash3_64;

use self::kept::KeptLevels;
use super::texture_data::{Decode, Stored, Traits};
use super::tiles::{Pyramid, TileSource};
use super::{Environment, Fetch, File, TextureData, file};
use crate::host_memory::{Cached, Held, Needs, Pass, Turn};

/// What any decoder may take, however small its level is.
const DECODER_BYTES: u64 = 1 << 20;
/// It is decoded sooner than a worker would answer.
#[cfg(target_family = "wasm")]
const SMALL_LEVEL: u64 = 4 << 10;

/// A texture whose size on the GPU is known.
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct TextureSource {
    /// As the GPU gets it.
    pub info: TextureInfo,
    pub shape: ChainShape,
    pub residence: Residence,
    pub(crate) tiles: Option<Box<TileSource>>,
    /// Made by the first fetch, if the residence asks for it.
    pub host: OnceLock<Arc<Texels>>,
    /// Of each level above the tail, as far as fetching the tail has shown that.
    pub contrasts: OnceLock<Vec<f32>>,
    /// The mean alpha of its tail, once that has been fetched.
    pub opacity: OnceLock<Option<f32>>,
    pub traits: Traits,
    /// It takes more memory than it would if the device had a feature for compressed formats.
    pub lacks_feature: bool,
    /// It has been compressed because it was only streamed.
    pub is_lossy_unasked: bool,
    /// It leaves out the compression of an image.
    recipe: Recipe,
    /// For the versions that start at a level which is no whole number of blocks, if it has any.
    decoded: Option<Box<Recipe>>,
    origin: TextureInput,
    decoder: Option<Arc<dyn Decode>>,
    #[cfg(target_family = "wasm")]
    decode_job: Option<resident_formats::decode_job::DecodeJob>,
    scratch: Bytes,
    /// The start of the file, until the first fetch.
    head: Cached,
    /// If its chain is built from level 0, and it may stream.
    kept: Option<Box<KeptLevels>>,
    decoder_name: Option<&'static str>,
    /// Of what its loader has read.
    digest: Option<u64>,
    /// Of each level in the file, or 0 until that has been read.
    level_digests: Arc<[AtomicU64]>,
    /// Unless it can be had from a file again.
    settings: Option<Box<TextureSettings>>,
    /// For what the decoder holds.
    _charges: Vec<Charge>,
}

enum TextureInput {
    /// Until it has been uploaded.
    Memory(Mutex<Option<Arc<Blob>>>),
    File(File, Vec<Vec<Range<u64>>>),
    /// With the level of it that is the first here.
    Pyramid(Arc<Pyramid>, u32),
    Nothing,
}

/// Some levels of a texture, without padding.
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct LevelData {
    /// Finest first.
    places: Vec<(Arc<Blob>, Range<usize>)>,
    _pass: Pass,
    _turn: Option<Turn>,
}

impl LevelData {
    fn within(Held { blob, pass }: Held, ranges: Vec<Range<usize>>) -> Self {
        Self { places: ranges.into_iter().map(|range| (blob.clone(), range)).collect(), _pass: pass, _turn: None }
    }

    /// Finest first.
    pub fn levels(&self) -> impl Iterator<Item = &[u8]> {
        self.places.iter().map(|(blob, range)| &blob.bytes[range.clone()])
    }
}

#[doc(hidden)]
impl TextureSource {
    pub(crate) fn new(environment: &Environment, mut data: TextureData, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let settings = data.settings.clone().unwrap_or_default();
        let pyramid = tiled::take_pyramid(environment, &mut data)?;
        let capabilities = environment.capabilities();
        let residence = settings.residence;
        let device = match residence {
            Residence::Host => (wgpu::Features::all(), &wgpu::Limits::unlimited()),
            _ => (capabilities.features, &capabilities.limits),
        };
        let recipe = Recipe::new(data.checked_info(&environment.limits)?, &settings, device, warn)?;
        let decoded = recipe.info.format.is_compressed().then(|| recipe.decoded(&settings, device)).flatten();
        let mut shape = capabilities.rules.shape(&recipe.info, decoded.as_ref().map(|it| it.info.format));
        shape.weight = weight_of(settings.role);
        let origin = match data.stored {
            Stored::Memory(texels) => {
                shape.tail = MipLevel::FINEST;
                let charge = environment.memory.charge(Domain::Decoded, Bytes::of(&texels))?;
                TextureInput::Memory(Mutex::new(Some(Blob::new(texels, charge))))
            }
            Stored::File(file, levels) => TextureInput::File(file, levels),
            Stored::Chunks(..) | Stored::Nothing => {
                pyramid.map_or(TextureInput::Nothing, |(it, first)| TextureInput::Pyramid(it, first))
            }
        };
        let device_bytes = if residence == Residence::Host { Bytes::ZERO } else { shape.charge(MipLevel::FINEST) };
        let needs_decoding = shape.tops_above(MipLevel::new(shape.levels())).any(|top| !recipe.info.can_start_at(top));
        let may_stream = residence == Residence::Device && !matches!(origin, TextureInput::Memory(_));
        let kept =
            (recipe.builds_chain() && may_stream).then(|| Box::new(KeptLevels::new(&recipe, &environment.memory)));
        let is_decoded = recipe.stored.format.is_compressed() && !recipe.info.format.is_compressed();
        let lacks_feature = is_decoded && !device.0.contains(recipe.stored.format.required_features());
        let mut info = recipe.info;
        info.device_bytes = device_bytes;
        if let Some(original) = data.original {
            (info.stored_size, info.stored_mips) = original;
        }
        let (tiles, wish) = match &origin {
            TextureInput::Pyramid(pyramid, _) if info.is_tiled() => {
                let (tiles, wish) = tiled::tiles_of(environment, pyramid.clone(), &settings)?;
                info.tile_format = Some(tiles.format);
                (Some(Box::new(tiles)), wish)
            }
            _ => (None, None),
        };
        let lacks_feature = wish.map_or(lacks_feature || data.traits.lacks_feature, |it| it.family == Family::None);
        let host = OnceLock::new();
        Ok(Self {
            tiles,
            info,
            shape,
            residence,
            host,
            contrasts: OnceLock::new(),
            opacity: OnceLock::new(),
            digest: None,
            level_digests: (0..recipe.stored.mips).map(|_| AtomicU64::new(0)).collect(),
            settings: (!matches!(origin, TextureInput::File(..))).then(|| Box::new(settings.clone())),
            traits: data.traits,
            lacks_feature,
            is_lossy_unasked: false,
            recipe,
            decoded: decoded.filter(|_| needs_decoding).map(Box::new),
            origin,
            decoder: data.decoder.map(Arc::from),
            #[cfg(target_family = "wasm")]
            decode_job: data.decode_job,
            scratch: data.scratch,
            head: environment.memory.cached(),
            kept,
            decoder_name: data.decoder_name,
            _charges: Vec::new(),
        })
    }

    /// Takes over what its loader has read and reserved.
    pub(super) fn adopt(&mut self, head: Option<Arc<Blob>>, charges: Vec<Charge>, digest: Option<u64>) {
        if let Some(head) = head {
            self.head.put(&head);
        }
        self._charges = charges;
        self.digest = digest;
    }

    fn recipe_from(&self, top: MipLevel) -> &Recipe {
        self.decoded.as_deref().filter(|_| !self.info.can_start_at(top)).unwrap_or(&self.recipe)
    }

    /// Of the versions that start at a level which is no whole number of blocks.
    fn decoded_format(&self) -> Option<wgpu::TextureFormat> {
        Some(self.decoded.as_deref().unwrap_or(&self.recipe).info.format).filter(|format| !format.is_compressed())
    }

    /// With the format of a version that starts at `top`.
    pub fn info_from(&self, top: MipLevel) -> &TextureInfo {
        if self.info.can_start_at(top) { &self.info } else { &self.recipe_from(top).info }
    }

    /// The first of `levels` is the top of the version that they are for.
    pub(crate) async fn fetch(&self, fetch: Fetch<'_>, levels: Levels) -> Result<LevelData> {
        let tail = self.shape.tail.get();
        let data = self.fetch_levels(fetch, levels.clone()).await?;
        if let Some(bytes) = tail.checked_sub(levels.start).and_then(|at| data.levels().nth(at as usize)) {
            self.opacity.get_or_init(|| contrast::opacity(self.info_from(MipLevel::new(levels.start)), tail, bytes));
        }
        // Most images have about the same contrast in every octave.
        if let Some(bytes) = data.levels().next().filter(|_| levels.start == tail && tail > 0) {
            self.contrasts.get_or_init(|| {
                contrast::of(self.info_from(self.shape.tail), tail, bytes)
                    .map(|it| vec![it; tail as usize])
                    .unwrap_or_default()
            });
        }
        Ok(data)
    }

    async fn fetch_levels(&self, fetch: Fetch<'_>, levels: Levels) -> Result<LevelData> {
        if self.residence == Residence::Device {
            return self.make(fetch, levels).await;
        }
        let host = match self.host.get() {
            Some(host) => host,
            None => {
                let data = self.make(fetch, 0..self.info.mips).await?;
                let blob = data.places[0].0.clone();
                let levels = data.places.iter().map(|(_, range)| range.clone()).collect();
                self.host.get_or_init(|| Arc::new(Texels { info: self.info, blob, levels }))
            }
        };
        if self.info_from(MipLevel::new(levels.start)).format != self.info.format {
            return self.make(fetch, levels).await;
        }
        let ranges = host.levels[levels.start as usize..levels.end as usize].to_vec();
        Ok(LevelData::within(fetch.environment.memory.hold(host.blob.clone()), ranges))
    }

    /// Frees the texels that the texture was made from. Such a texture never changes its levels.
    pub fn uploaded(&self) {
        if let TextureInput::Memory(texels) = &self.origin {
            texels.lock().take();
        }
    }

    async fn make(&self, fetch: Fetch<'_>, levels: Levels) -> Result<LevelData> {
        let recipe = self.recipe_from(MipLevel::new(levels.start));
        let wanted = levels.start + recipe.skipped..levels.end + recipe.skipped;
        if recipe.builds_chain() {
            return Box::pin(self.build(fetch, levels)).await;
        }
        if recipe.changes_nothing()
            && let Some(raw) = self.raw(fetch, wanted.clone()).await?
        {
            return Ok(raw);
        }
        let grant = fetch.admit(self.needs_for(recipe, wanted.clone())).await?;
        let read = self.read(fetch, wanted.clone()).await?;
        let held = grant.keep_decoded(self.decode(fetch, recipe, wanted.clone(), &read).await?);
        Ok(LevelData::within(held, recipe.whole.packed_ranges(wanted.start, wanted)))
    }

    /// The pieces of `levels`, and the reads that cover them.
    fn locate(&self, levels: Levels) -> (&[Vec<Range<u64>>], Vec<Range<u64>>) {
        let TextureInput::File(_, all) = &self.origin else { return (&[], Vec::new()) };
        let pieces = &all[levels.start as usize..levels.end as usize];
        (pieces, file::merged(pieces.iter().flatten().cloned()))
    }

    /// The reads that cover the stored `levels`.
    async fn read(&self, fetch: Fetch<'_>, levels: Levels) -> Result<Vec<Vec<u8>>> {
        let TextureInput::File(file, _) = &self.origin else { return Ok(Vec::new()) };
        let head = self.head.get();
        self.head.clear();
        let read = |range: &Range<u64>| {
            let known = head.as_ref().filter(|head| range.end <= head.blob.bytes.len() as u64);
            let known = known.map(|it| it.blob.bytes[range.start as usize..range.end as usize].to_vec());
            let range = range.clone();
            async move {
                match known {
                    Some(bytes) => Ok::<_, Error>(bytes),
                    None => Ok(file.read(fetch.reads(), range).await?.bytes),
                }
            }
        };
        let (pieces, reads) = self.locate(levels.clone());
        let read: Vec<Vec<u8>> = try_join_all(reads.iter().map(read).collect::<Vec<_>>()).await?;
        let digests = pieces.iter().zip(&self.level_digests[levels.start as usize..]);
        for (pieces, digest) in digests.filter(|(_, digest)| digest.load(Ordering::Relaxed) == 0) {
            let mut hash = 0;
            for (at, range) in pieces.iter().map(|piece| file::find(&reads, piece)) {
                for bytes in read[at][range].chunks(slices::PIECE) {
                    slices::pause().await;
                    hash = XxHash3_64::oneshot_with_seed(hash, bytes);
                }
            }
            digest.store(hash | 1, Ordering::Relaxed);
        }
        Ok(read)
    }

    fn texels(&self) -> Result<Option<Arc<Blob>>> {
        let TextureInput::Memory(texels) = &self.origin else { return Ok(None) };
        texels.lock().clone().map(Some).ok_or_else(|| Error::invalid("its texels were freed when it was uploaded"))
    }

    /// The levels without a copy, if they are stored as the GPU takes them.
    async fn raw(&self, fetch: Fetch<'_>, levels: Levels) -> Result<Option<LevelData>> {
        if let Some(texels) = self.texels()? {
            let ranges = self.recipe.stored.packed_ranges(0, levels);
            return Ok(Some(LevelData::within(fetch.environment.memory.hold(texels), ranges)));
        }
        // What the host keeps counts as decoded, and so is not the bytes as they were read.
        let (pieces, reads) = self.locate(levels.clone());
        let is_whole = |(level, pieces): (u32, &Vec<Range<u64>>)| matches!(&pieces[..], [only] if only.end - only.start == self.recipe.stored.geometry(level).bytes());
        if self.decoder.is_some()
            || self.residence != Residence::Device
            || reads.len() != 1
            || !levels.clone().zip(pieces).all(is_whole)
        {
            return Ok(None);
        }
        let grant = fetch.admit(Needs::encoded(total(&reads))).await?;
        let held = grant.keep_unstaged(self.read(fetch, levels).await?.remove(0));
        Ok(Some(LevelData::within(held, pieces.iter().map(|level| file::find(&reads, &level[0]).1).collect())))
    }

    /// As its loader gave it.
    #[cfg(feature = "cook")]
    pub fn stored(&self) -> &TextureInfo {
        &self.recipe.stored
    }

    /// The shape that it would have with another driver.
    #[cfg(feature = "pack")]
    pub(crate) fn shape_under(&self, rules: &crate::gpu::Rules) -> ChainShape {
        let shape = rules.shape(&self.info, self.decoded_format());
        let is_streamed = !matches!(self.origin, TextureInput::Memory(_));
        ChainShape { tail: if is_streamed { shape.tail } else { MipLevel::FINEST }, ..shape }
    }

    /// What is read for each level. An image without stored mips is read once, and kept.
    pub fn level_reads(&self) -> Vec<u64> {
        let stored =
            |level: u32| total(&self.locate(level + self.recipe.skipped..level + self.recipe.skipped + 1).1).get();
        (0..self.info.mips).map(|level| if self.recipe.builds_chain() { 0 } else { stored(level) }).collect()
    }

    /// What has still to be read for `levels`.
    pub(crate) fn bytes_to_read(&self, levels: Levels) -> u64 {
        if self.recipe.builds_chain() && !levels.is_empty() && self.level_digests[0].load(Ordering::Relaxed) == 0 {
            return total(&self.locate(0..1).1).get();
        }
        self.level_reads()[levels.start as usize..levels.end as usize].iter().sum()
    }

    /// For reading and decoding the stored `levels`.
    pub fn needs(&self, levels: Levels) -> Needs {
        self.needs_for(&self.recipe, levels)
    }

    fn needs_for(&self, recipe: &Recipe, levels: Levels) -> Needs {
        let (pieces, reads) = self.locate(levels.clone());
        let share = recipe.stored.geometry(0).bytes() / recipe.stored.geometry(levels.start).bytes();
        let for_decoder =
            self.decoder.as_ref().map_or(0, |_| (self.scratch.get() / share).saturating_add(DECODER_BYTES));
        let joined =
            pieces.iter().filter(|pieces| pieces.len() > 1).map(|pieces| total(pieces)).max().unwrap_or_default();
        let scratch = Bytes::new(for_decoder) + joined + Bytes::new(recipe.scratch_bytes(levels.clone()));
        let decoded = Bytes::new(recipe.whole.packed_bytes(recipe.made_from(levels.clone())));
        Needs { encoded: total(&reads), decoded, scratch }
    }

    /// Follows the recipe, from what was `read` for the stored `levels`.
    async fn decode(&self, fetch: Fetch<'_>, recipe: &Recipe, levels: Levels, read: &[Vec<u8>]) -> Result<Vec<u8>> {
        let (pieces, reads) = self.locate(levels.clone());
        (fetch.report)(Progress::Decoding);
        let texels = self.texels()?;
        let piece = |range| {
            let (at, range) = file::find(&reads, range);
            &read[at][range]
        };
        let made = recipe.make(levels.clone(), |level| {
            let stored = match (&texels, pieces.get((level - levels.start) as usize).map_or(&[][..], Vec::as_slice)) {
                (Some(texels), _) => texels.bytes[recipe.stored.packed_ranges(0, level..level + 1).remove(0)].into(),
                (None, [only]) => piece(only).into(),
                (None, pieces) => Cow::Owned(pieces.iter().map(piece).collect::<Vec<_>>().concat()),
            };
            async move {
                slices::pause().await;
                if let TextureInput::Pyramid(pyramid, first) = &self.origin {
                    return Box::pin(pyramid.whole_level(fetch, first + level, recipe.stored.format))
                        .await
                        .map(Cow::Owned);
                }
                #[cfg(target_family = "wasm")]
                if let Some(decode_job) =
                    self.decode_job.as_ref().filter(|_| recipe.stored.geometry(level).bytes() > SMALL_LEVEL)
                    && let Some(decoded) = fetch.environment.web_worker.decode(decode_job, level, &stored).await
                {
                    return decoded.map(Cow::Owned);
                }
                match &self.decoder {
                    Some(decoder) => decoder.decode(&recipe.stored, level, &stored).map(Cow::Owned),
                    None => Ok(stored),
                }
            }
        });
        made.instrument(tracing::debug_span!("decode")).await
    }
}

/// How much a missing level shows in the picture.
fn weight_of(role: Role) -> f32 {
    match role {
        Role::Normal => 0.5,
        Role::MetallicRoughness | Role::Occlusion => 0.125,
        _ => 1.0,
    }
}

fn total(ranges: &[Range<u64>]) -> Bytes {
    ranges.iter().map(|range| Bytes::new(range.end - range.start)).sum()
}
