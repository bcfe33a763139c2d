//! Decodes an image when it is opened, to choose its format and to fill the derived cache, unless that knows it already.

use std::sync::atomic::Ordering;

use resident_core::ChainShape;
use resident_core::error::Result;
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{Role, TextureSettings};
use resident_formats::compat::Format as _;
use resident_formats::compress::Wish;
use resident_formats::purpose::{Family, Purpose};
use wgpu::TextureFormat;

use super::built::chain_name;
use super::kept::{Form, KeptLevels, Provenance};
use super::{TextureInput, TextureSource};
use crate::host_memory::ImageWork;
use crate::jobs::derived::Name;
use crate::jobs::{Environment, Job};

#[cfg(feature = "compress")]
const FORMATS: &[TextureFormat] = &resident_formats::compress::QUICK_FORMATS;
#[cfg(not(feature = "compress"))]
const FORMATS: &[TextureFormat] = &[];

/// While the picture shows a fallback for an image, no larger level of it goes to the disk. Writing one takes about as long as
/// decoding it again, which only a close view will ask for.
const MOST_WRITTEN_IN_A_HURRY: Bytes = Bytes::mib(16);

/// What the first decode has found.
struct Findings {
    /// `None` if it stays exact. It leaves out whether it is sRGB.
    format: Option<TextureFormat>,
    /// Of its chain in the derived cache, if it is there.
    name: Option<Name>,
    /// Of its file.
    digest: u64,
    contrasts: Vec<f32>,
}

impl Findings {
    fn to_bytes(&self) -> Vec<u8> {
        let format = FORMATS.iter().position(|&it| Some(it) == self.format).map_or(u8::MAX, |at| at as u8);
        let fixed = [&[format][..], &self.name.unwrap_or_default(), &self.digest.to_le_bytes()].concat();
        fixed.into_iter().chain(self.contrasts.iter().flat_map(|it| it.to_le_bytes())).collect()
    }

    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (&format, rest) = bytes.split_first()?;
        let (&name, rest) = rest.split_first_chunk()?;
        let (&digest, rest) = rest.split_first_chunk()?;
        Some(Self {
            format: FORMATS.get(usize::from(format)).copied(),
            name: Some(name),
            digest: u64::from_le_bytes(digest),
            contrasts: rest.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        })
    }
}

/// `None` unless an image with these texels is to be compressed. It has no family where the device is in the way.
pub(super) fn wish_for(
    settings: &TextureSettings,
    environment: &Environment,
    is_streamed: bool,
    format: TextureFormat,
) -> Option<Wish> {
    let has_role = !matches!(settings.role, Role::Any | Role::Cube | Role::Array | Role::Volume);
    let is_wanted = settings.compresses.unwrap_or(has_role && environment.compresses && is_streamed);
    let can_be = matches!(format.remove_srgb_suffix(), TextureFormat::Rgba8Unorm | TextureFormat::Rgba16Unorm);
    (cfg!(feature = "compress") && can_be && settings.allows_blocks() && is_wanted).then(|| Wish {
        kind: None,
        family: Family::best_of(environment.capabilities().features),
        purpose: has_role.then(|| Purpose::of(settings, format.in_srgb())),
        is_linear: false,
        why_exact: settings.is_nearest().then_some("a nearest sampler").or((!has_role).then_some("no known use")),
        was_compressed: false,
    })
}

impl TextureSource {
    /// Whether it is an image in a file, which may stream.
    pub(in crate::jobs) fn has_first_use(&self) -> bool {
        self.kept.is_some() && self.decoder_name.is_some() && matches!(self.origin, TextureInput::File(..))
    }

    /// `None` unless it is to be compressed, if its texels bear that. It notes when only the device is in the way.
    pub(in crate::jobs) fn wish(&mut self, settings: &TextureSettings, job: &Job) -> Option<Wish> {
        let can_be = self.has_first_use()
            && self.info.dimension == wgpu::TextureViewDimension::D2
            && self.info.with_format(TextureFormat::Bc7RgbaUnorm).can_start_at(MipLevel::FINEST);
        let wish =
            wish_for(settings, &job.environment, job.parent.is_streamed(), self.info.format).filter(|_| can_be)?;
        self.lacks_feature = wish.family == Family::None;
        Some(wish).filter(|_| !self.lacks_feature)
    }

    /// Looks at a sample of its file, to see whether its tiles can bear being compressed.
    pub(in crate::jobs) async fn check_tiles(&mut self, job: &Job) {
        let Some((tiles, settings)) = self.tiles.as_mut().zip(self.settings.as_ref()) else { return };
        if let Some(wish) = wish_for(settings, &job.environment, true, self.info.format) {
            tiles.check_compression(wish, job.fetch()).await;
            self.info.tile_format = Some(tiles.format);
        }
    }

    /// `stamp` stands for its file's content, and so spares reading that.
    pub(in crate::jobs) async fn first_use(
        &mut self,
        job: &Job,
        wish: Option<Wish>,
        stamp: Option<String>,
    ) -> Result<()> {
        let derived = &job.environment.derived;
        let kept = self.kept.as_deref().expect("it has a first use");
        let recipe = format!("{:?} {} {} {wish:?}", self.decoder_name, self.recipe, self.recipe.skipped);
        // A small image is decoded sooner than it is looked up.
        let is_cached = kept.has_large_levels() && derived.name(&[]).is_some();
        if !is_cached && wish.is_none() {
            return Ok(());
        }
        let shortcut = stamp
            .filter(|_| is_cached)
            .and_then(|stamp| derived.name(&[b"stamp", stamp.as_bytes(), recipe.as_bytes()]));
        let findings = match shortcut.and_then(|name| Findings::parse(derived.load(&name)?)) {
            Some(findings) => findings,
            None => {
                let findings = self.examine(job, kept, wish, is_cached.then_some(&recipe)).await?;
                if let Some(name) = shortcut {
                    derived.store(&name, &findings.to_bytes());
                }
                findings
            }
        };

        self.head.clear();
        self.level_digests[0].store(findings.digest, Ordering::Relaxed);
        if let Some(name) = findings.name {
            _ = kept.on_disk.set(Provenance { recipe, name });
        }
        if !findings.contrasts.is_empty() {
            _ = self.contrasts.set(findings.contrasts);
        }
        if let Some(format) = findings.format {
            self.info.format = if self.info.format.in_srgb() { format.add_srgb_suffix() } else { format };
            let shape = job.environment.capabilities().rules.shape(&self.info, self.decoded_format());
            self.shape = ChainShape { weight: self.shape.weight, ..shape };
            self.info.device_bytes = self.shape.charge(MipLevel::FINEST);
        }
        Ok(())
    }

    /// Reads the file, and decodes it unless the cache has its content. It has a `recipe` if it goes there.
    async fn examine(
        &self,
        job: &Job,
        kept: &KeptLevels,
        wish: Option<Wish>,
        recipe: Option<&String>,
    ) -> Result<Findings> {
        let fetch = job.fetch();
        let derived = &job.environment.derived;
        if job.parent.is_streamed() && kept.has_large_levels() {
            job.parent.decodes();
        }
        let (mut grant, _turn) =
            self.admit_decode(fetch, ImageWork::FirstDecode(self.shape.weight), Bytes::ZERO).await?;
        let read = self.read(fetch, 0..1).await?;
        let name = recipe.and_then(|recipe| chain_name(derived, recipe, &read));
        if let Some(findings) = name.and_then(|name| Findings::parse(derived.load(&name)?)) {
            return Ok(findings);
        }
        let chain = self.decode(fetch, &self.recipe, 0..1, &read).await?;
        drop(read);
        self.measure(&chain);
        let findings = Findings {
            format: self.choose_format(&chain, wish).await,
            name,
            digest: self.level_digests[0].load(Ordering::Relaxed),
            contrasts: self.contrasts.get().cloned().unwrap_or_default(),
        };
        if let Some((recipe, name)) = recipe.cloned().zip(name) {
            _ = kept.on_disk.set(Provenance { recipe, name });
        }
        let is_hurried = name.is_some() && fetch.urgency.pixels() > 0;
        for (piece, blob) in kept.pieces(0..self.info.mips).zip(self.split(kept, chain, &mut grant).await) {
            if !is_hurried || Bytes::of(&blob.bytes) <= MOST_WRITTEN_IN_A_HURRY {
                kept.put(derived, piece.start, Form::Texels, &blob);
            }
        }
        if let Some(name) = name {
            derived.store(&name, &findings.to_bytes());
        }
        Ok(findings)
    }

    #[cfg(feature = "compress")]
    async fn choose_format(&self, chain: &[u8], wish: Option<Wish>) -> Option<TextureFormat> {
        use resident_formats::compress::{self, Picture};
        use resident_formats::texels::Codec;
        let wish = wish?;
        let levels = self.levels_of(chain);
        // Only ETC2 has a smaller format for what is opaque, so only there is that worth a search.
        let is_opaque =
            self.traits.is_opaque || (wish.family == Family::Etc2 && Codec::of(self.info.format)?.is_opaque(levels[0]));
        let chosen = compress::choose(&Picture { info: self.info, levels, is_opaque }, wish).await;
        chosen
            .inspect_err(|reasons| tracing::debug!(?reasons, "it is not compressed"))
            .ok()
            .map(|it| it.remove_srgb_suffix())
    }

    #[cfg(not(feature = "compress"))]
    async fn choose_format(&self, _: &[u8], _: Option<Wish>) -> Option<TextureFormat> {
        None
    }
}
