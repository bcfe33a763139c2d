//! Builds mip chains for uncompressed textures.
//!
//! Each texel is the mean, by area, of those that it covers in the level above, so that odd sizes shift nothing. It
//! works a row at a time, and needs no copy of the image in a wider format.

use glam::{Vec3, Vec4};
use wgpu::TextureFormat;

use super::texels::Codec;
use crate::assets::{Role, TextureInfo};

/// What averaging means for a texture's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    codec: Codec,
    /// Texels count by their alpha, so that the colour of transparent ones does not bleed.
    by_alpha: bool,
    /// The first three channels are a direction, and keep their length.
    normals: bool,
}

/// Lets fully transparent texels count where there are no others.
const ALPHA_FLOOR: f32 = 1.0 / 4096.0;

impl Filter {
    /// `None` for a format that no chain can be built in. `is_opacity` says that alpha is that, whatever the format.
    pub fn new(format: TextureFormat, role: Role, is_opacity: bool) -> Option<Self> {
        let codec = Codec::of(format).filter(|codec| !codec.is_integer())?;
        let normals = role == Role::Normal && codec.channels == 4 && codec.is_unorm();
        Some(Self { codec, by_alpha: is_opacity || format.is_srgb(), normals })
    }

    /// Appends the other levels of `info` to `chain`, which holds level 0.
    pub fn extend(&self, info: &TextureInfo, chain: &mut Vec<u8>) {
        let total = info.packed_bytes(0..info.mips) as usize;
        chain.reserve_exact(total - chain.len());
        chain.resize(total, 0);
        let mut rest = &mut chain[..];
        for level in 1..info.mips {
            let (from, to) = (info.geometry(level - 1), info.geometry(level));
            let (source, after) = rest.split_at_mut(from.bytes() as usize);
            let layers = source.chunks((from.row_bytes * from.rows) as usize);
            for (source, target) in layers.zip(after.chunks_mut((to.row_bytes * to.rows) as usize)) {
                self.halve(
                    source,
                    target,
                    [from.size, to.size].map(|size| [size.width as usize, size.height as usize]),
                );
            }
            rest = after;
        }
    }

    fn halve(&self, source: &[u8], target: &mut [u8], [from, to]: [[usize; 2]; 2]) {
        let [from_pitch, to_pitch] = [from[0], to[0]].map(|width| width * self.codec.texel_bytes());
        let columns: Vec<_> = (0..to[0]).map(|x| taps(x, from[0])).collect();
        let (mut line, mut sums) = (vec![Vec4::ZERO; from[0]], vec![Vec4::ZERO; from[0]]);
        for (y, row) in target.chunks_mut(to_pitch).enumerate() {
            sums.fill(Vec4::ZERO);
            for (source_y, weight) in taps(y, from[1]).into_iter().filter(|&(_, weight)| weight > 0.0) {
                self.codec.read(&source[source_y * from_pitch..][..from_pitch], &mut line);
                for (sum, texel) in sums.iter_mut().zip(&line) {
                    *sum += if self.by_alpha { texel.with_w(1.0) * (texel.w + ALPHA_FLOOR) } else { *texel } * weight;
                }
            }
            for (texel, taps) in line.iter_mut().zip(&columns) {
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

/// The texels of a line of `len` that texel `index` of the next level covers, with the share of each.
fn taps(index: usize, len: usize) -> [(usize, f32); 3] {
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
        Filter::new(format, role, false)
            .unwrap()
            .extend(&TextureInfo::new(format, role.dimension(), size, mips), &mut chain);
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
    fn an_odd_line_is_shared_by_area() {
        let grey = |value| [value, value, value, 255];
        let levels = chain(TextureFormat::Rgba8Unorm, Role::Occlusion, 5, &[0, 0, 100, 0, 250].map(grey));
        assert_eq!(levels, [20, 120, 70].map(grey));
    }

    #[test]
    fn normals_keep_their_length() {
        let tilted = [[37, 128, 218, 255], [218, 128, 218, 255]];
        assert_eq!(chain(TextureFormat::Rgba8Unorm, Role::Normal, 2, &tilted), [[128, 128, 255, 255]]);
    }
}
