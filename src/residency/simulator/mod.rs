//! Drives the real decisions with random users, workers and a GPU, and checks the promises after every step.
//!
//! A seed replays exactly, and prints its commands: `RESIDENT_SEED=17 cargo test --lib simulator`. `RESIDENT_SEEDS` sets how many are run.

mod books;
mod commands;
mod content;
mod mishaps;
mod run;
mod user;
mod witness;

use std::panic::catch_unwind;

use self::run::Run;
use crate::sabotage::{BROKEN, Promise};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("it is a number"))
}

#[test]
fn every_seed_keeps_the_promises() {
    let seeds = setting("RESIDENT_SEED").map_or(0..setting("RESIDENT_SEEDS").unwrap_or(2000), |seed| seed..seed + 1);
    let mut seen = witness::Seen::default();
    for seed in seeds.clone() {
        let run = catch_unwind(|| {
            let mut run = Run::new(seed);
            run.verbose = seeds.end - seeds.start == 1;
            run.play()
        });
        seen.add(&run.unwrap_or_else(|_| panic!("RESIDENT_SEED={seed} breaks a promise")));
    }
    println!("{seen:?}");
    if seeds.end - seeds.start >= 1000 {
        assert!(seen.has_each(((seeds.end - seeds.start) / 100) as _), "the runs leave something untried: {seen:?}");
    }
}

/// Breaks `promise` in the real code, and expects the simulator to name it within a few seeds.
fn assert_noticed(promise: Promise, complaint: &str) {
    BROKEN.set(Some(promise));
    let panic = (0..200).find_map(|seed| catch_unwind(|| Run::new(seed).play()).err()).expect("nothing was noticed");
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    assert!(message.is_some_and(|message| message.starts_with(complaint)), "{message:?}");
}

#[test]
fn funding_growth_with_retiring_bytes_is_noticed() {
    assert_noticed(Promise::HardBudget, "promise 1:");
}

#[test]
fn freeing_a_submission_early_is_noticed() {
    assert_noticed(Promise::NoEarlyFree, "promise 2:");
}

#[test]
fn ignoring_generations_is_noticed() {
    assert_noticed(Promise::NoStaleHandle, "promise 5:");
}

#[test]
fn dropping_the_good_version_on_a_failure_is_noticed() {
    assert_noticed(Promise::LastGoodVersion, "promise 6:");
}
