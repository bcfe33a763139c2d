//! A table of 4,096 textures, of which 16 are swapped in each frame. The library's side is charged for the swaps too;
//! the other side gets its textures for nothing, and only builds the array again after each swap.

use std::time::Duration;

use anyhow::{Result, ensure};
use resident::{Binding, Budget, Bytes, Config, Dir, Resources, Role, TextureData};

use super::measuring::{Measurement, Stopwatch, compare};
use crate::adapter::Gpu;

const TEXTURES: usize = 4096;
const SWAPS: usize = 16;
const FRAMES: usize = 24;
const FRAME_TIME: Duration = Duration::from_millis(16);

fn texture() -> TextureData {
    TextureData::new(wgpu::TextureFormat::Rgba8UnormSrgb, [16, 16], [128; 16 * 16 * 4])
}

pub(super) fn measure(gpu: &Gpu, swap_interval: u32) -> Result<Measurement> {
    let config = Config::new(Budget::device(Bytes::mib(512))).swap_interval(swap_interval);
    let resources = Resources::new(&gpu.device, &gpu.queue, Dir::new("."), config)?;
    let table = resources.table(TEXTURES as u32, Role::BaseColor)?;
    let entries = &[table.layout_entry(0, wgpu::ShaderStages::FRAGMENT)];
    let layout = &gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
    let group = resources.bind(layout, [(0, Binding::table(&table))]);
    let textures: Vec<_> = (0..TEXTURES).map(|index| resources.create_now(index.to_string(), texture())).collect();
    let _slots = textures.iter().map(|texture| table.insert(texture)).collect::<Result<Vec<_>, _>>()?;
    let settle = || {
        let mut swapped = 0;
        loop {
            let frame = resources.begin_frame(&[]);
            swapped += frame.replaced_textures().len();
            if frame.is_settled() {
                return (frame, swapped);
            }
        }
    };
    drop(settle());

    let mut next = textures.iter().cycle();
    let own = || {
        let mut watch = Stopwatch::default();
        let mut swapped = 0;
        for _ in 0..FRAMES {
            let updates: Vec<_> = next.by_ref().take(SWAPS).map(|asset| (asset, texture())).collect();
            watch.time(|| {
                for (asset, data) in updates {
                    resources.update(asset, data);
                }
                let frame = resources.begin_frame(&[]);
                std::hint::black_box(frame.bind_group(&group));
                swapped += frame.replaced_textures().len();
            });
            gpu.queue.submit([]);
            std::thread::sleep(FRAME_TIME);
        }
        ensure!(swapped + settle().1 == FRAMES * SWAPS, "not every update was swapped in");
        // The last updates are still on their way when the clock stops, so only the finished ones count.
        Ok(watch.per(swapped as f64 / SWAPS as f64))
    };
    let rebuilding = || {
        let (frame, _) = settle();
        let mut watch = Stopwatch::default();
        let views: Vec<_> = textures.iter().map(|texture| frame.texture(texture).view()).collect();
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureViewArray(&views) }];
        for _ in 0..SWAPS {
            watch.time(|| {
                drop(gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }))
            });
        }
        Ok(watch.per(1.0))
    };
    compare("us/frame", own, "rebuild_for_every_swap", rebuilding)
}
