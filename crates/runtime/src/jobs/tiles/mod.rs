//! Makes the tiles of a tiled texture from its pyramid.

mod conversion;
mod origin;
mod pieces;
mod pyramid;

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::future::try_join_all;
use resident_core::budget::{Blob, Domain};
use resident_core::error::Result;
use resident_core::tiling::{BORDER, SLOT_SIDE, TILE_SIDE, Tile, Tiling};
use resident_core::units::{Bytes, MipLevel};
use resident_core::{PoolSize, Progress, TileShape};
use resident_formats::assets::{Mips, Sampler, TextureSettings};
use resident_formats::compress::Wish;
use resident_formats::pyramid::{Raster, Rect, table};
use resident_formats::recipe::Recipe;
use wgpu::{AddressMode, TextureFormat};

#[cfg(feature = "cook")]
pub use self::conversion::Rows;
pub(crate) use self::conversion::{Strips, to_pyramid};
pub(crate) use self::origin::Origin;
pub(crate) use self::pieces::Pieces;
pub(crate) use self::pyramid::{Chunks, Pyramid, Ranges};
use super::{Environment, Fetch};
use crate::gpu::Rules;
use crate::host_memory::{Held, Needs};

/// So many bytes of finished tiles are kept on the host, for a pool that changes its size and a camera that comes back.
const KEPT_BYTES: u64 = 32 << 20;

const SLOT: Rect = Rect { origin: [0; 2], size: [SLOT_SIDE; 2] };

pub(crate) struct TileSource {
    pyramid: Arc<Pyramid>,
    pub tiling: Tiling,
    pub sampler: Sampler,
    /// From the pyramid's texels to those that the settings ask for.
    recipe: Recipe,
    /// Of the pool.
    pub format: TextureFormat,
    kept: Pieces<Tile>,
}

/// The texel of a line of `len` that a sampler reads at `at`.
fn wrapped(at: i64, len: u32, mode: AddressMode) -> u32 {
    let len = i64::from(len);
    let texel = match mode {
        AddressMode::Repeat => at.rem_euclid(len),
        AddressMode::MirrorRepeat => at.rem_euclid(2 * len).min((-1 - at).rem_euclid(2 * len)),
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => at.clamp(0, len - 1),
    };
    texel as u32
}

/// The first and the last of each run of neighbours among some texels.
fn runs(texels: &[u32]) -> Vec<[u32; 2]> {
    let mut sorted = texels.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(|a, b| b - a <= 1).map(|run| [run[0], run[run.len() - 1]]).collect()
}

impl TileSource {
    pub fn new(environment: &Environment, pyramid: Arc<Pyramid>, settings: &TextureSettings) -> Result<Self> {
        let capabilities = environment.capabilities();
        let sampler = settings.sampler.unwrap_or_default();
        let wrap = [sampler.descriptor().address_mode_u, sampler.descriptor().address_mode_v];
        let device = (capabilities.features, &capabilities.limits);
        let recipe =
            Recipe::new(SLOT.info(pyramid.texel_format()), &settings.clone().mips(Mips::Stored), device, &mut drop)?;
        Ok(Self {
            tiling: Tiling::new(pyramid.layout.size(), pyramid.layout.fit, wrap),
            sampler,
            format: recipe.info.format,
            recipe,
            kept: Pieces::new(KEPT_BYTES),
            pyramid,
        })
    }

    pub fn shape(&self, rules: &Rules) -> TileShape {
        let charge = |info| rules.charge(&info, MipLevel::FINEST);
        let size = |slots| PoolSize {
            slots,
            pool: charge(table::pool_info(slots, self.format)),
            table: charge(table::table_info(slots)),
        };
        let enough = table::pool_sizes().find(|&slots| u64::from(slots) >= self.tiling.tile_count());
        let sizes = table::pool_sizes().take_while(|&slots| enough.is_none_or(|enough| slots <= enough));
        TileShape { tiling: self.tiling, sizes: sizes.map(size).collect() }
    }

    /// Whether its file has blocks, so that there is nothing to gain by leaving it exact.
    pub fn has_blocks(&self) -> bool {
        self.pyramid.layout.format.is_compressed()
    }

    /// Compresses its tiles. Blocks of the file are kept where the device takes them.
    #[cfg(feature = "compress")]
    pub fn compress(&mut self, wish: Wish, features: wgpu::Features) {
        use resident_formats::compress::{QUICK_FORMATS, quick_format};
        let own = self.pyramid.layout.format;
        let keeps_own = QUICK_FORMATS.contains(&own.remove_srgb_suffix()) && features.contains(own.required_features());
        let others = || quick_format(wish.family, self.recipe.info.format, self.pyramid.layout.is_opaque);
        self.format = if keeps_own { Some(own) } else { others() }.unwrap_or(self.format);
    }

    #[cfg(not(feature = "compress"))]
    pub fn compress(&mut self, _: Wish, _: wgpu::Features) {}

    /// Leaves its tiles exact if blocks would damage the one in the middle of the finest level.
    #[cfg(feature = "compress")]
    pub async fn check_compression(&mut self, wish: Wish, fetch: Fetch<'_>) {
        use resident_formats::compress::{self, Picture};
        if self.has_blocks() || !self.format.is_compressed() {
            return;
        }
        // A tile that cannot be read fails by itself when it is wanted.
        let Ok(_grant) = fetch.admit(self.needs()).await else { return };
        let Ok(texels) = self.texels(fetch, self.tiling.tile_at(0, glam::DVec2::splat(0.5))).await else { return };
        let picture =
            Picture { info: self.recipe.info, levels: vec![&texels], is_opaque: self.pyramid.layout.is_opaque };
        if let Err(reasons) = compress::choose(&picture, wish).await {
            tracing::debug!(?reasons, "its tiles are not compressed");
            self.format = self.recipe.info.format;
        }
    }

    #[cfg(not(feature = "compress"))]
    pub async fn check_compression(&mut self, _: Wish, _: Fetch<'_>) {}

    fn needs(&self) -> Needs {
        let bytes = SLOT.bytes(self.pyramid.texel_format()).max(SLOT.bytes(self.recipe.info.format));
        Needs { decoded: Bytes::new(2 * bytes), scratch: Bytes::new(2 * bytes), ..Needs::default() }
    }

    /// A tile with its border, in the pool's format.
    pub async fn fetch(&self, fetch: Fetch<'_>, tile: Tile) -> Result<Held> {
        let mut grant = fetch.admit(self.needs()).await?;
        let make = async {
            if let Some(rect) =
                self.inner_rect(tile).filter(|_| self.has_blocks() && self.format == self.pyramid.layout.format)
            {
                return Ok(grant.blob(self.pyramid.stored(fetch, tile.level, rect, self.own_rect(tile)).await?.bytes));
            }
            let texels = grant.blob(self.texels(fetch, tile).await?);
            (fetch.report)(Progress::Decoding);
            // Tiles are finished one by one, and not all together at the end.
            fetch.urgency.set_finishing(true);
            Ok(if self.format.is_compressed() { grant.blob(self.encode(texels).await) } else { texels })
        };
        let blob = self.kept.get(&fetch.environment.memory, tile, make).await?;
        Ok(Held { blob, pass: grant.into_pass() })
    }

    /// Without its border.
    fn own_rect(&self, tile: Tile) -> Rect {
        Rect { origin: [tile.x, tile.y].map(|at| at * TILE_SIDE), size: [TILE_SIDE; 2] }
    }

    /// With its border, if all of that is within its level.
    fn inner_rect(&self, tile: Tile) -> Option<Rect> {
        let [x, y] = self.own_rect(tile).origin.map(|at| at.checked_sub(BORDER));
        let rect = Rect { origin: [x?, y?], ..SLOT };
        rect.intersection(Rect::of_size(self.pyramid.layout.level(tile.level).size)).filter(|&within| within == rect)
    }

    async fn texels(&self, fetch: Fetch<'_>, tile: Tile) -> Result<Vec<u8>> {
        let own = self.own_rect(tile);
        let bytes = match self.inner_rect(tile) {
            Some(rect) => self.pyramid.texels(fetch, tile.level, rect, own).await?.bytes,
            None => self.texels_at_an_edge(fetch, tile.level, own).await?,
        };
        if self.recipe.changes_nothing() {
            return Ok(bytes);
        }
        self.recipe.make(0..1, |_| async { Ok(Cow::Borrowed(&bytes[..])) }).await
    }

    /// Beyond the edge, a tile has what the sampler would find there.
    async fn texels_at_an_edge(&self, fetch: Fetch<'_>, level: u32, own: Rect) -> Result<Vec<u8>> {
        let size = self.pyramid.layout.level(level).size;
        let [columns, rows] = [0, 1].map(|axis| {
            let first = i64::from(own.origin[axis]) - i64::from(BORDER);
            let last = i64::from(size[axis] + BORDER);
            let texel = |at: i64| wrapped(at.min(last), size[axis], self.tiling.wrap[axis]);
            (first..first + i64::from(SLOT_SIDE)).map(texel).collect::<Vec<_>>()
        });
        let mut parts = Vec::new();
        for [top, bottom] in runs(&rows) {
            let rect = |[left, right]: [u32; 2]| Rect::between([left, top], [right + 1, bottom + 1]);
            parts.extend(runs(&columns).into_iter().map(|run| self.pyramid.texels(fetch, level, rect(run), own)));
        }
        let parts: Vec<Raster> = try_join_all(parts).await?;
        let mut bytes = Vec::with_capacity(SLOT.bytes(self.pyramid.texel_format()) as usize);
        for &y in &rows {
            for &x in &columns {
                bytes.extend_from_slice(parts.iter().find_map(|part| part.texel([x, y])).expect("some part has it"));
            }
        }
        Ok(bytes)
    }

    #[cfg(feature = "compress")]
    async fn encode(&self, texels: Arc<Blob>) -> Vec<u8> {
        use tracing::Instrument as _;
        let encode = resident_formats::compress::encode_in_bands(self.recipe.info, texels, 0, self.format);
        encode.instrument(tracing::debug_span!("compress")).await
    }

    #[cfg(not(feature = "compress"))]
    async fn encode(&self, _: Arc<Blob>) -> Vec<u8> {
        unreachable!("no tile is compressed in this build")
    }
}

/// Charges bytes that no job has been admitted for.
pub(crate) fn charged(fetch: Fetch<'_>, bytes: Vec<u8>) -> Result<Arc<Blob>> {
    let charge = fetch.environment.memory.charge(Domain::Decoded, Bytes::of(&bytes))?;
    Ok(Blob::new(bytes, charge))
}

/// Runs `decode` on the file of one chunk. In the browser, the worker for that kind of file does the same if it can.
#[cfg(any(feature = "_image", feature = "tiff"))]
#[cfg_attr(not(target_family = "wasm"), expect(unused_variables))]
pub(crate) async fn decode_chunk(
    fetch: Fetch<'_>,
    (kind, format): (&str, TextureFormat),
    file: &[u8],
    decode: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    #[cfg(target_family = "wasm")]
    {
        use resident_formats::decode_job::DecodeJob;
        let job = DecodeJob { kind: kind.into(), format, file_len: 0, ignores_exif: true, header: Default::default() };
        if let Some(decoded) = fetch.environment.web_worker.decode(&job, 0, file).await {
            return decoded;
        }
    }
    resident_formats::slices::pause().await;
    tracing::debug_span!("decode").in_scope(decode)
}
