//! The inner loops for 8-bit RGBA, which most images are. The vector instructions are chosen at run time.

use std::sync::LazyLock;

use glam::Vec4;
use multiversion::multiversion;

use super::texels::{FROM_SRGB, LINEAR_STEPS, TO_SRGB};

/// The light of each sRGB value, in 256ths of a step.
static STEPS: LazyLock<[u32; 256]> =
    LazyLock::new(|| FROM_SRGB.map(|it| (it * (LINEAR_STEPS << 8) as f32).round() as u32));

pub(super) type Texel = [u8; 4];

/// Two rows of a level, as the pairs of texels that the next level has one for.
pub(super) type Rows<'a> = [&'a [[Texel; 2]]; 2];

#[inline(always)]
fn word(texel: Texel) -> u32 {
    u32::from_le_bytes(texel)
}

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn halve_values(rows: [&[[Texel; 2]]; 2], target: &mut [Texel]) {
    const EVERY_OTHER: u32 = 0x00FF_00FF;
    for (texel, (&[a, b], &[c, d])) in target.iter_mut().zip(rows[0].iter().zip(rows[1])) {
        let a = word(a);
        let b = word(b);
        let c = word(c);
        let d = word(d);
        let mean = |shift: u32| {
            let lanes = |it: u32| it >> shift & EVERY_OTHER;
            ((lanes(a) + lanes(b) + lanes(c) + lanes(d) + 0x0002_0002) >> 2 & EVERY_OTHER) << shift
        };
        *texel = (mean(0) | mean(8)).to_le_bytes();
    }
}

/// Averages sRGB as light. With `BY_ALPHA`, texels count by their alpha, and `floor` more.
pub(super) fn halve_light<const BY_ALPHA: bool>(rows: Rows<'_>, target: &mut [Texel], floor: f32) {
    let light = &*FROM_SRGB;
    let encoded = &TO_SRGB[..=LINEAR_STEPS];
    let encode = |step: u32| encoded[(step as usize).min(LINEAR_STEPS)];
    let steps = &*STEPS;
    let step = |value: u8| steps[usize::from(value)];
    // By reference, each byte is a load. Taking words apart is a third slower.
    for (texel, ([a, b], [c, d])) in target.iter_mut().zip(rows[0].iter().zip(rows[1])) {
        let alpha = || ((u32::from(a[3]) + u32::from(b[3]) + u32::from(c[3]) + u32::from(d[3]) + 2) / 4) as u8;
        let is_even = a[3] == b[3] && a[3] == c[3] && a[3] == d[3];
        if !BY_ALPHA || is_even {
            for at in 0..3 {
                texel[at] = encode((step(a[at]) + step(b[at]) + step(c[at]) + step(d[at]) + 512) >> 10);
            }
            texel[3] = if is_even { a[3] } else { alpha() };
        } else {
            let weighed = |it: &Texel| {
                let light = |at: usize| light[usize::from(it[at])];
                Vec4::new(light(0), light(1), light(2), 1.0) * (f32::from(it[3]) + floor * 255.0)
            };
            let sum = weighed(a) + weighed(b) + weighed(c) + weighed(d);
            let mean = sum * (LINEAR_STEPS as f32 / sum.w) + 0.5;
            *texel = [encode(mean.x as u32), encode(mean.y as u32), encode(mean.z as u32), alpha()];
        }
    }
}

/// Averages directions, which keep their length.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn halve_normals(rows: [&[[Texel; 2]]; 2], target: &mut [Texel]) {
    for (texel, (&[a, b], &[c, d])) in target.iter_mut().zip(rows[0].iter().zip(rows[1])) {
        let a = word(a);
        let b = word(b);
        let c = word(c);
        let d = word(d);
        let sum =
            |shift: u32| ((a >> shift & 255) + (b >> shift & 255) + (c >> shift & 255) + (d >> shift & 255)) as i32;
        let x = (sum(0) - 510) as f32;
        let y = (sum(8) - 510) as f32;
        let z = (sum(16) - 510) as f32;
        let z = if x * x + y * y + z * z == 0.0 { 1.0 } else { z };
        let scale = 127.5 / (x * x + y * y + z * z).sqrt();
        // The sum has the rounded value in its last bits.
        let byte = |value: f32| (value * scale + 127.501 + 8_388_608.0).to_bits() & 255;
        *texel = (byte(x) | byte(y) << 8 | byte(z) << 16 | ((sum(24) as u32 + 2) / 4) << 24).to_le_bytes();
    }
}

/// Turns the grey, grey and alpha, or RGB at the end of `texels` into RGBA.
#[cfg(feature = "_image")]
#[multiversion(targets("x86_64+avx2", "x86_64+ssse3"))]
pub(super) fn spread(texels: &mut [u8], channels: usize) {
    match channels {
        1 => spread_with(texels, |[grey]| [grey, grey, grey, 255]),
        2 => spread_with(texels, |[grey, alpha]| [grey, grey, grey, alpha]),
        3 => spread_with(texels, |[red, green, blue]| [red, green, blue, 255]),
        _ => {}
    }
}

#[cfg(feature = "_image")]
#[inline(always)]
fn spread_with<const N: usize>(texels: &mut [u8], widen: impl Fn([u8; N]) -> Texel) {
    const RUN: usize = 1024;
    let count = texels.len() / 4;
    let mut run = [[0; N]; RUN];
    for first in (0..count).step_by(RUN) {
        let run = &mut run[..RUN.min(count - first)];
        let len = run.len();
        run.as_flattened_mut().copy_from_slice(&texels[(4 - N) * count + N * first..][..N * len]);
        for (texel, &pixel) in texels[4 * first..].as_chunks_mut().0.iter_mut().zip(&*run) {
            *texel = widen(pixel);
        }
    }
}
