//! The signals on loom's atomics, in every order of threads and memory that loom knows.

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicU64, Ordering};
use loom::thread::spawn;

use super::{flag, holders, seeks};

#[test]
fn no_dropped_lease_is_missed() {
    loom::model(|| {
        let shared = Arc::new((flag::Flag::default(), [AtomicU64::new(1), AtomicU64::new(1)]));
        let droppers = [0, 1].map(|lease| {
            let shared = shared.clone();
            spawn(move || {
                shared.1[lease].store(0, Ordering::Release);
                shared.0.raise();
            })
        });
        let mut held = 2;
        let mut step = || {
            if shared.0.take() {
                held = shared.1.iter().map(|count| count.load(Ordering::Relaxed)).sum();
            }
        };
        step();
        for it in droppers {
            it.join().unwrap();
        }
        step();
        assert_eq!(held, 0);
    });
}

#[test]
fn a_frame_ends_once_and_after_the_work_of_every_clone() {
    loom::model(|| {
        let shared = Arc::new((holders::Holders::default(), [UnsafeCell::new(()), UnsafeCell::new(())]));
        let users = [0, 1].map(|_| shared.0.join());
        let users = users.iter().enumerate().map(|(clone, ())| {
            let shared = shared.clone();
            spawn(move || {
                shared.1[clone].with_mut(|_| ());
                shared.0.leave()
            })
        });
        let users: Vec<_> = users.collect();
        if shared.0.are_gone() {
            // loom fails an access that is not ordered after the other.
            for work in shared.1.iter() {
                work.with_mut(|_| ());
            }
        }
        assert_eq!(users.into_iter().map(|it| u32::from(it.join().unwrap())).sum::<u32>(), 1);
        assert!(shared.0.are_gone());
    });
}

#[test]
fn a_reader_drops_exactly_what_was_written_before_its_latest_seek() {
    loom::model(|| {
        let seeks = Arc::new(seeks::Seeks::default());
        let feeds = seeks.clone();
        let feed = spawn(move || [10, 20].map(|written| (feeds.follow(written), written)));
        let frames = [7, seeks::Seeks::LAST_FRAME];
        let told = frames.map(|frame| {
            seeks.ask(frame);
            seeks.stale_samples()
        });
        let followed = feed.join().unwrap();
        for (frame, stale) in frames.into_iter().zip(told) {
            assert!(stale.is_none_or(|stale| followed.contains(&(Some(frame), stale))));
        }
        assert_eq!(seeks.follow(30).is_some(), followed.iter().all(|it| it.0 != Some(frames[1])));
    });
}
