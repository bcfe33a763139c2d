//! The mips that the peers build: a 2x2 box over linear light, as a careful user would write it.

use std::sync::LazyLock;

const STEPS: u32 = 1 << 14;

static TO_LIGHT: LazyLock<[u16; 256]> = LazyLock::new(|| {
    let light = |it: f32| if it <= 0.04045 { it / 12.92 } else { ((it + 0.055) / 1.055).powf(2.4) };
    std::array::from_fn(|value| (light(value as f32 / 255.0) * (STEPS - 1) as f32).round() as u16)
});

static FROM_LIGHT: LazyLock<[u8; STEPS as usize]> = LazyLock::new(|| {
    let encoded = |it: f32| if it <= 0.003_130_8 { it * 12.92 } else { 1.055 * it.powf(1.0 / 2.4) - 0.055 };
    std::array::from_fn(|step| (encoded(step as f32 / (STEPS - 1) as f32) * 255.0).round() as u8)
});

/// Appends the other levels to RGBA8 `texels`, and returns how many there are in all.
pub fn extend(texels: &mut Vec<u8>, [width, height]: [u32; 2], is_srgb: bool) -> u32 {
    let to_light = &*TO_LIGHT;
    let from_light = &*FROM_LIGHT;
    let mut width = width as usize;
    let mut height = height as usize;
    let mut start = 0;
    let mut levels = 1;
    texels.reserve_exact(texels.len() / 3 + 4 * (width + height));
    while width > 1 || height > 1 {
        let columns = (width / 2).max(1);
        let rows = (height / 2).max(1);
        let end = texels.len();
        texels.resize(end + 4 * columns * rows, 0);
        let (above, level) = texels[start..].as_chunks_mut::<4>().0.split_at_mut(width * height);
        for (y, row) in level.chunks_mut(columns).enumerate() {
            let [top, bottom] = [2 * y, (2 * y + 1).min(height - 1)].map(|y| above[y * width..][..width].chunks(2));
            for (texel, (top, bottom)) in row.iter_mut().zip(top.zip(bottom)) {
                let four = [top[0], top[top.len() - 1], bottom[0], bottom[bottom.len() - 1]];
                *texel = std::array::from_fn(|at| match is_srgb && at < 3 {
                    true => {
                        let light: u32 = four.iter().map(|it| u32::from(to_light[usize::from(it[at])])).sum();
                        from_light[((light + 2) / 4 % STEPS) as usize]
                    }
                    false => ((four.iter().map(|it| u32::from(it[at])).sum::<u32>() + 2) / 4) as u8,
                });
            }
        }
        width = columns;
        height = rows;
        start = end;
        levels += 1;
    }
    levels
}
