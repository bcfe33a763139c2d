//! Builds mip chains for 8-bit textures.
//!
//! Each texel is the mean, by area, of those that it covers in the level above, so that odd sizes shift nothing. It
//! works a row at a time, and needs no copy of the image in a wider format.

use std::sync::LazyLock;

use wgpu::TextureFormat;

use crate::assets::{Role, TextureInfo};

/// What averaging means for a texture's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    channels: usize,
    /// The first three channels are averaged as light.
    srgb: bool,
    /// Texels count by their alpha, so that the colour of transparent ones does not bleed.
    by_alpha: bool,
    /// The first three channels are a direction, and keep their length.
    normals: bool,
}

/// Enough steps of linear light to tell all dark sRGB values apart.
const LINEAR_STEPS: usize = 1 << 14;
/// Lets fully transparent texels count where there are no others.
const ALPHA_FLOOR: f32 = 1.0 / 4096.0;

pub(crate) static FROM_SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|value| match value as f32 / 255.0 {
        encoded if encoded <= 0.04045 => encoded / 12.92,
        encoded => ((encoded + 0.055) / 1.055).powf(2.4),
    })
});

static TO_SRGB: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let encode = |light: f32| if light <= 0.003_130_8 { light * 12.92 } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 };
    (0..=LINEAR_STEPS).map(|step| (encode(step as f32 / LINEAR_STEPS as f32) * 255.0).round() as u8).collect()
});

impl Filter {
    /// `None` for a format that no chain can be built in.
    pub fn new(format: TextureFormat, role: Role) -> Option<Self> {
        let channels = match format.remove_srgb_suffix() {
            TextureFormat::R8Unorm => 1,
            TextureFormat::Rg8Unorm => 2,
            TextureFormat::Rgba8Unorm | TextureFormat::Bgra8Unorm => 4,
            _ => return None,
        };
        let srgb = format.is_srgb();
        Some(Self { channels, srgb, by_alpha: srgb, normals: role == Role::Normal && channels == 4 })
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
                let sizes = [from.size, to.size].map(|size| [size.width as usize, size.height as usize]);
                match self.channels {
                    1 => self.halve::<1>(source.as_chunks().0, target.as_chunks_mut().0, sizes),
                    2 => self.halve::<2>(source.as_chunks().0, target.as_chunks_mut().0, sizes),
                    _ => self.halve::<4>(source.as_chunks().0, target.as_chunks_mut().0, sizes),
                }
            }
            rest = after;
        }
    }

    fn halve<const N: usize>(&self, source: &[[u8; N]], target: &mut [[u8; N]], [from, to]: [[usize; 2]; 2]) {
        let linear: [f32; 256] = std::array::from_fn(|value| value as f32 / 255.0);
        let (colour, to_srgb) = (if self.srgb { &*FROM_SRGB } else { &linear }, &TO_SRGB[..]);
        let columns: Vec<_> = (0..to[0]).map(|x| taps(x, from[0])).collect();
        let mut sums = vec![glam::Vec4::ZERO; from[0]];
        for (y, row) in target.chunks_mut(to[0]).enumerate() {
            sums.fill(glam::Vec4::ZERO);
            for (source_y, weight) in taps(y, from[1]).into_iter().filter(|&(_, weight)| weight > 0.0) {
                for (sum, texel) in sums.iter_mut().zip(&source[source_y * from[0]..]) {
                    let value = |channel: usize| texel.get(channel).map_or(0, |&value| usize::from(value));
                    let alpha = linear[value(3)] + if self.by_alpha { ALPHA_FLOOR } else { 0.0 };
                    let rgb = glam::Vec3::new(colour[value(0)], colour[value(1)], colour[value(2)]);
                    *sum += (if self.by_alpha { rgb * alpha } else { rgb }).extend(alpha) * weight;
                }
            }
            for (texel, taps) in row.iter_mut().zip(&columns) {
                let mean = self.finish(taps.iter().map(|&(x, weight)| sums[x] * weight).sum());
                *texel = std::array::from_fn(|channel| match mean[channel] {
                    light if self.srgb && channel < 3 => {
                        to_srgb[((light * LINEAR_STEPS as f32 + 0.5) as usize).min(LINEAR_STEPS)]
                    }
                    value => (value * 255.0 + 0.5) as u8,
                });
            }
        }
    }

    fn finish(&self, sum: glam::Vec4) -> glam::Vec4 {
        if self.by_alpha {
            (sum.truncate() / sum.w).extend(sum.w - ALPHA_FLOOR)
        } else if self.normals {
            ((sum.truncate() * 2.0 - 1.0).normalize_or(glam::Vec3::Z) * 0.5 + 0.5).extend(sum.w)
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
        Filter::new(format, role).unwrap().extend(&TextureInfo::new(format, role.dimension(), size, mips), &mut chain);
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
