//! Measures what an encoder has done to a level.

use std::fmt;

use crate::blocks;
use crate::compat::Format as _;
use crate::texels::{self, Codec};
use glam::Vec4;
use wgpu::{Extent3d, TextureFormat};

use crate::assets::{Geometry, TextureInfo};

/// The side of the squares in which damage is looked for that the mean would hide.
pub(super) const TILE: usize = 16;
/// In decibels. Less than these is visible.
const LEAST_PSNR: f32 = 32.0;
const LEAST_TILE_PSNR: f32 = 22.0;
/// A mip has more detail in each block, and is seen smaller. The coarser ones are too small to show what they lose.
const LEAST_MIP_PSNR: f32 = 28.0;
pub const MEASURED_MIPS: usize = 2;
/// By this share, the texels that pass an alpha test may become more or fewer.
const MOST_CUTOUT_CHANGE: f32 = 0.03;

/// In decibels, of the values as a display would show them.
#[derive(Clone, Copy)]
pub struct Damage {
    pub(super) level: usize,
    pub(super) psnr: f32,
    worst_tile_psnr: f32,
    /// The texels that pass the alpha test, as a share of those that did.
    kept_cutout: f32,
}

/// What a texture's alpha means.
#[derive(Clone, Copy)]
pub struct Alpha {
    /// A colour counts as much as it shows.
    pub is_opacity: bool,
    pub cutoff: Option<f32>,
}

#[derive(Clone, Copy, Default)]
pub struct Tile {
    squared_errors: f32,
    texels: f32,
    /// Those that pass the alpha test, before and after.
    passing: [f32; 2],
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
    /// `original` and `encoded` are one level, of the size and format of `source`. `map` runs a function for each number below a count.
    pub fn of(
        (source, original): (&TextureInfo, &[u8]),
        (format, encoded): (TextureFormat, &[u8]),
        level: usize,
        alpha: Alpha,
        map: impl FnOnce(usize, &(dyn Fn(usize) -> Vec<Tile> + Sync)) -> Vec<Vec<Tile>>,
    ) -> Self {
        let codec = Codec::of(source.format).expect("it is plain");
        let plain = blocks::decoded_format(format).unwrap_or(format);
        let width = source.size.width as usize;
        let [from, to] = [*source, source.with_format(format)].map(|info| info.geometry(0));
        let strips = |bytes, geometry: Geometry, rows: usize| {
            let pitch = geometry.row_bytes as usize;
            <[u8]>::chunks(bytes, pitch * geometry.rows as usize).flat_map(move |layer| layer.chunks(pitch * rows))
        };
        let block_rows = TILE / format.block_dimensions().1 as usize;
        let strips: Vec<_> = strips(original, from, TILE).zip(strips(encoded, to, block_rows)).collect();
        let channels = format.components().min(3);

        let measure = |strip: usize| {
            let (before, after) = strips[strip];
            let height = (before.len() / from.row_bytes as usize) as u32;
            let size = Extent3d { width: width as u32, height, depth_or_array_layers: 1 };
            let after = if format.is_compressed() { blocks::decode(format, size, after) } else { after.to_vec() };
            let before = match Codec::of(plain).filter(|_| plain.in_srgb() && !source.format.in_srgb()) {
                Some(srgb) => as_seen(plain, false, &texels::convert([codec, srgb], before, |it| it)),
                None => as_seen(source.format, codec.is_float(), before),
            };
            let mut tiles = vec![Tile::default(); width.div_ceil(TILE)];
            let after = as_seen(plain, codec.is_float(), &after);
            for (before, after) in before.chunks(width).zip(after.chunks(width)) {
                for (x, (&before, &after)) in before.iter().zip(after).enumerate() {
                    let shown = if alpha.is_opacity { before.w.max(after.w) } else { 1.0 };
                    let error = after - before;
                    let of_color = (error.truncate() * shown).length_squared() / f32::from(channels);
                    let tile = &mut tiles[x / TILE];
                    tile.squared_errors += of_color.max(error.w * error.w);
                    tile.texels += 1.0;
                    for (passing, texel) in tile.passing.iter_mut().zip([before, after]) {
                        *passing += f32::from(alpha.cutoff.is_none_or(|cutoff| texel.w >= cutoff));
                    }
                }
            }
            tiles
        };
        let tiles = map(strips.len(), &measure).concat();
        let sum = |of: fn(&Tile) -> f32| tiles.iter().map(|tile| f64::from(of(tile))).sum::<f64>();
        let worst = tiles.iter().map(|tile| tile.squared_errors / tile.texels).fold(0.0, f32::max);
        Self {
            level,
            psnr: -10.0 * (sum(|it| it.squared_errors) / sum(|it| it.texels)).log10() as f32,
            worst_tile_psnr: -10.0 * worst.log10(),
            // The one keeps this a number where none passes.
            kept_cutout: ((sum(|it| it.passing[1]) + 1.0) / (sum(|it| it.passing[0]) + 1.0)) as f32,
        }
    }

    /// With the worst square of another part of the same level, if that is worse.
    #[cfg(feature = "compress")]
    pub(super) fn and_worst_of(self, other: Self) -> Self {
        Self { worst_tile_psnr: self.worst_tile_psnr.min(other.worst_tile_psnr), ..self }
    }

    fn changes_cutout(self) -> bool {
        self.level == 0 && (self.kept_cutout - 1.0).abs() > MOST_CUTOUT_CHANGE
    }

    pub(super) fn is_visible(self) -> bool {
        match self.level {
            0 => self.psnr < LEAST_PSNR || self.worst_tile_psnr < LEAST_TILE_PSNR || self.changes_cutout(),
            _ => self.psnr < LEAST_MIP_PSNR,
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { level, psnr, worst_tile_psnr, kept_cutout } = self;
        if self.changes_cutout() {
            return write!(f, "{:.0}% of the texels that pass its alpha test", 100.0 * kept_cutout);
        }
        write!(
            f,
            "a PSNR of {psnr:.1} dB in level {level}, and {worst_tile_psnr:.1} dB in its worst {TILE}x{TILE} texels"
        )
    }
}
