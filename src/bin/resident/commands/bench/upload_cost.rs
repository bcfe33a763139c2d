//! Both sides bring the same textures from memory to the GPU, 16 MiB in each frame. All that the render thread does
//! for it is timed, from the first request to the last submission.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use resident::{Asset, Budget, Bytes, Chunk, Config, Key, Presence, Resources, Source, Texture};

use super::{Measurement, Stopwatch, compare};
use crate::adapter::Gpu;

const TEXTURES: usize = 48;
/// Each texture is 5.3 MiB with its mips.
const TEXTURES_A_FRAME: usize = 3;
const FRAME_TIME: Duration = Duration::from_millis(16);

struct Workload {
    format: wgpu::TextureFormat,
    side: u32,
    levels: Vec<Vec<u8>>,
    file: Vec<u8>,
}

/// Every key is the same file.
impl Source for Workload {
    async fn read(&self, _: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
        let end = self.file.len().min(range.end as usize);
        Ok(Chunk::new(self.file[range.start as usize..end].to_vec(), self.file.len() as u64, 0))
    }
}

impl Workload {
    fn new(gpu: &Gpu) -> Self {
        let (format, stored, side) = match gpu.device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC) {
            true => (wgpu::TextureFormat::Bc7RgbaUnorm, ktx2::Format::BC7_UNORM_BLOCK, 2048u32),
            false => (wgpu::TextureFormat::Rgba8Unorm, ktx2::Format::R8G8B8A8_UNORM, 1024),
        };
        let mut workload = Self { format, side, levels: Vec::new(), file: Vec::new() };
        let mut rng = fastrand::Rng::with_seed(1);
        for level in 0..=side.ilog2() {
            let mut bytes = vec![0; format.theoretical_memory_footprint(workload.size(level)) as usize];
            rng.fill(&mut bytes);
            workload.levels.push(bytes);
        }
        workload.file = crate::ktx2_writer::write(stored, side, &workload.levels);
        workload
    }

    fn size(&self, level: u32) -> wgpu::Extent3d {
        let side = self.side >> level;
        wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 }.physical_size(self.format)
    }

    fn cost(&self, watch: &Stopwatch) -> [f64; 2] {
        watch.per((TEXTURES * self.levels.iter().map(Vec::len).sum::<usize>()) as f64 / f64::from(1 << 20))
    }
}

/// The rest of a frame, in which the workers and the GPU get on.
fn rest(gpu: &Gpu) {
    gpu.queue.submit([]);
    std::thread::sleep(FRAME_TIME);
}

fn with_resident(gpu: &Gpu, workload: &Arc<Workload>) -> Result<[f64; 2]> {
    let resources =
        Resources::new(&gpu.device, &gpu.queue, workload.clone(), Config::new(Budget::device(Bytes::mib(320))))?;
    let mut watch = Stopwatch::default();
    let keys: Vec<_> = (0..TEXTURES).map(|index| Key::file(&format!("{index}.ktx2"))).collect();
    let textures: Vec<Asset<Texture>> = watch.time(|| keys.iter().map(|key| resources.load(key)).collect());
    loop {
        let frame = watch.time(|| resources.begin_frame(&[]));
        let whole = textures.iter().all(|texture| frame.texture(texture).presence() == Presence::Whole);
        watch.time(|| drop(frame));
        if let Some(failure) = resources.failures().pop() {
            bail!(failure);
        }
        if whole {
            gpu.wait()?;
            return Ok(workload.cost(&watch));
        }
        rest(gpu);
    }
}

fn with_write_texture(gpu: &Gpu, workload: &Workload) -> Result<[f64; 2]> {
    let upload = |_| {
        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: workload.size(0),
            mip_level_count: workload.levels.len() as u32,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: workload.format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
        });
        for (mip_level, bytes) in (0..).zip(&workload.levels) {
            let size = workload.size(mip_level);
            let rows = size.height / workload.format.block_dimensions().1;
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(bytes.len() as u32 / rows), ..Default::default() };
            gpu.queue.write_texture(
                wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() },
                bytes,
                layout,
                size,
            );
        }
        texture
    };
    let (mut watch, mut textures) = (Stopwatch::default(), Vec::new());
    while textures.len() < TEXTURES {
        watch.time(|| {
            textures.extend((0..TEXTURES_A_FRAME).map(upload));
            gpu.queue.submit([]);
        });
        rest(gpu);
    }
    gpu.wait()?;
    Ok(workload.cost(&watch))
}

pub(super) fn measure(gpu: &Gpu) -> Result<Measurement> {
    let workload = Arc::new(Workload::new(gpu));
    compare("us/MiB", || with_resident(gpu, &workload), "write_texture", || with_write_texture(gpu, &workload))
}
