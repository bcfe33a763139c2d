use resident::{Asset, Fallback, Handle, Presence, Role, State, Texture};

use crate::support::encode::png;
use crate::support::{Gpu, PATIENCE, Rig, config, each_rig};

const RED: [u8; 4] = [255, 0, 0, 255];
const GREEN: [u8; 4] = [0, 255, 0, 255];

#[test]
fn two_requests_for_one_key_share_one_load() {
    each_rig(config(8), |rig| {
        rig.files.put("a/red.png", png(8, RED));
        let [one, other]: [Asset<Texture>; 2] = ["a/red.png", "./b/../a\\red.png"].map(|key| rig.resources.load(key));
        assert_eq!(one.handle(), other.handle());
        rig.resources.wait(&other, PATIENCE).unwrap();
        assert_eq!(rig.files.reads_of("a/red.png").len(), 1);
    });
}

#[test]
fn one_file_as_colour_and_as_data_is_two_assets() {
    each_rig(config(8), |rig| {
        rig.files.put("grey.png", png(8, [128, 128, 128, 255]));
        let [colour, data] =
            [Role::BaseColor, Role::Occlusion].map(|it| rig.resources.load_with::<Texture>("grey.png", it));
        let frame = rig.settle(&[]);
        assert_eq!([&colour, &data].map(|it| rig.gpu.first_texels(frame.texture(it).view())[0][0]), [55, 128]);
    });
}

#[test]
fn cancelling_one_of_two_callers_keeps_the_load() {
    each_rig(config(8), |rig| {
        rig.files.put("red.png", png(8, RED));
        rig.files.hold();
        let [one, other]: [Asset<Texture>; 2] = [(); 2].map(|()| rig.resources.load("red.png"));
        drop(one);
        drop(rig.resources.begin_frame(&[]));
        rig.files.release();
        assert_eq!(rig.gpu.first_texels(rig.settle(&[]).texture(&other).view())[0], RED);
    });
}

#[test]
fn cancelling_the_last_caller_stops_the_read() {
    each_rig(config(8), |rig| {
        rig.files.put("red.png", png(8, RED));
        rig.files.hold();
        let red: Asset<Texture> = rig.resources.load("red.png");
        drop(rig.resources.begin_frame(&[]));
        drop(red);
        drop(rig.until(&[], |frame| {
            let usage = rig.resources.usage();
            frame.is_settled()
                && usage.total() == usage.device().total() + usage.domain(resident::Domain::Proxies).total()
        }));
        assert_eq!(rig.files.reads_of("red.png"), []);
    });
}

#[test]
fn a_stale_handle_never_reaches_the_asset_that_took_its_slot() {
    each_rig(config(8), |rig| {
        let stale = rig.load::<Texture>("red.png", png(8, RED)).handle();
        drop(rig.settle(&[]));
        let green = rig.load::<Texture>("green.png", png(8, GREEN));
        let slot = |handle: Handle<Texture>| format!("{handle:?}").split('v').next().unwrap().to_owned();
        assert_eq!(slot(stale), slot(green.handle()));
        assert_eq!(rig.settle(&[]).texture(stale).presence(), Presence::Fallback(Fallback::Failed));
        assert!(matches!(rig.resources.state(stale), State::Failed(_)));
    });
}

#[test]
fn a_foreign_handle_never_reaches_an_asset() {
    let gpu = Gpu::new();
    let [one, other] = [(); 2].map(|()| Rig::new(&gpu, config(8)));
    let red = one.load::<Texture>("a.png", png(8, RED));
    let _green = other.load::<Texture>("a.png", png(8, GREEN));
    assert_eq!(one.settle(&[]).texture(&red).presence(), Presence::Whole);
    assert_eq!(other.settle(&[]).texture(&red).presence(), Presence::Fallback(Fallback::Failed));
}

#[test]
fn what_a_frame_sees_does_not_change() {
    each_rig(config(8), |rig| {
        let red = rig.load::<Texture>("red.png", png(8, RED));
        let frame = rig.resources.begin_frame(&[]);
        let handle = red.handle();
        drop(red);
        let green = rig.load::<Texture>("green.png", png(8, GREEN));
        assert!(rig.settle(&[]).texture(handle).presence().is_fallback());
        assert!(frame.texture(&green).presence().is_fallback());
        assert_eq!(rig.gpu.first_texels(frame.texture(handle).view())[0], RED);
    });
}

#[test]
fn loads_come_from_any_thread_while_frames_run() {
    each_rig(config(32), |rig| {
        for index in 0..40 {
            rig.files.put(&format!("{index}.png"), png(16, [0, 0, 0, index]));
        }
        std::thread::scope(|scope| {
            let load_all = || {
                for index in 0..40 {
                    let texture: Asset<Texture> = rig.resources.load(format!("{index}.png"));
                    rig.resources.wait(&texture, PATIENCE).unwrap();
                    let frame = rig.resources.begin_frame(&[]);
                    assert_eq!(rig.gpu.level(frame.texture(&texture).texture(), 0)[3], index);
                }
            };
            let threads = [(); 3].map(|()| scope.spawn(load_all));
            drop(rig.until(&[], |_| threads.iter().all(|thread| thread.is_finished())));
        });
    });
}
