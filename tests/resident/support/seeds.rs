//! Which seeds a random test plays.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `RESIDENT_SEED` alone, or the first `RESIDENT_SEEDS`, or else the first `usual`.
pub fn seeds(usual: u64) -> Range<u64> {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    match setting("RESIDENT_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..setting("RESIDENT_SEEDS").unwrap_or(usual),
    }
}

/// Plays every seed, and names those that panic. It stops at the fifth.
pub fn play_seeds(seeds: impl Iterator<Item = u64>, mut play: impl FnMut(u64)) {
    let failed: Vec<_> = seeds.filter(|&seed| catch_unwind(AssertUnwindSafe(|| play(seed))).is_err()).take(5).collect();
    assert!(failed.is_empty(), "RESIDENT_SEED replays these, which fail: {failed:?}");
}
