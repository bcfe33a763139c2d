//! Tiles as they come and go.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use resident::{Budget, Bytes};
use resident_viewer::flight_path::FlightPath;
use resident_viewer::{Renderer, SHOT_FORMAT, Scene};

use super::{Lens, SIDE, Window, produced};
use crate::device_loss::change_device;
use crate::support::{Gpu, Rig, config, each_rig};

pub const SIZE: [u32; 2] = [6000, 5000];

/// So smooth that every level shows the same, and so steep that a tile in the wrong place does not.
fn ramp([x, y]: [f32; 2]) -> [u8; 3] {
    [(x / 300.0).sin(), (y / 300.0).cos(), ((x + y) / 700.0).sin()].map(|wave| (128.0 + 100.0 * wave).round() as u8)
}

pub fn ramp_texel(level: u32, at: [u32; 2]) -> [u8; 3] {
    ramp([0, 1].map(|axis| (at[axis] as f32 + 0.5) * SIZE[axis] as f32 / (SIZE[axis] >> level).max(1) as f32))
}

#[test]
fn no_frame_has_a_seam_or_a_wrong_tile_while_the_window_and_the_budget_change() {
    each_rig(config(12), |rig| {
        let lens = Lens::flat(&rig.gpu);
        let texture = rig.resources.create("ramp", produced(SIZE, ramp_texel));
        let mut rng = fastrand::Rng::with_seed(3);
        let mut window = Window { texture: &texture, size: SIZE, origin: [100, 100], step: 1.0 };
        drop(window.settle(rig));
        let mut versions = std::collections::HashSet::new();
        let mut older = None;
        for round in 0..150 {
            if round % 25 == 0 {
                window =
                    Window { origin: [rng.u32(50..3000), rng.u32(50..3000)], step: 0.5 + 3.0 * rng.f32(), ..window };
                rig.resources.set_budget(Budget::device(Bytes::mib(rng.u64(4..16)))).unwrap();
            }
            window.origin[0] += 37;
            let frame = window.begin_frame(&rig.resources);
            versions.insert(frame.texture(&texture).version());
            // A frame is drawn only after the next has begun, so that its slots must have been left alone.
            let Some((frame, window)) = older.replace((frame, window)) else { continue };
            if frame.texture(&texture).finest_level().get() == 0 {
                for (x, y, pixel) in lens.look(&frame, window).enumerate_pixels().step_by(7) {
                    let expected =
                        ramp([0, 1].map(|axis| window.origin[axis] as f32 + ([x, y][axis] as f32 + 0.5) * window.step));
                    assert!(pixel.0.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 2), "round {round} at {x}, {y}");
                }
            }
        }
        assert!(versions.len() > 10, "{}", versions.len());
    });
}

/// Red is 255 in level 0, and 0 in the others.
fn marked(level: u32, _: [u32; 2]) -> [u8; 3] {
    [if level == 0 { 255 } else { 0 }, 0, 0]
}

fn is_sharp(rig: &Rig, window: Window) -> bool {
    let frame = window.settle(rig);
    let is_sharp = Lens::flat(&rig.gpu).look(&frame, window).pixels().all(|pixel| pixel[0] == 255);
    assert_eq!(is_sharp, frame.coverage().ratio() > 0.999, "{}", frame.coverage());
    is_sharp
}

#[test]
fn tiles_outlive_a_lost_device_a_lowered_budget_and_a_size_limit() {
    let mut rig = Rig::new(&Gpu::new(), config(16));
    let texture = rig.resources.create("marked", produced(SIZE, marked));
    let window = Window { texture: &texture, size: SIZE, origin: [2000, 3000], step: 1.0 };
    assert!(is_sharp(&rig, window));
    change_device(&mut rig, Gpu::new());
    assert!(is_sharp(&rig, window));

    rig.resources.set_budget(Budget::device(Bytes::mib(1))).unwrap();
    assert!(!is_sharp(&rig, window));
    drop(rig.settle(&[]));
    assert!(rig.gpu.allocated(|label| label.contains("marked")) <= Bytes::mib(1).get());
    rig.resources.set_budget(Budget::device(Bytes::mib(16))).unwrap();
    assert!(is_sharp(&rig, window));

    rig.resources.set_max_texture_size(4096);
    assert!(Lens::flat(&rig.gpu).look(&window.settle(&rig), window).pixels().all(|pixel| pixel[0] == 0));
    let before = rig.gpu.allocated(|label| label.contains("marked"));
    rig.resources.set_max_texture_size(512);
    drop(window.settle(&rig));
    drop(rig.settle(&[]));
    assert!(2 * rig.gpu.allocated(|label| label.contains("marked")) < before);
    rig.resources.set_max_texture_size(None);
    assert!(is_sharp(&rig, window));
    drop(texture);
    rig.finish();
}

#[test]
fn only_what_is_shown_or_near_is_produced() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let farthest = Arc::new(AtomicU64::new(0));
    let seen = farthest.clone();
    let texel = move |level, [x, y]: [u32; 2]| {
        if level == 0 && x % 64 == 0 {
            seen.fetch_max(x.abs_diff(50_000 + SIDE / 2).max(y.abs_diff(70_000 + SIDE / 2)).into(), Ordering::Relaxed);
        }
        [0; 3]
    };
    let size = [1 << 18; 2];
    let texture = rig.resources.create("huge", produced(size, texel));
    drop(Window { texture: &texture, size, origin: [50_000, 70_000], step: 1.0 }.settle(&rig));
    assert!((u64::from(SIDE) / 2..750).contains(&farthest.load(Ordering::Relaxed)), "{farthest:?}");
}

/// Each level has a red of its own, so a picture shows the level that is sampled. It is compared with what the camera needs.
#[test]
fn coverage_is_the_share_of_pixels_that_have_their_level_all_through_a_dive() {
    const VIEWPORT: [u32; 2] = [640, 360];
    let time = Arc::new(AtomicU64::new(0));
    let clock = time.clone();
    let config = config(32).clock(move || Duration::from_millis(clock.load(Ordering::Relaxed)));
    // So few tiles come in each frame that they lag.
    let rig = Rig::new(
        &Gpu::new(),
        config.vertex_layout(resident_viewer::vertex_layout()).upload_allowance(Bytes::kib(600)).workers(0),
    );
    let texture = rig.resources.create("levels", produced([1 << 16; 2], |level, _| [(15 * level) as u8, 0, 0]));
    let mut scene = Scene::of_texture(texture.clone());
    let path = FlightPath::dive(1 << 16, VIEWPORT[1]);
    drop(
        rig.until(&[path.camera(0.0).view(VIEWPORT)], |frame| {
            !scene.update(&rig.resources, frame) && frame.is_settled()
        }),
    );
    let mut renderer = Renderer::new(&rig.gpu.device, &rig.gpu.queue, SHOT_FORMAT);
    let target = resident_viewer::target(&rig.gpu.device, SHOT_FORMAT, VIEWPORT);
    let mut sums = [0.0; 2];
    let frames = 20..140;
    for index in frames.clone() {
        time.store(index * 70, Ordering::Relaxed);
        let camera = path.camera(index as f64 * 0.07);
        let frame = rig.resources.begin_frame(&[camera.view(VIEWPORT)]);
        renderer.adopt(&rig.resources, &frame, &scene.models());
        renderer.draw(&frame, &scene.models(), &camera, &target, VIEWPORT);
        let needed =
            (camera.eye.z * 30f64.to_radians().tan() * f64::from(1 << 16) / f64::from(VIEWPORT[1])).log2().max(0.0);
        let pixels = rig.gpu.level(target.texture(), 0);
        let has_level = |pixel: &&[u8]| {
            f64::from(pixel[0]) < 15.0 * (needed.floor() + 1.0) - 0.5 || f64::from(pixel[0]) < 15.0 * needed + 1.0
        };
        sums[0] += pixels.chunks(4).filter(has_level).count() as f64 / (pixels.len() / 4) as f64;
        sums[1] += f64::from(frame.coverage().ratio());
    }
    let [truth, said] = sums.map(|sum| sum / frames.clone().count() as f64);
    println!("it is {truth:.3}, and is said to be {said:.3}");
    assert!((truth - said).abs() <= 0.05 && (0.05..0.97).contains(&truth));
}
