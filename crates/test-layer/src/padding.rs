//! What images and buffers take.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

/// What wgpu's allocator grew by for a texture with all its mips, on an H100 with driver 580.178.04: in sRGB RGBA8, BC1, BC7,
/// RGBA16F and R8. Each figure has the gap in front of the texture, which was 784 bytes for most.
pub const MEASURED: [([u32; 2], [u64; 5]); 17] = [
    ([4, 4], [2_320, 2_320, 2_320, 2_320, 2_320]),
    ([16, 16], [3_856, 3_344, 3_344, 4_880, 3_856]),
    ([64, 64], [24_336, 5_904, 8_464, 45_840, 10_000]),
    ([100, 100], [81_168, 13_584, 22_288, 147_728, 25_872]),
    ([256, 256], [352_016, 46_864, 90_384, 701_200, 91_920]),
    ([260, 260], [614_160, 104_208, 190_736, 1_176_336, 194_320]),
    ([520, 520], [1_965_840, 382_736, 731_408, 3_838_736, 562_960]),
    ([640, 360], [1_424_144, 222_480, 440_592, 2_842_896, 366_352]),
    ([1000, 1000], [5_528_848, 701_712, 1_384_208, 10_957_072, 1_402_128]),
    ([1024, 1024], [5_594_896, 702_224, 1_401_104, 11_186_960, 1_402_640]),
    ([1200, 1200], [8_391_952, 1_359_120, 2_679_568, 16_718_096, 2_163_984]),
    ([1920, 1080], [12_374_800, 2_135_312, 4_263_696, 24_739_088, 3_112_720]),
    ([2048, 2048], [22_372_112, 2_799_376, 5_595_408, 44_741_392, 5_596_944]),
    ([4096, 4096], [89_480_976, 11_187_984, 22_372_624, 178_958_336, 22_374_160]),
    ([4096, 16], [395_536, 133_904, 264_464, 788_240, 101_648]),
    ([16, 4096], [526_096, 133_904, 133_904, 788_240, 526_096]),
    ([4096, 132], [5_556_496, 707_344, 1_411_344, 11_110_160, 1_391_888]),
];

static PADDING: LazyLock<String> = LazyLock::new(|| crate::settings::get("padding").unwrap_or_default());

/// The side of a block, and its bytes, for the colour formats that lavapipe has.
fn block(format: vk::Format) -> Option<(u32, u32)> {
    Some(match format.as_raw() {
        9..=15 => (1, 1),
        16..=22 | 70..=76 => (1, 2),
        37..=69 | 77..=83 | 98..=100 | 122 | 123 => (1, 4),
        91..=97 | 101..=103 => (1, 8),
        107..=109 => (1, 16),
        131..=134 | 139 | 140 => (4, 8),
        135..=138 | 141..=146 => (4, 16),
        _ => return None,
    })
}

/// As NVIDIA stores it: each level in tiles of 64 bytes by 8, 16, 32, 64 or 128 rows.
pub fn tiled_size(image: &vk::ImageCreateInfo<'_>) -> Option<u64> {
    let (side, bytes) = block(image.format)?;
    let mut size = 0;
    for level in 0..image.mip_levels {
        let [width, height, depth] =
            [image.extent.width, image.extent.height, image.extent.depth].map(|it| (it >> level).max(1));
        let rows = height.div_ceil(side);
        let tile = [8, 16, 32, 64].into_iter().find(|&tile| rows <= tile).unwrap_or(128);
        let tiles = (width.div_ceil(side) * bytes).div_ceil(64) * rows.div_ceil(tile);
        size += u64::from(tiles) * u64::from(64 * tile) * u64::from(depth);
    }
    Some(size * u64::from(image.array_layers * image.samples.as_raw()))
}

/// `tiled` is for an image.
pub fn pad(needs: &mut vk::MemoryRequirements, tiled: Option<u64>) {
    match PADDING.as_str() {
        "nvidia" => {
            needs.size = needs.size.max(tiled.unwrap_or(0));
            needs.alignment = needs.alignment.max(if tiled.is_some() { 1024 } else { 256 });
        }
        "dx12" => {
            needs.alignment = 64 << 10;
            needs.size = needs.size.next_multiple_of(needs.alignment);
        }
        "fickle" => {
            static CALLS: AtomicU64 = AtomicU64::new(0);
            needs.size += CALLS.fetch_add(1, Ordering::Relaxed) << 10;
        }
        _ => {}
    }
}
