//! What a worker does for a pool of tiles, for a tile, and for a table.

use std::sync::Arc;

use resident_core::error::Result;
use resident_core::identity::Key;
use resident_core::tiling::{SLOT_SIDE, Tile};
use resident_core::units::MipLevel;
use resident_core::{Contents, Progress, VersionId};
use resident_formats::pyramid::table;
use tracing::Instrument as _;

use crate::gpu::{Gpu, GpuTexture, TextureSlot, Uploader};
use crate::jobs::{Fetch, TileSource};

pub(super) enum TileWork {
    Pool {
        slots: u32,
        place: TextureSlot,
    },
    Tile {
        tile: Tile,
        pool: wgpu::Texture,
        slot: u32,
    },
    Table {
        adapter: Box<wgpu::AdapterInfo>,
        pool: wgpu::TextureView,
        slots: u32,
        entries: Arc<[(Tile, u32)]>,
        place: TextureSlot,
    },
}

impl TileWork {
    /// `None` for contents of another kind.
    pub fn new(gpu: &mut Gpu, version: VersionId, contents: &Contents) -> Option<Self> {
        Some(match *contents {
            Contents::Pool { slots } => Self::Pool { slots, place: gpu.texture_slot(version) },
            Contents::Tile { tile, pool, slot } => Self::Tile { tile, pool: gpu.texture(pool).texture().clone(), slot },
            Contents::Table { pool, slots, ref entries } => {
                let pool = gpu.texture(pool).view.clone();
                let adapter = Box::new(gpu.device.adapter_info());
                Self::Table { adapter, pool, slots, entries: entries.clone(), place: gpu.texture_slot(version) }
            }
            Contents::Levels { .. } | Contents::Mesh(_) => return None,
        })
    }

    pub async fn run(
        self,
        source: &TileSource,
        (key, version): (&Key, VersionId),
        fetch: Fetch<'_>,
        uploader: &mut Uploader,
    ) -> Result<()> {
        let create = |device: &_, what, info| {
            GpuTexture::new(device, &format!("{key} {what}"), info, MipLevel::FINEST, version.number())
        };
        match self {
            Self::Pool { slots, place } => {
                let info = table::pool_info(slots, source.format);
                uploader.texture(&place, |device| create(device, "tiles", info), Vec::new()).await
            }
            Self::Tile { tile, pool, slot } => {
                let held = source.fetch(fetch, tile).await?;
                (fetch.report)(Progress::Uploading);
                let upload = uploader.square(&pool, table::slot_origin(slot, pool.size()), SLOT_SIDE, &held.blob.bytes);
                upload.instrument(tracing::debug_span!("upload")).await
            }
            Self::Table { adapter, pool, slots, entries, place } => {
                let bytes = table::table(&source.tiling, &source.sampler, &adapter, pool.texture().size(), &entries);
                let with_pool = |device: &_| {
                    let table = create(device, "table", table::table_info(slots));
                    GpuTexture { tiles: Some(Arc::new([pool, table.view.clone()])), ..table }
                };
                uploader.texture(&place, with_pool, vec![&bytes]).await
            }
        }
    }
}
