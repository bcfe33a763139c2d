//! Time and memory for each asset, with 100,000 small ones against 10,000.

use std::io::Cursor;
use std::time::{Duration, Instant};

use resident::{Budget, Bytes, Config, Memory, Resources, Texture};

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

const ROUNDS: usize = 7;
const MEASURES: [(&str, &str); 4] =
    [("load", "µs"), ("unload", "µs"), ("heap when loaded", "B"), ("heap at its peak", "B")];

/// One asset in ten is a texture, and the others are text.
fn files(count: usize) -> Memory {
    let files = Memory::new();
    let mut png = Vec::new();
    image::RgbaImage::new(4, 4).write_to(&mut Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
    for index in 0..count {
        files.insert(&format!("{index:06}"), if index % 10 == 0 { png.clone() } else { vec![b'x'; 100] })
    }
    files
}

/// The `MEASURES`, for each asset.
fn measure(device: &wgpu::Device, queue: &wgpu::Queue, files: &Memory, count: usize) -> [f64; 4] {
    let resources = Resources::new(device, queue, files.clone(), Config::new(Budget::device(Bytes::gib(1)))).unwrap();
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    let started = Instant::now();
    let scope = resources.scope("all");
    for index in 0..count {
        let key = format!("{index:06}");
        assert!(!if index % 10 == 0 {
            scope.add::<Texture>(key).is_null()
        } else {
            scope.add::<String>(key).is_null()
        });
    }
    scope.wait(Duration::MAX).unwrap();
    let load = started.elapsed();
    let heap = [HEAP.current_usage(), HEAP.peak_usage()].map(|bytes| (bytes - before) as f64);
    let started = Instant::now();
    drop(scope);
    assert_eq!(resources.shutdown(Duration::MAX).usage.total(), Bytes::ZERO);
    [load.as_secs_f64() * 1e6, started.elapsed().as_secs_f64() * 1e6, heap[0], heap[1]]
        .map(|total| total / count as f64)
}

fn main() {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let files = files(100_000);
    let rounds: Vec<_> =
        (0..ROUNDS).map(|_| [10_000, 100_000].map(|count| measure(&device, &queue, &files, count))).collect();
    println!("{}: for each asset, the median of {ROUNDS} rounds", adapter.get_info().name);
    for (at, (name, unit)) in MEASURES.into_iter().enumerate() {
        let [few, many] = [0, 1].map(|side| {
            let mut values: Vec<_> = rounds.iter().map(|round| round[side][at]).collect();
            values.sort_by(f64::total_cmp);
            values[ROUNDS / 2]
        });
        println!("{name:<18}{few:8.1} {unit:<2} of 10,000 {many:8.1} {unit:<2} of 100,000   ratio {:.2}", many / few);
    }
}
