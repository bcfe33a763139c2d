//! Builds mip chains for uncompressed textures.
//!
//! Each texel is the mean, by area, of those that it covers in the level above, so that odd sizes shift nothing. It
//! works a row at a time, and needs no copy of the image in a wider format.

use glam::{Vec3, Vec4};
use wgpu::TextureFormat;

use super::texels::Codec;
use super::{cutout, rgba8};
use crate::assets::{AlphaUse, Role, TextureInfo, TextureSettings};
use crate::bands::{self, Band, Sheet};
use crate::compat::Format as _;

/// What averaging means for a texture's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Filter {
    codec: Codec,
    /// Texels count by their alpha, so that the colour of transparent ones does not bleed.
    by_alpha: bool,
    /// The first three channels are a direction, and keep their length.
    normals: bool,
    /// The share of filtered samples with at least this alpha stays the same.
    cutoff: Option<f32>,
}

/// Lets fully transparent texels count where there are no others.
const ALPHA_FLOOR: f32 = 1.0 / 4096.0;

impl Filter {
    /// `None` for a format that no chain can be built in.
    pub fn new(format: TextureFormat, settings: &TextureSettings) -> Option<Self> {
        let codec = Codec::of(format).filter(|codec| !codec.is_integer())?;
        let normals = settings.role == Role::Normal && codec.channels == 4 && codec.is_unorm();
        let cutoff = settings.alpha_cutoff.map(f32::from_bits).filter(|_| codec.channels == 4);
        let is_opacity = format.in_srgb() && settings.alpha_use() == AlphaUse::Opacity;
        Some(Self { codec, by_alpha: is_opacity || settings.premultiply || cutoff.is_some(), normals, cutoff })
    }

    /// What [`extend`](Self::extend) needs besides a level.
    pub fn scratch_bytes(&self) -> u64 {
        self.cutoff.map_or(0, |_| cutout::SCRATCH_BYTES)
    }

    /// Appends the other levels of `info` to `chain`, which holds level 0.
    pub async fn extend(&self, info: &TextureInfo, chain: &mut Vec<u8>) {
        let total = info.packed_bytes(0..info.mips) as usize;
        chain.reserve_exact(total - chain.len());
        let filter = Self { normals: self.normals && holds_unit_normals(self.codec, chain), ..*self };
        let is_volume = info.dimension == wgpu::TextureViewDimension::D3;
        for level in 1..info.mips {
            let from = info.geometry(level - 1);
            let to = info.geometry(level);
            let first = chain.len() - from.bytes() as usize;
            let layer_bytes = (from.row_bytes * from.rows) as usize;
            let [depth, layers] = [from.size, to.size].map(|size| size.depth_or_array_layers as usize);
            let sizes = [from.size, to.size].map(|size| [size.width as usize, size.height as usize]);
            let kernel = filter.kernel().filter(|_| !is_volume && sizes[0] == sizes[1].map(|side| 2 * side));
            let paint = move |chain: &[u8], Band { layer: z, rows }, target: &mut [u8]| {
                let layer = |z: usize| &chain[first + z * layer_bytes..][..layer_bytes];
                let slices = if is_volume { taps(z, depth) } else { [(z, 1.0), (z, 0.0), (z, 0.0)] };
                match kernel {
                    Some(kernel) => halve_even(kernel, layer(z), target, sizes[1][0], rows.start),
                    None => {
                        let columns: Vec<_> = (0..sizes[1][0]).map(|x| taps(x, sizes[0][0])).collect();
                        let rows: Vec<_> = rows.map(|y| taps(y, sizes[0][1])).collect();
                        filter.halve(
                            slices.map(|(z, weight)| (layer(z), weight)),
                            sizes[0][0],
                            [&columns, &rows],
                            target,
                        );
                    }
                }
            };
            let sheet = Sheet { row_bytes: to.row_bytes as usize, rows: to.rows as usize, layers, rows_together: 4 };
            let made = bands::make(sheet, chain, paint).await;
            chain.extend_from_slice(&made);
        }
        if let Some(cutoff) = self.cutoff {
            cutout::keep_coverage(self.codec, info, chain, cutoff).await;
        }
    }

    /// What does the work of [`halve`](Self::halve) sooner, for a row of a level whose sides are even.
    fn kernel(&self) -> Option<Kernel> {
        match (self.codec.rgba8()?, self.by_alpha, self.normals) {
            (true, true, _) => Some(|rows, target| rgba8::halve_light::<true>(rows, target, ALPHA_FLOOR)),
            (true, false, false) => Some(|rows, target| rgba8::halve_light::<false>(rows, target, ALPHA_FLOOR)),
            (false, false, true) => Some(rgba8::halve_normals),
            (false, false, false) => Some(rgba8::halve_values),
            _ => None,
        }
    }

    /// Makes a part of a level from a part of the one before, which is `width` wide. Its columns and rows have these taps in that.
    pub(crate) fn halve_part(&self, source: &[u8], width: usize, [columns, rows]: [&[Taps]; 2], target: &mut [u8]) {
        let filter = Self { normals: self.normals && holds_unit_normals(self.codec, source), ..*self };
        let are_pairs =
            |all: &[Taps]| all.iter().all(|&[(a, share), (b, _), (_, third)]| (a + 1, share, third) == (b, 0.5, 0.0));
        match filter.kernel().filter(|_| width == 2 * columns.len() && are_pairs(columns) && are_pairs(rows)) {
            Some(kernel) => halve_even(kernel, &source[rows[0][0].0 * width * 4..], target, columns.len(), 0),
            None => filter.halve([(source, 1.0), (source, 0.0), (source, 0.0)], width, [columns, rows], target),
        }
    }

    /// The slices are `width` wide, and `target` has a texel for each of the columns and rows.
    fn halve(&self, slices: [(&[u8], f32); 3], width: usize, [columns, rows]: [&[Taps]; 2], target: &mut [u8]) {
        let [from_pitch, to_pitch] = [width, columns.len()].map(|width| width * self.codec.texel_bytes());
        let mut line = vec![Vec4::ZERO; width];
        let mut sums = vec![Vec4::ZERO; width];
        for (row_taps, row) in rows.iter().zip(target.chunks_mut(to_pitch)) {
            sums.fill(Vec4::ZERO);
            let rows = slices.iter().flat_map(|&(slice, share)| row_taps.map(|(y, weight)| (slice, y, weight * share)));
            for (slice, source_y, weight) in rows.filter(|&(.., weight)| weight > 0.0) {
                self.codec.read(&slice[source_y * from_pitch..][..from_pitch], &mut line);
                for (sum, texel) in sums.iter_mut().zip(&line) {
                    *sum += if self.by_alpha { texel.with_w(1.0) * (texel.w + ALPHA_FLOOR) } else { *texel } * weight;
                }
            }
            for (texel, taps) in line.iter_mut().zip(columns) {
                *texel = self.finish(taps.iter().map(|&(x, weight)| sums[x] * weight).sum());
            }
            self.codec.write(&line, row);
        }
    }

    fn finish(&self, sum: Vec4) -> Vec4 {
        if self.by_alpha {
            (sum / sum.w).with_w(sum.w - ALPHA_FLOOR)
        } else if self.normals {
            ((sum.truncate() * 2.0 - 1.0).normalize_or(Vec3::Z) * 0.5 + 0.5).extend(sum.w)
        } else {
            sum
        }
    }
}

/// Whether blue is the Z that goes with red and green. In a map of two channels it is constant, or holds something else.
fn holds_unit_normals(codec: Codec, level: &[u8]) -> bool {
    const SAMPLES: usize = 1 << 16;
    /// On average. JPEG stays well within this.
    const TOLERANCE: f32 = 0.1;
    /// Of X and Y together. A flatter normal has a Z of nearly 1, and so says nothing.
    const LEAST_TILT: f32 = 0.2;
    let texels = level.chunks_exact(codec.texel_bytes());
    let normals = texels.clone().step_by((texels.len() / SAMPLES) | 1).map(|it| codec.texel(it).truncate() * 2.0 - 1.0);
    let mut count = 0.0;
    let mut error = 0.0;
    let mut distance_from_one = 0.0;
    for normal in normals.filter(|it| it.truncate().length() > LEAST_TILT) {
        let z = (1.0 - normal.truncate().length_squared()).max(0.0).sqrt();
        count += 1.0;
        error += (normal.z - z).abs();
        distance_from_one += 1.0 - normal.z;
    }
    error <= TOLERANCE * count && error < distance_from_one
}

type Kernel = fn(rgba8::Rows<'_>, &mut [rgba8::Texel]);

/// `target` has rows of `width`, from `first` on.
fn halve_even(kernel: Kernel, source: &[u8], target: &mut [u8], width: usize, first: usize) {
    let pairs = source.as_chunks().0.as_chunks().0;
    for (rows, row) in pairs.chunks(2 * width).skip(first).zip(target.as_chunks_mut().0.chunks_mut(width)) {
        kernel(rows.split_at(width).into(), row);
    }
}

/// The texels of a line that one texel of the next level covers, with the share of each.
pub(crate) type Taps = [(usize, f32); 3];

/// For texel `index`, where the line has `len`.
pub(crate) fn taps(index: usize, len: usize) -> Taps {
    let first = index * 2;
    if len == 1 {
        [(0, 1.0), (0, 0.0), (0, 0.0)]
    } else if len.is_multiple_of(2) {
        [(first, 0.5), (first + 1, 0.5), (first, 0.0)]
    } else {
        let share = |part: usize| part as f32 / len as f32;
        [(first, share(len / 2 - index)), (first + 1, share(len / 2)), (first + 2, share(index + 1))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain(format: TextureFormat, role: Role, width: u32, texels: &[[u8; 4]]) -> Vec<[u8; 4]> {
        let size = wgpu::Extent3d { width, height: texels.len() as u32 / width, depth_or_array_layers: 1 };
        let mips = size.max_mips(wgpu::TextureDimension::D2);
        let mut chain = texels.concat();
        let filter = Filter::new(format, &role.into()).unwrap();
        let info = TextureInfo::new(format, role.dimension(), size, mips);
        crate::slices::at_once(filter.extend(&info, &mut chain)).unwrap();
        chain.as_chunks().0[texels.len()..].to_vec()
    }

    const BLACK: [u8; 4] = [0, 0, 0, 255];
    const WHITE: [u8; 4] = [255; 4];

    #[test]
    fn colour_is_averaged_as_light_and_data_as_it_is() {
        let checker = [BLACK, WHITE, WHITE, BLACK];
        assert_eq!(chain(TextureFormat::Rgba8UnormSrgb, Role::BaseColor, 2, &checker), [[188, 188, 188, 255]]);
        assert_eq!(chain(TextureFormat::Rgba8Unorm, Role::Occlusion, 2, &checker), [[128, 128, 128, 255]]);
    }

    #[test]
    fn every_flat_colour_survives_the_whole_chain() {
        for value in 0..=255 {
            let texel = [value, 255 - value, value / 2, value];
            let levels = chain(TextureFormat::Rgba8UnormSrgb, Role::BaseColor, 7, &[texel; 35]);
            assert!(levels.iter().all(|&found| found == texel), "{texel:?} became {levels:?}");
        }
    }

    #[test]
    fn transparent_texels_lend_no_colour_unless_they_are_data() {
        let pair = [[255, 0, 0, 255], [0, 255, 0, 0]];
        assert_eq!(chain(TextureFormat::Rgba8UnormSrgb, Role::BaseColor, 2, &pair), [[255, 1, 0, 128]]);
        assert_eq!(chain(TextureFormat::Rgba8Unorm, Role::Occlusion, 2, &pair), [[128, 128, 0, 128]]);
    }

    #[test]
    fn the_kernels_agree_with_the_general_filter() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut texel = |at: usize| [rng.u8(..), rng.u8(..), rng.u8(..), [255, 0, rng.u8(..)][at / 700]];
        let source: Vec<u8> = (0..70 * 30).flat_map(&mut texel).collect();
        for role in [Role::BaseColor, Role::Emissive, Role::Normal, Role::Occlusion] {
            let is_color = matches!(role, Role::BaseColor | Role::Emissive);
            let format = if is_color { TextureFormat::Rgba8UnormSrgb } else { TextureFormat::Rgba8Unorm };
            let alpha = if role == Role::BaseColor { AlphaUse::Opacity } else { AlphaUse::Data };
            let filter = Filter::new(format, &TextureSettings::new(role).alpha(alpha)).unwrap();
            let [mut quick, mut general] = [[0; 35 * 15 * 4]; 2];
            halve_even(filter.kernel().unwrap(), &source, &mut quick, 35, 0);
            let slices = [1.0, 0.0, 0.0].map(|weight| (&source[..], weight));
            let [columns, rows] = [70, 30].map(|len| (0..len / 2).map(|at| taps(at, len)).collect::<Vec<_>>());
            filter.halve(slices, 70, [&columns, &rows], &mut general);
            let errors = quick.iter().zip(general).map(|(a, b)| usize::from(a.abs_diff(b)));
            assert!(errors.clone().all(|error| error <= 1) && errors.sum::<usize>() < quick.len() / 20, "{role:?}");
        }
    }

    #[test]
    fn bands_leave_no_seam() {
        for (width, height) in [(1024, 512), (1025, 511)] {
            let ramp: Vec<_> = (0..width * height).map(|at| [(at / width / 2) as u8, 0, 0, 255]).collect();
            let levels = chain(TextureFormat::Rgba8Unorm, Role::Occlusion, width, &ramp);
            for (y, row) in levels.chunks(512).take(height as usize / 2).enumerate() {
                assert!(row.iter().all(|texel| usize::from(texel[0]).abs_diff(y) <= height as usize % 2), "row {y}");
            }
        }
    }

    #[test]
    fn an_odd_line_is_shared_by_area() {
        let grey = |value| [value, value, value, 255];
        let levels = chain(TextureFormat::Rgba8Unorm, Role::Occlusion, 5, &[0, 0, 100, 0, 250].map(grey));
        assert_eq!(levels, [20, 120, 70].map(grey));
    }

    #[test]
    fn normals_keep_their_length() {
        let tilted = [[37, 128, 218, 255], [218, 128, 217, 255]];
        assert_eq!(chain(TextureFormat::Rgba8Unorm, Role::Normal, 2, &tilted), [[128, 128, 255, 255]]);
    }
}
