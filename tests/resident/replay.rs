//! A replay is compared with real flights.

use resident::{Bytes, EvictionPolicy, Trace};
use serde_json::{Value, json};

use crate::support::Workshop;
use crate::support::encode::{BC1, Ktx2};
use crate::support::gltf::Gltf;

/// A flight whose workers lost the processor to other tests is flown again.
const ATTEMPTS: usize = 6;

/// `pair` gives a replay's report and a flight's.
#[track_caller]
pub fn assert_predicts(pair: impl Fn() -> (Value, Value)) {
    let predicts = |_| {
        let (replayed, flown) = pair();
        let number = |value: &Value| value.as_f64().unwrap();
        let read = number(&replayed["read_bytes"]) / number(&flown["read_bytes"]);
        let errors = ["coverage", "geometry_coverage"]
            .map(|it| number(&replayed[format!("{it}_mean")]) - number(&flown[it]["mean"]));
        println!(
            "it predicts {read:.3} of the bytes, and a coverage of {} off by {errors:.4?}",
            flown["coverage"]["mean"]
        );
        assert_eq!(replayed["frames"], flown["frames"]);
        (0.9..1.1).contains(&read) && errors.iter().all(|error| error.abs() < 0.02)
    };
    assert!((0..ATTEMPTS).any(predicts));
}

/// Twice up and down a row of squares.
fn row() -> Workshop {
    let workshop = Workshop::new();
    let names = (0..16).map(|at| format!("{at}.ktx2")).collect::<Vec<_>>();
    for name in names.iter() {
        _ = workshop.put(name, Ktx2::noise(BC1, 1024, 1024));
    }
    let key = |at: u32| {
        let x = f64::from(at % 2) * 30.0;
        json!({"seconds": at, "eye": [x, 0.0, 1.6], "target": [x, 0.0, 0.0]})
    };
    workshop.put("m.glb", Gltf::squares(names.iter().zip((0..).map(|at| [2.0 * at as f32, 0.0, 0.0]))));
    workshop.put("path.json", json!({"keys": (0..5).map(key).collect::<Vec<_>>()}).to_string());
    workshop
}

fn fly(workshop: &Workshop, options: &str) -> Value {
    workshop.run(&format!("fly assets/m.glb --path assets/path.json --no-draw --json --fps 30 --latency 80ms --throughput 20MiB {options}")).exits(0).json()
}

#[test]
fn it_predicts_the_recorded_flight_and_those_under_other_budgets_and_policies() {
    let workshop = row();
    for feedback in ["", "--feedback"] {
        let record = || fly(&workshop, &format!("--budget 8MiB --trace a.trace {feedback}"));
        let replay = |options: &str| workshop.run(&format!("replay a.trace --json {options}")).exits(0).json();
        for other in [None, Some("--budget 12MiB --policy lru"), Some("--budget 20MiB --policy s3-fifo")] {
            assert_predicts(|| {
                let recorded = record();
                let flown = other.map_or(recorded, |options| fly(&workshop, &format!("{options} {feedback}")));
                (replay(other.unwrap_or("--policy age-cost")), flown)
            });
        }
    }
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_levels_of_detail_keep_up_with_a_flight_as_it_predicts() {
    let (workshop, flight) = crate::levels_of_detail::avenue();
    let fly = || workshop.run(&format!("{flight} --budget 5MiB --latency 20ms --trace a.trace")).exits(0).json();
    assert!((0..ATTEMPTS).any(|_| fly()["geometry_coverage"]["mean"].as_f64().unwrap() > 0.9));
    assert_predicts(|| {
        let flown = fly();
        (workshop.run("replay a.trace --json --policy age-cost").exits(0).json(), flown)
    });
}

#[test]
fn it_compares_policies_and_names_the_smallest_budget() {
    let workshop = row();
    fly(&workshop, "--budget 8MiB --trace a.trace");
    let lines = workshop.run("replay a.trace --json --budget 9MiB,64mb").exits(0).lines();
    let column = |key: &str| lines.iter().map(|line| line[key].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!(
        lines.iter().map(|line| line["policy"].as_str().unwrap()).collect::<Vec<_>>()[..4],
        ["lru", "age-cost", "s3-fifo", "offline"]
    );
    assert!(
        column("read_bytes")[..3].iter().all(|&read| read >= column("read_bytes")[3])
            && column("reloads")[..4].iter().all(|&it| it > 0)
    );
    assert!(column("reloads")[4..] == [0; 4] && column("missed_deadlines")[0] > 0);

    let replay = Trace::read(workshop.path("a.trace")).unwrap().replay().unwrap();
    let best = replay.smallest_budget(EvictionPolicy::Lru, 0.8).unwrap();
    let less = replay.run(Bytes::new(best.budget.get() * 9 / 10), EvictionPolicy::Lru);
    assert!(
        best.coverage_mean >= 0.8 && less.coverage_mean < 0.8 && !replay.run(Bytes::kib(60), EvictionPolicy::Lru).fits
    );
    assert!(
        workshop
            .run("replay a.trace --policy lru --min-coverage 0.8")
            .exits(0)
            .stdout
            .contains(&format!("{}", best.budget))
    );
    workshop.run("replay a.trace --policy lru --min-coverage 1 --latency 2s").exits(1).complains("no budget reaches 1");
    workshop.run("replay a.trace --policy mru").exits(2).complains("There are lru, age-cost");
}

#[test]
fn a_trace_that_is_damaged_gives_an_error_or_a_report() {
    let workshop = row();
    fly(&workshop, "--budget 4MiB --frames 20 --feedback --trace a.trace");
    let text = String::from_utf8(workshop.bytes("a.trace")).unwrap();
    let play = |text: &str| {
        Trace::parse(text).and_then(|trace| trace.replay()).map(|it| it.run(Bytes::mib(4), EvictionPolicy::Offline))
    };
    let cause = |text: &str| play(text).unwrap_err().to_string();
    assert!(
        cause("a.png").contains("only the order")
            && cause(&text.replace("\"version\":2", "\"version\":3")).contains("version 3")
    );
    assert!(cause(text.trim_end().rsplit_once('\n').unwrap().0).contains("cut short"));

    let mut rng = fastrand::Rng::with_seed(5);
    let lines = text.lines().collect::<Vec<_>>();
    let damage = |_| {
        let mut lines = lines.iter().map(ToString::to_string).collect::<Vec<_>>();
        let at = rng.usize(..lines.len());
        let is_number = |it: char| it.is_ascii_digit() || it == '.';
        let starts: Vec<_> = lines[at].match_indices([':', ',', '[']).map(|(at, _)| at + 1).collect();
        let start = *rng.choice(&starts).unwrap();
        let end = start + lines[at][start..].find(|it| !is_number(it)).unwrap();
        lines[at].replace_range(
            start..end,
            rng.choice(["0", "1", "17", "4294967295", "18446744073709551615", "-1", "1e38", "null"]).unwrap(),
        );
        let other = rng.usize(..lines.len());
        let last = lines.len() - 1;
        lines.swap(other, if rng.bool() { other } else { rng.usize(1..last) });
        play(&lines.join("\n")).is_ok()
    };
    assert!((100..1400).contains(&(0..1500).map(damage).filter(|&is_ok| is_ok).count()));
}

#[test]
fn a_trace_of_the_first_version_is_played() {
    let trace = Trace::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/1/replay.trace")).unwrap();
    let report = trace.replay().unwrap().run(Bytes::mib(64), EvictionPolicy::Lru);
    assert!(
        report.frames == 12 && report.fits && report.coverage_mean > 0.5 && report.read_bytes == Bytes::new(60_277),
        "{report:?}"
    );
}

#[test]
fn a_trace_with_surveys_is_played() {
    let trace = Trace::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/2/replay.trace")).unwrap();
    let report = trace.replay().unwrap().run(Bytes::mib(64), EvictionPolicy::Lru);
    assert!(
        report.frames == 12 && report.fits && report.coverage_mean > 0.5 && report.read_bytes == Bytes::new(22_381_704),
        "{report:?}"
    );
}

#[test]
fn a_texture_that_is_late_each_time_it_is_loaded_misses_a_deadline_each_time() {
    let frozen = include_str!("../frozen/1/replay.trace");
    let line = |start: &str| {
        frozen.lines().find(|it| it.starts_with(start)).unwrap().replace("\"cached\":true", "\"cached\":false")
    };
    let mut lines = ["{\"trace\"", "{\"setup\"", "{\"asset\":{\"number\":3,"].map(line).to_vec();
    for frame in 0..18 {
        let is_held = frame % 6 < 3;
        let demand = is_held.then(|| json!({"number": 3, "level": 0, "footprint": 0, "upcoming": false}));
        let hold = json!({"hold": {"number": 3, "whole": is_held.then_some(false), "bias": 0, "floor": 0}});
        let step = json!({"step": {"time": frame * 16_000, "views": [], "demands": Vec::from_iter(demand)}});
        lines.extend([hold, step].map(|it| it.to_string()));
    }
    lines.push(line("{\"read\""));
    let replay = Trace::parse(lines.join("\n")).unwrap().replay().unwrap();
    // Its finest level does not fit.
    assert_eq!(replay.run(Bytes::mib(2), EvictionPolicy::Lru).missed_deadlines, 3);
}
