//! Traces, and their replay.

#![no_main]

use resident::Trace;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(trace) = Trace::parse(bytes) else { return };
    assert_eq!(Trace::parse(trace.to_json()).unwrap().keys(), trace.keys());
    if let Ok(replay) = trace.replay() {
        assert!((0.0..=1.0).contains(&replay.run(replay.budget(), replay.policy()).coverage_mean));
    }
});
