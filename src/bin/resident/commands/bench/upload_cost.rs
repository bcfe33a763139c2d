//! Both sides bring the same textures from memory to the GPU, 16 MiB in each frame. All that the render thread does
//! for it is timed, from the first request to the last submission.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use resident::{Asset, Budget, Bytes, Chunk, Config, Domain, Key, Presence, Resources, Source, Texture};

use super::{Measurement, Stopwatch, compare};
use crate::adapter::Gpu;

const TOTAL: usize = 256 << 20;
const A_FRAME: usize = 16 << 20;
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
    fn new(gpu: &Gpu, bc7_side: u32) -> Self {
        let (format, stored, side) = match gpu.device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC) {
            true => (wgpu::TextureFormat::Bc7RgbaUnorm, ktx2::Format::BC7_UNORM_BLOCK, bc7_side),
            false => (wgpu::TextureFormat::Rgba8Unorm, ktx2::Format::R8G8B8A8_UNORM, bc7_side / 2),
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

    fn bytes(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }

    fn count(&self) -> usize {
        TOTAL.div_ceil(self.bytes())
    }

    fn cost(&self, watch: &Stopwatch) -> [f64; 2] {
        watch.per((self.count() * self.bytes()) as f64 / f64::from(1 << 20))
    }
}

/// The rest of a frame, in which the workers and the GPU get on.
fn rest(gpu: &Gpu) {
    gpu.queue.submit([]);
    std::thread::sleep(FRAME_TIME);
}

fn with_resident(gpu: &Gpu, workload: &Arc<Workload>) -> Result<[f64; 2]> {
    // Enough staging that every frame finds its 16 MiB while those of the last two are still with the GPU.
    let budget = Budget::device(Bytes::mib(320)).with(Domain::Staging, Bytes::mib(64));
    let resources = Resources::new(&gpu.device, &gpu.queue, workload.clone(), Config::new(budget))?;
    let mut watch = Stopwatch::default();
    let keys: Vec<_> = (0..workload.count()).map(|index| Key::file(&format!("{index}.ktx2"))).collect();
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
    let create = || {
        let (levels, usage) = (
            (workload.size(0), workload.levels.len() as u32),
            wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
        );
        gpu.device.create_texture(&crate::compat::texture(
            None,
            wgpu::TextureViewDimension::D2,
            levels,
            workload.format,
            usage,
        ))
    };
    let (mut watch, mut textures, mut written) = (Stopwatch::default(), Vec::new(), 0);
    for _ in 0..workload.count() {
        let texture = watch.time(create);
        for (mip_level, bytes) in (0..).zip(&workload.levels) {
            let size = workload.size(mip_level);
            let rows = size.height / workload.format.block_dimensions().1;
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(bytes.len() as u32 / rows), ..Default::default() };
            let target = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
            watch.time(|| gpu.queue.write_texture(target, bytes, layout, size));
            written += bytes.len();
            if written >= A_FRAME {
                written -= A_FRAME;
                // Its writes leave with the host's own submission, which neither side is charged for.
                rest(gpu);
            }
        }
        textures.push(texture);
    }
    rest(gpu);
    gpu.wait()?;
    Ok(workload.cost(&watch))
}

/// The textures are BC7 with all their mips, or as many bytes of RGBA8 on a device without BC.
pub(super) fn measure(gpu: &Gpu, side: u32) -> Result<Measurement> {
    let workload = Arc::new(Workload::new(gpu, side));
    compare("us/MiB", || with_resident(gpu, &workload), "write_texture", || with_write_texture(gpu, &workload))
}
