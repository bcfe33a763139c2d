//! Packs in the order of a recording or a list. The reads of the file below the pack are the witness.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Waker};

use pollster::block_on;
use resident::{Bytes, Key, Model, Pack, Source as _, Trace, View};

use super::whole;
use crate::support::encode::{BC7, Ktx2, noise};
use crate::support::gltf::Gltf;
use crate::support::{Files, Gpu, Rig, Workshop, config};

/// Squares in a row, whose names are in no order.
fn street() -> Workshop {
    let workshop = Workshop::new();
    let name = |at: u64| format!("t/{}.ktx2", at * 7 % 12);
    for at in 0..12 {
        let levels = Ktx2::noise(BC7, 1024, 1024)
            .levels
            .iter()
            .map(|level| noise(level.len(), at + level.len() as u64))
            .collect();
        workshop.put(&format!("town/{}", name(at)), Ktx2 { levels, ..Ktx2::noise(BC7, 1024, 1024) });
    }
    workshop.put("town/street.glb", Gltf::squares((0..12).map(|at| (name(at), [at as f32 * 8.0, 0.0, 0.0]))));
    workshop.put("unseen.txt", "never loaded");
    workshop
}

fn walk(rig: &Rig, key: &str) {
    let street = rig.resources.stream::<Model>(key);
    let _placed = rig.resources.place(&street, resident::IDENTITY);
    for x in (0..88).step_by(4).map(|x| x as f32) {
        drop(rig.settle(&[View::perspective([x, 0.0, 1.5], [x + 1.0, 0.0, 0.0], [0.0, 1.0, 0.0], 1.2, [1024; 2])]));
    }
    assert_eq!(rig.resources.failures(), []);
}

fn watched(workshop: &Workshop, name: &str) -> (Pack, Files) {
    let files = Files::default();
    files.put("a.pack", workshop.bytes(name));
    (block_on(Pack::open_from(files.clone(), "a.pack")).unwrap(), files)
}

fn backward_reads(pack: &Pack, files: &Files) -> u64 {
    let in_stream = |stream: &Range<u64>| {
        let reads: Vec<_> = files.reads_of("a.pack").into_iter().filter(|read| stream.contains(&read.start)).collect();
        reads.windows(2).filter(|pair| pair[1].start < pair[0].end).count() as u64
    };
    pack.info().streams.iter().map(in_stream).sum()
}

#[test]
fn the_recorded_walk_reads_forward_only_on_any_number_of_workers() {
    let workshop = street();
    let gpu = Gpu::new();
    let rig =
        Rig::over(&gpu, resident::Dir::new(workshop.path("assets/town")), config(64).lead(false).record_trace(true));
    walk(&rig, "street.glb");
    let trace = Trace::parse(rig.resources.trace().to_json()).unwrap();
    assert_eq!(workshop.cook("ordered.pack", |it| it.order(trace.clone())).missed, [Key::new("unseen.txt")]);
    workshop.cook("usual.pack", |it| it);
    for (name, workers) in [("ordered.pack", 0), ("ordered.pack", 2), ("ordered.pack", 8), ("usual.pack", 0)] {
        let (pack, files) = watched(&workshop, name);
        let pack = Arc::new(pack);
        walk(&Rig::over(&gpu, pack.clone(), config(64).lead(false).workers(workers)), "town/street.glb");
        let backward = backward_reads(&pack, &files);
        let rehearsal = block_on(pack.rehearse(&trace)).unwrap();
        assert_eq!([backward == 0, rehearsal.backward.is_empty()], [name == "ordered.pack"; 2], "{name}: {backward}");
        assert_eq!((pack.counters().backward_reads, pack.counters().repeated_reads), (backward, 0));
        assert!(pack.counters().read_bytes > Bytes::mib(10));
    }
}

#[test]
fn the_command_records_cooks_and_verifies_an_order() {
    let workshop = street();
    let keys = serde_json::json!([{"seconds": 0, "eye": [0, 0, 2], "target": [1, 0, 0]}, {"seconds": 1.5, "eye": [88, 0, 2], "target": [89, 0, 0]}]);
    std::fs::write(workshop.path("path.json"), serde_json::json!({"keys": keys}).to_string()).unwrap();
    let fly =
        |scene: &str| workshop.run(&format!("fly {scene} --path path.json --no-draw --no-lead --json")).exits(0).json();
    fly("assets/town/street.glb --trace walk.trace");
    let cooked = workshop.run("cook assets --out ordered.pack --order walk.trace").exits(0).stdout;
    assert!(cooked.contains("missed unseen.txt"));
    workshop.run("cook assets --out usual.pack").exits(0);
    assert_eq!(fly("ordered.pack:town/street.glb --latency 5ms")["backward_reads"], 0);
    assert_ne!(fly("usual.pack")["backward_reads"], 0);
    workshop.run("verify ordered.pack --order walk.trace").exits(0);
    workshop
        .run("verify usual.pack --order walk.trace")
        .exits(1)
        .complains("town/t/2.ktx2: it is read backward: at byte");
    let run = &workshop.run("inspect ordered.pack --order walk.trace --json").exits(0).json()["trace"];
    assert!(run["unused_bytes"] == 0 && run["missed"][0] == "unseen.txt", "{run}");

    std::fs::write(workshop.path("list.txt"), "town/t/9.ktx2\nunseen.txt\ngone.png\ntown/street.glb\n").unwrap();
    workshop.run("verify ordered.pack --order list.txt").exits(1).complains("town/street.glb: it is read backward");
    workshop.run("cook assets --out listed.pack --order list.txt").exits(0).complains("gone.png: the order names it");
    workshop.run("verify listed.pack --order list.txt").exits(0);
    std::fs::write(workshop.path("list.txt"), "town/t/9.ktx2").unwrap();
    assert_ne!(workshop.run("inspect usual.pack --order list.txt --json").exits(0).json()["trace"]["unused_bytes"], 0);
    std::fs::write(workshop.path("list.txt"), "another/game.glb").unwrap();
    for command in ["verify listed.pack", "cook assets --out b.pack"] {
        workshop.run(&format!("{command} --order list.txt")).exits(1).complains("the order names none of");
    }
    workshop
        .run("verify listed.pack --order path.json")
        .exits(1)
        .complains("path.json: the file is JSON text, not a trace");
}

/// Files of 1 MiB in the order of their numbers, of which the last is the same as the first.
fn reel() -> (Pack, Files) {
    let workshop = Workshop::new();
    let keys = (0..30).map(|at| at.to_string());
    for (key, seed) in keys.clone().zip(0..) {
        _ = workshop.put(&key, noise(1 << 20, seed % 29));
    }
    workshop.cook("a.pack", |it| it.order(keys.collect()));
    watched(&workshop, "a.pack")
}

#[test]
fn loads_that_overtake_each_other_read_each_byte_once_and_only_a_return_goes_back() {
    let (pack, files) = reel();
    let pack = pack.read_ahead(Bytes::mib(12));
    let read = |at: u64| assert!(whole(&pack, &at.to_string()).unwrap() == noise(1 << 20, at % 29), "{at}");
    let mut order = (0..30).collect::<Vec<_>>();
    let mut rng = fastrand::Rng::with_seed(3);
    for window in order.chunks_mut(10) {
        rng.shuffle(window);
    }
    order.into_iter().for_each(read);
    assert_eq!((backward_reads(&pack, &files), pack.counters().read_bytes), (0, pack.info().size));
    read(1);
    assert_eq!((backward_reads(&pack, &files), pack.counters().repeated_reads), (1, 1));

    let (pack, _) = reel();
    let pack = pack.read_ahead(Bytes::mib(12));
    whole(&pack, "25").unwrap();
    assert!(pack.counters().read_bytes < Bytes::mib(5), "a jump reads nothing on its way");
}

#[test]
fn a_shared_read_outlives_a_cancelled_load_and_is_made_again_after_a_failure_or_a_hang() {
    let (pack, files) = reel();
    let key = Key::new("1");
    block_on(pack.entries()).unwrap();
    let give_up = |key| {
        assert!(Box::pin(pack.read(key, 0..9)).as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending())
    };
    let reads = || files.reads_of("a.pack").len();
    let before = reads();
    files.hold();
    give_up(&key);
    files.release();
    assert!(whole(&pack, "0").unwrap() == noise(1 << 20, 0) && whole(&pack, "1").is_ok() && reads() == before + 1);

    files.fail("a.pack", std::io::ErrorKind::TimedOut, 1);
    assert_eq!(whole(&pack, "5").unwrap_err().kind(), std::io::ErrorKind::TimedOut);
    assert!(whole(&pack, "5").unwrap() == noise(1 << 20, 5));

    let hung = Key::new("9");
    let backward = pack.counters().backward_reads;
    files.hold();
    for _ in 0..2 {
        give_up(&hung);
    }
    files.release();
    assert!(whole(&pack, "9").unwrap() == noise(1 << 20, 9) && pack.counters().backward_reads == backward + 1);
    files.remove("a.pack");
    assert_ne!(whole(&pack, "29").unwrap_err().kind(), std::io::ErrorKind::NotFound, "a lower layer would serve it");
}
