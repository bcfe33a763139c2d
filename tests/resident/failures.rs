//! Flaky storage.

use std::io::ErrorKind::{ConnectionReset, PermissionDenied};
use std::time::Duration;

use resident::{Event, Retry, State, Texture};

use crate::support::encode::Ktx2;
use crate::support::{Clock, Gpu, PATIENCE, Rig, config, each_rig};

/// The times of the reads of `a`, in milliseconds, and how it ends.
fn tries(prepare: impl FnOnce(&Rig)) -> (Vec<u128>, State, u128) {
    let clock = Clock::default();
    let rig = Rig::new(&Gpu::noop(), clock.drive(config(8).retry(Retry::default().timeout(Duration::from_secs(1)))));
    rig.files.put("a", "text");
    prepare(&rig);
    let asset = rig.resources.load::<String>("a");
    let mut times = Vec::new();
    while rig.resources.state(&asset) == State::Loading {
        rig.steps(2);
        times.resize(rig.files.reads_of("a").len(), clock.now().as_millis());
        clock.advance(1);
    }
    (times, rig.resources.state(&asset), clock.now().as_millis())
}

fn reason(state: State) -> String {
    if let State::Failed(error) = state { error.to_string() } else { format!("{state:?}") }
}

#[test]
fn a_passing_failure_is_tried_three_more_times_ever_later() {
    let (times, state, _) = tries(|rig| rig.files.fail("a", ConnectionReset, 3));
    let waits: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(state == State::Ready && waits.len() == 3 && waits != [100, 200, 400]);
    assert!(waits.iter().zip([100, 200, 400]).all(|(wait, usual)| wait.abs_diff(usual) <= usual / 4 + 1), "{waits:?}");
    let (_, state, _) = tries(|rig| rig.files.fail("a", ConnectionReset, 4));
    assert_eq!(reason(state), "a: cannot be read in 4 tries: connection reset");
}

#[test]
fn a_permanent_failure_is_not_and_each_try_has_its_timeout() {
    let (times, state, _) = tries(|rig| rig.files.fail("a", PermissionDenied, 1));
    assert_eq!((times.len(), reason(state).as_str()), (1, "a: cannot be read: permission denied"));
    let (_, state, end) = tries(|rig| rig.files.hold());
    assert!(reason(state).ends_with("4 tries: no answer in 1s") && (4500..4900).contains(&end), "{end}");
}

#[test]
fn workers_try_again_without_a_frame() {
    let (wake, woken) = std::sync::mpsc::channel();
    let rig = Rig::new(&Gpu::noop(), config(8).wake(move || wake.send(()).unwrap_or_default()));
    rig.steps(2);
    woken.try_iter().count();
    rig.files.put("a", "text");
    rig.files.fail("a", ConnectionReset, 1);
    let asset = rig.resources.load::<String>("a");
    woken.recv_timeout(PATIENCE).unwrap();
    assert!(rig.resources.begin_frame(&[]).get(&asset).is_some() && rig.resources.counters().retries == 1);
}

#[test]
fn asking_for_a_failed_asset_in_every_frame_reads_it_once_and_tells_of_it_once() {
    let clock = Clock::default();
    let rig = Rig::new(&Gpu::noop(), clock.drive(config(8)));
    let error = rig.resources.wait(&rig.resources.load::<String>("a"), PATIENCE).unwrap_err();
    for _ in 0..200 {
        clock.advance(16);
        rig.steps(1);
        assert_eq!(rig.resources.state(&rig.resources.load::<String>("a")), State::Failed(error.clone()));
    }
    assert_eq!((rig.files.reads_of("a").len(), rig.resources.take_events()), (1, vec![Event::Failed(error)]));
    rig.steps(1);
    clock.advance(2000);
    assert!(rig.try_load::<String>("a", "mended").is_ok());
}

#[test]
fn what_has_failed_is_tried_again_on_request_under_its_handle() {
    each_rig(config(8), |rig| {
        let until_failures =
            |count| assert!(rig.resources.wait_until(PATIENCE, || rig.resources.failures().len() == count));
        let file = Vec::from(Ktx2::numbered(512, 0));
        rig.files.put("cut", &file[..9000]);
        let [cut, streamed] = [rig.resources.load::<Texture>("cut"), rig.stream("streamed", file.clone())];
        drop(rig.ready(&streamed));
        until_failures(1);
        rig.files.fail("streamed", PermissionDenied, 100);
        let _whole = rig.resources.load::<Texture>("streamed");
        until_failures(2);

        rig.files.put("cut", file);
        rig.files.fail("streamed", PermissionDenied, 0);
        rig.resources.retry_all();
        assert_eq!([cut, streamed].map(|it| rig.ready(&it).texture(&it).texture().width()), [512; 2]);
    });
}
