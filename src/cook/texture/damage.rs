//! Measures what an encoder has done to a level.

use std::collections::HashSet;
use std::fmt;

use glam::Vec4;
use wgpu::{Extent3d, TextureFormat};

use super::chain::Chain;
use crate::assets::TextureInfo;
use crate::compat::Format as _;
use crate::cook::crew::Crew;
use crate::formats::blocks;
use crate::formats::texels::{self, Codec};

/// A palette has no more.
const FEW_COLORS: usize = 256;
/// The side of the squares in which damage is looked for that the mean would hide.
const TILE: usize = 16;
/// In decibels. Less than these is visible.
const LEAST_PSNR: f32 = 32.0;
const LEAST_TILE_PSNR: f32 = 22.0;
/// A mip has more detail in each block, and is seen smaller. The coarser ones are too small to show what they lose.
const LEAST_MIP_PSNR: f32 = 28.0;
pub(super) const MEASURED_MIPS: usize = 2;

pub(super) fn has_few_colors(codec: Codec, level: &[u8]) -> bool {
    let mut colors = HashSet::new();
    let mut last: &[u8] = &[];
    level.chunks_exact(codec.texel_bytes()).all(|texel| {
        if std::mem::replace(&mut last, texel) != texel {
            colors.insert(texel);
        }
        colors.len() <= FEW_COLORS
    })
}

/// In decibels, of the values as a display would show them.
#[derive(Clone, Copy)]
pub(super) struct Damage {
    level: usize,
    pub psnr: f32,
    worst_tile_psnr: f32,
}

/// Reads `bytes` as values that are about as far apart as they look.
fn as_seen(format: TextureFormat, is_hdr: bool, bytes: &[u8]) -> Vec<Vec4> {
    let codec = Codec::of(format.remove_srgb_suffix()).expect("it is plain");
    let mut texels = vec![Vec4::ZERO; bytes.len() / codec.texel_bytes()];
    codec.read(bytes, &mut texels);
    for texel in texels.iter_mut().filter(|_| is_hdr) {
        let light = texel.clamp(Vec4::ZERO, Vec4::splat(1e9));
        *texel = (light / (light + 1.0)).sqrt().with_w(1.0);
    }
    texels
}

impl Damage {
    /// `encoded` is a level of `source` in `format`. Where `alpha_is_opacity`, a colour counts as much as it shows.
    pub fn of(
        source: &Chain,
        level: usize,
        (format, encoded): (TextureFormat, &[u8]),
        alpha_is_opacity: bool,
        crew: &Crew,
    ) -> Self {
        let codec = Codec::of(source.info.format).expect("it is plain");
        let plain = blocks::decoded_format(format).unwrap_or(format);
        let width = source.info.level_size(level as u32).width as usize;
        let [from, to] = [source.info, TextureInfo { format, ..source.info }].map(|info| info.geometry(level as u32));
        let strips = |bytes, geometry: crate::assets::Geometry, rows: usize| {
            let pitch = geometry.row_bytes as usize;
            <[u8]>::chunks(bytes, pitch * geometry.rows as usize).flat_map(move |layer| layer.chunks(pitch * rows))
        };
        let block_rows = TILE / format.block_dimensions().1 as usize;
        let strips: Vec<_> = strips(&source.levels[level], from, TILE).zip(strips(encoded, to, block_rows)).collect();
        let channels = format.components().min(3);

        // For each tile of a strip, the sum of its squared errors and the number of its texels.
        let measure = |&(before, after): &(&[u8], &[u8])| {
            let height = (before.len() / from.row_bytes as usize) as u32;
            let size = Extent3d { width: width as u32, height, depth_or_array_layers: 1 };
            let after = if format.is_compressed() { blocks::decode(format, size, after) } else { after.to_vec() };
            let before = match Codec::of(plain).filter(|_| plain.in_srgb() && !source.info.format.in_srgb()) {
                Some(srgb) => as_seen(plain, false, &texels::convert([codec, srgb], before, |it| it)),
                None => as_seen(source.info.format, codec.is_float(), before),
            };
            let mut tiles = vec![(0.0, 0.0); width.div_ceil(TILE)];
            let after = as_seen(plain, codec.is_float(), &after);
            for (before, after) in before.chunks(width).zip(after.chunks(width)) {
                for (x, (&before, &after)) in before.iter().zip(after).enumerate() {
                    let shown = if alpha_is_opacity { before.w.max(after.w) } else { 1.0 };
                    let error = after - before;
                    let of_color = (error.truncate() * shown).length_squared() / f32::from(channels);
                    tiles[x / TILE].0 += of_color.max(error.w * error.w);
                    tiles[x / TILE].1 += 1.0;
                }
            }
            tiles
        };
        let tiles: Vec<(f32, f32)> = crew.map(&strips, measure).concat();
        let [errors, count] =
            tiles.iter().fold([0.0; 2], |sum, it| [sum[0] + f64::from(it.0), sum[1] + f64::from(it.1)]);
        let worst = tiles.iter().map(|(errors, count)| errors / count).fold(0.0, f32::max);
        Self { level, psnr: -10.0 * (errors / count).log10() as f32, worst_tile_psnr: -10.0 * worst.log10() }
    }

    pub fn is_visible(self) -> bool {
        match self.level {
            0 => self.psnr < LEAST_PSNR || self.worst_tile_psnr < LEAST_TILE_PSNR,
            _ => self.psnr < LEAST_MIP_PSNR,
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { level, psnr, worst_tile_psnr } = self;
        write!(f, "{psnr:.1} dB of level {level}, and {worst_tile_psnr:.1} dB in its worst {TILE}x{TILE} texels")
    }
}
