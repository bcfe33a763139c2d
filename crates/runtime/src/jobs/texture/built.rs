//! Fetches levels of a chain that is built from level 0: from what is kept of it, or else by decoding its image.

use std::sync::Arc;

use resident_core::Progress;
use resident_core::budget::Blob;
use resident_core::error::Result;
use resident_core::units::{Bytes, Levels, MipLevel};
use resident_formats::{contrast, slices};

use super::kept::{Form, KeptLevels};
use super::{LevelData, TextureInput, TextureSource};
use crate::host_memory::{Grant, ImageWork, Needs, Turn};
use crate::jobs::derived::{Derived, Name};
use crate::jobs::{Fetch, revisions};

/// The name of the chain that `recipe` makes of a file.
pub(super) fn chain_name(derived: &Derived, recipe: &str, file: &[Vec<u8>]) -> Option<Name> {
    derived.name(&file.iter().map(Vec::as_slice).chain([recipe.as_bytes()]).collect::<Vec<_>>())
}

impl TextureSource {
    /// The first of `levels` is the top of the version that they are for.
    pub(super) async fn build(&self, fetch: Fetch<'_>, levels: Levels) -> Result<LevelData> {
        let is_compressed = self.info_from(MipLevel::new(levels.start)).format.is_compressed();
        let form = if is_compressed { Form::Blocks } else { Form::Texels };
        // A texture that is uploaded all at once does not stream, and will not ask again.
        let is_once = |kept: &KeptLevels| levels == (0..self.info.mips) && !is_compressed && !kept.may_have(0, form);
        let Some(kept) = self.kept.as_deref().filter(|kept| !is_once(kept)) else {
            let grant = fetch.admit(self.needs(0..1)).await?;
            let chain = self.decode(fetch, &self.recipe, 0..1, &self.read(fetch, 0..1).await?).await?;
            let wanted = levels.start + self.recipe.skipped..levels.end + self.recipe.skipped;
            return Ok(LevelData::within(grant.keep_decoded(chain), self.recipe.whole.packed_ranges(0, wanted)));
        };

        let pieces: Vec<_> = kept.pieces(levels.clone()).collect();
        let covered = pieces[0].start..pieces[pieces.len() - 1].end;
        let blocks = Bytes::new(if is_compressed { self.info.packed_bytes(covered.clone()) } else { 0 });
        if pieces.iter().all(|piece| kept.may_have(piece.start, form)) {
            let bytes = Bytes::new(self.recipe.info.packed_bytes(covered)) + blocks;
            let needs = Needs {
                decoded: bytes,
                scratch: Bytes::new(resident_formats::bands::scratch_bytes(blocks.get())),
                ..Needs::default()
            };
            let (grant, turn) = fetch.admit_image(ImageWork::Detail, needs, bytes).await?;
            if let Some(data) = self.gather(fetch, kept, (levels.clone(), form), Vec::new(), (grant, turn)).await {
                return Ok(data);
            }
        }

        let is_tail = levels.start >= self.shape.tail.get();
        let work = if is_tail { ImageWork::FirstDecode(self.shape.weight) } else { ImageWork::Detail };
        let (mut grant, turn) = self.admit_decode(fetch, work, blocks).await?;
        let read = self.read(fetch, 0..1).await?;
        let derived = &fetch.environment.derived;
        if kept.on_disk.get().is_some_and(|known| chain_name(derived, &known.recipe, &read) != Some(known.name)) {
            let TextureInput::File(file, _) = &self.origin else { unreachable!("only a file has a name") };
            return Err(file.key().into_iter().fold(revisions::changed(), |error, key| error.of(key)));
        }
        let chain = self.decode(fetch, &self.recipe, 0..1, &read).await?;
        drop(read);
        self.measure(&chain);
        let decoded = self.split(kept, chain, &mut grant).await;
        for (piece, blob) in kept.pieces(0..self.info.mips).zip(&decoded) {
            // The coarser ones are on the GPU, and those that are compressed now are kept as blocks.
            if piece.start < levels.start || !is_compressed {
                kept.put(derived, piece.start, Form::Texels, blob);
            }
        }
        Ok(self.gather(fetch, kept, (levels, form), decoded, (grant, turn)).await.expect("every piece is there"))
    }

    /// Admits the decoding of its image, and `more`.
    pub(super) async fn admit_decode(
        &self,
        fetch: Fetch<'_>,
        work: ImageWork,
        more: Bytes,
    ) -> Result<(Grant, Option<Turn>)> {
        let mut needs = self.needs(0..1);
        needs.decoded += more;
        // A decoder seldom takes all that it may.
        let bytes = needs.encoded + needs.decoded + Bytes::new(self.recipe.scratch_bytes(0..1));
        fetch.admit_image(work, needs, bytes).await
    }

    /// The levels that the GPU gets, of a whole chain.
    pub(super) fn levels_of<'a>(&self, chain: &'a [u8]) -> Vec<&'a [u8]> {
        let whole = &self.recipe.whole;
        whole.packed_ranges(0, self.recipe.skipped..whole.mips).into_iter().map(|level| &chain[level]).collect()
    }

    /// Notes the contrast of each level that may stream.
    pub(super) fn measure(&self, chain: &[u8]) {
        let streamed = (0..self.shape.tail.get()).zip(self.levels_of(chain));
        let all: Option<_> = streamed.map(|(level, bytes)| contrast::of(&self.recipe.info, level, bytes)).collect();
        if let Some(all) = all {
            _ = self.contrasts.set(all);
        }
    }

    /// Cuts a chain into its pieces, finest first.
    pub(super) async fn split(&self, kept: &KeptLevels, mut chain: Vec<u8>, grant: &mut Grant) -> Vec<Arc<Blob>> {
        let mut pieces = Vec::new();
        for piece in kept.pieces(0..self.info.mips).rev() {
            slices::pause().await;
            let bytes = match self.recipe.whole.packed_bytes(0..piece.start + self.recipe.skipped) as usize {
                0 => std::mem::take(&mut chain),
                start => chain.split_off(start),
            };
            chain.shrink_to_fit();
            pieces.push(grant.blob(bytes));
        }
        pieces.reverse();
        pieces
    }

    /// Finds or makes the pieces of some levels. `decoded` has every piece as texels, or none. `None` if one is gone.
    async fn gather(
        &self,
        fetch: Fetch<'_>,
        kept: &KeptLevels,
        (levels, form): (Levels, Form),
        decoded: Vec<Arc<Blob>>,
        (mut grant, mut turn): (Grant, Option<Turn>),
    ) -> Option<LevelData> {
        let derived = &fetch.environment.derived;
        let info = self.info_from(MipLevel::new(levels.start));
        let mut places = Vec::new();
        for piece in kept.pieces(levels.clone()) {
            let number = piece.start;
            let at_hand = decoded.get(number as usize).cloned();
            let known = at_hand.clone().filter(|_| form == Form::Texels);
            let blob = match known.or_else(|| kept.get(derived, number, form, &mut grant)) {
                Some(blob) => blob,
                None if form == Form::Texels => return None,
                None => {
                    let texels = at_hand.or_else(|| kept.get(derived, number, Form::Texels, &mut grant))?;
                    (fetch.report)(Progress::Decoding);
                    let blocks = grant.blob(self.encode(piece.clone(), texels).await);
                    // A version that starts at a level which is no whole number of blocks has texels from there on.
                    if self
                        .shape
                        .tops_above(MipLevel::new(piece.end))
                        .all(|top| self.info.can_start_at(top) || top > self.shape.tail)
                    {
                        kept.remove(derived, number, Form::Texels);
                    }
                    kept.put(derived, number, Form::Blocks, &blocks);
                    blocks
                }
            };
            let wanted = piece.start.max(levels.start)..piece.end.min(levels.end);
            places.extend(info.packed_ranges(number, wanted).into_iter().map(|range| (blob.clone(), range)));
        }
        drop(decoded);
        if let Some(turn) = &mut turn {
            turn.shrink_to(Bytes::new(info.packed_bytes(levels)));
        }
        Some(LevelData { places, _pass: grant.into_pass(), _turn: turn })
    }

    #[cfg(feature = "compress")]
    async fn encode(&self, levels: Levels, texels: Arc<Blob>) -> Vec<u8> {
        use tracing::Instrument as _;
        let mut blocks = Vec::new();
        for (level, range) in levels.clone().zip(self.recipe.info.packed_ranges(levels.start, levels)) {
            let source = self.recipe.info.from_level(level);
            let encode =
                resident_formats::compress::encode_in_bands(source, texels.clone(), range.start, self.info.format);
            let encoded = encode.instrument(tracing::debug_span!("compress")).await;
            if blocks.is_empty() {
                blocks = encoded;
            } else {
                blocks.extend(encoded);
            }
        }
        blocks
    }

    #[cfg(not(feature = "compress"))]
    async fn encode(&self, _: Levels, _: Arc<Blob>) -> Vec<u8> {
        unreachable!("no image is compressed in this build")
    }
}
