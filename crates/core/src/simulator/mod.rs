//! Drives the real decisions with random users, workers and a GPU, and checks the promises after every step.
//!
//! A seed replays exactly, and prints its commands: `RESIDENT_SEED=17 cargo test -p resident-core simulator`. `RESIDENT_SEEDS` sets how many are run.

mod commands;
mod content;
mod mishaps;
mod mutations;
mod run;
mod user;
mod witness;

use std::panic::catch_unwind;

use self::run::Run;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("it is a number"))
}

#[test]
fn every_seed_keeps_the_promises() {
    let seeds = setting("RESIDENT_SEED").map_or(0..setting("RESIDENT_SEEDS").unwrap_or(2000), |seed| seed..seed + 1);
    let mut seen = witness::Seen::default();
    for seed in seeds.clone() {
        let run = catch_unwind(|| {
            let mut run = Run::new(seed, None);
            run.verbose = seeds.end - seeds.start == 1;
            run.play()
        });
        seen.add(&run.unwrap_or_else(|_| panic!("RESIDENT_SEED={seed} breaks a promise")));
    }
    println!("{seen:?}");
    if seeds.end - seeds.start >= 1000 {
        assert!(seen.has_each(((seeds.end - seeds.start) / 200) as _), "the runs leave something untried: {seen:?}");
    }
}
