//! Reads streamed textures back after each kind of swap, and compares them with textures that wgpu alone has filled.

use std::time::Duration;

use anyhow::{Result, ensure};
use image::RgbaImage;
use resident::{Asset, Budget, Bytes, Config, Demand, Memory, MipLevel, Resources, Texture, TextureData};
use wgpu::TextureFormat::{self, Bc1RgbaUnorm, Bc7RgbaUnorm, Rgba8Unorm};

use super::measuring::Measurement;
use crate::adapter::Gpu;
use crate::readback;

const SIZES: [[u32; 2]; 2] = [[512, 512], [544, 288]];
const BUDGET: Bytes = Bytes::mib(32);
const PATIENCE: Duration = Duration::from_secs(30);

/// Random texels or blocks, which differ from level to level.
#[derive(Clone, Copy)]
struct Noise {
    format: TextureFormat,
    size: [u32; 2],
    seed: u64,
}

impl Noise {
    fn extent(self, level: u32) -> wgpu::Extent3d {
        let [width, height] = self.size.map(|side| (side >> level).max(1));
        wgpu::Extent3d { width, height, depth_or_array_layers: 1 }.physical_size(self.format)
    }

    fn level(self, level: u32) -> Vec<u8> {
        let mut bytes = vec![0; self.format.theoretical_memory_footprint(self.extent(level)) as usize];
        fastrand::Rng::with_seed(self.seed << 8 | u64::from(level)).fill(&mut bytes);
        super::formats::tame(self.format, &mut bytes);
        bytes
    }

    fn data(self) -> TextureData {
        TextureData::produced(self.format, self.size, move |level, _| Ok(self.level(level.get())))
    }

    /// What a shader reads of each level, when the library has had no part in it.
    fn pictures(self, gpu: &Gpu) -> Result<Vec<RgbaImage>> {
        let levels = self.extent(0).max_mips(wgpu::TextureDimension::D2);
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        let dimension = wgpu::TextureViewDimension::D2;
        let texture = gpu.device.create_texture(&resident::internal::compat::texture(
            None,
            dimension,
            (self.extent(0), levels),
            self.format,
            usage,
        ));
        for mip_level in 0..levels {
            let bytes = self.level(mip_level);
            let rows = self.extent(mip_level).height / self.format.block_dimensions().1;
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(bytes.len() as u32 / rows), ..Default::default() };
            let target = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
            gpu.queue.write_texture(target, &bytes, layout, self.extent(mip_level));
        }
        pictures(gpu, &texture)
    }
}

fn pictures(gpu: &Gpu, texture: &wgpu::Texture) -> Result<Vec<RgbaImage>> {
    (0..texture.mip_level_count())
        .map(|level| readback::pixels(gpu, &readback::copy_level(gpu, texture, level)))
        .collect()
}

/// Blocks are decoded where a level is no whole number of them, and GPUs interpolate BC1's colours less exactly.
fn are_alike(a: &RgbaImage, b: &RgbaImage) -> bool {
    const TOLERANCE: u8 = 12;
    a.dimensions() == b.dimensions() && a.iter().zip(b.iter()).all(|(a, &b)| a.abs_diff(b) <= TOLERANCE)
}

/// Demands `level` until nothing more changes, and reads all that is resident.
fn settle(gpu: &Gpu, resources: &Resources, texture: &Asset<Texture>, level: u32) -> Result<(u64, Vec<RgbaImage>)> {
    let started = std::time::Instant::now();
    loop {
        resources.demand(texture, Demand::level(MipLevel::new(level)));
        let frame = resources.begin_frame(&[]);
        if frame.is_settled() {
            return Ok((frame.texture(texture).version(), pictures(gpu, frame.texture(texture).texture())?));
        }
        ensure!(started.elapsed() < PATIENCE, "a swap has not ended in {PATIENCE:?}");
        drop(frame);
        gpu.wait()?;
    }
}

/// How many swaps leave the right pixels in every level, of those that were made.
pub(super) fn check(gpu: &Gpu, faults: &mut Vec<String>) -> Result<Measurement> {
    let formats = [Rgba8Unorm, Bc1RgbaUnorm, Bc7RgbaUnorm];
    let formats = formats.into_iter().filter(|it| gpu.device.features().contains(it.required_features()));
    let mut made = 0.0;
    let mut right = 0.0;
    for (format, size) in formats.flat_map(|format| SIZES.map(|size| (format, size))) {
        let resources = Resources::new(&gpu.device, &gpu.queue, Memory::new(), Config::new(Budget::device(BUDGET)))?;
        let noise = Noise { format, size, seed: 1 };
        let texture = resources.create("noise", noise.data());
        let mut last_version = None;
        let mut check = |swap: &str, level, expected: &[RgbaImage]| {
            let (version, found) = settle(gpu, &resources, &texture, level)?;
            ensure!(last_version.replace(version) != Some(version), "{swap} has swapped nothing");
            made += 1.0;
            if expected.iter().rev().zip(found.iter().rev()).all(|(expected, found)| are_alike(expected, found)) {
                right += 1.0;
            } else {
                faults.push(format!("{}x{} {format:?} has wrong pixels after {swap}", size[0], size[1]));
            }
            Ok(())
        };
        let expected = noise.pictures(gpu)?;
        check("loading its tail", 9, &expected)?;
        check("gaining a level", 2, &expected)?;
        check("gaining all levels", 0, &expected)?;
        resources.set_budget(Budget::device(resources.usage().device().resident - Bytes::new(1)))?;
        check("losing a level to the budget", 0, &expected)?;
        resources.set_budget(Budget::device(BUDGET))?;
        resources.evict_detail(&texture);
        check("falling back to its tail", 9, &expected)?;
        let other = Noise { seed: 2, ..noise };
        resources.update(&texture, other.data());
        check("an update", 0, &other.pictures(gpu)?)?;
    }
    Ok(Measurement::exact("swaps", right, "all_that_were_made", made))
}

/// How many formats have the right pixels in every level when they have grown from their tail, of those that the device has.
pub(super) fn check_formats(gpu: &Gpu, faults: &mut Vec<String>) -> Result<Measurement> {
    let resources = Resources::new(&gpu.device, &gpu.queue, Memory::new(), Config::new(Budget::device(BUDGET)))?;
    let mut tried = 0.0;
    let mut right = 0.0;
    for format in super::formats::of(gpu.device.features()) {
        let (width, height) = format.block_dimensions();
        let noise =
            Noise { format, size: [width, height].map(|side| side * (128 / side).next_power_of_two()), seed: 1 };
        let texture = resources.create("noise", noise.data());
        resources.wait(&texture, PATIENCE)?;
        let (_, found) = settle(gpu, &resources, &texture, 0)?;
        let expected = noise.pictures(gpu)?;
        tried += 1.0;
        if expected.len() == found.len()
            && expected.iter().zip(&found).all(|(expected, found)| are_alike(expected, found))
        {
            right += 1.0;
        } else {
            faults.push(format!("{format:?} has wrong pixels"));
        }
    }
    Ok(Measurement::exact("formats", right, "all_that_it_has", tried))
}
