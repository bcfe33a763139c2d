//! The loops that hosts have.

use std::sync::mpsc;

use resident::{Asset, Bytes, Config, Fallback, Frame, Presence, Shortfall, Texture, View};

use crate::generated::flat;
use crate::streaming::Squares;
use crate::support::encode::Ktx2;
use crate::support::{Clock, Gpu, PATIENCE, Rig, config, each_rig, facing};

/// A camera that sees only the square at `4 * index`, and needs its level 0.
fn close_to(index: usize) -> [View; 1] {
    let x = 4.0 * index as f32;
    [View::perspective([x, 0.0, 1.5], [x, 0.0, 0.0], [0.0, 1.0, 0.0], 1.2, [1024; 2]).cut(true)]
}

fn three_squares(rig: &Rig) -> Squares {
    Squares::at(rig, &[0.0, 4.0, 8.0].map(|x| [x, 0.0, 0.0]))
}

#[test]
fn a_render_thread_that_is_behind_draws_what_its_frame_has() {
    each_rig(config(8), |rig| {
        let squares = three_squares(rig);
        let (sender, frames) = mpsc::sync_channel::<Frame>(2);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for frame in frames {
                    for (tag, texture) in (0..).zip(squares.textures.iter().map(|it| frame.texture(it))) {
                        assert_eq!(rig.gpu.level(texture.texture(), 0)[..2], [texture.finest_level().get() as u8, tag]);
                    }
                }
            });
            for index in [0, 2, 1] {
                let frame =
                    rig.until(&close_to(index), |frame| sender.send(frame.clone()).is_err() || frame.is_settled());
                assert_eq!(squares.levels(&frame)[index], 0);
            }
            drop(sender);
        });
    });
}

/// Runs `test` with a receiver of the wakes.
fn each_waking_rig(config: Config, test: impl Fn(&Rig, &mpsc::Receiver<()>)) {
    for (workers, swap_interval) in [(0, 1), (2, 1), (2, 3)] {
        let (wake, woken) = mpsc::channel();
        let config = config
            .clone()
            .workers(workers)
            .swap_interval(swap_interval)
            .wake(move || wake.send(()).unwrap_or_default());
        let rig = Rig::new(&Gpu::new(), config);
        test(&rig, &woken);
        rig.finish();
    }
}

/// Draws once, and then only when woken. Like a toolkit's callback, it keeps each frame until after the next began.
fn draw_on_demand(rig: &Rig, woken: &mpsc::Receiver<()>, views: &[View], kept: &mut Option<Frame>) {
    loop {
        woken.try_iter().count();
        if kept.insert(rig.resources.begin_frame(views)).is_settled() {
            return;
        }
        woken.recv_timeout(PATIENCE).expect("a frame that is not settled was followed by no wake");
    }
}

#[test]
fn a_host_that_draws_only_when_woken_ends_sharp_and_is_then_left_alone() {
    let small_steps = config(8).upload_allowance(Bytes::mib(1));
    each_waking_rig(small_steps, |rig, woken| {
        let squares = three_squares(rig);
        let mut kept = None;
        for index in [0, 2, 1, 0] {
            draw_on_demand(rig, woken, &close_to(index), &mut kept);
            assert_eq!(squares.levels(kept.as_ref().unwrap())[index], 0);
        }
        let still = close_to(0).map(|view| view.cut(false));
        for _ in 0..4 {
            draw_on_demand(rig, woken, &still, &mut kept);
        }
        for _ in 0..10 {
            draw_on_demand(rig, woken, &still, &mut kept);
            assert!(woken.try_recv().is_err(), "a settled frame woke the host");
        }
    });
}

#[test]
fn a_slow_read_wakes_the_host_when_it_ends_and_not_before() {
    let (wake, woken) = mpsc::channel();
    let rig = Rig::new(&Gpu::new(), config(8).wake(move || wake.send(()).unwrap_or_default()));
    draw_on_demand(&rig, &woken, &[], &mut None);
    rig.files.hold();
    let texture: Asset<Texture> = rig.stream("a.ktx2", Ktx2::numbered(64, 1));
    for _ in 0..10 {
        assert!(!rig.resources.begin_frame(&[]).is_settled() && woken.try_recv().is_err());
    }
    rig.files.release();
    woken.recv_timeout(PATIENCE).unwrap();
    let mut kept = None;
    draw_on_demand(&rig, &woken, &[], &mut kept);
    assert_eq!(kept.unwrap().texture(&texture).presence(), Presence::Whole);
}

#[test]
fn making_something_or_freeing_room_wakes_a_resting_host() {
    each_waking_rig(config(8), |rig, woken| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        let mut kept = None;
        let mut after = |change: &mut dyn FnMut()| {
            draw_on_demand(rig, woken, &[facing(900.0)], &mut kept);
            while woken.try_recv().is_ok() {
                draw_on_demand(rig, woken, &[facing(900.0)], &mut kept);
            }
            change();
            woken.recv_timeout(PATIENCE).unwrap();
            draw_on_demand(rig, woken, &[facing(900.0)], &mut kept);
            squares.levels(kept.as_ref().unwrap())
        };
        let mut large = None;
        assert_eq!(after(&mut || large = Some(rig.resources.create("large", flat(800, 1)))), [1]);
        assert_eq!(after(&mut || large = None), [0]);
    });
}

#[test]
fn coverage_between_swaps_is_that_of_what_is_shown() {
    each_rig(config(16).swap_interval(200), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        drop(rig.settle(&[facing(200.0)]));
        let mut reasons = Vec::new();
        drop(rig.until(&[facing(900.0)], |frame| {
            assert_eq!(frame.coverage().ratio() == 1.0, squares.levels(frame) == [0]);
            reasons.extend(frame.coverage().shortfall());
            frame.is_settled()
        }));
        assert!(reasons.iter().all(|reason| *reason != Shortfall::Budget) && !reasons.is_empty());
    });
}

#[test]
fn managers_on_one_device_keep_their_own_budgets_and_assets() {
    let gpu = Gpu::new();
    let rigs = [2, 8].map(|mib| Rig::new(&gpu, config(mib)));
    let squares = rigs.each_ref().map(|rig| Squares::at(rig, &[[0.0; 3]]));
    let frames = std::thread::scope(|scope| {
        rigs.each_ref().map(|rig| scope.spawn(|| rig.settle(&[facing(900.0)]))).map(|it| it.join().unwrap())
    });
    assert_eq!([squares[0].levels(&frames[0]), squares[1].levels(&frames[1])], [[1], [0]]);
    assert_eq!(frames[0].texture(squares[1].textures[0]).presence(), Presence::Fallback(Fallback::Failed));
    let [first, second] = rigs;
    let [gone, kept] = squares;
    drop((gone, frames));
    first.finish();
    assert_eq!(gpu.first_texels(second.settle(&[facing(900.0)]).texture(kept.textures[0]).view())[0], [0, 0, 0, 255]);
}

#[test]
fn freeing_a_mesh_wakes_the_host_until_a_texture_has_its_room() {
    each_waking_rig(config(8), |rig, woken| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        let mut kept = None;
        let points =
            resident::MeshData::new(vec![[0.0; 3]; 120_000], [0]).with_topology(wgpu::PrimitiveTopology::PointList);
        let mesh = rig.resources.create("large", points);
        draw_on_demand(rig, woken, &[facing(900.0)], &mut kept);
        assert_eq!(squares.levels(kept.as_ref().unwrap()), [1]);
        drop(mesh);
        draw_on_demand(rig, woken, &[facing(900.0)], &mut kept);
        assert_eq!(squares.levels(kept.as_ref().unwrap()), [0]);
    });
}

#[test]
fn uploads_shrink_while_they_make_frames_late() {
    let median_upload = |config: resident::Config| {
        let clock = Clock::default();
        let rig = Rig::new(&Gpu::noop(), clock.drive(config.workers(0)));
        let file = Ktx2::numbered(1024, 1).bytes();
        let textures: Vec<Asset<Texture>> = (0..20)
            .inspect(|at| rig.files.put(&format!("{at}.ktx2"), file.clone()))
            .map(|at| rig.resources.load(format!("{at}.ktx2")))
            .collect();
        let mut total = Bytes::ZERO;
        let mut uploads = Vec::new();
        let frame = rig.until(&[], |frame| {
            let before = std::mem::replace(&mut total, rig.resources.counters().uploaded_bytes);
            uploads.push(total - before);
            clock.advance(8 + 4 * ((total - before).get() >> 20));
            frame.is_settled()
        });
        assert!(textures.iter().all(|it| frame.texture(it).presence() == Presence::Whole));
        uploads.sort();
        uploads[uploads.len() / 2]
    };
    assert!(median_upload(config(200)) >= Bytes::mib(4));
    assert!(median_upload(config(200).frame_time(std::time::Duration::from_millis(16))) < Bytes::mib(3));
}
