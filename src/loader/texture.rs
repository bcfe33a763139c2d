//! Fetches any run of a texture's levels, as often as it is needed.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::region::Region;
use super::texture_data::{Decode, Stored};
use super::{Environment, Fetch, TextureData};
use crate::assets::{Residence, Texels, TextureInfo};
use crate::budget::{Blob, Cached, Domain, Held, Needs};
use crate::error::{Error, Result};
use crate::formats::recipe::Recipe;
use crate::residency::{Progress, TextureShape};
use crate::units::{Bytes, Levels, MipLevel};

/// What any decoder may take, however small its level is.
const DECODER_BYTES: u64 = 1 << 20;

/// A texture whose size on the GPU is known.
pub(crate) struct TextureSupply {
    /// As the GPU gets it.
    pub info: TextureInfo,
    pub shape: TextureShape,
    pub residence: Residence,
    /// Made by the first fetch, if the residence asks for it.
    pub host: OnceLock<Arc<Texels>>,
    recipe: Recipe,
    origin: Origin,
    decoder: Option<Box<dyn Decode>>,
    scratch: Bytes,
    /// The start of the file, until the first fetch.
    pub(super) head: Cached,
    built: Cached,
}

enum Origin {
    /// Until it has been uploaded.
    Memory(Mutex<Option<Arc<Blob>>>),
    File(Region, Vec<Range<u64>>),
    Nothing,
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

impl TextureSupply {
    pub fn new(environment: &Environment, data: TextureData, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let (capabilities, residence) = (&environment.capabilities, data.settings.residence);
        let device = match residence {
            Residence::Host => (wgpu::Features::all(), &wgpu::Limits::unlimited()),
            _ => (capabilities.features, &capabilities.limits),
        };
        let recipe = Recipe::new(data.checked_info()?, &data.settings, device, warn)?;
        let mut shape = capabilities.rules.shape(&recipe.info);
        let origin = match data.stored {
            Stored::Memory(texels) => {
                shape.tail = MipLevel::FINEST;
                let charge = environment.memory.charge(Domain::Decoded, Bytes::of(&texels))?;
                Origin::Memory(Mutex::new(Some(Blob::new(texels, charge))))
            }
            Stored::File(region, levels) => Origin::File(region, levels),
            Stored::Nothing => Origin::Nothing,
        };
        let device_bytes = if residence == Residence::Host { Bytes::ZERO } else { shape.charge(MipLevel::FINEST) };
        let [head, built] = [(); 2].map(|()| environment.memory.cached());
        let (info, host) = (TextureInfo { device_bytes, ..recipe.info }, OnceLock::new());
        Ok(Self {
            info,
            shape,
            residence,
            host,
            recipe,
            origin,
            decoder: data.decoder,
            scratch: data.scratch,
            head,
            built,
        })
    }

    pub async fn fetch(&self, fetch: Fetch<'_>, levels: Levels) -> Result<LevelData> {
        if self.residence == Residence::Device {
            return self.make(fetch, levels).await;
        }
        let host = match self.host.get() {
            Some(host) => host,
            None => {
                let LevelData { held, ranges } = self.make(fetch, 0..self.info.mips).await?;
                self.host.get_or_init(|| Arc::new(Texels { info: self.info, blob: held.blob.clone(), levels: ranges }))
            }
        };
        let ranges = host.levels[levels.start as usize..levels.end as usize].to_vec();
        Ok(LevelData { held: fetch.environment.memory.hold(host.blob.clone()), ranges })
    }

    /// Frees the texels that the texture was made from. Such a texture never changes its levels.
    pub fn uploaded(&self) {
        if let Origin::Memory(texels) = &self.origin {
            texels.lock().take();
        }
    }

    async fn make(&self, fetch: Fetch<'_>, levels: Levels) -> Result<LevelData> {
        let recipe = &self.recipe;
        let wanted = levels.start + recipe.skipped..levels.end + recipe.skipped;
        if !recipe.builds_chain() {
            let raw = if recipe.changes_nothing() { self.raw(fetch, wanted.clone()).await? } else { None };
            let ranges = recipe.whole.packed_ranges(wanted.start, wanted.clone());
            return match raw {
                Some(raw) => Ok(raw),
                None => Ok(LevelData { held: self.decode(fetch, wanted).await?, ranges }),
            };
        }
        let held = match self.built.get() {
            Some(held) => held,
            None => self.decode(fetch, 0..1).await?,
        };
        // A texture that is uploaded all at once does not stream, and will not ask again.
        if levels != (0..self.info.mips) {
            self.built.put(&held);
        }
        Ok(LevelData { held, ranges: recipe.whole.packed_ranges(0, wanted) })
    }

    /// The bytes of the file that hold `levels`, together and one by one.
    fn locate(&self, levels: Levels) -> (Range<u64>, &[Range<u64>]) {
        let Origin::File(_, all) = &self.origin else { return (0..0, &[]) };
        let ranges = &all[levels.start as usize..levels.end as usize];
        (ranges.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default(), ranges)
    }

    fn texels(&self) -> Result<Option<Arc<Blob>>> {
        let Origin::Memory(texels) = &self.origin else { return Ok(None) };
        texels.lock().clone().map(Some).ok_or_else(|| Error::invalid("its texels were freed when it was uploaded"))
    }

    /// The levels without a copy, if they are stored as the GPU takes them.
    async fn raw(&self, fetch: Fetch<'_>, levels: Levels) -> Result<Option<LevelData>> {
        if let Some(texels) = self.texels()? {
            let ranges = self.recipe.stored.packed_ranges(0, levels);
            return Ok(Some(LevelData { held: fetch.environment.memory.hold(texels), ranges }));
        }
        // What the host keeps counts as decoded, and so is not the bytes as they were read.
        let (Origin::File(region, _), None, Residence::Device) = (&self.origin, &self.decoder, self.residence) else {
            return Ok(None);
        };
        let (mut span, ranges) = self.locate(levels);
        let head = self.head.get().filter(|head| head.blob.bytes.len() as u64 >= span.end);
        self.head.clear();
        let held = if let Some(head) = head {
            span.start = 0;
            head
        } else {
            let grant = fetch.admit(Needs::encoded(Bytes::new(span.end - span.start))).await?;
            grant.keep_encoded(region.read(fetch.environment, span.clone()).await?)
        };
        Ok(Some(LevelData { held, ranges: ranges.iter().map(|range| within(range, &span)).collect() }))
    }

    /// Reads the stored `levels`, and follows the recipe.
    async fn decode(&self, fetch: Fetch<'_>, levels: Levels) -> Result<Held> {
        let (recipe, (span, ranges)) = (&self.recipe, self.locate(levels.clone()));
        let share = recipe.stored.geometry(0).bytes() / recipe.stored.geometry(levels.start).bytes();
        let for_decoder = self.decoder.as_ref().map_or(0, |_| self.scratch.get() / share + DECODER_BYTES);
        let scratch = for_decoder + recipe.scratch_bytes(levels.clone());
        let decoded = recipe.whole.packed_bytes(recipe.made_from(levels.clone()));
        let [encoded, decoded, scratch] = [span.end - span.start, decoded, scratch].map(Bytes::new);
        let grant = fetch.admit(Needs { encoded, decoded, scratch }).await?;

        let head = self.head.get().and_then(|head| Some(head.blob.bytes.get(within(&span, &(0..0)))?.to_vec()));
        self.head.clear();
        let read = match (head, &self.origin) {
            (None, Origin::File(region, _)) => region.read(fetch.environment, span.clone()).await?,
            (head, _) => head.unwrap_or_default(),
        };
        (fetch.report)(Progress::Decoding);
        let texels = self.texels()?;
        let made = recipe.make(levels.clone(), |level| {
            let stored = match (&texels, ranges.get((level - levels.start) as usize)) {
                (Some(texels), _) => &texels.bytes[recipe.stored.packed_ranges(0, level..level + 1).remove(0)],
                (None, range) => range.map_or(&[][..], |range| &read[within(range, &span)]),
            };
            match &self.decoder {
                Some(decoder) => decoder.decode(&recipe.stored, level, stored).map(Cow::Owned),
                None => Ok(Cow::Borrowed(stored)),
            }
        })?;
        Ok(grant.keep_decoded(made))
    }
}

/// Where `range` of a file is among the bytes of `span`.
fn within(range: &Range<u64>, span: &Range<u64>) -> Range<usize> {
    (range.start - span.start) as usize..(range.end - span.start) as usize
}
