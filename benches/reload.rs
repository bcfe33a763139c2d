//! The time from a save to the frame that has the new picture, beside what it should take at most: the debounce time, a
//! first load of the same file, and two frames.

use std::time::{Duration, Instant};

use resident::{Asset, Budget, Bytes, Cache, Config, Dir, Frame, Resources, Texture};

const ROUNDS: u8 = 15;
const FRAME: Duration = Duration::from_micros(16_667);
const DEBOUNCE: Duration = Duration::from_millis(50);

fn picture(side: u32, seed: u8) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let mut file = std::io::Cursor::new(Vec::new());
    let image = image::RgbaImage::from_fn(side, side, |x, y| [x as u8, y as u8, rng.u8(..16), 255].into());
    image.write_to(&mut file, image::ImageFormat::Png).unwrap();
    file.into_inner()
}

/// Runs frames at 60 Hz, and returns how long it is until the one that is `done`.
fn time(resources: &Resources, done: impl Fn(&Frame) -> bool) -> Duration {
    let started = Instant::now();
    for frame in 1.. {
        if done(&resources.begin_frame(&[])) {
            break;
        }
        std::thread::sleep((FRAME * frame).saturating_sub(started.elapsed()));
    }
    started.elapsed()
}

fn main() {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let config = Config::new(Budget::device(Bytes::mib(512))).cache(Cache::Off).watch(true).debounce(DEBOUNCE);
    let resources = Resources::new(&device, &queue, Dir::new(folder.path()), config).unwrap();
    println!("on {}", adapter.get_info().name);
    for side in [256, 2048, 4096] {
        let round = |round: u8| {
            let name = format!("{side}-{round}.png");
            let path = folder.path().join(&name);
            let saved = picture(side, round + ROUNDS);
            std::fs::write(&path, picture(side, round)).unwrap();
            std::thread::sleep(2 * DEBOUNCE);
            let texture: Asset<Texture> = resources.load(&*name);
            let first = time(&resources, |frame| !frame.texture(&texture).presence().is_fallback());
            let version = resources.begin_frame(&[]).texture(&texture).version();
            std::fs::write(&path, saved).unwrap();
            [first, time(&resources, |frame| frame.texture(&texture).version() != version)]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let [first, reload] = [0, 1].map(|at| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[at]).collect();
            times.sort();
            times[times.len() / 2]
        });
        let bound = DEBOUNCE + first + 2 * FRAME;
        let ratio = reload.as_secs_f64() / bound.as_secs_f64();
        println!(
            "{side}x{side} PNG: {reload:.0?} after the save; first load {first:.0?}, bound {bound:.0?}, ratio {ratio:.2}"
        );
    }
}
