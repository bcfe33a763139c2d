//! Compares what the ledger charges for textures with what the allocator reports.

use anyhow::{Context as _, Result};
use resident::{Budget, Bytes, Config, Memory, Resources};
use wgpu::TextureFormat::{Bc1RgbaUnorm, Bc7RgbaUnorm, R8Unorm, Rgba8UnormSrgb, Rgba16Float};
use wgpu::TextureViewDimension::{self, Cube, D2, D2Array, D3};

use super::measuring::Measurement;
use crate::adapter::Gpu;

/// Drivers pad most just above a power of two.
const SHAPES: [(TextureViewDimension, [u32; 3]); 15] = [
    (D2, [4, 4, 1]),
    (D2, [64, 64, 1]),
    (D2, [100, 100, 1]),
    (D2, [260, 260, 1]),
    (D2, [520, 520, 1]),
    (D2, [1024, 1024, 1]),
    (D2, [1200, 1200, 1]),
    (D2, [1920, 1080, 1]),
    (D2, [2048, 2048, 1]),
    (D2, [2048, 132, 1]),
    (D2, [16, 2048, 1]),
    (Cube, [260, 260, 6]),
    (D2Array, [100, 100, 5]),
    (D3, [64, 64, 64]),
    (D3, [36, 36, 36]),
];

const MOST_OVERCHARGE: f64 = 1.15;

/// How many textures take no more than their charge, and not much less, of those that were made.
pub(super) fn check(gpu: &Gpu, faults: &mut Vec<String>) -> Result<Measurement> {
    let resources = Resources::new(&gpu.device, &gpu.queue, Memory::new(), Config::new(Budget::device(Bytes::mib(8))))?;
    drop(resources.begin_frame(&[]));
    let allocated = || {
        gpu.wait()?;
        anyhow::Ok(
            gpu.device.generate_allocator_report().context("there is no allocator report")?.total_allocated_bytes,
        )
    };
    let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST | wgpu::TextureUsages::COPY_SRC;
    let formats = [Rgba8UnormSrgb, Rgba16Float, R8Unorm, Bc1RgbaUnorm, Bc7RgbaUnorm];
    let mut made = 0.0;
    let mut covered = 0.0;
    for format in formats.into_iter().filter(|it| gpu.device.features().contains(it.required_features())) {
        for (dimension, [width, height, layers]) in SHAPES {
            if dimension == D3 && format.is_compressed() {
                continue;
            }
            let size = wgpu::Extent3d { width, height, depth_or_array_layers: layers };
            let levels = size.max_mips(dimension.compatible_texture_dimension());
            let descriptor = resident::internal::compat::texture(None, dimension, (size, levels), format, usage);
            let charge = resources.texture_bytes(&descriptor);
            // The first may lie behind something that ends anywhere, and that gap is the allocator's.
            let mut textures = Vec::new();
            let mut taken = Bytes::MAX;
            for _ in 0..2 {
                let before = allocated()?;
                textures.push(gpu.device.create_texture(&descriptor));
                taken = taken.min(Bytes::new(allocated()?.saturating_sub(before)));
            }
            let is_wasteful = taken > Bytes::kib(64) && charge.get() as f64 > MOST_OVERCHARGE * taken.get() as f64;
            made += 1.0;
            if taken <= charge && !is_wasteful {
                covered += 1.0;
            } else {
                faults.push(format!("{width}x{height}x{layers} {format:?} takes {taken}, and is charged {charge}"));
            }
        }
    }
    Ok(Measurement::exact("textures", covered, "all_that_were_made", made))
}
