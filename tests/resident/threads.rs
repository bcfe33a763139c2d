//! Work on the host's threads, and in slices on the render thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use image::{ImageFormat, RgbaImage};
use parking_lot::Mutex;
use resident::{Asset, State, Texture, TextureData, TextureSettings};

use crate::support::encode::{BC1, Ktx2, encode, noise, png};
use crate::support::{Gpu, Rig, config};

type Job = Box<dyn FnOnce() + Send>;

#[test]
fn work_runs_on_the_hosts_pool_and_on_no_more_threads_than_allowed() {
    let (jobs, queue) = crossbeam_channel::unbounded::<Job>();
    let rig = Rig::new(&Gpu::new(), config(64).workers(3).thread_pool(move |job| jobs.send(job).unwrap()));
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = threads.clone();
    let produce = move |_, _| Ok((seen.lock().push(std::thread::current().name().map(String::from)), vec![7; 4]).1);
    let made: Asset<Texture> =
        rig.resources.create("made", TextureData::produced(wgpu::TextureFormat::Rgba8Unorm, [1, 1], produce));
    rig.files.fail("0.png", std::io::ErrorKind::Interrupted, 1);
    let loaded: Vec<Asset<Texture>> = (0..20).map(|at| rig.stream(&format!("{at}.png"), png(32, [at; 4]))).collect();
    rig.steps(20);
    assert!(queue.len() == 3 && rig.resources.state(&made) == State::Loading);
    // A pool may lose a job.
    drop(queue.recv().unwrap());
    std::thread::Builder::new()
        .name("the host's".into())
        .spawn(move || queue.into_iter().for_each(|job| job()))
        .unwrap();
    for asset in loaded.iter().chain([&made]) {
        drop(rig.ready(asset));
    }
    assert_eq!(*threads.lock(), [Some("the host's".into())]);
    drop((loaded, made));
    rig.finish();
}

#[test]
fn in_slices_work_takes_many_frames_wakes_the_host_and_gives_the_same_texels() {
    let gpu = Gpu::with(wgpu::Features::empty());
    let picture = encode(RgbaImage::from_raw(301, 203, noise(301 * 203 * 4, 1)).unwrap(), ImageFormat::Png);
    for file in [picture, Ktx2::noise(BC1, 516, 260).bytes(), Ktx2::numbered(1024, 3).bytes()] {
        let [(few, whole), (many, sliced)] = [false, true].map(|is_sliced| {
            let wakes = Arc::new(AtomicUsize::new(1));
            let count = wakes.clone();
            let config = config(64).workers(0).wake(move || _ = count.fetch_add(1, Ordering::Relaxed));
            let rig = Rig::new(&gpu, if is_sliced { config.work_allowance(Duration::ZERO) } else { config });
            rig.files.put("a", file.clone());
            let texture = rig.resources.load_with::<Texture>("a", TextureSettings::default().premultiply_alpha());
            let mut frames = 0;
            while rig.resources.state(&texture) == State::Loading {
                assert!(wakes.swap(0, Ordering::Relaxed) > 0);
                rig.steps(1);
                gpu.wait();
                frames += 1;
            }
            let frame = rig.ready(&texture);
            (frames, [0, 1].map(|level| gpu.level(frame.texture(&texture).texture(), level)))
        });
        assert!(whole == sliced && many > 5 * few, "{few} {many}");
    }
}
