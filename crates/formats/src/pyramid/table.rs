//! The shape of a pool of tiles, and the table through which `tiles.wgsl` finds them.
//!
//! The table is a hash table, so that its size follows the pool's and not the image's. Its first texel describes the image.

use resident_core::tiling::{Fit, SLOT_SIDE, Tile, Tiling};
use wgpu::{AdapterInfo, AddressMode, Extent3d, MipmapFilterMode, Origin3d, TextureFormat, TextureViewDimension};

use crate::assets::{Sampler, TextureInfo};

const WIDTH: u32 = 64;
/// A table has at least this many entries for each slot, so that most searches end at the first.
const SPARSENESS: u32 = 4;
/// As many as every device has.
const MOST_LAYERS: u32 = 256;
const MOST_ANISOTROPY: u16 = 8;

/// The columns and rows of slots in a layer. GL takes square layers for the faces of cubes, and a single layer for no array.
fn layer_of(slots: u32) -> [u32; 2] {
    [[2, 1], [4, 2], [8, 4]]
        .into_iter()
        .find(|&[columns, rows]| match columns {
            2 => slots < 16,
            _ => slots <= columns * rows * MOST_LAYERS,
        })
        .expect("no pool is larger")
}

/// The numbers of slots that a pool can have, in rising order.
pub fn pool_sizes() -> impl Iterator<Item = u32> {
    let next = |&slots: &u32| {
        let more = slots + (slots / 16).max(4);
        (slots < 32 * MOST_LAYERS).then(|| {
            let more = more.min(32 * MOST_LAYERS);
            more.next_multiple_of(layer_of(more).into_iter().product())
        })
    };
    std::iter::successors(Some(4), next)
}

pub fn pool_info(slots: u32, format: TextureFormat) -> TextureInfo {
    let [columns, rows] = layer_of(slots);
    let size = Extent3d {
        width: columns * SLOT_SIDE,
        height: rows * SLOT_SIDE,
        depth_or_array_layers: slots / (columns * rows),
    };
    TextureInfo::new(format, TextureViewDimension::D2Array, size, 1)
}

/// In texels and layers of a pool of this size.
pub fn slot_origin(slot: u32, pool: Extent3d) -> Origin3d {
    let columns = pool.width / SLOT_SIDE;
    let rows = pool.height / SLOT_SIDE;
    Origin3d { x: slot % columns * SLOT_SIDE, y: slot / columns % rows * SLOT_SIDE, z: slot / (columns * rows) }
}

fn entry_count(slots: u32) -> u32 {
    (SPARSENESS * slots).next_power_of_two().max(WIDTH)
}

pub fn table_info(slots: u32) -> TextureInfo {
    let size = Extent3d { width: WIDTH, height: 1 + entry_count(slots) / WIDTH, depth_or_array_layers: 1 };
    TextureInfo::new(TextureFormat::Rgba32Uint, TextureViewDimension::D2, size, 1)
}

fn hash(Tile { level, x, y }: Tile) -> u32 {
    let sum = x
        .wrapping_mul(0x9E37_79B1)
        .wrapping_add(y.wrapping_mul(0x85EB_CA77))
        .wrapping_add(level.wrapping_mul(0xC2B2_AE3D));
    sum >> 16
}

/// The bytes of the table for the tiles in some slots of a pool.
pub fn table(
    tiling: &Tiling,
    sampler: &Sampler,
    adapter: &AdapterInfo,
    pool: Extent3d,
    tiles: &[(Tile, u32)],
) -> Vec<u8> {
    let count = entry_count(pool.width / SLOT_SIDE * (pool.height / SLOT_SIDE) * pool.depth_or_array_layers);
    let mut texels = vec![[0; 4]; (WIDTH + count) as usize];
    let sampler = sampler.descriptor();
    let finest = tiles.iter().map(|(tile, _)| tile.level).min().unwrap_or(tiling.base);
    let fit = match tiling.fit {
        Fit::Exact => 0,
        Fit::Down => 1,
        Fit::Up => 2,
    };
    let [wrap_u, wrap_v] = tiling.wrap.map(|mode| match mode {
        AddressMode::Repeat => 1,
        AddressMode::MirrorRepeat => 2,
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => 0,
    });
    let is_nearest = u32::from(sampler.mipmap_filter == MipmapFilterMode::Nearest);
    let anisotropy = u32::from(sampler.anisotropy_clamp.min(MOST_ANISOTROPY));
    let filters_itself = u32::from(anisotropy > 1 && adapter.name.contains("llvmpipe"));
    let sampling = wrap_u << 12 | wrap_v << 14 | is_nearest << 16 | anisotropy << 17 | filters_itself << 21;
    let fields = tiling.base | finest << 5 | fit << 10 | sampling;
    texels[0] = [tiling.size[0], tiling.size[1], fields, count - 1];
    let entries = &mut texels[WIDTH as usize..];
    for &(tile, slot) in tiles {
        let mut places = (hash(tile)..).map(|at| (at % count) as usize);
        let place = places.find(|&at| entries[at][2] == 0).expect("most are empty");
        let origin = slot_origin(slot, pool);
        entries[place] =
            [tile.x, tile.y, tile.level + 1, (origin.x / SLOT_SIDE) | (origin.y / SLOT_SIDE) << 8 | origin.z << 16];
    }
    texels.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
}
