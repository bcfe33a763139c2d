//! A map of any size, for showing tiles without a file.

use std::sync::LazyLock;

use glam::{Vec3, vec3};
use resident::TextureData;
use resident::wgpu::TextureFormat;

/// The colours of the ground at rising heights. The sea is below 0.
const RAMP: [(f32, Vec3); 10] = [
    (-0.5, vec3(14.0, 44.0, 92.0)),
    (-0.04, vec3(36.0, 98.0, 156.0)),
    (-0.003, vec3(60.0, 134.0, 180.0)),
    (0.0, vec3(104.0, 176.0, 200.0)),
    (0.0002, vec3(206.0, 196.0, 150.0)),
    (0.002, vec3(142.0, 172.0, 104.0)),
    (0.02, vec3(104.0, 152.0, 84.0)),
    (0.25, vec3(62.0, 110.0, 62.0)),
    (0.5, vec3(140.0, 122.0, 96.0)),
    (0.75, vec3(238.0, 238.0, 242.0)),
];
/// Each halving of the texels adds bumps that are this much lower.
const ROUGHNESS: f32 = 0.6;
/// The coarsest bumps are on a grid of 2 to this power.
const FIRST_DEPTH: u32 = 2;

/// So that a dive into the middle meets a coast.
static SEA_LEVEL: LazyLock<f32> = LazyLock::new(|| heights(18, [1 << 17; 2], [1; 2])[0]);

/// Between -1 and 1.
fn noise(depth: u32, x: i64, y: i64) -> f32 {
    let mixed =
        (x as u32).wrapping_mul(0x9E37_79B1) ^ (y as u32).wrapping_mul(0x85EB_CA77) ^ depth.wrapping_mul(0xC2B2_AE3D);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x2C1B_3C6D);
    (mixed ^ (mixed >> 13)).wrapping_mul(0x297A_2D39) as i32 as f32 / i32::MAX as f32
}

/// A rectangle of the grid that is 2 to the power of `depth` a side, row by row. It is the coarser grid, smoothed, with new bumps.
fn heights(depth: u32, [left, top]: [i64; 2], [width, height]: [i64; 2]) -> Vec<f32> {
    let places = (top..top + height).flat_map(|y| (left..left + width).map(move |x| (x, y)));
    if depth <= FIRST_DEPTH {
        return places.map(|(x, y)| noise(depth, x, y)).collect();
    }
    let origin = [left, top].map(|at| (at - 1) >> 1);
    let size = [width, height].map(|side| side / 2 + 2);
    let coarser = heights(depth - 1, origin, size);
    let bumps = ROUGHNESS.powi((depth - FIRST_DEPTH) as i32);
    let smoothed = |(x, y): (i64, i64)| {
        let at = ((((y - 1) >> 1) - origin[1]) * size[0] + ((x - 1) >> 1) - origin[0]) as usize;
        let [across, down] = [x, y].map(|at| if at & 1 == 0 { 0.75 } else { 0.25 });
        let [above, below] =
            [at, at + size[0] as usize].map(|at| coarser[at] + (coarser[at + 1] - coarser[at]) * across);
        above + (below - above) * down + bumps * noise(depth, x, y)
    };
    places.map(smoothed).collect()
}

fn color(height: f32, slope: f32) -> [u8; 4] {
    let next = RAMP.partition_point(|&(at, _)| at < height).clamp(1, RAMP.len() - 1);
    let [(from, low), (to, high)] = [RAMP[next - 1], RAMP[next]];
    let light = 1.0 + slope.clamp(-2.0, 2.0) * if height > 0.0 { 0.14 } else { 0.02 };
    let color = low.lerp(high, ((height - from) / (to - from)).clamp(0.0, 1.0)) * light;
    [color.x as u8, color.y as u8, color.z as u8, 255]
}

/// A rectangle of the level that is 2 to the power of `depth` a side, as RGBA.
pub fn texels(depth: u32, origin: [u32; 2], size: [u32; 2]) -> Vec<u8> {
    let heights = heights(depth, origin.map(i64::from), size.map(|side| i64::from(side) + 1));
    let bumps = ROUGHNESS.powi(depth.saturating_sub(FIRST_DEPTH) as i32);
    let rows = heights.chunks(size[0] as usize + 1);
    let row = |(row, next): (&[f32], &[f32])| -> Vec<u8> {
        row.iter()
            .zip(&next[1..])
            .flat_map(|(&here, &beside)| color(here - *SEA_LEVEL, (beside - here) / (2.0 * bumps)))
            .collect()
    };
    rows.clone().zip(rows.skip(1)).flat_map(row).collect()
}

/// Sea, coasts and mountains, 2 to the power of `depth` texels a side.
pub fn produced(depth: u32) -> TextureData {
    TextureData::produced_in_tiles(TextureFormat::Rgba8UnormSrgb, [1 << depth; 2], move |level, origin, size| {
        Ok(Some(texels(depth - level, origin, size)))
    })
}
